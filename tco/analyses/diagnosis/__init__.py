"""Diagnosis: what limits each candidate of a comparison, and what to try before buying more of it."""

from collections.abc import Sequence

from tco.analyses.diagnosis.case import Case, examine, main_workload, pools_to_diagnose
from tco.analyses.diagnosis.pipeline import pipeline_notices, pipeline_of
from tco.analyses.diagnosis.remedies import advice, first_to_try, idle_utilisation, priced_remedies
from tco.analyses.diagnosis.results import Diagnosis
from tco.analyses.diagnosis.roofline import physical_notices
from tco.comparison.planner import on_threads
from tco.comparison.results import Comparison
from tco.finding import Finding

__all__ = ["diagnose"]


def diagnose(comparison: Comparison) -> tuple[Diagnosis, ...]:
    """One for each measured candidate or pool, in the ranking's order. A hosted API has none."""
    cases = list(on_threads(lambda pair: examine(comparison, *pair), list(pools_to_diagnose(comparison))))
    return tuple(_diagnosis(case, cases, comparison) for case in cases)


def _diagnosis(case: Case, cases: Sequence[Case], comparison: Comparison) -> Diagnosis:
    pipeline = pipeline_of(case, cases)
    notices = (*physical_notices(case.spec, case.roofline), *pipeline_notices(pipeline), *_cache_notices(case))
    if len(comparison.workloads) > 1:
        notices += (Finding("diagnosed_on_one_workload", workload=main_workload(comparison).name),)
    priced = priced_remedies(case, cases, comparison)
    advised = list(advice(case, pipeline, notices, priced))
    main = case.phase("decode") or case.phase("prefill")
    return Diagnosis(
        name=case.name,
        colour=case.colour,
        bound="pipeline" if pipeline.is_bound else main.bound if main and case.is_sound else None,
        curve=case.curve,
        facts=case.pool.candidate.facts,
        try_first=first_to_try(priced, advised),
        specification=case.spec,
        roofline=case.roofline,
        knee=case.knee,
        pipeline=pipeline,
        unit_cost=case.result.unit_cost if case.result and case.result.status == "ok" else None,
        remedies=(*priced, *advised),
        idle_utilisation=idle_utilisation(case),
        kv_cache_is_derived=case.cache_is_derived,
        notices=notices,
    )


def _cache_notices(case: Case) -> list[Finding]:
    is_the_limit = case.knee is None or case.knee.stopped_by == "kv_cache"
    return [Finding("kv_cache_not_planned")] if case.cache_is_derived and is_the_limit else []
