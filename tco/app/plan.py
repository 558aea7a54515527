"""The one source of truth: a plan's scenario, its files and its history. Nothing here knows of Streamlit.

Every change is a new revision of the scenario's text. It is checked and written to disk before it counts, and what
the pages show is read back from that text. The planner reads only the plan's own folder, so even the files that the
app opens on are copied there.
"""

import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from tco.app import store
from tco.app.jobs import Jobs
from tco.comparison.bundle import SCENARIO_NAME
from tco.comparison.planner import Planner
from tco.comparison.study import Study, resolve
from tco.errors import InputError
from tco.files.output import write_atomically
from tco.files.uploads import Upload, save_uploads
from tco.scenario.changes import stated, value_at, with_changes
from tco.scenario.model import Scenario
from tco.scenario.prices import Rent
from tco.scenario.toml_file import parse_toml, scenario_from_dict, scenario_to_toml

MAX_REVISIONS = 500
FILES = "files"
"""The planner's confining folder, and the last folder above each upload: no curve is named after such a one."""
_ORIGIN = "the changed scenario: "


class Revision(BaseModel):
    model_config = ConfigDict(frozen=True)

    toml: str
    change: str = ""
    """What led to it, such as "Price of h100"."""
    is_start: bool = False
    """It replaced the scenario before it altogether."""
    example: str | None = None
    """The example as it was opened, until the user brings results of their own."""
    attached: dict[str, str] = {}
    """Files that are no part of the scenario, such as the pinned result, by their paths in the plan's folder."""


class Draft(NamedTuple):
    """What was typed in the text editor and not yet applied, and the text that it started from."""

    base: str
    text: str


class History(BaseModel):
    model_config = ConfigDict(frozen=True)

    revisions: tuple[Revision, ...] = ()
    at: int = -1
    draft: Draft | None = None
    notes: dict[str, str] = {}
    """What was typed in boxes that are no part of the scenario."""


def workload_prefixes(scenario: Scenario) -> list[str]:
    """What each workload's keys start with. Those of a lone one are at the top, however it was stated."""
    return [f"workload.{each.name}." for each in scenario.workloads] if len(scenario.workloads) > 1 else [""]


def _prefixes(scenario: Scenario) -> list[str]:
    candidates = [f"candidate.{each.name}." for each in scenario.candidates]
    return [*dict.fromkeys(["", *workload_prefixes(scenario)]), *candidates]


