"""Which points calibration needs, most needed first, so that a short budget loses the least."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

from tco.curves.model import Point
from tco.finding import Finding
from tco.measure.bench import OPEN_LOOP_SHARES, Bench, Step
from tco.measure.prompts import Mix

OPEN_LOADS = (0.4, 1.25, 0.75)
"""As shares of the closed loop's peak: light, overloaded, and near the knee."""
SATURATED_GAIN = 1.1
LOWEST_SATURATION = 8
"""Below this concurrency a flat step may be noise, or a server that batches better further up."""
ERROR_SHARE = 0.1
POINTS_PER_OTHER_MIX = 3
USUAL_LEVELS = 8
FEWEST_LEVELS = 3
"""These come before all else, since the open rates follow from the sweep's peak."""
STEADY_RATIO = 1.2
"""Assumption: repeats that differ by more than this differ by more than their few requests explain."""


def point_share_s(budget_s: float, top: int, mixes: int, repeats: int) -> float:
    """The time for one closed point that lets the whole plan fit the budget, with a twentieth to spare."""
    levels = min(len(_levels(top)), USUAL_LEVELS)
    shares = levels + len(OPEN_LOADS) * OPEN_LOOP_SHARES + (mixes - 1) * POINTS_PER_OTHER_MIX
    return 0.95 * budget_s / (repeats * shares)


async def measure_all(bench: Bench, top: int) -> None:
    mix, *other_mixes = bench.mixes
    sweep = await _sweep(bench, mix, top)
    if not sweep:
        return
    opened = _open_steps(mix, sweep)
    steps = [_closed_step(mix, point.concurrency or 1, _latency_s(point)) for point in sweep] + opened
    for step in opened[:2]:
        await bench.measure(step)
    for other in other_mixes:
        steps += await _other_mix(bench, other, sweep)
    for step in opened[2:] + steps * (bench.settings.repeats - 1):
        await bench.measure(step)
    bench.note(*_drift(bench.curve.points))


async def _sweep(bench: Bench, mix: Mix, top: int) -> list[Point]:
    """Double the concurrency until throughput stops rising, the slots are full, or requests start to fail."""
    points: list[Point] = []
    for concurrency in _levels(top):
        step = _closed_step(mix, concurrency, 1.5 * _latency_s(points[-1]) if points else bench.session.alone_s(mix))
        point = await bench.measure(step, reserve_s=_reserve_s(bench, points))
        if point is None:
            break
        points.append(point)
        if concurrency == bench.session.server.max_batch or is_saturated(points):
            return points
        if concurrency > 1 and _error_share(point) > _error_share(points[0]) + ERROR_SHARE:
            break
    if points:
        bench.findings.append(Finding("not_saturated", concurrency=points[-1].concurrency))
    return points


def _reserve_s(bench: Bench, sweep: Sequence[Point]) -> float:
    """The time that the sweep must leave, for the light point, the overloaded one and the other lengths."""
    if len(sweep) < FEWEST_LEVELS:
        return 0
    open_s = sum(step.cost_s(bench.point_s) for step in _open_steps(bench.mixes[0], sweep)[:2])
    return open_s + (len(bench.mixes) - 1) * POINTS_PER_OTHER_MIX * bench.point_s


def is_saturated(sweep: Sequence[Point]) -> bool:
    *earlier, last = (point.achieved_tokens_per_s or 0 for point in sweep)
    return (sweep[-1].concurrency or 0) >= LOWEST_SATURATION and last < SATURATED_GAIN * max(earlier)


def _open_steps(mix: Mix, sweep: Sequence[Point]) -> list[Step]:
    peak_rps = max(point.achieved_rps or 0 for point in sweep)

    def step(load: float) -> Step:
        like = next(point for point in sweep if (point.achieved_rps or 0) >= min(load, 0.9) * peak_rps)
        rate_rps = float(f"{load * peak_rps:.3g}")
        return Step(mix=mix, rate_rps=rate_rps, latency_s=_latency_s(like), overload=max(load, 1))

    return [step(load) for load in OPEN_LOADS]


async def _other_mix(bench: Bench, mix: Mix, sweep: Sequence[Point]) -> list[Step]:
    """The bottom, middle and top of the sweep, at other lengths."""
    steps = []
    slowdown = bench.session.alone_s(mix) / bench.session.alone_s(bench.mixes[0])
    for like in dict.fromkeys((sweep[0], sweep[len(sweep) // 2], sweep[-1])):
        concurrency = like.concurrency or 1
        if (point := await bench.measure(_closed_step(mix, concurrency, slowdown * _latency_s(like)))) is None:
            break
        slowdown = _latency_s(point) / _latency_s(like)
        steps.append(_closed_step(mix, concurrency, _latency_s(point)))
    return steps


def _drift(points: Sequence[Point]) -> Iterator[Finding]:
    """Closed points at the same concurrency and lengths should have the same throughput."""

    def are_repeats(one: Point, other: Point) -> bool:
        lengths = ((one.input_tokens, other.input_tokens), (one.output_tokens, other.output_tokens))
        alike = all(math.isclose(a or 0, b or 0, rel_tol=0.1) for a, b in lengths)
        return alike and one.concurrency == other.concurrency

    ratios = [
        ((one.achieved_tokens_per_s or 0) / (other.achieved_tokens_per_s or 1), one.concurrency)
        for one, other in permutations((point for point in points if point.concurrency), 2)
        if are_repeats(one, other)
    ]
    ratio, concurrency = max(ratios, default=(1, None))
    if ratio > STEADY_RATIO:
        yield Finding("unsteady_server", concurrency=concurrency, ratio=ratio)


def _closed_step(mix: Mix, concurrency: int, latency_s: float) -> Step:
    return Step(mix=mix, concurrency=concurrency, latency_s=latency_s)


def _levels(top: int) -> list[int]:
    """Powers of two, then `top` itself."""
    return [2**power for power in range(round(math.log2(top)))] + [top]


def _latency_s(point: Point) -> float:
    return (point.e2e_mean_ms or 1) / 1000


def _error_share(point: Point) -> float:
    return (point.errors or 0) / ((point.errors or 0) + (point.requests or 1))
