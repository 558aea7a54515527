"""Finds where the winner changes, checks it on both sides, and says how far around it the winner is unsettled."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tco.analyses.answers import Crossover
from tco.analyses.sweep.response import Response, middle
from tco.analyses.sweep.stretches import LASTING, Stretch, lasting, stretches, turns_around
from tco.analyses.sweep.sweeper import Sweeper, rounded

MARGIN = 1.02
"""A crossover is checked this far to each side."""
_PINNED = 1.015
"""The gap between the two checks is then halved, down to this."""
_FURTHER = (1.05, 1.1, 1.2)
"""And then it is checked this far to each side."""
_MOST_CHECKS, _MOST_CHECKS_EACH = 96, 20
_TRIED_A_DECADE = 60
_BUSY_HOUR_REQUESTS = 6000
"""A sizing judges a small fleet by about 25,000. Misses come in clusters, so they count as fewer."""
_NOTABLE_BLUR, _WIDEST_BLUR = 1.03, 1.5


class Crossings:
    """Each check sharpens the curves, and may move the crossover."""

    def __init__(self, sweeper: Sweeper, names: Sequence[str], low: float, high: float, target: float) -> None:
        self._sweeper, self._names, self._low, self._high, self._target = sweeper, names, low, high, target
        count = math.ceil(math.log10(high / low) * _TRIED_A_DECADE)
        self._grid = [low, *np.geomspace(low, high, count + 1)[1:-1].tolist(), high]
        self._checked: dict[float, str | None] = {}
        self._too_slow: list[float] = []

    def settled(self) -> list[Stretch]:
        """Every crossover is pinned down before any is checked further out, since the budget may end first."""
        while True:
            runs = [run.at for name in self._names for run in self._sweeper.responses[name].runs]
            values = sorted(at for at in {*self._grid, *runs, *self._checked} if self._low <= at <= self._high)
            raw = stretches(lambda at: self._sweeper.likely_winner(at, self._names), values)
            pairs = [pair for pair in pairwise(lasting(raw)) if self._may_check(pair[0].high)]
            wanted = [at for pair in pairs if (at := self._near_check(*pair))]
            wanted = wanted or [at for below, _ in pairs if (at := self._further_check(below.high))]
            wanted = wanted or [at for stretch in raw if (at := self._inner_check(stretch))]
            if not wanted or len(self._checked) + len(self._too_slow) >= _MOST_CHECKS:
                return raw
            at = min(wanted, key=lambda each: abs(math.log(each / (self._sweeper.axis.now or self._low))))
            self._size_if_nearly_full(at)
            if self._sweeper.settle(at, self._names):
                self._checked[at] = self._sweeper.likely_winner(at, self._names)
            else:
                self._too_slow.append(at)

    def crossover(self, raw: Sequence[Stretch], below: Stretch, above: Stretch, model: str | None) -> Crossover:
        lower, upper = self._witness(below, 1 / MARGIN), self._witness(above, MARGIN)
        confirmed = (lower, upper) if lower and upper else None
        at = rounded(below.high)
        if confirmed and not confirmed[0] <= at <= confirmed[1]:
            at = float(f"{below.high:.5g}")
        low, high = turns_around(raw, below, above)
        blur = max(self._blurs(below, above), default=1.0)
        if blur >= _NOTABLE_BLUR:
            low, high = min(low, at / blur), max(high, at * blur)
        return Crossover(
            at=at,
            below=below.winner,
            above=above.winner,
            model=model,
            confirmed=confirmed,
            unsettled=(rounded(low), rounded(high)) if high > low * MARGIN else None,
        )

    def _size_if_nearly_full(self, at: float) -> None:
        """Nothing but a run tells how much room a lone replica has left."""
        response = self._sweeper.responses.get(self._sweeper.likely_winner(at, self._names) or "")
        is_lone = response and response.axis.is_volume and response.needed_at(at) <= 1
        if response and is_lone and _outgrows(response, at, at * LASTING) and self._sweeper.affords(response, at):
            self._sweeper.run([(response, at)], "quick")

    def _blurs(self, below: Stretch, above: Stretch) -> Iterator[float]:
        """Where a winner outgrows its fleet, the factor over which attainment is within two errors of its target."""
        error = math.sqrt(self._target * (1 - self._target) / _BUSY_HOUR_REQUESTS)
        edge, step = below.high, _FURTHER[-1]
        for name, side in ((below.winner, 1 / step), (above.winner, step)):
            response, at = self._sweeper.responses.get(name or ""), rounded(edge * side)
            if not (response and _outgrows(response, at, edge * MARGIN ** (1 if side < 1 else -1))):
                continue
            if self._sweeper.affords(response, at):
                self._sweeper.run([(response, at)], "quick")
            if (run := response.run_at(at)) and run.footprint:
                served = run.footprint.simulated.served
                margin = min(served.attainment, served.busy_hour_attainment) - self._target
                yield min(step ** (2 * error / max(margin, error / 2, 1e-9)), _WIDEST_BLUR)

    def _witness(self, stretch: Stretch, side: float) -> float | None:
        """A value within twice the margin of the stretch's edge, at which its winner was found to win."""
        edge = stretch.high if side < 1 else stretch.low
        near = [
            at
            for at, winner in self._checked.items()
            if winner == stretch.winner and 0 < math.log(at / edge) / math.log(side) <= 2
        ]
        return min(near, key=lambda at: abs(at - edge), default=None)

    def _may_check(self, edge: float) -> bool:
        is_slow = any(edge / MARGIN**3 < at < edge * MARGIN**3 for at in self._too_slow)
        return not is_slow and sum(edge / 1.3 < at < edge * 1.3 for at in self._checked) < _MOST_CHECKS_EACH

    def _near_check(self, below: Stretch, above: Stretch) -> float | None:
        for stretch, side in ((below, 1 / MARGIN), (above, MARGIN)):
            at = rounded(below.high * side)
            if not self._witness(stretch, side) and at not in self._checked and self._low <= at <= self._high:
                return at
        lower, upper = self._witness(below, 1 / MARGIN), self._witness(above, MARGIN)
        if lower and upper and upper > lower * _PINNED and (at := rounded(middle(lower, upper))) not in self._checked:
            return at
        return None

    def _further_check(self, edge: float) -> float | None:
        tried = [*self._checked, *self._too_slow]
        for at in (rounded(edge * side) for factor in _FURTHER for side in (1 / factor, factor)):
            if self._low <= at <= self._high and not any(at / MARGIN <= each <= at * MARGIN for each in tried):
                return at
        return None

    def _inner_check(self, stretch: Stretch) -> float | None:
        """A turn that interpolation alone has made up goes away when it is simulated."""
        at, tried = rounded(middle(stretch.low, stretch.high)), [*self._checked, *self._too_slow]
        is_new = stretch.width >= MARGIN and not any(stretch.low <= each <= stretch.high for each in tried)
        return at if is_new and stretch.low < at < stretch.high else None


def _outgrows(response: Response, at: float, across: float) -> bool:
    """Whether a fleet of a few replicas, which passes at one value, is too small just across the crossover."""
    here, there = response.fleet(at), response.fleet(across)
    if here is None or not here.replicas or response.is_autoscaled or len(response.result.pools) > 1:
        return False
    return there is None or there.replicas == here.replicas + 1
