"""Every candidate's cost against its latency, and the frontier of those that no other beats on both."""

import math
from collections.abc import Sequence

import altair as alt

from tco.comparison.results import CandidateResult, Comparison
from tco.comparison.shortlist import kind_of
from tco.report.charts.style import (
    GREY,
    INK,
    Chart,
    Row,
    by_name,
    colours,
    cost_title,
    finished,
    legend,
    log_scale,
    table,
    tooltips,
)
from tco.report.ranking_table import STATUS_WORDS
from tco.report.wording import figure, money

_KINDS = {"gpu": "GPU", "cpu": "CPU", "tpu": "TPU", "npu": "NPU", "hybrid": "Hybrid", "hardware": "Other hardware"}


def frontier(results: Sequence[CandidateResult]) -> list[CandidateResult]:
    """Of those that pass, each that costs less than every faster one. The fastest comes first."""
    placed = [(*at, each) for each in results if each.status == "ok" and (at := _position(each))]
    best, lowest_cost = list[CandidateResult](), math.inf
    for _, cost, result in sorted(placed, key=lambda each: each[:2]):
        if cost < lowest_cost:
            best, lowest_cost = [*best, result], cost
    return best


def cost_against_latency(comparison: Comparison) -> Chart | None:
    """A hosted API's latency is not measured, so it is a level across the chart."""
    currency = comparison.scenario.currency
    fronts = [frontier([comparison.named(name) for name in ranking.names]) for ranking in comparison.rankings]
    points: list[Row] = [
        {"name": each.name, "x": at[0], "y": at[1], "kind": _KINDS[kind_of(each)], "passes": each.status == "ok"}
        | {
            "cost": money(at[1], currency),
            "latency": f"{figure(at[0])} s",
            "status": STATUS_WORDS[each.status] or "passes",
        }
        for each in comparison.ranked
        if (at := _position(each))
    ]
    levels: list[Row] = [
        {"name": each.name, "y": cost.value, "cost": money(cost.value, currency)}
        for each in comparison.ranked
        if each.candidate.api and each.status == "ok" and (cost := each.unit_cost) and cost.value
    ]
    if comparison.scenario.job or not points or len(points) + len(levels) < 2:
        return None
    placed = {row["name"]: row for row in points}
    steps = [placed[each.name] | {"ranking": at} for at, front in enumerate(fronts) for each in front]
    x_scale, x_axis = log_scale((row["x"] for row in points), margin=1.4)
    y_scale, y_axis = log_scale((row["y"] for row in (*points, *levels)), margin=1.4)
    x = alt.X("x:Q", title="End-to-end time, p95, in seconds", scale=x_scale, axis=x_axis)
    y = alt.Y("y:Q", title=cost_title(comparison), scale=y_scale, axis=y_axis)
    kinds = list(dict.fromkeys(row["kind"] for row in points))
    shapes = legend(kinds, symbolFillColor=GREY, symbolStrokeColor=GREY)
    kind = alt.Shape("kind:N", scale=alt.Scale(domain=kinds), legend=shapes)
    shade = by_name({name: each for name, each in colours(comparison).items() if name in placed}, with_legend=False)
    outline = alt.Stroke("name:N", scale=shade["scale"], legend=None)
    fill = alt.when("datum.passes").then(alt.value(1)).otherwise(alt.value(0))
    tips = tooltips(name="Candidate", cost="Cost", latency="End to end, p95", status="Targets")
    cheapest = [row | {"label": f"Cheapest API: {row['name']}"} for row in sorted(levels, key=lambda row: row["y"])[:1]]
    layers = [
        table(levels)
        .mark_rule(color=GREY, strokeDash=[6, 4], opacity=0.6)
        .encode(y=y, tooltip=tooltips(name="API", cost="Cost")),
        table(cheapest).mark_text(align="left", x=6, dy=8, opacity=0.8).encode(y=y, text=alt.Text("label:N")),
        table(steps)
        .mark_line(color=INK, interpolate="step-after", strokeWidth=1.5)
        .encode(x=x, y=y, detail=alt.Detail("ranking:N")),
        table(points)
        .mark_point(filled=True, size=60, opacity=0.9, strokeWidth=2)
        .encode(x=x, y=y, color=shade, stroke=outline, fillOpacity=fill, shape=kind, tooltip=tips),
        table(steps).mark_point(color=INK, size=170, strokeWidth=1.2).encode(x=x, y=y, tooltip=tips),
        table(steps).mark_text(align="left", dx=9, dy=-8, fontSize=10).encode(x=x, y=y, text=alt.Text("name:N")),
    ]
    return finished(layers, "Cost against latency: the line is the frontier, and a hollow point fails a target", 340)


def _position(result: CandidateResult) -> tuple[float, float] | None:
    """Seconds and unit cost. None for an API, and for a fleet with no price or no useful work."""
    latency, cost = result.served.e2e_ms, result.unit_cost
    if result.candidate.api or not (latency and latency.p95 and cost and cost.value):
        return None
    return latency.p95 / 1000, cost.value
