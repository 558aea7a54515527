"""The Fleet by month sheet: under growth or seasons, what each month uses, at each volume. Values only."""

from collections.abc import Iterator

from tco.analyses.answers import CandidateYears, PoolMonth
from tco.comparison.results import PoolResult
from tco.cost.cash_flow import whole_months
from tco.cost.energy import idle_kwh
from tco.cost.ownership import servers_for
from tco.report.workbook import styles
from tco.report.workbook.bills import LINES, QUANTITIES, items_of
from tco.report.workbook.book import Book, Cell, Column, span
from tco.report.workbook.contents import Contents, Volume
from tco.report.workbook.costs import Account
from tco.report.workbook.formula import Expr, index
from tco.report.workbook.inputs import Inputs
from tco.units import HOURS_PER_MONTH

_NOTE = (
    "Values from the simulation under the scenario's growth and seasons: changing them needs a rerun. The reserved "
    "base and a hybrid's split are those of the prices as run."
)


class FleetMonths:
    def __init__(self, book: Book, contents: Contents, inputs: Inputs) -> None:
        self._volume, count = inputs.volume, whole_months(contents.finance.horizon_years)
        columns = [
            Column("Quantity", styles.TEXT, 50),
            Column("Volume", styles.TIMES, 9),
            *(Column(f"Month {number}", styles.DECIMAL) for number in range(1, count + 1)),
        ]
        sheet = book.table_sheet("Fleet by month", _NOTE, columns, frozen_columns=2)
        sheet.worksheet.fit_to_pages(-(-count // 12), 0)
        sheet.worksheet.repeat_columns(0, 1)
        self._rows: dict[tuple[str, str, str], list[list[Cell]]] = {}
        self._last_months: dict[str, Expr] = {}
        for result in contents.comparison.candidates:
            plans = [(volume.multiple, _plan_of(volume, result.name)) for volume in contents.volumes]
            if not any(plan for _, plan in plans):
                continue
            sheet.band(result.name)
            lasts = [(at, (plan.outgrown_in or count + 1) - 1 if plan else 0) for at, plan in plans]
            cells = [sheet.add(["Last month in which it passes", at, last])[2] for at, last in lasts]
            self._last_months[result.name] = index(span(cells), inputs.volume)
            for place, pool in enumerate(result.pools):
                for key in dict.fromkeys(filter(None, (LINES[item].quantity for item in items_of(pool.candidate)))):
                    label = QUANTITIES[key] + (f": {pool.name}" if result.candidate.hybrid else "")
                    self._rows[result.name, pool.name, key] = [
                        sheet.add([label, at, *(_series(plan, place, pool, key) if plan else [0] * count)])[2:]
                        for at, plan in plans
                    ]

    def has(self, name: str) -> bool:
        return name in self._last_months

    def last_month(self, name: str) -> Expr:
        return self._last_months[name]

    def quantity(self, account: Account, pool: Account, key: str, at: int) -> Expr:
        rows = self._rows[account.result.name, pool.candidate.name, key]
        return index(span([row[at] for row in rows]), self._volume)


def _plan_of(volume: Volume, name: str) -> CandidateYears | None:
    return next((plan for plan in (volume.years.candidates if volume.years else ()) if plan.name == name), None)


def _series(plan: CandidateYears, place: int, pool: PoolResult, key: str) -> Iterator[float]:
    return (_quantities(month.pools[place], pool)[key] for month in plan.months)


def _quantities(month: PoolMonth, pool: PoolResult) -> dict[str | None, float]:
    """Of the servers that the month needs. How many more are held depends on their life, which is an input."""
    quantities = {LINES[line.item].quantity: line.quantity for line in month.bill.lines}
    if (own := pool.candidate.own) and month.servers is not None:
        quantities["servers"] = needed = servers_for(round(quantities["replica_months"]), own.replicas_per_server)
        idle_hours = (month.servers - needed) * own.replicas_per_server * HOURS_PER_MONTH
        quantities["kwh"] -= idle_kwh(pool.power, idle_hours) if pool.power else 0.0
    return quantities
