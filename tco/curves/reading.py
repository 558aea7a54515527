"""Files and folders, as the benchmark tools left them, into curves."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tco.curves.assembly import curves_of
from tco.curves.checks import check_point
from tco.curves.duplicates import digests_among
from tco.curves.folders import Skipped, files_under, is_inside
from tco.curves.found import Found
from tco.curves.grouping import groups_of
from tco.curves.missing_load import unknown_load, with_load
from tco.curves.model import Curve, Point, Reading
from tco.curves.places import places_of
from tco.curves.readers.registry import Reader, reader_for
from tco.curves.readers.run import FailedRunError, NotAResultError, Run
from tco.curves.readers.source import Source, Start
from tco.curves.sidecar import SIDECAR_NAME, Sidecars, Stated
from tco.curves.table import MissingColumnError, is_table, read_inline_table, read_table
from tco.errors import InputError
from tco.files.limits import MAX_FILE_BYTES, MEGABYTE
from tco.files.own_reports import is_own_report
from tco.finding import Finding, Notice
from tco.scenario.measurements import Columns, InlineTable, Measurement
from tco.text import first_few

_WHAT_IS_READ = (
    "Give results of vLLM, SGLang, GuideLLM, AIPerf, GenAI-Perf, inference-perf, LLMPerf, InferenceX, llama.cpp or "
    "MLPerf, or a measurement table with columns such as concurrency and output_tokens_per_s."
)
_UNRELATED = "not a benchmark result"
_SCRIPTS = (".py", ".sh", ".ipynb")
_LISTED = 20
_JSON_PARSED_TO_EXPLAIN_BYTES = 5 * MEGABYTE


class _UnknownFileError(InputError):
    """An error when the file was named, and a line in the list of skipped files when it only lay in a folder."""


def read_curves(
    measurements: Sequence[Measurement], columns: Columns | None = None, *, confine_to: Path | None = None
) -> Reading:
    """With `confine_to`, nothing outside that folder is read, through a link or a sidecar either."""
    if not measurements:
        raise InputError(f"No measurements were given. {_WHAT_IS_READ}")
    paths = [each for each in measurements if isinstance(each, Path)]
    reading = _read_files(paths, confine_to) if paths else Reading(())
    inline = [curve for each in measurements if isinstance(each, InlineTable) for curve in read_inline_table(each)]
    return replace(reading, curves=(*reading.curves, *inline))


def _read_files(paths: Sequence[Path], confine_to: Path | None) -> Reading:
    # A shell's `runs/*` names the sidecar too, which then covers its whole folder.
    roots = [path.parent for path in paths if path.name == SIDECAR_NAME]
    shelf = _Shelf(confine_to, Sidecars(confine_to), roots)
    folders = []
    for path in paths:
        if not is_inside(path, confine_to):
            raise InputError(f"{path}: is outside the folder that may be read. Put a copy in that folder.")
        if os.path.isdir(path):  # noqa: PTH112 (never raises)
            folders.append(path)
            shelf.add_folder(path)
        elif path.name != SIDECAR_NAME or len(paths) == 1:
            shelf.add_named(path)
    if not shelf.order:
        raise shelf.not_results[0] if shelf.not_results else InputError(f"{paths[0]}: {_UNRELATED}. {_WHAT_IS_READ}")
    found = shelf.found()
    groups, twins = groups_of(found)
    digests = digests_among([curve for curve, _ in shelf.tables], found)
    tables = [(curve, stated) for curve, stated in shelf.tables if curve not in digests]
    repeats = [*(each.path for each in twins), *(curve.files[0] for curve in digests)]
    for each in (each for group in groups for each in group.runs if not each.run.load_is_known):
        raise unknown_load(each.run, each.path)
    notices = (*shelf.failed, *shelf.skipped_notices(), *_counted_once(repeats), *shelf.sidecars.unmatched(folders))
    side_files = shelf.sidecars.files()
    files = tuple(dict.fromkeys((*shelf.order, *shelf.neighbours, *side_files)))
    return Reading(curves_of(groups, tables, shelf.order, confine_to), notices, side_files, files)


def is_result(path: Path) -> bool:
    """Whether it looks like something that was measured: a tool's result, a score, a power log or a table."""
    if is_own_report(path):
        return False
    try:
        _recognised(Source(path, None))
    except InputError:
        return False
    return True


