"""A traffic log, told by its content: a trace with one row a request, or a series of rates."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tco.curves.columns import LATENCIES, column_of
from tco.curves.mapping import LOADS, THROUGHPUTS
from tco.curves.observations import Observations, is_observation_table, observations_of
from tco.curves.power_log import is_power_log
from tco.curves.readers.unread_tools import refuse_by_name
from tco.curves.suggestions import suggested_name
from tco.curves.table import is_table
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_TRACE_ROWS
from tco.files.loading import find_headers, load_parts
from tco.files.sheets import find_sheets, is_workbook
from tco.files.table import TEXT, Table, joined
from tco.files.text import read_start
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.columns import role_of, with_role
from tco.traffic.readers.json_records import first_keys, is_json, is_prometheus, prometheus_tables, record_parts
from tco.traffic.readers.options import AS_FOUND, LogOptions, Mapped
from tco.traffic.readers.promql import query_of
from tco.traffic.readers.rates import Export, export_of, is_locust_history
from tco.traffic.readers.requests import trace_of
from tco.traffic.readers.series import Series, figure_named, has_word, may_be_requests
from tco.traffic.readers.times import empty_rows, log_times, time_headers
from tco.traffic.readers.windows import observations_of_export, series_of_export, series_of_observations
from tco.traffic.trace import Trace

_LENGTHS = {"input_tokens", "output_tokens"}
_LOADS = {"concurrency", "request_rate", "load_pattern"}
_THROUGHPUTS = {"output_tokens_per_s", "requests_per_s"}
_OF_A_SUMMARY = {"throughput", "avg", "pp", "tg"}
_STATISTICS = {"mean", "median", "p50", "p90", "p95", "p99"}
_SETTING = "target|offered|requested|configured|limit"


class PlacedLog(NamedTuple):
    """`start_in_week_s` counts from Monday at 00:00 to the log's start. It is None for a log with no dates."""

    log: Trace | RateSeries
    start_in_week_s: float | None


def read_traffic_log(path: Path, options: LogOptions = AS_FOUND) -> Trace | RateSeries:
    return read_placed_log(path, options).log


def read_placed_log(path: Path, options: LogOptions = AS_FOUND) -> PlacedLog:
    start = _start(path)
    if is_prometheus(start):
        return PlacedLog(*series_of_export(_prometheus_export(path, options), "prometheus"))
    parts = _parts(path, start, options)
    first = next(parts)
    if _is_observed(first, options):
        return PlacedLog(*series_of_observations(observations_of(_with_replicas(joined([first, *parts])))))
    if _has_a_row_a_request(first, options):
        options.check_found(first.origin, [header.text for header in first.headers])
        return PlacedLog(*trace_of(chain([first], parts), is_json(start), options))
    layout = "locust" if is_locust_history(first.headers) else "rate series"
    return PlacedLog(*series_of_export(export_of([joined([first, *parts])], options), layout))


def ask_about_series(path: Path, options: LogOptions) -> RateSeries | None:
    """For a file that is being put into a scenario: raises what a series leaves open. None for a log of requests."""
    start = _start(path)
    if is_prometheus(start) or not _has_a_row_a_request(next(_parts(path, start, options)), options):
        return log if isinstance(log := read_traffic_log(path, options), RateSeries) else None
    return None


def read_observed(path: Path, options: LogOptions = AS_FOUND) -> Observations:
    """An observation table, or a monitoring export that has the same figures."""
    start = _start(path)
    if is_prometheus(start):
        return observations_of_export(_prometheus_export(path, options))
    table = joined(list(_parts(path, start, options)))
    if _is_observed(table, options):
        return observations_of(table)
    if not time_headers(table.headers):
        refuse_by_name(path)
    if _has_a_row_a_request(table, options):
        raise InputError(
            f"{path}: is a log of requests or a benchmark, which shows no fleet over time. Give the table that tco "
            "observe writes."
        )
    return observations_of_export(export_of([table], options))


def is_traffic_log(path: Path, options: LogOptions = AS_FOUND) -> bool:
    """From the start of the file alone. False for a folder, a benchmark's result and what cannot be read."""
    try:
        start = _start(path)
    except InputError:
        return False
    if is_prometheus(start):
        return True
    headers = first_keys(start) if is_json(start) else find_headers(path, lambda each: _is_known(options.mapped(each)))
    headers = tuple(map(options.mapped, headers))
    if is_observation_table(headers) or is_locust_history(headers) or any(isinstance(each, Mapped) for each in headers):
        return True
    roles = set(map(role_of, headers))
    is_from_grafana = len(headers) > 1 and headers[0].text == "Time" and roles.isdisjoint(_LENGTHS)
    if not is_from_grafana and _is_of_a_benchmark(headers, is_json(start)):
        return False
    if not time_headers(headers):  # With both lengths, the reader then says how to name the time.
        is_summed = not {*LOADS, *THROUGHPUTS}.isdisjoint(map(suggested_name, headers))
        return roles >= _LENGTHS and not (is_summed or is_json(start) or is_table(path))
    if not roles.isdisjoint(_LENGTHS) or "requests" in map(figure_named, headers):
        return True
    if not is_json(start) and re.search(r"[0-9] ?K? ?req/[smh]", start):
        return True
    may_be_a_rate = any(
        may_be_requests(header) and re.fullmatch(r"[\w :/()-]{1,40}", header.text) for header in headers
    )
    return (is_from_grafana or may_be_a_rate) and not is_power_log(path)


