"""A monitoring export or an observation table as a rate series, and an export as an observation table."""

import numpy as np

from tco.arrays import Floats
from tco.curves.columns import LATENCIES
from tco.curves.observations import Observations, weighted_mean
from tco.errors import InputError
from tco.finding import Finding
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.options import ask_column
from tco.traffic.readers.rates import Export
from tco.traffic.readers.times import EPOCH_IN_WEEK_S, LONGEST_S
from tco.units import SECONDS_PER_WEEK

_GAP_STEPS = 1.5
_MAPPED_AS = {"input_tokens": "input_token_rate", "output_tokens": "output_token_rate", "replicas": "replicas"}


def series_of_export(export: Export, layout: str) -> tuple[RateSeries, float | None]:
    """Also gives the seconds from Monday at 00:00 to the series' start, when it has dates."""
    windows = _windows(export)
    series = _series(windows, layout, export.whole_s)
    return series, export.times.in_week_s(float(windows.start_s[0]) + EPOCH_IN_WEEK_S)


def series_of_observations(observed: Observations) -> tuple[RateSeries, float | None]:
    whole_s = float(observed.end_s[-1] - observed.start_s[0])
    if whole_s > LONGEST_S:
        raise InputError(f"{observed.origin}: spans more than 53 weeks. Check its first and last time, or cut it.")
    return _series(observed, "observations", whole_s), float(observed.start_s[0] + EPOCH_IN_WEEK_S) % SECONDS_PER_WEEK


def observations_of_export(export: Export) -> Observations:
    """Steps that lack a figure are not observed."""
    for name, meaning in _MAPPED_AS.items():
        if name not in export.figures:
            raise ask_column(f"{export.origin}: no column gives {name} for each time.", meaning, export.columns)
    if not export.times.is_calendar:
        raise InputError(f"{export.origin}: {export.times.header.text} holds no dates. Export it with dates and times.")
    windows = _windows(export)
    has_lengths = ~np.isnan(windows.input_tokens + windows.output_tokens)
    if not (is_served := (windows.requests > 0) & has_lengths & (windows.replicas > 0)).any():
        raise InputError(f"{export.origin}: no row has requests, lengths and replicas together. Export one period.")
    return _windows(export, is_served | ((windows.requests == 0) & ~np.isnan(windows.replicas)))


def _windows(export: Export, kept: "np.ndarray | slice" = slice(None)) -> Observations:
    start_s = export.figures.index.to_numpy(float)
    gaps_s = np.diff(start_s, append=np.inf)
    duration_s = np.where(gaps_s > _GAP_STEPS * export.step_s, export.step_s, gaps_s)[kept]

    def figure(name: str) -> Floats:
        return (
            export.figures[name].to_numpy(float)[kept] if name in export.figures else np.full(len(duration_s), np.nan)
        )

    return Observations(
        start_s=start_s[kept] - EPOCH_IN_WEEK_S,
        duration_s=duration_s,
        requests=figure("rate_rps") * duration_s,
        input_tokens=figure("input_tokens"),
        output_tokens=figure("output_tokens"),
        replicas=figure("replicas"),
        cached_prompt_share=figure("cached_prompt_share"),
        latencies_ms={name: figure(name) for name in LATENCIES if name in export.figures},
        rough_percentiles=True,
        origin=export.origin,
        findings=export.findings,
    )


def _series(windows: Observations, layout: str, whole_s: float) -> RateSeries:
    """A window's rate holds until the next one begins."""
    edges_s = np.round(np.append(windows.start_s, windows.end_s[-1]) - windows.start_s[0], 6)
    gaps_s = np.diff(edges_s) - windows.duration_s
    findings = windows.findings
    if (missing_s := whole_s - windows.observed_s) > np.median(windows.duration_s) / 2:
        longest = int(np.argmax(gaps_s))
        gap = {"longest_s": float(gaps_s[longest]), "after_s": float(edges_s[longest] + windows.duration_s[longest])}
        findings += (Finding("series_gaps", origin=windows.origin, missing_s=missing_s, whole_s=whole_s, **gap),)
    return RateSeries(
        edges_s,
        np.round(windows.requests / windows.duration_s, 12),
        layout,
        findings,
        input_tokens=weighted_mean(windows.input_tokens, windows.requests),
        output_tokens=weighted_mean(windows.output_tokens, windows.requests),
        cached_share=windows.mean_cached_share
        if windows.prompt_tokens.any()
        else weighted_mean(windows.cached_prompt_share, windows.requests),
    )
