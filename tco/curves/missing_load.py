"""The load of a run whose result does not state it.

It comes from the user, or from the tool's own flags above the result. Any other text, and a file's name, only suggests
a load, which is used if the run's figures bear it out.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from tco.curves.mapping import UnstatedError
from tco.curves.model import Point
from tco.curves.places import CONCURRENCY_WORDS, RATE_WORDS
from tco.curves.readers.bench_serving import load_of
from tco.curves.readers.run import Run
from tco.curves.sidecar import SIDECAR_NAME, About
from tco.errors import InputError
from tco.finding import Finding

_AT_ONCE_SHARE = 0.55
"""A closed loop of two or more waves keeps at most half of its requests in flight, as does a steady arrival rate."""
_DRAINING_SHARE = 0.25
"""A burst with replies of uneven length, or with a queue, keeps fewer in flight as it drains."""
_QUEUED_SHARE = 0.35
_ACHIEVED_SHARES = (0.6, 1.3)
"""Of a rate that the server kept up with. A short run falls below it while it drains, and exceeds it by chance."""
_IN_FLIGHT_SHARES = (0.5, 1.2)
"""Of a closed loop's clients."""
_CAP_BINDS_AT = 0.8
_WHOLE = 0.03
"""Only a closed loop keeps a whole number of requests in flight, on average, to within this."""
_NUMBER = r"(\d{1,9}(?:\.\d+)?|inf)"
_CAP_FLAG = re.compile(rf"--(?:max[-_])?concurrency[ =]+{_NUMBER}(?![\w.])")
_RATE_FLAG = re.compile(rf"--request[-_]rate[ =]+{_NUMBER}(?![\w.])")


def _labelled(labels: frozenset[str], letter: str) -> re.Pattern[str]:
    """`conc16`, `2qps`, `Concurrency: 8`, `r1.5`. A percentage is never a load."""
    label = "|".join(sorted(labels))
    before, after = rf"(?:(?:{label})[-_=: ]{{0,3}}|{letter}[-_=]?){_NUMBER}", rf"{_NUMBER} ?(?:{label})(?![a-z])"
    return re.compile(rf"(?<![a-z\d.])(?:{before}(?![a-z\d]|\.\d| ?%)|{after})")


_CAP_LABEL, _RATE_LABEL = _labelled(CONCURRENCY_WORDS | {"maxconcurrency"}, "c"), _labelled(RATE_WORDS, "r")


@dataclass(frozen=True)
class ResultFile:
    path: Path
    about: About
    runs: list[Run]


@dataclass(frozen=True)
class _Suggestion:
    cap: float | None
    rate: float | None
    wording: str
    """The text without its numbers, which the runs of one sweep share."""


def with_loads(files: Sequence[ResultFile]) -> list[list[Run]]:
    """Each file's runs. One whose load stays unknown is returned as it was: another file may hold it too."""
    runs = [[_as_flagged(run) for run in _as_stated(file)] for file in files]
    suggested = [[_suggestions(run, file) for run in each] for file, each in zip(files, runs, strict=True)]
    kept_up: dict[str, set[float | None]] = defaultdict(set)
    for pairs in zip(runs, suggested, strict=True):
        for run, suggestions in zip(*pairs, strict=True):
            for suggestion in (each for each in suggestions if _keeps_up(run.point, each.rate)):
                kept_up[suggestion.wording].add(suggestion.rate)
    # An overloaded run cannot bear out its rate, but two lighter runs bear out the way in which a sweep names them.
    proven = {wording for wording, rates in kept_up.items() if len(rates) > 1}
    return [
        _as_bursts([_as_suggested(*pair, proven) for pair in zip(*pairs, strict=True)])
        for pairs in zip(runs, suggested, strict=True)
    ]


def unknown_load(run: Run, path: Path) -> UnstatedError:
    in_flight = _in_flight(run.point)
    hint = f"about {in_flight:,.1f} requests were in flight, and " if in_flight else ""
    return UnstatedError(
        run.point.origin,
        f"does not say how the load was applied ({hint}{run.point.achieved_rps:,.2f} completed a second)",
        "Add --column concurrency=NUMBER or --column request_rate=NUMBER (inf for all at once). For runs at "
        f'several loads, put a {SIDECAR_NAME} beside it, and under [[files]] with match = "{path.name}", give '
        "concurrency or request_rate: one value, or a list with one for each run.",
    )


def _as_stated(file: ResultFile) -> list[Run]:
    about, runs = file.about, file.runs
    if all(run.load_is_known for run in runs) or not (about.concurrency or about.request_rate):
        return runs
    caps, rates = (_for_each(key, file) for key in ("concurrency", "request_rate"))
    return [
        run if run.load_is_known else _loaded(run, cap, rate) for run, cap, rate in zip(runs, caps, rates, strict=True)
    ]


def _for_each(key: str, file: ResultFile) -> list[float | None]:
    values, count = getattr(file.about, key), len(file.runs)
    if values and len(values) not in (1, count):
        raise InputError(
            f"{file.path}: holds {count} runs, but {SIDECAR_NAME} gives {len(values)} values of {key} for it. "
            "Give one for all, or one for each run."
        )
    return [values[index % len(values)] if values else None for index in range(count)]


