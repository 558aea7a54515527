"""Runs into curves. Joining two replicas' points gives a wrong cost with no error, so doubt keeps them apart."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tco.curves.duplicates import twins_of
from tco.curves.found import Found
from tco.curves.model import IDENTITY, Point
from tco.curves.repeats import disagreeing_repeats
from tco.curves.set_ups import SAME_LENGTHS, has_split_pools, label_of, set_ups_of
from tco.finding import Finding

_POOLS_IN_A_NAME = re.compile(r"(?i)ctx_[1-9]\d*_gen_[1-9]|(?<![a-z\d])\d+p\d+d(?![a-z])|disagg(?!.false)")


@dataclass(frozen=True)
class Group:
    """One curve's runs. `twins` are the same runs in other files, which may know more about the replica."""

    runs: tuple[Found, ...]
    twins: tuple[Found, ...]
    notices: tuple[Finding, ...]
    set_up: tuple[str, ...]
    """Words for the settings that tell it from the other runs in its files."""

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
    groups = [group for key, runs in kept.items() for group in _groups(runs, dropped[key], twins, key in families)]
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
    have_same_lengths = all(max(each) <= SAME_LENGTHS * min(each) for each in lengths)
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


def _groups(runs: list[Found], twins: list[Found], kept_for: dict[Found, Found], is_loose: bool) -> Iterator[Group]:
    """Runs that their paths and their replica's facts do not tell apart, split by any other setting."""
    for chosen, indexes in set_ups_of([each.run.point for each in runs], [dict(each.run.settings) for each in runs]):
        part = [runs[index] for index in indexes]
        members = set(part)
        own_twins = [each for each in twins if kept_for[each] in members]
        findings = [*disagreeing_repeats([each.run.point for each in part])]
        if is_loose and len(part) > 1:
            findings.append(Finding("files_joined", first=part[0].path, second=part[1].path))
        if chosen:
            findings.append(Finding("set_ups_split", keys=tuple(key for key, _ in chosen)))
        if any(
            has_split_pools(each.run.settings) or _POOLS_IN_A_NAME.search(each.path.name) for each in part + own_twins
        ):
            findings.append(Finding("split_pools"))
        yield Group(tuple(part), tuple(own_twins), tuple(findings), tuple(label_of(chosen)))
