"""A file's rows as a Table: whole, or in parts, so that a long log never lies in memory as text."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from tco.arrays import Flags, Ints
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_COLUMNS, MAX_TRACE_BYTES, MAX_TRACE_ROWS, check_lines, too_many_rows
from tco.files.sheets import Rows, Sheet, find_sheets
from tco.files.table import TEXT, Table, joined
from tco.files.text import open_text

CELLS_PER_PART = 400_000
_NOTE = r"(?i)(?:grand |sub)?(?:totals?|sum|average|mean):?|# .*|:?-{3,}:?"
_ROW_END = "\x03"

Block = tuple[pd.DataFrame, Ints]
"""Rows by their numbers, with a column more than the header has; and how many cells each row held."""


def find_headers(path: Path, is_known: Callable[[Header], bool]) -> tuple[Header, ...]:
    """The likeliest header row, from the start of the file alone. Empty when the file cannot be a table."""
    try:
        return tuple(header for header in find_sheets(path, is_known)[0].headers if header.text)
    except InputError:
        return ()


def load_sheet(path: Path, sheet: Sheet, max_rows: int, rows: Rows | None = None) -> Table:
    """`rows` stand for the sheet's own, when the caller has mended them."""
    return joined(list(load_parts(path, sheet, max_rows, rows)))


def load_parts(path: Path, sheet: Sheet, max_rows: int, rows: Rows | None = None) -> Iterator[Table]:
    """The first part has rows. A later one may have none."""
    if not any(header.text for header in sheet.headers):
        raise InputError(f"{sheet.origin}: is empty. Give a header row and at least one row of figures.")
    if len(sheet.headers) > MAX_COLUMNS:
        raise InputError(
            f"{sheet.origin}: has more than the limit of {MAX_COLUMNS:,} columns. Remove those not needed."
        )
    if sheet.delimiter and max_rows >= MAX_TRACE_ROWS:
        check_lines(path, max_rows)
    if sheet.delimiter and rows is None:
        blocks = _text_blocks(path, sheet, sheet.delimiter)
    else:
        blocks = _row_blocks(rows or sheet.rows(), sheet)
    count, note_rows = 0, list[int]()
    for block, widths in blocks:
        cells = pd.DataFrame({index: block[index].str.strip() for index in block})
        is_data, is_note = _data_and_notes(cells, widths, sheet)
        note_rows += cells.index[is_note].tolist()
        if (count := count + int(is_data.sum())) > max_rows:
            raise too_many_rows(path, max_rows)
        if count:
            data = cells[is_data]
            columns = {header.index: data[header.index].reset_index(drop=True) for header in sheet.headers}
            yield Table(sheet.origin, sheet.delimiter, sheet.headers, columns, data.index.to_numpy(), tuple(note_rows))
            note_rows = []
    if not count:
        raise InputError(f"{sheet.origin}: has a header but no rows below it. Add the figures.")


def _row_blocks(rows: Rows, sheet: Sheet) -> Iterator[Block]:
    first, width = sheet.header_row + 1, len(sheet.headers) + 1
    with closing(rows):
        body = islice(rows, sheet.header_row, None)
        while batch := list(islice(body, CELLS_PER_PART // width)):
            even = [(row + [""] * width)[:width] for row in batch]
            yield pd.DataFrame(even, range(first, first + len(batch)), dtype=TEXT), np.array(list(map(len, batch)))
            first += len(batch)


class _MarkedRows(io.StringIO):
    """The text with a last cell added to each row, since pandas fills up a short row without a word.

    A line of empty cells goes first: it sets the number of columns, and makes the rows count from 1.
    """

    def __init__(self, file: TextIO, delimiter: str, width: int) -> None:
        super().__init__()
        self._file, self._ending, self._first = file, f"{delimiter}{_ROW_END}\n", delimiter * width + "\n"

    def read(self, size: int | None = -1, /) -> str:
        text = (self._file.read(size or -1) + self._file.readline()).replace("\x1a", "").replace(_ROW_END, "")
        first, self._first = self._first, ""
        return first + (text and text.removesuffix("\n") + "\n").replace("\n", self._ending)


def _text_blocks(path: Path, sheet: Sheet, delimiter: str) -> Iterator[Block]:
    width = len(sheet.headers) + 1
    with open_text(path, MAX_TRACE_BYTES) as file:
        try:
            for block in pd.read_csv(
                _MarkedRows(file, delimiter, width),
                sep=delimiter,
                header=None,
                usecols=list(range(width)),
                dtype=TEXT,
                na_filter=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CELLS_PER_PART // width,
            ):
                yield _unmarked(block[block.index > sheet.header_row], delimiter)
        except pd.errors.ParserError as error:
            row = "".join(re.findall(r"(?<=at row )\d+", str(error)))
            raise InputError(f"{path}, row {row}: a quote is never closed. Close it, or remove it.") from error


def _unmarked(block: pd.DataFrame, delimiter: str) -> Block:
    is_end = (block == _ROW_END).to_numpy(bool)
    widths = np.where(is_end.any(axis=1), is_end.argmax(axis=1), block.shape[1])
    for index in block:
        if block[index].str.contains(_ROW_END, regex=False).any():
            block[index] = block[index].str.replace(delimiter + _ROW_END, "").str.replace(_ROW_END, "")
    return block, widths


def _data_and_notes(cells: pd.DataFrame, widths: Ints, sheet: Sheet) -> tuple[Flags, Flags]:
    """Empty rows and repeats of the header are neither. In text, an uneven row would shift figures, and is refused."""
    named = [header for header in sheet.headers if header.text]
    filled = (cells != "").to_numpy(bool)
    counts = filled[:, :-1].sum(axis=1)
    is_short, is_long = widths <= named[-1].index, filled[:, -1]
    is_uneven = (is_short | is_long) & (counts > 0) & bool(sheet.delimiter)
    label = cells[named[0].index]
    is_repeat = label.isin([named[0].text, "\ufeff" + named[0].text]).to_numpy(bool) & (counts > 1)
    for row in np.flatnonzero(is_repeat):
        is_repeat[row] = cells.iloc[row].tolist()[1:-1] == [header.text for header in sheet.headers[1:]]
    is_note = label.str.fullmatch(_NOTE).to_numpy(bool).copy()
    for row in np.flatnonzero(is_uneven | ((counts == 1) & (len(sheet.headers) > 1))):
        cell = str(cells.iat[int(row), int(np.argmax(filled[row]))])
        is_note[row] |= cell.startswith("#") or (counts[row] == 1 and not re.match(r"[-+$]?[0-9]", cell))
        if is_uneven[row] and not is_note[row]:
            raise _uneven_row(sheet, int(cells.index[int(row)]), int(widths[row]))
    return (counts > 0) & ~is_repeat & ~is_note, is_note


def _uneven_row(sheet: Sheet, number: int, cells: int) -> InputError:
    place, width = f"{sheet.origin}, row {number}", len(sheet.headers)
    if cells > width:
        return InputError(
            f"{place}: has more cells than the header's {width}. "
            f"Put quotes around any cell that holds {sheet.delimiter!r}."
        )
    return InputError(
        f"{place}: has {cells} cells, but the header has {width}. "
        "Is the file cut short? Complete the row, with empty cells if need be, or remove it."
    )
