"""One visitor's scenario, files and results. Nothing here is shared with another visitor, or knows of Streamlit.

The planner reads only the visitor's own temporary folder, so even the files that the app opens on are copied there.
"""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from tco.analyses.baseline import Baseline
from tco.cache import Cache
from tco.comparison.bundle import copied
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.comparison.sources import scenario_file
from tco.comparison.study import Study, naming, resolve
from tco.comparison.uploads import measurements_in, scenario_in
from tco.errors import InputError
from tco.files.uploads import MAX_KEPT_BYTES, Upload, save_uploads
from tco.report.charts.style import GREY, colour
from tco.scenario.changes import stated, value_at, with_changes
from tco.scenario.model import Scenario
from tco.scenario.roster import with_candidates
from tco.scenario.toml_file import parse_toml, scenario_from_dict, scenario_to_toml

Answer = TypeVar("Answer")
_NAMELESS = "files"
"""No curve is named after a folder that is called as the confining one is."""
_ORIGIN = "the changed scenario: "
_KEPT_FROM_AN_EXAMPLE = ("traffic", "slo", "site", "client", "finance", "currency")


class Visit:
    def __init__(self, paths: Sequence[Path], is_example: bool = False) -> None:
        home = Path(tempfile.mkdtemp(prefix="tco-")).resolve()
        weakref.finalize(self, shutil.rmtree, home, ignore_errors=True)
        self.folder = home / _NAMELESS
        self.planner = Planner(confine_to=self.folder)
        self.pinned: Baseline | None = None
        self.last_good: Comparison | None = None
        self.openings = 0
        self._numbers = count(1)
        self._room_bytes = MAX_KEPT_BYTES
        self._answers: Cache[Any] = Cache(16)
        self.open(paths, is_example)

    def open(self, paths: Sequence[Path], is_example: bool = False) -> None:
        """Only for paths that the server's owner chose."""
        trusted = Planner()
        with naming(scenario_file(paths)):
            folder = self.folder / str(next(self._numbers))
            self._start(copied(trusted.scenario_for(paths), trusted.sources, folder, self.planner.sources))
        self.is_example = is_example

    def _start(self, scenario: Scenario) -> None:
        self.accept(scenario)
        self.is_example = False
        self.openings += 1
        self.edited: set[str] = set()
        self.set_aside: dict[str, Any] = {}

    @property
    def scenario(self) -> Scenario:
        return self.study.stated

    def accept(self, scenario: Scenario) -> None:
        """One that is refused leaves the present one as it is."""
        self.study: Study = resolve(scenario, self.planner.sources)

    def value(self, key: str) -> Any:
        """What the result rests on: the stated value, or else the default or the measurements'."""
        return value_at(self.study.scenario, key)

    def stated(self, key: str) -> Any:
        return stated(value_at(self.scenario, key))

    def shade(self, name: str) -> str:
        """A candidate's colour in the charts, known before anything is compared."""
        names = [candidate.name for candidate in self.study.ranked]
        return colour(names.index(name)) if name in names else GREY

    def keep_curve(self, name: str) -> None:
        """Before a candidate takes another name: its name may be what picks its curve among several."""
        candidate = self.scenario.named(name)
        curves = self.planner.sources.curves(candidate.measurements).curves if candidate.measurements else ()
        if candidate.curve is None and len(curves) > 1 and name in [curve.name for curve in curves]:
            self.edit({f"candidate.{name}.curve": name})

    def edit(self, changes: Mapping[str, Any]) -> None:
        """By dotted key; None removes. A table that came from the measurements is stated before it is changed."""
        table_keys = {key.rpartition(".")[0] for key in changes if re.search(r"\.(rent|\w+_tokens)\.\w+$", key)}
        filled = {key: self.value(key) for key in table_keys if self.stated(key) is None}
        self.accept(with_changes(self.scenario, {**filled, **changes}))
        self.edited |= set(changes)

    def compare(self) -> Comparison:
        scenario, last = self.scenario, self.last_good
        if last is not None and last.stated is scenario:
            return last
        comparison = self.planner.compare(scenario)
        if scenario is self.scenario:  # A run that a newer edit has overtaken must not have the last word.
            self.last_good = comparison
        return comparison

    def answer(self, comparison: Comparison, question: Hashable, compute: Callable[[], Answer]) -> Answer:
        """Worked out once for each comparison."""
        known: Answer = self._answers.recall((comparison, question), compute)
        return known

    def upload(self, uploads: Sequence[Upload]) -> list[str]:
        """A scenario replaces this one; measurements replace an example's or join the user's. Gives their names."""
        with self.saved(uploads) as folder:
            if scenario := scenario_in(folder, self.planner.sources):
                self._start(scenario)
                return [candidate.name for candidate in scenario.candidates]
            scenario = measurements_in(folder, self.planner.sources)
            if self.is_example:
                own_edits = self._own_edits()
                self._start(with_changes(scenario, own_edits))
                self.edited = set(own_edits)
            else:
                self.accept(with_candidates(self.scenario, scenario.candidates))
            return [candidate.name for candidate in self.scenario.candidates[-len(scenario.candidates) :]]

    def _own_edits(self) -> dict[str, Any]:
        """An example's assumptions are not the user's, but what the user has typed over them is."""
        parts = [key.split(".") for key in self.edited if key.startswith(_KEPT_FROM_AN_EXAMPLE)]
        keys = {".".join(each[:2] if each[0] in ("traffic", "site") else each[:1]) for each in parts}
        return {key: self.stated(key) for key in sorted(keys)}

    @contextmanager
    def saved(self, uploads: Sequence[Upload]) -> Iterator[Path]:
        """A new folder that holds them. It is removed again if what it was for fails."""
        folder = self.folder / str(next(self._numbers)) / _NAMELESS
        try:
            used_bytes = save_uploads(uploads, folder, self._room_bytes)
            yield folder
        except Exception:
            shutil.rmtree(folder.parent, ignore_errors=True)
            raise
        self._room_bytes -= used_bytes

    @contextmanager
    def saved_file(self, upload: Upload) -> Iterator[Path]:
        with self.saved([upload]) as folder:
            files = [path for path in folder.rglob("[!.]*") if path.is_file()]
            if len(files) != 1:
                raise InputError(f"{upload.name}: holds {len(files)} files. Upload the one that is meant.")
            yield files[0]

    @property
    def toml(self) -> str:
        return scenario_to_toml(self.scenario, self.folder)

    def accept_toml(self, text: str) -> None:
        self.accept(scenario_from_dict(parse_toml(text, "The scenario"), origin="The scenario", folder=self.folder))
        self.is_example = False

    def worded(self, message: object) -> str:
        """With each file called as its owner knows it, and not by its place on the server."""
        slash = r"(?:\\{1,2}|/)"
        home = slash.join(map(re.escape, str(self.folder).split(os.sep)))  # noqa: PTH206
        ours = rf"{home}(?:{slash}(?:\d+|{_NAMELESS})(?![\w.-]))*({slash})?"
        return re.sub(ours, lambda found: "" if found[1] else "the upload", str(message)).replace(_ORIGIN, "")
