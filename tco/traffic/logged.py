"""What a scenario's traffic takes from its log where it states nothing itself."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tco.finding import Finding
from tco.scenario.traffic import MAX_TOKENS, LengthSpread, Traffic
from tco.traffic.lengths import quantile_table
from tco.traffic.presets import weekly_profile
from tco.traffic.rate_series import RateSeries
from tco.traffic.trace import Trace
from tco.traffic.trend import trend_of
from tco.units import HOURS_PER_WEEK, SECONDS_PER_HOUR

MOST_CACHED_SHARE = 0.999
_LONGEST_FINE_STEP_S = 2 * SECONDS_PER_HOUR


class LoggedTraffic(NamedTuple):
    traffic: Traffic
    log: Trace | RateSeries
    findings: tuple[Finding, ...]


def with_log(traffic: Traffic, log: Trace | RateSeries) -> LoggedTraffic:
    """The cache is counted once: by a stated share, else by the trace's structure, else by the log's own share."""
    taken: dict[str, float] = {}
    findings = []
    has_structure = isinstance(log, Trace) and log.has_structure
    if "cached_prompt_share" not in traffic.model_fields_set:
        if log.cached_share and not has_structure and not traffic.stated("prefixes", "conversations"):
            taken["cached_prompt_share"] = min(log.cached_share, MOST_CACHED_SHARE)
    elif isinstance(log, Trace) and has_structure and traffic.cached_prompt_share:
        log = log.without_structure()
        findings.append(Finding("structure_unused", share=traffic.cached_prompt_share))
    for key in ("input_tokens", "output_tokens") if isinstance(log, RateSeries) else ():
        if getattr(traffic, key) is None and (mean := getattr(log, key)) is not None:
            taken[key] = max(round(mean, 1), 1.0)
    if taken:
        findings.append(Finding("taken_from_log", **taken))
    if (trend := trend_of(log)) and trend.is_clear and traffic.duration_s is None:
        findings.append(Finding("traffic_trend", change=trend.change, last_week_over_mean=trend.last_week_over_mean))
    findings += coarse_steps(log)
    if isinstance(log, RateSeries) and not log.shows_hours:
        log = _with_profile(log, traffic)
    return LoggedTraffic(traffic.model_copy(update=taken), log, tuple(findings))


def coarse_steps(log: Trace | RateSeries) -> list[Finding]:
    if isinstance(log, RateSeries) and log.step_s > _LONGEST_FINE_STEP_S:
        return [Finding("coarse_series", step_s=log.step_s, has_profile=not log.shows_hours)]
    return []


def giving_way_to(series: RateSeries, traffic: Traffic) -> dict[str, Any]:
    """The changes that put the series' means in place of stated ones. A spread is stretched to the new mean."""
    if traffic.stated("prefixes", "conversations"):
        return {}
    changes: dict[str, Any] = {} if series.cached_share is None else {"cached_prompt_share": None}
    for key in ("input_tokens", "output_tokens"):
        if (mean := getattr(series, key)) is not None and isinstance(spread := getattr(traffic, key), LengthSpread):
            factor = mean / float(quantile_table(spread).mean())
            figures = spread.model_dump(exclude_none=True).items()
            changes[key] = {name: min(max(round(tokens * factor, 1), 1.0), MAX_TOKENS) for name, tokens in figures}
        elif mean is not None:
            changes[key] = None
    return changes


def _with_profile(series: RateSeries, traffic: Traffic) -> RateSeries:
    """Each step keeps its requests, spread over its hours as the profile spreads them."""
    edges_s = np.union1d(series.edges_s, np.arange(0, series.span_s, SECONDS_PER_HOUR))
    steps = np.searchsorted(series.edges_s, edges_s[:-1], side="right") - 1
    weights = weekly_profile(traffic.profile)[(edges_s[:-1] // SECONDS_PER_HOUR).astype(int) % HOURS_PER_WEEK]
    means = (np.bincount(steps, weights * np.diff(edges_s)) / np.diff(series.edges_s))[steps]
    shape = np.divide(weights, means, out=np.ones(len(steps)), where=means > 0)
    return replace(series, edges_s=edges_s, rate_rps=series.rate_rps[steps] * shape)
