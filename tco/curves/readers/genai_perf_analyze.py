"""The CSV of `genai-perf analyze`: a row for each load, with throughputs and 99th percentiles only."""

import re
from typing import Any

from tco.curves.model import Point
from tco.curves.readers.bench_serving import load_of
from tco.curves.readers.fields import Fields
from tco.curves.readers.records import CUT_SHORT, csv_rows, row_fields
from tco.curves.readers.run import Run
from tco.curves.readers.source import Source
from tco.finding import Finding

FORMAT = "genai-perf-analyze"

_START = re.compile(r'"?Config Name"?,"?(?:Concurrency|Request Rate)"?,')
_LATENCIES = {"ttft": "time to first token", "tpot": "inter token latency", "e2e": "request latency"}


def recognises(source: Source) -> bool:
    return _START.match(source.text) is not None


def read(source: Source) -> list[Run]:
    """The table of GPUs below is left out: a 99th percentile of power is not what the meter charges for."""
    (_, names), *rows = csv_rows(source)
    header, runs = [name.lower() for name in names], list[Run]()
    for where, cells in rows:
        if cells[0] == "Config Name":
            return runs
        runs.append(_run(row_fields(header, cells, where)))
    if runs and not source.text.endswith("\n") and not re.search(r"\.\d\d$", source.text[-4:]):
        raise source.error(f"the last row stops part of the way. {CUT_SHORT}")
    return runs


def _run(row: Fields) -> Run:
    requests_per_s = row.positive("request throughput (requests/sec)")
    tokens_per_s = row.optional_number("avg. output token throughput (tokens/sec)") or None
    rate = row.optional_limit("request rate")
    tails: dict[str, Any] = {
        f"{metric}_p99_ms": row.optional_number(f"p99 {label} (ms)") or None for metric, label in _LATENCIES.items()
    }
    point = Point(
        **load_of(None if rate else row.count("concurrency"), rate),
        **tails,
        arrival_cv=0.0 if rate else None,
        input_tokens=row.optional_number("isl") or None if tokens_per_s else None,
        output_tokens=tokens_per_s / requests_per_s if tokens_per_s else None,
        output_tokens_per_s=tokens_per_s,
        requests_per_s=requests_per_s,
        origin=row.where,
    )
    return Run(
        point=point,
        model=row.text("config name").rpartition("_run_config_")[0] or None,
        notices=(Finding("tails_only"),),
    )
