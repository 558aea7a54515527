"""A traffic log summed up as a `[traffic]` table: its volume, profile, burstiness, lengths and structure."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tco.arrays import Floats, Tokens
from tco.finding import Finding
from tco.scenario.changes import stated
from tco.scenario.traffic import MAX_TURNS, Bursts, LengthSpread, Traffic
from tco.traffic.burst_fit import FEWEST_WINDOWS, Dispersion, fitted_bursts
from tco.traffic.demand import RatePath, even_edges
from tco.traffic.lengths import length_table
from tco.traffic.logged import MOST_CACHED_SHARE, coarse_steps
from tco.traffic.presets import preset_bursts
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.options import AS_FOUND, LogOptions
from tco.traffic.readers.reading import PlacedLog, read_placed_log
from tco.traffic.reuse import Reuse, reuse_in
from tco.traffic.trace import Trace
from tco.traffic.trend import Trend, requests_between, trend_of
from tco.units import HOURS_PER_WEEK, SECONDS_PER_DAY, SECONDS_PER_HOUR

FEWEST_REQUESTS = 200
"""For a figure of burstiness."""
_PERCENTS = (1, 5, 10, 25, 50, 75, 90, 95, 99)
_MEAN_WITHIN = 0.03
_MOST_WINDOWS = 2_000_000
_LEAST_THINK_S = 0.1

Setting = tuple[Any, Finding]
"""A key's value, and what to say beside it."""


@dataclass(frozen=True, kw_only=True)
class TrafficDescription:
    path: Path
    format: str
    requests: float
    span_s: float
    mean_input_tokens: float | None
    mean_output_tokens: float | None
    cached_share: float | None
    """As the log states it."""
    block_tokens: int | None
    settings: dict[str, Setting]
    trend: Trend | None
    reuse: Reuse | None
    notices: tuple[Finding, ...]

    @property
    def mean_rps(self) -> float:
        return self.requests / self.span_s

    @property
    def table(self) -> dict[str, Any]:
        """The `[traffic]` table as plain values."""
        return {key: stated(value) for key, (value, _) in self.settings.items()}

    @property
    def traffic(self) -> Traffic:
        return Traffic.model_validate(self.table)


def describe_traffic(path: Path, options: LogOptions = AS_FOUND) -> TrafficDescription:
    placed = read_placed_log(path, options)
    log = placed.log
    has_arrivals = log.format != "sessions"
    trend = trend_of(log) if has_arrivals else None
    settings = _volume(placed, trend) if has_arrivals else {}
    reuse = reuse_in(log) if isinstance(log, Trace) and log.has_structure else None
    if isinstance(log, Trace):
        means: list[float | None] = [float(log.input_tokens.mean()), float(log.output_tokens.mean())]
        settings |= {"input_tokens": _spread(log.input_tokens), "output_tokens": _spread(log.output_tokens)}
        settings |= _structure(log.take(slice(reuse.requests)), reuse) if reuse else {}
    else:
        means = [log.input_tokens, log.output_tokens]
        for key, mean in zip(("input_tokens", "output_tokens"), means, strict=True):
            settings |= {} if mean is None else {key: (max(_rounded(mean), 1), Finding("remark_mean_only"))}
    if log.cached_share and not {"conversations", "prefixes"} & settings.keys():
        share = round(min(log.cached_share, MOST_CACHED_SHARE), 3)
        settings["cached_prompt_share"] = share, Finding("remark_cached_share")
    short = [Finding("short_trace", span_s=log.span_s, origin=str(path))] * ("log_span_s" in settings)
    return TrafficDescription(
        path=path,
        format=log.format,
        requests=float(requests_between(log, np.array([0.0, log.span_s]))[0]),
        span_s=log.span_s,
        mean_input_tokens=means[0],
        mean_output_tokens=means[1],
        cached_share=log.cached_share,
        block_tokens=log.block_tokens if isinstance(log, Trace) else None,
        settings=settings,
        trend=trend,
        reuse=reuse,
        notices=(*log.notices, *short, *coarse_steps(log)),
    )


