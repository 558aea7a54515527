"""A candidate's pools, chosen and put into service."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from tco.scenario.targets import Slo
from tco.sim.capacity import flat_out_rps, saturation_rps, targets_of
from tco.sim.kernel.state import REJECTED, ROW
from tco.sim.run import Chain
from tco.sizing.choice import Choice
from tco.sizing.equipment import hosted_api
from tco.sizing.estimate import BUSY, WHOLE, Counts, Estimate
from tco.sizing.summary import hours_at_size, per_second_by_step, served_of, timeline_of, work_of
from tco.sizing.task import Pool
from tco.sizing.trials import Outcome, Trials, margins
from tco.sizing.usage import PoolUsage, SimResult
from tco.traffic.arrivals import RequestBatch
from tco.units import HOURS_PER_MONTH

_TOLERATED_EXCESS = 0.2
"""Failures may add this share to the misses that the SLO allows before a fleet that was sized to pass fails."""


@dataclass(frozen=True)
class Branch:
    """The pools that serve one load, in the order in which requests try them. The last may be a hosted API."""

    trials: Trials
    choices: tuple[Choice, ...]
    api: Pool | None = None

    @cached_property
    def chain(self) -> Chain:
        stations = tuple(choice.equipment.in_service(choice.station) for choice in self.choices)
        return Chain(stations, hosted_api(self.api) if self.api else None)

    @property
    def is_simulated(self) -> bool:
        return bool(self.choices and self.trials.load.fraction)

    @cached_property
    def outcome(self) -> Outcome:
        if self.is_simulated:
            return self.trials.period(self.chain)
        load, rows = self.trials.load, np.zeros(1, ROW)
        if self.chain.api and load.fraction:
            pairs = len(load.lengths.input_tokens)
            sent = RequestBatch(np.zeros(pairs), load.lengths.input_tokens, load.lengths.output_tokens)
            rows = (self.chain.api.rows_for(sent, np.zeros(pairs, int), 1).view(float) / pairs).view(ROW)
        counts = Counts.without_replicas(np.outer(load.requests_by_cell, rows.view(float)).ravel().view(ROW))
        return Outcome(self.chain, Estimate((counts,), load.cells.busy), [None], [None])

    @property
    def is_unstable(self) -> bool:
        return self.is_simulated and self.trials.is_unstable(self.outcome)

    def pool_usages(self, whole: Estimate) -> list[PoolUsage]:
        demand, counts = self.trials.load.demand, self.outcome.estimate.pools
        usages = [
            self._with_replicas(place, work_of(choice.equipment.pool.name, counts[place], whole, demand))
            for place, choice in enumerate(self.choices)
        ]
        return usages + ([work_of(self.api.name, counts[-1], whole, demand)] if self.api else [])

    def _with_replicas(self, place: int, work: PoolUsage) -> PoolUsage:
        load, station, billing = self.trials.load, self.chain.stations[place], self.outcome.billing[place]
        period_s, spare = load.demand.period_s, self.choices[place].equipment.pool.spare_replicas
        busy_s = self.outcome.estimate.pools[place].busy_s.copy()
        busy_s[:, 0] = 0
        sizes = hours_at_size(billing, period_s) if billing else ((station.replicas, float(HOURS_PER_MONTH)),)
        hourly = np.full(len(load.cells.step_edges_s) - 1, float(station.replicas))
        uncapped = replace(station.service, max_in_flight=None)
        lengths = load.lengths if load.fraction else load.demand.lengths
        return replace(
            work,
            replicas=max(size for size, _ in sizes) - spare,
            spare_replicas=spare,
            hours_at_size=sizes,
            hours_at_batch=busy_s.sum(axis=0) / period_s * HOURS_PER_MONTH,
            saturation_rps=saturation_rps(uncapped, lengths),
            flat_out_rps=flat_out_rps(uncapped, lengths),
            availability=self.outcome.availability[place],
            target_in_flight=station.scaling.target_in_flight if station.scaling else None,
            max_in_flight=station.service.max_in_flight,
            hourly_replicas=per_second_by_step(billing.replica_s_by_cell, load.cells) if billing else hourly,
            hourly_replicas_at_batch=per_second_by_step(busy_s, load.cells),
        )


@dataclass(frozen=True)
class Layout:
    """One branch, or a split hybrid's two."""

    branches: tuple[Branch, ...]
    slo: Slo

    @property
    def choices(self) -> Sequence[Choice]:
        return [choice for branch in self.branches for choice in branch.choices]

    @cached_property
    def estimate(self) -> Estimate:
        return reduce(Estimate.beside, (branch.outcome.estimate for branch in self.branches))

    @property
    def was_sized_to_pass(self) -> bool:
        searched = [branch.choices[-1].passed for branch in self.branches if branch.is_simulated]
        return bool(searched) and all(searched)

    def usage(self) -> SimResult:
        load = self.branches[0].trials.load
        unstable = any(branch.is_unstable for branch in self.branches)
        return SimResult(
            served=served_of(self.estimate, load.demand, self.slo),
            pools=tuple(usage for branch in self.branches for usage in branch.pool_usages(self.estimate)),
            failure=self._failure(unstable),
            unstable=unstable,
            timeline=timeline_of(self.estimate, load.cells),
        )

    def shortfall(self) -> str | None:
        """The worst miss of a target, as a clause."""
        margin = margins(self.estimate, self.slo)
        if margin.min() >= 0:
            return None
        span, tier = np.unravel_index(np.argmin(margin), margin.shape)
        reached = math.floor(self.estimate.attainment[span, tier] * 10_000) / 100
        what = f"tier {tier + 1} of the SLO" if tier else "the SLO"
        requests = "busy-hour requests" if span == BUSY else "requests"
        return f"meets {what} for {reached:.4g}% of {requests}, short of {targets_of(self.slo)[tier] * 100:g}%"

    def _failure(self, unstable: bool) -> str | None:
        shortfall = self.shortfall()
        if self.was_sized_to_pass:
            tolerated = _TOLERATED_EXCESS * (1 - targets_of(self.slo))
            can_fail = any(station.hazards for branch in self.branches for station in branch.chain.stations)
            if not can_fail or (margins(self.estimate, self.slo)[WHOLE] >= -tolerated).all():
                return None
            return f"{shortfall} once replicas fail. Raise fleet.spare"
        if unstable:
            return "is unstable: requests come faster than it serves them, so its backlog only grows" + self._limit()
        if shortfall and not self.choices:
            is_cut = self.estimate.rows["outcomes"][:, REJECTED].any()
            return f"{shortfall}, by its assumed attainment{' and its max_context' if is_cut else ''}"
        return shortfall and shortfall + self._limit()

    def _limit(self) -> str:
        for choice in self.choices:
            if choice.passed is False and (scaling := choice.station.scaling):
                return f", at any autoscaler target with {scaling.policy.min} to {scaling.policy.max} replicas"
            if choice.passed is False and choice.station.replicas == choice.equipment.most_replicas:
                return ", even on all the servers available"
        return ""
