"""Whether the host starves the device: from its curves at several core counts, or from a request's stage timings."""

from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from tco.analyses.diagnosis.case import Case
from tco.analyses.diagnosis.results import HostPoint, Pipeline
from tco.curves.model import Curve
from tco.errors import InputError
from tco.finding import Finding
from tco.scenario.facts import Stages

FEWEST_CORES_PER_DEVICE = 4
NOTABLE_GAIN = 1.1
HOST_BOUND_SHARE = 0.5
PCIE_4_GB_PER_S = 25.0
HOST_STAGES = ("tokenise", "transfer", "post_process")
_COLUMNS = {f"{stage}_ms": stage for stage in Stages.model_fields} | {
    "tokenize_ms": "tokenise",
    "postprocess_ms": "post_process",
}


def pipeline_of(case: Case, cases: Sequence[Case]) -> Pipeline:
    facts, cores = case.pool.candidate.facts, case.curve.host_cores
    has_host = case.spec.kind != "cpu"
    link_ms = facts.transfer_mb / (facts.link_gb_per_s or PCIE_4_GB_PER_S) if facts.transfer_mb else None
    stages = facts.stages_ms or _stages_in(case.curve)
    timed: dict[str, float] = stages.model_dump(exclude_none=True) if stages else {}
    if timed and link_ms:
        timed.setdefault("transfer", link_ms)
    host_ms = sum(timed.get(stage, 0.0) for stage in HOST_STAGES)
    host_share = host_ms / (host_ms + timed["infer"]) if timed.keys() & set(HOST_STAGES) else None
    sweep = _host_sweep(case, cases) if has_host else ()
    findings = (_more_cores_help(case.name, sweep), None if host_share is None else host_share >= HOST_BOUND_SHARE)
    return Pipeline(
        is_bound=max((finding for finding in findings if finding is not None), default=None),
        cores_per_device=cores / case.spec.devices if cores and has_host else None,
        host_sweep=sweep,
        stages_ms=tuple((stage, timed[stage]) for stage in Stages.model_fields if stage in timed),
        host_share=host_share,
        link_ms=link_ms,
    )


def pipeline_notices(pipeline: Pipeline) -> Iterator[Finding]:
    if (cores := pipeline.cores_per_device) and cores < FEWEST_CORES_PER_DEVICE:
        yield Finding("few_host_cores", cores=cores, fewest=FEWEST_CORES_PER_DEVICE)


def differs_only_in_cores(case: Case, other: Case) -> bool:
    both_stated = bool(case.curve.host_cores and other.curve.host_cores)
    return both_stated and case.has_model_of(other) and case.has_device_of(other) and case.spec.bits == other.spec.bits


def _host_sweep(case: Case, cases: Sequence[Case]) -> tuple[HostPoint, ...]:
    points = [
        HostPoint(other.name, other.curve.host_cores or 0, other.knee.capacity_rps, other.knee.saturation_rps)
        for other in cases
        if other.knee and differs_only_in_cores(case, other)
    ]
    is_a_sweep = len({point.host_cores for point in points}) > 1
    return tuple(sorted(points, key=lambda point: point.host_cores)) if is_a_sweep else ()


def _more_cores_help(name: str, sweep: Sequence[HostPoint]) -> bool | None:
    """At the largest count it is known only when the step before it gained nothing."""

    def gains(low: HostPoint, high: HostPoint) -> bool:
        is_faster = high.saturation_rps > NOTABLE_GAIN * low.saturation_rps
        return is_faster or high.capacity_rps > NOTABLE_GAIN * low.capacity_rps

    own = next((point for point in sweep if point.name == name), None)
    if own is None:
        return None
    if larger := [point for point in sweep if point.host_cores > own.host_cores]:
        return any(gains(own, point) for point in larger)
    return None if gains([point for point in sweep if point.host_cores < own.host_cores][-1], own) else False


def _stages_in(curve: Curve) -> Stages | None:
    """From columns such as `tokenise_ms`, in the row of highest throughput that has `infer_ms`."""
    for point in sorted(curve.points, key=lambda each: each.achieved_rps or 0.0, reverse=True):
        cells = {_COLUMNS[key.lower()]: text for key, text in point.extra if key.lower() in _COLUMNS}
        if "infer" in cells:
            try:
                return Stages.model_validate({stage: float(text.replace(",", ".")) for stage, text in cells.items()})
            except (ValueError, ValidationError):
                raise InputError(
                    f"{point.origin}: a stage timing is not a number of milliseconds. Write plain numbers under "
                    f"{', '.join(f'{stage}_ms' for stage in cells)}, with infer_ms above 0."
                ) from None
    return None
