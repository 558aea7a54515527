"""The steps of a sizing, in order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tco.finding import Finding, Notice
from tco.scenario.traffic import Job
from tco.sim.capacity import capacity
from tco.sizing import what_if
from tco.sizing.arrangement import arrange
from tco.sizing.effort import EFFORTS
from tco.sizing.ends import CAUTIOUS, OPTIMISTIC, equipment_at, has_headroom, layouts_at, usages_at
from tco.sizing.equipment import Equipment
from tco.sizing.job import job_usage
from tco.sizing.layout import Layout
from tco.sizing.pace import slowest_pace
from tco.sizing.reach import best_case, is_within_reach, unreachable
from tco.sizing.runner import Meter
from tco.sizing.task import SizingTask
from tco.sizing.usage import SimResult, Sizing
from tco.wording import percent

_FEW_REQUESTS = 1000
_WARMUPS_IN_A_PERIOD = 3


def size(task: SizingTask) -> Sizing:
    if task.demand.job:
        return _size_job(task, task.demand.job)
    equipment, meter = equipment_at(task, CAUTIOUS if task.cautious else None), Meter()
    is_searched = any(pool.fit and not pool.fleet.replicas for pool in task.pools) and task.method != "stated"
    best = best_case(task, equipment)
    if is_searched and not is_within_reach(task, best):
        return Sizing(options=(), unreachable=unreachable(task, best))
    layouts = _layouts(task, equipment, meter)
    if all(map(_fails_at_any_size, layouts)):
        reached = layouts[0].estimate.attainment.min(axis=0)[: len(task.slo.tiers)]
        return Sizing(options=(), unreachable=unreachable(task, best, reached), simulated_requests=meter.requests)
    if task.cautious and len(layouts) == 1 and layouts[0].was_sized_to_pass:
        held = size(_holding(task, layouts[0]))
        needed = layouts[0].choices[0].needed_replicas if len(task.pools) == 1 else None
        return replace(held, needed_replicas=needed, simulated_requests=held.simulated_requests + meter.requests)
    sizing = _reported(task, layouts, meter)
    if layouts[0].choices and not is_within_reach(task, best):
        why = unreachable(task, best).reason
        options = (replace(each, failure=each.failure and f"{each.failure}, and {why}") for each in sizing.options)
        return replace(sizing, options=tuple(options))
    return sizing


def _layouts(task: SizingTask, equipment: Sequence[Equipment | None], meter: Meter) -> Sequence[Layout]:
    """A cautious fleet of fixed size is found as the top of the range is, so that the two agree."""
    is_fixed = not task.is_overflow and not any(pool.fleet.stated("replicas", "autoscale") for pool in task.pools)
    if task.cautious and is_fixed and has_headroom(task, equipment):
        on_the_best_fit = arrange(task, equipment_at(task, None), EFFORTS[task.method], meter)
        return layouts_at(task, CAUTIOUS, on_the_best_fit, meter)
    return arrange(task, equipment, EFFORTS[task.method], meter)


def _size_job(task: SizingTask, job: Job) -> Sizing:
    cautious, optimistic = (job_usage(task, job, equipment_at(task, end)[0]) for end in (CAUTIOUS, OPTIMISTIC))
    usage = cautious if task.cautious else job_usage(task, job, equipment_at(task, None)[0])
    return Sizing(options=(usage,), optimistic=(optimistic,), cautious=(cautious,))


def _fails_at_any_size(layout: Layout) -> bool:
    """The search reached a fleet so large that no request waits, and it still failed."""
    return any(
        choice.passed is False
        and not choice.station.scaling
        and choice.station.replicas != choice.equipment.most_replicas
        for choice in layout.choices
    )


def _holding(task: SizingTask, layout: Layout) -> SizingTask:
    """The task with the layout's sizes stated, to be reported on the best fit."""
    fleets = {}
    for choice in layout.choices:
        fleet, scaling = choice.equipment.pool.fleet, choice.station.scaling
        stated: dict[str, object] = {"replicas": choice.station.replicas or None}
        if scaling:
            stated = {"autoscale": scaling.policy.model_copy(update={"target_in_flight": scaling.target_in_flight})}
        fleets[choice.equipment.pool.name] = fleet.model_copy(update=stated)
    pools = tuple(replace(pool, fleet=fleets.get(pool.name, pool.fleet)) for pool in task.pools)
    return replace(task, pools=pools, cautious=False)


