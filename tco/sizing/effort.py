"""How much each method may simulate."""

import math
from dataclasses import dataclass

from tco.sizing.task import Method


@dataclass(frozen=True, kw_only=True)
class Effort:
    """Budgets are in simulated requests."""

    busy_hour: tuple[float, ...] = (200e3, 800e3, 3e6)
    """Each is tried in turn while the result is too near the target to call."""
    other_hours: float = 400e3
    unsampled: float = 1e6
    """A period up to this size is simulated whole."""
    stable: tuple[float, ...] = (400e3, 2.5e6)
    """A smaller period is repeated up to the first size, and to the next while the result is too near to call."""
    unbroken: float = 8e6
    """Under autoscaling, whose hours cannot be sampled, days and replications are left out beyond this."""
    fewest_windows: int = 16
    thinned_replicas: int = 32
    """The fewest that may stand for a fleet half as large again, or larger."""
    precision: float = 0.005
    """The search for a size stops within this share of it."""
    primary_sizes: int = 10
    """How many are tried for an overflow hybrid."""


EFFORTS: dict[Method, Effort] = {
    "stated": Effort(unsampled=math.inf, stable=(0,), unbroken=math.inf),
    "exact": Effort(unsampled=math.inf, unbroken=math.inf),
    "sampled": Effort(),
    "quick": Effort(),
    "rough": Effort(
        busy_hour=(80e3,),
        other_hours=40e3,
        unsampled=150e3,
        stable=(60e3,),
        unbroken=1e6,
        fewest_windows=8,
        thinned_replicas=16,
        precision=0.015,
        primary_sizes=5,
    ),
}