class Plan:
    study: Study

    def __init__(self, home: Path) -> None:
        self.home, self.folder = home, home / FILES
        self.lock = threading.RLock()
        """Tabs share a plan. Each holds the lock while it draws a page."""
        self.history = History()
        self.jobs = Jobs(lambda: self.revision.toml)
        self.planner = Planner(confine_to=self.folder, progress=self.jobs.report)
        self._owners: dict[str, int] = {}
        self._numbers = count()

    def load(self) -> None:
        """The scenario's file has the last word: the history may be missing, damaged or a step behind."""
        text, history = (self.home / SCENARIO_NAME).read_text("utf-8"), History()
        with suppress(OSError, ValueError):
            history = History.model_validate_json((self.home / store.HISTORY_NAME).read_bytes())
        if not (0 <= history.at < len(history.revisions) and history.revisions[history.at].toml == text):
            revisions = (*history.revisions, Revision(toml=text, change="A change to its file"))
            history = history.model_copy(update={"revisions": revisions, "at": len(revisions) - 1})
        self._adopt(history, self._resolved(text))

    @property
    def id(self) -> str:
        return self.home.name

    @property
    def revision(self) -> Revision:
        return self.history.revisions[self.history.at]

    @property
    def scenario(self) -> Scenario:
        return self.study.stated

    @property
    def names(self) -> list[str]:
        return [candidate.name for candidate in self.scenario.candidates]

    def value(self, key: str) -> Any:
        """What the result rests on: the stated value, or else the default or the measurements'."""
        return value_at(self.study.scenario, key)

    def stated(self, key: str) -> Any:
        return stated(value_at(self.scenario, key))

    def owner_of(self, prefix: str) -> int:
        """A number for a candidate, a workload or, with no prefix, the scenario. It lasts through a renaming, and is
        never given to another, so that what was typed for one cannot reach its successor."""
        return self._owners[prefix]

    def prefix_of(self, owner: int) -> str | None:
        return next((prefix for prefix, each in self._owners.items() if each == owner), None)

    def edit(self, changes: Mapping[str, Any], change: str) -> None:
        """By dotted key; None removes. A table that came from the measurements or the catalog is stated first."""
        tables = {
            key.rpartition(".")[0] for key in changes if re.search(r"\.(rent|turns|think_s|\w+_tokens)\.\w+$", key)
        }
        filled = {key: self.value(key) for key in tables}
        filled |= {key: {"mean": fixed} for key, fixed in filled.items() if isinstance(fixed, float)}
        listed = [key for key, rent in filled.items() if isinstance(rent, Rent) and rent.instance]
        filled |= {f"{key}.hourly": (self.stated(key) or {}).get("hourly") for key in listed}
        self.accept(with_changes(self.scenario, {**filled, **changes}), change)

    def accept(self, scenario: Scenario, change: str, attached: Mapping[str, str] | None = None) -> None:
        """One that is refused leaves the plan as it is. What was attached to a candidate goes with it."""
        attached, prefixes = self.revision.attached if attached is None else attached, _prefixes(scenario)
        kept = {name: path for name, path in attached.items() if "".join(name.rpartition(".")[:2]) in prefixes}
        revision = self.revision.model_copy(update={"toml": self.text_of(scenario), "attached": kept})
        if revision != self.revision:
            self._add(revision.model_copy(update={"change": change, "is_start": False}))

    def rename(self, scenario: Scenario, old_prefix: str, new_prefix: str) -> None:
        owner = self._owners[old_prefix]
        self.accept(scenario, "A new name")
        self._owners[new_prefix] = owner

    def start(self, scenario: Scenario, change: str, is_example: bool = False) -> None:
        """Another scenario altogether, to which nothing of the last one belongs."""
        text = self.text_of(scenario)
        self.begin(Revision(toml=text, change=change, example=text if is_example else None))

    def begin(self, revision: Revision) -> None:
        self._add(revision.model_copy(update={"is_start": True}))
        self._owners = {prefix: next(self._numbers) for prefix in self._owners}

    def step(self, by: int) -> None:
        """Undo is -1, and redo 1."""
        if 0 <= (at := self.history.at + by) < len(self.history.revisions):
            self._move(self.history.model_copy(update={"at": at}))

    def earlier(self, holds: Callable[[Scenario], object]) -> Scenario | None:
        """The latest revision of this scenario in which that held. What a switch set aside is found there."""
        for revision in reversed(self.history.revisions[: self.history.at + 1]):
            with suppress(InputError):
                if holds(scenario := self.scenario_of(revision.toml)):
                    return scenario
            if revision.is_start:
                break
        return None

    def remember(self, **fields: Any) -> None:
        """A draft or a note: kept, but no step to undo."""
        self._write(history := self.history.model_copy(update=fields))
        self.history = history

    def attached(self, name: str) -> Path | None:
        return self.home / path if (path := self.revision.attached.get(name)) else None

    def attached_without(self, name: str) -> dict[str, str]:
        return {key: path for key, path in self.revision.attached.items() if key != name}

    def attach(self, name: str, path: Path | None, change: str) -> None:
        attached = self.attached_without(name) | ({name: path.relative_to(self.home).as_posix()} if path else {})
        self.accept(self.scenario, change, attached=attached)

    def text_of(self, scenario: Scenario) -> str:
        return scenario_to_toml(scenario, self.home)

    def scenario_of(self, text: str) -> Scenario:
        return scenario_from_dict(parse_toml(text, "The scenario"), origin="The scenario", folder=self.home)

    def _resolved(self, text: str) -> Study:
        return resolve(self.scenario_of(text), self.planner.sources)

    def _add(self, revision: Revision) -> None:
        revisions = (*self.history.revisions[: self.history.at + 1], revision)[-MAX_REVISIONS:]
        self._move(self.history.model_copy(update={"revisions": revisions, "at": len(revisions) - 1}))

    def _move(self, history: History) -> None:
        text = history.revisions[history.at].toml
        study = self._resolved(text)
        if len(history.revisions) > 1:
            self._write(history)
        write_atomically(self.home / SCENARIO_NAME, text.encode())
        self._adopt(history, study)

    def _write(self, history: History) -> None:
        write_atomically(self.home / store.HISTORY_NAME, history.model_dump_json().encode())

    def _adopt(self, history: History, study: Study) -> None:
        self.history, self.study = history, study
        self._owners = {prefix: self._owners.get(prefix, next(self._numbers)) for prefix in _prefixes(self.scenario)}

    def folders_in(self, revisions: Sequence[Revision]) -> set[Path]:
        texts = [text for each in revisions for text in (each.toml, *each.attached.values())]
        return {self.folder / number for text in texts for number in re.findall(rf"\b{FILES}/(\d+)", text)}

    def new_folder(self) -> Path:
        """Not yet made. The files that no revision names any more are deleted first."""
        folders = [folder for folder in self.folder.glob("*") if folder.name.isdecimal()]
        for folder in set(folders) - self.folders_in(self.history.revisions):
            shutil.rmtree(folder, ignore_errors=True)
        return self.folder / str(max((int(folder.name) for folder in folders), default=0) + 1)

    @contextmanager
    def saved(self, uploads: Sequence[Upload]) -> Iterator[Path]:
        """A new folder that holds them. It is removed again if what it was for fails."""
        folder = self.new_folder() / FILES
        try:
            save_uploads(uploads, folder, store.room_bytes(self.home))
            yield folder
        except Exception:
            shutil.rmtree(folder.parent, ignore_errors=True)
            raise

    @contextmanager
    def saved_file(self, upload: Upload) -> Iterator[Path]:
        with self.saved([upload]) as folder:
            files = [path for path in folder.rglob("[!.]*") if path.is_file()]
            if len(files) != 1:
                raise InputError(f"{upload.name}: holds {len(files)} files. Upload the one that is meant.")
            yield files[0]

    def worded(self, text: object) -> str:
        """With each file called as its owner knows it. Its place on the server would give away the plan's id."""
        slash = r"(?:\\{1,2}|/)"
        home = slash.join(map(re.escape, str(self.home).split(os.sep)))  # noqa: PTH206
        ours = rf"{home}(?:{slash}(?:\d+|{FILES})(?![\w.-]))*({slash})?"
        plain = re.sub(ours, lambda found: "" if found[1] else "the upload", str(text))
        return plain.replace(self.id, "plan").replace(_ORIGIN, "")
