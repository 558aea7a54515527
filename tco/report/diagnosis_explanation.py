"""A diagnosis in words: the verdict, the evidence, and what the evidence cannot tell."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tco.analyses.diagnosis.pipeline import PCIE_4_GB_PER_S
from tco.analyses.diagnosis.results import Diagnosis, Knee, RooflinePoint, Specification
from tco.analyses.diagnosis.roofline import LIGHT_BATCH
from tco.report.sentences import Place
from tco.report.sentences.diagnosis import LIMIT_NAMES, PHASE_NAMES
from tco.report.wording import figure, listed, percent

BOUND_NAMES = {"memory": "memory-bound", "compute": "compute-bound", "overhead": "limited by launch and host overhead"}
_BOXES = {
    "parameters_b": "Parameters",
    "active_parameters_b": "Active",
    "precision": "Precision",
    "weights_gb": "Weights",
    "kv_kb_per_token": "KV a token",
    "hardware": "Hardware",
    "bandwidth_gb_per_s": "Bandwidth",
    "tflops": "Compute",
    "max_batch": "Largest batch",
    "host_cores": "host cores",
    "facts.stages_ms": "the times of its stages",
}
"""What the app's Diagnose page calls each key."""


@dataclass(frozen=True)
class Unknown:
    question: str
    measurement: str
    """What would answer it."""


def verdict(diagnosis: Diagnosis) -> str:
    pipeline, codes = diagnosis.pipeline, {notice.code for notice in diagnosis.notices}
    sentences = ["Pipeline-bound: the host holds the device back."] if pipeline.is_bound else []
    if "does_not_fit" in codes:
        sentences.append("The model does not fit in the device's memory.")
    elif "beats_physical_floor" in codes:
        sentences.append("It is faster than the device allows, so its roofline cannot be trusted.")
    elif known := [f"{each.phase} is {BOUND_NAMES[each.bound]}" for each in _apart(diagnosis) if each.bound]:
        bound, *others = {each.bound for each in _apart(diagnosis)}
        are_alike = bound and not others and len(known) > 1
        sentences.append(
            f"Decode and prefill are {BOUND_NAMES[bound]}." if bound and are_alike else f"{listed(known).capitalize()}."
        )
        decode, loaded = diagnosis.phase("decode"), diagnosis.phase("loaded")
        if decode and loaded and loaded.bound and loaded.bound != decode.bound:
            sentences.append(f"At full load it is {BOUND_NAMES[loaded.bound]}.")
    elif not pipeline.is_bound:
        sentences.append("The evidence cannot tell what limits the device.")
    sentences.append(_stop(diagnosis.knee))
    if diagnosis.idle_utilisation is not None:
        sentences.append("This traffic leaves it mostly idle.")
    return " ".join(sentences)


def evidence(diagnosis: Diagnosis) -> Iterator[str]:
    spec, knee, pipeline = diagnosis.specification, diagnosis.knee, diagnosis.pipeline
    if spec.floor_ms:
        yield (
            f"The decode floor is {figure(spec.floor_ms)} ms a token: {figure(spec.active_weights_gb or 0)} GB of "
            f"weights at {figure(spec.bandwidth_gb_per_s or 0)} GB/s{', for a whole socket' * spec.may_be_a_slice}."
        )
    yield from (_reached(point) for point in diagnosis.roofline)
    if knee:
        yield from _sweep(knee, diagnosis.kv_cache_is_derived)
    if diagnosis.idle_utilisation is not None:
        yield f"Its one replica does {percent(diagnosis.idle_utilisation)} of the work that it could."
    if pipeline.host_sweep:
        rates = [
            f"{figure(each.saturation_rps)} ({figure(each.capacity_rps)}) with {each.host_cores} cores"
            for each in pipeline.host_sweep
        ]
        yield f"Requests/s flat out (and within the SLO) on this device: {listed(rates)}."
    if pipeline.host_share is not None:
        stages = [f"{stage.replace('_', '-')} {figure(ms)}" for stage, ms in pipeline.stages_ms]
        yield (
            f"A request's stages, in ms: {listed(stages)}. The host does {percent(pipeline.host_share)} of the work, "
            f"so no device could take more than {percent(1 - pipeline.host_share)} off it."
        )
    if pipeline.link_ms:
        facts = diagnosis.facts
        link = f"{facts.link_gb_per_s:g} GB/s" if facts.link_gb_per_s else f"{PCIE_4_GB_PER_S:g} GB/s, if PCIe 4 x16"
        yield f"Its {facts.transfer_mb:g} MB take at least {figure(pipeline.link_ms)} ms over the host link ({link})."


def unknowns(diagnosis: Diagnosis, place: Place = "terminal") -> Iterator[Unknown]:
    named = _BOXES if place == "app" else {key: key for key in _BOXES}
    if not diagnosis.curve.has_tokens:
        yield Unknown(
            "Whether memory or compute limits it, since the work has no tokens to count",
            "Profile one batch, or add input_tokens, with output_tokens = 1, for a text model.",
        )
    else:
        yield from _missing_facts(diagnosis.specification, diagnosis.curve.hardware, named)
        yield from _missing_steps(diagnosis, named)
    if diagnosis.knee and diagnosis.knee.stopped_by == "unmeasured":
        yield Unknown(
            f"What happens above a batch of {diagnosis.knee.max_batch:,}, the most that was measured",
            f"Measure at {2 * diagnosis.knee.max_batch:,} requests in flight, "
            f"or state the server's {named['max_batch']}.",
        )
    if diagnosis.pipeline.is_bound is None and diagnosis.specification.kind != "cpu":
        count = 2 * diagnosis.curve.host_cores if diagnosis.curve.host_cores else "two counts of"
        mend = f"Measure it at {count} {named['host_cores']}, or give {named['facts.stages_ms']}."
        yield Unknown("Whether the host holds the device back", mend)


