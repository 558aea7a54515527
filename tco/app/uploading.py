"""The boxes that take benchmark results and traces."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from tco.app import controls, edits, mapping, parts, roster, session
from tco.app.prices import prefix_of
from tco.app.visit import Visit
from tco.comparison.uploads import measurements_in, proposal_to_mend
from tco.curves.table import proposal_for
from tco.errors import InputError
from tco.files.uploads import Upload
from tco.scenario.candidate import Candidate
from tco.scenario.measurements import Columns
from tco.traffic.readers.options import TraceQuestionError

UNITS = {
    "per_s": "requests a second",
    "per_min": "requests a minute",
    "per_hour": "requests an hour",
    "per_day": "requests a day",
    "per_step": "the requests in each row's time",
    "counter": "a running total",
}
_ASKED = {"trace_unit": "Its figures are", "trace_block_tokens": "Tokens in one block of hash_ids"}


def results(visit: Visit, label: str) -> None:
    def take(uploads: list[Upload]) -> str:
        said, visit.picked[roster.PICKED] = edits.upload(visit.plan, uploads)
        visit.next_page = "measurements" if page != "measurements" else None
        return said

    page = visit.page
    about = "All of one sweep's files together, or a zip with a folder for each sweep. A bundle replaces the scenario."
    controls.uploader(visit, ("results", page), label, take, about, many=True)


def unmapped(visit: Visit) -> None:
    """An upload that waits for the user to say what it holds."""
    plan = visit.plan
    if (folder := plan.attached(edits.UNMAPPED)) is None:
        return

    def use(columns: Columns) -> str:
        found, attached = measurements_in(folder, plan.planner.sources, columns), plan.attached_without(edits.UNMAPPED)
        said, visit.picked[roster.PICKED] = edits.add_candidates(plan, found, "Reading a table", attached)
        return said

    def ask() -> None:
        try:
            measurements_in(folder, plan.planner.sources)
        except InputError as error:
            asked = proposal_to_mend(error)
            parts.heading(f"What does {asked.origin} hold?")
            parts.bullets(mapping.needs(asked))
            mapping.form(visit, folder, asked, use)

    with st.container(border=True):
        with session.guarded():
            ask()
        controls.button(visit, "Drop the upload", lambda: plan.attach(edits.UNMAPPED, None, "Dropping an upload"))


def columns(visit: Visit, candidate: Candidate, path: Path) -> None:
    """Of a table that is in use."""
    owner = visit.plan.owner_of(prefix_of(candidate))
    if proposal := proposal_for(path, candidate.columns.by_name if candidate.columns else {}):
        mapping.form(visit, path, proposal, lambda stated: edits.remap(visit.plan, visit.name(owner), stated))
    else:
        parts.note("This file has no columns to map.")


def trace(visit: Visit, prefix: str) -> None:
    """A log that leaves something open waits, as an attachment, until its questions are answered."""
    plan, owner, waiting = visit.plan, visit.plan.owner_of(prefix), f"{prefix}trace"

    def use(path: Path, answers: dict[str, Any]) -> str | None:
        try:
            return edits.use_trace(plan, visit.prefix(owner), path, answers, attached=plan.attached_without(waiting))
        except TraceQuestionError as question:
            if not question.choices:
                raise
            visit.picked[path] = question, answers
            plan.attach(waiting, path, f"Uploading {path.name}")
        return f"{path.name} is not used yet: answer the question about it, under Trace."

    def take(uploads: list[Upload]) -> str | None:
        with plan.saved_file(uploads[0]) as path:
            return use(path, {})

    controls.uploader(
        visit,
        ("trace", owner),
        "A log with a time and two token counts for each request, or a series of rates",
        take,
        "CSV, JSON lines, a workbook or a Prometheus query's result. A large one may be zipped.",
    )
    if path := plan.attached(waiting):
        with st.container(border=True):
            if path in visit.picked:
                question, answers = visit.picked[path]
                _ask(visit, question, answers, partial(use, path))
            else:
                controls.button(visit, "Read it again", lambda: use(path, {}), help="It left a question open.")
            controls.button(visit, "Drop the file", lambda: plan.attach(waiting, None, "Dropping a file"), about=path)


def _ask(visit: Visit, question: TraceQuestionError, answers: dict[str, Any], use: controls.Take) -> None:
    _, key, *column = question.key.split(".")
    choices = {UNITS.get(str(each), str(each)) if key == "trace_unit" else str(each): each for each in question.choices}
    label = f"The column with {column[0].replace('_', ' ')}" if column else _ASKED[key]
    place = f"{question.key} {question.problem}"

    def answer() -> str | None:
        if not (chosen := visit.picked.get(place)):
            raise InputError(f"Choose from “{label}” first.")
        value = chosen if question.several else choices[chosen]
        return use(answers | {key: answers.get(key, {}) | {column[0]: value} if column else value})

    parts.say(question.problem)
    if question.several:
        controls.several(visit, place, f"{label} (several are added up)", list(choices))
    else:
        controls.pick(visit, place, label, list(choices), default=None)
    controls.button(visit, "Read the log", answer, type="primary")
