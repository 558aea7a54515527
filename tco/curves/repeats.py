"""Whether runs at one load are close enough to be repeats on one replica."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tco.curves.mapping import UnstatedError
from tco.curves.model import IDENTITY, Curve, Point, throughput
from tco.curves.set_ups import repeats_among, run_alike, unexplained_by
from tco.finding import Finding

_SPREAD = 1.3
"""The ratio between the throughputs of two repeats above which they are unlikely to be one replica's."""


def disagreeing_repeats(points: Sequence[Point]) -> Iterator[Finding]:
    for repeats in repeats_among(points):
        slow, fast, ratio = _extremes(repeats)
        is_as_long = not (slow.requests and fast.requests) or math.isclose(slow.requests, fast.requests, rel_tol=0.3)
        if ratio > _SPREAD and is_as_long:
            yield Finding("repeats_disagree", fast=fast.origin, slow=slow.origin, ratio=ratio)
            return


def check_are_repeats(points: Sequence[Point], table: Path | None) -> None:
    """Asks about a table's rows that share a load, differ by more than noise, and differ in an unknown column."""
    for repeats in repeats_among(points):
        if (header := unexplained_by(repeats)) and not run_alike(points, [dict(x.extra).get(header) for x in points]):
            apart, together = (shlex.quote(f"{name}={header}") for name in ("name", "repeat"))
            raise UnstatedError(
                repeats[1].origin,
                f"has the load of {repeats[0].origin}, but such rows differ in {header!r}, and in speed. That column "
                "is the name if it tells set-ups apart, or the repeat if the rows are repeats of one set-up",
                f"Add --column {apart}, or --column {together}.",
                table,
            )
        if header:
            return


def rejoined(curves: Sequence[Curve], name: str | None) -> Curve | None:
    """The curve of that name, or the only one, before a setting split it, if its parts ran as alike as repeats do."""
    parts = [curve for curve in curves if name is None or (curve.name.startswith(f"{name}-") and split_by(curve))]
    facts = {tuple(getattr(curve, key) for key in (*IDENTITY, "hourly_cost", "quality")) for curve in parts}
    points = tuple(point for curve in parts for point in curve.points)
    labels = [curve.name for curve in parts for _ in curve.points]
    if len(parts) < 2 or not all(map(split_by, parts)) or len(facts) > 1 or not run_alike(points, labels):
        return None
    keys = tuple(dict.fromkeys(key for curve in parts for key in split_by(curve)))
    kept = dict.fromkeys(notice for curve in parts for notice in curve.notices if notice.code != "set_ups_split")
    joined = Finding("set_ups_joined", keys=keys, names=tuple(curve.name for curve in parts))
    files = tuple(dict.fromkeys(file for curve in parts for file in curve.files))
    return replace(parts[0], points=points, files=files, notices=(*kept, joined))


def split_by(curve: Curve) -> tuple[str, ...]:
    """The settings that tell it from the other runs in its files."""
    return next((notice.values["keys"] for notice in curve.notices if notice.code == "set_ups_split"), ())


def _extremes(repeats: list[Point]) -> tuple[Point, Point, float]:
    slow, *_, fast = sorted(repeats, key=throughput)
    return slow, fast, throughput(fast) / (throughput(slow) or math.inf)
