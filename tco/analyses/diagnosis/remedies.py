"""What to try: the remedies that another candidate's curve can price, then advice that nobody has measured."""

from collections.abc import Iterator, Sequence
from typing import Literal

from tco.analyses.diagnosis.case import Case
from tco.analyses.diagnosis.pipeline import FEWEST_CORES_PER_DEVICE, HOST_STAGES, differs_only_in_cores
from tco.analyses.diagnosis.results import Pipeline, Remedy
from tco.comparison.results import Comparison
from tco.finding import Finding
from tco.wording import figure, money, percent

Measured = Literal["host_cores", "precision", "smaller_device"]
MOSTLY_IDLE = 0.1
LIMIT_NAMES = {"ttft_ms": "TTFT", "tpot_ms": "TPOT", "e2e_ms": "end-to-end"}
_FOR_STAGE = {
    "tokenise": "Tokenise on more host cores, or with a faster tokeniser, and measure again.",
    "transfer": "Send fewer bytes to the device, or copy the next batch while this one runs, and measure again.",
    "post_process": "Post-process on more host cores, off the serving thread, and measure again.",
}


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
    lower = f" at {other.spec.precision}" if _has_fewer_bits(other, case) else ""
    change = {
        "host_cores": f"More host cores, {other.curve.host_cores}",
        "precision": f"A lower precision, {other.spec.precision}",
        "smaller_device": f"A {'smaller' if other.spec.kind == case.spec.kind else 'different'} device{lower}",
    }[kind]
    cost = result.unit_cost if result.status == "ok" else None
    now = own.unit_cost if own and own.status == "ok" else None
    if cost is None or not other.is_sound:
        doubt = "has measurements that its device could not give, so check them before you price it"
        obstacle = doubt if cost else (result.reason or "has no cost").rstrip(".")
        return Remedy(kind=kind, text=f"{change}: {other.name} {obstacle}.", candidate=other.name, obstacle=obstacle)
    saving = 1 - cost.value / now.value if now and now.value else None
    text = f"{change}: {other.name} costs {money(cost.value, comparison.scenario.currency)} per {comparison.unit}"
    if saving is not None and now:
        margin = f"{percent(abs(saving))} {'less' if saving > 0 else 'more'}" if saving else "the same"
        text += f", {figure(1 - saving)} times as much" if saving <= -1 else f", {margin}"
        text += ", though the ranges overlap" if saving and cost.low <= now.high and now.low <= cost.high else ""
    elif own and own.status in ("fails_slo", "fails_quality"):
        text += ", and passes"
    unchecked = "has not passed a quality gate" if lower and not comparison.scenario.quality.is_set else None
    text += f". It {unchecked}: score both, and set [quality]." if unchecked else "."
    return Remedy(kind=kind, text=text, candidate=other.name, unit_cost=cost, saving=saving, obstacle=unchecked)


def advice(case: Case, pipeline: Pipeline, notices: Sequence[Finding], priced: Sequence[Remedy]) -> Iterator[Remedy]:
    """In the order worth trying. None of it has a price, since no curve shows its effect."""
    codes, measured = {notice.code for notice in notices}, {remedy.kind for remedy in priced}
    if codes & {"beats_physical_floor", "does_not_fit"}:
        yield Remedy(kind="check", text="Check the measurement and the facts, which contradict each other.")
    if is_mostly_idle(case):
        text = "Use a cheaper device, or share this one with other models (tco portfolio): speed would save nothing."
        yield Remedy(kind="share", text=text)
    if pipeline.is_bound and pipeline.host_share is not None:
        stages = dict(pipeline.stages_ms)
        yield Remedy(kind="host_cores", text=_FOR_STAGE[max(HOST_STAGES, key=lambda stage: stages.get(stage, 0.0))])
    elif "few_host_cores" in codes and "host_cores" not in measured:
        cores = 2 * FEWEST_CORES_PER_DEVICE * case.spec.devices
        yield Remedy(kind="host_cores", text=f"Measure it again with {cores} host cores.")
    decode = case.phase("decode") or case.phase("prefill")
    bound = decode.bound if decode else None
    if bound == "overhead":
        how = "the runtime's matrix kernels, pinned threads and local memory"
        how = how if case.spec.kind == "cpu" else "captured graphs (CUDA graphs), fused kernels and a faster host"
        yield Remedy(kind="tune", text=f"Tune the serving path, with {how}, and measure again.")
    if case.spec.bits == 32 and case.spec.kind != "cpu" and "precision" not in measured:
        yield Remedy(kind="precision", text="Measure it at 16 bits, and score it: FP32 leaves the matrix units idle.")
    yield from _for_the_batch(case)
    if bound == "memory" and 8 < (case.spec.bits or 0) < 32 and "precision" not in measured:
        text = "Measure it at 8 or 4 bits, and score it: fewer bytes of weights lower the floor in proportion."
        yield Remedy(kind="precision", text=text)


def is_mostly_idle(case: Case) -> bool:
    result = case.result
    if result is None or result.status not in ("ok", "unpriced") or result.utilisation is None:
        return False
    return result.replicas == 1 and result.utilisation < MOSTLY_IDLE


def _for_the_batch(case: Case) -> Iterator[Remedy]:
    knee = case.knee
    if knee is None:
        yield Remedy(kind="kv_cache", text="Raise max_context or enlarge the KV cache: no request fits.")
    elif knee.slo_limit and knee.capacity_rps == 0:
        yield Remedy(kind="slo", text=f"Loosen the {LIMIT_NAMES[knee.slo_limit]} limit: more replicas cannot meet it.")
    elif knee.slo_limit and knee.capacity_rps < 0.8 * knee.saturation_rps:
        yield Remedy(
            kind="slo",
            text=f"Loosen the {LIMIT_NAMES[knee.slo_limit]} limit, if users allow: a replica serves "
            f"{figure(knee.capacity_rps)} requests/s within the SLO, and {figure(knee.saturation_rps)} flat out.",
        )
    elif knee.batch is None and knee.stopped_by == "max_batch":
        yield Remedy(kind="batch", text=f"Raise max_batch above {knee.max_batch:,}, and measure again.")
    elif knee.batch is None and knee.stopped_by == "kv_cache":
        yield Remedy(kind="kv_cache", text="Make room for the KV cache, with an 8-bit cache or smaller weights.")
    elif knee.batch is None and knee.stopped_by == "unmeasured":
        yield Remedy(kind="batch", text="Measure at a higher load: it may serve more than the plan credits it with.")
