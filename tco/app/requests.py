"""The boxes for what a request is like: its lengths, and how much of its prompt repeats an earlier one."""

from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from tco.app import controls, fields, parts
from tco.app.fields import Field
from tco.app.plan import Plan
from tco.app.visit import Visit
from tco.report import charts
from tco.report.wording import percent
from tco.scenario.traffic import LengthSpread
from tco.traffic.demand import Demand

_CACHED = Field(
    "traffic.cached_prompt_share",
    "Prompt cached, %",
    "An assumed share, for traffic with no prefixes or conversations.",
    "percent",
    rule="With prefixes or conversations the hit rate is a result. Remove them to assume one.",
)
_USERS = Field("traffic.users", "Users", "Adds the cost a user a month. The volume stays.", empty="not stated")
_PREFIXES = tuple(
    replace(
        each,
        empty="none",
        clears=["traffic.prefixes"],
        displaces=[_CACHED.key],
        answers_for="traffic",
        rule="Give both Shared prefixes and Prefix length. A prefix is part of the prompt, so it cannot be longer.",
    )
    for each in (
        Field("traffic.prefixes.count", "Shared prefixes", "Such as system prompts. Each request starts with one."),
        Field("traffic.prefixes.tokens", "Prefix length, tokens", "It is part of the prompt's length."),
    )
)
_CONVERSATIONS = "traffic.conversations"
_CONTEXT = Field(
    f"{_CONVERSATIONS}.max_context",
    "Restarts at, tokens",
    "A conversation ends before it would outgrow this, as when a client compacts its history.",
    empty="never",
    answers_for="traffic",
    rule="It must be above the first turn's prompt.",
)
_A_CHAT = {"turns": {"mean": 5, "p95": 15}, "think_s": {"mean": 30, "p95": 90}, "new_input_tokens": {"mean": 100}}
"""Only somewhere to start from."""


@dataclass(frozen=True)
class _InSpread(Field):
    most: float | None = None

    def changes(self, entry: Any, plan: Plan) -> dict[str, Any]:
        """A figure above the maximum lifts it."""
        changes = super().changes(entry, plan)
        return changes | {f"{self.table}.max": None} if self.most and (changes[self.key] or 0) > self.most else changes


def lengths(visit: Visit, prefix: str, demand: Demand) -> None:
    study = visit.plan.study
    if not study.has_prompts:
        parts.note("The measurements have no tokens, so every request is the same work.")
        return
    if not demand.trace:
        _spread(
            visit,
            prefix,
            "traffic.input_tokens",
            "First prompt" if demand.traffic.conversations else "Prompt",
            "tokens",
        )
    if not demand.trace and study.has_tokens:
        _spread(visit, prefix, "traffic.output_tokens", "Reply", "tokens")
    if st.session_state.get("traffic tab") == "Lengths" or demand.job:
        parts.chart(parts.drawn(charts.lengths_chart, demand))


def structure(visit: Visit, prefix: str, demand: Demand) -> None:
    plan, owner = visit.plan, visit.plan.owner_of(prefix)
    if not plan.study.has_prompts:
        fields.row(visit, [_USERS], prefix)
        return

    def use(conversations: object, *gone: str) -> None:
        changes = {_CONVERSATIONS: conversations, **dict.fromkeys(gone)}
        plan.edit({visit.prefix(owner) + key: value for key, value in changes.items()}, "Conversations")

    fields.row(visit, (_USERS, _CACHED, *_PREFIXES * (not demand.trace)), prefix)
    if not demand.trace:
        with st.container(horizontal=True):
            if demand.traffic.conversations:
                controls.button(visit, "Remove the conversations", lambda: use(None), about=owner)
            else:
                controls.button(visit, "Make it conversations", lambda: use(_A_CHAT, _CACHED.key), about=owner)
            controls.button(
                visit,
                "Use coding agents' figures",
                lambda: use("agent", _CACHED.key, "traffic.input_tokens", "traffic.output_tokens"),
                about=owner,
                help="Conversations and lengths as in public logs of coding agents.",
            )
    if demand.traffic.conversations:
        _spread(visit, prefix, f"{_CONVERSATIONS}.turns", "Turns", "")
        _spread(visit, prefix, f"{_CONVERSATIONS}.think_s", "Think time", "s")
        _spread(visit, prefix, f"{_CONVERSATIONS}.new_input_tokens", "New input", "tokens")
        fields.row(visit, [_CONTEXT], prefix)
    if demand.has_structure:
        parts.note(
            f"{percent(demand.reusable_share)} of prompt tokens repeat an earlier prompt. How many are still cached "
            "depends on each candidate's KV cache and routing, which are on Measurements. Compare shows its hit rate."
        )


def _spread(visit: Visit, prefix: str, key: str, noun: str, unit: str) -> None:
    value = visit.plan.value(prefix + key)
    spread = value if isinstance(value, LengthSpread) else LengthSpread(mean=1)

    def box(part: str, name: str, help: str, rule: str, **more: Any) -> Field:
        label = f"{noun} {name}, {unit}".removesuffix(", ")
        return _InSpread(f"{key}.{part}", label, help, rule=rule, most=spread.max, **more)

    if spread.mean is None:
        rule = "Give two percentiles or more, in rising order."
        boxes = [box(f"p{p}", f"p{p}", f"{p}% are no more than this.", rule) for p in spread.quantiles]
    else:
        rule = "The p95 must be 1 to 3.86 times the mean. Change the other too, or empty the p95."
        is_measured = not key.startswith(_CONVERSATIONS)
        about = "Emptied, it is what was measured." if is_measured else "Over all conversations."
        boxes = [
            box("mean", "mean", about, rule, clears=[key] * is_measured),
            box("p95", "p95", "One in twenty is more.", rule, empty="all the same"),
        ]
    most = box("max", "at most", "More is cut to this.", "It cannot be below the other figures.", empty="no limit")
    fields.row(visit, [*boxes, most], prefix)
