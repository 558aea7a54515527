"""Files that a visitor takes away. Each is made after the click, from the plan as it then stands."""

import io
import json
import re
import zipfile
from collections.abc import Callable
from typing import Any

import streamlit as st

from tco.analyses.years import years_if_asked
from tco.app import controls, parts, session
from tco.app.plan import Plan
from tco.app.visit import Download, Visit
from tco.comparison.bundle import SCENARIO_NAME, zipped
from tco.comparison.results import Comparison
from tco.report.answers_document import review_document
from tco.report.bundle import Bundle


def offer(visit: Visit, label: str, file_name: str, make: Callable[[], bytes], about: str = "", **looks: Any) -> None:
    """Streamlit's own download button would send its file before the server has what was typed just before the click.

    So a plain button asks for the file, and `page.js` presses a hidden download button once it is made.
    """
    plan = visit.plan

    def ask() -> None:
        visit.downloads[label] = Download(f"save-{visit.new_key()}")

    button, words = st.columns([1, 3], vertical_alignment="center")
    with button:
        controls.button(visit, label, ask, width="stretch", **looks)
    with words, session.guarded():
        parts.say(about)
        if (asked := visit.downloads.get(label)) and (asked.made_of or plan.history) is plan.history:
            question = (asked.key, repr((plan.revision.attached, plan.history.notes)))
            content = session.answer(visit, question, lambda: _without_paths(plan, file_name, make()), "The file")
            asked.made_of = plan.history
            st.download_button("Save", content, file_name, key=asked.key, on_click="ignore")
        elif asked:
            del visit.downloads[label]


def _without_paths(plan: Plan, file_name: str, content: bytes) -> bytes:
    """No file names a place on the server. A bundle's paths are its own."""
    if file_name.endswith(".zip"):
        return content
    if not file_name.endswith(".xlsx"):
        return plan.worded(content.decode()).encode()
    cleaned = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(cleaned, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, plan.worded(old.read(name).decode()) if name.endswith(".xml") else old.read(name))
    return cleaned.getvalue()


def stem(plan: Plan) -> str:
    return re.sub(r"\W+", "-", plan.scenario.name.lower()[:60]).strip("-") or "comparison"


def maker(plan: Plan, suffix: str) -> Callable[[], bytes]:
    """What makes the file with that suffix, of the scenario as it is now."""
    planner, scenario = plan.planner, plan.scenario

    def reports(comparison: Comparison) -> Bundle:
        years = years_if_asked(planner, comparison)
        return Bundle(planner, comparison, years, f"tco compare {SCENARIO_NAME}", lambda notices: None)

    def make() -> bytes:
        if suffix == "zip":
            return zipped(scenario, planner.sources)
        files = reports(planner.compare(scenario))
        if suffix == "json":
            return json.dumps(review_document(files.comparison, files.years), indent=2, allow_nan=False).encode()
        return {"xlsx": files.xlsx, "html": files.html, "csv": files.csv, "md": files.markdown}[suffix]()

    return make
