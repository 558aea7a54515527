"""Runs one chain of pools, or a share of it, on stretches of a load."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tco.arrays import Floats
from tco.sim.capacity import alone
from tco.sim.outages import Downtime, replica_seconds_down
from tco.sim.run import Chain, Run
from tco.sim.tally import Bins, Tally
from tco.sizing.estimate import Counts, Estimate
from tco.sizing.load import Load
from tco.sizing.pace import pace_of, slowest_pace
from tco.traffic.arrivals import Arrivals, RequestBatch
from tco.traffic.demand import RatePath


@dataclass
class Meter:
    """Counts the requests that were really simulated."""

    requests: int = 0


@dataclass(frozen=True)
class Billing:
    """How many replicas an autoscaled pool ran, per period."""

    seconds_at_size: dict[int, float]
    replica_s_by_cell: Floats


class Runner:
    """With `periods` above 1 the period repeats, after a gap in which the fleet drains."""

    def __init__(self, load: Load, chain: Chain, meter: Meter, share: float = 1.0, periods: int = 1) -> None:
        self.load, self.chain, self.share, self.periods = load, chain, share, periods
        self.thinned = chain.thinned(share)
        self.fitting_share = max(float(alone(each.service, load.lengths).fits.mean()) for each in chain.stations)
        self._meter = meter
        self._drain_s = slowest_pace(chain, load).drain_s
        self._stride_s = load.demand.period_s + self._drain_s
        self._arrivals: Arrivals | None = None

    @property
    def simulated(self) -> int:
        return self._meter.requests

    def downtimes(self, replication: int) -> list[list[Downtime]]:
        until_s, seed = self._stride_s * self.periods, self.load.demand.seed
        return [each.downtimes(until_s, seed + place, replication) for place, each in enumerate(self.thinned.stations)]

    def availability(self, replications: int) -> list[float | None]:
        """For each pool that can fail, the share of its replicas' time outside repair."""
        edges_s = np.array([0.0, self._stride_s * (self.periods - 1) + self.load.demand.period_s])
        down_s = np.mean(
            [[replica_seconds_down(down, edges_s)[0] for down in self.downtimes(r)] for r in range(replications)],
            axis=0,
        )
        return [
            float(1 - lost_s / edges_s[1] / station.places) if station.hazards else None
            for station, lost_s in zip(self.thinned.stations, down_s, strict=True)
        ]

    def start(self, replication: int, bins: Bins, start_s: float) -> Run:
        """An autoscaled pool starts at the size that the traffic of that moment asks for."""
        stations = list(self.thinned.stations)
        if scaling := stations[0].scaling:
            rate_rps = self.load.demand.base.between(np.array([start_s, start_s + 60]))[0] / 60
            e2e_s = pace_of(stations[0].service, self.load.lengths).e2e_s
            in_flight = rate_rps * self.load.fraction * self.share * e2e_s
            stations[0] = replace(stations[0], replicas=scaling.wanted(in_flight))
        return Run(replace(self.thinned, stations=tuple(stations)), bins, self.downtimes(replication), start_s)

    def chunks(self, replication: int, start_s: float, end_s: float) -> Iterator[RequestBatch]:
        if self._arrivals is None or self._arrivals.replication != replication:
            stride_s = self._stride_s if self.periods > 1 else math.inf
            self._arrivals = Arrivals(self.load.demand, int(replication), self.share, stride_s)
        return self.load.chunks(self._arrivals, start_s, end_s)

    def finish(self, run: Run, end_s: float) -> list[Tally]:
        tallies = run.finish(end_s, self._drain_s)
        self._meter.requests += sum(tally.requests for tally in tallies)
        return tallies

    def every_request(
        self, replications: int, start_s: float = 0.0, end_s: float | None = None, warmup_s: float = 0.0
    ) -> tuple[Estimate, list[Billing | None]]:
        """The whole period, or one stretch of it."""
        cells, period_s = self.load.cells, self.load.demand.period_s
        end_s = self._stride_s * (self.periods - 1) + period_s if end_s is None else end_s
        first_s = max(start_s - warmup_s, 0.0)
        scale = 1 / (self.share * replications * self.periods)
        total, attainments, sizes = None, [], []
        for replication in range(replications):
            run = self.start(replication, cells.bins(start_s, self._drain_s, self.periods), first_s)
            run.feed(self.chunks(replication, first_s, end_s))
            part = Estimate(tuple(Counts.of(tally) * scale for tally in self.finish(run, end_s)), cells.busy)
            total = total + part if total else part
            attainments.append(part.attainment)
            sizes.append([life.sizes for life in run.lives])
        assert total, "there is at least one replication"
        if not self.load.demand.trace or replications > 1:
            # A few seeds can agree by luck, so the variance is at least that of independent requests.
            variance = total.attainment * (1 - total.attainment) * total.offered[:, None] * scale
            between = np.var(attainments, axis=0, ddof=1) / replications if replications > 1 else 0.0
            total = replace(total, variance=np.maximum(variance, between * total.offered[:, None] ** 2))
        billing = [
            self._billing([each[place] for each in sizes], start_s, end_s) if station.scaling else None
            for place, station in enumerate(self.chain.stations)
        ]
        return total, billing

    def _billing(self, runs: list[list[tuple[float, int]]], start_s: float, end_s: float) -> Billing:
        cells = self.load.cells
        bin_edges_s = np.clip(np.arange(self.periods)[:, None] * self._stride_s + cells.bin_edges_s, start_s, end_s)
        seconds_at_size: dict[int, float] = {}
        replica_s = np.zeros(len(cells))
        for sizes in runs:
            times_s, replicas = np.array(sizes).T
            edges_s = np.append(times_s, max(times_s[-1], end_s) + 1)
            so_far = RatePath.of(edges_s, replicas / self.share)
            replica_s += cells.summed(np.diff(np.interp(bin_edges_s, edges_s, so_far.requests)).sum(axis=0))
            periods, within_s = np.divmod(np.clip(edges_s, start_s, end_s), self._stride_s)
            period_s = self.load.demand.period_s
            held_s = np.diff(periods * period_s + np.minimum(within_s, period_s)) / len(runs) / self.periods
            for size, seconds in enumerate(np.bincount(replicas.astype(int), held_s)):
                if seconds > 0:
                    whole = round(size / self.share)
                    seconds_at_size[whole] = seconds_at_size.get(whole, 0.0) + float(seconds)
        return Billing(dict(sorted(seconds_at_size.items())), replica_s / len(runs) / self.periods)
