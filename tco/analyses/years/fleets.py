"""Which months' fleets are sized, so that the rest can be interpolated."""

import math
from collections.abc import Hashable, Sequence

from tco.analyses.sweep.sweep import Sweep
from tco.comparison.results import CandidateResult
from tco.cost import cash_flow
from tco.scenario.prices import Finance

SMALL_FLEET = 8
"""Up to this many replicas one more is a large step, so the month of each step is found."""
TOLERANCE = 0.02


def monthly_volumes(stated: float, finance: Finance) -> list[float]:
    months = range(1, cash_flow.whole_months(finance.horizon_years) + 1)
    return [stated * cash_flow.traffic_index(month, finance.growth_per_year, finance.seasons) for month in months]


def size_months(sweep: Sweep, volumes: Sequence[float]) -> None:
    """The quietest and the busiest month, then the one midway, and so on while interpolation misses that month.

    A gap is also halved until it holds no event that the plan names a month for.
    """
    ordered = sorted(set(volumes))
    sweep.size((name, at) for name in sweep.curves for at in (ordered[0], ordered[-1]))
    gaps = [(name, 0, len(ordered) - 1) for name in sweep.curves]
    while middles := [(name, low, (low + high) // 2, high) for name, low, high in gaps if high > low + 1]:
        guesses = [sweep.curves[name].fleet(ordered[middle]) for name, _, middle, _ in middles]
        sweep.size((name, ordered[middle]) for name, _, middle, _ in middles)
        gaps = []
        for (name, low, middle, high), guess in zip(middles, guesses, strict=True):
            fleets = {place: sweep.curves[name].fleet(ordered[place]) for place in (low, middle, high)}
            was_missed = not agree(guess, fleets[middle])
            for start, end in ((low, middle), (middle, high)):
                has_event = _stage(fleets[start]) != _stage(fleets[end])
                if has_event or (was_missed and fleets[start]):
                    gaps.append((name, start, end))


def agree(guess: CandidateResult | None, real: CandidateResult | None) -> bool:
    """Within one replica or the tolerance, in size and in cost."""
    if not (guess and guess.bill and real and real.bill):
        return guess is real
    replicas, total = real.replicas or 0, real.bill.total
    share = max(TOLERANCE, 1.01 / replicas) if replicas > SMALL_FLEET else TOLERANCE
    is_as_large = abs((guess.replicas or 0) - replicas) <= max(1, TOLERANCE * replicas)
    return is_as_large and math.isclose(guess.bill.total, total, rel_tol=share)


def _stage(fleet: CandidateResult | None) -> Hashable:
    """What an event changes: whether it passes, whether the site is full, and the size of a small fleet."""
    if fleet is None:
        return None
    fixed = [pool.usage.replicas for pool in fleet.pools if pool.usage and not pool.candidate.fleet.autoscale]
    return fleet.is_held_by_max_kw, min(sum(fixed), SMALL_FLEET + 1)
