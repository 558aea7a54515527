"""The Sensitivity sheet: how far each input moves the winner's cost, and where the winner changes. Values only."""

from tco.analyses.answers import Tornado
from tco.report.sentences import sentence
from tco.report.sentences.sweeps import beyond, input_label
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Column, Sheet
from tco.report.workbook.contents import Contents
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.native_charts import FONT, GRID, cells, new_chart, place
from tco.report.workbook.styles import NONE

_NOTE = "Values, at the volume and prices as run. Each input moves alone, to the two ends of its range."
_WIDTHS = (40, 13, 13, 13, 12, 12, 11, 11, 17, 17, 34)
_MOST_BARS = 10
_FAILS = "fails"


def write_sensitivity(book: Book, contents: Contents, inputs: Inputs) -> None:
    sheet, answer = book.sheet("Sensitivity", _NOTE, _WIDTHS), contents.sensitivity
    sheet.banner(inputs.stale_warning)
    sheet.worksheet.freeze_panes(sheet.row, 0)
    if answer is None:
        sheet.paragraph("No sensitivity was worked out. `tco sensitivity` gives it.")
        return
    if not answer.tornadoes:
        sheet.paragraph("No candidate passes with a price, so there is no winner to test.")
    for notice in answer.notices:
        sheet.paragraph(sentence(notice), styles.QUIET)
    for tornado in answer.tornadoes:
        _tornado(sheet, contents, tornado)
    if len(answer.tornadoes) < 2:
        sheet.worksheet.fit_to_pages(1, 1)


def _tornado(sheet: Sheet, contents: Contents, tornado: Tornado) -> None:
    sheet.heading(f"{tornado.winner}: cost per {contents.comparison.unit}")
    for finding in tornado.findings:
        sheet.paragraph(sentence(finding))
    change = styles.RIGHT | {"num_format": '+#,##0.0%;-#,##0.0%;"-"'}
    header = sheet.header(
        [
            Column("Input", styles.TEXT),
            *(Column(label, styles.RIGHT) for label in ("As run", "Low", "High")),
            *(Column(f"Cost at {end}", contents.unit_money) for end in ("low", "high")),
            *(Column(f"Change at {end}", change) for end in ("low", "high")),
            *(Column(f"Winner at {end}", styles.AFTER_FIGURES) for end in ("low", "high")),
            Column("The winner changes", styles.TEXT),
        ]
    )
    bars = []
    for swing in tornado.swings:
        costs = [end.unit_costs.get(tornado.winner) for end in (swing.low, swing.high)]
        changes = [None if cost is None or not tornado.unit_cost else cost / tornado.unit_cost - 1 for cost in costs]
        flips = [
            f"{beyond(swing, flip)}: {flip.winner or 'none passes'}"
            for flip in (swing.flip_below, swing.flip_above)
            if flip
        ]
        winners = [end.winner or "none" for end in (swing.low, swing.high)]
        shown = [_FAILS if cost is None else cost for cost in costs]
        row = sheet.add(
            [
                input_label(swing.key, swing.owner),
                None,
                None,
                None,
                *shown,
                *changes,
                *winners,
                "\n".join(flips) or NONE,
            ]
        )
        for column, value in enumerate((swing.now, swing.low.value, swing.high.value), start=1):
            sheet.cell(row[0].row, column, value, styles.figure(value))
        bars.append((row, any(abs(each or 0) > 1e-9 for each in changes)))
    if moving := [place for place, (_, moves) in enumerate(bars[:_MOST_BARS]) if moves]:
        columns = list(zip(*(row for row, _ in bars[: moving[-1] + 1]), strict=True))
        chart = new_chart(sheet, "Change in the winner's cost", type="bar")
        for column, shade in ((6, "#6f93bf"), (7, styles.NAVY)):
            series = {
                "name": cells([header[column]]),
                "categories": cells(columns[0]),
                "values": cells(columns[column]),
            }
            chart.add_series(series | {"fill": {"color": shade}, "gap": 50})
        chart.set_y_axis({"reverse": True, "num_font": FONT, "label_position": "low"})
        chart.set_x_axis({"num_font": FONT, "num_format": "+0%;-0%;0%", "major_gridlines": GRID})
        place(sheet, [chart], rows=6 + round(1.5 * len(columns[0])))
    if tornado.chances:
        sheet.heading("The chance of being cheapest, over the stated ranges")
        sheet.header([Column("Candidate", styles.TEXT), Column("Chance", styles.SHARE)])
        for name, chance in (*tornado.chances.items(), ("None passes", tornado.chance_of_none)):
            sheet.add([name, chance])
