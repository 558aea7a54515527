"""The verdict, the ranking, and why it came out so."""

from collections.abc import Iterator

import streamlit as st

from tco.app import fields, parts, pinning, session
from tco.app.visit import Visit
from tco.comparison.results import Comparison, Ranking
from tco.cost.lines import CATEGORIES
from tco.report import charts, findings, ranking_table
from tco.report.assumptions import assumption_paragraphs
from tco.report.verdict import caveat_texts, why_lost_texts
from tco.wording import counted, figure


def show(visit: Visit) -> None:
    heading = st.empty()
    with heading:
        parts.title(visit.scenario.name, _question(visit.last_good) if visit.last_good else "")
    comparison = session.comparison()
    with heading:
        parts.title(comparison.scenario.name, _question(comparison))
    parts.verdict(comparison)
    parts.note(" ".join(_hints(visit, comparison)))
    for ranking in comparison.rankings:
        _ranking(comparison, ranking)
    names = ["Why the others lost", "The bill", "From peak to real cost", "Audit", "Assumptions", "Pin"]
    why, bill, steps, warnings, assumed, pin = st.tabs(names, key="compare tab", on_change="rerun")
    with why:
        lost = [(name, f"{why}.") for name, why in why_lost_texts(comparison, "app").items()]
        parts.bullets(lost)
        if not lost:
            parts.note("There is no other candidate to rank.")
    if bill.open:
        with bill:
            _bill(comparison)
    if steps.open:
        with steps:
            _steps(comparison)
    with warnings:
        parts.bullets(caveat_texts(comparison), "Caveats of the measurements")
        parts.warnings(comparison.all_notices)
    with assumed:
        parts.bullets(assumption_paragraphs(comparison))
    with pin:
        pinning.show(visit, comparison)


def _hints(visit: Visit, comparison: Comparison) -> Iterator[str]:
    if any(each.status == "unpriced" for each in comparison.candidates):
        yield "Type the missing prices in the sidebar."
    elif visit.is_example:
        yield "This is an example: change it in the sidebar, or drop your own results on Measurements."
    if len(comparison.rankings) > 1:
        yield "To rank them together, score each on Measurements and set the quality gate in the sidebar."
    if comparison.all_notices:
        yield f"The audit, below, has {counted(len(comparison.all_notices), 'warning')}."


def _question(comparison: Comparison) -> str:
    return "{}. Target: {}.".format(*findings.question(comparison))


def _ranking(comparison: Comparison, ranking: Ranking) -> None:
    if len(comparison.rankings) > 1:
        parts.heading(ranking_table.ranking_title(ranking))
    rows = (ranking_table.ranking_row(comparison, comparison.named(name)) for name in ranking.names)
    parts.table(ranking_table.ranking_headers(comparison), rows, charts.colours(comparison), ranking.winner)
    parts.chart(
        charts.unit_cost_chart(comparison, ranking),
        "Only work that meets the target counts as useful. Cost at peak is one replica flat out, the figure that "
        "vendors publish; it is never ranked by.",
    )


def _bill(comparison: Comparison) -> None:
    billed = [(each.name, each.bill) for each in comparison.ranked if each.bill]
    if not billed:
        parts.note("No candidate has both a fleet and a price.")
        return
    parts.chart(charts.breakdown_chart(comparison))
    parts.table(
        [f"{comparison.scenario.currency} a month", *map(str.capitalize, CATEGORIES), "Total"],
        ([name, *(figure(bill.category(each)) for each in CATEGORIES), figure(bill.total)] for name, bill in billed),
        charts.colours(comparison),
    )


def _steps(comparison: Comparison) -> None:
    if not (
        names := [each.name for each in comparison.ranked if each.name in comparison.waterfalls and each.unit_cost]
    ):
        parts.note("These steps need a priced fleet of one kind of replica.")
        return
    with st.columns(3)[0]:
        result = comparison.named(fields.pick("Candidate", names, "steps"))
    parts.chart(
        charts.steps_chart(comparison, result),
        "Each step pays the same hourly cost for less useful work than the one before. A hollow bar is a saving.",
    )


if __name__ == "__main__":
    show(session.current())
