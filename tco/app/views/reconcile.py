"""The plan against what happened. The page takes files, and never fetches an address."""

import streamlit as st

from tco.analyses.reconcile import reconcilable, reconcile
from tco.analyses.reconcile.cloud_bill import read_bill
from tco.analyses.reconcile.results import Reconciliation
from tco.app import controls, downloads, fields, parts, session
from tco.app.visit import Visit
from tco.report import reconciliation as words
from tco.report.charts.variance import variance_chart
from tco.report.reconciliation_files import reconciliation_page, updated_scenario
from tco.report.workbook.reconciliation import reconciliation_workbook
from tco.traffic.readers.reading import read_observed

_ACTUAL = "The table that tco observe writes, or a Grafana export with requests, lengths and replicas."
_FILTERS = "Such as ServiceName=Amazon Elastic Compute Cloud; tag:app=chat. Write all if every charge is this fleet's."


def show(visit: Visit) -> None:
    parts.title("Reconcile", "Why the month cost more or less than planned, and what fleet would do now.")
    left, right = st.columns(2)
    with left:
        actual = fields.attachment(visit, "actual", "What was observed", _ACTUAL)
    with right:
        bill = fields.attachment(visit, "bill", "The cloud bill, if there is one", "As FOCUS CSV.")
        typed = controls.note(visit, "bill filter", "Charges of this fleet", help=_FILTERS) if bill else ""
    if actual is None:
        parts.note("Run tco observe against your Prometheus server, and drop its table here.")
        return
    planner, comparison = visit.plan.planner, session.comparison(visit)
    name = None
    if len(names := reconcilable(comparison)) > 1:
        with left:
            winner = names.index(comparison.recommended) if comparison.recommended in names else 0
            name = controls.pick(visit, "reconciled", "The fleet that ran", names, winner)
    filters = tuple(filter(None, map(str.strip, typed.split(";"))))

    def reconciled() -> Reconciliation:
        return reconcile(planner, comparison, read_observed(actual), read_bill(bill, filters) if bill else None, name)

    found = session.answer(visit, ("reconcile", actual, bill, filters, name), reconciled, "The reconciliation")
    parts.answer(words.verdict_text(found), words.qualifier_texts(found), is_settled=bool(found.prediction.fit_holds))
    parts.warnings(found.findings)
    parts.chart(variance_chart(found))
    for listing in words.listings(found):
        parts.heading(listing.title)
        parts.table(listing.headers, listing.rows)
        if listing.note:
            parts.note(listing.note)
    parts.bullets(words.assumption_texts(found), "Assumed")
    stem = downloads.stem(visit.plan)
    downloads.offer(visit, "Workbook", f"{stem}-reconciled.xlsx", lambda: reconciliation_workbook(found))
    downloads.offer(visit, "Report", f"{stem}-reconciled.html", lambda: reconciliation_page(found))
    downloads.offer(visit, "Updated scenario", f"{stem}-updated.toml", lambda: updated_scenario(found, None))
