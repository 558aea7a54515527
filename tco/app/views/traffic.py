"""The demand: its week, its bursts and its lengths, or a trace. Nothing is simulated here."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
import streamlit as st

from tco.app import controls, edits, fields, parts, requests, session, uploading, workloads
from tco.app.fields import Field
from tco.app.plan import Plan, workload_prefixes
from tco.app.visit import Control, Visit
from tco.arrays import Floats
from tco.errors import InputError
from tco.report import charts
from tco.report.wording import counted, figure
from tco.scenario.traffic import BurstPreset, ProfileName
from tco.traffic.demand import Demand
from tco.traffic.presets import weekly_profile
from tco.traffic.readers.options import TraceQuestionError
from tco.units import HOURS_PER_WEEK, SECONDS_PER_DAY

_OWN = "your own"
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_PROFILE = Field(
    "traffic.profile",
    "Profile",
    "chat and coding are Azure's own weeks.",
    options=get_args(ProfileName),
    displaces=["traffic.log_span_s"],
)
_BURSTS = (
    Field("traffic.burstiness.cv", "Variation of gaps", "Between arrivals. 1 is Poisson; more is clumpier."),
    Field("traffic.burstiness.sigma", "Size of swings", "Of the log of the rate. 0.25 is about 25% up or down."),
    Field("traffic.burstiness.tau_s", "Length of swings, s", "About how long a swing lasts."),
)
_PERIOD = Field("traffic.duration_s", "Period, s", "What is simulated, from Monday at 00:00.", empty="a week")


@dataclass(frozen=True)
class _Headers(Field):
    def read(self, entry: Any, plan: Plan) -> Any:
        return tuple(each.strip() for each in entry.split(" + ")) if entry.strip() else None

    def shown(self, value: Any) -> str:
        return " + ".join(value or ())

    def reason(self, error: Exception) -> str:
        return error.__cause__.problem if isinstance(error.__cause__, TraceQuestionError) else super().reason(error)


def _headers(**labels: str) -> list[Field]:
    about = "The header of its column, or none. Join several with + to add them up."
    return [_Headers(f"traffic.trace_columns.{key}", label, about, "text", "as found") for key, label in labels.items()]


_OF_REQUESTS = (
    *_headers(time="Time", input_tokens="Prompt tokens", output_tokens="Reply tokens", cached_tokens="Cached tokens"),
    *_headers(conversation="Conversation", hash_ids="Block ids"),
    Field(
        "traffic.trace_block_tokens", "Block size, tokens", "What one of its block ids stands for.", empty="as found"
    ),
)
_OF_A_SERIES = (
    *_headers(requests="Requests in", input_token_rate="Prompt token rate", output_token_rate="Reply token rate"),
    Field("traffic.trace_unit", "Unit", "Of the requests.", "choice", "as found", options=list(uploading.UNITS)),
)


def show(visit: Visit) -> None:
    parts.title("Traffic", "Set the volume in the sidebar, and its shape here.")
    with st.container():
        prefix = workloads.roster(visit)
    demand = visit.plan.study.workloads[workload_prefixes(visit.plan.scenario).index(prefix)].demand
    if demand.job:
        parts.note("A job takes what room there is, so it has lengths but no week.")
        requests.lengths(visit, prefix, demand)
        return
    with st.container(), session.guarded():
        parts.chart(parts.drawn(charts.demand_chart, demand))
        parts.say(
            f"{counted(demand.mean_rps * SECONDS_PER_DAY, 'request')} a day: {figure(demand.mean_rps)} a second on "
            f"average, and {figure(demand.busy_hour_rps)} in the busy hour."
        )
    sections = {
        "Profile and bursts": _shape,
        "Lengths": requests.lengths,
        "Prefixes and conversations": requests.structure,
        "Trace": _trace,
    }
    for tab, section in controls.tabs("traffic", sections):
        with tab, session.guarded():
            section(visit, prefix, demand)
    parts.warnings(demand.notices)


def _shape(visit: Visit, prefix: str, demand: Demand) -> None:
    if demand.trace:
        parts.note("The trace has its own hours and bursts.")
        return
    presets, hours = st.columns(2, gap="medium")
    with presets:
        if demand.log is None:
            own = np.round(weekly_profile(demand.traffic.profile), 2).tolist()
            _preset(visit, prefix, _PROFILE, own)
        own_bursts = {key: round(value, 3) for key, value in demand.bursts.model_dump().items()}
        about = "none is Poisson: too kind, as a rule."
        _preset(visit, prefix, Field("traffic.burstiness", "Bursts", about, options=get_args(BurstPreset)), own_bursts)
        bursts = () if isinstance(demand.traffic.burstiness, str) else _BURSTS
        fields.row(visit, (*bursts, *[_PERIOD] * (demand.log is None)), prefix, 2)
    if demand.log is None:
        with hours:
            _hours(visit, prefix)


def _preset(visit: Visit, prefix: str, spec: Field, own: object) -> None:
    """Choosing one's own starts from the preset's numbers."""
    owner, value = visit.plan.owner_of(prefix), visit.plan.value(prefix + spec.key)

    def take(chosen: str) -> None:
        changes = {spec.key: own} if chosen == _OWN else {spec.key: chosen, **dict.fromkeys(spec.displaces)}
        visit.plan.edit({visit.prefix(owner) + key: each for key, each in changes.items()}, spec.label)

    chosen = value if isinstance(value, str) else _OWN
    controls.choice(visit, (owner, spec.key), spec.label, [*spec.options, _OWN], chosen, take, "row", help=spec.help)


def _days_of(plan: Plan, prefix: str) -> Floats:
    profile = plan.value(f"{prefix}traffic.profile")
    week = np.resize(profile, HOURS_PER_WEEK) if isinstance(profile, tuple) else weekly_profile(profile).round(2)
    return np.array(week, float).reshape(7, 24)


def _columns_of(days: Floats) -> dict[str, list[int]]:
    are_alike = (days[:5] == days[0]).all() and (days[5:] == days[5]).all()
    return {"Weekday": [0, 1, 2, 3, 4], "Weekend": [5, 6]} if are_alike else {day: [i] for i, day in enumerate(_DAYS)}


def _edited(control: Control) -> Floats:
    """The editor reports every cell that was changed since it was first drawn."""
    days = np.array(control.first["days"])
    columns = _columns_of(days)
    for hour, cells in control.seen["edited_rows"].items():
        for column in cells.keys() & columns.keys():
            days[columns[column], int(hour)] = np.nan if cells[column] is None else cells[column]
    return days


def _hours(visit: Visit, prefix: str) -> None:
    plan, owner, days = visit.plan, visit.plan.owner_of(prefix), _days_of(visit.plan, prefix)

    def take(state: dict[str, Any]) -> None:
        if not state["edited_rows"]:
            return
        if not ((week := _edited(control)) >= 0).all() or not week.any():
            raise InputError("That hour is not changed: each needs a number from 0 up, and one at least above 0.")
        plan.edit({f"{visit.prefix(owner)}traffic.profile": week.ravel().tolist()}, "An hour of the profile")

    unedited = {"days": days.tolist(), "edited_rows": {}}
    control = visit.control((owner, "hours"), unedited, take, lambda each: np.array_equal(_edited(each), days))
    first = np.array(control.first["days"])
    loads = {name: first[rows[0]] for name, rows in _columns_of(first).items()}
    parts.note("Each hour's relative load. Double-click a cell to change it.")
    st.data_editor(
        pd.DataFrame({"Hour": [f"{hour:02}:00" for hour in range(24)], **loads}),
        height=215,
        hide_index=True,
        disabled=["Hour"],
        column_config=dict.fromkeys(loads, st.column_config.NumberColumn(min_value=0, format="%.2f", required=True)),
        **controls.reporting(visit, control),
    )


def _trace(visit: Visit, prefix: str, demand: Demand) -> None:
    plan, owner = visit.plan, visit.plan.owner_of(prefix)
    uploading.trace(visit, prefix)
    if trace := demand.traffic.trace:
        parts.say(f"Replaying {trace.name}.")
        with st.container(horizontal=True):
            controls.button(visit, "Stop using it", lambda: edits.drop_trace(plan, visit.prefix(owner)), about=trace)
            controls.button(
                visit,
                "Turn it into a profile",
                lambda: edits.fit_profile(plan, visit.prefix(owner)),
                about=trace,
                help="Fits a volume, a profile, bursts and lengths to it, which you can then edit.",
            )
        parts.note("Where the log is read wrongly, say what it holds.")
        fields.row(visit, _OF_REQUESTS if demand.trace else _OF_A_SERIES, prefix, 3)
