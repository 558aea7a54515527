"""The reports that a command can write beside what it prints. Each target is checked before the long run."""

import os
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tco.cli.console import warn
from tco.errors import InputError
from tco.files.output import check_writable, write_atomically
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


@dataclass(frozen=True, kw_only=True)
class Exports:
    xlsx: Path | None = None
    html: Path | None = None
    csv: Path | None = None
    markdown: Path | None = None
    baseline: Path | None = None
    """An input that the scenario knows nothing of."""

    @property
    def targets(self) -> dict[str, Path]:
        return {kind: path for kind in ("csv", "markdown", "html", "xlsx") if (path := getattr(self, kind))}

    def check(self, planner: "Planner", scenario: "Scenario", named: Iterable[Path]) -> None:
        """`named` are the files on the command line. Those that the scenario leads to are found here."""
        if not self.targets:
            return
        inputs = [*named, *filter(None, [self.baseline]), *_files_of(scenario, planner)]
        earlier: dict[str, Path] = {}
        for kind, target in self.targets.items():
            if twin := next((other for other, path in earlier.items() if _are_one_file(path, target)), None):
                raise InputError(f"{target}: is given to both --{twin} and --{kind}. Give each its own file.")
            check_writable(target, inputs)
            if _holds_measurements(target):
                raise InputError(f"{target}: holds measurements, which --{kind} never overwrites. Choose another name.")
            earlier[kind] = target

    def write(self, planner: "Planner", comparison: "Comparison", years: "YearsPlan | None" = None) -> None:
        """A target that has become unwritable during the run does not cost the others."""
        if not self.targets:
            return
        from tco.report.bundle import Bundle

        bundle = Bundle(planner, comparison, years, command=shlex.join(["tco", *sys.argv[1:]]), warn=warn)
        errors = []
        for kind, target in self.targets.items():
            try:
                content = getattr(bundle, kind)()
                check_writable(target, (file.path for file in comparison.inputs))
                write_atomically(target, content)
            except InputError as error:
                errors.append(str(error))
            else:
                typer.echo(printable(f"Wrote {target}"), err=True)
        if errors:
            raise InputError(" ".join(errors))


def _files_of(scenario: "Scenario", planner: "Planner") -> list[Path]:
    from tco.comparison.study import resolve

    study = resolve(scenario, planner.sources)
    readings = [planner.sources.curves(each.measurements) for each in scenario.candidates if each.measurements]
    return [*(file.path for file in study.inputs), *(path for reading in readings for path in reading.files)]


def _are_one_file(one: Path, other: Path) -> bool:
    """Names that differ only in case count too: on most desktops they are one file."""
    return os.path.realpath(one).casefold() == os.path.realpath(other).casefold()


def _holds_measurements(target: Path) -> bool:
    """After a slip such as `--csv runs/*.csv`, the target is a measurement but no input."""
    from tco.curves.reading import is_result

    return target.is_file() and is_result(target)
