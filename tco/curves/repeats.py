"""Repeats of one load that are too far apart to be one replica's."""

import math
import shlex
from collections.abc import Iterator, Sequence

from tco.curves.model import Point, throughput
from tco.curves.set_ups import repeats_among, unexplained_by
from tco.errors import InputError
from tco.finding import Finding

_NOISE = 1.1
_SPREAD = 1.3
"""The ratio between the throughputs of two repeats above which they are unlikely to be one replica's."""


def disagreeing_repeats(points: Sequence[Point]) -> Iterator[Finding]:
    for repeats in repeats_among(points):
        slow, fast, ratio = _extremes(repeats)
        is_as_long = not (slow.requests and fast.requests) or math.isclose(slow.requests, fast.requests, rel_tol=0.3)
        if ratio > _SPREAD and is_as_long:
            yield Finding("repeats_disagree", fast=fast.origin, slow=slow.origin, ratio=ratio)
            return


def check_are_repeats(points: Sequence[Point]) -> None:
    """Asks about a table's rows that share a load, differ by more than noise, and differ in an unknown column."""
    for repeats in repeats_among(points):
        slow, fast, ratio = _extremes(repeats)
        if ratio > _NOISE and (header := unexplained_by([slow, fast])):
            apart, together = (shlex.quote(f"{name}={header}") for name in ("name", "repeat"))
            raise InputError(
                f"{fast.origin}: has the load of {slow.origin}, but is {ratio:.1f} times as fast and differs in "
                f"{header!r}. If that tells set-ups apart, add --column {apart}. If the rows are repeats of one "
                f"set-up, add --column {together}."
            )


def _extremes(repeats: list[Point]) -> tuple[Point, Point, float]:
    slow, *_, fast = sorted(repeats, key=throughput)
    return slow, fast, throughput(fast) / (throughput(slow) or math.inf)
