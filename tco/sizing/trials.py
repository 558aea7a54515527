"""Tries fleets on one load, simulating no more than the answer needs."""

import math
from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats
from tco.scenario.targets import Slo
from tco.sim.capacity import targets_of
from tco.sim.run import Chain, Station
from tco.sizing.days import by_kind_of_day, kinds_of_day
from tco.sizing.effort import Effort
from tco.sizing.estimate import BUSY, Estimate
from tco.sizing.load import Load
from tco.sizing.pace import LARGE_FLEET, Pace, saturation_of, share_to_simulate, slowest_pace
from tco.sizing.runner import Billing, Meter, Runner
from tco.sizing.sampled import Sampler
from tco.sizing.windows import Windows

_FOLLOWED_ONCE_FAILED = 10
"""Times the budget for the other hours."""
_MOST_PERIODS = 20_000
_REQUESTS_PER_EVENT = 200
"""What a SimPy event costs, in simulated requests."""
_MOST_REPEATED = 20e6


@dataclass(frozen=True)
class Outcome:
    """A chain's whole period. The lists have an entry for each of its stations."""

    chain: Chain
    estimate: Estimate
    billing: list[Billing | None]
    availability: list[float | None]


def margins(estimate: Estimate, slo: Slo) -> Floats:
    """Attainment less its target: [whole period or busy hour, tier]. A fleet passes when none is negative."""
    return np.asarray(estimate.attainment[:, : len(slo.tiers)] - targets_of(slo) + 1e-9)


def meets(estimate: Estimate, slo: Slo) -> bool:
    return bool(margins(estimate, slo).min() >= 0)


def is_near(estimate: Estimate, slo: Slo, errors: float) -> bool:
    """Whether moving the attainments by so many standard errors could change the verdict."""
    error = np.maximum(estimate.error[:, : len(slo.tiers)], 0.01 * (1 - targets_of(slo)))
    margin = margins(estimate, slo)
    return bool((margin - errors * error).min() < 0 <= (margin + errors * error).min())


