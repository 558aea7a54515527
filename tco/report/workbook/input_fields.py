"""What each input is called, what it counts, and the values that it may take."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tco.comparison.results import Comparison
from tco.report.workbook import styles
from tco.report.workbook.styles import Style
from tco.scenario.candidate import Candidate
from tco.scenario.changes import stated

NO_PRICE, CHEAPEST = "no price", "cheapest"


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    unit: str
    """{} stands for the currency."""
    style: Style = field(default_factory=lambda: styles.DECIMAL)
    least: float = 0
    most: float | None = None
    unstated: float | str = 0.0
    """Its value where the scenario has none. The cell may hold this text in place of a number."""

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]


ELECTRICITY = Field("site.electricity_per_kwh", "Electricity price", "{} a kWh", styles.PRECISE)
PUE = Field("site.pue", "Power usage effectiveness (PUE)", "site kWh for each server kWh", least=1)
CO2 = Field("site.co2_kg_per_kwh", "Carbon intensity", "kg of CO2 a kWh", styles.PRECISE)
DISCOUNT_RATE = Field("finance.discount_rate", "Discount rate", "a year", styles.FINE_SHARE, most=1)
RENTAL_FALL = Field(
    "finance.rental_fall_per_year", "Fall in rental and API prices", "a year", styles.FINE_SHARE, most=0.999
)
CONTRACT = Field("finance.contract_months", "Rental contract", "months at one price", styles.COUNT, least=1)

_RENT = (
    Field("rent.hourly", "Rental rate", "{} a replica-hour", styles.PRECISE, unstated=NO_PRICE),
    Field("rent.extras_per_month", "Rental extras", "{} a replica-month"),
)
_RESERVED = (
    Field("rent.reserved_hourly", "Reserved rate", "{} a replica-hour", styles.PRECISE),
    Field("rent.reserved_replicas", "Reserved replicas", f'replicas, or "{CHEAPEST}"', styles.COUNT, unstated=CHEAPEST),
)
_OWN = (
    Field("own.price", "Server price", "{} a server"),
    Field("own.life_years", "Server life (depreciation period)", "years", styles.GENERAL, least=0.001),
    Field("own.residual", "Resale value at the end of its life", "{} a server"),
    Field("own.cost_of_capital", "Cost of capital", "a year; 0 is straight-line", styles.FINE_SHARE, most=1),
    Field("own.support_per_year", "Support", "of the price, a year", styles.FINE_SHARE, most=1),
    Field("own.rack_per_month", "Rack space", "{} a server-month"),
    Field("own.network_per_month", "Network", "{} a server-month"),
)
_API = (
    Field("api.input_per_m", "API input price", "{} a million tokens", styles.PRECISE),
    Field("api.output_per_m", "API output price", "{} a million tokens", styles.PRECISE),
)
_CACHED = Field("api.cached_input_per_m", "API cached input price", "{} a million tokens", styles.PRECISE)
_CACHE_WRITE = Field("api.cache_write_per_m", "API cache write price", "{} a million tokens", styles.PRECISE)
_SOFTWARE = Field("software_per_month", "Software", "{} a replica-month")
_OPERATIONS = Field("operations_per_month", "Operations", "{} a month, whole fleet")

_SIMULATED_UNITS = {
    **{"_ms": "ms", "_per_day": "requests a day", "_rps": "requests a second", "_s": "seconds", "_w": "watts a server"},
    **{"_hours": "hours", "_per_hour": "an hour", "_per_month": "a month", "_per_year": "share, a year"},
    **{
        "attainment": "share of requests",
        "_share": "share",
        "_server": "replicas",
        "_instance": "replicas",
        "replicas": "replicas",
    },
    **{".spare": "replicas", "autoscale.min": "replicas", "autoscale.max": "replicas", "_available": "servers"},
    **{"_in_flight": "requests a replica", ".max_batch": "requests a replica", ".max_context": "tokens"},
    **{".quality": "score", ".minimum": "score", ".maximum": "score", ".requests": "requests", ".retries": "attempts"},
    **{"_tokens": "tokens"},
}


def horizon(most_months: int) -> Field:
    unit = f"years, up to {most_months / 12:.3g}"
    return Field("finance.horizon_years", "Cash-flow horizon", unit, styles.GENERAL, 0.001, (most_months + 0.49) / 12)


def price_fields(candidate: Candidate) -> Iterator[Field]:
    """A candidate with no price is given a rental rate to fill in."""
    if candidate.api:
        yield from _API
        yield from [_CACHED] * (candidate.api.cached_input_per_m is not None)
        yield from [_CACHE_WRITE] * (candidate.api.cache_write_per_m is not None)
    elif candidate.own:
        yield from _OWN if candidate.own.price is not None else ()
    elif not candidate.hybrid:
        is_reserved = candidate.rent and candidate.rent.reserved_hourly is not None
        for each in (*_RENT, *(_RESERVED if is_reserved else ())):
            is_rate = each.key.endswith("hourly") and candidate.rent and candidate.rent.replicas_per_instance > 1
            yield replace(each, unit="{} an instance-hour") if is_rate else each
    yield from [_SOFTWARE] * bool(candidate.measurements)
    yield _OPERATIONS


def simulated_inputs(comparison: Comparison) -> Iterator[tuple[str, float | str, str]]:
    """The key, value and unit of everything in the scenario, and of the defaults that shape the traffic."""
    scenario = comparison.scenario
    tables = stated(scenario)
    for workload, own in zip(scenario.every_workload, tables.get("workload", [tables]), strict=True):
        if not workload.job:
            own["slo"] = own.get("slo", stated(workload.slo)) | {"attainment": workload.slo.attainment}
        if not (workload.job or workload.traffic.trace):
            own["traffic"] |= {key: stated(getattr(workload.traffic, key)) for key in ("profile", "burstiness")}
        for key in ["input_tokens"] * (not comparison.has_prompts) + ["output_tokens"] * (not comparison.has_tokens):
            own["traffic"].pop(key, None)
    tables["workload"] = {each.pop("name"): each for each in tables.get("workload", [])}
    tables["candidate"] = {each.pop("name"): each for each in tables["candidate"]}
    for each in tables["candidate"].values():
        for key in ("measurements", "caveats", "facts", "price_source", "priced_on"):
            each.pop(key, None)
    shown = ("workload", "traffic", "job", "slo", "client", "quality", "finance", "cautious", "candidate")
    spare_servers = [f"candidate.{each.name}.fleet.spare" for each in scenario.candidates if each.own]
    for key, value in _flat({name: tables[name] for name in shown if name in tables}):
        yield key, value, "servers" if key in spare_servers else _unit(key, value)


def _unit(key: str, value: float | str) -> str:
    if isinstance(value, str):
        return "text"
    if "input_tokens" in key or "output_tokens" in key:
        return "tokens"
    return next((unit for ending, unit in _SIMULATED_UNITS.items() if key.endswith(ending)), "a plain number")


def _flat(value: object, key: str = "") -> Iterator[tuple[str, float | str]]:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(item, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        yield key, ", ".join(map(str, value))
    else:
        yield (
            key,
            str(value).lower() if isinstance(value, bool) else value if isinstance(value, int | float) else str(value),
        )
