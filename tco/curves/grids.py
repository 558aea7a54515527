"""The tables in a file that someone made: delimited text, a workbook's sheets, Markdown, or JSON records."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tco.curves.readers.source import Source, Start
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_TABLE_ROWS, check_file, too_many_rows
from tco.files.loading import load_sheet
from tco.files.sheets import find_sheets, is_workbook
from tco.files.table import TEXT, Table

IsKnown = Callable[[Header], bool]
IsWanted = Callable[[tuple[Header, ...]], bool]
_RULE = re.compile(r"^[ \t]*+(?:\| ?+)?:?-++:? ?+\|[-:| \t]*+$", re.MULTILINE)
_PRIVATE = re.compile(r"(?i)key|secret|password|auth|(?:^|access.|hf.|api.)token$|text$|^prompt$")


def tables_in(path: Path, is_known: IsKnown, is_wanted: IsWanted) -> list[tuple[str, Table]]:
    """Those with wanted headers, each with a name: its sheet's or its heading, or else the file's."""
    check_file(path)
    start = None if is_workbook(path) else Start(path)
    if start and start.is_json:
        found = [(path.stem, _json_table(Source(path), is_known))]
    elif start and _RULE.search(start.text):
        found = list(_markdown_tables(Source(path), is_known, is_wanted))
    else:
        sheets = (sheet for sheet in find_sheets(path, is_known) if is_wanted(sheet.headers))
        found = [(sheet.name, load_sheet(path, sheet, MAX_TABLE_ROWS)) for sheet in sheets]
    found = [(name, table) for name, table in found if len(table) and is_wanted(table.headers)]
    if any(len(table) > MAX_TABLE_ROWS for _, table in found):
        raise too_many_rows(path, MAX_TABLE_ROWS)
    return found


def table_of_rows(origin: str, header: list[str], rows: Mapping[int, list[str]], delimiter: str | None = None) -> Table:
    """`rows` are by their numbers, and as wide as the header. With no `delimiter`, a point is a decimal point."""
    headers = tuple(Header(text.strip() or f"column {index + 1}", index) for index, text in enumerate(header))
    columns = {
        each.index: pd.Series([cells[each.index].strip() for cells in rows.values()], dtype=TEXT) for each in headers
    }
    return Table(origin, delimiter, headers, columns, np.fromiter(rows, np.int64))


def _markdown_tables(source: Source, is_known: IsKnown, is_wanted: IsWanted) -> Iterator[tuple[str, Table]]:
    """A row's number is its line. A table with a metric in each row is turned round."""
    heading, origin = source.path.stem, str(source.path)
    for has_bars, block in groupby(enumerate(source.lines, start=1), key=lambda pair: "|" in pair[1]):
        lines = list(block)
        if not has_bars:
            heading = next((line.strip("# ")[:80] for _, line in reversed(lines) if line.startswith("#")), heading)
            continue
        rule = next((index for index, (_, line) in enumerate(lines) if index and _RULE.match(line)), None)
        if rule is None:
            continue
        header = _cells(lines[rule - 1][1])
        rows = {number: _cells(line) for number, line in lines[rule + 1 :] if not _RULE.match(line)}
        rows = {number: cells for number, cells in rows.items() if any(cells[1:])}
        down = [header[0], *(cells[0] for cells in rows.values())]
        is_turned = sum(map(is_known, _headers(down))) > sum(map(is_known, _headers(header)))
        if not is_wanted(_headers(down if is_turned else header)):
            continue
        for number, cells in rows.items():
            if len(cells) != len(header):
                raise InputError(
                    f"{source.at_line(number)}: has {len(cells)} cells, but the header has {len(header)}. Complete "
                    "the row, with empty cells if need be, or remove it."
                )
        if is_turned:
            across = list(map(list, zip(header, *rows.values(), strict=True)))
            yield heading, table_of_rows(f"{origin} (turned round)", down, dict(enumerate(across[1:], start=2)), ",")
        else:
            yield heading, table_of_rows(origin, header, rows, ",")


def _cells(line: str) -> list[str]:
    """A mean may be followed by its spread: `83.4 ± 0.6`."""
    cells = line.strip().removeprefix("|").removesuffix("|").split("|")
    return [cell.partition("±")[0].replace("<br>", " ").replace("**", "").strip(" *`\t") for cell in cells]


def _headers(texts: list[str]) -> tuple[Header, ...]:
    return tuple(Header(text, index) for index, text in enumerate(texts))


def _json_table(source: Source, is_known: IsKnown) -> Table:
    """A record is a row, with nested keys joined by dots. One object may hold the rows in a list, beside its facts."""
    records = [record.values for record in source.records]
    rows = [dict(_flat(record)) for record in records]
    if len(records) == 1:
        lists = [each for each in records[0].values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        listed = [[rows[0] | dict(_flat(item)) for item in each if isinstance(item, dict)] for each in lists]
        rows = max([rows, *listed], key=lambda each: sum(map(is_known, _headers(list(each[0])))))
    header = list(dict.fromkeys(key for row in rows for key in row))
    cells = {number: [row.get(key, "") for key in header] for number, row in enumerate(rows, start=1)}
    return table_of_rows(str(source.path), header, cells)


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Unknown columns are shown, so texts that may be a key or a prompt are left out."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            yield prefix + key, "" if value != value else str(value)
        elif isinstance(value, str) and len(value) <= 100 and "://" not in value and not _PRIVATE.search(key):
            yield prefix + key, value
