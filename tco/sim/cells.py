"""The cells of time in which a period's results are kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tco.arrays import Flags, Floats, Ints
from tco.sim.tally import UNCOUNTED, Bins
from tco.traffic.demand import BUSY_DAY_SHARE, Demand, even_edges
from tco.units import SECONDS_PER_HOUR

HOUR_DIVISORS_S = (1, 2, 5, 10, 15, 20, 30, 40, 60, 90, 120, 150, 180, 240, 300, 450, 600, 900, 1200, 1800, 3600)
WHOLE, BUSY, FLEET_BUSY = range(3)
"""The spans in which a workload is judged: the period, its own busy hour, and that of all workloads together."""
_FEWEST_STEPS, _MOST_STEPS = 48, 336


@dataclass(frozen=True, eq=False)
class Cells:
    """A cell is a step of the timeline, or its part inside or outside a busy hour. A bin is a stretch of one cell."""

    step_edges_s: Floats
    bin_edges_s: Floats
    bin_cells: Ints
    steps: Ints
    """Each cell's."""
    spans: Flags
    """[workload, span, cell]"""

    def __len__(self) -> int:
        return len(self.steps)

    def at(self, times_s: Floats) -> Ints:
        return np.asarray(self.bin_cells[np.searchsorted(self.bin_edges_s, times_s, side="right") - 1])

    def summed(self, by_bin: Floats) -> Floats:
        return np.bincount(self.bin_cells, by_bin, len(self)).astype(float)

    def bins(self, gap_s: float, periods: int) -> Bins:
        """A row for each cell. Nothing is counted before the first, or in the gap that follows each period."""
        ends_s = np.append(self.bin_edges_s, self.bin_edges_s[-1] + gap_s)
        return Bins(ends_s, np.concatenate(([UNCOUNTED], self.bin_cells, [UNCOUNTED])), periods)


@lru_cache(maxsize=64)
def cells_of(demands: tuple[Demand, ...], weights: tuple[float, ...], edges_s: tuple[float, ...] = ()) -> Cells:
    """Of the whole period, or of the steps between `edges_s`. `weights` say how much work each demand's request is."""
    period_s = demands[0].period_s
    step_s = max((step_s for step_s in HOUR_DIVISORS_S if step_s * _FEWEST_STEPS <= period_s), default=1)
    step_s *= math.ceil(period_s / step_s / _MOST_STEPS)
    step_edges_s = np.array(edges_s) if edges_s else even_edges(period_s, step_s)
    hour_edges_s = even_edges(period_s, SECONDS_PER_HOUR).clip(step_edges_s[0], step_edges_s[-1])
    bin_edges_s = np.union1d(step_edges_s, hour_edges_s)
    steps = np.searchsorted(step_edges_s, bin_edges_s[:-1], side="right") - 1
    together = _busy_together(demands, weights)
    by_hour = np.array([(np.ones_like(together), demand.busy_hours, together) for demand in demands])
    by_bin = by_hour[..., (bin_edges_s[:-1] // SECONDS_PER_HOUR).astype(int)]
    keys = np.vstack((steps, by_bin.reshape(-1, len(steps))))
    _, firsts, bin_cells = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    return Cells(step_edges_s, bin_edges_s, bin_cells.ravel(), steps[firsts], by_bin[..., firsts])


def _busy_together(demands: Sequence[Demand], weights: Sequence[float]) -> Flags:
    if len(demands) == 1:
        return demands[0].busy_hours
    edges_s = even_edges(demands[0].period_s, SECONDS_PER_HOUR)
    work = np.array(weights) @ [demand.expected.between(edges_s) for demand in demands] / np.diff(edges_s)
    work, hours = np.round(work / work.max(), 9), np.arange(len(work))
    return np.asarray((work.min() == 1) | (hours % 24 == np.argmax(work) % 24) & (work >= BUSY_DAY_SHARE))
