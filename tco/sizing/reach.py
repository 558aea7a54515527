"""Whether any fleet could pass: each request is given a replica to itself, which needs no search."""

import math
from collections.abc import Sequence

import numpy as np

from tco.arrays import Flags, Floats
from tco.scenario.targets import LIMITS
from tco.sim.capacity import Alone, alone, targets_of
from tco.sim.kernel.state import E2E, TPOT
from tco.sizing.equipment import Equipment, hosted_api
from tco.sizing.summary import SHARES
from tco.sizing.task import Pool, SizingTask
from tco.sizing.usage import Latency, Served, Unreachable

_LABELS = ("TTFT", "TPOT", "end-to-end time")
_HEADROOM = 1.05
"""A suggested limit is this far above what a request takes alone, so that a fleet of sensible size can meet it."""


def best_case(task: SizingTask, equipment: Sequence[Equipment | None]) -> Alone:
    """Each pair of lengths on the pool that it is sent to or, with an overflow, on the better of the two."""
    lengths = task.demand.lengths
    first, *others = (
        alone(hardware.service, lengths) if hardware else _on_an_api(task, pool)
        for pool, hardware in zip(task.pools, equipment, strict=True)
    )
    if not others:
        return first
    second = others[0]
    if task.split_input_tokens is None:
        moved = (second.meets.sum(axis=1) > first.meets.sum(axis=1)) | ~first.fits
    else:
        moved = lengths.input_tokens > task.split_input_tokens
    return Alone(
        np.where(moved[:, None], second.latency_s, first.latency_s),
        np.where(moved, second.fits, first.fits),
        np.where(moved, second.completes, first.completes),
        np.where(moved[:, None], second.meets, first.meets),
    )


def is_within_reach(task: SizingTask, best: Alone) -> bool:
    return bool((best.attainment >= targets_of(task.slo)).all())


def unreachable(task: SizingTask, best: Alone, attainment: Floats | None = None) -> Unreachable:
    """`attainment` is what the largest fleet reached on each tier, where that was tried."""
    attainment = best.attainment if attainment is None else attainment
    worst = int(np.argmin(attainment - targets_of(task.slo)))
    tier = task.slo.tiers[worst]
    limits_ms = np.array([getattr(tier, limit) or np.inf for limit in LIMITS])
    latency_ms = best.latency_s * 1000
    too_slow = (latency_ms[best.fits] > limits_ms).sum(axis=0)
    timeout_s = task.client.timeout_s or math.inf
    causes = [(too_slow[at], LIMITS[at], f"miss the {_LABELS[at]} limit of {limits_ms[at]:,g} ms") for at in range(3)]
    causes += [
        ((best.fits & (best.latency_s[:, E2E] > timeout_s)).sum(), "timeout_s", f"time out after {timeout_s:,g} s"),
        ((~best.fits).sum(), "max_context", "are too long for max_context or the KV cache"),
    ]
    causes = sorted((cause for cause in causes if cause[0]), key=lambda cause: -cause[0])
    nearest = _nearest_limits(latency_ms, best.completes, limits_ms, tier.attainment)
    broken = " and ".join(f"{_percent(count / len(best.fits))} {what}" for count, _, what in causes)
    reason = "cannot meet the SLO at any size: "
    reason += f"even alone on an idle replica, {broken.replace('%', '% of requests', 1)}. " if causes else ""
    reason += f"The best attainment possible{f' on tier {worst + 1}' if worst else ''} is "
    reason += f"{_percent(attainment[worst])}, short of {tier.attainment * 100:g}%"
    if nearest:
        reason += ". It would pass with " + " and ".join(f"{key} = {value:g}" for key, value in nearest.items())
    return Unreachable(
        limits=tuple(limit for _, limit, _ in causes),
        best_attainment=float(attainment[worst]),
        nearest_slo=nearest,
        reason=reason,
        served=_served_alone(task, best),
    )


def _on_an_api(task: SizingTask, pool: Pool) -> Alone:
    """Its latency is unknown. An evenly spread share of its requests stands for those that are on time."""
    lengths, api = task.demand.lengths, hosted_api(pool)
    pairs = len(lengths.input_tokens)
    fits = lengths.input_tokens.astype(np.int64) + lengths.output_tokens <= api.max_request_tokens
    on_time = fits & (np.diff(np.ceil(np.arange(pairs + 1) * api.attainment)) > 0)
    return Alone(np.zeros((pairs, 3)), fits, on_time, np.repeat(on_time[:, None], len(task.slo.tiers), axis=1))


def _nearest_limits(latency_ms: Floats, completes: Flags, limits_ms: Floats, target: float) -> dict[str, float]:
    """Raises the limits to ever higher quantiles, until a fifth of the allowed misses is left for queueing."""
    wanted = target + (completes.mean() - target) / 5
    if completes.mean() < target:
        return {}
    for quantile in np.linspace(target, 1, 41):
        needed_ms = np.quantile(latency_ms[completes], quantile, axis=0)
        raised_ms = np.where(needed_ms > limits_ms, needed_ms, limits_ms)
        if (completes & (latency_ms <= raised_ms).all(axis=1)).mean() >= wanted:
            break
    return {
        limit: _rounded_up(raised * _HEADROOM)
        for limit, raised, stated in zip(LIMITS, raised_ms.tolist(), limits_ms, strict=True)
        if raised > stated
    }


def _rounded_up(value: float) -> float:
    """To two significant figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.3g}")


def _percent(share: float) -> str:
    return f"{math.floor(share * 1000) / 10:g}%" if share >= 0.001 or share == 0 else "under 0.1%"


def _served_alone(task: SizingTask, best: Alone) -> Served:
    lengths, demand = task.demand.lengths, task.demand
    offered, on_time = demand.requests_per_month, best.meets[:, 0]
    timed = best.completes & (best.latency_s[:, E2E] > 0)

    def latency(metric: int) -> Latency | None:
        values_ms = best.latency_s[timed & ((lengths.output_tokens > 1) | (metric != TPOT)), metric] * 1000
        return Latency(float(values_ms.mean()), *np.quantile(values_ms, SHARES).tolist()) if len(values_ms) else None

    def tokens(each: np.ndarray, mean_tokens: float) -> float:
        return float(offered * mean_tokens * each[on_time].sum() / each.sum())

    return Served(
        offered=offered,
        on_time=float(offered * on_time.mean()),
        late=float(offered * (best.completes & ~on_time).mean()),
        rejected=float(offered * (~best.fits).mean()),
        timed_out=float(offered * (best.fits & ~best.completes).mean()),
        lost=0.0,
        retries=float(offered * (~best.completes).mean() * task.client.retries),
        on_time_input_tokens=tokens(lengths.input_tokens, demand.mean_input_tokens),
        on_time_output_tokens=tokens(lengths.output_tokens, demand.mean_output_tokens),
        tier_attainment=tuple(best.attainment.tolist()),
        tier_busy_hour_attainment=tuple(best.attainment.tolist()),
        attainment_error=0.0,
        ttft_ms=latency(0),
        tpot_ms=latency(1),
        e2e_ms=latency(2),
    )
