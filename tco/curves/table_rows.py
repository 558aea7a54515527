"""A mapped table's cells as values, and each row as a point."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from tco.curves.checks import check_point
from tco.curves.columns import LOAD_WORDS, MAPPABLE, POINT_COLUMNS, UNKNOWN, Column
from tco.curves.mapping import LOADS, Taken, Taking, unit_of, unused_headers
from tco.curves.model import LoadPattern, Point
from tco.curves.table_writing import as_typed
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.numbers import BLANKS
from tco.files.table import TEXT, Table
from tco.files.times import AmbiguousDateError, read_times
from tco.finding import Finding

Row = dict[str, Any]
"""By a key of `MAPPABLE`, with no key for an empty cell. `extra` and `origin` are the point's."""
_WORDS = {
    "request_rate": dict.fromkeys(("inf", "infinity", "∞"), math.inf),
    "input_tokens": {UNKNOWN: math.inf},
}


def rows_of(table: Table, taking: Taking) -> tuple[list[Row], list[Finding]]:
    values, findings = {}, []
    for name, taken in taking.items():
        try:
            values[name] = _values(*_holding(table, name, taken), MAPPABLE[name], unit_of(taken, MAPPABLE[name]))
        except AmbiguousDateError:
            findings.append(Finding("date_left_out", origin=table.origin, column=name))
    if "input_tokens" in taking and not any("output_tokens" in name for name in taking):
        values["output_tokens"] = [1.0] * len(table)
        findings.append(Finding("no_replies"))
    extras = {as_typed(header.text): table.texts(header).tolist() for header in unused_headers(table, taking)}
    rows = [
        {name: column[at] for name, column in values.items() if column[at] is not None}
        | {"extra": tuple((key, as_typed(column[at])) for key, column in extras.items() if column[at])}
        | {"origin": table.place(at)}
        for at in range(len(table))
    ]
    return rows, findings


def point_of(row: Row) -> Point:
    """Not yet checked, since a figure that cannot be true may only be in another unit."""
    row = _with_derived(row)
    figures = {column.name: row[column.name] for column in POINT_COLUMNS if column.name in row}
    if is_unlimited := figures.get("request_rate") == math.inf:
        del figures["request_rate"]
    if figures.get("input_tokens") == math.inf:
        del figures["input_tokens"]
    if (word := figures.get("load_pattern")) in LOAD_WORDS:
        figures = LOAD_WORDS[word] | figures | {"load_pattern": LOAD_WORDS[word]["load_pattern"]}
    figures.setdefault("load_pattern", _load_pattern(figures, is_unlimited))
    if figures["load_pattern"] == "closed" and "mean_in_flight" in row:
        figures.setdefault("concurrency", max(1, round(row["mean_in_flight"])))
    point = Point(**figures, extra=row["extra"], origin=row["origin"])
    if point.output_tokens is None and row.keys().isdisjoint((*LOADS, "input_tokens")):
        clients = (point.requests_per_s or 0) * (point.typical_ms("e2e") or 0) / 1000
        return replace(point, concurrency=max(1, round(clients)) if 0 < clients < math.inf else None)
    return point


def check_row(row: Row, point: Point) -> None:
    if point.errors and point.errors == point.requests and "requests" in row:
        raise InputError(
            f"{point.origin}: every request failed (errors and requests are both {point.errors:,}). Measure again, or "
            "leave requests empty if it counts only those that completed."
        )
    check_point(point)
    if (point.input_tokens is None and "input_tokens" not in row) != (point.output_tokens is None):
        raise InputError(f"{point.origin}: has only one of input_tokens and output_tokens. Give both mean lengths.")


def _with_derived(row: Row) -> Row:
    """What a row lacks, where its other figures give it."""
    row = dict(row)
    if "requests_sent" in row:
        row.setdefault("requests", max(row["requests_sent"] - row.get("errors", 0), 0))
    for side in ("input", "output"):
        if f"total_{side}_tokens" in row and row.get("requests"):
            row.setdefault(f"{side}_tokens", row[f"total_{side}_tokens"] / row["requests"])
    if row.get("output_tokens_per_s") and row.get("requests_per_s"):
        row.setdefault("output_tokens", row["output_tokens_per_s"] / row["requests_per_s"])
    if row.keys().isdisjoint(("output_tokens_per_s", "requests_per_s")) and (rps := _requests_per_s(row)):
        row["requests_per_s"] = rps
    return row


def _requests_per_s(row: Row) -> float | None:
    reply, prompt = row.get("output_tokens"), row.get("input_tokens", math.inf)
    if row.get("requests") and row.get("duration_s", 0) > row.get("warmup_s", 0):
        return float(row["requests"] / (row["duration_s"] - row.get("warmup_s", 0)))
    if not reply:
        return None
    if "total_tokens_per_s" in row:
        return float(row["total_tokens_per_s"] / (prompt + reply))
    if "output_tokens_per_s_per_device" in row:
        return float(row["output_tokens_per_s_per_device"] * row.get("devices", 0) / reply)
    if (speed := row.get("output_tokens_per_s_per_user")) and "concurrency" in row and "request_rate" not in row:
        # A user's speed may leave out the wait for the first token, so that is added.
        ttft_ms = row.get("ttft_mean_ms") or row.get("ttft_p50_ms") or 0
        return float(row["concurrency"] * 1000 / (row.get("e2e_mean_ms") or ttft_ms + 1000 * reply / speed))
    return None


def _load_pattern(figures: Row, is_unlimited: bool) -> LoadPattern:
    if "request_rate" in figures:
        return "open"
    return "all_at_once" if is_unlimited and "concurrency" not in figures else "closed"


def _holding(table: Table, name: str, taken: Taken) -> tuple[Table, Header]:
    """A stated value is read as a column that holds it in every row."""
    if taken.header:
        return table, taken.header
    cells = pd.Series([taken.value] * len(table), dtype=TEXT)
    return replace(table, delimiter=None, columns={0: cells}, known_marks=frozenset()), Header(name, 0)


def _values(table: Table, header: Header, column: Column, unit: str | None) -> list[Any]:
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
    is_count = column.kind == "count"
    numbers = table.numbers(header, column.unit, whole=is_count, words=_WORDS.get(column.name), header_unit=unit)
    for row, number in enumerate(numbers.tolist() if is_count else ()):
        if number % 1 > 0:
            mend = "Round it, or map it to mean_in_flight" if column.name == "concurrency" else "Round it"
            raise InputError(f"{table.place(row)}: {header.text} ({number:g}) is not a whole number. {mend}.")
    return [None if math.isnan(number) else int(number) if is_count else number for number in numbers.tolist()]


def load_word(cell: str) -> str:
    return cell.lower().replace("-", "_").replace(" ", "_").removesuffix("_loop")


def _choice(cell: str, table: Table, header: Header, column: Column) -> str | None:
    word = load_word(cell)
    if word not in column.choices and cell.lower() not in BLANKS:
        raise table.bad_cell(header, cell, f"is not known. Use one of: {', '.join(column.choices)}.")
    return word if word in column.choices else None
