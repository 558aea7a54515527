"""A request rate over time, such as a monitoring export."""

import hashlib
from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats
from tco.finding import Finding
from tco.units import SECONDS_PER_HOUR


@dataclass(frozen=True, eq=False, repr=False)
class RateSeries:
    """`rate_rps[i]` holds from `edges_s[i]` to `edges_s[i + 1]`. The first edge is 0."""

    edges_s: Floats
    rate_rps: Floats
    format: str = "csv"
    notices: tuple[Finding, ...] = ()
    input_tokens: float | None = None
    output_tokens: float | None = None
    cached_share: float | None = None
    """Like the lengths, a mean over the whole series, where the file gives it."""

    @property
    def span_s(self) -> float:
        return float(self.edges_s[-1])

    @property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.edges_s)))

    @property
    def shows_hours(self) -> bool:
        """False for daily totals, on a day of 23 hours too."""
        return self.step_s < 23 * SECONDS_PER_HOUR

    def __repr__(self) -> str:
        digest = hashlib.sha256(self.edges_s.tobytes() + self.rate_rps.tobytes()).hexdigest()
        return f"RateSeries({len(self.rate_rps)} steps, {digest})"
