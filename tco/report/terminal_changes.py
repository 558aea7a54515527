"""What changed since an earlier comparison, for the terminal."""

import json
from typing import Any

from rich.console import Group
from rich.text import Text

from tco.analyses.baseline import CandidateChange, Changes, Figures, InputChange
from tco.comparison.results import Comparison
from tco.report.terminal_parts import NONE, bullets, figures_table, number, plain, section
from tco.report.wording import listed, percent

_TITLE = "Since the baseline"
_LONGEST_VALUE = 60


def changes_report(changes: Changes, comparison: Comparison) -> Group:
    if not changes.any_changed:
        return section(_TITLE, plain("Nothing has changed."))
    table = figures_table(
        "\nCandidate",
        "\nStatus",
        "\n Replicas",
        " Bill\n a month",
        " Change\n of bill",
        " Unit\n cost",
        " Change of\n unit cost",
    )
    for each in changes.candidates:
        table.add_row(plain(each.name), *_cells(each))
    return Group(
        section(
            _TITLE,
            plain(headline(changes), "bold yellow" if changes.winner_changed else ""),
            plain(f"Unit cost is per {comparison.unit}. An earlier figure that differs stands below today's."),
            table,
        ),
        bullets("Inputs that changed", map(input_change, changes.inputs)),
    )


def headline(changes: Changes) -> str:
    before, after = (listed(names) if names else "none" for names in (changes.winners_before, changes.winners))
    if changes.winner_changed:
        return f"The recommendation has changed from {before} to {after}."
    return f"The recommendation is still {after}." if changes.winners else "There is still no recommendation."


def _cells(change: CandidateChange) -> list[Text]:
    before, after = _figures(change.before), _figures(change.after)
    cells = [
        Text.assemble(plain(new), plain(f"\n was {old}" if change.before and old != new else "", "dim"))
        for old, new in zip(before, after, strict=True)
    ]
    status, replicas, bill, unit_cost = cells
    news = "new" if change.before is None else "gone" if change.after is None else None
    of_bill, of_unit_cost = (
        plain(news or signed(each)) for each in (change.monthly_cost_change, change.unit_cost_change)
    )
    return [status, replicas, bill, of_bill, unit_cost, of_unit_cost]


def signed(share: float | None) -> str:
    return NONE if share is None else f"{'+' if share > 0 else '-' if share < 0 else ''}{percent(abs(share))}"


def _figures(figures: Figures | None) -> list[str]:
    if figures is None:
        return [NONE] * 4
    replicas = f"{figures.replicas:,}" if figures.replicas else NONE
    return [figures.status, replicas, number(figures.monthly_cost), number(figures.unit_cost)]


def input_change(change: InputChange) -> str:
    if change.key.startswith("file "):
        news = "is new" if change.before is None else "is gone" if change.after is None else "has other content"
        return f"{change.key} {news}"
    return f"{change.key}: was {_value(change.before)}, is {_value(change.after)}"


def _value(value: Any) -> str:
    if value is None:
        return "not stated"
    text = f"{value:,}" if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
