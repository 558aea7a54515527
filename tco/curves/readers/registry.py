"""The readers, and which one a file belongs to."""

from typing import Protocol

from tco.curves.readers import (
    aiperf_csv,
    aiperf_json,
    companions,
    evalscope,
    genai_perf_analyze,
    guidellm_csv,
    guidellm_json,
    inference_perf,
    inferencex,
    llama_batched_bench,
    llama_bench,
    llmperf,
    mlperf,
    perf_analyzer,
    sglang_jsonl,
    sglang_text,
    trtllm_bench,
    vllm_csv,
    vllm_json,
    vllm_text,
    vllm_throughput,
)
from tco.curves.readers.run import Run
from tco.curves.readers.source import Source


class Reader(Protocol):
    """A module that reads one format."""

    FORMAT: str

    def recognises(self, source: Source) -> bool:
        """By content, cheaply and without parsing, so that a broken result is claimed and then refused by name."""

    def read(self, source: Source) -> list[Run]:
        """The file's runs, in its order."""


READERS: tuple[Reader, ...] = (
    guidellm_json,
    guidellm_csv,
    aiperf_json,
    aiperf_csv,
    genai_perf_analyze,
    inferencex,
    sglang_jsonl,
    vllm_json,
    inference_perf,
    llmperf,
    sglang_text,
    vllm_text,
    vllm_csv,
    llama_batched_bench,
    llama_bench,
    mlperf,
    evalscope,
    trtllm_bench,
    perf_analyzer,
    vllm_throughput,
    companions,
)
"""The first that recognises a file reads it."""


def reader_for(source: Source) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(source)), None)
