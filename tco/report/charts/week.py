"""The simulated period, hour by hour, in charts that share their time axis."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import altair as alt
import numpy as np

from tco.arrays import Floats
from tco.comparison.results import CandidateResult, Comparison, PoolResult
from tco.report.charts.curves import METRIC_NAMES
from tco.report.charts.style import (
    CATEGORY_COLOURS,
    GREY,
    Chart,
    Clock,
    by_name,
    colours,
    finished,
    hover,
    limit_line,
    nested_widths,
    number_axis,
    table,
)
from tco.report.wording import amount, listed
from tco.sim.result import Timeline

Series = Mapping[str, Floats | None]
"""By candidate, a value for each step of its timeline."""

_HEIGHT = 120
_AXIS_WIDTH = 44


def week_charts(comparison: Comparison, results: Sequence[CandidateResult], has_tips: bool = True) -> dict[str, Chart]:
    """Of workloads, load, utilisation, replicas, ttft, tpot, e2e, missed and power, those that apply."""
    lines = {each.name: each.usage.timeline for each in results if each.usage and each.usage.timeline}
    if not lines:
        return {}
    results = [result for result in results if result.name in lines]
    week, slo = _Week(lines, comparison, has_tips), comparison.slo
    means = {each.name: _summed(each, "hourly_replicas") for each in results}
    peaks = {each.name: _summed(each, "hourly_peak_replicas") for each in results if _is_autoscaled(each)}
    charts = {
        "workloads": week.stacked([each.name for each in comparison.workloads], results[0].name),
        "load": week.chart(
            "Load: offered (shaded) and in time (lines)",
            "Requests a second",
            {name: line.on_time_rps for name, line in lines.items()},
            under=week.offered(),
        ),
        "utilisation": week.chart(
            "Utilisation: the rest is paid for, and idle",
            "% of flat out",
            {each.name: _utilisation_percent(each, lines[each.name]) for each in results},
            most=100,
        ),
        "replicas": week.chart(
            "Replicas running, spares included" + ": the mean, and the peak (dotted)" * bool(peaks),
            "Replicas",
            means,
            peaks=peaks,
        ),
    }
    slos = [each.slo for each in comparison.workloads]
    for metric in [each for each in METRIC_NAMES if any(getattr(one, f"{each}_ms") for one in slos)] or ["e2e"]:
        p95_ms = {name: getattr(line, f"{metric}_p95_ms") for name, line in lines.items()}
        limit = (
            (limit_ms, f"the SLO, {limit_ms:,.10g} ms") if (limit_ms := getattr(slo, f"{metric}_ms", None)) else None
        )
        charts[metric] = week.chart(f"{METRIC_NAMES[metric]}, 95th percentile", "Milliseconds", p95_ms, limit)
    allowed = 100 * (1 - slo.attainment) if slo else None
    apis = list(dict.fromkeys(pool.name for each in results for pool in each.pools if pool.candidate.api))
    charts["missed"] = week.chart(
        f"Missed the SLO; assumed, not simulated, for {listed(apis)}" if apis else "Requests that missed the SLO",
        "% of those offered",
        {name: _missed_percent(line) for name, line in lines.items()},
        None
        if allowed is None
        else (allowed, f"the {allowed:.4g}% allowed" + " overall and in the busy hour" * (not apis)),
    )
    charts["power"] = week.chart(
        "Power, with PUE", "kW", {each.name: each.energy.hourly_kw if each.energy else None for each in results}
    )
    return {key: chart for key, chart in charts.items() if chart is not None}


def _is_autoscaled(result: CandidateResult) -> bool:
    return any(pool.candidate.fleet.autoscale for pool in result.pools)


def _summed(result: CandidateResult, field: str) -> Floats | None:
    running = [each for pool in result.pools if (each := getattr(pool.usage, field, None)) is not None]
    return np.sum(running, axis=0) if running else None


def _utilisation_percent(result: CandidateResult, line: Timeline) -> Floats | None:
    """None with an API among the pools: the timeline does not tell its requests from the others."""
    capacities = [_paid_capacity_rps(pool) for pool in result.pools]
    if any(each is None for each in capacities):
        return None
    capacity = np.sum([each for each in capacities if each is not None], axis=0)
    load = line.on_time_rps
    if (usage := result.pools[0].usage) and len(usage.workloads) > 1 and len(result.pools) == 1:
        # Requests differ in size from one workload to the next, and their mix changes through the day.
        sizes = np.array([(usage.flat_out_rps or 0) / (each.flat_out_rps or np.inf) for each in usage.workloads])
        load = load * (sizes @ line.workload_rps) / np.maximum(line.offered_rps, 1e-12)
    return np.asarray(100 * np.divide(load, capacity, out=np.zeros_like(capacity), where=capacity > 0))


def _paid_capacity_rps(pool: PoolResult) -> Floats | None:
    usage, own = pool.usage, pool.candidate.own
    if usage is None or usage.hourly_replicas is None or not usage.flat_out_rps:
        return None
    committed = (pool.servers or 0) * own.replicas_per_server if own else pool.reserved_replicas
    return np.maximum(usage.hourly_replicas, committed) * usage.flat_out_rps


def _missed_percent(line: Timeline) -> Floats:
    in_time = np.divide(
        line.on_time_rps, line.offered_rps, out=np.full(len(line.start_s), np.nan), where=line.offered_rps > 0
    )
    return np.asarray(np.maximum(100 * (1 - in_time), 0))


class _Week:
    def __init__(self, lines: Mapping[str, Timeline], comparison: Comparison, has_tips: bool) -> None:
        self._lines, self._shades, self._has_tips = lines, colours(comparison), has_tips
        self._first = next(iter(lines.values()))
        self._clock = Clock(float(self._first.start_s[-1]) + self._first.step_s, comparison.demand.log is None)

    def offered(self) -> alt.Chart:
        steps = zip(self._times(self._first), self._first.offered_rps.tolist(), strict=True)
        shaded = table({"x": x, "y": y} for x, y in steps).mark_area(color=GREY, opacity=0.3)
        area: alt.Chart = shaded.encode(x=alt.X("x:Q"), y=alt.Y("y:Q", stack=None))
        return area

    def stacked(self, names: Sequence[str], candidate: str) -> Chart | None:
        """A job runs when there is room, so this is for one candidate."""
        if len(names) < 2:
            return None
        tops, rows = self._first.workload_rps.cumsum(axis=0), []
        for name, rates, top in zip(names, self._first.workload_rps.tolist(), tops.tolist(), strict=True):
            rows += [
                {"name": name, "x": x, "y": y, "base": y - rate, "value": amount(round(rate, 4))}
                | {"when": self._clock.label(x - self._first.step_s / 2)}
                for x, y, rate in zip(self._times(self._first), top, rates, strict=True)
            ]
        axis = number_axis(tickCount=4, minExtent=_AXIS_WIDTH, maxExtent=_AXIS_WIDTH)
        shades = dict(zip(names, cycle(CATEGORY_COLOURS), strict=False))
        y = alt.Y("y:Q", title="Requests a second", axis=axis, stack=None)
        drawn = table(rows).encode(x=self._clock.axis, y=y, color=by_name(shades))
        layers = [drawn.mark_area().encode(y2=alt.Y2("base:Q"))]
        layers += [hover(drawn, name="Workload", when="When", value="Requests a second")] if self._has_tips else []
        return finished(layers, f"The workloads on {candidate}, stacked", _HEIGHT)

    def chart(
        self,
        title: str,
        unit: str,
        series: Series,
        limit: tuple[float, str] | None = None,
        under: alt.Chart | None = None,
        peaks: Series | None = None,
        most: float = 0.0,
    ) -> Chart | None:
        """With `peaks`, even none, the values are counts. The scale reaches at least to `most`."""
        known, known_peaks = _known(series), _known(peaks or {})
        if not known:
            return None
        highest = max(float(np.nanmax(values)) for values in (*known.values(), *known_peaks.values()))
        top = max(1.2 * max(highest, limit[0] if limit else 0), most) or 1
        ticks = 4 if peaks is None else min(4, max(int(highest), 1))
        axis = number_axis(tickCount=ticks, minExtent=_AXIS_WIDTH, maxExtent=_AXIS_WIDTH)
        scale = alt.Scale(zero=True) if under else alt.Scale(domain=[0, top], nice=False)
        y, shades = alt.Y("y:Q", title=unit, scale=scale, axis=axis), {name: self._shades[name] for name in known}
        drawn, dotted = (self._points(each).encode(y=y, color=by_name(shades)) for each in (known, known_peaks))
        line = drawn.mark_line(strokeJoin="round", point=len(self._first.start_s) < 3)
        layers = [under] if under else []
        layers += [line.encode(strokeWidth=alt.StrokeWidthValue(1.5) if peaks is None else nested_widths(list(known)))]
        layers += [dotted.mark_line(interpolate="step", strokeDash=[2, 2], strokeWidth=1)] if known_peaks else []
        layers += [limit_line(limit[0])] if limit else []
        if self._has_tips:
            layers += [hover(drawn, name="Candidate", when="When", value=unit)]
            layers += [hover(dotted, name="Candidate", when="When", value="Peak replicas")] if known_peaks else []
        return finished(layers, f"{title} (dashed: {limit[1]})" if limit else title, _HEIGHT)

    def _points(self, series: Mapping[str, Floats]) -> alt.Chart:
        """The first candidate is drawn on top."""
        rows = [
            {"name": name, "x": x, "y": y, "value": amount(round(y, 4)) if np.isfinite(y) else "none"}
            | {"when": self._clock.label(x - self._lines[name].step_s / 2)}
            for name, values in reversed(list(series.items()))
            for x, y in zip(self._times(self._lines[name]), values.tolist(), strict=True)
        ]
        points: alt.Chart = table(rows).encode(x=self._clock.axis)
        return points

    def _times(self, line: Timeline) -> list[float]:
        """The middle of each step."""
        return [start_s + line.step_s / 2 for start_s in line.start_s.tolist()]


def _known(series: Series) -> dict[str, Floats]:
    return {name: values for name, values in series.items() if values is not None and np.isfinite(values).any()}
