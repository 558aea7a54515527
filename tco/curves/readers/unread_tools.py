"""Tools whose results are known but not read. Each is refused by its name, with the way round."""

from pathlib import Path

from tco.curves.readers.run import NotAResultError
from tco.files.sheets import is_workbook
from tco.files.text import read_start

_TABLE = (
    "Put a row for each load in a table with the columns concurrency, input_tokens, output_tokens, requests_per_s and "
    "e2e_mean_ms (no lengths for work without tokens), or measure the server with `tco measure URL`"
)
_SERVE = "It times the engine, with no server or queue. Start the server and use its serving benchmark or `tco measure`"
_TOOLS = (
    ("Locust", ("Request Count", "Failure Count", "Median Response Time"), _TABLE),
    ("Locust", ("# reqs", "# fails"), _TABLE),
    ("Locust", ('"num_reqs_per_sec"', '"response_times"'), _TABLE),
    ("k6", ("http_req_duration",), _TABLE),
    ("JMeter", ("timeStamp,elapsed,label",), _TABLE),
    ("ApacheBench", ("Concurrency Level:", "Time taken for tests:"), _TABLE),
    ("wrk", ("Thread Stats", "Requests/sec:"), _TABLE),
    ("hey or oha", ("Slowest:", "Fastest:", "Requests/sec:"), _TABLE),
    ("Vegeta", ("[total, rate, throughput]",), _TABLE),
    ("LMDeploy's profiler", ("Profile Pipeline API",), _TABLE),
    ("LMDeploy's profiler", ("Profile Throughput",), _TABLE),
    ("LMDeploy's profiler", ("RPS (request per second)", "number of prompt tokens"), _TABLE),
    ("Hugging Face's inference-benchmarker", ('"token_throughput_secs"', '"executor_type"'), _TABLE),
    ("text-generation-benchmark", ("Decode (token)", "Decode (total)"), _SERVE),
    ("optimum-benchmark", ('"prefill"', '"decode"', '"efficiency"'), _SERVE),
    ("genai-bench", ('"aggregated_metrics"', '"num_concurrency"'), _TABLE),
    ("llm-load-test", ('"tt_ack"',), _TABLE),
    ("AISBench", ("Common Metric", "Benchmark Duration"), _TABLE),
    ("llm-d-benchmark", ("metrics:", "normalized_time_per_output_token:"), "Give its harness's own files, beside it"),
    ("Ollama", ("prompt eval rate:", "eval count:"), "It times one request. Use `tco measure` on its /v1 address"),
    ("Ollama", ('"prompt_eval_duration"',), "It times one request. Use `tco measure` on its /v1 address"),
    ("SGLang's offline benchmark", ("Offline Throughput Benchmark Result",), _SERVE),
    ("SGLang's offline benchmark", ('"successful_requests"', '"last_gen_throughput"'), _SERVE),
    ("SGLang's bench_one_batch", ('"prefill_latency"', '"median_decode_latency"'), _SERVE),
    ("SGLang's bench_one_batch", ('"last_gen_throughput"', '"overall_throughput"'), _SERVE),
    ("`vllm bench latency`", ('"avg_latency"', '"latencies"'), _SERVE),
    ("`vllm bench latency`", ("Avg latency:", "% percentile latency:"), _SERVE),
    ("TensorRT-LLM's gptManagerBenchmark", ("[BENCHMARK] num_samples",), "Use trtllm-bench, which is read"),
    ("trtexec", ("=== Performance summary ===",), "Serve the engine with Triton, and give perf_analyzer's output"),
    ("AIPerf's or GenAI-Perf's screen", ("LLM Metrics", "Request Latency"), "Give the profile export in its artifacts"),
    ("GuideLLM's screen", ("Benchmarks Stats",), "Give its benchmarks.json"),
    ("GuideLLM's screen", ("Server Throughput Statistics",), "Give its benchmarks.json"),
    ("GuideLLM, in YAML", ("benchmarks:", "type_: generative_benchmark"), "Give its benchmarks.json"),
)
"""The name, texts that its results all hold near their start, and the way round."""
_OBSERVE = "Save one before a run and one after, and make a table of them with `tco observe BEFORE AFTER --period 10m`"
_PRODUCTION = (
    *(("a server's /metrics page", (f"\n{prefix}:",), _OBSERVE) for prefix in ("vllm", "sglang", "llamacpp")),
    ("a FOCUS cloud bill", ("EffectiveCost", "ChargePeriodStart"), "Give it to `tco reconcile`, with --bill"),
)


def refuse_by_name(path: Path) -> None:
    start = "" if is_workbook(path) else read_start(path)
    for kind, marks, way_round in _PRODUCTION:
        if all(mark in start for mark in marks):
            raise NotAResultError(path, f"is {kind}", way_round)
    for name, marks, way_round in _TOOLS:
        if all(mark in start for mark in marks):
            raise NotAResultError(path, f"is from {name}, whose results tco does not read", way_round)
