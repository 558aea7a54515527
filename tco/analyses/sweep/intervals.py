"""Searches along one axis: where something changes, and which changes of winner last."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

GRID_STEP = math.sqrt(10)
LASTING = 1.3
"""A winner lasts when it holds over this factor."""
_CONFIRMED_WITHIN = 0.03
"""The share between the two runs that confirm a change. Any nearer, both fleets would be too close to call."""


@dataclass(frozen=True)
class WinnerInterval:
    low: float
    high: float
    winner: str | None

    @property
    def width(self) -> float:
        return self.high / self.low


def middle(one: float, other: float) -> float:
    """On a log scale, where there is one."""
    return math.sqrt(one * other) if one > 0 and other > 0 else (one + other) / 2


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def changes(
    state: Callable[[float], Hashable], values: Sequence[float], precision: float = 5e-4
) -> Iterator[tuple[float, float]]:
    """The two sides of each change, in the order of `values`. One that is undone between two of them is missed."""
    known = {values[0]: state(values[0])}
    for start, end in pairwise(values):
        known[end] = state(end)
        pending, width = [(start, end)], precision * max(abs(start), abs(end))
        while pending:
            near, far = pending.pop()
            if known[near] == known[far]:
                continue
            if abs(far - near) <= width:
                yield near, far
                continue
            between = middle(near, far)
            known[between] = state(between)
            pending += [(between, far), (near, between)]


def bracket(holds: Callable[[float], bool], start: float, guess: float, end: float) -> tuple[float, float] | None:
    """Two close values on the way from `start` to `end`: one that holds, and the next, which does not.

    Each test may be a real run, so the search opens at the guess. None when it reaches either end without a change.
    """
    width = _CONFIRMED_WITHIN * min(abs(guess) or math.inf, abs(end - start))
    step = math.copysign(width / 2, end - start)

    def within(value: float) -> float:
        return min(max(rounded(value), min(start, end)), max(start, end))

    near, far = within(guess - step), within(guess + step)
    while not holds(near):
        if near == start:
            return None
        step *= 3
        near, far = within(near - step), near
    while holds(far):
        if far == end:
            return None
        step *= 3
        near, far = far, within(far + step)
    while abs(far - near) > 1.25 * min(width, _CONFIRMED_WITHIN * abs(far) or width):
        if (between := within(middle(near, far))) in (near, far):
            break
        near, far = (between, far) if holds(between) else (near, between)
    return near, far


def winner_intervals(winner: Callable[[float], str | None], values: Sequence[float]) -> list[WinnerInterval]:
    found = list(changes(winner, values))
    edges = [values[0], *(middle(*sides) for sides in found), values[-1]]
    winners = [winner(values[0]), *(winner(above) for _, above in found)]
    return [WinnerInterval(low, high, name) for (low, high), name in zip(pairwise(edges), winners, strict=True)]


def lasting(intervals: Sequence[WinnerInterval]) -> list[WinnerInterval]:
    """Whole replicas make near rivals take turns. Brief turns, the briefest first, go to the winner around them."""
    kept = list(intervals)
    while turns := [(kept[last].low / kept[first].high, first, last) for first, last in _interruptions(kept)]:
        _, first, last = min(turns)
        kept[first : last + 1] = [replace(kept[first], high=kept[last].high)]
    return kept


def turns_around(
    intervals: Sequence[WinnerInterval], below: WinnerInterval, above: WinnerInterval
) -> tuple[float, float]:
    """How far the brief turns reach on each side of the change from `below` to `above`, until a winner lasts."""
    low = high = below.high
    for turn in reversed([each for each in intervals if below.low <= each.low < below.high]):
        if turn.winner != below.winner and low < turn.high * LASTING:
            low = turn.low
    for turn in (each for each in intervals if above.low <= each.low < above.high):
        if turn.winner != above.winner and turn.low < high * LASTING:
            high = turn.high
    return low, high


def _interruptions(kept: Sequence[WinnerInterval]) -> Iterator[tuple[int, int]]:
    """Pairs of intervals with one winner, and only brief ones between them."""
    for first in range(len(kept)):
        for last in range(first + 1, len(kept)):
            if kept[last].winner == kept[first].winner:
                yield first, last
                break
            if kept[last].width >= LASTING:
                break
