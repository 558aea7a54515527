"""A plan over years for the terminal, in 80 columns."""

import math
from collections.abc import Iterator

from rich.console import Group
from rich.table import Table

from tco.analyses.answers import CandidateYears, YearsPlan
from tco.report.sentences import sentence
from tco.report.sentences.years import years_assumptions
from tco.report.terminal_parts import NONE, figures_table, number, plain, section, warnings
from tco.report.wording import figure


def years_report(plan: YearsPlan) -> Group:
    if not plan.candidates:
        return Group()
    return Group(
        section(
            f"Over the years, in {plan.comparison.scenario.currency}",
            *(plain(sentence(finding)) for finding in plan.findings),
            _by_year(plan),
            plain(years_assumptions(plan.finance)),
        ),
        warnings(plan.notices, "Warnings about the years"),
    )


def _by_year(plan: YearsPlan) -> Table:
    headers = (
        " Most\nreplicas",
        " Peak\nkW",
        " Servers\nbought",
        " Bought,\nless sold",
        "\nRunning",
        " Present\nvalue",
    )
    table = figures_table("\nCandidate", "\nYear", *headers)
    for candidate in plan.candidates:
        for year, cells in enumerate(_years(candidate), start=1):
            table.add_row(plain("" if year > 1 else candidate.name), str(year), *map(plain, cells))
        if candidate.outgrown_in:
            continue
        table.add_row("", "all", *[""] * 5, figure(candidate.present_value), style="bold")
        if candidate.remaining_value:
            table.add_row("net of servers", *[""] * 6, figure(candidate.net_present_value), style="bold")
    return table


def _years(candidate: CandidateYears) -> Iterator[list[str]]:
    for start in range(0, len(candidate.months), 12):
        months = candidate.months[start : start + 12]
        replicas = max(month.replicas for month in months)
        peak_kw = max((month.peak_kw for month in months if month.peak_kw is not None), default=None)
        bought = sum(pool.bought for month in months for pool in month.pools)
        sums = [
            math.fsum(month.purchases - month.resale for month in months),
            math.fsum(month.running for month in months),
            math.fsum(month.present_value for month in months),
        ]
        money = map(figure, sums) if all(month.passes for month in months) else ["", "", "outgrown"]
        yield [f"{replicas:,}" if replicas else NONE, number(peak_kw), f"{bought:,}" if bought else NONE, *money]
