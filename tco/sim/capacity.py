"""What one replica can do on a workload's lengths: alone, within the SLO, and flat out. No volume enters.

Where traffic has structure, all that could be cached is taken to be. The figures are then bounds, which a fleet nears
only with prefix routing and room to spare.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Protocol, TypeVar

import numpy as np
from scipy.special import ndtri

from tco.arrays import Flags, Floats
from tco.cache import remembered
from tco.scenario.targets import Client, Slo
from tco.sim.deployment import Pool
from tco.sim.engine import Engine
from tco.sim.kernel.state import E2E, ON_TIME, REJECTED, TPOT, TTFT
from tco.sim.model import ReplicaModel
from tco.sim.tally import Bins, Tally
from tco.sim.workload import Workload
from tco.traffic.arrivals import poisson
from tco.traffic.batch import RequestBatch
from tco.traffic.lengths import LengthMix
from tco.traffic.swings import CLIP_SIGMAS

Figure_co = TypeVar("Figure_co", covariant=True)

_LONG_AFTER_S = 1e12
_CAPACITY_PRECISION = 0.005
_MOST_POOLED_REPLICAS, _MOST_POOLED_SLOTS = 128, 8192
"""A larger fleet gains little more from pooling, so one of this size stands for it."""


@dataclass(frozen=True)
class Alone:
    """Each pair of lengths served by itself on an idle replica: the best that any fleet can do."""

    latency_s: Floats
    """[pair, metric], whether or not it fits or the client waits."""
    fits: Flags
    completes: Flags
    meets: Flags
    """[pair, tier]"""

    @property
    def attainment(self) -> Floats:
        """For each tier."""
        return np.asarray(self.meets.mean(axis=0))


@dataclass(frozen=True)
class Capacity:
    rate_rps: float
    """The highest Poisson rate within the SLO, or 0."""
    tpot_s: float
    """The mean at that rate."""


@dataclass(frozen=True)
class Pace:
    e2e_s: float
    """The mean, on a replica loaded as far as the SLO allows."""
    warmup_s: float
    """How long an empty replica takes to fill to that load."""
    drain_s: float
    """How long after the last arrival a fleet that keeps up can still be at work."""


class _OfOneReplica(Protocol[Figure_co]):
    def __call__(self, pool: Pool, workload: Workload, lengths: LengthMix | None = None) -> Figure_co: ...


def _of_one_replica(figure: Callable[[Pool, Workload, LengthMix], Figure_co]) -> _OfOneReplica[Figure_co]:
    """Worked out once for all sizes and volumes. The lengths are the workload's, unless others are given."""
    cached = remembered(64)(figure)

    @wraps(figure)
    def of(pool: Pool, workload: Workload, lengths: LengthMix | None = None) -> Figure_co:
        lengths = lengths or workload.lengths
        return cached(
            pool.one_replica, workload.steady, lengths if pool.prefix_cache else replace(lengths, structure=None)
        )

    return of


def run_fixed(
    pool: Pool,
    workload: Workload,
    sent: RequestBatch,
    bins: Bins,
    *,
    replicas: int = 1,
    until_s: float = _LONG_AFTER_S,
    log: int = 0,
) -> Tally:
    """One batch of requests, on replicas that are all open throughout."""
    engine = Engine(pool, [workload], replicas, bins, log=log)
    engine.switch(list(range(replicas)), True)
    engine.offer(sent)
    engine.run_until(until_s)
    return engine.tally()


@_of_one_replica
def alone(pool: Pool, workload: Workload, lengths: LengthMix) -> Alone:
    model, client = pool.model, workload.client
    one_slot = Pool.of(replace(model, kv_cache_tokens=None, lag_steps=0.0, max_batch=1))
    patient = replace(workload, slo=Slo(), client=Client(overhead_ms=client.overhead_ms))
    # Sent together to a replica with one slot, each request starts when the one before it ends.
    count = len(lengths.input_tokens)
    sent = RequestBatch(np.zeros(count), lengths.input_tokens, lengths.output_tokens, structure=lengths.structure)
    log = run_fixed(one_slot, patient, sent, Bins.one(1.0), log=count).log
    outside_s = model.delay_s + model.delay_per_token_s * lengths.input_tokens + client.overhead_ms / 1000
    started_s = np.append(0.0, (log["e2e_s"] - outside_s)[:-1])
    tpot_s = (log["e2e_s"] - log["ttft_s"]) / np.maximum(lengths.output_tokens - 1, 1)
    latency_s = np.column_stack((log["ttft_s"] - started_s, tpot_s, log["e2e_s"] - started_s))
    fits = lengths.input_tokens.astype(np.int64) + lengths.output_tokens <= pool.max_request_tokens
    completes = fits & (latency_s[:, E2E] <= (client.timeout_s or np.inf))
    meets = (latency_s[:, None, :] <= workload.limits_s).all(axis=2) & completes[:, None]
    return Alone(latency_s, fits, completes, meets)


