"""The period cut into windows, and the few of them that stand for the rest.

Windows are ranked by pressure: the rate, raised by any backlog and any replicas that are down. Representatives are
dense at the top, where requests are missed, and every other window is interpolated between two of them.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from tco.arrays import Flags, Floats, Ints
from tco.sizing.load import HOUR_DIVISORS_S, Load
from tco.sizing.pace import Pace, least_share
from tco.traffic.demand import even_edges
from tco.traffic.swings import rate_path

_REQUESTS_PER_WINDOW = 3000
_SHORTEST_S = 30.0
_MOST_WINDOWS = 120_000
_PEAKINESS = 8
"""A window's rate is its 8-norm, so that a short burst within it counts."""


@dataclass(frozen=True)
class Weights:
    """[cell, representative]: what a representative's requests and its seconds count for."""

    requests: Floats
    seconds: Floats
    represented: Floats
    """The requests that each stands for, over those it holds."""


class Windows:
    """Arrays are [replication, window]; a window's number counts through all replications."""

    def __init__(self, load: Load, pace: Pace, replications: int, fewest: int) -> None:
        self._fewest = fewest
        period_s, cells = load.demand.period_s, load.cells
        rate_rps = load.busy_hour_rps * least_share(pace, load)
        self.warmup_s = max(pace.warmup_s, min(_SHORTEST_S, _REQUESTS_PER_WINDOW / rate_rps))
        self.cooldown_s = 2 * pace.e2e_s
        wanted_s = max(self.warmup_s / 1.5, _REQUESTS_PER_WINDOW / rate_rps)
        least_s = max(wanted_s, _SHORTEST_S, period_s * replications / _MOST_WINDOWS)
        self.window_s = next((length_s for length_s in HOUR_DIVISORS_S if length_s >= least_s), HOUR_DIVISORS_S[-1])
        # Where a moment holds enough requests, only the middle of a window is simulated. That could miss a timed burst.
        has_timed_bursts = load.demand.trace or load.demand.traffic.events
        self.counted_s = self.window_s if has_timed_bursts or self.window_s < 2 * wanted_s else wanted_s
        self.edges_s = even_edges(period_s, self.window_s)
        margins_s = np.maximum(np.diff(self.edges_s) - self.counted_s, 0) / 2
        self.counted_starts_s, self.counted_ends_s = self.edges_s[:-1] + margins_s, self.edges_s[1:] - margins_s
        self.busy = np.tile(cells.busy[cells.at(self.edges_s[:-1])], (replications, 1))

        piece_edges_s = np.union1d(self.edges_s, cells.bin_edges_s)
        self._cell_count = len(cells)
        self._piece_cells = cells.at(piece_edges_s[:-1])
        self._piece_windows = np.searchsorted(self.edges_s, piece_edges_s[:-1], side="right") - 1
        self._piece_s = np.diff(piece_edges_s)
        measured = [self._measure(load, replication, piece_edges_s) for replication in range(replications)]
        self.requests, self.counted_requests, self.peak_rps, self._piece_requests = map(
            np.array, zip(*measured, strict=True)
        )

    def _measure(self, load: Load, replication: int, piece_edges_s: Floats) -> list[Floats]:
        path = rate_path(load.demand, replication)
        edges_s = np.unique(np.concatenate((path.edges_s, self.edges_s, self.counted_starts_s, self.counted_ends_s)))
        windows = np.searchsorted(self.edges_s, edges_s[:-1], side="right") - 1
        is_counted = (self.counted_starts_s[windows] <= edges_s[:-1]) & (edges_s[:-1] < self.counted_ends_s[windows])
        seconds = np.diff(edges_s) * is_counted
        rate_rps = path.rate_rps[np.searchsorted(path.edges_s, edges_s[:-1], side="right") - 1]
        peak = np.bincount(windows, seconds * rate_rps**_PEAKINESS) / np.bincount(windows, seconds)
        counted = np.bincount(windows, seconds * rate_rps)
        figures = (path.between(self.edges_s), counted, peak ** (1 / _PEAKINESS), path.between(piece_edges_s))
        return [np.asarray(figure * load.fraction, float) for figure in figures]

    def backlog(self, saturation_rps: Floats, most: float) -> Floats:
        """Requests waiting as each window starts, if traffic were a fluid and the queue held at most `most`."""
        excess = self.requests - saturation_rps * np.diff(self.edges_s)
        backlog = np.zeros_like(excess)
        for replication in np.flatnonzero((excess > 0).any(axis=1)):
            so_far = np.append(0.0, np.cumsum(excess[replication, :-1]))
            backlog[replication] = so_far - np.minimum.accumulate(so_far)
            if backlog[replication].max() > most:
                changes = excess[replication, :-1].tolist()
                backlog[replication] = list(accumulate(changes, lambda b, x: min(max(b + x, 0.0), most), initial=0.0))
        return np.asarray(backlog)

    def choose(self, among: Flags, pressure: Floats, requests: float, crowding: float) -> tuple[Ints, Weights]:
        """Representatives of the windows `among`, from the top down, that take about `requests` to simulate."""
        numbers = np.flatnonzero(among)
        ranked = numbers[np.argsort(-pressure.flat[numbers], kind="stable")]
        each = self.counted_requests.flat[ranked].mean() + 1
        count = max(int(requests / each / (1 + (self.warmup_s + self.cooldown_s) / self.counted_s)), self._fewest)
        if each * len(ranked) <= 1.3 * requests and self.counted_s == self.window_s:
            count = len(ranked)
        count = min(count, len(ranked))
        ranks = np.arange(count) + np.rint(np.linspace(0, 1, count) ** crowding * (len(ranked) - count)).astype(int)
        # Windows of equal pressure are spread over their representatives by rank.
        height = -pressure.flat[ranked] + np.linspace(0, 1e-6, len(ranked)) * (pressure.flat[ranked[0]] + 1e-9)
        position = np.full(among.size, np.nan)
        position[ranked] = np.interp(height, height[ranks], np.arange(count))
        return ranked[ranks], self._weights(ranked[ranks], position.reshape(among.shape)[:, self._piece_windows])

    def _weights(self, chosen: Ints, position: Floats) -> Weights:
        """`position` says, for each piece of a window in a cell, where it lies between the representatives."""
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

        requests = spread(self._piece_requests, self.counted_requests.flat[chosen])
        counted_s = (self.counted_ends_s - self.counted_starts_s)[chosen % len(self.counted_ends_s)]
        return Weights(requests, spread(self._piece_s, counted_s), requests.sum(axis=0))
