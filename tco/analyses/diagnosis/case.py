"""One measured set-up of a comparison, with what can be worked out from it alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tco.analyses.diagnosis.knee import find_knee
from tco.analyses.diagnosis.results import Knee, RooflinePoint, Specification
from tco.analyses.diagnosis.roofline import physical_notices, roofline
from tco.analyses.diagnosis.specification import specify
from tco.catalog.devices import words_of
from tco.comparison.results import CandidateResult, Comparison, PoolResult
from tco.curves.model import Curve
from tco.curves.model_names import model_family
from tco.sim.deployment import Pool
from tco.sim.workload import Workload


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    pool: PoolResult
    curve: Curve
    colour: int
    result: CandidateResult | None
    """None for a pool that serves only inside a hybrid, and so has no cost of its own."""
    spec: Specification
    roofline: tuple[RooflinePoint, ...]
    knee: Knee | None
    cache_is_derived: bool
    """The KV cache is what the memory leaves beside the weights: the fleet was sized without that limit."""

    @property
    def name(self) -> str:
        return self.pool.name

    @property
    def is_sound(self) -> bool:
        """Its model fits in the memory, and no step beats a roof."""
        return all(notice.code == "looks_untuned" for notice in physical_notices(self.spec, self.roofline))

    def phase(self, name: str) -> RooflinePoint | None:
        return next((point for point in self.roofline if point.phase == name), None)

    def has_model_of(self, other: "Case") -> bool:
        """An unnamed model is taken for the same, as it is in the ranking."""
        mine, theirs = self.curve.model, other.curve.model
        return mine is None or theirs is None or model_family(mine) == model_family(theirs)

    def has_device_of(self, other: "Case") -> bool:
        mine, theirs = ((words_of(each.device or ""), each.kind, each.devices) for each in (self.spec, other.spec))
        return mine == theirs


def pools_to_diagnose(comparison: Comparison) -> Iterator[tuple[CandidateResult, PoolResult]]:
    """Each pool with a curve, once: as a candidate of its own where it is one."""
    seen = set()
    for result in sorted(comparison.ranked, key=lambda each: each.candidate.hybrid is not None):
        for pool in result.pools:
            if pool.curve and pool.name not in seen:
                seen.add(pool.name)
                yield result, pool


def main_workload(comparison: Comparison) -> Workload:
    """Of those with an SLO, the one with most tokens. A batch is swept on one workload's lengths."""

    def weight(workload: Workload) -> tuple[bool, float]:
        demand = workload.demand
        return demand.job is None, demand.mean_rps * (demand.mean_input_tokens + demand.mean_output_tokens)

    return max(comparison.workloads, key=weight)


def examine(comparison: Comparison, result: CandidateResult, pool: PoolResult) -> Case:
    scenario, curve, fit, candidate = comparison.scenario, pool.curve, pool.fit, pool.candidate
    assert curve and fit, "only a measured pool is examined"
    spec = specify(curve, candidate.facts, scenario.device_table)
    derived_tokens = None if fit.model.kv_cache_tokens else _cache_tokens(spec)
    model = replace(fit.model, kv_cache_tokens=derived_tokens) if derived_tokens else fit.model
    replica = Pool.of(model, max_context=candidate.max_context, max_in_flight=candidate.fleet.max_in_flight)
    workload = main_workload(comparison)
    as_deployed = replace(curve, max_batch=candidate.max_batch or curve.max_batch)
    return Case(
        pool=pool,
        curve=curve,
        colour=result.colour,
        result=None if result.candidate.hybrid else result,
        spec=spec,
        roofline=roofline(curve, fit.batches, spec),
        knee=find_knee(as_deployed, replica, workload, fit.inferred),
        cache_is_derived=derived_tokens is not None,
    )


def _cache_tokens(spec: Specification) -> int | None:
    if not (spec.memory_gb and spec.weights_gb and spec.kv_kb_per_token) or spec.weights_gb >= spec.memory_gb:
        return None
    return min(int((spec.memory_gb - spec.weights_gb) * 1e6 / spec.kv_kb_per_token), 1 << 40) or None
