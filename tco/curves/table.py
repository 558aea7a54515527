"""The measurement table: one row is one point, and the rows of one name and set-up make a curve."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tco.curves.columns import COLUMNS, CURVE_COLUMNS, Column
from tco.curves.grids import table_of_rows, tables_in
from tco.curves.mapping import (
    LOADS,
    Proposal,
    Stated,
    Taking,
    are_results,
    as_flags,
    header_named,
    is_column,
    proposal_of,
    unused_headers,
)
from tco.curves.mapping_check import checked_taking
from tco.curves.model import IDENTITY, Curve, Point
from tco.curves.repeats import check_are_repeats, disagreeing_repeats
from tco.curves.set_ups import has_split_pools, is_warm_up, label_of, set_ups_of
from tco.curves.streaming import without_unstreamed_times
from tco.curves.suggestions import suggested_name
from tco.curves.table_rows import Row, check_row, point_of, rows_of
from tco.curves.table_writing import point_columns, table_csv
from tco.errors import InputError
from tco.files.headers import CURRENCIES, Header
from tco.files.loading import find_headers
from tco.files.numbers import parse_typed
from tco.files.table import Table
from tco.finding import Finding
from tco.scenario.measurements import InlineTable

__all__ = [
    "blank_proposal",
    "is_table",
    "point_columns",
    "proposal_for",
    "read_inline_table",
    "read_table",
    "table_csv",
]

_YES = ("true", "yes")
_WARM_UP_LABEL = r"\S*warm\S*|warm.?up(?: (?:run|pass|phase|round))?(?: #?\d+)?"
"""A run's name, and not a note such as `short warmup`."""


def is_table(path: Path) -> bool:
    """Whether the headers are a measurement table's own, even if one that it needs is missing or misspelt."""
    headers = find_headers(path, is_column)
    is_json = any(header.text.startswith(("{", "[")) or '":' in header.text for header in headers)
    return not is_json and are_results(headers, by_own_names=True)


def read_table(path: Path, stated: Stated | None = None) -> tuple[Curve, ...]:
    """The curves in a file's tables. There are none when no table looks like results or has a stated header."""
    stated = stated or {}
    curves: dict[str, Curve] = {}
    tables, skipped = _tables(path, stated)
    for name, table in tables:
        for curve in _curves(table, name, stated, path):
            if curves.setdefault(curve.name, curve) is not curve:
                raise InputError(
                    f"{table.origin}: {curve.name!r} is in another table or sheet too. Keep its rows together, or give "
                    "each table its own heading."
                )
    findings = [Finding("tables_skipped", path=path, tables=skipped)] * bool(skipped)
    return tuple(replace(curve, notices=(*curve.notices, *findings)) for curve in curves.values())


def proposal_for(path: Path, stated: Stated) -> Proposal | None:
    """How the file's first table of results is taken, for the user to correct."""
    for _, table in _tables(path, stated)[0]:
        return proposal_of(table, checked_taking(_without_warm_ups(table)[0], stated, path))
    return None


def blank_proposal(path: Path) -> Proposal | None:
    """For a table none of whose headers suggests a result. One needs three columns: a load, a rate and a time."""
    tables = tables_in(path, lambda _: True, lambda headers: len(headers) > 2)
    return proposal_of(tables[0][1], {}) if tables else None


def read_inline_table(table: InlineTable, stated: Stated) -> list[Curve]:
    rows = {number: list(cells) for number, cells in enumerate(table.rows, start=1)}
    return list(_curves(table_of_rows("the table in memory", list(table.columns), rows), "table", stated, None))


def _tables(path: Path, stated: Stated) -> tuple[list[tuple[str, Table]], tuple[str, ...]]:
    """Beside a table with our headers or stated ones, one that only suggests results is skipped. Also names those."""
    found = tables_in(path, partial(_is_known, stated), partial(_is_wanted, stated))
    is_plain = [are_results(each.headers, by_own_names=True) or _is_stated(stated, each.headers) for _, each in found]
    kept = list(compress(found, is_plain)) or found
    skipped = tuple(name for (name, _), plain in zip(found, is_plain, strict=True) if any(is_plain) and not plain)
    return kept if len(kept) > 1 else [(path.stem, table) for _, table in kept], skipped


def _is_known(stated: Stated, header: Header) -> bool:
    return is_column(header) or suggested_name(header) is not None or _is_stated(stated, (header,))


def _is_wanted(stated: Stated, headers: tuple[Header, ...]) -> bool:
    return are_results(headers) or _is_stated(stated, headers)


def _is_stated(stated: Stated, headers: tuple[Header, ...]) -> bool:
    return any(header_named(headers, text) for text in stated.values() if isinstance(text, str) and text)


