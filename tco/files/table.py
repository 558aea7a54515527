"""Tables as people save them. Every reader of a CSV or a workbook gets one from `loading`.

A table keeps its cells as text and converts a whole column at a time, because one cell cannot tell whether `1,234` or
`01/02/2026` is written the American way, while its neighbours often can.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from tco.arrays import Flags, Floats, Ints
from tco.errors import InputError
from tco.files.headers import CURRENCIES, UNITS, Header
from tco.files.numbers import BLANKS, Mark, Typed, decimal_marks, parse_typed
from tco.finding import Finding

Scalable = TypeVar("Scalable", float, Floats)
TEXT = pd.StringDtype("pyarrow")
_MOST_ROUNDED = 100_000
_PLAIN_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below the header. A row is an index from 0; `place` gives its number in the file."""

    origin: str
    delimiter: str | None
    headers: tuple[Header, ...]
    columns: Mapping[int, "pd.Series[str]"]
    row_numbers: Ints
    note_rows: tuple[int, ...] = ()
    """The numbers of the rows of notes and totals, which were left out."""
    known_marks: frozenset[Mark] = frozenset()
    """The decimal marks shown by columns that it no longer holds."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def first_headers(self) -> str:
        return ", ".join(header.text[:30] for header in self.headers[:12])

    @property
    def notices(self) -> tuple[Finding, ...]:
        return (Finding("rows_left_out", origin=self.origin, rows=self.note_rows),) if self.note_rows else ()

    def only(self, headers: Iterable[Header]) -> "Table":
        """With the cells of the other columns let go."""
        columns = {header.index: self.texts(header) for header in headers}
        return replace(self, columns=columns, known_marks=frozenset(self._marks))

    def where(self, keep: Flags | Ints) -> "Table":
        """With only some of its rows."""
        columns = {index: cells.iloc[keep].reset_index(drop=True) for index, cells in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[keep])

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.row_numbers[row]}"

    def texts(self, header: Header) -> "pd.Series[str]":
        return self.columns[header.index]

    def bad_cell(self, header: Header, cell: str, problem: str) -> InputError:
        """An error at the first row where this column holds `cell`."""
        row = int(np.argmax((self.texts(header) == cell).to_numpy(bool)))
        return InputError(f"{self.place(row)}: {header.text} ({cell[:40]!r}) {problem}")

    def numbers(
        self,
        header: Header,
        unit: str = "",
        *,
        whole: bool = False,
        words: Mapping[str, float] | None = None,
        header_unit: str | None = None,
    ) -> Floats:
        """The column in `unit`, a key of `UNITS`, with NaN for an empty cell.

        A unit in a cell goes before one in the header. `whole` says that the column counts things, which settles
        `1,234`. `words` gives values to lower-case words such as `inf`. Anything else is refused. `header_unit`
        is for a caller that reads the header's unit in its own way.
        """
        cells = self.texts(header)
        factor = UNITS[unit][header_unit] if header_unit is not None else self._header_factor(header, unit)
        if (plain := self._as_plain(cells)) is not None:
            values = np.asarray(plain.astype("float64[pyarrow]"), np.float64)
            if np.isfinite(values).all() and not (whole and (values % 1).any()):
                return _scaled(values, factor)
        codes, distinct = pd.factorize(cells)
        typed = self._typed_values(header, distinct.tolist(), unit, factor, whole, words or {})
        return np.fromiter(typed, float)[codes]

    def _as_plain(self, cells: "pd.Series[str]") -> "pd.Series[str] | None":
        """The fast path: digits and the file's decimal mark alone, rewritten with a point."""
        if self._marks == {","} and cells.str.fullmatch(r"-?[0-9]+(?:,[0-9]+)?").all():
            return cells.str.replace(",", ".", regex=False)
        dot_is_decimal = "," not in self._marks and (self.delimiter != ";" or "." in self._marks)
        return cells if cells.str.fullmatch(_PLAIN_NUMBER if dot_is_decimal else "[0-9]+").all() else None

    @cached_property
    def _marks(self) -> set[Mark]:
        cells = {cell for column in self.columns.values() for cell in column.iloc[:500].tolist()}
        return decimal_marks(cells) | self.known_marks

    def _header_factor(self, header: Header, unit: str) -> float:
        spellings = [spelling for spelling in (header.bracketed_unit, header.suffix_unit(unit)) if spelling]
        factors = {UNITS[unit].get(spelling) for spelling in spellings}
        if len(factors) > 1 or None in factors:
            mend = f"Give it in {unit}, and name no other unit" if unit else "Give plain numbers, with no unit"
            raise InputError(f"{self.origin}: the column {header.text!r} cannot be in {spellings[0]}. {mend}.")
        return next(iter(factors), None) or 1.0

    def _typed_values(
        self, header: Header, cells: list[str], unit: str, factor: float, whole: bool, words: Mapping[str, float]
    ) -> Iterator[float]:
        marks = decimal_marks(cells) or self._marks
        factors = UNITS[unit] | {"": factor}
        currencies = set()
        for cell in cells:
            if cell.lower() in words or cell.lower() in BLANKS:
                yield words.get(cell.lower(), math.nan)
                continue
            if cell.startswith("="):
                raise self.bad_cell(header, cell, "is a formula with no result. Open it in a spreadsheet and save it.")
            typed = parse_typed(cell)
            if typed is None or not all(map(math.isfinite, typed.values.values())):
                raise self.bad_cell(header, cell, "is not a number. Write the figure in digits, or remove it.")
            if typed.unit not in factors:
                mend = f"Give it in {unit}." if unit else "Give a plain number."
                raise self.bad_cell(header, cell, f"has a unit, {typed.unit!r}, that does not fit the column. {mend}")
            currencies |= {CURRENCIES.get(typed.unit.partition("/")[0])} - {None}
            if len(currencies) > 1:
                raise self.bad_cell(header, cell, "is in another currency than the rows above. Convert them to one.")
            yield _scaled(self._settled(typed, marks, whole, header, cell), factors[typed.unit])

    def _settled(self, typed: Typed, marks: set[Mark], whole: bool, header: Header, cell: str) -> float:
        if not typed.is_ambiguous:
            return next(iter(typed.values.values()))
        small, large = sorted(typed.values.values(), key=abs)
        if self.delimiter is None and "." in cell:  # A workbook's numbers are always written with a point.
            return small
        if len(marks) == 1:
            return typed.values[next(iter(marks))]
        if whole and not small.is_integer():
            return large
        if not marks and (self.delimiter == "," or ("." in cell and self.delimiter != ";")):
            return typed.values["."]
        problem = f"could be {small:g} or {large:g}: the file does not show which decimal mark it uses."
        raise self.bad_cell(header, cell, f"{problem} Write it with no thousands separator, or with four decimals.")


def _scaled(value: Scalable, factor: float) -> Scalable:
    """Rounded to 15 digits or so, so that 0.0391 s is 39.1 ms and not 39.100000000000001."""
    if factor == 1:
        return value
    if isinstance(value, float):
        return float(f"{value * factor:.15g}")
    if len(value) <= _MOST_ROUNDED:
        return np.array([_scaled(each, factor) for each in value.tolist()])
    return value * factor


def joined(parts: Sequence[Table]) -> Table:
    """One table from its consecutive parts. A column with no header is named by its place, or dropped if empty."""
    first = parts[0]
    columns = {index: pd.concat([part.columns[index] for part in parts], ignore_index=True) for index in first.columns}
    headers = tuple(
        header if header.text else Header(f"column {header.index + 1}", header.index)
        for header in first.headers
        if header.text or (header.index in columns and (columns[header.index] != "").any())
    )
    row_numbers = np.concatenate([part.row_numbers for part in parts])
    note_rows = tuple(row for part in parts for row in part.note_rows)
    return replace(first, headers=headers, columns=columns, row_numbers=row_numbers, note_rows=note_rows)
