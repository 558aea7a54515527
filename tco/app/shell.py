"""What every page shares: the plan and its address, the navigation, the sidebar and the messages."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from tco.app import controls, opening, parts, session, sidebar, store
from tco.app.views import compare, diagnose, export, measurements, reconcile, start, traffic, week, what_if
from tco.app.visit import Outcome, Visit
from tco.units import SECONDS_PER_DAY

_HERE = Path(__file__).parent
_COOKIE = "tco_browser"
_ENTRIES = "entries"
"""The hidden box in which `page.js` repeats the latest entries, for the boxes that were replaced meanwhile."""


class Page(NamedTuple):
    title: str
    show: Callable[[Visit], None]


PAGES = {
    "start": Page("Start", start.show),
    "compare": Page("Compare", compare.show),
    "measurements": Page("Measurements", measurements.show),
    "traffic": Page("Traffic", traffic.show),
    "week": Page("The week", week.show),
    "what_if": Page("What if", what_if.show),
    "diagnose": Page("Diagnose", diagnose.show),
    "reconcile": Page("Reconcile", reconcile.show),
    "export": Page("Export", export.show),
}


def main() -> None:
    sent = st.session_state.to_dict()  # Unlike reading one key, this is no place at which Streamlit stops a run.
    visit: Visit | None = sent.get("visit")
    outcomes = visit and visit.outcomes
    if visit and visit.plan.home.is_dir():
        with visit.plan.lock:
            visit.receive(sent | json.loads(sent.get(_ENTRIES) or "{}"))
    st.set_page_config(page_title="tco", page_icon=str(_HERE / "icon.svg"), layout="wide", initial_sidebar_state=280)
    st.html(_HERE / "style.css")
    # A page is drawn from here, and not by `run`: on a change of page, the browser sends only this script's widgets.
    pages = {
        name: st.Page(lambda: None, title=page.title, url_path=name, default=name == "compare")
        for name, page in PAGES.items()
    }
    name = st.navigation(list(pages.values()), position="top").url_path or "compare"
    with session.guarded():
        if visit is None or not visit.plan.home.is_dir():
            visit = st.session_state["visit"] = _new_visit(visit)
        if visit.page not in ("", name):
            visit.downloads.clear()
            visit.outcomes = [] if visit.outcomes is outcomes else visit.outcomes
        visit.page = name
        if next_page := visit.next_page:
            visit.page, visit.next_page = next_page, None
            st.switch_page(pages[next_page])
        with visit.plan.lock:
            _draw(visit, PAGES[name])


def browser_name() -> str:
    """It tells a plan's owner, who gets the plan back, from a colleague, who gets a copy."""
    name = st.context.cookies.get(_COOKIE)
    return str(name) if store.is_token(name) else store.new_token()


def _new_visit(before: Visit | None) -> Visit:
    browser = before.browser if before else browser_name()
    if before:
        plan, said = opening.new_plan(browser), "The plan is deleted, with its files. This is a new one."
    else:
        plan, said = opening.plan_at(st.query_params.get("plan"), browser)
    visit = Visit(plan, browser)
    visit.outcomes = [Outcome(said)] if said else []
    return visit


def _draw(visit: Visit, page: Page) -> None:
    visit.shown, visit.awaited = visit.plan.history, []
    with st.container(key="unseen"):
        st.text_input("Entries", key=_ENTRIES)
        _address(visit)
    progress = st.container(key="progress")
    with st.sidebar, session.guarded():
        sidebar.show(visit)
    with st.container(key="messages"):
        _messages(visit)
    with st.container(key=f"page-{visit.page}"), session.guarded():
        page.show(visit)
    visit.finish_run()
    with progress:
        session.watch(visit)


def _address(visit: Visit) -> None:
    """Streamlit keeps a parameter in the address across pages only when it belongs to a widget."""
    if visit.plan.id != st.session_state.get("plan") or visit.plan.id != st.query_params.get("plan"):
        st.session_state["plan"] = visit.plan.id
    st.text_input("Plan", key="plan", bind="query-params")
    cookie = f"{_COOKIE}={visit.browser}; max-age={2 * store.KEPT_DAYS * SECONDS_PER_DAY}; path=/; samesite=lax"
    script = (_HERE / "page.js").read_text("utf-8")
    # Streamlit leaves a tab's first address as it came, though it may name a colleague's plan, or none.
    address = f'history.replaceState(history.state, "", "?plan={visit.plan.id}");'
    st.html(f'<script>document.cookie = "{cookie}";\n{address}\n{script}</script>', unsafe_allow_javascript=True)


def _messages(visit: Visit) -> None:
    parts.problem(*(each.message for each in visit.outcomes if each.is_problem))
    parts.done(*(each.message for each in visit.outcomes if not each.is_problem))
    if visit.unapplied:
        with st.container(horizontal=True, vertical_alignment="center", key="unapplied"):
            parts.note(" ".join(f"Results are without {each.name}. {each.reason}" for each in visit.unapplied.values()))
            controls.button(visit, "Discard", visit.unapplied.clear, type="tertiary")