def _reported(task: SizingTask, layouts: Sequence[Layout], meter: Meter) -> Sizing:
    usages, layout = tuple(each.usage() for each in layouts), layouts[0]
    sizing = Sizing(options=usages, simulated_requests=meter.requests)
    is_single = len(task.pools) == 1 and bool(layout.choices)
    if is_single:
        choice = layout.choices[0]
        rate_rps = capacity(choice.equipment.service, task.demand.lengths).rate_rps
        sizing = replace(sizing, capacity_rps=rate_rps, needed_replicas=choice.needed_replicas)
    if task.method in ("quick", "rough") or not layout.choices:
        return sizing
    fleet = task.pools[0].fleet
    if is_single and (task.method != "stated" or fleet.failures or fleet.spare):
        sizing = replace(sizing, outage=what_if.outage(layout.branches[0]))
    if len(layouts) == 1 and any(branch.is_simulated for branch in layout.branches):
        recoveries = tuple(what_if.recovery(layout, spike) for spike in task.demand.traffic.events)
        sizing = replace(sizing, recoveries=recoveries, notices=tuple(_notices(task, layout, usages[0], sizing)))
    if task.method == "stated":
        return sizing
    cautious, optimistic = (usages_at(task, end, layouts, usages, meter) for end in (CAUTIOUS, OPTIMISTIC))
    return replace(sizing, cautious=cautious, optimistic=optimistic, simulated_requests=meter.requests)


def _notices(task: SizingTask, layout: Layout, usage: SimResult, sizing: Sizing) -> Iterator[Finding]:
    is_sampled = any(each.is_simulated and each.trials.is_sampled(each.chain) for each in layout.branches)
    or_exact = " or --exact" if is_sampled else ""
    for choice in layout.choices:
        if choice.plausible and choice.plausible[0] < choice.plausible[1]:
            yield Notice(
                "borderline_fleet",
                f"Attainment is within sampling error of its target, so {choice.plausible[0]} to "
                f"{choice.plausible[1]} replicas could be the answer. The range covers that. More "
                f"replications{or_exact} would narrow it.",
            )
    if layout.was_sized_to_pass and usage.failure is None:
        can_fail = any(pool.availability is not None for pool in usage.pools)
        if can_fail and (shortfall := layout.shortfall()):
            yield Notice("failures_miss_slo", f"With failures on, it {shortfall}. Raise fleet.spare to cover them.")
    fleet, outage = task.pools[0].fleet, sizing.outage
    if fleet.replicas and fleet.spare and not usage.failure and outage and outage.attainment < task.slo.attainment:
        yield Notice(
            "spares_in_use",
            f"It passes only because its spares serve: with one server down, {percent(outage.attainment)} of the busy "
            "hour meets the SLO. Raise fleet.replicas, or leave it out to have it sized.",
        )
    if usage.failure is None and task.method != "stated" and not has_headroom(task, equipment_at(task, CAUTIOUS)):
        yield Notice(
            "slo_at_risk",
            "The measurements also allow a slower replica that could hardly meet the SLO at any size, which the range "
            "does not show. Measure one request at a time, at the traffic's longer lengths.",
        )
    warmups_s = [slowest_pace(each.chain, each.trials.load).warmup_s for each in layout.branches if each.is_simulated]
    if task.demand.period_s < (wanted_s := _WARMUPS_IN_A_PERIOD * max(warmups_s, default=0.0)):
        yield Notice(
            "short_period",
            f"The period of {task.demand.period_s:,.4g} s starts with idle replicas and ends before queues build, so "
            f"attainment and utilisation are too good. Simulate at least {math.ceil(wanted_s):,} s.",
        )
    if usage.unstable:
        yield Notice("unstable", "The backlog only grows, so its latencies depend on how long the period is.")
    if task.method == "stated" and sizing.simulated_requests < _FEW_REQUESTS and not task.demand.trace:
        yield Notice(
            "few_requests",
            f"Only {sizing.simulated_requests:,} requests were simulated, so attainment and percentiles are rough. "
            "Raise replications or traffic.duration_s.",
        )
