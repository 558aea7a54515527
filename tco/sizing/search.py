"""The smallest size that passes, where larger fleets do no worse."""

from collections.abc import Callable


def smallest_passing(
    passes: Callable[[int], bool], guess: float, most: int, least: int = 1, stride: float = 0.05, precision: float = 0.0
) -> int | None:
    """Steps away from the guess, ever further, then bisects to one, or to `precision` as a share."""
    failing, passing = least - 1, most + 1
    size = min(max(round(guess), least), most)
    while passing - failing > max(1, precision * failing) or (passing > most > failing):
        if passes(size):
            passing = size
        else:
            failing = size
        if passing > most:
            size = min(max(round(size * (1 + stride)), size + 1), most)
        elif failing < least:
            size = max(min(round(size / (1 + stride)), size - 1), least)
        else:
            size = (failing + passing) // 2
        stride *= 2.5
    return passing if passing <= most else None
