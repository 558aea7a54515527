"""Each file handed to its reader, and an account of those that were left out."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tco.curves import mapping
from tco.curves.checks import check_point
from tco.curves.folders import Skipped, files_under
from tco.curves.mapping import MappingError
from tco.curves.missing_load import ResultFile
from tco.curves.model import IDENTITY, Curve
from tco.curves.observations import holds_observations
from tco.curves.observed_curve import read_observed_curve
from tco.curves.readers import unread_tools
from tco.curves.readers.fields import Fields
from tco.curves.readers.registry import Reader, reader_for
from tco.curves.readers.run import FailedRunError, NotAResultError, Run
from tco.curves.readers.source import Source, Start
from tco.curves.set_ups import is_warm_up
from tco.curves.sidecar import SIDECAR_NAME, About, Sidecars, Stated
from tco.curves.streaming import without_unstreamed_times
from tco.curves.table import is_table, read_table
from tco.errors import InputError, PlacedError
from tco.files.limits import MAX_FILE_BYTES, MEGABYTE, check_nesting
from tco.files.own_reports import is_own_report
from tco.files.sheets import is_workbook
from tco.finding import Finding
from tco.scenario.mistakes import validated
from tco.text import first_few

WHAT_IS_READ = (
    "Give results of vLLM, SGLang, GuideLLM, AIPerf, GenAI-Perf, inference-perf, LLMPerf, InferenceX, EvalScope, "
    "trtllm-bench, perf_analyzer, llama.cpp or MLPerf, or a table. For a table with headers of your own, say which "
    "holds what, as in --column concurrency=HEADER --column requests_per_s=HEADER"
)
_SCRIPTS = (".py", ".sh", ".ipynb")
_JSON_PARSED_TO_EXPLAIN_BYTES = 5 * MEGABYTE


class UnknownFileError(PlacedError):
    """No reader knows the file, and no header of it suggests results."""


class _DamagedResultError(InputError):
    """A tool's result that its reader cannot get through, most often because it is cut short."""


def recognised(source: Source) -> Reader | Literal["observations", "table", "unknown"]:
    """Raises for a file that is neither text nor a workbook. A result that is too large is refused by its reader."""
    path = source.path
    is_too_large = os.path.isfile(path) and path.stat().st_size > MAX_FILE_BYTES  # noqa: PTH113
    if not is_workbook(path):
        if reader := reader_for(Start(path) if is_too_large else source):
            return reader
        if not is_too_large and source.is_json and len(source.text) < _JSON_PARSED_TO_EXPLAIN_BYTES:
            _ = source.records
    return "observations" if holds_observations(path) else "table" if is_table(path) else "unknown"


@dataclass
class _Folder:
    """What became of the files in one folder."""

    path: Path
    read: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    unknown: list[Path] = field(default_factory=list)
    unmapped: list[MappingError] = field(default_factory=list)
    left_out: list[InputError] = field(default_factory=list)
    not_results: list[NotAResultError] = field(default_factory=list)


