"""What makes measurements doubtful or unlike. Each notice says what it does to the answer and what to measure."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date

from tco.curves.consistency import contradiction, mean_in_flight
from tco.curves.model import METRICS, Curve, Point
from tco.curves.model_names import model_family, precision_key, precision_of
from tco.finding import Finding, Notice
from tco.text import first_few

OLD_AFTER_DAYS = 731
SAME_LENGTHS = 1.25
"""Lengths within this ratio count as the same."""
_NEEDED_REQUESTS = {"p99": 200, "p95": 40, "p90": 20, "p50": 10}
"""Enough for two requests beyond a tail percentile."""
_FLAT_GAIN = 0.35
"""Throughput has flattened when it grows slower than this power of the load: under 27% for twice the load."""
_FLOOD = 256
"""So many requests sent at once fill a server's usual batch."""
_COMPARED = 500
"""The most points that are compared pair by pair."""


def audit_curve(curve: Curve, today: date | None = None) -> tuple[Finding, ...]:
    return (
        *_littles_law(curve),
        *_rate_not_achieved(curve),
        *_failed_requests(curve),
        *_short_runs(curve),
        *_never_saturates(curve),
        *_closed_loop_only(curve),
        *_old_results(curve, today or date.today()),
    )


def audit_across(curves: Sequence[Curve]) -> tuple[Finding, ...]:
    """What makes curves unfair to compare. A fact that a curve does not state counts as no difference."""
    notices = []
    if models := _differing(curves, lambda curve: curve.model, model_family):
        message = (
            f"The models differ: {models}. Their tokens are not worth the same, so the cheapest may simply be the "
            "weakest. Measure one model on each, or give each a quality score and set a quality gate."
        )
        notices.append(Notice("different_models", message))
    if precisions := _differing_precisions(curves):
        message = (
            f"The precisions differ: {precisions}. Fewer bits run faster and may answer worse, so part of the gap is "
            "not the hardware. Score each on your task and set a quality gate, or measure at one precision."
        )
        notices.append(Notice("different_precisions", message))
    return (*notices, *_different_lengths([curve for curve in curves if curve.has_tokens]))


def audit_lengths(curve: Curve, input_tokens: float, output_tokens: float) -> tuple[Finding, ...]:
    """Whether the traffic's mean lengths lie outside those that were measured."""
    outside = []
    for side, (name, tokens) in enumerate((("prompts", input_tokens), ("replies", output_tokens))):
        measured = [length for point in curve.points if (length := (point.input_tokens, point.output_tokens)[side])]
        if measured and not min(measured) / SAME_LENGTHS <= tokens <= max(measured) * SAME_LENGTHS:
            outside.append(f"{name} average {tokens:,.0f} tokens against {_span(measured)} measured")
    message = (
        f"The traffic's lengths lie outside those measured: {', and '.join(outside)}. Speed there is extrapolated, so "
        f"the capacity is less sure. Measure with {input_tokens:,.0f} tokens in and {output_tokens:,.0f} out."
    )
    return (Notice("lengths_outside_measured", message),) if outside else ()


def _littles_law(curve: Curve) -> Iterator[Finding]:
    broken = [(point, problem) for point in curve.points if (problem := contradiction(point, curve))]
    if broken:
        point, problem = broken[0]
        yield Notice(
            "littles_law",
            f"Little's law is broken at {_count(len(broken), curve)}: at {_load(point)}, {problem}. A unit or a "
            "denominator is probably wrong, and the cost is then wrong by as much. Check that times are in ms and that "
            "throughput counts output tokens for the whole replica, or measure those points again.",
        )


def _is_overloaded(point: Point) -> bool:
    """A short run falls short of its rate by chance."""
    if point.load_pattern != "open" or not point.request_rate or not point.achieved_rps:
        return False
    chance = min(2 / math.sqrt(point.requests), 0.2) if point.requests else 0.0
    return point.achieved_rps < point.request_rate * (1 - max(0.1, chance))


