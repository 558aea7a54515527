"""One candidate: sized, then priced, then gated. Counts, tokens, energy and money are per month.

Every figure follows from the simulated usage and the prices that a result holds, so the same result at other prices,
or with another fleet, is a copy with those replaced.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal

from tco.comparison.pool import PoolResult
from tco.comparison.requests import Requests, whole_requests
from tco.cost import pricing
from tco.cost.energy import Energy, fits_the_site
from tco.cost.lines import Bill
from tco.curves.model_names import model_family
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.scenario.model import Scenario
from tco.sim.result import Served, SimResult
from tco.sizing.task import Sizing
from tco.units import SECONDS_PER_HOUR

Status = Literal["ok", "fails_quality", "fails_slo", "unpriced"]


@dataclass(frozen=True)
class Range:
    """The best estimate, and what the fit, the measurements' blind spots and the sampling allow."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True, eq=False)
class CandidateResult:
    candidate: Candidate
    colour: int
    """Its place among the scenario's ranked candidates, so that it keeps its colour in every chart."""
    currency: str
    has_tokens: bool
    """Whether it is ranked per million output tokens. Work without replies is ranked per thousand requests."""
    has_prompts: bool
    """Whether the lengths of prompts are known."""
    quality_failure: Finding | None
    pools: tuple[PoolResult, ...]
    sizing: Sizing
    usage: SimResult | None = None
    """The chosen fleet. None when no fleet passes at any size, and then so is all that follows from a fleet."""

    def cheapest_of(self, options: Sequence[SimResult]) -> "CandidateResult":
        """With the fleet that passes at the lowest unit cost; if none passes, with the one that comes nearest."""
        fleets = [self._with(usage) for usage in options]
        if passing := [fleet for fleet in fleets if fleet.usage and not fleet.usage.failure and fleet.fits_site]:
            return min(passing, key=lambda fleet: math.inf if (cost := fleet._per_unit()) is None else cost)
        return max(fleets, key=lambda fleet: fleet.served.busy_hour_attainment, default=self)

    def using(self, usage: SimResult) -> "CandidateResult":
        """With this fleet alone, so with no range."""
        return replace(self._with(usage), sizing=replace(self.sizing, options=(usage,), optimistic=(), cautious=()))

    def repriced(self, scenario: Scenario) -> "CandidateResult":
        """At the prices of a scenario that differs in nothing else."""
        pools = tuple(replace(pool, candidate=scenario.named(pool.name), site=scenario.site) for pool in self.pools)
        return replace(self, candidate=scenario.named(self.name), pools=pools).cheapest_of(self.sizing.options)

    def _with(self, usage: SimResult) -> "CandidateResult":
        return replace(self, usage=usage, pools=tuple(map(PoolResult.using, self.pools, usage.pools)))

    @cached_property
    def optimistic(self) -> "CandidateResult | None":
        return self.cheapest_of(self.sizing.optimistic) if self.sizing.optimistic else None

    @cached_property
    def cautious(self) -> "CandidateResult | None":
        return self.cheapest_of(self.sizing.cautious) if self.sizing.cautious else None

    def _range(self, figure: Callable[["CandidateResult"], float | None]) -> Range | None:
        if (value := figure(self)) is None:
            return None
        known = [value, *(at for end in (self.optimistic, self.cautious) if end and (at := figure(end)) is not None)]
        return Range(value, min(known), max(known))

    # What it is, and whether it passes.

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def model(self) -> str | None:
        names = _distinct(pool.curve.model if pool.curve else pool.candidate.model for pool in self.pools)
        return self.candidate.model or " + ".join({model_family(name): name for name in names}.values()) or None

    @property
    def caveats(self) -> tuple[str, ...]:
        """What the authors of its measurements warn of."""
        return _distinct([self.candidate.caveats, *((pool.curve or pool.candidate).caveats for pool in self.pools)])

    @property
    def has_poor_fit(self) -> bool:
        return any(pool.fit and pool.fit.poor for pool in self.pools)

    @property
    def is_screened_out(self) -> bool:
        """A curve of the catalog that could not win, and so was not sized in full."""
        return any(notice.code == "not_sized_in_full" for notice in self.sizing.notices)

    @property
    def status(self) -> Status:
        if self.quality_failure:
            return "fails_quality"
        if self.usage is None or self.usage.failure or not self.fits_site:
            return "fails_slo"
        return "ok" if self.bill else "unpriced"

    @property
    def reason(self) -> Finding | None:
        """Why the status is not ok."""
        if self.quality_failure:
            return self.quality_failure
        if self.sizing.unreachable and self.usage is None:
            return self.sizing.unreachable.reason
        if self.fails_for_max_kw:
            return Finding("over_max_kw", kw=self.site_kw, max_kw=self.pools[0].site.max_kw, fits=self.fits_site)
        if self.usage and self.usage.failure:
            return self.usage.failure
        unpriced = next((pool.name for pool in self.pools if not pool.candidate.has_price), None)
        return None if unpriced is None else about_pool(self.candidate, unpriced, Finding("no_price", name=unpriced))

    @property
    def site_kw(self) -> float:
        """What its owned servers count for against `site.max_kw`."""
        return sum((pool.servers or 0) * pool.server_kw for pool in self.pools)

    @property
    def fits_site(self) -> bool:
        return (site := self.pools[0].site).max_kw is None or fits_the_site(self.site_kw, site)

    @property
    def is_held_by_max_kw(self) -> bool:
        """It is over the limit; or one more server would be, and its overflow or its autoscaler must make do."""
        first, hybrid = self.pools[0], self.candidate.hybrid
        can_adapt = (hybrid and hybrid.primary) or (first.candidate.fleet.autoscale and self.status == "fails_slo")
        return not self.fits_site or bool(can_adapt and not fits_the_site(self.site_kw + first.server_kw, first.site))

    @property
    def fails_for_max_kw(self) -> bool:
        """It meets the SLO on more power than the site has, or misses it on all that the site allows."""
        if self.usage is None or self.quality_failure:
            return False
        return self.is_held_by_max_kw and self.fits_site == bool(self.usage.failure)

    # Its fleet, and what that delivers.

    @property
    def served(self) -> Served:
        outcome = self.usage or self.sizing.unreachable
        assert outcome, "a sizing holds a fleet, or the reason why there is none"
        return outcome.served

    @property
    def requests(self) -> Requests:
        return whole_requests(self.served, is_useful=not self.quality_failure)

    @property
    def useful_requests(self) -> float:
        return 0.0 if self.quality_failure else self.served.on_time

    @property
    def useful_input_tokens(self) -> float:
        return self.served.on_time_input_tokens if self.has_prompts and not self.quality_failure else 0.0

    @property
    def useful_output_tokens(self) -> float:
        return self.served.on_time_output_tokens if self.has_tokens and not self.quality_failure else 0.0

    @property
    def replicas(self) -> int | None:
        return sum(pool.replicas for pool in self.usage.pools) if self.usage else None

    @property
    def replicas_range(self) -> tuple[int, int] | None:
        replicas = self._range(lambda fleet: fleet.replicas)
        return (int(replicas.low), int(replicas.high)) if replicas else None

    @property
    def spare_replicas(self) -> int:
        return sum(pool.spare_replicas for pool in self.usage.pools) if self.usage else 0

    @property
    def replica_hours(self) -> float | None:
        return math.fsum(pool.replica_hours for pool in self.pools) if self.usage else None

    @property
    def utilisation(self) -> float | None:
        """Useful tokens over what the paid hours would give flat out. An API's part of the tokens is left out."""
        used = [(pool, pool.usage) for pool in self.pools if pool.usage]
        all_tokens, all_requests = sum(each.output_tokens for _, each in used), sum(each.requests for _, each in used)
        possible_tokens = hosted_tokens = 0.0
        for pool, usage in used:
            if usage.flat_out_rps and all_requests:
                tokens_each = usage.output_tokens / usage.requests if usage.requests else all_tokens / all_requests
                possible_tokens += pool.replica_hours * SECONDS_PER_HOUR * usage.flat_out_rps * tokens_each
                hosted_tokens += usage.output_tokens
        if not possible_tokens:
            return None
        useful_tokens = 0.0 if self.quality_failure else self.served.on_time_output_tokens
        return useful_tokens * hosted_tokens / all_tokens / possible_tokens

    @property
    def headroom(self) -> float | None:
        """The share by which the traffic may grow before this fleet fails."""
        return self.usage.headroom if self.usage else None

    @property
    def cache_hit_share(self) -> float | None:
        """Of prompt tokens, those found cached. An API's is the share that it is billed at."""
        hits = [
            (pool.usage.input_tokens, pool.api_cached_share if pool.candidate.api else pool.usage.cache_hit_share)
            for pool in self.pools
            if pool.usage and pool.usage.input_tokens and self.has_prompts
        ]
        known = [(tokens, pool_share) for tokens, pool_share in hits if pool_share is not None]
        return sum(tokens * share for tokens, share in known) / sum(tokens for tokens, _ in known) if known else None

    @property
    def backfill_caps(self) -> dict[str, tuple[int, float]]:
        """For each job that shares the fleet: its cap on requests in flight, and the hours that a run then takes."""
        pools = self.usage.pools if self.usage else ()
        return {name: (cap, hours) for pool in pools for name, cap, hours in pool.backfill_caps}

    def traffic_share(self, pool: PoolResult) -> float | None:
        routed = sum(each.usage.requests for each in self.pools if each.usage)
        return pool.usage.requests / routed if pool.usage and routed else None

    @property
    def energy(self) -> Energy | None:
        """Of the pools that have replicas. None unless each of them has its power."""
        energies = [pool.energy for pool in self.pools if pool.curve]
        return reduce(operator.add, filter(None, energies)) if energies and all(energies) else None

    @property
    def joules_per_useful_token(self) -> float | None:
        return self.energy.joules / self.useful_output_tokens if self.energy and self.useful_output_tokens else None

    # What it costs.

    @cached_property
    def bill(self) -> Bill | None:
        """The pools' lines and, for a hybrid, one more for its own `operations_per_month`. None when unpriced."""
        return self._joined([pool.bill for pool in self.pools])

    @property
    def fully_loaded(self) -> Bill | None:
        if not any(pool.fully_loaded for pool in self.pools):
            return None
        return self._joined([pool.fully_loaded or pool.bill for pool in self.pools])

    def _joined(self, bills: Sequence[Bill | None]) -> Bill | None:
        own_lines = (pricing.operations_line(self.candidate),) if self.candidate.hybrid else ()
        return Bill.of((*filter(None, bills), Bill(own_lines))) if all(bills) else None

    def cost_share(self, pool: PoolResult) -> float | None:
        return pool.bill.total / self.bill.total if pool.bill and self.bill and self.bill.total else None

    @property
    def left_out(self) -> tuple[str, ...]:
        """The costs that count as zero. A hybrid's operations count as given when it or either pool gives them."""
        keys, operations = _distinct(key for pool in self.pools for key in pool.left_out), "operations_per_month"
        is_given = self.candidate.stated(operations) or any(operations not in pool.left_out for pool in self.pools)
        return tuple(key for key in keys if not (key == operations and is_given)) if self.usage else ()

    @property
    def monthly_total(self) -> Range | None:
        return self._range(lambda fleet: fleet.bill.total if fleet.bill else None)

    @property
    def unit(self) -> str:
        """What it is ranked per. Tokens are output tokens."""
        return "million useful tokens" if self.has_tokens else "thousand useful requests"

    @property
    def useful_units(self) -> float:
        return self.useful_output_tokens / 1e6 if self.has_tokens else self.useful_requests / 1e3

    @cached_property
    def unit_cost(self) -> Range | None:
        return self._range(CandidateResult._per_unit)

    @property
    def cost_per_m_useful_tokens(self) -> Range | None:
        return self.unit_cost if self.has_tokens else None

    @property
    def cost_per_1k_useful_requests(self) -> Range | None:
        return self._range(lambda fleet: fleet._per(fleet.useful_requests / 1e3))

    @property
    def cost_per_m_input_tokens(self) -> float | None:
        """The whole bill, over the prompts of the useful requests."""
        return self._per(self.useful_input_tokens / 1e6)

    def _per_unit(self) -> float | None:
        return self._per(self.useful_units)

    def _per(self, units: float) -> float | None:
        return self.bill.total / units if self.bill and units else None

    @property
    def peak(self) -> pricing.PeakCost | None:
        pool = self.pools[0]
        if pool.curve is None or self.candidate.hybrid:
            return None
        return pricing.peak_cost(pool.candidate, pool.curve, pool.site, pool.power)

    @property
    def spare_cost(self) -> float | None:
        """What one more spare would add to the bill."""
        pool = self.pools[0]
        if self.candidate.hybrid or not (pool.curve and pool.usage and pool.bill):
            return None
        larger = pool.using(pricing.with_another_spare(pool.candidate.own, pool.usage)).bill
        return larger.total - pool.bill.total if larger else None


def about_pool(candidate: Candidate, pool: str, finding: Finding) -> Finding:
    """A hybrid's fault is that of one of its pools."""
    return Finding("pool_fails", pool=pool, fault=finding) if candidate.hybrid else finding


def _distinct(texts: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
