"""Runs into curves. Joining two replicas' points gives a wrong cost with no error, so doubt keeps them apart."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tco.curves.duplicates import twins_of
from tco.curves.found import IDENTITY, Found
from tco.curves.model import Point
from tco.curves.sidecar import SIDECAR_NAME
from tco.finding import Finding, Notice

_REPEAT_SPREAD = 1.3
"""The ratio between the throughputs of two repeats above which they are unlikely to be one replica's."""
_LENGTH_STEP = 1.25


@dataclass(frozen=True)
class Group:
    """One curve's runs. `twins` are the same runs in other files, which may know more about the replica."""

    runs: tuple[Found, ...]
    twins: tuple[Found, ...]
    notices: tuple[Finding, ...]

    def fact(self, key: str) -> Any:
        return next((value for each in self.runs + self.twins if (value := getattr(each.run, key))), None)


def groups_of(found: Sequence[Found]) -> tuple[list[Group], dict[Found, Found]]:
    """The groups in the order of their files, and each run that is counted once with the one kept for it."""
    twins = twins_of(found)
    keys = {each: _key(each) for each in found}
    loose = _loose_points([each for each in found if each not in twins or twins[each].format != each.format], keys)
    keys = _linked({each: loose.get(key, key) for each, key in keys.items()}, twins)
    kept, dropped = defaultdict(list), defaultdict(list)
    for each in found:
        if each in twins:
            dropped[keys[twins[each]]].append(each)
        else:
            kept[keys[each]].append(each)
    families = set(loose.values())
    groups = [
        Group(tuple(runs), tuple(dropped[key]), (*_joined(runs, key in families), *_disagreeing_repeats(runs)))
        for key, runs in kept.items()
    ]
    return groups, twins


def _key(each: Found) -> object:
    if each.stated.joins:
        return tuple(
            getattr(each.stated.about, key) or getattr(each.run, key) for key in IDENTITY
        ), each.stated_identity
    return each.read_identity, each.stated_identity, each.place.folder, each.place.words


def _loose_points(found: Sequence[Found], keys: dict[Found, object]) -> dict[object, object]:
    """Files such as `low.json` and `high.json` are one sweep: one folder, one model, and a load each."""
    families: dict[object, list[Found]] = defaultdict(list)
    for each in found:
        if not each.stated.joins:
            replica = (each.read_identity, each.stated_identity, each.place.folder, each.place.set_up)
            families[replica, each.format].append(each)
    return {keys[each]: family for family, members in families.items() if _is_sweep(members, keys) for each in members}


def _is_sweep(members: list[Found], keys: dict[Found, object]) -> bool:
    """Files that name no model need more evidence: three or more, with the same lengths."""
    points = [each.run.point for each in members]
    if not 1 < len(members) == len({keys[each] for each in members}) == len(set(map(_level, points))):
        return False
    lengths = [point.input_tokens or 1 for point in points], [point.output_tokens or 1 for point in points]
    have_same_lengths = all(max(each) <= _LENGTH_STEP * min(each) for each in lengths)
    return bool(members[0].run.model) or (len(members) >= 3 and have_same_lengths)


def _level(point: Point) -> tuple[object, ...]:
    burst = point.requests if point.load_pattern == "all_at_once" else None
    return point.load_pattern, point.concurrency, point.request_rate, burst


def _linked(keys: dict[Found, object], twins: dict[Found, Found]) -> dict[Found, object]:
    """Two groups that share runs are one sweep in two formats, unless one of them shares runs with a third too."""
    partners: dict[tuple[object, str], set[object]] = defaultdict(set)
    for dropped, kept in twins.items():
        partners[keys[dropped], kept.format].add(keys[kept])
        partners[keys[kept], dropped.format].add(keys[dropped])
    joined_to: dict[object, object] = {}

    def final(key: object) -> object:
        while key in joined_to:
            key = joined_to[key]
        return key

    for dropped, kept in twins.items():
        is_exclusive = len(partners[keys[dropped], kept.format]) == len(partners[keys[kept], dropped.format]) == 1
        if is_exclusive and dropped.format != kept.format and final(keys[dropped]) != final(keys[kept]):
            joined_to[final(keys[dropped])] = final(keys[kept])
    return {each: final(key) for each, key in keys.items()}


def _joined(runs: list[Found], is_loose: bool) -> Iterable[Finding]:
    if is_loose and len(runs) > 1:
        yield Notice(
            "files_joined",
            f"{runs[0].path}, {runs[1].path.name} and others like them differ only in their load, so they "
            f"were read as one sweep. If they were measured on different hardware or servers, give each its name in "
            f"{SIDECAR_NAME}, or put them in separate folders.",
        )


def _disagreeing_repeats(runs: list[Found]) -> Iterable[Finding]:
    repeats: dict[object, list[Point]] = defaultdict(list)
    for point in (each.run.point for each in runs):
        lengths = [round(math.log(length or 1, _LENGTH_STEP)) for length in (point.input_tokens, point.output_tokens)]
        repeats[_level(point), point.requests, point.extra, *lengths].append(point)
    for points in repeats.values():
        slow, *_, fast = sorted(points * 2, key=lambda point: point.achieved_rps or 0)
        if (ratio := (fast.achieved_rps or 0) / (slow.achieved_rps or math.inf)) > _REPEAT_SPREAD:
            yield Notice(
                "repeats_disagree",
                f"{fast.origin} and {slow.origin} have the same load and lengths, yet one is {ratio:.1f} times as "
                "fast. The curve mixes them, so its capacity is doubtful. If they were measured on different "
                f"hardware or settings, put them in separate folders, or give each its name in {SIDECAR_NAME}.",
            )
            return
