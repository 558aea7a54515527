"""Throughput against latency: what was measured, the fit's replay of the same loads, and the SLO."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import altair as alt

from tco.comparison.results import Comparison, PoolResult
from tco.curves.model import Curve, Point
from tco.report.charts.style import (
    GREY,
    Chart,
    Row,
    colour,
    colours,
    finished,
    legend,
    limit_line,
    log_scale,
    number_axis,
    table,
    tooltips,
)
from tco.report.wording import figure, listed
from tco.scenario.targets import Slo
from tco.sim.fit import Fit
from tco.text import printable

METRIC_NAMES = {"ttft": "TTFT", "tpot": "TPOT", "e2e": "End-to-end time"}
_STATISTICS = ("p95", "mean", "p50", "p90", "p99")
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right", "triangle-left")
_PATTERNS = {"closed": "closed loop", "open": "open loop", "all_at_once": "all at once", "static": "static batch"}
_SAME_LENGTHS = 0.25
"""Points whose lengths differ by less than this, in logs, are one sweep: measured means are never exactly equal."""


@dataclass(frozen=True)
class _Sweep:
    """Points of like lengths under one load pattern, by rising load, each with its replay."""

    pairs: tuple[tuple[Point, Point | None], ...]

    @property
    def first(self) -> Point:
        return self.pairs[0][0]

    @property
    def lengths(self) -> str:
        tokens = ((self.first.input_tokens, "in"), (self.first.output_tokens, "out"))
        return ", ".join(f"{count:,.0f} {side}" for count, side in tokens if count)


@dataclass(frozen=True)
class _Series:
    label: str
    colour: str
    sweep: _Sweep


def curve_chart(
    curve: Curve, fit: Fit | None = None, metric: str = "tpot", slo: Slo | None = None, shade: str = colour(0)
) -> Chart | None:
    """Every sweep of one curve. `metric` is ttft, tpot or e2e; None when it was not measured."""
    sweeps = _sweeps(curve, fit, metric)
    has_patterns = len({sweep.first.load_pattern for sweep in sweeps}) > 1
    series = []
    for sweep in sweeps:
        pattern = _PATTERNS[sweep.first.load_pattern] if has_patterns or not sweep.lengths else ""
        series.append(_Series(", ".join(filter(None, (sweep.lengths, pattern))), shade, sweep))
    return _chart(series, metric, slo, curve.has_tokens, f"{METRIC_NAMES[metric]} against throughput: {curve.name}")


def curves_chart(comparison: Comparison, metric: str = "tpot") -> Chart | None:
    """For each curve, the sweep whose lengths are nearest the traffic's. Candidates that share one are drawn once."""
    shades, demand = colours(comparison), comparison.demand
    wanted = (demand.mean_input_tokens, demand.mean_output_tokens)
    sharing: dict[tuple[Point, ...], dict[str, PoolResult]] = {}
    for pool in (pool for result in comparison.ranked for pool in result.pools):
        if pool.curve and pool.fit:
            sharing.setdefault((*pool.curve.points, *pool.fit.predicted), {})[pool.name] = pool
    series = []
    for pools in sharing.values():
        pool, names = next(iter(pools.values())), listed(list(pools))
        if pool.curve and (sweeps := _sweeps(pool.curve, pool.fit, metric)):
            full = [sweep for sweep in sweeps if len(sweep.pairs) > 2] or sweeps
            nearest = min(full, key=lambda sweep: _gap(sweep.first, *wanted))
            label = f"{names} ({nearest.lengths})" if comparison.has_tokens and nearest.lengths else names
            series.append(_Series(label, shades[pool.name], nearest))
    return _chart(series, metric, comparison.slo, comparison.has_tokens, f"{METRIC_NAMES[metric]} against throughput")


def has_latency(point: Point, metric: str) -> bool:
    return any(point.latency_ms(metric, statistic) for statistic in _STATISTICS)


def _sweeps(curve: Curve, fit: Fit | None, metric: str) -> list[_Sweep]:
    replays: Sequence[Point | None] = fit.predicted if fit and fit.predicted else [None] * len(curve.points)
    groups: list[list[tuple[Point, Point | None]]] = []
    for point, replay in zip(curve.points, replays, strict=True):
        if has_latency(point, metric):
            group = next((group for group in groups if _are_alike(group[0][0], point)), None)
            if group is None:
                groups.append(group := [])
            group.append((point, replay))
    groups.sort(key=lambda group: (group[0][0].input_tokens or 0, group[0][0].output_tokens or 0))
    return [_Sweep(tuple(sorted(group, key=lambda pair: _load(pair[0])))) for group in groups]


