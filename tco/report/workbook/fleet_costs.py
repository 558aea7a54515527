"""Two working sheets: every simulated fleet at the current prices, and the cheapest reserved base under each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tco.cost.lines import Item
from tco.report.workbook import styles
from tco.report.workbook.bills import LINES, QUANTITIES, is_reserved, items_of
from tco.report.workbook.book import Book, Cell, Column, Sheet, span
from tco.report.workbook.contents import Contents
from tco.report.workbook.formula import Expr, Term, index, is_number, plus, sum_product, total, when
from tco.report.workbook.inputs import Inputs, Prices
from tco.report.workbook.simulation import Fleet, Simulation
from tco.report.workbook.styles import NONE, or_none
from tco.scenario.candidate import Candidate
from tco.sim.result import PoolUsage
from tco.units import HOURS_PER_MONTH

Rates = Mapping[Item, Cell]

_NOTE = (
    "Each row of Simulation, priced at the rates on Costs. The choice of fleet, the ranges and the table of volumes on "
    "Summary come from here."
)
_SIZES_NOTE = (
    "Values from the simulation: the hours a month that a rented pool spent at each size. One more replica is worth "
    "reserving while the hours that it runs cost more on demand than a whole month reserved."
)
_SIZE_COLUMNS = (
    Column("Row of Simulation", styles.COUNT | {"align": "left"}),
    Column("Pool", styles.TEXT, 24),
    Column("Replicas", styles.COUNT),
    Column("Above the last size", styles.COUNT),
    Column("Hours at this size", styles.DECIMAL),
    Column("Hours at this size or more", styles.DECIMAL),
)


@dataclass
class FleetCosts:
    rows: list[dict[str, Cell]] = field(default_factory=list)

    def look_up(self, key: str, number: Term) -> Expr:
        return index(span([row[key] for row in self.rows]), number)

    def unit_costs(self, fleets: Sequence[Fleet]) -> Expr:
        """The rows of these neighbours."""
        return span([row["unit_cost"] for row in self.rows[fleets[0].number - 1 : fleets[-1].number]])


def unit_cost(monthly: Expr, useful: Expr, has_tokens: bool) -> Expr:
    return monthly / useful * (1e6 if has_tokens else 1e3)


def write_fleet_costs(
    book: Book, contents: Contents, inputs: Inputs, simulation: Simulation, rates: Mapping[str, Rates]
) -> FleetCosts:
    """`rates` are by the name of a pool or a hybrid."""
    comparison, money = contents.comparison, styles.money(contents.currency)
    columns = {
        "number": Column("Row of Simulation", styles.COUNT | {"align": "left"}),
        "name": Column("Candidate", styles.TEXT, 24),
        "multiple": Column("Volume", styles.TIMES, 9),
        "estimate": Column("Estimate", styles.AFTER_FIGURES),
        "pool": Column("Pool", styles.TEXT, 24),
        "reserved_hours": Column(QUANTITIES["reserved_hours"], styles.COUNT, 15),
        "on_demand_hours": Column(QUANTITIES["on_demand_hours"], styles.COUNT, 15),
        "pool_total": Column("The pool, a month", money, 18),
        "total": Column("The fleet, a month", money, 18),
        "unit_cost": Column(f"Per {comparison.unit}", contents.unit_money, 16),
    }
    sheet, keys = book.table_sheet("Fleet costs", _NOTE, list(columns.values()), frozen_columns=3), list(columns)
    sheet.banner(inputs.warning)
    has_reserved = any(is_reserved(pool.candidate) for result in comparison.candidates for pool in result.pools)
    sizes = book.table_sheet("Fleet sizes", _SIZES_NOTE, _SIZE_COLUMNS) if has_reserved else None
    priced = FleetCosts()

    def put(row: dict[str, Cell], key: str, content: Term) -> None:
        row[key] = sheet.cell(row["number"].row, keys.index(key), content)

    for fleet in simulation.fleets:
        result, rows = fleet.result, []
        is_priced = inputs.is_priced(pool.name for pool in result.pools) if fleet.usage else False
        for place, (pool, figures) in enumerate(zip(result.pools, fleet.rows, strict=True)):
            labels: list[Term] = [fleet.number + place, result.name, fleet.volume.multiple, fleet.estimate, pool.name]
            row = dict(zip(keys, sheet.add([*labels, *[NONE] * (len(keys) - len(labels))]), strict=True))
            rows.append(row)
            if fleet.usage is None:
                continue
            if sizes and is_reserved(pool.candidate):
                paid = pool.using(fleet.usage.pools[place]).usage or fleet.usage.pools[place]
                table = _size_table(sizes, fleet.number + place, pool.name, paid)
                put(row, "reserved_hours", _base(table, inputs.prices[pool.name]) * HOURS_PER_MONTH)
                put(row, "on_demand_hours", _hours_above(table, row["reserved_hours"] / HOURS_PER_MONTH))
            elif "on_demand" in items_of(pool.candidate):
                put(row, "on_demand_hours", figures["running_hours"])
            put(row, "pool_total", or_none(is_priced, _bill(pool.candidate, {**figures, **row}, rates[pool.name])))
        if fleet.usage:
            own_line = [rates[result.name]["operations"]] if result.candidate.hybrid else []
            put(rows[0], "total", or_none(is_priced, total(span([row["pool_total"] for row in rows]), *own_line)))
            useful = fleet.rows[0]["useful_tokens" if comparison.has_tokens else "useful_requests"]
            if useful.value:
                put(
                    rows[0], "unit_cost", or_none(is_priced, unit_cost(rows[0]["total"], useful, comparison.has_tokens))
                )
        priced.rows += rows
    return priced


def _bill(candidate: Candidate, quantities: Mapping[str, Cell], rates: Rates) -> Expr:
    return plus(
        quantities[key] * rates[item] if (key := LINES[item].quantity) else rates[item] for item in items_of(candidate)
    )


def _size_table(sheet: Sheet, number: int, name: str, usage: PoolUsage) -> list[Expr]:
    """Its four columns of figures."""
    hours: dict[int, float] = {} if usage.hours_at_size else {0: 0.0}
    for size, spent in sorted(usage.hours_at_size):
        hours[size] = hours.get(size, 0.0) + spent
    rows, remaining = [], list(hours.values())
    for place, (size, smaller) in enumerate(zip(hours, [0, *hours], strict=False)):
        rows.append(sheet.add([number, name, size, size - smaller, hours[size], sum(remaining[place:])])[2:])
    return [span(column) for column in zip(*rows, strict=True)]


def _base(table: Sequence[Expr], prices: Prices) -> Expr:
    _, steps, _, hours_or_more = table
    is_worth_it = hours_or_more * prices["hourly"] > prices["reserved_hourly"] * HOURS_PER_MONTH
    stated = prices["reserved_replicas"]
    return when(is_number(stated), stated, sum_product(steps * is_worth_it))


def _hours_above(table: Sequence[Expr], base: Expr) -> Expr:
    sizes, _, hours, _ = table
    return sum_product((sizes > base) * (sizes - base) * hours)
