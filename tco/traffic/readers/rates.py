"""A table with one row a time step, as a RateSeries."""

import math
import re

import numpy as np
import pandas as pd

from tco.arrays import Floats, Ints
from tco.errors import InputError
from tco.files.headers import UNITS, Header
from tco.files.numbers import BLANKS, parse_typed
from tco.files.table import Table
from tco.finding import Finding, Notice
from tco.scenario.traffic import MAX_RATE_RPS
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.columns import RATE_ROLES, is_not_requests, rate_unit, role_of
from tco.traffic.readers.times import check_span, log_times, refuse_first, seconds_assumed

_NO_SAMPLE = dict.fromkeys(("nan", "undefined"), math.nan)
_TOTALS = ("total", "sum", "all", "overall")
_GAP_STEPS = 1.5


def series_of(table: Table, layout: str) -> tuple[RateSeries, float | None]:
    """Also gives the seconds from Monday at 00:00 to the series' start, when it has dates."""
    times = log_times(table)
    check_span(table, times)
    headers = _rate_headers(table)
    moments_s, step_of_row = np.unique(times.seconds, return_inverse=True)
    if len(moments_s) < 2:
        raise InputError(f"{table.origin}: has one time only. A rate series needs two or more; or set rate_rps.")
    step_s = float(np.median(np.diff(moments_s)))
    labels = (
        _labels(table, headers, times.header, step_of_row) if len(moments_s) < len(table) else np.zeros(len(table), int)
    )
    parts, notices = [], [*table.notices, *seconds_assumed(table, times)]
    for header in headers:
        values, assumed = _values(table, header, step_s)
        notices += assumed
        for rows in pd.Series(labels).groupby(labels).indices.values():
            rows = np.asarray(rows)[np.argsort(step_of_row[rows])]
            is_counter = role_of(header) == "counter" and _only_grows(values[rows])
            rates = _growth(times.seconds[rows], values[rows] * step_s) if is_counter else values[rows]
            parts.append(pd.Series(rates, step_of_row[rows]))
    if len(parts) > 1:
        message = (
            f"{table.origin}: its {len(parts)} series are added up. If one is a total of the others, or is not "
            "requests, the volume is overstated: export only the total."
        )
        notices.append(Notice("series_added", message))
    total = pd.concat(parts).dropna().groupby(level=0).sum()
    whole_s = float(np.ptp(moments_s)) + (0 if role_of(headers[0]) == "counter" else step_s)
    moments_s, rate_rps = moments_s[total.index], np.asarray(total, np.float64)
    if not rate_rps.any():
        raise InputError(f"{table.origin}: the rate is zero or empty throughout. Export a period with traffic.")
    if rate_rps.max() > MAX_RATE_RPS:
        raise InputError(f"{table.origin}: reaches {rate_rps.max():.3g} requests a second. Check the column's unit.")
    edges_s = np.append(moments_s, moments_s[-1] + step_s) - moments_s[0]
    notices += _gaps(table, edges_s, step_s, whole_s)
    return RateSeries(edges_s, rate_rps, layout, tuple(dict.fromkeys(notices))), times.in_week_s(float(moments_s[0]))


def _rate_headers(table: Table) -> list[Header]:
    """The columns named as rates; failing those, any figures, since Grafana heads a column with its legend."""
    figures = [
        header
        for header in table.headers
        if role_of(header) in RATE_ROLES
        or (not role_of(header) and not is_not_requests(header) and _has_figures(table, header))
    ]
    named = next((found for role in RATE_ROLES if (found := [each for each in figures if role_of(each) == role])), [])
    headers = named or figures
    if not headers:
        raise InputError(
            f"{table.origin}: has neither lengths nor a request rate. Give input_tokens and output_tokens for each "
            f"request, or requests_per_s for each time. The header row begins: {table.first_headers}."
        )
    totals = [header for header in headers if header.words[0] in _TOTALS and "(" not in header.text]
    if len(totals) == 1:
        return totals
    if len({rate_unit(header) for header in headers}) > 1:
        raise InputError(
            f"{table.origin}: {headers[0].text[:60]!r} and {headers[1].text[:60]!r} could both be the rate. Keep one."
        )
    return headers


