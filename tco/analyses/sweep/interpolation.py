"""What a fleet uses between the values at which it was sized. Replicas stay fractional until they are priced."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tco.arrays import Floats
from tco.comparison.results import CandidateResult
from tco.scenario.fleet import Fleet
from tco.sim.result import PoolUsage, SimResult
from tco.units import HOURS_PER_MONTH

REPLICAS, REPLICA_HOURS, BUSY_HOURS, REQUESTS, INPUT_TOKENS, OUTPUT_TOKENS, REPEATED_TOKENS = range(7)
_SERVED = ("on_time", "on_time_input_tokens", "on_time_output_tokens")


@dataclass(frozen=True, eq=False)
class InterpolatedUsage:
    pools: Floats
    """[pool, amount]."""
    served: Floats
    like: CandidateResult
    """The nearest fleet that was sized, which lends its prices."""
    shapes: tuple[PoolUsage, ...]
    """For each pool, the nearest with replicas, which lends its spread of sizes and batches."""

    @staticmethod
    def of(result: CandidateResult) -> "InterpolatedUsage | None":
        """None unless the candidate has a fleet that passes."""
        if result.status != "ok" or result.usage is None:
            return None
        pools = [
            (*_amounts(usage), usage.input_tokens * pool.repeated_share)
            for pool, usage in zip(result.pools, result.usage.pools, strict=True)
        ]
        served = [getattr(result.usage.served, key) for key in _SERVED]
        return InterpolatedUsage(np.array(pools), np.array(served), result, result.usage.pools)

    def towards(self, other: "InterpolatedUsage", share: float) -> "InterpolatedUsage":
        """That share of the way to the other, in a straight line."""
        pools = self.pools + (other.pools - self.pools) * share
        served = self.served + (other.served - self.served) * share
        nearest, furthest = (self, other) if share <= 0.5 else (other, self)
        shapes = (near if near.replicas else far for near, far in zip(nearest.shapes, furthest.shapes, strict=True))
        return InterpolatedUsage(pools, served, nearest.like, tuple(shapes))

    def scaled(self, pools: Floats | float, served: Floats | float) -> "InterpolatedUsage":
        return replace(self, pools=self.pools * pools, served=self.served * served)

    def needing(self, factor: float) -> "InterpolatedUsage":
        """The same work, on so many times the replicas."""
        factors = np.ones_like(self.pools)
        factors[:, [REPLICAS, REPLICA_HOURS]] = factor
        return self.scaled(factors, 1.0)

    def whole(self) -> SimResult:
        """As a simulation would give it, on whole replicas."""
        like, fleets = self.like.usage, [pool.candidate.fleet for pool in self.like.pools]
        assert like, "only a fleet that passes is interpolated"
        hybrid = self.like.candidate.hybrid
        picks_its_split = bool(hybrid and hybrid.primary and not fleets[0].replicas)
        pools = (_pool(*each, picks_its_split) for each in zip(self.shapes, fleets, self.pools.tolist(), strict=True))
        served = replace(like.served, **dict(zip(_SERVED, self.served.tolist(), strict=True)))
        return SimResult(served=served, pools=tuple(pools))

    def priced(self) -> CandidateResult:
        shares = (self.pools[:, REPEATED_TOKENS] / np.maximum(self.pools[:, INPUT_TOKENS], 1e-9)).tolist()
        pools = (replace(pool, repeated_share=share) for pool, share in zip(self.like.pools, shares, strict=True))
        return replace(self.like, pools=tuple(pools)).using(self.whole())


def _amounts(pool: PoolUsage) -> tuple[float, ...]:
    """Where sizing gives no fraction, a pool is taken to have half a replica to spare."""
    needed = pool.needed_replicas
    replicas = needed if needed and math.ceil(needed) == pool.replicas else max(pool.replicas - 0.5, 0.0)
    busy_hours = 0.0 if pool.hours_at_batch is None else pool.hours_at_batch.sum()
    return (
        replicas,
        pool.replica_hours,
        busy_hours,
        pool.requests,
        pool.input_tokens,
        pool.output_tokens,
    )


def _pool(like: PoolUsage, fleet: Fleet, amounts: list[float], picks_its_split: bool) -> PoolUsage:
    """A hybrid that picks its cheapest split anew at each value has a bill with no steps, as an autoscaler has."""
    needed, replica_hours, busy_hours, requests, input_tokens, output_tokens, _ = amounts
    pool = replace(
        like,
        hourly_replicas=None,
        hourly_replicas_at_batch=None,
        requests=requests,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
    )
    if not like.replicas:
        return pool
    replicas = fleet.replicas or max(math.ceil(needed), 1)
    if fleet.autoscale:
        replicas = min(max(replicas, fleet.autoscale.min), fleet.autoscale.max)
    size = replicas + like.spare_replicas
    runs_all_month = math.isclose(sum(hours for each, hours in like.hours_at_size if each), HOURS_PER_MONTH)
    if fleet.autoscale or (picks_its_split and not fleet.replicas):
        fewest = (fleet.autoscale.min if fleet.autoscale else 1) + like.spare_replicas
        most = size if fleet.autoscale else size + 1
        sizes = tuple(_stretched(like.hours_at_size, max(replica_hours, fewest * HOURS_PER_MONTH), most))
    else:
        sizes = ((size, HOURS_PER_MONTH if runs_all_month else replica_hours / size),)
    batches = like.hours_at_batch
    if batches is not None and batches.any():
        batches = batches * min(busy_hours, _replica_hours(sizes)) / batches.sum()
    return replace(pool, replicas=replicas, hours_at_size=sizes, hours_at_batch=batches)


def _replica_hours(sizes: Sequence[tuple[int, float]]) -> float:
    return sum(size * hours for size, hours in sizes)


def _stretched(sizes: Sequence[tuple[int, float]], replica_hours: float, most: int) -> Iterator[tuple[int, float]]:
    """The same spread of sizes, scaled to so many replica-hours. A fractional size is its two neighbours in turn."""
    factor = replica_hours / _replica_hours(sizes)
    for size, hours in sizes:
        whole, part = divmod(min(size * factor, most), 1)
        yield int(whole), hours * (1 - part)
        if part > 1e-9:
            yield int(whole) + 1, hours * part
