"""Production as a measurement: windows of like load, as open-loop points for one replica."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tco.arrays import Floats
from tco.curves.checks import check_point
from tco.curves.model import Curve, Point, rounded_figure
from tco.curves.observations import Observations, moment, read_observations
from tco.errors import InputError
from tco.finding import Finding
from tco.units import SECONDS_PER_HOUR

FORMAT = "observations"
LOAD_LEVELS = 6
LENGTH_RATIO = 1.5
"""Windows whose prompts or replies differ by more than this make separate points."""
MOST_POINTS = 12


def read_observed_curve(path: Path) -> Curve:
    observed = read_observations(path)
    points = observed_points(observed)
    if not points:
        raise InputError(
            f"{observed.origin}: has no mean latency, so it cannot show how fast a replica is. Add ttft_mean_ms and "
            "tpot_mean_ms, or give it as traffic, with --trace."
        )
    highest_rps = max(point.request_rate or 0 for point in points)
    finding = Finding("observed_load", windows=len(observed), points=len(points), highest_rps=highest_rps)
    return Curve(
        name=path.stem,
        format=FORMAT,
        points=points,
        model=observed.model,
        server=observed.server,
        source=f"Observed from {moment(observed.start_s[0])} to {moment(observed.end_s[-1])}",
        files=(path,),
        notices=(*observed.findings, finding),
    )


def with_observed_joined(curves: Sequence[Curve]) -> tuple[Curve, ...]:
    """Production joins the benchmark that it was given with. Beside several, nothing says which replica served it."""
    observed = [curve for curve in curves if curve.format == FORMAT]
    benchmarks = [curve for curve in curves if curve.format != FORMAT]
    if not observed or len(curves) == 1 or len(benchmarks) > 1:
        return tuple(curves)
    first, *others = (*benchmarks, *observed)
    if not first.has_tokens or not all(_may_be_one_model(first.model, curve.model) for curve in others):
        return tuple(curves)
    notices = [finding for curve in others for finding in curve.notices if finding.code != "observed_load"]
    joined = Finding("observations_joined", files=tuple(curve.files[0].name for curve in others))
    whole = replace(
        first,
        points=tuple(point for curve in (first, *others) for point in curve.points),
        files=tuple(path for curve in (first, *others) for path in curve.files),
        notices=(*first.notices, *notices, joined),
    )
    return (whole,)


def _may_be_one_model(one: str | None, other: str | None) -> bool:
    """A server often goes by a part of the model's name."""
    short, long = sorted((set(re.findall(r"[a-z0-9]+", (name or "").lower())) for name in (one, other)), key=len)
    return short <= long


def observed_points(observed: Observations) -> tuple[Point, ...]:
    """In order of load. Rough percentiles are left out."""
    latencies_ms = {
        name: np.where(values > 0, values, np.nan)
        for name, values in observed.latencies_ms.items()
        if "_mean_" in name or not observed.rough_percentiles
    }
    is_timed = np.any([~np.isnan(values) for values in latencies_ms.values()], axis=0)
    timed = replace(observed, latencies_ms=latencies_ms).only(is_timed & (observed.prompt_tokens > 0))
    points = map(_point, alike_windows(timed)) if len(timed) else ()
    return tuple(sorted(points, key=lambda point: point.request_rate or 0))


def alike_windows(busy: Observations) -> list[Observations]:
    """Windows with requests, by even steps of load a replica and by lengths. The largest groups are kept, and the one
    with the highest load, which is rare but says most about capacity."""
    rate_rps = busy.requests / busy.duration_s / busy.replicas
    keys = [np.ceil(rate_rps / rate_rps.max() * LOAD_LEVELS)]
    for lengths in (np.maximum(busy.input_tokens, 1), np.maximum(busy.output_tokens, 1)):
        keys.append(np.round(np.log(lengths / _median(lengths, busy.requests)) / np.log(LENGTH_RATIO)))
    labels = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    requests = np.bincount(labels, busy.requests)
    requests[labels[np.argmax(rate_rps)]] = np.inf
    return [busy.only(labels == label) for label in np.argsort(-requests)[:MOST_POINTS]]


def _point(group: Observations) -> Point:
    """Latencies are those of the median request's window, so that an incident does not pass for the server's speed."""
    rate_rps = float(group.requests.sum()) / (group.replica_hours * SECONDS_PER_HOUR)
    input_tokens, output_tokens = (max(tokens, 1.0) for tokens in group.mean_lengths)
    figures: dict[str, Any] = {name: _median(values, group.requests) for name, values in group.latencies_ms.items()}
    point = Point(
        load_pattern="open",
        request_rate=rounded_figure(rate_rps),
        arrival_cv=1.0,
        input_tokens=rounded_figure(input_tokens),
        output_tokens=rounded_figure(output_tokens),
        output_tokens_per_s=rounded_figure(rate_rps * output_tokens),
        cached_prompt_share=group.mean_cached_share,
        origin=f"{group.origin}, windows like that of {moment(group.start_s[0])}",
        **{name: figure for name, figure in figures.items() if not np.isnan(figure)},
    )
    check_point(point)
    return point


def _median(values: Floats, weights: Floats) -> float:
    """Of the values that are known; NaN when none is."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.nan
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])
