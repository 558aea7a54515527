"""A table's column of times: dates in any spelling, epochs in any unit, or plain seconds."""

import math
import re
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain, islice

import numpy as np
import pandas as pd

from tco.arrays import Floats
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.numbers import BLANKS, parse_typed
from tco.files.table import Table
from tco.units import SECONDS_PER_DAY

EPOCH = datetime(1970, 1, 1)
_EPOCHS_S = (9e8, 4.2e9)
"""1998 to 2103. The range is under a thousandfold, so an epoch's size tells its unit."""
_SERIAL_DAYS = (36_526, 73_051)
"""2000 to 2100, in a spreadsheet's days from 30 December 1899."""
_RECENT_DAYS = (43_831, 49_310)
"""2020 to 2035."""
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_SERIAL_EPOCH = 25_569
_YEARS_S = (-2.2e9, 7.2e9)
"""1900 to 2200. Outside them lie NaT, and a date with no year, which pandas puts in the year 1."""
_CLOCK = r"(?i)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?"
_ZONED = r":\d\d(?:\.\d+)? ?(?:[apAP][mM] ?)?(?:Z|UTC|GMT|[-+]\d)"
_DAY_AND_MONTH = r"(^|\s)(\d\d?)[-/.] ?(\d\d?)[-/.] ?(?:20)?(\d\d)($|\D)"
_DAY_FIRST = r"(?:^|\s)(?:(?:1[3-9]|[23]\d)[-/] ?\d\d?[-/]|\d\d?\. ?\d\d?\.) ?\d\d"
_MONTH_FIRST = r"(?:^|\s)\d\d?[-/] ?(?:1[3-9]|[23]\d)[-/] ?\d\d"
_RESPELLINGS = {
    r"^['\[]|\]$| \([A-Za-z ]+\)$| @| [A-Z]{1,2}[A-LN-Z]T$": "",  # Brackets, Kibana's @, and a zone by its local name
    r"(/\d{4}):(\d)": r"\1 \2",  # Apache's and nginx's logs
    r"(:\d\d:\d\d),(\d)": r"\1.\2",  # Python's logging
    r"(?:UTC|GMT)([-+])": r"\1",
    r"([apAP])\.([mM])\.?": r"\1\2",
}


class AmbiguousDateError(InputError):
    """Nothing in the column shows whether the day or the month comes first."""


@dataclass(frozen=True, eq=False)
class Times:
    """`seconds` has NaN for an empty cell. With `is_dated` they count from 1970, in UTC only if `is_zoned`."""

    seconds: Floats
    is_dated: bool
    is_zoned: bool = False

    def moment(self, row: int) -> datetime | None:
        """With no zone if the file gave none."""
        if math.isnan(self.seconds[row]):
            return None
        return (EPOCH + timedelta(seconds=float(self.seconds[row]))).replace(tzinfo=UTC if self.is_zoned else None)


def read_times(table: Table, header: Header, *, spacing_only: bool = False) -> Times:
    """`spacing_only` is for a log whose gaps matter more than its dates: it accepts an unclear day and month."""
    cells = table.texts(header)
    first = list(islice((cell for cell in cells if cell.lower() not in BLANKS), 5)) or ["0"]
    numbers = [typed for cell in first if (typed := parse_typed(cell))]
    stated = (cell for cell in chain(first, cells) if cell.lower() not in BLANKS)
    if 2 * len(numbers) < len(first) or all(map(_COMPACT_DATE.fullmatch, stated)):
        return _written_times(table, header, spacing_only)
    values = table.numbers(header, "s")
    is_day = bool({"date", "datetime", "on"} & set(header.words)) or _are_like_serial_days(values)
    return from_numbers(values, in_days=is_day and not header.unit("s") and not numbers[0].unit)


def _are_like_serial_days(values: Floats) -> bool:
    """Seconds would have to begin near half past twelve, end within minutes and be finer than a millisecond."""
    known = values[~np.isnan(values)]
    is_in_range = len(known) and _RECENT_DAYS[0] <= known.min() <= _RECENT_DAYS[1] and np.ptp(known) < 400
    return bool(is_in_range and (np.round(known, 3) != known).any())


def from_numbers(values: Floats, *, in_days: bool = False) -> Times:
    """Seconds as they are, unless their size shows an epoch."""
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    if in_days and _SERIAL_DAYS[0] <= low and high <= _SERIAL_DAYS[1]:
        return Times(np.round((values - _SERIAL_EPOCH) * SECONDS_PER_DAY, 3), is_dated=True)
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCHS_S[0] <= low / per_second and high / per_second <= _EPOCHS_S[1]:
            return Times(values / per_second, is_dated=True, is_zoned=True)
    return Times(values, is_dated=False)


