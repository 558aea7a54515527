"""The Summary sheet: the verdict, the ranking, charts, the cash over the horizon, and the cost at each volume."""

from collections.abc import Sequence

from tco.report.findings import question
from tco.report.ranking_table import STATUS_WORDS, ranking_title
from tco.report.sentences import sentence
from tco.report.verdict import caveat_texts
from tco.report.wording import counted
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Column
from tco.report.workbook.cash_flow import CashFlow
from tco.report.workbook.contents import Contents
from tco.report.workbook.costs import Account
from tco.report.workbook.formula import Condition, Expr, Term, all_of, fixed, if_error, join, when
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.plan_verdict import plan_verdict
from tco.report.workbook.simulation import PASSES, Simulation
from tco.report.workbook.styles import BLANK, NONE, or_none
from tco.report.workbook.summary_charts import add_cash_chart, add_cost_charts
from tco.report.workbook.verdict import longest_verdict, verdict
from tco.report.workbook.workings import Standings, Workings

_WARNING = {"bold": True, "indent": 1}
_WIDTHS = (30, 14, 14, 15, 13, 13, 12, 13, 12, 10, 10, 11, 11, 11)
_VERDICT = {"bold": True, "font_size": 12, "bg_color": "#e4eaf2", "indent": 1}


class Summary:
    def __init__(self, book: Book, contents: Contents, inputs: Inputs, simulation: Simulation) -> None:
        self._contents, self._inputs, self._simulation = contents, inputs, simulation
        traffic, targets = question(contents.comparison)
        note = f"The plan: {traffic}. Targets: {targets}."
        self.sheet = book.sheet("Summary", note, _WIDTHS, title=contents.comparison.scenario.name)
        self.sheet.banner(inputs.warning)
        self.sheet.worksheet.freeze_panes(self.sheet.row, 0)

    def write(self, rankings: Sequence[Standings], workings: Workings, cash_flow: CashFlow) -> None:
        sheet, comparison = self.sheet, self._contents.comparison
        if len(rankings) > 1:
            sheet.paragraph("Different models are ranked apart until a quality gate is set.", styles.BOLD)
        for standings in rankings:
            if standings.ranking.model:
                sheet.heading(ranking_title(standings.ranking))
            self._verdict(standings, cash_flow)
            self._ranking(standings)
        self._qualifiers(workings)
        for standings in rankings:
            add_cost_charts(sheet, workings.sheet, self._contents, standings)
        for standings in rankings:
            self._volumes(standings, workings)
        if cash_flow.flows:
            self._cash(rankings, cash_flow)
        if any(flow.paybacks for flow in cash_flow.flows.values()):
            self._paybacks(cash_flow)
            if any(ranking.winner for ranking in comparison.rankings):
                add_cash_chart(sheet, self._contents, cash_flow, rankings)
        if caveat_texts(comparison):
            sheet.heading("What the measurements' authors warn of")
        for caveat in caveat_texts(comparison):
            sheet.paragraph(caveat)

    def _verdict(self, standings: Standings, cash_flow: CashFlow) -> None:
        sheet, inputs, model = self.sheet, self._inputs, standings.ranking.model or ""
        over_the_plan = plan_verdict(standings, cash_flow, self._contents, inputs)
        said = verdict(standings, self._contents, inputs, over_the_plan)
        longest = longest_verdict(standings.ranking.names) + " word" * (0 if over_the_plan == "" else 28)
        cell = sheet.paragraph(said, _VERDICT, longest=longest)
        sheet.book.named(cell, "verdict", model)
        volume = join("For ", styles.whole_in_words(inputs.requests), f" {self._contents.volume_unit}, ")
        no_range = "picked on Inputs. Only the plan's volume has ranges, so a close call is not flagged here."
        edits = when(inputs.price_edits > 0, "with edited prices.", "as run. Change the volume or a price on Inputs.")
        sheet.paragraph(join(volume, when(inputs.multiple.equals(1), edits, no_range)), styles.QUIET)

    def _ranking(self, standings: Standings) -> None:
        sheet, contents = self.sheet, self._contents
        unit, comparison = contents.unit_money, contents.comparison
        in_currency = "" if contents.currency == "USD" else f", {contents.currency}"
        columns = {
            "name": Column("Candidate", styles.TEXT),
            "status": Column("Status", styles.TEXT),
            "total": Column(f"A month{in_currency}", contents.month_money),
            "unit_cost": Column(f"Per {comparison.unit}", unit),
            "low": Column("Low end of its range", unit),
            "high": Column("High end of its range", unit),
            "dearer": Column("Above the cheapest", styles.RIGHT | {"num_format": '+#,##0.0%;-#,##0.0%;"-"'}),
            "other_unit": Column(
                "Per thousand requests" if comparison.has_tokens else "Per million input tokens",
                contents.other_unit_money,
            ),
            "at_peak": Column("At peak (not ranked)", unit),
            "replicas": Column("Replicas", styles.COUNT),
            "spares": Column("Replicas held spare", styles.COUNT),
            "utilisation": Column("Utilisation", styles.SHARE),
            "attainment": Column("On time" if comparison.scenario.job else "Within the SLO", styles.ATTAINMENT),
            "headroom": Column("Headroom, as run", styles.SHARE),
        }
        if not comparison.has_prompts:
            del columns["other_unit"]
        sheet.header(list(columns.values()))
        best, rule = standings.of("unit_cost", standings.first), {"bottom": 1, "bottom_color": styles.RULE}
        for place in range(1, len(standings.accounts) + 1):
            which = standings.in_place(place)
            figures = {key: standings.of(key, which) for key in columns if key != "dearer"}
            figures["dearer"] = or_none(
                figures["status"].equals(PASSES), if_error(figures["unit_cost"] / best - 1, NONE)
            )
            cells = sheet.add([figures[key] for key in columns], rule)
            sheet.make_room(cells[0].row, max(standings.ranking.names, key=len), _WIDTHS[0] - 2, styles.TEXT)
            row, status = f"{cells[0].address}:{cells[-1].address}", cells[1].address
            sheet.highlight(row, f'{status}<>"{PASSES}"', styles.QUIET)
            if place == 1:
                sheet.book.named(cells[0], "first_place", standings.ranking.model or "")
                sheet.highlight(row, f'{status}="{PASSES}"', styles.BEST)
        for account, name in zip(standings.accounts, standings.columns["name"], strict=True):
            self._reason(account, name)

    def _reason(self, account: Account, name: Expr) -> None:
        """A row for each candidate that fails at some volume, or has no price."""
        simulation, status = self._simulation, account.cells["status"]
        reasons = [
            sentence(fleet.result.reason, "sheet")
            for fleet in simulation.of(account.result.name)
            if fleet.result.reason
        ]
        if not reasons:
            return
        reason: Term = "has no price. Type its rental rate on Inputs to have it ranked."
        if "reason" in simulation.columns:
            failure = simulation.look_up("reason", account.cells["number"])
            reason = when(status.equals(STATUS_WORDS["unpriced"]), reason, failure)
        said = when(status.equals(PASSES), BLANK, join(name, " ", reason))
        self.sheet.paragraph(said, longest=f"{account.result.name} {max(reasons, key=len)}")

    def _qualifiers(self, workings: Workings) -> None:
        """One that quotes a price is withdrawn by an edit. The others still stand, of the plan."""
        sheet, comparison = self.sheet, self._contents.comparison
        if comparison.qualifiers or comparison.all_notices:
            sheet.heading(join("About the plan as it was run", when(self._inputs.is_edited, ", before the edits", "")))
        for qualifier in comparison.qualifiers:
            text = sentence(qualifier, "sheet")
            if "currency" in qualifier.values:
                workings.sheet.heading("Shown on Summary until an input changes")
                kept = workings.sheet.paragraph(text, styles.QUIET)
                sheet.paragraph(when(self._inputs.is_edited, BLANK, kept))
            else:
                sheet.paragraph(text)
        if comparison.all_notices:
            sheet.paragraph(f"Notes has {counted(len(comparison.all_notices), 'warning')} to read.")

    def _volumes(self, standings: Standings, workings: Workings) -> None:
        sheet, contents, model = self.sheet, self._contents, standings.ranking.model
        sheet.keep_together(len(standings.accounts) + 3)
        sheet.heading(f"Cost per {contents.comparison.unit} at each volume" + (f", for {model}" if model else ""))
        volumes = [Column(volume.requests, styles.figure(volume.requests)) for volume in contents.volumes]
        last = sheet.header([Column(contents.volume_unit.capitalize(), styles.TEXT), *volumes])[-1]
        top, in_money = sheet.row + 1, {"num_format": contents.unit_money["num_format"]}
        for account in standings.accounts:
            last = sheet.add([account.result.name, *workings.cost_at_each_volume(account)], in_money)[-1]
        is_cheapest = f"AND(ISNUMBER(B{top}),B{top}=MIN(B${top}:B${sheet.row}))"
        sheet.highlight(f"B{top}:{last.address}", is_cheapest, styles.BEST)

    def _cash(self, rankings: Sequence[Standings], cash_flow: CashFlow) -> None:
        sheet, amount = self.sheet, self._contents.month_money
        labels = {
            account.result.name: label
            for standings in rankings
            for account, label in zip(standings.accounts, standings.columns["label"], strict=True)
        }
        sheet.keep_together(len(cash_flow.flows) + 6)
        sheet.heading(join("Cash over ", fixed(cash_flow.horizon, 0), " months, before tax"))
        sheet.paragraph(self._cash_assumptions(), styles.QUIET)
        headers = ("Paid up front", "Cash out", "Present value", "Servers' worth, discounted", "Net present value")
        sheet.header([Column("Candidate", styles.TEXT), *(Column(header, amount) for header in headers)])
        for name, flow in cash_flow.flows.items():
            purchase = flow.account.cells.get("purchase")
            totals = [
                flow.totals.get(key, NONE) for key in ("cash", "present_value", "remaining_value", "net_present_value")
            ]
            cells = sheet.add([labels[name], NONE if purchase is None else or_none(flow.is_counted, purchase), *totals])
            if self._contents.plan.plans:
                outgrown = join("Fails from month ", fixed(flow.last_month + 1, 0), ", so its cash cannot be compared.")
                warning = when(all_of(flow.is_counted, flow.last_month < cash_flow.horizon), outgrown, BLANK)
                sheet.across(cells[0].row, warning, _WARNING, first=len(cells))
        years = self._contents.years
        for finding in (*years.verdict, *years.findings) if years else ():
            if finding.code in ("max_kw_binds", "when_to_order"):
                sheet.paragraph(f"As run: {sentence(finding, 'sheet')}")

    def _cash_assumptions(self) -> Expr:
        """The ranking is for today's traffic and prices, so these can make the cash favour another candidate."""
        finance, common = self._contents.finance, self._inputs.common
        growth = common.get("growth_per_year")
        estimated = " The later months' fleets are interpolated here: run the scenario to confirm."

        def is_as_sized(rate: Expr) -> Condition:
            is_stated, at_its_volume = rate.equals(finance.growth_per_year), self._inputs.multiple.equals(1)
            sized = at_its_volume if self._contents.sizes_every_growth else all_of(at_its_volume, is_stated)
            return when(is_stated, 1, when(sized, 1, 0)) > 0 if self._contents.is_steady else sized

        return join(
            "Traffic does not grow"
            if growth is None
            else join("Traffic grows by ", fixed(growth * 100, 1), "% a year"),
            f"{', with seasons' if finance.seasons else ''}. Rental and API prices fall by ",
            fixed(common["rental_fall_per_year"] * 100, 1),
            "% a year. The discount rate is ",
            fixed(common["discount_rate"] * 100, 1),
            "%. The ranking above is for today's traffic and prices.",
            "" if growth is None else when(is_as_sized(growth), "", estimated),
        )

    def _paybacks(self, cash_flow: CashFlow) -> None:
        sheet = self.sheet
        pairs = [(name, *each) for name, flow in cash_flow.flows.items() for each in flow.paybacks.items()]
        sheet.keep_together(len(pairs) + 3)
        sheet.heading("The month in which buying pays back, within the horizon")
        sheet.header(
            [Column("Candidates", styles.TEXT), Column("Month", styles.COUNT), Column("Discounted", styles.COUNT)]
        )
        for owner, rival, (plain, discounted) in pairs:
            cells = sheet.add([f"{owner} against {rival}", plain.month, discounted.month])
            warning = when(plain.is_undone, "But it falls behind again later.", BLANK)
            sheet.across(cells[0].row, warning, _WARNING, first=len(cells))
