"""What things cost: renting, owning, calling an API, the site, and the years ahead."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tco.scenario.fields import Count, FilePath, Name, NonNegative, Positive, PositiveCount, Section, Share, Target

Money = Annotated[NonNegative, Field(le=1e15)]


class Rent(Section):
    """Instances are rented whole, and the hourly rates are an instance's. They include energy."""

    hourly: Money = 0.0
    instance: Name | None = None
    """Its price comes from the catalog, unless `hourly` is stated."""
    replicas_per_instance: PositiveCount = 1
    extras_per_month: Money = 0.0
    reserved_hourly: Money | None = None
    reserved_replicas: Count | None = None
    """The committed base, paid for every hour. Left out, it is the cheapest split."""
    preemptions_per_hour: Annotated[NonNegative, Field(le=100)] = 0.0
    """Spot capacity: how often one replica is taken away."""
    replacement_s: Positive = 300.0

    @model_validator(mode="after")
    def _has_its_prices(self) -> Self:
        if self.instance is None and "hourly" not in self.model_fields_set:
            raise ValueError('hourly is missing. Give the rate, or an instance such as "aws/p5.4xlarge"')
        if (self.reserved_replicas or 0) % self.replicas_per_instance:
            raise ValueError("instances are reserved whole. Make reserved_replicas a multiple of replicas_per_instance")
        if self.reserved_replicas is not None and self.reserved_hourly is None:
            raise ValueError("reserved_replicas needs reserved_hourly. Add the committed rate")
        return self


class Own(Section):
    """Per server. Servers are bought whole."""

    price: Money | None = None
    replicas_per_server: PositiveCount = 1
    life_years: Annotated[Positive, Field(ge=0.05, le=50)] = 5.0
    residual: Money = 0.0
    cost_of_capital: Share = 0.0
    support_per_year: Share = 0.0
    rack_per_month: Money = 0.0
    network_per_month: Money = 0.0
    sunk: bool = False
    servers_available: PositiveCount | None = None
    lead_time_months: Annotated[Count, Field(le=60)] = 0
    """From the order, when a server is paid for, to the month in which it serves."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.price is None and not self.sunk:
            raise ValueError("price is missing. Give the server's price, or sunk = true if it is already paid for")
        if self.price is not None and self.residual > self.price:
            raise ValueError(f"residual ({self.residual:g}) is above price ({self.price:g}). Give the resale value")
        if self.servers_available is not None and not self.sunk:
            raise ValueError("servers_available counts servers already owned. Add sunk = true, or remove it")
        if self.lead_time_months and self.sunk:
            raise ValueError("servers already owned have no lead time. Remove lead_time_months, or sunk")
        return self


class Api(Section):
    model: Name | None = None
    """As PROVIDER/MODEL. Its prices come from the catalog, unless they are stated."""
    input_per_m: Money = 0.0
    output_per_m: Money = 0.0
    """Work without replies needs none."""
    cached_input_per_m: Money | None = None
    cache_write_per_m: Money | None = None
    """While its cache is in use, the price of the prompt tokens that were not found in it."""
    cached_share: Share | None = None
    """Of the prompt tokens, those found in its cache. Left out, all that repeat an earlier prompt."""
    attainment: Target = 1.0

    @model_validator(mode="after")
    def _has_its_prices(self) -> Self:
        if self.model is None and "input_per_m" not in self.model_fields_set:
            raise ValueError('input_per_m is missing. Give the price, or a model such as "groq/llama-3.1-8b"')
        return self


class Power(Section):
    """Per server. What is left out comes from the curve, or from the log in `file`."""

    idle_w: NonNegative | None = None
    loaded_w: Positive | None = None
    scope: Literal["wall", "device", "tdp"] | None = None
    file: FilePath | None = None

    @model_validator(mode="after")
    def _idles_below_load(self) -> Self:
        if self.idle_w is not None and self.loaded_w is not None and self.idle_w > self.loaded_w:
            raise ValueError(f"idle_w ({self.idle_w:g}) is above loaded_w ({self.loaded_w:g}). Are they swapped?")
        return self


class Site(Section):
    electricity_per_kwh: Money | None = None
    pue: Annotated[Positive, Field(ge=1)] = 1.0
    co2_kg_per_kwh: NonNegative | None = None
    max_kw: Positive | None = None
    """What a candidate's owned servers may draw together at full load, with PUE."""


MOST_GROWTH_PER_YEAR = 20


class Finance(Section):
    horizon_years: Annotated[Positive, Field(le=20)] = 3.0
    discount_rate: Share = 0.0
    growth_per_year: Annotated[float, Field(strict=True, gt=-1, le=MOST_GROWTH_PER_YEAR)] = 0.0
    seasons: Annotated[tuple[Positive, ...], Field(min_length=12, max_length=12)] | None = None
    rental_fall_per_year: Annotated[Share, Field(lt=1)] = 0.0
    contract_months: PositiveCount = 1
