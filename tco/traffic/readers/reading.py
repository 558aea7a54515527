"""A traffic log, told by its content: a trace with one row a request, or a series of rates."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tco.curves.table import is_table
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_TRACE_ROWS
from tco.files.loading import find_headers, load_parts
from tco.files.sheets import find_sheets, is_workbook
from tco.files.table import joined
from tco.files.text import read_start
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.columns import RATE_ROLES, is_log_column, is_not_requests, role_of
from tco.traffic.readers.json_records import first_keys, is_json, is_prometheus, prometheus_table, record_parts
from tco.traffic.readers.rates import series_of
from tco.traffic.readers.requests import trace_of
from tco.traffic.readers.times import time_headers
from tco.traffic.trace import Trace

_OF_A_BENCHMARK = {"concurrency", "throughput", "avg", "pp", "tg"}


class PlacedLog(NamedTuple):
    """`start_in_week_s` counts from Monday at 00:00 to the log's start. It is None for a log with no dates."""

    log: Trace | RateSeries
    start_in_week_s: float | None


def read_traffic_log(path: Path) -> Trace | RateSeries:
    return read_placed_log(path).log


def read_placed_log(path: Path) -> PlacedLog:
    start = _start(path)
    if is_prometheus(start):
        return PlacedLog(*series_of(prometheus_table(path), "prometheus"))
    if is_json(start):
        parts = record_parts(path, start)
    else:
        parts = load_parts(path, find_sheets(path, is_log_column)[0], MAX_TRACE_ROWS)
    first = next(parts)
    if _has_lengths(first.headers):
        return PlacedLog(*trace_of(chain([first], parts), is_json(start)))
    return PlacedLog(*series_of(joined([first, *parts]), "rate series"))


def is_traffic_log(path: Path) -> bool:
    """From the start of the file alone. False for a folder, a benchmark's result and what cannot be read."""
    try:
        start = _start(path)
    except InputError:
        return False
    if is_prometheus(start):
        return True
    headers = first_keys(start) if is_json(start) else find_headers(path, is_log_column)
    if any(_is_of_a_benchmark(header, headers) for header in headers):
        return False
    if not time_headers(headers):  # With both lengths, the reader then says how to name the time.
        return {"input", "output"} <= set(map(role_of, headers)) and not is_json(start) and not is_table(path)
    if _has_lengths(headers) or any(role_of(header) in RATE_ROLES for header in headers):
        return True
    is_from_grafana = headers[0].text == "Time" and len(headers) > 1
    return is_from_grafana and not any(map(is_not_requests, headers))


def _start(path: Path) -> str:
    return "" if is_workbook(path) else read_start(path)


def _has_lengths(headers: tuple[Header, ...]) -> bool:
    return any(role_of(header) in ("input", "output") for header in headers)


def _is_of_a_benchmark(header: Header, headers: tuple[Header, ...]) -> bool:
    """Results have dates and lengths too, but with a load or a throughput beside them."""
    if len(headers) <= 2:
        return False
    if header.key == "request_rate" and any(each.key.endswith("_per_s") for each in headers):
        return True
    is_throughput = _has_lengths(headers) and header.key.startswith(("output_tokens_per_s", "requests_per_s"))
    return is_throughput or bool(_OF_A_BENCHMARK.intersection(header.words))
