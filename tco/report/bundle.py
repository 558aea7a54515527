"""The files that one comparison can become. What several of them show is worked out once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tco.analyses.answers import BreakEven, YearsPlan
from tco.analyses.breakeven import break_even
from tco.analyses.diagnosis import diagnose
from tco.analyses.sensitivity import sensitivity
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.errors import InputError
from tco.finding import Finding
from tco.report.csv_table import csv_report
from tco.report.markdown import markdown_report
from tco.report.request_log import request_log_csv


@dataclass(frozen=True)
class Bundle:
    planner: Planner
    comparison: Comparison
    years: YearsPlan | None
    command: str
    warn: Callable[[Iterable[Finding]], None]

    @cached_property
    def breakeven(self) -> BreakEven | None:
        """Other volumes can be refused where the scenario's own was not. That is no reason to lose the report."""
        try:
            return break_even(self.planner, self.comparison)
        except InputError as error:
            self.warn([Finding("breakeven_left_out", refusal=str(error))])
            return None

    def xlsx(self) -> bytes:
        from tco.report.workbook import workbook_report

        return workbook_report(self.planner, self.comparison, self.breakeven, self.command, self.years)

    def html(self) -> bytes:
        """With the sensitivity only when the scenario states ranges for it."""
        from tco.report.html import html_report

        comparison = self.comparison
        swings = sensitivity(self.planner, comparison) if comparison.scenario.ranges else None
        return html_report(comparison, self.breakeven, diagnose(comparison), swings, self.years, self.command).encode()

    def csv(self) -> bytes:
        return csv_report(self.comparison)

    def request_log(self) -> Iterator[bytes]:
        return request_log_csv(self.comparison.candidates, self.comparison.workloads)

    def markdown(self) -> bytes:
        return markdown_report(self.comparison, self.years).encode()
