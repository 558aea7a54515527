"""The sizes that a roofline needs: as the user states them, else from the model and device tables, else by name."""

import re
from collections.abc import Sequence

from tco.analyses.diagnosis.results import Specification
from tco.catalog.devices import count_in, find_device
from tco.catalog.models import find_model
from tco.catalog.precisions import bits_of, peak_tflops, precision_in
from tco.curves.model import Curve
from tco.finding import Finding
from tco.scenario.facts import DeviceSpec, Facts

_SIZE = re.compile(r"(?<![a-z0-9])(?<!\d\.)(\d+(?:\.\d+)?|0_\d)([bm])(?![a-z0-9])")
_ACTIVE = re.compile(r"(?<![a-z0-9])a(\d+(?:\.\d+)?)b(?![a-z0-9])")
_EXPERTS = re.compile(r"moe|gpt-oss|mixtral|llama-?4-[sm]|nemotron-3-super|\dx\d+b|\b\d+e\b")
"""Marks of a mixture of experts, whose name does not give both of its sizes."""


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

    precision = curve.precision or precision_in(model)
    bits, arithmetic_bits = bits_of(precision or "") or (None, None)
    known = find_model(model)
    named_b, named_active_b = (known.parameters_b, known.active_parameters_b) if known else sizes_in(model)
    parameters_b = facts.parameters_b or (facts.weights_gb * 8 / bits if facts.weights_gb and bits else named_b)
    has_experts = named_active_b != named_b or bool(_EXPERTS.search(model.lower()))
    active_b = facts.active_parameters_b or (named_active_b if has_experts else parameters_b)
    weights_gb = facts.weights_gb or (parameters_b * bits / 8 if parameters_b and bits else None)
    is_dense = not has_experts and facts.active_parameters_b is None
    active_share = min(active_b / parameters_b, 1.0) if active_b and parameters_b else float(is_dense)
    size_is_nominal = named_b is not None and not facts.stated("parameters_b", "weights_gb")
    if size_is_nominal:
        origins.append(Finding("size_from_name", parameters_b=named_b, tabled_as=known and known.name))
    if weights_gb and not facts.weights_gb:
        origins.append(Finding("weights_from_precision", weights_gb=weights_gb, bits=bits, precision=precision))

    tabled = _tabled(row, arithmetic_bits, precision or "")
    each = {key: getattr(facts, key) or value for key, value in tabled.items()}
    taken = tuple((key, value) for key, value in tabled.items() if value and not facts.stated(key))
    if row and taken:
        origins.append(Finding("device_from_table", device=row.name, figures=taken, source=row.source))
    if any(each.values()) and curve.devices is None:
        origins.append(Finding("devices_in_a_replica", devices=devices))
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


def _tabled(row: DeviceSpec | None, arithmetic_bits: int | None, precision: str) -> dict[str, float | None]:
    if row is None:
        return dict.fromkeys(("memory_gb", "bandwidth_gb_per_s", "tflops"))
    tflops = peak_tflops(row, arithmetic_bits, precision) if arithmetic_bits else None
    return {"memory_gb": row.memory_gb, "bandwidth_gb_per_s": row.bandwidth_gb_per_s, "tflops": tflops}
