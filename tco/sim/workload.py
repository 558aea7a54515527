"""What a fleet is asked to serve."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from tco.arrays import Flags, Floats, Tokens
from tco.scenario.targets import LIMITS, Client, Slo
from tco.scenario.traffic import Prefixes, Traffic
from tco.traffic.demand import Demand
from tco.traffic.lengths import LengthMix


@lru_cache(maxsize=16)
def steady_demand(cached_prompt_share: float = 0.0) -> Demand:
    """Stands in where only one replica's figures are asked for, which depend on no volume."""
    return Demand(Traffic(rate_rps=1, cached_prompt_share=cached_prompt_share), seed=0, replications=1)


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Traffic, with the SLO that it is held to and the client that sends it. A scenario has one or more."""

    demand: Demand = steady_demand()  # noqa: RUF009
    slo: Slo
    client: Client = Client()  # noqa: RUF009
    name: str = ""
    priority: int = 0
    """Lower goes first."""
    in_flight: int = 0
    """For a job that shares a fleet: the requests that it keeps open, over all replicas."""
    prompt_tokens: tuple[float, float] = (0, math.inf)
    """Only the demand's prompts above the first length and up to the second: what one side of a split receives."""

    @cached_property
    def fraction(self) -> float:
        """Of the demand's requests."""
        return float(self.takes(self.demand.lengths.input_tokens).mean())

    @cached_property
    def lengths(self) -> LengthMix:
        """Of its requests or, when it has none, of the demand's."""
        whole = self.demand.lengths
        return whole if self.fraction in (0, 1) else whole.where(self.takes(whole.input_tokens))

    @property
    def cached_prompt_share(self) -> float:
        return self.demand.traffic.cached_prompt_share

    @property
    def busy_hour_rps(self) -> float:
        return self.demand.busy_hour_rps * self.fraction

    @property
    def requests_per_period(self) -> float:
        return float(self.demand.expected.requests[-1]) * self.fraction

    @property
    def limits_s(self) -> Floats:
        """[tier, metric]"""
        return np.array([[(getattr(tier, limit) or math.inf) / 1000 for limit in LIMITS] for tier in self.slo.tiers])

    @property
    def targets(self) -> Floats:
        """The attainment that each tier must reach."""
        return np.array([tier.attainment for tier in self.slo.tiers])

    @cached_property
    def steady(self) -> "Workload":
        """Without its volume and its name, so that one replica's figures are worked out once for all volumes."""
        demand = steady_demand(self.cached_prompt_share)
        if prefixes := self.demand.traffic.prefixes:
            one = Prefixes(count=1, tokens=prefixes.tokens)
            demand = Demand(Traffic(rate_rps=1, input_tokens=one.tokens, output_tokens=1, prefixes=one), 0, 1)
        elif self.demand.prefix_tree:
            demand = Demand(Traffic(), 0, 1, self.demand.log)
        return Workload(demand=demand, slo=self.slo, client=self.client)

    def takes(self, input_tokens: Tokens) -> Flags:
        return (input_tokens > self.prompt_tokens[0]) & (input_tokens <= self.prompt_tokens[1])

    def split_at(self, input_tokens: int) -> tuple["Workload", "Workload"]:
        """Its short prompts, and its long ones."""
        return replace(self, prompt_tokens=(0, input_tokens)), replace(self, prompt_tokens=(input_tokens, math.inf))
