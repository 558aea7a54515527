"""How a task's pools share its traffic: one alone, two split by prompt length, or one overflowing to another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tco.scenario.targets import Slo
from tco.sim.capacity import safe_in_flight, targets_of
from tco.sizing.choice import Choice, choose, replicas_by_capacity
from tco.sizing.effort import EFFORTS, Effort
from tco.sizing.equipment import Equipment
from tco.sizing.layout import Branch, Layout
from tco.sizing.load import Load
from tco.sizing.reach import best_case
from tco.sizing.runner import Meter
from tco.sizing.task import SizingTask
from tco.sizing.trials import Trials

Sizes = Mapping[str, tuple[int, int]]
"""For a pool's name, the least and the most replicas to consider."""


def loads_of(task: SizingTask) -> list[Load]:
    """One for each pool."""
    if task.split_input_tokens is None:
        return [Load(task.demand)] * len(task.pools)
    return [Load(task.demand, up_to_tokens=task.split_input_tokens), Load(task.demand, task.split_input_tokens)]


def arrange(
    task: SizingTask, equipment: Sequence[Equipment | None], effort: Effort, meter: Meter, within: Sizes | None = None
) -> list[Layout]:
    """The layouts worth pricing. `equipment` has None for a hosted API."""
    within = within or {}
    if task.is_overflow:
        return _overflowing(task, equipment, Trials(loads_of(task)[0], task.slo, effort, meter))
    branches = []
    for pool, hardware, load, slo in zip(task.pools, equipment, loads_of(task), _slos(task, equipment), strict=True):
        trials = Trials(load, slo, effort, meter)
        if hardware is None:
            branches.append(Branch(trials, (), pool))
        elif load.fraction == 0:
            idle = Choice(equipment=hardware, station=hardware.for_sizing(pool.fleet.replicas or 0))
            branches.append(Branch(trials, (idle,)))
        else:
            branches.append(Branch(trials, (choose(trials, hardware, within=within.get(pool.name)),)))
    return [Layout(tuple(branches), task.slo)]


def _slos(task: SizingTask, equipment: Sequence[Equipment | None]) -> list[Slo]:
    """Each pool of a split may lose the same share to queueing, below the best that it could do."""
    if len(task.pools) == 1:
        return [task.slo]
    best = best_case(task, equipment).meets
    slack = best.mean(axis=0) - targets_of(task.slo)
    slos = []
    for load in loads_of(task):
        own = best[load.takes(task.demand.lengths.input_tokens)] if load.fraction else best
        first, *others = np.clip(own.mean(axis=0) - slack, 0.01, 1).tolist()
        also = [tier.model_copy(update={"attainment": each}) for tier, each in zip(task.slo.also, others, strict=True)]
        slos.append(task.slo.model_copy(update={"attainment": first, "also": tuple(also)}))
    return slos


def _overflowing(task: SizingTask, equipment: Sequence[Equipment | None], trials: Trials) -> list[Layout]:
    """Only prices can say how large the primary should be, so there is a layout for each of several sizes."""
    primary, overflow = equipment
    assert primary, "a scenario refuses a hosted API as the primary, since it never fills"
    if primary.pool.fleet.stated("replicas", "autoscale"):
        firsts = [replace(choose(trials, primary), passed=None)]
    else:
        most = min(math.ceil(replicas_by_capacity(trials, primary)), primary.most_replicas or math.inf)
        sizes = np.unique(np.rint(np.linspace(0, most, trials.effort.primary_sizes + 1)).astype(int).clip(1))
        firsts = [Choice(equipment=primary, station=primary.for_sizing(size)) for size in sizes.tolist()]
    if len(firsts) > 3 and trials.effort == EFFORTS["sampled"]:
        trials = trials.with_effort(Effort(busy_hour=(200e3, 800e3), other_hours=200e3))
    cap = primary.service.max_in_flight or safe_in_flight(primary.service, trials.load.lengths)
    capped = replace(primary, service=replace(primary.service, max_in_flight=cap))
    branches = []
    for first in firsts:
        first = replace(first, equipment=capped, station=replace(first.station, service=capped.service))
        if overflow is None:
            branches.append(Branch(trials, (first,), task.pools[1]))
        else:
            branches.append(Branch(trials, (first, choose(trials, overflow, ahead=(first.station,)))))
    return [Layout((branch,), task.slo) for branch in branches]
