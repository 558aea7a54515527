"""Each input moved alone: what the candidates cost at its two ends, and the nearest values that change the winner."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from tco.analyses.answers import End, Flip, Sensitivity, Swing, Tornado
from tco.analyses.sensitivity.chances import DRAWS, chances
from tco.analyses.sensitivity.inputs import Varied, varied_inputs
from tco.analyses.sensitivity.prices import Price, Repricer
from tco.analyses.sensitivity.wording import tornado_sentences
from tco.analyses.sweep.axis import Axis
from tco.analyses.sweep.budget import Budget
from tco.analyses.sweep.response import middle
from tco.analyses.sweep.stretches import changes
from tco.analyses.sweep.sweeper import Sweeper, cheapest, rivals, rounded
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison, Ranking

_VOLUME_REACH = 10
_SCAN_POINTS = 40
_FLIP_RUNS = 2
_SETTLED = 0.08


def sensitivity(planner: Planner, comparison: Comparison) -> Sensitivity:
    inputs = varied_inputs(comparison)
    rankings = [ranking for ranking in comparison.rankings if ranking.winner]
    results = [each for each in rivals(comparison) if any(each.name in ranking.names for ranking in rankings)]
    budget = Budget(comparison)
    sweepers = {
        each.input.key: _swept(Sweeper(planner, comparison, each.input, results, budget), each)
        for each in inputs
        if isinstance(each.input, Axis)
    }
    return Sensitivity(
        comparison=comparison,
        tornadoes=tuple(
            _tornado(comparison, ranking, [each for each in results if each.name in ranking.names], inputs, sweepers)
            for ranking in rankings
        ),
        draws=DRAWS if comparison.scenario.ranges else 0,
    )


def _swept(sweeper: Sweeper, varied: Varied) -> Sweeper:
    """The draws fall between the ends of a stated range, so it gets runs there too."""
    sweeper.correct_rough_runs()
    sweeper.run_all([varied.low, varied.high])
    if varied.is_stated:
        now = min(max(varied.input.now or 0.0, varied.low), varied.high)
        halves = [(varied.low, now), (now, varied.high)]
        sweeper.run_all([middle(low, high) for low, high in halves if high > 1.5 * low])
        sweeper.narrow_edges(width=1 + 0.05 * (1 - varied.low / varied.high), rounds=4)
    return sweeper


def _tornado(
    comparison: Comparison,
    ranking: Ranking,
    results: Sequence[CandidateResult],
    inputs: Sequence[Varied],
    sweepers: Mapping[str, Sweeper],
) -> Tornado:
    winner, names = str(ranking.winner), [result.name for result in results]
    swings = list(_price_swings(comparison, results, inputs))
    swings += [
        _swept_swing(sweepers[each.input.key], each, names, winner) for each in inputs if each.input.key in sweepers
    ]
    cost = comparison.named(winner).unit_cost
    assert cost, "a winner has a cost"
    swings.sort(key=lambda swing: (-_width(swing, winner, cost.value), not (swing.flip_below or swing.flip_above)))
    stated = [each for each in inputs if each.is_stated]
    shares = chances(comparison, results, stated, sweepers) if stated else {}
    by_name = {name: shares[name] for name in names if shares}
    said = tornado_sentences(comparison, winner, cost.value, swings, by_name)
    return Tornado(
        model=ranking.model,
        winner=winner,
        unit_cost=cost.value,
        swings=tuple(swings),
        chances=by_name,
        chance_of_none=shares.get(None, 0.0),
        sentences=tuple(f"For {ranking.model}: {each}" if ranking.model else each for each in said),
    )


def _width(swing: Swing, winner: str, today: float) -> float:
    """An end at which the winner fails counts as the widest."""
    costs = [
        today,
        *(math.inf if (cost := end.unit_costs[winner]) is None else cost for end in (swing.low, swing.high)),
    ]
    return round(max(costs) - min(costs), 12)


def _price_swings(
    comparison: Comparison, results: Sequence[CandidateResult], inputs: Sequence[Varied]
) -> Iterator[Swing]:
    repricer = Repricer(comparison, results)
    today = {result.name: repricer.cost(result, comparison.scenario) for result in results}
    for varied in inputs:
        if not isinstance(price := varied.input, Price):
            continue
        concerned = [result for result in results if result.status == "ok" and price.concerns(result)]

        def costs(value: float, price: Price = price, concerned: list[CandidateResult] = concerned) -> dict[str, float]:
            scenario = price.applied(comparison.scenario, value)
            return today | {result.name: repricer.cost(result, scenario) for result in concerned}

        if concerned or varied.is_stated:
            yield _price_swing(price, varied, costs)


def _price_swing(price: Price, varied: Varied, costs: Callable[[float], dict[str, float]]) -> Swing:
    searched = (min(price.limits[0], varied.low), max(price.limits[1], varied.high))
    below, above = (_flip(lambda value: cheapest(costs(value)), price.now, end, False) for end in searched)
    return Swing(
        key=price.key,
        label=price.label,
        now=price.now,
        low=_end(varied.low, costs(varied.low)),
        high=_end(varied.high, costs(varied.high)),
        is_stated=varied.is_stated,
        is_simulated=False,
        flip_below=below,
        flip_above=above,
        searched=searched,
    )


def _swept_swing(sweeper: Sweeper, varied: Varied, names: Sequence[str], winner: str) -> Swing:
    axis, now = sweeper.axis, sweeper.axis.now or 0.0
    reach = _VOLUME_REACH if axis.is_volume else 1
    can_grow = not any(sweeper.responses[name].is_capped for name in names)
    searched = (min(varied.low, now / reach), max(varied.high, now * reach if can_grow else now))
    for value in (varied.low, varied.high):
        sweeper.settle(value, names)
        sweeper.pin(value, winner)
    ends = [_end(value, sweeper.costs(value, names)) for value in (varied.low, varied.high)]
    below, above = (_simulated_flip(sweeper, names, now, end) for end in searched)
    return Swing(
        key=axis.key,
        label=axis.label,
        now=now,
        low=ends[0],
        high=ends[1],
        is_stated=varied.is_stated,
        is_simulated=True,
        flip_below=below,
        flip_above=above,
        searched=searched,
    )


def _simulated_flip(sweeper: Sweeper, names: Sequence[str], now: float, end: float) -> Flip | None:
    """Runs at the likely value move it, until it stays put."""

    def likely() -> Flip | None:
        return _flip(lambda value: sweeper.likely_winner(value, names), now, end, True)

    flip = likely()
    for _ in range(_FLIP_RUNS):
        if flip is None:
            break
        tried = flip.value
        sweeper.settle(tried, names, "rough")
        if (flip := likely()) and abs(flip.value - tried) <= _SETTLED * tried:
            break
    return flip and Flip(value=rounded(flip.value), winner=flip.winner, is_estimate=True)


def _flip(winner: Callable[[float], str | None], now: float, end: float, is_estimate: bool) -> Flip | None:
    if end == now:
        return None
    spaced = np.geomspace if now and end else np.linspace
    values = [now, *spaced(now, end, _SCAN_POINTS)[1:-1].tolist(), end]
    sides = next(changes(winner, values, precision=1e-3 if is_estimate else 1e-9), None)
    return sides and Flip(value=sum(sides) / 2, winner=winner(sides[1]), is_estimate=is_estimate)


def _end(value: float, costs: Mapping[str, float]) -> End:
    finite = {name: cost if cost < math.inf else None for name, cost in costs.items()}
    return End(value=value, unit_costs=finite, winner=cheapest(costs))
