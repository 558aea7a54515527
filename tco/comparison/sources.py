"""The files that a scenario names, each read once for as long as it stays unchanged."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tco.cache import Cache
from tco.catalog.candidates import catalog_reading, entry_at
from tco.comparison.results import InputFile
from tco.curves.model import Curve, PowerScope, Reading, Score
from tco.curves.power import with_power_log
from tco.curves.quality import read_score
from tco.curves.reading import read_curves
from tco.curves.sidecar import SIDECAR_NAME
from tco.errors import InputError
from tco.scenario.candidate import ScoreFile
from tco.scenario.measurements import Columns, Measurement
from tco.traffic.rate_series import RateSeries
from tco.traffic.readers.options import AS_FOUND, LogOptions
from tco.traffic.readers.reading import read_traffic_log
from tco.traffic.trace import Trace


def scenario_file(paths: Sequence[Path]) -> Path | None:
    """The scenario, when that is what `paths` is; None when they are measurements."""
    scenarios = [path for path in paths if path.suffix.lower() == ".toml" and path.name != SIDECAR_NAME]
    if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
        return paths[0]
    if scenarios:
        raise InputError(f"{scenarios[0]}: a scenario names its own measurements. Give it alone, or leave it out.")
    return None


class Sources:
    """With `confine_to`, no file outside that folder is opened."""

    def __init__(self, confine_to: Path | None = None) -> None:
        self._confine_to = confine_to
        self._readings: Cache[Reading] = Cache(128)
        self._scores: Cache[Score] = Cache(128)
        self._powered: Cache[Curve] = Cache(128)
        self._logs: Cache[Trace | RateSeries] = Cache(2)
        self._digests: Cache[str] = Cache(4096)

    def curves(self, measurements: Sequence[Measurement], columns: Columns | None = None) -> Reading:
        if any(entries := [entry_at(each) for each in measurements]):
            if not all(entries):
                raise InputError("a catalog curve cannot be joined with files. Make each a candidate of its own.")
            curves = (self._readings.recall(each.id, partial(catalog_reading, each)) for each in entries if each)
            return Reading(tuple(dict.fromkeys(reading.curves[0] for reading in curves)))
        key = (*(self._stamp(each) if isinstance(each, Path) else each for each in measurements), columns)
        return self._readings.recall(key, lambda: read_curves(measurements, columns, confine_to=self._confine_to))

    def score(self, spec: ScoreFile, metric: str | None) -> Score:
        return self._scores.recall((self._stamp(spec.file), spec, metric), lambda: read_score(spec, metric))

    def with_power(self, curve: Curve, path: Path, scope: PowerScope | None) -> Curve:
        return self._powered.recall((self._stamp(path), curve, scope), lambda: with_power_log(curve, path, scope))

    def traffic_log(self, path: Path, options: LogOptions) -> Trace | RateSeries:
        """A scenario that says nothing of how to read its log may have been stored before it could."""
        options = replace(options, may_assume=options == AS_FOUND)
        return self._logs.recall((self._stamp(path), options), lambda: read_traffic_log(path, options))

    def hashed(self, path: Path) -> InputFile:
        file = entry.path if (entry := entry_at(path)) else path
        return InputFile(path, self._digests.recall(_version(file), lambda: _sha256(file)))

    def _stamp(self, path: Path) -> Hashable:
        """Changes whenever what would be read changes."""
        if "\0" in str(path):
            raise InputError(f"{path}: is not a file name. Remove the control character.")
        if self._confine_to is not None and not path.resolve().is_relative_to(self._confine_to.resolve()):
            raise InputError(f"{path}: lies outside the files that were provided. Add the file, and name it alone.")
        try:
            files = sorted(path.rglob("*")) if path.is_dir() else [path.parent, path.parent / SIDECAR_NAME]
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
        return tuple(_version(file) for file in (path, *files))


def _version(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:
        return path
    return path, status.st_ino, status.st_size, status.st_mtime_ns


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
