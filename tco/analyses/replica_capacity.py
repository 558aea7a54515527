"""One replica's capacity under the SLO, with its range, for each curve of an inspection."""

import math
from dataclasses import replace
from statistics import fmean

from tco.analyses.inspection import CurveInspection, Inspection
from tco.comparison.measured_lengths import SAME_LENGTH_RATIO, shared_lengths
from tco.comparison.planner import Planner
from tco.comparison.results import Range
from tco.curves.audit import audit_lengths
from tco.curves.model import Curve
from tco.scenario.traffic import Z_95, LengthSpread, Traffic
from tco.sim.capacity import capacity_rps
from tco.sim.fit import Fit
from tco.traffic.lengths import LengthMix

_WIDEST_LOG_NORMAL = Z_95 * 0.99
"""A mean and a p95 describe a log-normal only while its sigma is below z."""


def with_capacities(inspection: Inspection, traffic: Traffic, planner: Planner) -> Inspection:
    """On the lengths that `traffic` states, and otherwise on each curve's own."""
    fits = planner.fits([each.curve for each in inspection.curves])
    questions = [(each, fits[each.curve], traffic) for each in inspection.curves]
    return replace(inspection, curves=tuple(planner.mapper(_with_capacity, questions)))


def _with_capacity(question: tuple[CurveInspection, Fit, Traffic]) -> CurveInspection:
    inspected, fit, traffic = question
    curve, slo = inspected.curve, inspected.slo
    notices, lengths, mix = [*inspected.notices, *fit.notices], None, LengthMix.of(1, 1)
    if curve.has_tokens:
        measured_input, measured_output = _measured_lengths(curve)
        mix = LengthMix.of(traffic.input_tokens or measured_input, traffic.output_tokens or measured_output)
        lengths = (mix.mean_input_tokens, mix.mean_output_tokens)
        notices += audit_lengths(curve, *lengths)
    value, *ends = (capacity_rps(model, mix, slo) for model in (fit.model, *fit.bounds(mix, slo)))
    return replace(
        inspected,
        notices=tuple(dict.fromkeys(notices)),
        fit=fit,
        capacity_rps=Range(value, min(value, *ends), max(value, *ends)),
        lengths=lengths,
    )


def _measured_lengths(curve: Curve) -> list[float | LengthSpread]:
    """The curve's commonest lengths, with the spread that was measured there."""
    lengths: list[float | LengthSpread] = []
    for key, mean in zip(("input_tokens", "output_tokens"), shared_lengths([curve]), strict=True):
        ratios = {point: (getattr(point, key) or 1) / mean for point in curve.points}
        near = [point for point, ratio in ratios.items() if 1 / SAME_LENGTH_RATIO < ratio < SAME_LENGTH_RATIO]
        deviation = fmean([getattr(point, f"{key}_sd") or 0.0 for point in near] or [0.0])
        sigma = min(math.sqrt(math.log1p((deviation / mean) ** 2)), _WIDEST_LOG_NORMAL)
        lengths.append(LengthSpread(mean=mean, p95=mean * math.exp(Z_95 * sigma - sigma**2 / 2)) if sigma else mean)
    return lengths
