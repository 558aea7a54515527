"""The Fleet by month sheet: what each month uses, for each volume and growth on offer. Values only."""

from collections.abc import Sequence

from tco.analyses.answers import CandidateYears, PoolMonth
from tco.comparison.results import PoolResult
from tco.cost.energy import idle_kwh
from tco.cost.ownership import servers_for
from tco.report.workbook import styles
from tco.report.workbook.bills import LINES, QUANTITIES, items_of
from tco.report.workbook.book import Book, Cell, Column, span
from tco.report.workbook.contents import Contents
from tco.report.workbook.costs import Account
from tco.report.workbook.formula import Expr, index, when
from tco.report.workbook.inputs import Inputs
from tco.units import HOURS_PER_MONTH

PEAK_KW = "peak_kw"
_NOTE = (
    "Values from the simulation. The reserved base and a hybrid's split are those of the prices as run. At the plan's "
    "volume they are what tco compare finds. At the other volumes, later months are interpolated between the "
    "volumes simulated, and may be a replica out."
)
_LABELS = {**QUANTITIES, PEAK_KW: "Peak kW, with PUE"}


class FleetMonths:
    def __init__(self, book: Book, contents: Contents, inputs: Inputs) -> None:
        count, self._inputs, self._is_steady = contents.months_laid_out, inputs, contents.is_steady
        columns = [
            Column("Quantity", styles.TEXT, 50),
            Column("Volume", styles.TIMES, 9),
            Column("Growth", styles.SHARE, 9),
            *(Column(f"Month {number}", styles.DECIMAL) for number in range(1, count + 1)),
        ]
        sheet = book.table_sheet("Fleet by month", _NOTE, columns, frozen_columns=3)
        sheet.worksheet.fit_to_pages(-(-count // 12), 0)
        sheet.worksheet.repeat_columns(0, 2)
        self._rows: dict[tuple[str, str, str], list[list[Cell]]] = {}
        self._last_months: dict[str, Expr] = {}
        for result in contents.comparison.candidates:
            plans = {
                (volume.multiple, growth): next((each for each in years.candidates if each.name == result.name), None)
                for volume in contents.volumes
                for growth, years in volume.plans.items()
            }
            if not any(plans.values()):
                continue
            sheet.band(result.name)
            lasts = {choice: (plan.outgrown_in or count + 1) - 1 if plan else 0 for choice, plan in plans.items()}
            cells = [sheet.add(["Last month in which it passes", *choice, last])[3] for choice, last in lasts.items()]
            self._last_months[result.name] = index(span(cells), inputs.plan)
            for place, pool in enumerate(result.pools):
                series = {choice: _series(plan, place, pool) for choice, plan in plans.items()}
                keys = [LINES[item].quantity for item in items_of(pool.candidate)]
                for key in dict.fromkeys(filter(None, [*keys, PEAK_KW if pool.server_kw else None])):
                    label = _LABELS[key] + (f": {pool.name}" if result.candidate.hybrid else "")
                    self._rows[result.name, pool.name, key] = [
                        sheet.add([label, *choice, *([month.get(key, 0) for month in months] or [0] * count)])[3:]
                        for choice, months in series.items()
                    ]

    def has(self, name: str) -> bool:
        return name in self._last_months

    def last_month(self, name: str) -> Expr:
        return self._last_months[name]

    def quantity(self, account: Account, pool: Account, key: str, at: int) -> Expr:
        """Steady traffic keeps today's fleet, which follows the prices."""
        rows = self._rows[account.result.name, pool.candidate.name, key]
        planned = index(span([row[at] for row in rows]), self._inputs.plan)
        is_live = self._is_steady and key != PEAK_KW
        return when(self._inputs.common["growth_per_year"].equals(0), pool.cells[key], planned) if is_live else planned


def _series(plan: CandidateYears | None, place: int, pool: PoolResult) -> Sequence[dict[str | None, float]]:
    return [_quantities(month.pools[place], pool) for month in plan.months] if plan else []


def _quantities(month: PoolMonth, pool: PoolResult) -> dict[str | None, float]:
    """Of the servers that the month needs. How many more are held depends on their life, which is an input."""
    quantities = {LINES[line.item].quantity: line.quantity for line in month.bill.lines}
    if (own := pool.candidate.own) and month.servers is not None:
        quantities["servers"] = needed = servers_for(round(quantities["replica_months"]), own.replicas_per_server)
        quantities["kwh"] -= idle_kwh(pool.power, (month.servers - needed) * own.replicas_per_server * HOURS_PER_MONTH)
        quantities[PEAK_KW] = month.peak_kw or 0.0
    return quantities
