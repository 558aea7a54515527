"""What a fleet uses, as amounts that can be interpolated. Replicas stay fractional until they are priced."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tco.arrays import Floats
from tco.comparison.results import CandidateResult
from tco.scenario.fleet import MAX_REPLICAS, Fleet
from tco.scenario.traffic import Job
from tco.sizing.usage import PoolUsage, SimResult
from tco.units import HOURS_PER_MONTH, SECONDS_PER_MONTH

NEEDED, REPLICA_HOURS, BUSY_HOURS, REQUESTS, INPUT_TOKENS, OUTPUT_TOKENS, ON_TIME, ON_TIME_TOKENS = range(8)
_HEADROOM = 2.5
"""A guess at saturation over mean load, for a lone replica whose margin the sizing does not give."""
_MOST_OF_ONE = 0.9


@dataclass(frozen=True, eq=False)
class Footprint:
    amounts: Floats
    """[pool, amount]. ON_TIME and ON_TIME_TOKENS are the whole fleet's, in every row."""
    simulated: SimResult
    """The nearest simulated fleet, which lends its spread of sizes and batches."""
    fleets: tuple[Fleet, ...]
    is_job: bool
    is_overflow: bool
    """Its cheapest split is picked anew at each volume, which smooths away the steps of whole replicas."""
    is_interpolated: bool = False

    @staticmethod
    def of(result: CandidateResult, job: Job | None) -> "Footprint | None":
        """None unless the candidate has a fleet that passes."""
        usage = result.usage
        if usage is None or usage.failure:
            return None
        served = usage.served
        amounts = [
            (
                _needed(pool, result.sizing.needed_replicas, job),
                sum(size * hours for size, hours in pool.hours_at_size),
                0.0 if pool.hours_at_batch is None else pool.hours_at_batch.sum(),
                *(pool.requests, pool.input_tokens, pool.output_tokens, served.on_time, served.on_time_output_tokens),
            )
            for pool in usage.pools
        ]
        fleets = tuple(pool.candidate.fleet for pool in result.pools)
        is_overflow = bool(result.candidate.hybrid and result.candidate.hybrid.primary)
        return Footprint(np.array(amounts), without_timeline(usage), fleets, job is not None, is_overflow)

    @property
    def needed(self) -> float:
        """The replicas of its largest pool."""
        return float(self.amounts[:, NEEDED].max())

    def with_amounts(self, amounts: Floats) -> "Footprint":
        return replace(self, amounts=amounts, is_interpolated=True)

    def needing(self, factor: float) -> "Footprint":
        """The same work, on so many times the replicas."""
        amounts = self.amounts.copy()
        amounts[:, [NEEDED, REPLICA_HOURS]] *= factor
        return self.with_amounts(amounts)

    def priced(self, result: CandidateResult) -> CandidateResult:
        usage = self.simulated
        if self.is_interpolated:
            on_time, tokens = self.amounts[0, [ON_TIME, ON_TIME_TOKENS]].tolist()
            served = replace(usage.served, on_time=on_time, on_time_output_tokens=tokens)
            usage = SimResult(
                served=served, pools=tuple(map(self._pool, usage.pools, self.fleets, self.amounts.tolist()))
            )
        return result.using(usage)

    def _pool(self, like: PoolUsage, fleet: Fleet, amounts: list[float]) -> PoolUsage:
        needed, replica_hours, busy_hours, requests, input_tokens, output_tokens, *_ = amounts
        pool = replace(like, requests=requests, input_tokens=input_tokens, output_tokens=output_tokens)
        if not like.replicas:
            return pool
        replicas = fleet.replicas or max(math.ceil(needed), 1)
        if fleet.autoscale:
            replicas = min(max(replicas, fleet.autoscale.min), fleet.autoscale.max)
        size = replicas + like.spare_replicas
        sizes: tuple[tuple[int, float], ...] = ((size, HOURS_PER_MONTH),)
        if self.is_job:
            sizes = ((size, replica_hours / size),)
        elif fleet.autoscale:
            least_hours = (fleet.autoscale.min + like.spare_replicas) * HOURS_PER_MONTH
            sizes = tuple(_stretched(like.hours_at_size, max(replica_hours, least_hours), size))
        elif self.is_overflow and not fleet.replicas:
            least_hours = (1 + like.spare_replicas) * HOURS_PER_MONTH
            sizes = tuple(_stretched(sizes, max(replica_hours, least_hours), MAX_REPLICAS))
        batches = like.hours_at_batch
        if batches is not None and batches.any():
            batches = batches * min(busy_hours, sum(each * hours for each, hours in sizes)) / batches.sum()
        return replace(pool, replicas=replicas, hours_at_size=sizes, hours_at_batch=batches)


def unit_cost(fleet: CandidateResult | None, has_tokens: bool) -> float:
    """Infinite for a candidate that cannot win."""
    cost = fleet.unit_cost.value if fleet and fleet.unit_cost else None
    return math.inf if cost is None else cost


def without_timeline(usage: SimResult) -> SimResult:
    """It is then quicker to price."""
    pools = tuple(replace(pool, hourly_replicas=None, hourly_replicas_at_batch=None) for pool in usage.pools)
    return replace(usage, pools=pools, timeline=None)


def _needed(pool: PoolUsage, fractional: float | None, job: Job | None) -> float:
    """It rounds up to the pool's replicas. Halfway, where nothing says more, makes a search for the step bisect."""
    replicas = pool.replicas
    if job and replicas:
        run_hours = pool.hours_at_size[-1][1] / job.runs_per_month
        return min(max(replicas * run_hours / job.deadline_hours, (replicas - 1) * 1.001), replicas)
    if replicas == 1:
        load = pool.requests / SECONDS_PER_MONTH / (pool.saturation_rps or math.inf)
        return min(fractional or load * _HEADROOM, _MOST_OF_ONE)
    return fractional if fractional and replicas - 1 < fractional < replicas else max(replicas - 0.5, 0.0)


def _stretched(sizes: Sequence[tuple[int, float]], replica_hours: float, most: int) -> Iterator[tuple[int, float]]:
    """The same spread of sizes, scaled to so many replica-hours. A fractional size is its two neighbours in turn."""
    factor = replica_hours / sum(size * hours for size, hours in sizes)
    for size, hours in sizes:
        whole, part = divmod(min(size * factor, most), 1)
        yield int(whole), hours * (1 - part)
        if part > 1e-9:
            yield int(whole) + 1, hours * part
