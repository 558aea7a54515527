"""How well the fitted model gives back the points, and what a reader should be told of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats
from tco.calibration.benchmark_replay import FIGURES
from tco.calibration.evidence import Level
from tco.finding import Finding

POOR_ERROR = 0.10
POOR_THROUGHPUT_ERROR = 0.30
"""A fit is poor when its typical error, or its error on any one throughput, is larger."""
LIGHT_BATCH = 8


@dataclass(frozen=True)
class Agreement:
    error: float
    poor: bool
    findings: tuple[Finding, ...]


def agreement(levels: Sequence[Level], replayed: Floats, scatter: float) -> Agreement:
    """`replayed` is [level, figure]. `scatter` is the typical error that repeats show among themselves."""
    firm, errors = np.array([level.firm for level in levels]), np.array([level.errors for level in levels])
    ratios = np.where(firm, replayed.clip(1e-12) / np.array([level.figures for level in levels]), 1.0)
    misses = np.abs(np.log(ratios))
    weights = np.where(firm, 1 / errors, 0.0)
    error = math.hypot(math.expm1((misses * weights).sum() / max(weights.sum(), 1e-12)), scatter)
    findings = list(_gaps(levels))
    poor = error > POOR_ERROR or math.expm1(misses[:, 0].max()) > POOR_THROUGHPUT_ERROR
    if poor:
        row, column = divmod(int((misses * weights).argmax()), len(FIGURES))
        worst = Finding(
            "poor_fit",
            error=error,
            load=levels[row].load,
            metric=FIGURES[column].split("_")[0],
            ratio=float(ratios[row, column]),
            scatter=scatter if scatter > POOR_ERROR / 2 else None,
        )
        findings.insert(0, worst)
    return Agreement(error, poor or not any(level.measured_step_s for level in levels), tuple(findings))


def _gaps(levels: Sequence[Level]) -> Iterator[Finding]:
    timed = [level for level in levels if level.measured_step_s]
    if not timed:
        yield Finding("latency_not_measured", step_s=min(level.step_s for level in levels))
        return
    if all(level.load.output_tokens > 1 and not level.has_first_token for level in levels):
        yield Finding("ttft_not_measured")
    if len(levels) == 1:
        yield Finding("single_point", load=levels[0].load)
    elif (lightest := min(level.batch for level in timed)) > LIGHT_BATCH:
        yield Finding("no_light_load", batch=lightest)
