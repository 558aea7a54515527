"""The sizes that a roofline needs. What the user states goes first, then the names and the device table."""

import re
from collections.abc import Sequence

from tco.analyses.diagnosis.results import Specification
from tco.catalog.devices import count_in, find_device
from tco.curves.model import Curve
from tco.scenario.facts import DeviceSpec, Facts
from tco.wording import counted, listed

_K_QUANT_BITS = {
    **{"q2_k": 3.35, "q3_k_s": 3.5, "q3_k_m": 3.91, "q3_k_l": 4.27, "q4_k_s": 4.58, "q4_k_m": 4.84},
    **{"q5_k_s": 5.52, "q5_k_m": 5.68, "q6_k": 6.56},
}
"""For Llama 2 7B, from the README of llama.cpp's quantize tool."""
_PRECISION = re.compile(
    r"(?<![a-z0-9])(?:i?q(?P<blocks>\d)(?:_[a-z0-9]{1,3}){0,2}|w(?P<weights>\d\d?)(?:a(?P<activations>\d\d?))?"
    r"|(?P<kind>(?:mx|nv)?fp|b?f|b?float|u?int)(?P<bits>32|16|8|4)|(?P<plain>\d\d?)[- ]?bit)(?![a-z0-9])"
)
_SIZE = re.compile(r"(?<![a-z0-9])(?<!\d\.)(\d+(?:\.\d+)?|0_\d)([bm])(?![a-z0-9])")
_ACTIVE = re.compile(r"(?<![a-z0-9])a(\d+(?:\.\d+)?)b(?![a-z0-9])")
_EXPERTS = re.compile(r"moe|gpt-oss|mixtral|llama-?4-[sm]|nemotron-3-super|\dx\d+b|\b\d+e\b")
"""Marks of a mixture of experts, whose name does not give both of its sizes."""


def bits_of(precision: str) -> tuple[float, int] | None:
    """The bits of a stored weight, and of the arithmetic. Weights that are only compressed are multiplied in 16."""
    match = _PRECISION.search(precision.lower())
    if match is None:
        return None
    if match["blocks"]:
        return _K_QUANT_BITS.get(match[0], int(match["blocks"]) + 0.5), 16
    bits = int(match["weights"] or match["bits"] or match["plain"])
    is_compressed = bits < 16 and (not match["kind"] or match[0].endswith("int4"))
    return (bits, int(match["activations"] or (16 if is_compressed else bits))) if bits else None


def sizes_in(model: str) -> tuple[float | None, float | None]:
    """Billions of parameters in all, and for each token, as far as the name gives them."""
    name = re.split(r"[/\\]", model.lower().rstrip("/\\"))[-1]
    sizes = [float(number.replace("_", ".")) / (1 if unit == "b" else 1000) for number, unit in _SIZE.findall(name)]
    total = max(sizes, default=0.0) or None
    if active := _ACTIVE.search(name):
        return total, float(active[1]) or None
    return total, None if _EXPERTS.search(name) else total


def specify(curve: Curve, facts: Facts, own_devices: Sequence[DeviceSpec] = ()) -> Specification:
    origins = []
    model, hardware = curve.model or "", curve.hardware or curve.name
    row = find_device(hardware, own_devices)
    devices = curve.devices or count_in(hardware) or 1

    named_precision = _PRECISION.search(model.lower())
    precision = curve.precision or (named_precision[0] if named_precision else None)
    bits, arithmetic_bits = bits_of(precision or "") or (None, None)
    named_b, named_active_b = sizes_in(model)
    parameters_b = facts.parameters_b or (facts.weights_gb * 8 / bits if facts.weights_gb and bits else named_b)
    has_experts = named_active_b != named_b or bool(_EXPERTS.search(model.lower()))
    active_b = facts.active_parameters_b or (named_active_b if has_experts else parameters_b)
    weights_gb = facts.weights_gb or (parameters_b * bits / 8 if parameters_b and bits else None)
    is_dense = not has_experts and facts.active_parameters_b is None
    active_share = min(active_b / parameters_b, 1.0) if active_b and parameters_b else float(is_dense)
    size_is_nominal = named_b is not None and not facts.stated("parameters_b", "weights_gb")
    if size_is_nominal:
        origins.append(f"The model has {named_b:g} billion parameters, going by its name.")
    if weights_gb and not facts.weights_gb:
        origins.append(f"Its weights take {weights_gb:,.3g} GB, at {bits:g} bits each for {precision}.")

    tabled = _tabled(row, arithmetic_bits)
    each = {key: getattr(facts, key) or value for key, value in tabled.items()}
    units = {"memory_gb": "GB", "bandwidth_gb_per_s": "GB/s", "tflops": "TFLOP/s"}
    taken = [f"{value:,g} {units[key]}" for key, value in tabled.items() if value and not facts.stated(key)]
    if row and taken:
        origins.append(f"The device is taken to be {row.name}: {listed(taken)}. Source: {row.source or 'your table'}.")
    if any(each.values()) and curve.devices is None:
        origins.append(f"A replica is taken to have {counted(devices, 'device')}.")
    whole = {key: value and value * devices for key, value in each.items()}
    kind = curve.device or (row.kind if row else None)
    is_whole_socket = bool(curve.devices or count_in(hardware)) and "vcpu" not in hardware.lower()
    is_shipped_socket = kind == "cpu" and row is not None and row not in own_devices
    return Specification(
        device=row.name if row else curve.hardware,
        kind=kind,
        devices=devices,
        memory_gb=whole["memory_gb"],
        bandwidth_gb_per_s=whole["bandwidth_gb_per_s"],
        tflops=whole["tflops"],
        may_be_a_slice=is_shipped_socket and not is_whole_socket and facts.bandwidth_gb_per_s is None,
        precision=precision,
        bits=bits,
        parameters_b=parameters_b,
        active_parameters_b=active_b,
        weights_gb=weights_gb,
        active_weights_gb=weights_gb * active_share if weights_gb and active_share else None,
        kv_kb_per_token=facts.kv_kb_per_token,
        size_is_nominal=size_is_nominal,
        origins=tuple(origins),
    )


def _tabled(row: DeviceSpec | None, arithmetic_bits: int | None) -> dict[str, float | None]:
    """A device with no unit for so few bits computes in the next width up."""
    if row is None:
        return dict.fromkeys(("memory_gb", "bandwidth_gb_per_s", "tflops"))
    peaks = {4: row.tflops_4, 8: row.tflops_8, 16: row.tflops_16}
    tflops = next((peak for bits, peak in peaks.items() if peak and arithmetic_bits and bits >= arithmetic_bits), None)
    return {"memory_gb": row.memory_gb, "bandwidth_gb_per_s": row.bandwidth_gb_per_s, "tflops": tflops}
