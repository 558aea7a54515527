"""SGLang's serving benchmark: one JSON line a run. Its `concurrency` is measured; the setting is `max_concurrency`."""

from dataclasses import replace

from tco.curves.readers.bench_serving import run_of, server_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.run import NotAResultError, Run, read_each
from tco.curves.readers.sglang_server import replica_of
from tco.curves.readers.source import Source
from tco.curves.set_ups import settings_of

FORMAT = "sglang-jsonl"


def recognises(source: Source) -> bool:
    return (
        source.has_keys("total_output_tokens_retokenized")
        or source.has_keys("backend", "dataset_name", "server_info")
        or source.has_keys("backend", "dataset_name", "completed", "mean_e2e_latency_ms")
    )


def read(source: Source) -> list[Run]:
    return read_each(source.records, _run)


def _run(result: Fields) -> Run:
    if not result.has("completed", "duration", "total_input_tokens"):
        raise NotAResultError(result.where, "this mentions an SGLang run but is not its result", "Give the result file")
    run, replica = run_of(result), replica_of(result.optional_section("server_info"))
    is_named = any(setting.startswith("speculative") for setting in replica["variant"])
    replica["variant"] += () if is_named else run.variant
    replica["settings"] += settings_of({"dataset_name": result.values.get("dataset_name")})
    return replace(
        run, label=result.optional_text("tag"), server=server_name(result.optional_text("backend")), **replica
    )
