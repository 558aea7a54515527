"""The inputs that a meeting argues over, beside every page: volume, SLO and prices, then the rest folded away."""

from dataclasses import replace
from functools import partial

import streamlit as st

from tco.app import controls, fields, parts, prices, workloads
from tco.app.fields import Field
from tco.app.visit import Visit
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY

_PLACE = "side"
_VOLUME = Field(
    "traffic.requests_per_day",
    "Requests a day",
    "The mean over the week. 2M is two million.",
    empty=f"{DEFAULT_REQUESTS_PER_DAY:,.0f} is assumed",
    shows_default=False,
)
_RATE = Field("traffic.rate_rps", "Requests a second", "The mean over the week.")
_SCALE = Field("traffic.trace_scale", "Trace's volume, times", "10 plans for ten times the traffic in the trace.")
_JOB = (
    Field("job.requests", "Requests", "In one run of the job.", rule="A job needs its requests."),
    Field("job.deadline_hours", "Deadline, h", "In which one run must finish.", rule="A job needs a deadline."),
    Field("job.runs_per_month", "Runs a month", "How often the job runs."),
)
_TTFT = Field("slo.ttft_ms", "TTFT, ms", "The longest wait for the first token.", empty="no limit")
_TPOT = Field("slo.tpot_ms", "TPOT, ms", "The longest time per output token. 50 is 20 a second.", empty="no limit")
_E2E = Field("slo.e2e_ms", "Total, ms", "The longest time for a whole request.", empty="no limit")
_WHOLE = replace(_E2E, clears=(_TTFT.key, _TPOT.key), displaces=(_TTFT.key, _TPOT.key))
"""The only limit on work without tokens."""
_ATTAINMENT = Field(
    "slo.attainment", "Met by, %", "The share that must meet every limit, overall and in the busy hour.", "percent"
)
_BARS = ("quality.minimum", "quality.maximum", "quality.baseline", "quality.share_of_baseline")
_QUALITY = (
    Field("quality.metric", "Metric", "What the scores measure, such as gsm8k.", "text"),
    *(
        Field(key, label, help, "score", "no gate", displaces=[*_BARS, "quality.lower_is_better"])
        for key, label, help in (
            ("quality.minimum", "Lowest score that passes", "In the scores' own scale. Below it, nothing is useful."),
            ("quality.maximum", "Or the highest", "Where lower is better, as for an error rate."),
        )
    ),
)
_SHARE = Field(
    "quality.share_of_baseline",
    "Share of the baseline's score, %",
    "What a score must reach.",
    "percent",
    clears=["quality.baseline"],
)
_SITE = (
    Field("site.electricity_per_kwh", "Electricity, {currency} a kWh", "For owned servers.", empty="left out"),
    Field("site.pue", "PUE", "The site's power over the servers' own. 1.5 is typical."),
    Field("site.max_kw", "Power limit, kW", "For owned servers, with PUE.", empty="no limit"),
    Field("site.co2_kg_per_kwh", "CO2, kg a kWh", "Of the site's electricity.", empty="left out"),
    Field("currency", "Currency", "A label: nothing is converted.", "text"),
)
_CLIENT = (
    Field("client.overhead_ms", "Overhead, ms", "Network and retrieval, added to TTFT and the total time."),
    Field("client.timeout_s", "Timeout, s", "For one whole attempt.", empty="waits for ever"),
    Field("client.retries", "Retries", "After a timeout or a rejection."),
    Field("client.backoff_s", "Backoff, s", "The wait before the first retry. It doubles each time."),
)
_RUN = (
    Field("name", "Title", "Heads the reports.", "text"),
    Field("cautious", "Size cautiously", "Size each fleet at the cautious end of its fit's range.", "flag"),
    Field("seed", "Seed", "Of the random traffic."),
    Field("replications", "Replications", "Simulated weeks for each fleet."),
)


def show(visit: Visit) -> None:
    scenario = visit.plan.scenario
    _history(visit)
    with st.container():
        prefix = workloads.pick(visit, _PLACE)
        _demand(visit, prefix)
    parts.heading("Prices")
    with st.container():
        prices.headline_prices(visit, _PLACE)
    groups = {
        "Quality gate": (*_QUALITY, *([_SHARE] if scenario.quality.baseline else [])),
        "Site and currency": _SITE,
        "Client": _CLIENT,
        "Title and simulation": _RUN,
    }
    for title, group in groups.items():
        with st.expander(title):
            fields.row(visit, group, prefix if group is _CLIENT else "", 1, _PLACE)
    parts.note("Every change is saved on this server, under this page's address. Start has the limits, and deletes it.")


def _history(visit: Visit) -> None:
    history = visit.plan.history

    def step(by: int) -> str | None:
        before = visit.plan.revision
        visit.plan.step(by)
        if (after := visit.plan.revision) is before:
            return None
        return f"Undone: {before.change}." if by < 0 else f"Done again: {after.change}."

    with st.container(horizontal=True):
        for label, by in (("Undo", -1), ("Redo", 1)):
            is_at_end = not 0 <= history.at + by < len(history.revisions)
            controls.button(visit, label, partial(step, by), repeats=True, disabled=is_at_end, width="stretch")


def _demand(visit: Visit, prefix: str) -> None:
    plan = visit.plan
    if plan.value(f"{prefix}job"):
        fields.row(visit, _JOB, prefix, 2, _PLACE)
        return
    traffic = plan.value(f"{prefix}traffic")
    fields.row(visit, [_SCALE if traffic.trace else _RATE if traffic.rate_rps else _VOLUME], prefix, 1, _PLACE)
    parts.heading("Latency target (SLO)")
    limits = (_TTFT, _TPOT, _E2E) if plan.study.has_tokens else (_WHOLE,)
    fields.row(visit, (*limits, _ATTAINMENT), prefix, 2, _PLACE)
