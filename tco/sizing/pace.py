"""How fast a chain of pools works and settles, which decides how it may be sampled."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tco.sim.capacity import alone, capacity, saturation_rps
from tco.sim.kernel.state import E2E, TTFT
from tco.sim.run import Chain
from tco.sim.service import Service
from tco.sizing.load import Load
from tco.traffic.lengths import LengthMix

LARGE_FLEET = 50
"""From this size on, one replica is within 2% of the fleet."""
_THINNED_IN_FLIGHT = 2000


@dataclass(frozen=True)
class Pace:
    e2e_s: float
    """The mean, on a replica loaded as far as the SLO allows."""
    warmup_s: float
    """How long an empty replica takes to fill to that load."""
    drain_s: float
    """How long after the last arrival a fleet that keeps up can still be at work."""


@lru_cache(maxsize=64)
def pace_of(service: Service, lengths: LengthMix) -> Pace:
    unloaded = alone(service, lengths)
    latency_s = unloaded.latency_s[unloaded.fits] if unloaded.fits.any() else unloaded.latency_s
    alone_s = float(latency_s[:, E2E].mean())
    loaded = capacity(service, lengths)
    e2e_s = float(latency_s[:, TTFT].mean()) + loaded.tpot_s * (lengths.mean_output_tokens - 1)
    e2e_s = max(e2e_s, alone_s) if loaded.rate_rps else 3 * alone_s
    slowdown = e2e_s / alone_s
    # Each request that joins slows the others, so the batch settles `slowdown` times later than one request ends.
    warmup_s = 3 * e2e_s * min(slowdown, 8) + float(np.quantile(latency_s[:, E2E], 0.99)) * slowdown / 2
    client = service.client
    attempts_s = (client.retries + 1) * (client.timeout_s or 0) + client.backoff_s * (2**client.retries - 1)
    return Pace(e2e_s, warmup_s, max(3600.0, 20 * slowdown * float(latency_s[:, E2E].max()), attempts_s))


def slowest_pace(chain: Chain, load: Load) -> Pace:
    paces = [pace_of(station.service, load.lengths) for station in chain.stations]
    return max(paces, key=lambda pace: pace.warmup_s)


def saturation_of(chain: Chain, load: Load) -> float:
    """Requests a second that the chain takes flat out."""
    rates_rps = [station.places * saturation_rps(station.service, load.lengths) for station in chain.stations]
    return math.inf if chain.api or not any(rates_rps) else sum(rates_rps)


def least_share(pace: Pace, load: Load) -> float:
    """The share of the load that keeps enough requests in flight to behave as a large fleet does."""
    return min(_THINNED_IN_FLIGHT / (load.busy_hour_rps * pace.e2e_s), 1.0)


def share_to_simulate(chain: Chain, load: Load, fewest: int) -> float:
    """A share of the traffic that a whole number of the smallest pool's replicas would get."""
    sizes = []
    for station in chain.stations:
        in_flight = load.busy_hour_rps * pace_of(station.service, load.lengths).e2e_s
        sizes.append(station.scaling.wanted(in_flight) if station.scaling else station.replicas)
    if min(sizes) <= 1.5 * fewest:
        return 1.0
    return max(math.ceil(min(sizes) * least_share(slowest_pace(chain, load), load)), fewest) / min(sizes)
