"""Each input moved alone: what the candidates cost at its two ends, and the nearest values that change the winner."""

import math
from collections.abc import Iterator, Mapping, Sequence

from tco.analyses.answers import Sensitivity, Swing, Tornado, for_model
from tco.analyses.sensitivity.chances import DRAWS, chances
from tco.analyses.sensitivity.growth import GrowthSweep
from tco.analyses.sensitivity.inputs import GROWTH, Varied, varied_inputs
from tco.analyses.sensitivity.prices import Price
from tco.analyses.sensitivity.swings import price_swing, simulated_swing, swept
from tco.analyses.sweep.axis import Axis
from tco.analyses.sweep.curve import unit_cost
from tco.analyses.sweep.sweep import Sweep, rivals
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison, Ranking
from tco.finding import Finding


def sensitivity(planner: Planner, comparison: Comparison) -> Sensitivity:
    varied = varied_inputs(comparison)
    inputs = [each for each in varied if each.input.key != GROWTH]
    growth = next((GrowthSweep(planner, comparison, each) for each in varied if each.input.key == GROWTH), None)
    rankings = [ranking for ranking in comparison.rankings if ranking.winner]
    results = [each for each in rivals(comparison) if any(each.name in ranking.names for ranking in rankings)]
    sweeps = {
        each.input.key: swept(
            Sweep(planner, comparison, each.input, results), each, [str(ranking.winner) for ranking in rankings]
        )
        for each in inputs
        if isinstance(each.input, Axis)
    }
    return Sensitivity(
        comparison=comparison,
        tornadoes=tuple(
            _tornado(
                comparison, ranking, [each for each in results if each.name in ranking.names], inputs, sweeps, growth
            )
            for ranking in rankings
        ),
        draws=DRAWS if any(each.is_stated for each in inputs) else 0,
    )


def _tornado(
    comparison: Comparison,
    ranking: Ranking,
    results: Sequence[CandidateResult],
    inputs: Sequence[Varied],
    sweeps: Mapping[str, Sweep],
    growth: GrowthSweep | None,
) -> Tornado:
    winner, names = str(ranking.winner), [result.name for result in results]
    cost, swings = unit_cost(comparison.named(winner)), []
    for each in inputs:
        if not isinstance(price := each.input, Price):
            swings.append(simulated_swing(sweeps[each.input.key], each, names))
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
