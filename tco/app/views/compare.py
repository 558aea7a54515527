"""The verdict, the ranking, and why it came out so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import streamlit as st

from tco.app import controls, parts, pinning, session
from tco.app.typed import shown
from tco.app.views import start
from tco.app.visit import Visit
from tco.comparison.results import CandidateResult, Comparison, Ranking
from tco.comparison.shortlist import best_few
from tco.cost.lines import CATEGORIES, CostLine
from tco.report import charts, findings, ranking_table
from tco.report.assumptions import assumption_paragraphs
from tco.report.verdict import caveat_texts, why_lost_texts
from tco.report.warnings import decisive_warnings
from tco.report.wording import counted, figure, money
from tco.report.workloads import TextTable, cache_table, chargeback_table, chargeback_tables

_WITH_THE_FRONTIER = ("ttft_ms", "tpot_ms", "e2e_ms", "peak")
"""One table of all the ranking's columns would not fit a small laptop."""


def show(visit: Visit) -> None:
    plan = visit.plan
    with st.container():
        if plan.revision.example == plan.revision.toml and len(plan.history.revisions) == 1:
            parts.title("What would you like to compare?", "Or look round the example below.")
            start.choices(visit)
    parts.title(plan.scenario.name)
    comparison = None
    with st.container(), session.guarded():
        comparison = _result(visit)
    sections = {
        "Cost and latency": _frontier,
        "Why they lost": _why,
        "The bill": _bill,
        "Peak to real cost": _steps,
        "Audit": _audit,
        "Assumptions": _assumptions,
        "Pin": pinning.show,
    }
    # The tabs are drawn even before the first ranking: Streamlit forgets which is open if they are ever left out.
    for tab, section in controls.tabs("compare", sections):
        if tab.open and comparison:
            with tab, session.guarded():
                is_estimated = section in (_why, _bill, _frontier)
                section(visit, comparison if is_estimated else session.comparison(visit, "With the ranges, this"))


def _result(visit: Visit) -> Comparison:
    """Draws the best that is known so far."""
    comparison, pending = session.best_so_far(visit), None
    try:
        comparison = session.comparison(
            visit, "This is a first estimate, on the best fit. Final fleets, ranges and waterfalls"
        )
    except session.Pending as error:
        pending = error
    parts.note(_question(comparison))
    session.verdict(visit, comparison)
    with st.container():
        if pending:
            session.mark(pending)
        else:
            parts.bullets(each.headline() for each in decisive_warnings(comparison, "app"))
            parts.note(" ".join(_hints(visit, comparison)))
    with st.container():
        for ranking in comparison.rankings:
            _ranking(comparison, ranking)
        parts.note(ranking_table.ranking_note(comparison))
        _text_table(comparison, cache_table(comparison))
        for winner in filter(None, (ranking.winner for ranking in comparison.rankings)):
            _text_table(comparison, chargeback_table(comparison, comparison.named(winner)))
    return comparison


def _why(visit: Visit, comparison: Comparison) -> None:
    lost = [(name, f"{why}.") for name, why in why_lost_texts(comparison, "app").items()]
    parts.bullets(lost)
    if not lost:
        parts.note("There is no other candidate to rank.")


def _audit(visit: Visit, comparison: Comparison) -> None:
    parts.bullets(caveat_texts(comparison), "Caveats of the measurements")
    parts.warnings(comparison.all_notices)


def _assumptions(visit: Visit, comparison: Comparison) -> None:
    parts.bullets(assumption_paragraphs(comparison))
    parts.bullets(ranking_table.price_sources(comparison), "Where the prices come from")


def _hints(visit: Visit, comparison: Comparison) -> Iterator[str]:
    if any(each.status == "unpriced" for each in comparison.candidates):
        yield "Type the missing prices in the sidebar."
    elif visit.plan.revision.example:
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
    results = [comparison.named(name) for name in ranking.names]
    best = best_few(results)
    keys = [key for key in ranking_table.ranking_columns(comparison) if key not in _WITH_THE_FRONTIER]
    _table(comparison, keys, best, ranking.winner)
    if rest := [each for each in results if each not in best]:
        with st.expander(f"The other {len(rest)}, which are not among the best of their kind"):
            _table(comparison, keys, rest)
    charted = replace(ranking, names=tuple(each.name for each in best))
    parts.chart(parts.drawn(charts.unit_cost_chart, comparison, charted))


def _table(
    comparison: Comparison, keys: list[str], results: Sequence[CandidateResult], marked: str | None = None
) -> None:
    columns = ranking_table.ranking_columns(comparison)
    rows = ([columns[key].cell(result) for key in keys] for result in results)
    parts.table([columns[key].header for key in keys], rows, charts.colours(comparison), marked)


def _text_table(comparison: Comparison, table: TextTable | None) -> None:
    if table:
        parts.heading(table.title)
        parts.table(table.headers, table.rows, charts.colours(comparison))


def _frontier(visit: Visit, comparison: Comparison) -> None:
    parts.chart(parts.drawn(charts.cost_against_latency, comparison))
    keys = [
        key for key in ranking_table.ranking_columns(comparison) if key in ("name", "unit_cost", *_WITH_THE_FRONTIER)
    ]
    _table(comparison, keys, comparison.ranked, comparison.recommended)


def _bill(visit: Visit, comparison: Comparison) -> None:
    billed = [(each.name, each.bill) for each in comparison.ranked if each.bill]
    if not billed:
        parts.note("No candidate has both a fleet and a price.")
        return
    parts.chart(charts.breakdown_chart(comparison))
    parts.table(
        [f"{comparison.scenario.currency} a month", *ranking_table.category_titles(comparison), "Total"],
        ([name, *(figure(bill.category(each)) for each in CATEGORIES), figure(bill.total)] for name, bill in billed),
        charts.colours(comparison),
    )
    parts.heading("Line by line")
    rows: list[list[parts.Cell]] = [
        [(each.name, pool.name * (pool.name != each.name)), *_line(line, comparison.scenario.currency)]
        for each in comparison.ranked
        for pool in each.pools
        for line in (pool.bill.lines if pool.bill else ())
        if line.amount
    ]
    headers = ["Candidate", "Line", "Quantity", f"Rate, {comparison.scenario.currency}", "A month"]
    parts.table(headers, rows, charts.colours(comparison))
    for table in chargeback_tables(comparison):
        _text_table(comparison, table)


def _line(line: CostLine, currency: str) -> list[parts.Cell]:
    name = line.item.replace("_", " ").capitalize().replace("Api", "API")
    quantity, rate = (shown(float(f"{each:.6g}")) for each in (line.quantity, line.rate))  # So that they multiply out.
    return [name, (quantity, line.unit), rate, money(line.amount, currency)]


def _steps(visit: Visit, comparison: Comparison) -> None:
    if not (
        names := [each.name for each in comparison.ranked if each.name in comparison.waterfalls and each.unit_cost]
    ):
        parts.note("These steps need a priced fleet of one kind of replica.")
        return
    with st.columns(3)[0]:
        result = comparison.named(controls.pick(visit, "steps", "Candidate", names))
    parts.chart(
        charts.steps_chart(comparison, result),
        "Each step pays the same hourly cost for less useful work than the one before. A hollow bar is a saving.",
    )
