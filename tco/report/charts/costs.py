"""What each candidate costs, what the bill is made of, and why that is more than the cost at peak."""

from collections.abc import Sequence
from itertools import accumulate

import altair as alt

from tco.comparison.results import CandidateResult, Comparison, Ranking
from tco.comparison.shortlist import best_few
from tco.cost.lines import CATEGORIES
from tco.report.charts.style import (
    CATEGORY_COLOURS,
    GREY,
    INK,
    Chart,
    Row,
    by_name,
    colour,
    cost_title,
    finished,
    legend,
    number_axis,
    row_labels,
    rows_axis,
    rows_height,
    table,
    tooltips,
)
from tco.report.ranking_table import STATUS_WORDS, category_titles, cost_at_peak, cost_range
from tco.report.verdict import step_label
from tco.report.wording import figure, money
from tco.text import printable


def unit_cost_chart(comparison: Comparison, ranking: Ranking | None = None) -> Chart | None:
    """Only a candidate that passes gets a bar: a short one for a fleet that fails would look like a bargain."""
    results = _results(comparison, ranking)
    labels, currency = row_labels(result.name for result in results), comparison.scenario.currency
    bars: list[Row] = []
    notes: list[Row] = []
    for result, label in zip(results, labels, strict=True):
        if result.status != "ok" or (cost := result.unit_cost) is None:
            notes.append({"row": label, "x": 0, "label": STATUS_WORDS[result.status]})
            continue
        peak, ends = cost_at_peak(result), cost_range(cost)
        bars.append(
            {"row": label, "name": result.name, "x": cost.value, "low": cost.low, "high": cost.high, "peak": peak}
            | {"label": money(cost.value, currency) + (f" ({ends})" if ends else "")}
            | {"peak_label": "none" if peak is None else f"{money(peak, currency)} at peak"}
        )
    if not bars:
        return None
    x = _amount_axis(cost_title(comparison), max(max(bar["high"], bar["peak"] or 0) for bar in bars), room=0.36)
    y, tips = rows_axis(labels), tooltips(name="Candidate", label="Real cost (range)", peak_label="Flat out")
    real = table(bars).encode(y=y, tooltip=tips)
    ranged = table(bar for bar in bars if bar["low"] < bar["high"]).encode(y=y, tooltip=tips)
    peaks = table(bar for bar in bars if bar["peak"] is not None).encode(
        y=y, x=alt.X("peak:Q", stack=None), tooltip=tips
    )
    named = by_name({result.name: colour(result.colour) for result in results}, with_legend=False)
    layers = [
        real.mark_bar(size=16, yOffset=-6).encode(x=x, color=named),
        ranged.mark_rule(color=INK, yOffset=-6).encode(x=alt.X("low:Q"), x2=alt.X2("high:Q")),
        *(ranged.mark_tick(color=INK, size=8, yOffset=-6).encode(x=alt.X(f"{end}:Q")) for end in ("low", "high")),
        real.mark_text(align="left", dx=6, dy=-6, fontWeight=600).encode(x=alt.X("high:Q"), text=alt.Text("label:N")),
        peaks.mark_bar(size=6, yOffset=8, color=GREY),
        peaks.mark_text(align="left", dx=6, dy=9, fontSize=10, opacity=0.75).encode(text=alt.Text("peak_label:N")),
        table(notes)
        .mark_text(align="left", dx=6, fontStyle="italic")
        .encode(x=alt.X("x:Q"), y=y, text=alt.Text("label:N")),
    ]
    return finished(layers, "Real cost with its range, beside cost at peak", rows_height(labels, 42))


