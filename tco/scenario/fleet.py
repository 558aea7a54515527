"""How a candidate's replicas are run."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tco.scenario.fields import Count, Name, NonNegative, Positive, PositiveCount, Section

MAX_REPLICAS = 1_000_000
Routing = Literal["least_loaded", "round_robin", "random", "prefix"]


class Autoscale(Section):
    min: Count = 1
    max: Annotated[PositiveCount, Field(le=100_000)]
    initial: Count | None = None
    """Replicas serving when the period starts. Left out, it is what the first load asks for."""
    cold_start_s: NonNegative = 300.0
    target_in_flight: Positive | None = None
    """The target load: requests in flight for each replica. Left out, it is the cheapest that passes."""
    interval_s: Annotated[Positive, Field(ge=1)] = 30.0
    scale_down_delay_s: NonNegative = 300.0

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}). Lower min or raise max")
        if self.initial is not None and not self.min <= self.initial <= self.max:
            raise ValueError(
                f"initial ({self.initial}) is outside min to max ({self.min} to {self.max}). Move it within"
            )
        return self


class Failures(Section):
    """Per server: its replicas fail together."""

    mtbf_hours: Annotated[Positive, Field(ge=0.01)]
    repair_hours: Positive


class HostCache(Section):
    """A second tier of each replica's prefix cache, in the host's memory. It holds a copy of the first tier too."""

    tokens: Annotated[PositiveCount, Field(le=10**15)]
    load_tokens_per_s: Positive


class Fleet(Section):
    replicas: Annotated[PositiveCount, Field(le=MAX_REPLICAS)] | None = None
    spare: Annotated[Count, Field(le=10_000)] = 0
    max_in_flight: PositiveCount | None = None
    routing: Routing = "least_loaded"
    autoscale: Autoscale | None = None
    failures: Failures | None = None

    @model_validator(mode="after")
    def _is_fixed_or_scaled(self) -> Self:
        self.at_most_one_of("replicas", "autoscale")
        return self


class Hybrid(Section):
    """Two other candidates as pools: `short` and `long`, split by prompt length, or `primary` and its `overflow`."""

    short: Name | None = None
    long: Name | None = None
    split_input_tokens: PositiveCount | None = None
    primary: Name | None = None
    overflow: Name | None = None

    @property
    def pools(self) -> tuple[str, str]:
        return str(self.short or self.primary), str(self.long or self.overflow)

    @model_validator(mode="after")
    def _is_a_split_or_an_overflow(self) -> Self:
        stated = self.stated("short", "long", "split_input_tokens", "primary", "overflow")
        if stated not in (["short", "long", "split_input_tokens"], ["primary", "overflow"]):
            raise ValueError("give short, long and split_input_tokens, or else primary and overflow")
        if len(set(self.pools)) == 1:
            raise ValueError(f"both pools are {self.pools[0]!r}. Name two different candidates")
        return self
