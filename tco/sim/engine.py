"""The kernel as an object: it owns the arrays, and grows them when the kernel asks."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from tco.arrays import Ints
from tco.sim.deployment import Pool
from tco.sim.kernel import loop
from tco.sim.kernel.jit import Records
from tco.sim.kernel.records import MAX_SLOTS, NEVER, NONE
from tco.sim.kernel.state import LOST, UNDER_WAY
from tco.sim.kernel.step import UNLIMITED
from tco.sim.kernel_arrays import NO_REQUESTS, longer, new_cache, new_state, offered, with_entries, with_slots
from tco.sim.tally import Bins, Tally
from tco.sim.workload import Workload
from tco.traffic.arrivals import poisson
from tco.traffic.batch import FRESH, ON_OFFER, RequestBatch, joined

MAX_BACKLOG = 500_000
"""Waiting requests beyond this are abandoned, so that an unstable fleet cannot use up the memory."""
_MAX_TURNS_AHEAD = 3_000_000
_LOG_BLOCK = 16_384

LogSink = Callable[[Records], None]
"""Takes `LOGGED` records, in order of arrival. They are overwritten after the call."""


class Engine:
    """`replicas` replicas, all closed at first.

    The tally keeps the fates of the first `log` requests; a `sink` is given every request's instead, as they are known.
    """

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
        sink: LogSink | None = None,
        seed: int = 0,
    ) -> None:
        self.now_s = 0.0
        self._workloads, self._sink = workloads, sink
        self._cache = new_cache(pool, workloads, replicas)
        state = new_state(pool, workloads, replicas, bins, _LOG_BLOCK if sink else log, seed)
        rules = state.rules._replace(holds_requests=holds, spills=spills, streams_log=sink is not None)
        self._state, self._control = state._replace(rules=rules), state.control[0]
        turns_ahead = 0 if self._cache is None else _MAX_TURNS_AHEAD
        self._max_slots = min(replicas * pool.model.max_batch + MAX_BACKLOG + turns_ahead, MAX_SLOTS)
        self._job_requests, self._jobs = NO_REQUESTS, offered(NO_REQUESTS)
        self._job_changes: list[tuple[float, int, int]] = []
        self.offer(NO_REQUESTS)

    @property
    def in_flight(self) -> int:
        return int(self._control["on_replicas"] + self._control["in_lobbies"])

    @property
    def arrivals(self) -> int:
        return int(self._control["arrivals"])

    @property
    def is_quiet(self) -> bool:
        """No request is in flight, or waiting to be retried or for its turn."""
        return bool(self._control["free_slots"] == len(self._state.requests))

    @property
    def next_arrival_s(self) -> float:
        """Within the batch on offer, or a job's start if that is sooner."""
        arrival_s = self._batch.arrival_s[self._index] if self._index < len(self._batch.arrival_s) else NEVER
        return float(min(arrival_s, self._job_changes[-1][0]) if self._job_changes and arrival_s < NEVER else arrival_s)

    @property
    def spilled(self) -> RequestBatch:
        """The requests of the batch on offer that were left to another pool."""
        if not self._state.rules.spills:
            return NO_REQUESTS
        left = self._batch.part(self._offered.spilled)
        if left.structure is not None:  # Those that were not needed have been left out already.
            left.structure["resumed"][left.structure["resumed"] == ON_OFFER] = FRESH
        return left

    @property
    def rows(self) -> Records:
        """The first workload's tally so far."""
        return self._state.rows[: len(self._state.busy_s) - 1]

    def load_of(self, replica: int) -> int:
        return int(self._state.replicas["in_flight"][replica])

    def offer(self, batch: RequestBatch) -> None:
        self._batch, self._offered, self._index = batch, offered(batch), 0

    def backfill(
        self, workload: int, in_flight: int, intervals: Iterable[tuple[float, float]], requests: int | None = None
    ) -> None:
        """Make a workload a job. Within each interval it keeps `in_flight` requests open, until it has sent so many."""
        own, state = self._workloads[workload], self._state
        sent = job_requests(own)._replace(workload=np.full(len(own.lengths.input_tokens), workload, np.int32))
        if (sent.input_tokens.astype(np.int64) + sent.output_tokens > state.rules.max_request_tokens).all():
            requests = requests or in_flight  # All are rejected at once, so it would never stop sending.
        first = len(self._job_requests.arrival_s)
        self._job_requests = joined([self._job_requests, sent])
        self._jobs = offered(self._job_requests)
        record = state.workloads[workload]
        record["job_in_flight"], record["job_first"], record["job_end"] = in_flight, first, first + len(sent.arrival_s)
        for start_s, end_s in intervals:
            self._job_changes += [(start_s, requests or UNLIMITED, workload), (end_s, 0, workload)]
        self._job_changes.sort(reverse=True)
        self._state = state._replace(rules=state.rules._replace(has_jobs=True))

    def run_until(self, until_s: float) -> None:
        while self._job_changes and self._job_changes[-1][0] <= until_s:
            at_s, unsent, workload = self._job_changes.pop()
            self._move_requests(max(at_s, self.now_s))
            self._state.workloads["job_unsent"][workload] = unsent
        self._move_requests(until_s)

    def switch(self, replicas: list[int], accepting: bool) -> None:
        self._switch(replicas, accepting, np.empty(0, np.int64))

    def crash(self, replicas: list[int]) -> None:
        """Close replicas, and lose their caches and their requests, which are retried oldest first."""
        self.switch(replicas, False)
        self._move_requests(self.now_s)
        requests = self._state.requests
        lost = np.flatnonzero(np.isin(requests["replica"], replicas))
        self._switch(replicas, False, lost[np.argsort(requests["serial"][lost])])
        self.empty_caches(replicas)

    def empty_caches(self, replicas: list[int]) -> None:
        if self._cache is not None:
            loop.empty_caches(self._cache, np.array(replicas, np.int64))

    def tallies(self) -> list[Tally]:
        """End the run: one for each workload, all with the pool's `busy_s`. Requests still under way count as lost."""
        state, count = self._state, len(self._workloads)
        left = state.requests[state.requests["serial"] != NONE]
        state.requests["serial"] = NONE
        np.add.at(state.rows["outcomes"][:, LOST], left["row"], 1)
        np.add.at(state.rows["abandoned"], left["row"], 1)
        for tokens in ("input_tokens", "output_tokens"):
            np.add.at(state.rows[tokens], left["row"], left[tokens])
        state.log["outcome"][state.log["outcome"] == UNDER_WAY] = LOST
        self._flush_log()
        log = self._state.log[: self.arrivals - self._control["first_logged"]]
        by_workload = zip(np.split(state.rows, count), np.split(state.histograms, count), strict=True)
        return [Tally(rows[:-1], counts[:-1], state.busy_s[:-1], self.arrivals, log) for rows, counts in by_workload]

    def tally(self) -> Tally:
        """End a run of one workload."""
        (only,) = self.tallies()
        return only

    def _move_requests(self, until_s: float) -> None:
        while True:
            self._index, self.now_s, need = loop.move_requests(
                self._state, self._cache, self._offered, self._jobs, self._index, self.now_s, float(until_s)
            )
            if need == loop.DONE:
                return
            if need == loop.LOG_IS_FULL:
                self._flush_log()
            elif need == loop.NEEDS_SLOTS:
                self._state, self._cache = with_slots(self._state, self._cache, self._max_slots)
            elif self._cache is not None:
                self._cache = with_entries(self._cache)

    def _switch(self, replicas: list[int], accepting: bool, lost: Ints) -> None:
        loop.switch_replicas(self._state, self._cache, np.array(replicas, np.int64), accepting, lost, self.now_s)

    def _flush_log(self) -> None:
        """Hand on the records before the first that is under way. The log grows while one request holds up many."""
        if self._sink is None:
            return
        log = self._state.log
        filled = log[: self.arrivals - self._control["first_logged"]]
        done = int(np.argmax(np.append(filled["outcome"] == UNDER_WAY, True)))
        self._sink(filled[:done])
        self._control["first_logged"] += done
        log[: len(filled) - done] = filled[done:].copy()
        if len(filled) - done > len(log) / 2:
            self._state = self._state._replace(log=longer(log, 2 * len(log)))


@lru_cache(maxsize=16)
def job_requests(workload: Workload) -> RequestBatch:
    """What a backfill job sends, over and over: its lengths in a random order, each with one of its prefixes."""
    sent = poisson(math.inf, len(workload.lengths.input_tokens), workload.lengths, seed=0)
    if sent.structure is not None and (prefixes := workload.demand.traffic.prefixes):
        sent.structure["prefix"] = np.random.default_rng(0).integers(prefixes.count, size=len(sent.structure))
        sent.structure["cached_tokens"] = 0
    return sent
