"""How often each candidate is cheapest when the user's ranges are drawn together, evenly and independently."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from tco.analyses.sensitivity.inputs import Varied
from tco.analyses.sensitivity.prices import Price, Repricer
from tco.analyses.sweep.footprint import Footprint, unit_cost
from tco.analyses.sweep.sweeper import Sweeper, cheapest
from tco.comparison.results import CandidateResult, Comparison

DRAWS = 1000


def chances(
    comparison: Comparison,
    results: Sequence[CandidateResult],
    stated: Sequence[Varied],
    sweepers: Mapping[str, Sweeper],
) -> dict[str | None, float]:
    """By name, and under None the share of draws in which no candidate passes."""
    repricer, wins = Repricer(comparison, results), Counter[str | None]()
    today = {result.name: Footprint.of(result, comparison.scenario.job) for result in results}
    for values in _draws(stated, comparison.scenario.seed):
        scenario, moved = comparison.scenario, []
        for varied, value in zip(stated, values, strict=True):
            if isinstance(varied.input, Price):
                scenario = varied.input.applied(scenario, value)
            else:
                moved.append((sweepers[varied.input.key], value))
        costs = {}
        for result in results:
            if not moved:
                costs[result.name] = repricer.cost(result, scenario)
                continue
            alone = [sweeper.responses[result.name].footprint(value) for sweeper, value in moved]
            footprint = _together(today[result.name], alone)
            fleet = footprint.priced(result.repriced(scenario)) if footprint else None
            costs[result.name] = unit_cost(fleet, comparison.has_tokens)
        wins[cheapest(costs)] += 1
    return {name: wins[name] / DRAWS for name in (*today, None)}


def _draws(stated: Sequence[Varied], seed: int) -> list[list[float]]:
    """A Latin hypercube: each range is cut into as many equal parts as there are draws, and each part is used once."""
    random = np.random.default_rng(seed)
    columns = [each.low + (each.high - each.low) * (random.permutation(DRAWS) + 0.5) / DRAWS for each in stated]
    return list(np.column_stack(columns).tolist())


def _together(today: Footprint | None, alone: Sequence[Footprint | None]) -> Footprint | None:
    """Each input multiplies what the fleet uses by as much as it does alone.

    A candidate that fails today passes when one input alone is enough.
    """
    passing = [each for each in alone if each]
    if today is None:
        return passing[0] if passing else None
    if len(passing) < len(alone):
        return None
    amounts = passing[0].amounts
    for other in passing[1:]:
        amounts = amounts * np.divide(other.amounts, today.amounts, out=np.ones_like(amounts), where=today.amounts > 0)
    return passing[0].with_amounts(amounts)
