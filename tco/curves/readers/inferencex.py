"""InferenceX (formerly InferenceMAX) aggregates: seconds, throughput per GPU, and nominal lengths."""

from typing import Any

from tco.curves.model import Point
from tco.curves.readers.bench_serving import latencies_ms, model_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.run import FailedRunError, NotAResultError, Run, read_each
from tco.curves.readers.source import Source
from tco.curves.set_ups import settings_of
from tco.finding import Finding

FORMAT = "inferencex"

_SETTINGS = (
    *("tp", "pp", "ep", "dp_attention", "spec_decoding", "spec_method", "image"),
    *("offloading", "kv_offloading", "offload_mode"),
    *(f"{role}_{key}" for role in ("prefill", "decode") for key in ("tp", "ep", "dp_attention", "num_workers")),
)
_CREDIBLE_SHARES_OF_NOMINAL = (0.5, 1.05)


def recognises(source: Source) -> bool:
    is_from_the_site = source.has_keys("hardware", "conc", "metrics", "tput_per_gpu")
    return is_from_the_site or any(
        source.has_keys("hw", key) for key in ("tput_per_gpu", "conc", "infmax_model_prefix")
    )


def read(source: Source) -> list[Run]:
    return read_each(map(_flattened, source.records), _run)


def _flattened(row: Fields) -> Fields:
    """Newer agentic aggregates nest the figures that older ones have at the top. So does the web site's API."""
    if row.has("metrics") and not row.has("hw"):
        return Fields({**row.values, **row.section("metrics").values}, row.where)
    if not row.has("request_metrics"):
        return row
    metrics = row.section("request_metrics")
    throughput, tokens = metrics.optional_section("throughput"), metrics.optional_section("tokens")
    sections = {name: metrics.optional_section("latency").optional_section(name) for name in ("ttft", "tpot", "e2el")}
    sections["input_tokens"] = tokens.optional_section("input")
    sections["output_tokens_actual"] = tokens.optional_section("output_actual")
    figures = {f"{key}_{name}": value for name, section in sections.items() for key, value in section.values.items()}
    figures["output_tput_tps"] = throughput.optional_section("output").optional_number("tokens_per_second")
    figures["tput_per_gpu"] = throughput.optional_section("per_gpu").optional_number("total_tput_tps")
    figures["duration_seconds"] = throughput.optional_number("duration_seconds")
    figures |= metrics.optional_section("cache").values
    return Fields({**row.values, **figures}, row.where)


def _run(row: Fields) -> Run:
    if (requests := row.optional_count("num_requests_successful")) == 0:
        raise FailedRunError(row.where)
    if not row.has("output_tput_per_gpu", "output_tput_tps"):
        raise NotAResultError(row.where, "an InferenceX row with no output throughput", "Give the agg_*.json files")
    if row.optional_text("engine_mode") == "offline":
        raise NotAResultError(row.where, "an offline run times decode steps, not requests", "Give a serving run")
    gpus, output_tokens_per_s, input_tokens_per_s = _whole_replica(row)
    latencies = latencies_ms(row, suffix="", scale=1000)
    input_tokens, output_tokens, notices = _lengths(row, latencies, input_tokens_per_s / output_tokens_per_s)
    power_w = row.optional_number("avg_total_gpu_power_w") if row.values.get("power_valid", True) else None
    point = Point(
        load_pattern="closed",
        concurrency=row.count("conc", "users"),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        output_tokens_per_s=output_tokens_per_s,
        cached_prompt_share=_cached_share(row),
        input_tokens_sd=row.optional_number("std_input_tokens"),
        output_tokens_sd=row.optional_number("std_output_tokens_actual"),
        **latencies,
        requests=requests,
        errors=row.optional_section("request_accounting").optional_count("records_error_dropped"),
        duration_s=row.optional_number("duration_seconds") or None,
        power_w=power_w or None,
        power_scope="device" if power_w else None,
        origin=row.where,
    )
    if row.has("users") or (row.optional_text("scenario_type", "benchmark_type") or "").startswith("agentic"):
        notices += (Finding("sessions_not_requests"), *[Finding("shared_prompt")] * (point.cached_prompt_share is None))
    return Run(
        point=point,
        model=model_name(row.optional_text("model")),
        server=row.optional_text("framework"),
        hardware=row.text("hw", "hardware"),
        device="gpu",
        devices=gpus,
        precision=row.optional_text("precision"),
        variant=tuple(f"{key}={value.lower()}" for key in _SETTINGS if (value := row.optional_text(key))),
        settings=settings_of({"disagg": row.values.get("disagg")}),
        notices=notices,
    )


def _cached_share(row: Fields) -> float | None:
    """What the server found in its own memory and the host's, or else what a cache without limit would hit."""
    nested = row.optional_section("server_metrics").optional_section("cache")
    tiers = [row.optional_number(f"server_{tier}_cache_hit_rate") or 0 for tier in ("gpu", "cpu")]
    found = nested.optional_number("overall_cache_hit_rate", "gpu_cache_hit_rate") or min(sum(tiers), 1)
    return found or row.optional_number("theoretical_cache_hit_rate")


def _whole_replica(row: Fields) -> tuple[int, float, float]:
    """GPUs, and output and input tokens a second. A split replica's output figure is per decode GPU only."""
    prefill_gpus, decode_gpus = (row.optional_count(f"num_{role}_gpu") or 0 for role in ("prefill", "decode"))
    is_split = row.values.get("disagg") is not False
    are_listed_twice = not is_split and prefill_gpus == decode_gpus
    gpus = row.optional_count("num_gpus") or (decode_gpus if are_listed_twice else prefill_gpus + decode_gpus)
    if not gpus:
        gpus = row.count("tp") * (row.optional_count("pp") or 1) * (row.optional_count("pcp_size") or 1)
    if not gpus:
        raise row.error("tp is 0, so the number of GPUs is unknown. Use the file as the tool wrote it")
    if row.has("output_tput_tps"):
        output = row.positive("output_tput_tps")
    else:
        output = row.positive("output_tput_per_gpu") * (decode_gpus if decode_gpus and is_split else gpus)
    return gpus, output, row.positive("tput_per_gpu") * gpus - output


def _lengths(
    row: Fields, latencies: dict[str, Any], input_per_output: float
) -> tuple[float, float, tuple[Finding, ...]]:
    if row.has("mean_input_tokens") and row.has("mean_output_tokens_actual"):
        return row.positive("mean_input_tokens"), row.positive("mean_output_tokens_actual"), ()
    e2e_ms, ttft_ms, tpot_ms = (latencies[f"{metric}_mean_ms"] for metric in ("e2e", "ttft", "tpot"))
    if e2e_ms and ttft_ms and tpot_ms:
        output_tokens = (e2e_ms - ttft_ms) / tpot_ms + 1
        derived = output_tokens * input_per_output, output_tokens
        if not row.has("isl", "osl"):
            return *derived, (Finding("lengths_derived"),)
        nominal = row.positive("isl"), row.positive("osl")
        low, high = _CREDIBLE_SHARES_OF_NOMINAL
        if all(low <= length / configured <= high for length, configured in zip(derived, nominal, strict=True)):
            return *derived, (Finding("lengths_derived"),)
    return row.positive("isl"), row.positive("osl"), (Finding("lengths_nominal"),)
