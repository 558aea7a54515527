"""The burst settings that give a log's dispersion: the variance of its counts over their mean, by window length."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from tco.arrays import Floats
from tco.scenario.traffic import Bursts

FEWEST_WINDOWS = 6
_STEHFEST = np.array([-1, 145, -2718, 16_394, -43_130, 56_190, -35_840, 8960]) / 3
_LEAST_CV = 0.01
_LAGS = (np.arange(200) + 0.5) / 200
_CHANCE_GAIN = 2.0
"""Swings are reported only when they improve the fit by more than two further parameters would by chance."""


class Dispersion(NamedTuple):
    """`ratio` is 1 for Poisson arrivals. It was measured on `windows` windows."""

    window_s: float
    ratio: float
    windows: int


def fitted_bursts(measured: list[Dispersion], rate_rps: float, cv: float | None = None) -> Bursts:
    """`rate_rps` is the rate that the mean request meets. With `cv`, the counts come from rates and have no gaps."""
    windows_s, indices, counts = (np.array(column, float) for column in zip(*measured, strict=True))
    weights = 1 / np.sqrt(2 / counts + 0.1**2)  # A variance from n windows is good to about sqrt(2 / n).

    def misfit(guess: Floats) -> Floats:
        from_gaps = _gap_dispersion(rate_rps * windows_s, guess[0]) if cv is None else 0.0
        from_swings = rate_rps * windows_s * swing_variance(windows_s, guess[1], math.exp(guess[2]))
        return np.asarray(weights * np.log((from_gaps + from_swings + 1e-3) / (indices + 1e-3)))

    # Faster swings cannot be told from uneven gaps, nor slower ones from the profile.
    low, high = math.log(windows_s[0]), math.log(windows_s[-1] * 1.01)
    fits = (
        least_squares(misfit, [1.0, 0.3, low + share * (high - low)], bounds=([_LEAST_CV, 0, low], [30, 3, high]))
        for share in (0.2, 0.8)
    )
    best = min(fits, key=lambda fit: fit.cost)
    steady = least_squares(lambda guess: misfit(np.array([guess[0], 0, 0])), [1.0], bounds=(_LEAST_CV, 30))
    if steady.cost <= best.cost + _CHANCE_GAIN:
        return Bursts(cv=round(float(steady.x[0]), 2) if cv is None else cv, sigma=0.0)
    gaps_cv, sigma, log_tau = map(float, best.x)
    stated_cv = round(gaps_cv, 2) if cv is None else cv
    return Bursts(cv=stated_cv, sigma=round(sigma, 2), tau_s=float(f"{math.exp(log_tau):.3g}"))


def _gap_dispersion(requests: Floats, cv: float) -> Floats:
    """Of gamma gaps alone, in windows that hold so many requests: it runs from 1 to cv squared as they grow.

    Renewal theory gives the Laplace transform of a count's variance, and Stehfest's sum inverts it.
    """
    s = np.outer(math.log(2) / requests, np.arange(1, len(_STEHFEST) + 1))
    renewals = 1 / np.expm1(np.log1p(s * cv**2) / cv**2)
    variance = math.log(2) / requests * (((1 + 2 * renewals - 2 / s) / s**2) @ _STEHFEST)
    return np.asarray(np.maximum(variance / requests, 0))


def swing_variance(windows_s: Floats, sigma: float, tau_s: float) -> Floats:
    """The variance of a window's mean rate over its square: the log-normal's covariance, averaged over all lags."""
    lags = _LAGS**3  # Dense near zero, where a long window's covariance lies.
    covariance = np.expm1(sigma**2 * np.exp(-np.outer(windows_s, lags) / tau_s))
    return np.asarray((2 * (1 - lags) * covariance * 3 * _LAGS**2).mean(axis=1))