class Trials:
    def __init__(self, load: Load, slo: Slo, effort: Effort, meter: Meter) -> None:
        self.load, self.slo, self.effort, self.meter = load, slo, effort, meter
        self._windows: dict[tuple[Pace, int], Windows] = {}
        self._busy_hours: dict[Chain, tuple[Estimate, float]] = {}
        self._periods: dict[Chain, Outcome] = {}

    def with_effort(self, effort: Effort) -> "Trials":
        return self if effort == self.effort else Trials(self.load, self.slo, effort, self.meter)

    def replications(self, chain: Chain) -> int:
        """A trace that is replayed as it is gives the same result every time, unless replicas fail."""
        demand = self.load.demand
        repeats = demand.trace and demand.traffic.trace_scale == 1 and not any(s.hazards for s in chain.stations)
        return 1 if repeats else demand.replications

    def is_sampled(self, chain: Chain) -> bool:
        return self._requests(chain) > self.effort.unsampled and not any(station.scaling for station in chain.stations)

    def runner(self, chain: Chain, periods: int = 1) -> Runner:
        share = (
            1.0
            if self.effort.unsampled == math.inf
            else share_to_simulate(chain, self.load, self.effort.thinned_replicas)
        )
        return Runner(self.load, chain, self.meter, share, periods)

    def busy_hour(self, chain: Chain) -> tuple[Estimate, float]:
        """An estimate that covers at least the busy hour, and the budget that it took."""
        if not self.is_sampled(chain):
            return self.period(chain).estimate, 0.0
        if chain not in self._busy_hours:
            self._busy_hours[chain] = self._sampled_busy_hour(chain)
        return self._busy_hours[chain]

    def passes_busy_hour(self, chain: Chain) -> bool:
        return not self._is_overrun(chain) and bool(margins(self.busy_hour(chain)[0], self.slo)[BUSY].min() >= 0)

    def passes(self, chain: Chain) -> bool:
        outcome = self._period(chain, give_up=True) if self.passes_busy_hour(chain) else None
        return outcome is not None and meets(outcome.estimate, self.slo) and not self.is_unstable(outcome)

    def is_unstable(self, outcome: Outcome) -> bool:
        """Its backlog only grows, even if the period ended before that broke the SLO."""
        return bool(outcome.estimate.rows["abandoned"].any()) or self._is_overrun(outcome.chain)

    def period(self, chain: Chain) -> Outcome:
        outcome = self._period(chain, give_up=False)
        assert outcome, "it was told not to give up"
        return outcome

    def _requests(self, chain: Chain) -> float:
        """What it takes to simulate every replication once."""
        return self.load.requests_per_period * self.replications(chain) * self.load.effort_per_request

    def _is_overrun(self, chain: Chain) -> bool:
        """Nothing sheds load, and clearly more comes than the chain can serve."""
        last = chain.stations[-1]
        if last.service.max_in_flight or last.service.client.timeout_s:
            return False
        admitted = self.load.requests_per_period * self.runner(chain).fitting_share
        excess = admitted - saturation_of(chain, self.load) * self.load.demand.period_s
        return excess > max(2 * last.places * last.service.model.max_batch, 0.01 * admitted)

    def _period(self, chain: Chain, give_up: bool) -> Outcome | None:
        if chain not in self._periods:
            outcome = self._sampled(chain, give_up) if self.is_sampled(chain) else self._every_request(chain)
            if outcome is None:
                return None
            self._periods[chain] = outcome
        return self._periods[chain]

    def _sampled(self, chain: Chain, give_up: bool) -> Outcome | None:
        sampler, requests = self._sampler(chain), self.load.requests_by_cell
        busy, budget = self.busy_hour(chain)
        strata = [busy, sampler.stratum(False, self.effort.other_hours)]
        offered = np.array([requests.sum(), requests[self.load.cells.busy].sum()])
        followed = sampler.follow_backlogs(
            allowed_misses=offered * (1 - self.slo.attainment) * self.passes_busy_hour(chain),
            once_failed=None if give_up else _FOLLOWED_ONCE_FAILED * self.effort.other_hours,
            calm_pressure=min(stratum.calm_pressure for stratum in strata if stratum),
        )
        if followed.gave_up:
            return None
        if followed.estimate:
            budgets = ((True, budget), (False, self.effort.other_hours))
            strata = [followed.estimate, *(sampler.stratum(*each, without=followed.windows) for each in budgets)]
        first, *others = filter(None, strata)
        availability = self.runner(chain).availability(self.replications(chain))
        return Outcome(chain, sum(others, first), [None] * len(chain.stations), availability)

    def _sampled_busy_hour(self, chain: Chain) -> tuple[Estimate, float]:
        sampler = self._sampler(chain)
        is_large = max(station.replicas for station in chain.stations) >= LARGE_FLEET
        for budget in self.effort.busy_hour:
            estimate = sampler.stratum(True, budget)
            if is_large or not (estimate and estimate.variance.any() and is_near(estimate, self.slo, errors=3)):
                break
        assert estimate, "every period has a busy hour"
        return estimate, budget

    def _every_request(self, chain: Chain) -> Outcome:
        outcome = self._repeated(chain, self.effort.stable[0])
        can_repeat = not self.load.demand.trace and not any(station.scaling for station in chain.stations)
        for requests in self.effort.stable[1:]:
            if can_repeat and self._requests(chain) <= requests / 2.5 and is_near(outcome.estimate, self.slo, 2):
                outcome = self._repeated(chain, requests)
        return outcome

    def _repeated(self, chain: Chain, at_most: float) -> Outcome:
        load, demand, replications = self.load, self.load.demand, self.replications(chain)
        requests = load.requests_per_period * load.effort_per_request
        wanted = max(at_most, 0 if requests * replications > 20 else 1000)
        periods = 1 if demand.trace else int(min(wanted / requests / replications, _MOST_PERIODS))
        events = _REQUESTS_PER_EVENT * sum(_events(station, demand.period_s, requests) for station in chain.stations)
        periods = min(periods, int(min(self.effort.unbroken, _MOST_REPEATED) / replications / max(events, 1)))
        runner = self.runner(chain, max(periods, 1))
        affordable, kinds = self.effort.unbroken / (requests * runner.share + events), []
        if affordable < replications and any(station.scaling for station in chain.stations):
            kinds = kinds_of_day(load)
            affordable *= sum(map(len, kinds)) / len(kinds) if kinds else 1
            replications = int(np.clip(affordable, 1, replications))
        ran = by_kind_of_day(runner, kinds, replications) if kinds else runner.every_request(replications)
        return Outcome(chain, *ran, runner.availability(replications))

    def _sampler(self, chain: Chain) -> Sampler:
        key = slowest_pace(chain, self.load), self.replications(chain)
        if key not in self._windows:
            self._windows[key] = Windows(self.load, *key, self.effort.fewest_windows)
        return Sampler(self.runner(chain), self._windows[key])


def _events(station: Station, period_s: float, requests: float) -> float:
    """About how many SimPy handles in one period."""
    events = sum(2 * station.places * period_s / hazard.mean_up_s for hazard in station.hazards)
    if station.scaling:
        policy = station.scaling.policy
        awake_s = policy.scale_down_delay_s + policy.cold_start_s if policy.min == 0 else 0
        events += min(period_s, requests * (awake_s + 2 * policy.interval_s)) / policy.interval_s
    return events
