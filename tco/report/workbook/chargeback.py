"""The Chargeback sheet: each candidate's live bill, split by the shares that the simulation gave each workload."""

from collections.abc import Sequence

from tco.cost.chargeback import BY_TOKENS
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, span
from tco.report.workbook.contents import Contents
from tco.report.workbook.costs import Account, Costs
from tco.report.workbook.fleet_costs import unit_cost
from tco.report.workbook.formula import Expr, Term, all_of, plus, total, when
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.simulation import Simulation, workload_key
from tco.report.workbook.styles import NONE, or_none

_NOTE = (
    "Live formulas: each bill on Costs, times the workload's shares on Simulation. A workload pays for the replica "
    "time that its requests take flat out; idle time goes to those whose peaks made it necessary. An API's lines "
    "follow the tokens. The cost alone is as run, and is withdrawn by an edit."
)


def write_chargeback(book: Book, contents: Contents, inputs: Inputs, simulation: Simulation, costs: Costs) -> None:
    comparison, money = contents.comparison, contents.month_money
    columns = [
        Column("Candidate", styles.TEXT, 28),
        Column("Workload", styles.TEXT, 24),
        *(Column(header, money, 15) for header in ("Used", "Idle", "A month")),
        Column("Useful output tokens" if comparison.has_tokens else "Useful requests", styles.COUNT, 20),
        Column(f"Per {comparison.unit}", contents.unit_money, 16),
        Column("A month, alone", money, 15),
    ]
    sheet = book.table_sheet("Chargeback", _NOTE, columns, frozen_columns=2)
    sheet.banner(inputs.warning)
    for name, account in costs.candidates.items():
        rows: list[list[Cell]] = []
        alone = {each.name: each.alone_monthly_cost for each in comparison.charges[name]}
        for place, workload in enumerate(comparison.workloads):
            row, has_cost = sheet.add([name, workload.name])[0].row, account.has_cost
            used, idle = (
                sheet.cell(row, column, or_none(has_cost, part))
                for column, part in enumerate(_parts(account, place, simulation), start=2)
            )
            whole = sheet.cell(row, 4, or_none(has_cost, used + idle))
            book.named(whole, f"charge_{workload.name}", name)
            useful = sheet.cell(row, 5, simulation.look_up(workload_key("useful", place), account.cells["number"]))
            sheet.cell(row, 6, or_none(all_of(has_cost, useful > 0), unit_cost(whole, useful, comparison.has_tokens)))
            as_run = alone.get(workload.name)
            sheet.cell(row, 7, NONE if as_run is None else when(inputs.is_edited, NONE, as_run))
            rows.append([used, idle, whole])
        sums: list[Term] = [or_none(account.has_cost, total(span(column))) for column in zip(*rows, strict=True)]
        sheet.add([name, "All", *sums, None, None, None], styles.TOTAL)
        sheet.skip()


def _parts(account: Account, place: int, simulation: Simulation) -> Sequence[Expr]:
    """What the workload pays for what it used, and for idle time."""

    def share(key: str, of: Account) -> Expr:
        return simulation.look_up(workload_key(key, place), of.cells["number"])

    used, idle = [], []
    for pool in account.pools:
        lines = {item: pool.cells[f"{item} line"] for item in BY_TOKENS if f"{item} line" in pool.cells}
        by_time = pool.cells["total"] - plus(lines.values()) if lines else pool.cells["total"]
        used += [by_time * share("used", pool), *(line * share(BY_TOKENS[item], pool) for item, line in lines.items())]
        idle.append(by_time * share("idle", pool))
    if account.parts:
        used.append(account.rates["operations"] * share("requests", account))
    return plus(used), plus(idle)
