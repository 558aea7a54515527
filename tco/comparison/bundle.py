"""A scenario with copies of the files that it needs, so that it gives the same numbers in another place."""

import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tco.catalog.candidates import entry_of, with_listed_prices
from tco.comparison.sources import Sources
from tco.comparison.study import resolve
from tco.curves.model import Curve
from tco.curves.readers.mlperf_power import DETAIL_LOG
from tco.curves.table_writing import table_csv
from tco.errors import InputError
from tco.files.limits import unreadable
from tco.scenario.candidate import Candidate
from tco.scenario.measurements import Columns
from tco.scenario.model import Scenario
from tco.scenario.toml_file import scenario_to_toml, with_paths

SCENARIO_NAME = "scenario.toml"
_MOST_FOLDERS_ABOVE = 8


class _Copy(NamedTuple):
    paths: tuple[Path, ...]
    names: dict[str, str]
    """Each curve's name where it was, and in the copy: a name may come from a folder."""


def zipped(scenario: Scenario, sources: Sources) -> bytes:
    """A tool's files may hold prompts and keys, so they go as a table wherever that loses nothing."""
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / "bundle"
        copy = _Packer(sources, Sources(), folder / "inputs", prefer_tables=True).scenario(scenario)
        copy = with_listed_prices(copy)
        folder.mkdir(exist_ok=True)
        (folder / SCENARIO_NAME).write_text(scenario_to_toml(copy, folder), "utf-8")
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                bundle.write(path, path.relative_to(folder))
    return archive.getvalue()


def copied(scenario: Scenario, sources: Sources, folder: Path, sources_there: Sources) -> Scenario:
    """The same scenario on copies, in `folder`, of the files that it reads. Nothing else beside them is taken."""
    return _Packer(sources, sources_there, folder, prefer_tables=False).scenario(scenario)


class _Packer:
    def __init__(self, here: Sources, there: Sources, folder: Path, prefer_tables: bool) -> None:
        self._here, self._there, self._folder, self._prefer_tables = here, there, folder, prefer_tables
        self._copies: dict[tuple[tuple[Path, ...], Columns | None], _Copy] = {}
        self._singles: dict[Path, Path] = {}
        self._numbers = count(1)

    def scenario(self, scenario: Scenario) -> Scenario:
        resolve(scenario, self._here)  # Refuses what may not be read, before anything is copied.
        moved = scenario.model_copy(update={"candidates": tuple(map(self._candidate, scenario.candidates))})
        return with_paths(moved, lambda path: path if path.is_relative_to(self._folder) else self._single(path))

    def _candidate(self, candidate: Candidate) -> Candidate:
        paths = tuple(each for each in candidate.measurements if isinstance(each, Path))
        if not paths or entry_of(candidate):
            return candidate
        if (key := (paths, candidate.columns)) not in self._copies:
            self._copies[key] = self._copy(*key, candidate.name)
        copy = self._copies[key]
        inline = tuple(each for each in candidate.measurements if not isinstance(each, Path))
        chosen = copy.names.get(candidate.curve or candidate.name) if len(copy.names) > 1 else None
        chosen = chosen or (copy.names.get(candidate.curve or "", candidate.curve) if inline else None)
        return candidate.model_copy(update={"measurements": copy.paths + inline, "curve": chosen})

    def _copy(self, paths: tuple[Path, ...], columns: Columns | None, name: str) -> _Copy:
        """The first attempt that reads back as the same curves."""
        curves = self._here.curves(paths, columns).curves
        for home, attempt in self._attempts(paths, columns):
            try:
                again = self._there.curves(attempt, columns).curves
            except InputError:
                again = ()
            if list(map(_substance, again)) == list(map(_substance, curves)):
                return _Copy(attempt, {old.name: new.name for old, new in zip(curves, again, strict=True)})
            shutil.rmtree(home)
        raise InputError(
            f"candidate {name!r}: its measurements read differently once copied. Put them, and the files that their "
            "tco.toml names, in one folder with relative paths."
        )

    def _attempts(self, paths: tuple[Path, ...], columns: Columns | None) -> Iterator[tuple[Path, tuple[Path, ...]]]:
        """Tables, then the files under ever more of their folders, whose names some tools' results depend on."""
        reading = self._here.curves(paths, columns)
        home = self._new_home()
        is_from_tool = any(curve.format != "table" for curve in reading.curves)
        if self._prefer_tables and is_from_tool and not any(curve.notices for curve in reading.curves):
            tables = (home / "measurements.csv",)
            home.mkdir(parents=True)
            tables[0].write_text(table_csv(reading.curves), "utf-8")
            yield home, tables
        named, files = [_whole(path) for path in paths], [_whole(path) for path in reading.files]
        files += [log for path in reading.side_files if (log := _whole(path).with_name(DETAIL_LOG)).is_file()]
        common = Path(os.path.commonpath([*(path.parent for path in files), *filter(Path.is_dir, named)]))
        for top in (common, *common.parents[:_MOST_FOLDERS_ABOVE])[int(is_from_tool) :] or (common,):
            for path in files:
                _copy_file(path, home / path.relative_to(top))
            kept = tuple(copy for path in named if (copy := home / path.relative_to(top)).exists())
            yield home, kept

    def _single(self, path: Path) -> Path:
        """A trace, a score or a power log. MLPerf's power log is read with the detail log beside it."""
        if path not in self._singles:
            self._singles[path] = self._new_home() / path.name
            _copy_file(path, self._singles[path])
            if (detail := path.with_name(DETAIL_LOG)).is_file():
                _copy_file(detail, self._singles[path].with_name(DETAIL_LOG))
        return self._singles[path]

    def _new_home(self) -> Path:
        return self._folder / str(next(self._numbers))


def _substance(curve: Curve) -> tuple[Curve, set[str]]:
    """All but where it lies and what it is called."""
    return replace(curve, name="", format="", files=(), notices=()), {notice.code for notice in curve.notices}


def _whole(path: Path) -> Path:
    """Without `..`. Links keep their own names, as they do when they are read."""
    plain = Path(os.path.abspath(path))  # noqa: PTH100
    return plain if plain.resolve() == path.resolve() else path.resolve()


def _copy_file(path: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    except OSError as error:
        raise unreadable(path, error) from error
