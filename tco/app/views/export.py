"""The result on screen as files, each made when it is asked for, and the whole scenario as text."""

import streamlit as st

from tco.app import controls, downloads, edits, parts, session
from tco.app.plan import Draft
from tco.app.visit import Visit
from tco.comparison.bundle import SCENARIO_NAME

_OFFERS = (
    ("Workbook", "xlsx", "With live formulas. It simulates other volumes first, so allow up to a minute."),
    ("Report", "html", "One page with charts, which opens offline. It simulates other volumes too."),
    ("Bundle", "zip", f"Unzip it and run “tco compare {SCENARIO_NAME}”, or drop it on Measurements."),
    ("JSON", "json", "What “tco compare --json” prints."),
    ("Table", "csv", "One row for each candidate."),
    ("Summary", "md", "Markdown, for a ticket."),
)


def show(visit: Visit) -> None:
    """The verdict comes after the buttons, so that they do not move under the pointer while it is worked out."""
    plan = visit.plan
    parts.title("Export", "A file is made when you click, from the plan as it then stands.")
    for label, suffix, about in _OFFERS:
        kind = "primary" if suffix == "xlsx" else "secondary"
        file_name = f"{downloads.stem(plan)}.{suffix}"
        downloads.offer(visit, f"{label} (.{suffix})", file_name, downloads.maker(plan, suffix), about, type=kind)
    parts.note(
        "The bundle holds the scenario and what it reads. Benchmark results go as a table where that loses nothing, "
        "and otherwise as the tool wrote them, like a trace: look for prompts and keys in those before you share it."
    )
    with st.expander("Edit the scenario as text"):
        _editor(visit)
    with session.guarded():
        session.verdict(visit, session.comparison(visit))


def _editor(visit: Visit) -> None:
    plan = visit.plan
    draft = plan.history.draft
    base, text = draft or (plan.revision.toml, plan.revision.toml)

    def keep(typed: str) -> None:
        plan.remember(draft=None if typed == base else Draft(base, typed))

    parts.note("For what has no box: planned spikes, further SLO tiers, seasons and sensitivity ranges.")
    control = visit.control("scenario as text", text, keep)
    st.text_area("Scenario, in TOML", text, height=360, **controls.reporting(visit, control))
    with st.container(horizontal=True, vertical_alignment="center"):
        controls.button(visit, "Apply", lambda: edits.apply_draft(plan))
        controls.button(visit, "Discard the draft", lambda: plan.remember(draft=None), disabled=draft is None)
    if draft:
        since = " The plan has changed meanwhile: Apply keeps those changes too." * (base != plan.revision.toml)
        parts.note(f"This is a draft. It is saved, but results and files are without it until you apply it.{since}")
