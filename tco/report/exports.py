"""Reports written to files. Each target is checked before the long run, and one that fails does not cost the others."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tco.comparison.planner import Planner
from tco.comparison.study import resolve
from tco.curves.reading import is_result
from tco.errors import InputError
from tco.files.output import check_writable, write_atomically
from tco.report.bundle import Bundle
from tco.scenario.model import Scenario

Targets = Mapping[str, Path]
"""The file for each kind of report. A kind is a method of `Bundle`."""


def check_targets(targets: Targets, planner: Planner, scenario: Scenario, named: Iterable[Path]) -> None:
    """`named` are the inputs that the caller knows of. Those that the scenario leads to are found here."""
    inputs = [*named, *_files_of(scenario, planner)]
    earlier: dict[str, Path] = {}
    for kind, target in targets.items():
        flag = kind.replace("_", "-")
        if twin := next((other for other, path in earlier.items() if _are_one_file(path, target)), None):
            raise InputError(f"{target}: is given to both --{twin} and --{flag}. Give each its own file.")
        check_writable(target, inputs)
        if target.is_file() and is_result(target):  # After a slip such as `--csv runs/*.csv`, it is no input.
            raise InputError(f"{target}: holds measurements, which --{flag} never overwrites. Choose another name.")
        earlier[flag] = target


def write_reports(targets: Targets, bundle: Bundle) -> Iterator[Path | InputError]:
    """Each target once it is written, or why it was not."""
    for kind, target in targets.items():
        try:
            content = getattr(bundle, kind)()
        except Exception as error:  # Whatever stops one report, lack of memory included, the next may still be made.
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            yield InputError(f"{target}: was not written. {reason}")
            continue
        try:
            check_writable(target, (file.path for file in bundle.comparison.inputs))
            write_atomically(target, content)
        except InputError as error:
            yield error
        else:
            yield target


def _files_of(scenario: Scenario, planner: Planner) -> list[Path]:
    study = resolve(scenario, planner.sources)
    measured = [candidate for candidate in scenario.candidates if candidate.measurements]
    readings = [planner.sources.curves(candidate.measurements, candidate.columns) for candidate in measured]
    return [*(file.path for file in study.inputs), *(path for reading in readings for path in reading.files)]


def _are_one_file(one: Path, other: Path) -> bool:
    """Names that differ only in case count too: on most desktops they are one file."""
    return os.path.realpath(one).casefold() == os.path.realpath(other).casefold()
