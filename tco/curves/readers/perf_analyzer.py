"""Triton's Perf Analyzer, printed or as the CSV of `-f`: work without tokens, with times in microseconds.

Its throughput counts each item of a batch, while its load and its latency count whole batches.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from tco.curves.consistency import mean_in_flight
from tco.curves.model import STATISTICS, Point
from tco.curves.readers.bench_serving import load_of, unbatched
from tco.curves.readers.fields import Fields
from tco.curves.readers.labelled import COLOUR, LONGEST_LINE
from tco.curves.readers.run import NotAResultError, Run
from tco.curves.readers.source import Source
from tco.files.limits import MAX_TABLE_ROWS
from tco.files.loading import load_sheet
from tco.files.sheets import find_sheets

FORMAT = "perf-analyzer"

_NUMBER = r"(\d[\d.e+]*+)"
_CSV = re.compile(r"(?im)^(?=.{0,1000}inferences/second)(?=.{0,1000}client[ _]send)")
_HEADER_WITHIN = 4000
_SUMMARY = re.compile(
    rf"(Concurrency|Request Rate): {_NUMBER}, (?:throughput: )?{_NUMBER} infer/sec, latency (\d+) usec"
)
_LEVEL = re.compile(rf"Request (concurrency|Rate): {_NUMBER}")
_DETAILS = {
    "requests": re.compile(r"Request count: (\d+)"),
    "throughput": re.compile(rf"Throughput: {_NUMBER} infer/sec"),
    "mean": re.compile(r"Avg latency: (\d+) usec \(standard"),
    **{each: re.compile(rf"^\W*{each} latency: (\d+) usec") for each in STATISTICS[1:]},
}
_SUMMARY_TITLE = re.compile(r"Inferences/Second vs\. Client (Average|p\d+) Batch Latency")
_MODEL_FLAG = re.compile(r"perf_(?:analyzer|client)\b.*? -m +([\w./-]{1,100})")
_LOADS = ("concurrency", "request_rate")
_PARTS = ("client_send", "network_server", "server_queue", "server_compute", "server_cache", "client_recv")


@dataclass
class _Invocation:
    """One call of the tool. `levels` has the figures of each load, by its kind and its value."""

    model: str | None = None
    batch: int | None = None
    is_poisson: bool = False
    summarised: str = "mean"
    levels: dict[tuple[bool, str], dict[str, str]] = field(default_factory=dict)
    summaries: set[tuple[bool, str]] = field(default_factory=set)


def recognises(source: Source) -> bool:
    text = source.text
    is_printed = "infer/sec" in text and not source.is_json
    return bool(
        (not source.is_json and _CSV.search(text[:_HEADER_WITHIN]))
        or (is_printed and (_SUMMARY.search(text) or _LEVEL.search(text)))
    )


def read(source: Source) -> list[Run]:
    if _CSV.search(source.text[:_HEADER_WITHIN]):
        return _runs(_csv_points(source), None)
    runs = []
    for number, call in enumerate(_invocations(source), start=1):
        points = [
            _point(Fields(figures, figures["where"]), *level, call.is_poisson)
            for level, figures in call.levels.items()
            if "throughput" in figures
        ]
        runs += [
            replace(run, model=call.model, settings=(("call", f"call{number}"),)) for run in _runs(points, call.batch)
        ]
    return runs


def _runs(points: list[Point], batch: int | None) -> list[Run]:
    batch = batch or _batch_by_littles_law(points)
    variant = (f"batch={batch}",) if batch > 1 else ()
    in_batches = [replace(point, requests_per_s=(point.requests_per_s or 0) / batch) for point in points]
    return [unbatched(Run(point=point, variant=variant), batch) for point in in_batches]


def _batch_by_littles_law(points: list[Point]) -> int:
    """Where the settings were not kept: the items in flight for each client, or completed for each request offered."""
    ratios = [(mean_in_flight(point) or 0) / point.concurrency for point in points if point.concurrency]
    offered = [(point.requests_per_s or 0) / point.request_rate for point in points if point.request_rate]
    return max(1, round(median(ratios) if ratios else max(offered, default=1)))


def _point(figures: Fields, is_rate: bool, level: str, is_poisson: bool) -> Point:
    load = Fields({"the load": level}, figures.where)
    latencies: dict[str, Any] = {
        f"e2e_{each}_ms": figures.optional_number(each, scale=1e-3) or None for each in STATISTICS
    }
    return Point(
        **(load_of(None, load.positive("the load")) if is_rate else load_of(round(load.positive("the load")), None)),
        arrival_cv=float(is_poisson) if is_rate else None,
        requests_per_s=figures.positive("throughput"),
        **latencies,
        requests=figures.optional_count("requests") or None,
        origin=figures.where,
    )


def _invocations(source: Source) -> Iterator[_Invocation]:
    call, figures = _Invocation(), dict[str, str]()
    for number, line in enumerate(source.lines, start=1):
        line = COLOUR.sub("", line[:LONGEST_LINE])
        summary, level, model = _SUMMARY.search(line), _LEVEL.search(line), _MODEL_FLAG.search(line)
        load = summary or level
        key = (load[1].endswith("Rate"), load[2]) if load else None
        is_repeated = key in (call.summaries if summary else call.levels)
        if call.levels and (model or "Measurement Settings" in line or is_repeated):
            yield call
            call, figures = _Invocation(), {}
        if summary and key:
            call.summaries.add(key)
            stated = {"where": source.at_line(number), "throughput": summary[3], call.summarised: summary[4]}
            call.levels[key] = stated | call.levels.get(key, {})
        elif key:
            figures = call.levels[key] = {"where": source.at_line(number)}
        elif title := _SUMMARY_TITLE.search(line):
            call.summarised = title[1].replace("Average", "mean")
        elif batch := re.search(r"Batch size: (\d{1,6})\s*$", line):
            call.batch = int(batch[1])
        call.model = model[1] if model else call.model
        call.is_poisson |= "poisson distribution" in line
        figures = {} if "Server:" in line else figures
        for name, pattern in _DETAILS.items():
            if (match := pattern.search(line)) and number < len(source.lines):
                figures.setdefault(name, match[1])
    yield call


def _csv_points(source: Source) -> list[Point]:
    """It is often saved again from a spreadsheet, so it is read as any table is."""
    sheet = find_sheets(source.path, lambda header: header.key in ("inferences_per_second", "client_send"))[0]
    table = load_sheet(source.path, sheet, MAX_TABLE_ROWS)
    if not any(header.key.endswith("_latency") for header in table.headers) and re.search(r"_v\d+\.", source.path.name):
        raise NotAResultError(source.path, "is one model's part of an ensemble", "Give the ensemble's own CSV")
    columns = {
        header.key: table.numbers(header, whole=header.key.startswith(_PARTS) or header.key.endswith("_latency"))
        for header in table.headers
        if header.key.startswith((*_PARTS, *_LOADS, "inferences_per_second")) or header.key.endswith("_latency")
    }
    rows = [
        Fields(
            {key: None if math.isnan(column[at]) else column[at] for key, column in columns.items()}, table.place(at)
        )
        for at in range(len(table))
    ]
    return sorted(map(_csv_point, rows), key=lambda point: point.request_rate or point.concurrency or 0)


def _csv_point(row: Fields) -> Point:
    """Without --verbose-csv it has no mean, but the parts add up to it when the server's are among them."""
    figures: dict[str, Any] = {each: row.optional_number(f"{each}_latency") for each in STATISTICS[1:]}
    parts = [key for key in row.values if key.startswith(_PARTS)]
    has_parts = all(map(row.has, (*parts, "server_queue", "client_recv")))
    figures["mean"] = row.optional_number("avg_latency") or (sum(map(row.number, parts)) if has_parts else None)
    figures["throughput"] = row.positive("inferences_per_second")
    return _point(Fields(figures, row.where), row.has("request_rate"), row.text(*_LOADS), is_poisson=False)
