"""What happens in one period, cell by cell, as far as it was simulated. Estimates of separate parts add up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tco.arrays import Flags, Floats
from tco.scenario.targets import MAX_TIERS
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.state import ROW
from tco.sim.tally import Tally

WHOLE, BUSY = range(2)


@dataclass(frozen=True)
class Counts:
    """One pool's tally as matrices, with a line for each row or cell."""

    table: Floats
    histograms: Any
    """Sparse: [line, metric and bucket]."""
    busy_s: Floats

    @staticmethod
    def of(*tallies: Tally) -> "Counts":
        """The rows of each, one below the other."""
        table = np.vstack([tally.rows.view(float).reshape(len(tally.rows), -1) for tally in tallies])
        buckets = np.concatenate([tally.histograms.ravel() for tally in tallies])
        filled = np.flatnonzero(buckets != 0)
        histograms = csr_array(
            (buckets[filled].astype(float), np.divmod(filled, 3 * BUCKETS)), shape=(len(table), 3 * BUCKETS)
        )
        return Counts(table, histograms, np.vstack([tally.busy_s for tally in tallies]))

    @staticmethod
    def without_replicas(rows: Records) -> "Counts":
        lines = len(rows)
        return Counts(rows.view(float).reshape(lines, -1), csr_array((lines, 3 * BUCKETS)), np.zeros((lines, 1)))

    @property
    def rows(self) -> Records:
        return np.ascontiguousarray(self.table).view(ROW)[:, 0]

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.table + other.table, self.histograms + other.histograms, self.busy_s + other.busy_s)

    def __mul__(self, times: float) -> "Counts":
        return Counts(self.table * times, self.histograms * times, self.busy_s * times)


@dataclass(frozen=True)
class Estimate:
    pools: tuple[Counts, ...]
    busy: Flags
    """Which cells make up the busy hour."""
    variance: Floats = field(default_factory=lambda: np.zeros((2, MAX_TIERS)))
    """Of the number of requests that met each tier: [whole period or busy hour, tier]."""
    calm_pressure: float = math.inf
    """Of a sample: the pressure above which its windows were seen to cause timeouts."""

    def __add__(self, other: "Estimate") -> "Estimate":
        pools = tuple(mine + theirs for mine, theirs in zip(self.pools, other.pools, strict=True))
        return replace(self, pools=pools, variance=self.variance + other.variance)

    def beside(self, other: "Estimate") -> "Estimate":
        """With another estimate's pools, which serve other requests."""
        return replace(self, pools=self.pools + other.pools, variance=self.variance + other.variance)

    @property
    def rows(self) -> Records:
        """Of all pools together."""
        return total_rows([pool.rows for pool in self.pools])

    @property
    def offered(self) -> Floats:
        """[whole period or busy hour]"""
        return offered_and_met(self.rows, self.busy)[0]

    @property
    def attainment(self) -> Floats:
        """[whole period or busy hour, tier]. A busy hour in which no request came takes the period's."""
        offered, met = offered_and_met(self.rows, self.busy)
        if offered[BUSY] == 0:
            offered[BUSY], met[BUSY] = offered[WHOLE], met[WHOLE]
        return np.round(met / offered[:, None], 12) if offered[WHOLE] else np.ones_like(met)

    @property
    def error(self) -> Floats:
        """The standard error of `attainment`."""
        return np.asarray(np.sqrt(self.variance) / np.maximum(self.offered[:, None], 1e-300))


def total_rows(tallies: Sequence[Records]) -> Records:
    return np.sum([rows.view(float) for rows in tallies], axis=0).view(ROW)


def offered_and_met(rows: Records, busy: Flags) -> tuple[Floats, Floats]:
    offered, met = rows["outcomes"].sum(axis=1), rows["tier_met"]
    return np.array([offered.sum(), offered[busy].sum()]), np.array([met.sum(axis=0), met[busy].sum(axis=0)])
