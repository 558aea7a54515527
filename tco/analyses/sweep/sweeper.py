"""Every candidate along one axis. It simulates one candidate at a time, and only where the answer is in doubt."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tco.analyses.sweep.axis import MOST_REQUESTS_PER_DAY, Axis
from tco.analyses.sweep.budget import Budget, work_of
from tco.analyses.sweep.footprint import NEEDED
from tco.analyses.sweep.response import Response, middle
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison
from tco.finding import Finding, Notice
from tco.scenario.changes import with_changes
from tco.scenario.model import Scenario
from tco.scenario.targets import QualityGate
from tco.sizing.task import Method
from tco.traffic.presets import weekly_profile
from tco.units import SECONDS_PER_DAY
from tco.wording import amount

_LIGHT_LOAD = 0.4
"""Below this share of one replica, a fixed fleet's bill hardly changes."""
_LEAST_STEP = 1.5
_FEW_PRIMARY_SIZES = 3
_PRIMARY_FACTORS = (0.85, 1.0, 1.15)
_ENOUGH_OVERFLOWING, _OVERFLOW_REACH = 2.5, 1.5
"""An overflow to a second pool of replicas grows very slow to simulate. Rough runs end at so many replicas, and firm
ones at so many times the scenario's volume."""
_MOST_SIMULATED = 20_000
"""Replicas. A larger fleet is taken to grow with the volume."""
_LONG_WEEK_PER_DAY = 200_000
_EDGE_WIDTH = 1.15
_NOTABLE_DOUBT = 1.1


def rivals(comparison: Comparison) -> list[CandidateResult]:
    """Those that could win under some traffic or SLO: they have a price, and pass the quality gate."""
    return [
        result
        for result in comparison.candidates
        if result.status != "fails_quality" and all(pool.candidate.has_price for pool in result.pools)
    ]


def cheapest(costs: Mapping[str, float]) -> str | None:
    """The first of equals, as in a ranking."""
    name = min(costs, key=costs.__getitem__, default=None)
    return name if name is not None and costs[name] < math.inf else None


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


class Sweeper:
    def __init__(
        self,
        planner: Planner,
        comparison: Comparison,
        axis: Axis,
        results: Sequence[CandidateResult],
        budget: Budget | None = None,
    ) -> None:
        self.axis = axis
        self.responses = {result.name: Response(result, comparison, axis) for result in results}
        self._budget = budget or Budget(comparison)
        self._planner, self._comparison = planner, comparison

    def run(self, wanted: Sequence[tuple[Response, float]], method: Method = "rough") -> None:
        wanted = [
            (response, at)
            for response, at in dict.fromkeys(wanted)
            if not ((run := response.run_at(at)) and (run.is_firm or method == "rough"))
        ]
        tried = [list(self._scenarios(response, at, method)) for response, at in wanted]
        comparisons = iter(self._planner.compare_many([scenario for each in tried for scenario in each], method))
        for (response, at), scenarios in zip(wanted, tried, strict=True):
            results = [next(comparisons).named(response.name) for _ in scenarios]
            work = sum(work_of(result.sizing) for result in results)
            response.add(at, min(results, key=_cost_if_ok), is_firm=method != "rough", work=work)
            for result in results:
                self._budget.pay_for(result.sizing)

    def correct_rough_runs(self) -> None:
        """An input that does not bind then changes no fleet. Every axis shares the one further run that this takes."""
        searched = [response for response in self.responses.values() if response.is_searched]
        scenarios = [_shortened(self._alone(response.result)) for response in searched]
        for response, comparison in zip(searched, self._planner.compare_many(scenarios, "rough"), strict=True):
            response.correct_by(rough := comparison.named(response.name))
            self._budget.pay_for(rough.sizing)

    def run_all(self, values: Sequence[float]) -> None:
        self.run([(response, at) for response in self.responses.values() for at in values])

    def cover(self, low: float, high: float, step: float, enough_replicas: float) -> None:
        """Walks a volume axis outwards in steps of this factor. From `enough_replicas`, it leaps to the end."""
        while wanted := [
            (response, at)
            for response in self.responses.values()
            for at in _next_volumes(response, low, min(high, MOST_REQUESTS_PER_DAY), step, enough_replicas)
            if not response.is_slow or at < response.runs[0].at or self.affords(response, at, "rough")
        ]:
            self.run(wanted)
        self.narrow_edges()

    def narrow_edges(self, width: float = _EDGE_WIDTH, rounds: int = 5) -> None:
        """Bisects where a candidate starts or stops passing. That is too slow for an autoscaler at its cap."""
        quick = [each for each in self.responses.values() if not (each.is_autoscaled and self.axis.is_volume)]
        for _ in range(rounds):
            edges = [(response, *edge) for response in quick for edge in response.edges()]
            self.run([(response, middle(low, high)) for response, low, high in edges if high > low * width])

    def costs(self, at: float, names: Sequence[str]) -> dict[str, float]:
        return {name: self.responses[name].cost(at) for name in names}

    def likely_winner(self, at: float, names: Sequence[str]) -> str | None:
        return cheapest(self.costs(at, names))

    def affords(self, response: Response, at: float, method: Method = "quick") -> bool:
        is_firm, is_far = method != "rough", self.axis.is_volume and at > (self.axis.now or 0) * _OVERFLOW_REACH
        if is_firm and is_far and response.overflows_to_replicas and response.needed_at(at) > 1:
            return False
        return response.work_at(at, is_firm) <= max(self._budget.left, 0)

    def extended(self, high: float) -> Iterator[Finding]:
        """For the fleets that pass far above the last volume that was simulated."""
        for name, response in self.responses.items():
            last = response.runs[-1]
            if response.is_slow and high > last.at * _LEAST_STEP and response.footprint(last.at * _LEAST_STEP):
                yield Notice(
                    "cost_extended",
                    f"{name}: It is slow to simulate, so above {amount(last.at)} requests a day its fleet is taken to "
                    "grow with the volume. That leaves out gains from pooling. Run tco compare at such a volume.",
                )

    def settle(self, at: float, names: Sequence[str], method: Method = "quick") -> bool:
        """Simulates the candidates whose cost is in enough doubt to change the winner. False when that is too slow."""
        tried: set[str] = set()
        while True:
            bounds = {name: self.responses[name].cost_bounds(at) for name in names}
            to_beat = min(high for _, high in bounds.values())
            running = [name for name, (low, _) in bounds.items() if low <= to_beat and low < math.inf]
            doubtful = [name for name in running if bounds[name][0] < bounds[name][1] and name not in tried]
            if not doubtful or (len(running) == 1 and to_beat < math.inf):
                return True
            response = self.responses[max(doubtful, key=lambda each: bounds[each][1] - bounds[each][0])]
            if not self.affords(response, at, method):
                return False
            tried.add(response.name)
            self.run([(response, at)], method)

    def pin(self, at: float, name: str) -> None:
        """Sizes one candidate in full where a replica more or less would show in its cost."""
        response = self.responses[name]
        low, high = response.cost_bounds(at)
        if high > low * _NOTABLE_DOUBT and self.affords(response, at):
            self.run([(response, at)], "quick")

    def _scenarios(self, response: Response, at: float, method: Method) -> Iterator[Scenario]:
        """Trying every size of an overflow's primary is slow, so a rough run tries those near the likely best."""
        changes, origin = self.axis.changes(at), f"{self.axis.key} = {at:g}"
        scenario, hybrid = with_changes(self._alone(response.result), changes, origin), response.result.candidate.hybrid
        scenario = _shortened(scenario) if method == "rough" else scenario
        is_free = hybrid and hybrid.primary and not response.is_capped and self.axis.is_volume and method == "rough"
        likely = response.footprint(at) if is_free else None
        if not (hybrid and likely) or likely.amounts[0, NEEDED] < _FEW_PRIMARY_SIZES:
            yield scenario
            return
        for replicas in sorted({math.ceil(likely.amounts[0, NEEDED] * factor) for factor in _PRIMARY_FACTORS}):
            yield with_changes(scenario, {f"candidate.{hybrid.primary}.fleet.replicas": replicas}, origin)

    def _alone(self, result: CandidateResult) -> Scenario:
        """The candidate and its pools. It has passed the quality gate already, which may name another."""
        scenario = self._comparison.scenario
        pools = [pool.candidate.model_copy(update={"pool_only": True}) for pool in result.pools]
        kept = {
            "candidates": (result.candidate, *(pools if result.candidate.hybrid else ())),
            "quality": QualityGate(metric=scenario.quality.metric),
            "ranges": {},
        }
        return scenario.model_copy(update=kept)


