"""A chain's period, estimated from representative windows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tco.arrays import Flags, Floats, Ints
from tco.scenario.targets import MAX_TIERS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.state import TIMED_OUT
from tco.sim.outages import replica_seconds_down
from tco.sim.tally import UNCOUNTED, Bins, Tally
from tco.sizing.estimate import BUSY, WHOLE, Counts, Estimate, offered_and_met, total_rows
from tco.sizing.pace import saturation_of
from tco.sizing.runner import Runner
from tco.sizing.windows import Windows
from tco.traffic.arrivals import RequestBatch, poisson

_MOST_INJECTED = 20_000
_MOST_FOLLOWED = 80_000_000
_STORM_FAILURES = 0.01
"""Load that makes this share of attempts time out can start a storm, in which retries cause further timeouts."""
_STORM_LOAD = 0.7
"""No storm starts below this share of saturation."""
_STORM_MISSES = 0.25
"""It lasts while more than this share of requests miss."""


@dataclass(frozen=True)
class Followed:
    """Deep backlogs, each simulated from its start until it cleared."""

    estimate: Estimate | None
    windows: Flags
    gave_up: bool = False


class Sampler:
    def __init__(self, runner: Runner, windows: Windows) -> None:
        self._runner, self._windows = runner, windows
        self._saturation_rps = saturation_of(runner.thinned, runner.load) / runner.share

    def stratum(self, busy: bool, requests: float, without: Flags | None = None) -> Estimate | None:
        """The busy hour or the other hours, less the windows `without`. None when no window is left."""
        runner, windows = self._runner, self._windows
        among = (windows.busy == busy) & (True if without is None else ~without)
        if not among.any():
            return None
        budget = requests / runner.share / runner.load.effort_per_request
        chosen, weights = windows.choose(among, self._pressure, budget, crowding=3 if busy else 2)
        in_time = np.argsort(chosen)
        runs = [self._run(span) for span in self._spans(chosen[in_time])]
        simulated = [Counts.of(*tallies) for tallies in zip(*runs, strict=True)]
        scale = 1 / (runner.share * len(windows.busy))
        by_requests, by_seconds = (csr_array(w[:, in_time] * scale) for w in (weights.requests, weights.seconds))
        pools = [
            Counts(by_requests @ each.table, by_requests @ each.histograms, by_seconds @ each.busy_s)
            for each in simulated
        ]
        variance = np.zeros((2, MAX_TIERS))
        by_rank = total_rows([each.rows for each in simulated])[np.argsort(in_time)]
        variance[[WHOLE, BUSY] if busy else WHOLE] = _variance(by_rank, weights.represented) * scale**2
        return Estimate(tuple(pools), runner.load.cells.busy, variance, self._calm_pressure(by_rank, chosen))

    def follow_backlogs(self, allowed_misses: Floats, once_failed: float | None, calm_pressure: float) -> Followed:
        """Timeouts and retries can keep a backlog alive long after its cause, so a deep one is not sampled.

        Nor is any window above `calm_pressure`.

        The fleet has failed once more requests have missed than `allowed_misses`: [whole period or busy hour], per
        period. Then it gives up, or stops at `once_failed` requests and leaves the other backlogs to the sample.
        """
        runner, windows = self._runner, self._windows
        followed, total = np.zeros(windows.busy.shape, bool), None
        scale, at_first = 1 / (runner.share * len(windows.busy)), runner.simulated
        misses, most = np.zeros(2), float(_MOST_FOLLOWED)
        is_risky = (self._backlog >= self._deep_backlog) | (self._pressure > calm_pressure)
        for replication, deep in np.argwhere(is_risky).tolist():
            if followed[replication, deep]:
                continue
            # It starts where the backlog was last empty, or where the last one that was followed ended.
            may_start = (self._backlog[replication, : deep + 1] == 0) | np.append(True, followed[replication, :deep])
            window = first = int(np.flatnonzero(may_start)[-1])
            before = np.zeros(2)
            start_s = max(windows.edges_s[first] - windows.warmup_s, 0.0)
            run = runner.start(replication, runner.load.cells.bins(from_s=windows.edges_s[first]), start_s)
            while window < len(windows.counted_ends_s):
                run.feed(runner.chunks(replication, start_s, windows.edges_s[window + 1]))
                followed[replication, window] = True
                window += 1
                start_s = windows.edges_s[window]
                offered, met = offered_and_met(total_rows([e.rows for e in run.engines]), runner.load.cells.busy)
                so_far = misses + (offered - met[:, 0]) * scale
                if (so_far > allowed_misses).any():
                    if once_failed is None:
                        runner.finish(run, start_s)
                        return Followed(None, followed, gave_up=True)
                    most = once_failed
                ended, missed = (totals := np.array([offered[WHOLE], offered[WHOLE] - met[WHOLE, 0]])) - before
                before = totals
                is_calm = missed <= _STORM_MISSES * ended and not is_risky[replication, window : window + 1].any()
                cleared = window > deep and is_calm and sum(each.in_flight for each in run.engines) <= self._in_service
                if cleared or runner.simulated + run.engines[0].arrivals > at_first + most:
                    break
            pools = tuple(Counts.of(tally) * scale for tally in runner.finish(run, start_s))
            part, misses = Estimate(pools, runner.load.cells.busy), so_far
            total = total + part if total else part
            if runner.simulated > at_first + most:
                break
        return Followed(total, followed)

    def _calm_pressure(self, by_rank: Records, chosen: Ints) -> float:
        """That of the representative below the last one whose attempts timed out."""
        failed = (by_rank["retries"] + by_rank["outcomes"][:, TIMED_OUT]) / by_rank["outcomes"].sum(axis=1).clip(1)
        stormy = np.flatnonzero(failed > failed.min() + _STORM_FAILURES)
        if len(stormy) == 0 or not self._runner.chain.stations[0].service.client.timeout_s:
            return math.inf
        below = np.append(self._pressure.flat[chosen], 0.0)[stormy[-1] + 1]
        return max(float(below), _STORM_LOAD * self._saturation_rps)

    @cached_property
    def _pressure(self) -> Floats:
        windows = self._windows
        return np.asarray((windows.peak_rps + 4 * self._backlog / windows.window_s) / self._up_share.clip(1e-3))

    @cached_property
    def _up_share(self) -> Floats:
        runner, edges_s = self._runner, self._windows.edges_s
        down_s = [
            sum(replica_seconds_down(downtimes, edges_s) for downtimes in runner.downtimes(replication))
            for replication in range(len(self._windows.busy))
        ]
        return np.asarray(1 - np.array(down_s) / np.diff(edges_s) / sum(s.places for s in runner.thinned.stations))

    @cached_property
    def _backlog(self) -> Floats:
        if self._saturation_rps == math.inf:
            return np.zeros(self._windows.busy.shape)
        last = self._runner.chain.stations[-1]
        capped = last.places * (last.service.max_in_flight or math.inf)
        fitting = self._runner.fitting_share
        return self._windows.backlog(self._saturation_rps / fitting * self._up_share, min(capped, self._patience))

    @property
    def _patience(self) -> float:
        """The backlog at which requests time out before they start."""
        return self._saturation_rps * (self._runner.chain.stations[0].service.client.timeout_s or math.inf)

    @property
    def _deep_backlog(self) -> float:
        return max(min(self._patience / 3, _MOST_INJECTED / self._runner.share), 1.0)

    @cached_property
    def _in_service(self) -> int:
        """The requests in flight up to which none need wait."""
        return sum(station.places * station.service.model.max_batch for station in self._runner.thinned.stations)

    def _spans(self, numbers: Ints) -> list[Ints]:
        """Windows that follow each other are simulated in one go."""
        windows = self._windows
        apart = (np.diff(numbers) > 1) | (numbers[1:] % windows.busy.shape[1] == 0)
        apart |= (windows.counted_s < windows.window_s) | (np.arange(1, len(numbers)) % 200 == 0)
        return np.split(numbers, np.flatnonzero(apart) + 1)

    def _run(self, span: Ints) -> list[Tally]:
        runner, windows = self._runner, self._windows
        replication, first = divmod(int(span[0]), windows.busy.shape[1])
        ends_s = np.append(windows.counted_starts_s[first], windows.counted_ends_s[first : first + len(span)])
        start_s = max(ends_s[0] - windows.warmup_s, 0.0)
        end_s = min(ends_s[-1] + windows.cooldown_s, windows.edges_s[-1])
        run = runner.start(replication, Bins(ends_s, np.append(UNCOUNTED, np.arange(len(span)))), start_s)
        backlog = np.interp(start_s, windows.edges_s[:-1], self._backlog[replication]) * runner.share
        if backlog >= 1:
            waiting = poisson(1.0, int(min(backlog, _MOST_INJECTED)), runner.load.lengths, first)
            run.feed([RequestBatch(np.full(len(waiting.arrival_s), start_s), *waiting[1:])])
        run.feed(runner.chunks(replication, start_s, end_s))
        return runner.finish(run, end_s)


def _variance(by_rank: Records, represented: Floats) -> Floats:
    """Of the requests that met each tier. A window's scatter shows in how far it lies from its two neighbours."""
    offered = by_rank["outcomes"].sum(axis=1)
    shares = np.pad(by_rank["tier_met"] / np.maximum(offered, 1)[:, None], ((1, 1), (0, 0)), mode="edge")
    scatter = np.diff(shares, n=2, axis=0) ** 2 / 6
    return np.asarray((offered**2 * represented * np.maximum(represented - 1, 0)) @ scatter)
