"""What would change the answer: another volume or SLO, another assumption, or the years ahead."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import altair as alt

from tco.analyses.answers import BreakEven, End, Sensitivity, Swing, Tornado, YearsPlan
from tco.report.charts.style import (
    GREY,
    INK,
    Chart,
    Row,
    by_name,
    colour,
    colours,
    cost_title,
    finished,
    log_scale,
    nested_widths,
    number_axis,
    row_labels,
    rows_axis,
    rows_height,
    table,
    tooltips,
)
from tco.report.sentences.sweeps import input_label
from tco.report.wording import figure, money
from tco.text import printable

_HEADROOM = 5


def breakeven_chart(answer: BreakEven, measure: Literal["unit_cost", "monthly_cost"] = "unit_cost") -> Chart | None:
    """A line breaks where its candidate does not pass. A ring marks each crossover."""
    currency, label = answer.comparison.scenario.currency, printable(input_label(answer.over, answer.workload))
    rows: list[Row] = [
        {"name": curve.name, "x": point.at, "y": cost or None, "order": order, "at": figure(point.at)}
        | {"cost": "fails" if cost is None else money(cost, currency), "replicas": str(point.replicas or "none")}
        for curve in answer.curves
        for order, point in enumerate(curve.points)
        for cost in [getattr(point, measure)]
    ]
    if not (passing := [row for row in rows if row["y"]]):
        return None
    marks = _crossovers(answer, passing)
    ceiling = _ceiling(answer, passing, marks) if measure == "unit_cost" else max(row["y"] for row in passing)
    visible = [row for row in passing if row["y"] <= ceiling]
    is_cropped = any(row["y"] > ceiling and row["x"] < min(each["x"] for each in visible) for row in passing)
    low = max(answer.low, min(row["x"] for row in visible) / 1.5) if is_cropped else answer.low
    x_scale, x_axis = log_scale([low, answer.high, *filter(None, [answer.now])], margin=1)
    y_scale, y_axis = log_scale((row["y"] for row in visible), margin=1.2)
    y_title = cost_title(answer.comparison) if measure == "unit_cost" else printable(f"{currency} a month")
    drawn = {row["name"] for row in rows if row["y"]}
    lines = table(row for row in rows if row["name"] in drawn).encode(
        x=alt.X("x:Q", scale=x_scale, axis=x_axis, title=f"{label[:1].upper()}{label[1:]} (log scale)"),
        y=alt.Y("y:Q", scale=y_scale, axis=y_axis, title=f"{y_title} (log scale)"),
        color=by_name({curve.name: colour(curve.colour) for curve in answer.curves if curve.name in drawn}),
        order=alt.Order("order:Q"),
        tooltip=tooltips(name="Candidate", at=label, cost="Cost", replicas="Replicas"),
    )
    rings = table(marks).encode(x=alt.X("x:Q"), y=alt.Y("y:Q"), tooltip=tooltips(label="Crossover"))
    layers = [
        lines.mark_line(strokeWidth=2, strokeJoin="round", clip=True),
        rings.mark_point(color=INK, size=110, strokeWidth=1.5, opacity=1),
        *(_upright(answer.now, "your plan") if answer.now else ()),
    ]
    return finished(layers, "Break-even over " + ("volume" if answer.over == "requests_per_day" else "the SLO"), 280)


def _crossovers(answer: BreakEven, passing: Sequence[Row]) -> list[Row]:
    marks = []
    for crossover in answer.crossovers:
        if costs := _costs_near(crossover.at, passing, (crossover.below, crossover.above)):
            label = f"{crossover.below or 'none'} below {figure(crossover.at)}, {crossover.above or 'none'} above"
            marks.append({"x": crossover.at, "y": min(costs), "label": label})
    return marks


def _ceiling(answer: BreakEven, passing: Sequence[Row], marks: Sequence[Row]) -> float:
    """A tiny volume costs a thousand times as much a token, and would flatten the part where the decision lies."""
    names = [curve.name for curve in answer.curves]
    lowest = [min(own) for name in names if (own := [row["y"] for row in passing if row["name"] == name])]
    at_plan = _costs_near(answer.now or answer.low, passing, names)
    return float(
        max(_HEADROOM * max([min(at_plan), *(mark["y"] for mark in marks)]), 2 * max(lowest), 1.5 * max(at_plan))
    )


def _costs_near(at: float, passing: Sequence[Row], names: Sequence[str | None]) -> list[float]:
    """At each candidate's nearest passing point."""
    each = ([row for row in passing if row["name"] == name] for name in names)
    return [min(own, key=lambda row: abs(row["x"] - at))["y"] for own in each if own]


def _upright(x: float, label: str) -> list[alt.Chart]:
    line = table([{"x": x, "label": label}]).encode(x=alt.X("x:Q"))
    return [
        line.mark_rule(color=INK, strokeDash=[6, 4], opacity=0.7),
        line.mark_text(baseline="bottom", dy=-3).encode(y=alt.value(0), text=alt.Text("label:N")),
    ]


