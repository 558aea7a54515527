"""The JSON profile export of AIPerf and of GenAI-Perf. The two differ only in where they state the load."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tco.curves.readers.aiperf import run_of
from tco.curves.readers.bench_serving import load_of, model_name, unbatched
from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import local_time
from tco.curves.readers.run import NotAResultError, Run, read_each
from tco.curves.readers.source import Source
from tco.finding import Finding

FORMAT = "aiperf-json"

_METRIC = re.compile(
    r'"(?:request_throughput|request_latency|error_request_count)"\s*:\s*\{[^{}]{0,200}"unit"[^{}]{0,200}"avg"'
)
_RAMPS = ("rate_series", "rate_ramp", "request_rate_ramp_duration")
_POWER = ("gpu_power_usage", "nvidia_power_usage", "amd_power")
_OTHER_CONCURRENCY = 1.25


def recognises(source: Source) -> bool:
    return source.is_json and _METRIC.search(source.text) is not None


def read(source: Source) -> list[Run]:
    return read_each(source.records, lambda export: _run(export, source.path))


def _run(export: Fields, path: Path) -> Run:
    config = export.optional_section("input_config")
    streamed = False not in (config.values.get("streaming"), _endpoint(config).values.get("streaming"))
    metrics = export.section("records") if export.has("records") else export
    run = run_of(metrics, _load(config, path), _gpu_watts(export), streamed=streamed)
    notices = [Finding("run_cancelled")] if export.values.get("was_cancelled") is True else []
    in_flight = metrics.optional_section("effective_concurrency").optional_number("avg")
    if (
        in_flight
        and run.point.load_pattern == "closed"
        and in_flight > _OTHER_CONCURRENCY * (run.point.concurrency or 0)
    ):
        notices.append(Finding("sessions_not_requests"))
    started_at = run.point.started_at or local_time(export.optional_text("start_time"))
    run = replace(
        run,
        point=replace(run.point, started_at=started_at),
        model=model_name(_model(config)),
        measured_on=started_at.date() if started_at else None,
        notices=(*run.notices, *notices),
    )
    return unbatched(run, _batch(config)) if run.point.output_tokens == 1 else run


def _batch(config: Fields) -> int:
    """The texts in one embedding request."""
    inputs = config.optional_section("input")
    holders = [inputs.optional_section("prompt"), inputs, config]
    holders += [dataset.optional_section("prompts") for dataset in config.sections("datasets")]
    return next(filter(None, (holder.optional_count("batch_size", "batch_size_text") for holder in holders)), 1)


def _endpoint(config: Fields) -> Fields:
    """Early GenAI-Perf has a flat configuration, in which `endpoint` is a path."""
    return config.optional_section("endpoint") if isinstance(config.values.get("endpoint"), dict) else config


def _model(config: Fields) -> str | None:
    if config.has("models"):
        names = [item.optional_text("name") for item in config.section("models").sections("items")]
    else:
        holder = _endpoint(config) if _endpoint(config).has("model_names") else config
        stated = holder.values.get("model_names") or holder.values.get("model")
        names = stated if isinstance(stated, list) else [stated]
    return " + ".join(name for name in names if isinstance(name, str)) or None


def _load(config: Fields, path: Path) -> dict[str, Any] | None:
    """None for a replayed schedule, which has no one rate."""
    if config.has("phases"):
        return _phase_load(config, path)
    if config.has("perf_analyzer"):
        stimulus = config.section("perf_analyzer").optional_section("stimulus")
        return _perf_analyzer_load(stimulus, config)
    if not _endpoint(config).has("model_names"):
        return _perf_analyzer_load(config, config)
    settings = config.optional_section("loadgen")
    if config.optional_section("input").values.get("fixed_schedule"):
        return None
    pattern = settings.optional_text("arrival_pattern", "request_rate_mode")
    return _aiperf_load(settings, settings.optional_limit("request_rate", "user_centric_rate"), pattern)


def _phase_load(config: Fields, path: Path) -> dict[str, Any] | None:
    """Besides the whole run's export, AIPerf writes one under phases/NAME for each phase, with the same settings."""
    phases = [
        phase
        for phase in config.sections("phases")
        if phase.optional_text("kind", "name") != "warmup" and phase.values.get("exclude_from_results") is not True
    ]
    folder = path.absolute().parent
    if folder.parent.name == "phases":
        if len(phases) == 1 and (folder.parent.parent / path.name).is_file():
            raise NotAResultError(path, "is one phase of a run that has its own export", "Give that export")
        if not (phases := [phase for phase in phases if phase.optional_text("name") == folder.name]):
            raise NotAResultError(path, "is a warm-up", "Give the export of the profiling phase")
    if len(phases) != 1:
        raise NotAResultError(path, "pools several phases of load", "Give the exports in the phases folder")
    pattern = phases[0].text("type")
    return None if pattern == "fixed_schedule" else _aiperf_load(phases[0], phases[0].optional_limit("rate"), pattern)


def _aiperf_load(settings: Fields, rate: float | None, pattern: str | None) -> dict[str, Any]:
    """AIPerf leaves out its defaults, which are one client, and Poisson arrivals once there is a rate."""
    if settings.has(*_RAMPS):
        raise NotAResultError(settings.where, "the rate changed during this run", "Run each level on its own")
    cap = settings.optional_count("concurrency")
    if rate is None:
        return load_of(cap or 1, None)
    smoothness = settings.optional_limit("smoothness", "arrival_smoothness") if pattern == "gamma" else None
    return load_of(cap, rate) | {"arrival_cv": 0.0 if pattern == "constant" else 1 / math.sqrt(smoothness or 1)}


def _perf_analyzer_load(stimulus: Fields, config: Fields) -> dict[str, Any] | None:
    """Perf Analyzer spaces requests evenly unless it is passed `--request-distribution poisson`."""
    if rate := stimulus.optional_limit("request_rate"):
        return load_of(None, rate) | {"arrival_cv": float("poisson" in str(config.values.get("extra_args", "")))}
    return load_of(cap, None) if (cap := stimulus.optional_count("concurrency")) else None


def _gpu_watts(export: Fields) -> list[float]:
    """Each GPU's mean. Two exporters may report the same GPU."""
    listed = export.optional_section("telemetry_stats").optional_section(*_POWER)
    readings = {gpu: listed.section(gpu) for gpu in listed.values if gpu != "unit"}
    endpoints = export.optional_section("telemetry_data").optional_section("endpoints")
    for endpoint in endpoints.values:
        gpus = endpoints.optional_section(endpoint).optional_section("gpus")
        for name in gpus.values:
            gpu = gpus.optional_section(name)
            power = gpu.optional_section("metrics").optional_section(*_POWER)
            readings.setdefault(gpu.optional_text("gpu_uuid") or f"{endpoint} {name}", power)
    return [watts for reading in readings.values() if (watts := reading.optional_number("avg"))]