@dataclass
class Shelf:
    """What has been read so far. A file's text is let go as soon as its runs are known."""

    confine_to: Path | None
    sidecars: Sidecars
    roots: list[Path]
    columns: mapping.Stated
    order: list[Path] = field(default_factory=list)
    neighbours: list[Path] = field(default_factory=list)
    results: list[tuple[ResultFile, str, Stated]] = field(default_factory=list)
    """With each one's format."""
    tables: list[tuple[Curve, Stated]] = field(default_factory=list)
    observed: list[Curve] = field(default_factory=list)
    refusals: list[InputError] = field(default_factory=list)
    """Why named files were passed over, in case nothing else is read."""
    _skipped: list[Skipped] = field(default_factory=list)
    _left_out: list[InputError] = field(default_factory=list)
    _read: set[str] = field(default_factory=set)

    def add_named(self, path: Path, is_alone: bool) -> None:
        """A shell's `*.json` takes in a tool's other reports and its warm-ups, which are passed over."""
        source = Source(path, self.confine_to)
        kind = recognised(source)
        try:
            if kind == "observations":
                self.observed.append(read_observed_curve(path))
                self.order.append(path)
            elif not is_alone and not isinstance(kind, str) and is_warm_up(path.stem):
                raise NotAResultError(path, "is a warm-up", "Name it alone to read it")
            elif not self._add(source, kind, path.parent):
                raise UnknownFileError(path, "not a benchmark result", f"{WHAT_IS_READ}.")
        except FailedRunError as error:
            self.refusals.append(error)
            self._left_out.append(error)
        except NotAResultError as error:
            self.refusals.append(error)
            self._skipped.append(Skipped(path, "other", error.problem))

    def add_folder(self, path: Path) -> None:
        folder, results_before = _Folder(path), len(self.results)
        for entry in files_under(path, self.confine_to):
            if skipped := entry if isinstance(entry, Skipped) else _passed_over(entry, path):
                folder.skipped.append(skipped)
            elif isinstance(entry, Path) and entry.name != SIDECAR_NAME:
                self._add_entry(entry, folder)
        if not (folder.read or folder.left_out or folder.unmapped or folder.unknown):  # Then a name says they had one.
            for skipped in [each for each in folder.skipped if each.reason == "warm_up"]:
                folder.skipped.remove(skipped)
                self._add_entry(skipped.path, folder)
        # Beside a tool's results, an incomplete table is someone's digest of them.
        if folder.unmapped and len(self.results) == results_before:
            raise folder.unmapped[0]
        self._add_home_made(folder)
        damaged = [error for error in folder.left_out if isinstance(error, _DamagedResultError)]
        if len(damaged) > folder.read:
            raise damaged[0]
        if not folder.read:
            raise _nothing_read(folder)
        self._skipped += folder.skipped
        self._left_out += folder.left_out

    def findings(self) -> Iterator[Finding]:
        yield from (Finding("run_left_out", error=str(error)) for error in self._left_out)
        used = {os.path.realpath(path) for path in (*self.sidecars.used_files(), *self.neighbours)} | self._read
        by_reason = defaultdict(list)
        for each in dict.fromkeys(self._skipped):
            if os.path.realpath(each.path) not in used:
                by_reason[each.reason, each.problem].append(each.path)
        for (reason, problem), paths in by_reason.items():
            yield Finding("files_skipped", reason=reason, problem=problem, paths=tuple(paths))

    def _add_entry(self, path: Path, folder: _Folder) -> None:
        source = Source(path, self.confine_to)
        try:
            kind = recognised(source)
        except InputError as error:
            folder.skipped.append(Skipped(path, "other", str(error).removeprefix(str(path)).lstrip(":, ")))
            return
        if kind == "observations":
            folder.skipped.append(Skipped(path, "observations"))
        elif kind == "unknown":
            folder.unknown.append(path)
        else:
            self._try(source, kind, folder)

    def _add_home_made(self, folder: _Folder) -> None:
        """A file whose headers only suggest results is read when it is mapped, or when nothing plainer is there.

        JSON comes last, since beside a table it is that table's raw data.
        """
        for is_json in (False, True):
            is_all = not (folder.read or folder.left_out or folder.unmapped)
            for path in (each for each in folder.unknown if each.suffix.startswith(".json") == is_json):
                columns = self._columns(self.sidecars.stated_for(path, self._root(folder.path), is_result=False))
                if is_all or (not is_json and any(isinstance(each, str) for each in columns.values())):
                    self._try(Source(path, self.confine_to), "unknown", folder)
                else:
                    folder.skipped.append(Skipped(path, "unrelated"))

    def _try(self, source: Source, kind: Reader | str, folder: _Folder) -> None:
        path = source.path
        try:
            if self._add(source, kind, folder.path):
                folder.read += 1
            else:
                folder.skipped.append(Skipped(path, "unrelated"))
        except NotAResultError as error:
            folder.not_results.append(error)
            folder.skipped.append(Skipped(path, "other", error.problem))
        except MappingError as error:
            folder.unmapped.append(error)
            folder.skipped.append(Skipped(path, "unmapped", error.problem))
        except (FailedRunError, _DamagedResultError) as error:
            folder.left_out.append(error)
        except InputError as error:
            if not str(error).startswith(str(path)):  # A sidecar's mistake.
                raise
            ending = "" if str(error).endswith((".", "?")) else "."
            raise InputError(f"{error}{ending} To go on without this file, move it out of {folder.path}.") from None

    def _add(self, source: Source, kind: Reader | str, root: Path) -> bool:
        """False for a file that holds no table of results after all."""
        path, root = source.path, self._root(root)
        if (real := os.path.realpath(path)) in self._read:
            return True
        columns = self._columns(self.sidecars.stated_for(path, root, is_result=False))
        if not isinstance(kind, str):
            source.stated = columns
            self._add_runs(path, _runs(kind, source), kind.FORMAT, root, columns)
        else:
            if kind == "unknown" and not columns:
                unread_tools.refuse_by_name(path)
            is_too_large = kind == "unknown" and path.stat().st_size > MAX_FILE_BYTES
            if is_too_large or not (curves := read_table(path, columns)):
                return False
            if kind == "unknown" and (run := _as_run(curves, path)):
                self._add_runs(path, [run], "table", root, {})
            else:
                self.tables += [(curve, self.sidecars.stated_for(path, root)) for curve in curves]
        self._read.add(real)
        self.order.append(path)
        self.neighbours += source.neighbours
        return True

    def _add_runs(self, path: Path, runs: list[Run], format_name: str, root: Path, columns: mapping.Stated) -> None:
        stated = self.sidecars.stated_for(path, root)
        if (share := Fields(columns, f"{path}: --column").optional_number("cached_prompt_share")) is not None:
            runs = [_with_cached_share(run, share) for run in runs]
        for run in runs:
            check_point(run.point if run.load_is_known else replace(run.point, concurrency=1))
        load = {key: columns[key] for key in ("concurrency", "request_rate") if key in columns}
        is_needed = load and not all(run.load_is_known for run in runs)
        about = validated(About, load, f"{path}: --column") if is_needed else stated.about
        self.results.append((ResultFile(path, about, list(map(_without_unstreamed_times, runs))), format_name, stated))

    def _columns(self, stated: Stated) -> mapping.Stated:
        return {**(stated.about.columns.by_name if stated.about.columns else {}), **self.columns}

    def _root(self, folder: Path) -> Path:
        return next((each for each in self.roots if folder.is_relative_to(each)), folder)


