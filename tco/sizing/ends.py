"""The two ends of the range: the same task on the slowest and on the fastest replica that the measurements allow."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tco.scenario.fleet import MAX_REPLICAS
from tco.scenario.targets import LIMITS, Tier
from tco.sim.capacity import capacity, saturation_rps, targets_of
from tco.sim.fit import Fit
from tco.sim.model import ReplicaModel
from tco.sizing.arrangement import arrange, loads_of
from tco.sizing.effort import EFFORTS
from tco.sizing.equipment import Equipment
from tco.sizing.layout import Layout
from tco.sizing.load import Load
from tco.sizing.reach import best_case, is_within_reach
from tco.sizing.runner import Meter
from tco.sizing.task import SizingTask
from tco.sizing.usage import PoolUsage, SimResult

CAUTIOUS, OPTIMISTIC = range(2)


def equipment_at(task: SizingTask, end: int | None) -> list[Equipment | None]:
    """At one end of the range, or for the best fit. None stands for a hosted API."""

    def model(fit: Fit, load: Load) -> ReplicaModel:
        return fit.model if end is None or not load.fraction else fit.bounds(load.lengths, task.slo)[end]

    return [
        Equipment.of(pool, model(pool.fit, load), task) if pool.fit else None
        for pool, load in zip(task.pools, loads_of(task), strict=True)
    ]


def usages_at(
    task: SizingTask, end: int, layouts: Sequence[Layout], usages: tuple[SimResult, ...], meter: Meter
) -> tuple[SimResult, ...]:
    """`layouts` and `usages` are the best fit's."""
    best, equipment = equipment_at(task, None), equipment_at(task, end)
    if _is_certain(layouts[0], best, equipment):
        return usages
    if any(pool.fleet.autoscale for pool in task.pools):
        return tuple(_rescaled(task, usage, best, equipment) for usage in usages)
    return tuple(layout.usage() for layout in layouts_at(task, end, layouts, meter))


def layouts_at(task: SizingTask, end: int, layouts: Sequence[Layout], meter: Meter) -> Sequence[Layout]:
    """The best fit's `layouts`, searched for again at one end."""
    best, equipment = equipment_at(task, None), equipment_at(task, end)
    if _is_certain(layouts[0], best, equipment):
        return layouts
    within = {
        choice.equipment.pool.name: (choice.plausible[1], MAX_REPLICAS) if end == CAUTIOUS else (1, choice.plausible[0])
        for choice in layouts[0].choices
        if choice.plausible
    }
    if within and not has_headroom(task, equipment):
        task = _as_much_looser_as_it_is_slower(task, best, equipment)
        equipment = [each and Equipment.of(each.pool, each.service.model, task) for each in equipment]
    return arrange(task, equipment, EFFORTS["rough"], meter, within)


def _is_certain(layout: Layout, best: Sequence[Equipment | None], other: Sequence[Equipment | None]) -> bool:
    return other == best and not any(each.plausible and len(set(each.plausible)) > 1 for each in layout.choices)


def has_headroom(task: SizingTask, equipment: Sequence[Equipment | None]) -> bool:
    """Whether requests served alone leave a fifth of the allowed misses for queueing, or as much as the best fit's."""
    best = best_case(task, equipment)
    targets, usual = targets_of(task.slo), best_case(task, equipment_at(task, None)).attainment
    return is_within_reach(task, best) and bool((best.attainment - targets >= (usual - targets) / 5).all())


def _as_much_looser_as_it_is_slower(
    task: SizingTask, best: Sequence[Equipment | None], slower: Sequence[Equipment | None]
) -> SizingTask:
    """So that the range has a top even where the slower replica could never pass. A warning says so."""
    usual_s, slow_s = (np.quantile(best_case(task, each).latency_s, 0.95, axis=0) for each in (best, slower))
    times = np.maximum(slow_s / np.maximum(usual_s, 1e-12), 1).tolist()

    def looser(tier: Tier) -> dict[str, float]:
        return {limit: ms * by for limit, by in zip(LIMITS, times, strict=True) if (ms := getattr(tier, limit))}

    also = tuple(tier.model_copy(update=looser(tier)) for tier in task.slo.also)
    timeout_s = task.client.timeout_s and task.client.timeout_s * times[-1]
    return replace(
        task,
        slo=task.slo.model_copy(update={**looser(task.slo), "also": also}),
        client=task.client.model_copy(update={"timeout_s": timeout_s}),
    )


def _rescaled(
    task: SizingTask, usage: SimResult, best: Sequence[Equipment | None], other: Sequence[Equipment | None]
) -> SimResult:
    """An autoscaler's replicas follow the load, so they scale with one replica's capacity and need no new run."""
    pools = []
    for pool, load, usual, hardware in zip(usage.pools, loads_of(task), best, other, strict=True):
        if usual and hardware and load.fraction and not usual.pool.fleet.replicas:
            rates_rps = [capacity(each.service, load.lengths).rate_rps for each in (usual, hardware)]
            if not all(rates_rps):
                rates_rps = [saturation_rps(each.service, load.lengths) for each in (usual, hardware)]
            pool = _times(pool, rates_rps[0] / rates_rps[1] if rates_rps[1] else 1.0, usual)
        pools.append(pool)
    return replace(usage, pools=tuple(pools))


def _times(usage: PoolUsage, times: float, equipment: Equipment) -> PoolUsage:
    policy, spare = equipment.pool.fleet.autoscale, usage.spare_replicas
    hours_at: dict[int, float] = {}
    for size, hours in usage.hours_at_size:
        wanted = max((size - spare) * times, min(size - spare, 1), policy.min if policy else 1)
        wanted = min(wanted, policy.max) if policy else math.ceil(wanted)
        for whole, share in ((math.floor(wanted), 1 - wanted % 1), (math.floor(wanted) + 1, wanted % 1)):
            if share > 0:
                hours_at[whole + spare] = hours_at.get(whole + spare, 0.0) + hours * share
    return replace(usage, replicas=max(hours_at) - spare, hours_at_size=tuple(sorted(hours_at.items())))
