"""Boxes for the scenario's keys. Each is drawn from the plan, and what is typed in it goes to the plan.

A refused entry stays in its box above its reason, and is tried again with each later edit of the same table: a mean
and its p95 may be valid only together.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import streamlit as st

from tco.app import controls, parts
from tco.app.plan import Plan
from tco.app.typed import Scale, number_from, shown
from tco.app.visit import Unapplied, Visit, message_of
from tco.errors import InputError
from tco.files.uploads import Upload
from tco.scenario.changes import stated, value_at
from tco.scenario.mistakes import Mistake

_BOUNDS = {
    "greater_than": "above",
    "greater_than_equal": "at least",
    "less_than": "below",
    "less_than_equal": "at most",
}


@dataclass(frozen=True)
class Field:
    key: str
    """Dotted, and within its candidate or workload if it belongs to one."""
    label: str
    """Its name and, after a comma, its unit."""
    help: str
    kind: Literal["number", "percent", "billions", "score", "text", "flag", "choice"] = "number"
    empty: str = ""
    """What an empty box means."""
    options: Sequence[str] = ()
    displaces: Sequence[str] = ()
    """Keys that a value here removes."""
    clears: Sequence[str] = ()
    """Keys or tables that go with it when the box is emptied."""
    shows_default: bool = True
    rule: str = ""
    """What its table asks of it, in the page's words. It is the reason given when the table refuses it."""

    answers_for: str = ""
    """A table above its own, whose refusals the rule explains too."""

    @property
    def name(self) -> str:
        return self.label.partition(", ")[0]

    @property
    def table(self) -> str:
        return self.key.rpartition(".")[0] or self.key

    def read(self, entry: Any, plan: Plan) -> Any:
        if self.kind == "flag":
            return entry
        if self.kind in ("text", "choice"):
            return (entry or "").strip() or None
        scale: Scale = _score_scale(plan) if self.kind == "score" else self.kind
        unit = self.label.partition(", ")[2]
        return number_from(entry, scale, unit if unit.isalpha() else "")

    def changes(self, entry: Any, plan: Plan) -> dict[str, Any]:
        if (value := self.read(entry, plan)) is None:
            return dict.fromkeys((self.key, *self.clears))
        return {**dict.fromkeys(self.displaces), self.key: value}

    def shown(self, value: Any) -> str:
        if isinstance(value, int | float):
            return shown(value, "percent" if self.kind == "percent" else "number")
        return value if isinstance(value, str) else ""

    def reason(self, error: Exception) -> str:
        if not isinstance(error, Mistake):
            return message_of(error)
        is_about_it = error.steps[-1:] == (self.key.rpartition(".")[2],)
        if is_about_it and error.kind in _BOUNDS:
            return f"It must be {_BOUNDS[error.kind]} {self.shown(error.bound)}{'%' * (self.kind == 'percent')}."
        if is_about_it and error.kind == "int_type":
            return "It must be a whole number."
        is_about_table = self.table.rpartition(".")[2] in error.steps[-2:] or self.answers_for in error.steps[-1:]
        return self.rule if self.rule and is_about_table else str(error)


def _score_scale(plan: Plan) -> Scale:
    """Some tools score out of 1 and some out of 100. A typed percentage follows the scores that the plan has."""
    gate, scores = plan.scenario.quality, [each.value for each in plan.study.score_of.values()]
    return "points" if any((each or 0) > 1 for each in (*scores, gate.minimum, gate.maximum)) else "share"


def row(visit: Visit, fields: Sequence[Field], prefix: str = "", columns: int = 4, place: str = "page") -> None:
    for start in range(0, len(fields), columns):
        specs = fields[start : start + columns]
        for column, spec in zip(st.columns(columns, vertical_alignment="bottom"), specs, strict=False):
            with column:
                widget(visit, spec, prefix, place)
        reasons(visit, specs, prefix)


def reasons(visit: Visit, specs: Sequence[Field], prefix: str = "") -> None:
    """Always one element, so that the boxes below keep their places, and what is being typed in them."""
    owner = visit.plan.owner_of(prefix)
    refused = [each for spec in specs if (each := visit.unapplied.get((owner, spec.key)))]
    parts.problem(*(f"{each.name} is not applied. {each.reason}" for each in refused))


