"""Whether any fleet could pass: each request is given a replica to itself, which needs no search."""

import math
from collections.abc import Sequence

import numpy as np

from tco.arrays import Flags, Floats
from tco.finding import Finding
from tco.scenario.targets import LIMITS
from tco.sim.capacity import Alone, alone
from tco.sim.deployment import Deployment, Pool, Single, Split
from tco.sim.evaluate import Workloads
from tco.sim.kernel.state import E2E, TPOT
from tco.sim.result import Check, Latency, Served
from tco.sim.summary import PERCENTILES
from tco.sim.workload import Workload
from tco.sizing.task import Unreachable

_ABOVE_ALONE = 1.05
"""A suggested limit is this far above what a request takes alone, so that a fleet of sensible size can meet it."""


def best_case(deployment: Deployment, workload: Workload) -> Alone:
    """Each pair of lengths on the pool that it is sent to or, with an overflow, on the better of the two."""
    route = deployment.route
    each = [alone(pool, workload) if pool.fit else _on_an_api(pool, workload) for pool in deployment.pools]
    if isinstance(route, Single):
        return each[route.pool]
    first, second = each
    if isinstance(route, Split):
        moved = workload.lengths.input_tokens > route.input_tokens
    else:
        moved = (second.meets.sum(axis=1) > first.meets.sum(axis=1)) | ~first.fits
    return Alone(
        np.where(moved[:, None], second.latency_s, first.latency_s),
        np.where(moved, second.fits, first.fits),
        np.where(moved, second.completes, first.completes),
        np.where(moved[:, None], second.meets, first.meets),
    )


def unreachable(deployment: Deployment, workloads: Workloads, reached: Sequence[Check] = ()) -> Unreachable | None:
    """None when some fleet could pass. `reached` is what a fleet too large for any wait did, where that was tried."""
    best = {each.name: best_case(deployment, each) for each in workloads}
    checks = reached or [
        Check(each.name, 0, tier, float(best[each.name].attainment[tier]), target, 0.0)
        for each in workloads
        for tier, target in enumerate(each.targets.tolist())
    ]
    if (worst := min(checks, key=Check.margin)).margin() >= 0:
        return None
    workload = next(each for each in workloads if each.name == worst.workload)
    own, limits_ms = best[workload.name], workload.limits_s[worst.tier] * 1000
    latency_ms, timeout_s = own.latency_s * 1000, workload.client.timeout_s or math.inf
    too_slow = (own.fits[:, None] & (latency_ms > limits_ms)).mean(axis=0)
    causes = [
        *zip(LIMITS, limits_ms.tolist(), too_slow.tolist(), strict=True),
        ("timeout_s", timeout_s, float((own.fits & (own.latency_s[:, E2E] > timeout_s)).mean())),
        ("max_context", 0.0, float((~own.fits).mean())),
    ]
    causes = sorted((cause for cause in causes if cause[2]), key=lambda cause: -cause[2])
    nearest = _nearest_limits(latency_ms, own.completes, limits_ms, worst.target)
    return Unreachable(
        limits=tuple(limit for limit, _, _ in causes),
        best_attainment=worst.attainment,
        nearest_slo=nearest,
        reason=Finding("no_size_passes", check=worst, causes=tuple(causes), nearest=tuple(nearest.items())),
        served=served_alone(workloads, list(best.values())),
    )


def _on_an_api(api: Pool, workload: Workload) -> Alone:
    """Its latency is unknown. An evenly spread share of its requests stands for those that are on time."""
    lengths, pairs = workload.lengths, len(workload.lengths.input_tokens)
    fits = lengths.input_tokens.astype(np.int64) + lengths.output_tokens <= api.max_request_tokens
    on_time = fits & (np.diff(np.ceil(np.arange(pairs + 1) * api.assumed_attainment)) > 0)
    return Alone(np.zeros((pairs, 3)), fits, on_time, np.repeat(on_time[:, None], len(workload.targets), axis=1))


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
        limit: _rounded_up(raised * _ABOVE_ALONE)
        for limit, raised, stated in zip(LIMITS, raised_ms.tolist(), limits_ms, strict=True)
        if raised > stated
    }


def _rounded_up(value: float) -> float:
    """To two significant figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.3g}")


def served_alone(workloads: Workloads, best: Sequence[Alone]) -> Served:
    """Each pair of lengths stands for an equal part of its workload's month."""

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(each, field) for each in best])

    requests, prompts, replies, retries, has_tpot = np.hstack([_month_by_pair(each) for each in workloads])
    fits, completes, latency_ms = joined("fits"), joined("completes"), joined("latency_s") * 1000
    on_time = np.concatenate([each.meets[:, 0] for each in best])

    def latency(metric: int) -> Latency | None:
        timed = completes & (latency_ms[:, E2E] > 0) & ((has_tpot > 0) | (metric != TPOT))
        if not timed.any():
            return None
        values_ms, weights = latency_ms[timed, metric], requests[timed]
        rising = np.argsort(values_ms)
        percentiles = np.interp(PERCENTILES, np.cumsum(weights[rising]) / weights.sum(), values_ms[rising])
        return Latency(float(np.average(values_ms, weights=weights)), *percentiles.tolist())

    attainment = best[0].attainment.tolist() if len(best) == 1 else [float(np.average(on_time, weights=requests))]
    return Served(
        offered=float(requests.sum()),
        on_time=float(requests @ on_time),
        late=float(requests @ (completes & ~on_time)),
        rejected=float(requests @ ~fits),
        timed_out=float(requests @ (fits & ~completes)),
        lost=0.0,
        retries=float(requests @ (retries * ~completes)),
        input_tokens=float(prompts.sum()),
        output_tokens=float(replies.sum()),
        on_time_input_tokens=float(prompts @ on_time),
        on_time_output_tokens=float(replies @ on_time),
        tier_attainment=tuple(attainment),
        tier_busy_hour_attainment=tuple(attainment),
        attainment_error=0.0,
        ttft_ms=latency(0),
        tpot_ms=latency(1),
        e2e_ms=latency(2),
    )


def _month_by_pair(workload: Workload) -> Floats:
    """[requests, prompt tokens, reply tokens, retries allowed, whether it has a TPOT; pair]"""
    demand, lengths = workload.demand, workload.lengths
    requests = np.full(len(lengths.input_tokens), demand.requests_per_month / len(lengths.input_tokens))
    prompts = requests * lengths.input_tokens * demand.mean_input_tokens / lengths.mean_input_tokens
    replies = requests * lengths.output_tokens * demand.mean_output_tokens / lengths.mean_output_tokens
    retries = np.full(len(requests), workload.client.retries)
    return np.array([requests, prompts, replies, retries, lengths.output_tokens > 1])
