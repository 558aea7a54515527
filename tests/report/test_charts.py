"""What the charts draw, read from their Vega-Lite specifications."""

import json

import pytest
from pytest import approx

from tco.report import charts
from tco.report.charts.style import PALETTE
from tests.comparison.made_up import candidate
from tests.report import awkward
from tests.report.awkward import FORMULA, JAVASCRIPT_WORD, MARKUP, MENTION, SCRIPT


def layers(chart, mark):
    """The rows and the encoding of each layer of that mark. Building the dictionary checks it against the schema."""
    spec = json.loads(json.dumps(chart.to_dict(), allow_nan=False))
    found = [layer for layer in spec["layer"] if layer["mark"]["type"] == mark]
    return [(spec["datasets"][layer.get("data", spec.get("data"))["name"]], layer["encoding"]) for layer in found]


def shades(encoding):
    return dict(zip(*(encoding["color"]["scale"][key] for key in ("domain", "range")), strict=True))


def test_only_a_candidate_that_passes_has_a_cost_bar():
    comparison = awkward.comparison()
    chart = charts.unit_cost_chart(comparison)
    (bars, _), _ = layers(chart, "bar")
    costs = {each.name: each.unit_cost for each in comparison.candidates if each.status == "ok"}
    assert {bar["name"]: (bar["x"], bar["low"], bar["high"]) for bar in bars} == {
        name: (cost.value, cost.low, cost.high) for name, cost in costs.items()
    }
    notes = {row["row"].replace("\n", ""): row["label"] for row in layers(chart, "text")[-1][0]}
    assert notes == {MENTION: "no price", SCRIPT: "fails the SLO", MARKUP: "fails quality"}


def test_the_parts_of_a_bill_lie_end_to_end():
    ((parts, _),) = layers(charts.breakdown_chart(awkward.comparison()), "bar")
    hardware, energy, operations = (part for part in parts if part["name"] == JAVASCRIPT_WORD)
    assert (hardware["x"], hardware["end"]) == (0, approx(2 * 72_000 / 36))
    assert (energy["x"], operations["x"]) == approx((hardware["end"], energy["end"]))
    assert operations["end"] - operations["x"] == approx(500)


def test_the_steps_run_from_cost_at_peak_to_real_cost():
    comparison = awkward.comparison()
    result = comparison.named(JAVASCRIPT_WORD)
    ((rows, _),) = layers(charts.steps_chart(comparison, result), "text")
    assert (rows[0]["x"], rows[0]["end"]) == (0, result.peak.per_m_tokens)
    assert rows[-2]["end"] == approx(rows[-1]["end"]) == result.unit_cost.value


def test_the_curve_shows_the_measured_points_and_the_limit():
    comparison = awkward.comparison()
    (pool,) = comparison.named(FORMULA).pools
    chart = charts.curve_chart(pool.curve, pool.fit, "tpot", comparison.scenario.slo)
    assert [row["y"] for row in layers(chart, "point")[0][0]] == [20.5, 24, 28, 36]
    assert [row["y"] for row in layers(chart, "line")[0][0]] == [point.tpot_mean_ms for point in pool.fit.predicted]
    assert layers(chart, "rule")[0][0] == [{"y": 50}]
    assert charts.curve_chart(pool.curve, pool.fit, "e2e") is None


def test_the_week_is_in_the_units_of_its_axes():
    comparison = awkward.comparison()
    week = charts.week_charts(comparison, [comparison.named(JAVASCRIPT_WORD), comparison.named(SCRIPT)])
    assert list(week) == ["load", "utilisation", "replicas", "ttft", "tpot", "missed", "power"]
    drawn = {key: [row["y"] for row in layers(chart, "line")[0][0]] for key, chart in week.items()}
    means = {key: sum(values) / len(values) for key, values in drawn.items()}
    assert (means["load"], means["replicas"], means["power"]) == approx((20, 2, 0.8), rel=0.05)
    assert means["utilisation"] == approx(100 * comparison.named(JAVASCRIPT_WORD).utilisation, rel=0.05)
    assert 20 < means["tpot"] < 50


def test_a_candidate_keeps_its_colour_whatever_its_rank():
    comparison = awkward.comparison()
    winner = comparison.named(FORMULA)
    assert (comparison.ranked[0], comparison.candidates[4]) == (winner, winner)
    assert shades(layers(charts.unit_cost_chart(comparison), "bar")[0][1])[FORMULA] == PALETTE[4]
    assert shades(layers(charts.week_charts(comparison, [winner])["load"], "line")[0][1]) == {FORMULA: PALETTE[4]}
    assert len({charts.colour(place) for place in range(50)}) == 50


@pytest.mark.parametrize("background", ["#ffffff", "#0e1117"])
def test_the_colours_have_the_contrast_that_wcag_asks_of_graphics(background):
    def luminance(shade):
        channels = [int(shade[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        red, green, blue = (each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    for shade in PALETTE:
        darker, lighter = sorted(map(luminance, (shade, background)))
        assert lighter / darker >= 3, shade


def test_nothing_is_drawn_for_money_that_nobody_stated():
    comparison = awkward.compared(candidate("gpu"))
    assert charts.unit_cost_chart(comparison) is None
    assert charts.breakdown_chart(comparison) is None
    assert charts.steps_chart(comparison, comparison.named("gpu")) is None
