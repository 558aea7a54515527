"""What a precision means for the size of the weights and the speed of the arithmetic."""

import re

from tco.scenario.facts import DeviceSpec

_K_QUANT_BITS = {
    **{"q2_k": 3.35, "q3_k_s": 3.5, "q3_k_m": 3.91, "q3_k_l": 4.27, "q4_k_s": 4.58, "q4_k_m": 4.84},
    **{"q5_k_s": 5.52, "q5_k_m": 5.68, "q6_k": 6.56},
}
"""For Llama 2 7B, from the README of llama.cpp's quantize tool."""
_PRECISION = re.compile(
    r"(?<![a-z0-9])(?:i?q(?P<blocks>\d)(?:_[a-z0-9]{1,3}){0,2}|w(?P<weights>\d\d?)(?:a(?P<activations>\d\d?))?"
    r"|(?P<kind>(?:mx|nv)?fp|b?f|b?float|u?int)(?P<bits>32|16|8|4)|(?P<plain>\d\d?)[- ]?bit)(?![a-z0-9])"
)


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


def precision_in(model: str) -> str | None:
    match = _PRECISION.search(model.lower())
    return match[0] if match else None


def peak_tflops(device: DeviceSpec, arithmetic_bits: int, precision: str = "") -> float | None:
    """A format that the device has no units for is only stored so: it is widened, and multiplied in 16 bits."""
    if arithmetic_bits > 16:
        return None
    eight = device.tflops_8 if "fp8" in precision.lower() else device.tops_int8 or device.tflops_8
    return {4: device.tflops_4, 8: eight}.get(arithmetic_bits) or device.tflops_16
