"""When each row of a traffic log happened."""

from dataclasses import dataclass, replace

import numpy as np

from tco.arrays import Flags, Floats
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.numbers import BLANKS
from tco.files.table import Table
from tco.files.times import read_times
from tco.finding import Finding
from tco.traffic.readers.columns import with_role
from tco.traffic.readers.options import ask_column
from tco.units import SECONDS_PER_DAY, SECONDS_PER_WEEK

LONGEST_S = 53 * SECONDS_PER_WEEK
EPOCH_IN_WEEK_S = 3 * SECONDS_PER_DAY
"""1970 began on a Thursday."""
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True, eq=False)
class LogTimes:
    """With `is_calendar`, the seconds count from some Monday at 00:00. `has_unit` is false for bare numbers."""

    seconds: Floats
    is_calendar: bool
    has_unit: bool
    header: Header

    def in_week_s(self, moment_s: float) -> float | None:
        return moment_s % SECONDS_PER_WEEK if self.is_calendar else None


def time_headers(headers: tuple[Header, ...]) -> list[Header]:
    """The column of times, or else of dates."""
    return with_role(headers, "time") or with_role(headers, "date")


def log_times(table: Table) -> LogTimes:
    """From one column, or from a date or a weekday beside a time of day."""
    if not (headers := time_headers(table.headers)):
        problem = f"{table.origin}: has no column of times. Its header row begins: {table.first_headers}."
        raise ask_column(problem, "time", [header.text for header in table.headers])
    times = _column(table, headers[0])
    days = with_role(table.headers, "date") + with_role(table.headers, "weekday")
    if days and days[0] != headers[0] and _is_time_of_day(table, times):
        return _on_days(table, days[0], times)
    return times


def check_span(table: Table, times: LogTimes) -> None:
    if (span_s := float(np.ptp(times.seconds))) > LONGEST_S:
        first, last = (table.row_numbers[at(times.seconds)] for at in (np.argmin, np.argmax))
        raise InputError(
            f"{table.origin}: {times.header.text} spans {span_s / SECONDS_PER_DAY:,.0f} days, from row {first} to row "
            f"{last}; the most is 53 weeks. Check those rows, and name the unit if it is not seconds: time_ms."
        )


def seconds_assumed(table: Table, times: LogTimes, unit: str = "seconds") -> tuple[Finding, ...]:
    if times.has_unit:
        return ()
    span_s = float(np.ptp(times.seconds))
    return (Finding("time_unit_assumed", origin=table.origin, column=times.header.text, unit=unit, span_s=span_s),)


def empty_rows(table: Table, headers: list[Header]) -> Flags:
    blanks = [table.texts(header).str.lower().isin([*BLANKS, "nan", "nat"]).to_numpy(bool) for header in headers]
    return np.asarray(np.any([np.zeros(len(table), bool), *blanks], axis=0))


def without_empty(table: Table, headers: list[Header]) -> tuple[Table, tuple[Finding, ...]]:
    is_empty = empty_rows(table, headers)
    if is_empty.all() or not is_empty.any():
        return table, ()
    rows = tuple(table.row_numbers[is_empty].tolist())
    return table.where(~is_empty), (Finding("empty_cells", origin=table.origin, rows=rows, total=len(table)),)


def refuse_first(table: Table, header: Header, is_bad: Flags, problem: str) -> None:
    if is_bad.any():
        row = int(np.argmax(is_bad))
        raise InputError(f"{table.place(row)}: {header.text[:60]} ({table.texts(header).iloc[row][:40]!r}) {problem}")


def _column(table: Table, header: Header) -> LogTimes:
    if header.words[0] in ("hour", "hours") and len(header.words) > 1:  # hour_utc, hour_of_day
        header = Header("hour", header.index)
    times = read_times(table, header, spacing_only=True)
    refuse_first(table, header, np.isnan(times.seconds), "is empty. Give the time, or remove the row.")
    if times.is_dated:
        return LogTimes(times.seconds + EPOCH_IN_WEEK_S, True, True, header)
    refuse_first(table, header, times.seconds < 0, "is negative. Count the time from the log's start.")
    is_bare = not header.unit("s") and not table.texts(header).iloc[0].strip("0123456789.,+-eE' ")
    return LogTimes(times.seconds, False, not is_bare, header)


def _on_days(table: Table, header: Header, clock: LogTimes) -> LogTimes:
    within_day_s = clock.seconds % SECONDS_PER_DAY
    names = {name[:letters]: float(day) for day, name in enumerate(_WEEKDAYS) for letters in (3, 9)}
    is_named = table.texts(header).iloc[0].lower() in names
    if not is_named and not with_role([header], "weekday"):
        days = _column(table, header)
        return replace(clock, seconds=days.seconds + within_day_s, is_calendar=days.is_calendar)
    weekdays = table.numbers(Header("weekday", header.index), words=names)
    refuse_first(table, header, ~np.isin(weekdays, np.arange(8)), "is not a weekday. Use 0 for Monday to 6 for Sunday.")
    weeks = np.append(0, np.cumsum(np.diff(weekdays) < 0))
    seconds = (weeks * 7 + weekdays) * SECONDS_PER_DAY + within_day_s
    return replace(clock, seconds=seconds, is_calendar=is_named or header.key.endswith("mon0"))


def _is_time_of_day(table: Table, times: LogTimes) -> bool:
    is_clock = ":" in table.texts(times.header).iloc[0]
    is_hour = times.header.key == "hour" and times.seconds.max() < SECONDS_PER_DAY
    return not times.is_calendar and (is_clock or is_hour)
