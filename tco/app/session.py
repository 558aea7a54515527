"""Results on a page: asked for in the background, marked while they are pending, and never older than the plan."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import streamlit as st

from tco.analyses.answers import YearsPlan
from tco.analyses.years import plan_years
from tco.app import parts
from tco.app.jobs import Overtaken
from tco.app.visit import Visit, message_of
from tco.comparison.results import Comparison

Answer = TypeVar("Answer")
_STAGES = {"Fitting": "Fitting the measurements", "Simulating": "Simulating fleets"}
_PATIENCE_S = 0.4
"""An answer that comes sooner is drawn without being marked as pending."""


class Pending(Exception):
    def __init__(self, what: str) -> None:
        self.what = what


def answer(visit: Visit, question: Hashable, compute: Callable[[], Answer], what: str = "The answer") -> Answer:
    """Worked out once for each state of the plan, in another thread: `compute` must not read the plan itself.

    Until it is there, the rest of the enclosing `guarded` block is left out.
    """
    job = visit.plan.jobs.ask(question, compute)
    can_ask_again = bool(st.context.url)  # Only a browser can.
    if not job.finished.wait(_PATIENCE_S if can_ask_again else None):
        visit.awaited.append(job)
        raise Pending(what)
    if isinstance(job.error, Overtaken):
        return answer(visit, question, compute, what)
    if job.error:
        raise job.error
    value: Answer = job.value
    return value


def comparison(visit: Visit, what: str = "The comparison") -> Comparison:
    planner, scenario = visit.plan.planner, visit.plan.scenario
    return answer(visit, "comparison", lambda: planner.compare(scenario), what)


def best_so_far(visit: Visit) -> Comparison:
    """The whole comparison if it is there, and otherwise a ranking on the best fit and a small sample."""
    planner, scenario = visit.plan.planner, visit.plan.scenario
    if (whole := visit.plan.jobs.find("comparison")) and whole.finished.is_set():
        return comparison(visit)
    return answer(visit, "ranking", lambda: planner.compare(scenario, "rough"), "The ranking")


def years(visit: Visit, comparison: Comparison) -> YearsPlan:
    planner = visit.plan.planner
    return answer(visit, "years", lambda: plan_years(planner, comparison), "The plan over years")


def verdict(visit: Visit, comparison: Comparison) -> None:
    """With `[finance]` it also says who is cheapest over the plan, once that is known."""
    box, plan = st.container(), None
    with st.container(), guarded():
        plan = years(visit, comparison) if comparison.scenario.finance and comparison.is_complete else None
    with box:
        parts.verdict(comparison, plan)


@contextmanager
def guarded() -> Iterator[None]:
    """A failure shows its message here, a pending answer its mark, and the page goes on."""
    try:
        yield
    except Pending as pending:
        mark(pending)
    except Exception as error:
        parts.problem(message_of(error))


def mark(pending: Pending) -> None:
    parts.note(f"Pending. {pending.what} will follow.")


def watch(visit: Visit) -> None:
    """Shows the progress, and draws the page again when an answer comes or another tab changes the plan.

    It is the only fragment, and has one place on every page. A fragment's timer can fire after a change of page, and
    the browser drops the whole page if the place that it writes to has gone.
    """

    @st.fragment(run_every=0.3 if visit.awaited else 2)
    def look() -> None:
        if visit.shown is not visit.plan.history or any(job.finished.is_set() for job in visit.awaited):
            st.rerun()
        for job in visit.awaited[:1]:
            stage, done, total = job.progress or ("", 0, 1)
            doing = f"{_STAGES.get(stage, stage)}, {done} of {total} done." if stage else "Working."
            st.progress((done + 0.1) / (total + 0.3), doing)

    look()
