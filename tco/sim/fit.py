"""What calibration found: a replica model, how well it replays the measurements, and how far it could be out."""

from dataclasses import dataclass
from typing import Any, Protocol

from tco.curves.model import Point
from tco.finding import Finding
from tco.scenario.targets import Slo
from tco.sim.model import ReplicaModel
from tco.traffic.lengths import LengthMix


class Uncertainty(Protocol):
    def bounds(self, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]: ...

    def interval(self, point: Point, predicted: Point) -> tuple[Point, Point]: ...


@dataclass(frozen=True, kw_only=True)
class Fit:
    model: ReplicaModel
    error: float = 0.0
    """The typical relative error of the replayed throughputs and latencies."""
    poor: bool = False
    notices: tuple[Finding, ...] = ()
    predicted: tuple[Point, ...] = ()
    """One for each point of the curve."""
    batches: tuple[float, ...] = ()
    """The mean batch while busy, at each point of the curve."""
    inferred: tuple[str, ...] = ()
    """The model's limits that the curve did not state and the points revealed."""
    kv_cache_is_known: bool = True
    """Its size was stated, or some point ran into it. Otherwise `bounds` spans the sizes that it may have."""
    unstated_length_cv: float = 0.0
    """How much lengths seem to have varied, in points that do not say."""
    uncertainty: Uncertainty | None = None
    """None for a model that is known, not fitted."""

    def bounds(self, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]:
        """The cautious and the optimistic replica that the measurements still allow, for this work."""
        return self.uncertainty.bounds(lengths, slo) if self.uncertainty else (self.model, self.model)

    def interval(self, point: Point, predicted: Point) -> tuple[Point, Point]:
        """The low and the high end of a 90% interval on each figure that was predicted for the load of `point`."""
        return self.uncertainty.interval(point, predicted) if self.uncertainty else (predicted, predicted)

    def summary(self) -> dict[str, Any]:
        return {
            "error": self.error,
            "poor": self.poor,
            "max_batch": self.model.max_batch,
            "kv_cache_tokens": self.model.kv_cache_tokens,
            "token_budget": self.model.token_budget,
            "inferred": list(self.inferred),
        }
