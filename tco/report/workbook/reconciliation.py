"""A reconciliation as a workbook. The charges, the totals and the waterfall are live; the fleets are the run's."""

from collections.abc import Sequence

from tco.analyses.reconcile.results import Reconciliation
from tco.report import reconciliation as words
from tco.report.charts.style import GREY
from tco.report.charts.variance import CHEAPER, DEARER
from tco.report.sentences import sentence
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, Sheet, span
from tco.report.workbook.formula import Term, least, most, total, when
from tco.report.workbook.native_charts import FONT, GRID, cells, new_chart, place
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR

_CHART_ROWS = 15


def reconciliation_workbook(found: Reconciliation) -> bytes:
    title, amount = f"{found.comparison.scenario.name}: the plan against what happened", styles.money(found.currency)
    book = Book(title, ("Variance", "Model", *(("Bill",) if found.bill else ()), "Workings"))
    sheet = book.sheet("Variance", f"Money is in {found.currency} a month.", [58, 17, 17, 17], title)
    sheet.paragraph(f"When it was run: {words.verdict_text(found)}", styles.BOLD)
    for text in words.qualifier_texts(found):
        sheet.paragraph(text)
    sheet.skip()
    sheet.header([Column("From the plan to what it cost", styles.TEXT), Column("A month", amount)])
    steps = [sheet.add(["Planned", found.planned.monthly_cost], styles.BOLD)[1]]
    values: dict[str, Term] = dict(found.variance)
    if found.bill:
        values["price"] = _billed_month(book, found) + found.unbilled - found.at_plan_prices
    steps += [
        sheet.add([f"{cause.capitalize()}: {words.CAUSE_MEANINGS[cause]}", each])[1] for cause, each in values.items()
    ]
    actual = sheet.add(["Actual", total(span(steps))], styles.TOTAL)[1]
    _waterfall(sheet, found, steps, actual)
    _months(sheet, found, (steps[0], actual))
    notes = {
        "Assumed": list(words.assumption_texts(found)),
        "Warnings": [f"{sentence(finding, 'sheet')} [{finding.code}]" for finding in found.findings],
    }
    for heading, lines in notes.items():
        if lines:
            sheet.heading(heading)
        for line in lines:
            sheet.paragraph(line)
    _model(book, found)
    return book.close()


def _billed_month(book: Book, found: Reconciliation) -> Cell:
    assert found.bill, "only a bill has charges"
    columns = [
        Column("Service", styles.TEXT, 34),
        Column("Category", styles.TEXT, 12),
        Column("Description", styles.TEXT, 70),
        Column("Rows", styles.COUNT, 10),
        Column("EffectiveCost", styles.money(found.currency), 16),
    ]
    sheet = book.table_sheet("Bill", f"{words.bill_note(found.bill)} Set a charge to 0 to leave it out.", columns)
    costs = []
    for charge in found.bill.charges:
        row = sheet.add([charge.service, charge.category, charge.description, charge.rows])[0].row
        costs.append(sheet.cell(row, 4, charge.effective_cost, styles.EDITABLE))
    matched = sheet.add(["All that matched", None, None, None, total(span(costs))], styles.TOTAL)[4]
    hours = sheet.put(
        sheet.add(["Hours observed"])[0].row, 4, found.observed.observed_s / SECONDS_PER_HOUR, styles.DECIMAL
    )
    return sheet.add(["A month of 730 hours", None, None, None, matched / hours * HOURS_PER_MONTH], styles.BOLD)[4]


