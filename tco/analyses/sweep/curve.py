"""One candidate along one axis: the fleets that were sized, and what follows for the values between them."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

from tco.analyses.sweep.interpolation import REPLICAS, InterpolatedUsage
from tco.analyses.sweep.intervals import GRID_STEP, middle
from tco.comparison.results import CandidateResult

REPLICAS_ERROR, COST_ERROR = 0.1, 0.03
"""How far interpolation may be out: in the replicas needed, and in the cost of a given fleet.
benchmarks/sweeps.py counts how often `compare` lies within them."""
_NEAR = 1.1
_PROPORTIONAL_REPLICAS = 30
"""A pool of this size has little left to gain from pooling, so it grows in a straight line."""


@dataclass(frozen=True, eq=False)
class SizedPoint:
    at: float
    result: CandidateResult
    usage: InterpolatedUsage | None
    """None where the candidate does not pass."""
    is_rough: bool
    """Otherwise it has the fleet that `compare` picks."""


class FleetCurve:
    """Nothing here simulates."""

    def __init__(self, today: CandidateResult, scales_with_it: bool) -> None:
        self.today, self._scales = today, scales_with_it
        self.points: list[SizedPoint] = []
        self._costs: dict[tuple[float, SizedPoint, SizedPoint], float] = {}

    def add(self, at: float, result: CandidateResult, is_rough: bool) -> None:
        """A rough point beside a full one would add only its noise, so it goes."""
        new = SizedPoint(at, result, InterpolatedUsage.of(result), is_rough)

        def stays(old: SizedPoint) -> bool:
            is_noise = old.is_rough and not is_rough and _is_near(old.at, at) and bool(old.usage) == bool(new.usage)
            return old.at != at and not is_noise

        self.points = sorted([*filter(stays, self.points), new], key=lambda point: point.at)

    def point_at(self, at: float) -> SizedPoint | None:
        return next((point for point in self._around(at) if point.at == at), None) if self.points else None

    def wants(self, volume: float, is_end: bool) -> bool:
        """Not above a volume at which it fails, nor between two that are within a step of the grid.

        Below a half-idle replica, and above one large pool, only the end tells anything new.
        """
        lowest, highest = self.points[0], self.points[-1]
        if volume < lowest.at:
            return is_end or lowest.usage is None or lowest.usage.pools[:, REPLICAS].max() > 0.5
        if volume <= highest.at:
            below, above = self._around(volume)
            return above.at > below.at * GRID_STEP
        pools = highest.usage.pools if highest.usage else None
        return pools is not None and (is_end or len(pools) > 1 or pools[0, REPLICAS] < _PROPORTIONAL_REPLICAS)

    def edges(self) -> list[tuple[float, float]]:
        """The neighbouring points between which it starts or stops passing."""
        return [(one.at, other.at) for one, other in pairwise(self.points) if bool(one.usage) != bool(other.usage)]

    def usage(self, at: float) -> InterpolatedUsage | None:
        """Between a point that passes and one that fails, the nearer decides."""
        below, above = self._around(at)
        if below is not above and below.usage and above.usage:
            return below.usage.towards(above.usage, (at - below.at) / (above.at - below.at))
        return self._carried(below if at <= middle(below.at, above.at) else above, at)

    def fleet(self, at: float) -> CandidateResult | None:
        """None where it does not pass."""
        if point := self.point_at(at):
            return point.result if point.usage else None
        fleet = usage.priced() if (usage := self.usage(at)) else None
        return fleet if fleet and fleet.status == "ok" else None

    def next_sized(self, at: float) -> CandidateResult:
        """At that value or the next above, whether or not it passes."""
        return self._around(at)[1].result

    def cost(self, at: float) -> float:
        key = (at, *self._around(at))
        if key not in self._costs:
            self._costs[key] = unit_cost(self.fleet(at))
        return self._costs[key]

    def cost_bounds(self, at: float) -> tuple[float, float]:
        """What `compare` could find here. Near the edge of where it passes, it could pass or fail."""
        if (point := self.point_at(at)) and not point.is_rough:
            return self.cost(at), self.cost(at)
        near = [*self._around(at), *(point for point in self.points if _is_near(point.at, at, _NEAR**2))]
        usage = self.usage(at) or next((self._carried(point, at) for point in near if point.usage), None)
        if usage is None:
            return math.inf, math.inf
        low, high = (unit_cost(usage.needing(1 + side * REPLICAS_ERROR).priced()) for side in (-1, 1))
        return low * (1 - COST_ERROR), high * (1 + COST_ERROR) if all(point.usage for point in near) else math.inf

    def _around(self, at: float) -> tuple[SizedPoint, SizedPoint]:
        """The same point twice when it is at that value, or is the last one on the way there."""
        index = bisect_left(self.points, at, key=lambda point: point.at)
        above = self.points[min(index, len(self.points) - 1)]
        return (above if above.at <= at else self.points[max(index - 1, 0)]), above

    def _carried(self, point: SizedPoint, at: float) -> InterpolatedUsage | None:
        """With no passing point on the other side, everything grows with the whole volume, or else is held."""
        return point.usage.scaled(at / point.at, at / point.at) if point.usage and self._scales else point.usage


def unit_cost(result: CandidateResult | None) -> float:
    """Infinite for a candidate that cannot win."""
    return result.unit_cost.value if result and result.status == "ok" and result.unit_cost else math.inf


def _is_near(one: float, other: float, factor: float = _NEAR) -> bool:
    return one / factor <= other <= one * factor
