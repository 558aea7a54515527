"""A table with one row a request, as a Trace."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tco.arrays import Floats, Tokens
from tco.errors import InputError
from tco.files.table import Table, joined
from tco.finding import Finding, Notice
from tco.scenario.traffic import MAX_TOKENS
from tco.traffic.readers.columns import Role, may_hold_text, rate_unit, role_of, with_role
from tco.traffic.readers.times import LogTimes, check_span, log_times, refuse_first, seconds_assumed, time_headers
from tco.traffic.trace import Trace

_LAYOUTS = {
    "azure": {"timestamp", "contexttokens", "generatedtokens"},
    "burstgpt": {"timestamp", "requesttokens", "responsetokens"},
    "mooncake": {"timestamp", "inputlength", "outputlength"},
}
_COUNT = re.compile("count|(?:n|num|numberof|total)?(?:model)?(?:requests|requestcount)")
_TICKS_S = (0.05, 3600.0)
_TIED_SHARE = 0.05
_FEWEST_TICKS = 10
_LEAD_IN_GAPS = 10


def trace_of(parts: Iterable[Table], is_json: bool) -> tuple[Trace, float | None]:
    """Also gives the seconds from Monday at 00:00 to the trace's start, when the log has dates."""
    table, times, inputs, outputs = _figures(parts)
    layout = _layout(table, is_json)
    times, notices = _in_seconds(table, times, layout)
    if not (inputs.any() or outputs.any()):
        raise InputError(f"{table.origin}: every request has 0 tokens. Give the real lengths.")
    seconds = times.seconds
    if outputs.any() and not outputs.all():
        message = (
            f"{table.origin}: left out {np.sum(outputs == 0):,} of {len(table):,} requests that have no reply "
            f"(first at row {table.row_numbers[np.argmin(outputs)]}), as failed. The volume is lower by that much; "
            "to count them, give them a length."
        )
        notices += (Notice("empty_requests", message),)
        replied = outputs > 0
        seconds, inputs, outputs = seconds[replied], inputs[replied], outputs[replied]
    if (seconds[1:] < seconds[:-1]).any():
        order = np.argsort(seconds, kind="stable")
        seconds, inputs, outputs = seconds[order], inputs[order], outputs[order]
    start_s = _start_s(seconds, times.is_calendar)
    arrival_s = np.round(seconds - start_s, 6)
    if len(arrival_s) > 1 and np.ptp(arrival_s) == 0 and times.header.key != "arrival_s":
        raise InputError(f"{table.origin}: every request has the same {times.header.text}. Give times to the second.")
    if tick_s := _tick_s(arrival_s):
        is_exact = times.header.key == "arrival_s"
        if not is_exact:
            arrival_s = np.sort(arrival_s + np.random.default_rng(0).random(len(arrival_s)) * tick_s)
        notices += (_coarse_times(table, tick_s, is_exact),)
    trace = Trace(arrival_s, inputs.clip(1), outputs.clip(1), layout, (*table.notices, *notices))
    return trace, times.in_week_s(start_s)


def _figures(parts: Iterable[Table]) -> tuple[Table, LogTimes, Tokens, Tokens]:
    """A part's text is let go once it is read. Times wait for the whole column unless each cell settles its own."""
    shells, inputs, outputs, dated = list[Table](), list[Tokens](), list[Tokens](), list[LogTimes]()
    for part in parts:
        clocks = [header for header in part.headers if role_of(header) in ("time", "date", "weekday")]
        if len(part):
            _check_one_row_a_request(part)
            if dated or (not inputs and _has_whole_dates(part)):
                dated.append(log_times(part))
            inputs.append(_lengths(part, "input"))
            outputs.append(_lengths(part, "output"))
        shells.append(part.only(() if dated else clocks))
    table = joined(shells)
    if not all(each.is_calendar for each in dated):
        raise InputError(f"{table.origin}: {dated[0].header.text} has dates in some rows only. Write them all alike.")
    times = replace(dated[0], seconds=np.concatenate([each.seconds for each in dated])) if dated else log_times(table)
    return table.only(()), times, np.concatenate(inputs), np.concatenate(outputs)


def _has_whole_dates(table: Table) -> bool:
    headers = time_headers(table.headers)
    return bool(headers and re.match(r"\d{4}[-/]\d\d[-/]\d\d", table.texts(headers[0]).iloc[0]))