def _volume(placed: PlacedLog, trend: Trend | None) -> dict[str, Setting]:
    """With a clear trend, the volume is the last week's: that is where growth starts from."""
    log = placed.log
    trend = trend if trend and trend.is_clear else None
    hourly_rps, expected = _profile(placed, trend.rate if trend else 0.0)
    hours, is_dated = len(hourly_rps), placed.start_in_week_s is not None
    last_week = requests_between(log, np.array([log.span_s - 7 * SECONDS_PER_DAY, log.span_s]))[0]
    per_day = last_week / 7 if trend else hourly_rps.mean() * SECONDS_PER_DAY
    volume = Finding(
        "remark_volume", requests=float(expected.requests[-1]), span_s=log.span_s, is_last_week=bool(trend)
    )
    profile = tuple(np.round(hourly_rps / hourly_rps.mean(), 3).tolist()) if hours > 1 else "flat"
    bursts = _bursts(log, expected, has_profile=hours > 1)
    settings: dict[str, Setting] = {
        "requests_per_day": (_rounded(per_day), volume),
        "profile": (profile, Finding("remark_profile", hours=hours, is_dated=is_dated)),
        "burstiness": (
            bursts or "typical",
            Finding("remark_bursts", is_fitted=bool(bursts), has_gaps=isinstance(log, Trace)),
        ),
    }
    if isinstance(log, RateSeries) and not log.shows_hours:
        settings["profile"] = Traffic().profile, Finding("remark_profile_assumed")
    if hours < HOURS_PER_WEEK:
        settings["log_span_s"] = _rounded(log.span_s), Finding("remark_log_span")
    return settings


