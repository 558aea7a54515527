"""How much of a period is simulated. docs/approximations.md gives the error of each shortcut."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Budgets are in simulated requests. The defaults leave nothing out."""

    requests: float = math.inf
    """What the windows hold that stand for the period."""
    whole_up_to: float = math.inf
    """A period of so many, over all replications, is simulated whole."""
    unbroken_requests: float = math.inf
    """The budget where state carries over from hour to hour: under an autoscaler, and in a retry storm."""
    follows_storms: bool = True
    """Whether timeouts that may start a retry storm are worth that budget."""
    fewest_windows: int = 16
    fewest_replicas: float = math.inf
    fewest_in_flight: float = 2000
    """The fewest replicas, and requests in flight on them, that may stand for a larger fleet."""
    repeated_to: float = 0.0
    """A period of fewer requests is repeated with fresh ones, until its figures are stable."""
    edges_s: tuple[float, ...] = ()
    """Only this stretch of the period, with the timeline in these steps."""

    def smaller(self) -> "Sample":
        """One that leaves nothing out still does not."""
        budgets = {
            key: getattr(self, key) / 4 for key in ("requests", "whole_up_to", "unbroken_requests", "repeated_to")
        }
        return replace(self, **budgets, follows_storms=False, fewest_windows=self.fewest_windows // 3)


EVERY_REQUEST = Sample()
