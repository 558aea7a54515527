"""What the charts share. Text and rules take the colour of the page's text, so they suit light and dark alike."""

import colorsys
import json
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt

from tco.comparison.results import Comparison
from tco.text import printable
from tco.units import SECONDS_PER_DAY, SECONDS_PER_WEEK

Chart = alt.LayerChart
Row = dict[str, Any]

INK = "currentColor"
GREY = "#8a9099"
WIDTH = 720
PALETTE = (
    *("#2f7ed8", "#d9730d", "#1a9e77", "#c65a9e", "#8b6fd6"),
    *("#a58a00", "#1799b5", "#d6504a", "#6c9a2c", "#a8764f"),
)
"""Each has a contrast of 3:1 or more with both white and near-black."""
CATEGORY_COLOURS = ("#56708f", "#9db4cc", "#d8b863", "#a58fb5", "#7f9d8c")
"""For the parts of a bill. Muted, so that none is taken for a candidate's."""

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_TICK_STEPS_S = (
    *(1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 43_200),
    *(days * SECONDS_PER_DAY for days in (1, 2, 7, 28)),
)
_NAME_WIDTH = 28
_LINE_HEIGHT = 13
_GOLDEN_TURN = 0.381966
_COMPACT = "abs(datum.value) >= 1e4 ? replace(format(datum.value, '.3~s'), 'G', 'B') : format(datum.value, ',.4~r')"


def colour(place: int) -> str:
    """For `CandidateResult.colour`."""
    if place < len(PALETTE):
        return PALETTE[place]
    channels = colorsys.hls_to_rgb(place * _GOLDEN_TURN % 1, 0.45, 0.35)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def colours(comparison: Comparison) -> dict[str, str]:
    """By name. A pool that is not ranked by itself has the colour of its hybrid."""
    pools = {pool.name: colour(each.colour) for each in reversed(comparison.ranked) for pool in each.pools}
    return pools | {result.name: colour(result.colour) for result in comparison.candidates}


def table(rows: Iterable[Row]) -> alt.Chart:
    """A layer over these rows. Text is made printable, and NaN becomes a gap."""
    return alt.Chart({"values": [{key: _cell(value) for key, value in row.items()} for row in rows]})


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return printable(value) if isinstance(value, str) else value


def finished(layers: Sequence[alt.Chart], title: str, height: int) -> Chart:
    """`WIDTH` is the whole chart's, and `height` that of its plot alone."""
    chart = alt.LayerChart(layer=list(layers), title=printable(title), width=WIDTH, height=height)
    chart.autosize = {"type": "fit-x", "contains": "padding"}
    text = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": "normal"}
    chart.config = {
        "background": "transparent",
        "font": "Helvetica, Arial, sans-serif",
        "view": {"stroke": None},
        "title": {
            "color": INK,
            "anchor": "start",
            "fontSize": 13,
            "fontWeight": 600,
            "offset": 10,
            "limit": WIDTH - 20,
        },
        "axis": {**text, "gridColor": GREY, "gridOpacity": 0.22, "domainColor": GREY, "tickColor": GREY},
        "legend": {**text, "orient": "bottom", "labelLimit": WIDTH - 100, "columnPadding": 14, "offset": 10},
        "mark": {"aria": False},
        "text": {"color": INK, "fontSize": 11},
    }
    return chart


def is_flat(chart: Chart) -> bool:
    """Whether it has lines, and none of them moves by a twentieth of the highest thing drawn."""
    lines: dict[object, list[float]] = {}
    highest = 0.0
    for place, layer in enumerate(chart.layer):
        data: Any = chart.data if layer.data is alt.Undefined else layer.data  # Altair lifts what all layers share.
        for row in (row for row in data["values"] if isinstance(row.get("y"), int | float)):
            highest = max(highest, row["y"])
            if getattr(layer.mark, "type", layer.mark) == "line":
                lines.setdefault((place, row.get("name")), []).append(row["y"])
    return bool(lines) and all(len(each) > 2 and max(each) - min(each) <= highest / 20 for each in lines.values())


def by_name(named: Mapping[str, str], with_legend: bool = True) -> alt.Color:
    """Colours the field `name`."""
    names = [printable(name) for name in named]
    scale = alt.Scale(domain=names, range=list(named.values()))
    return alt.Color("name:N", scale=scale, legend=legend(names) if with_legend else None)


def nested_widths(names: Sequence[str]) -> alt.StrokeWidth:
    """For whole numbers, whose lines often coincide. Draw the last name first, and each shows round the one before."""
    step = min(2.5, 6 / len(names))
    scale = alt.Scale(domain=list(map(printable, names)), range=[1.5 + step * place for place in range(len(names))])
    return alt.StrokeWidth("name:N", scale=scale, legend=None)


