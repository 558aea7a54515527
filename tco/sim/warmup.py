"""How long a run that starts in mid-period needs before its caches hit as those of an unbroken run would."""

import math
from collections.abc import Sequence

import numpy as np

from tco.sim.capacity import pace
from tco.sim.deployment import Pool
from tco.sim.workload import Workload
from tco.traffic.arrivals import ON_OFFER_S

_VISITS = 4
"""After so many requests for each prefix on each replica that is to hold it, 2% are still cold."""


def cache_warmup_s(pool: Pool, workloads: Sequence[Workload]) -> float:
    """Until the caches have filled or, if sooner, until nothing from before the run could still be asked for."""
    structured = [each for each in workloads if each.demand.has_structure]
    if not structured:
        return 0.0
    room = max(pool.model.kv_cache_tokens or math.inf, pool.host_cache.tokens if pool.host_cache else 0)
    fill_s = pool.most_running * room if pool.prefix_cache else 0.0
    fill_s /= sum(map(_new_tokens_per_s, workloads))
    settling_s = ON_OFFER_S * any(each.demand.traffic.conversations for each in structured)
    return max(min(fill_s, max(_memory_s(pool, each) for each in structured)), settling_s)


def _new_tokens_per_s(workload: Workload) -> float:
    """At the least: every miss adds more."""
    demand = workload.demand
    return demand.mean_rps * (demand.mean_input_tokens * (1 - demand.reusable_share) + demand.mean_output_tokens)


def _memory_s(pool: Pool, workload: Workload) -> float:
    """How far back the requests go whose tokens a later one can reuse."""
    demand, holders = workload.demand, 1 if pool.fleet.routing == "prefix" else pool.most_running
    if not (table := demand.conversations):
        return demand.period_s
    prefixes = demand.traffic.prefixes.count if demand.traffic.prefixes else 0
    prefixes_s = _VISITS * prefixes * holders / demand.mean_rps
    if not demand.traffic.conversations:
        return prefixes_s
    turn_s = float(table.think_s.mean()) + pace(pool, workload).e2e_s
    return max(prefixes_s, float(np.quantile(table.think_s, 0.99)), min(2 * holders, table.mean_turns) * turn_s)