def _shortened(scenario: Scenario) -> Scenario:
    """An autoscaler is simulated request by request, so a busy week becomes one day with the same spread of hours."""
    traffic = scenario.traffic
    per_day = traffic.requests_per_day or (traffic.rate_rps or 0) * SECONDS_PER_DAY
    is_autoscaled = any(candidate.fleet.autoscale for candidate in scenario.candidates)
    if not is_autoscaled or per_day < _LONG_WEEK_PER_DAY or traffic.duration_s or traffic.events:
        return scenario
    week = weekly_profile(traffic.profile)
    ranks = week[:24].argsort().argsort()
    day = np.sort(week).reshape(24, -1).mean(axis=1)[ranks]
    return with_changes(scenario, {"traffic.profile": day.tolist(), "traffic.duration_s": SECONDS_PER_DAY})


def _cost_if_ok(result: CandidateResult) -> float:
    return result.unit_cost.value if result.status == "ok" and result.unit_cost else math.inf


def _next_volumes(response: Response, low: float, high: float, step: float, enough: float) -> Iterator[float]:
    first, last = response.runs[0], response.runs[-1]
    if response.result.sizing.unreachable or not any(pool.curve for pool in response.result.pools):
        return
    if first.at > low:
        needed = first.footprint.needed if first.footprint else math.nan
        factor = math.inf if needed < _LIGHT_LOAD else max(step, needed / enough)
        yield max(rounded(first.at / factor), low)
    high = min(high, rounded(response.saturates_at)) if response.is_autoscaled else high
    if last.at >= high or not last.footprint:
        return
    needed = last.footprint.needed
    if response.overflows_to_replicas and needed >= _ENOUGH_OVERFLOWING:
        return
    if needed < enough or response.is_capped:
        factor = max(step, min(_LIGHT_LOAD / max(needed, 1e-9), 1000))
        yield min(rounded(min(last.at * factor, max(response.saturates_at, last.at * _LEAST_STEP))), high)
    elif high > last.at * _LEAST_STEP and needed * high / last.at < _MOST_SIMULATED:
        yield high
