"""The CSV profile export of AIPerf and GenAI-Perf: tables of metrics, one after another. It states no load or model."""

import re
from dataclasses import replace
from typing import Any

from tco.curves.readers import aiperf_json
from tco.curves.readers.aiperf import run_of
from tco.curves.readers.fields import Fields
from tco.curves.readers.records import CUT_SHORT, csv_rows, row_fields
from tco.curves.readers.run import NotAResultError, Run
from tco.curves.readers.source import Source
from tco.errors import InputError

FORMAT = "aiperf-csv"

_START = re.compile(r'"?Metric"?,"?(?:avg"?,"?min|Value"?\n[^\0]{0,500}Request (?:Count|Throughput))')
_LABEL = re.compile(r"(.*?)(?:\s\(([^()]*)\))?", re.DOTALL)
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_POWER = re.compile(r"(?:nvidia_|amd_)?gpu_power(?:_usage)?")
_RENAMED = {"minimum_request_timestamp": "min_request_timestamp"}
_ONLY_IN_JSON = ("load_pattern", "concurrency", "request_rate", "arrival_cv", "started_at")
_ROUNDING = 0.0051


def recognises(source: Source) -> bool:
    return _START.match(source.text) is not None


def read(source: Source) -> list[Run]:
    metrics, gpu_watts = _tables(source)
    run = run_of(Fields(metrics, str(source.path)), None, gpu_watts)
    return [_with_stated_load(_with_exact_rate(replace(run, is_closed_by_default=True)), source)]


def _tables(source: Source) -> tuple[dict[str, dict[str, Any]], list[float]]:
    metrics: dict[str, dict[str, Any]] = {}
    watts_by_gpu: dict[str, float | None] = {}
    header: list[str] = []
    rows = list(csv_rows(source))
    if not source.text.endswith("\n") and not re.search(r'\.\d\d"?$', source.text[-4:]):
        rows.pop()  # A last figure without its two decimals may be cut short.
    for where, cells in rows:
        if "Metric" in cells:
            header = cells
            continue
        row = row_fields(header, [_plain(cell) for cell in cells], where)
        name, unit = _name_and_unit(row.text("Metric"))
        if gpu := row.optional_text("GPU_UUID", "GPU"):
            if _POWER.fullmatch(name) and unit == "W":
                watts_by_gpu.setdefault(gpu, row.optional_number("avg"))
        elif name in metrics and name.startswith("request_"):
            raise InputError(f"{where}: a second run starts here. Keep each in its own file. {CUT_SHORT}")
        else:
            metrics.setdefault(name, {"avg": row.values.get("Value"), **row.values, "unit": unit})
    return metrics, [watts for watts in watts_by_gpu.values() if watts]


def _plain(cell: str) -> str:
    """GenAI-Perf writes `1,234.50`, and `N/A` for what it lacks."""
    return cell.replace(",", "") if _THOUSANDS.fullmatch(cell) else "" if cell == "N/A" else cell


def _name_and_unit(label: str) -> tuple[str, str | None]:
    parts = _LABEL.fullmatch(label[:200])
    name = "_".join((parts[1] if parts else label).lower().split())
    return _RENAMED.get(name, name), parts[2] if parts else None


def _with_exact_rate(run: Run) -> Run:
    """Two decimals say little of 0.15 requests a second. Tokens a second over tokens a reply say more."""
    point = run.point
    if point.output_tokens_per_s and point.output_tokens:
        exact = point.output_tokens_per_s / point.output_tokens
    else:
        exact = point.requests / point.duration_s if point.requests and point.duration_s else 0.0
    if exact and abs(exact - (point.requests_per_s or 0)) < _ROUNDING:
        return replace(run, point=replace(point, requests_per_s=exact))
    return run


def _with_stated_load(run: Run, source: Source) -> Run:
    """From the JSON export that the tool writes beside it, when that is of the same run."""
    beside = source.neighbour(source.path.with_suffix(".json"))
    try:
        twin = aiperf_json.read(beside)[0] if beside and aiperf_json.recognises(beside) else None
    except NotAResultError as error:
        raise NotAResultError(source.path, error.problem, error.mend) from None
    except InputError:
        return run
    if twin is None or abs((twin.point.e2e_mean_ms or 0) - (run.point.e2e_mean_ms or 0)) > _ROUNDING:
        return run
    load = {key: getattr(twin.point, key) for key in _ONLY_IN_JSON}
    return replace(twin, point=replace(run.point, **load))
