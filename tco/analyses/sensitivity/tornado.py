"""Each input moved alone: what the candidates cost at its two ends, and the nearest values that change the winner."""

import math
from collections.abc import Iterator, Mapping, Sequence

from tco.analyses.answers import Sensitivity, Swing, Tornado, for_model
from tco.analyses.sensitivity.chances import DRAWS, chances
from tco.analyses.sensitivity.growth import GrowthSweep
from tco.analyses.sensitivity.inputs import GROWTH, Varied, varied_inputs
from tco.analyses.sensitivity.prices import Price
from tco.analyses.sensitivity.swings import estimated_swing, price_swing, simulated_swing, size_for_a_swing
from tco.analyses.sweep.axis import Axis
from tco.analyses.sweep.curve import unit_cost
from tco.analyses.sweep.sweep import Sweep, rivals
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison, Ranking
from tco.finding import Finding


def sensitivity(
    planner: Planner, comparison: Comparison, may_estimate: bool = False, other_volumes: Sequence[Comparison] = ()
) -> Sensitivity:
    """An estimate takes the inputs that change the simulation from a small sample, which only fixed fleets allow."""
    varied = varied_inputs(comparison)
    inputs = [each for each in varied if each.input.key != GROWTH]
    growth = next((GrowthSweep(planner, comparison, each) for each in varied if each.input.key == GROWTH), None)
    rankings = [ranking for ranking in comparison.rankings if ranking.winner]
    results = [each for each in rivals(comparison) if any(each.name in ranking.names for ranking in rankings)]
    confirms = not may_estimate or not all(map(_is_fixed, results))
    in_full = [str(ranking.winner) for ranking in rankings if confirms]
    sweeps = {}
    for each in inputs:
        if isinstance(each.input, Axis):
            sweep = sweeps[each.input.key] = Sweep(planner, comparison, each.input, results)
            sweep.take_in(other_volumes)
            size_for_a_swing(sweep, each, in_full)
    return Sensitivity(
        comparison=comparison,
        tornadoes=tuple(_tornado(comparison, each, inputs, sweeps, growth, confirms) for each in rankings),
        draws=DRAWS if any(each.is_stated for each in inputs) else 0,
        notices=() if confirms or not rankings else (Finding("swings_estimated"),),
    )


def _is_fixed(result: CandidateResult) -> bool:
    return not (result.candidate.hybrid or result.candidate.fleet.autoscale)


def _tornado(
    comparison: Comparison,
    ranking: Ranking,
    inputs: Sequence[Varied],
    sweeps: Mapping[str, Sweep],
    growth: GrowthSweep | None,
    confirms: bool,
) -> Tornado:
    results = [each for each in rivals(comparison) if each.name in ranking.names]
    winner, names = str(ranking.winner), [result.name for result in results]
    cost, swings = unit_cost(comparison.named(winner)), []
    for each in inputs:
        if not isinstance(price := each.input, Price):
            swings.append((simulated_swing if confirms else estimated_swing)(sweeps[each.input.key], each, names))
        elif each.is_stated or any(result.status == "ok" and price.concerns(result) for result in results):
            swings.append(price_swing(comparison.scenario, results, price, each))
    swings.sort(key=lambda swing: (-_width(swing, winner, cost), not (swing.flip_below or swing.flip_above)))
    stated = [each for each in inputs if each.is_stated]
    shares = chances(comparison.scenario, results, stated, sweeps) if stated else {}
    by_name = {name: shares[name] for name in names if shares}
    plan_winner, growth_swing = growth.swing(ranking) if growth else (None, None)
    findings = [
        Finding("cheapest_today", winner=winner, cost=cost, currency=comparison.scenario.currency, unit=comparison.unit)
    ]
    findings += _unseating(winner, swings)
    if any(by_name.values()):
        findings.append(Finding("chances_of_being_cheapest", chances=tuple(by_name.items())))
    if growth_swing:
        findings.append(Finding("growth_and_the_plan", winner=plan_winner, swing=growth_swing))
    return Tornado(
        model=ranking.model,
        winner=winner,
        unit_cost=cost,
        swings=tuple(swings),
        chances=by_name,
        chance_of_none=shares.get(None, 0.0),
        growth=growth_swing,
        plan_winner=plan_winner,
        findings=tuple(for_model(ranking.model, findings)),
    )


def _unseating(winner: str, swings: Sequence[Swing]) -> Iterator[Finding]:
    within = [
        (swing, flip)
        for swing in swings
        for flip in (swing.flip_below, swing.flip_above)
        if flip and swing.low.value <= flip.value <= swing.high.value
    ]
    if within:
        swing, flip = min(within, key=lambda pair: abs(pair[1].value / pair[0].now - 1) if pair[0].now else 1.0)
        yield Finding("smallest_unseating_change", swing=swing, flip=flip)
    elif all(end.winner == winner for swing in swings for end in (swing.low, swing.high)):
        yield Finding("nothing_unseats_it")


def _width(swing: Swing, winner: str, today: float) -> float:
    """An end at which the winner fails counts as the widest."""
    ends = (end.unit_costs[winner] for end in (swing.low, swing.high))
    costs = [today, *(math.inf if cost is None else cost for cost in ends)]
    return round(max(costs) - min(costs), 12)
