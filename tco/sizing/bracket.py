"""The smallest whole number at which a rising score reaches zero, in few tries."""

import math
from collections.abc import Callable

_LEEWAY = 4.0
"""While one side is unknown, a step is within this factor of the stride."""


def smallest_passing(
    score: Callable[[int], float], guess: float, most: int, least: int = 1, stride: float = 0.05, precision: float = 0.0
) -> int | None:
    """To one, or to `precision` as a share. None when `most` scores below zero.

    It steps away from the guess, ever further, until the answer is bracketed. Each try is where the line through the
    two best ones meets zero. When that twice fails to halve the bracket, the next is in the middle.
    """
    failing, passing, scores, widths = least - 1, most + 1, dict[int, float](), list[int]()
    size = min(max(round(guess), least), most)
    while passing - failing > max(1, precision * failing) or (passing > most > failing):
        scores[size] = score(size)
        failing, passing = (failing, size) if scores[size] >= 0 else (size, passing)
        if failing in scores and passing in scores:
            widths.append(passing - failing)
            is_slow = len(widths) > 2 and widths[-1] > widths[-3] / 2
            aim = None if is_slow else _crossing(scores, failing, passing)
            aim = (failing + passing) / 2 if aim is None else aim
        else:
            stride, sign = stride * (2.5 if len(scores) > 1 else 1), 1 if size == failing else -1
            nearest, furthest = (size * (1 + each * stride) ** sign for each in (1 / _LEEWAY, _LEEWAY))
            aim = _crossing(scores, *list(scores)[-2:]) if len(scores) > 1 else None
            aim = size * (1 + stride) ** sign if aim is None else sorted((nearest, aim, furthest))[1]
        gap = max(1, math.floor(precision * failing))  # A try any nearer to either end would settle nothing more.
        size = min(max(min(math.ceil(aim), passing - gap), failing + gap), passing - 1, most)
    return passing if passing <= most else None


def _crossing(scores: dict[int, float], one: int, other: int) -> float | None:
    """None where the scores do not rise."""
    slope = (scores[other] - scores[one]) / (other - one)
    return one - scores[one] / slope if 0 < slope < math.inf else None