def _check_one_row_a_request(table: Table) -> None:
    """A usage report has times and lengths too, but each of its rows sums up many requests."""
    for header in table.headers:
        is_count = _COUNT.fullmatch(header.letters) or (role_of(header) == "rate" and rate_unit(header))
        if is_count and not table.texts(header).isin(["1"]).all():
            raise InputError(
                f"{table.origin}: has lengths, but {header.text!r} shows that a row is not one request. To read it as "
                "a rate series, remove the length columns and give the mean lengths in [traffic]."
            )


def _layout(table: Table, is_json: bool) -> str:
    """Alibaba's Bailian traces borrow Mooncake's keys, add `chat_id`, and count in seconds."""
    names = {header.letters for header in table.headers}
    layout = next((name for name, needed in _LAYOUTS.items() if needed <= names), None)
    if layout == "mooncake" and ("chatid" in names or not (is_json or "hashids" in names)):
        layout = None
    return layout or ("jsonl" if is_json else "csv")


def _in_seconds(table: Table, times: LogTimes, layout: str) -> tuple[LogTimes, tuple[Finding, ...]]:
    notices = () if layout == "burstgpt" else seconds_assumed(table, times)
    if layout == "mooncake" and not times.has_unit:
        times, notices = replace(times, seconds=times.seconds / 1000), ()
        if not any(header.letters == "hashids" for header in table.headers):
            message = (
                f"{table.origin}: timestamp is read as milliseconds, as in Mooncake's traces, so the log spans "
                f"{np.ptp(times.seconds) / 60:,.1f} minutes. If that is wrong, so is the volume: rename it arrival_s."
            )
            notices = (Notice("time_unit_assumed", message),)
    check_span(table, times)
    return times, notices


def _lengths(table: Table, role: Role) -> Tokens:
    headers = with_role(table.headers, role)
    if not headers:
        raise InputError(
            f"{table.origin}: has no column {role}_tokens. Add one. The header row begins: {table.first_headers}."
        )
    header, *rivals = sorted(headers, key=lambda header: header.key != f"{role}_tokens")
    for rival in rivals:
        if header.key == f"{role}_tokens" != rival.key:
            continue
        if not table.texts(rival).equals(table.texts(header)):
            raise InputError(
                f"{table.origin}: {header.text!r} and {rival.text!r} could both be the {role} length. "
                f"Keep one, or name the right one {role}_tokens."
            )
    if may_hold_text(header) and not table.texts(header).str.fullmatch(r"[0-9., ]*").all():  # Never show a prompt.
        raise InputError(f"{table.origin}: {header.text} holds text. Add a column {role}_tokens with its length.")
    tokens = table.numbers(header, "tokens", whole=True)
    refuse_first(table, header, np.isnan(tokens), "is empty. Give the length in tokens, or remove the row.")
    refuse_first(table, header, tokens < 0, "is negative. Give the length in tokens, or remove the row.")
    refuse_first(table, header, tokens > MAX_TOKENS, f"is over {MAX_TOKENS:,} tokens. Check the column.")
    return np.rint(tokens).astype(np.int32)


def _start_s(seconds: Floats, is_calendar: bool) -> float:
    """A log that counts from its own start keeps the wait for its first request."""
    mean_gap_s = (seconds[-1] - seconds[0]) / max(len(seconds) - 1, 1)
    return 0.0 if not is_calendar and seconds[0] <= _LEAD_IN_GAPS * mean_gap_s else float(seconds[0])


def _tick_s(arrival_s: Floats) -> float | None:
    """The step of a clock so coarse that requests share a time."""
    gaps_s = np.diff(arrival_s)
    steps_s = gaps_s[gaps_s > 0]
    if len(steps_s) < _FEWEST_TICKS or len(steps_s) > (1 - _TIED_SHARE) * len(gaps_s):
        return None
    shortest_s = np.quantile(steps_s, 0.02, method="lower")
    tick_s = float(np.median(steps_s[steps_s < 1.5 * shortest_s]))
    is_on_tick = np.abs(steps_s / tick_s - np.rint(steps_s / tick_s)) < 0.1
    return tick_s if is_on_tick.mean() > 0.9 and _TICKS_S[0] <= tick_s <= _TICKS_S[1] else None


def _coarse_times(table: Table, tick_s: float, is_exact: bool) -> Finding:
    effect = (
        "Requests that share a time are replayed together, which overstates bursts if the times were rounded. To have "
        "them spread, name the column time_s."
        if is_exact
        else "Requests are spread at random within each tick, so bursts shorter than that are lost. Log finer times "
        "to keep them."
    )
    return Notice("coarse_times", f"{table.origin}: its times fall on ticks of {tick_s:.3g} s. {effect}")