def breakdown_chart(comparison: Comparison, ranking: Ranking | None = None) -> Chart | None:
    billed = [(result, result.bill) for result in _results(comparison, ranking) if result.bill]
    labels, currency = row_labels(result.name for result, _ in billed), comparison.scenario.currency
    parts: list[Row] = []
    totals: list[Row] = []
    for (result, bill), label in zip(billed, labels, strict=True):
        amounts = [bill.category(category) for category in CATEGORIES]
        parts += [
            {"row": label, "name": result.name, "part": title, "x": end - amount, "end": end}
            | {"label": money(amount, currency)}
            for title, amount, end in zip(category_titles(comparison), amounts, accumulate(amounts), strict=True)
            if amount
        ]
        status = "" if result.status == "ok" else f" ({STATUS_WORDS[result.status]})"
        totals.append({"row": label, "x": bill.total, "label": money(bill.total, currency) + status})
    if not parts:
        return None
    shades = dict(zip(category_titles(comparison), CATEGORY_COLOURS, strict=True))
    shades = {name: shade for name, shade in shades.items() if any(part["part"] == name for part in parts)}
    scale = alt.Scale(domain=list(shades), range=list(shades.values()))
    y = rows_axis(labels)
    bars = table(parts).encode(
        x=_amount_axis(printable(f"{currency} a month"), max(total["x"] for total in totals), room=0.36),
        x2=alt.X2("end:Q"),
        y=y,
        color=alt.Color("part:N", scale=scale, legend=legend(list(shades))),
        tooltip=tooltips(name="Candidate", part="Line", label="A month"),
    )
    written = table(totals).mark_text(align="left", dx=6).encode(x=alt.X("x:Q"), y=y, text=alt.Text("label:N"))
    return finished([bars.mark_bar(size=18), written], "The monthly bill", rows_height(labels))


def steps_chart(comparison: Comparison, result: CandidateResult) -> Chart | None:
    """A hollow bar is a saving, and a step that rounds to zero is left out. None for an API or a hybrid."""
    steps = comparison.waterfalls.get(result.name)
    if not (steps and result.unit_cost):
        return None
    currency, real = comparison.scenario.currency, result.unit_cost.value
    decimals = len(figure(real).partition(".")[2])
    rows: list[Row] = []
    for (key, amount), end in zip(steps.items(), accumulate(steps.values()), strict=True):
        if key == "peak":
            rows.append({"row": step_label(key, comparison), "x": 0, "end": end, "label": money(end, currency)})
        elif shown := round(amount, decimals):
            label = ("+" if shown > 0 else "") + money(shown, currency)
            rows.append({"row": step_label(key, comparison), "x": end - amount, "end": end, "label": label})
    rows.append({"row": "Real cost", "x": 0, "end": real, "label": money(real, currency)})
    rows = [row | {"right": max(row["x"], row["end"])} for row in rows]
    labels = [row["row"] for row in rows]
    x, y = _amount_axis(cost_title(comparison), max(row["right"] for row in rows), room=0.16), rows_axis(labels)
    shade = colour(result.colour)
    rises, falls = ([row for row in rows[1:-1] if (row["end"] >= row["x"]) == up] for up in (True, False))
    kinds = ((rows[:1], GREY, 1.0), (rises, shade, 0.55), (falls, shade, 0.0), (rows[-1:], shade, 1.0))
    layers = [
        table(some)
        .mark_bar(size=14, fill=paint, fillOpacity=opacity, stroke=paint, strokeWidth=1)
        .encode(x=x, x2=alt.X2("end:Q"), y=y, tooltip=tooltips(row="Step", label="Amount"))
        for some, paint, opacity in kinds
    ]
    layers.append(table(rows).mark_text(align="left", dx=6).encode(x=alt.X("right:Q"), y=y, text=alt.Text("label:N")))
    return finished(layers, f"From cost at peak to real cost: {result.name}", rows_height(labels, 21))


def _results(comparison: Comparison, ranking: Ranking | None) -> Sequence[CandidateResult]:
    return best_few([comparison.named(name) for name in ranking.names] if ranking else comparison.ranked)


def _amount_axis(title: str, high: float, room: float) -> alt.X:
    """`room` is the share added on the right, for labels."""
    scale = alt.Scale(domain=[0, high * (1 + room) or 1], nice=False)
    return alt.X("x:Q", title=title, scale=scale, axis=number_axis(), stack=None)
