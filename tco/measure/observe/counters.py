"""One replica's counters, through restarts and gaps: what it did in each window, and when it ran."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tco.arrays import Flags, Floats
from tco.measure.observe.metric_sets import Labels, MetricSet

LOOKBACK_S = 300.0
"""Prometheus takes a series to be alive for this long after a sample."""
SERVING_SHARE = 0.1
"""A replica that was not scraped ran meanwhile if its counters rose at this share of their usual pace, or more."""
_INSTANT_S = 0.001


@dataclass(frozen=True, eq=False)
class Series:
    """`name` has no prefix. It need not hold every sample, but it has those on both sides of a reset or a gap."""

    name: str
    labels: Labels
    times_s: Floats
    values: Floats

    @property
    def rises(self) -> Floats:
        """From each sample to the next. A counter that falls has started again from zero."""
        steps = np.diff(self.values)
        return np.where(steps < 0, self.values[1:], steps)


@dataclass(frozen=True, eq=False)
class Replica:
    series: Sequence[Series]
    metrics: MetricSet
    edges_s: Floats
    """Where the windows begin and end."""

    def has(self, name: str) -> bool:
        return any(series.name == name for series in self.series)

    def increase(self, name: str) -> Floats:
        """In each window, over all the series of that name. What a gap hid is spread evenly over the gap."""
        totals = np.zeros(len(self.edges_s))
        for series in self.series:
            if series.name == name:
                totals += np.interp(self.edges_s, *self._cumulative(series))
        return np.diff(totals)

    def level(self, name: str) -> Floats:
        """A gauge at the end of each window; NaN where it has none."""
        levels = [np.interp(self.edges_s[1:], each.times_s, each.values) for each in self.series if each.name == name]
        return np.max(levels, axis=0) if levels else np.full(len(self.edges_s) - 1, np.nan)

    @cached_property
    def spells_s(self) -> Floats:
        """A row for each unbroken time that it ran: the start and the end."""
        breaks = np.flatnonzero(~self._runs_on)
        return np.column_stack([self._times_s[np.r_[0, breaks + 1]], self._times_s[np.r_[breaks, -1]]])

    @cached_property
    def unscraped_s(self) -> float:
        """Time in the windows during which it served, but was not scraped."""
        stretches_s = np.diff(self._times_s.clip(self.edges_s[0], self.edges_s[-1]))
        return float(stretches_s[self._runs_on & (stretches_s > max(LOOKBACK_S, self._step_s))].sum())

    @cached_property
    def restarts(self) -> int:
        ends_s = self._times_s[1:]
        return int((self._resets & (ends_s > self.edges_s[0]) & (ends_s <= self.edges_s[-1])).sum())

    @property
    def _step_s(self) -> float:
        return float(self.edges_s[1] - self.edges_s[0]) + _INSTANT_S

    @cached_property
    def _times_s(self) -> Floats:
        return np.unique(np.concatenate([series.times_s for series in self.series]))

    @cached_property
    def _work(self) -> Floats:
        """Done by each sample, since the first."""
        counters = [series for series in self.series if series.name == self.metrics.work]
        done = [np.interp(self._times_s, each.times_s, np.r_[0, each.rises.cumsum()]) for each in counters]
        return np.sum(done, axis=0) if done else np.zeros(len(self._times_s))

    @cached_property
    def _resets(self) -> Flags:
        counters = (series for series in self.series if series.name == self.metrics.work)
        fallen_s = [series.times_s[1:][np.diff(series.values) < 0] for series in counters]
        return np.isin(self._times_s[1:], np.concatenate([[], *fallen_s]))

    @cached_property
    def _runs_on(self) -> Flags:
        """Whether it ran from each sample to the next."""
        stretches_s, work = np.diff(self._times_s), np.diff(self._work)
        is_short = (stretches_s <= LOOKBACK_S) | ((stretches_s <= self._step_s) & ~self._resets)
        pace = work[is_short].sum() / max(stretches_s[is_short].sum(), _INSTANT_S)
        is_serving: Flags = work > SERVING_SHARE * pace * stretches_s
        return np.logical_or(is_short, is_serving & ~self._resets)

    @cached_property
    def _was_seen_to_start(self) -> bool:
        """Its first sample holds no more than it went on to do in a few minutes. Otherwise it ran before, unseen."""
        first_s = self._times_s[0]
        counters = (series for series in self.series if series.name == self.metrics.work)
        at_first = sum(series.values[0] for series in counters if series.times_s[0] == first_s)
        soon = np.interp(first_s + LOOKBACK_S, self._times_s, self._work)
        return bool(first_s > self.edges_s[0] and at_first <= soon)

    def _cumulative(self, series: Series) -> tuple[Floats, Floats]:
        """What a counter holds when its replica starts, or when it first appears, was done in the next instant."""
        is_new = self._was_seen_to_start or series.times_s[0] > self._times_s[0]
        totals = np.r_[series.values[0] * is_new, series.rises].cumsum()
        spell = np.searchsorted(self.spells_s[:, 0], series.times_s, side="right")
        starts = np.flatnonzero(np.diff(spell, prepend=0))
        times_s = series.times_s.copy()
        times_s[starts] += _INSTANT_S
        return np.insert(times_s, starts, series.times_s[starts]), np.insert(totals, starts, np.r_[0, totals][starts])
