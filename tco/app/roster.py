"""The boxes that name, score and run one candidate, and those that add or remove one."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import streamlit as st

from tco.app import fields, parts, session
from tco.app.fields import Field
from tco.app.prices import prefix_of
from tco.app.typed import number_from
from tco.app.visit import Visit
from tco.errors import InputError
from tco.files.uploads import Upload
from tco.scenario.candidate import Candidate
from tco.scenario.roster import renamed, with_candidates, without
from tco.wording import counted

_PLACE = "candidate"
_FEW = 3
"""Candidates that are quickly removed one by one. One file of llama.cpp's can hold dozens."""
_SCORE = Field("quality", "Quality score", "On your task, in the gate's scale. Set the gate in the sidebar.")
_MODEL = Field("model", "Model", "Different models are ranked together only under a quality gate.", "text")
_HARDWARE = Field("hardware", "Hardware", "What it ran on, such as L40S.", "text")
_ABOUT = (
    Field("devices", "Devices a replica", "How many the measured server used."),
    Field("precision", "Precision", "Such as bf16 or fp8.", "text"),
    Field("max_batch", "Largest batch", "The server's limit on running requests."),
    Field("kv_cache_tokens", "KV cache, tokens", "As the server reports it at start-up."),
)
_FIXED = (Field("fleet.replicas", "Replicas", "Those that serve. Spares are extra.", empty="give a number"),)
_SCALED = (
    Field("fleet.autoscale.max", "Most replicas", "The ceiling.", empty="give a number", clears="fleet.autoscale"),
    Field("fleet.autoscale.min", "Fewest replicas", "0 scales to nothing."),
    Field("fleet.autoscale.cold_start_s", "Cold start, s", "From asking for a replica until it serves."),
    Field("fleet.autoscale.target_in_flight", "Target in flight", "For each replica.", empty="cheapest that passes"),
)
_FLEET = (
    Field("fleet.spare", "Spares", "Beyond those needed. On owned hardware a spare is a whole server."),
    Field(
        "fleet.max_in_flight", "Most in flight", "Queued and running on a replica; more are rejected.", empty="no cap"
    ),
    Field("max_context", "Longest request, tokens", "Prompt and reply; longer ones are rejected.", empty="no limit"),
    Field("fleet.failures.mtbf_hours", "Fails every, h", "For one server.", empty="never", clears="fleet.failures"),
    Field("fleet.failures.repair_hours", "Repair, h", "Until a failed server is back.", clears="fleet.failures"),
)
_SPLIT = Field("hybrid.split_input_tokens", "Split at, prompt tokens", "Longer prompts go to the second pool.")


def identity(visit: Visit, name: str) -> None:
    candidate = visit.study.scenario.named(name)
    prefix, curve, score = prefix_of(candidate), visit.study.curve_of.get(name), visit.study.score_of.get(name)

    def as_measured(spec: Field) -> Field:
        known = (score and score.value) if spec is _SCORE else getattr(curve, spec.key, None)
        return replace(spec, empty="not stated" if known is None else f"{known} (as read)")

    def rename() -> None:
        new = st.session_state["rename"].strip()
        visit.keep_curve(candidate.name)
        visit.accept(renamed(visit.scenario, candidate.name, new))
        session.notes("picked")[_PLACE] = new
        fields.forget(prefix)

    def scored(uploads: list[Upload]) -> str:
        with visit.saved_file(uploads[0]) as path:
            visit.edit({f"{prefix}quality": {"file": path}})
        return f"The score is now read from {uploads[0].name}."

    first, *others = st.columns(4)
    with first:
        name, change = fields.synced("rename", candidate.name), session.action("rename", rename)
        st.text_input("Name", name, key="rename", help="As the reports show it.", on_change=change, autocomplete="off")
    session.outcome("rename")
    if candidate.hybrid:
        return
    for column, spec in zip(others, (_SCORE, _MODEL, *[_HARDWARE] * bool(curve)), strict=False):
        with column:
            fields.box(as_measured(spec).of(prefix), _PLACE)
    if curve:
        fields.row([as_measured(spec) for spec in _ABOUT], _PLACE, prefix)
    fields.uploader("Or take the score from a file", "score", scored, "From lm-evaluation-harness or MLPerf.")


