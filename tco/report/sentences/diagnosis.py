"""A diagnosis's warnings, what it assumed, and its remedies."""

from tco.analyses.diagnosis.results import Phase
from tco.finding import Finding
from tco.report.sentences import Place, sentence, setting, warning, words
from tco.report.wording import amount, counted, figure, listed, money, percent

PHASE_NAMES: dict[Phase, str] = {"prefill": "Prefill", "decode": "Decode", "loaded": "A step at full load"}
LIMIT_NAMES = {"ttft_ms": "TTFT", "tpot_ms": "TPOT", "e2e_ms": "end-to-end"}


@warning
def does_not_fit(weights_gb: float, memory_gb: float) -> str:
    return (
        f"The model does not fit in memory: its weights take {figure(weights_gb)} GB, and the replica has "
        f"{figure(memory_gb)} GB. Either part of it ran from the host, or devices or precision is wrong."
    )


@warning
def beats_physical_floor(phase: Phase, step_ms: float, floor_ms: float) -> str:
    return (
        f"{PHASE_NAMES[phase]} beats its physical floor: it took {figure(step_ms)} ms, and the device needs at least "
        f"{figure(floor_ms)} ms. Check the units, devices, precision and the model's size; cached prompts, "
        "speculative decoding or a mixture of experts would also explain it."
    )


@warning
def looks_untuned(step_ms: float, floor_ms: float, bandwidth_share: float) -> str:
    return (
        f"Decode takes {figure(step_ms)} ms a token against a floor of {figure(floor_ms)} ms "
        f"({percent(bandwidth_share)} of the bandwidth), so the path looks untuned and a comparison with tuned ones "
        "is unfair to this device. Tune it and measure again before ruling it out."
    )


@warning
def few_host_cores(cores: float, fewest: int) -> str:
    return (
        f"The host has {cores:.3g} cores for each GPU or other accelerator. Under {fewest} it is likely to keep the "
        "device waiting. Measure with more cores, which cost little beside the device."
    )


@warning
def kv_cache_not_planned(place: Place) -> str:
    return (
        "The memory left beside the weights holds fewer requests than the fleet was sized for, so its cost may be too "
        f"low. Set {setting('kv_cache_tokens', place)} to what the server reports."
    )


@warning
def diagnosed_on_one_workload(workload: str) -> str:
    return f"The batch and its limits are those of {workload} alone, the largest workload. The costs are those of all."


@words
def size_from_name(parameters_b: float, tabled_as: str | None) -> str:
    source = f"as {tabled_as} has in the model table" if tabled_as else "going by its name"
    return f"The model has {parameters_b:g} billion parameters, {source}."


@words
def weights_from_precision(weights_gb: float, bits: float, precision: str) -> str:
    return f"Its weights take {amount(weights_gb)} GB, at {bits:g} bits each for {precision}."


@words
def device_from_table(device: str, figures: tuple[tuple[str, float], ...], source: str | None) -> str:
    units = {"memory_gb": "GB", "bandwidth_gb_per_s": "GB/s", "tflops": "TFLOP/s"}
    taken = listed([f"{value:,g} {units[key]}" for key, value in figures])
    return f"The device is taken to be {device}: {taken}. Source: {source or 'your table'}."


@words
def devices_in_a_replica(devices: int) -> str:
    return f"A replica is taken to have {counted(devices, 'device')}."


@words
def more_host_cores(cores: int) -> str:
    return f"More host cores, {cores}"


@words
def lower_precision(precision: str) -> str:
    return f"A lower precision, {precision}"


@words
def other_device(is_same_kind: bool, precision: str | None) -> str:
    return f"A {'smaller' if is_same_kind else 'different'} device{f' at {precision}' if precision else ''}"


@words
def remedy_measurements_unsound() -> str:
    return "has measurements that its device could not give, so check them before you price it"


@words
def remedy_not_gated() -> str:
    return "has not passed a quality gate"


@words
def remedy_has_no_cost(reason: Finding | None, place: Place) -> str:
    return (sentence(reason, place) if reason else "has no cost").rstrip(".")


@words
def unpriced_remedy(change: Finding, candidate: str, obstacle: Finding) -> str:
    return f"{sentence(change)}: {candidate} {sentence(obstacle)}."


@words
def priced_remedy(
    *,
    change: Finding,
    candidate: str,
    cost: float,
    currency: str,
    unit: str,
    saving: float | None,
    ranges_overlap: bool,
    mends_a_failure: bool,
    obstacle: Finding | None,
) -> str:
    text = f"{sentence(change)}: {candidate} costs {money(cost, currency)} per {unit}"
    if saving is not None:
        margin = f"{percent(abs(saving))} {'less' if saving > 0 else 'more'}" if saving else "the same"
        text += f", {figure(1 - saving)} times as much" if saving <= -1 else f", {margin}"
        text += ", though the ranges overlap" if saving and ranges_overlap else ""
    text += ", and passes" * mends_a_failure
    return f"{text}. It {sentence(obstacle)}: score both, and set [quality]." if obstacle else f"{text}."


@words
def try_checking_the_facts() -> str:
    return "Check the measurement and the facts, which contradict each other."


@words
def try_sharing_the_device() -> str:
    return "Use a cheaper device, or share this one with other models (tco portfolio): speed would save nothing."


@words
def try_a_faster_stage(stage: str) -> str:
    return {
        "tokenise": "Tokenise on more host cores, or with a faster tokeniser, and measure again.",
        "transfer": "Send fewer bytes to the device, or copy the next batch while this one runs, and measure again.",
        "post_process": "Post-process on more host cores, off the serving thread, and measure again.",
    }[stage]


@words
def try_host_cores(cores: int) -> str:
    return f"Measure it again with {cores} host cores."


@words
def try_tuning(is_cpu: bool) -> str:
    on_a_cpu = "the runtime's matrix kernels, pinned threads and local memory"
    how = on_a_cpu if is_cpu else "captured graphs (CUDA graphs), fused kernels and a faster host"
    return f"Tune the serving path, with {how}, and measure again."


@words
def try_16_bits() -> str:
    return "Measure it at 16 bits, and score it: FP32 leaves the matrix units idle."


@words
def try_fewer_bits() -> str:
    return "Measure it at 8 or 4 bits, and score it: fewer bytes of weights lower the floor in proportion."


@words
def try_a_longer_context() -> str:
    return "Raise max_context or enlarge the KV cache: no request fits."


@words
def try_a_looser_limit(limit: str, capacity_rps: float, saturation_rps: float) -> str:
    if not capacity_rps:
        return f"Loosen the {LIMIT_NAMES[limit]} limit: more replicas cannot meet it."
    return (
        f"Loosen the {LIMIT_NAMES[limit]} limit, if users allow: a replica serves {figure(capacity_rps)} requests/s "
        f"within the SLO, and {figure(saturation_rps)} flat out."
    )


@words
def try_a_larger_batch(max_batch: int) -> str:
    return f"Raise max_batch above {max_batch:,}, and measure again."


@words
def try_a_larger_kv_cache() -> str:
    return "Make room for the KV cache, with an 8-bit cache or smaller weights."


@words
def try_a_higher_load() -> str:
    return "Measure at a higher load: it may serve more than the plan credits it with."
