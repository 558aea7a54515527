"""An input that changes the simulation, and how to give it another value."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tco.comparison.results import Comparison
from tco.errors import InputError
from tco.scenario.changes import value_at
from tco.scenario.traffic import MAX_RATE_RPS, MAX_TOKENS, LengthSpread
from tco.scenario.workload import WorkloadSection
from tco.traffic.demand import Demand
from tco.units import SECONDS_PER_DAY

MOST_REQUESTS_PER_DAY = float(MAX_RATE_RPS * SECONDS_PER_DAY)


@dataclass(frozen=True, kw_only=True)
class Axis:
    key: str
    now: float | None
    changes: Callable[[float], dict[str, Any]]
    is_volume: bool = False
    scales_everything: bool = False
    """It is the volume of all workloads."""
    most: float = math.inf
    """What a scenario would accept."""
    owner: str | None = None
    """The workload that it moves, where it moves only one."""


@dataclass(frozen=True)
class Stream:
    """One workload, as the scenario states it and as it was resolved."""

    stated: WorkloadSection
    demand: Demand

    @property
    def requests_per_day(self) -> float:
        return self.stated.traffic.requests_per_day or self.demand.mean_rps * SECONDS_PER_DAY

    @property
    def volume_key(self) -> str:
        """A trace is scaled and a job resized, so that they keep their shape."""
        if self.stated.job:
            return "job.requests"
        return "traffic.trace_scale" if self.stated.traffic.trace else "traffic.requests_per_day"

    def key(self, key: str) -> str:
        """In the whole scenario."""
        return f"workload.{self.stated.name}.{key}" if self.stated.name else key

    def volume(self, key: str) -> float:
        """In the unit of that key."""
        job, traffic = self.stated.job, self.stated.traffic
        volumes = {"traffic.rate_rps": self.demand.mean_rps, "traffic.trace_scale": traffic.trace_scale}
        return job.requests if job and key == "job.requests" else volumes.get(key, self.requests_per_day)


def streams_of(comparison: Comparison, workload: str | None = None) -> list[Stream]:
    """All of them, or the one that is named."""
    pairs = zip(comparison.scenario.every_workload, comparison.workloads, strict=True)
    streams = [Stream(stated, each.demand) for stated, each in pairs]
    names = [each.name for each in comparison.stated.workloads]
    if workload is not None and workload not in names:
        known = (
            f"The workloads are: {', '.join(names)}." if names else "The scenario has no [[workload]]: leave it out."
        )
        raise InputError(f"--workload {workload}: is not a workload. {known}")
    return streams if workload is None else [streams[names.index(workload)]]


def volume_axis(comparison: Comparison, key: str = "traffic.requests_per_day", workload: str | None = None) -> Axis:
    """In the unit of `key`: of one workload, or of all together, which then grow alike."""
    streams = streams_of(comparison, workload)
    now, per_day = sum(each.volume(key) for each in streams), sum(each.requests_per_day for each in streams)

    def changes(value: float) -> dict[str, Any]:
        if len(streams) == 1 and streams[0].volume_key == "traffic.requests_per_day":
            return {streams[0].key(key): value}
        return {each.key(each.volume_key): each.volume(each.volume_key) * value / now for each in streams}

    owner = workload and streams[0].stated.name
    return Axis(
        key=streams[0].key(key) if owner else key,
        now=now,
        changes=changes,
        is_volume=True,
        scales_everything=not owner,
        most=MOST_REQUESTS_PER_DAY * now / per_day,
        owner=owner or None,
    )


def plain_axis(comparison: Comparison, stream: Stream, key: str) -> Axis:
    key, owner = stream.key(key), stream.stated.name or None
    return Axis(key=key, now=value_at(comparison.scenario, key), changes=lambda value: {key: value}, owner=owner)


def lengths_axis(stream: Stream, key: str) -> Axis:
    """The mean. The whole spread is scaled with it."""
    name = key.rpartition(".")[2]
    lengths = getattr(stream.stated.traffic, name)
    spread = lengths.model_dump(exclude_none=True) if isinstance(lengths, LengthSpread) else {"mean": lengths}
    now = spread.get("mean") or getattr(stream.demand, f"mean_{name}")

    def changes(mean: float) -> dict[str, Any]:
        return {stream.key(key): {at: min(max(tokens * mean / now, 1.0), MAX_TOKENS) for at, tokens in spread.items()}}

    return Axis(key=stream.key(key), now=now, changes=changes, owner=stream.stated.name or None)


def bursts_axis(stream: Stream, key: str) -> Axis:
    """One figure of the bursts, with the others as the preset has them at this volume."""
    bursts, figure = stream.demand.bursts.model_dump(), key.rpartition(".")[2]

    def changes(value: float) -> dict[str, Any]:
        return {stream.key("traffic.burstiness"): bursts | {figure: value}}

    return Axis(key=stream.key(key), now=bursts[figure], changes=changes, owner=stream.stated.name or None)
