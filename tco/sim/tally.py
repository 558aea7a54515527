"""What a run counted, in rows that each cover some stretches of the period."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tco.arrays import Floats, Ints
from tco.sim.kernel.count import BUCKETS, FIRST_BUCKET, MANTISSA_SHIFT
from tco.sim.kernel.jit import Records

UNCOUNTED = -1
BUCKET_EDGES_S = ((np.arange(BUCKETS + 1) + FIRST_BUCKET) << MANTISSA_SHIFT).view(np.float64)


@dataclass(frozen=True)
class Bins:
    """A request counts in the row of the bin in which it first arrived. The bins repeat, `periods` times in all."""

    ends_s: Floats
    rows: Ints
    periods: int = 1

    @staticmethod
    def one(end_s: float, warmup_s: float = 0.0) -> "Bins":
        return Bins(np.array([warmup_s, end_s]), np.array([UNCOUNTED, 0]))

    def rows_at(self, times_s: Floats) -> Ints:
        periods, within_s = np.divmod(times_s, self.ends_s[-1])
        rows = self.rows[np.searchsorted(self.ends_s[:-1], within_s, side="right")]
        return np.where(periods < self.periods, rows, UNCOUNTED)


@dataclass(frozen=True)
class Tally:
    rows: Records
    histograms: NDArray[np.int32]
    """[row, metric, bucket]"""
    busy_s: Floats
    """[row, batch]"""
    requests: int
    """All that were simulated, counted or not."""
    log: Records


def percentiles_s(histogram: Floats, shares: tuple[float, ...]) -> Floats:
    """Accurate to a bucket's width, which is at most 1.6%. NaN for an empty histogram."""
    filled = np.flatnonzero(histogram)
    if len(filled) == 0:
        return np.full(len(shares), np.nan)
    counts = histogram[filled].astype(float)
    upto = np.cumsum(counts)
    wanted = np.array(shares) * upto[-1]
    at = np.minimum(np.searchsorted(upto, wanted), len(filled) - 1)
    low_s, high_s = BUCKET_EDGES_S[filled[at]], BUCKET_EDGES_S[filled[at] + 1]
    return np.asarray(high_s - (high_s - low_s) * (upto[at] - wanted) / counts[at])