def _rate_not_achieved(curve: Curve) -> Iterator[Finding]:
    if behind := [point for point in curve.points if _is_overloaded(point)]:
        first = min(behind, key=lambda point: point.request_rate or 0)
        yield Notice(
            "rate_not_achieved",
            f"The offered rate is above the achieved one at {_count(len(behind), curve)}, from {_load(first)} "
            f"({first.achieved_rps:.3g} achieved). Latency there depends on how long the run lasted, and the offered "
            f"rate is not a capacity. Measure longer runs at and below {first.achieved_rps:.3g} requests/s.",
        )


def _failed_requests(curve: Curve) -> Iterator[Finding]:
    if failing := [point for point in curve.points if point.errors]:
        worst = max(failing, key=lambda point: (point.errors or 0) / (point.requests or 1))
        yield Notice(
            "failed_requests",
            f"{sum(point.errors or 0 for point in failing):,} requests failed, at {_count(len(failing), curve)} (worst "
            f"at {_load(worst)}). Latencies cover only those that completed, so the server looks better than it was. "
            "Find the cause, and measure those points again.",
        )


def _short_runs(curve: Curve) -> Iterator[Finding]:
    short = []
    for point in curve.points:
        requests = point.requests or (point.duration_s or 0) * (point.achieved_rps or 0)
        stated = (each for each in _NEEDED_REQUESTS if any(point.latency_ms(metric, each) for metric in METRICS))
        if (statistic := next(stated, None)) and 0 < requests < _NEEDED_REQUESTS[statistic]:
            short.append((requests, statistic))
    if short:
        requests, statistic = min(short)
        yield Notice(
            "short_run",
            f"The run is too short for its percentiles at {_count(len(short), curve)}: as few as {requests:.0f} "
            f"requests for a {statistic}. Those tails are rough, and so is the capacity under a tight SLO. Measure at "
            f"least {_NEEDED_REQUESTS[statistic]} requests a point.",
        )


def _never_saturates(curve: Curve) -> Iterator[Finding]:
    if not (any(_is_full(point, curve) for point in curve.points) or _levels_off(curve)):
        yield Notice(
            "never_saturates",
            "The measurements never saturate the replica: nothing shows throughput levelling off by "
            f"{_load(curve.peak)}. It may serve more than was seen, so the fleet and the cost may be overstated. "
            "Double the load until throughput stops growing.",
        )


def _is_full(point: Point, curve: Curve) -> bool:
    if point.load_pattern == "open":
        return _is_overloaded(point)
    return bool(curve.max_batch and (point.concurrency or point.requests or 0) >= curve.max_batch) or (
        point.load_pattern == "all_at_once" and (point.requests or 0) >= _FLOOD
    )


