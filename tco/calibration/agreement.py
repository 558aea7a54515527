"""How well the fitted model gives back the points, and what a reader should be told of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats
from tco.calibration.evidence import Level
from tco.calibration.load import Load
from tco.calibration.rig import FIGURES
from tco.finding import Finding, Notice

POOR_ERROR = 0.10
POOR_THROUGHPUT_ERROR = 0.30
"""A fit is poor when its typical error, or its error on any one throughput, is larger."""
LIGHT_BATCH = 8
_LABELS = {"throughput": "throughput", "ttft": "TTFT", "tpot": "TPOT", "e2e": "end-to-end time"}


@dataclass(frozen=True)
class Agreement:
    error: float
    poor: bool
    notices: tuple[Finding, ...]


def agreement(levels: Sequence[Level], replayed: Floats, scatter: float) -> Agreement:
    """`replayed` is [level, figure]. `scatter` is the typical error that repeats show among themselves."""
    firm, errors = np.array([level.firm for level in levels]), np.array([level.errors for level in levels])
    ratios = np.where(firm, replayed.clip(1e-12) / np.array([level.figures for level in levels]), 1.0)
    misses = np.abs(np.log(ratios))
    weights = np.where(firm, 1 / errors, 0.0)
    error = math.hypot(math.expm1((misses * weights).sum() / max(weights.sum(), 1e-12)), scatter)
    notices = list(_gaps(levels))
    poor = error > POOR_ERROR or math.expm1(misses[:, 0].max()) > POOR_THROUGHPUT_ERROR
    if poor:
        row, column = divmod(int((misses * weights).argmax()), len(FIGURES))
        worst = f"{ratios[row, column]:.2f} times the measured {_LABELS[FIGURES[column].split('_')[0]]}"
        cause = f"Repeats of one load differ by {scatter:.0%}. " if scatter > POOR_ERROR / 2 else ""
        message = (
            f"The model fits these measurements poorly: its typical error is {error:.0%}, and at "
            f"{_described(levels[row].load)} it gives {worst}. {cause}Capacity and cost are rough, and their ranges "
            "are wider. Check that the rows come from one server and one set of settings, and measure again. "
            "Until then, size with --cautious."
        )
        notices.insert(0, Notice("poor_fit", message))
    return Agreement(error, poor or not any(level.measured_step_s for level in levels), tuple(notices))


def _gaps(levels: Sequence[Level]) -> Iterator[Finding]:
    timed = [level for level in levels if level.measured_step_s]
    if not timed:
        yield Notice(
            "latency_not_measured",
            "It gives throughput, but nothing on how fast one request is served. A step is assumed to take "
            f"{min(level.step_s for level in levels) * 1000:,.3g} ms flat out, so latencies, and the capacity under a "
            "latency limit, are guesses; only the peak is measured. Add runs at concurrency 1 and at a usual load.",
        )
        return
    if all(level.load.output_tokens > 1 and not level.has_first_token for level in levels):
        yield Notice(
            "ttft_not_measured",
            "It gives no time to the first token, so how a request's time divides between TTFT and TPOT is assumed. "
            "Set the SLO on end-to-end time, or measure with streaming.",
        )
    if len(levels) == 1:
        yield Notice(
            "single_point",
            f"It has one load level ({_described(levels[0].load)}), which is not a curve. The cost at peak is "
            "measured; anything at another load is an estimate, so go by its range. Add a lighter and a heavier load.",
        )
    elif (lightest := min(level.batch for level in timed)) > LIGHT_BATCH:
        yield Notice(
            "no_light_load",
            f"Its lightest point already serves about {lightest:,.0f} requests at once, so latency at lower loads is "
            "extrapolated, and capacity under a tight SLO is less sure. Add a run at concurrency 1.",
        )


def _described(load: Load) -> str:
    lengths = f" with {load.input_tokens:,.0f} tokens in and {load.output_tokens:,.0f} out"
    return load.label + (lengths if load.input_tokens > 1 else "")
