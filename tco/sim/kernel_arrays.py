"""A pool, its workloads and their requests, laid out in the arrays that the kernel reads."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tco.arrays import Floats
from tco.scenario.targets import MAX_TIERS
from tco.sim.deployment import Pool
from tco.sim.kernel.conversations import DUE
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.loop import fill_buckets
from tco.sim.kernel.prefix_cache import DEAD, ENTRY, LEDGER, RUN, SHELF, TURN, Cache
from tco.sim.kernel.records import NEVER, NONE, REQUEST, empty_lanes, idle_replicas, on_cache_lines, unset_alarms
from tco.sim.kernel.state import (
    CLOSED,
    CONTROL,
    LEAST_LOADED,
    LOGGED,
    PREFIX,
    QUEUE,
    RANDOM,
    ROUND_ROBIN,
    ROW,
    WORKLOAD,
    Offered,
    Rules,
    State,
)
from tco.sim.kernel.step import UNLIMITED, step_costs
from tco.sim.tally import UNCOUNTED, Bins
from tco.sim.workload import Workload
from tco.traffic.batch import STRUCTURE, RequestBatch
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.structured_trace import longest_path, path_tokens

NO_REQUESTS = RequestBatch(np.empty(0), np.empty(0, np.int32), np.empty(0, np.int32))
_ROUTINGS = {"least_loaded": LEAST_LOADED, "round_robin": ROUND_ROBIN, "random": RANDOM, "prefix": PREFIX}
_DRAWS_PER_SEED = 1 << 40
_step_costs = lru_cache(maxsize=32)(step_costs)


def offered(batch: RequestBatch) -> Offered:
    def column(values: Records, kind: Records) -> Records:
        # Numba compiles again for another type, and for read-only or strided arrays.
        return np.empty(0, kind) if values is None else np.require(values, kind, requirements=("C", "W", "A"))

    kinds = (np.float64, np.int32, np.int32, np.int32, STRUCTURE)
    return Offered._make([*map(column, batch, kinds), np.zeros(len(batch.arrival_s), bool)])


def new_state(pool: Pool, workloads: Sequence[Workload], replicas: int, bins: Bins, log: int, seed: int) -> State:
    max_batch, count = pool.model.max_batch, len(workloads)
    routing = _ROUTINGS[pool.fleet.routing] if replicas > 1 else LEAST_LOADED
    rows = int(bins.rows.max()) + 2  # the last takes what is not counted
    bin_rows = np.where(bins.rows == UNCOUNTED, rows - 1, bins.rows).astype(np.int64)
    last_bin = len(bin_rows) - 1 - int(np.argmax(bins.rows[::-1] != UNCOUNTED))
    control = np.zeros(1, CONTROL)
    control["next_retry_s"] = control["next_deadline_s"] = NEVER
    control["edge_s"], control["row"], control["free"] = bins.ends_s[0], bin_rows[0], NONE
    control["cursor"] = seed % (1 << 20) * _DRAWS_PER_SEED * (routing == RANDOM)
    leaves = 1 << (replicas - 1).bit_length()
    slots = (max_batch // 8 + 1 | 1) * 8  # an odd number of cache lines, so that heaps do not compete for one set
    rules = Rules(
        max_in_flight=pool.fleet.max_in_flight or UNLIMITED,
        max_request_tokens=pool.max_request_tokens,
        routing=routing,
        keeps_prefixes=pool.prefix_cache,
        period_s=float(bins.ends_s[-1]),
        periods=int(bins.periods),
        end_s=float((bins.periods - 1) * bins.ends_s[-1] + bins.ends_s[last_bin]),
        last_row=int(bin_rows[last_bin]),
    )
    return State(
        costs=_step_costs(pool.model),
        rules=rules,
        control=control,
        workloads=_workload_records(workloads, goes_by_load=replicas > 1 and routing in (LEAST_LOADED, PREFIX)),
        replicas=idle_replicas(replicas),
        lanes=empty_lanes(replicas, tuple(each.priority for each in workloads)),
        requests=np.zeros(0, REQUEST),
        ends=on_cache_lines(replicas * slots, np.dtype(np.int64)).reshape(replicas, slots),
        alarms=unset_alarms(leaves),
        load_tree=np.full(2 * leaves, CLOSED, np.int64),
        retry_queues=np.full(count * (max(each.client.retries for each in workloads) + 1), NONE, QUEUE),
        limits_s=np.array([_for_all_tiers(each.limits_s) for each in workloads]),
        edges_s=bins.ends_s.astype(float),
        bin_rows=bin_rows,
        rows=np.zeros(count * rows, ROW),
        histograms=np.zeros((count * rows, 3, BUCKETS), np.int32),
        busy_s=np.zeros((rows, max_batch + 1)),
        log=np.zeros(log, LOGGED),
    )


def new_cache(pool: Pool, workloads: Sequence[Workload], replicas: int) -> Cache | None:
    if not any(each.demand.has_structure for each in workloads):
        return None
    runs, depth = _shared_runs(tuple(each.demand.prefix_tree for each in workloads))
    host, ledger, shelves = pool.host_cache, np.zeros(1, LEDGER), np.zeros(2 * replicas, SHELF)
    ledger["free"] = shelves["oldest"] = shelves["newest"] = NONE
    tiers = pool.prefix_cache * (2 if host else 1)
    cache = Cache(
        tiers=tiers,
        rooms=(pool.model.kv_cache_tokens or UNLIMITED, host.tokens if host else 0),
        load_s_per_token=1 / host.load_tokens_per_s if host else 0.0,
        spare_entries=tiers * (pool.model.max_batch + 1) * (depth + 2),
        ledger=ledger,
        runs=runs,
        turns=np.zeros(0, TURN),
        due=np.zeros(0, DUE),
        entries=np.zeros(0, ENTRY),
        buckets=np.zeros(0, np.int64),
        shelves=shelves,
    )
    return with_entries(cache)


def with_slots(state: State, cache: Cache | None, most: int) -> tuple[State, Cache | None]:
    """Twice as many request slots, or `most`."""
    control, had = state.control[0], len(state.requests)
    count = min(max(2 * had, 1024), most)
    requests = longer(state.requests, count)
    requests["replica"][had:] = requests["serial"][had:] = NONE
    requests["next"][had:] = np.append(np.arange(had + 1, count), control["free"])
    control["free"], control["full"] = had, count == most
    control["free_slots"] += count - had
    if cache is not None:
        cache = cache._replace(turns=longer(cache.turns, count), due=longer(cache.due, count))
    return state._replace(requests=requests), cache


def with_entries(cache: Cache) -> Cache:
    """At least twice as many."""
    ledger, had = cache.ledger[0], len(cache.entries)
    count = 1 << max(2 * had - 1, cache.spare_entries, 1023).bit_length()
    entries = longer(cache.entries, count)
    entries["key"][had:] = DEAD
    entries["chain"][had:] = np.append(np.arange(had + 1, count), ledger["free"])
    ledger["free"] = had
    cache = cache._replace(entries=entries, buckets=np.full(count, NONE, np.int64))
    fill_buckets(cache)
    return cache


def longer(records: Records, count: int) -> Records:
    grown = on_cache_lines(count, records.dtype)
    grown[: len(records)].view(np.uint8)[:] = records.view(np.uint8)  # NumPy would copy them field by field.
    return grown


def _workload_records(workloads: Sequence[Workload], goes_by_load: bool) -> Records:
    records, first_run = np.zeros(len(workloads), WORKLOAD), 0
    records["head"] = records["oldest"] = records["newest"] = NONE
    for record, workload in zip(records, workloads, strict=True):
        client, tree = workload.client, workload.demand.prefix_tree
        record["overhead_s"], record["timeout_s"] = client.overhead_ms / 1000, client.timeout_s or NEVER
        record["retries"], record["backoff_s"] = client.retries, client.backoff_s
        record["cached_prompt_share"], record["tiers"] = workload.cached_prompt_share, len(workload.slo.tiers)
        record["spreads_replies"] = goes_by_load and workload.demand.has_equal_replies
        record["first_run"] = first_run
        first_run += len(tree.parent) if tree else 0
    return records


def _for_all_tiers(limits_s: Floats) -> Floats:
    return np.resize(limits_s, (MAX_TIERS, limits_s.shape[1]))


@lru_cache(maxsize=4)
def _shared_runs(trees: tuple[PrefixTree | None, ...]) -> tuple[Records, int]:
    """Of all the trees, end to end, and no fewer than one prompt has."""
    parts, depth = [np.zeros(0, RUN)], 0
    for tree in filter(None, trees):
        runs = np.zeros(len(tree.parent), RUN)
        runs["parent"] = np.where(tree.parent == NONE, NONE, tree.parent + sum(map(len, parts)))
        runs["end"] = path_tokens(tree)
        runs["start"] = runs["end"] - tree.tokens
        parts.append(runs)
        depth = max(depth, longest_path(tree))
    return np.concatenate(parts), depth
