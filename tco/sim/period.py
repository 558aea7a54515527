"""One period on pools that are all up: every request of it, or windows that stand for it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array

from tco.arrays import Flags, Floats, Ints
from tco.cache import remembered
from tco.scenario.targets import MAX_TIERS
from tco.sim.capacity import alone, pace, saturation_rps
from tco.sim.cells import HOUR_DIVISORS_S, Cells
from tco.sim.counts import Counts, total_rows
from tco.sim.deployment import Pool
from tco.sim.failures import hazards_of
from tco.sim.kernel.jit import Records
from tco.sim.kernel.state import TIMED_OUT
from tco.sim.run import Runner, scaling_of
from tco.sim.sample import Sample
from tco.sim.tally import UNCOUNTED, Bins
from tco.sim.warmup import cache_warmup_s
from tco.sim.windows import Windows, windows_of
from tco.sim.workload import Workload
from tco.units import SECONDS_PER_HOUR

_REQUESTS_PER_WINDOW = 6000
_SHORTEST_WINDOW_S = 30.0
_MOST_WINDOWS = 30_000
_FEWEST_IN_A_STRATUM = 4
_LEAST_LOAD = 0.003
_LONGEST_RUN = 200
"""In windows. It bounds the memory of a run's tally."""
_MOST_WAITING = 20_000
"""A run starts with at most this backlog, in which a request has long missed any limit."""
_REQUESTS_PER_EVENT = 200
"""What a SimPy event costs, in simulated requests."""
_MOST_PERIODS, _MOST_REPEATED = 20_000, 2e6
_STORM_TIMEOUTS = 0.01
"""Load that makes this share of attempts time out can start a storm, in which retries cause further timeouts."""
_STORM_WARMUP_S = 2.0 * SECONDS_PER_HOUR
_REMEMBERED_BYTES = 40e6


@dataclass(frozen=True)
class Totals:
    """One period, cell by cell."""

    pools: tuple[Counts, ...]
    variance: Floats
    """[workload, span, tier]: of the number of requests that met it, from one seed to another."""
    simulated_requests: int
    is_overrun: bool = False
    """Nothing sheds load, and clearly more comes than the pools can serve."""
    may_storm: bool = False


@remembered(_REMEMBERED_BYTES, lambda totals: sum(pool.nbytes for pool in totals.pools))
def simulate_period(
    pools: tuple[Pool, ...], workloads: tuple[Workload, ...], cells: Cells, sample: Sample, lasts_s: float
) -> Totals:
    """`lasts_s` is what `bounds_the_backlog` gives."""
    period = _Period(pools, workloads, cells, sample)
    if sample.edges_s:
        return period.every_request()
    if lasts_s < math.inf:
        return period.by_windows(sample.requests, period.warmup_s, lasts_s)
    if period.scaling_s:
        return period.unbroken(period.warmup_s + 2 * period.scaling_s)
    if period.cost <= sample.whole_up_to:
        return period.every_request()
    sampled = period.by_windows(sample.requests, period.warmup_s)
    # A storm only makes things worse, so a fleet that already fails is followed only where that costs little.
    is_worth_it = period.cost <= sample.unbroken_requests / 2 or (sample.follows_storms and period.passes(sampled))
    if not (sampled.may_storm and is_worth_it):
        return sampled
    followed = period.unbroken(_STORM_WARMUP_S)
    return replace(followed, simulated_requests=followed.simulated_requests + sampled.simulated_requests)


def bounds_the_backlog(
    pools: tuple[Pool, ...], workloads: tuple[Workload, ...], cells: Cells, sample: Sample, lasts_s: float
) -> float:
    """How long the pools stay this small, if they are repaired before their backlog is at its worst; else infinity."""
    is_cut_short = lasts_s < math.inf and _Period(pools, workloads, cells, sample).outlasts(lasts_s)
    return lasts_s if is_cut_short else math.inf