def widget(
    visit: Visit,
    spec: Field,
    prefix: str = "",
    place: str = "page",
    meant: Callable[[str], Field] | None = None,
    **looks: Any,
) -> None:
    """`meant` gives the field by the prefix when an entry arrives, for a box whose meaning follows a switch."""
    plan = visit.plan
    owner = plan.owner_of(prefix)
    identity, refused = (place, owner, None if meant else spec.key), visit.unapplied.get((owner, spec.key))
    value = plan.value(prefix + spec.key) if spec.shows_default else plan.stated(prefix + spec.key)
    label = looks.pop("label", None) or spec.label.replace("{currency}", parts.as_unit(plan.scenario.currency))

    def take(entry: Any) -> None:
        apply(visit, owner, meant(visit.prefix(owner)) if meant else spec, entry)

    def means_it(entry: str) -> bool:
        with suppress(InputError):
            return not refused and spec.read(entry, plan) == value
        return False

    if spec.kind == "flag":
        controls.flag(visit, identity, label, refused.entry if refused else bool(value), take, help=spec.help)
    elif spec.kind == "choice":
        chosen = refused.entry if refused else value
        controls.choice(visit, identity, label, spec.options, chosen, take, help=spec.help, placeholder=spec.empty)
    else:
        text = refused.entry if refused else spec.shown(value)
        controls.text(visit, identity, label, text, take, means_it, help=spec.help, placeholder=spec.empty, **looks)


def apply(visit: Visit, owner: int, spec: Field, entry: Any) -> None:
    plan, prefix = visit.plan, visit.prefix(owner)
    name = f"{spec.name} of {visit.name(owner)}" if prefix else spec.name
    visit.unapplied.pop((owner, spec.key), None)
    typed = {at: each for at, each in visit.unapplied.items() if at[0] == owner and at[1].startswith(spec.table)}
    beside = {at: each for at, each in typed.items() if each.table == spec.table}
    waiting = {key: value for each in beside.values() for key, value in each.changes.items()}
    changes: dict[str, Any] = {}
    try:
        changes = spec.changes(entry, plan)
        try:
            plan.edit(_under(prefix, waiting | changes), name)
        except InputError:
            plan.edit(_under(prefix, changes), name)
        else:
            beside = {at: each for at, each in beside.items() if each.changes == {}}
    except Exception as error:
        table = plan.stated(prefix + spec.table)
        visit.unapplied[owner, spec.key] = Unapplied(entry, name, spec.reason(error), changes, spec.table, table)
    for each in beside.values():
        each.table_was = plan.stated(prefix + spec.table)


def _under(prefix: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + key: value for key, value in changes.items()}


@dataclass(frozen=True)
class Switch:
    """A choice between sets of keys. The first mode is the one in which none of the others' keys is stated."""

    label: str
    help: str
    modes: Mapping[str, Sequence[str]]
    """A mode's first key is the one that shows that the scenario is in it."""
    needs: Mapping[str, str]
    """What each further mode waits for, as a sentence."""

    def applied(self, plan: Plan, prefix: str) -> str:
        first, *others = self.modes
        return next((mode for mode in others if plan.stated(prefix + self.modes[mode][0]) is not None), first)

    def chosen(self, visit: Visit, prefix: str) -> str:
        waiting = visit.unapplied.get((visit.plan.owner_of(prefix), self.label))
        return str(waiting.entry) if waiting else self.applied(visit.plan, prefix)

    def draw(self, visit: Visit, prefix: str) -> str:
        owner, mode = visit.plan.owner_of(prefix), self.chosen(visit, prefix)

        def take(new: str) -> None:
            self._change(visit, owner, new)

        controls.choice(visit, (self.label, owner), self.label, list(self.modes), mode, take, "row", help=self.help)
        return mode

    def _change(self, visit: Visit, owner: int, new: str) -> None:
        """The keys of the mode that is left stay in the history, and return from there with it."""
        plan, prefix = visit.plan, visit.prefix(owner)
        all_keys = tuple(key for keys in self.modes.values() for key in keys)
        for at in [at for at in visit.unapplied if at[0] == owner and at[1].startswith((self.label, *all_keys))]:
            del visit.unapplied[at]
        if new == self.applied(plan, prefix):
            return
        keys, name = self.modes[new], f"{new} for {visit.name(owner)}" if prefix else new
        before = plan.earlier(lambda scenario: keys and value_at(scenario, prefix + keys[0]) is not None)
        if before is None and new in self.needs:
            visit.unapplied[owner, self.label] = Unapplied(new, name, self.needs[new], {}, keys[0], None)
            return
        kept = {key: stated(value_at(before, prefix + key)) for key in keys} if before else {}
        plan.edit(_under(prefix, dict.fromkeys(all_keys) | kept), name)


def attachment(visit: Visit, name: str, label: str, help: str) -> Path | None:
    """An uploaded file that is kept with the plan, but is no part of its scenario."""
    plan = visit.plan

    def take(uploads: list[Upload]) -> str:
        with plan.saved_file(uploads[0]) as path:
            plan.attach(name, path, f"Uploading {uploads[0].name}")
        return f"Kept {uploads[0].name} with the plan."

    controls.uploader(visit, ("attachment", name), label, take, help)
    path = plan.attached(name)
    with st.container(horizontal=True, vertical_alignment="center"):
        if path:
            parts.say(f"Using {path.name}.")
            controls.button(visit, "Stop using it", lambda: plan.attach(name, None, "Dropping a file"), about=name)
    return path
