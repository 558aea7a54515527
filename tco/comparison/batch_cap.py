"""A `max_batch` below the batches that were measured is a plan to run the server with less, not a fact to fit."""

from dataclasses import dataclass, replace

from tco.curves.model import Curve, Point
from tco.scenario.targets import Slo
from tco.sim.fit import Fit
from tco.sim.model import ReplicaModel
from tco.traffic.lengths import LengthMix

_CLEARLY_ABOVE = 1.3


def was_measured_above(curve: Curve, max_batch: int) -> bool:
    """By the curve's own limit, or by Little's law: throughput times TPOT is the number of requests decoding."""
    if curve.max_batch:
        return curve.max_batch > max_batch
    batches = ((each.achieved_tokens_per_s or 0) * (each.typical_ms("tpot") or 0) / 1000 for each in curve.points)
    return max(batches) > _CLEARLY_ABOVE * max_batch


def capped(fit: Fit, max_batch: int) -> Fit:
    return replace(fit, model=_capped(fit.model, max_batch), uncertainty=_CappedBounds(fit, max_batch))


@dataclass(frozen=True)
class _CappedBounds:
    fit: Fit
    max_batch: int

    def bounds(self, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]:
        cautious, optimistic = self.fit.bounds(lengths, slo)
        return _capped(cautious, self.max_batch), _capped(optimistic, self.max_batch)

    def interval(self, point: Point, predicted: Point) -> tuple[Point, Point]:
        return self.fit.interval(point, predicted)


def _capped(model: ReplicaModel, max_batch: int) -> ReplicaModel:
    return replace(model, max_batch=min(model.max_batch, max_batch))
