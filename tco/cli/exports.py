"""The flags for the reports that a command can write beside what it prints."""

import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tco.cli.console import warn
from tco.errors import InputError
from tco.text import printable

if TYPE_CHECKING:
    from tco.analyses.answers import YearsPlan
    from tco.comparison.planner import Planner
    from tco.comparison.results import Comparison
    from tco.scenario.model import Scenario


def _target(flag: str, description: str) -> Any:
    return typer.Option(flag, help=description, metavar="FILE", rich_help_panel="Reports", show_default=False)


Xlsx = Annotated[Path | None, _target("--xlsx", "Write a workbook with live formulas.")]
Html = Annotated[Path | None, _target("--html", "Write a page with charts, which opens offline.")]
Csv = Annotated[Path | None, _target("--csv", "Write the results, one row a candidate.")]
Markdown = Annotated[Path | None, _target("--markdown", "Write a summary for a ticket.")]
RequestLog = Annotated[Path | None, _target("--request-log", "Write the first replication, one CSV row a request.")]


@dataclass(frozen=True, kw_only=True)
class Exports:
    xlsx: Path | None = None
    html: Path | None = None
    csv: Path | None = None
    markdown: Path | None = None
    request_log: Path | None = None
    baseline: Path | None = None
    """An input that the scenario knows nothing of."""

    @property
    def targets(self) -> dict[str, Path]:
        return {
            kind: path for kind in ("csv", "markdown", "xlsx", "html", "request_log") if (path := getattr(self, kind))
        }

    def check(self, planner: "Planner", scenario: "Scenario", named: Iterable[Path]) -> None:
        """`named` are the files on the command line."""
        if self.targets:
            from tco.report.exports import check_targets

            check_targets(self.targets, planner, scenario, [*named, *filter(None, [self.baseline])])

    def write(
        self, planner: "Planner", comparison: "Comparison", years: "YearsPlan | None" = None
    ) -> InputError | None:
        """Returns what went wrong, for the command to raise once it has printed its answer."""
        if not self.targets:
            return None
        from tco.report.bundle import Bundle
        from tco.report.exports import write_reports

        bundle = Bundle(planner, comparison, years, command=shlex.join(["tco", *sys.argv[1:]]), warn=warn)
        failures = []
        for outcome in write_reports(self.targets, bundle):
            if isinstance(outcome, InputError):
                failures.append(str(outcome))
            else:
                typer.echo(printable(f"Wrote {outcome}"), err=True)
        return InputError(" ".join(failures)) if failures else None
