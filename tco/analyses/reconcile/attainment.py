"""The share of requests that met the limits, as far as histograms and percentiles can tell."""

from collections.abc import Sequence

import numpy as np

from tco.arrays import Floats
from tco.curves.model import METRICS, STATISTICS
from tco.curves.observations import Histogram, Observations, weighted_mean
from tco.scenario.targets import Tier


def observed_attainment(observed: Observations, tier: Tier) -> tuple[float, float] | None:
    """The least and the most. A limit lies somewhere within a bucket, and the requests that miss one limit may or may
    not be those that miss another. None unless every limit is known for most of the requests."""
    limits_ms = {metric: limit_ms for metric in METRICS if (limit_ms := getattr(tier, f"{metric}_ms"))}
    if not limits_ms:
        return 1.0, 1.0
    shares = np.array([_shares_within(observed, metric, limit_ms) for metric, limit_ms in limits_ms.items()])
    least, most = np.maximum(1 - (1 - shares[:, :, 0]).sum(axis=0), 0), shares[:, :, 1].min(axis=0)
    if 2 * observed.requests[np.isnan(least)].sum() > observed.requests.sum():
        return None
    return weighted_mean(least, observed.requests) or 0.0, weighted_mean(most, observed.requests) or 0.0


def _shares_within(observed: Observations, metric: str, limit_ms: float) -> Floats:
    """[window, least or most]. Gaps between tokens vary more than their mean does, so they stand for TPOT's least."""
    shares = _bounds(observed.histograms.get(metric) or _from_percentiles(observed, metric), limit_ms)
    if metric == "tpot" and "itl" in observed.histograms:
        gaps = _bounds(observed.histograms["itl"], limit_ms)
        gaps[~np.isnan(gaps[:, 1]), 1] = 1.0
        shares = np.where(np.isnan(shares), gaps, shares)
    return shares


def _from_percentiles(observed: Observations, metric: str) -> list[Histogram]:
    columns = {int(name[1:]) / 100: observed.latencies_ms.get(f"{metric}_{name}_ms") for name in STATISTICS[1:]}
    known = {share: values for share, values in columns.items() if values is not None}
    return [tuple((ms[at], share) for share, ms in known.items() if ms[at] > 0) for at in range(len(observed))]


def _bounds(histograms: Sequence[Histogram], limit_ms: float) -> Floats:
    def bounds(histogram: Histogram) -> tuple[float, float]:
        least = max((share for bound_ms, share in histogram if bound_ms <= limit_ms), default=0.0)
        most = min((share for bound_ms, share in histogram if bound_ms >= limit_ms), default=1.0)
        return (least, max(least, most)) if histogram else (np.nan, np.nan)

    return np.array(list(map(bounds, histograms)))
