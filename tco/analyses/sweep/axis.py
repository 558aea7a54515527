"""An input that changes the simulation, and how to give it another value."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tco.comparison.results import Comparison
from tco.scenario.changes import value_at
from tco.scenario.traffic import MAX_RATE_RPS, MAX_TOKENS, LengthSpread
from tco.units import SECONDS_PER_DAY

MOST_REQUESTS_PER_DAY = float(MAX_RATE_RPS * SECONDS_PER_DAY)


@dataclass(frozen=True, kw_only=True)
class Axis:
    key: str
    now: float | None
    changes: Callable[[float], dict[str, Any]]
    is_volume: bool = False
    most: float = math.inf
    """What a scenario would accept."""
    owner: str | None = None
    """The workload that it moves, where it moves only one."""


def volume_axis(comparison: Comparison, key: str = "traffic.requests_per_day") -> Axis:
    """In the unit of `key`. A trace is scaled and a job resized, so that they keep their shape."""
    scenario, demand = comparison.scenario, comparison.demand
    traffic, per_day = scenario.traffic, scenario.traffic.requests_per_day or demand.mean_rps * SECONDS_PER_DAY
    now = {"traffic.requests_per_day": per_day, "traffic.rate_rps": demand.mean_rps}.get(key) or value_at(scenario, key)

    def changes(value: float) -> dict[str, Any]:
        if scenario.job:
            return {"job.requests": scenario.job.requests * value / now}
        if traffic.trace:
            return {"traffic.trace_scale": traffic.trace_scale * value / now}
        return {key: value}

    return Axis(key=key, now=now, changes=changes, is_volume=True, most=MOST_REQUESTS_PER_DAY * now / per_day)


def plain_axis(comparison: Comparison, key: str) -> Axis:
    return Axis(key=key, now=value_at(comparison.scenario, key), changes=lambda value: {key: value})


def lengths_axis(comparison: Comparison, key: str) -> Axis:
    """The mean. The whole spread is scaled with it."""
    lengths, demand, is_input = value_at(comparison.scenario, key), comparison.demand, key.endswith("input_tokens")
    spread = lengths.model_dump(exclude_none=True) if isinstance(lengths, LengthSpread) else {"mean": lengths}
    now = spread.get("mean") or (demand.mean_input_tokens if is_input else demand.mean_output_tokens)

    def changes(mean: float) -> dict[str, Any]:
        return {key: {name: min(max(tokens * mean / now, 1.0), MAX_TOKENS) for name, tokens in spread.items()}}

    return Axis(key=key, now=now, changes=changes)


def bursts_axis(comparison: Comparison, key: str) -> Axis:
    """One figure of the bursts, with the others as the preset has them at this volume."""
    bursts, figure = comparison.demand.bursts.model_dump(), key.rpartition(".")[2]
    return Axis(key=key, now=bursts[figure], changes=lambda value: {"traffic.burstiness": bursts | {figure: value}})
