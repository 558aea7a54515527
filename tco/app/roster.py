"""The boxes that name, score and run one candidate, and those that add or remove one."""

from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import streamlit as st

from tco.app import controls, fields, parts
from tco.app.fields import Field, Switch
from tco.app.plan import Plan
from tco.app.prices import prefix_of
from tco.app.typed import number_from
from tco.app.visit import Visit
from tco.curves.quality import scores_in
from tco.curves.readers.source import Source
from tco.errors import InputError
from tco.files.uploads import Upload
from tco.report.wording import counted, listed
from tco.scenario.candidate import Candidate, ScoreFile
from tco.scenario.changes import stated, with_changes
from tco.scenario.fleet import Routing
from tco.scenario.model import Scenario
from tco.scenario.roster import renamed, with_candidates, without

PICKED = "candidate"
_FEW = 3
"""Candidates that are quickly removed one by one. One file of llama.cpp's can hold dozens."""
_SCORE = Field("quality", "Quality score", "On your task, in the gate's scale. Set the gate in the sidebar.", "score")
_MODEL = Field("model", "Model", "Different models are ranked together only under a quality gate.", "text")
_ABOUT = (
    Field("hardware", "Hardware", "What it ran on, such as L40S.", "text"),
    Field("devices", "Devices a replica", "How many the measured server used."),
    Field("precision", "Precision", "Such as bf16 or fp8.", "text"),
    Field("max_batch", "Largest batch", "The server's limit on running requests."),
    Field("token_budget", "Token budget, tokens", "The most that one step takes: vLLM's max_num_batched_tokens."),
)
_FIXED = (
    Field(
        "fleet.replicas",
        "Replicas",
        "Those that serve. Spares are extra.",
        empty="give a number",
        displaces=["fleet.autoscale"],
    ),
)
_CEILING = "Give Most replicas. Replicas at the start must lie between Fewest replicas and Most replicas."
_SCALED = tuple(
    replace(each, displaces=["fleet.replicas"], rule=_CEILING)
    for each in (
        Field("fleet.autoscale.max", "Most replicas", "The ceiling.", empty="give one", clears=["fleet.autoscale"]),
        Field("fleet.autoscale.min", "Fewest replicas", "0 scales to nothing."),
        Field("fleet.autoscale.initial", "Replicas at the start", "Of the period.", empty="what its load needs"),
        Field("fleet.autoscale.cold_start_s", "Cold start, s", "From asking for a replica until it serves."),
        Field("fleet.autoscale.target_in_flight", "Target in flight", "For each replica.", empty="the cheapest"),
        Field("fleet.autoscale.scale_down_delay_s", "Scale-down delay, s", "How long the load must stay low."),
    )
)
_FLEET = (
    Field("fleet.spare", "Spares", "Beyond those needed. On owned hardware a spare is a whole server."),
    Field("fleet.max_in_flight", "Most in flight", "Queued and running on a replica, at most.", empty="no cap"),
    Field("max_context", "Longest request, tokens", "Prompt and reply; longer ones are rejected.", empty="no limit"),
    *(
        replace(each, clears=["fleet.failures"], rule="Fails every and Repair go together: give both.")
        for each in (
            Field("fleet.failures.mtbf_hours", "Fails every, h", "For one server.", empty="never"),
            Field("fleet.failures.repair_hours", "Repair, h", "Until a failed server is back."),
        )
    ),
)
_KV = Field("kv_cache_tokens", "KV cache, tokens", "For one replica, as the server reports it at start-up.")
_CACHE = (
    Field(
        "fleet.routing",
        "Routing",
        "Which replica takes a request. prefix sends it where its prefix is cached, unless that one is overloaded.",
        "choice",
        options=get_args(Routing),
    ),
    Field("prefix_cache", "Prefix cache", "Whether finished requests' tokens stay.", "flag", displaces=["host_cache"]),
    *(
        replace(each, clears=["host_cache"], displaces=["prefix_cache"], rule="Give both Host cache and Loads at.")
        for each in (
            Field("host_cache.tokens", "Host cache, tokens", "A second tier, in the host's memory.", empty="none"),
            Field("host_cache.load_tokens_per_s", "Loads at, tokens a second", "From the host cache to the device."),
        )
    ),
)
_SPLIT = Field("hybrid.split_input_tokens", "Split at, prompt tokens", "Longer prompts go to the second pool.")
_POLICY = Switch(
    "Replicas",
    "tco finds the fewest that meet the SLO.",
    {"Sized by tco": [], "Fixed": ["fleet.replicas"], "Autoscaled": ["fleet.autoscale"]},
    {"Fixed": "It waits for a number of Replicas.", "Autoscaled": "It waits for Most replicas."},
)


