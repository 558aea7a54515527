"""The two ends of the range: the same question on the slowest and the fastest replica that the measurements allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tco.scenario.fleet import MAX_REPLICAS
from tco.scenario.targets import LIMITS, Tier
from tco.sim.deployment import Deployment, Split
from tco.sim.evaluate import Workloads
from tco.sim.period import work_per_request
from tco.sim.workload import Workload
from tco.sizing.feasibility import best_case
from tco.sizing.fleets import Limits, SizedFleet, fleets_for
from tco.sizing.search import is_open
from tco.sizing.trials import Trials

CAUTIOUS, OPTIMISTIC = range(2)


def at_end(deployment: Deployment, workloads: Workloads, end: int | None) -> Deployment:
    """With each fit replaced by one replica: an end of its range for the main workload, or with None the best."""
    route, pools = deployment.route, []
    for place, pool in enumerate(deployment.pools):
        if pool.fit and end is not None:
            work = np.multiply(work_per_request(pool, workloads), [each.requests_per_period for each in workloads])
            main = workloads[int(np.argmax(work))]
            main = main.split_at(route.input_tokens)[place] if isinstance(route, Split) else main
            pool = pool.with_model(pool.fit.bounds(main.lengths, main.slo)[end])
        pools.append(pool.with_model(pool.model) if pool.fit else pool)
    return replace(deployment, pools=tuple(pools))


def plausible_sizes(fleets: Sequence[SizedFleet]) -> Limits:
    """What another seed might pick, for each pool of a lone fleet whose size was searched for."""
    searches = fleets[0].searches if len(fleets) == 1 and fleets[0].result.passes else ()
    pools = fleets[0].deployment.pools
    return {each.place: each.plausible(step) for each, step in searches if not pools[each.place].fleet.autoscale}


def fleets_at(trials: Trials, deployment: Deployment, end: int, best: Sequence[SizedFleet]) -> Sequence[SizedFleet]:
    """The `best` fit's fleets, searched for again at one end."""
    workloads, plausible = trials.workloads, plausible_sizes(best)
    usual, other = at_end(deployment, workloads, None), at_end(deployment, workloads, end)
    if other == usual and all(low == high for low, high in plausible.values()):
        return best
    limits = {place: (high, MAX_REPLICAS) if end == CAUTIOUS else (1, low) for place, (low, high) in plausible.items()}
    if any(map(is_open, deployment.pools)) and not leaves_room_to_queue(usual, other, workloads):
        workloads = tuple(_as_much_looser_as_it_is_slower(each, usual, other) for each in workloads)
    return fleets_for(replace(trials.aside, workloads=workloads), other, limits)


def leaves_room_to_queue(usual: Deployment, other: Deployment, workloads: Workloads) -> bool:
    """Whether requests served alone on the `other` replica leave a fifth of the misses that the usual one leaves."""
    slacks = ([best_case(each, one).attainment - one.targets for each in (usual, other)] for one in workloads)
    return all((slack >= np.maximum(usual_slack / 5, 0)).all() for usual_slack, slack in slacks)


def _as_much_looser_as_it_is_slower(workload: Workload, usual: Deployment, slower: Deployment) -> Workload:
    """So that the range has a top even where the slower replica could never pass. A warning says so."""
    usual_s, slow_s = (np.quantile(best_case(each, workload).latency_s, 0.95, axis=0) for each in (usual, slower))
    times, slo, client = np.maximum(slow_s / np.maximum(usual_s, 1e-12), 1).tolist(), workload.slo, workload.client

    def looser(tier: Tier) -> dict[str, float]:
        return {limit: ms * by for limit, by in zip(LIMITS, times, strict=True) if (ms := getattr(tier, limit))}

    also = tuple(tier.model_copy(update=looser(tier)) for tier in slo.also)
    return replace(
        workload,
        slo=slo.model_copy(update={**looser(slo), "also": also}),
        client=client.model_copy(update={"timeout_s": client.timeout_s and client.timeout_s * times[-1]}),
    )
