"""How often each candidate is cheapest when the user's ranges are drawn together, evenly and independently."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from tco.analyses.sensitivity.inputs import Varied
from tco.analyses.sensitivity.prices import Price
from tco.analyses.sweep.curve import unit_cost
from tco.analyses.sweep.interpolation import InterpolatedUsage
from tco.analyses.sweep.sweep import Sweep, cheapest
from tco.arrays import Floats
from tco.comparison.results import CandidateResult
from tco.scenario.model import Scenario

DRAWS = 1000


def chances(
    scenario: Scenario, results: Sequence[CandidateResult], stated: Sequence[Varied], sweeps: Mapping[str, Sweep]
) -> dict[str | None, float]:
    """By name, and under None the share of draws in which no candidate passes."""
    wins, today = Counter[str | None](), {result.name: InterpolatedUsage.of(result) for result in results}
    for values in _draws(stated, scenario.seed):
        priced, moved = scenario, []
        for varied, value in zip(stated, values, strict=True):
            if isinstance(varied.input, Price):
                priced = varied.input.applied(priced, value)
            else:
                moved.append((sweeps[varied.input.key], value))
        costs = {}
        for result in results:
            alone = [sweep.curves[result.name].usage(value) for sweep, value in moved]
            fleet = _together(today[result.name], alone) if moved else result
            costs[result.name] = unit_cost(fleet and fleet.repriced(priced))
        wins[cheapest(costs)] += 1
    return {name: wins[name] / DRAWS for name in (*today, None)}


def _draws(stated: Sequence[Varied], seed: int) -> list[list[float]]:
    """A Latin hypercube: each range is cut into as many equal parts as there are draws, and each part is used once."""
    random = np.random.default_rng(seed)
    columns = [each.low + (each.high - each.low) * (random.permutation(DRAWS) + 0.5) / DRAWS for each in stated]
    return list(np.column_stack(columns).tolist())


def _together(today: InterpolatedUsage | None, alone: Sequence[InterpolatedUsage | None]) -> CandidateResult | None:
    """Each input multiplies what the fleet uses by as much as it does alone.

    A candidate that fails today passes when one input alone is enough.
    """
    passing = [each for each in alone if each]
    if today is None:
        return passing[0].priced() if passing else None
    if len(passing) < len(alone):
        return None
    usage, *others = passing
    for other in others:
        usage = usage.scaled(_ratio(other.pools, today.pools), _ratio(other.served, today.served))
    return usage.priced()


def _ratio(moved: Floats, today: Floats) -> Floats:
    return np.divide(moved, today, out=np.ones_like(moved), where=today > 0)
