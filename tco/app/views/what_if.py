"""Where the winner changes, which inputs matter, the years ahead, and the difference from a pinned result."""

from dataclasses import replace

import streamlit as st

from tco.analyses.answers import Over
from tco.analyses.breakeven import break_even
from tco.analyses.sensitivity import sensitivity
from tco.analyses.sensitivity.inputs import GROWTH
from tco.app import controls, fields, parts, pinning, session
from tco.app.fields import Field
from tco.app.visit import Visit
from tco.comparison.results import Comparison
from tco.report import charts, ranking_table
from tco.report.sentences import sentence
from tco.report.sentences.years import years_assumptions
from tco.report.wording import money
from tco.scenario.prices import Finance

_LIMITS: dict[str, Over] = {"TPOT": "tpot_ms", "TTFT": "ttft_ms", "Total time": "e2e_ms"}
_DRAWN = ("The unit cost", "The monthly bill")
_GROWTHS = {"As in the plan": None, "0 to 50%": (0.0, 0.5), "0 to 100%": (0.0, 1.0), "-50% to 200%": (-0.5, 2.0)}
_USUAL = Finance()
_FINANCE = (
    Field("finance.horizon_years", "Years", "How far the plan looks.", empty=f"{_USUAL.horizon_years:g}"),
    Field("finance.growth_per_year", "Growth, % a year", "Of the traffic.", "percent", "0"),
    Field("finance.discount_rate", "Discount, % a year", "For present values.", "percent", "0"),
    Field("finance.rental_fall_per_year", "Rents fall, % a year", "API prices too.", "percent", "0"),
    Field("finance.contract_months", "Contract, months", "A rate holds this long.", empty=f"{_USUAL.contract_months}"),
)


def show(visit: Visit) -> None:
    parts.title("What if")
    sections = {"Volume": _volume, "SLO": _slo, "Sensitivity": _tornado, "Years": _years, "Pin": _pin}
    if all(each.job for each in visit.plan.scenario.every_workload):
        del sections["SLO"]
    for tab, section in controls.tabs("what if", sections):
        if tab.open:
            with tab, session.guarded():
                section(visit)


def _pin(visit: Visit) -> None:
    pinning.show(visit, session.comparison(visit))


def _volume(visit: Visit) -> None:
    _break_even(visit, "requests_per_day")


def _slo(visit: Visit) -> None:
    with st.columns(3)[0]:
        limit = controls.pick(
            visit, "limit", "Limit to move", list(_LIMITS) if visit.plan.study.has_tokens else ["Total time"]
        )
    _break_even(visit, _LIMITS[limit])


def _workload(visit: Visit, comparison: Comparison, over: Over) -> str | None:
    """The volume of all may move together. A limit is one workload's, and a job has none."""
    workloads = comparison.scenario.workloads
    choices: dict[str, str | None] = {"All workloads together": None} if over == "requests_per_day" else {}
    choices |= {each.name: each.name for each in workloads if over == "requests_per_day" or not each.job}
    if len(workloads) < 2 or not choices:
        return None
    with st.columns(3)[0]:
        return choices[controls.pick(visit, f"swept {over}", "Workload to move", list(choices))]


def _break_even(visit: Visit, over: Over) -> None:
    planner, comparison = visit.plan.planner, session.comparison(visit)
    workload = _workload(visit, comparison, over)
    found = session.answer(
        visit, (over, workload), lambda: break_even(planner, comparison, over, workload=workload), "The break-even"
    )
    own_first = sorted(found.findings, key=lambda finding: finding.code != "winner_at_own_value")
    first, *others = (sentence(finding, "app") for finding in own_first)
    parts.answer(first, others, bool(found.curves))
    is_monthly = bool(found.curves) and controls.pick(visit, "drawn", "Draw", _DRAWN, kind="row") == _DRAWN[1]
    parts.chart(
        charts.breakeven_chart(found, "monthly_cost" if is_monthly else "unit_cost"),
        "The lowest line wins, and a ring marks a change of winner. Each tooth is one more replica or server. A line "
        "stops where its candidate does not pass.",
    )
    parts.warnings(found.notices)


def _tornado(visit: Visit) -> None:
    planner, comparison = visit.plan.planner, session.comparison(visit)
    with st.columns(3)[0]:
        ends = _GROWTHS[controls.pick(visit, "growths", "Growth to try over the plan, a year", list(_GROWTHS))]
    if ends:
        ranged = comparison.scenario.model_copy(update={"ranges": comparison.scenario.ranges | {GROWTH: ends}})
        comparison = replace(comparison, scenario=ranged)
    found = session.answer(visit, ("sensitivity", ends), lambda: sensitivity(planner, comparison), "The sensitivity")
    for tornado in found.tornadoes:
        parts.chart(
            charts.tornado_chart(found, tornado),
            "One input moves at a time, to the value beside its bar. A bar has the colour of whoever wins there.",
        )
        parts.bullets(sentence(finding, "app") for finding in tornado.findings)
    if not found.tornadoes:
        parts.note("No candidate with a price meets the targets, so there is no winner to unseat.")
    parts.warnings(found.notices)


def _years(visit: Visit) -> None:
    fields.row(visit, _FINANCE, columns=3)
    comparison = session.comparison(visit)
    plan = session.years(visit, comparison)
    if not plan.candidates:
        parts.note("No candidate with a price meets the targets, so there is nothing to plan.")
        return
    verdict, others = ([sentence(each, "app") for each in said] for said in (plan.verdict, plan.findings))
    parts.answer(" ".join(verdict), others, is_settled=any(plan.winners))
    parts.chart(charts.years_chart(plan), years_assumptions(plan.finance))
    rows = []
    for each in plan.candidates:
        amounts = (each.total_cash, each.present_value, each.remaining_value, each.net_present_value, each.unit_cost)
        cells = [
            ranking_table.NONE if cost is None or each.outgrown_in else money(cost, comparison.scenario.currency)
            for cost in amounts
        ]
        flag = f"outgrown in month {each.outgrown_in}" if each.outgrown_in else ""
        rows.append([(each.name, flag), *((cell, "") for cell in cells)])
    headers = ["Candidate", "Cash", "Present value", "Servers' worth, discounted", "Net", f"Per {comparison.unit}"]
    parts.table(headers, rows, charts.colours(comparison))
    parts.chart(charts.fleet_years_chart(plan))
    parts.chart(charts.power_years_chart(plan))
    parts.warnings(plan.notices)
