"""A power log matched to a curve: each point gets the mean watts of the time in which it ran."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from tco.curves.model import Curve, Point, PowerScope
from tco.curves.power_log import Channel, PowerLog, read_power_log
from tco.curves.readers import mlperf_power
from tco.curves.readers.source import Source
from tco.errors import InputError
from tco.files.times import EPOCH
from tco.finding import Finding
from tco.units import SECONDS_PER_HOUR

Span = tuple[float, float]

_ZONE_OFFSETS_S = range(-12 * SECONDS_PER_HOUR, 14 * SECONDS_PER_HOUR + 1, SECONDS_PER_HOUR // 2)
_LEAST_COVERAGE = 0.8
_IDLE_WITHIN_S = 600
_LEAST_IDLE_SAMPLES = 5


def with_power_log(curve: Curve, path: Path, scope: PowerScope | None) -> Curve:
    """The log is taken to cover one replica. It replaces any power that the curve had."""
    log, notices = _replicas_share(read_power_log(path), curve.devices)
    if scope and log.scope_is_certain and scope != log.scope:
        notices.append(Finding("power_scope_ignored", path=path, scope=log.scope, stated=scope))
    scope = log.scope if log.scope_is_certain else scope or log.scope
    spans = [_span(point) for point in curve.points]
    if (window := mlperf_window(log)) is not None:
        watts, idle_w = _from_mlperf(curve, log, window, notices)
    elif log.is_dated and any(spans):
        watts, idle_w = _by_time(curve.points, spans, log, notices)
    else:
        watts, idle_w = [log.mean_w] * len(spans), None
        notices.append(_unmatched(log, curve.points))
    points = tuple(
        replace(point, power_w=each, power_scope=scope if each else None)
        for point, each in zip(curve.points, watts, strict=True)
    )
    if idle_w is None and all(point.power_scope in (scope, None) for point in curve.points):
        idle_w = curve.idle_w
    return replace(curve, points=points, idle_w=idle_w, notices=(*curve.notices, *notices))


def _replicas_share(log: PowerLog, devices: int | None) -> tuple[PowerLog, list[Finding]]:
    """nvidia-smi logs every GPU in the host, whether or not the replica ran on it."""
    logged = len(log.channels)
    if log.scope != "device" or logged == (devices or 1):
        return log, []
    if devices and devices < logged:
        busiest = sorted(log.channels, key=lambda channel: -channel.watts.mean())[:devices]
        log = replace(log, channels=tuple(busiest))
    return log, [Finding("power_devices_differ", logged=logged, path=log.path, devices=devices)]


def _span(point: Point) -> Span | None:
    if point.started_at is None or not point.duration_s:
        return None
    start_s = _seconds(point.started_at)
    return start_s + (point.warmup_s or 0), start_s + point.duration_s


def _seconds(moment: datetime) -> float:
    return (moment - (EPOCH if moment.tzinfo is None else EPOCH.replace(tzinfo=UTC))).total_seconds()


def mlperf_window(log: PowerLog) -> mlperf_power.Window | None:
    if log.scope != "wall" or not log.scope_is_certain:
        return None
    detail = Source(log.path, log.path.parent).neighbour(log.path.with_name(mlperf_power.DETAIL_LOG))
    return mlperf_power.measured_window(detail) if detail else None


def _from_mlperf(
    curve: Curve, log: PowerLog, window: mlperf_power.Window, notices: list[Finding]
) -> tuple[list[float | None], float | None]:
    """The detail log gives the window in the analyser's own clock, so the points need no times."""
    mean_w, idle_w = mlperf_power.loaded_and_idle_watts(Source(log.path), window)
    if len(curve.points) > 1:
        notices.append(Finding("power_not_matched", path=log.path, mean_w=mean_w, cause="one_run"))
    return [mean_w] * len(curve.points), idle_w


