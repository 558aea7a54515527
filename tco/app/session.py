"""A `Visit` in Streamlit's session: its progress bar, and the messages that stand in for tracebacks."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from tco.app import opening, parts
from tco.app.visit import Visit
from tco.comparison.results import Comparison
from tco.errors import InputError
from tco.wording import listed

_STAGES = {"Fitting": "Fitting the measurements", "Simulating": "Simulating fleets"}
_this_run = threading.local()
"""Each run of the script has its own thread. A download is made in yet another, which has no bar."""


def current() -> Visit:
    if "visit" not in st.session_state:
        st.session_state["visit"] = opening.new_visit()
        st.session_state["visit"].planner.progress = _show_progress
    visit: Visit = st.session_state["visit"]
    return visit


def notes(kind: str) -> dict[str, Any]:
    """What a page remembers, by widget. It is forgotten when another scenario is opened."""
    kept: dict[str, Any] = st.session_state.setdefault(f"notes {kind} {current().openings}", {})
    return kept


def message_of(error: Exception) -> str:
    if isinstance(error, InputError):
        visit = st.session_state.get("visit")
        return visit.worded(error) if visit else str(error)
    logging.getLogger("tco").error("The app failed.", exc_info=error)
    return "tco could not work this out, which is a fault of its own. The details are in the server's terminal."


@contextmanager
def guarded() -> Iterator[None]:
    """A failure shows its message here, and the page goes on."""
    try:
        yield
    except Exception as error:
        parts.problem(message_of(error))


def action(place: str, act: Callable[[], str | None]) -> Callable[[], None]:
    """A widget's callback. `outcome(place)` then shows what it said, or why it failed."""

    def callback() -> None:
        try:
            st.session_state["outcome"] = (place, parts.done, act())
        except Exception as error:
            st.session_state["outcome"] = (place, parts.problem, message_of(error))

    return callback


def outcome(place: str) -> None:
    where, show, message = st.session_state.get("outcome", (None, None, None))
    if where == place and message:
        show(message)


@contextmanager
def progress() -> Iterator[None]:
    _this_run.bar = bar = st.empty()
    try:
        yield
    finally:
        _this_run.bar = None
    bar.empty()


def _show_progress(stage: str, done: int, total: int) -> None:
    """Drawing it is also where Streamlit stops a run that a newer edit has overtaken."""
    if (bar := getattr(_this_run, "bar", None)) is not None:
        is_first = stage == "Fitting" and current().last_good is None
        remark = ". The first run after installing also compiles the simulator." if is_first else ""
        bar.progress((done + 0.3) / (total + 0.3), f"{_STAGES.get(stage, stage)}: {done} of {total} done{remark}")


def comparison() -> Comparison:
    """Of the scenario as it stands or, under a message, the last one that could be compared."""
    visit = current()
    with st.container(horizontal=True, vertical_alignment="center"):
        if refused := notes("refused"):
            parts.note(f"This result is without what was typed for {listed([each.name for each in refused.values()])}.")
            st.button("Discard it", on_click=refused.clear, type="tertiary")
    try:
        with progress():
            return visit.compare()
    except Exception as error:
        if (last := visit.last_good) is None:
            raise
        parts.problem(f"{message_of(error)} Below is the last good result, without that change.")
        st.button("Undo the change", on_click=visit.accept, args=(last.stated,))
        return last
