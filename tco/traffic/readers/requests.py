"""A table with one row a request, as a Trace."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tco.arrays import Flags, Floats, Ints
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.table import Table, joined
from tco.finding import Finding
from tco.traffic.prefix_tree import BlockPaths
from tco.traffic.readers import arrivals
from tco.traffic.readers.columns import CLOCK_ROLES, role_of, with_role
from tco.traffic.readers.options import LogOptions
from tco.traffic.readers.structure import structure_in, with_conversations, with_prefixes
from tco.traffic.readers.times import LogTimes, check_span, empty_rows, log_times, seconds_assumed, time_headers
from tco.traffic.readers.tokens import lengths_in
from tco.traffic.trace import Trace

_LAYOUTS = {
    "azure": {"timestamp", "contexttokens", "generatedtokens"},
    "burstgpt": {"timestamp", "requesttokens", "responsetokens"},
    "mooncake": {"timestamp", "inputlength", "outputlength"},
    "sessions": {"sessiontimes", "session"},
}
_CACHED_IN_METADATA = r'"(?:cached_tokens|cache_read_input_tokens)": ?([1-9]\d{0,6})\b'


class _Requests(NamedTuple):
    """Every array has an entry for each row of `figures`."""

    figures: pd.DataFrame
    seconds: Floats
    row_numbers: Ints

    def take(self, rows: slice | Ints | Flags) -> "_Requests":
        return _Requests(self.figures.iloc[rows], self.seconds[rows], self.row_numbers[rows])


def trace_of(parts: Iterable[Table], is_json: bool, options: LogOptions) -> tuple[Trace, float | None]:
    """Also gives the seconds from Monday at 00:00 to the trace's start, when the log has dates."""
    paths = BlockPaths()
    table, times, figures, empty = _figures(parts, paths, options)
    origin, layout, is_exact = table.origin, _layout(table.headers, is_json), times.header.key == "arrival_s"
    times, findings = _in_seconds(table, times, layout)
    requests = _Requests(figures, times.seconds, table.row_numbers)
    if layout == "sessions" and "session" in figures:
        requests = requests._replace(seconds=arrivals.sessions_spread(times.seconds, figures["session"].to_numpy()))
        findings += (Finding("sessions_spread", origin=origin, sessions=figures["session"].nunique()),)
    requests, left_out = _served(requests, origin)
    if (requests.seconds[1:] < requests.seconds[:-1]).any():
        requests = requests.take(np.argsort(requests.seconds, kind="stable"))
    if not is_exact and layout != "sessions":
        kept, strays = arrivals.without_strays(requests.seconds, requests.row_numbers, origin)
        requests, left_out = requests.take(kept), (*left_out, *strays)
    figures, seconds, row_numbers = requests
    check_span(replace(table, row_numbers=row_numbers), replace(times, seconds=seconds))
    findings += (*table.notices, *empty, *left_out, *arrivals.long_gap(seconds, row_numbers, origin))

    start_s = arrivals.start_s(seconds, times.is_calendar)
    arrival_s = np.round(seconds - start_s, 6)
    if len(arrival_s) > 1 and np.ptp(arrival_s) == 0 and not is_exact:
        raise InputError(f"{origin}: every request has the same {times.header.text}. Give times to the second.")
    if tick_s := arrivals.tick_s(arrival_s):
        arrival_s = arrival_s if is_exact else arrivals.spread_over_tick(arrival_s, tick_s)
        findings += (Finding("coarse_times", origin=origin, tick_s=tick_s, is_spread=not is_exact),)

    inputs, outputs = (figures[name].to_numpy(np.int32).clip(1) for name in ("input_tokens", "output_tokens"))
    cached = figures["cached_tokens"].fillna(0).to_numpy(np.int32) if "cached_tokens" in figures else None
    trace = Trace(arrival_s, inputs, outputs, layout, findings, cached)
    if "speaker" in figures:
        think_s = figures["think_s"].to_numpy(float) if "think_s" in figures else None
        trace = with_conversations(trace, figures["speaker"].fillna(0).to_numpy(np.int64), think_s, origin)
    if "blocks" in figures:
        trace = with_prefixes(trace, paths, figures.set_axis(row_numbers), options.block_tokens, origin)
    return trace, times.in_week_s(start_s)


