"""Calibration: replay each measured point under its own load, and fit a replica model until the two agree.

`load` turns a point into requests and `benchmark_replay` replays them. `evidence` weighs the measured figures,
`shape` says what is fitted, `search` and `limits` find it, `agreement` judges it, and `uncertainty` bounds it.
"""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from pydantic import TypeAdapter
from pydantic_core import to_json

from tco.cache import cached
from tco.calibration.agreement import agreement
from tco.calibration.evidence import Level, is_overloaded, levels_of, measured_figures, scatter
from tco.calibration.limits import Stated, held_tokens, plausible_batch_slots, revealed
from tco.calibration.load import Load
from tco.calibration.prediction import predict, replay_fully, with_figures
from tco.calibration.search import Estimate, estimate
from tco.calibration.uncertainty import FitUncertainty
from tco.curves.model import METRICS, Curve, Point
from tco.sim.fit import Fit

__all__ = ["calibrate", "is_overloaded", "predict"]


@dataclass(frozen=True)
class _Outcome:
    """The slow part of a fit, which is what the cache keeps."""

    estimate: Estimate
    figures: tuple[tuple[float, ...], ...]
    """[level, figure]"""
    batches: tuple[float, ...]


_OUTCOME = TypeAdapter(_Outcome)


def calibrate(curve: Curve) -> Fit:
    stated = Stated(curve.max_batch, curve.kv_cache_tokens, curve.token_budget)
    measured = [(Load.of(point), Load.of(point, 0), measured_figures(point).tolist()) for point in curve.points]
    key = {"code": _code_version(), "stated": stated._asdict(), "points": sorted(measured, key=to_json)}
    outcome = cached("fit", key, _OUTCOME, lambda: _fitted(curve.points, stated))
    found = outcome.estimate
    levels = levels_of(curve.points, found.unstated_cv)
    judged = agreement(levels, np.array(outcome.figures), scatter(levels))
    row_of = {level.load: row for row, level in enumerate(levels)}
    rows = [row_of[Load.of(point, found.unstated_cv)] for point in curve.points]
    return Fit(
        model=found.model,
        error=judged.error,
        poor=judged.poor,
        notices=judged.findings,
        predicted=tuple(_like(point, outcome.figures[row]) for point, row in zip(curve.points, rows, strict=True)),
        batches=tuple(outcome.batches[row] for row in rows),
        inferred=revealed(levels, stated, found.limits),
        kv_cache_is_known=found.limits.kv_cache_tokens is not None,
        unstated_length_cv=found.unstated_cv,
        uncertainty=_uncertainty(found, levels, stated, judged.error),
    )


def _fitted(points: Sequence[Point], stated: Stated) -> _Outcome:
    found = estimate(points, stated)
    replays = [replay_fully(found.model, level.applied) for level in levels_of(points, found.unstated_cv)]
    figures = tuple(tuple(each.figures[0].tolist()) for each in replays)
    return _Outcome(found, figures, tuple(float(each.batches[0]) for each in replays))


def _like(point: Point, figures: Sequence[float]) -> Point:
    """With no mean where only a median was measured, so that `typical_ms` compares like with like."""
    median_only = [each for each in METRICS if point.latency_ms(each, "p50") and not point.latency_ms(each, "mean")]
    means: dict[str, Any] = {f"{metric}_mean_ms": None for metric in median_only}
    return replace(with_figures(point, figures), **means)


def _uncertainty(found: Estimate, levels: Sequence[Level], stated: Stated, error: float) -> FitUncertainty:
    return FitUncertainty(
        estimate=found,
        error=error,
        lengths=tuple(dict.fromkeys((level.load.input_tokens, level.load.output_tokens) for level in levels)),
        batch_slots=plausible_batch_slots(levels, stated, found.limits),
        max_batch_is_stated=stated.max_batch is not None,
        cache_is_stated=stated.kv_cache_tokens is not None,
        step_is_measured=any(level.measured_step_s for level in levels),
        held_tokens=round(max(held_tokens(level, found.limits.max_batch) for level in levels)),
    )


@functools.cache
def _code_version() -> str:
    """A digest of all that a fit rests on, besides its curve."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.*"), *here.parent.glob("sim/kernel/*.py"), here.parent / "sim" / "model.py"])
    libraries = f"{np.__version__} {scipy.__version__}".encode()
    return hashlib.sha256(libraries + b"".join(map(Path.read_bytes, sources))).hexdigest()