def _written_times(table: Table, header: Header, spacing_only: bool) -> Times:
    cells = table.texts(header)
    cells = cells.mask(cells.str.lower().isin(BLANKS), "")
    seconds, is_dated = _seconds(cells, "ISO8601"), True
    if np.isnan(seconds[cells != ""]).any():
        for spelling, plain in _RESPELLINGS.items():
            cells = cells.str.replace(spelling, plain, regex=True)
        is_clock = cells.str.fullmatch(_CLOCK)
        if (is_clock | (cells == "")).all():
            seconds, is_dated = _clock_seconds(cells), False
        else:
            seconds, is_dated = _date_seconds(cells.mask(is_clock, ""), table, header, spacing_only)
    if (unread := np.isnan(seconds) & (cells != "").to_numpy(bool)).any():
        cell = table.texts(header).iloc[int(np.argmax(unread))]
        raise table.bad_cell(header, cell, "is not a date. Write it as 2026-01-31, or 2026-01-31 14:05:00.")
    return Times(seconds, is_dated, is_zoned=is_dated and bool(cells.str.contains(_ZONED).any()))


def _seconds(cells: "pd.Series[str]", *layouts: str | None) -> Floats:
    """From 1970, by the first layout that fits each cell, and NaN where none does. None is the first cell's layout."""
    seconds = np.full(len(cells), np.nan)
    has_digit = cells.str.contains("[0-9]").to_numpy(bool)  # pandas would read "now".
    for layout in layouts:
        if (left := np.isnan(seconds) & has_digit).any():
            with warnings.catch_warnings(action="ignore"):
                moments = pd.to_datetime(cells[left], format=layout, utc=True, errors="coerce", cache=False)
            seconds[left] = moments.to_numpy("datetime64[us]").astype(np.int64) / 1e6
            seconds[(seconds < _YEARS_S[0]) | (seconds > _YEARS_S[1])] = np.nan
    return seconds


def _clock_seconds(cells: "pd.Series[str]") -> Floats:
    """Times of day run on past midnight. So does a stopwatch, whose hours pass 24."""
    seconds = _seconds("1970-01-01 " + cells, "ISO8601", "%Y-%m-%d %I:%M:%S %p", "mixed")
    seconds[cells == ""] = np.nan
    unread, known = np.isnan(seconds), ~np.isnan(seconds)
    seconds[known] = np.unwrap(seconds[known], period=SECONDS_PER_DAY, discont=0.75 * SECONDS_PER_DAY)
    seconds[unread] = pd.to_timedelta(cells[unread].tolist(), errors="coerce").total_seconds()
    return seconds


def _date_seconds(cells: "pd.Series[str]", table: Table, header: Header, spacing_only: bool) -> tuple[Floats, bool]:
    """One order of day and month must fit the whole column. Also says whether the dates are certain."""

    def read_as(order: str) -> Floats:
        year_first = cells.str.replace(_DAY_AND_MONTH, order, regex=True).str.strip()
        return _seconds(year_first, "ISO8601", "%Y-%m-%d %I:%M:%S %p", None, "mixed")

    day_first, month_first = r" 20\4-\3-\2\5", r" 20\4-\2-\3\5"
    shows_day, shows_month = (cells.str.contains(sign).to_numpy(bool) for sign in (_DAY_FIRST, _MONTH_FIRST))
    if shows_day.any() and (odd := shows_month & ~shows_day).any():
        problem = "has its day and month in another order than other rows. Write dates year first, as in 2026-01-31."
        raise table.bad_cell(header, table.texts(header).iloc[int(np.argmax(odd))], problem)
    if shows_day.any() or shows_month.any() or not cells.str.count(_DAY_AND_MONTH).any():
        return read_as(day_first if shows_day.any() else month_first), True
    one, other = read_as(day_first), read_as(month_first)
    if not (differs := np.abs(one - other) > 0).any():
        return one, True
    if spacing_only:  # A log's days follow one another.
        closer = min(one, other, key=lambda seconds: np.nanmax(seconds) - np.nanmin(seconds))
        return closer, bool(np.nanmax(np.abs(one - other)) != np.nanmin(np.abs(one - other)))
    row = int(np.argmax(differs))
    days = " or ".join(str(Times(each, True).moment(row))[:10] for each in (one, other))
    problem = f"could be {days}. Write dates year first, as in those two."
    raise AmbiguousDateError(table.bad_cell(header, table.texts(header).iloc[row], problem))
