"""A workbook or a delimited text file as rows of text, and the search for the row that holds the headers."""

import csv
import re
import warnings
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from tco.errors import InputError
from tco.files.headers import ANY_UNIT, Header, plain_unit
from tco.files.limits import (
    HEADER_WITHIN_ROWS,
    MAX_COLUMNS,
    MAX_TRACE_BYTES,
    check_file,
    check_unpacked_size,
    unreadable,
)
from tco.files.numbers import BLANKS
from tco.files.text import open_text, read_start

Rows = Generator[list[str], None, None]
DELIMITERS = ",\t;|"
_NO_VALUE = "\0"
"""A cell that the workbook lists with no value: it is styled and empty, or its formula was not calculated."""


@dataclass(frozen=True)
class Sheet:
    """One way to cut a file into cells. `delimiter` is None for a workbook's sheet."""

    name: str
    origin: str
    delimiter: str | None
    rows: Callable[[], Rows]
    header_row: int = 0
    headers: tuple[Header, ...] = ()
    known: int = 0


def find_sheets(path: Path, is_known: Callable[[Header], bool]) -> list[Sheet]:
    """Every sheet of a workbook, or the best delimiter for text, each with its likeliest header. The best is first."""
    if is_workbook(path):
        names = _sheet_names(path)
        sheets = [Sheet(name, f"{path}, sheet {name!r}", None, partial(_workbook_rows, path, name)) for name in names]
        sheets = [_with_header(sheet, sheet.rows(), is_known) for sheet in sheets]
        return sorted(sheets, key=lambda sheet: -sheet.known)
    lines = read_start(path).split("\n", HEADER_WITHIN_ROWS)[:HEADER_WITHIN_ROWS]
    declared = re.fullmatch(r'"?sep=([^\w"])"?[,;\t]*', lines[0], re.IGNORECASE)
    sheets = [
        _with_header(
            Sheet(path.stem, str(path), mark, partial(_text_rows, path, mark)), _first_rows(lines, mark), is_known
        )
        for mark in (declared[1] if declared else DELIMITERS)
    ]
    return [max(sheets, key=lambda sheet: (sheet.known, len(sheet.headers)))]


def _with_header(sheet: Sheet, start: Rows, is_known: Callable[[Header], bool]) -> Sheet:
    best = sheet
    with closing(start):
        for number, cells in enumerate(islice(start, HEADER_WITHIN_ROWS), 1):
            headers = tuple(Header(cell.strip(), index) for index, cell in enumerate(cells[: MAX_COLUMNS + 1]))
            named = [header for header in headers if header.text]
            known = sum(is_known(header) for header in named if not header.text[0].isdigit())
            if known > best.known or (not best.known and len(named) > sum(bool(h.text) for h in best.headers)):
                best = replace(sheet, header_row=number, headers=headers, known=known)
            elif best.known and number == best.header_row + 1 and (joined := _with_units(best.headers, cells)):
                best = replace(best, header_row=number, headers=joined)
    return best


def _with_units(headers: tuple[Header, ...], cells: list[str]) -> tuple[Header, ...] | None:
    """The headers with their units in brackets, if the row below them holds no figure and mostly units that we know."""
    units = ["" if cell.strip().lower() in BLANKS else cell.strip("()[] ") for cell in cells]
    known = [unit for unit in units if unit and plain_unit(unit) in ANY_UNIT]
    if not known or 4 * len(known) < sum(map(bool, units)) or any(unit[:1].isdigit() for unit in units):
        return None
    return tuple(
        Header(f"{header.text} ({unit})", header.index) if unit in known and header.text else header
        for header, unit in zip(headers, chain(units, repeat("")), strict=False)
    )


def _first_rows(lines: list[str], delimiter: str) -> Rows:
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return


def _text_rows(path: Path, delimiter: str) -> Rows:
    with open_text(path, MAX_TRACE_BYTES) as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Is a closing quote missing above?") from error


def is_workbook(path: Path) -> bool:
    check_file(path, MAX_TRACE_BYTES)
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise unreadable(path, error) from error


def _sheet_names(path: Path) -> list[str]:
    def visible(workbook: Any) -> Iterator[list[str]]:
        yield [sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible"]

    (names,) = _from_workbook(path, visible)
    if not names:
        raise InputError(f"{path}: has no visible sheet. Unhide the one with the table.")
    return names


def _workbook_rows(path: Path, name: str) -> Rows:
    """A formula that was never calculated has no value. It is given as its text, so that it is refused, not blank."""

    def cells(workbook: Any) -> Iterator[list[str]]:
        sheet = workbook[name]
        sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut the table short.
        for row in sheet.iter_rows():
            yield [_cell_text(cell) for cell in row[: MAX_COLUMNS + 1]]

    with closing(_from_workbook(path, cells, formulas=True)) as written:
        numbered = enumerate(written)
        for number, row in enumerate(_from_workbook(path, cells)):
            if _NO_VALUE in row:
                formulas = next(each for at, each in numbered if at == number)
                row = [formula if cell == _NO_VALUE else cell for cell, formula in zip(row, formulas, strict=True)]
            yield [cell.replace(_NO_VALUE, "") for cell in row]


def _from_workbook(path: Path, take: Callable[[Any], Iterator[list[str]]], formulas: bool = False) -> Rows:
    import openpyxl  # Slow to import, and most inputs are text.

    try:
        with path.open("rb") as file:
            check_unpacked_size(zipfile.ZipFile(file), path)
            with warnings.catch_warnings(action="ignore"):
                workbook = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
            yield from take(workbook)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise InputError(f"{path}: is damaged, or is not an xlsx workbook. Save it again as xlsx or CSV.") from error


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return _NO_VALUE if cell.data_type == "n" and hasattr(cell, "row") else ""
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
