"""The search for one pool's size, or for its autoscaler's target."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tco.scenario.fleet import MAX_REPLICAS
from tco.sim.capacity import alone, capacity, pace, planned_rps, saturation_rps
from tco.sim.deployment import Deployment, Overflow, Pool, Split
from tco.sim.evaluate import Workloads
from tco.sim.result import SimResult
from tco.sim.workload import Workload
from tco.sizing.bracket import smallest_passing
from tco.sizing.trials import LARGE_FLEET, Trials
from tco.traffic.demand import even_edges
from tco.traffic.swings import CLIP_SIGMAS
from tco.units import SECONDS_PER_HOUR

_BATCHES_TO_SHOW_OVERLOAD = 200
_TARGET_STEP, _LEAST_TARGET = 1.06, 0.05
_NEAR = 1.3
"""A search that is given a limit starts within this factor of it."""
_PRECISION = {"rough": 0.015}
"""A search stops within this share of the size. For the other methods it is 0.5%."""


def is_open(pool: Pool) -> bool:
    """Whether sizing has to find its size or its target."""
    fleet = pool.fleet
    return bool(pool.fit) and (not fleet.autoscale.target_in_flight if fleet.autoscale else fleet.replicas is None)


def most_serving(pool: Pool) -> int:
    return MAX_REPLICAS if pool.max_replicas is None else max(pool.max_replicas - pool.spare_replicas, 1)


def unprotected(deployment: Deployment) -> Deployment:
    return replace(deployment, pools=tuple(pool.unprotected for pool in deployment.pools))


@dataclass(frozen=True)
class Search:
    """Over the steps of one open pool, each more generous than the last: its replicas, or ever lower targets."""

    trials: Trials
    deployment: Deployment
    place: int

    def at(self, step: int) -> Deployment:
        pool = self._pool
        if pool.fleet.autoscale:
            target = float(f"{self._highest_target / _TARGET_STEP ** (step - 1):.3g}")
            return self.deployment.with_pool(self.place, pool.with_autoscale(target_in_flight=target))
        return self.deployment.with_pool(self.place, pool.with_fleet(replicas=step))

    def smallest(self, least: int = 1, most: int = MAX_REPLICAS) -> int:
        """The first step that passes unprotected, or else the last."""
        near = least if least > 1 else most if most < MAX_REPLICAS else None
        most = min(most, self.last_step)
        least = min(max(least, self._first_step), most)
        guess, stride = self._guess, 0.2 if self._pool.fleet.autoscale else 0.025
        if near and not self._pool.fleet.autoscale:
            guess, stride = min(max(guess, near / _NEAR), near * _NEAR), 0.1
        if (rougher := self.trials.rougher) and (self.trials.is_exact or self._pool.fleet.autoscale):
            guess, stride = replace(self, trials=rougher).smallest(least, most), 0.01
        precision = _PRECISION.get(self.trials.method, 0.005)
        return smallest_passing(lambda step: self.result(step).score(), guess, most, least, stride, precision) or most

    def result(self, step: int) -> SimResult:
        return self.trials.result(unprotected(self.at(step)))

    def needed_replicas(self, replicas: int) -> float | None:
        """Where attainment would cross its target, if replicas came in fractions."""
        if self._pool.fleet.autoscale or not self.result(replicas).passes:
            return None
        if replicas >= LARGE_FLEET:
            return float(replicas)
        below, above = self.result(replicas - 1).score() if replicas > 1 else -math.inf, self.result(replicas).score()
        if below == -math.inf:  # One fewer cannot keep up at all, which says nothing of where between them the need is.
            return min(max(self._guess, replicas - 0.99), replicas)
        return replicas - above / (above - below) if below < 0 <= above < math.inf else float(replicas)

    def plausible(self, replicas: int) -> tuple[int, int]:
        """The least and the most replicas that another seed might pick."""
        low = high = replicas
        if not self._pool.fleet.autoscale and replicas < LARGE_FLEET:
            while low > max(self._first_step, replicas / 2) and self.result(low - 1).is_borderline(errors=2):
                low -= 1
            while high < min(self.last_step, 2 * replicas) and self.result(high).is_borderline(errors=2):
                high += 1
        return low, high

    @property
    def last_step(self) -> int:
        if self._pool.fleet.autoscale:
            return math.ceil(math.log(self._highest_target / _LEAST_TARGET, _TARGET_STEP)) + 1
        each_alone = sum(_replicas_to_serve_each_alone(self._pool, each) for each in self._workloads)
        return min(most_serving(self._pool), max(each_alone, self._first_step))

    @property
    def _first_step(self) -> int:
        if self._pool.fleet.autoscale or self._ahead:
            return 1
        return max(math.ceil(sum(_replicas_to_keep_up(self._pool, each) for each in self._workloads)), 1)

    @property
    def _guess(self) -> float:
        pool = self._pool
        if not pool.fleet.autoscale:
            return replicas_by_capacity(pool, self._workloads, self._ahead)
        in_flight = min(capacity(pool, each).rate_rps * pace(pool, each).e2e_s for each in self._workloads)
        return math.log(self._highest_target / max(in_flight, _LEAST_TARGET), _TARGET_STEP) + 8

    @property
    def _pool(self) -> Pool:
        return self.deployment.pools[self.place]

    @property
    def _ahead(self) -> Pool | None:
        return self.deployment.pools[0] if self.deployment.route == Overflow() and self.place else None

    @property
    def _workloads(self) -> Workloads:
        route, workloads = self.deployment.route, self.trials.workloads
        if isinstance(route, Split):
            workloads = tuple(each.split_at(route.input_tokens)[self.place] for each in workloads)
        return tuple(each for each in workloads if each.fraction)

    @property
    def _highest_target(self) -> float:
        return float(min(self._pool.fleet.max_in_flight or math.inf, 1.5 * self._pool.model.max_batch))


def replicas_by_capacity(pool: Pool, workloads: Workloads, ahead: Pool | None = None) -> float:
    """The busy hours' high swings over what one replica serves. It ignores pooling, so it is only a start."""
    by_hour, taken = np.zeros(1), 0.0
    for each in workloads:
        each_rps = capacity(pool, each).rate_rps or saturation_rps(pool, each) / 2
        hourly = each.demand.expected.between(even_edges(each.demand.period_s, SECONDS_PER_HOUR))
        by_hour = by_hour + hourly / hourly.max() * (each.busy_hour_rps / planned_rps(pool, each) if each_rps else 1.0)
        if ahead and each_rps:
            taken = max(taken, ahead.most_running * saturation_rps(ahead, each) / each_rps)
    return max(float(by_hour.max()) - taken, 0.0)


def _replicas_to_keep_up(pool: Pool, workload: Workload) -> float:
    """A short period ends before an overloaded fleet falls behind, but the month that it stands for does not."""
    served = saturation_rps(pool, workload) * workload.demand.period_s
    if not 0 < served < _BATCHES_TO_SHOW_OVERLOAD * pool.model.max_batch:
        return 0.0
    return workload.requests_per_period * float(alone(pool, workload).fits.mean()) / served


def _replicas_to_serve_each_alone(pool: Pool, workload: Workload) -> int:
    """Beyond this, more replicas change nothing."""
    demand = workload.demand
    peak_rps = float(demand.expected.rate_rps.max()) * math.exp(CLIP_SIGMAS * demand.bursts.sigma)
    in_flight = min(peak_rps * pace(pool, workload).e2e_s, workload.requests_per_period)
    if demand.trace:  # a log may stamp many requests with one time
        in_flight += np.unique(demand.trace.arrival_s, return_counts=True)[1].max() * demand.traffic.trace_scale
    return int(2 * in_flight + 10 * (math.sqrt(in_flight) + 1) * max(demand.bursts.cv**2, 1))
