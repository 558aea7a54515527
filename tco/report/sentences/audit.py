"""What makes measurements doubtful or unlike. Each warning says what it does to the answer and what to measure."""

from collections.abc import Iterable
from datetime import date

from tco.curves.audit import Grouped, Span
from tco.curves.model import Point
from tco.finding import Finding
from tco.report.sentences import sentence, warning, words
from tco.text import first_few

Among = tuple[int, int]
"""The points that a warning concerns, and all of the curve's."""


@warning
def littles_law(among: Among, point: Point, problem: Finding) -> str:
    return (
        f"Little's law is broken at {_points(among)}: at {_load(point)}, {sentence(problem)}. A unit or a denominator "
        "is probably wrong, and the cost is then wrong by as much. Check that times are in ms and that throughput "
        "counts output tokens for the whole replica, not for one user, or measure those points again."
    )


@words
def throughputs_contradicted(point: Point, implied: float) -> str:
    return (
        f"{_figure(point.requests_per_s or 0)} requests/s of {point.output_tokens:,.0f} tokens make "
        f"{implied:,.0f} output tokens/s, not {_figure(point.output_tokens_per_s or 0)}"
    )


@words
def concurrency_contradicted(in_flight: float) -> str:
    return f"throughput times latency gives {_figure(in_flight)} requests in flight"


@words
def batch_contradicted(decoding: float, max_batch: int) -> str:
    return f"throughput times TPOT gives {_figure(decoding)} requests in a batch of at most {max_batch}"


@words
def latencies_contradicted(summed_ms: float, e2e_ms: float) -> str:
    return f"TTFT and TPOT add up to {_figure(summed_ms)} ms, but the end-to-end time is {_figure(e2e_ms)} ms"


@words
def rate_contradicted(achieved_rps: float) -> str:
    return f"{_figure(achieved_rps)} requests/s were achieved"


@warning
def rate_not_achieved(among: Among, first: Point) -> str:
    achieved = _figure(first.achieved_rps or 0)
    return (
        f"The offered rate is above the achieved one at {_points(among)}, from {_load(first)} ({achieved} achieved). "
        "Latency there depends on how long the run lasted, and the offered rate is not a capacity. Measure longer "
        f"runs at and below {achieved} requests/s."
    )


@warning
def failed_requests(errors: int, among: Among, worst: Point) -> str:
    return (
        f"{errors:,} requests failed, at {_points(among)} (worst at {_load(worst)}). Latencies cover only those that "
        "completed, so the server looks better than it was. Find the cause, and measure those points again."
    )


@warning
def short_run(among: Among, requests: float, statistic: str, needed: int) -> str:
    return (
        f"The run is too short for its percentiles at {_points(among)}: as few as {requests:.0f} requests for a "
        f"{statistic}. Those tails are rough, and so is the capacity under a tight SLO. Measure at least {needed} "
        "requests a point."
    )


@warning
def never_saturates(peak: Point) -> str:
    return (
        f"The measurements never saturate the replica: nothing shows throughput levelling off by {_load(peak)}. It may "
        "serve more than was seen, so the fleet and the cost may be overstated. Double the load until throughput stops "
        "growing."
    )


@warning
def closed_loop_only(has_batches: bool, light_rps: float, heavy_rps: float) -> str:
    what = "closed-loop or batch runs" if has_batches else "closed-loop points"
    return (
        f"It has {what} only. Real requests arrive at random and disturb one another more, so capacity may be "
        f"overstated, by a third on one measured GPU. Add two open-loop (Poisson) runs, at about {light_rps:,.12g} "
        f"and {heavy_rps:,.12g} requests/s."
    )


@warning
def old_results(measured_on: date) -> str:
    return (
        f"It was measured on {measured_on}, over two years ago. Servers have become faster since, so the cost is "
        "probably overstated beside newer results. Measure again with a current release."
    )


@warning
def lengths_outside_measured(traffic: tuple[int, int], prompts: Span | None, replies: Span | None) -> str:
    sides = zip(("prompts", "replies"), traffic, (prompts, replies), strict=True)
    outside = [
        f"{name} average {tokens:,} tokens against {_span(span)} measured" for name, tokens, span in sides if span
    ]
    return (
        f"The traffic's lengths lie outside those measured: {', and '.join(outside)}. Speed there is extrapolated, so "
        f"the capacity is less sure. Measure with {traffic[0]:,} tokens in and {traffic[1]:,} out."
    )


@warning
def different_models(models: Grouped[str]) -> str:
    return (
        f"The models differ: {_grouped(models)}. Their tokens are not worth the same, so the cheapest may simply be "
        "the weakest. Measure one model on each, or give each a quality score and set a quality gate."
    )


@warning
def different_precisions(precisions: Grouped[str]) -> str:
    return (
        f"The precisions differ: {_grouped(precisions)}. Fewer bits run faster and may answer worse, so part of the "
        "gap is not the hardware. Score each on your task and set a quality gate, or measure at one precision."
    )


@warning
def different_lengths(lengths: Grouped[tuple[Span, Span]]) -> str:
    described = _grouped(
        (f"{_span(prompts)} in and {_span(replies)} out", names) for (prompts, replies), names in lengths
    )
    return (
        f"No prompt and reply lengths were measured on every candidate: {described}. Their peak figures cannot be "
        "compared, and some fits are extrapolated to the traffic's lengths. Measure all of them at those lengths."
    )


def _grouped(groups: Iterable[tuple[str, tuple[str, ...]]]) -> str:
    texts = [f"{value} ({first_few(names, 3)})" for value, names in groups]
    return "; ".join(texts[:6]) + (f"; and {len(texts) - 6} more" if len(texts) > 6 else "")


def _span(span: Span) -> str:
    return " to ".join(dict.fromkeys(f"{value:,}" for value in span))


def _points(among: Among) -> str:
    return "its one point" if among[1] == 1 else f"{among[0]} of {among[1]} points"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _load(point: Point) -> str:
    if point.load_pattern == "open":
        return f"{_figure(point.request_rate or 0)} requests/s offered"
    if point.load_pattern == "all_at_once":
        return f"{point.requests or point.concurrency} requests at once"
    return f"{'batch' if point.load_pattern == 'static' else 'concurrency'} {point.concurrency}"
