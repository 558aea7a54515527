"""Where a candidate's measurements are: in files, or in a table that the scenario itself holds."""

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from tco.scenario.fields import FilePath, Section


def _as_cell(value: Any) -> Any:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return value if isinstance(value, Mapping | list) else str(value)


Cell = Annotated[str, BeforeValidator(_as_cell)]


class InlineTable(Section):
    """A measurement table with no file. Its cells are text, and are read as a file's are."""

    columns: Annotated[tuple[Cell, ...], Field(min_length=1)]
    rows: Annotated[tuple[tuple[Cell, ...], ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _rows_fit_the_columns(self) -> Self:
        for number, row in enumerate(self.rows, start=1):
            if len(row) != len(self.columns):
                raise ValueError(
                    f"row {number} has {len(row)} cells for {len(self.columns)} columns. Give one for each"
                )
        return self


class Columns(Section):
    """For a home-made table: each of our columns with the header that holds it, or with its value in every row."""

    model_config = ConfigDict(extra="allow")

    @property
    def by_name(self) -> dict[str, str | float]:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _are_headers_or_numbers(self) -> Self:
        for name, value in self.by_name.items():
            if isinstance(value, bool) or not isinstance(value, str | int | float):
                raise ValueError(f"{name} should be a header in quotes, or a number")
        return self


Measurement = Path | InlineTable
MeasurementField = Annotated[
    Annotated[FilePath, Tag("<value>")] | Annotated[InlineTable, Tag("<table>")],
    Discriminator(lambda value: "<table>" if isinstance(value, Mapping | InlineTable) else "<value>"),
]


def as_measurements(value: Any) -> Any:
    """A list of paths and inline tables, from one or several of: a path, a DataFrame, rows, or columns by name."""
    is_one = isinstance(value, str | PathLike | Mapping | InlineTable) or _is_data_frame(value) or _are_rows(value)
    items = [value] if is_one else value
    return [_as_table(item) for item in items] if isinstance(items, list | tuple) else value


def _as_table(value: Any) -> Any:
    if _is_data_frame(value):
        frame = value.reset_index(drop=not any(value.index.names))
        return {"columns": list(frame.columns), "rows": frame.astype(object).where(frame.notna(), None).values.tolist()}
    if _are_rows(value):
        columns = list(dict.fromkeys(key for row in value for key in row))
        return {"columns": columns, "rows": [[row.get(key, "") for key in columns] for row in value]}
    if isinstance(value, Mapping) and "rows" not in value:
        import pandas as pd

        return _as_table(pd.DataFrame(dict(value)))
    return value


def _is_data_frame(value: Any) -> bool:
    """By its looks, so that a scenario loads without pandas."""
    return hasattr(value, "reset_index") and hasattr(value, "columns")


def _are_rows(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not all(isinstance(row, Mapping) for row in value):
        return False
    return bool(value) and not any(isinstance(cell, list | tuple) for row in value for cell in row.values())
