"""What one replica can do on a mix of lengths: alone, within the SLO, and flat out."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tco.arrays import Flags, Floats
from tco.scenario.targets import Client, Slo
from tco.sim.kernel.state import E2E, ON_TIME, REJECTED, TPOT
from tco.sim.model import ReplicaModel
from tco.sim.service import Service, run_fixed
from tco.sim.tally import Bins, Tally
from tco.traffic.arrivals import RequestBatch, poisson
from tco.traffic.lengths import LengthMix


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


def targets_of(slo: Slo) -> Floats:
    return np.array([tier.attainment for tier in slo.tiers])


def reaches_targets(tally: Tally, slo: Slo) -> bool:
    """In its first row."""
    row = tally.rows[0]
    return bool((row["tier_met"][: len(slo.tiers)] >= targets_of(slo) * row["outcomes"].sum()).all())


@lru_cache(maxsize=32)
def alone(service: Service, lengths: LengthMix) -> Alone:
    patient = Service(
        model=replace(service.model, kv_cache_tokens=None, lag_steps=0.0, max_batch=1),
        slo=Slo(),
        client=Client(overhead_ms=service.client.overhead_ms),
        cached_prompt_share=service.cached_prompt_share,
    )
    # Sent together to a replica with one place, each request starts when the one before it ends.
    count = len(lengths.input_tokens)
    sent = RequestBatch(np.zeros(count), lengths.input_tokens, lengths.output_tokens)
    log = run_fixed(patient, sent, Bins.one(1.0), log=count).log
    model = service.model
    outside_s = model.delay_s + model.delay_per_token_s * lengths.input_tokens + service.client.overhead_ms / 1000
    started_s = np.append(0.0, (log["e2e_s"] - outside_s)[:-1])
    tpot_s = (log["e2e_s"] - log["ttft_s"]) / np.maximum(lengths.output_tokens - 1, 1)
    latency_s = np.column_stack((log["ttft_s"] - started_s, tpot_s, log["e2e_s"] - started_s))
    fits = lengths.input_tokens.astype(np.int64) + lengths.output_tokens <= service.max_request_tokens
    completes = fits & (latency_s[:, E2E] <= (service.client.timeout_s or np.inf))
    meets = (latency_s[:, None, :] <= service.limits_s).all(axis=2) & completes[:, None]
    return Alone(latency_s, fits, completes, meets)


def saturation_rps(service: Service, lengths: LengthMix) -> float:
    """Requests completed each second by a replica whose queue is never empty. 0 when none fits."""
    fitting = lengths.where(alone(service, lengths).fits)
    in_flight = min(service.max_in_flight or service.model.max_batch, service.model.max_batch)
    model = replace(service.model, max_batch=in_flight)
    return _saturation_rps(model, fitting, service.cached_prompt_share) if len(fitting.input_tokens) else 0.0


@lru_cache(maxsize=256)
def _saturation_rps(model: ReplicaModel, lengths: LengthMix, cached_prompt_share: float) -> float:
    # The batch fills gradually, as under real traffic: requests that start together would stay in lockstep.
    service = Service(model=model, slo=Slo(), cached_prompt_share=cached_prompt_share)
    count = _enough_to_saturate(model, lengths)
    sent = poisson(1.0, count, lengths, seed=0)
    rate_rps = np.inf
    for _ in range(2):
        arrival_s = sent.arrival_s / (1.1 * rate_rps)
        log = run_fixed(service, sent._replace(arrival_s=arrival_s), Bins.one(1.0), log=count).log
        first_token_s = np.sort(arrival_s + log["ttft_s"])
        first, last = count // 4, count - 1
        rate_rps = (last - first) / (first_token_s[last] - first_token_s[first])
    return float(rate_rps)


@lru_cache(maxsize=256)
def flat_out_rps(service: Service, lengths: LengthMix) -> float:
    """Saturation as a benchmark sees it. Equal requests that start together stay in lockstep, which can be faster."""
    fitting = lengths.where(alone(service, lengths).fits)
    if not len(fitting.input_tokens):
        return 0.0
    patient = Service(model=service.model, slo=Slo(), cached_prompt_share=service.cached_prompt_share)
    count = _enough_to_saturate(service.model, fitting)
    together = poisson(1.0, count, fitting, seed=0)._replace(arrival_s=np.zeros(count))
    took_s = float(run_fixed(patient, together, Bins.one(1.0), log=count).log["e2e_s"].max())
    return max(count / took_s, saturation_rps(patient, fitting))


def _enough_to_saturate(model: ReplicaModel, lengths: LengthMix) -> int:
    return min(max(2 * len(lengths.input_tokens), 16_384, 40 * model.max_batch), 400_000)


@lru_cache(maxsize=256)
def capacity(service: Service, lengths: LengthMix, seed: int = 0) -> Capacity:
    best = alone(service, lengths)
    found = Capacity(0.0, float(best.latency_s[:, TPOT].mean()))
    if (best.attainment < targets_of(service.slo)).any():
        return found
    low_rps, high_rps = 0.0, saturation_rps(service, lengths) / best.fits.mean()
    sent = poisson(1.0, min(max(32_768, 100 * service.model.max_batch), 400_000), lengths, seed)
    for _ in range(24):
        if high_rps - low_rps <= 0.005 * high_rps:
            break
        rate_rps = (low_rps + high_rps) / 2
        tally = _steady(service, sent, rate_rps)
        if reaches_targets(tally, service.slo):
            low_rps, row = rate_rps, tally.rows[0]
            found = Capacity(rate_rps, float(row["latency_sum_s"][TPOT] / max(tally.histograms[0, TPOT].sum(), 1)))
        else:
            high_rps = rate_rps
    return found


def capacity_rps(
    model: ReplicaModel, lengths: LengthMix, slo: Slo, client: Client | None = None, seed: int = 0
) -> float:
    """The highest steady Poisson rate that one replica serves within the SLO. 0 when it cannot at any rate."""
    return capacity(Service(model=model, slo=slo, client=client or Client()), lengths, seed).rate_rps


@lru_cache(maxsize=64)
def safe_in_flight(service: Service, lengths: LengthMix) -> int:
    """The largest cap under which an overloaded replica keeps what it accepts well within the SLO. At least 1."""
    uncapped = replace(service, max_in_flight=None, client=service.client.model_copy(update={"retries": 0}))
    best = alone(uncapped, lengths)
    if not best.fits.any():
        return 1
    wanted = (best.meets[best.fits, 0].mean() + service.slo.attainment) / 2
    sent = poisson(1.0, 16_384, lengths.where(best.fits), seed=0)
    low, high = 1, 2 * service.model.max_batch
    while low < high:
        capped = replace(uncapped, max_in_flight=(low + high + 1) // 2)
        row = _steady(capped, sent, 1.2 * saturation_rps(capped, lengths)).rows[0]
        accepted = row["outcomes"].sum() - row["outcomes"][REJECTED]
        if row["outcomes"][ON_TIME] >= wanted * accepted:
            low = (low + high + 1) // 2
        else:
            high = (low + high + 1) // 2 - 1
    return low


def _steady(service: Service, at_one_rps: RequestBatch, rate_rps: float) -> Tally:
    sent = at_one_rps._replace(arrival_s=at_one_rps.arrival_s / rate_rps)
    end_s = float(sent.arrival_s[-1])
    return run_fixed(service, sent, Bins.one(0.98 * end_s, warmup_s=0.1 * end_s))
