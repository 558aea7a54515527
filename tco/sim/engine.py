"""The kernel as an object: it owns the arrays, and grows the pool of request slots when the kernel asks."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tco.arrays import Ints
from tco.sim.deployment import Pool
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.loop import move_requests, switch_replicas
from tco.sim.kernel.records import MAX_SLOTS, NEVER, NONE, REQUEST, idle_replicas, on_cache_lines, unset_alarms
from tco.sim.kernel.state import CLOSED, CONTROL, LOGGED, LOST, QUEUE, ROW, Rules, State
from tco.sim.kernel.step import UNLIMITED, step_costs
from tco.sim.tally import UNCOUNTED, Bins, Tally
from tco.sim.workload import Workload
from tco.traffic.arrivals import RequestBatch

MAX_BACKLOG = 500_000
"""Waiting requests beyond this are abandoned, so that an unstable fleet cannot use up the memory."""
_step_costs = lru_cache(maxsize=32)(step_costs)
_NOTHING = RequestBatch(np.empty(0), np.empty(0, np.int32), np.empty(0, np.int32))


class Engine:
    """`replicas` replicas, all closed at first."""

    def __init__(
        self,
        pool: Pool,
        workloads: Sequence[Workload],
        replicas: int,
        bins: Bins,
        *,
        holds: bool = False,
        spills: bool = False,
        log: int = 0,
    ) -> None:
        self.now_s = 0.0
        self._state = _new_state(pool, workloads, replicas, bins, holds, spills, log)
        self._control = self._state.control[0]
        self._max_slots = min(replicas * pool.model.max_batch + MAX_BACKLOG, MAX_SLOTS)
        self.offer(_NOTHING)

    @property
    def in_flight(self) -> int:
        return int(self._control["in_flight"])

    @property
    def arrivals(self) -> int:
        return int(self._control["arrivals"])

    @property
    def is_quiet(self) -> bool:
        """No request is in flight or waiting to be retried."""
        return self.in_flight == 0 and self._control["next_retry_s"] == NEVER and self._control["oldest"] == NONE

    @property
    def next_arrival_s(self) -> float:
        """Within the chunk on offer."""
        return float(self._chunk.arrival_s[self._index]) if self._index < len(self._chunk.arrival_s) else NEVER

    @property
    def spilled(self) -> RequestBatch:
        """The requests of the chunk on offer that were left to another pool."""
        return self._chunk.part(self._spilled) if self._state.rules.spills else _NOTHING

    @property
    def rows(self) -> Records:
        """The tally so far."""
        return self._state.rows[:-1]

    def load_of(self, replica: int) -> int:
        return int(self._state.replicas["in_flight"][replica])

    def offer(self, chunk: RequestBatch) -> None:
        # Numba compiles again for read-only or strided arrays.
        self._chunk = RequestBatch._make(np.require(column, requirements=("C", "W", "A")) for column in chunk)
        self._index = 0
        self._spilled = np.zeros(len(chunk.arrival_s), bool)

    def run_until(self, until_s: float) -> None:
        while True:
            self._index, self.now_s = move_requests(
                self._state, *self._chunk, self._spilled, self._index, self.now_s, float(until_s)
            )
            if self.next_arrival_s > until_s:
                return
            self._add_slots()

    def switch(self, replicas: list[int], accepting: bool) -> None:
        self._switch(replicas, accepting, np.empty(0, np.int64))

    def crash(self, replicas: list[int]) -> None:
        """Close replicas and lose their requests, which are retried oldest first."""
        requests = self._state.requests
        lost = np.flatnonzero(np.isin(requests["replica"], replicas))
        self._switch(replicas, False, lost[np.argsort(requests["serial"][lost])])

    def tally(self) -> Tally:
        """End the run. Requests that are still under way count as lost."""
        state = self._state
        is_free = np.zeros(len(state.requests), bool)
        if not self.is_quiet:
            following, slot = state.requests["next"].tolist(), int(self._control["free"])
            while slot != NONE:
                is_free[slot] = True
                slot = following[slot]
            left = state.requests[~is_free]
            np.add.at(state.rows["outcomes"][:, LOST], left["row"], 1)
            np.add.at(state.rows["abandoned"], left["row"], 1)
            for tokens in ("input_tokens", "output_tokens"):
                np.add.at(state.rows[tokens], left["row"], left[tokens])
        return Tally(self.rows, state.histograms[:-1], state.busy_s[:-1], self.arrivals, state.log)

    def _switch(self, replicas: list[int], accepting: bool, lost: Ints) -> None:
        switch_replicas(self._state, np.array(replicas, np.int64), accepting, lost, self.now_s)

    def _add_slots(self) -> None:
        old = self._state.requests
        requests = on_cache_lines(min(max(2 * len(old), 1024), self._max_slots), REQUEST)
        requests[: len(old)] = old
        requests["replica"][len(old) :] = NONE
        requests["next"][len(old) :] = np.append(np.arange(len(old) + 1, len(requests)), NONE)
        self._control["free"] = len(old)
        self._control["full"] = len(requests) == self._max_slots
        self._state = self._state._replace(requests=requests)


def _new_state(
    pool: Pool, workloads: Sequence[Workload], replicas: int, bins: Bins, holds: bool, spills: bool, log: int
) -> State:
    (workload,) = workloads
    client, max_batch = workload.client, pool.model.max_batch
    rows = int(bins.rows.max()) + 2  # the last takes what is not counted
    bin_rows = np.where(bins.rows == UNCOUNTED, rows - 1, bins.rows).astype(np.int64)
    control = np.zeros(1, CONTROL)
    control["next_retry_s"], control["edge_s"], control["row"] = NEVER, bins.ends_s[0], bin_rows[0]
    for link in ("free", "oldest", "newest", "head", "tail"):
        control[link] = NONE
    leaves = 1 << (replicas - 1).bit_length()
    places = (max_batch // 8 + 1 | 1) * 8  # an odd number of cache lines, so that heaps do not compete for one set
    rules = Rules(
        max_in_flight=pool.fleet.max_in_flight or UNLIMITED,
        max_request_tokens=pool.max_request_tokens,
        overhead_s=client.overhead_ms / 1000,
        timeout_s=float(client.timeout_s or NEVER),
        retries=client.retries,
        backoff_s=float(client.backoff_s),
        holds_requests=holds,
        spills=spills,
        period_s=float(bins.ends_s[-1]),
        periods=int(bins.periods),
    )
    return State(
        costs=_step_costs(pool.model, workload.cached_prompt_share),
        rules=rules,
        control=control,
        replicas=idle_replicas(replicas),
        requests=np.zeros(0, REQUEST),
        ends=on_cache_lines(replicas * places, np.dtype(np.int64)).reshape(replicas, places),
        alarms=unset_alarms(leaves),
        load_tree=np.full(2 * leaves, CLOSED, np.int64),
        retry_queues=np.full(client.retries + 1, NONE, QUEUE),
        limits_s=workload.limits_s,
        edges_s=bins.ends_s.astype(float),
        bin_rows=bin_rows,
        rows=np.zeros(rows, ROW),
        histograms=np.zeros((rows, 3, BUCKETS), np.int32),
        busy_s=np.zeros((rows, max_batch + 1)),
        log=np.full(log, LOST, LOGGED),
    )
