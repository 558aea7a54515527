"""The period cut into windows, and the few of them that stand for the rest.

Windows are ranked by pressure: their load, raised by any backlog. Those that are simulated lie densely at the top,
where requests are missed, and every other window is interpolated between two of them.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate

import numpy as np

from tco.arrays import Flags, Floats, Ints
from tco.sim.cells import BUSY, Cells
from tco.sim.workload import Workload
from tco.traffic.demand import RatePath, even_edges
from tco.traffic.swings import rate_path

_SECOND_RANK = 0.003
"""The top window may miss everything, so however few are simulated, the next lies within this share of it."""
_PEAKINESS = 8
"""A window's load is its 8-norm, so that a short burst within it counts."""


@dataclass(frozen=True)
class Weights:
    """What each simulated window counts for in each cell, summed over the replications."""

    requests: Floats
    """[workload, cell, window]"""
    seconds: Floats
    """[cell, window]"""


class Windows:
    """Arrays are [replication, window], and a window's number counts through all replications.

    Where a moment holds enough requests, only the `counted_s` in the middle of a window are simulated. Load is in
    requests a second, each of which counts for its workload's weight.
    """

    def __init__(
        self,
        workloads: tuple[Workload, ...],
        weights: tuple[float, ...],
        cells: Cells,
        replications: int,
        window_s: float,
        counted_s: float,
    ) -> None:
        self.edges_s = even_edges(workloads[0].demand.period_s, window_s)
        margins_s = np.maximum(np.diff(self.edges_s) - counted_s, 0) / 2
        self.starts_s, self.ends_s = self.edges_s[:-1] + margins_s, self.edges_s[1:] - margins_s
        by_cell = np.unique(cells.spans.reshape(-1, len(cells)), axis=1, return_inverse=True)[1].ravel()
        self.strata = np.tile(by_cell[cells.at(self.edges_s[:-1])], (replications, 1))
        """Windows in the same busy hours, or in none, have the same number."""
        judged = np.asarray(cells.spans[[not each.demand.job for each in workloads], BUSY:].any(axis=(0, 1)))
        self.is_busy = np.tile(judged[cells.at(self.edges_s[:-1])], (replications, 1))

        piece_edges_s = np.union1d(self.edges_s, cells.bin_edges_s)  # A piece lies in one window and in one cell.
        self._cell_count, self._piece_s = len(cells), np.diff(piece_edges_s)
        self._piece_cells = cells.at(piece_edges_s[:-1])
        self._piece_windows = np.searchsorted(self.edges_s, piece_edges_s[:-1], side="right") - 1
        paths = [[_path(each, replication) for replication in range(replications)] for each in workloads]
        self._piece_requests = np.array([[path.between(piece_edges_s) for path in row] for row in paths])
        self._requests = np.array([[self._counted(path) for path in row] for row in paths])
        loads = [_together(column, weights) for column in zip(*paths, strict=True)]
        self._load_so_far = np.array([np.interp(self.edges_s, load.edges_s, load.requests) for load in loads])
        self._peak_rps = np.array([self._peak(load) for load in loads])

    @property
    def requests(self) -> Floats:
        """Expected in the counted part of each window."""
        return np.asarray(self._requests.sum(axis=0))

    def backlog(self, saturation_rps: float, most: float) -> Floats:
        """The load that waits as each window starts, if traffic were a fluid and the queue held at most `most`."""
        excess = np.diff(self._load_so_far) - saturation_rps * np.diff(self.edges_s)
        backlog = np.zeros_like(excess)
        for replication in np.flatnonzero((excess > 0).any(axis=1)):
            changes = excess[replication, :-1].tolist()
            backlog[replication] = list(accumulate(changes, lambda b, x: min(max(b + x, 0.0), most), initial=0.0))
        return np.asarray(backlog)

    def built_in(self, seconds: float, saturation_rps: float) -> Floats:
        """The backlog that each window's load builds in so many seconds."""
        return np.asarray((np.diff(self._load_so_far) / np.diff(self.edges_s) - saturation_rps).clip(0) * seconds)

    def waiting_s(self, replication: int, at_s: float, backlog: Floats) -> float:
        """How far back the requests go that are waiting at `at_s`."""
        so_far, waiting = self._load_so_far[replication], np.interp(at_s, self.edges_s[:-1], backlog[replication])
        served = np.interp(at_s, self.edges_s, so_far) - waiting
        return max(float(at_s - np.interp(served, so_far, self.edges_s)), 0.0) if waiting >= 1 else 0.0

    def choose(self, among: Flags, backlog: Floats, count: int) -> tuple[Ints, Weights]:
        """The numbers of `count` windows that stand for those `among`, from the top down."""
        pressure = (self._peak_rps + 4 * backlog / self.edges_s[1]).ravel()
        ranked = np.flatnonzero(among)[np.argsort(-pressure[among.ravel()], kind="stable")]
        count = min(count, len(ranked))
        crowding = max(3, math.log(1 / _SECOND_RANK, max(count - 1, 2)))
        ranks = np.arange(count) + np.rint(np.linspace(0, 1, count) ** crowding * (len(ranked) - count)).astype(int)
        # Windows of equal pressure are spread over their representatives by rank.
        height = -pressure[ranked] + np.linspace(0, 1e-6, len(ranked)) * (pressure[ranked[0]] + 1e-9)
        position = np.full(among.size, np.nan)
        position[ranked] = np.interp(height, height[ranks], np.arange(count))
        return ranked[ranks], self._weights(ranked[ranks], position.reshape(among.shape)[:, self._piece_windows])

    def _weights(self, chosen: Ints, position: Floats) -> Weights:
        """`position` says, for each piece, where it lies between the chosen windows."""
        known = ~np.isnan(position)
        below = position[known].astype(int)
        toward_next = position[known] - below
        places = np.broadcast_to(self._piece_cells, known.shape)[known] * (len(chosen) + 1) + below
        size = self._cell_count * (len(chosen) + 1)

        def spread(amounts: Floats, own: Floats) -> Floats:
            amounts = np.broadcast_to(amounts, known.shape)[known]
            shares = np.bincount(places, amounts * (1 - toward_next), size)
            shares += np.bincount(places + 1, amounts * toward_next, size)
            return np.asarray(shares.reshape(self._cell_count, -1)[:, :-1] / np.where(own > 0, own, np.inf))

        by_workload = zip(self._piece_requests, self._requests, strict=True)
        return Weights(
            np.array([spread(pieces, own.flat[chosen]) for pieces, own in by_workload]),
            spread(self._piece_s, (self.ends_s - self.starts_s)[chosen % len(self.ends_s)]),
        )

    def _counted(self, path: RatePath) -> Floats:
        return path.between(np.column_stack((self.starts_s, self.ends_s)).ravel())[::2]

    def _peak(self, load: RatePath) -> Floats:
        """From sums within each window: differences of a running sum of eighth powers would lose the quiet ones."""
        edges_s = reduce(np.union1d, (load.edges_s, self.edges_s, self.starts_s, self.ends_s))
        windows = np.searchsorted(self.edges_s, edges_s[:-1], side="right") - 1
        seconds = np.diff(edges_s) * ((self.starts_s[windows] <= edges_s[:-1]) & (edges_s[:-1] < self.ends_s[windows]))
        rate_rps = load.rate_rps[np.searchsorted(load.edges_s, edges_s[:-1], side="right") - 1]
        mean = np.bincount(windows, seconds * rate_rps**_PEAKINESS) / np.bincount(windows, seconds)
        return np.asarray(mean ** (1 / _PEAKINESS))


windows_of = lru_cache(maxsize=16)(Windows)


def _path(workload: Workload, replication: int) -> RatePath:
    whole = rate_path(workload.demand, replication)
    return RatePath(whole.edges_s, whole.requests * workload.fraction)


def _together(paths: tuple[RatePath, ...], weights: tuple[float, ...]) -> RatePath:
    loads = [(path, weight) for path, weight in zip(paths, weights, strict=True) if weight] or [(paths[0], 0.0)]
    edges_s = reduce(_all_edges, (path.edges_s for path, _ in loads))
    parts = [weight * np.interp(edges_s, path.edges_s, path.requests) for path, weight in loads]
    return RatePath(edges_s, np.sum(parts, axis=0))


def _all_edges(one_s: Floats, other_s: Floats) -> Floats:
    return one_s if np.array_equal(one_s, other_s) else np.union1d(one_s, other_s)
