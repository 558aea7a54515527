"""The traffic that one pool sees, and the cells of time in which its results are kept."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tco.arrays import Flags, Floats, Ints, Tokens
from tco.sim.tally import UNCOUNTED, Bins
from tco.traffic.arrivals import Arrivals, RequestBatch
from tco.traffic.demand import Demand, even_edges
from tco.traffic.lengths import LengthMix
from tco.units import SECONDS_PER_HOUR

HOUR_DIVISORS_S = (1, 2, 5, 10, 15, 20, 30, 40, 60, 90, 120, 150, 180, 240, 300, 450, 600, 900, 1200, 1800, 3600)
_FEWEST_STEPS, _MOST_STEPS = 48, 336


@dataclass(frozen=True)
class Cells:
    """A cell is a step of the timeline, or its part inside or outside the busy hour. A bin is a stretch of one cell."""

    step_edges_s: Floats
    bin_edges_s: Floats
    bin_cells: Ints
    steps: Ints
    busy: Flags

    @staticmethod
    def of(demand: Demand) -> "Cells":
        period_s = demand.period_s
        step_s = max((step_s for step_s in HOUR_DIVISORS_S if step_s * _FEWEST_STEPS <= period_s), default=1)
        step_edges_s = even_edges(period_s, step_s * math.ceil(period_s / step_s / _MOST_STEPS))
        bin_edges_s = np.union1d(step_edges_s, even_edges(period_s, SECONDS_PER_HOUR))
        steps = np.searchsorted(step_edges_s, bin_edges_s[:-1], side="right") - 1
        busy = demand.busy_hours[(bin_edges_s[:-1] // SECONDS_PER_HOUR).astype(int)]
        keys, bin_cells = np.unique(2 * steps + busy, return_inverse=True)
        return Cells(step_edges_s, bin_edges_s, bin_cells, keys // 2, keys % 2 == 1)

    def __len__(self) -> int:
        return len(self.steps)

    def at(self, times_s: Floats) -> Ints:
        return np.asarray(self.bin_cells[np.searchsorted(self.bin_edges_s, times_s, side="right") - 1])

    def summed(self, by_bin: Floats) -> Floats:
        return np.bincount(self.bin_cells, by_bin, len(self)).astype(float)

    def bins(self, from_s: float = 0.0, gap_s: float = 0.0, periods: int = 1) -> Bins:
        """A row for each cell. Nothing is counted before `from_s`, or in the gap that follows each period."""
        ends_s = np.concatenate(([from_s], np.maximum(self.bin_edges_s[1:], from_s), [self.bin_edges_s[-1] + gap_s]))
        return Bins(ends_s, np.concatenate(([UNCOUNTED], self.bin_cells, [UNCOUNTED])), periods)


@dataclass(frozen=True)
class Load:
    """The requests of a demand whose prompts have more than `above_tokens` and at most `up_to_tokens`."""

    demand: Demand
    above_tokens: float = 0
    up_to_tokens: float = math.inf

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.demand)

    @cached_property
    def fraction(self) -> float:
        return float(self.takes(self.demand.lengths.input_tokens).mean())

    @cached_property
    def lengths(self) -> LengthMix:
        return self.demand.lengths.where(self.takes(self.demand.lengths.input_tokens))

    @property
    def busy_hour_rps(self) -> float:
        return self.demand.busy_hour_rps * self.fraction

    @property
    def requests_per_period(self) -> float:
        return float(self.demand.expected.requests[-1]) * self.fraction

    @cached_property
    def requests_by_cell(self) -> Floats:
        return self.cells.summed(self.demand.expected.between(self.cells.bin_edges_s)) * self.fraction

    @property
    def effort_per_request(self) -> float:
        """Requests for the other pool are drawn too, though that costs less than simulating them."""
        return 1 + 0.15 * (1 / self.fraction - 1)

    def takes(self, input_tokens: Tokens) -> Flags:
        return (input_tokens > self.above_tokens) & (input_tokens <= self.up_to_tokens)

    def chunks(self, arrivals: Arrivals, start_s: float, end_s: float) -> Iterator[RequestBatch]:
        for chunk in arrivals.between(start_s, end_s):
            yield chunk if self.fraction == 1 else chunk.part(self.takes(chunk.input_tokens))
