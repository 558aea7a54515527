"""The measurement table: one row is one point, and rows with the same name make one curve."""

import math
from collections import defaultdict
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tco.curves.checks import check_point
from tco.curves.columns import COLUMNS, CURVE_COLUMNS, LATENCIES, POINT_COLUMNS, Column, column_of
from tco.curves.grids import table_of_rows
from tco.curves.model import Curve, LoadPattern, Point
from tco.curves.table_writing import UNKNOWN, as_typed, point_columns, table_csv
from tco.errors import InputError
from tco.files.headers import CURRENCIES, Header
from tco.files.limits import MAX_TABLE_ROWS, check_file
from tco.files.loading import find_headers, load_sheet
from tco.files.numbers import BLANKS, parse_typed
from tco.files.sheets import find_sheets
from tco.files.table import Table
from tco.files.times import read_times
from tco.finding import Finding, Notice
from tco.scenario.measurements import InlineTable
from tco.text import first_few

__all__ = ["is_table", "point_columns", "read_table", "table_csv"]

Row = dict[str, Any]
_THROUGHPUTS = ("output_tokens_per_s", "requests_per_s")
_LOADS = ("concurrency", "request_rate")
_LENGTHS = ("input_tokens", "output_tokens")
_WORDS = {"request_rate": dict.fromkeys(("inf", "infinity", "∞"), math.inf), "input_tokens": {UNKNOWN: math.inf}}


class MissingColumnError(InputError):
    """The headers are like a measurement table's, but one that it needs is not there."""


def is_table(path: Path) -> bool:
    """Whether the headers are a measurement table's, even if one that it needs is missing or misspelt."""
    return _are_measurements(find_headers(path, _is_column))


def read_table(path: Path) -> tuple[Curve, ...]:
    """The curves in a delimited text file, or on the sheets of a workbook."""
    check_file(path)
    sheets = find_sheets(path, _is_column)
    chosen = [sheet for sheet in sheets if _are_measurements(sheet.headers)] or sheets[:1]
    curves: dict[str, Curve] = {}
    for sheet in chosen:
        name = sheet.name if len(chosen) > 1 else path.stem
        for curve in _curves(load_sheet(path, sheet, MAX_TABLE_ROWS), name, (path,)):
            if curves.setdefault(curve.name, curve) is not curve:
                raise InputError(f"{sheet.origin}: {curve.name!r} is on another sheet too. Keep its rows on one sheet.")
    return tuple(curves.values())


def read_inline_table(table: InlineTable) -> list[Curve]:
    rows = {number: list(cells) for number, cells in enumerate(table.rows, start=1)}
    return _curves(table_of_rows("the table in memory", list(table.columns), rows), "table", ())


def _is_column(header: Header) -> bool:
    return column_of(header) is not None


def _are_measurements(headers: tuple[Header, ...]) -> bool:
    names = {column.name for header in headers if (column := column_of(header))}
    groups = [bool(names.intersection(group)) for group in (_LOADS, _THROUGHPUTS, LATENCIES)]
    is_not_json = not any(header.text.startswith(("{", "[")) or '":' in header.text for header in headers)
    return is_not_json and sum(groups) + any(groups) * bool(names.intersection(_LENGTHS)) >= 2


def _curves(table: Table, default_name: str, files: tuple[Path, ...]) -> list[Curve]:
    known, unknown = _sorted_headers(table)
    _check_needed_columns(table, known, unknown)
    values = {name: _values(table, header, COLUMNS[name]) for name, header in known.items()}
    if "input_tokens" in known and "output_tokens" not in known:
        values["output_tokens"] = [1.0] * len(table)
    extras = {header.text: table.texts(header).tolist() for header in unknown}
    groups: dict[str, list[Row]] = defaultdict(list)
    name = default_name
    for at in range(len(table)):
        row: Row = {key: column[at] for key, column in values.items() if column[at] is not None}
        row["extra"] = tuple((as_typed(key), as_typed(column[at])) for key, column in extras.items() if column[at])
        row["origin"] = table.place(at)
        name = row.pop("name", name)  # An empty name continues the curve above, as under a merged cell.
        groups[name].append(row)
    notices = (*table.notices, *_unknown_columns(table, known, unknown), *_currency(table, known.get("hourly_cost")))
    return [_curve(name, rows, files, notices) for name, rows in groups.items()]


