"""Where the winner changes, which inputs matter, the years ahead, and the difference from a pinned result."""

import streamlit as st

from tco.analyses.answers import Over
from tco.analyses.breakeven import break_even
from tco.analyses.sensitivity import sensitivity
from tco.analyses.years import plan_years
from tco.analyses.years_wording import years_assumptions
from tco.app import fields, parts, pinning, session
from tco.app.fields import Field
from tco.app.visit import Visit
from tco.comparison.results import Comparison
from tco.report import charts, ranking_table
from tco.scenario.prices import Finance
from tco.wording import money

_LIMITS: dict[str, Over] = {"TPOT": "tpot_ms", "TTFT": "ttft_ms", "Total time": "e2e_ms"}
_USUAL = Finance()
_FINANCE = (
    Field("horizon_years", "Years", "How far the plan looks.", empty=f"{_USUAL.horizon_years:g}"),
    Field("growth_per_year", "Growth, % a year", "Of the traffic.", "percent", "0"),
    Field("discount_rate", "Discount, % a year", "For present values.", "percent", "0"),
    Field("rental_fall_per_year", "Rents fall, % a year", "API prices too.", "percent", "0"),
    Field("contract_months", "Contract, months", "A rate holds this long.", empty=f"{_USUAL.contract_months}"),
)


def show(visit: Visit) -> None:
    parts.title("What if")
    comparison = session.comparison()
    sections = {"Volume": _volume, "SLO": _slo, "Sensitivity": _tornado, "Years": _years, "Pin": pinning.show}
    if comparison.scenario.job:
        del sections["SLO"]
    tabs = st.tabs(list(sections), key="what if tab", on_change="rerun")
    for tab, section in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab, session.guarded():
                section(visit, comparison)


def _volume(visit: Visit, comparison: Comparison) -> None:
    _break_even(visit, comparison, "requests_per_day")


def _slo(visit: Visit, comparison: Comparison) -> None:
    with st.columns(3)[0]:
        limit = fields.pick("Limit to move", list(_LIMITS) if comparison.has_tokens else ["Total time"], "limit")
    _break_even(visit, comparison, _LIMITS[limit])


def _break_even(visit: Visit, comparison: Comparison, over: Over) -> None:
    with session.progress():
        found = visit.answer(comparison, over, lambda: break_even(visit.planner, comparison, over))
    parts.answer(found.sentences[0], found.sentences[1:], bool(found.curves))
    is_monthly = bool(found.curves) and st.toggle("Draw the monthly bill")
    parts.chart(
        charts.breakeven_chart(found, "monthly_cost" if is_monthly else "unit_cost"),
        "The lowest line wins, and a ring marks a change of winner. Each tooth is one more replica or server. A line "
        "stops where its candidate does not pass.",
    )
    parts.warnings(found.notices)


def _tornado(visit: Visit, comparison: Comparison) -> None:
    with session.progress():
        found = visit.answer(comparison, "sensitivity", lambda: sensitivity(visit.planner, comparison))
    for tornado in found.tornadoes:
        parts.chart(
            charts.tornado_chart(found, tornado),
            "One input moves at a time, to the value beside its bar. A bar has the colour of whoever wins there.",
        )
        parts.bullets(tornado.sentences)
    if not found.tornadoes:
        parts.note("No candidate with a price meets the targets, so there is no winner to unseat.")
    parts.warnings(found.notices)


def _years(visit: Visit, comparison: Comparison) -> None:
    fields.row(_FINANCE, "years", "finance.", columns=5)
    with session.progress():
        plan = visit.answer(comparison, "years", lambda: plan_years(visit.planner, comparison))
    if not plan.candidates:
        parts.note("No candidate with a price meets the targets, so there is nothing to plan.")
        return
    if plan.sentences:
        parts.answer(plan.sentences[0], plan.sentences[1:], is_settled=True)
    parts.chart(charts.years_chart(plan), years_assumptions(plan.finance))
    rows = []
    for each in plan.candidates:
        amounts = (each.total_cash, each.present_value, each.remaining_value, each.unit_cost)
        cells = [ranking_table.NONE if cost is None else money(cost, comparison.scenario.currency) for cost in amounts]
        flag = f"outgrown in month {each.outgrown_in}" if each.outgrown_in else ""
        rows.append([(each.name, flag), *((cell, "") for cell in cells)])
    headers = ["Candidate", "Cash", "Present value", "Book value left", f"Per {comparison.unit}"]
    parts.table(headers, rows, charts.colours(comparison))
    parts.chart(charts.fleet_years_chart(plan))
    parts.warnings(plan.notices)


if __name__ == "__main__":
    show(session.current())
