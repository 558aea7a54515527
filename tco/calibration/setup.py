"""What is known of a server besides its points: the limits that it states, and what its model and devices imply."""

import re
from dataclasses import dataclass, replace

from tco.catalog.devices import count_in, find_device
from tco.catalog.models import find_model
from tco.catalog.precisions import bits_of, peak_tflops, precision_in
from tco.curves.model import Curve
from tco.sim.model import DEFAULT_TOKEN_BUDGET

USABLE_MEMORY = 0.92
"""Of a device's nominal memory, for weights and KV cache. vLLM gives 0.915 for Llama 3.1 70B on an H200."""
_ROOMY_SERVERS = re.compile(r"vllm|sglang|trt-?llm|tensorrt|\bnim\b", re.IGNORECASE)
LARGE_GPU_GB = 70
LARGE_TOKEN_BUDGET = 8192
"""Those servers' default on a large GPU, other than an A100."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Each figure is None where it is not known."""

    max_batch: int | None = None
    kv_cache_tokens: int | None = None
    token_budget: int | None = None
    is_cpu: bool = False
    is_roomy: bool = False
    """The server has hundreds of batch slots unless it is told otherwise."""
    usual_token_budget: int = DEFAULT_TOKEN_BUDGET
    sparsity: float | None = None
    """All the parameters, over those that a token passes through."""
    kv_share: float | None = None
    """The bytes of one token's keys and values, over those of the active weights."""
    attention_share: float | None = None
    """Attention's arithmetic for a pair of tokens, over all the arithmetic for one token."""
    peak_token_s: float | None = None
    """A token's arithmetic at the devices' peak."""
    peak_context_s: float | None = None
    """Reading one token's keys and values at the devices' peak."""
    memory_tokens: int | None = None
    """The most that the memory beside the weights could hold."""


def setup_of(curve: Curve) -> Setup:
    setup = Setup(
        max_batch=curve.max_batch,
        kv_cache_tokens=curve.kv_cache_tokens,
        token_budget=curve.token_budget,
        is_cpu=curve.device == "cpu",
        is_roomy=bool(_ROOMY_SERVERS.search(curve.server or "")),
    )
    model, device = find_model(curve.model or ""), find_device(curve.hardware or "")
    is_large = device and device.kind == "gpu" and (device.memory_gb or 0) >= LARGE_GPU_GB and "A100" not in device.name
    if setup.is_roomy and is_large:
        setup = replace(setup, usual_token_budget=LARGE_TOKEN_BUDGET)
    if model is None:
        return setup
    precision = curve.precision or precision_in(curve.model or "") or ""
    stated_bits = bits_of(precision)
    weight_bits, arithmetic_bits = stated_bits or (16, 16)
    kv_bytes = model.kv_values_per_token * (1 if arithmetic_bits <= 8 else 2)
    setup = replace(
        setup,
        sparsity=model.parameters_b / model.active_parameters_b,
        kv_share=kv_bytes / (model.active_parameters_b * 1e9 * weight_bits / 8),
        attention_share=model.flop_per_pair / model.flop_per_token,
    )
    if device is None or not (device.memory_gb and device.bandwidth_gb_per_s):
        return setup
    devices = curve.devices or count_in(curve.hardware or "") or 1
    spare_gb = USABLE_MEMORY * device.memory_gb - model.parameters_b * weight_bits / 8 / devices
    if spare_gb <= 0:  # so the precision or the number of devices is not what it seems
        return setup
    kv_bytes_a_device = kv_bytes / min(devices, model.kv_heads)
    tflops = peak_tflops(device, arithmetic_bits, precision)
    return replace(
        setup,
        peak_token_s=model.flop_per_token / (devices * tflops * 1e12) if tflops else None,
        peak_context_s=kv_bytes_a_device / (device.bandwidth_gb_per_s * 1e9),
        memory_tokens=round(spare_gb * 1e9 / kv_bytes_a_device) if stated_bits else None,
    )
