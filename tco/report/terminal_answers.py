"""A break-even and a sensitivity for the terminal, in 80 columns."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tco.analyses.answers import BreakEven, CostCurve, CurvePoint, End, Sensitivity, Tornado
from tco.comparison.results import Comparison
from tco.finding import Finding
from tco.report.assumptions import assumption_paragraphs
from tco.report.findings import payback_clause, question
from tco.report.sentences import sentence
from tco.report.sentences.sweeps import flip_clause, input_label
from tco.report.terminal_parts import bullets, figures_table, number, plain, section, warnings
from tco.report.verdict import caveat_texts, verdict_text
from tco.report.wording import amount, figure, listed, percent

_CANDIDATES_ACROSS = 4
_HALF_BAR = 9
_NOTABLE_CHANGE = 0.0005


def breakeven_report(answer: BreakEven) -> Group:
    comparison = answer.comparison
    title = f"{comparison.scenario.currency} per {comparison.unit} (replicas); * is the cheapest shown"
    hours = [f"{name} {payback_clause(each)}." for name, each in comparison.paybacks.items() if each]
    return Group(
        *_heading(comparison, list(map(sentence, answer.findings))),
        *([section(title, *_curve_tables(answer))] if answer.curves else []),
        bullets("Break-even hours", hours),
        *_footing(comparison, answer.notices),
    )


def sensitivity_report(answer: Sensitivity) -> Group:
    comparison = answer.comparison
    sentences = [sentence(finding) for tornado in answer.tornadoes for finding in tornado.findings]
    hint = "For each candidate's chance of being cheapest, give [ranges], or --range KEY=LOW:HIGH."
    return Group(
        *_heading(comparison, sentences or [verdict_text(comparison), "With no winner, there is nothing to vary."]),
        *([plain(hint)] if answer.tornadoes and not answer.draws else []),
        *(part for tornado in answer.tornadoes for part in _tornado(tornado, comparison, answer.draws)),
        *_footing(comparison, answer.notices),
    )


def _heading(comparison: Comparison, sentences: Sequence[str]) -> Iterator[Text]:
    traffic, targets = question(comparison)
    yield plain(comparison.scenario.name, "bold underline")
    yield plain(f"Traffic: {traffic}.")
    yield plain(f"Target: {targets}.")
    yield Text()
    yield from (plain(each, "bold") for each in sentences)


def _footing(comparison: Comparison, notices: Sequence[Finding]) -> Iterator[RenderableType]:
    yield bullets(
        "Left out",
        (
            f"{each.name} {sentence(each.reason)}."
            for each in comparison.ranked
            if each.reason and _is_left_out(each.status)
        ),
    )
    yield bullets("Caveats of the measurements", caveat_texts(comparison))
    yield bullets("Assumptions", assumption_paragraphs(comparison))
    yield warnings(notices)
    if codes := list(dict.fromkeys(notice.code for notice in comparison.all_notices)):
        yield Text()
        yield plain(f"The warnings of tco compare hold here too: {listed(codes)}.")


def _is_left_out(status: str) -> bool:
    return status in ("unpriced", "fails_quality")


def _curve_tables(answer: BreakEven) -> Iterator[Table]:
    """A row for every third of a decade or so, among the values that all the curves have."""
    shared = sorted(set.intersection(*({point.at for point in curve.points} for curve in answer.curves)))
    if answer.over == "requests_per_day":
        round_ones = [at for at in shared if f"{at:.6e}"[:8] in ("1.000000", "3.000000")]
        shared = sorted({answer.low, *round_ones, answer.high, *(at for at in shared if at == answer.now)})
    rows = {at: {curve.name: _point(curve, at) for curve in answer.curves} for at in shared}
    for start in range(0, len(answer.curves), _CANDIDATES_ACROSS):
        names = [curve.name for curve in answer.curves[start : start + _CANDIDATES_ACROSS]]
        title = input_label(answer.over, answer.workload)
        table = figures_table(title if answer.workload else title[0].upper() + title[1:])
        for name in names:
            table.add_column(plain(f" {name}"), justify="right", overflow="fold")
        for at, points in rows.items():
            best = min((point.unit_cost for point in points.values() if point.unit_cost is not None), default=None)
            label = amount(at) + " (now)" * (at == answer.now)
            table.add_row(plain(label), *(_cost_cell(points[name], best) for name in names))
        yield table


def _point(curve: CostCurve, at: float) -> CurvePoint:
    return next(point for point in curve.points if point.at == at)


def _cost_cell(point: CurvePoint, best: float | None) -> Text:
    if point.unit_cost is None:
        return plain("fails", "dim")
    words = f"{figure(point.unit_cost)}{f' ({point.replicas:,})' if point.replicas else ''}"
    return plain(f" *{words}", "bold") if point.unit_cost == best else plain(f" {words}")


def _tornado(tornado: Tornado, comparison: Comparison, draws: int) -> Iterator[RenderableType]:
    moves = [(swing, [_change(end, tornado) for end in (swing.low, swing.high)]) for swing in tornado.swings]
    widest = max((abs(change) for _, ends in moves for change in ends if change), default=1.0)
    table = figures_table("Input", " Low", " High", " At low", " At high")
    table.add_column(no_wrap=True)
    for swing, ends in moves:
        if any(change is None or abs(change) >= _NOTABLE_CHANGE for change in ends):
            values = (f" {amount(swing.low.value)}", f" {amount(swing.high.value)}")
            table.add_row(plain(input_label(swing.key, swing.owner)), *values, *map(_signed, ends), _bar(ends, widest))
    unmoved = len(moves) - table.row_count
    yield section(
        f"What moves the cost of {tornado.winner}, {number(tornado.unit_cost)} {comparison.scenario.currency} today",
        table,
        *([plain(f"The other inputs ({unmoved}) leave it as it is.")] if unmoved else []),
    )
    yield bullets(
        f"What would unseat {tornado.winner}",
        (flip_clause(swing, flip) for swing in tornado.swings for flip in (swing.flip_below, swing.flip_above) if flip),
    )
    if tornado.chances:
        table = figures_table("Candidate", " Chance")
        for name, share in sorted(tornado.chances.items(), key=lambda pair: -pair[1]):
            table.add_row(plain(name), percent(share))
        if tornado.chance_of_none:
            table.add_row("None passes", percent(tornado.chance_of_none))
        yield section(f"Cheapest, in {draws:,} draws spread evenly over your ranges", table)


def _change(end: End, tornado: Tornado) -> float | None:
    cost = end.unit_costs[tornado.winner]
    return None if cost is None else cost / tornado.unit_cost - 1 if tornado.unit_cost else 0.0


def _signed(change: float | None) -> str:
    return "fails" if change is None else f"{change:+.1%}" if abs(change) >= _NOTABLE_CHANGE else "0%"


def _bar(changes: Sequence[float | None], widest: float) -> Text:
    """Savings to the left of today's cost, and rises to the right."""
    lengths = [0, *(_HALF_BAR if change is None else round(change / widest * _HALF_BAR) for change in changes)]
    left, right = "#" * -min(lengths), "#" * max(lengths)
    return Text.assemble((f" {left:>{_HALF_BAR}}", "green"), "|", (right, "red"))