def _figures(
    parts: Iterable[Table], paths: BlockPaths, options: LogOptions
) -> tuple[Table, LogTimes, pd.DataFrame, tuple[Finding, ...]]:
    """A part's text is let go once it is read. Times wait for the whole column unless each cell settles its own.

    Gives a table of no columns, and a row of figures for each of its rows, and what was left out.
    """
    shells, frames, dated, empty = list[Table](), list[pd.DataFrame](), list[LogTimes](), list[int]()
    for part in parts:
        lengths = lengths_in(part, options)
        is_empty = np.isnan(lengths.input_tokens + lengths.output_tokens) | empty_rows(
            part, time_headers(part.headers)[:1]
        )
        empty += part.row_numbers[is_empty].tolist()
        part = part.where(~is_empty) if is_empty.any() else part
        if len(part):
            if dated or (not frames and _has_whole_dates(part)):
                dated.append(log_times(part))
            figures = {name: column[~is_empty].astype(np.float32) for name, column in lengths._asdict().items()}
            frame = pd.DataFrame(figures | structure_in(part, paths, options))
            frames.append(_with_proxy_fields(frame, part).dropna(axis=1, how="all"))
        clocks = [header for header in part.headers if role_of(header) in CLOCK_ROLES]
        shells.append(part.only(() if dated else clocks))
    table = joined(shells)
    shells.clear()
    if len(empty) > len(table):
        raise InputError(
            f"{table.origin}, row {empty[0]}: its time or a length is empty, as in {len(empty):,} of "
            f"{len(empty) + len(table):,} rows. Fill them in, or remove the rows that are not requests."
        )
    if not all(each.is_calendar for each in dated):
        raise InputError(f"{table.origin}: {dated[0].header.text} has dates in some rows only. Write them all alike.")
    times = replace(dated[0], seconds=np.concatenate([each.seconds for each in dated])) if dated else log_times(table)
    left_out = Finding("empty_cells", origin=table.origin, rows=tuple(empty), total=len(table) + len(empty))
    return table.only(()), times, pd.concat(frames, ignore_index=True), (left_out,) if empty else ()


def _with_proxy_fields(frame: pd.DataFrame, part: Table) -> pd.DataFrame:
    """LiteLLM's `cache_hit` marks a reply that the proxy had stored. The provider's cache is in its `metadata`."""
    if _layout(part.headers, is_json=False) != "litellm":
        return frame
    is_hit = part.texts(with_role(part.headers, "cache_hit")[0]).str.lower().isin(["true", "t", "1"])
    for header in (each for each in part.headers if each.key == "metadata"):
        cached = part.texts(header).str.extract(_CACHED_IN_METADATA, expand=False).astype("Float32")
        frame["cached_tokens"] = np.fmax(
            frame["cached_tokens"], np.minimum(cached.to_numpy(np.float32, na_value=np.nan), frame["input_tokens"])
        )
    return frame.assign(from_proxy=is_hit.to_numpy(bool))


def _served(requests: _Requests, origin: str) -> tuple[_Requests, tuple[Finding, ...]]:
    """The requests that a model answered, and what became of the others."""
    findings, total = list[Finding](), len(requests.seconds)
    if "from_proxy" in requests.figures and (from_proxy := requests.figures["from_proxy"].to_numpy(bool)).any():
        findings.append(Finding("proxy_cache_hits", origin=origin, count=int(from_proxy.sum()), total=total))
        requests = requests.take(~from_proxy)
    inputs, outputs = (requests.figures[name].to_numpy() for name in ("input_tokens", "output_tokens"))
    if not (inputs.any() or outputs.any()):
        raise InputError(f"{origin}: every request has 0 tokens, or came from a proxy's cache. Give the real lengths.")
    if outputs.any() and (failed := outputs == 0).any():
        row = int(requests.row_numbers[np.argmax(failed)])
        findings.append(Finding("empty_requests", origin=origin, count=int(failed.sum()), total=total, first_row=row))
        requests = requests.take(~failed)
    return requests, tuple(findings)


def _has_whole_dates(table: Table) -> bool:
    headers = time_headers(table.headers)
    return bool(headers and re.match(r"\d{4}[-/]\d\d[-/]\d\d", table.texts(headers[0]).iloc[0]))


def _layout(headers: Sequence[Header], is_json: bool) -> str:
    """Alibaba's Bailian traces borrow Mooncake's keys, add `chat_id`, and count in seconds."""
    names = {header.letters for header in headers}
    layout = next((name for name, needed in _LAYOUTS.items() if needed <= names), None)
    if {"starttime", "cachehit"} <= names and names & {"calltype", "spend", "cachekey"}:
        return "litellm"
    if layout == "mooncake" and ("chatid" in names or not (is_json or "hashids" in names)):
        layout = None
    return layout or ("jsonl" if is_json else "csv")


def _in_seconds(table: Table, times: LogTimes, layout: str) -> tuple[LogTimes, tuple[Finding, ...]]:
    if layout == "mooncake" and not times.has_unit:
        times = replace(times, seconds=times.seconds / 1000)
        return times, () if with_role(table.headers, "hash_ids") else seconds_assumed(table, times, "milliseconds")
    return times, () if layout == "burstgpt" else seconds_assumed(table, times)
