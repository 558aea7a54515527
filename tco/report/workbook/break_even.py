"""The Break-even sheet: who wins at which volume. It takes many simulations, so it holds values."""

import math
from collections.abc import Sequence

from tco.analyses.answers import BreakEven
from tco.report.charts.style import colour
from tco.report.sentences import sentence
from tco.report.sentences.sweeps import input_label
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, Sheet
from tco.report.workbook.contents import Contents
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.native_charts import FONT, GRID, cells, new_chart, place

_NOTE = "Values, at the prices as run. Summary has the cost at each volume of the drop-down, at the current prices."
_WIDTHS = (28, 22, 22, 22, 22, 26)
_CHART_ROWS = 19


def write_break_even(book: Book, contents: Contents, inputs: Inputs) -> None:
    sheet, answer = book.sheet("Break-even", _NOTE, _WIDTHS), contents.breakeven
    sheet.banner(inputs.stale_warning)
    sheet.worksheet.freeze_panes(sheet.row, 0)
    if answer is None:
        sheet.paragraph("No break-even was worked out. `tco breakeven` gives it, or says why there is none.")
        return
    for finding in (*answer.findings, *answer.notices):
        sheet.paragraph(sentence(finding))
    label = input_label(answer.over).capitalize()
    if answer.crossovers:
        sheet.heading("Where the winner changes")
        words = [Column(each, styles.AFTER_FIGURES) for each in ("Wins below", "Wins above", "How sure")]
        sheet.header([Column(label, styles.COUNT), *words])
        for each in answer.crossovers:
            how = "simulated on both sides" if each.confirmed else "estimated"
            sheet.add([each.at, each.below or "none passes", each.above or "none passes", how])
    if not answer.curves:
        return
    chart_row = sheet.skip(_CHART_ROWS + 1)
    sheet.worksheet.print_area(0, 0, sheet.row, len(_WIDTHS) - 1)
    sheet.worksheet.fit_to_pages(1, 1)
    sheet.heading("The chart's figures (not printed)")
    sheet.header(
        [
            Column("Candidate", styles.TEXT),
            Column(label, styles.COUNT),
            Column("Replicas", styles.COUNT),
            Column("A month", contents.month_money),
            Column(f"Per {contents.comparison.unit}", contents.unit_money),
            Column("Fleet", styles.AFTER_FIGURES),
        ]
    )
    tables = []
    for curve in answer.curves:
        rows = []
        for point in curve.points:
            how = "does not pass" if point.unit_cost is None else "simulated" if point.simulated else "interpolated"
            rows.append(sheet.add([curve.name, point.at, point.replicas, point.monthly_cost, point.unit_cost, how]))
        tables.append(rows)
    sheet.row = chart_row
    _chart(sheet, contents, answer, tables)


def _chart(sheet: Sheet, contents: Contents, answer: BreakEven, tables: Sequence[Sequence[Sequence[Cell]]]) -> None:
    costs = [point.unit_cost for curve in answer.curves for point in curve.points if point.unit_cost]
    if not costs:
        return
    chart = new_chart(sheet, f"Cost per {contents.comparison.unit}, by volume", type="scatter", subtype="straight")
    for curve, rows in zip(answer.curves, tables, strict=True):
        if any(point.unit_cost for point in curve.points):
            names, volumes, _, _, unit_costs, _ = zip(*rows, strict=True)
            line = {"color": colour(curve.colour), "width": 1.75}
            chart.add_series(
                {"name": cells(names[:1]), "categories": cells(volumes), "values": cells(unit_costs), "line": line}
            )
    axis = {"log_base": 10, "num_font": FONT, "major_gridlines": GRID, "label_position": "low", "crossing": "min"}
    title = {"name": input_label(answer.over).capitalize(), "name_font": FONT | {"bold": False}}
    chart.set_x_axis(axis | title | _decades(answer.low, answer.high) | {"num_format": "#,##0"})
    shown = styles.money(contents.currency, styles.decimals_for([min(costs)], digits=1))["num_format"]
    chart.set_y_axis(axis | _decades(min(costs), max(costs)) | {"num_format": shown})
    place(sheet, [chart], _CHART_ROWS)


def _decades(low: float, high: float) -> dict[str, float]:
    return {
        "min": 10.0 ** math.floor(math.log10(low)),
        "max": 10.0 ** math.ceil(math.log10(high) + 1e-9 * (low == high)),
    }
