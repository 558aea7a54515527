"""Files and folders, as the benchmark tools left them, and tables in memory, into curves."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tco.curves.assembly import curves_of
from tco.curves.duplicates import digests_among
from tco.curves.folders import is_inside
from tco.curves.found import Found
from tco.curves.grouping import groups_of
from tco.curves.mapping import Stated
from tco.curves.missing_load import unknown_load, with_loads
from tco.curves.model import Point, Reading
from tco.curves.observed_curve import with_observed_joined
from tco.curves.places import places_of
from tco.curves.readers.source import Source
from tco.curves.shelf import WHAT_IS_READ, Shelf, recognised
from tco.curves.sidecar import SIDECAR_NAME, Sidecars
from tco.curves.table import read_inline_table
from tco.errors import InputError
from tco.files.own_reports import is_own_report
from tco.finding import Finding
from tco.scenario.measurements import Columns, InlineTable, Measurement


def read_curves(
    measurements: Sequence[Measurement], columns: Columns | None = None, *, confine_to: Path | None = None
) -> Reading:
    """With `confine_to`, nothing outside that folder is read, through a link or a sidecar either."""
    if not measurements:
        raise InputError(f"No measurements were given. {WHAT_IS_READ}")
    stated = columns.by_name if columns else {}
    paths = [each for each in measurements if isinstance(each, Path)]
    reading = _read_files(paths, stated, confine_to) if paths else Reading(())
    tables = [each for each in measurements if isinstance(each, InlineTable)]
    curves = (*reading.curves, *(curve for table in tables for curve in read_inline_table(table, stated)))
    return Reading(with_observed_joined(curves), reading.notices, reading.side_files, reading.files)


def is_result(path: Path) -> bool:
    """Whether it looks like something that was measured: a tool's result, a score, a power log or a table."""
    try:
        return not is_own_report(path) and recognised(Source(path)) != "unknown"
    except InputError:
        return False


def _read_files(paths: Sequence[Path], columns: Stated, confine_to: Path | None) -> Reading:
    # A shell's `runs/*` names the sidecar too, which then covers its whole folder.
    roots = [path.parent for path in paths if path.name == SIDECAR_NAME]
    shelf = Shelf(confine_to, Sidecars(confine_to), roots, columns)
    folders = []
    for path in paths:
        if not is_inside(path, confine_to):
            raise InputError(f"{path}: is outside the folder that may be read. Put a copy in that folder.")
        if os.path.isdir(path):  # noqa: PTH112 (never raises)
            folders.append(path)
            shelf.add_folder(path)
        elif path.name != SIDECAR_NAME or len(paths) == 1:
            shelf.add_named(path, is_alone=len(paths) == 1)
    if not shelf.order:
        raise shelf.refusals[0] if shelf.refusals else InputError(f"{paths[0]}: is not a result. {WHAT_IS_READ}")
    found = _found(shelf)
    groups, twins = groups_of(found)
    for each in (each for group in groups for each in group.runs if not each.run.load_is_known):
        raise unknown_load(each.run, each.path)
    digests = digests_among([curve for curve, _ in shelf.tables], found)
    tables = [(curve, stated) for curve, stated in shelf.tables if curve not in digests]
    repeats = tuple(sorted({*(each.path for each in twins), *(curve.files[0] for curve in digests)}))
    notices = (
        *shelf.findings(),
        *[Finding("duplicate_runs", paths=repeats)] * bool(repeats),
        *shelf.sidecars.unmatched(folders),
    )
    side_files = shelf.sidecars.files()
    files = tuple(dict.fromkeys((*shelf.order, *shelf.neighbours, *side_files)))
    curves = (*curves_of(groups, tables, shelf.order, confine_to), *shelf.observed)
    return Reading(curves, notices, side_files, files)


def _found(shelf: Shelf) -> list[Found]:
    loaded = with_loads([file for file, _, _ in shelf.results])
    runs = [
        (run, name, file.path, stated)
        for (file, name, stated), each in zip(shelf.results, loaded, strict=True)
        for run in each
    ]
    points: dict[tuple[Path, str | None], list[Point]] = defaultdict(list)
    for run, _, path, _ in runs:
        points[path, run.label].append(run.point)
    places = places_of(points)
    return [Found(run, name, path, places[path, run.label], stated) for run, name, path, stated in runs]
