"""Failures and spot pre-emptions.

Downtime is too rare for a week to show, so it is weighed: the fleet runs with k servers out, and that run counts for
the long-run chance of k being out. The moment of failure, which loses requests and caches, is drawn.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from tco.sim.deployment import Pool
from tco.sim.fleet import Downtime
from tco.units import SECONDS_PER_HOUR

_NEGLIGIBLE_CHANCE = 1e-4
_MOST_STATES, _LEAST_STEP = 5, 0.01
"""States that are simulated lie no nearer than this share of the servers."""
_STREAM = 2


class Hazard(NamedTuple):
    """A server runs for an exponential time, and is then down for `down_s`."""

    mean_up_s: float
    down_s: float


class State(NamedTuple):
    chance: float
    pool: Pool
    """With only the replicas that are up."""
    lasts_s: float
    """How long a backlog has to build in it. Unlimited for the state in which the pool usually is."""


def hazards_of(pool: Pool) -> list[Hazard]:
    hazards = []
    if failures := pool.fleet.failures:
        hazards.append(Hazard(failures.mtbf_hours * SECONDS_PER_HOUR, failures.repair_hours * SECONDS_PER_HOUR))
    if pool.preemptions_per_hour:
        hazards.append(Hazard(SECONDS_PER_HOUR / pool.preemptions_per_hour, pool.replacement_s))
    return hazards


def availability(pool: Pool) -> float:
    """The long-run share of a server's time outside repair."""
    return math.prod(hazard.mean_up_s / (hazard.mean_up_s + hazard.down_s) for hazard in hazards_of(pool))


def states_of(pool: Pool) -> list[State]:
    """From the fewest servers down. Where many counts are likely, a few stand for those between them."""
    if not (hazards := hazards_of(pool)):
        return [State(1.0, pool, math.inf)]
    servers, down_share = math.ceil(pool.most_running / pool.replicas_per_server), 1 - availability(pool)
    counts = np.arange(servers + 1)
    chances = np.diff(bdtr(counts, servers, down_share), prepend=0.0)
    likely = counts[chances > _NEGLIGIBLE_CHANCE]
    states = min(math.ceil((likely[-1] - likely[0]) / servers / _LEAST_STEP) + 1, _MOST_STATES)
    nodes = np.unique(np.rint(np.linspace(likely[0], likely[-1], states)).astype(int))
    down_s = max(hazard.down_s for hazard in hazards)
    return [
        State(
            float(chances @ np.interp(counts, nodes, nodes == down)),
            without_servers(pool, down),
            down_s if down > servers * down_share else math.inf,
        )
        for down in nodes.tolist()
    ]


def without_servers(pool: Pool, servers: int) -> Pool:
    """An autoscaler replaces what it loses, so only its ceiling falls."""
    left = max(pool.most_running - servers * pool.replicas_per_server, 0)
    if pool.fleet.autoscale and (most := left - pool.spare_replicas) > 0:
        return pool.with_ceiling(most)
    return pool.with_fleet(replicas=left, spare=0, autoscale=None)


def draw_crashes(pool: Pool, start_s: float, end_s: float, seed: tuple[int, ...]) -> list[Downtime]:
    """In order of time. Each takes a whole server's replicas, and gives them back at once."""
    if not (per_s := sum(1 / hazard.mean_up_s for hazard in hazards_of(pool))):
        return []
    rng = np.random.default_rng([*seed, _STREAM, round(start_s)])
    replicas, slots = range(pool.most_running), pool.replicas_per_server
    servers = math.ceil(len(replicas) / slots)
    times_s = np.sort(rng.uniform(start_s, end_s, rng.poisson(per_s * servers * (end_s - start_s))))
    struck = rng.integers(servers, size=len(times_s)) * slots
    return [
        Downtime(at_s, at_s, replicas[first : first + slots])
        for at_s, first in zip(times_s.tolist(), struck.tolist(), strict=True)
    ]
