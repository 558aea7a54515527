"""Slow random swings of the rate: an Ornstein-Uhlenbeck process in its logarithm.

A few busy hours hold few slow swings, so luck would decide how high they go, and with it the fleet. Within the busy
hours the swings therefore keep their drawn order, but take the heights that they have in the long run.
"""

import math
from functools import lru_cache
from itertools import accumulate

import numpy as np
from scipy.special import ndtri

from tco.arrays import Floats
from tco.cache import remembered
from tco.traffic.demand import Demand, RatePath, even_edges
from tco.units import SECONDS_PER_HOUR

CLIP_SIGMAS = 3.0
"""An unclipped log-normal tail overshoots the peaks of real multi-day series."""
REMEMBERED_STEPS = 1.7e6
"""Of rate paths: five replications of the longest."""
_STEPS_S = (0.1, 0.5, 1, 2, 5, 10, 15, 30)
_MAX_STEPS = 320_000
_POOLED = 5
"""The replications whose busy hours are ranked together."""
_STREAM = 0


@remembered(REMEMBERED_STEPS, lambda path: len(path.edges_s))
def rate_path(demand: Demand, replication: int) -> RatePath:
    """One seed's rate. Swings are normalised over the period, so every seed has the stated volume before spikes."""
    bursts = demand.bursts
    if demand.trace:
        return demand.base
    step_s = max((step for step in _STEPS_S if step <= bursts.tau_s / 8), default=_STEPS_S[0])
    step_s = max(step_s, demand.period_s / _MAX_STEPS)
    grid_s = even_edges(demand.period_s, step_s)
    edges_s = np.union1d(grid_s, demand.base.edges_s)
    rate_rps = demand.base.rate_rps[np.searchsorted(demand.base.edges_s, edges_s[:-1], side="right") - 1]
    if bursts.sigma > 0:
        first = replication // _POOLED * _POOLED
        pooled = range(first, max(min(first + _POOLED, demand.replications), replication + 1))
        scores = _scores(demand.seed, pooled, demand.period_s, step_s, bursts.tau_s, demand.busy_hours.tobytes())
        swings = np.exp(bursts.sigma * np.clip(scores[replication - first], -CLIP_SIGMAS, CLIP_SIGMAS))
        rate_rps *= swings[np.searchsorted(grid_s, edges_s[:-1], side="right") - 1]
        rate_rps *= demand.base.requests[-1] / (rate_rps * np.diff(edges_s)).sum()
    return demand.with_spikes(RatePath.of(edges_s, rate_rps))


@lru_cache(maxsize=4)
def _scores(seed: int, replications: range, period_s: float, step_s: float, tau_s: float, busy_hours: bytes) -> Floats:
    """[replication, step], in standard deviations."""
    starts_s, memory, paths = even_edges(period_s, step_s)[:-1], math.exp(-step_s / tau_s), []
    for replication in replications:
        shocks = np.random.default_rng([seed, _STREAM, replication]).standard_normal(len(starts_s))
        shocks[1:] *= math.sqrt(1 - memory**2)
        paths.append(np.fromiter(accumulate(shocks.tolist(), lambda score, shock: memory * score + shock), float))
    scores = np.array(paths) - np.mean(paths, axis=1, keepdims=True)
    is_busy = np.frombuffer(busy_hours, bool)[(starts_s // SECONDS_PER_HOUR).astype(int)]
    busy = scores[:, is_busy]
    busy.flat[np.argsort(busy, axis=None)] = ndtri((np.arange(busy.size) + 0.5) / max(busy.size, 1))
    scores[:, is_busy] = busy
    return np.asarray(scores)
