"""The boxes for what a candidate costs: rented, owned or called as an API."""

from dataclasses import replace
from statistics import fmean

import streamlit as st

from tco.app import controls, fields, parts
from tco.app.fields import Field, Switch
from tco.app.visit import Visit
from tco.curves.model import Curve
from tco.files.uploads import Upload
from tco.report.wording import figure
from tco.scenario.candidate import Candidate

_MOST_SHOWN = 8
_NEEDS_RENT = "Give the Rent first."
_ITS_SOURCE = ("price_source", "priced_on")
"""A typed price is no longer the one that they speak of."""
_HOURLY = Field(
    "rent.hourly",
    "Rent, {currency} an hour",
    "For one instance, which holds one replica unless you say otherwise.",
    empty="no price",
    displaces=_ITS_SOURCE,
    clears=["rent"],
)
_LISTED_HOURLY = replace(_HOURLY, clears=())
_INSTANCE = Field(
    "rent.instance",
    "Or a listed instance",
    "Such as aws/g6.xlarge. Its price comes from the catalog.",
    "text",
    displaces=["rent.hourly", "rent.replicas_per_instance", *_ITS_SOURCE],
    rule="Give a Rent in its place.",
)
_RENT = (
    _INSTANCE,
    *(
        replace(each, rule=each.rule or _NEEDS_RENT)
        for each in (
            Field("rent.replicas_per_instance", "Replicas an instance", "Instances are rented whole."),
            Field("rent.extras_per_month", "Extras, {currency} a month", "Storage and traffic, for one replica."),
            Field(
                "rent.reserved_hourly",
                "Reserved, {currency} an hour",
                "A committed rate, paid for every hour.",
                empty="none",
                clears=["rent.reserved_replicas"],
            ),
            Field(
                "rent.reserved_replicas",
                "Reserved replicas",
                "The committed base.",
                empty="cheapest split",
                rule="Give the Rent and the Reserved rate first. Instances are reserved whole.",
            ),
            Field("rent.preemptions_per_hour", "Pre-emptions an hour", "Spot capacity: how often a replica is taken."),
            Field("rent.replacement_s", "Replacement, s", "How long a pre-empted replica takes to come back."),
        )
    ),
)
_NEEDS_PRICE = "Give the server's Price, or tick Already paid for."
_RESALE = f"{_NEEDS_PRICE} Resale cannot be above the Price."
_TO_HAND = f"{_NEEDS_PRICE} Servers to hand counts only those that are already paid for."
_OWN = tuple(
    replace(each, displaces=["rent", *_ITS_SOURCE * (each.key == "own.price")], rule=each.rule or _NEEDS_PRICE)
    for each in (
        Field("own.price", "Price, {currency} a server", "Servers are bought whole.", empty="no price", rule=_RESALE),
        Field("own.replicas_per_server", "Replicas a server", "8 for a one-GPU replica on an eight-GPU server."),
        Field("own.life_years", "Life, years", "Over which the price is recovered."),
        Field("own.residual", "Resale, {currency}", "A server's value at the end of its life.", rule=_RESALE),
        Field("own.cost_of_capital", "Cost of capital, %", "A year. 0 gives straight-line depreciation.", "percent"),
        Field("own.support_per_year", "Support, % a year", "As a share of the price.", "percent"),
        Field("own.rack_per_month", "Rack, {currency} a month", "For one server."),
        Field("own.network_per_month", "Network, {currency} a month", "For one server."),
        Field("own.lead_time_months", "Lead time, months", "From paying for a server until it serves."),
        Field("own.servers_available", "Servers to hand", "Of those already paid for.", empty="enough", rule=_TO_HAND),
        Field("own.sunk", "Already paid for", "Count only what this traffic adds.", "flag", rule=_TO_HAND),
    )
)
_WATTS = "Idle cannot be above Loaded."
_POWER = (
    Field("power.idle_w", "Idle, W a server", "With no request running.", empty="as measured", rule=_WATTS),
    Field("power.loaded_w", "Loaded, W a server", "While serving.", empty="as measured", rule=_WATTS),
    Field(
        "power.scope",
        "Watts are of the",
        "wall: the whole server. device: its accelerators alone. tdp: their rating.",
        "choice",
        options=("wall", "device", "tdp"),
        empty="not stated",
    ),
)
_NEEDS_RATES = "An API needs a price for Input, which may be 0, or a listed model."
_API = (
    Field(
        "api.input_per_m", "Input, {currency} a million", "For prompt tokens.", displaces=_ITS_SOURCE, rule=_NEEDS_RATES
    ),
    Field(
        "api.output_per_m",
        "Output, {currency} a million",
        "For reply tokens.",
        displaces=_ITS_SOURCE,
        rule=_NEEDS_RATES,
    ),
    Field("api.cached_input_per_m", "Cached, {currency} a million", "For cached prompt tokens.", empty="as input"),
    Field(
        "api.model",
        "Or a listed model",
        "As PROVIDER/MODEL. Its prices come from the catalog.",
        "text",
        displaces=["api.input_per_m", "api.output_per_m", "api.cached_input_per_m", *_ITS_SOURCE],
        rule="Give both prices in its place.",
    ),
    Field("api.cache_write_per_m", "Cache write, {currency} a million", "For tokens not found.", empty="as input"),
    Field("api.cached_share", "Found in its cache, %", "Of the prompt tokens.", "percent", "all that repeat"),
    Field("api.attainment", "Meets the SLO, %", "An assumption: an API's latency is not simulated.", "percent"),
)
_SOFTWARE = Field("software_per_month", "Software, {currency} a month", "Licences, for one replica.", empty="left out")
_OPERATIONS = Field("operations_per_month", "Operations, {currency} a month", "Staff, per fleet.", empty="left out")
_SOURCE = Field("price_source", "Source of the price", "Such as a quote and its date. The reports show it.", "text")
_HARDWARE = Switch(
    "Hardware",
    "To weigh one against the other, copy the candidate.",
    {"Rented": ["rent"], "Owned": ["own", "power"]},
    {"Owned": "It stays rented until it has a server's Price, or is Already paid for."},
)


