"""What to try: the remedies that another candidate's curve can price, then advice that nobody has measured."""

from collections.abc import Iterator, Sequence
from typing import Literal

from tco.analyses.diagnosis.case import Case
from tco.analyses.diagnosis.pipeline import FEWEST_CORES_PER_DEVICE, HOST_STAGES, differs_only_in_cores
from tco.analyses.diagnosis.results import Pipeline, Remedy
from tco.comparison.results import Comparison
from tco.finding import Finding

Measured = Literal["host_cores", "precision", "smaller_device"]
MOSTLY_IDLE = 0.1


def priced_remedies(case: Case, cases: Sequence[Case], comparison: Comparison) -> list[Remedy]:
    """Those that can be recommended come first, from the cheapest."""
    others = [other for other in cases if other is not case and other.result and case.has_model_of(other)]
    remedies = [_priced(kind, case, other, comparison) for other in others if (kind := _kind(case, other))]
    return sorted(remedies, key=lambda each: (bool(each.obstacle), each.unit_cost.value if each.unit_cost else 1e300))


def first_to_try(priced: Sequence[Remedy], advice: Sequence[Remedy]) -> Remedy | None:
    """Doubtful measurements first; then a measured saving; then one that awaits a quality score; then advice."""
    doubts = [each for each in advice if each.kind == "check"]
    savings = [each for each in priced if not each.obstacle and (each.saving is None or each.saving > 0)]
    hopes = [each for each in priced if each.obstacle and (each.saving or 0) > 0]
    return next(iter((*doubts, *savings, *hopes, *advice)), None)


def _kind(case: Case, other: Case) -> Measured | None:
    if differs_only_in_cores(case, other) and case.spec.kind != "cpu":
        return "host_cores" if (other.curve.host_cores or 0) > (case.curve.host_cores or 0) else None
    if case.has_device_of(other) and case.curve.host_cores == other.curve.host_cores and _has_fewer_bits(other, case):
        return "precision"
    return "smaller_device" if _is_smaller(other, case) else None


def _has_fewer_bits(one: Case, other: Case) -> bool:
    return bool(one.spec.bits and other.spec.bits and one.spec.bits < other.spec.bits)


def _is_smaller(one: Case, other: Case) -> bool:
    """By bandwidth where both are known and differ, and otherwise by the price of a replica of other hardware."""
    mine, theirs = one.spec.bandwidth_gb_per_s, other.spec.bandwidth_gb_per_s
    if mine and theirs and mine != theirs:
        return mine < theirs
    if one.spec.device and one.curve.hardware == other.curve.hardware and one.spec.devices == other.spec.devices:
        return False
    my_peak, their_peak = (each.result.peak if each.result else None for each in (one, other))
    return bool(my_peak and their_peak and my_peak.hourly < their_peak.hourly)


def _priced(kind: Measured, case: Case, other: Case, comparison: Comparison) -> Remedy:
    result, own = other.result, case.result
    assert result, "a remedy is priced by a candidate"
    lower = other.spec.precision if _has_fewer_bits(other, case) else None
    change = {
        "host_cores": Finding("more_host_cores", cores=other.curve.host_cores),
        "precision": Finding("lower_precision", precision=other.spec.precision),
        "smaller_device": Finding("other_device", is_same_kind=other.spec.kind == case.spec.kind, precision=lower),
    }[kind]
    cost = result.unit_cost if result.status == "ok" else None
    if cost is None or not other.is_sound:
        obstacle = (
            Finding("remedy_measurements_unsound") if cost else Finding("remedy_has_no_cost", reason=result.reason)
        )
        finding = Finding("unpriced_remedy", change=change, candidate=other.name, obstacle=obstacle)
        return Remedy(kind=kind, finding=finding, candidate=other.name, obstacle=obstacle)
    now = own.unit_cost if own and own.status == "ok" else None
    saving = 1 - cost.value / now.value if now and now.value else None
    not_gated = Finding("remedy_not_gated") if lower and not comparison.scenario.quality.is_set else None
    finding = Finding(
        "priced_remedy",
        change=change,
        candidate=other.name,
        cost=cost.value,
        currency=comparison.scenario.currency,
        unit=comparison.unit,
        saving=saving,
        ranges_overlap=bool(now and cost.low <= now.high and now.low <= cost.high),
        mends_a_failure=bool(own and own.status in ("fails_slo", "fails_quality")),
        obstacle=not_gated,
    )
    return Remedy(kind=kind, finding=finding, candidate=other.name, unit_cost=cost, saving=saving, obstacle=not_gated)


def advice(case: Case, pipeline: Pipeline, notices: Sequence[Finding], priced: Sequence[Remedy]) -> Iterator[Remedy]:
    """In the order worth trying. None of it has a price, since no curve shows its effect."""
    codes, measured = {notice.code for notice in notices}, {remedy.kind for remedy in priced}
    if codes & {"beats_physical_floor", "does_not_fit"}:
        yield Remedy(kind="check", finding=Finding("try_checking_the_facts"))
    if idle_utilisation(case) is not None:
        yield Remedy(kind="share", finding=Finding("try_sharing_the_device"))
    if pipeline.is_bound and pipeline.host_share is not None:
        stages = dict(pipeline.stages_ms)
        slowest = max(HOST_STAGES, key=lambda stage: stages.get(stage, 0.0))
        yield Remedy(kind="host_cores", finding=Finding("try_a_faster_stage", stage=slowest))
    elif "few_host_cores" in codes and "host_cores" not in measured:
        cores = 2 * FEWEST_CORES_PER_DEVICE * case.spec.devices
        yield Remedy(kind="host_cores", finding=Finding("try_host_cores", cores=cores))
    decode = case.phase("decode") or case.phase("prefill")
    bound = decode.bound if decode else None
    if bound == "overhead":
        yield Remedy(kind="tune", finding=Finding("try_tuning", is_cpu=case.spec.kind == "cpu"))
    if case.spec.bits == 32 and case.spec.kind != "cpu" and "precision" not in measured:
        yield Remedy(kind="precision", finding=Finding("try_16_bits"))
    yield from _for_the_batch(case)
    if bound == "memory" and 8 < (case.spec.bits or 0) < 32 and "precision" not in measured:
        yield Remedy(kind="precision", finding=Finding("try_fewer_bits"))


def idle_utilisation(case: Case) -> float | None:
    """None unless it has one replica, which the traffic leaves mostly idle."""
    result = case.result
    if result is None or result.status not in ("ok", "unpriced") or result.utilisation is None:
        return None
    return result.utilisation if result.replicas == 1 and result.utilisation < MOSTLY_IDLE else None


def _for_the_batch(case: Case) -> Iterator[Remedy]:
    knee = case.knee
    if knee is None:
        yield Remedy(kind="kv_cache", finding=Finding("try_a_longer_context"))
    elif knee.slo_limit and knee.capacity_rps < 0.8 * knee.saturation_rps:
        rates = {"capacity_rps": knee.capacity_rps, "saturation_rps": knee.saturation_rps}
        yield Remedy(kind="slo", finding=Finding("try_a_looser_limit", limit=knee.slo_limit, **rates))
    elif knee.batch is None and knee.stopped_by == "max_batch":
        yield Remedy(kind="batch", finding=Finding("try_a_larger_batch", max_batch=knee.max_batch))
    elif knee.batch is None and knee.stopped_by == "kv_cache":
        yield Remedy(kind="kv_cache", finding=Finding("try_a_larger_kv_cache"))
    elif knee.batch is None and knee.stopped_by == "unmeasured":
        yield Remedy(kind="batch", finding=Finding("try_a_higher_load"))
