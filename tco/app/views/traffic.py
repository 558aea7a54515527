"""The demand: its week, its bursts and its lengths, or a trace. Nothing is simulated here."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import streamlit as st

from tco.app import fields, parts, session
from tco.app.fields import Field
from tco.app.visit import Visit
from tco.files.uploads import Upload
from tco.report import charts
from tco.scenario.changes import stated
from tco.scenario.traffic import BurstPreset, LengthSpread, ProfileName
from tco.traffic.demand import Demand
from tco.traffic.describe import describe_traffic
from tco.traffic.presets import weekly_profile
from tco.units import SECONDS_PER_DAY
from tco.wording import counted, figure

_PLACE = "traffic"
_OWN = "your own"
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_BURSTS = (
    Field("cv", "Variation of gaps", "Between arrivals. 1 is Poisson; more is clumpier."),
    Field("sigma", "Size of swings", "Of the log of the rate. 0.25 is about 25% up or down."),
    Field("tau_s", "Length of swings, s", "About how long a swing lasts."),
)
_CACHED = Field("traffic.cached_prompt_share", "Prompt cached, %", "The part served from a prefix cache.", "percent")


def show(visit: Visit) -> None:
    scenario = visit.study.scenario
    demand = Demand(scenario.traffic, scenario.seed, scenario.replications, visit.study.log, scenario.job)
    if scenario.job:
        parts.title("Traffic", "A job runs flat out, so it has lengths but no week.")
        _lengths(visit, demand)
        return
    parts.title("Traffic", "Set the volume in the sidebar, and its shape here.")
    with session.guarded():
        parts.chart(charts.demand_chart(demand))
        parts.say(
            f"{counted(demand.mean_rps * SECONDS_PER_DAY, 'request')} a day: {figure(demand.mean_rps)} a second on "
            f"average, and {figure(demand.busy_hour_rps)} in the busy hour."
        )
    shape, lengths, trace = st.tabs(["Profile and bursts", "Lengths", "Trace"], key="traffic tab", on_change="rerun")
    with shape:
        _shape(visit, demand)
    if lengths.open:
        with lengths:
            _lengths(visit, demand)
    with trace:
        _trace(visit)
    parts.warnings(demand.notices)


def _shape(visit: Visit, demand: Demand) -> None:
    if demand.trace:
        parts.note("The trace has its own hours and bursts.")
        return
    presets, hours = st.columns([2, 3], gap="large")
    with presets:
        if demand.log is None:
            own = np.round(weekly_profile(demand.traffic.profile), 2).tolist()
            _preset(visit, "profile", "Profile", get_args(ProfileName), own, "chat and coding are Azure's own weeks.")
        own_bursts = {key: round(value, 3) for key, value in demand.bursts.model_dump().items()}
        _preset(
            visit, "burstiness", "Bursts", get_args(BurstPreset), own_bursts, "none is Poisson: too kind, as a rule."
        )
        if not isinstance(demand.traffic.burstiness, str):
            fields.row(_BURSTS, _PLACE, "traffic.burstiness.", columns=2)
    if demand.log is None:
        with hours:
            _hours(visit)


def _preset(visit: Visit, key: str, label: str, presets: tuple[str, ...], own: object, help: str) -> None:
    """Choosing one's own starts from the preset's numbers."""

    def change() -> None:
        visit.edit({f"traffic.{key}": own if st.session_state[key] == _OWN else st.session_state[key]})
        fields.forget(f"traffic.{key}")
        session.notes("editors")[key] = session.notes("editors").get(key, 0) + 1

    value = visit.value(f"traffic.{key}")
    st.session_state[key] = value if isinstance(value, str) else _OWN
    st.radio(label, [*presets, _OWN], key=key, horizontal=True, help=help, on_change=session.action(key, change))
    session.outcome(key)


def _hours(visit: Visit) -> None:
    profile = visit.scenario.traffic.profile
    week = np.round(weekly_profile(profile), 2) if isinstance(profile, str) else np.resize(profile, 168)
    days = week.reshape(7, 24)
    are_alike = (days[:5] == days[0]).all() and (days[5:] == days[5]).all()
    columns = {"Weekday": [0, 1, 2, 3, 4], "Weekend": [5, 6]} if are_alike else {d: [i] for i, d in enumerate(_DAYS)}
    key = f"hours {visit.openings} {session.notes('editors').get('profile', 0)} {len(columns)}"

    def change() -> None:
        for hour, cells in st.session_state[key]["edited_rows"].items():
            for column, value in cells.items():
                days[columns[column], int(hour)] = np.nan if value is None else value
        visit.edit({"traffic.profile": days.ravel().tolist()})

    table = pd.DataFrame({name: days[rows[0]] for name, rows in columns.items()}, [f"{h:02}:00" for h in range(24)])
    cell = st.column_config.NumberColumn(min_value=0, format="%.2f", required=True)
    st.caption("Each hour's relative load. Double-click a cell to change it.")
    st.data_editor(
        table,
        height=215,
        key=key,
        column_config=dict.fromkeys(columns, cell),
        on_change=session.action("hours", change),
    )
    session.outcome("hours")


def _lengths(visit: Visit, demand: Demand) -> None:
    if not visit.study.has_tokens:
        parts.note("The measurements have no tokens, so every request is the same work.")
        return
    boxes = [] if demand.trace else [*_side(visit, "input_tokens", "Prompt"), *_side(visit, "output_tokens", "Reply")]
    fields.row([*boxes, _CACHED], _PLACE, columns=5)
    parts.chart(charts.lengths_chart(demand))


def _side(visit: Visit, side: str, noun: str) -> list[Field]:
    key = f"traffic.{side}"
    lengths = visit.value(key)
    if isinstance(lengths, LengthSpread) and lengths.mean is None:
        share = "{}% are no longer than this."
        return [Field(f"{key}.p{p}", f"{noun} p{p}, tokens", share.format(p)) for p in lengths.quantiles]
    mean = Field(f"{key}.mean", f"{noun} mean, tokens", "Emptied, it is what was measured.", clears=key)
    p95 = Field(f"{key}.p95", f"{noun} p95, tokens", "One in twenty is longer: at most 3.86 times the mean.")
    return [mean, replace(p95, empty="all the same")]


def _trace(visit: Visit) -> None:
    def take(uploads: list[Upload]) -> str:
        with visit.saved_file(uploads[0]) as path:
            before = visit.stated("traffic")
            visit.edit({"traffic.trace": path, "traffic.events": None, "traffic.duration_s": None})
        visit.set_aside.setdefault("traffic", before if "trace" not in before else {})
        return f"The traffic is now that of {uploads[0].name}."

    def stop(fits_presets: bool) -> None:
        table = visit.set_aside.get("traffic", {})
        if fits_presets and (path := visit.scenario.traffic.trace):
            table = stated(describe_traffic(path).traffic)
            table["requests_per_day"] *= visit.scenario.traffic.trace_scale
            table = {key: value for key, value in visit.stated("traffic").items() if "trace" not in key} | table
        visit.edit({"traffic": table})
        visit.set_aside.pop("traffic", None)

    if trace := visit.scenario.traffic.trace:
        parts.say(f"Replaying {trace.name}.")
        with st.container(horizontal=True):
            st.button("Stop using it", on_click=session.action("trace", lambda: stop(False)))
            st.button(
                "Turn it into a profile",
                on_click=session.action("trace", lambda: stop(True)),
                help="Fits a volume, a profile, bursts and lengths to it, which you can then edit.",
            )
    fields.uploader(
        "A log with a time and two token counts for each request, or a series of rates",
        "trace",
        take,
        "CSV, JSON lines, a workbook or a Prometheus query's result. A large one may be zipped.",
    )


if __name__ == "__main__":
    show(session.current())
