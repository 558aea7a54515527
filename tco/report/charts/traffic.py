"""The demand before anything is simulated: its rate over the period, and its lengths."""

import altair as alt
import numpy as np

from tco.report.charts.style import (
    GREY,
    INK,
    Chart,
    Clock,
    colour,
    finished,
    hover,
    legend,
    log_scale,
    number_axis,
    table,
)
from tco.report.wording import figure
from tco.traffic.demand import Demand
from tco.traffic.swings import rate_path

_STEPS = 672
_PERCENTS = np.array([0.1, *range(1, 100), 99.9])


def demand_chart(demand: Demand) -> Chart:
    """The expected rate over the first replication's, which has the swings."""
    clock = Clock(demand.period_s, from_monday=demand.log is None)
    edges_s = np.linspace(0, demand.period_s, (_STEPS // 4 if demand.trace else _STEPS) + 1)
    drawn, expected = (path.between(edges_s) / np.diff(edges_s) for path in (rate_path(demand, 0), demand.expected))
    steps = zip(((edges_s[:-1] + edges_s[1:]) / 2).tolist(), drawn.tolist(), expected.tolist(), strict=True)
    rates = table(
        {"x": at, "drawn": one, "expected": mean, "when": clock.label(at), "rate": figure(mean)}
        for at, one, mean in steps
    ).encode(x=clock.axis)
    y = alt.Y("drawn:Q", title="Requests a second", axis=number_axis(tickCount=4))
    layers = [
        rates.mark_area(color=colour(0), opacity=0.45).encode(y=y),
        rates.mark_line(color=INK, strokeWidth=1.2).encode(y=alt.Y("expected:Q")),
        hover(rates.encode(y=alt.Y("expected:Q")), when="When", rate="Requests a second"),
    ]
    return finished(layers, "The trace" if demand.trace else "Expected load (line), and one draw of its swings", 160)


def lengths_chart(demand: Demand) -> Chart:
    sides = {"Prompts": demand.lengths.input_tokens, "Replies": demand.lengths.output_tokens}
    rows = [
        {"name": name, "x": tokens, "y": share, "tokens": f"{tokens:,.0f}", "share": f"{share:g}%"}
        for name, lengths in sides.items()
        for share, tokens in zip(_PERCENTS.tolist(), np.percentile(lengths, _PERCENTS).tolist(), strict=True)
    ]
    scale, axis = log_scale(row["x"] for row in rows)
    shades = alt.Scale(domain=list(sides), range=[GREY, colour(0)])
    lines = table(rows).encode(
        x=alt.X("x:Q", title="Tokens (log scale)", scale=scale, axis=axis),
        y=alt.Y("y:Q", title="% that are no longer", axis=number_axis(tickCount=4)),
        color=alt.Color("name:N", scale=shades, legend=legend(list(sides))),
        order=alt.Order("y:Q"),
    )
    tips = hover(lines, name="Of", tokens="Tokens", share="No longer than that")
    return finished([lines.mark_line(strokeWidth=2), tips], "Lengths", 130)