def _curves(whole: Table, default_name: str, stated: Stated, path: Path | None) -> Iterator[Curve]:
    table, warm_ups = _without_warm_ups(whole)
    taking = checked_taking(table, stated, path)
    rows, findings = rows_of(table, taking)
    findings += [*table.notices, *warm_ups, *_about_columns(table, taking), *_currency(table, taking)]
    for name, named_rows in _by_name(rows, default_name).items():
        points = [point_of(row) for row in named_rows]
        for row, point in zip(named_rows, points, strict=True):
            check_row(row, point)
        set_ups = set_ups_of(points, [dict(point.extra) for point in points])
        for chosen, indexes in set_ups:
            label = "-".join(filter(None, [name, *(word.replace("=", "") for word in label_of(chosen))]))
            split = [Finding("set_ups_split", keys=tuple(key for key, _ in chosen))] if chosen else []
            its_points = [points[at] for at in indexes]
            curve = _curve(label, [named_rows[at] for at in indexes], its_points)
            check_are_repeats(its_points, path)
            yield replace(curve, files=(path,) if path else (), notices=(*findings, *split, *curve.notices))


def _without_warm_ups(table: Table) -> tuple[Table, list[Finding]]:
    """A row that a cell calls a warm-up, or that says yes under a header that does."""
    is_left_out, flags = np.zeros(len(table), bool), []
    for header in table.headers:
        cells = table.texts(header).str.lower()
        if is_warm_up(header.text) and cells.isin([*_YES, "false", "no", ""]).all():
            is_left_out |= cells.isin(_YES).to_numpy(bool)
            flags.append(header)
        else:
            named = cells[cells.str.fullmatch(_WARM_UP_LABEL)].unique()
            is_left_out |= cells.isin(list(filter(is_warm_up, named))).to_numpy(bool)
    table = replace(table, headers=tuple(header for header in table.headers if header not in flags))
    if is_left_out.all() or not is_left_out.any():
        return table, []
    rows = tuple(table.row_numbers[is_left_out].tolist())
    return table.where(~is_left_out), [Finding("warm_up_left_out", origin=table.origin, rows=rows)]


def _by_name(rows: list[Row], default_name: str) -> dict[str, list[Row]]:
    """With no names, by what the rows say of the replica. An empty cell continues the one above, as if merged."""
    keys = ["name"] if any("name" in row for row in rows) else [key for key in IDENTITY if _varies(key, rows)]
    values = {key: next(row[key] for row in rows if key in row) for key in keys} | {"name": default_name}
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        values |= {key: row[key] for key in keys if key in row}
        words = [values[key] if isinstance(values[key], str) else f"{key}{values[key]}" for key in keys]
        groups["-".join(words) or default_name].append({key: values[key] for key in keys} | row)
    return groups


def _varies(key: str, rows: list[Row]) -> bool:
    return len({str(row[key]).casefold() for row in rows if key in row}) > 1


def _about_columns(table: Table, taking: Taking) -> Iterator[Finding]:
    if suggested := {name: taken.text for name, taken in taking.items() if taken.is_suggested}:
        yield Finding("columns_mapped", flags=as_flags(suggested))
    free = sorted(COLUMNS.keys() - taking.keys())

    def likely(header: Header) -> str | None:
        close = get_close_matches(header.key, free, n=1, cutoff=0.85)
        return next((name for name in (*close, suggested_name(header)) if name in free), None)

    if unused := tuple((header.text[:40], likely(header)) for header in unused_headers(table, taking)):
        yield Finding("unknown_columns", columns=unused)


def _currency(table: Table, taking: Taking) -> Iterator[Finding]:
    if "hourly_cost" in taking and (header := taking["hourly_cost"].header):
        cells = (typed.unit for cell in table.texts(header) if (typed := parse_typed(cell)))
        codes = {CURRENCIES.get(unit.partition("/")[0], "USD") for unit in (header.bracketed_unit or "", *cells)}
        for code in sorted(codes - {"USD"}):
            yield Finding("currency_not_converted", origin=table.origin, currency=code)


def _curve(name: str, rows: list[Row], points: list[Point]) -> Curve:
    facts = {column.name: _one_value(name, rows, column) for column in CURVE_COLUMNS if column.name != "name"}
    if odd := next((point for point in points if bool(point.output_tokens) != bool(points[0].output_tokens)), None):
        raise InputError(
            f"{odd.origin}: some rows of {name!r} have lengths and some have none. Give them in every row."
        )
    timed = [without_unstreamed_times(point) for point in points]
    findings = [Finding("not_streamed")] * (timed != points)
    if "name" not in rows[0]:  # A name is the user's word that the rows are one replica's.
        findings += disagreeing_repeats(points)
    if any(row.keys().isdisjoint(LOADS) for row in rows):
        findings.append(Finding("concurrency_derived"))
    if any(has_split_pools(point.extra) for point in points):
        findings.append(Finding("split_pools"))
    return Curve(name=name, format="table", points=tuple(timed), notices=tuple(findings), **facts)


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
