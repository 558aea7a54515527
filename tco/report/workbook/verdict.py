"""The verdict as a formula, so that it names whoever the edited inputs favour."""

from collections.abc import Sequence

from tco.report.ranking_table import STATUS_WORDS
from tco.report.workbook.contents import Contents
from tco.report.workbook.formula import Expr, Term, join, when
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.styles import BLANK, money_in_words
from tco.report.workbook.workings import OK, UNPRICED, Standings

_PROVISOS = {
    "apis": "Conditional: an API's latency is assumed, not simulated.",
    "sunk": "That is only what it adds on servers already owned.",
}
_AS_RUN = {
    "extrapolated": "The run rests on a large extrapolation.",
    "kv_size_unknown": "Its hit rate rests on a KV cache size that is not known.",
}


def verdict(standings: Standings, contents: Contents, inputs: Inputs, over_the_plan: Term) -> Expr:
    def first(key: str) -> Expr:
        return standings.of(key, standings.first)

    terms = join(
        money_in_words(first("unit_cost"), contents.unit_decimals, inputs.currency),
        f" per {contents.comparison.unit}, ",
        money_in_words(first("total"), contents.month_decimals, inputs.currency),
        " a month",
    )
    rivals = standings.columns["too_close"][-1]
    clear = " meets the targets at " if len(standings.accounts) == 1 else " is the cheapest that meets the targets, at "
    close = join(
        " is the cheapest on the best estimate (",
        terms,
        "), but it is too close to call: its range overlaps that of ",
        rivals,
    )
    won = join(first("name"), when(rivals.equals(BLANK), join(clear, terms), close), ".")
    for key, proviso in _PROVISOS.items():
        if any(cell.value for cell in standings.columns[key]):
            won = join(won, when(first(key) > 0, f" {proviso}", ""))
    if len(contents.comparison.rankings) == 1 and contents.comparison.is_provisional:
        won = join(won, " Provisional: the run left some costs out.")
    for code in (each.code for each in contents.comparison.qualifiers if each.code in _AS_RUN):
        won = join(won, f" {_AS_RUN[code]}") if len(contents.comparison.rankings) == 1 else won
    failed = when(
        first("status").equals(STATUS_WORDS["fails_quality"]),
        "No candidate passes the quality gate.",
        "No candidate meets the targets.",
    )
    unpriced = "Nothing can be recommended without a price. Type a rental rate on Inputs."
    said = when(
        first("group").equals(OK), join(won, over_the_plan), when(first("group").equals(UNPRICED), unpriced, failed)
    )
    return when(inputs.invalid > 0, "No verdict: mend the cell marked invalid on Inputs.", said)


def longest_verdict(names: Sequence[str]) -> str:
    """As long as the formula's text can get."""
    return ", ".join(names) + " word" * 60
