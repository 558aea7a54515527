"""What was read, what the audit says of it and, once fitted, what one replica can serve."""

from collections.abc import Sequence
from dataclasses import dataclass

from tco.comparison.results import Range, named_notices
from tco.comparison.study import without_tokens
from tco.curves.audit import audit_across, audit_curve
from tco.curves.model import Curve
from tco.finding import Finding
from tco.scenario.targets import Slo
from tco.sim.fit import Fit


@dataclass(frozen=True, kw_only=True, eq=False)
class CurveInspection:
    curve: Curve
    slo: Slo
    notices: tuple[Finding, ...]
    fit: Fit | None = None
    capacity_rps: Range | None = None
    """The highest Poisson rate that one replica serves within the SLO."""
    lengths: tuple[float, float] | None = None
    """The mean prompt and reply that the capacity holds for. None for work without tokens."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Inspection:
    curves: tuple[CurveInspection, ...] = ()
    notices: tuple[Finding, ...] = ()

    @property
    def all_notices(self) -> tuple[Finding, ...]:
        return (*self.notices, *named_notices({each.curve.name: each.notices for each in self.curves}))


def audited(curves: Sequence[Curve], slo: Slo, notices: Sequence[Finding]) -> Inspection:
    """Nothing is fitted yet: `replica_capacity.with_capacities` does that."""
    inspected = tuple(
        CurveInspection(
            curve=curve,
            slo=slo if curve.has_tokens else without_tokens(slo),
            notices=(*curve.notices, *audit_curve(curve)),
        )
        for curve in curves
    )
    return Inspection(curves=inspected, notices=(*notices, *audit_across(curves)))