def work_per_request(pool: Pool, workloads: tuple[Workload, ...]) -> tuple[float, ...]:
    """What each workload's request takes of a replica flat out, as a multiple of the first one's."""
    seconds = [_work_s(pool, each) for each in workloads] if pool.fit and len(workloads) > 1 else [0.0]
    return tuple(each / seconds[0] for each in seconds) if seconds[0] else (1.0,) * len(workloads)


def _work_s(pool: Pool, workload: Workload) -> float:
    """A request that does not fit takes none."""
    each_rps = saturation_rps(pool, workload)
    return float(alone(pool, workload).fits.mean()) / each_rps if each_rps else 0.0


class _Period:
    def __init__(self, pools: tuple[Pool, ...], workloads: tuple[Workload, ...], cells: Cells, sample: Sample) -> None:
        self._pools, self._workloads, self._cells, self._sample = pools, workloads, cells, sample
        self._hosted = [pool for pool in pools if pool.fit]
        self._period_s = workloads[0].demand.period_s
        weights = zip(workloads, work_per_request(pools[0], workloads), strict=True)
        self._weights = tuple(0.0 if each.demand.job else weight for each, weight in weights)
        """A job sends no faster than it is served, so it builds no backlog."""
        self._requests = sum(each.requests_per_period for each in workloads)
        self._load = float(np.dot(self._weights, [each.requests_per_period for each in workloads]))
        paces = [(each, pace(pool, each)) for pool in self._hosted for each in workloads]
        # A job has all its requests in flight from the start, so it needs no time to fill the batch.
        self.warmup_s = max(own.e2e_s if each.demand.job else own.warmup_s for each, own in paces)
        self._e2e_s = max(own.e2e_s for _, own in paces)
        self.warmup_s += max(cache_warmup_s(pool, workloads) for pool in self._hosted)
        policies = [pool.fleet.autoscale for pool in pools if pool.fleet.autoscale]
        self.scaling_s = max(
            (each.cold_start_s + each.scale_down_delay_s + each.interval_s for each in policies), default=0
        )
        """How long an autoscaler remembers."""
        self._share = self._share_to_simulate()

    @property
    def cost(self) -> float:
        """Of every request of every replication, in simulated requests."""
        return (self._requests * self._share + self._events_cost) * self._replications

    def outlasts(self, lasts_s: float) -> bool:
        """Whether a run of the whole period would build a backlog that takes longer than that to clear."""
        if self._sample.edges_s or self._saturation_rps == math.inf:
            return False
        backlog = self._windows(self.warmup_s).backlog(self._saturation_rps, self._most_backlog)
        return bool(backlog.max() > self._saturation_rps * lasts_s)

    def passes(self, totals: Totals) -> bool:
        attainment = attainment_of(total_rows(totals.pools), self._cells)[1]
        pairs = zip(attainment, self._workloads, strict=True)
        return all((own[:, : len(each.targets)] >= each.targets).all() for own, each in pairs if not each.demand.job)

    def unbroken(self, warmup_s: float) -> Totals:
        """Where state carries over: the whole period, or else windows that start early enough to have built it."""
        budget = self._sample.unbroken_requests
        return self.every_request() if self.cost <= 2 * budget else self.by_windows(budget, warmup_s)

    def every_request(self) -> Totals:
        runner, cells = Runner(self._pools, self._workloads, self._share), self._cells
        periods = self._periods(runner)
        first_s, last_s = cells.bin_edges_s[[0, -1]].tolist()
        start_s, stride_s = max(first_s - self.warmup_s - 2 * self.scaling_s, 0.0), last_s + runner.drain_s
        end_s = stride_s * (periods - 1) + min(last_s + 2 * self._e2e_s, self._period_s)
        replications = self._replications
        if self._sample.edges_s:
            affordable = self._sample.requests / self.cost * self._period_s / (end_s - start_s)
            replications = max(int(min(affordable, 1) * replications), 1)
        scale = 1 / (self._share * replications * periods)
        pools, attainments = list[Counts](), []
        for replication in range(replications):
            arrivals = runner.arrivals(replication, stride_s if periods > 1 else math.inf)
            ran = [each * scale for each in runner.run(arrivals, cells.bins(runner.drain_s, periods), start_s, end_s)]
            pools = list(map(add, pools, ran)) if pools else ran
            attainments.append(attainment_of(total_rows(ran), cells)[1])
        offered, attainment = attainment_of(total_rows(pools), cells)
        # A few seeds can agree by luck, so the variance is at least that of independent requests.
        variance = attainment * (1 - attainment) * offered * scale * (not self._is_replay)
        if replications > 1:
            variance = np.maximum(variance, np.var(attainments, axis=0, ddof=1) / replications * offered**2)
        return Totals(tuple(pools), variance, runner.simulated_requests, self._is_overrun)

    def by_windows(self, budget: float, warmup_s: float, lasts_s: float = math.inf) -> Totals:
        """Two thirds of the budget go to the busy hours."""
        pairs = zip(self._workloads, self._boosts, strict=True)
        boosted = tuple(each if by == 1 else replace(each, demand=each.demand.times(by)) for each, by in pairs)
        runner, windows = Runner(self._pools, boosted, self._share), self._windows(warmup_s)
        backlog = np.zeros(windows.strata.shape)
        if self._saturation_rps < math.inf:
            backlog = windows.backlog(self._saturation_rps, self._most_backlog)
        if lasts_s < math.inf:  # On average, half of the outage has passed.
            backlog = np.minimum(backlog, windows.built_in(lasts_s / 2, self._saturation_rps))
        counted_s = float(windows.ends_s[0] - windows.starts_s[0])
        strata = [windows.strata == stratum for stratum in np.unique(windows.strata)]
        shares = np.array([1.0 + windows.is_busy[among].any() for among in strata])
        parts = []
        for among, share in zip(strata, shares / shares.sum(), strict=True):
            each = windows.requests[among].mean() * self._share + self._events_cost * counted_s / self._period_s + 1
            affordable = share * budget / each / (1 + (warmup_s + 2 * self._e2e_s) / counted_s)
            fewest = max(math.ceil(self._sample.fewest_windows * min(1.5 * share, 1)), _FEWEST_IN_A_STRATUM)
            count = int(np.clip(affordable, fewest, max(among.sum(), fewest)))
            if (unbroken := among & self._whole_replications(budget)).sum() > count:
                among, count = unbroken, int(unbroken.sum())
            parts.append(self._stratum(runner, windows, among, count, backlog, warmup_s, lasts_s))
        return Totals(
            tuple(reduce(add, each) for each in zip(*(part.pools for part in parts), strict=True)),
            np.sum([part.variance for part in parts], axis=0),
            runner.simulated_requests,
            self._is_overrun,
            any(part.may_storm for part in parts),
        )

    def _whole_replications(self, budget: float) -> Flags:
        """[replication, 1]. An autoscaler overshoots at any load, so ranked windows stand for it poorly."""
        each = self.cost / self._replications
        count = max(int(min(budget / each, self._replications)), 1) if self.scaling_s and each <= 2 * budget else 0
        return np.arange(self._replications)[:, None] < count

    def _stratum(
        self,
        runner: Runner,
        windows: Windows,
        among: Flags,
        count: int,
        backlog: Floats,
        warmup_s: float,
        lasts_s: float,
    ) -> Totals:
        chosen, weights = windows.choose(among, backlog, count)
        in_time, waiting = np.argsort(chosen), backlog.clip(0, _MOST_WAITING / self._share)
        runs = [self._run(runner, windows, run, waiting, warmup_s) for run in _runs(windows, chosen[in_time], lasts_s)]
        simulated = [Counts.stacked(each) for each in zip(*runs, strict=True)]
        scale = 1 / (self._share * among.any(axis=1).sum())
        represented = weights.requests * scale / np.array(self._boosts)[:, None, None]
        by_requests = [csr_array(each[:, in_time]) for each in represented]
        by_seconds = csr_array(weights.seconds[:, in_time] * scale)
        by_rank = total_rows(simulated)[:, np.argsort(in_time)]
        return Totals(
            tuple(each.weighed(by_requests, by_seconds) for each in simulated),
            _variance(by_rank, self._cells.spans @ represented),
            simulated_requests=0,
            may_storm=self._may_storm(by_rank),
        )

    def _run(self, runner: Runner, windows: Windows, numbers: Ints, backlog: Floats, warmup_s: float) -> list[Counts]:
        replication, first = divmod(int(numbers[0]), len(windows.starts_s))
        ends_s = np.append(windows.starts_s[first], windows.ends_s[first : first + len(numbers)])
        start_s, end_s = max(ends_s[0] - warmup_s, 0.0), min(ends_s[-1] + 2 * self._e2e_s, self._period_s)
        bins = Bins(ends_s, np.append(UNCOUNTED, np.arange(len(numbers))))
        waiting_s = windows.waiting_s(replication, start_s, backlog)
        return runner.run(runner.arrivals(replication), bins, start_s, end_s, waiting_s)

    def _windows(self, warmup_s: float) -> Windows:
        """Long enough to be worth their warm-up. A timed burst could fall anywhere, so then all of one is counted."""
        rate_rps = sum(each.busy_hour_rps for each in self._workloads) * self._least_share
        wanted_s = max(warmup_s / 2, _REQUESTS_PER_WINDOW / rate_rps)
        least_s = max(wanted_s, _SHORTEST_WINDOW_S, self._period_s * self._replications / _MOST_WINDOWS)
        window_s = next((length_s for length_s in HOUR_DIVISORS_S if length_s >= least_s), HOUR_DIVISORS_S[-1])
        has_timed_bursts = any(each.demand.trace or each.demand.traffic.events for each in self._workloads)
        counted_s = window_s if has_timed_bursts or window_s < 2 * wanted_s else wanted_s
        uncapped = tuple(replace(each, in_flight=0) for each in self._workloads)
        return windows_of(uncapped, self._weights, self._cells, self._replications, window_s, counted_s)

    def _may_storm(self, rows: Records) -> bool:
        """Timeouts that some windows have and others do not, from a client that retries."""
        retries = np.array([bool(each.client.timeout_s and each.client.retries) for each in self._workloads])
        failed = (rows["retries"] + rows["outcomes"][..., TIMED_OUT]) / rows["outcomes"].sum(axis=-1).clip(1)
        return bool((np.ptp(failed, axis=1) > _STORM_TIMEOUTS)[retries].any())

    def _periods(self, runner: Runner) -> int:
        """How often each replication is repeated, after an idle gap. Hardly any requests would give no figures."""
        if self._sample.edges_s or any(each.demand.trace or each.demand.job for each in self._workloads):
            return 1
        requests = self._requests * self._replications
        wanted = max(self._sample.repeated_to * runner.starts_as_if_idle, 1000 if requests <= 20 else 0)
        affordable = min(self._sample.unbroken_requests, _MOST_REPEATED) / max(
            self._events_cost * self._replications, 1
        )
        return max(int(min(wanted / requests, affordable, _MOST_PERIODS)), 1)

    def _share_to_simulate(self) -> float:
        """The share of the traffic that a whole number of the smallest pool's replicas would get."""
        if self._requests * self._replications <= self._sample.whole_up_to:
            return 1.0
        fewest = self._sample.fewest_replicas
        smallest = min(
            scaling.wanted(self._in_flight) if (scaling := scaling_of(pool)) else pool.most_running
            for pool in self._hosted
        )
        kept = max(math.ceil(smallest * self._least_share), fewest)
        return kept / smallest if smallest > 1.5 * kept else 1.0

    @cached_property
    def _boosts(self) -> list[float]:
        """Windows would hold too few requests of a tiny workload to judge it, so there it sends so many times more."""
        loads = [weight * each.requests_per_period for weight, each in zip(self._weights, self._workloads, strict=True)]
        return [max(_LEAST_LOAD * self._load / load, 1.0) if load else 1.0 for load in loads]

    @cached_property
    def _in_flight(self) -> float:
        """In the busy hour."""
        return sum(each.busy_hour_rps * pace(self._pools[0], each).e2e_s for each in self._workloads)

    @property
    def _least_share(self) -> float:
        return min(self._sample.fewest_in_flight / self._in_flight, 1.0)

    @property
    def _is_replay(self) -> bool:
        """Every seed sends the same requests."""
        return all(each.demand.trace and each.demand.traffic.trace_scale == 1 for each in self._workloads)

    @cached_property
    def _replications(self) -> int:
        is_certain = self._is_replay and not any(map(hazards_of, self._pools))
        return 1 if is_certain else self._workloads[0].demand.replications

    @cached_property
    def _events_cost(self) -> float:
        """Of SimPy's work in one period."""
        events = 0.0
        for pool in self._hosted:
            crashes_per_s = sum(pool.most_running * self._share / each.mean_up_s for each in hazards_of(pool))
            events += 2 * crashes_per_s * self._period_s
            if policy := pool.fleet.autoscale:
                awake_s = 2 * policy.interval_s + (policy.scale_down_delay_s + policy.cold_start_s) * (policy.min == 0)
                events += min(self._period_s, self._requests * awake_s) / policy.interval_s
        return _REQUESTS_PER_EVENT * events

    @cached_property
    def _saturation_rps(self) -> float:
        """The load that the pools take flat out."""
        arriving = [each for each in self._workloads if not each.demand.job]
        work_s = [sum(each.requests_per_period * _work_s(pool, each) for each in arriving) for pool in self._hosted]
        if len(self._hosted) < len(self._pools) or not any(work_s):
            return math.inf
        return sum(pool.most_running * self._load / s for pool, s in zip(self._hosted, work_s, strict=True) if s)

    @property
    def _most_backlog(self) -> float:
        """Beyond it, requests are rejected or time out before they start."""
        last = self._hosted[-1]
        timeout_s = max(each.client.timeout_s or math.inf for each in self._workloads)
        return min(last.most_running * (last.fleet.max_in_flight or math.inf), self._saturation_rps * timeout_s)

    @property
    def _is_overrun(self) -> bool:
        last, excess = self._hosted[-1], self._load - self._saturation_rps * self._period_s
        noise = max(2 * last.most_running * last.model.max_batch, 0.01 * self._load)
        return self._most_backlog == math.inf and excess > noise


