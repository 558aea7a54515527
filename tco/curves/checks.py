"""Figures that cannot be true. Every reader passes its points through here; doubtful ones are the audit's job."""

import math
from dataclasses import fields
from itertools import pairwise

from tco.curves.model import METRICS, STATISTICS, Point
from tco.errors import InputError

_LARGEST = {"_ms": 1e9, "_per_s": 1e9, "_tokens": 1e7, "_sd": 1e7, "_s": 1e8, "_w": 1e7, "_cv": 100, "concurrency": 1e7}
"""By the end of a field's name. Each is orders of magnitude above any real run."""
_SMALLEST = 1e-7
_POSITIVE = (
    "concurrency",
    "request_rate",
    "output_tokens_per_s",
    "requests_per_s",
    "requests",
    "duration_s",
    "power_w",
)
_ROUNDING = 1.01


def check_point(point: Point) -> None:
    """Raise InputError, at `point.origin`, for the first thing wrong with the point."""
    for find in (_failure, _bad_number, _missing_figure, _disorder):
        if problem := find(point):
            raise InputError(f"{point.origin}: {problem}")


def _failure(point: Point) -> str | None:
    """`requests` counts those that completed, so errors may outnumber them."""
    if point.errors and (point.requests == 0 or not (point.achieved_rps or point.output_tokens_per_s)):
        return f"every request failed ({point.errors:,} errors). Mend the server or the client, and measure again."
    return None


def _bad_number(point: Point) -> str | None:
    for field in fields(point):
        name, value = field.name, getattr(point, field.name)
        if not isinstance(value, int | float):
            continue
        if abs(value) > next((most for end, most in _LARGEST.items() if name.endswith(end)), 1e12):
            return f"{name} ({str(value)[:20]}) is too large to be true. Check its unit."
        if math.isnan(value):
            return f"{name} is NaN. Give the measured figure, or leave it out."
        if value < 0:
            return f"{name} ({value:g}) is negative. Give the measured figure, or leave it out."
        if value == 0 and (name in _POSITIVE or name.startswith("e2e_")):
            return f"{name} is 0. Give the measured figure, or leave it out if there is none."
        if 0 < value < _SMALLEST and not name.endswith(("_sd", "_cv")):
            return f"{name} ({value:g}) is too small to be true. Check its unit."
        if name == "cached_prompt_share" and value > 1:
            return f"{name} ({value:g}) is above 1. It is a share: write {value:g}% as {value / 100:g}."
        if name in ("input_tokens", "output_tokens") and value < 1:
            return f"{name} ({value:g}) is below 1. Give the mean for a request, or no lengths for work without tokens."
    return None


def _missing_figure(point: Point) -> str | None:
    if point.load_pattern in ("closed", "static") and point.concurrency is None:
        return "concurrency is missing. Give it for a closed loop, or request_rate for an open loop."
    if point.load_pattern == "open" and point.request_rate is None:
        return "request_rate is missing. Give the offered requests a second."
    if point.load_pattern == "all_at_once" and point.requests is None and point.concurrency is None:
        return "requests is missing. Give the number of requests that were sent at once."
    if point.output_tokens_per_s is None and point.requests_per_s is None:
        return "has no throughput. Give output_tokens_per_s or requests_per_s, for the whole replica."
    if point.achieved_rps is None:
        return "output_tokens is missing. Give the mean length of a reply."
    return None


def _disorder(point: Point) -> str | None:
    for metric in METRICS:
        stated = [(f"{metric}_{each}_ms", point.latency_ms(metric, each)) for each in STATISTICS[1:]]
        for (lower, below), (upper, above) in pairwise((name, ms) for name, ms in stated if ms is not None):
            if above * _ROUNDING < below:
                return f"{upper} ({above:g}) is below {lower} ({below:g}). Is one of them in seconds?"
    for statistic in STATISTICS:
        first_ms, last_ms = point.latency_ms("ttft", statistic), point.latency_ms("e2e", statistic)
        if first_ms and last_ms and last_ms * 1.1 < first_ms:
            return (
                f"e2e_{statistic}_ms ({last_ms:g}) is below ttft_{statistic}_ms ({first_ms:g}). "
                "Is one of them in seconds?"
            )
    return None
