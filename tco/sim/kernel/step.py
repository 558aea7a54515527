"""How long a step takes: a `ReplicaModel` in the form that the kernel reads."""

from typing import NamedTuple

import numpy as np

from tco.arrays import Floats
from tco.sim.kernel.jit import at, inlined
from tco.sim.model import SHARED_CONTEXT_SAVING, ReplicaModel, along

UNLIMITED = 1 << 60


class StepCosts(NamedTuple):
    decode_s: Floats
    tokens_s: Floats
    mixed_s: Floats
    context_s: float
    shared_context_saving: float
    mixed_context_s: float
    attention_s: float
    delay_s: float
    delay_per_token_s: float
    lag_steps: float
    max_batch: int
    kv_cache_tokens: int
    token_budget: int


def step_costs(model: ReplicaModel) -> StepCosts:
    batches = np.arange(model.max_batch + 1.0)
    return StepCosts(
        decode_s=along(model.decode_s, batches),
        tokens_s=along(model.tokens_s, np.arange(model.max_batch + model.token_budget + 1.0)),
        mixed_s=along(model.mixed_s, batches),
        context_s=float(model.context_s),
        shared_context_saving=SHARED_CONTEXT_SAVING,
        mixed_context_s=float(model.mixed_context_s),
        attention_s=float(model.attention_s),
        delay_s=float(model.delay_s),
        delay_per_token_s=float(model.delay_per_token_s),
        lag_steps=float(model.lag_steps),
        max_batch=int(model.max_batch),
        kv_cache_tokens=int(model.kv_cache_tokens or UNLIMITED),
        token_budget=int(model.token_budget),
    )


@inlined
def decode_step_s(costs: StepCosts, decoding: int, context_tokens: int) -> float:
    seconds: float = costs.decode_s[at(decoding)] + costs.tokens_s[at(decoding)] + costs.context_s * context_tokens
    return seconds


@inlined
def mixed_step_s(costs: StepCosts, decoding: int, context_tokens: int, prefill_tokens: int, pairs: float) -> float:
    seconds: float = (
        costs.decode_s[at(decoding)]
        + costs.tokens_s[at(decoding + prefill_tokens)]
        + costs.mixed_s[at(decoding)]
        + (costs.context_s + costs.mixed_context_s) * context_tokens
        + costs.attention_s * pairs
    )
    return seconds


@inlined
def reply_delay_s(costs: StepCosts, input_tokens: int, previous_step_s: float) -> float:
    return costs.delay_s + costs.delay_per_token_s * input_tokens + costs.lag_steps * previous_step_s
