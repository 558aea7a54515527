"""Where along an axis something changes, and which changes of winner last."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tco.analyses.sweep.response import middle

LASTING = 1.3
"""A winner lasts when it holds over this factor."""
_PRECISION = 5e-4


@dataclass(frozen=True)
class Stretch:
    low: float
    high: float
    winner: str | None

    @property
    def width(self) -> float:
        return self.high / self.low


def changes(
    state: Callable[[float], Hashable], values: Sequence[float], precision: float = _PRECISION
) -> Iterator[tuple[float, float]]:
    """The two sides of each change, in the order of `values`. One that is undone between two of them is missed."""
    known = {values[0]: state(values[0])}
    for start, end in pairwise(values):
        known[end] = state(end)
        pending, width = [(start, end)], precision * max(start, end)
        while pending:
            near, far = pending.pop()
            if known[near] == known[far]:
                continue
            if abs(far - near) <= width:
                yield near, far
                continue
            between = middle(min(near, far), max(near, far))
            known[between] = state(between)
            pending += [(between, far), (near, between)]


def stretches(winner: Callable[[float], str | None], values: Sequence[float]) -> list[Stretch]:
    found = list(changes(winner, values))
    edges = [values[0], *(middle(*sides) for sides in found), values[-1]]
    winners = [winner(values[0]), *(winner(above) for _, above in found)]
    return [Stretch(low, high, name) for (low, high), name in zip(pairwise(edges), winners, strict=True)]


def lasting(raw: Sequence[Stretch]) -> list[Stretch]:
    """Whole replicas make near rivals take turns. Brief turns, the briefest first, go to the winner around them."""
    kept = list(raw)
    while turns := [(kept[last].low / kept[first].high, first, last) for first, last in _interruptions(kept)]:
        _, first, last = min(turns)
        kept[first : last + 1] = [replace(kept[first], high=kept[last].high)]
    return kept


def turns_around(raw: Sequence[Stretch], below: Stretch, above: Stretch) -> tuple[float, float]:
    """How far the brief turns reach on each side of the change from `below` to `above`, until a winner lasts."""
    low = high = below.high
    for stretch in reversed([each for each in raw if below.low <= each.low < below.high]):
        if stretch.winner != below.winner and low < stretch.high * LASTING:
            low = stretch.low
    for stretch in (each for each in raw if above.low <= each.low < above.high):
        if stretch.winner != above.winner and stretch.low < high * LASTING:
            high = stretch.high
    return low, high


def _interruptions(kept: Sequence[Stretch]) -> Iterator[tuple[int, int]]:
    """Pairs of stretches with one winner, and only brief ones between them."""
    for first in range(len(kept)):
        for last in range(first + 1, len(kept)):
            if kept[last].winner == kept[first].winner:
                yield first, last
                break
            if kept[last].width >= LASTING:
                break