def _apart(diagnosis: Diagnosis) -> list[RooflinePoint]:
    return [point for point in (diagnosis.phase("decode"), diagnosis.phase("prefill")) if point]


def _stop(knee: Knee | None) -> str:
    if knee is None:
        return "No request fits on a replica."
    limit = f"The SLO's {LIMIT_NAMES[knee.slo_limit]} limit" if knee.slo_limit else "The SLO"
    batch = f"{max(knee.stopped_at_batch, 1):,.0f}"
    if knee.capacity_rps == 0:
        return f"{limit} is missed even on an idle replica."
    stop = {
        "slo": f"{limit} stops the batch at about {batch}",
        "max_batch": f"Its max_batch stops the batch at {batch}",
        "kv_cache": f"KV-cache memory stops the batch at about {batch}",
        "unmeasured": f"Nothing has stopped the batch at {batch}, where the measurements end",
    }[knee.stopped_by] + " (inferred from the curve)" * knee.is_inferred
    if knee.batch is None:
        return f"{stop}{', before any knee' * (len(knee.sweep) > 1)}."
    if batch == f"{knee.batch:,}":
        return f"{stop}, at the knee."
    return f"{stop}, {'before' if knee.stopped_at_batch < knee.batch else 'past'} the knee at {knee.batch:,}."


def _reached(point: RooflinePoint) -> str:
    def rate(value: float | None, unit: str, share: float | None, roof: str) -> list[str]:
        if value is None:
            return []
        return [f"{figure(value)} {unit}{'' if share is None else f' ({percent(share)} of the {roof})'}"]

    size = f"of {point.tokens:,.0f} tokens" if point.phase == "prefill" else f"with a batch of {point.batch:,.0f}"
    rates = rate(point.gb_per_s, "GB/s", point.bandwidth_share, "bandwidth")
    rates += rate(point.tflops, "TFLOP/s", point.compute_share, "compute")
    return f"{PHASE_NAMES[point.phase]} {size} took {figure(point.step_ms)} ms{': ' * bool(rates)}{listed(rates)}."


def _sweep(knee: Knee, cache_is_derived: bool) -> Iterator[str]:
    shown = [each for each in knee.sweep if each.batch in (1, knee.batch, knee.sweep[-1].batch)]
    rates = [f"{figure(each.output_tokens_per_s or each.requests_per_s)} at {each.batch:,}" for each in shown]
    unit = "output tokens/s" if shown[0].output_tokens_per_s else "requests/s"
    yield f"On the traffic's lengths the fit gives these {unit} by batch: {listed(rates)}."
    if knee.kv_cache_batch is not None:
        basis = ", if it has all the memory that the weights leave" * cache_is_derived
        yield f"The KV cache holds about {knee.kv_cache_batch:,.0f} such requests{basis}."


def _missing_facts(spec: Specification, hardware: str | None, named: Mapping[str, str]) -> Iterator[Unknown]:
    if spec.weights_gb is None:
        missing = [named["parameters_b"]] * (spec.parameters_b is None) + [named["precision"]] * (spec.bits is None)
        mend = f"Give {listed(missing)}, or {named['weights_gb']}."
        yield Unknown("The decode floor, without the size of the weights", mend)
    elif spec.active_weights_gb is None:
        mend = f"Give {named['parameters_b']} and {named['active_parameters_b']}."
        yield Unknown("The decode floor of a mixture of experts", mend)
    if spec.bandwidth_gb_per_s is None or spec.may_be_a_slice:
        tool = "Measure it there with STREAM, and give" if spec.kind == "cpu" else f"Give {named['hardware']}, or"
        where = f"{hardware!r} gets" if hardware else "the device has"
        yield Unknown(f"How much memory bandwidth {where}", f"{tool} {named['bandwidth_gb_per_s']}.")
    if spec.tflops is None:
        mend = f"Time a large matrix product there, and give {named['tflops']}."
        yield Unknown("How near it comes to the compute roof", mend)


def _missing_steps(diagnosis: Diagnosis, named: Mapping[str, str]) -> Iterator[Unknown]:
    decode, prefill, loaded = diagnosis.phase("decode"), diagnosis.phase("prefill"), diagnosis.phase("loaded")
    generates = any((point.output_tokens or 0) > 1 for point in diagnosis.curve.points)
    wanted = [("decode", "TPOT", decode)] * generates + [("prefill", "TTFT and input_tokens", prefill)]
    for phase, columns, point in wanted:
        if point is None or (point.bound is None and point.batch > LIGHT_BATCH):
            yield Unknown(f"What limits {phase} by itself", f"Measure {columns} with one request in flight.")
    if (
        loaded
        and loaded.bandwidth_share
        and loaded.bound != "compute"
        and diagnosis.specification.kv_kb_per_token is None
    ):
        yield Unknown("How much bandwidth the KV cache takes under load", f"Give {named['kv_kb_per_token']}.")
