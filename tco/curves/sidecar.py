"""`tco.toml` beside the results: what benchmark files never hold."""

from dataclasses import dataclass, field, replace
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from tco.curves.folders import is_inside
from tco.curves.model import Curve, Device, PowerScope
from tco.curves.quality import read_score
from tco.errors import InputError
from tco.finding import Finding
from tco.scenario.candidate import Quality, ScoreFile
from tco.scenario.fields import FilePath, Name, NonNegative, PositiveCount, Section
from tco.scenario.measurements import Columns
from tco.scenario.mistakes import validated
from tco.scenario.toml_file import read_toml

SIDECAR_NAME = "tco.toml"

Rate = Annotated[float, Field(strict=True, gt=0)]
"""`inf` is everything at once."""


class PowerLog(Section):
    file: FilePath
    scope: PowerScope | None = None


class About(Section):
    """What can be stated about some result files. It overrides what they say, except about their load."""

    name: Name | None = None
    model: Name | None = None
    server: Name | None = None
    hardware: Name | None = None
    device: Device | None = None
    devices: PositiveCount | None = None
    precision: Name | None = None
    host_cores: PositiveCount | None = None
    max_batch: Annotated[PositiveCount, Field(le=65_536)] | None = None
    kv_cache_tokens: PositiveCount | None = None
    token_budget: Annotated[PositiveCount, Field(le=1_048_576)] | None = None
    hourly_cost: NonNegative | None = None
    quality: Quality | None = None
    power: PowerLog | None = None
    source: str | None = None
    measured_on: date | None = None
    caveats: str | None = None
    columns: Columns | None = None
    concurrency: tuple[PositiveCount, ...] | None = None
    """For runs that do not state their load: one value for all, or one for each run in a file."""
    request_rate: tuple[Rate, ...] | None = None

    @field_validator("concurrency", "request_rate", mode="before")
    @classmethod
    def _one_value_is_a_list_of_one(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @field_validator("measured_on", mode="before")
    @classmethod
    def _is_no_timestamp(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            raise ValueError("should be a date, such as 2026-07-31")
        return value


class Entry(About):
    match: Name
    """A pattern for files or folders, from the sidecar's folder."""


class Sidecar(About):
    files: tuple[Entry, ...] = ()


_CURVE_KEYS = tuple(
    key for key in About.model_fields if key not in ("name", "power", "columns", "concurrency", "request_rate")
)


@dataclass(frozen=True)
class Stated:
    """All that sidecars say of one file. `joins` is set when an entry names it: files of that name are one curve."""

    about: About = field(default_factory=About)
    joins: bool = False


@dataclass
class Sidecars:
    """Reads each `tco.toml` once, and remembers the entries that no file has matched."""

    confine_to: Path | None
    _by_folder: dict[Path, Sidecar | None] = field(default_factory=dict)
    _matched: set[tuple[Path, str]] = field(default_factory=set)

    def stated_for(self, path: Path, root: Path, is_result: bool = True) -> Stated:
        """From `root` down to the file's folder. The nearer sidecar wins, and an entry wins over its sidecar."""
        values: dict[str, Any] = {}
        joins = False
        for parent in reversed(path.relative_to(root).parents):
            for about in self._applying(root / parent, path, is_result):
                values |= {key: getattr(about, key) for key in about.stated(*About.model_fields)}
                joins = isinstance(about, Entry) if about.name else joins
        return Stated(About.model_construct(**values), joins)

    def used_files(self) -> set[Path]:
        """The quality results and power logs that sidecars name."""
        sidecars = [sidecar for sidecar in self._by_folder.values() if sidecar]
        return {path for sidecar in sidecars for path in _named_files(sidecar)}

    def files(self) -> tuple[Path, ...]:
        own = [folder / SIDECAR_NAME for folder, sidecar in self._by_folder.items() if sidecar]
        return (*own, *sorted(self.used_files()))

    def unmatched(self, whole_folders: list[Path]) -> list[Finding]:
        """Only of folders that were read whole: otherwise the entry may be for a file that was not given."""
        return [
            Finding("sidecar_entry_unused", path=folder / SIDECAR_NAME, match=entry.match)
            for folder, sidecar in self._by_folder.items()
            if sidecar and any(folder.is_relative_to(root) for root in whole_folders)
            for entry in sidecar.files
            if (folder, entry.match) not in self._matched
        ]

    def _applying(self, folder: Path, path: Path, is_result: bool) -> list[About]:
        if folder not in self._by_folder:
            self._by_folder[folder] = self._read(folder / SIDECAR_NAME)
        if (sidecar := self._by_folder[folder]) is None:
            return []
        entries = [entry for entry in sidecar.files if _matches(path.relative_to(folder), entry.match)]
        self._matched |= {(folder, entry.match) for entry in entries if is_result}
        return [sidecar, *entries]

    def _read(self, path: Path) -> Sidecar | None:
        if not is_inside(path, self.confine_to):
            raise InputError(f"{path}: is a link that leads outside the folder. Put the file itself there.")
        if not path.exists() or path.stat().st_size == 0:
            return None
        sidecar = validated(Sidecar, read_toml(path), str(path), folder=path.parent)
        for named in _named_files(sidecar):
            if not is_inside(named, self.confine_to):
                raise InputError(f"{path}: file names {named.name} outside the folder. Put it beside the results.")
        return sidecar


def described(curve: Curve, about: About) -> Curve:
    """The curve with what is stated about it. Its name and power logs are applied apart."""
    values = {key: getattr(about, key) for key in about.stated(*_CURVE_KEYS)}
    if isinstance(about.quality, ScoreFile):
        score = read_score(about.quality, None)
        values |= {"quality": score.value, "score": score}
    if about.caveats and curve.caveats:
        values["caveats"] = f"{curve.caveats} {about.caveats}"
    return replace(curve, **values)


def with_power(curve: Curve, logs: list[PowerLog | None]) -> Curve:
    """`logs` has the log of each point: one may cover a sweep, or each run may have its own."""
    points = list(curve.points)
    for log in dict.fromkeys(filter(None, logs)):
        from tco.curves.power import with_power_log

        indexes = [index for index, each in enumerate(logs) if each == log]
        curve = with_power_log(replace(curve, points=tuple(points[index] for index in indexes)), log.file, log.scope)
        for index, point in zip(indexes, curve.points, strict=True):
            points[index] = point
    return replace(curve, points=tuple(points), notices=tuple(dict.fromkeys(curve.notices)))


def _matches(relative: Path, pattern: str) -> bool:
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    names = [relative.name, *(path.as_posix() for path in (relative, *relative.parents[:-1]))]
    return any(fnmatchcase(name, pattern) for name in names)


def _named_files(sidecar: Sidecar) -> list[Path]:
    named = [value for about in (sidecar, *sidecar.files) for value in (about.quality, about.power)]
    return [value.file for value in named if isinstance(value, ScoreFile | PowerLog)]