def legend(labels: Sequence[str], **options: Any) -> alt.Legend:
    """With as many columns as fit."""
    columns = max(1, (WIDTH - 80) // (40 + 6 * max(map(len, labels), default=0)))
    return alt.Legend(title=None, columns=columns, symbolOpacity=1, symbolStrokeWidth=2, **options)


def row_labels(names: Iterable[str]) -> list[str]:
    """Folded, never cut: long names often differ only at their ends."""
    return ["\n".join(textwrap.wrap(printable(name), _NAME_WIDTH, drop_whitespace=False)) for name in names]


def rows_axis(labels: Sequence[str]) -> alt.Y:
    """One band for each value of the field `row`, from the top."""
    lines = "split(datum.label, '\\n')"
    axis = alt.Axis(
        labelExpr=lines,
        labelLimit=0,
        labelLineHeight=_LINE_HEIGHT,
        labelOffset=alt.ExprRef(f"{-_LINE_HEIGHT / 2} * (length({lines}) - 1)"),
        labelPadding=6,
        ticks=False,
        domain=False,
    )
    return alt.Y("row:N", scale=alt.Scale(domain=list(labels)), axis=axis, title=None)


def rows_height(labels: Sequence[str], row_height: int = 28) -> int:
    lines = max(label.count("\n") + 1 for label in labels)
    return len(labels) * max(row_height, lines * _LINE_HEIGHT + 6)


def number_axis(**options: Any) -> alt.Axis:
    """0.25, 1,500, 20k, 3M, 1B."""
    return alt.Axis(**{"labelExpr": _COMPACT, "tickCount": 6, "labelOverlap": True, **options})


def log_scale(values: Iterable[float], margin: float = 1.15) -> tuple[alt.Scale, alt.Axis]:
    """Over positive values, with round ticks however many decades they span."""
    known = list(values)
    low, high = min(known) / margin, max(known) * margin
    decades = math.log10(high / low)
    scale = alt.Scale(type="log", domain=[low, high], nice=False)
    if decades < 0.7:  # Vega's own would skip from 10 to 20.
        power = 10.0 ** math.floor(math.log10((high - low) / 4 or high))
        step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) <= 8)
        even = [float(f"{step * at:.12g}") for at in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return scale, number_axis(values=even, tickCount=alt.Undefined)
    multiples = (1,) if decades > 3.5 else (1, 3) if decades > 2.5 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [tick for power in powers for each in multiples if low <= (tick := each * 10.0**power) <= high]
    return scale, number_axis(values=ticks, tickCount=alt.Undefined)


class Clock:
    """The time axis of a period. Generated traffic starts on a Monday at midnight, and a log when it does."""

    def __init__(self, period_s: float, from_monday: bool) -> None:
        self._period_s, self._from_monday = period_s, from_monday

    @property
    def axis(self) -> alt.X:
        """Over the field `x`, in seconds."""
        step_s = next((step for step in _TICK_STEPS_S if self._period_s / step <= 8), 8 * SECONDS_PER_WEEK)
        ticks = list(range(0, int(self._period_s) + 1, step_s))
        labels = json.dumps([self.label(tick) for tick in ticks])
        axis = alt.Axis(values=ticks, labelExpr=f"{labels}[round(datum.value / {step_s})]", labelFlush=True)
        title = None if self._from_monday else "Time since the log's start"
        return alt.X("x:Q", title=title, scale=alt.Scale(domain=[0, self._period_s], nice=False), axis=axis)

    def label(self, at_s: float) -> str:
        """Such as "Tue 14:00", or "day 2, 14:00"."""
        day, second = divmod(round(at_s), SECONDS_PER_DAY)
        clock = f"{second // 3600:02}:{second // 60 % 60:02}" + f":{second % 60:02}" * (self._period_s < 1800)
        if not self._from_monday:
            return f"day {day + 1}, {clock}" if self._period_s > SECONDS_PER_DAY else clock
        return f"week {day // 7 + 1}, " * (self._period_s > SECONDS_PER_WEEK) + f"{_WEEKDAYS[day % 7]} {clock}"


def hover(points: alt.Chart, **titles: str) -> alt.Chart:
    """Unseen marks over a line's points, each with its tooltip: a line has only one of its own."""
    marks: alt.Chart = points.mark_circle(size=120, opacity=0).encode(tooltip=tooltips(**titles))
    return marks


def limit_line(value: float) -> alt.Chart:
    """A dashed level across the chart, on its y scale."""
    level: alt.Chart = table([{"y": value}]).mark_rule(color=INK, strokeDash=[6, 4], opacity=0.8).encode(y=alt.Y("y:Q"))
    return level


def tooltips(**titles: str) -> list[alt.Tooltip]:
    """From text fields to their titles."""
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in titles.items()]


def cost_title(comparison: Comparison) -> str:
    return printable(f"{comparison.scenario.currency} per {comparison.unit}")
