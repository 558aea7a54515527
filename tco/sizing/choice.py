"""Choosing one pool's size, or its autoscaler's target."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit, ndtri

from tco.scenario.fleet import MAX_REPLICAS
from tco.sim.capacity import alone, capacity, saturation_rps
from tco.sim.run import Chain, Station
from tco.sizing.effort import EFFORTS
from tco.sizing.equipment import Equipment
from tco.sizing.estimate import BUSY
from tco.sizing.pace import LARGE_FLEET, pace_of
from tco.sizing.search import smallest_passing
from tco.sizing.trials import Trials, is_near, meets
from tco.traffic.swings import CLIP_SIGMAS
from tco.units import SECONDS_PER_HOUR

_BATCHES_TO_SHOW_OVERLOAD = 200
_TARGET_STEP = 1.06
_LEAST_TARGET = 0.05


@dataclass(frozen=True, kw_only=True)
class Choice:
    equipment: Equipment
    station: Station
    """With spares out of service and failures off."""
    passed: bool | None = None
    """None when the size was stated, not searched for."""
    needed_replicas: float | None = None
    plausible: tuple[int, int] | None = None
    """The sizes that another sample or seed might pick."""


def choose(
    trials: Trials, equipment: Equipment, ahead: tuple[Station, ...] = (), within: tuple[int, int] | None = None
) -> Choice:
    """The smallest pool that passes on what the stations `ahead` leave over, or else the largest allowed."""
    fleet = equipment.pool.fleet
    if fleet.replicas:
        return Choice(equipment=equipment, station=equipment.for_sizing(fleet.replicas))
    if fleet.autoscale and fleet.autoscale.target_in_flight:
        return Choice(equipment=equipment, station=equipment.for_sizing(0, fleet.autoscale.target_in_flight))
    if fleet.autoscale:
        return _choose_target(trials, equipment, ahead)

    def chain(replicas: int) -> Chain:
        return Chain((*ahead, equipment.for_sizing(replicas)))

    least, most = within or (1, MAX_REPLICAS)
    if not ahead:
        least = max(least, _replicas_to_keep_up(trials, equipment))
    most = min(most, equipment.most_replicas or most, max(_replicas_to_serve_each_alone(trials, equipment), least))
    least, precision = min(least, most), trials.effort.precision
    guess = replicas_by_capacity(trials, equipment, ahead)
    sampled = trials.with_effort(EFFORTS["sampled"]) if trials.effort == EFFORTS["exact"] else trials
    found = smallest_passing(
        lambda replicas: sampled.passes_busy_hour(chain(replicas)), guess, most, least, precision=precision
    )
    if found or sampled is not trials:
        start = found or most
        least = start if sampled is trials else least
        found = smallest_passing(
            lambda replicas: trials.passes(chain(replicas)), start, most, least, precision, precision
        )
    if found is None:
        return Choice(equipment=equipment, station=equipment.for_sizing(most), passed=False)
    is_small = found < LARGE_FLEET and within is None
    return Choice(
        equipment=equipment,
        station=equipment.for_sizing(found),
        passed=True,
        needed_replicas=_needed(trials, chain, found, guess) if is_small else float(found),
        plausible=_plausible(trials, chain, found) if is_small else (found, found),
    )


def replicas_by_capacity(trials: Trials, equipment: Equipment, ahead: tuple[Station, ...] = ()) -> float:
    """The busy hour's high swings over what one replica serves. It ignores pooling, so it is only a start."""
    load, service = trials.load, equipment.service
    each_rps = capacity(service, load.lengths).rate_rps or saturation_rps(service, load.lengths) / 2
    swing = math.exp(load.demand.bursts.sigma * float(np.clip(ndtri(trials.slo.attainment), 0, CLIP_SIGMAS)))
    taken_rps = sum(station.places * saturation_rps(station.service, load.lengths) for station in ahead)
    return max(load.busy_hour_rps * swing - taken_rps, 0) / each_rps if each_rps else 1.0


