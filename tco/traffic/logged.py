"""What a scenario's traffic takes from its log where it states nothing itself."""

from typing import NamedTuple

from tco.finding import Finding
from tco.scenario.traffic import Traffic
from tco.traffic.rate_series import RateSeries
from tco.traffic.trace import Trace
from tco.traffic.trend import trend_of

MOST_CACHED_SHARE = 0.999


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
        if log.cached_share and not has_structure:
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
    return LoggedTraffic(traffic.model_copy(update=taken), log, tuple(findings))
