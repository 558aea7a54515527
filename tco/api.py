"""The library's front door. Each function gives the same document as its command does with `--json`."""

from os import PathLike
from pathlib import Path
from typing import Any

from tco.analyses.years import years_if_asked
from tco.comparison.planner import Planner
from tco.comparison.sources import scenario_file
from tco.report.answers_document import review_document
from tco.scenario import toml_file
from tco.scenario.model import Scenario
from tco.sizing.task import Method

Source = Scenario | str | PathLike[str]


def load_scenario(path: str | PathLike[str]) -> Scenario:
    return toml_file.load_scenario(Path(path))


def compare(source: Source, *more: str | PathLike[str], exact: bool = False) -> dict[str, Any]:
    """Size, cost and rank the candidates of a scenario, a scenario file, or measurement files and folders."""
    return _document(source, more, "exact" if exact else "sampled")


def simulate(source: Source) -> dict[str, Any]:
    """Run the fleets that a scenario states, on every request."""
    return _document(source, (), "stated")


def _document(source: Source, more: tuple[str | PathLike[str], ...], method: Method) -> dict[str, Any]:
    planner = Planner()
    if isinstance(source, Scenario):
        if more:
            raise TypeError("a Scenario names its own measurements, so no path may follow it")
        comparison = planner.compare(source, method)
    else:
        paths = [Path(path) for path in (source, *more)]
        comparison = planner.compare(planner.scenario_for(paths), method, scenario_file(paths))
    return review_document(comparison, years_if_asked(planner, comparison))
