"""The load of a run whose file does not state it: from `tco.toml`, from a heading or a name, or from the figures."""

import math
from dataclasses import replace
from pathlib import Path
from statistics import mean

from tco.curves.model import Point
from tco.curves.places import CONCURRENCY_WORDS, RATE_WORDS, labelled_number
from tco.curves.readers.bench_serving import load_of
from tco.curves.readers.run import Run
from tco.curves.sidecar import SIDECAR_NAME, About
from tco.errors import InputError
from tco.finding import Finding, Notice

_AT_ONCE_SHARE = 0.55
"""A closed loop of two or more waves keeps at most half of its requests in flight, as does a steady arrival rate."""
_DRAINING_SHARE = 0.25
"""A burst with replies of uneven length, or with a queue, keeps fewer in flight as it drains."""
_QUEUED_SHARE = 0.35
_ONE_CLIENT = 0.8
_FROM_IN_FLIGHT = Notice(
    "load_inferred",
    "The results do not state their load, so each is taken as a closed loop of as many clients as were in flight. If "
    f"they ran at a request rate, the fit is off: give the JSON export, or state request_rate in {SIDECAR_NAME}.",
)
_LABELLED = Notice(
    "load_inferred",
    "The results do not state their load, so it was taken from the text above them, or from their file or folder "
    f"names. If that is wrong, state concurrency or request_rate in {SIDECAR_NAME}.",
)


def with_load(runs: list[Run], path: Path, about: About) -> list[Run]:
    """One file's runs. Those whose load stays unknown are returned as they were: another file may hold them too."""
    if all(run.load_is_known for run in runs):
        return runs
    if about.concurrency or about.request_rate:
        caps = _for_each(about.concurrency, "concurrency", len(runs), path)
        rates = _for_each(about.request_rate, "request_rate", len(runs), path)
        return [
            run if run.load_is_known else _loaded(run, cap, None if rate == math.inf else rate)
            for run, cap, rate in zip(runs, caps, rates, strict=True)
        ]
    runs = [_as_labelled(run, run.heading) for run in runs]
    if len(runs) == 1:
        runs = [_as_labelled(runs[0], f"{path.name}\n{path.parent.name}")]
    return [_as_closed_loop(run) for run in _as_bursts(runs, path)]


def unknown_load(run: Run, path: Path) -> InputError:
    in_flight = _in_flight(run.point)
    hint = f" (about {in_flight:,.0f} requests were in flight on average)" if in_flight >= 1 else ""
    return InputError(
        f"{run.point.origin}: does not say how the load was applied{hint}. In a {SIDECAR_NAME} beside it, under "
        f'[[files]] with match = "{path.name}", give concurrency or request_rate (inf for all at once): '
        "one value, or a list with one for each run."
    )


def _for_each(values: tuple[float, ...] | None, key: str, count: int, path: Path) -> list[float | None]:
    if values and len(values) not in (1, count):
        raise InputError(
            f"{path}: holds {count} runs, but {SIDECAR_NAME} gives {len(values)} values of {key} for it. "
            "Give one for all, or one for each run."
        )
    return [values[index % len(values)] if values else None for index in range(count)]


def _loaded(run: Run, cap: float | None, rate: float | None, *notices: Finding) -> Run:
    point = replace(run.point, **load_of(int(cap) if cap else None, rate))
    return replace(run, point=point, load_is_known=True, notices=run.notices + notices)


def _as_labelled(run: Run, text: str) -> Run:
    """With the load that the text names, if the figures bear it out."""
    if run.load_is_known:
        return run
    cap = labelled_number(text, CONCURRENCY_WORDS | {"c"})
    rate = labelled_number(text, RATE_WORDS)
    in_flight = _in_flight(run.point)
    if cap and not in_flight <= 1.2 * cap < math.inf:
        return run
    if rate == math.inf and not cap and _share(run.point) >= _DRAINING_SHARE:
        return _loaded(run, None, None, _LABELLED)
    if rate and (run.point.achieved_rps or 0) <= 1.3 * rate < math.inf:
        return _loaded(run, cap, rate, _LABELLED)
    if cap and in_flight >= 0.5 * cap:
        return _loaded(run, cap, None, _LABELLED)
    return run


def _as_bursts(runs: list[Run], path: Path) -> list[Run]:
    """The tools' default load, taken when the file's runs kept too many of their requests in flight for any other."""
    points = [run.point for run in runs if not run.load_is_known]
    if not points or mean(map(_is_like_a_burst, points)) < 0.5 or min(map(_share, points)) < _DRAINING_SHARE:
        return runs
    notice = Notice(
        "load_inferred",
        f"{path} does not state its load. Most of each run's requests were in flight together, so they are taken "
        f"as sent all at once. If they were not, state concurrency or request_rate in {SIDECAR_NAME}.",
    )
    return [run if run.load_is_known else _loaded(run, None, None, notice) for run in runs]


def _as_closed_loop(run: Run) -> Run:
    """So many clients give the same throughput and mean latency, whatever the load really was."""
    in_flight = _in_flight(run.point)
    if run.load_is_known or not run.defaults_to_closed_loop or not _ONE_CLIENT <= in_flight < math.inf:
        return run
    return _loaded(run, round(in_flight), None, _FROM_IN_FLIGHT)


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
