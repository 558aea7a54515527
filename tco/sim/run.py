"""One unbroken run of some pools, each of which passes on to the next what it has no room for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tco.arrays import Floats, Ints
from tco.cache import remembered
from tco.sim.capacity import pace
from tco.sim.counts import Counts
from tco.sim.deployment import Pool
from tco.sim.engine import Engine, LogSink
from tco.sim.failures import draw_crashes
from tco.sim.fleet import FleetLife, Scaling
from tco.sim.kernel.jit import Records
from tco.sim.kernel.records import NONE
from tco.sim.kernel.state import LATE, LOGGED, ON_TIME, REJECTED, ROW, SENT_TO_API
from tco.sim.tally import Bins
from tco.sim.workload import Workload
from tco.traffic.arrivals import Arrivals
from tco.traffic.batch import RequestBatch, merged
from tco.traffic.swings import REMEMBERED_STEPS

_KEPT_REQUESTS = 20_000


@dataclass
class Runner:
    """Runs `share` of the pools on that share of the traffic. The first has replicas, and the last may be an API."""

    pools: tuple[Pool, ...]
    workloads: tuple[Workload, ...]
    share: float = 1.0
    simulated_requests: int = 0
    sinks: Sequence[LogSink | None] = (None, None)
    """For each pool's request log."""

    @cached_property
    def drain_s(self) -> float:
        return max(pace(pool, each).drain_s for pool in self._thinned for each in self.workloads)

    @cached_property
    def _thinned(self) -> list[Pool]:
        return [_share_of(pool, self.share) for pool in self.pools if pool.fit]

    @property
    def starts_as_if_idle(self) -> bool:
        """No autoscaler starts the period above its least size."""
        scalings = enumerate(map(scaling_of, self._thinned))
        return all(self._first_size(place, 0.0) == scaling.wanted(0) for place, scaling in scalings if scaling)

    def arrivals(self, replication: int, stride_s: float = np.inf) -> list[Arrivals]:
        by_prefix = self.pools[0].fleet.routing == "prefix"
        return [
            _arrivals(each.demand, replication, self.share, stride_s, at, by_prefix)
            for at, each in enumerate(self.workloads)
        ]

    def run(
        self, arrivals: Sequence[Arrivals], bins: Bins, start_s: float, end_s: float, waiting_s: float = 0.0
    ) -> list[Counts]:
        """Each pool's counts, a line for each row of `bins`. Requests of the last `waiting_s` still wait."""
        engines, lives, seed = [], [], (self.workloads[0].demand.seed, arrivals[0].replication)
        for place, pool in enumerate(self._thinned):
            scaling, spills = scaling_of(pool), place < len(self.pools) - 1
            parts = (pool, self.workloads, pool.most_running, bins)
            engines.append(Engine(*parts, holds=bool(scaling), spills=spills, sink=self.sinks[place], seed=hash(seed)))
            self._start_jobs(engines[-1], start_s, end_s)
            crashes = draw_crashes(pool, start_s, end_s, (*seed, place))
            lives.append(FleetLife(engines[-1], self._first_size(place, start_s), scaling, crashes, start_s))
        lines = len(engines[0].rows)
        on_the_api = np.zeros((len(self.workloads), lines), ROW)
        for batch in self.batches(arrivals, start_s, end_s, waiting_s):
            for engine, life in zip(engines, lives, strict=True):
                life.feed(batch)
                batch = engine.spilled
            if len(batch.arrival_s):
                self._count_on_the_api(on_the_api, batch.billable(), bins)
        counts = []
        for pool, engine, life in zip(self._thinned, engines, lives, strict=True):
            self._drain(engine, life, end_s)
            self.simulated_requests += engine.arrivals
            size_s = self._size_s(life.sizes, bins, lines) if pool.fleet.autoscale else np.zeros((lines, 1))
            counts.append(Counts.of(engine.tallies(), size_s))
        return counts if self.pools[-1].fit else [*counts, Counts.without_replicas(list(on_the_api))]

    def _start_jobs(self, engine: Engine, start_s: float, end_s: float) -> None:
        for place, each in enumerate(self.workloads):
            if each.in_flight:
                stretches_s = np.concatenate(each.demand.job_runs_s).clip(start_s, end_s)
                running_s = [(first_s, last_s) for first_s, last_s in stretches_s.tolist() if first_s < last_s]
                engine.backfill(place, max(int(each.in_flight * self.share), 1), running_s)

    def _first_size(self, place: int, start_s: float) -> int:
        """Unless its size is stated, an autoscaled pool starts as large as the traffic of that moment asks."""
        pool = self._thinned[place]
        if not (scaling := scaling_of(pool)):
            return pool.most_running
        if start_s == 0 and scaling.initial is not None:
            return scaling.initial
        minute_s = np.array([start_s, start_s + 60])
        in_flight = sum(
            each.demand.base.between(minute_s)[0] / 60 * each.fraction * pace(pool, each).e2e_s
            for each in self.workloads
        )
        return scaling.wanted(in_flight * self.share if place == 0 else 0)

    def batches(
        self, arrivals: Sequence[Arrivals], start_s: float, end_s: float, waiting_s: float = 0.0
    ) -> Iterator[RequestBatch]:
        def stream(workload: Workload, own: Arrivals) -> Iterator[RequestBatch]:
            for batch in () if workload.demand.job else _between(own, start_s - waiting_s, end_s):
                yield batch if workload.fraction == 1 else batch.part(workload.takes(batch.input_tokens))

        for batch in merged(map(stream, self.workloads, arrivals)):
            yield batch._replace(arrival_s=batch.arrival_s.clip(start_s)) if waiting_s else batch

    def _count_on_the_api(self, tally: Records, sent: RequestBatch, bins: Bins) -> None:
        """`tally` is [workload, line]."""
        rows = bins.rows_at(sent.arrival_s)
        places = rows if sent.workload is None else rows + tally.shape[1] * sent.workload
        added = api_rows(self.pools[-1], sent.part(rows >= 0), places[rows >= 0], tally.size)
        tally.reshape(-1).view(float)[:] += added.view(float)
        if sink := self.sinks[len(self.pools) - 1]:
            sink(api_log(self.pools[-1], sent))

    def _drain(self, engine: Engine, life: FleetLife, end_s: float) -> None:
        """Requests that are still under way `drain_s` after the end are lost."""
        life.drain(end_s)
        waited_s = 0.0
        while not engine.is_quiet and waited_s < self.drain_s:
            waited_s = min(max(4 * waited_s, 60.0), self.drain_s)
            life.drain(end_s + waited_s)

    def _size_s(self, sizes: list[tuple[float, int]], bins: Bins, lines: int) -> Floats:
        """[line, replicas of the whole pool]: seconds, times the share, as all that a run counts is."""
        changes_s, replicas = np.array(sizes).T
        bin_ends_s = (np.arange(bins.periods)[:, None] * bins.ends_s[-1] + bins.ends_s).ravel()
        edges_s = np.union1d(changes_s, bin_ends_s[bin_ends_s > changes_s[0]])
        middles_s = (edges_s[1:] + edges_s[:-1]) / 2
        rows, running = bins.rows_at(middles_s), replicas[np.searchsorted(changes_s, middles_s) - 1]
        whole = np.rint(running / self.share).astype(int)[rows >= 0]
        size_s = np.zeros((lines, whole.max(initial=0) + 1))
        np.add.at(size_s, (rows[rows >= 0], whole), np.diff(edges_s)[rows >= 0] * self.share)
        return size_s


