"""What the commands that plan share: a planner that shows its progress, and the way a comparison is printed."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

from tco.analyses.answers import YearsPlan
from tco.analyses.baseline import Changes
from tco.catalog.candidates import model_scenario, with_model
from tco.cli.console import print_json, warn
from tco.cli.exports import Exports
from tco.cli.options import ScenarioFlags
from tco.comparison.dask_executor import on_cluster
from tco.comparison.planner import Planner, on_threads
from tco.comparison.results import Comparison
from tco.comparison.sources import scenario_file
from tco.comparison.study import naming
from tco.report.answers_document import review_document
from tco.report.terminal import comparison_report
from tco.report.terminal_parts import print_report
from tco.report.verdict import verdict_text
from tco.sizing.task import Method


@contextmanager
def planner_with_progress(scheduler: str | None = None) -> Iterator[Planner]:
    """The bar goes to standard error, only when that is a terminal, and is gone when the work is done."""
    console = Console(stderr=True)
    columns = (SpinnerColumn(), "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with (
        nullcontext(on_threads) if scheduler is None else on_cluster(scheduler) as mapper,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("Reading", total=None)
        yield Planner(
            mapper, progress=lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
        )


def compared(
    paths: list[Path],
    flags: ScenarioFlags,
    method: Method,
    planner: Planner,
    exports: Exports | None = None,
    model: str | None = None,
) -> Comparison:
    """`model` adds its candidates from the catalog."""
    if model is None:
        scenario = planner.scenario_for(paths)
    else:
        scenario = with_model(planner.scenario_for(paths), model) if paths else model_scenario(model)
    scenario, source = flags.applied_to(scenario), scenario_file(paths)
    if exports:
        with naming(source):
            exports.check(planner, scenario, paths)
    return planner.compare(scenario, method, source=source)


def show(
    comparison: Comparison,
    as_json: bool,
    details: bool = False,
    every_warning: bool = False,
    years: YearsPlan | None = None,
    changes: Changes | None = None,
) -> None:
    if as_json:
        warn((*comparison.all_notices, *(years.notices if years else ())))
        print_json(review_document(comparison, years, changes))
    else:
        report = comparison_report(comparison, years, changes, details, every_warning)
        print_report(report, last_word=verdict_text(comparison, years))
