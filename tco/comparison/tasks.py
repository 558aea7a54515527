"""From a study to the simulator's terms: one sizing task for each candidate. No price enters."""

from collections.abc import Mapping
from dataclasses import replace

from tco.comparison.site_limit import most_replicas
from tco.comparison.study import ScenarioError, Study
from tco.scenario.candidate import Candidate
from tco.scenario.fleet import Hybrid
from tco.sim.deployment import Deployment, Overflow, Pool, Split
from tco.sim.fit import Fit
from tco.sizing.task import Method, SizingTask


def require_stated_fleets(study: Study) -> None:
    for candidate in study.scenario.candidates:
        if candidate.measurements and not candidate.fleet.stated("replicas", "autoscale"):
            raise ScenarioError(
                f"candidate {candidate.name!r} has no fleet to run. Add fleet = {{ replicas = N }}, or use "
                "`tco compare` to have it sized."
            )


def sizing_task(study: Study, candidate: Candidate, fits: Mapping[str, Fit], method: Method) -> SizingTask:
    """A lone pool has no name, so that candidates that differ only in their prices are simulated once."""
    scenario, hybrid = study.scenario, candidate.hybrid
    pools = tuple(_pool(study, each, fits.get(each.name), hybrid) for each in study.pools_of(candidate))
    deployment = Deployment((replace(pools[0], name=""),))
    if hybrid:
        deployment = Deployment(pools, Split(hybrid.split_input_tokens) if hybrid.split_input_tokens else Overflow())
    return SizingTask(
        deployment=deployment,
        workloads=study.workloads,
        method=method,
        cautious=scenario.cautious and method != "stated",
    )


def _pool(study: Study, candidate: Candidate, fit: Fit | None, hybrid: Hybrid | None) -> Pool:
    pool = Pool(
        name=candidate.name,
        fit=fit,
        fleet=candidate.fleet,
        max_context=candidate.max_context,
        prefix_cache=candidate.prefix_cache,
        host_cache=candidate.host_cache,
    )
    if own := candidate.own:
        is_primary = bool(hybrid and hybrid.primary == candidate.name)
        site_replicas = most_replicas(
            candidate, study.curve_of.get(candidate.name), fit, study.scenario.site, is_primary
        )
        slots = None if own.servers_available is None else own.servers_available * own.replicas_per_server
        return replace(
            pool,
            replicas_per_server=own.replicas_per_server,
            max_replicas=min(filter(None, (slots, site_replicas)), default=None),
        )
    if (rent := candidate.rent) and rent.preemptions_per_hour:
        return replace(pool, preemptions_per_hour=rent.preemptions_per_hour, replacement_s=rent.replacement_s)
    return replace(pool, assumed_attainment=candidate.api.attainment) if candidate.api else pool