@remembered(REMEMBERED_STEPS, lambda arrivals: len(arrivals.path.edges_s))
def _arrivals(*keys: Any) -> Arrivals:
    """Equal ones share their path."""
    return Arrivals(*keys)


def _between(arrivals: Arrivals, start_s: float, end_s: float) -> Iterable[RequestBatch]:
    """A search runs each size on the same windows, so the requests of a short one are drawn once."""
    expected = arrivals.path.between(np.array([start_s, end_s]))[0]
    is_short = expected <= _KEPT_REQUESTS and end_s <= arrivals.stride_s and not arrivals.demand.has_structure
    return _kept(arrivals, start_s, end_s) if is_short else arrivals.between(start_s, end_s)


@lru_cache(maxsize=128)
def _kept(arrivals: Arrivals, start_s: float, end_s: float) -> list[RequestBatch]:
    return list(arrivals.between(start_s, end_s))


def scaling_of(pool: Pool) -> Scaling | None:
    if not (policy := pool.fleet.autoscale):
        return None
    assert policy.target_in_flight, "sizing fills in the target"
    return Scaling(policy, policy.target_in_flight, pool.spare_replicas)


def api_rows(api: Pool, sent: RequestBatch, rows: Ints, lines: int) -> Records:
    """The tally of requests that fall in the given rows. An API with no room for any request rejects them all."""
    fits = sent.input_tokens.astype(np.int64) + sent.output_tokens <= api.max_request_tokens
    on_time = fits * api.assumed_attainment
    tally = np.zeros(lines, ROW)
    for outcome, weights in ((ON_TIME, on_time), (LATE, fits - on_time), (REJECTED, ~fits)):
        tally["outcomes"][:, outcome] = np.bincount(rows, weights, lines)
    for name, tokens in (("input_tokens", sent.input_tokens), ("output_tokens", sent.output_tokens)):
        tally[name] = np.bincount(rows, tokens, lines)
        tally[f"on_time_{name}"] = np.bincount(rows, tokens * on_time, lines)
    tally["tier_met"] = tally["outcomes"][:, [ON_TIME]]
    return tally


def api_log(api: Pool, sent: RequestBatch) -> Records:
    """Nothing is known of how an API serves them. A conversation's turns all have its start as their time."""
    log = np.zeros(len(sent.arrival_s), LOGGED)
    log["arrival_s"], log["input_tokens"], log["output_tokens"] = sent[:3]
    log["workload"] = 0 if sent.workload is None else sent.workload
    log["replica"], log["ttft_s"], log["e2e_s"] = NONE, np.nan, np.nan
    fits = sent.input_tokens.astype(np.int64) + sent.output_tokens <= api.max_request_tokens
    log["outcome"] = np.where(fits, SENT_TO_API, REJECTED)
    return log


def _share_of(pool: Pool, share: float) -> Pool:
    """Its replicas fail one by one, as a server is a small part of a large fleet."""
    if share == 1:
        return pool
    single = replace(pool, replicas_per_server=1)
    if not (policy := pool.fleet.autoscale):
        return single.with_fleet(replicas=round(pool.most_running * share), spare=0)
    single = single.with_fleet(spare=round(pool.spare_replicas * share))
    sizes = {key: round(getattr(policy, key) * share) for key in policy.stated("min", "initial")}
    return single.with_autoscale(**sizes, max=max(round(policy.max * share), 1))
