"""One candidate's fleet through the simulated week."""

import streamlit as st

from tco.app import controls, parts, session
from tco.app.visit import Visit
from tco.comparison.results import CandidateResult, Comparison
from tco.report import charts, findings
from tco.report.sentences import sentence
from tco.report.wording import percent

_TOGETHER = "All together"


def show(visit: Visit) -> None:
    parts.title("The week", "From Monday at 00:00, or a trace's start. Bursts are shorter than the steps, and higher.")
    comparison = session.comparison(visit)
    names = [each.name for each in comparison.ranked]
    drawable = next((at for at, each in enumerate(comparison.ranked) if not each.candidate.api), 0)
    with st.columns(3)[0]:
        name = controls.pick(visit, "week", "Candidate", [*names, *[_TOGETHER] * (len(names) > 1)], drawable)
    results = [comparison.named(name)] if name in names else list(comparison.ranked)
    _outcomes(comparison, results)
    week = charts.week_charts(comparison, results)
    for chart in week.values():
        parts.chart(chart)
    if not week:
        parts.note("There is no week to draw for a job, a hosted API, or a candidate that no fleet lets pass.")
    clauses = {each.name: findings.fleet_findings(comparison, each) for each in results}
    parts.bullets((name, "; ".join(found) + ".") for name, found in clauses.items() if found)


def _outcomes(comparison: Comparison, results: list[CandidateResult]) -> None:
    rows: list[list[parts.Cell]] = []
    for result in results:
        counts = result.requests
        shares = (counts.useful, counts.late, counts.rejected, counts.timed_out, counts.lost)
        cells = [(percent(count / max(counts.offered, 1)), f"{count:,}") for count in shares]
        flag = "misses are assumed" if result.candidate.api else ""
        rows += [[(result.name, flag), f"{counts.offered:,}", *cells]] if result.usage else []
    if rows:
        headers = ["Requests a month", "Offered", "Useful", "Late or poor", "Rejected", "Timed out", "Lost"]
        parts.table(headers, rows, charts.colours(comparison))
    parts.bullets((each.name, f"{sentence(each.reason, 'app').rstrip('.')}.") for each in results if each.reason)