def _profile(placed: PlacedLog, growth_rate: float) -> tuple[Floats, RatePath]:
    """The mean rate in each hour of the week, or of the day, or overall; and that over the log, with its growth."""
    start_s, span_s = placed.start_in_week_s or 0.0, placed.log.span_s
    hours = next((hours for hours in (HOURS_PER_WEEK, 24) if span_s >= (hours - 0.5) * SECONDS_PER_HOUR), 1)
    edges_s = (even_edges(span_s + start_s % SECONDS_PER_HOUR, SECONDS_PER_HOUR) - start_s % SECONDS_PER_HOUR).clip(0)
    edges_s[-1] = span_s
    slots = (int(start_s // SECONDS_PER_HOUR) + np.arange(len(edges_s) - 1)) % hours
    level = np.exp(growth_rate * (edges_s[1:] - span_s) / SECONDS_PER_DAY)
    hourly_rps = np.bincount(slots, requests_between(placed.log, edges_s)) / np.bincount(
        slots, np.diff(edges_s) * level
    )
    return hourly_rps, RatePath.of(edges_s, hourly_rps[slots] * level)


def _bursts(log: Trace | RateSeries, expected: RatePath, has_profile: bool) -> Bursts | None:
    """What varies about the profile. None when the log is too small or too coarse to show it."""
    span_s, requests = float(expected.edges_s[-1]), float(expected.requests[-1])
    longest_s = min(span_s / FEWEST_WINDOWS, SECONDS_PER_HOUR if has_profile else span_s)
    if isinstance(log, Trace):
        shortest_s, cv = max(span_s / requests, span_s / _MOST_WINDOWS), None
    else:
        shortest_s, cv = (
            max(log.step_s, span_s / _MOST_WINDOWS),
            preset_bursts("typical", 1).cv,
        )
    windows_s = shortest_s * 2.0 ** np.arange(24)
    windows_s = windows_s[windows_s <= longest_s]
    if len(windows_s) < 3 or requests < FEWEST_REQUESTS:
        return None
    measured = []
    for window_s in windows_s.tolist():
        edges_s = np.arange(int(span_s / window_s) + 1) * window_s
        counts, means = requests_between(log, edges_s), expected.between(edges_s)
        measured.append(
            Dispersion(window_s, float(np.var(counts - means, ddof=1) / (requests / span_s * window_s)), len(counts))
        )
    return fitted_bursts(measured, float(np.average(expected.rate_rps, weights=np.diff(expected.requests))), cv)


def _structure(trace: Trace, reuse: Reuse) -> dict[str, Setting]:
    """`input_tokens` becomes the first turn's prompt. It is weighted by the turns that repeat it, to keep the mean."""
    later = np.flatnonzero(reuse.previous >= 0)
    before, opening = reuse.previous[later], np.arange(len(reuse.previous))
    for request, previous in zip(later.tolist(), before.tolist(), strict=True):
        opening[request] = opening[previous]
    prefix_tokens = int(reuse.prefix_tokens)
    first_prompts, remark = _spread(trace.input_tokens[opening], least=prefix_tokens)
    settings: dict[str, Setting] = {"input_tokens": (first_prompts, remark)}
    if len(later):
        turns = np.unique(opening, return_counts=True)[1].clip(max=MAX_TURNS).astype(np.int32)
        logged_s = np.empty(0) if trace.think_s is None else trace.think_s[later][~np.isnan(trace.think_s[later])]
        new_tokens = trace.input_tokens[later] - trace.input_tokens[before] - trace.output_tokens[before]
        conversations = {
            "turns": _spread(turns)[0],
            "think_s": _waits(logged_s if len(logged_s) else trace.arrival_s[later] - trace.arrival_s[before]),
            "new_input_tokens": _spread(new_tokens.clip(1))[0],
            "max_context": int((trace.input_tokens + trace.output_tokens).max()),
        }
        is_inferred, has_think_times = trace.conversation is None, bool(len(logged_s))
        remark = Finding(
            "remark_conversations", count=len(turns), is_inferred=is_inferred, has_think_times=has_think_times
        )
        settings["conversations"] = conversations, remark
        settings["input_tokens"] = first_prompts, Finding("remark_first_turn", mean=float(trace.input_tokens.mean()))
    if prefix_tokens:
        settings["prefixes"] = {"count": reuse.prefix_count, "tokens": prefix_tokens}, Finding("remark_prefixes")
    return settings


def _spread(counts: Tokens, least: int = 0) -> Setting:
    """Quantiles keep the shape, but cost follows the mean: where they miss it, a mean and a p95 are given.

    Prompts that must hold a prefix of `least` tokens always get quantiles, since only those can start at it.
    """
    mean, counts = float(counts.mean()), counts.clip(least)
    if counts.min() == counts.max():
        return float(counts[0]), Finding("remark_fixed_length")
    quantiles = _quantiles(np.rint(np.percentile(counts, _PERCENTS)))
    spread = LengthSpread(**quantiles, max=float(counts.max()))
    fitted_mean = float(length_table(spread).mean())
    if least or abs(fitted_mean / mean - 1) <= _MEAN_WITHIN:
        return spread, Finding("remark_quantiles", mean=mean, fitted_mean=fitted_mean)
    p95 = min(max(quantiles["p95"], _rounded(mean)), _rounded(3.8 * mean))
    return LengthSpread(mean=_rounded(mean), p95=p95), Finding("remark_log_normal", p95=quantiles["p95"])


def _waits(waits_s: Floats) -> float | dict[str, float]:
    """What the cache keeps follows the usual wait, not the mean, which a few nights' breaks would set."""
    quantiles = _quantiles(
        np.array(
            [
                float(f"{each:.3g}")
                for each in np.percentile(waits_s.clip(_LEAST_THINK_S, 6 * SECONDS_PER_DAY), _PERCENTS)
            ]
        )
    )
    return quantiles["p50"] if quantiles["p1"] == quantiles["p99"] else quantiles | {"max": quantiles["p99"]}


def _quantiles(values: Floats) -> dict[str, float]:
    return {f"p{percent}": value for percent, value in zip(_PERCENTS, values.tolist(), strict=True)}


def _rounded(value: float) -> float:
    return float(round(value) if value >= 1000 else f"{value:.4g}")