def _sorted_headers(table: Table) -> tuple[dict[str, Header], list[Header]]:
    """A column's own name goes before another spelling of it."""
    known: dict[str, Header] = {}
    unknown = []
    for header in sorted(table.headers, key=lambda header: header.key not in COLUMNS):
        column = column_of(header)
        rival = known.get(column.name) if column else None
        if column and not rival:
            known[column.name] = header
        elif rival and (rival.key not in COLUMNS or rival.key == header.key):
            if not table.texts(rival).equals(table.texts(header)):
                raise InputError(
                    f"{table.origin}: the columns {rival.text!r} and {header.text!r} are the same. Keep one."
                )
        else:
            unknown.append(header)
    return known, unknown


def _check_needed_columns(table: Table, known: dict[str, Header], unknown: list[Header]) -> None:
    has_tokens = any(name.startswith(("output_tokens", "input_tokens", "ttft", "tpot")) for name in known)
    needs = [_THROUGHPUTS, *([("input_tokens",), (*_LOADS, "load_pattern")] if has_tokens else [])]
    needs += [("output_tokens",)] * any(name.startswith(("output_tokens", "ttft", "tpot")) for name in known)
    for names in needs:
        if known.keys().isdisjoint(names):
            keys = {header.key: header.text for header in unknown}
            close = [keys[key] for name in names for key in get_close_matches(name, keys, n=1, cutoff=0.7)]
            mend = (
                f"If that is {close[0]!r}, rename it"
                if close
                else f"Add one. The header row begins: {table.first_headers}"
            )
            raise MissingColumnError(f"{table.origin}: has no column {' or '.join(names[:2])}. {mend}.")


def _unknown_columns(table: Table, known: dict[str, Header], unknown: list[Header]) -> tuple[Finding, ...]:
    def described(header: Header) -> str:
        close = get_close_matches(header.key, sorted(COLUMNS.keys() - known.keys()), n=1, cutoff=0.85)
        return header.text[:40] + (f" (did you mean {close[0]}?)" if close else "")

    if not unknown:
        return ()
    listed = first_few(unknown, 12, described)
    return (Notice("unknown_columns", f"{table.origin}: these columns are kept but not used: {listed}."),)


def _currency(table: Table, header: Header | None) -> tuple[Finding, ...]:
    if header is None:
        return ()
    units = [header.bracketed_unit or "", *(typed.unit for cell in table.texts(header) if (typed := parse_typed(cell)))]
    return tuple(
        Notice(
            "currency_not_converted",
            f"{table.origin}: hourly_cost is in {code}, and nothing is converted. Give every price in {code} and set "
            f'currency = "{code}" in a scenario, or convert it.',
        )
        for code in sorted({CURRENCIES.get(unit.partition("/")[0], "USD") for unit in units} - {"USD"})
    )


def _values(table: Table, header: Header, column: Column) -> list[Any]:
    """One column as Python values, with None for an empty cell."""
    if column.kind == "text":
        cells = table.texts(header).tolist()
        return [_choice(cell, table, header, column) if column.choices else as_typed(cell) or None for cell in cells]
    if column.kind in ("date", "time"):
        times = read_times(table, header)
        if not times.is_dated and (stated := [cell for cell in table.texts(header) if cell.lower() not in BLANKS]):
            raise table.bad_cell(header, stated[0], "is not a date. Write it as 2026-01-31, or 2026-01-31 14:05:00.")
        moments = [times.moment(row) for row in range(len(table))]
        return [moment and moment.date() for moment in moments] if column.kind == "date" else moments
    numbers = table.numbers(header, column.unit, whole=column.kind == "count", words=_WORDS.get(column.name)).tolist()
    if column.kind == "count":
        for row, number in enumerate(numbers):
            if number % 1 > 0:
                raise InputError(f"{table.place(row)}: {header.text} ({number:g}) is not a whole number. Round it.")
    convert = int if column.kind == "count" else float
    return [None if math.isnan(number) else convert(number) for number in numbers]


