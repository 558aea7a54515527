"""Points measured on different set-ups never share a curve.

A set-up shows as a setting, or an unknown column, that takes several values at one load. A repeat's number and a
figure that was measured do that too, and are told from settings by their names and by whether their values recur.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tco.curves.model import Point

Settings = Mapping[str, str]
Chosen = tuple[tuple[str, str], ...]
SAME_LENGTHS = 1.25
"""Lengths within this ratio count as the same."""

_REPEAT = r"run|rep|repeat|repetition|trial|seed|iter|iteration|round|attempt|try"
_LOAD = r"(?:c|conc[a-z]*|r|rate|qps|users|poisson|constant)"
_NOT_A_SETTING = re.compile(
    rf"^(?:(?:{_REPEAT})(?:_(?:number|num|no|index|idx|id))?|id|index|idx|row|column_1|unnamed_0|notes?|comments?)$"
    r"|(?:^|_)(?:seed|uuid|pid|date|time|timestamp|at|ttft|tpot|itl|e2el?|latency|throughput|goodput|attainment|rps|tps"
    r"|mean|avg|median|p\d\d|std|peak|errors?|failed|completed|success|successful|duration|elapsed|status)(?:_|$)"
)
_SECRET = re.compile(r"(?i)key(?![a-z])|secret|password|auth|header|(?:^|(?:access|hf|api).)token$")
_REPEAT_NUMBER = re.compile(rf"(?i)(?<![a-z])(?:{_REPEAT})[-_ =#]?\d+|\d{{4}}-?\d\d-?\d\d(?:[-_T ]?[\d:.]{{4,}})?")
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?")
_WARM_UP = re.compile(
    r"(?i)(?<![a-z])(?<!no.)(?<!with.)(?<!without.)(?<!after.)(?<!post.)warm[-_ ]?up(?![a-z=]|.(?:on|off|num))"
)
_SPLIT_POOLS = re.compile(
    r"^disagg(?:regated|regation|regation_mode)?$|(?:^|_)prefill_(?:replicas|workers|num_workers|gpus?|nodes|instances)$"
)
_NOTHING = ("", "0", "0.0", "false", "none", "null", "no")
_LONGEST_VALUE = 100


def settings_of(record: Mapping[str, Any]) -> Chosen:
    """A record's plain values. One that may be private or is long stands as a digest, as a value may name a curve."""
    texts = {key: str(value) for key, value in record.items() if isinstance(value, str | int | float)}
    return tuple(
        (key, text if "://" not in text and len(text) <= _LONGEST_VALUE else digest(text))
        for key, text in texts.items()
        if not _SECRET.search(key)
    )


def set_ups_of(points: Sequence[Point], settings: Sequence[Settings]) -> list[tuple[Chosen, list[int]]]:
    """The indexes of each set-up's points, with the settings that tell it from the others."""
    return list(_split(list(range(len(points))), _levels(points), settings, points, ()))


def unexplained_by(points: Sequence[Point]) -> str | None:
    """An unknown column that may be a setting, though none of its values recurs, and differs among these repeats."""
    extras = [dict(point.extra) for point in points]
    for key in dict.fromkeys(key for extra in extras for key in extra):
        values = {_value(extra.get(key, ""), point) for extra, point in zip(extras, points, strict=True)}
        is_measured = any(_NUMBER.fullmatch(value) and not value.isdecimal() for value in values)
        if len(values) > 1 and not is_measured and not _NOT_A_SETTING.search(_key(key)):
            return key
    return None


def is_warm_up(name: str) -> bool:
    return _WARM_UP.search(name[:300]) is not None


def has_split_pools(settings: Iterable[tuple[str, str]]) -> bool:
    """Whether prefill and decode ran on separate workers."""
    return any(_SPLIT_POOLS.search(_key(key)) and value.lower() not in _NOTHING for key, value in settings)


def label_of(chosen: Chosen) -> list[str]:
    """Words for a curve's name. A number or a yes says nothing without its key."""
    bare = ("true", "false", "yes", "no", "on", "off", "none")
    return [f"{key}={value}" if _NUMBER.fullmatch(value) or value.lower() in bare else value for key, value in chosen]


def repeats_among(points: Sequence[Point]) -> list[list[Point]]:
    """Each two or more points at the same load and lengths."""
    by_level = defaultdict(list)
    for level, point in zip(_levels(points), points, strict=True):
        by_level[level].append(point)
    return [each for each in by_level.values() if len(each) > 1]


def _split(
    indexes: list[int], levels: list[object], settings: Sequence[Settings], points: Sequence[Point], chosen: Chosen
) -> Iterator[tuple[Chosen, list[int]]]:
    keys = dict.fromkeys(key for index in indexes for key in settings[index])
    for key in keys if len({levels[index] for index in indexes}) < len(indexes) else ():
        values = [_value(settings[index].get(key, ""), points[index]) for index in indexes]
        if _is_setting(key, values, [levels[index] for index in indexes]):
            parts = defaultdict(list)
            for index, value in zip(indexes, values, strict=True):
                parts[value].append(index)
            for value, part in parts.items():
                yield from _split(part, levels, settings, points, (*chosen, (key, value)))
            return
    yield chosen, indexes


def _is_setting(key: str, values: list[str], levels: list[object]) -> bool:
    is_the_same_at_each_load = len(set(zip(levels, values, strict=True))) == len(set(levels))
    if is_the_same_at_each_load or _NOT_A_SETTING.search(_key(key)):
        return False
    counts = Counter(value for value in values if value)
    if len(set(levels)) == 1:
        return not any(_NUMBER.fullmatch(value) and len(value.partition(".")[2]) > 2 for value in counts)
    recurring = sum(count > 1 for count in counts.values())
    if all(map(_NUMBER.fullmatch, counts)):
        are_few = 2 * len(counts) <= len(values) or all(map(str.isdecimal, counts))
        return 2 * recurring >= len(counts) and are_few
    return recurring > 0


def _value(text: str, point: Point) -> str:
    """Without a repeat's number or a date, and without the load, which a run's own name often holds."""
    if _NUMBER.fullmatch(text):
        return text
    for load in filter(None, (point.concurrency, point.request_rate)):
        text = re.sub(rf"(?i)(?<![a-z\d]){_LOAD}[-_ =:]{{0,2}}{load:g}(?:\.0)?(?!\d)", "", text)
    return _REPEAT_NUMBER.sub("", text).strip("-_ ")


def _levels(points: Sequence[Point]) -> list[object]:
    """Equal for points at the same load and at about the same lengths."""
    seen: dict[object, list[tuple[float, float]]] = defaultdict(list)
    levels: list[object] = []
    for point in points:
        burst = point.requests if point.load_pattern == "all_at_once" else None
        load = (point.load_pattern, point.concurrency, point.request_rate, point.arrival_cv, burst)
        lengths = (point.input_tokens or 1.0, point.output_tokens or 1.0)
        if (alike := next((each for each in seen[load][-100:] if are_alike(each, lengths)), None)) is None:
            seen[load].append(alike := lengths)
        levels.append((load, alike))
    return levels


def are_alike(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return all(1 / SAME_LENGTHS <= mine / theirs <= SAME_LENGTHS for mine, theirs in zip(one, other, strict=True))


def _key(header: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", header.lower()))


def digest(text: str) -> str:
    return "x" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
