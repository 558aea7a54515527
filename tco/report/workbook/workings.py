"""The Workings sheet: which fleet is cheapest at each volume, and the order of the candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tco.comparison.results import Ranking
from tco.report.ranking_table import STATUS_WORDS, ranking_title
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, span
from tco.report.workbook.contents import Contents
from tco.report.workbook.costs import Account
from tco.report.workbook.fleet_costs import FleetCosts
from tco.report.workbook.formula import (
    Expr,
    Term,
    all_of,
    if_error,
    index,
    is_number,
    join,
    least,
    match,
    most,
    rounded,
    sum_product,
    when,
)
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.simulation import CAUTIOUS, OPTIMISTIC, PASSES, Simulation
from tco.report.workbook.styles import BLANK, NONE, or_none

OK, UNPRICED = 1, 2
"""The first two groups of a ranking."""
_MISSES_A_TARGET, _FAILS_QUALITY = 3, 4
_NOTE = "The steps behind Summary. Nothing here needs editing."


@dataclass(frozen=True)
class Standings:
    """One ranking's candidates in the scenario's order, with the place that each now holds."""

    ranking: Ranking
    accounts: Sequence[Account]
    columns: Mapping[str, Sequence[Cell]]
    first: Cell
    """Which of them is first."""

    def of(self, key: str, which: Term) -> Expr:
        return index(span(self.columns[key]), which)

    def in_place(self, place: Term) -> Expr:
        return match(place, span(self.columns["place"]))


class Workings:
    def __init__(
        self, book: Book, contents: Contents, inputs: Inputs, simulation: Simulation, priced: FleetCosts
    ) -> None:
        self._contents, self._inputs, self._simulation, self._priced = contents, inputs, simulation, priced
        self.sheet = sheet = book.sheet("Workings", _NOTE, [28, *[14] * 19, 40])
        sheet.banner(inputs.warning)
        sheet.heading("The row of Simulation that holds the cheapest fleet, at each volume")
        multiples = [Column(f"{volume.multiple:g} x the plan", styles.COUNT) for volume in contents.volumes]
        sheet.header([Column("Candidate", styles.TEXT), *multiples, Column("Chosen", styles.COUNT)])
        self.numbers: dict[str, list[Cell]] = {}
        self.chosen: dict[str, Cell] = {}
        for name in (result.name for result in contents.comparison.candidates):
            numbers: list[Term] = []
            for fleets in (simulation.of(name, volume) for volume in contents.volumes):
                costs, first = priced.unit_costs(fleets), fleets[0].number
                numbers.append(if_error(match(least(costs), costs), 1) + (first - 1) if len(fleets) > 1 else first)
            self.numbers[name] = cells = sheet.add([name, *numbers])[1:]
            self.chosen[name] = sheet.cell(cells[0].row, len(cells) + 1, index(span(cells), inputs.volume))

    def cost_at_each_volume(self, account: Account) -> list[Expr]:
        """Per useful unit, or else the status."""
        is_priced, costs = self._inputs.is_priced(pool.name for pool in account.result.pools), []
        for number in self.numbers[account.result.name]:
            status = self._simulation.look_up("status", number)
            cost = when(is_priced, self._priced.look_up("unit_cost", number), STATUS_WORDS["unpriced"])
            costs.append(when(status.equals(PASSES), cost, status))
        return costs

    def rank(self, ranking: Ranking, accounts: Sequence[Account]) -> Standings:
        sheet, unit = self.sheet, self._contents.unit_money
        columns = {
            "name": Column("Candidate", styles.TEXT),
            "status": Column("Status", styles.RIGHT),
            "group": Column("Group: passing first", styles.COUNT),
            "unit_cost": Column("Unit cost", unit),
            "low": Column("Low end", unit),
            "high": Column("High end", unit),
            "key": Column("Ranked by", unit),
            "tie": Column("Breaks a tie", styles.COUNT),
            "total": Column("A month", self._contents.month_money),
            "replicas": Column("Replicas", styles.COUNT),
            "spares": Column("Replicas held spare", styles.COUNT),
            "attainment": Column("Attainment", styles.ATTAINMENT),
            "utilisation": Column("Utilisation", styles.SHARE),
            "at_peak": Column("At peak", unit),
            "other_unit": Column("In the other unit", self._contents.other_unit_money),
            "headroom": Column("Headroom", styles.SHARE),
            "label": Column("In charts", styles.AFTER_FIGURES),
            "apis": Column("APIs that it uses", styles.COUNT),
            "sunk": Column("Pools already owned", styles.COUNT),
            "place": Column("Place", styles.COUNT),
            "too_close": Column("Too close to call, so far", styles.AFTER_FIGURES),
        }
        sheet.heading(ranking_title(ranking))
        sheet.header(list(columns.values()))
        cells: dict[str, list[Cell]] = {key: [] for key in columns}

        def put(row: int, key: str, content: Term) -> Cell:
            cells[key].append(sheet.cell(row, list(columns).index(key), content))
            return cells[key][-1]

        for account in accounts:
            row, known = sheet.skip(), account.cells
            name, status = put(row, "name", account.result.name), put(row, "status", known["status"])
            group = put(row, "group", _group(status))
            cost = put(row, "unit_cost", known["unit_cost"])
            for key, extreme in (("low", least), ("high", most)):
                ends = self._ends(account)
                put(row, key, or_none(all_of(self._is_plan, is_number(cost)), extreme(cost, *ends)) if ends else NONE)
            put(row, "key", when(all_of(group.equals(OK), is_number(cost)), rounded(cost, 12), 0))
            put(row, "tie", self._simulation.look_up("place", known["number"]))
            for key in ("total", "replicas", "spares", "at_peak", "other_unit"):
                put(row, key, known.get(key, NONE))
            for key in ("attainment", "utilisation", "headroom"):
                put(row, key, self._simulation.look_up(key, known["number"]))
            put(row, "apis", sum(bool(pool.candidate.api) for pool in account.result.pools))
            put(row, "sunk", sum(bool((own := pool.candidate.own) and own.sunk) for pool in account.result.pools))
            put(row, "label", when(group.equals(OK), name, join(name, " (", status, ")")))
        groups, keys, ties = (span(cells[key]) for key in ("group", "key", "tie"))
        for group, key_cell, tie in zip(cells["group"], cells["key"], cells["tie"], strict=True):
            is_ahead = (groups < group) + groups.equals(group) * (
                (keys < key_cell) + keys.equals(key_cell) * (ties < tie)
            )
            put(group.row, "place", 1 + sum_product(is_ahead))
        first = sheet.add(["Which of them is first", match(1, span(cells["place"]))])[1]
        standings = Standings(ranking, accounts, cells, first)
        so_far: Term = BLANK
        for at, name in enumerate(cells["name"]):
            low, high = (
                _or_else(cells["low"][at], cells["unit_cost"][at]),
                _or_else(standings.of("high", first), standings.of("unit_cost", first)),
            )
            is_close = all_of(cells["group"][at].equals(OK), cells["place"][at] > 1, low <= high)
            longer = when(so_far.equals(BLANK), name, join(so_far, ", ", name)) if isinstance(so_far, Expr) else name
            so_far = put(name.row, "too_close", when(is_close, longer, so_far))
        return standings

    @property
    def _is_plan(self) -> Expr:
        return self._inputs.multiple.equals(1)

    def _ends(self, account: Account) -> list[Expr]:
        """The unit cost of the cheapest fleet at each end of the range. Only the plan has a range."""
        ends = []
        for estimate in (OPTIMISTIC, CAUTIOUS):
            fleets = self._simulation.of(account.result.name, self._contents.plan, estimate)
            if fleets and fleets[0].rows[0]["useful_requests"].value:
                costs = self._priced.unit_costs(fleets)
                ends.append(least(costs) if len(fleets) > 1 else costs)
        return ends


def _or_else(figure: Expr, other: Expr) -> Expr:
    return when(is_number(figure), figure, other)


def _group(status: Expr) -> Expr:
    group: Term = _MISSES_A_TARGET
    for number, name in ((_FAILS_QUALITY, "fails_quality"), (UNPRICED, "unpriced"), (OK, "ok")):
        group = when(status.equals(STATUS_WORDS[name]), number, group)
    assert isinstance(group, Expr)
    return group
