"""A pinned result, and how the one on screen differs from it."""

import streamlit as st

from tco.analyses.baseline import Baseline, CandidateChange, Figures, changes_since
from tco.app import parts
from tco.app.visit import Visit
from tco.comparison.results import Comparison
from tco.report import charts, ranking_table
from tco.report.document import comparison_document
from tco.report.terminal_changes import headline, input_change
from tco.wording import money, percent


def show(visit: Visit, comparison: Comparison) -> None:
    def pin() -> None:
        visit.pinned = Baseline.model_validate(comparison_document(comparison))

    with st.container(horizontal=True):
        st.button("Pin this result", on_click=pin, type="secondary" if visit.pinned else "primary")
        if visit.pinned:
            st.button("Unpin", on_click=lambda: setattr(visit, "pinned", None))
    if (pinned := visit.pinned) is None:
        parts.note("Pin the result, change any input, and see here what the change did.")
        return
    changes = changes_since(pinned, comparison)
    if not changes.any_changed:
        parts.note("This is the pinned result. Change any input to see the difference.")
        return
    parts.answer(headline(changes), is_settled=not changes.winner_changed)
    currencies = (pinned.currency or "", comparison.scenario.currency)
    parts.table(
        ["Candidate", "Status", "Replicas", "A month", f"Per {comparison.unit}", "Change"],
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
    share = change.unit_cost_change
    moved = ranking_table.NONE if share is None else "+" * (share > 0) + "-" * (share < 0) + percent(abs(share))
    return [change.name, *cells, "new" if change.before is None else "gone" if change.after is None else moved]


def _figures(figures: Figures | None, currency: str) -> list[str]:
    if figures is None:
        return [ranking_table.NONE] * 4
    costs = (figures.monthly_cost, figures.unit_cost)
    return [
        ranking_table.STATUS_WORDS[figures.status],
        f"{figures.replicas:,}" if figures.replicas else ranking_table.NONE,
        *(ranking_table.NONE if cost is None else money(cost, currency) for cost in costs),
    ]
