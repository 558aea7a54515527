"""What a benchmark would measure on a replica model. Only a point's load is read, never its results."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tco.calibration.benchmark_replay import FIGURES, BenchmarkReplay, Replayed
from tco.calibration.load import MOST_REQUESTS, SHORT_RUN, UNSTATED_LENGTH_CV, Load, runs_of
from tco.curves.model import Point
from tco.sim.model import ReplicaModel

REQUESTS = 24_000
"""A shorter run is repeated with other arrivals, so that the prediction is not one run's luck."""


def predict(model: ReplicaModel, points: Sequence[Point], unstated_cv: float = UNSTATED_LENGTH_CV) -> tuple[Point, ...]:
    """Each point with its throughput and latencies replaced by the model's."""
    loads = [Load.of(point, unstated_cv) for point in points]
    figures = {load: replay_fully(model, load).figures[0].tolist() for load in dict.fromkeys(loads)}
    return tuple(with_figures(point, figures[load]) for point, load in zip(points, loads, strict=True))


def replay_fully(model: ReplicaModel, load: Load) -> Replayed:
    """An open loop or a flood at its real length, on which a backlog depends."""
    short = BenchmarkReplay([runs_of(load, SHORT_RUN, 0.0)]).replay(model)
    if load.pattern in ("closed", "static"):
        return short
    running_s = short.figures[0, FIGURES.index("tpot_mean")] * load.output_tokens
    requests = min(max(load.requests or 0, REQUESTS), MOST_REQUESTS) if load.requests else REQUESTS // 4
    return BenchmarkReplay([runs_of(load, requests, running_s)]).replay(model)


def with_figures(point: Point, figures: Sequence[float]) -> Point:
    throughput, *latencies_s = figures
    absent: tuple[str, ...] = ()
    if (point.output_tokens or 0) <= 1:
        absent = ("tpot",) if point.output_tokens else ("ttft", "tpot")
    latencies_ms: dict[str, Any] = {
        f"{name}_ms": None if name.startswith(absent) else seconds * 1000
        for name, seconds in zip(FIGURES[1:], latencies_s, strict=True)
    }
    return replace(
        point,
        output_tokens_per_s=throughput if point.output_tokens else None,
        requests_per_s=throughput / (point.output_tokens or 1),
        duration_s=point.duration_s if point.load_pattern == "open" else None,
        errors=None,
        power_w=None,
        power_scope=None,
        started_at=None,
        extra=(),
        **latencies_ms,
    )