def _levels_off(curve: Curve) -> bool:
    """Whether a point has more requests in flight than the next lighter one, and no heavier one gains much on it."""
    rates = ((point, point.achieved_tokens_per_s or point.achieved_rps) for point in curve.points)
    loaded = [(load, rate, _pair(point)) for point, rate in rates if rate and (load := _in_flight(point))]
    loaded.sort(reverse=True)
    loaded = loaded[:: len(loaded) // _COMPARED + 1]
    for load, _, lengths in loaded:
        alike = [each for each in loaded if _are_alike(each[2], lengths)]
        below = next((each for each in alike if each[0] * 1.2 <= load), None)
        if below and max(each[1] for each in alike) / below[1] < (load / below[0]) ** _FLAT_GAIN:
            return True
    return False


def _in_flight(point: Point) -> float | None:
    return point.concurrency if point.load_pattern != "open" and point.concurrency else mean_in_flight(point)


def _closed_loop_only(curve: Curve) -> Iterator[Finding]:
    if not any(point.load_pattern == "open" for point in curve.points):
        light, heavy = (float(f"{(curve.peak.achieved_rps or 0) * share:.2g}") for share in (0.3, 1.1))
        kinds = {point.load_pattern for point in curve.points}
        what = "closed-loop points only" if kinds == {"closed"} else "closed-loop or batch runs only"
        yield Notice(
            "closed_loop_only",
            f"It has {what}. Real requests arrive at random and disturb one another more, so capacity may be "
            f"overstated, by a third on one measured GPU. Add two open-loop (Poisson) runs, at about {light:,.12g} "
            f"and {heavy:,.12g} requests/s.",
        )


def _old_results(curve: Curve, today: date) -> Iterator[Finding]:
    if curve.measured_on and (today - curve.measured_on).days > OLD_AFTER_DAYS:
        yield Notice(
            "old_results",
            f"It was measured on {curve.measured_on}, over two years ago. Servers have become faster since, so the "
            "cost is probably overstated beside newer results. Measure again with a current release.",
        )


def _different_lengths(curves: Sequence[Curve]) -> Iterator[Finding]:
    measured = [_lengths(curve) for curve in curves]
    if len(curves) < 2 or any(
        all(any(_are_alike(pair, other) for other in each) for each in measured) for pair in measured[0][:_COMPARED]
    ):
        return
    described = _grouped(
        (" in and ".join(_span([pair[side] for pair in pairs]) for side in (0, 1)) + " out", curve.name)
        for curve, pairs in zip(curves, measured, strict=True)
    )
    yield Notice(
        "different_lengths",
        f"No prompt and reply lengths were measured on every candidate: {described}. Their peak figures cannot be "
        "compared, and some fits are extrapolated to the traffic's lengths. Measure all of them at those lengths.",
    )


def _differing_precisions(curves: Sequence[Curve]) -> str | None:
    """Beside `X-FP8`, a plain `X` whose results state no precision is the model as it was released."""
    quantised = {model_family(curve.model) for curve in curves if curve.model and precision_of(curve.model)}

    def precision(curve: Curve) -> str | None:
        if curve.precision or not curve.model:
            return curve.precision
        return precision_of(curve.model) or ("as released" if model_family(curve.model) in quantised else None)

    return _differing(curves, precision, precision_key)


def _differing(curves: Sequence[Curve], fact: Callable[[Curve], str | None], key: Callable[[str], str]) -> str | None:
    spelling: dict[str, str] = {}
    pairs = [(spelling.setdefault(key(value), value), curve.name) for curve in curves if (value := fact(curve))]
    return _grouped(pairs) if len(spelling) > 1 else None


def _grouped(pairs: Iterable[tuple[str, str]]) -> str:
    names = defaultdict(list)
    for value, name in pairs:
        names[value].append(name)
    return "; ".join(f"{value} ({first_few(each, 3)})" for value, each in list(names.items())[:6]) + (
        f"; and {len(names) - 6} more" if len(names) > 6 else ""
    )


def _pair(point: Point) -> tuple[float, float]:
    return point.input_tokens or 1.0, point.output_tokens or 1.0


def _lengths(curve: Curve) -> list[tuple[float, float]]:
    return list(dict.fromkeys(_pair(point) for point in curve.points if point.output_tokens))


def _are_alike(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return all(1 / SAME_LENGTHS <= mine / theirs <= SAME_LENGTHS for mine, theirs in zip(one, other, strict=True))


def _span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:,.0f}" for value in (min(values), max(values))))


def _count(points: int, curve: Curve) -> str:
    return "its one point" if len(curve.points) == 1 else f"{points} of {len(curve.points)} points"


def _load(point: Point) -> str:
    if point.load_pattern == "open":
        return f"{point.request_rate:.3g} requests/s offered"
    if point.load_pattern == "all_at_once":
        return f"{point.requests or point.concurrency} requests at once"
    return f"{'batch' if point.load_pattern == 'static' else 'concurrency'} {point.concurrency}"
