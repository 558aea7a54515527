"""Who wins where along a sweep. Interpolation proposes each change of winner, and real runs confirm or move it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from tco.analyses.answers import Crossover, Pocket
from tco.analyses.sweep.intervals import (
    WinnerInterval,
    bracket,
    lasting,
    middle,
    rounded,
    turns_around,
    winner_intervals,
)
from tco.analyses.sweep.sweep import Sweep

_NARROWEST = 1.02
"""A pocket or an unsettled zone is named only where it is wider than this factor."""
_CLOSE = 1.04
"""A value that was checked speaks for those within this factor of it."""
_BESIDE = 1.1
_LEAST_SAVING = 0.005
_TRIED_A_DECADE, _MOST_ROUNDS = 60, 6

Checked = dict[float, str | None]
"""The winner that `compare` names at each of some values."""


@dataclass(frozen=True)
class Winners:
    intervals: tuple[WinnerInterval, ...]
    """Those that last."""
    crossovers: tuple[Crossover, ...]
    pockets: tuple[Pocket, ...]


def confirmed_winners(sweep: Sweep, names: Sequence[str], low: float, high: float, model: str | None) -> Winners:
    """Each run sharpens the curves and may move what is to be said, so it goes on until all of that was checked."""
    checked: Checked = {}

    def still_wins(below: str | None, above: str | None, at: float) -> bool:
        checked[at] = sweep.confirm_winner(at, names, (below, above))
        return checked[at] == below

    winners = _winners(sweep, names, low, high, model, checked)
    for _ in range(_MOST_ROUNDS):
        count = len(checked)
        pairs = zip(pairwise(winners.intervals), winners.crossovers, strict=True)
        for below, above in (pair for pair, crossover in pairs if not crossover.confirmed):
            bracket(partial(still_wins, below.winner, above.winner), below.low, below.high, above.high)
        winners = _winners(sweep, names, low, high, model, checked)
        for at, named in _stated_values(winners, checked):
            checked[at] = sweep.confirm_winner(at, names, named)
        winners = _winners(sweep, names, low, high, model, checked)
        if len(checked) == count:
            break
    return winners


def _stated_values(winners: Winners, checked: Checked) -> Iterator[tuple[float, tuple[str | None, ...]]]:
    """Those not checked yet among the two ends, each winner's middle and sides, and each rival's deepest pocket."""
    low, high = winners.intervals[0].low, winners.intervals[-1].high
    yield from ((low, ()), (high, ()))
    inside = [middle(each.low, each.high) for each in winners.intervals]
    inside += [each.at * side for each in winners.crossovers for side in (1 / _BESIDE, _BESIDE)]
    for at in map(rounded, inside):
        if low < at < high and not any(at / _CLOSE < each < at * _CLOSE for each in checked):
            yield at, ()
    deepest = {(each.winner, each.around): each for each in sorted(winners.pockets, key=lambda each: each.saving)}
    yield from ((pocket.deepest_at, named) for named, pocket in deepest.items())


def _winners(
    sweep: Sweep, names: Sequence[str], low: float, high: float, model: str | None, checked: Checked
) -> Winners:
    count = math.ceil(math.log10(high / low) * _TRIED_A_DECADE)
    sized = (point.at for name in names for point in sweep.curves[name].points)
    values = {low, high, *np.geomspace(low, high, count + 1)[1:-1].tolist(), *sized, *checked}
    turns = winner_intervals(
        lambda at: sweep.likely_winner(at, names), sorted(at for at in values if low <= at <= high)
    )
    kept = lasting(turns)
    crossovers = [_crossover(turns, below, above, model, checked) for below, above in pairwise(kept)]
    zones = [each.unsettled for each in crossovers if each.unsettled]
    pockets = [
        pocket
        for pocket in _pockets(sweep, turns, kept, checked)
        if not any(start <= pocket.low and pocket.high <= end for start, end in zones)
    ]
    return Winners(tuple(kept), tuple(crossovers), tuple(pockets))


def _crossover(
    turns: Sequence[WinnerInterval], below: WinnerInterval, above: WinnerInterval, model: str | None, checked: Checked
) -> Crossover:
    edge = below.high
    lower = [at for at, name in checked.items() if name == below.winner and edge / _CLOSE <= at <= edge * 1.001]
    upper = [at for at, name in checked.items() if name == above.winner and edge / 1.001 <= at <= edge * _CLOSE]
    confirmed = (max(lower), min(upper)) if lower and upper else None
    low, high = turns_around(turns, below, above)
    return Crossover(
        at=min(max(rounded(edge), confirmed[0]), confirmed[1]) if confirmed else rounded(edge),
        below=below.winner,
        above=above.winner,
        model=model,
        confirmed=confirmed,
        unsettled=(rounded(low), rounded(high)) if high > low * _NARROWEST else None,
    )


def _pockets(
    sweep: Sweep, turns: Sequence[WinnerInterval], kept: Sequence[WinnerInterval], checked: Checked
) -> Iterator[Pocket]:
    """A pocket's saving is that at a value which was checked, once it has one."""
    for turn in turns:
        around = next(each.winner for each in kept if each.low <= turn.low < each.high)
        if turn.winner is None or around is None or turn.winner == around or turn.width < _NARROWEST:
            continue
        values = [at for at in checked if turn.low < at < turn.high]
        values = values or list(map(rounded, np.geomspace(turn.low, turn.high, 7)[1:-1]))
        winner, loser = sweep.curves[turn.winner], sweep.curves[around]
        saving, at = max((1 - winner.cost(at) / loser.cost(at) if loser.cost(at) else 0.0, at) for at in values)
        if saving >= _LEAST_SAVING:
            low, high = rounded(turn.low), rounded(turn.high)
            yield Pocket(low=low, high=high, winner=turn.winner, around=around, saving=saving, deepest_at=at)
