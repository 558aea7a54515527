"""From the planned cost to the actual, cause by cause."""

from itertools import accumulate

import altair as alt

from tco.analyses.reconcile.results import Reconciliation
from tco.report.charts.style import (
    GREY,
    PALETTE,
    Chart,
    Row,
    finished,
    number_axis,
    rows_axis,
    rows_height,
    table,
    tooltips,
)
from tco.report.reconciliation import is_notable, signed
from tco.report.wording import money
from tco.text import printable

DEARER, CHEAPER = PALETTE[1], PALETTE[2]


def variance_chart(found: Reconciliation) -> Chart:
    currency, planned, actual = found.currency, found.planned.monthly_cost, found.actual.monthly_cost
    levels = list(accumulate(found.variance.values(), initial=planned))
    causes: list[Row] = [
        {
            "row": cause.capitalize(),
            "x": start,
            "end": start + value,
            "label": signed(value, currency) if is_notable(value, found) else "no change",
            "fill": DEARER if value > 0 else CHEAPER,
        }
        for (cause, value), start in zip(found.variance.items(), levels, strict=False)
    ]
    first, last = (
        {"row": name, "x": 0, "end": cost, "label": money(cost, currency), "fill": GREY}
        for name, cost in (("Planned", planned), ("Actual", actual))
    )
    rows = [row | {"right": max(row["x"], row["end"])} for row in (first, *causes, last)]
    labels = [row["row"] for row in rows]
    scale = alt.Scale(domain=[min(0, *levels), 1.16 * max(levels) or 1], nice=False)
    x = alt.X("x:Q", title=printable(f"{currency} a month"), scale=scale, axis=number_axis(), stack=None)
    bars = (
        table(rows)
        .mark_bar(size=16)
        .encode(x=x, x2="end:Q", y=rows_axis(labels), color=alt.Color("fill:N", scale=None))
    )
    written = table(rows).mark_text(align="left", dx=6).encode(x="right:Q", y=rows_axis(labels), text="label:N")
    layers = [bars.encode(tooltip=tooltips(row="Cause", label="Amount")), written]
    return finished(layers, "From the plan to what it cost", rows_height(labels, 24))
