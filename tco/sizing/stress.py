"""How near the edge a fleet is: the growth that it bears, a server down, and the recovery from a planned spike."""

import math
from dataclasses import replace

import numpy as np

from tco.scenario.traffic import Spike
from tco.sim.cells import BUSY
from tco.sim.deployment import Deployment, Overflow, Single
from tco.sim.evaluate import Workloads
from tco.sim.failures import without_servers
from tco.sim.result import SimResult
from tco.sim.workload import Workload
from tco.sizing.bracket import smallest_passing
from tco.sizing.fleets import SizedFleet
from tco.sizing.search import replicas_by_capacity, unprotected
from tco.sizing.task import Outage, Recovery
from tco.sizing.trials import SAMPLES, Trials

_GROWTH_STEP, _GROWTH_PRECISION = 1.02, 0.04
"""Headroom is found to one step, or to this share of the steps where they are many."""
_FAR_BEYOND = 20
"""No fleet bears so many times what its replicas' capacity suggests."""
_EXACT_GROWTH = 3
"""Every request of so many times the traffic would take too long, and so much room needs no such care."""
_FEW = 3
"""Attainment falls too steeply between such small fleets to show where it crosses the target."""
_BINS, _REQUESTS_PER_BIN = 100, 200


def headroom(trials: Trials, fleet: SizedFleet) -> float | None:
    """The share by which all traffic may grow before the fleet fails. None when it fails now, or an API takes any load.

    An autoscaler whose target is left to sizing would be given a lower one, so it bears what its ceiling bears.
    """
    deployment, route = fleet.deployment, fleet.deployment.route
    serving = [deployment.pools[route.pool]] if isinstance(route, Single) else deployment.pools
    hosted = [pool for pool in serving if pool.fit and pool.most_running]
    if not fleet.result.passes or not hosted or (route == Overflow() and not serving[-1].fit):
        return None
    for search, _ in fleet.searches:
        if policy := (pool := deployment.pools[search.place]).fleet.autoscale:
            deployment = deployment.with_pool(search.place, pool.with_fleet(replicas=policy.max, autoscale=None))

    def by_capacity(times: float) -> float:
        workloads = _grown(trials.workloads, times)
        return times * sum(pool.most_running / (replicas_by_capacity(pool, workloads) or 1) for pool in hosted)

    needed = [each.needed_replicas(step) for each, step in fleet.searches if len(hosted) == 1 and step > _FEW]
    times = hosted[0].most_running / needed[0] if needed and needed[0] else by_capacity(by_capacity(1))
    guess = max(math.log(times, _GROWTH_STEP), 1)
    is_exact = trials.method == "exact" and times <= _EXACT_GROWTH
    errors = 0 if is_exact else -1  # On one sample, only a clear pass is sure to be found again.
    sample, larger, *_ = SAMPLES["exact" if is_exact else "sampled"]
    if trials.method == "stated":
        sample = replace(sample, repeated_to=0, fewest_windows=sample.fewest_windows // 2)
    elif trials.has_tried(deployment, larger):
        sample, guess = larger, 1  # The fleet is at its edge already.
    borne = [0]

    def grown(step: int) -> Trials:
        return replace(trials, workloads=_grown(trials.workloads, 1 + _growth(step)), lowest_caps=False)

    def shortfall(step: int) -> float:
        if (score := grown(step).on(deployment, sample).score(errors)) >= 0:
            borne.append(step)
        return -score - 1e-12

    most = math.ceil(math.log(_FAR_BEYOND * max(times, 1), _GROWTH_STEP))
    smallest_passing(shortfall, guess, most, stride=max(2 / guess, _GROWTH_PRECISION), precision=_GROWTH_PRECISION)
    step = max(borne)
    # Where the first sample is too near to call, a comparison of the grown traffic goes on to a larger one.
    while step and trials.method == "sampled" and sample != larger and not grown(step).result(deployment).passes:
        step -= max(round(step * _GROWTH_PRECISION), 1)
    return _growth(step)


def _growth(step: int) -> float:
    return math.floor((_GROWTH_STEP**step - 1) * 1000) / 1000


def _grown(workloads: Workloads, times: float) -> Workloads:
    return tuple(replace(each, demand=each.demand.times(times)) for each in workloads)


def outage(trials: Trials, fleet: SizedFleet) -> Outage | None:
    """Of a single pool. None under autoscaling, which replaces what it loses."""
    (pool,) = fleet.deployment.pools
    if pool.fleet.autoscale:
        return None
    whole, harmed = (unprotected(Deployment((without_servers(pool, down),))) for down in (0, 1))
    unharmed = _busy_hour_attainment(trials.result(whole))
    lost = min(pool.replicas_per_server, pool.most_running)
    return Outage(lost, min(_busy_hour_attainment(trials.aside.result(harmed)), unharmed), unharmed)


def _busy_hour_attainment(result: SimResult) -> float:
    return min(
        (check.attainment for check in result.checks if check.span == BUSY and check.tier == 0),
        default=result.served.attainment,
    )


def recovery(trials: Trials, fleet: SizedFleet, workload: Workload, spike: Spike) -> Recovery:
    """It is back on target at the first of two bins in a row that are. Bins widen until that is seen."""
    demand, target, place = workload.demand, workload.slo.attainment, trials.workloads.index(workload)
    end_s = min(spike.at_s + spike.duration_s, demand.period_s)
    bin_s = max(5.0, _REQUESTS_PER_BIN / (demand.mean_rps * demand.replications))
    while True:
        after_s = np.unique(np.minimum(end_s + bin_s * np.arange(_BINS + 1), demand.period_s))
        sample = replace(SAMPLES[trials.method][0], edges_s=(spike.at_s, *after_s.tolist()))
        timeline = trials.on(fleet.deployment, sample).timeline
        assert timeline, "a simulated fleet has one"
        offered, on_time = timeline.workload_rps[place], timeline.workload_on_time_rps[place]
        during = float(on_time[0] / offered[0]) if offered[0] else 1.0
        on_target = (on_time >= target * offered)[1:]
        if len(on_target) == 0:  # It lasts until the period ends.
            return Recovery(spike.at_s, during, 0.0 if during >= target else None)
        back = np.flatnonzero(on_target & np.append(on_target[1:], after_s[-1] == demand.period_s))
        if len(back) or after_s[-1] == demand.period_s:
            return Recovery(spike.at_s, during, float(after_s[back[0]] - end_s) if len(back) else None)
        bin_s *= 8