@dataclass
class _Shelf:
    """What has been read so far. A file's text is let go as soon as its runs are known."""

    confine_to: Path | None
    sidecars: Sidecars
    roots: list[Path]
    order: list[Path] = field(default_factory=list)
    neighbours: list[Path] = field(default_factory=list)
    runs: list[tuple[Run, str, Path, Stated]] = field(default_factory=list)
    tables: list[tuple[Curve, Stated]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    not_results: list[InputError] = field(default_factory=list)
    failed: list[Finding] = field(default_factory=list)
    _read: set[str] = field(default_factory=set)

    def add_named(self, path: Path) -> None:
        try:
            self._add(path, path.parent)
        except FailedRunError as error:
            self._leave_out(error)
        except NotAResultError as error:  # A shell's `*.json` takes in a tool's other reports.
            self.not_results.append(error)
            self.skipped.append(Skipped(path, _reason(error, path)))

    def add_folder(self, folder: Path) -> None:
        results, skipped, runs_before = 0, [], len(self.runs)
        incomplete: list[InputError] = []
        failed: list[FailedRunError] = []
        for entry in files_under(folder, self.confine_to):
            if isinstance(entry, Skipped):
                skipped.append(entry)
            elif entry.stem.casefold() == "readme":
                skipped.append(Skipped(entry, "a README, which is read only when it is named"))
            elif entry.suffix in _SCRIPTS:
                skipped.append(Skipped(entry, "a script"))
            elif is_own_report(entry):
                skipped.append(Skipped(entry, "a report that tco wrote"))
            elif entry.name != SIDECAR_NAME:
                try:
                    self._add(entry, folder)
                    results += 1
                except (_UnknownFileError, NotAResultError) as error:
                    skipped.append(Skipped(entry, _reason(error, entry)))
                except MissingColumnError as error:
                    incomplete.append(error)
                    skipped.append(Skipped(entry, f"a table that {_reason(error, entry)}"))
                except FailedRunError as error:
                    failed.append(error)
                except InputError as error:
                    raise _stopped_by(error, entry, folder) from None
        if incomplete and len(self.runs) == runs_before:  # Beside a tool's results, it is someone's digest of them.
            raise incomplete[0]
        if failed and not results:
            raise failed[0]
        if not results:
            seen = f" Skipped: {_listing(skipped)}." if skipped else ""
            raise InputError(f"{folder}: holds no benchmark results. {_WHAT_IS_READ}{seen}")
        self.skipped += skipped
        for failure in failed:
            self._leave_out(failure)

    def _leave_out(self, error: FailedRunError) -> None:
        """The top of a sweep often kills the server. The runs below it still stand."""
        self.not_results.append(error)
        self.failed.append(Notice("run_left_out", f"{error}. That run was left out."))

    def found(self) -> list[Found]:
        points: dict[tuple[Path, str | None], list[Point]] = defaultdict(list)
        for run, _, path, _ in self.runs:
            points[path, run.label].append(run.point)
        places = places_of(points)
        return [Found(run, name, path, places[path, run.label], stated) for run, name, path, stated in self.runs]

    def skipped_notices(self) -> list[Finding]:
        used = {os.path.realpath(path) for path in self.sidecars.used_files()} | self._read
        by_reason = defaultdict(list)
        for each in dict.fromkeys(self.skipped):
            if os.path.realpath(each.path) not in used:
                by_reason[each.reason].append(each.path)
        return [Notice("files_skipped", f"Skipped ({reason}){_paths(paths)}.") for reason, paths in by_reason.items()]

    def _add(self, path: Path, root: Path) -> None:
        if (real := os.path.realpath(path)) in self._read:
            return
        root = next((each for each in self.roots if root.is_relative_to(each)), root)
        source = Source(path, self.confine_to)
        reader = _recognised(source)
        if reader is None:
            stated = self.sidecars.stated_for(path, root)
            self.tables += [(curve, stated) for curve in read_table(path)]
        else:
            if not (runs := reader.read(source)):
                raise source.error("holds no runs. Check that the benchmark finished.")
            stated = self.sidecars.stated_for(path, root)
            for run in with_load(runs, path, stated.about):
                check_point(run.point)
                self.runs.append((run, reader.FORMAT, path, stated))
        self._read.add(real)
        self.order.append(path)
        self.neighbours += source.neighbours


def _recognised(source: Source) -> Reader | None:
    """The file's reader, or None for a measurement table. A result that is too large is refused, never skipped."""
    path = source.path
    problem = None
    try:
        is_too_large = os.path.isfile(path) and path.stat().st_size > MAX_FILE_BYTES  # noqa: PTH113
        if reader := reader_for(Start(path) if is_too_large else source):
            return reader
        if not is_too_large and source.is_json and len(source.text) < _JSON_PARSED_TO_EXPLAIN_BYTES:
            _ = source.records
    except InputError as error:
        problem = error
    try:
        if is_table(path):
            return None
    except InputError as error:
        problem = problem or error
    raise _UnknownFileError(problem or f"{path}: {_UNRELATED}. {_WHAT_IS_READ}")


def _stopped_by(error: InputError, path: Path, folder: Path) -> InputError:
    if not str(error).startswith(str(path)):  # A sidecar's mistake.
        return error
    return InputError(
        f"{str(error).rstrip('.')}. To go on without this file, move it out of {folder}.".replace("?.", "?")
    )


def _reason(error: InputError, path: Path) -> str:
    """The first sentence of the message, without the file and the place."""
    problem = str(error).removeprefix(str(path)).partition(": ")[2]
    return re.split(r"\. |\.$", problem)[0].removeprefix("is ")


def _listing(skipped: list[Skipped]) -> str:
    return first_few([f"{each.path.name} ({each.reason})" for each in skipped], _LISTED)


def _paths(paths: list[Path]) -> str:
    """With their common folder named once."""
    folder = next((each for each in paths[0].parents if all(path.is_relative_to(each) for path in paths)), Path())
    names = first_few([Path(*path.parts[len(folder.parts) :]) for path in paths], _LISTED)
    return f" in {folder}: {names}" if folder.parts else f": {names}"


def _counted_once(repeats: list[Path]) -> list[Finding]:
    if not (paths := sorted(set(repeats))):
        return []
    return [Notice("duplicate_runs", f"Runs that were read twice count once. The repeats are{_paths(paths)}.")]