def _replicas_to_keep_up(trials: Trials, equipment: Equipment) -> int:
    """A short period ends before an overloaded fleet falls behind, but the month that it stands for does not."""
    load, service = trials.load, equipment.service
    each_rps, period_s = saturation_rps(service, load.lengths), load.demand.period_s
    if not 0 < each_rps * period_s < _BATCHES_TO_SHOW_OVERLOAD * service.model.max_batch:
        return 1
    return math.ceil(load.requests_per_period * float(alone(service, load.lengths).fits.mean()) / period_s / each_rps)


def _replicas_to_serve_each_alone(trials: Trials, equipment: Equipment) -> int:
    """Beyond this, more replicas change nothing."""
    load, demand = trials.load, trials.load.demand
    peak_rps = float(demand.expected.rate_rps.max()) * math.exp(CLIP_SIGMAS * demand.bursts.sigma)
    in_flight = min(peak_rps * pace_of(equipment.service, load.lengths).e2e_s, load.requests_per_period)
    if demand.trace:  # a log may stamp many requests with one time
        in_flight += np.unique(demand.trace.arrival_s, return_counts=True)[1].max() * demand.traffic.trace_scale
    return int(2 * in_flight + 10 * (math.sqrt(in_flight) + 1) * max(demand.bursts.cv**2, 1))


def _needed(trials: Trials, chain: Callable[[int], Chain], replicas: int, by_capacity: float) -> float:
    """Where attainment would cross its target, if replicas came in fractions."""
    if replicas == 1:
        return min(by_capacity, 1.0)
    attainments = [trials.busy_hour(chain(size))[0].attainment[BUSY, 0] for size in (replicas - 1, replicas)]
    below, above, target = logit(np.clip([*attainments, trials.slo.attainment], 1e-3, 1 - 1e-5))
    return float(replicas - 1 + (target - below) / (above - below)) if below < target < above else float(replicas)


def _plausible(trials: Trials, chain: Callable[[int], Chain], replicas: int) -> tuple[int, int]:
    def is_borderline(size: int) -> bool:
        return is_near(trials.busy_hour(chain(size))[0], trials.slo, errors=2)

    fewer = replicas > 1 and is_borderline(replicas - 1)
    more = is_near(trials.period(chain(replicas)).estimate, trials.slo, errors=2)
    return replicas - fewer, replicas + more


def _choose_target(trials: Trials, equipment: Equipment, ahead: tuple[Station, ...]) -> Choice:
    """The highest load per replica that passes: picked on the climb to the peak, then settled on the whole period."""
    load, service = trials.load, equipment.service
    highest = float(min(service.max_in_flight or math.inf, 1.5 * service.model.max_batch))
    steps = math.ceil(math.log(highest / _LEAST_TARGET, _TARGET_STEP))

    def chain(step: int) -> Chain:
        return Chain((*ahead, equipment.for_sizing(0, float(f"{highest / _TARGET_STEP**step:.3g}"))))

    hours = np.flatnonzero(load.demand.busy_hours)
    end_s = min((hours[len(hours) // 2] + 1.0) * SECONDS_PER_HOUR, load.demand.period_s)
    start_s = max(end_s - 2 * SECONDS_PER_HOUR, 0.0)

    def passes_the_peak(step: int) -> bool:
        runner = trials.runner(chain(step))
        requests = load.busy_hour_rps * runner.share * 3 * SECONDS_PER_HOUR
        replications = int(np.clip(3 * trials.effort.busy_hour[0] / requests, 1, trials.replications(runner.chain)))
        estimate, _ = runner.every_request(replications, start_s, end_s, warmup_s=SECONDS_PER_HOUR)
        return meets(estimate, trials.slo)

    at_capacity = capacity(service, load.lengths).rate_rps * pace_of(service, load.lengths).e2e_s
    guess = math.log(highest / max(at_capacity, _LEAST_TARGET), _TARGET_STEP) + 3
    picked = smallest_passing(passes_the_peak, guess, steps, stride=0.2) or steps
    least, stride = (picked, 0.1) if trials.effort == EFFORTS["rough"] else (1, 0.05)
    found = smallest_passing(
        lambda step: trials.passes(chain(step)), picked, steps, least, stride, 5 * trials.effort.precision
    )
    return Choice(equipment=equipment, station=chain(found or steps).stations[-1], passed=found is not None)
