"""Calibration: replay each measured point under its own load, and fit a replica model until the two agree.

`load` turns a point into requests and `benchmark_replay` replays them. `evidence` weighs the measured figures, `setup`
and `priors` say what to expect, and `shape` says what is fitted. `search` and `limits` find it, `agreement` judges it,
and `room` and `uncertainty` bound it.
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
from tco.calibration.evidence import is_overloaded, levels_of, measured_figures, scatter
from tco.calibration.limits import revealed
from tco.calibration.load import Load
from tco.calibration.prediction import predict, replay_fully, with_figures
from tco.calibration.priors import Priors, learned_priors
from tco.calibration.search import Estimate, estimate
from tco.calibration.setup import Setup, setup_of
from tco.calibration.uncertainty import uncertainty_of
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


def calibrate(curve: Curve, priors: Priors | None = None) -> Fit:
    setup, priors = setup_of(curve), priors or learned_priors()
    measured = [(Load.of(point), Load.of(point, 0), measured_figures(point).tolist()) for point in curve.points]
    key = {"code": _code_version(), "setup": setup, "priors": priors, "points": sorted(measured, key=to_json)}
    outcome = cached("fit", key, _OUTCOME, lambda: _fitted(curve.points, setup, priors))
    found = outcome.estimate
    levels = levels_of(curve.points, found.unstated_cv)
    judged = agreement(levels, np.array(outcome.figures), scatter(levels))
    row_of = {level.load: row for row, level in enumerate(levels)}
    rows = [row_of[Load.of(point, found.unstated_cv)] for point in curve.points]
    uncertainty = uncertainty_of(found, levels, setup, judged.error)
    return Fit(
        model=uncertainty.model(),
        error=judged.error,
        poor=judged.poor,
        notices=judged.findings,
        predicted=tuple(_like(point, outcome.figures[row]) for point, row in zip(curve.points, rows, strict=True)),
        batches=tuple(outcome.batches[row] for row in rows),
        inferred=revealed(levels, setup, found.limits),
        kv_cache_is_known=uncertainty.room.cache_is_known,
        unstated_length_cv=found.unstated_cv,
        uncertainty=uncertainty,
    )


def _fitted(points: Sequence[Point], setup: Setup, priors: Priors) -> _Outcome:
    found = estimate(points, setup, priors)
    replays = [replay_fully(found.model, level.applied) for level in levels_of(points, found.unstated_cv)]
    figures = tuple(tuple(each.figures[0].tolist()) for each in replays)
    return _Outcome(found, figures, tuple(float(each.batches[0]) for each in replays))


def _like(point: Point, figures: Sequence[float]) -> Point:
    """With no mean where only a median was measured, so that `typical_ms` compares like with like."""
    median_only = [each for each in METRICS if point.latency_ms(each, "p50") and not point.latency_ms(each, "mean")]
    means: dict[str, Any] = {f"{metric}_mean_ms": None for metric in median_only}
    return replace(with_figures(point, figures), **means)


@functools.cache
def _code_version() -> str:
    """A digest of all that a fit rests on, besides its curve."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.parent.glob("sim/kernel/*.py"), here.parent / "sim" / "model.py"])
    libraries = f"{np.__version__} {scipy.__version__}".encode()
    return hashlib.sha256(libraries + b"".join(map(Path.read_bytes, sources))).hexdigest()
