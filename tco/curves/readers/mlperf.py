"""MLPerf Inference summaries. Each is one point: Server's is at a Poisson rate, and Offline's is one great batch.

The summary names no model or hardware. They come from the submission's folders and its system description.
"""

import math
import re
from dataclasses import replace
from typing import Any

from tco.curves.model import Point
from tco.curves.readers import mlperf_power
from tco.curves.readers.fields import Fields
from tco.curves.readers.records import CUT_SHORT
from tco.curves.readers.run import NotAResultError, Run
from tco.curves.readers.source import Source
from tco.errors import InputError
from tco.finding import Finding

FORMAT = "mlperf"

_BANNER = "MLPerf Results Summary"
_SCENARIO_FOLDERS = {"server", "interactive", "offline", "singlestream"}
_OTHER_RUNS = re.compile(r"ranging|TEST\d\d")
_LATENCY_LABELS = {"e2e": "latency", "ttft": "first token latency", "tpot": "time to output token"}
_STATISTIC_LABELS = {"mean": "mean", **{f"p{percent}": f"{percent}.00 percentile" for percent in (50, 90, 95, 99)}}
_TOKEN_RATES = ("completed tokens per second", "tokens per second", "tps w/o loadgen overhead")
_MS_PER_NS = 1e-6
_LARGEST_SUM_NS = 2**63


def recognises(source: Source) -> bool:
    return re.search(rf"^{_BANNER}\s", source.text, re.MULTILINE) is not None


def read(source: Source) -> list[Run]:
    summary = _summary(source)
    scenario = summary.text("scenario").replace(" ", "").lower()
    _check_is_a_result(source, summary, scenario)
    point, notices = _point(summary, scenario)
    folders = source.path.absolute().parents
    level = next(
        (level for level in range(min(3, len(folders))) if folders[level].name.lower() in _SCENARIO_FOLDERS), None
    )
    run = Run(point=point, variant=(scenario if level is None else folders[level].name.lower(),), notices=notices)
    if level is not None:
        model = folders[level].parent.name or None
        run = _with_system(replace(run, model=model, name=f"{model or FORMAT}-{run.variant[0]}"), source, level)
    return [_with_logs(run, source)]


def _summary(source: Source) -> Fields:
    if source.text.count(_BANNER) > 1:
        raise source.error("holds several MLPerf summaries. Keep each in its own file, as LoadGen wrote them")
    text = source.text.replace("Time per Output Token", "Time to Output Token")  # Renamed in later LoadGens.
    pairs = (line.partition(":") for line in text.split("\n"))
    summary = Fields(
        {" ".join(label.lower().split()): value for label, colon, value in pairs if colon}, str(source.path)
    )
    if not summary.has("min_query_count"):
        raise source.error(f"the summary stops before its test parameters. {CUT_SHORT}")
    return summary


def _check_is_a_result(source: Source, summary: Fields, scenario: str) -> None:
    if summary.text("mode").replace(" ", "") not in ("PerformanceOnly", "Performance"):
        problem = "is not from a PerformanceOnly run", "Use the summary under performance/"
    elif summary.text("result is") != "VALID":
        problem = "is a run that LoadGen did not call VALID", "Repeat it, at a lower target_qps or for longer"
    elif any(_OTHER_RUNS.fullmatch(folder.name) for folder in source.path.absolute().parents[:3]):
        problem = "is a ranging or compliance run", "Use the summary under performance/run_1"
    elif scenario not in _SCENARIO_FOLDERS:
        problem = "is not a Server, Offline or SingleStream run", "Use one of those"
    else:
        return
    raise NotAResultError(source.path, *problem)