def tornado_chart(answer: Sensitivity, tornado: Tornado) -> Chart | None:
    """The winner's cost at each end of each input's range. A bar takes the colour of whoever wins at that end."""
    swings = [swing for swing in tornado.swings if _matters(swing, tornado)]
    if not swings:
        return None
    labels = row_labels(input_label(swing.key, swing.owner) for swing in swings)
    rows: list[Row] = [
        _bar(answer, tornado, end) | {"row": label, "offset": offset}
        for swing, label in zip(swings, labels, strict=True)
        for end, offset in ((swing.low, -7), (swing.high, 7))
    ]
    low, high = min(row["left"] for row in rows), max(row["right"] for row in rows)
    room = 0.3 * (high - low) or 0.1 * high or 1
    scale = alt.Scale(domain=[low - room, high + room], nice=False, zero=False)
    x = alt.X("left:Q", scale=scale, axis=number_axis(), title=cost_title(answer.comparison))
    shades = colours(answer.comparison)
    named = by_name({row["name"]: shades.get(row["shade"], GREY) for row in rows})
    y, tips = rows_axis(labels), tooltips(row="Input", label="At", cost="Cost", name="Outcome")
    layers = []
    for offset in (-7, 7):
        side = [row for row in rows if row["offset"] == offset]
        falls, rises = ([row for row in side if row["falls"] == down] for down in (True, False))
        bars = table(side).encode(x=x, x2=alt.X2("right:Q"), y=y, color=named, tooltip=tips)
        layers += [
            bars.mark_bar(size=12, yOffset=offset),
            table(side)
            .mark_tick(size=12, thickness=3, yOffset=offset, opacity=1)
            .encode(x=alt.X("end:Q"), y=y, color=named),
            table(falls)
            .mark_text(align="right", dx=-6, dy=offset)
            .encode(x=alt.X("left:Q"), y=y, text=alt.Text("label:N")),
            table(rises)
            .mark_text(align="left", dx=6, dy=offset)
            .encode(x=alt.X("right:Q"), y=y, text=alt.Text("label:N")),
        ]
    layers += _upright(tornado.unit_cost, money(tornado.unit_cost, answer.comparison.scenario.currency))
    return finished(layers, f"What moves the cost of {tornado.winner}", rows_height(labels, 36))


def _matters(swing: Swing, tornado: Tornado) -> bool:
    ends = (swing.low, swing.high)
    return any(end.winner != tornado.winner or end.unit_costs[tornado.winner] != tornado.unit_cost for end in ends)


def _bar(answer: Sensitivity, tornado: Tornado, end: End) -> Row:
    cost = end.unit_costs[tornado.winner]
    reach = tornado.unit_cost if cost is None else cost
    return {
        "name": f"{end.winner} is cheapest" if end.winner else "none passes",
        "shade": end.winner,
        "left": min(reach, tornado.unit_cost),
        "right": max(reach, tornado.unit_cost),
        "end": reach,
        "falls": reach < tornado.unit_cost,
        "label": f"{float(f'{end.value:.4g}'):,.10g}" + (" (fails)" if cost is None else ""),
        "cost": "fails" if cost is None else money(cost, answer.comparison.scenario.currency),
    }


def years_chart(plan: YearsPlan, discounted: bool = False) -> Chart | None:
    """Cash paid so far. Where an owner's line falls below a renter's, the purchase has paid back."""
    series = {
        each.name: list(accumulate(month.present_value if discounted else month.cash for month in each.months))
        for each in plan.candidates
    }
    title = "Cash paid so far" + ", discounted" * discounted
    return _by_month(plan, series, title, printable(plan.comparison.scenario.currency))


def fleet_years_chart(plan: YearsPlan) -> Chart | None:
    series = {each.name: [float(month.replicas) for month in each.months] for each in plan.candidates}
    fleets = {name: replicas for name, replicas in series.items() if any(replicas)}
    return _by_month(plan, fleets, "Replicas needed, spares included", "Replicas", is_count=True)


def power_years_chart(plan: YearsPlan) -> Chart | None:
    series = {each.name: [month.peak_kw or 0.0 for month in each.months] for each in plan.candidates}
    max_kw = plan.comparison.scenario.site.max_kw
    title = "Peak power of owned servers, with PUE" + (f"; the site allows {max_kw:g} kW" if max_kw else "")
    return _by_month(plan, {name: kw for name, kw in series.items() if any(kw)}, title, "kW", is_count=True)


def _by_month(
    plan: YearsPlan, series: dict[str, list[float]], title: str, unit: str, is_count: bool = False
) -> Chart | None:
    """Dashed from the first month in which a capped fleet no longer passes."""
    rows = [
        {"name": each.name, "x": month.number, "y": value, "value": figure(value)}
        | {"state": "outgrown" if each.outgrown_in and month.number >= each.outgrown_in else "passes"}
        for each in reversed(plan.candidates)
        if each.name in series
        for month, value in zip(each.months, series[each.name], strict=True)
    ]
    if not rows:
        return None
    months = max(len(values) for values in series.values())
    ticks = [1, *range(6, months + 1, 6 if months <= 72 else 24)] if months > 12 else list(range(1, months + 1))
    is_outgrown = any(row["state"] == "outgrown" for row in rows)
    dashes = alt.Scale(domain=["passes", "outgrown"], range=[[1, 0], [3, 3]])
    lines = table(rows).encode(
        x=alt.X("x:Q", title="Month", scale=alt.Scale(domain=[1, months], nice=False), axis=alt.Axis(values=ticks)),
        y=alt.Y("y:Q", title=unit, axis=number_axis(tickMinStep=1)),
        color=by_name({each.name: colour(each.colour) for each in plan.candidates if each.name in series}),
        strokeDash=alt.StrokeDash("state:N", scale=dashes, legend=None),
        tooltip=tooltips(name="Candidate", x="Month", value="Figure", state="Fleet"),
    )
    steps = lines.mark_line(interpolate="step-after").encode(strokeWidth=nested_widths(list(series)))
    line = steps if is_count else lines.mark_line(strokeWidth=2)
    return finished([line], title + " (dashed: the fleet is outgrown)" * is_outgrown, 220)