def _passed_over(path: Path, folder: Path) -> Skipped | None:
    if path.stem.casefold() == "readme":
        return Skipped(path, "readme")
    if path.suffix in _SCRIPTS:
        return Skipped(path, "script")
    if any(map(is_warm_up, path.relative_to(folder).with_suffix("").parts)):
        return Skipped(path, "warm_up")
    return Skipped(path, "own_report") if is_own_report(path) else None


def _runs(reader: Reader, source: Source) -> list[Run]:
    if source.is_json:  # A file past the limits of size or nesting is refused, not left out.
        check_nesting(source.text, source.path)
    try:
        if not (runs := reader.read(source)):
            raise source.error("holds no runs. Check that the benchmark finished.")
    except (NotAResultError, FailedRunError):
        raise
    except InputError as error:
        raise _DamagedResultError(str(error)) from None
    return runs


def _without_unstreamed_times(run: Run) -> Run:
    if (point := without_unstreamed_times(run.point)) == run.point:
        return run
    kept = (finding for finding in run.notices if finding.code != "tpot_not_measured")
    return replace(run, point=point, notices=(*kept, Finding("not_streamed")))


def _with_cached_share(run: Run, share: float) -> Run:
    if run.point.cached_prompt_share is not None:
        return run
    kept = tuple(finding for finding in run.notices if finding.code != "shared_prompt")
    return replace(run, point=replace(run.point, cached_prompt_share=share), notices=kept)


def _as_run(curves: tuple[Curve, ...], path: Path) -> Run | None:
    """A script often saves a file for each run. These make curves as a tool's files do."""
    curve = curves[0]
    if len(curves) > 1 or len(curve.points) > 1 or curve.hourly_cost is not None:
        return None
    facts = {key: getattr(curve, key) for key in (*IDENTITY, "kv_cache_tokens", "quality", "measured_on", "notices")}
    label = None if curve.name == path.stem else curve.name
    return Run(point=curve.points[0], settings=curve.points[0].extra, label=label, **facts)


def _nothing_read(folder: _Folder) -> InputError:
    if folder.left_out:
        return folder.left_out[0]
    if folder.unmapped:
        return min(folder.unmapped, key=lambda error: len(error.proposal.missing))
    names = first_few([each.path.name for each in folder.skipped], 20)
    why = f"{folder.not_results[0]}" if folder.not_results else WHAT_IS_READ
    return InputError(f"{folder.path}: holds no benchmark results. {why}.{f' Skipped: {names}.' if names else ''}")
