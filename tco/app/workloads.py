"""The boxes that add, name and remove the workloads that share a fleet."""

from typing import Any

import streamlit as st

from tco.app import controls, fields
from tco.app.fields import Field
from tco.app.plan import Plan
from tco.app.visit import Visit
from tco.errors import InputError
from tco.scenario.changes import stated, workload_in
from tco.scenario.mistakes import validated
from tco.scenario.model import Scenario
from tco.scenario.roster import free_name
from tco.scenario.workload import WORKLOAD_KEYS

_PICKED = "workload"
_PRIORITY = Field("priority", "Priority", "Lower goes first, and is pre-empted last.")
_START = Field("job.start_hour", "Starts at, h", "From Monday at 00:00. The job runs in the room that others leave.")
_NEW: dict[str, dict[str, Any]] = {
    "workload": {"name": "workload", "traffic": {"requests_per_day": 10_000}},
    "job": {"name": "job", "priority": 9, "job": {"requests": 10_000, "deadline_hours": 20, "runs_per_month": 30}},
}
"""Only somewhere to start from."""


def pick(visit: Visit, place: str) -> str:
    """The prefix of the keys of the workload that the sidebar and Traffic show. A lone one has none."""
    names = [each.name for each in visit.plan.scenario.workloads]
    if len(names) < 2:
        return ""
    if visit.picked.get(_PICKED) not in names:
        visit.picked[_PICKED] = names[0]
    chosen = visit.picked[_PICKED]
    controls.choice(visit, (place, _PICKED), "Workload", names, chosen, lambda new: visit.picked.update({_PICKED: new}))
    return f"workload.{chosen}."


def roster(visit: Visit) -> str:
    """Gives the prefix of the one that is picked."""
    plan = visit.plan

    def add(kind: str) -> str:
        tables = _tables(plan)
        name = visit.picked[_PICKED] = free_name(kind, (each["name"] for each in tables))
        plan.accept(_with_workloads(plan.scenario, [*tables, _NEW[kind] | {"name": name}], {}), f"Adding a {kind}")
        return f"Added {name}, which shares each candidate's fleet. Set its volume in the sidebar and its lengths here."

    def remove() -> str:
        name = visit.name(owner)
        kept = [each for each in _tables(plan) if each["name"] != name]
        plan.accept(_with_workloads(plan.scenario, kept, {name: None}), f"Removing {name}")
        return f"Removed {name}."

    def rename(text: str) -> None:
        old, new, tables = visit.name(owner), text.strip(), _tables(plan)
        if not new or (new != old and new in (each["name"] for each in tables)):
            raise InputError(f"{old} keeps its name: a workload needs one that no other has.")
        tables = [each | {"name": new} if each["name"] == old else each for each in tables]
        plan.rename(_with_workloads(plan.scenario, tables, {old: new}), visit.prefix(owner), f"workload.{new}.")
        if visit.picked.get(_PICKED) == old:
            visit.picked[_PICKED] = new

    with st.container(horizontal=True, vertical_alignment="bottom"):
        prefix = pick(visit, "page")
        owner = plan.owner_of(prefix)
        controls.button(visit, "Add a workload", lambda: add("workload"), help="More traffic for the same fleet.")
        controls.button(visit, "Add a job", lambda: add("job"), help="Batch work with a deadline, for the quiet hours.")
        if prefix:
            controls.button(visit, "Remove", remove, about=owner)
    if prefix:
        boxes = [_PRIORITY, *[_START] * bool(plan.value(f"{prefix}job"))]
        first, *others = st.columns(3)
        with first:
            controls.text(visit, ("name", owner), "Name", visit.name(owner), rename)
        for column, spec in zip(others, boxes, strict=False):
            with column:
                fields.widget(visit, spec, prefix)
        fields.reasons(visit, boxes, prefix)
    return prefix


def _tables(plan: Plan) -> list[dict[str, Any]]:
    """Top-level tables become the first workload. Beside others, it must state the volume that was assumed."""
    data = stated(plan.scenario)
    tables = data.get("workload") or [{"name": "main"} | {key: data[key] for key in WORKLOAD_KEYS if key in data}]
    if not plan.scenario.every_workload[0].states_volume:
        tables[0].setdefault("traffic", {})["requests_per_day"] = plan.value("traffic.requests_per_day")
    return tables


def _with_workloads(scenario: Scenario, tables: list[dict[str, Any]], renamed: dict[str, str | None]) -> Scenario:
    """A range follows its workload. One that is `renamed` to None is gone."""
    data = {key: value for key, value in stated(scenario).items() if key not in (*WORKLOAD_KEYS, "ranges")}
    for key, ends in scenario.ranges.items():
        if old := workload_in(scenario, key):
            new = renamed.get(old, old)
            key = f"workload.{new}{key.partition('.')[2].removeprefix(old)}" if new else ""
        elif key.partition(".")[0] in WORKLOAD_KEYS and len(scenario.every_workload) == 1:
            key = f"workload.{tables[0]['name']}.{key}"
        if key:
            data.setdefault("ranges", {})[key] = list(ends)
    return validated(Scenario, data | {"workload": tables}, "the changed scenario")
