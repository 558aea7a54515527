"""Several candidates along one axis. All that a sweep simulates is asked for here."""

import math
from collections.abc import Iterable, Mapping, Sequence

from tco.analyses.sweep.axis import Axis, volume_axis
from tco.analyses.sweep.curve import FleetCurve
from tco.analyses.sweep.intervals import middle, rounded
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison
from tco.scenario.changes import with_changes
from tco.scenario.model import Scenario
from tco.scenario.targets import QualityGate
from tco.sizing.task import Method

_EDGE_HALVINGS = 4


def rivals(comparison: Comparison) -> list[CandidateResult]:
    """Those that could win under some traffic or SLO, as ranked today: they have a price, and pass the quality gate."""
    return [
        result
        for result in comparison.ranked
        if result.status != "fails_quality" and all(pool.candidate.has_price for pool in result.pools)
    ]


def cheapest(costs: Mapping[str, float]) -> str | None:
    """The first of equals."""
    name = min(costs, key=lambda each: float(f"{costs[each]:.12g}"), default=None)
    return name if name is not None and costs[name] < math.inf else None


def grid(low: float, anchor: float, high: float, step: float) -> list[float]:
    """The two ends, and between them the anchor times the whole powers of the step."""
    powers = range(math.ceil(math.log(low / anchor, step) + 0.2), math.floor(math.log(high / anchor, step) - 0.2) + 1)
    return sorted({low, high, *(rounded(anchor * step**power) if power else anchor for power in powers)})


class Sweep:
    def __init__(
        self, planner: Planner, comparison: Comparison, axis: Axis, results: Sequence[CandidateResult]
    ) -> None:
        self.axis, self._planner, self._comparison = axis, planner, comparison
        self.curves = {result.name: FleetCurve(result, axis.scales_everything) for result in results}
        if axis.now is not None:
            for curve in self.curves.values():
                curve.add(axis.now, curve.today, is_rough=False)

    def take_in(self, others: Iterable[Comparison]) -> None:
        """The same scenario at other volumes, where that is the axis."""
        for other in others if self.axis.scales_everything and self.axis.now else ():
            times = (volume_axis(other).now or 0.0) / (volume_axis(self._comparison).now or 1.0)
            for name, curve in self.curves.items():
                curve.add(times * (self.axis.now or 0.0), other.named(name), is_rough=False)

    def size(self, wanted: Iterable[tuple[str, float]], is_rough: bool = False) -> None:
        """Each candidate at its value: as `compare` would, or on a small sample."""
        new = [
            (name, at)
            for name, at in dict.fromkeys(wanted)
            if (point := self.curves[name].point_at(at)) is None or point.is_rough > is_rough
        ]
        method: Method = "rough" if is_rough or self._comparison.method == "rough" else "quick"
        fleets = self._planner.fleets([self._scenario(name, at) for name, at in new], method)
        for (name, at), by_name in zip(new, fleets, strict=True):
            self.curves[name].add(at, by_name[name], is_rough)

    def size_grid(self, values: Sequence[float]) -> None:
        """Roughly, from the plan's own volume outwards, and only while a further volume could tell something new."""
        now = self.axis.now or 0.0
        if not self.axis.is_volume:
            self.size(((name, at) for name in self.curves for at in values), is_rough=True)
        for at in sorted(values, key=lambda each: abs(math.log(each / now))) if self.axis.is_volume else ():
            is_end = at == (min if at < now else max)(values)
            self.size(((name, at) for name, curve in self.curves.items() if curve.wants(at, is_end)), is_rough=True)
        for _ in range(_EDGE_HALVINGS):
            edges = [(name, edge) for name, curve in self.curves.items() for edge in curve.edges()]
            self.size(((name, middle(low, high)) for name, (low, high) in edges if high > 1.05 * low), is_rough=True)

    def costs(self, at: float, names: Sequence[str]) -> dict[str, float]:
        """For each useful unit, as far as is known."""
        return {name: self.curves[name].cost(at) for name in names}

    def likely_winner(self, at: float, names: Sequence[str]) -> str | None:
        return cheapest(self.costs(at, names))

    def confirm_winner(self, at: float, names: Sequence[str], named: Iterable[str | None] = ()) -> str | None:
        """The one that `compare` names.

        Those that a sentence names are sized in full. So are the others, the likeliest first, while they could win.
        """
        self.size((name, at) for name in named if name)
        while True:
            bounds = {name: self.curves[name].cost_bounds(at) for name in names}
            to_beat = min(high for _, high in bounds.values())
            contenders = [name for name, (low, _) in bounds.items() if low <= to_beat and low < math.inf]
            unsure = [name for name in contenders if bounds[name][0] < bounds[name][1]]
            if not unsure or (len(contenders) == 1 and to_beat < math.inf):
                return self.likely_winner(at, names)
            self.size([(min(unsure, key=bounds.__getitem__), at)])

    def _scenario(self, name: str, at: float) -> Scenario:
        """The candidate and its pools alone. It has passed the quality gate already, which may name another."""
        scenario, result = self._comparison.scenario, self.curves[name].today
        pools = [pool.candidate.model_copy(update={"pool_only": True}) for pool in result.pools]
        kept = {
            "candidates": (result.candidate, *(pools if result.candidate.hybrid else ())),
            "quality": QualityGate(metric=scenario.quality.metric),
            "ranges": {},
        }
        return with_changes(scenario.model_copy(update=kept), self.axis.changes(at), f"{self.axis.key} = {at:g}")