def _loaded(run: Run, cap: float | None = None, rate: float | None = None, source: str | None = None) -> Run:
    point = replace(run.point, **load_of(int(cap) if cap else None, None if rate == math.inf else rate))
    findings = (Finding("load_inferred", source=source),) if source else ()
    return replace(run, point=point, load_is_known=True, notices=run.notices + findings)


def _as_flagged(run: Run) -> Run:
    """The flags may be another run's, so the figures must at least allow them."""
    if run.load_is_known:
        return run
    cap, rate = _first_number(_CAP_FLAG, run.heading), _first_number(_RATE_FLAG, run.heading)
    if rate and rate < math.inf:
        is_possible = _is_within(run.point, cap, rate)
    else:
        is_possible = _fills(run.point, cap) if cap else bool(rate) and _share(run.point) >= _DRAINING_SHARE
    return _loaded(run, cap, rate, "flags") if is_possible else run


def _suggestions(run: Run, file: ResultFile) -> list[_Suggestion]:
    """The nearest first. A name speaks only for a file of one run."""
    if run.load_is_known:
        return []
    names = file.path.absolute().parts[:-4:-1] if len(file.runs) == 1 else ()
    return [
        _Suggestion(cap, rate, re.sub(r"[\d.]+", "#", text))
        for text in map(str.lower, (*run.heading.split("\n"), *names))
        for cap, rate in [(_first_number(_CAP_LABEL, text), _first_number(_RATE_LABEL, text))]
        if cap or rate
    ]


def _as_suggested(run: Run, suggestions: list[_Suggestion], proven: set[str]) -> Run:
    point = run.point
    for each in suggestions:
        is_capped = each.cap is not None and _fills(point, each.cap)
        if is_capped and _in_flight(point) >= _CAP_BINDS_AT * (each.cap or 0):
            return _loaded(run, each.cap, source="text")
        is_borne_out = _keeps_up(point, each.rate) or each.wording in proven
        if each.rate and each.rate < math.inf and _is_within(point, each.cap, each.rate) and is_borne_out:
            return _loaded(run, each.cap, each.rate, "text")
        if is_capped or (each.rate == math.inf and not each.cap and _share(point) >= _DRAINING_SHARE):
            return _loaded(run, each.cap, source="text")
    clients = round(_in_flight(point))
    if run.is_closed_by_default and not run.load_is_known and clients and abs(_in_flight(point) - clients) <= _WHOLE:
        return _loaded(run, clients, source="in_flight")
    return run


def _as_bursts(runs: list[Run]) -> list[Run]:
    """The tools' default load, taken when the file's runs kept too many of their requests in flight for any other."""
    points = [run.point for run in runs if not run.load_is_known]
    if not points or mean(map(_is_like_a_burst, points)) < 0.5 or min(map(_share, points)) < _DRAINING_SHARE:
        return runs
    return [run if run.load_is_known else _loaded(run, source="burst") for run in runs]


def _first_number(pattern: re.Pattern[str], text: str) -> float | None:
    match = pattern.search(text)
    return float(next(filter(None, match.groups()))) if match else None


def _keeps_up(point: Point, rate: float | None) -> bool:
    return rate is not None and _ACHIEVED_SHARES[0] * rate <= (point.achieved_rps or 0) <= _ACHIEVED_SHARES[1] * rate


def _fills(point: Point, cap: float) -> bool:
    fewest, most = _IN_FLIGHT_SHARES
    return 1 <= cap < math.inf and fewest * min(cap, point.requests or cap) <= _in_flight(point) <= most * cap


def _is_within(point: Point, cap: float | None, rate: float) -> bool:
    is_under_the_cap = not cap or _in_flight(point) <= _IN_FLIGHT_SHARES[1] * cap < math.inf
    return is_under_the_cap and (point.achieved_rps or 0) <= _ACHIEVED_SHARES[1] * rate


def _is_like_a_burst(point: Point) -> bool:
    """In a burst that queues, the last request waits for much of the run."""
    waited_share = (point.ttft_p99_ms or 0) / 1000 / (point.duration_s or math.inf)
    return _share(point) >= _AT_ONCE_SHARE or (_share(point) >= _QUEUED_SHARE and waited_share >= _QUEUED_SHARE)


def _share(point: Point) -> float:
    """Of the run's requests, those in flight on average."""
    return _in_flight(point) / (point.requests or math.inf)


def _in_flight(point: Point) -> float:
    """The mean number of requests in flight, by Little's law. The median TPOT is safe from very short replies."""
    tpot_ms = point.tpot_p50_ms or point.tpot_mean_ms or 0
    e2e_ms = point.e2e_mean_ms or (point.typical_ms("ttft") or 0) + tpot_ms * ((point.output_tokens or 1) - 1)
    return (point.achieved_rps or 0) * e2e_ms / 1000
