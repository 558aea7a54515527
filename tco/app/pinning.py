"""A pinned result, and how the one on screen differs from it."""

import json

import streamlit as st

from tco.analyses.baseline import Baseline, CandidateChange, Figures, changes_since
from tco.app import controls, parts
from tco.app.visit import Visit
from tco.comparison.results import Comparison
from tco.files.uploads import Upload
from tco.report import charts, ranking_table
from tco.report.document import comparison_document
from tco.report.terminal_changes import headline, input_change, signed
from tco.report.wording import money

_PIN = "pin"


def show(visit: Visit, comparison: Comparison) -> None:
    plan = visit.plan

    def pin() -> None:
        """Of the plan as it is now: an edit may have come with the click."""
        document = plan.worded(json.dumps(comparison_document(plan.planner.compare(plan.scenario))))
        with plan.saved_file(Upload("pinned.json", document.encode())) as path:
            plan.attach(_PIN, path, "Pinning the result")

    pinned = plan.attached(_PIN)
    with st.container(horizontal=True):
        controls.button(visit, "Pin this result", pin, type="secondary" if pinned else "primary")
        if pinned:
            controls.button(visit, "Unpin", lambda: plan.attach(_PIN, None, "Unpinning the result"))
    if pinned is None:
        parts.note("Pin the result, change any input, and see here what the change did.")
        return
    baseline = Baseline.model_validate_json(pinned.read_bytes())
    changes = changes_since(baseline, comparison)
    if not changes.any_changed:
        parts.note("This is the pinned result. Change any input to see the difference.")
        return
    parts.answer(headline(changes), is_settled=not changes.winner_changed)
    currencies = (baseline.currency or "", comparison.scenario.currency)
    parts.table(
        [
            "Candidate",
            "Status",
            "Replicas",
            "A month",
            f"Per {comparison.unit}",
            "Change of bill",
            "Change of unit cost",
        ],
        (_row(each, *currencies) for each in changes.candidates),
        charts.colours(comparison),
        changes.recommended,
    )
    parts.bullets(map(input_change, changes.inputs), "Inputs that changed")


def _row(change: CandidateChange, old_currency: str, currency: str) -> list[parts.Cell]:
    before, after = _figures(change.before, old_currency), _figures(change.after, currency)
    cells = [
        (new, f"before: {old}" if change.before and old != new else "") for old, new in zip(before, after, strict=True)
    ]
    news = "new" if change.before is None else "gone" if change.after is None else None
    return [
        change.name,
        *cells,
        *(news or signed(each) for each in (change.monthly_cost_change, change.unit_cost_change)),
    ]


def _figures(figures: Figures | None, currency: str) -> list[str]:
    if figures is None:
        return [ranking_table.NONE] * 4
    costs = (figures.monthly_cost, figures.unit_cost)
    return [
        ranking_table.STATUS_WORDS[figures.status],
        f"{figures.replicas:,}" if figures.replicas else ranking_table.NONE,
        *(ranking_table.NONE if cost is None else money(cost, currency) for cost in costs),
    ]