def _are_alike(one: Point, other: Point) -> bool:
    return one.load_pattern == other.load_pattern and _gap(one, other.input_tokens, other.output_tokens) < _SAME_LENGTHS


def _gap(point: Point, input_tokens: float | None, output_tokens: float | None) -> float:
    sides = ((point.input_tokens, input_tokens), (point.output_tokens, output_tokens))
    return sum(abs(math.log((mine or 1) / (theirs or 1))) for mine, theirs in sides)


def _load(point: Point) -> float:
    return point.request_rate or point.concurrency or point.requests or 0


def _statistic(sweeps: Sequence[_Sweep], metric: str) -> str:
    """The one that most points have."""
    points = [point for sweep in sweeps for point, _ in sweep.pairs]
    return max(_STATISTICS, key=lambda statistic: sum(bool(point.latency_ms(metric, statistic)) for point in points))


def _rows(points: Sequence[Point | None], name: str, metric: str, statistic: str, has_tokens: bool) -> Iterator[Row]:
    for order, point in enumerate(filter(None, points)):
        x, y = point.achieved_tokens_per_s if has_tokens else point.achieved_rps, point.latency_ms(metric, statistic)
        if x and y and math.isfinite(x + y):
            load = f"{figure(point.request_rate)} requests/s" if point.request_rate else f"{_load(point):,} at once"
            shown = {"load": load, "throughput": figure(x), "latency": f"{figure(y)} ms"}
            yield {"name": name, "x": x, "y": y, "order": order, **shown}


def _chart(series: Sequence[_Series], metric: str, slo: Slo | None, has_tokens: bool, title: str) -> Chart | None:
    common = _statistic([each.sweep for each in series], metric)
    measured: list[Row] = []
    fitted: list[Row] = []
    names = []
    for each in series:
        points, replays = zip(*each.sweep.pairs, strict=True)
        has_common = any(point.latency_ms(metric, common) for point in points)
        statistic = common if has_common else _statistic([each.sweep], metric)
        names.append(printable(each.label if has_common else f"{each.label}: {statistic}"))
        measured += _rows(points, names[-1], metric, statistic, has_tokens)
        fitted += _rows(replays, names[-1], metric, statistic, has_tokens)
    if not measured:
        return None
    limit_ms = getattr(slo, f"{metric}_ms", None)
    xs, ys = ([row[key] for row in measured + fitted] for key in "xy")
    is_wide = len({each.colour for each in series}) > 1 and max(xs) > 30 * min(xs)
    x_scale, x_axis = log_scale(xs) if is_wide else (alt.Scale(domain=[0, max(xs) * 1.04], nice=False), number_axis())
    y_scale, y_axis = log_scale([*ys, limit_ms] if limit_ms else ys, margin=1.4)
    throughput = f"{'Output tokens' if has_tokens else 'Requests'} a second, one replica"
    shades = alt.Scale(domain=names, range=[each.colour for each in series])
    shapes = alt.Scale(domain=names, range=[_SHAPES[place % len(_SHAPES)] for place in range(len(names))])
    dots = table(measured).encode(
        x=alt.X("x:Q", scale=x_scale, axis=x_axis, title=f"{throughput} (log scale)" if is_wide else throughput),
        y=alt.Y("y:Q", scale=y_scale, axis=y_axis, title=f"{METRIC_NAMES[metric]}, {common}, in ms (log scale)"),
        color=alt.Color("name:N", scale=shades, legend=legend(names)),
        shape=alt.Shape("name:N", scale=shapes, legend=legend(names)),
        tooltip=tooltips(name="Measured", load="Load", throughput=throughput, latency=METRIC_NAMES[metric]),
    )
    replayed = table(fitted).encode(
        x=alt.X("x:Q"), y=alt.Y("y:Q"), stroke=alt.Stroke("name:N", scale=shades, legend=None)
    )
    lone = [row for row in fitted if sum(other["name"] == row["name"] for other in fitted) == 1]
    layers = [
        dots.mark_point(filled=True, size=55, opacity=0.9),
        replayed.mark_line(strokeWidth=1.5, opacity=0.8).encode(order=alt.Order("order:Q")),
        table(lone).mark_point(size=130, strokeWidth=1.5, color=GREY).encode(x=alt.X("x:Q"), y=alt.Y("y:Q")),
    ]
    if limit_ms:
        line = limit_line(limit_ms)
        label = line.mark_text(align="left", dx=5, dy=-6, text=["SLO", f"{limit_ms:,.10g} ms"])
        layers += [line, label.encode(x=alt.value("width"))]
    return finished(layers, title, 240)
