"""The result on screen as files, each made when it is asked for, and the whole scenario as text."""

from typing import Literal

import streamlit as st

from tco.app import parts, session
from tco.app.downloads import Downloads
from tco.app.visit import Visit
from tco.comparison.bundle import SCENARIO_NAME


def show(visit: Visit) -> None:
    parts.title("Export")
    with session.guarded():
        _downloads(visit)
    with st.expander("Edit the scenario as text"):
        st.caption("For what has no box: planned spikes, further SLO tiers, seasons and sensitivity ranges.")
        key = f"toml {hash(visit.toml)}"
        with st.form("toml", border=False):
            st.text_area("Scenario, in TOML", visit.toml, height=360, key=key)
            st.form_submit_button(
                "Apply", on_click=session.action("toml", lambda: visit.accept_toml(st.session_state[key]))
            )
        session.outcome("toml")


def _downloads(visit: Visit) -> None:
    comparison = session.comparison()
    parts.verdict(comparison)
    files = visit.answer(comparison, "downloads", lambda: Downloads(visit, comparison))
    offers = (
        (
            "Workbook",
            "xlsx",
            files.xlsx,
            "With live formulas. It simulates other volumes first, so allow up to a minute.",
        ),
        ("Report", "html", files.html, "One page with charts, which opens offline. It simulates other volumes too."),
        ("Bundle", "zip", files.bundle, f"Unzip it and run `tco compare {SCENARIO_NAME}`, or drop it on Measurements."),
        ("JSON", "json", files.json, "What `tco compare --json` prints."),
        ("Table", "csv", files.csv, "One row for each candidate."),
        ("Summary", "md", files.markdown, "Markdown, for a ticket."),
    )
    for label, suffix, make, about in offers:
        button, words = st.columns([1, 4], vertical_alignment="center")
        kind: Literal["primary", "secondary"] = "primary" if suffix == "xlsx" else "secondary"
        button.download_button(
            f"{label} (.{suffix})", make, f"{files.stem}.{suffix}", on_click="ignore", type=kind, width="stretch"
        )
        words.markdown(about)
    parts.note(
        "The bundle holds the scenario and what it reads. Benchmark results go as a table where that loses nothing, "
        "and otherwise as the tool wrote them, like a trace: look for prompts and keys in those before you share it."
    )


if __name__ == "__main__":
    show(session.current())
