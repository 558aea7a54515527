"""From the planned traffic to the observed, one cause at a time, as changes to the scenario's keys."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tco.analyses.reconcile.week import Week
from tco.arrays import Floats, Tokens
from tco.comparison.results import Comparison
from tco.curves.observations import Observations
from tco.scenario.changes import stated
from tco.scenario.traffic import MAX_TOKENS, Traffic
from tco.traffic.demand import even_edges
from tco.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

Keys = dict[str, Any]
"""Of `[traffic]`. None removes a key."""

SAME_WITHIN = 0.01
"""A smaller change is noise, which could still tip a fleet over by a whole replica."""
MOST_CACHED = 0.999
_WIDEST_P95 = 3.8
_EPOCH_HOUR_OF_WEEK = 72
"""1970 began on a Thursday."""


@dataclass(frozen=True)
class Step:
    """`before` differs from the last step's `after` only when a log had to be put as a profile and lengths first."""

    cause: str
    before: Keys
    after: Keys


@dataclass(frozen=True)
class TrafficChange:
    comparison: Comparison
    observed: Observations
    planned_cached_share: float
    has_prompts: bool

    @property
    def steps(self) -> list[Step]:
        """Only the causes that changed."""
        now = self._volume()
        steps = [Step("volume", {}, now)] if now else []
        lengths, cache = self.lengths(*self.observed.mean_lengths), self.cache(self.observed.mean_cached_share)
        for cause, keys in (("lengths", lengths), ("cache", cache)):
            if keys:
                before = self.plain | (now if self._is_plain(now) else self._as_profile)
                now = before | keys
                steps.append(Step(cause, before, now))
        return steps

    @cached_property
    def plain(self) -> Keys:
        """The planned requests as lengths and a cached share, where a log or conversations gave them."""
        demand = self.comparison.demand
        structure = self._traffic.stated("prefixes", "conversations")
        if not (demand.log or structure):
            return {}
        keys: Keys = dict.fromkeys(structure) | {"cached_prompt_share": _share(self.planned_cached_share)}
        for key in self._length_keys:
            planned = None if demand.trace or structure else stated(getattr(self._traffic, key))
            keys[key] = planned or _spread(getattr(demand.lengths, key))
        return keys

    def lengths(self, input_tokens: float, output_tokens: float) -> Keys:
        """The planned distributions, stretched to these means."""
        keys = {}
        for key, mean in zip(self._length_keys, (input_tokens, output_tokens), strict=False):
            factor = max(mean, 1) / getattr(self.comparison.demand, f"mean_{key}")
            if abs(factor - 1) > SAME_WITHIN:
                keys[key] = _scaled(self.plain.get(key) or stated(getattr(self._traffic, key)), factor)
        return keys

    def cache(self, share: float | None) -> Keys:
        if share is None or not self.has_prompts or abs(share - self.planned_cached_share) <= SAME_WITHIN:
            return {}
        return {"cached_prompt_share": _share(share)}

    @property
    def _traffic(self) -> Traffic:
        return self.comparison.scenario.traffic

    @property
    def _length_keys(self) -> tuple[str, ...]:
        return ("input_tokens", "output_tokens")[: self.has_prompts + self.comparison.has_tokens]

    def _is_plain(self, keys: Keys) -> bool:
        return not self.comparison.demand.log or "profile" in keys

    @property
    def _as_profile(self) -> Keys:
        """The plan's log, at the observed volume."""
        return _profile_keys(Week(self._observed_week.mean_rps, self._planned_week.profile))

    @cached_property
    def _planned_week(self) -> Week:
        demand = self.comparison.demand
        edges_s = even_edges(demand.period_s, SECONDS_PER_HOUR)
        return Week.of(edges_s, demand.expected.between(edges_s), np.diff(edges_s))

    @cached_property
    def _observed_week(self) -> Week:
        observed = self.observed
        first_s = observed.start_s[0] // SECONDS_PER_HOUR * SECONDS_PER_HOUR
        edges_s = np.arange(first_s, observed.end_s[-1] + SECONDS_PER_HOUR, SECONDS_PER_HOUR)
        knots_s = np.maximum.accumulate(np.column_stack([observed.start_s, observed.end_s]).ravel())

        def hourly(amounts: Floats) -> Floats:
            so_far: Floats = np.repeat(np.r_[0, amounts.cumsum()], 2)[1:-1]
            return np.diff(np.interp(edges_s, knots_s, so_far))

        return Week.of(edges_s, hourly(observed.requests), hourly(observed.duration_s), _EPOCH_HOUR_OF_WEEK)

    def _volume(self) -> Keys:
        """Windows of several hours cannot show the shape of a day, so the plan's stands."""
        planned, demand = self._planned_week, self.comparison.demand
        factor = self._observed_week.mean_rps / planned.mean_rps
        observed = self._observed_week.without(demand.times(factor).bursts, planned)
        if np.median(self.observed.duration_s) <= 2 * SECONDS_PER_HOUR and not observed.is_shaped_like(planned):
            return (self.plain if demand.log else {}) | _profile_keys(observed)
        if abs(factor - 1) <= SAME_WITHIN:
            return {}
        if self._traffic.trace:
            return {"trace_scale": _rounded(self._traffic.trace_scale * factor)}
        return {"requests_per_day": _rounded(demand.mean_rps * SECONDS_PER_DAY * factor)}


def _profile_keys(week: Week) -> Keys:
    profile = "flat" if np.ptp(week.profile) <= SAME_WITHIN else week.profile.round(3).tolist()
    volume = {"requests_per_day": _rounded(week.mean_rps * SECONDS_PER_DAY), "profile": profile}
    return volume | dict.fromkeys(("duration_s", "events", "log_span_s"))


def _spread(tokens: Tokens) -> Keys:
    mean = float(tokens.mean())
    return {"mean": _rounded(mean), "p95": _rounded(np.clip(np.percentile(tokens, 95), mean, _WIDEST_P95 * mean))}


def _scaled(lengths: float | Keys, factor: float) -> float | Keys:
    if isinstance(lengths, dict):
        return {key: _scaled(tokens, factor) for key, tokens in lengths.items()}
    return _rounded(np.clip(lengths * factor, 1, MAX_TOKENS))


def _share(share: float) -> float:
    return min(round(share, 4), MOST_CACHED)


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
