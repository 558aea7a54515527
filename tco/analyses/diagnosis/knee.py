"""Where a larger batch stops paying, and what stops it from growing: the SLO, its batch slots or the KV cache."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tco.analyses.diagnosis.results import BatchPoint, Knee, Stop
from tco.curves.model import Curve
from tco.scenario.targets import LIMITS, Slo, Tier
from tco.sim.capacity import alone, capacity, saturation_rps
from tco.sim.deployment import Pool
from tco.sim.workload import Workload
from tco.traffic.lengths import LengthMix

WORTHWHILE_DOUBLING = 1.2
NOTABLE_GAIN = 1.05
NEARLY_SATURATED = 0.85


def find_knee(curve: Curve, pool: Pool, workload: Workload, inferred: Sequence[str] = ()) -> Knee | None:
    """None when no request fits. `inferred` names the limits that the fit found in the measurements."""
    model, fitting = pool.model, workload.lengths.where(alone(pool, workload).fits)
    if not len(fitting.input_tokens):
        return None
    slots = min(model.max_batch, pool.fleet.max_in_flight or model.max_batch)
    held_tokens = fitting.mean_input_tokens + fitting.mean_output_tokens
    cache_batch = model.kv_cache_tokens / held_tokens if model.kv_cache_tokens and curve.has_tokens else None
    room = max(math.floor(min(slots, cache_batch or slots)), 1)
    batches = [*(2**power for power in range(math.ceil(math.log2(room)))), room]
    sweep = tuple(_at(batch, pool, workload, fitting, curve.has_tokens) for batch in batches)
    within_slo = capacity(pool, workload)

    has_known_slots = curve.max_batch is not None or "max_batch" in inferred or slots < model.max_batch
    stop: Stop = "kv_cache" if room < slots else "max_batch" if has_known_slots else "unmeasured"
    batch, limit = float(room), None
    if within_slo.rate_rps == 0:
        stop, batch, limit = "slo", 0.0, _broken_alone(pool, workload)
    elif too_slow := _too_slow(sweep, workload.slo, fitting.mean_output_tokens):
        stop, (batch, limit) = "slo", too_slow
    elif within_slo.rate_rps < NEARLY_SATURATED * sweep[-1].requests_per_s and not _wants_room(pool, workload):
        batch = float(np.interp(within_slo.rate_rps, [each.requests_per_s for each in sweep], batches))
        stop, limit = "slo", _tightest(pool, workload)
    return Knee(
        sweep=sweep,
        batch=_bend(sweep),
        stopped_by=stop,
        stopped_at_batch=batch,
        is_inferred={"max_batch": "max_batch", "kv_cache": "kv_cache_tokens"}.get(stop) in inferred,
        slo_limit=limit,
        max_batch=slots,
        kv_cache_batch=cache_batch,
        capacity_rps=within_slo.rate_rps,
        saturation_rps=sweep[-1].requests_per_s,
    )


def _at(batch: int, pool: Pool, workload: Workload, lengths: LengthMix, has_tokens: bool) -> BatchPoint:
    rate_rps = saturation_rps(pool.with_fleet(max_in_flight=batch), workload, lengths)
    tokens_per_s = rate_rps * lengths.mean_output_tokens
    return BatchPoint(batch, rate_rps, tokens_per_s if has_tokens else None, batch / tokens_per_s * 1000)


def _bend(sweep: Sequence[BatchPoint]) -> int | None:
    """The smallest batch after which no doubling is worthwhile. A short last step is too noisy to count."""
    bend = None
    for low, high in pairwise(sweep):
        if (doublings := math.log2(high.batch / low.batch)) > 0.3:
            is_flat = high.requests_per_s < low.requests_per_s * WORTHWHILE_DOUBLING**doublings
            bend = (bend or low.batch) if is_flat else None
    return bend


def _too_slow(sweep: Sequence[BatchPoint], slo: Slo, output_tokens: float) -> tuple[float, str] | None:
    """The batch at which the mean request breaks a limit with no wait at all, and that limit."""
    step_ms = np.maximum.accumulate([each.ms_per_token for each in sweep])
    allowed = [(tier.e2e_ms / output_tokens, "e2e_ms") for tier in slo.tiers if tier.e2e_ms]
    allowed += [(tier.tpot_ms, "tpot_ms") for tier in slo.tiers if tier.tpot_ms and output_tokens > 1]
    allowed_ms, limit = min(allowed, default=(math.inf, ""))
    if len(sweep) == 1 or allowed_ms >= step_ms[-1]:
        return None
    return float(np.interp(allowed_ms, step_ms, [each.batch for each in sweep])), limit


def _wants_room(pool: Pool, workload: Workload) -> bool:
    """Whether the SLO is missed by waiting for a batch slot, so that twice the slots and cache would serve more."""
    model = pool.model
    cache_tokens = model.kv_cache_tokens and 2 * model.kv_cache_tokens
    roomier = pool.with_model(replace(model, max_batch=2 * model.max_batch, kv_cache_tokens=cache_tokens))
    roomier = roomier.with_fleet(max_in_flight=pool.fleet.max_in_flight and 2 * pool.fleet.max_in_flight)
    return capacity(roomier, workload).rate_rps > NOTABLE_GAIN * capacity(pool, workload).rate_rps


def _alone_under(limit: str, workload: Workload) -> Workload:
    """With that limit of every tier, and no other."""
    first, *others = ({limit: getattr(tier, limit), "attainment": tier.attainment} for tier in workload.slo.tiers)
    return replace(workload, slo=Slo.model_validate(first | {"also": [Tier.model_validate(each) for each in others]}))


def _stated_limits(slo: Slo) -> list[str]:
    return [limit for limit in LIMITS if any(tier.stated(limit) for tier in slo.tiers)]


def _tightest(pool: Pool, workload: Workload) -> str | None:
    limits = _stated_limits(workload.slo)
    return min(limits, key=lambda limit: capacity(pool, _alone_under(limit, workload)).rate_rps, default=None)


def _broken_alone(pool: Pool, workload: Workload) -> str | None:
    """None when it is the context or the client's patience that rules requests out, not a latency limit."""
    completing = alone(pool, workload).completes.mean()
    met = {limit: alone(pool, _alone_under(limit, workload)).attainment.min() for limit in LIMITS}
    worst = min(met, key=met.__getitem__)
    return worst if met[worst] < completing else None