def _is_of_a_benchmark(headers: tuple[Header, ...], is_json: bool) -> bool:
    """Results have dates and lengths too, but each row sums up a run: a statistic stands beside a load or a length."""
    names = {column.name for header in headers if (column := column_of(header))}
    words = {word for header in headers if not query_of(header.text) for word in header.words}
    has_lengths = not _LENGTHS.isdisjoint(map(role_of, headers))
    suggested = set(map(suggested_name, headers))
    is_only_latency = has_lengths and (names | suggested).isdisjoint((*LOADS, *THROUGHPUTS))  # One request's own.
    of_a_summary = _OF_A_SUMMARY if is_only_latency else _OF_A_SUMMARY | _STATISTICS
    if len(headers) > 2 and words & (of_a_summary if has_lengths or is_json else {"concurrency"}):
        return True
    if (
        has_lengths
        and "concurrency" in names | suggested
        and suggested & {"requests_per_s", "requests", "requests_sent"}
    ):
        return True
    has_throughput = bool(names & _THROUGHPUTS or "tps" in words)
    is_timed = bool(with_role(headers, "time")) and "started_at" not in names  # That is when a run began.
    if names & _LOADS:
        return has_throughput or not is_timed
    return bool(has_lengths and names & _THROUGHPUTS) or (bool(names & set(LATENCIES)) and not is_timed)


def _start(path: Path) -> str:
    return "" if is_workbook(path) else read_start(path)


def _is_known(header: Header) -> bool:
    return bool(role_of(header) or figure_named(header)) or header.key == "value"


def _parts(path: Path, start: str, options: LogOptions) -> Iterator[Table]:
    if is_json(start):
        return map(options.applied_to, record_parts(path, start, options))
    sheet = find_sheets(path, lambda header: _is_known(options.mapped(header)))[0]
    return map(options.applied_to, load_parts(path, sheet, MAX_TRACE_ROWS))


def _prometheus_export(path: Path, options: LogOptions) -> Export:
    return export_of([options.applied_to(table) for table in prometheus_tables(path)], options)


def _is_observed(table: Table, options: LogOptions) -> bool:
    return is_observation_table(table.headers) and not options.states("requests")


def _with_replicas(table: Table) -> Table:
    """Traffic does not depend on them, so a table may leave them out."""
    if any(header.key == "replicas" for header in table.headers):
        return table
    added = Header("replicas", max(table.columns) + 1)
    columns = {**table.columns, added.index: pd.Series("1", range(len(table)), TEXT)}
    return replace(table, headers=(*table.headers, added), columns=columns)


def _has_a_row_a_request(table: Table, options: LogOptions) -> bool:
    """Lengths also stand beside a count or a rate of requests, in a report whose rows come at even steps."""
    if _LENGTHS.isdisjoint(map(role_of, table.headers)):
        return False
    counts = with_role(table.headers, "requests")
    if options.states("requests") and not counts:
        return True
    if any(not table.texts(header).isin(["1", "1.0", ""]).all() for header in counts):
        return False
    columns = (Series(table, header, np.empty(0)) for header in table.headers)
    columns = (each for each in columns if not role_of(each.header) or each.has_rates_in_cells)
    rates = [each for each in columns if each.figure == "requests" and not has_word(each.header.key, _SETTING)]
    if not rates:
        return True
    seconds = log_times(table.where(~empty_rows(table, time_headers(table.headers)[:1]))).seconds
    steps_s = np.diff(np.unique(seconds))
    step_s = float(np.median(steps_s)) if len(steps_s) else np.inf
    is_even = len(steps_s) == 0 or np.mean(np.abs(steps_s / step_s - 1) < 0.2) > 0.8
    per_step = (
        np.nanmean(rates[0].per_s(rates[0].own_unit or 1.0, step_s)) * step_s
        if rates[0].own_unit != "counter"
        else np.inf
    )
    return not is_even or bool(abs(per_step * (len(steps_s) + 1) / len(seconds) - 1) < 0.2)