def prefix_of(candidate: Candidate) -> str:
    return f"candidate.{candidate.name}."


def _hourly(visit: Visit, prefix: str) -> Field:
    return _LISTED_HOURLY if visit.plan.value(f"{prefix}rent.instance") else _HOURLY


def headline_prices(visit: Visit, place: str) -> None:
    """A box for each candidate that has a price of its own, and two for an API. Of many, one is picked."""
    currency = visit.plan.scenario.currency
    priced = {each.name: each for each in visit.plan.study.scenario.candidates if not each.hybrid}

    def headline(prefix: str) -> Field:
        return _OWN[0] if _HARDWARE.chosen(visit, prefix) == "Owned" else _hourly(visit, prefix)

    names = [controls.pick(visit, "priced", "Price of", list(priced))] if len(priced) > _MOST_SHOWN else priced
    for candidate in map(priced.__getitem__, names):
        prefix, shade = prefix_of(candidate), parts.shade(visit.plan.study, candidate.name)
        label = parts.as_label(candidate.name)
        if candidate.api:
            parts.name(candidate.name, shade, f"{currency} a million tokens in, and out")
            for column, spec in zip(st.columns(2), _API[:2], strict=True):
                with column:
                    named = f"{spec.name} price of {label}"
                    fields.widget(visit, spec, prefix, place, label=named, label_visibility="collapsed")
            fields.reasons(visit, _API[:2], prefix)
        else:
            spec = headline(prefix)
            replicas = candidate.rent.replicas_per_instance if candidate.rent else 1
            hour = "a replica-hour" if replicas == 1 else f"an hour, for {replicas} replicas"
            parts.name(candidate.name, shade, f"{currency} {'a server' if spec is _OWN[0] else hour}")
            fields.widget(visit, spec, prefix, place, headline, label=f"Price of {label}", label_visibility="collapsed")
            fields.reasons(visit, [spec], prefix)


def all_prices(visit: Visit, candidate: Candidate) -> None:
    prefix = prefix_of(candidate)
    if not candidate.measurements:
        fields.row(visit, (*(_API if candidate.api else ()), _OPERATIONS, _SOURCE), prefix, 3)
    elif _HARDWARE.draw(visit, prefix) == "Owned":
        fields.row(visit, (*_OWN, _SOFTWARE, _OPERATIONS, *_POWER, _SOURCE), prefix, 3)
        _power_log(visit, candidate)
    else:
        fields.row(visit, (_hourly(visit, prefix), *_RENT, _SOFTWARE, _OPERATIONS, _SOURCE), prefix, 3)


def _power_log(visit: Visit, candidate: Candidate) -> None:
    plan = visit.plan
    owner = plan.owner_of(prefix_of(candidate))

    def take(uploads: list[Upload]) -> str:
        with plan.saved_file(uploads[0]) as path:
            plan.edit({f"{visit.prefix(owner)}power.file": path}, f"Uploading {path.name}")
        return f"Read from {path.name}: {_watts(plan.study.curve_of.get(visit.name(owner)))} Typed watts go first."

    def stop() -> None:
        plan.edit({f"{visit.prefix(owner)}power.file": None}, "Dropping the power log")

    about = "Of nvidia-smi or a meter, during the runs."
    controls.uploader(visit, ("power", owner), "Or take the watts from a power log", take, about)
    watts = _watts(plan.study.curve_of.get(candidate.name))
    if candidate.power and candidate.power.file:
        parts.say(f"Read from {candidate.power.file.name}: {watts}")
        controls.button(visit, "Stop using the log", stop, about=owner)
    else:
        parts.note(f"In the measurements: {watts}")


def _watts(curve: Curve | None) -> str:
    points = [point for point in curve.points if point.power_w] if curve else []
    if not (curve and points):
        return "no watts."
    watts = [point.power_w or 0.0 for point in points]
    low, high = figure(min(watts)), figure(max(watts))
    loaded = f"{high} W" if low == high else f"{low} to {high} W, {figure(fmean(watts))} W on average,"
    idle = "no idle watts" if curve.idle_w is None else f"{figure(curve.idle_w)} W idle"
    return f"{loaded} under load and {idle}, for one replica ({points[0].power_scope or 'scope not stated'})."
