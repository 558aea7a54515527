"""From a scenario's resolved workloads to the simulator's, which share one period."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tco.errors import InputError
from tco.scenario.model import Scenario
from tco.scenario.targets import Slo
from tco.scenario.workload import WorkloadSection
from tco.sim.workload import Workload
from tco.traffic.demand import Demand
from tco.traffic.rate_series import RateSeries
from tco.traffic.trace import Trace

Log = Trace | RateSeries | None
_SEED_STRIDE = 1_000_003
"""Between the seeds of workloads, so that their swings are independent."""


def workloads_of(scenario: Scenario, sections: Sequence[WorkloadSection], logs: Sequence[Log]) -> tuple[Workload, ...]:
    demands = [
        Demand(each.traffic, scenario.seed + place * _SEED_STRIDE, scenario.replications, log, each.job)
        for place, (each, log) in enumerate(zip(sections, logs, strict=True))
    ]
    if len(demands) > 1:
        demands = _over_one_period(sections, demands)
    workloads = []
    for each, demand in zip(sections, demands, strict=True):
        try:
            checked = _checked(demand)
        except InputError as error:
            raise InputError(f"{place_of(each)}{error}") from error
        slo = each.slo if each.job is None else Slo(attainment=1.0) if len(sections) > 1 else Slo()
        workloads.append(Workload(demand=checked, slo=slo, client=each.client, name=each.name, priority=each.priority))
    return tuple(workloads)


def place_of(workload: WorkloadSection) -> str:
    """What an error about it starts with."""
    return f"workload {workload.name!r}: " if workload.name else ""


@lru_cache(maxsize=32)
def _checked(demand: Demand) -> Demand:
    """Refuses a period without traffic. Equal demands become one object, and share what it has worked out."""
    _ = demand.base, demand.has_structure
    return demand


def _over_one_period(sections: Sequence[WorkloadSection], demands: Sequence[Demand]) -> list[Demand]:
    """That of the shortest log, or the one that is stated."""
    pairs = list(zip(sections, demands, strict=True))
    given = {each.name: demand.period_s for each, demand in pairs if demand.log or each.traffic.duration_s}
    if not given:
        return list(demands)
    shortest = min(given, key=given.__getitem__)
    for each in sections:
        if each.traffic.duration_s not in (None, given[shortest]):
            raise InputError(
                f"{place_of(each)}traffic.duration_s is {each.traffic.duration_s:,.10g}, but {shortest!r} lasts "
                f"{given[shortest]:,.10g} s, and workloads share one period. Make them equal, or leave it out."
            )
        if late := [event for event in each.traffic.events if event.at_s >= given[shortest]]:
            raise InputError(
                f"{place_of(each)}the event at_s = {late[0].at_s:,.10g} starts after the period, which "
                f"{shortest!r} ends at {given[shortest]:,.10g} s. Move the event, or lengthen that workload."
            )
    period = {"duration_s": given[shortest]}
    return [replace(demand, traffic=demand.traffic.model_copy(update=period)) for demand in demands]