@_of_one_replica
def saturation_rps(pool: Pool, workload: Workload, lengths: LengthMix) -> float:
    """Requests completed each second by a replica whose queue is never empty. 0 when none fits."""
    fitting = lengths.where(alone(pool, workload, lengths).fits)
    model = replace(pool.model, max_batch=min(pool.fleet.max_in_flight or pool.model.max_batch, pool.model.max_batch))
    return _saturation_rps(Pool.of(model), _patient(workload), fitting) if len(fitting.input_tokens) else 0.0


@_of_one_replica
def _saturation_rps(pool: Pool, workload: Workload, lengths: LengthMix) -> float:
    # The batch fills gradually, as under real traffic: requests that start together would stay in lockstep.
    count = _enough_to_saturate(pool.model, lengths)
    sent = poisson(1.0, count, lengths, seed=0)
    rate_rps = np.inf
    for _ in range(2):
        arrival_s = sent.arrival_s / (1.1 * rate_rps)
        log = run_fixed(pool, workload, sent._replace(arrival_s=arrival_s), Bins.one(1.0), log=count).log
        first_token_s = np.sort(arrival_s + log["ttft_s"])
        first, last = count // 4, count - 1
        rate_rps = (last - first) / (first_token_s[last] - first_token_s[first])
    return float(rate_rps)


@_of_one_replica
def flat_out_rps(pool: Pool, workload: Workload, lengths: LengthMix) -> float:
    """Saturation as a benchmark sees it. Equal requests that start together stay in lockstep, which can be faster."""
    fitting = lengths.where(alone(pool, workload, lengths).fits)
    if not len(fitting.input_tokens):
        return 0.0
    uncapped, count = Pool.of(pool.model), _enough_to_saturate(pool.model, fitting)
    together = poisson(1.0, count, fitting, seed=0)._replace(arrival_s=np.zeros(count))
    took_s = float(run_fixed(uncapped, _patient(workload), together, Bins.one(1.0), log=count).log["e2e_s"].max())
    return max(count / took_s, _saturation_rps(uncapped, _patient(workload), fitting))


@_of_one_replica
def capacity(pool: Pool, workload: Workload, lengths: LengthMix) -> Capacity:
    best = alone(pool, workload, lengths)
    found = Capacity(0.0, float(best.latency_s[:, TPOT].mean()))
    if (best.attainment < workload.targets).any():
        return found
    low_rps, high_rps = 0.0, saturation_rps(pool, workload, lengths) / best.fits.mean()
    sent = poisson(1.0, min(max(32_768, 100 * pool.model.max_batch), 400_000), lengths, seed=0)
    rate_rps = high_rps * (0.5 if np.isfinite(workload.limits_s).any() else 1 - _CAPACITY_PRECISION / 2)
    for _ in range(24):
        if high_rps - low_rps <= _CAPACITY_PRECISION * high_rps:
            break
        tally = _steady(pool, workload, sent, rate_rps)
        if _reaches_targets(tally, workload):
            low_rps, row = rate_rps, tally.rows[0]
            found = Capacity(rate_rps, float(row["latency_sum_s"][TPOT] / max(tally.histograms[0, TPOT].sum(), 1)))
        else:
            high_rps = rate_rps
        rate_rps = (low_rps + high_rps) / 2
    return found


def planned_rps(pool: Pool, workload: Workload) -> float:
    """An hour's mean rate on one replica that leaves room for the SLO in the high swings. It ignores pooling."""
    swing = math.exp(workload.demand.bursts.sigma * float(np.clip(ndtri(workload.slo.attainment), 0, CLIP_SIGMAS)))
    return (capacity(pool, workload).rate_rps or saturation_rps(pool, workload) / 2) / swing


def capacity_rps(model: ReplicaModel, lengths: LengthMix, slo: Slo) -> float:
    """The highest steady Poisson rate that one replica serves within the SLO. 0 when it cannot at any rate."""
    return capacity(Pool.of(model), Workload(slo=slo), lengths).rate_rps


