"""What to know before trusting the figures: the audit, the fit, and where a candidate runs beyond both."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tco.catalog.age import is_stale
from tco.comparison import gate
from tco.comparison.results import CandidateResult, PoolResult
from tco.curves.audit import audit_curve, audit_lengths
from tco.finding import Finding
from tco.scenario.model import Scenario
from tco.sim.fit import Fit
from tco.sim.result import PoolUsage
from tco.sim.workload import Workload

Lengths = tuple[float, float]
BEYOND_MEASURED_BATCH = 1.25
NOTABLE_SHARE_OF_BUSY_TIME = 0.05
FAR_BEYOND = 3.0
"""A mean length or batch this many times beyond all that was measured is an extrapolation for the verdict itself."""


def candidate_warnings(
    result: CandidateResult, bar: gate.Bar | None, workloads: Sequence[Workload]
) -> tuple[Finding, ...]:
    of_pools = (
        finding.of_pool(pool.name) if result.candidate.hybrid else finding
        for pool in result.pools
        for finding in _of_pool(pool, bar, mean_lengths(result, pool, workloads))
    )
    return tuple(dict.fromkeys((*of_pools, *result.sizing.notices, *_of_a_given_fleet(result))))


def mean_lengths(result: CandidateResult, pool: PoolResult, workloads: Sequence[Workload]) -> list[Lengths]:
    """Of each workload's prompts and replies that reach the pool."""
    if not result.candidate.hybrid:
        return [(each.demand.mean_input_tokens, each.demand.mean_output_tokens) for each in workloads]
    parts = (pool.usage.workloads or [pool.usage]) if pool.usage else []
    return [(each.input_tokens / each.requests, each.output_tokens / each.requests) for each in parts if each.requests]


def about_the_traffic(workloads: Sequence[Workload]) -> Iterator[Finding]:
    for each in workloads:
        yield from (finding.about(each.name) if len(workloads) > 1 else finding for finding in each.demand.notices)


def unknown_kv_sizes(results: Sequence[CandidateResult]) -> Iterator[Finding]:
    """For traffic whose hit rate depends on the cache's size."""
    pools = (pool for result in results for pool in result.pools if pool.candidate.prefix_cache)
    if names := tuple(dict.fromkeys(pool.name for pool in pools if pool.fit and not pool.fit.kv_cache_is_known)):
        yield Finding("kv_size_unknown", names=names)


def far_beyond_measured(results: Sequence[CandidateResult], workloads: Sequence[Workload]) -> Iterator[Finding]:
    """One finding, with the furthest extrapolation of each pool that has a large one."""
    furthest: dict[str, tuple[str, float]] = {}
    for result in results:
        for pool in result.pools:
            ratios = _times_measured(pool, mean_lengths(result, pool, workloads))
            what, times = max(ratios, key=lambda each: abs(math.log(each[1])), default=("", 1.0))
            if not 1 / FAR_BEYOND < times < FAR_BEYOND:
                furthest[pool.name] = what, times
    if furthest:
        yield Finding("extrapolated", furthest=tuple((name, *each) for name, each in furthest.items()))


def _times_measured(pool: PoolResult, lengths: Sequence[Lengths]) -> Iterator[tuple[str, float]]:
    """Its mean lengths and batch, each over the nearest that was measured."""
    if pool.curve is None or pool.fit is None:
        return
    for key, tokens in (pair for each in lengths for pair in zip(("input_tokens", "output_tokens"), each, strict=True)):
        if measured := [length for point in pool.curve.points if (length := getattr(point, key))]:
            yield key, tokens / min(max(tokens, min(measured)), max(measured))
    if pool.usage and (hours := pool.usage.hours_at_batch) is not None and hours.any():
        mean_batch = float(hours @ np.arange(len(hours)) / hours.sum())
        yield "batch", max(mean_batch / max((1.0, *pool.fit.batches)), 1.0)


def unnamed_models(results: Sequence[CandidateResult], scenario: Scenario) -> Iterator[Finding]:
    curves = {pool.name: pool.curve for result in results for pool in result.pools if pool.curve}
    unnamed = tuple(name for name, curve in curves.items() if curve.model is None)
    if unnamed and not scenario.quality.is_set and len({curve.points for curve in curves.values()}) > 1:
        yield Finding("model_not_named", names=unnamed)


def _of_pool(pool: PoolResult, bar: gate.Bar | None, lengths: Sequence[Lengths]) -> Iterator[Finding]:
    yield from gate.score_warnings(bar, pool.name, pool.score)
    if (priced_on := pool.candidate.priced_on) and is_stale(priced_on):
        yield Finding("stale_price", priced_on=priced_on)
    curve, fit, power = pool.curve, pool.fit, pool.power
    if curve is None or fit is None:
        return
    yield from (*curve.notices, *audit_curve(curve), *fit.notices)
    for each in lengths:
        yield from audit_lengths(curve, *each)
    if pool.usage:
        yield from _batches_outside_measured(pool.usage, fit)
    if power and not power.is_idle_known:
        slots = pool.candidate.own.replicas_per_server if pool.candidate.own else 1
        yield Finding("idle_power_unknown", counted_w=None if pool.is_sunk else power.idle_w * slots)
    if power and power.is_estimate:
        yield Finding("power_not_wall", scope=power.scope)


def _of_a_given_fleet(result: CandidateResult) -> Iterator[Finding]:
    """A fleet whose size is given or capped cannot grow with the range, so it is its verdict that is in doubt."""
    if (usage := result.usage) is None:
        return
    cautious, optimistic = (end and end.usage for end in (result.cautious, result.optimistic))
    if usage.failure is None and cautious and cautious.failure:
        yield Finding("fleet_may_fail", failure=cautious.failure)
    if usage.failure and optimistic and optimistic.failure is None:
        yield Finding("fleet_may_pass")


def _batches_outside_measured(usage: PoolUsage, fit: Fit) -> Iterator[Finding]:
    if usage.hours_at_batch is None or not usage.hours_at_batch.any():
        return
    measured = max((1.0, *fit.batches))
    beyond = usage.hours_at_batch[math.ceil(measured * BEYOND_MEASURED_BATCH) + 1 :].sum()
    if (share := float(beyond / usage.hours_at_batch.sum())) > NOTABLE_SHARE_OF_BUSY_TIME:
        yield Finding("batch_outside_measured", share=share, measured_batch=measured)
