"""One bar of a tornado. A price is applied to the fleets already sized; any other input is swept."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tco.analyses.answers import End, Flip, Swing
from tco.analyses.sensitivity.inputs import Varied
from tco.analyses.sensitivity.prices import Price
from tco.analyses.sweep.curve import unit_cost
from tco.analyses.sweep.intervals import GRID_STEP, bracket, changes, middle, rounded
from tco.analyses.sweep.sweep import Sweep, cheapest, grid
from tco.comparison.results import CandidateResult
from tco.scenario.model import Scenario

Winner = Callable[[float], str | None]
_VOLUME_REACH = 10
_SCAN_POINTS = 40


def price_swing(scenario: Scenario, results: Sequence[CandidateResult], price: Price, varied: Varied) -> Swing:
    def costs(value: float) -> dict[str, float]:
        changed = price.applied(scenario, value)
        return {each.name: unit_cost(each.repriced(changed) if price.concerns(each) else each) for each in results}

    def flip(end: float) -> Flip | None:
        sides = _first_change(lambda value: cheapest(costs(value)), price.now, end, precision=1e-9)
        return sides and Flip(value=sum(sides) / 2, winner=cheapest(costs(sides[1])), is_estimate=False)

    searched = (min(price.limits[0], varied.low), max(price.limits[1], varied.high))
    return swing_of(varied, costs, searched, flip)


def size_for_a_swing(sweep: Sweep, varied: Varied, winners: Sequence[str]) -> None:
    """Its grid, and the `winners`, whose costs the bars show, in full at both ends.

    The draws fall between the ends of a stated range, so that gets points in between.
    """
    now, values = sweep.axis.now or 0.0, [varied.low, varied.high]
    sweep.size((winner, end) for winner in winners for end in values)
    if sweep.axis.is_volume:
        low, high = _searched(sweep, varied)
        values += grid(low, now, high, GRID_STEP)
    elif varied.is_stated:
        inner = min(max(now, varied.low), varied.high)
        values += [middle(varied.low, inner), middle(inner, varied.high)]
    sweep.size_grid(values)


def simulated_swing(sweep: Sweep, varied: Varied, names: Sequence[str]) -> Swing:
    for end in (varied.low, varied.high):
        sweep.confirm_winner(end, names)

    def flip(end: float) -> Flip | None:
        return confirmed_flip(
            lambda at: sweep.likely_winner(at, names),
            lambda at, *named: sweep.confirm_winner(at, names, named),
            sweep.axis.now or 0.0,
            end,
        )

    return swing_of(varied, lambda at: sweep.costs(at, names), _searched(sweep, varied), flip)


def estimated_swing(sweep: Sweep, varied: Varied, names: Sequence[str]) -> Swing:
    """From its grid alone."""

    def flip(end: float) -> Flip | None:
        sides = _first_change(lambda at: sweep.likely_winner(at, names), sweep.axis.now or 0.0, end, precision=1e-3)
        return sides and Flip(value=rounded(sides[1]), winner=sweep.likely_winner(sides[1], names), is_estimate=True)

    return swing_of(varied, lambda at: sweep.costs(at, names), _searched(sweep, varied), flip)


def confirmed_flip(likely: Winner, real: Callable[..., str | None], now: float, end: float) -> Flip | None:
    """The nearest change of winner on the way to `end`: proposed by interpolation, and then found by real runs.

    `real` is given the value, and the two candidates that are expected to trade places there.
    """
    if (guess := _first_change(likely, now, end, precision=1e-3)) is None:
        return None
    winner, rival = map(likely, guess)
    if (sides := bracket(lambda at: real(at, winner, rival) == winner, now, guess[1], end)) is None:
        return None
    value = sum(next(changes(likely, sides), sides)) / 2
    return Flip(value=rounded(value), winner=real(sides[1]), is_estimate=True, confirmed=sides)


def swing_of(
    varied: Varied,
    costs: Callable[[float], Mapping[str, float]],
    searched: tuple[float, float],
    flip: Callable[[float], Flip | None],
    winner: Winner | None = None,
) -> Swing:
    def end(value: float) -> End:
        finite = {name: cost if cost < math.inf else None for name, cost in costs(value).items()}
        return End(value=value, unit_costs=finite, winner=winner(value) if winner else cheapest(costs(value)))

    return Swing(
        key=varied.input.key,
        owner=varied.input.owner,
        now=varied.input.now or 0.0,
        low=end(varied.low),
        high=end(varied.high),
        is_stated=varied.is_stated,
        is_simulated=not isinstance(varied.input, Price),
        flip_below=flip(searched[0]),
        flip_above=flip(searched[1]),
        searched=searched,
    )


def _searched(sweep: Sweep, varied: Varied) -> tuple[float, float]:
    now, reach = sweep.axis.now or 0.0, _VOLUME_REACH if sweep.axis.scales_everything else 1
    return min(varied.low, now / reach), max(varied.high, min(now * reach, sweep.axis.most))


def _first_change(winner: Winner, now: float, end: float, precision: float) -> tuple[float, float] | None:
    if end == now:
        return None
    spaced = np.geomspace if now > 0 and end > 0 else np.linspace
    return next(changes(winner, [now, *spaced(now, end, _SCAN_POINTS)[1:-1].tolist(), end], precision), None)
