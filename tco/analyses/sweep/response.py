"""One candidate along one axis: the fleets that were simulated, and what follows for the values between them."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import pairwise

from tco.analyses.sweep.axis import Axis
from tco.analyses.sweep.budget import work_of
from tco.analyses.sweep.footprint import NEEDED, REPLICA_HOURS, Footprint, unit_cost
from tco.comparison.results import CandidateResult, Comparison

_SAME_PLACE = 1.1
"""A rough run this near a firm one adds only noise."""
_ROUGH_DOUBT, _NEAR_DOUBT, _DOUBT_PER_E_FOLD = 0.03, 0.06, 0.15
"""How far the replicas needed may be out: in a rough run, just beside any run, and further from it."""
_POOLING_GAIN = 1.15
"""An autoscaler is taken to fail this far past what its most replicas serve one by one. A run there is very slow."""
_LARGEST_ROUGH_ERROR = 0.3
_FIRM_OVER_ROUGH = 4.0
_COST_DOUBT = 0.25
"""Attainment and energy move a cost too, by up to this share of that doubt."""


@dataclass(frozen=True, eq=False)
class Run:
    at: float
    footprint: Footprint | None
    """None where the candidate does not pass."""
    is_firm: bool
    """It has the fleet that `compare` picks."""
    work: float


class Response:
    def __init__(self, result: CandidateResult, comparison: Comparison, axis: Axis) -> None:
        self.result, self.name, self.axis = result, result.name, axis
        self.runs: list[Run] = []
        self._comparison = comparison
        self._rough_error = 1.0
        self._costs: dict[tuple[float, Run, Run], float] = {}
        if axis.now is not None:
            self.add(axis.now, result, is_firm=comparison.method != "rough", work=work_of(result.sizing))

    @property
    def is_capped(self) -> bool:
        """Whether more traffic could find it unable to grow."""
        candidates = [pool.candidate for pool in self.result.pools]
        return any(
            each.fleet.stated("replicas", "autoscale") or (each.own and each.own.servers_available)
            for each in candidates
        )

    @property
    def saturates_at(self) -> float:
        """The volume that a capped pool could only just serve in the busy hour. Far beyond it, runs are slow."""
        pool, *others = self.result.pools
        if others or not (self.is_capped and pool.usage and pool.usage.saturation_rps and self.axis.now):
            return math.inf
        fleet, own = pool.candidate.fleet, pool.candidate.own
        slots = own.servers_available * own.replicas_per_server if own and own.servers_available else math.inf
        most = min(fleet.replicas or (fleet.autoscale.max if fleet.autoscale else math.inf), slots)
        each_rps = (self.result.sizing.capacity_rps if fleet.autoscale else None) or pool.usage.saturation_rps
        return self.axis.now * most * each_rps / self._comparison.demand.busy_hour_rps

    @property
    def is_autoscaled(self) -> bool:
        return any(pool.candidate.fleet.autoscale for pool in self.result.pools)

    @property
    def overflows_to_replicas(self) -> bool:
        hybrid = self.result.candidate.hybrid
        return bool(hybrid and hybrid.primary) and all(pool.curve for pool in self.result.pools)

    @property
    def is_slow(self) -> bool:
        """Whether the work of a run grows with the volume."""
        return self.is_autoscaled or self.overflows_to_replicas

    def work_at(self, at: float, is_firm: bool) -> float:
        """About how many requests a run would simulate."""
        alike = [run for run in self.runs if run.is_firm == is_firm]
        nearest = min(alike or self.runs, key=lambda run: abs(run.at - at) / (run.at + at or 1))
        growth = max(at / nearest.at, 1 / _FIRM_OVER_ROUGH) if self.is_slow and self.axis.is_volume else 1.0
        return nearest.work * growth * _FIRM_OVER_ROUGH ** (is_firm - nearest.is_firm)

    def add(self, at: float, result: CandidateResult, is_firm: bool, work: float) -> None:
        footprint = Footprint.of(result, self._comparison.scenario.job)
        if footprint:  # The run may have stated a size that the scenario leaves free.
            footprint = replace(footprint, fleets=tuple(pool.candidate.fleet for pool in self.result.pools))
        if footprint and not is_firm and self._rough_error != 1 and footprint.needed > 1:
            footprint = footprint.needing(1 / self._rough_error)
        run = Run(at, footprint, is_firm, work)
        kept = [each for each in self.runs if each.at != at and not (is_firm and _is_noise(each, run))]
        self.runs = sorted([*kept, run], key=lambda each: each.at)

    @property
    def is_searched(self) -> bool:
        """Whether it is one pool of several replicas, whose size a rough run could miss."""
        is_sized = self.result.sizing.needed_replicas is not None or self.is_autoscaled
        return is_sized and len(self.result.pools) == 1 and (self.result.replicas or 0) > 1

    def correct_by(self, rough: CandidateResult) -> None:
        """Rough runs share their random traffic, so they err as this one does at the scenario's own value."""
        firm, sampled = (Footprint.of(each, None) for each in (self.result, rough))
        if firm and sampled:
            amount = REPLICA_HOURS if self.is_autoscaled else NEEDED
            error = float(sampled.amounts[0, amount] / firm.amounts[0, amount])
            self._rough_error = error if abs(error - 1) < _LARGEST_ROUGH_ERROR else 1.0

    def run_at(self, at: float) -> Run | None:
        return next((run for run in self.runs if run.at == at), None)

    def edges(self) -> list[tuple[float, float]]:
        """The neighbouring runs between which it starts or stops passing."""
        return [
            (one.at, other.at) for one, other in pairwise(self.runs) if bool(one.footprint) != bool(other.footprint)
        ]

    def footprint(self, at: float) -> Footprint | None:
        """Between a run that passes and one that fails, the nearer decides."""
        if self.is_autoscaled and self.axis.is_volume and at > max(self.runs[-1].at, self.saturates_at) * _POOLING_GAIN:
            return None
        below, above = self._around(at)
        nearest = below if at <= middle(below.at, above.at) else above
        if nearest.at == at or nearest.footprint is None:
            return nearest.footprint
        if below is above or not (below.footprint and above.footprint):
            return self._beyond(nearest, at)
        first, rise, pressure = (
            below.footprint.amounts,
            above.footprint.amounts - below.footprint.amounts,
            self.axis.pressure,
        )
        amounts = first + rise * (at - below.at) / (above.at - below.at)
        share = (pressure(at) - pressure(below.at)) / (pressure(above.at) - pressure(below.at))
        amounts[:, NEEDED] = first[:, NEEDED] + rise[:, NEEDED] * min(max(share, 0.0), 1.0)
        return nearest.footprint.with_amounts(amounts)

    def needed_at(self, at: float) -> float:
        footprint = self.footprint(at)
        return footprint.needed if footprint else math.inf

    def fleet(self, at: float) -> CandidateResult | None:
        return self.priced(self.footprint(at))

    def priced(self, footprint: Footprint | None) -> CandidateResult | None:
        return footprint.priced(self.result) if footprint else None

    def cost(self, at: float) -> float:
        """Per useful unit, and infinite where it does not pass."""
        key = (at, *self._around(at))
        if key not in self._costs:
            self._costs[key] = self._cost_of(self.footprint(at))
        return self._costs[key]

    def cost_bounds(self, at: float) -> tuple[float, float]:
        """What a firm run here could show."""
        around = self._around(at)
        nearest = min(around, key=lambda run: _distance(run.at, at))
        passing = next((run for run in (nearest, *around) if run.footprint), None)
        if passing is None or (nearest.at == at and nearest.is_firm):
            return self.cost(at), self.cost(at)
        doubt = _ROUGH_DOUBT if nearest.at == at else _NEAR_DOUBT + _DOUBT_PER_E_FOLD * _distance(nearest.at, at)
        footprint = self.footprint(at) or self._beyond(passing, at)
        doubt *= footprint.needed > 0
        low, high = (self._cost_of(footprint.needing(factor)) for factor in (1 - doubt, 1 + doubt))
        is_unexplored = self.is_capped and self.axis.is_volume and at > self.runs[-1].at
        may_fail = is_unexplored or not all(run.footprint for run in around)
        return low * (1 - _COST_DOUBT * doubt), math.inf if may_fail else high * (1 + _COST_DOUBT * doubt)

    def _cost_of(self, footprint: Footprint | None) -> float:
        return unit_cost(self.priced(footprint), self._comparison.has_tokens)

    def _around(self, at: float) -> tuple[Run, Run]:
        """The same run twice when it is at that value, or is the last one on the way there."""
        index = bisect_left(self.runs, at, key=lambda run: run.at)
        above = self.runs[min(index, len(self.runs) - 1)]
        return (above if above.at <= at else self.runs[max(index - 1, 0)]), above

    def _beyond(self, run: Run, at: float) -> Footprint:
        """Everything grows with the volume. Along any other axis it is held."""
        assert run.footprint, "only a fleet that passes is carried on"
        amounts = run.footprint.amounts.copy()
        if self.axis.is_volume:
            amounts *= at / run.at
            amounts[:, NEEDED] = run.footprint.amounts[:, NEEDED] * self.axis.pressure(at) / self.axis.pressure(run.at)
        return run.footprint.with_amounts(amounts)


def middle(low: float, high: float) -> float:
    return math.sqrt(low * high) if low > 0 else high / 2


def _distance(one: float, other: float) -> float:
    """In factors of e, up to one and a half."""
    if one == other:
        return 0.0
    return min(abs(math.log(one / other)), 1.5) if one and other else 1.0


def _is_noise(run: Run, beside: Run) -> bool:
    is_near = _distance(run.at, beside.at) < math.log(_SAME_PLACE)
    return is_near and not run.is_firm and bool(run.footprint) == bool(beside.footprint)
