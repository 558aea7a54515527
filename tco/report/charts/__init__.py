"""Altair charts for the HTML page and the app. A function gives None when there is nothing to draw.

Each chart is one layered view, so it can be stretched to its container.
"""

from tco.report.charts.costs import breakdown_chart, steps_chart, unit_cost_chart
from tco.report.charts.curves import curve_chart, curves_chart, has_latency
from tco.report.charts.decisions import (
    breakeven_chart,
    fleet_years_chart,
    power_years_chart,
    tornado_chart,
    years_chart,
)
from tco.report.charts.frontier import cost_against_latency
from tco.report.charts.roofline import roofline_chart
from tco.report.charts.style import Chart, colour, colours
from tco.report.charts.traffic import demand_chart, lengths_chart
from tco.report.charts.week import week_charts

__all__ = [
    "Chart",
    "breakdown_chart",
    "breakeven_chart",
    "colour",
    "colours",
    "cost_against_latency",
    "curve_chart",
    "curves_chart",
    "demand_chart",
    "fleet_years_chart",
    "has_latency",
    "lengths_chart",
    "power_years_chart",
    "roofline_chart",
    "steps_chart",
    "tornado_chart",
    "unit_cost_chart",
    "week_charts",
    "years_chart",
]
