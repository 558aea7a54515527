"""One browser tab on a plan: what its widgets hold, and what the user has done to them since the last run.

With every click the browser sends all its widgets' values, old ones too, and Streamlit may stop a run at any point.
So no callback edits the plan, and no widget is ever written to. Each run begins by applying the values that differ
from those last seen, then the clicks. A widget that no longer shows the plan's value is replaced by a new one.
"""

import logging
import secrets
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from tco.app.jobs import Job
from tco.app.plan import History, Plan
from tco.errors import InputError

_LISTENS_FOR_RUNS = 20
"""A widget that is no longer drawn may still be on a slow screen, and be typed in."""


@dataclass(eq=False)
class Control:
    key: str
    """Streamlit's. It is never used for another widget."""
    first: Any
    seen: Any
    take: Callable[[Any], str | None]
    """Applies a new value, or a click, and may say what it did."""
    drawn_in: int
    is_button: bool = False
    works_once: bool = False
    is_spent: bool = False


@dataclass
class Unapplied:
    """An entry that was refused, or that waits for another. It lasts as long as the table that it was typed into."""

    entry: Any
    name: str
    reason: str
    changes: dict[str, Any]
    table: str
    table_was: Any


@dataclass
class Download:
    """A file that was asked for."""

    key: str
    made_of: History | None = None


class Outcome(NamedTuple):
    message: str
    is_problem: bool = False


class Visit:
    def __init__(self, plan: Plan, browser: str) -> None:
        self.plan, self.browser = plan, browser
        self.page = ""
        self.next_page: str | None = None
        self.outcomes: list[Outcome] = []
        self.unapplied: dict[tuple[int, str], Unapplied] = {}
        """By owner and key."""
        self.picked: dict[Hashable, Any] = {}
        """What the tab looks at, and what its forms hold. None of it bears on a result."""
        self.downloads: dict[str, Download] = {}
        self.shown = plan.history
        self.awaited: list[Job] = []
        """What the page shows as pending."""
        self.touched: list[Control] = []
        """In the order in which the browser reported them."""
        self._controls: dict[Hashable, Control] = {}
        self._listening: list[Control] = []
        self._tab, self._numbers = secrets.token_hex(3), count()
        self._run = self._last_whole_run = 0

    def new_key(self, identity: Hashable = "") -> str:
        """Keys of one identity differ only in their last number."""
        return f"{self._tab}-{abs(hash(identity)):x}-{next(self._numbers)}"

    def control(
        self,
        identity: Hashable,
        value: Any,
        take: Callable[[Any], str | None],
        shows_it: Callable[[Control], bool] | None = None,
    ) -> Control:
        """The one on screen while it shows `value`, or what `shows_it` takes for the same. Otherwise a new one."""
        control = self._controls.get(identity)
        if (
            control is None
            or control.is_spent
            or control.drawn_in < self._last_whole_run
            or not (shows_it(control) if shows_it else control.seen == value)
        ):
            control = self._controls[identity] = Control(self.new_key(identity), value, value, take, self._run)
            self._listening.append(control)
        control.take, control.drawn_in = take, self._run
        return control

    def receive(self, values: Mapping[str, Any]) -> None:
        """`values` holds what the browser last sent, by key.

        Text that was begun in one box and finished in its successor comes under both keys. Boxes that are no longer
        drawn have the last word, since only they know what the text was begun from.
        """
        touched, self.touched = self.touched, []
        self._run += 1
        self._listening = [each for each in self._listening if each.drawn_in > self._last_whole_run - _LISTENS_FOR_RUNS]
        boxes = [each for each in dict.fromkeys((*touched, *self._listening)) if not each.is_button]
        boxes.sort(key=lambda each: each.drawn_in < self._last_whole_run)
        edited = [each for each in boxes if values.get(each.key, each.seen) != each.seen]
        events = [each for each in (*edited, *(each for each in touched if each.is_button)) if not each.is_spent]
        if events:
            self.outcomes = []
        for control in events:
            self._drop_outlived()
            if not control.is_spent:
                control.is_spent = control.works_once
                control.seen = None if control.is_button else values[control.key]
                self._apply(control)
        self._drop_outlived()

    def finish_run(self) -> None:
        self._last_whole_run = self._run
        self._controls = {identity: each for identity, each in self._controls.items() if each.drawn_in == self._run}

    def _apply(self, control: Control) -> None:
        try:
            if said := control.take(control.seen):
                self.outcomes.append(Outcome(said))
        except Exception as error:
            self.outcomes.append(Outcome(message_of(error), is_problem=True))

    def _drop_outlived(self) -> None:
        for (owner, key), each in list(self.unapplied.items()):
            prefix = self.plan.prefix_of(owner)
            with suppress(InputError):  # Its key has gone.
                if prefix is not None and self.plan.stated(prefix + each.table) == each.table_was:
                    continue
            del self.unapplied[owner, key]

    def prefix(self, owner: int) -> str:
        """Where an owner's keys are now, which may not be where they were when its widget was drawn."""
        if (prefix := self.plan.prefix_of(owner)) is None:
            raise InputError("That was not applied: what it was for is no longer in the plan.")
        return prefix

    def name(self, owner: int) -> str:
        """Of a candidate or a workload."""
        return self.prefix(owner).partition(".")[2].removesuffix(".")


def message_of(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger("tco").error("The app failed.", exc_info=error)
    return "tco could not work this out, which is a fault of its own. The details are in the server's terminal."
