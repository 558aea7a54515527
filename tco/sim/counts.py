"""What runs counted, as matrices with a line for each stretch of time. They add up, and can be weighed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from tco.arrays import Floats
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.state import ROW
from tco.sim.tally import Tally

Sparse = Any


@dataclass(frozen=True)
class Counts:
    """One pool's."""

    table: Floats
    """[workload, line, field of a tally's row]"""
    histograms: tuple[Sparse, ...]
    """For each workload: [line, metric and bucket]."""
    busy_s: Floats
    """[line, batch]: replica-seconds."""
    size_s: Floats
    """[line, replicas running]: seconds. Only an autoscaled pool has any."""

    @staticmethod
    def of(tallies: Sequence[Tally], size_s: Floats) -> "Counts":
        """From a tally for each workload."""
        histograms = []
        for tally in tallies:
            filled = np.flatnonzero(tally.histograms != 0)
            line_starts = np.searchsorted(filled, np.arange(len(size_s) + 1) * 3 * BUCKETS)
            entries = (tally.histograms.take(filled).astype(float), filled % (3 * BUCKETS), line_starts)
            histograms.append(csr_array(entries, shape=(len(size_s), 3 * BUCKETS)))
        return Counts(_as_table([tally.rows for tally in tallies]), tuple(histograms), tallies[0].busy_s, size_s)

    @staticmethod
    def without_replicas(rows: Sequence[Records]) -> "Counts":
        """From each workload's rows."""
        nothing = np.zeros((len(rows[0]), 1))
        return Counts(_as_table(rows), (csr_array((len(nothing), 3 * BUCKETS)),) * len(rows), nothing, nothing)

    @staticmethod
    def stacked(parts: Sequence["Counts"]) -> "Counts":
        """The lines of each, one below the other."""
        return Counts(
            np.concatenate([part.table for part in parts], axis=1),
            tuple(vstack(each, format="csr") for each in zip(*(part.histograms for part in parts), strict=True)),
            np.vstack([part.busy_s for part in parts]),
            np.vstack(_equally_wide([part.size_s for part in parts])),
        )

    @property
    def rows(self) -> Records:
        """[workload, line]"""
        return as_rows(self.table)

    @cached_property
    def nbytes(self) -> int:
        filled = (part for each in self.histograms for part in (each.data, each.indices))
        return sum(part.nbytes for part in (self.table, self.busy_s, self.size_s, *filled))

    def weighed(self, by_requests: Sequence[Sparse], by_seconds: Sparse) -> "Counts":
        """Each weight is [new line, line]. There is one by requests for each workload."""
        return Counts(
            np.array([weights @ table for weights, table in zip(by_requests, self.table, strict=True)]),
            tuple(weights @ each for weights, each in zip(by_requests, self.histograms, strict=True)),
            by_seconds @ self.busy_s,
            by_seconds @ self.size_s,
        )

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.table + other.table,
            tuple(mine + theirs for mine, theirs in zip(self.histograms, other.histograms, strict=True)),
            np.add(*_equally_wide([self.busy_s, other.busy_s])),
            np.add(*_equally_wide([self.size_s, other.size_s])),
        )

    def __mul__(self, times: float) -> "Counts":
        histograms = tuple(each * times for each in self.histograms)
        return Counts(self.table * times, histograms, self.busy_s * times, self.size_s * times)


def as_rows(table: Floats) -> Records:
    return np.ascontiguousarray(table).view(ROW)[..., 0]


def total_rows(pools: Sequence[Counts]) -> Records:
    return as_rows(np.sum([pool.table for pool in pools], axis=0))


def _as_table(rows: Sequence[Records]) -> Floats:
    return np.array([np.ascontiguousarray(each).view(float).reshape(len(each), -1) for each in rows])


def _equally_wide(matrices: Sequence[Floats]) -> list[Floats]:
    width = max(each.shape[1] for each in matrices)
    return [each if each.shape[1] == width else np.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in matrices]
