"""What a reconciliation finds. Money, requests and replica-hours are per month."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tco.analyses.reconcile.cloud_bill import MatchedBill
from tco.comparison.results import CandidateResult, Comparison
from tco.curves.observations import Observations
from tco.finding import Finding
from tco.scenario.model import Scenario

CAUSES = ("volume", "lengths", "cache", "efficiency", "price")


@dataclass(frozen=True, kw_only=True)
class Month:
    """As planned, or as it went."""

    monthly_cost: float
    requests: float
    input_tokens: float | None
    output_tokens: float | None
    """Means. None for work that has none."""
    cached_prompt_share: float | None
    replica_hours: float
    attainment: tuple[float, float] | None
    """The least and the most that it can be."""

    @property
    def cost_per_1k_requests(self) -> float:
        return 1e3 * self.monthly_cost / self.requests

    @property
    def cost_per_m_output_tokens(self) -> float | None:
        return 1e6 * self.monthly_cost / self.requests / self.output_tokens if self.output_tokens else None

    @property
    def cost_per_m_useful_tokens(self) -> tuple[float, float] | None:
        """Late replies are taken to be as long as the others."""
        cost = self.cost_per_m_output_tokens
        if cost is None or not self.attainment or not self.attainment[0]:
            return None
        return cost / self.attainment[1], cost / self.attainment[0]


@dataclass(frozen=True, kw_only=True)
class Load:
    """Windows of like load and lengths, with their mean latencies by metric."""

    hours: float
    requests: float
    replicas: int
    rate_rps: float
    input_tokens: float
    output_tokens: float
    observed_ms: Mapping[str, float]
    predicted_ms: Mapping[str, float]
    predicted_attainment: float


@dataclass(frozen=True, kw_only=True)
class LatencyCheck:
    metric: str
    observed_ms: float | None
    predicted_ms: float
    tolerance: float

    @property
    def error(self) -> float | None:
        return self.predicted_ms / self.observed_ms - 1 if self.observed_ms else None

    @property
    def holds(self) -> bool | None:
        return None if self.error is None else abs(math.log1p(self.error)) <= math.log1p(self.tolerance)


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """The model, on the traffic and the fleet that really ran."""

    loads: tuple[Load, ...]
    latencies: tuple[LatencyCheck, ...]
    attainment: float

    @property
    def fit_holds(self) -> bool | None:
        """None when no mean latency was observed."""
        verdicts = [each.holds for each in self.latencies if each.holds is not None]
        return all(verdicts) if verdicts else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Reconciliation:
    comparison: Comparison
    candidate: str
    observed: Observations
    bill: MatchedBill | None
    planned: Month
    actual: Month
    at_plan_prices: float
    """The observed fleet's cost."""
    unbilled: float
    """The part of it that no cloud bill shows: the plan's software and operations."""
    variance: Mapping[str, float]
    """By `CAUSES`. They add up to the difference."""
    prediction: Prediction
    needed: CandidateResult
    """The fleet that would do for the observed traffic, at the plan's prices."""
    updated: Scenario
    findings: tuple[Finding, ...]

    @property
    def currency(self) -> str:
        return self.comparison.scenario.currency

    @property
    def difference(self) -> float:
        return self.actual.monthly_cost - self.planned.monthly_cost