def _waterfall(sheet: Sheet, found: Reconciliation, steps: Sequence[Cell], actual: Cell) -> None:
    """Stacked columns, of which the lowest is invisible."""
    workings = sheet.book.sheet("Workings", "The figures of the waterfall.", [16, *[15] * 5])
    amount = styles.money(found.currency)
    names = ("Level", "Below", "Cost", "Dearer", "Cheaper")
    header = workings.header([Column("Step", styles.TEXT), *(Column(name, amount) for name in names)])
    rows = [workings.add(["Planned", steps[0], 0, steps[0], 0, 0])]
    for cause, step in zip(found.variance, steps[1:], strict=True):
        before = rows[-1][1]
        rows.append(
            workings.add(
                [cause.capitalize(), before + step, least(before, before + step), 0, most(step, 0), most(0 - step, 0)]
            )
        )
    rows.append(workings.add(["Actual", actual, 0, actual, 0, 0]))
    labels, _, *series = zip(*rows, strict=True)
    chart = new_chart(sheet, "From the plan to what it cost", type="column", subtype="stacked")
    digits = styles.money(found.currency, 0 if found.planned.monthly_cost >= 100 else 2)["num_format"].partition(";")[0]
    for name, values, shade, sign in zip(
        header[2:], series, (None, GREY, DEARER, CHEAPER), ("", "", "+", "-"), strict=True
    ):
        shown = {"value": bool(shade), "font": FONT, "num_format": f'{sign}{digits};"";""'}
        fill = {"color": shade} if shade else {"none": True}
        chart.add_series(
            {
                "name": cells([name]),
                "categories": cells(labels),
                "values": cells(values),
                "fill": fill,
                "gap": 50,
                **({"data_labels": shown} if shade else {}),
            }
        )
    chart.set_legend({"none": True})
    chart.set_x_axis({"num_font": FONT})
    chart.set_y_axis(
        {"num_font": FONT, "num_format": digits, "min": 0, "major_gridlines": GRID, "line": {"none": True}}
    )
    place(sheet, [chart], _CHART_ROWS)


def _months(sheet: Sheet, found: Reconciliation, costs: Sequence[Cell]) -> None:
    months = (found.planned, found.actual)
    unit = styles.money(found.currency, styles.decimals_for(month.cost_per_1k_requests for month in months))
    sheet.keep_together(13)
    sheet.header([Column("A month", styles.TEXT), Column("Planned", styles.COUNT), Column("Actual", styles.COUNT)])

    def add(label: str, values: Sequence[Term | None], style: styles.Style) -> list[Cell]:
        row = sheet.add([label])[0].row
        return [sheet.put(row, at, styles.NONE if each is None else each, style) for at, each in enumerate(values, 1)]

    requests = add("Requests", [month.requests for month in months], styles.COUNT)
    add("Mean prompt, tokens", [month.input_tokens for month in months], styles.COUNT)
    replies = add("Mean reply, tokens", [month.output_tokens for month in months], styles.COUNT)
    add("Prompt tokens cached", [month.cached_prompt_share for month in months], styles.SHARE)
    add("Replica-hours", [month.replica_hours for month in months], styles.COUNT)
    bounds = {
        word: add(
            f"Requests within the SLO, at {word}",
            [each.attainment and each.attainment[end] for each in months],
            styles.SHARE,
        )
        for end, word in enumerate(("least", "most"))
    }
    add("Per thousand requests", [cost / count * 1e3 for cost, count in zip(costs, requests, strict=True)], unit)
    if found.planned.output_tokens:
        tokens = [
            cost / count / reply * 1e6 if reply.value != styles.NONE and reply.value else None
            for cost, count, reply in zip(costs, requests, replies, strict=True)
        ]
        per_token = add("Per million output tokens", tokens, unit)
        for word, shares in zip(bounds, reversed(bounds.values()), strict=True):
            useful = [
                None if styles.NONE in (cost.value, share.value) else when(share > 0, cost / share, styles.NONE)
                for cost, share in zip(per_token, shares, strict=True)
            ]
            add(f"Per million useful tokens, at {word}", useful, unit)


def _model(book: Book, found: Reconciliation) -> None:
    metrics = [each.metric for each in found.prediction.latencies]
    columns = [
        Column("Requests a second", styles.DECIMAL),
        Column("Replicas", styles.COUNT, 10),
        Column("Mean prompt", styles.COUNT, 10),
        Column("Mean reply", styles.COUNT, 10),
        Column("Hours", styles.DECIMAL, 10),
        *(
            Column(f"{metric.upper()} {side}, ms", styles.DECIMAL)
            for metric in metrics
            for side in ("observed", "predicted")
        ),
        Column("Within the SLO, predicted", styles.SHARE),
    ]
    sheet = book.table_sheet(
        "Model", "Mean latencies, for each group of like windows on the fleet that ran.", columns, 0
    )
    for load in found.prediction.loads:
        latencies = [ms.get(metric, styles.NONE) for metric in metrics for ms in (load.observed_ms, load.predicted_ms)]
        about = [load.rate_rps, load.replicas, load.input_tokens, load.output_tokens, load.hours]
        sheet.add([*about, *latencies, load.predicted_attainment])
    overall = [ms or styles.NONE for each in found.prediction.latencies for ms in (each.observed_ms, each.predicted_ms)]
    sheet.add(["All", None, None, None, None, *overall, found.prediction.attainment], styles.TOTAL)
