"""The measured curves that the priors are learned from, and three trials that each hide a part of every curve."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from tco.calibration import calibrate, predict
from tco.calibration.priors import Priors
from tco.catalog.curves import catalog_entries
from tco.curves.model import Curve, Point
from tco.curves.reading import read_curves

DATA = Path(__file__).with_name("data")


class Hidden(NamedTuple):
    """One figure that its fit did not see."""

    curve: str
    figure: str
    measured: float
    predicted: float
    low: float
    high: float


class Score(NamedTuple):
    curves: int
    median: float
    p90: float
    """These two are over curves, of each one's median error."""
    far_over: float
    """The share predicted at over five times the measured value: for TTFT, an overload that did not happen."""
    in_range: float
    width: float
    """The median of high over low."""


def curve_in(path: Path) -> Curve:
    (curve,) = read_curves([path]).curves
    return curve


def corpus() -> dict[str, list[Curve]]:
    """By source. A server that takes one request at a time says nothing of batching, and is left out."""
    sources = defaultdict(list)
    for entry in catalog_entries():
        if (curve := curve_in(entry.path)).max_batch != 1:
            sources[entry.source].append(curve)
    sources["llm-pilot"] = [curve_in(path) for path in sorted((DATA / "llm-pilot").glob("*.csv"))]
    return dict(sources)


def by_lengths(points: Sequence[Point]) -> list[list[Point]]:
    """Shortest prompts first. A curve whose lengths vary from run to run has one pair."""
    pairs = defaultdict(list)
    for point in points:
        pairs[point.input_tokens, point.output_tokens].append(point)
    return [list(points)] if len(pairs) > len(points) / 2 else [pairs[key] for key in sorted(pairs)]


def every_second_load(points: Sequence[Point]) -> list[Point]:
    hidden = []
    for pair in by_lengths(points):
        for load in ("concurrency", "request_rate"):
            sweep = sorted((each for each in pair if getattr(each, load)), key=lambda each: getattr(each, load))
            hidden += sweep[1:-1:2]
    return hidden


def longest_prompts(points: Sequence[Point]) -> list[Point]:
    pairs = by_lengths(points)
    return pairs[-1] if len(pairs) >= 3 else []


def all_lengths_but_one(points: Sequence[Point]) -> list[Point]:
    first, *others = by_lengths(points)
    return [point for pair in others for point in pair] if len(first) >= 4 else []


TRIALS = {
    "Every second load": every_second_load,
    "The longest prompts": longest_prompts,
    "All lengths but one": all_lengths_but_one,
}


def trial(name: str, curve: Curve, priors: Priors | None = None) -> Iterator[Hidden]:
    """Scores TPOT, with throughput under a closed loop and TTFT under an open one that kept up."""
    hidden = TRIALS[name](curve.points)
    if not (scored := [point for point in hidden if kept_up(point)]):
        return
    fit = calibrate(replace(curve, points=tuple(each for each in curve.points if each not in hidden)), priors)
    for point, predicted in zip(scored, predict(fit.model, scored, fit.unstated_length_cv), strict=True):
        columns = {"TPOT": "tpot_p50_ms" if point.tpot_p50_ms else "tpot_mean_ms"}
        if point.request_rate:
            columns["TTFT"] = "ttft_p50_ms" if point.ttft_p50_ms else "ttft_mean_ms"
        else:
            columns["throughput"] = "achieved_tokens_per_s"
        rows = (point, predicted, *fit.interval(point, predicted))
        for figure, column in columns.items():
            yield Hidden(curve.name, figure, *(getattr(each, column) or math.inf for each in rows))


def kept_up(point: Point) -> bool:
    rate_rps = point.request_rate
    return not rate_rps or ((point.achieved_rps or 0) > 0.9 * rate_rps and (point.ttft_mean_ms or 0) < 2000)


def score(figures: Iterable[Hidden]) -> Score:
    hidden, errors = list(figures), defaultdict(list)
    for each in hidden:
        errors[each.curve].append(abs(each.predicted / each.measured - 1))
    typical = [median(each) for each in errors.values()]
    return Score(
        curves=len(typical),
        median=median(typical),
        p90=quantiles(typical, n=10, method="inclusive")[-1] if len(typical) > 1 else typical[0],
        far_over=sum(each.predicted > 5 * each.measured for each in hidden) / len(hidden),
        in_range=sum(each.low <= each.measured <= each.high for each in hidden) / len(hidden),
        width=median(each.high / each.low for each in hidden),
    )
