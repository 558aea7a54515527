"""Upload benchmark results; name, price and score the candidates; see each curve with its fit."""

import streamlit as st

from tco.app import fields, parts, prices, roster, session
from tco.app.visit import Visit
from tco.curves.audit import audit_curve
from tco.curves.model import Curve
from tco.files.uploads import Upload
from tco.report import charts
from tco.report.charts.curves import METRIC_NAMES
from tco.wording import counted, listed, percent


def show(visit: Visit) -> None:
    def take(uploads: list[Upload]) -> str:
        was_example, openings, lengths = visit.is_example, visit.openings, _lengths(visit)
        names = visit.upload(uploads)
        session.notes("picked")["candidate"] = names[0]
        said = f"Read {listed(names)}."
        if was_example:
            said += " The example's own traffic and targets no longer apply."
        if visit.openings == openings and _lengths(visit) != lengths:
            said += " With them, the lengths taken from the measurements have changed: set your own on Traffic."
        return f"{said} Check the prices and the volume in the sidebar, then open Compare."

    parts.title(
        "Measurements",
        "Results of vLLM, SGLang, GuideLLM, AIPerf, llama.cpp, MLPerf and others, a measurement table, or a scenario. "
        + ("Yours replace the example's." if visit.is_example else "Each upload adds candidates."),
    )
    fields.uploader(
        "Drop all of one sweep's files together, or a zip with a folder for each sweep",
        "measurements",
        take,
        "A scenario, or a bundle from Export, replaces the one on screen.",
        many=True,
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = fields.pick("Candidate", [each.name for each in visit.scenario.candidates], "candidate")
        roster.buttons(visit, name)
    session.outcome("roster")
    measured = visit.study.curve_of.get(name)
    curve, about, price, fleet = st.tabs(
        ["Curve", "Name and score", "Price and ownership", "Fleet policy"], key="measurements tab", on_change="rerun"
    )
    with about:
        roster.identity(visit, name)
    with price:
        prices.all_prices(visit.scenario.named(name), "candidate")
    with fleet:
        roster.fleet(visit.study.scenario.named(name))
    if curve.open:
        with curve:
            if measured:
                _curve(visit, measured)
            else:
                parts.note("An API or a hybrid has no measurements of its own.")
            parts.warnings(visit.study.notices, "About the files")


def _lengths(visit: Visit) -> list[object]:
    return [visit.value(f"traffic.{side}_tokens") for side in ("input", "output")]


def _curve(visit: Visit, curve: Curve) -> None:
    with session.progress():
        fit = visit.planner.fits([curve])[curve]
    about = ", ".join(filter(None, (curve.model, curve.precision, curve.server, curve.hardware)))
    parts.say(
        f"{f'{about}. ' if about else ''}{counted(len(curve.points), 'point')} from {counted(len(curve.files), 'file')}"
        f" ({curve.format}). The fit is {'poor, ' if fit.poor else ''}typically {percent(fit.error)} out."
    )
    scenario = visit.study.scenario
    slo, shade = None if scenario.job else scenario.slo, visit.shade(curve.name)
    metrics = [each for each in METRIC_NAMES if any(charts.has_latency(point, each) for point in curve.points)]
    limited = [each for each in metrics if getattr(slo, f"{each}_ms", None)]
    for metric in sorted(limited or metrics, reverse=True, key=lambda each: each == "tpot"):
        parts.chart(charts.curve_chart(curve, fit, metric, slo, shade))
    parts.note(
        "Marks are measurements. Lines, or rings for a single point, are the fitted model under the same loads."
        if metrics
        else "No latency was measured, so there is no curve to draw."
    )
    parts.bullets(filter(None, (curve.source, curve.caveats)), "Source and caveats")
    parts.warnings((*curve.notices, *audit_curve(curve), *fit.notices), "Audit")


if __name__ == "__main__":
    show(session.current())
