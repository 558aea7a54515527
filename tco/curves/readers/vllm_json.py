"""`vllm bench serve --save-result`: one JSON object, or one a line with `--append-result`."""

import re
from dataclasses import replace

from tco.curves.model import Point
from tco.curves.readers.bench_serving import model_name, run_of, server_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import earlier, local_time
from tco.curves.readers.run import NotAResultError, Run, read_each
from tco.curves.readers.source import Source
from tco.curves.set_ups import is_warm_up, settings_of

FORMAT = "vllm-json"

_SETTINGS = ("tp", "tensor_parallel_size", "pp", "pipeline_parallel_size", "dp", "data_parallel_size", "version")
"""Of the keys that `--metadata` and `vllm bench sweep` add, those that always make another curve."""
_RESULT_KEY = re.compile(
    r"_ms$|_throughput$|^(total|spec_decode|diffusion|probe)_|^(max_output_tokens_per_s|max_concurrent_requests|rtfx"
    r"|num_prompts|request_rate|max_concurrency|burstiness|request_goodput:?|label|)$"
)
_LONGEST_NOTE = 100
_LEAST_BURST_SHARE = 0.03


def recognises(source: Source) -> bool:
    return source.has_keys("model_id", "tokenizer_id", "num_prompts") or source.has_keys(
        "completed", "total_input_tokens", "request_throughput"
    )


def read(source: Source) -> list[Run]:
    return read_each(source.records, saved_run)


def saved_run(result: Fields) -> Run:
    if not result.has("completed", "duration", "total_input_tokens"):
        raise NotAResultError(result.where, "this mentions a vLLM run but is not its result", "Give the result file")
    if result.optional_text("run_number") == "-1" or is_warm_up(result.optional_text("label") or ""):
        raise NotAResultError(result.where, "is a warm-up", "Give the runs that followed it")
    run = run_of(result)
    if run.load_is_known and _is_too_sparse_for_a_burst(run.point):
        raise NotAResultError(
            result.where,
            "is a replayed trace, with no one load level: it has no rate or cap, yet few requests were in flight",
            "Measure one rate a run",
        )
    ended_at = local_time(result.optional_text("date"), "%Y%m%d-%H%M%S")  # The client's clock, when it saved.
    return replace(
        run,
        point=replace(run.point, started_at=earlier(ended_at, run.point.duration_s) if run.point.duration_s else None),
        label=result.optional_text("label"),
        model=model_name(result.optional_text("model_id")),
        server=_noted(result, "server", "engine", "framework")
        or server_name(result.optional_text("backend", "endpoint_type")),
        hardware=_noted(result, "hardware", "gpu", "gpu_type", "gpu_name", "instance_type", "instance"),
        precision=_noted(result, "precision", "quantization", "dtype"),
        max_batch=_noted_count(result, "max_num_seqs", most=1 << 16),
        token_budget=_noted_count(result, "max_num_batched_tokens", most=1 << 20),
        variant=(*(f"{key}={value}" for key in _SETTINGS if (value := _noted(result, key))), *run.variant),
        settings=settings_of({key: value for key, value in result.values.items() if not _RESULT_KEY.search(key)}),
        measured_on=ended_at.date() if ended_at else None,
    )


def _is_too_sparse_for_a_burst(point: Point) -> bool:
    """A run timed by its trace is saved with the default, unlimited rate. In a burst, the slowest fills the run."""
    if point.load_pattern != "all_at_once" or not (point.ttft_p99_ms and point.tpot_p99_ms and point.output_tokens):
        return False
    slow_ms = point.e2e_p99_ms or point.ttft_p99_ms + point.tpot_p99_ms * point.output_tokens
    return slow_ms / 1000 < _LEAST_BURST_SHARE * (point.duration_s or 0)


def _noted(result: Fields, *keys: str) -> str | None:
    """Users' own metadata has no fixed type, and is never a reason to refuse a result. An address may hold a key."""
    spellings = [spelling for key in keys for spelling in (key, key.replace("_", "-"))]
    text = result.optional_text(*(key for key in spellings if isinstance(result.values.get(key), str | int)))
    return text if text and "://" not in text and len(text) <= _LONGEST_NOTE else None


def _noted_count(result: Fields, key: str, most: int) -> int | None:
    """A limit of the whole replica: with data parallelism, each copy has its own."""
    text = (_noted(result, key) or "").removesuffix(".0")
    is_one_copy = _noted(result, "dp", "data_parallel_size") in (None, "1")
    return int(text) if is_one_copy and text.isdecimal() and 0 < int(text) <= most else None
