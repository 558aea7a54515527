"""The same run in two files: a copy, or the tool's own second format."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from tco.curves.found import Found
from tco.curves.model import METRICS, STATISTICS, Curve, Point, throughput

_ROUNDING = 0.0051
"""Printed figures have two decimals."""
_DERIVED_ROUNDING = 1e-3
"""A latency may be the reciprocal of a printed rate."""
_NOMINAL_LENGTHS = 0.25
_NEAREST = 20


def twins_of(found: Sequence[Found]) -> dict[Found, Found]:
    """Each run that is counted elsewhere, with the richer one that is kept in its place."""
    twins = _copies(found)
    by_format: dict[str, list[Found]] = defaultdict(list)
    for each in sorted((each for each in found if each not in twins), key=_throughput):
        by_format[each.format].append(each)
    rank = {each: (_richness(each), -index) for index, each in enumerate(found)}
    for each in sorted(rank.keys() - twins.keys(), key=rank.__getitem__, reverse=True):
        richer = [
            other
            for format_name, others in by_format.items()
            if format_name != each.format
            for other in _near(each.run.point, others)
            if rank[other] > rank[each] and other not in twins and _is_same_run(each, other)
        ]
        if richer:
            twins[each] = max(richer, key=lambda other: (other.place.folder == each.place.folder, rank[other]))
    return {each: twins.get(kept, kept) for each, kept in twins.items()}


def digests_among(tables: Sequence[Curve], found: Sequence[Found]) -> list[Curve]:
    """The tables that only repeat a tool's runs. One with a price or a score is the user's own candidate."""
    by_throughput = sorted(found, key=_throughput)

    def is_repeat(point: Point) -> bool:
        return any(_have_same_figures(point, each.run.point) for each in _near(point, by_throughput))

    unpriced = (table for table in tables if table.hourly_cost is None and table.quality is None)
    return [table for table in unpriced if all(map(is_repeat, table.points))]


def _copies(found: Sequence[Found]) -> dict[Found, Found]:
    """Equal figures in one format and one folder. In another folder they are the user's other candidate."""
    first: dict[object, Found] = {}
    copies = {}
    for each in found:
        key = (each.format, each.run.point, each.read_identity, each.stated_identity, each.place.folder)
        if (kept := first.setdefault((key, each.place.set_up), each)) is not each:
            copies[each] = kept
    return copies


def _near(point: Point, by_throughput: list[Found]) -> list[Found]:
    middle = bisect_left(by_throughput, throughput(point), key=_throughput)
    return by_throughput[max(middle - _NEAREST, 0) : middle + _NEAREST]


def _is_same_run(one: Found, other: Found) -> bool:
    if not _have_same_figures(one.run.point, other.run.point):
        return False
    if one.run.load_is_known and other.run.load_is_known:
        caps = one.run.point.concurrency, other.run.point.concurrency
        if all(caps) and caps[0] != caps[1]:
            return False
    stated = zip(one.stated_identity, other.stated_identity, strict=True)
    return all(first == second for first, second in stated if first is not None and second is not None)


def _have_same_figures(one: Point, other: Point) -> bool:
    lengths = (one.input_tokens, other.input_tokens), (one.output_tokens, other.output_tokens)
    if not _agree(throughput(one), throughput(other)):
        return False
    if not all(math.isclose(first or 0, second or 0, rel_tol=_NOMINAL_LENGTHS) for first, second in lengths):
        return False
    pairs = [
        (one.latency_ms(metric, each), other.latency_ms(metric, each)) for metric in METRICS for each in STATISTICS
    ]
    agreements = [_agree(first, second) for first, second in pairs if first and second]
    return bool(agreements) and all(agreements)


def _agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_DERIVED_ROUNDING, abs_tol=_ROUNDING)


def _throughput(each: Found) -> float:
    return throughput(each.run.point)


def _richness(each: Found) -> tuple[bool, int, bool]:
    """A stated load first, then the most figures, then the format that does not round them."""
    is_inferred = not each.run.load_is_known or any(notice.code == "load_inferred" for notice in each.run.notices)
    figures = sum(getattr(each.run.point, field.name) is not None for field in fields(Point))
    return not is_inferred, figures, "json" in each.format
