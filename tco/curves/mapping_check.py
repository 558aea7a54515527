"""Whether a table's own figures bear its mapping out. If not, another unit or denominator often explains it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tco.curves.columns import COLUMNS, LATENCIES, LOAD_WORDS, UNKNOWN
from tco.curves.consistency import contradiction, mean_in_flight
from tco.curves.mapping import (
    LOADS,
    THROUGHPUTS,
    MappingError,
    Stated,
    Taken,
    Taking,
    missing_from,
    proposal_of,
    taking_of,
    unused_headers,
)
from tco.curves.model import Point
from tco.curves.streaming import FASTEST_TOKEN_MS
from tco.curves.suggestions import time_unit_in
from tco.curves.table_rows import Row, load_word, point_of, rows_of
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.table import Table

_ROWS_CHECKED = 200
_KEEPS_UP = 0.6
"""The lightest offered rate of a sweep is achieved to at least this share."""
_SAME_SPEED = 1.5
_TAIL_OVER_MEAN = (0.6, 10)
_PER_USER = "output_tokens_per_s_per_user"
_REPLY_CAP = re.compile(r"max_(?:(?:new|output|completion)_)?tokens|(?:n|num)_predict")
_MEANINGS = {
    "output_tokens_per_s": "the whole replica's output tokens a second",
    "requests_per_s": "requests a second",
    _PER_USER: "one user's tokens a second, not the whole replica's",
    "total_tokens_per_s": "prompt and output tokens together",
}


def checked_taking(table: Table, stated: Stated, path: Path | None) -> Taking:
    """A mapping that may be used, or else a MappingError with the likeliest one.

    What was stated or has its own name stands, unless another reading of it is what makes the figures agree.
    A suggestion stands only where they agree.
    """
    taking = _with_load_words(table, taking_of(table, stated))
    certain = {name: taken for name, taken in taking.items() if not taken.is_suggested}
    sample = table.where(np.arange(len(table)) % math.ceil(len(table) / _ROWS_CHECKED) == 0)
    if "input_tokens" in taking and "output_tokens" not in stated and (cap := _reply_cap(table, taking)):
        doubt = f"{cap.text!r} only caps the replies. If they were shorter, give their mean as output_tokens=NUMBER."
        raise MappingError(proposal_of(table, taking | {"output_tokens": Taken(cap)}, doubt), path)
    if all(map(_has_our_name, taking.items())) and not missing_from(taking):
        return taking
    agrees = _agrees(sample, taking)
    unitless = [name for name in _without_unit(sample, taking) if taking[name].is_suggested]
    if agrees and not unitless and not missing_from(taking):
        return taking
    lacks_lengths = "input_tokens" not in taking and any(name.startswith(("ttft", "tpot")) for name in taking)
    if certain != taking and not missing_from(certain) and not lacks_lengths:
        taking, unitless, agrees = certain, [], _agrees(sample, certain)
    for other, reasons in _others(sample, taking) if agrees is False else ():
        if _agrees(sample, other, is_in_doubt=True):
            raise MappingError(proposal_of(table, other, f"by Little's law, {', and '.join(reasons)}."), path)
    if unitless:
        ways = {unit: taking | {name: replace(taking[name], unit=unit) for name in unitless} for unit in ("ms", "s")}
        unit = "s" if agrees is False and _agrees(sample, ways["s"]) is None else "ms"
        doubt = f"{_listed(taking, unitless)} gives no unit. Is it {unit}?"
        raise MappingError(proposal_of(table, ways[unit], doubt), path)
    if missing_from(taking):
        raise MappingError(proposal_of(table, taking), path)
    if taking != certain:
        rows_of(table, taking)  # A bad cell is named first.
        verdict = "contradict one another" if agrees is False else "cannot confirm that"
        doubt = f"its headers only suggest what they hold, and its figures {verdict}."
        raise MappingError(proposal_of(table, taking, doubt), path)
    return taking


def _has_our_name(pair: tuple[str, Taken]) -> bool:
    name, taken = pair
    is_doubtful = name in THROUGHPUTS or name in LATENCIES or taken.is_suggested
    return not is_doubtful or (name in COLUMNS and taken.text == name)


def _with_load_words(table: Table, taking: Taking) -> Taking:
    """A column of words such as `concurrent` and `poisson` is the load pattern, whatever its header."""
    if "load_pattern" not in taking and any(taken.is_suggested for taken in taking.values()):
        for header in unused_headers(table, taking):
            if set(map(load_word, table.texts(header))) <= {*LOAD_WORDS, "closed", "open"}:
                return taking | {"load_pattern": Taken(header, is_suggested=True)}
    return taking


def _reply_cap(table: Table, taking: Taking) -> Header | None:
    """Where nothing else shows that there were replies, and the table would be read as embeddings."""
    if any("output_tokens" in name for name in taking):
        return None
    return next((header for header in unused_headers(table, taking) if _REPLY_CAP.fullmatch(header.key)), None)


def _without_unit(table: Table, taking: Taking) -> list[str]:
    return [
        name
        for name, taken in taking.items()
        if name in LATENCIES and taken.header and not taken.unit and not time_unit_in(taken.header)
        if not table.texts(taken.header).str.contains("s$").any()
    ]


def _others(table: Table, taking: Taking) -> Iterator[tuple[Taking, list[str]]]:
    """Other readings of the same headers, each with what it would mean. Single changes come first."""
    units = list(_other_units(table, taking))
    yield from ((other, [reason]) for other, reason in (*units, *_other_meanings(taking)))
    for changed, first in units:
        yield from ((other, [first, second]) for other, second in _other_meanings(changed))


def _other_units(table: Table, taking: Taking) -> Iterator[tuple[Taking, str]]:
    unitless = _without_unit(table, taking)
    for metrics in (("e2e", "ttft", "tpot"), ("e2e", "ttft"), ("e2e",)):
        names = [name for name in unitless if name.startswith(metrics)]
        for unit, word in (("s", "seconds"), ("us", "microseconds")) if names else ():
            changed = taking | {name: replace(taking[name], unit=unit) for name in names}
            yield changed, f"{_listed(taking, names)} is in {word}, not ms"


def _other_meanings(taking: Taking) -> Iterator[tuple[Taking, str]]:
    for name in (each for each in _MEANINGS if each in taking):
        rest = {key: taken for key, taken in taking.items() if key != name}
        for other in _MEANINGS if not _has_our_name((name, taking[name])) else ():
            if other not in taking and (other != "total_tokens_per_s" or "input_tokens" in taking):
                yield rest | {other: taking[name]}, f"{taking[name].text!r} is {_MEANINGS[other]}"
    lengths = [name for name in ("input_tokens", "output_tokens") if name in taking and taking[name].header]
    if "output_tokens" in lengths and not taking.keys().isdisjoint(("requests", "requests_sent")):
        totals = {f"total_{name}" if name in lengths else name: taken for name, taken in taking.items()}
        yield totals, f"{_listed(taking, lengths)} is a total over the run's requests"


def _listed(taking: Taking, names: Sequence[str]) -> str:
    return repr(taking[names[0]].text) + (f" (like {len(names) - 1} more)" if len(names) > 1 else "")


def _agrees(table: Table, taking: Taking, is_in_doubt: bool = False) -> bool | None:
    """None when nothing can be checked. `is_in_doubt` once the likeliest reading is contradicted."""
    if any(names[0] == "input_tokens" for names in missing_from(taking)):
        taking = taking | {"input_tokens": Taken(None, value=UNKNOWN)}
    try:
        rows = rows_of(table, taking)[0]
    except InputError:
        return None
    pairs = [(row, point_of(row)) for row in rows]
    verdicts = [verdict for pair in pairs if (verdict := _row_agrees(*pair)) is not None]
    offered = [point for _, point in pairs if point.request_rate and point.achieved_rps]
    if offered:
        lightest = min(offered, key=lambda point: point.request_rate or 0)
        verdicts += [True] * (not verdicts)
        if _falls_short(lightest) and not _queues(lightest):
            return False
    if _slows_with_load([point for _, point in pairs]):
        return False
    if is_in_doubt and not verdicts and _PER_USER in taking:
        return _slows_with_load([replace(point, output_tokens_per_s=row.get(_PER_USER)) for row, point in pairs])
    return sum(verdicts) >= 0.75 * len(verdicts) if verdicts else None


def _row_agrees(row: Row, point: Point) -> bool | None:
    e2e_ms, tpot_ms, reply = point.typical_ms("e2e"), point.typical_ms("tpot"), point.output_tokens or 1
    token_ms = filter(None, (tpot_ms, e2e_ms and e2e_ms / reply, point.typical_ms("ttft")) if reply > 1 else ())
    if any(each < FASTEST_TOKEN_MS for each in token_ms) or contradiction(point):
        return False
    if (total := row.get("total_tokens_per_s")) and point.input_tokens and point.achieved_rps:
        share = total / point.achieved_rps / (point.input_tokens + reply)
        if not 1 / _SAME_SPEED < share < _SAME_SPEED:
            return False
    if speed := row.get(_PER_USER):
        speeds = [1000 / each for each in (tpot_ms, e2e_ms and e2e_ms / reply) if each]
        return any(1 / _SAME_SPEED < speed / each < _SAME_SPEED for each in speeds) if speeds else None
    if not point.concurrency or point.load_pattern != "closed" or row.keys().isdisjoint(LOADS):
        return None
    if in_flight := mean_in_flight(point):
        return in_flight > point.concurrency / 4
    if (tail_ms := point.e2e_p90_ms or point.e2e_p95_ms or point.e2e_p99_ms) and point.achieved_rps:
        return _TAIL_OVER_MEAN[0] < point.achieved_rps * tail_ms / 1000 / point.concurrency < _TAIL_OVER_MEAN[1]
    return None


def _falls_short(point: Point) -> bool:
    return (point.achieved_rps or 0) < _KEEPS_UP * (point.request_rate or 0)


def _queues(point: Point) -> bool:
    """An overloaded server holds many requests. One user's speed, taken for the whole, gives about one."""
    return (mean_in_flight(point) or math.inf) > 2


def _slows_with_load(points: list[Point]) -> bool:
    """With no latency to check by: a replica's throughput does not fall from one client to four or more."""
    closed = [point for point in points if point.concurrency and point.achieved_rps and not mean_in_flight(point)]
    alone = [point for point in closed if point.concurrency == 1]
    others = [point for point in closed if (point.concurrency or 0) >= 4 and point.output_tokens]
    fastest = max((point.achieved_tokens_per_s or 0 for point in alone), default=0)
    return bool(others) and all((point.achieved_tokens_per_s or 0) < 0.95 * fastest for point in others)
