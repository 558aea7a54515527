"""The fleets worth pricing for a deployment: its open pools sized by its route, then put into service."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tco.finding import Finding
from tco.sim.capacity import alone, safe_in_flight
from tco.sim.cells import WHOLE
from tco.sim.deployment import Deployment, Pool, Single, Split
from tco.sim.result import SimResult
from tco.sim.workload import Workload
from tco.sizing.bracket import smallest_passing
from tco.sizing.feasibility import best_case, unreachable
from tco.sizing.search import Search, is_open, most_serving, replicas_by_capacity
from tco.sizing.trials import Trials

Limits = Mapping[int, tuple[int, int]]
"""By a pool's place: the least and the most replicas to consider."""

_PRIMARY_SIZES = 10
_CAP_SHARES = (1, 0.85, 0.7)
_MADE_UP_BY_REPLICAS = 0.2
"""Failures that add more than this share to the misses that the SLO allows call for a spare, not a larger fleet."""


@dataclass(frozen=True)
class SizedFleet:
    deployment: Deployment
    result: SimResult
    """With spares serving and failures on."""
    searches: tuple[tuple[Search, int], ...] = ()
    """For each pool that was open, with the step that it ended at."""

    @property
    def fails_at_any_size(self) -> bool:
        """A search reached a fleet so large that no request waits, and it still failed."""
        return any(
            not (pool := self.deployment.pools[search.place]).fleet.autoscale
            and step == search.last_step != most_serving(pool)
            and not search.result(step).passes
            for search, step in self.searches
        )


def fleets_for(trials: Trials, deployment: Deployment, limits: Limits | None = None) -> list[SizedFleet]:
    route, limits = deployment.route, limits or {}
    if isinstance(route, Single):
        return [_completed(trials, deployment, route.pool, limits)]
    if isinstance(route, Split):
        return [_split(trials, deployment, route.input_tokens, limits)]
    return list(_overflowing(trials, deployment))


def _completed(
    trials: Trials, deployment: Deployment, place: int, limits: Limits, before: tuple[tuple[Search, int], ...] = ()
) -> SizedFleet:
    """With the pool at `place`, the last that may be open, as small as the whole deployment's SLO allows."""
    if not is_open(deployment.pools[place]):
        return SizedFleet(deployment, trials.result(deployment), before)
    search = Search(trials, deployment, place)
    step = search.smallest(*limits.get(place, ()))
    result = trials.result(search.at(step))
    if not search.result(step).passes and not result.passes:
        result = replace(result, failure=_at_its_limit(result.failure, deployment.pools[place], step))
    elif not result.passes:
        larger = _is_slightly_short(result) and smallest_passing(
            lambda each: trials.result(search.at(each)).score(), step, search.last_step, step, 0.005, 0.005
        )
        step, result = larger or step, trials.result(search.at(larger or step))
        result = result if larger else replace(result, failure=Finding("needs_a_spare", miss=result.failure))
    return SizedFleet(search.at(step), result, (*before, (search, step)))


def _is_slightly_short(result: SimResult) -> bool:
    checks = [check for check in result.checks if check.span == WHOLE]
    return all(check.margin() >= -_MADE_UP_BY_REPLICAS * (1 - check.target) for check in checks)


def _at_its_limit(miss: Finding | None, pool: Pool, replicas: int) -> Finding | None:
    if policy := pool.fleet.autoscale:
        return Finding("fails_at_any_target", miss=miss, least=policy.min, most=policy.max)
    return Finding("fails_on_all_servers", miss=miss) if replicas == most_serving(pool) else miss


def _split(trials: Trials, deployment: Deployment, input_tokens: int, limits: Limits) -> SizedFleet:
    """The first pool may lose its share of the requests that queues may lose. The second makes the whole pass."""
    sides = list(zip(*(each.split_at(input_tokens) for each in trials.workloads), strict=True))
    for place, side in enumerate(sides):
        if is_open(pool := deployment.pools[place]) and not any(each.fraction for each in side):
            deployment = deployment.with_pool(place, _unused(pool))
    if not all(map(is_open, deployment.pools)):
        return _completed(trials, deployment, int(is_open(deployment.pools[1])), limits)
    pairs = zip(trials.workloads, sides[0], strict=True)
    short = tuple(_with_its_share_of_slack(deployment, whole, side) for whole, side in pairs if side.fraction)
    search = Search(replace(trials, workloads=short), replace(deployment, route=Single(0)), 0)
    step = search.smallest(*limits.get(0, ()))
    return _completed(trials, replace(search.at(step), route=deployment.route), 1, limits, ((search, step),))


def _with_its_share_of_slack(deployment: Deployment, whole: Workload, side: Workload) -> Workload:
    slack, slo = best_case(deployment, whole).attainment - whole.targets, whole.slo
    first, *others = np.clip(alone(deployment.pools[0], side).attainment - slack, 0.01, 1).tolist()
    also = tuple(tier.model_copy(update={"attainment": each}) for tier, each in zip(slo.also, others, strict=True))
    return replace(side, slo=slo.model_copy(update={"attainment": first, "also": also}))


def _overflowing(trials: Trials, deployment: Deployment) -> Iterator[SizedFleet]:
    """Only prices can say how large the primary should be, so there are several, and each pool alone among them."""
    primary, overflow = deployment.pools
    primary_alone = Deployment((primary, _unused(overflow)), Single(0))
    if primary.fleet.stated("replicas", "autoscale"):
        primaries = [_completed(trials, primary_alone, 0, {}).deployment.pools[0] if is_open(primary) else primary]
    else:
        most = min(math.ceil(replicas_by_capacity(primary, trials.workloads)), most_serving(primary))
        count = _PRIMARY_SIZES // 2 if trials.method == "rough" else _PRIMARY_SIZES
        sizes = np.unique(np.rint(np.linspace(0, most, count + 1)).astype(int).clip(1))
        primaries = [primary.with_fleet(replicas=size) for size in sizes.tolist()]
    for pool in primaries:
        yield _completed(trials, _capped(trials, deployment.with_pool(0, pool)), 1, {})
    for place, single in enumerate((primary_alone, Deployment((_unused(primary), overflow), Single(1)))):
        if not deployment.pools[1 - place].fleet.stated("replicas", "autoscale") and not unreachable(
            single, trials.workloads
        ):
            yield _completed(trials, single, place, {})


def _capped(trials: Trials, deployment: Deployment) -> Deployment:
    """With the largest cap that keeps the primary's requests on time, and a lower one where it is always full."""
    primary, overflow = deployment.pools
    if primary.fleet.max_in_flight:
        return deployment
    safe = min(safe_in_flight(primary, each) for each in trials.workloads)
    capped = [deployment.with_pool(0, primary.with_fleet(max_in_flight=math.ceil(safe * each))) for each in _CAP_SHARES]
    judge, beside = (trials.aside, Pool(fit=None)) if overflow.fit else (trials, overflow)
    return next((each for each in capped if judge.result(each.with_pool(1, beside)).passes), capped[0])


def _unused(pool: Pool) -> Pool:
    return pool.with_fleet(replicas=0, spare=0, autoscale=None) if pool.fit else pool
