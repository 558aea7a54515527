"""The sheets, written in the order in which their formulas depend on each other."""

from tco.report.workbook.book import Book
from tco.report.workbook.break_even import write_break_even
from tco.report.workbook.cash_flow import CashFlow
from tco.report.workbook.chargeback import write_chargeback
from tco.report.workbook.contents import Contents
from tco.report.workbook.costs import Costs
from tco.report.workbook.fleet_costs import write_fleet_costs
from tco.report.workbook.inputs import write_inputs
from tco.report.workbook.measurements import write_measurements
from tco.report.workbook.notes import write_notes
from tco.report.workbook.simulation import write_simulation
from tco.report.workbook.summary import Summary
from tco.report.workbook.tornadoes import write_sensitivity
from tco.report.workbook.workings import Workings

SHEETS = (
    *("Summary", "Inputs", "Costs", "Chargeback", "Cash flow", "Simulation", "Break-even", "Sensitivity"),
    *("Measurements", "Notes", "Workings", "As run"),
)


def write_workbook(contents: Contents) -> bytes:
    comparison = contents.comparison
    is_shared = len(comparison.workloads) > 1
    book = Book(comparison.scenario.name, [name for name in SHEETS if name != "Chargeback" or is_shared])
    inputs = write_inputs(book, contents, contents.months_laid_out)
    simulation = write_simulation(book, contents, inputs)
    peaks = write_measurements(book, comparison)
    costs = Costs(book, contents, inputs)
    priced = write_fleet_costs(book, contents, inputs, simulation, costs.rates)
    workings = Workings(book, contents, inputs, simulation, priced)
    costs.fill(simulation, priced, workings.chosen, peaks)
    rankings = [
        workings.rank(ranking, [account for name, account in costs.candidates.items() if name in ranking.names])
        for ranking in comparison.rankings
    ]
    if is_shared:
        write_chargeback(book, contents, inputs, simulation, costs)
    cash_flow = CashFlow(book, contents, inputs, simulation, costs)
    Summary(book, contents, inputs, simulation).write(rankings, workings, cash_flow)
    write_break_even(book, contents, inputs)
    write_sensitivity(book, contents, inputs)
    write_notes(book, contents)
    return book.close()