def identity(visit: Visit, candidate: Candidate) -> None:
    plan, prefix = visit.plan, prefix_of(candidate)
    owner = plan.owner_of(prefix)

    def rename(text: str) -> None:
        old, new = visit.name(owner), text.strip()
        if not new or (new != old and new in plan.names):
            raise InputError(f"{old} keeps its name: a candidate needs one that no other has.")
        plan.rename(renamed(_with_curve_named(plan, old), old, new), visit.prefix(owner), f"candidate.{new}.")
        if visit.picked.get(PICKED) == old:
            visit.picked[PICKED] = new

    first, *others = st.columns(3)
    with first:
        controls.text(visit, ("name", owner), "Name", candidate.name, rename, help="As the reports show it.")
    if candidate.hybrid:
        return
    for column, spec in zip(others, (_SCORE, _MODEL), strict=True):
        with column:
            fields.widget(visit, _as_read(plan, candidate, spec), prefix)
    fields.reasons(visit, (_SCORE, _MODEL), prefix)
    fields.row(visit, [_as_read(plan, candidate, spec) for spec in _ABOUT if candidate.measurements], prefix, 3)
    _score_file(visit, candidate)


def _as_read(plan: Plan, candidate: Candidate, spec: Field) -> Field:
    """Its empty box shows what the files say."""
    curve, score = plan.study.curve_of.get(candidate.name), plan.study.score_of.get(candidate.name)
    known = (score and score.value) if spec is _SCORE else getattr(curve, spec.key, None)
    return replace(spec, empty="not stated" if known is None else f"{spec.shown(known)} (as read)")


def _with_curve_named(plan: Plan, name: str) -> Scenario:
    """Before a candidate takes another name: its name may be what picks its curve among several."""
    candidate = plan.scenario.named(name)
    curves = (
        plan.planner.sources.curves(candidate.measurements, candidate.columns).curves if candidate.measurements else ()
    )
    is_picked_by_name = candidate.curve is None and len(curves) > 1 and name in [curve.name for curve in curves]
    return with_changes(plan.scenario, {f"candidate.{name}.curve": name}) if is_picked_by_name else plan.scenario


def _score_file(visit: Visit, candidate: Candidate) -> None:
    """A file with several scores waits, as an attachment, until one of them is picked."""
    plan = visit.plan
    owner, waiting = plan.owner_of(prefix_of(candidate)), f"{prefix_of(candidate)}scores"

    def use(table: dict[str, Any]) -> str:
        scenario = with_changes(plan.scenario, {f"{visit.prefix(owner)}quality": table})
        plan.accept(scenario, f"Score of {visit.name(owner)}", attached=plan.attached_without(waiting))
        return f"The score is now read from {table['file'].name}."

    def take(uploads: list[Upload]) -> str:
        with plan.saved_file(uploads[0]) as path:
            choices = _scores(path)
            try:
                return use({"file": path})
            except InputError:
                plan.attach(waiting, path, f"Uploading {path.name}")
        return f"{path.name} holds {len(choices)} scores, and none is used yet. Pick one under Name and score."

    about = "From lm-evaluation-harness or MLPerf."
    controls.uploader(visit, ("score", owner), "Or take the score from a file", take, about)
    spec = candidate.quality if isinstance(candidate.quality, ScoreFile) else None
    if path := plan.attached(waiting) or (spec and spec.file):
        choices = _scores(path)
        now = next((label for label, table in choices.items() if spec and stated(table) == stated(spec)), None)
        parts.note(f"{path.name} holds {counted(len(choices), 'score')}.")
        controls.choice(visit, (owner, path), "Score to use", list(choices), now, lambda new: use(choices[new]))


