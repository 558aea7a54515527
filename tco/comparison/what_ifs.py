"""The further fleets that a verdict rests on: at other volumes, with a better cache, and for each workload alone.

Each is a change to the scenario, sized on the best fit, so that a reader can make the same change and see it.
"""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tco.comparison.ranking import place, rank
from tco.comparison.results import CacheSaving, CandidateResult, OtherVolume
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, Study, states_volume
from tco.scenario.candidate import Candidate
from tco.scenario.changes import with_changes
from tco.scenario.model import Scenario
from tco.sizing.task import Method

Results = Mapping[str, CandidateResult]
Fleets = Callable[[Sequence[Scenario], Container[str]], Sequence[Results]]
"""Sizes and prices the named candidates of each scenario."""

OTHER_VOLUMES = (DEFAULT_REQUESTS_PER_DAY / 100, DEFAULT_REQUESTS_PER_DAY * 100)
HOST_CACHE_TIMES = 4
HOST_LOAD_TOKENS_PER_S = 150_000
"""The second tier that is tried. For an 8B model in 16 bits, that rate is about 20 GB/s."""
_NOTABLE_MISSES = 0.02


@dataclass(frozen=True)
class WhatIfs:
    other_volumes: tuple[OtherVolume, ...] | None = None
    """None when the volume was stated."""
    cache_savings: tuple[CacheSaving, ...] = ()
    alone: Mapping[str, tuple[CandidateResult, ...]] = field(default_factory=dict)
    """By candidate, a fleet for each workload."""


def what_ifs(study: Study, results: Results, method: Method, fleets: Fleets) -> WhatIfs:
    if method in ("quick", "rough"):
        return WhatIfs()
    alone = _alone(study, results, fleets)
    if method == "stated":
        return WhatIfs(alone=alone)
    return WhatIfs(_other_volumes(study, results, fleets), tuple(_cache_savings(study, results, fleets)), alone)


def _other_volumes(study: Study, results: Results, fleets: Fleets) -> tuple[OtherVolume, ...] | None:
    """Who wins far below and above a volume that was assumed."""
    if states_volume(study.stated):
        return None
    volumes = OTHER_VOLUMES if any(each.has_price for each in study.scenario.candidates) else ()
    scenarios = [with_changes(study.stated, {"traffic.requests_per_day": volume}) for volume in volumes]
    return tuple(
        OtherVolume(volume, tuple(ranking.winner for ranking in rank(others.values(), study.scenario)))
        for volume, others in zip(volumes, fleets(scenarios, results), strict=True)
    )


def _cache_savings(study: Study, results: Results, fleets: Fleets) -> Iterator[CacheSaving]:
    """For the cheapest fleet that was sized, where it misses prompts that a cache could hold."""
    sized = [each for each in results.values() if each.status == "ok" and each.candidate.measurements]
    best = min((each for each in sized if each.candidate.fleet.replicas is None), key=place, default=None)
    if best is None or not (study.has_structure and best.candidate.prefix_cache):
        return
    if best.pools[0].repeated_share - (best.cache_hit_share or 0) < _NOTABLE_MISSES:
        return
    settings = dict(_cache_settings(best))
    scenarios = [with_changes(study.stated, {f"candidate.{best.name}.{key}": to}) for key, to in settings.items()]
    for key, others in zip(settings, fleets(scenarios, {best.name}), strict=True):
        if others[best.name].status == "ok":
            yield CacheSaving(key, best, others[best.name])


def _cache_settings(result: CandidateResult) -> Iterator[tuple[str, object]]:
    candidate, fit = result.candidate, result.pools[0].fit
    if candidate.fleet.routing != "prefix" and (result.replicas or 0) > 1:
        yield "fleet.routing", "prefix"
    if tier := candidate.host_cache:
        yield "host_cache", {"tokens": 2 * tier.tokens, "load_tokens_per_s": tier.load_tokens_per_s}
    elif fit and (tokens := fit.model.kv_cache_tokens):
        yield "host_cache", {"tokens": HOST_CACHE_TIMES * tokens, "load_tokens_per_s": HOST_LOAD_TOKENS_PER_S}


def _alone(study: Study, results: Results, fleets: Fleets) -> dict[str, tuple[CandidateResult, ...]]:
    names = [name for name, each in results.items() if each.bill]
    if len(study.workloads) == 1:
        return {}
    scenarios = []
    for workload in study.stated.every_workload:
        candidates = tuple(_to_be_sized(each, is_job=bool(workload.job)) for each in study.stated.candidates)
        scenarios.append(study.stated.serving_only(workload).model_copy(update={"candidates": candidates}))
    by_workload = fleets(scenarios, names)
    return {name: tuple(each[name] for each in by_workload) for name in names}


def _to_be_sized(candidate: Candidate, is_job: bool) -> Candidate:
    """A stated size or reserved base is that of the shared fleet, and a job alone runs flat out."""
    unstated = {"replicas": None} | ({"autoscale": None} if is_job else {})
    rent = candidate.rent and candidate.rent.model_copy(update={"reserved_replicas": None})
    return candidate.model_copy(update={"fleet": candidate.fleet.model_copy(update=unstated), "rent": rent})
