"""One run of a chain of pools. Each pool but the last passes on what it has no room for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tco.sim.engine import Engine
from tco.sim.fleet import FleetLife, Scaling
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.state import LATE, ON_TIME, REJECTED, ROW
from tco.sim.outages import Downtime, Hazard, draw_downtimes
from tco.sim.service import Service
from tco.sim.tally import Bins, Tally
from tco.traffic.arrivals import RequestBatch


@dataclass(frozen=True, kw_only=True)
class Station:
    """Replicas of one kind. Under `scaling`, `replicas` is how many run at first."""

    service: Service
    replicas: int
    scaling: Scaling | None = None
    hazards: tuple[Hazard, ...] = ()

    @property
    def places(self) -> int:
        """The most replicas that can run at once."""
        return self.scaling.policy.max + self.scaling.spare if self.scaling else self.replicas

    def downtimes(self, until_s: float, seed: int, replication: int) -> list[Downtime]:
        return draw_downtimes(self.hazards, self.places, until_s, seed, replication) if self.hazards else []

    def thinned(self, share: float) -> "Station":
        """A share of the pool. Its replicas fail one by one, as a server is a small part of a large fleet."""
        if share == 1:
            return self
        scaling = self.scaling
        if scaling:
            least = round(scaling.policy.min * share)
            limits = {"min": least, "max": max(round(scaling.policy.max * share), 1)}
            policy = scaling.policy.model_copy(update=limits)
            scaling = replace(scaling, policy=policy, spare=round(scaling.spare * share))
        hazards = tuple(hazard._replace(replicas=1) for hazard in self.hazards)
        return replace(self, replicas=round(self.replicas * share), scaling=scaling, hazards=hazards)


@dataclass(frozen=True)
class HostedApi:
    """It takes any load, and an assumed share of its replies is on time."""

    attainment: float
    max_request_tokens: int

    def rows_for(self, sent: RequestBatch, rows: np.ndarray, count: int) -> Records:
        """The tally of requests that fall in the given rows."""
        fits = sent.input_tokens.astype(np.int64) + sent.output_tokens <= self.max_request_tokens
        on_time = fits * self.attainment
        tally = np.zeros(count, ROW)
        for outcome, weights in ((ON_TIME, on_time), (LATE, fits - on_time), (REJECTED, ~fits)):
            tally["outcomes"][:, outcome] = np.bincount(rows, weights, count)
        for name, tokens in (("input_tokens", sent.input_tokens), ("output_tokens", sent.output_tokens)):
            tally[name] = np.bincount(rows, tokens, count)
            tally[f"on_time_{name}"] = np.bincount(rows, tokens * on_time, count)
        tally["tier_met"] = tally["outcomes"][:, [ON_TIME]]
        return tally


@dataclass(frozen=True)
class Chain:
    stations: tuple[Station, ...]
    api: HostedApi | None = None

    def thinned(self, share: float) -> "Chain":
        return Chain(tuple(station.thinned(share) for station in self.stations), self.api)


class Run:
    """Feed it requests in order of time, from `start_s`, then `finish`."""

    def __init__(self, chain: Chain, bins: Bins, downtimes: Sequence[list[Downtime]], start_s: float = 0.0) -> None:
        self._bins, self._api = bins, chain.api
        self.engines: list[Engine] = []
        self.lives: list[FleetLife] = []
        for station, down in zip(chain.stations, downtimes, strict=True):
            spills = chain.api is not None or len(self.engines) < len(chain.stations) - 1
            engine = Engine(*station.service.parts, station.places, bins, holds=bool(station.scaling), spills=spills)
            ahead = [downtime for downtime in down if downtime.end_s > start_s]
            self.engines.append(engine)
            self.lives.append(FleetLife(engine, station.replicas, station.scaling, ahead, start_s))
        self._api_rows = np.zeros(len(self.engines[0].rows), ROW)

    def feed(self, chunks: Iterable[RequestBatch]) -> None:
        for chunk in chunks:
            for engine, life in zip(self.engines, self.lives, strict=True):
                life.feed(chunk)
                chunk = engine.spilled
            if self._api and len(chunk.arrival_s):
                rows = self._bins.rows_at(chunk.arrival_s)
                added = self._api.rows_for(chunk.part(rows >= 0), rows[rows >= 0], len(self._api_rows))
                self._api_rows = (self._api_rows.view(float) + added.view(float)).view(ROW)

    def finish(self, end_s: float, drain_s: float) -> list[Tally]:
        """One tally for each pool. Requests still under way `drain_s` after the end are lost."""
        for engine, life in zip(self.engines, self.lives, strict=True):
            life.drain(end_s)
            waited_s = 0.0
            while not engine.is_quiet and waited_s < drain_s:
                waited_s = min(max(4 * waited_s, 60.0), drain_s)
                life.drain(end_s + waited_s)
        tallies = [engine.tally() for engine in self.engines]
        if self._api:
            count = len(self._api_rows)
            no_latencies = np.zeros((count, 3, BUCKETS), np.int32)
            tallies.append(Tally(self._api_rows, no_latencies, np.zeros((count, 1)), 0, None))
        return tallies
