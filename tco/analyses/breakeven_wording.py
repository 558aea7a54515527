"""Crossovers in words."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tco.analyses.answers import Crossover, Over, Pocket
from tco.analyses.sweep.response import middle
from tco.analyses.sweep.stretches import Stretch
from tco.analyses.sweep.sweeper import Sweeper, cheapest, rounded
from tco.comparison.results import Comparison
from tco.scenario.traffic import Job
from tco.wording import amount, money, percent

_UNITS = {
    "requests_per_day": "requests a day",
    "tpot_ms": "ms of TPOT",
    "ttft_ms": "ms of TTFT",
    "e2e_ms": "ms end to end",
}


def winner_sentences(
    kept: Sequence[Stretch], crossovers: Sequence[Crossover], pockets: Sequence[Pocket], over: Over
) -> Iterator[str]:
    unit, first, low, high = _UNITS[over], kept[0].winner, kept[0].low, kept[-1].high
    has_pockets = [any(each.low <= middle(pocket.low, pocket.high) < each.high for pocket in pockets) for each in kept]
    if not crossovers:
        yield f"{_wins(first)} {'most of' if pockets else 'all'} the way from {amount(low)} to {amount(high)} {unit}."
        return
    edges = [f"{'' if each.confirmed else 'an estimated '}{amount(each.at)}" for each in crossovers]
    start = "below" if over == "requests_per_day" or first is None else f"from {amount(low)} to"
    extents = [
        f"{start} {edges[0]}",
        *(f"from {one} to {other}" for one, other in pairwise(edges)),
        f"above {edges[-1]}",
    ]
    for stretch, extent, is_broken in zip(kept, extents, has_pockets, strict=True):
        yield f"{_wins(stretch.winner)} {extent} {unit}{', with short exceptions' * is_broken}."
    for each in crossovers:
        if each.unsettled:
            outcome = f"{each.below} or {each.above} may be cheaper"
            outcome = outcome if each.below and each.above else f"{each.below or each.above} may pass or fail"
            yield (
                f"The change at {amount(each.at)} is not clean: from about {amount(each.unsettled[0])} to "
                f"{amount(each.unsettled[1])} {unit}, {outcome}."
            )


def job_sentence(job: Job, requests_per_day: float) -> str:
    return f"The job's {amount(job.requests)} requests a run count as {amount(requests_per_day)} a day."


def pocket_sentences(pockets: Sequence[Pocket], over: Over) -> Iterator[str]:
    for winner, around in dict.fromkeys((pocket.winner, pocket.around) for pocket in pockets):
        own = [pocket for pocket in pockets if (pocket.winner, pocket.around) == (winner, around)]
        where = "from about {} to {}" if len(own) == 1 else f"in {len(own)} short stretches between {{}} and {{}}"
        yield (
            f"Whole replicas let {winner} undercut {around} by up to {percent(max(each.saving for each in own))} "
            f"{where.format(amount(own[0].low), amount(own[-1].high))} {_UNITS[over]}."
        )


def limit_sentences(
    sweeper: Sweeper, names: Sequence[str], comparison: Comparison, over: Over, low: float
) -> Iterator[str]:
    """What halving the limit costs, and what doubling it saves."""
    now, currency = sweeper.axis.now, comparison.scenario.currency
    today = min(sweeper.costs(now, names).values()) if now else math.inf
    if not now or not 0 < today < math.inf:
        return
    for verb, limit in (("Halving", rounded(now / 2)), ("Doubling", rounded(now * 2))):
        if limit < low or not all(sweeper.responses[name].run_at(limit) for name in names):
            continue
        costs = sweeper.costs(limit, names)
        if (winner := cheapest(costs)) is None:
            outcome = "leaves no candidate that passes"
        elif abs(change := costs[winner] / today - 1) < 0.01:
            outcome = "changes the lowest cost by less than 1%"
        else:
            outcome = (
                f"{'adds' if change > 0 else 'saves'} {percent(abs(change))}: {winner} then costs "
                f"{money(costs[winner], currency)} per {comparison.unit}, against {money(today, currency)} today"
            )
        yield f"{verb} the limit to {amount(limit)} {_UNITS[over]} {outcome}."


def _wins(name: str | None) -> str:
    return f"{name} is cheapest" if name else "No candidate passes"
