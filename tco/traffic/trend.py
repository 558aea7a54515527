"""Whether a log's volume grows or shrinks, from two weeks of it or more."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tco.arrays import Floats
from tco.traffic.rate_series import RateSeries
from tco.traffic.trace import Trace
from tco.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

FEWEST_DAYS = 14
_DAYS_PER_YEAR = 365.25
_LEAST_CHANGE = 0.02
"""Over the whole log. A smaller one is not worth a word, however sure."""
_STEEPEST = 1.0


@dataclass(frozen=True, kw_only=True)
class Trend:
    """Each rate is that of the logarithm of the daily volume, a day. `low` and `high` bound it at 95%."""

    rate: float
    low: float
    high: float
    days: int
    last_week_over_mean: float

    @property
    def is_clear(self) -> bool:
        return self.low * self.high > 0 and abs(self.change) >= _LEAST_CHANGE

    @property
    def change(self) -> float:
        """From the log's start to its end."""
        return math.expm1(self.rate * self.days)

    def growth_per(self, days: float) -> tuple[float, float, float]:
        """The best estimate and its bounds."""
        best, low, high = (math.expm1(each * days) for each in (self.rate, self.low, self.high))
        return best, low, high

    @property
    def growth_per_year(self) -> float:
        return self.growth_per(_DAYS_PER_YEAR)[0]


def requests_between(log: Trace | RateSeries, edges_s: Floats) -> Floats:
    if isinstance(log, Trace):
        return np.diff(np.searchsorted(log.arrival_s, edges_s)).astype(float)
    so_far = np.append(0.0, np.cumsum(log.rate_rps * np.diff(log.edges_s)))
    return np.asarray(np.diff(np.interp(edges_s, log.edges_s, so_far)))


def trend_of(log: Trace | RateSeries) -> Trend | None:
    """A line through the logarithms of the daily totals, with a level for each weekday. Empty days are left out."""
    days = int((log.span_s + SECONDS_PER_HOUR / 2) // SECONDS_PER_DAY)
    totals = requests_between(log, log.span_s - np.arange(days, -1, -1.0) * SECONDS_PER_DAY)
    day = np.flatnonzero(totals > 0)
    terms = np.column_stack((day, day[:, None] % 7 == np.unique(day % 7)))
    if days < FEWEST_DAYS or (freedom := len(day) - terms.shape[1]) < 3:
        return None
    fit = np.linalg.lstsq(terms, np.log(totals[day]), rcond=None)[0]
    variance = np.sum((np.log(totals[day]) - terms @ fit) ** 2) / freedom
    margin = stdtrit(freedom, 0.975) * math.sqrt(variance * np.linalg.inv(terms.T @ terms)[0, 0])
    rate, low, high = np.clip([fit[0], fit[0] - margin, fit[0] + margin], -_STEEPEST, _STEEPEST).tolist()
    return Trend(rate=rate, low=low, high=high, days=days, last_week_over_mean=totals[-7:].mean() / totals.mean())
