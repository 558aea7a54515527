"""From a study to the simulator's terms: its traffic, and one sizing task for each candidate. No price enters."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

from tco.comparison.site_limit import most_replicas
from tco.comparison.study import ScenarioError, Study, in_scenario
from tco.scenario.candidate import Candidate
from tco.scenario.targets import Slo
from tco.sim.deployment import Deployment, Overflow, Pool, Split
from tco.sim.fit import Fit
from tco.sim.workload import Workload
from tco.sizing.task import Method, SizingTask
from tco.traffic.demand import Demand


def demand_key(study: Study) -> Hashable:
    """All that `demand_of` reads."""
    scenario = study.scenario
    return scenario.traffic, scenario.seed, scenario.replications, study.log, scenario.job


def demand_of(study: Study) -> Demand:
    scenario = study.scenario
    demand = Demand(scenario.traffic, scenario.seed, scenario.replications, study.log, scenario.job)
    with in_scenario():
        _ = demand.base  # Refuses a period without traffic, before anything is fitted.
    return demand


def require_stated_fleets(study: Study) -> None:
    for candidate in study.scenario.candidates:
        if candidate.measurements and not candidate.fleet.stated("replicas", "autoscale"):
            raise ScenarioError(
                f"candidate {candidate.name!r} has no fleet to run. Add fleet = {{ replicas = N }}, or use "
                "`tco compare` to have it sized."
            )


def sizing_task(
    study: Study, candidate: Candidate, demand: Demand, fits: Mapping[str, Fit], method: Method
) -> SizingTask:
    """A lone pool has no name, so that candidates that differ only in their prices are simulated once."""
    scenario, hybrid = study.scenario, candidate.hybrid
    pools = tuple(
        _pool(
            pool,
            fits,
            most_replicas(
                pool,
                study.curve_of.get(pool.name),
                fits.get(pool.name),
                scenario.site,
                bool(hybrid and hybrid.primary == pool.name),
            ),
        )
        for pool in study.pools_of(candidate)
    )
    deployment = Deployment((replace(pools[0], name=""),))
    if hybrid:
        deployment = Deployment(pools, Split(hybrid.split_input_tokens) if hybrid.split_input_tokens else Overflow())
    return SizingTask(
        deployment=deployment,
        workloads=(Workload(demand=demand, slo=Slo() if scenario.job else scenario.slo, client=scenario.client),),
        method=method,
        cautious=scenario.cautious and method != "stated",
    )


def _pool(candidate: Candidate, fits: Mapping[str, Fit], site_replicas: int | None) -> Pool:
    pool = Pool(
        name=candidate.name, fit=fits.get(candidate.name), fleet=candidate.fleet, max_context=candidate.max_context
    )
    if own := candidate.own:
        slots = None if own.servers_available is None else own.servers_available * own.replicas_per_server
        return replace(
            pool,
            replicas_per_server=own.replicas_per_server,
            max_replicas=min(filter(None, (slots, site_replicas)), default=None),
        )
    if (rent := candidate.rent) and rent.preemptions_per_hour:
        return replace(pool, preemptions_per_hour=rent.preemptions_per_hour, replacement_s=rent.replacement_s)
    return replace(pool, assumed_attainment=candidate.api.attainment) if candidate.api else pool
