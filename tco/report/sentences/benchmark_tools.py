"""What a benchmark tool did not measure, or measured in its own way."""

from tco.report.sentences import Place, warning

_WHY_TPOT_IS_DERIVED = {
    "llmperf": "LLMPerf's inter-token latency includes the first token",
    "inference-perf": "Older versions of inference-perf miscounted tokens, and this TPOT contradicts its other means",
    "evalscope": "Older versions of EvalScope gave TPOT another meaning, and this one contradicts its other means",
}


@warning
def client_queue_hidden(cause: str) -> str:
    if cause == "cap":
        return (
            "Some runs had both a request rate and a cap on concurrency. The wait for a free client slot is not in "
            "their latencies, which understate what users would see. Measure with only one of the two."
        )
    return (
        "In some stages the client fell behind the requested rate. The time that requests waited in it is not in their "
        "latencies, which understate what users would see at that rate. Raise num_workers or worker_max_concurrency."
    )


@warning
def shared_prompt(share: float | None = None, *, place: Place) -> str:
    if share is not None:
        return (
            f"The benchmark found up to {share:.0%} of its prompt tokens cached, so it timed little prefill. The fit "
            "allows for that, but is less sure of traffic that shares less. Measure with prompts like your own."
        )
    return (
        "The benchmark's prompts shared long prefixes, which a server's cache skips, and it does not say how much was "
        "cached. Capacity holds only for traffic that shares as much, and is overstated for any other. Measure with "
        "prompts like your own"
        + ("." if place == "app" else ", or state the share: --column cached_prompt_share=NUMBER.")
    )


@warning
def sessions_not_requests() -> str:
    return (
        "The stated concurrency counts replayed sessions, which pause and branch, so another number of requests was in "
        "flight. The fit takes it as a closed loop and may be far off. Measure a plain sweep at the same lengths."
    )


@warning
def split_pools() -> str:
    return (
        "Prefill and decode ran in separate pools. The whole deployment is fitted as one replica and can only be "
        "scaled whole: its price must cover every device, and other lengths may need another balance of the pools."
    )


@warning
def batched_requests(batch: int) -> str:
    return (
        f"Each call held {batch} inputs. Every input is counted as a request, and waits as long as its batch. Traffic "
        "that comes one input at a time may cost more: measure with a batch size of 1 for that."
    )


@warning
def not_streamed() -> str:
    return (
        "Replies were not streamed, so the client saw every token at once. Its TTFT and TPOT were not used, and the "
        "fit has only end-to-end times to tell prefill from decode. Measure again with streaming on."
    )


@warning
def rate_ramped() -> str:
    return (
        "The rate was still ramping up while it was measured, so each such run is placed at the mean rate that was "
        "offered. Measure with a warm-up at least as long as the ramp-up."
    )


@warning
def tpot_derived(tool: str) -> str:
    return (
        f"{_WHY_TPOT_IS_DERIVED[tool]}, so mean TPOT was derived from the mean end-to-end latency, TTFT and reply "
        "length. No TPOT percentile is used."
    )


@warning
def tpot_not_measured() -> str:
    return (
        "The results have no time per output token, so decode speed follows from throughput and end-to-end latency. "
        "Measure with a current, streaming client for a firmer TPOT."
    )


@warning
def tails_only() -> str:
    return (
        "genai-perf analyze gives only 99th percentiles and the configured prompt length, so the fit is loose. Give "
        "the profile export of each run, in the artifacts folder, instead."
    )


@warning
def lengths_derived() -> str:
    return (
        "InferenceX aggregates hold only nominal lengths, which are above the real ones. The mean lengths were derived "
        "from the latencies and throughputs. Add the raw result files to have them measured."
    )


@warning
def lengths_nominal() -> str:
    return (
        "The lengths are the configured ones; the real means are usually about a tenth lower, so capacity at these "
        "lengths is overstated. Add the raw result files to have them measured."
    )


@warning
def prompt_length_unknown() -> str:
    return (
        "An MLPerf summary gives no prompt length, so the figures hold only for traffic like that benchmark's data "
        "set. Measure at your own lengths before buying."
    )


@warning
def tokens_inferred() -> str:
    return (
        "MLPerf did not count these tokens: it multiplied samples by a fixed length. Costs per request hold, while "
        "costs per token are only as good as that length."
    )


@warning
def mean_left_out() -> str:
    return (
        "LoadGen's sum of latencies overflowed, so its mean latency is wrong and was left out. The percentiles stand."
    )


@warning
def tokens_counted_by_client() -> str:
    return (
        "LLMPerf counts tokens with one Llama tokenizer, whatever the model. Its lengths and tokens per second can "
        "differ from the server's own, and the cost per token with them."
    )


@warning
def requests_cut_off() -> str:
    return (
        "GuideLLM's time limit cut off over a quarter of some runs' requests. Their tokens are not counted, and the "
        "slowest requests are missing, so throughput and latency both look too low. Run for longer."
    )


@warning
def run_cancelled() -> str:
    return "A run was stopped early, so it is shorter than planned. Repeat it if it matters."


@warning
def rows_realigned() -> str:
    return (
        "This GuideLLM version wrote rows that do not fit its header. Each figure was found again by the sums that "
        "must hold between them, so the answer stands. The JSON report needs no such repair."
    )


@warning
def single_stream() -> str:
    return (
        "llama-bench times one stream, without tokenising or sampling, and its prompt and generation tests were "
        "combined into requests. A replica is costed at one request at a time, which overstates the cost of a server "
        "that batches, most of all on a GPU. Measure llama-server under load to cost that."
    )


@warning
def phase_not_measured(has_prefill: bool) -> str:
    missing, flag = ("generation", "-n 128") if has_prefill else ("prompt", "-p 512")
    return f"No {missing} test was run, so that part of a request's cost is unknown. Run again with {flag}."


@warning
def short_context_only() -> str:
    return (
        "Generation was timed only on contexts shorter than the prompts, and taken to hold after them. It slows as the "
        "context grows, so long prompts look too cheap. Run again with -d 0,2048,8192."
    )


@warning
def static_batches() -> str:
    return (
        "llama-batched-bench runs batches in lockstep, with no arrivals, queue or sampling. A server that mixes "
        "prompts with generation is slower, so capacity may be overstated. Measure llama-server at a few request rates."
    )


@warning
def separate_generation() -> str:
    return (
        "The sequences were generated one after another (-tgs), so the figures leave out the gain from batching. Run "
        "again without -tgs."
    )