def _by_time(
    points: Sequence[Point], spans: list[Span | None], log: PowerLog, notices: list[Finding]
) -> tuple[list[float | None], float | None]:
    timed = [span for span in spans if span]
    offset_s = 0
    if any(point.started_at and (point.started_at.tzinfo is not None) != log.is_zoned for point in points):
        offset_s = _zone_offset_s(log, timed)
        notices.append(Finding("power_clock_assumed", path=log.path, offset_h=offset_s / SECONDS_PER_HOUR))
    watts = [_mean_w(log, span, offset_s) if span else None for span in spans]
    if not (matched := [each for each in watts if each]):
        first_s, last_s = min(span[0] for span in timed), max(span[1] for span in timed)
        raise InputError(
            f"{log.path}: has too few readings during the runs. It covers {_period(log.first_s, log.last_s)}, and "
            f"they ran {_period(first_s, last_s)}. Check the file and both time zones, or state power.loaded_w."
        )
    if len(matched) < len(watts):
        notices.append(Finding("power_partly_matched", path=log.path, matched=len(matched), points=len(watts)))
    return watts, _idle_w(log, [(begin + offset_s, end + offset_s) for begin, end in timed], min(matched))


def _zone_offset_s(log: PowerLog, spans: list[Span]) -> int:
    """The one zone in which the log covers most runs. When several do, only UTC has a claim."""
    covered = {offset: sum(_mean_w(log, span, offset) is not None for span in spans) for offset in _ZONE_OFFSETS_S}
    best = [offset for offset, count in covered.items() if count == max(covered.values())]
    if len(best) > 1 and 0 not in best:
        raise InputError(
            f"{log.path}: fits the runs in several time zones, as only one of the two gives its zone. Write the log's "
            "times as the results do, or cut it to the runs."
        )
    return best[0] if len(best) == 1 else 0


def _mean_w(log: PowerLog, span: Span, offset_s: float) -> float | None:
    means = [_channel_mean_w(channel, span[0] + offset_s, span[1] + offset_s) for channel in log.channels]
    return None if None in means else sum(filter(None, means)) or None


def _channel_mean_w(channel: Channel, begin_s: float, end_s: float) -> float | None:
    """None unless the samples strictly inside, at the log's usual spacing, account for most of the span."""
    first = int(np.searchsorted(channel.seconds, begin_s, "right"))
    last = int(np.searchsorted(channel.seconds, end_s, "left"))
    if last <= first or len(channel.seconds) < 2:
        return None
    spacing_s = np.median(np.diff(channel.seconds[max(first - 5, 0) : last + 5]))
    if (last - first + 1) * spacing_s < _LEAST_COVERAGE * (end_s - begin_s):
        return None
    return float(channel.watts[first:last].mean())


def _idle_w(log: PowerLog, spans: list[Span], lightest_w: float) -> float | None:
    """The lowest tenth of the readings around the runs, if that is clearly below the lightest load."""
    first_s, last_s = min(span[0] for span in spans), max(span[1] for span in spans)
    idle_w = 0.0
    for channel in log.channels:
        is_idle = (channel.seconds > first_s - _IDLE_WITHIN_S) & (channel.seconds < last_s + _IDLE_WITHIN_S)
        for begin_s, end_s in spans:
            is_idle[slice(*np.searchsorted(channel.seconds, (begin_s, end_s)))] = False
        if is_idle.sum() < _LEAST_IDLE_SAMPLES:
            return None
        idle_w += float(np.quantile(channel.watts[is_idle], 0.1))
    return idle_w if 0 < idle_w < 0.9 * lightest_w else None


def _unmatched(log: PowerLog, points: Sequence[Point]) -> Finding:
    return Finding(
        "power_not_matched",
        path=log.path,
        mean_w=log.mean_w,
        cause="results_undated" if log.is_dated else "log_undated",
        logged_s=log.last_s - log.first_s,
        ran_s=sum(point.duration_s or 0 for point in points),
    )


def _period(first_s: float, last_s: float) -> str:
    try:
        return " to ".join(f"{EPOCH + timedelta(seconds=each):%Y-%m-%d %H:%M:%S}" for each in (first_s, last_s))
    except OverflowError:
        return "at no possible date"
