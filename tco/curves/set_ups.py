"""Points measured on different set-ups never share a curve.

A set-up shows as a setting, or an unknown column, that takes several values at one load. A repeat's number, a note and
a measured figure do that too. They are told apart by name, by how their values recur, and by the runs' speed.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, geometric_mean
from typing import Any

from tco.curves.model import Point, throughput

Settings = Mapping[str, str]
Chosen = tuple[tuple[str, str], ...]
SAME_LENGTHS = 1.25
"""Lengths within this ratio count as the same."""

_REPEAT = r"run|rep|repeat|repetition|trial|seed|iter|iteration|round|attempt|try|replicate|pass|sample|take"
_LOAD = r"(?:c|conc[a-z]*|r|rate|qps|users|poisson|constant)"
_COUNTS_REPEATS = re.compile(
    rf"^(?:{_REPEAT})(?:_(?:number|num|no|index|idx|id))?$|(?:^|_)(?:seed|uuid|pid|date|timestamp|at)(?:_|$)"
)
_SELDOM_A_SETTING = re.compile(
    r"^(?:(?:job_|sweep_)?id|index|idx|row|column_1|unnamed_0|notes?|comments?|remarks?|day|when|started|operator)$"
    r"|(?:^|_)(?:time|ttft|tpot|itl|e2el?|latency|throughput|goodput|attainment|rps|tps"
    r"|mean|avg|median|p\d\d|std|peak|errors?|failed|completed|success|successful|duration|elapsed|status)(?:_|$)"
)
_SECRET = re.compile(r"(?i)key(?![a-z])|secret|password|auth|header|(?:^|(?:access|hf|api).)token$")
_REPEAT_NUMBER = re.compile(rf"(?i)(?<![a-z])(?:{_REPEAT})[-_ =#]?\d+|\d{{4}}-?\d\d-?\d\d(?:[-_T ]?[\d:.]{{4,}})?")
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?%?")
_WARM_UP = re.compile(
    r"(?i)(?<![a-z])(?<!no.)(?<!with.)(?<!without.)(?<!after.)(?<!post.)warm[-_ ]?up"
    r"(?![a-z=]|.(?:on|off|num|ok|done|\d+ ?(?:s|sec|min)\b))"
)
_SPLIT_POOLS = re.compile(
    r"^disagg(?:regated|regation|regation_mode)?$|(?:^|_)prefill_(?:replicas|workers|num_workers|gpus?|nodes|instances)$"
)
_NOTHING = ("", "0", "0.0", "false", "none", "null", "no")
_LONGEST_VALUE = 100
_NOISE = {"throughput": 1.1, "tpot": 1.1, "e2e": 1.1, "ttft": 1.3}
"""How far repeats of one set-up are apart, as a ratio, on average over their loads. At one load it may be the cube."""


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
        is_named = _COUNTS_REPEATS.search(_key(key)) or _SELDOM_A_SETTING.search(_key(key))
        if len(values) > 1 and not is_measured and not is_named:
            return key
    return None


def run_alike(points: Sequence[Point], labels: Sequence[object]) -> bool:
    """Whether points with different labels are, wherever they share a load, as close as repeats of one set-up."""
    figures: dict[str, dict[object, dict[object, list[float]]]] = defaultdict(lambda: defaultdict(dict))
    for point, level, label in zip(points, _levels(points), labels, strict=True):
        for name in _NOISE:
            if figure := throughput(point) if name == "throughput" else point.typical_ms(name):
                figures[name][level].setdefault(label, []).append(figure)
    for name, by_level in figures.items():
        means = [list(map(fmean, by_label.values())) for by_label in by_level.values() if len(by_label) > 1]
        ratios = [max(each) / min(each) for each in means]
        if ratios and (geometric_mean(ratios) > _NOISE[name] or max(ratios) > _NOISE[name] ** 3):
            return False
    return True


def is_warm_up(name: str) -> bool:
    return _WARM_UP.search(name[:300]) is not None


def has_split_pools(settings: Iterable[tuple[str, str]]) -> bool:
    """Whether prefill and decode ran on separate workers."""
    return any(_SPLIT_POOLS.search(_key(key)) and value.lower() not in _NOTHING for key, value in settings)


def label_of(chosen: Chosen) -> list[str]:
    """Words for a curve's name. A number or a yes says nothing without its key."""
    bare = ("true", "false", "yes", "no", "on", "off", "none")
    return [
        f"{key}={value}" if _NUMBER.fullmatch(value) or value.lower() in bare else value or f"no-{key}"
        for key, value in chosen
    ]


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
        if _is_setting(_key(key), values, [levels[at] for at in indexes], [points[at] for at in indexes]):
            parts = defaultdict(list)
            for index, value in zip(indexes, values, strict=True):
                parts[value].append(index)
            for value, part in parts.items():
                yield from _split(part, levels, settings, points, (*chosen, (key, value)))
            return
    yield chosen, indexes


def _is_setting(key: str, values: list[str], levels: list[object], points: list[Point]) -> bool:
    by_level = defaultdict(list)
    for level, value in zip(levels, values, strict=True):
        by_level[level].append(value)
    repeated = [frozenset(each) for each in by_level.values() if len(each) > 1]
    if all(len(each) == 1 for each in repeated):
        return False
    counts = Counter(value for value in values if value)
    are_numbers, is_swept = all(map(_NUMBER.fullmatch, counts)), len(set(repeated)) == 1
    recurring = sum(count > 1 for count in counts.values())
    if _COUNTS_REPEATS.search(key) and (are_numbers or "_" in key):
        return False
    if _COUNTS_REPEATS.search(key) or _SELDOM_A_SETTING.search(key):
        is_label = is_swept if are_numbers else recurring > 0
        return is_label and len(repeated) > 1 and not run_alike(points, values)
    if len(set(levels)) == 1:
        return not any(_NUMBER.fullmatch(value) and len(value.partition(".")[2]) > 2 for value in counts)
    if are_numbers:
        are_few = 2 * len(counts) <= len(values) or all(map(str.isdecimal, counts))
        return 2 * recurring >= len(counts) and are_few and (is_swept or not run_alike(points, values))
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
