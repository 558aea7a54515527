"""Upload benchmark results; name, price and score the candidates; see each curve with its fit."""

import streamlit as st

from tco.app import controls, parts, prices, roster, session, uploading
from tco.app.visit import Visit
from tco.curves.audit import audit_curve
from tco.curves.model import Curve
from tco.report import charts
from tco.report.charts.curves import METRIC_NAMES
from tco.report.findings import fit_quality
from tco.report.wording import counted


def show(visit: Visit) -> None:
    plan = visit.plan
    parts.title(
        "Measurements",
        "Results of vLLM, SGLang, GuideLLM, AIPerf, llama.cpp, MLPerf and others, a measurement table, or a scenario. "
        + ("Yours replace the example's." if plan.revision.example else "Each upload adds candidates."),
    )
    uploading.results(visit, "Drop all of one sweep's files together, or a zip with a folder for each sweep")
    with st.container():
        uploading.unmapped(visit)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = controls.pick(visit, roster.PICKED, "Candidate", plan.names)
        roster.buttons(visit, plan.scenario.named(name))
    candidate, measured = plan.scenario.named(name), plan.study.curve_of.get(name)
    tables = [each for each in measured.files if each.is_file()] if measured and measured.format == "table" else []
    names = ["Curve", "Name and score", "Price and ownership", "Fleet and cache", *["Columns"] * bool(tables)]
    curve, about, price, fleet, *columns = st.tabs(names, key="measurements tab", on_change="rerun")
    if columns and columns[0].open:
        with columns[0], session.guarded():
            uploading.columns(visit, candidate, tables[0])
    with about, session.guarded():
        roster.identity(visit, candidate)
    with price:
        prices.all_prices(visit, candidate)
    with fleet:
        roster.fleet(visit, candidate)
    if curve.open:
        with curve, session.guarded():
            if measured:
                _curve(visit, measured)
            else:
                parts.note("An API or a hybrid has no measurements of its own.")
            parts.warnings(plan.study.notices, "About the files")


def _curve(visit: Visit, curve: Curve) -> None:
    planner = visit.plan.planner
    fit = session.answer(visit, ("fit", curve.name), lambda: planner.fits([curve])[curve], "The fit")
    about = ", ".join(filter(None, (curve.model, curve.precision, curve.server, curve.hardware)))
    parts.say(
        f"{f'{about}. ' if about else ''}{counted(len(curve.points), 'point')} from {counted(len(curve.files), 'file')}"
        f" ({curve.format}). Fit: {fit_quality(fit)}."
    )
    scenario = visit.plan.study.scenario
    slo, shade = None if scenario.job else scenario.slo, parts.shade(visit.plan.study, curve.name)
    metrics = [each for each in METRIC_NAMES if any(charts.has_latency(point, each) for point in curve.points)]
    limited = [each for each in metrics if getattr(slo, f"{each}_ms", None)]
    for metric in sorted(limited or metrics, reverse=True, key=lambda each: each == "tpot"):
        parts.chart(parts.drawn(charts.curve_chart, curve, fit, metric, slo, shade))
    parts.note(
        "Marks are measurements. Lines, or rings for a single point, are the fitted model under the same loads."
        if metrics
        else "No latency was measured, so there is no curve to draw."
    )
    parts.bullets(filter(None, (curve.source, curve.caveats)), "Source and caveats")
    parts.warnings((*curve.notices, *audit_curve(curve), *fit.notices), "Audit")
