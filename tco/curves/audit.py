"""What makes measurements doubtful or unlike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from typing import TypeVar

from tco.curves.consistency import contradiction, mean_in_flight
from tco.curves.model import METRICS, Curve, Point
from tco.curves.model_names import model_family, precision_key, precision_of
from tco.curves.set_ups import SAME_LENGTHS, are_alike
from tco.finding import Finding

__all__ = ["SAME_LENGTHS", "Grouped", "Span", "audit_across", "audit_curve", "audit_lengths"]

Value = TypeVar("Value")
Grouped = tuple[tuple[Value, tuple[str, ...]], ...]
"""Each value with the names of the curves that have it."""
Span = tuple[int, int]

OLD_AFTER_DAYS = 731
_MUCH_CACHED = 0.33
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
        *_much_cached(curve),
        *_short_runs(curve),
        *_never_saturates(curve),
        *_closed_loop_only(curve),
        *_old_results(curve, today or date.today()),
    )


def audit_across(curves: Sequence[Curve]) -> tuple[Finding, ...]:
    """What makes curves unfair to compare. A fact that a curve does not state counts as no difference."""
    notices = []
    if models := _differing(curves, lambda curve: curve.model, model_family):
        notices.append(Finding("different_models", models=models))
    if precisions := _differing_precisions(curves):
        notices.append(Finding("different_precisions", precisions=precisions))
    return (*notices, *_different_lengths([curve for curve in curves if curve.has_tokens]))


def audit_lengths(curve: Curve, input_tokens: float, output_tokens: float) -> tuple[Finding, ...]:
    """Whether the traffic's mean lengths lie outside those that were measured."""

    def missed(tokens: float, lengths: Iterable[float | None]) -> Span | None:
        span = _span(measured) if (measured := list(filter(None, lengths))) else None
        return span if span and not span[0] / SAME_LENGTHS <= tokens <= span[1] * SAME_LENGTHS else None

    prompts = missed(input_tokens, (point.input_tokens for point in curve.points))
    replies = missed(output_tokens, (point.output_tokens for point in curve.points))
    if not (prompts or replies):
        return ()
    traffic = round(input_tokens), round(output_tokens)
    return (Finding("lengths_outside_measured", traffic=traffic, prompts=prompts, replies=replies),)


def _littles_law(curve: Curve) -> Iterator[Finding]:
    if broken := [(point, problem) for point in curve.points if (problem := contradiction(point, curve.max_batch))]:
        point, problem = broken[0]
        yield Finding("littles_law", among=(len(broken), len(curve.points)), point=point, problem=problem)


def _much_cached(curve: Curve) -> Iterator[Finding]:
    if (share := max(point.cached_prompt_share or 0 for point in curve.points)) >= _MUCH_CACHED:
        yield Finding("shared_prompt", share=share)


def _is_overloaded(point: Point) -> bool:
    """A short run falls short of its rate by chance."""
    if point.load_pattern != "open" or not point.request_rate or not point.achieved_rps:
        return False
    chance = min(2 / math.sqrt(point.requests), 0.2) if point.requests else 0.0
    return point.achieved_rps < point.request_rate * (1 - max(0.1, chance))


def _rate_not_achieved(curve: Curve) -> Iterator[Finding]:
    if behind := [point for point in curve.points if _is_overloaded(point)]:
        first = min(behind, key=lambda point: point.request_rate or 0)
        yield Finding("rate_not_achieved", among=(len(behind), len(curve.points)), first=first)


def _failed_requests(curve: Curve) -> Iterator[Finding]:
    if failing := [point for point in curve.points if point.errors]:
        worst = max(failing, key=lambda point: (point.errors or 0) / (point.requests or 1))
        yield Finding(
            "failed_requests",
            errors=sum(point.errors or 0 for point in failing),
            among=(len(failing), len(curve.points)),
            worst=worst,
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
        yield Finding(
            "short_run",
            among=(len(short), len(curve.points)),
            requests=requests,
            statistic=statistic,
            needed=_NEEDED_REQUESTS[statistic],
        )


def _never_saturates(curve: Curve) -> Iterator[Finding]:
    if not (any(_is_full(point, curve) for point in curve.points) or _levels_off(curve)):
        yield Finding("never_saturates", peak=curve.peak)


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
        alike = [each for each in loaded if are_alike(each[2], lengths)]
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
        yield Finding("closed_loop_only", has_batches=kinds != {"closed"}, light_rps=light, heavy_rps=heavy)


def _old_results(curve: Curve, today: date) -> Iterator[Finding]:
    if curve.measured_on and (today - curve.measured_on).days > OLD_AFTER_DAYS:
        yield Finding("old_results", measured_on=curve.measured_on)


def _different_lengths(curves: Sequence[Curve]) -> Iterator[Finding]:
    measured = [_lengths(curve) for curve in curves]
    if len(curves) < 2 or any(
        all(any(are_alike(pair, other) for other in each) for each in measured) for pair in measured[0][:_COMPARED]
    ):
        return
    lengths = _grouped(
        ((_span([pair[0] for pair in pairs]), _span([pair[1] for pair in pairs])), curve.name)
        for curve, pairs in zip(curves, measured, strict=True)
    )
    yield Finding("different_lengths", lengths=lengths)


def _differing_precisions(curves: Sequence[Curve]) -> Grouped[str]:
    """Beside `X-FP8`, a plain `X` whose results state no precision is the model as it was released."""
    quantised = {model_family(curve.model) for curve in curves if curve.model and precision_of(curve.model)}

    def precision(curve: Curve) -> str | None:
        if curve.precision or not curve.model:
            return curve.precision
        return precision_of(curve.model) or ("as released" if model_family(curve.model) in quantised else None)

    return _differing(curves, precision, precision_key)


def _differing(curves: Sequence[Curve], fact: Callable[[Curve], str | None], key: Callable[[str], str]) -> Grouped[str]:
    spelling: dict[str, str] = {}
    pairs = [(spelling.setdefault(key(value), value), curve.name) for curve in curves if (value := fact(curve))]
    return _grouped(pairs) if len(spelling) > 1 else ()


def _grouped(pairs: Iterable[tuple[Value, str]]) -> Grouped[Value]:
    names = defaultdict(list)
    for value, name in pairs:
        names[value].append(name)
    return tuple((value, tuple(each)) for value, each in names.items())


def _pair(point: Point) -> tuple[float, float]:
    return point.input_tokens or 1.0, point.output_tokens or 1.0


def _lengths(curve: Curve) -> list[tuple[float, float]]:
    return list(dict.fromkeys(_pair(point) for point in curve.points if point.output_tokens))


def _span(values: list[float]) -> Span:
    return round(min(values)), round(max(values))