def _point(summary: Fields, scenario: str) -> tuple[Point, tuple[Finding, ...]]:
    load = {"offline": _offline, "singlestream": _single_stream}.get(scenario, _server)(summary)
    requests_per_s, notices = load.requests_per_s or 0.0, []
    labels = {
        f"{metric}_{statistic}_ms": f"{statistic_label} {metric_label} (ns)"
        for metric, metric_label in _LATENCY_LABELS.items()
        for statistic, statistic_label in _STATISTIC_LABELS.items()
    }
    if scenario == "offline" and (load.requests or 0) * summary.number(labels["e2e_p50_ms"]) >= _LARGEST_SUM_NS:
        labels = {name: label for name, label in labels.items() if "mean" not in name}
        notices.append(Finding("mean_left_out"))
    figures: dict[str, Any] = {
        name: summary.optional_number(label, scale=_MS_PER_NS) or None for name, label in labels.items()
    }
    counted = summary.optional_number(*_TOKEN_RATES)
    if tokens_per_s := counted or summary.optional_number(*(f"{label} (inferred)" for label in _TOKEN_RATES)):
        figures |= {"output_tokens_per_s": tokens_per_s, "output_tokens": tokens_per_s / requests_per_s}
        notices += [Finding("prompt_length_unknown"), *[Finding("tokens_inferred")] * (not counted)]
    return replace(load, origin=summary.where, **figures), tuple(notices)


def _server(summary: Fields) -> Point:
    """LoadGen sends until both its least duration and its least count are reached."""
    target_rps = summary.positive("target_qps")
    duration_s = max(summary.number("min_duration (ms)") / 1000, summary.number("min_query_count") / target_rps)
    return Point(
        load_pattern="open",
        request_rate=target_rps,
        arrival_cv=1.0,
        requests_per_s=summary.positive("completed samples per second"),
        requests=round(summary.positive("scheduled samples per second") * duration_s),
        duration_s=duration_s,
    )


def _offline(summary: Fields) -> Point:
    """The run ends with its slowest sample. LoadGen may send more than `samples_per_query`, to finish a data set."""
    requests_per_s, duration_s = (
        summary.positive("samples per second"),
        summary.positive("max latency (ns)", scale=1e-9),
    )
    sent, stated = round(requests_per_s * duration_s), summary.count("samples_per_query")
    return Point(
        load_pattern="all_at_once",
        requests_per_s=requests_per_s,
        requests=stated if math.isclose(sent, stated, rel_tol=1e-4) else sent,
        duration_s=duration_s,
    )


def _single_stream(summary: Fields) -> Point:
    return Point(load_pattern="closed", concurrency=1, requests_per_s=1e9 / summary.positive("mean latency (ns)"))


def _with_system(run: Run, source: Source, scenario_level: int) -> Run:
    """A submission holds results/SYSTEM/MODEL/SCENARIO, and describes the system in systems/SYSTEM.json."""
    system = source.path.absolute().parents[scenario_level].parent.parent
    if system.parent.name != "results":
        return run
    description = source.neighbour(system.parent.parent / "systems" / f"{system.name}.json")
    if description is None or not description.has_keys("host_processor_model_name"):
        return replace(run, hardware=system.name)
    fields = description.records[0]
    accelerators = _leading_count(fields, "accelerators_per_node")
    each_node = accelerators or _leading_count(fields, "host_processors_per_node")
    return replace(
        run,
        hardware=fields.optional_text("accelerator_model_name" if accelerators else "host_processor_model_name"),
        device=None if accelerators else "cpu",
        devices=each_node * (_leading_count(fields, "number_of_nodes") or 1) or None,
        variant=(*run.variant, system.name),
    )


def _leading_count(fields: Fields, key: str) -> int:
    """Submitters write these freely: 8, "8" or "N/A"."""
    digits = re.match(r"\d{1,6}", fields.optional_text(key) or "")
    return int(digits[0]) if digits else 0


def _with_logs(run: Run, source: Source) -> Run:
    """The date, and the wall power if it was measured. A power log that cannot be used leaves the rest standing."""
    detail = source.neighbour(source.path.with_name(mlperf_power.DETAIL_LOG))
    power_log = source.neighbour(source.path.with_name(mlperf_power.POWER_LOG))
    try:
        run = replace(run, measured_on=mlperf_power.run_date(detail)) if detail else run
        if window := mlperf_power.measured_window(detail) if detail else None:
            run = replace(run, point=replace(run.point, started_at=window.begin))
        if power_log is None:
            return run
        if window is None:
            raise power_log.error(
                f"needs power_begin and power_end from {mlperf_power.DETAIL_LOG}. Put it beside the log"
            )
        watts, idle_w = mlperf_power.loaded_and_idle_watts(power_log, window)
    except InputError as error:
        return replace(run, notices=(*run.notices, Finding("power_left_out", error=str(error))))
    return replace(run, point=replace(run.point, power_w=watts, power_scope="wall"), idle_w=idle_w)
