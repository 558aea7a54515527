"""A comparison as one HTML page. Charts are drawn here as SVG, so the page has no script and loads nothing."""

import os
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tco.analyses.answers import BreakEven, Sensitivity, YearsPlan
from tco.analyses.diagnosis.results import Diagnosis
from tco.comparison.results import CandidateResult, Comparison, PoolResult
from tco.cost.lines import CATEGORIES
from tco.errors import InputError
from tco.report import charts, diagnosis, findings, ranking_table, verdict, wording
from tco.report.assumptions import assumption_paragraphs
from tco.report.charts.style import is_flat
from tco.report.html.drawing import DrawingError, drawn
from tco.report.sentences import sentence
from tco.report.warnings import decisive_warnings
from tco.report.workloads import cache_table, chargeback_tables
from tco.text import printable
from tco.version import __version__

MOST_FLEETS_DRAWN = 3
"""More lines than this hide one another, and more waterfalls bury the page. The tables hold every candidate."""
_CHART = Markup("<chart/>")
"""Holds a chart's place. No user's text can, as that is escaped."""


def html_report(
    comparison: Comparison,
    breakeven: BreakEven | None = None,
    diagnoses: Sequence[Diagnosis] = (),
    sensitivity: Sensitivity | None = None,
    years: YearsPlan | None = None,
    command: str | None = None,
) -> str:
    bills = [bill for result in comparison.candidates for bill in (result.bill, result.fully_loaded) if bill]
    return rendered(
        "page.html",
        comparison.scenario.currency,
        comparison=comparison,
        scenario=comparison.scenario,
        breakeven=breakeven,
        diagnoses=diagnoses,
        sensitivity=sensitivity,
        years=years,
        command=command,
        leaders=_leaders(comparison),
        measured=_measured(comparison),
        metrics=_metrics(comparison),
        colours=charts.colours(comparison),
        categories=CATEGORIES,
        has_several_lines=len({line.category for bill in bills for line in bill.lines if line.amount}) > 1,
        charts=charts,
        findings=findings,
        shared=list(filter(None, (*chargeback_tables(comparison), cache_table(comparison)))),
        decisive=decisive_warnings(comparison),
        verdict=verdict,
        assumptions=list(assumption_paragraphs(comparison)),
        diagnosed=diagnosis,
        table=ranking_table,
    )


def rendered(template: str, currency: str, **values: Any) -> str:
    """A page of this folder, with its charts drawn. `parts.figure` moves a flat one to the list `appendix`."""
    specifications: list[dict[str, Any]] = []

    def to_be_drawn(chart: charts.Chart) -> Markup:
        specifications.append(chart.to_dict(validate=False))
        return _CHART

    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "svg": to_be_drawn,
        "sentence": sentence,
        "figure": lambda value: ranking_table.NONE if value is None else wording.figure(value),
        "money": lambda value: wording.money(value, currency),
        "percent": wording.percent,
        "tidied": os.path.normpath,
        "listed": wording.listed,
    }
    page = environment.get_template(template).render(version=__version__, is_flat=is_flat, appendix=[], **values)
    return printable(_with_charts(page, specifications))


def _with_charts(page: str, specifications: list[dict[str, Any]]) -> str:
    try:
        images = drawn(specifications)
    except DrawingError as error:
        raise InputError(
            f"The chart renderer stopped ({error}). It reserves much more address space than it uses: lift any "
            "`ulimit -v`, or use the workbook or Markdown."
        ) from None
    return "".join(text + image for text, image in zip(page.split(_CHART), [*images, ""], strict=True))


def _leaders(comparison: Comparison) -> list[CandidateResult]:
    """The fleets worth a closer look: each ranking's first, then its second, and so on. Failures when none passes."""
    place = {name: place for ranking in comparison.rankings for place, name in enumerate(ranking.names)}
    fleets = [each for each in sorted(comparison.ranked, key=lambda each: place[each.name]) if each.replicas]
    passing = [each for each in fleets if each.status in ("ok", "unpriced") or comparison.method == "stated"]
    return (passing or fleets)[:MOST_FLEETS_DRAWN]


def _measured(comparison: Comparison) -> list[PoolResult]:
    return list({pool.name: pool for result in comparison.ranked for pool in result.pools if pool.curve}.values())


def _metrics(comparison: Comparison) -> list[str]:
    """The latencies to draw: those that the SLO limits, where they were measured, or else the first that was."""
    points = [point for pool in _measured(comparison) if pool.curve for point in pool.curve.points]
    known = [metric for metric in ("tpot", "ttft", "e2e") if any(charts.has_latency(each, metric) for each in points)]
    slos = [each.slo for each in comparison.workloads]
    return [metric for metric in known if any(getattr(slo, f"{metric}_ms") for slo in slos)] or known[:1]
