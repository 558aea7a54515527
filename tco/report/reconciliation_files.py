"""A reconciliation's files: the updated scenario (`out`), the workbook and the page."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tco.analyses.reconcile.results import Reconciliation
from tco.comparison.planner import Planner
from tco.curves.observations import moment
from tco.errors import InputError
from tco.files.output import write_atomically
from tco.report import reconciliation as words
from tco.report.charts.variance import variance_chart
from tco.report.exports import Targets, check_targets
from tco.report.html import rendered
from tco.report.workbook.reconciliation import reconciliation_workbook
from tco.scenario.model import Scenario
from tco.scenario.toml_file import scenario_to_toml


def check_files(targets: Targets, planner: Planner, scenario: Scenario, named: Iterable[Path]) -> None:
    """Before the long run. A scenario may hold someone's edits, so none is replaced."""
    check_targets(targets, planner, scenario, named)
    if (out := targets.get("out")) and (out.exists() or out.suffix.lower() != ".toml"):
        raise InputError(f"{out}: the updated scenario goes to a new file that ends in .toml. Choose another name.")


def write_files(targets: Targets, found: Reconciliation) -> Iterator[Path]:
    """Each once it is written."""
    makers = {"xlsx": reconciliation_workbook, "html": reconciliation_page}
    for kind, path in targets.items():
        write_atomically(path, makers[kind](found) if kind in makers else updated_scenario(found, path.parent))
        yield path


def updated_scenario(found: Reconciliation, folder: Path | None) -> bytes:
    start, end = moment(found.observed.start_s[0]), moment(found.observed.end_s[-1])
    return f"# Updated by tco reconcile, from {start} to {end}.\n{scenario_to_toml(found.updated, folder)}".encode()


def reconciliation_page(found: Reconciliation) -> bytes:
    title = f"{found.comparison.scenario.name}: the plan against what happened"
    values = {"found": found, "title": title, "words": words, "waterfall": variance_chart(found)}
    return rendered("reconciliation.html", found.currency, **values).encode()