def attainment_of(rows: Records, cells: Cells) -> tuple[Floats, Floats]:
    """The requests offered, [workload, span, 1], and the share of them that met each tier, [workload, span, tier].

    A busy hour in which no request came takes the period's share.
    """
    offered, met = cells.spans @ rows["outcomes"].sum(axis=-1, keepdims=True), cells.spans @ rows["tier_met"]
    shares = np.divide(met, offered, out=np.ones((*offered.shape[:2], MAX_TIERS)), where=offered > 0)
    return offered, np.round(np.where(offered > 0, shares, shares[:, :1]), 12)


def _runs(windows: Windows, numbers: Ints, lasts_s: float) -> list[Ints]:
    """Windows that follow each other are simulated in one go."""
    within = numbers % len(windows.starts_s)
    longest = int(np.clip(lasts_s / windows.edges_s[1], 1, _LONGEST_RUN))
    apart = (np.diff(numbers) > 1) | (windows.starts_s[within[1:]] != windows.ends_s[within[:-1]])
    return np.split(numbers, np.flatnonzero(apart | (within[1:] % longest == 0)) + 1)


def _variance(by_rank: Records, represented: Floats) -> Floats:
    """A window's scatter is how far it lies from its two neighbours. `represented` is [workload, span, window]."""
    offered = by_rank["outcomes"].sum(axis=-1)
    shares = np.pad(by_rank["tier_met"] / offered.clip(1)[..., None], ((0, 0), (1, 1), (0, 0)), mode="edge")
    scatter = np.minimum(np.diff(shares, n=2, axis=1) ** 2 / 6, (shares * (1 - shares))[:, 1:-1].clip(0))
    return np.asarray((offered[:, None] * represented) ** 2 @ scatter)
