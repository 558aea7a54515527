"""The changes that take more than one key: an upload, a trace, and the scenario as text. Each says what it did."""

import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from tco.app.plan import Draft, Plan
from tco.catalog.candidates import model_scenario, with_model
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, states_volume
from tco.comparison.uploads import measurements_in, proposal_to_mend, scenario_in
from tco.errors import InputError
from tco.files.uploads import Upload
from tco.report.wording import counted, listed
from tco.scenario.candidate import Candidate
from tco.scenario.changes import stated, value_at, with_changes
from tco.scenario.measurements import Columns
from tco.scenario.mistakes import validated
from tco.scenario.model import Scenario
from tco.scenario.roster import free_name, with_candidates, without
from tco.scenario.toml_file import scenario_from_dict
from tco.scenario.traffic import TRACE_READING_KEYS, Traffic
from tco.traffic.describe import describe_traffic
from tco.traffic.readers.options import LogOptions
from tco.traffic.readers.reading import ask_about_series
from tco.traffic.trace import Trace

UNMAPPED = "table"
"""The attachment that holds an upload until its columns are mapped."""
_OF_A_TRACE = ("trace", "trace_scale", *TRACE_READING_KEYS)
_OF_THE_WEEK = ("requests_per_day", "rate_rps", "profile", "events", "duration_s", "log_span_s")
"""What any log takes the place of."""
_OF_REQUESTS = ("burstiness", "input_tokens", "output_tokens", "prefixes", "conversations")
"""What a log of requests takes the place of too."""


def upload(plan: Plan, uploads: Sequence[Upload]) -> tuple[str, str]:
    """A scenario replaces this one; results replace an example's or join the user's. Also gives a candidate to show."""
    change = f"Uploading {uploads[0].name}"
    with plan.saved(uploads) as folder:
        if scenario := scenario_in(folder, plan.planner.sources):
            plan.start(scenario, change)
            names = [each.name for each in scenario.candidates]
            return f"Opened a scenario with {listed(names)}. Undo brings back the one before.", names[0]
        try:
            found = measurements_in(folder, plan.planner.sources)
        except InputError as error:
            asked = proposal_to_mend(error)
            plan.attach(UNMAPPED, folder, change)
            return f"Nothing of {asked.origin} is used yet: say below what it holds.", ""
        return add_candidates(plan, found, change, plan.revision.attached)


def remap(plan: Plan, name: str, columns: Columns) -> str:
    """For every candidate from the same table. Curves that the new mapping makes are added, and those it ends go."""
    paths = plan.scenario.named(name).measurements
    alike = [each for each in plan.scenario.candidates if each.measurements == paths]
    curves = [curve.name for curve in plan.planner.sources.curves(paths, columns).curves]
    chosen = {each.name: curves[0] if len(curves) == 1 else each.curve or each.name for each in alike}
    added = [Candidate(name=each, measurements=paths, curve=each) for each in curves if each not in chosen.values()]
    scenario = with_candidates(plan.scenario, added)
    scenario = reduce(without, [each for each, curve in chosen.items() if curve not in curves], scenario)
    changes: dict[str, Any] = {f"candidate.{each}.curve": curve for each, curve in chosen.items() if curve in curves}
    changes |= {f"candidate.{each.name}.columns": columns for each in scenario.candidates if each.measurements == paths}
    plan.accept(with_changes(scenario, changes), f"The columns of {name}")
    return f"Read the table again, as {counted(len(curves), 'curve')}."


def add_candidates(plan: Plan, found: Scenario, change: str, attached: dict[str, str]) -> tuple[str, str]:
    lengths, example = _lengths(plan), plan.revision.example
    if example is None:
        plan.accept(with_candidates(plan.scenario, found.candidates), change, attached)
        moved = "With them, the lengths taken from the measurements have changed: set your own on Traffic."
        remark = moved if _lengths(plan) != lengths else ""
    else:
        plan.start(_with_own_work(found, plan.scenario, plan.scenario_of(example)), change)
        remark = "The example's own candidates, traffic and targets are gone, and what you changed or added is kept."
    names = [each.name for each in plan.scenario.candidates[-len(found.candidates) :]]
    return f"Read {listed(names)}. {remark} Check prices and volume in the sidebar, then open Compare.", names[0]


def add_model(plan: Plan, model: str, requests_per_day: float | None) -> str:
    """The catalog's curves and APIs of it replace an example's candidates, or join the user's."""
    if (example := plan.revision.example) is None:
        plan.accept(with_model(plan.scenario, model), f"Adding {model}")
        return f"Added the catalog's set-ups and APIs of {model}."
    scenario = _with_own_work(model_scenario(model), plan.scenario, plan.scenario_of(example))
    volume = {} if states_volume(scenario) else {"traffic.requests_per_day": requests_per_day}
    plan.start(with_changes(scenario, volume), f"Picking {model}")
    return f"These are the catalog's set-ups and APIs of {model}. Set your targets in the sidebar."


def _lengths(plan: Plan) -> list[object]:
    return [(each.traffic.input_tokens, each.traffic.output_tokens) for each in plan.study.scenario.every_workload]


