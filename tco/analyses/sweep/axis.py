"""An input that changes the simulation, and how to give it another value."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scipy.special import ndtri

from tco.comparison.results import Comparison
from tco.scenario.changes import value_at
from tco.scenario.traffic import MAX_RATE_RPS, MAX_TOKENS, LengthSpread
from tco.traffic.presets import preset_bursts
from tco.traffic.swings import CLIP_SIGMAS
from tco.units import SECONDS_PER_DAY

MOST_REQUESTS_PER_DAY = float(MAX_RATE_RPS * SECONDS_PER_DAY)
LABELS = {
    "slo.ttft_ms": "TTFT limit, ms",
    "slo.tpot_ms": "TPOT limit, ms",
    "slo.e2e_ms": "end-to-end limit, ms",
    "slo.attainment": "attainment target",
    "client.overhead_ms": "client overhead, ms",
    "job.deadline_hours": "deadline, hours",
}
VOLUME_KEYS = {
    "traffic.requests_per_day": "requests a day",
    "traffic.rate_rps": "requests a second",
    "traffic.trace_scale": "trace scale",
    "job.requests": "requests in the job",
}


@dataclass(frozen=True, kw_only=True)
class Axis:
    key: str
    label: str
    now: float | None
    changes: Callable[[float], dict[str, Any]]
    is_volume: bool = False
    pressure: Callable[[float], float] = float
    """What the replicas needed are about linear in."""


def volume_axis(comparison: Comparison, key: str = "traffic.requests_per_day") -> Axis:
    """In the unit of `key`. A trace is scaled and a job resized, so that they keep their shape."""
    scenario, demand = comparison.scenario, comparison.demand
    traffic, per_day = scenario.traffic, scenario.traffic.requests_per_day or demand.mean_rps * SECONDS_PER_DAY
    now = {"traffic.requests_per_day": per_day, "traffic.rate_rps": demand.mean_rps}.get(key) or value_at(scenario, key)
    swings_by_volume = isinstance(traffic.burstiness, str) and demand.bursts.sigma > 0 and not scenario.job
    tail = min(max(float(ndtri(scenario.slo.attainment)), 0.0), CLIP_SIGMAS)

    def changes(value: float) -> dict[str, Any]:
        if scenario.job:
            return {"job.requests": scenario.job.requests * value / now}
        if traffic.trace:
            return {"traffic.trace_scale": traffic.trace_scale * value / now}
        return {key: value}

    def pressure(value: float) -> float:
        """The presets' swings shrink as the volume grows."""
        if not (swings_by_volume and isinstance(traffic.burstiness, str)):
            return value
        return value * math.exp(tail * preset_bursts(traffic.burstiness, demand.mean_rps * value / now).sigma)

    return Axis(key=key, label=VOLUME_KEYS[key], now=now, changes=changes, is_volume=True, pressure=pressure)


def plain_axis(comparison: Comparison, key: str) -> Axis:
    now = value_at(comparison.scenario, key)
    return Axis(key=key, label=LABELS[key], now=now, changes=lambda value: {key: value})


def lengths_axis(comparison: Comparison, key: str) -> Axis:
    """The mean. The whole spread is scaled with it."""
    lengths, demand, is_input = value_at(comparison.scenario, key), comparison.demand, key.endswith("input_tokens")
    spread = lengths.model_dump(exclude_none=True) if isinstance(lengths, LengthSpread) else {"mean": lengths}
    now = spread.get("mean") or (demand.mean_input_tokens if is_input else demand.mean_output_tokens)

    def changes(mean: float) -> dict[str, Any]:
        return {key: {name: min(max(tokens * mean / now, 1.0), MAX_TOKENS) for name, tokens in spread.items()}}

    return Axis(key=key, label=f"mean {'prompt' if is_input else 'reply'} tokens", now=now, changes=changes)


def bursts_axis(comparison: Comparison, key: str) -> Axis:
    """One figure of the bursts, with the others as the preset has them at this volume."""
    bursts, figure = comparison.demand.bursts.model_dump(), key.rpartition(".")[2]
    return Axis(
        key=key,
        label=f"burstiness, {figure}",
        now=bursts[figure],
        changes=lambda value: {"traffic.burstiness": bursts | {figure: value}},
    )
