"""One way to serve the traffic."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from tco.scenario.facts import Facts
from tco.scenario.fields import FilePath, Name, NonNegative, Number, PositiveCount, Section, shape_of
from tco.scenario.fleet import Fleet, HostCache, Hybrid
from tco.scenario.measurements import Columns, MeasurementField, as_measurements
from tco.scenario.prices import Api, Own, Power, Rent


class ScoreFile(Section):
    """A score to read from an evaluation's output. The other keys pick one when the file holds several."""

    file: FilePath
    task: str | None = None
    metric: str | None = None
    filter: str | None = None


Quality = Annotated[
    Annotated[Number, Tag("<value>")] | Annotated[ScoreFile, Tag("<table>")],
    Discriminator(
        shape_of,
        custom_error_type="quality",
        custom_error_message='should be a score or a table such as { file = "results.json" }',
    ),
]


class Candidate(Section):
    name: Name
    measurements: tuple[MeasurementField, ...] = ()
    columns: Columns | None = None
    curve: Name | None = None
    """Which curve, when the measurements hold several."""
    model: str | None = None
    hardware: str | None = None
    device: Literal["cpu", "gpu", "tpu", "npu"] | None = None
    devices: PositiveCount | None = None
    precision: str | None = None
    host_cores: PositiveCount | None = None
    quality: Quality | None = None
    max_batch: Annotated[PositiveCount, Field(le=65_536)] | None = None
    max_context: PositiveCount | None = None
    kv_cache_tokens: PositiveCount | None = None
    token_budget: Annotated[PositiveCount, Field(le=1_048_576)] | None = None
    prefix_cache: Annotated[bool, Field(strict=True)] = True
    host_cache: HostCache | None = None
    rent: Rent | None = None
    own: Own | None = None
    api: Api | None = None
    price_source: str | None = None
    """Where the price comes from, such as a quote and its date. It is shown wherever the price is."""
    priced_on: date | None = None
    power: Power | None = None
    software_per_month: NonNegative | None = None
    operations_per_month: NonNegative | None = None
    fleet: Fleet = Fleet()
    hybrid: Hybrid | None = None
    pool_only: bool = False
    """Serves only as a pool of a hybrid, and is not ranked by itself."""
    facts: Facts = Facts()
    caveats: str | None = None

    @property
    def has_price(self) -> bool:
        return bool(self.stated("rent", "own", "api"))

    @field_validator("measurements", mode="before")
    @classmethod
    def _are_paths_and_tables(cls, measurements: Any) -> Any:
        return as_measurements(measurements)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.at_most_one_of("rent", "own", "api", "hybrid")
        if kind := self.stated("api", "hybrid"):
            for key in (
                "measurements",
                "fleet",
                "power",
                "max_batch",
                "kv_cache_tokens",
                "software_per_month",
                "prefix_cache",
                "host_cache",
            ):
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise ValueError(f"{kind[0]} and {key} contradict each other: it has no replicas. Remove {key}")
        elif not self.measurements:
            raise ValueError('measurements is missing. Add measurements = ["results.csv"], or api or hybrid')
        if self.host_cache and not self.prefix_cache:
            raise ValueError("host_cache and prefix_cache = false contradict each other. Keep one of them")
        return self

    @model_validator(mode="after")
    def _fits_the_servers_at_hand(self) -> Self:
        if self.own is None or self.own.servers_available is None:
            return self
        fleet = self.fleet
        serving = fleet.replicas or (fleet.autoscale.min if fleet.autoscale else 0) or 1
        if (servers := -(-serving // self.own.replicas_per_server) + fleet.spare) > self.own.servers_available:
            raise ValueError(
                f"fleet takes {servers} servers with its spares, and own.servers_available is "
                f"{self.own.servers_available}. Make the fleet smaller, or raise servers_available"
            )
        return self
