"""Curves as a measurement table that reads back the same."""

import csv
import io
from collections.abc import Iterable
from datetime import date
from typing import Any

from tco.curves.columns import COLUMNS, CURVE_COLUMNS, POINT_COLUMNS, UNKNOWN
from tco.curves.model import Curve, Point

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def point_columns(point: Point) -> dict[str, Any]:
    """What was measured, by column name and ready for JSON. Columns with no value are left out."""
    values = {column.name: _plain(getattr(point, column.name)) for column in POINT_COLUMNS}
    known = {name: value for name, value in values.items() if value is not None}
    return known | {name: text for name, text in point.extra if name not in COLUMNS}


def table_csv(curves: Iterable[Curve]) -> str:
    rows = [_curve_columns(curve) | point_columns(point) for curve in curves for point in curve.points]
    rows = [{"input_tokens": UNKNOWN} | row if "output_tokens" in row else row for row in rows]
    used = dict.fromkeys(name for row in rows for name in row)
    names = [name for name in COLUMNS if name in used] + [name for name in used if name not in COLUMNS]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_cell, names))
    writer.writerows([as_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def as_typed(cell: str) -> str:
    """The text without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell[1:]) else cell


def _needs_apostrophe(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def _curve_columns(curve: Curve) -> dict[str, Any]:
    values = {column.name: _plain(getattr(curve, column.name)) for column in CURVE_COLUMNS}
    return {name: value for name, value in values.items() if value is not None}


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def as_cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if _needs_apostrophe(value) else value
    return "" if value is None else str(value).removesuffix(".0")
