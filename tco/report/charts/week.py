"""The simulated period, hour by hour, in charts that share their time axis."""

from collections.abc import Mapping, Sequence

import altair as alt
import numpy as np

from tco.arrays import Floats
from tco.comparison.results import CandidateResult, Comparison
from tco.report.charts.curves import METRIC_NAMES
from tco.report.charts.style import (
    GREY,
    Chart,
    by_name,
    colours,
    finished,
    limit_line,
    nested_widths,
    number_axis,
    table,
    time_axis,
    tooltips,
)
from tco.sizing.usage import Timeline
from tco.wording import figure

_HEIGHT = 120
_AXIS_WIDTH = 44


def week_charts(comparison: Comparison, results: Sequence[CandidateResult]) -> dict[str, Chart]:
    """Those of load, replicas, ttft, tpot, e2e, missed and power that apply. Empty for a job or an API alone."""
    lines = {each.name: each.usage.timeline for each in results if each.usage and each.usage.timeline}
    if not lines:
        return {}
    results = [result for result in results if result.name in lines]
    week, slo = _Week(lines, colours(comparison)), comparison.scenario.slo
    charts = {
        "load": week.chart(
            "Load: offered (shaded) and in time (lines)",
            "Requests a second",
            {name: line.on_time_rps for name, line in lines.items()},
            under=week.offered(),
        ),
        "replicas": week.chart(
            "Replicas running, spares included",
            "Replicas",
            {each.name: _replicas(each) for each in results},
            is_count=True,
        ),
    }
    limits_ms = {metric: getattr(slo, f"{metric}_ms") for metric in METRIC_NAMES}
    for metric in [metric for metric, limit_ms in limits_ms.items() if limit_ms] or ["e2e"]:
        p95_ms = {name: getattr(line, f"{metric}_p95_ms") for name, line in lines.items()}
        limit = (limit_ms, f"the SLO, {limit_ms:,.10g} ms") if (limit_ms := limits_ms[metric]) else None
        charts[metric] = week.chart(f"{METRIC_NAMES[metric]}, 95th percentile", "Milliseconds", p95_ms, limit)
    allowed = 100 * (1 - slo.attainment)
    charts["missed"] = week.chart(
        "Requests that missed the SLO",
        "% of those offered",
        {name: _missed_percent(line) for name, line in lines.items()},
        (allowed, f"the {allowed:.4g}% allowed overall and in the busy hour"),
    )
    charts["power"] = week.chart(
        "Power, with PUE", "kW", {each.name: each.energy.hourly_kw if each.energy else None for each in results}
    )
    return {key: chart for key, chart in charts.items() if chart is not None}


def _replicas(result: CandidateResult) -> Floats | None:
    pools = [pool.hourly_replicas for pool in result.usage.pools] if result.usage else []
    running = [replicas for replicas in pools if replicas is not None]
    return np.sum(running, axis=0) if running else None


def _missed_percent(line: Timeline) -> Floats:
    in_time = np.divide(
        line.on_time_rps, line.offered_rps, out=np.full(len(line.start_s), np.nan), where=line.offered_rps > 0
    )
    return np.asarray(np.maximum(100 * (1 - in_time), 0))


class _Week:
    def __init__(self, lines: Mapping[str, Timeline], shades: Mapping[str, str]) -> None:
        self._lines, self._shades = lines, shades
        self._first = next(iter(lines.values()))
        self._x, self._unit, self._unit_s = time_axis(float(self._first.start_s[-1]) + self._first.step_s)

    def offered(self) -> alt.Chart:
        steps = zip(self._times(self._first), self._first.offered_rps.tolist(), strict=True)
        shaded = table({"x": x, "y": y} for x, y in steps).mark_area(color=GREY, opacity=0.3)
        area: alt.Chart = shaded.encode(x="x:Q", y=alt.Y("y:Q", stack=None))
        return area

    def chart(
        self,
        title: str,
        unit: str,
        series: Mapping[str, Floats | None],
        limit: tuple[float, str] | None = None,
        under: alt.Chart | None = None,
        is_count: bool = False,
    ) -> Chart | None:
        known = {name: values for name, values in series.items() if values is not None and np.isfinite(values).any()}
        if not known:
            return None
        rows = [
            {"name": name, "x": x, "y": y, "value": figure(y) if np.isfinite(y) else "none"}
            for name, values in reversed(known.items())  # The first is drawn on top.
            for x, y in zip(self._times(self._lines[name]), values.tolist(), strict=True)
        ]
        highest = max(limit[0] if limit else 0, *(float(np.nanmax(values)) for values in known.values()))
        scale = alt.Scale(zero=True) if under else alt.Scale(domain=[0, 1.2 * highest or 1], nice=False)
        ticks = min(4, max(int(highest), 1)) if is_count else 4
        axis = number_axis(tickCount=ticks, minExtent=_AXIS_WIDTH, maxExtent=_AXIS_WIDTH)
        drawn = table(rows).encode(
            x=self._x,
            y=alt.Y("y:Q", title=unit, scale=scale, axis=axis),
            color=by_name({name: self._shades[name] for name in known}),
            tooltip=[*tooltips(name="Candidate", value=unit), alt.Tooltip("x:Q", title=self._unit, format=".2f")],
        )
        line = drawn.mark_line(strokeJoin="round", point=len(self._first.start_s) < 3)
        line = line.encode(strokeWidth=nested_widths(list(known)) if is_count else alt.value(1.5))
        layers = [*([under] if under else []), line, *([limit_line(limit[0])] if limit else [])]
        return finished(layers, f"{title} (dashed: {limit[1]})" if limit else title, _HEIGHT)

    def _times(self, line: Timeline) -> list[float]:
        """The middle of each step."""
        return [round((start_s + line.step_s / 2) / self._unit_s, 4) for start_s in line.start_s.tolist()]