def _scores(path: Path) -> dict[str, dict[str, Any]]:
    """The `quality` table that picks each."""
    tables = {}
    for found in scores_in(Source(path)):
        keys = {"task": found.task, "metric": found.score.metric, "filter": found.filter}
        tables[f"{', '.join(filter(None, keys.values()))}: {found.score.value:.4g}"] = {"file": path, **keys}
    return tables


def fleet(visit: Visit, candidate: Candidate) -> None:
    prefix = prefix_of(candidate)
    if hybrid := candidate.hybrid:
        parts.say("It runs {} beside {}, each under its own fleet policy.".format(*hybrid.pools))
        fields.row(visit, [_SPLIT] if hybrid.split_input_tokens else [], prefix, 3)
    elif candidate.api:
        parts.say("A hosted API has no fleet.")
    else:
        mode = _POLICY.draw(visit, prefix)
        fields.row(visit, (*{"Fixed": _FIXED, "Autoscaled": _SCALED}.get(mode, ()), *_FLEET), prefix, 3)
        parts.heading("KV cache and routing")
        fields.row(visit, (_as_read(visit.plan, candidate, _KV), *_CACHE), prefix, 3)


def buttons(visit: Visit, candidate: Candidate) -> None:
    plan, picked = visit.plan, visit.picked
    owner = plan.owner_of(prefix_of(candidate))

    def add(table: Candidate | dict[str, Any], scenario: Scenario) -> str:
        plan.accept(with_candidates(scenario, [table]), "Adding a candidate")
        picked[PICKED] = plan.scenario.candidates[-1].name
        return f"Added {picked[PICKED]}."

    def copy() -> str:
        scenario = _with_curve_named(plan, visit.name(owner))
        return add(scenario.named(visit.name(owner)), scenario)

    def remove(names: list[str]) -> str:
        hybrids_first = sorted(names, key=lambda name: not plan.scenario.named(name).hybrid)
        plan.accept(reduce(without, hybrids_first, plan.scenario), f"Removing {listed(names)}")
        return f"Removed {listed(names) or 'nothing'}."

    def keep_only() -> str:
        if not picked["kept"]:
            raise InputError("Choose at least one candidate to keep.")
        return remove([name for name in plan.names if name not in picked["kept"]])

    about = "To try the same measurements at another price or fleet policy."
    controls.button(visit, "Copy", copy, about=owner, help=about)
    controls.button(visit, "Remove", lambda: remove([visit.name(owner)]), about=owner)
    with st.popover("Add an API"):
        controls.entry(visit, "api name", "API's name", "hosted-api")
        controls.entry(visit, "api input_per_m", "Price of a million input tokens")
        controls.entry(visit, "api output_per_m", "Price of a million output tokens")
        controls.button(visit, "Add the API", lambda: add(_api(visit), plan.scenario))
    names = [each.name for each in plan.scenario.candidates if not each.hybrid]
    with st.popover("Add a hybrid", disabled=len(names) < 2):
        controls.pick(visit, "hybrid first", "First pool", names)
        controls.pick(visit, "hybrid second", "Second pool", names, default=min(1, len(names) - 1))
        controls.entry(visit, "hybrid split", "Send it prompts longer than, tokens", placeholder="only the overflow")
        controls.button(visit, "Add the hybrid", lambda: add(_hybrid(visit), plan.scenario))
    if len(plan.scenario.candidates) > _FEW:
        with st.popover("Keep only"):
            controls.several(visit, "kept", "Candidates to keep", plan.names)
            controls.button(visit, "Drop the others", keep_only)


def _api(visit: Visit) -> dict[str, Any]:
    name = visit.picked["api name"].strip()
    rates = {key: number_from(visit.picked[f"api {key}"]) for key in ("input_per_m", "output_per_m")}
    if not name or None in rates.values():
        raise InputError("An API needs a name and both prices.")
    return {"name": name, "api": rates}


def _hybrid(visit: Visit) -> dict[str, Any]:
    first, second = visit.picked["hybrid first"], visit.picked["hybrid second"]
    pools = {"primary": first, "overflow": second}
    if (split := number_from(visit.picked["hybrid split"])) is not None:
        pools = {"short": first, "long": second, "split_input_tokens": split}
    return {"name": f"{first}+{second}", "hybrid": pools}
