"""A traffic log summed up as a `[traffic]` table: its volume, profile, burstiness and lengths."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tco.arrays import Floats, Tokens
from tco.finding import Finding, Notice
from tco.scenario.changes import stated
from tco.scenario.traffic import Bursts, LengthSpread, Traffic
from tco.traffic.burst_fit import FEWEST_WINDOWS, Dispersion, fitted_bursts
from tco.traffic.demand import RatePath, even_edges
from tco.traffic.lengths import length_table
from tco.traffic.presets import preset_bursts
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.reading import PlacedLog, read_placed_log
from tco.traffic.trace import Trace
from tco.units import HOURS_PER_WEEK, SECONDS_PER_DAY, SECONDS_PER_HOUR

FEWEST_REQUESTS = 200
"""For a figure of burstiness."""
_PERCENTS = (1, 5, 10, 25, 50, 75, 90, 95, 99)
_MEAN_WITHIN = 0.03
_MOST_WINDOWS = 2_000_000


@dataclass(frozen=True, kw_only=True)
class TrafficDescription:
    """`remarks` holds what to say beside each key of `traffic`. A rate series has no lengths."""

    path: Path
    format: str
    requests: int
    span_s: float
    mean_rps: float
    mean_input_tokens: float | None
    mean_output_tokens: float | None
    traffic: Traffic
    remarks: dict[str, str]
    notices: tuple[Finding, ...]

    @property
    def table(self) -> dict[str, Any]:
        """The `[traffic]` table as plain values."""
        return dict(stated(self.traffic))

    @property
    def toml(self) -> str:
        """To paste into a scenario. Its lines fit 80 columns."""
        lines = ["[traffic]"]
        for key, value in self.table.items():
            lines += [f"# {self.remarks[key]}"] if key in self.remarks else []
            lines += _toml_lines(key, value)
        return "\n".join(lines) + "\n"

    @property
    def document(self) -> dict[str, Any]:
        """Ready for JSON."""
        figures = ("format", "requests", "span_s", "mean_rps", "mean_input_tokens", "mean_output_tokens")
        return {
            "file": str(self.path),
            **{name: getattr(self, name) for name in figures},
            "traffic": self.table,
            "toml": self.toml,
            "warnings": [{"code": notice.code, "message": notice.values["message"]} for notice in self.notices],
        }


def describe_traffic(path: Path) -> TrafficDescription:
    placed = read_placed_log(path)
    log = placed.log
    span_s = log.span_s if isinstance(log, Trace) else float(log.edges_s[-1])
    requests = float(_counts(log, np.array([0.0, span_s]))[0])
    hourly_rps, expected = _profile(placed, span_s)
    values: dict[str, Any] = {"requests_per_day": _rounded(hourly_rps.mean() * SECONDS_PER_DAY)}
    values["profile"] = tuple(np.round(hourly_rps / hourly_rps.mean(), 3).tolist()) if len(hourly_rps) > 1 else "flat"
    bursts = _bursts(log, expected, has_profile=len(hourly_rps) > 1)
    values["burstiness"] = bursts or "typical"
    remarks = {
        "requests_per_day": f"{requests:,.0f} requests in {_duration(span_s)}: {requests / span_s:,.4g} a second.",
        "profile": _profile_remark(len(hourly_rps), placed.start_in_week_s is not None),
        "burstiness": _burst_remark(log, bursts),
    }
    means: dict[str, float | None] = dict.fromkeys(("mean_input_tokens", "mean_output_tokens"))
    if isinstance(log, Trace):
        for key, tokens in (("input_tokens", log.input_tokens), ("output_tokens", log.output_tokens)):
            means[f"mean_{key}"] = float(tokens.mean())
            values[key], remarks[key] = _lengths(tokens)
    return TrafficDescription(
        path=path,
        format=log.format,
        requests=round(requests),
        span_s=span_s,
        mean_rps=requests / span_s,
        traffic=Traffic.model_construct(**values),
        remarks=remarks,
        notices=(*log.notices, *_too_short(path, span_s, len(hourly_rps))),
        **means,
    )


def _counts(log: Trace | RateSeries, edges_s: Floats) -> Floats:
    if isinstance(log, Trace):
        return np.diff(np.searchsorted(log.arrival_s, edges_s)).astype(float)
    return RatePath.of(log.edges_s, log.rate_rps).between(edges_s)


def _profile(placed: PlacedLog, span_s: float) -> tuple[Floats, RatePath]:
    """The mean rate in each hour of the week, or of the day, or overall; and that laid over the log's span."""
    start_s = placed.start_in_week_s or 0.0
    hours = next((hours for hours in (HOURS_PER_WEEK, 24) if span_s >= (hours - 0.5) * SECONDS_PER_HOUR), 1)
    edges_s = (even_edges(span_s + start_s % SECONDS_PER_HOUR, SECONDS_PER_HOUR) - start_s % SECONDS_PER_HOUR).clip(0)
    edges_s[-1] = span_s
    slots = (int(start_s // SECONDS_PER_HOUR) + np.arange(len(edges_s) - 1)) % hours
    hourly_rps = np.bincount(slots, _counts(placed.log, edges_s)) / np.bincount(slots, np.diff(edges_s))
    return hourly_rps, RatePath.of(edges_s, hourly_rps[slots])


def _bursts(log: Trace | RateSeries, expected: RatePath, has_profile: bool) -> Bursts | None:
    """What varies about the profile. None when the log is too small or too coarse to show it."""
    span_s, requests = float(expected.edges_s[-1]), float(expected.requests[-1])
    longest_s = min(span_s / FEWEST_WINDOWS, SECONDS_PER_HOUR if has_profile else span_s)
    if isinstance(log, Trace):
        shortest_s, cv = max(span_s / requests, span_s / _MOST_WINDOWS), None
    else:
        shortest_s, cv = (
            max(float(np.median(np.diff(log.edges_s))), span_s / _MOST_WINDOWS),
            preset_bursts("typical", 1).cv,
        )
    windows_s = shortest_s * 2.0 ** np.arange(24)
    windows_s = windows_s[windows_s <= longest_s]
    if len(windows_s) < 3 or requests < FEWEST_REQUESTS:
        return None
    measured = []
    for window_s in windows_s.tolist():
        edges_s = np.arange(int(span_s / window_s) + 1) * window_s
        counts, means = _counts(log, edges_s), expected.between(edges_s)
        measured.append(
            Dispersion(window_s, float(np.var(counts - means, ddof=1) / (requests / span_s * window_s)), len(counts))
        )
    return fitted_bursts(measured, float(np.average(expected.rate_rps, weights=np.diff(expected.requests))), cv)


def _lengths(tokens: Tokens) -> tuple[float | LengthSpread, str]:
    """Quantiles keep the shape, but cost follows the mean: where they miss it, a mean and a p95 are given."""
    mean = float(tokens.mean())
    if tokens.min() == tokens.max():
        return mean, "The same in every request."
    quantiles = dict(
        zip((f"p{each}" for each in _PERCENTS), np.rint(np.percentile(tokens, _PERCENTS)).tolist(), strict=True)
    )
    spread = LengthSpread(**quantiles, max=float(tokens.max()))
    fitted_mean = float(length_table(spread).mean())
    if abs(fitted_mean / mean - 1) <= _MEAN_WITHIN:
        return spread, f"Mean {mean:,.1f} in the log, and {fitted_mean:,.1f} from these quantiles."
    p95 = min(max(quantiles["p95"], _rounded(mean)), _rounded(3.8 * mean))
    return LengthSpread(
        mean=_rounded(mean), p95=p95
    ), f"Log-normal fits only roughly: the log's p95 is {quantiles['p95']:,.0f}."


def _profile_remark(hours: int, is_dated: bool) -> str:
    if hours == 1:
        return "The log is under a day, so it shows no daily rhythm."
    start = "Monday at 00:00" if hours == HOURS_PER_WEEK else "00:00"
    return f"One multiplier an hour, from {start if is_dated else 'the start of the log, which has no dates'}."


def _burst_remark(log: Trace | RateSeries, bursts: Bursts | None) -> str:
    if bursts is None:
        return "Assumed: the log is too small or too coarse to show bursts."
    if isinstance(log, Trace):
        return "Fitted to the variance of the log's counts."
    return "Swings are fitted to the series; cv is assumed, as a series has no gaps."


def _too_short(path: Path, span_s: float, hours: int) -> list[Finding]:
    if hours == HOURS_PER_WEEK:
        return []
    missing = "quiet nights and busier hours" if hours == 1 else "the differences between days"
    message = (
        f"{path}: covers {_duration(span_s)}, so {missing} are missing from the volume and the profile. Describe a "
        'week of traffic, or set a profile such as "chat" with the real daily volume.'
    )
    return [Notice("short_trace", message)]


def _duration(seconds: float) -> str:
    if seconds >= 2 * SECONDS_PER_DAY:
        return f"{seconds / SECONDS_PER_DAY:,.1f} days"
    return f"{seconds / SECONDS_PER_HOUR:.1f} hours" if seconds >= 7200 else f"{seconds / 60:.1f} minutes"


def _rounded(value: float) -> float:
    return float(round(value) if value >= 1000 else f"{value:.4g}")


def _toml_lines(key: str, value: Any) -> list[str]:
    if isinstance(value, list):
        rows = (", ".join(f"{each:.3f}" for each in value[at : at + 8]) for at in range(0, len(value), 8))
        return [f"{key} = [", *(f"  {row}," for row in rows), "]"]
    if isinstance(value, dict):
        inline = f"{key} = {{ {', '.join(f'{name} = {each}' for name, each in value.items())} }}"
        return [inline] if len(inline) < 80 else [f"{key}.{name} = {each}" for name, each in value.items()]
    return [f'{key} = "{value}"' if isinstance(value, str) else f"{key} = {value:_}"]