def _with_own_work(found: Scenario, now: Scenario, example: Scenario) -> Scenario:
    """An example's assumptions are not the user's, but what the user has added or typed over them is."""
    mine, theirs = stated(now), stated(example)
    kept = stated(found) | _changed(mine, theirs)
    for table in kept.keys() & {"traffic", "site"}:
        kept[table] = _changed(mine[table], theirs.get(table, {}))
    if "trace_scale" in kept.get("traffic", {}):
        kept["traffic"]["trace"] = mine["traffic"]["trace"]
    examples = {each.name: each for each in example.candidates}
    names = {
        each.name for each in now.candidates if each.name not in examples or (each.api and each != examples[each.name])
    }
    names |= {pool for each in now.candidates if each.hybrid and each.name in names for pool in each.hybrid.pools}
    names |= {now.quality.baseline} if "quality" in kept and now.quality.baseline else set()
    kept["candidate"] = [table for table in mine["candidate"] if table["name"] in names]
    for table in map(stated, found.candidates):
        kept["candidate"].append(
            table | {"name": free_name(table["name"], (each["name"] for each in kept["candidate"]))}
        )
    if "ranges" in kept:
        kept["ranges"] = _changed(mine["ranges"], theirs.get("ranges", {}))
    return scenario_from_dict(kept, origin="With what you changed in the example", folder=None)


def _changed(mine: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mine.items() if value != theirs.get(key)}


def use_trace(plan: Plan, prefix: str, path: Path, answers: dict[str, Any], attached: dict[str, str]) -> str:
    """What it takes the place of leaves the scenario, and so does what belonged to the trace before it."""
    trace = {"trace": path, **answers}
    options = LogOptions.of(validated(Traffic, trace, path.name))
    ask_about_series(path, options)
    log = plan.planner.sources.traffic_log(path, options)
    gone = [*_OF_A_TRACE, *_OF_THE_WEEK, *_OF_REQUESTS * isinstance(log, Trace)]
    if isinstance(log, Trace) and log.prefixes is not None:
        gone.append("cached_prompt_share")
    scenario = with_changes(plan.scenario, {f"{prefix}traffic": _traffic(plan, prefix, gone) | trace})
    plan.accept(scenario, f"Using {path.name}", attached)
    return f"The traffic is now that of {path.name}."


def drop_trace(plan: Plan, prefix: str) -> None:
    """What it took the place of comes back from the history. What was edited meanwhile stays."""
    key = f"{prefix}traffic"
    before = plan.earlier(lambda scenario: value_at(scenario, f"{key}.trace") is None)
    old = stated(value_at(before, key)) if before else {}
    back = {name: value for name, value in old.items() if name in (*_OF_THE_WEEK, *_OF_REQUESTS)}
    if prefix and "rate_rps" not in back:  # Beside other workloads, no volume is assumed.
        back.setdefault("requests_per_day", DEFAULT_REQUESTS_PER_DAY)
    plan.edit({key: back | _traffic(plan, prefix, _OF_A_TRACE)}, "Dropping the trace")


def fit_profile(plan: Plan, prefix: str) -> None:
    traffic: Traffic = plan.value(f"{prefix}traffic")
    if traffic.trace is None:
        return
    fitted = describe_traffic(traffic.trace, LogOptions.of(traffic)).table
    if "requests_per_day" in fitted:
        fitted["requests_per_day"] *= traffic.trace_scale
    gone = [*_OF_A_TRACE, *["cached_prompt_share"] * bool(fitted.keys() & {"prefixes", "conversations"})]
    plan.edit({f"{prefix}traffic": _traffic(plan, prefix, gone) | fitted}, "Turning the trace into a profile")


def _traffic(plan: Plan, prefix: str, gone: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in plan.stated(f"{prefix}traffic").items() if name not in gone}


def apply_draft(plan: Plan) -> str | None:
    """Only what the draft changed is applied, so an edit made in a box since it was begun stays too."""
    if (draft := plan.history.draft) is None:
        return None
    plan.accept(_with_draft(plan, draft), "Editing the text")
    plan.remember(draft=None)
    return "The text is applied."


def _with_draft(plan: Plan, draft: Draft) -> Scenario:
    typed = plan.scenario_of(draft.text)
    if draft.base == plan.revision.toml:
        return typed
    base, mine, now = map(tomllib.loads, (draft.base, plan.text_of(typed), plan.revision.toml))
    return scenario_from_dict(_merged(base, mine, now), origin="With the edits made since", folder=plan.home)


def _is_named_tables(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) and "name" in each for each in value)


def _merged(base: Any, mine: Any, now: Any) -> Any:
    """Where both changed one value, the draft wins. None is a key that is not there."""
    if mine == base:
        return now
    sides = (base or type(mine)(), mine, now)
    if all(map(_is_named_tables, sides)):
        return list(_merged(*({each["name"]: each for each in side} for side in sides)).values())
    if not all(isinstance(side, dict) for side in sides):
        return mine
    merged = {key: _merged(*(side.get(key) for side in sides)) for key in mine | now}
    return {key: value for key, value in merged.items() if value is not None}