def _choice(cell: str, table: Table, header: Header, column: Column) -> str | None:
    word = cell.lower().replace("-", "_").replace(" ", "_").removesuffix("_loop")
    if word not in column.choices and cell.lower() not in BLANKS:
        raise table.bad_cell(header, cell, f"is not known. Use one of: {', '.join(column.choices)}.")
    return word if word in column.choices else None


def _curve(name: str, rows: list[Row], files: tuple[Path, ...], notices: tuple[Finding, ...]) -> Curve:
    facts = {column.name: _one_value(name, rows, column) for column in CURVE_COLUMNS if column.name != "name"}
    points = tuple(_point(row) for row in rows)
    if odd := next((point for point in points if bool(point.output_tokens) != bool(points[0].output_tokens)), None):
        raise InputError(
            f"{odd.origin}: some rows of {name!r} have lengths and some have none. Give them in every row."
        )
    if any(point.concurrency and not row.get("concurrency") for point, row in zip(points, rows, strict=True)):
        message = (
            f"{name}: with no load column, each row is taken as a closed loop whose concurrency is throughput times "
            "latency (Little's law). If requests came at a set rate, add request_rate."
        )
        notices = (*notices, Notice("concurrency_derived", message))
    return Curve(name=name, format="table", points=points, files=files, notices=notices, **facts)


def _one_value(name: str, rows: list[Row], column: Column) -> Any:
    """A fact about the curve may be given in any of its rows, but they must agree."""
    key = column.name
    stated = [row for row in rows if key in row]
    if not stated:
        return None
    value = stated[0][key]
    if key == "measured_on":
        return min(row[key] for row in stated)
    if key in ("source", "caveats"):
        return "; ".join(dict.fromkeys(row[key] for row in stated))
    for row in stated:
        if column.kind != "text" and key != "quality":
            _check_range(row[key], column, row["origin"])
        if str(row[key]).casefold() != str(value).casefold():
            raise InputError(
                f"{row['origin']}: {key} ({row[key]!r:.60}) differs from {value!r:.60} in an earlier row of {name!r}. "
                "Make them agree, or give each curve its own name in a name column."
            )
    return value


def _check_range(value: float, column: Column, origin: str) -> None:
    if value < 0:
        raise InputError(f"{origin}: {column.name} ({value:g}) is negative. Give the real figure, or leave it empty.")
    if value == 0 and column.kind == "count":
        raise InputError(f"{origin}: {column.name} is 0. Give at least 1, or leave it empty.")
    if value > 1e12:
        raise InputError(f"{origin}: {column.name} ({value:g}) is too large to be true. Check its unit.")


def _point(row: Row) -> Point:
    figures = {column.name: row[column.name] for column in POINT_COLUMNS if column.name in row}
    is_unlimited = figures.get("request_rate") == math.inf
    if is_unlimited:
        del figures["request_rate"]
    if prompt_is_unknown := figures.get("input_tokens") == math.inf:
        del figures["input_tokens"]
    figures.setdefault("load_pattern", _load_pattern(figures, is_unlimited))
    point = Point(**figures, extra=row["extra"], origin=row["origin"])
    if point.output_tokens is None and point.input_tokens is None and row.keys().isdisjoint((*_LOADS, "load_pattern")):
        point = replace(point, concurrency=_clients_by_littles_law(point))
    if point.errors and point.errors == point.requests:
        raise InputError(
            f"{point.origin}: every request failed (errors and requests are both {point.errors:,}). Measure again, or "
            "leave requests empty if it counts only those that completed."
        )
    check_point(point)
    if (point.input_tokens is None and not prompt_is_unknown) != (point.output_tokens is None):
        raise InputError(f"{point.origin}: has only one of input_tokens and output_tokens. Give both mean lengths.")
    return point


def _load_pattern(figures: Row, is_unlimited: bool) -> LoadPattern:
    if "request_rate" in figures:
        return "open"
    return "all_at_once" if is_unlimited and "concurrency" not in figures else "closed"


def _clients_by_littles_law(point: Point) -> int | None:
    check_point(replace(point, concurrency=1))
    latency_ms = point.typical_ms("e2e")
    return max(1, round((point.requests_per_s or 0) * latency_ms / 1000)) if latency_ms else None