def _has_figures(table: Table, header: Header) -> bool:
    stated = (cell for cell in table.texts(header) if cell.lower() not in BLANKS and cell.lower() not in _NO_SAMPLE)
    typed = parse_typed(next(stated, ""))
    return typed is not None and typed.unit.removeprefix("k") in ("", *UNITS["requests/s"])


def _labels(table: Table, rates: list[Header], time: Header, steps: Ints) -> Ints:
    """Which series each row belongs to, where an export lists several one below the other."""
    names = [header for header in table.headers if not role_of(header) and header not in rates]
    frame = pd.DataFrame({header.index: table.texts(header) for header in names if not _has_figures(table, header)})
    labels = frame.groupby(list(frame.columns)).ngroup().to_numpy() if len(frame.columns) else np.zeros(len(table))
    is_repeat = pd.DataFrame({"label": labels, "step": steps}).duplicated().to_numpy(bool)
    refuse_first(
        table, time, is_repeat, "is there twice. Give one row a time; if the clocks went back, export it in UTC."
    )
    return np.asarray(labels)


def _values(table: Table, header: Header, step_s: float) -> tuple[Floats, list[Finding]]:
    """In requests a second. A count is spread over the step."""
    unit, role = rate_unit(header), role_of(header)
    cells_have_unit = bool(table.texts(header).str.contains(r"/|p[sm]$").any())
    is_count = role in ("count", "counter") and not cells_have_unit
    values = table.numbers(header, "requests/s", whole=is_count, words=_NO_SAMPLE, header_unit=unit or "/s")
    refuse_first(table, header, values < 0, "is negative. Give the rate, or leave the cell empty.")
    if unit or cells_have_unit:
        return values, []
    window = re.search(r"increase\(.*\[(\d+)([smhd])\]", header.text[:500])
    if window and int(window[1]):
        return values * UNITS["requests/s"][f"/{window[2]}"] / int(window[1]), []
    if role == "counter" and np.nanmax(values % 1, initial=0) == 0:
        meaning = f"a running total if it only grows, and else as the requests in each {step_s:g} s"
    else:
        is_count = is_count and np.nanmax(values % 1, initial=0) == 0
        meaning = f"the requests in each {step_s:g} s" if is_count else "requests a second"
    message = (
        f"{table.origin}: {header.text[:60]!r} names no unit and is read as {meaning}. If that is wrong, so is the "
        "volume: rename the column requests_per_s, requests_per_min or requests_per_hour."
    )
    return values / step_s if is_count else values, [Notice("rate_unit_assumed", message)]


def _only_grows(values: Floats) -> bool:
    """But for a few restarts."""
    changes = np.diff(values[~np.isnan(values)])
    return bool((changes > 0).any() and (changes < 0).sum() <= max(len(changes) / 20, len(changes) > 3))


def _growth(times_s: Floats, totals: Floats) -> Floats:
    """The rate from each sample to the next. A total that falls has started again from zero."""
    known = np.flatnonzero(~np.isnan(totals))
    added = np.diff(totals[known])
    rates = np.full(len(totals), np.nan)
    rates[known[:-1]] = np.where(added < 0, totals[known[1:]], added) / np.diff(times_s[known])
    return rates


def _gaps(table: Table, edges_s: Floats, step_s: float, whole_s: float) -> list[Finding]:
    lengths_s = np.diff(edges_s)
    missing_s = float((lengths_s[lengths_s > _GAP_STEPS * step_s] - step_s).sum()) + whole_s - float(edges_s[-1])
    message = (
        f"{table.origin}: has no samples for {missing_s / 60:,.1f} of its {whole_s / 60:,.1f} minutes. Empty ends "
        "are cut off and the last rate is carried across each gap, which overstates the volume if there was no "
        "traffic: write 0 there."
    )
    return [Notice("series_gaps", message)] if missing_s > step_s / 2 else []