def fleet(candidate: Candidate) -> None:
    prefix = prefix_of(candidate)
    if hybrid := candidate.hybrid:
        parts.say("It runs {} beside {}, each under its own fleet policy.".format(*hybrid.pools))
        fields.row([_SPLIT] if hybrid.split_input_tokens else [], _PLACE, prefix)
    elif candidate.api:
        parts.say("A hosted API has no fleet.")
    else:
        now = "Fixed" if candidate.fleet.replicas else "Autoscaled" if candidate.fleet.autoscale else None
        modes = {"Sized by tco": [], "Fixed": ["fleet.replicas"], "Autoscaled": ["fleet.autoscale"]}
        mode = fields.switch("Replicas", prefix, modes, now, "tco finds the fewest that meet the SLO.")
        if now is None and modes[mode]:
            st.caption("It is sized by tco until the first box has a number.")
        fields.row((*{"Fixed": _FIXED, "Autoscaled": _SCALED}.get(mode, ()), *_FLEET), _PLACE, prefix)


def buttons(visit: Visit, name: str) -> None:
    def add(table: Callable[[], Candidate | dict[str, Any]]) -> Callable[[], None]:
        def added() -> str:
            visit.accept(with_candidates(visit.scenario, [table()]))
            session.notes("picked")[_PLACE] = new = visit.scenario.candidates[-1].name
            return f"Added {new}."

        return session.action("roster", added)

    def copy() -> Candidate:
        visit.keep_curve(name)
        return visit.scenario.named(name)

    def remove() -> str:
        visit.accept(without(visit.scenario, name))
        fields.forget(f"candidate.{name}.")
        return f"Removed {name}."

    def keep_only() -> str:
        if not (kept := st.session_state["kept"]):
            raise InputError("Choose at least one candidate to keep.")
        gone = [each for each in visit.scenario.candidates if each.name not in kept]
        hybrids_first = [each.name for each in sorted(gone, key=lambda each: not each.hybrid)]
        visit.accept(reduce(without, hybrids_first, visit.scenario))
        for each in hybrids_first:
            fields.forget(f"candidate.{each}.")
        return f"Removed {counted(len(gone), 'candidate')}."

    st.button("Copy", on_click=add(copy), help="To try the same measurements at another price or fleet policy.")
    st.button("Remove", on_click=session.action("roster", remove))
    if len(visit.scenario.candidates) > _FEW:
        with st.popover("Keep only"), st.form("keep", border=False):
            st.multiselect("Candidates to keep", [each.name for each in visit.scenario.candidates], key="kept")
            st.form_submit_button("Drop the others", on_click=session.action("roster", keep_only))
    with st.popover("Add an API"), st.form("api", border=False):
        st.text_input("API's name", "hosted-api", key="api name")
        st.text_input("Price of a million input tokens", key="api input_per_m")
        st.text_input("Price of a million output tokens", key="api output_per_m")
        st.form_submit_button("Add the API", on_click=add(_api))
    names = [each.name for each in visit.scenario.candidates if not each.hybrid]
    with st.popover("Add a hybrid", disabled=len(names) < 2), st.form("hybrid", border=False):
        st.selectbox("First pool", names, key="hybrid first")
        st.selectbox("Second pool", names, index=min(1, len(names) - 1), key="hybrid second")
        st.text_input("Send it prompts longer than, tokens", key="hybrid split", placeholder="only the overflow")
        st.form_submit_button("Add the hybrid", on_click=add(_hybrid))


def _api() -> dict[str, Any]:
    rates = {key: number_from(st.session_state[f"api {key}"]) for key in ("input_per_m", "output_per_m")}
    return {"name": st.session_state["api name"].strip(), "api": rates}


def _hybrid() -> dict[str, Any]:
    first, second = st.session_state["hybrid first"], st.session_state["hybrid second"]
    pools = {"primary": first, "overflow": second}
    if (split := number_from(st.session_state["hybrid split"])) is not None:
        pools = {"short": first, "long": second, "split_input_tokens": split}
    return {"name": f"{first}+{second}", "hybrid": pools}