def pooled_rps(pool: Pool, workload: Workload, replicas: int) -> float:
    """One replica's capacity as part of a fleet, whose router spares it some waits. To within 2%."""
    max_batch, low_rps = pool.model.max_batch, capacity(pool, workload).rate_rps
    replicas = min(replicas, _MOST_POOLED_REPLICAS, _MOST_POOLED_SLOTS // max_batch)
    high_rps = saturation_rps(pool, workload) / float(alone(pool, workload).fits.mean())
    sent = poisson(1.0, max(20 * replicas * max_batch, 16_384), workload.lengths, seed=0)
    while replicas > 1 and high_rps > low_rps * 1.02 > 0:
        rate_rps = math.sqrt(low_rps * high_rps)
        tally = _steady(pool.one_replica, workload, sent, rate_rps * replicas, replicas, warmup_share=0.2)
        low_rps, high_rps = (rate_rps, high_rps) if _reaches_targets(tally, workload) else (low_rps, rate_rps)
    return low_rps


@_of_one_replica
def safe_in_flight(pool: Pool, workload: Workload, lengths: LengthMix) -> int:
    """The largest cap under which an overloaded replica keeps what it accepts well within the SLO. At least 1."""
    workload = replace(workload, client=workload.client.model_copy(update={"retries": 0}))
    best = alone(pool, workload, lengths)
    if not best.fits.any():
        return 1
    wanted = (best.meets[best.fits, 0].mean() + workload.slo.attainment) / 2
    sent = poisson(1.0, 16_384, lengths.where(best.fits), seed=0)
    low, high = 1, 2 * pool.model.max_batch
    while low < high:
        cap = (low + high + 1) // 2
        capped = pool.with_fleet(max_in_flight=cap)
        outcomes = _steady(capped, workload, sent, 1.2 * saturation_rps(capped, workload, lengths)).rows[0]["outcomes"]
        is_safe = outcomes[ON_TIME] >= wanted * (outcomes.sum() - outcomes[REJECTED])
        low, high = (cap, high) if is_safe else (low, cap - 1)
    return low


@_of_one_replica
def pace(pool: Pool, workload: Workload, lengths: LengthMix) -> Pace:
    unloaded, loaded = alone(pool, workload, lengths), capacity(pool, workload, lengths)
    latency_s = unloaded.latency_s[unloaded.fits] if unloaded.fits.any() else unloaded.latency_s
    alone_s = float(latency_s[:, E2E].mean())
    e2e_s = float(latency_s[:, TTFT].mean()) + loaded.tpot_s * (lengths.mean_output_tokens - 1)
    e2e_s = max(e2e_s, alone_s) if loaded.rate_rps else 3 * alone_s
    slowdown = e2e_s / alone_s
    # Each request that joins slows the others, so the batch settles `slowdown` times later than one request ends.
    warmup_s = 3 * e2e_s * min(slowdown, 8) + float(np.quantile(latency_s[:, E2E], 0.99)) * slowdown / 2
    client = workload.client
    attempts_s = (client.retries + 1) * (client.timeout_s or 0) + client.backoff_s * (2**client.retries - 1)
    return Pace(e2e_s, warmup_s, max(3600.0, 20 * slowdown * float(latency_s[:, E2E].max()), attempts_s))


def _patient(workload: Workload) -> Workload:
    return replace(workload, slo=Slo(), client=Client())


def _enough_to_saturate(model: ReplicaModel, lengths: LengthMix) -> int:
    return min(max(2 * len(lengths.input_tokens), 16_384, 40 * model.max_batch), 400_000)


def _reaches_targets(tally: Tally, workload: Workload) -> bool:
    row, targets = tally.rows[0], workload.targets
    return bool((row["tier_met"][: len(targets)] >= targets * row["outcomes"].sum()).all())


def _steady(
    pool: Pool,
    workload: Workload,
    at_one_rps: RequestBatch,
    rate_rps: float,
    replicas: int = 1,
    warmup_share: float = 0.1,
) -> Tally:
    sent = at_one_rps._replace(arrival_s=at_one_rps.arrival_s / rate_rps)
    end_s = float(sent.arrival_s[-1])
    return run_fixed(pool, workload, sent, Bins.one(0.98 * end_s, warmup_share * end_s), replicas=replicas)
