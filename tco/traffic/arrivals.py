"""Requests, a block at a time.

Gamma gaps are drawn on a clock that ticks once for each expected request, then mapped to seconds through the rate
path. Each block has its own seed, so any stretch of the period can be drawn alone and holds the same requests that a
run of the whole period would see, for every candidate and every fleet size.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
from scipy.special import gammainc, gammaincinv

from tco.arrays import Floats
from tco.traffic.batch import FRESH, ON_OFFER, RETURNING, RequestBatch, merged
from tco.traffic.conversations import ConversationTable
from tco.traffic.demand import Demand, RatePath
from tco.traffic.lengths import LengthMix
from tco.traffic.structured_trace import StructuredTrace
from tco.traffic.swings import rate_path
from tco.traffic.trace_rate import TRACE_GROUP

BLOCK = 16_384
ON_OFFER_S = 300.0
"""By so long after a run opens, the replies that were under way are taken to have come."""
_GAP_QUANTILES = 4096
_STREAM, _RESUMED_STREAM = 1, 3


@dataclass(frozen=True)
class Arrivals:
    """One replication of a demand. Where it has conversations, the clock ticks once for each of those.

    With a `share` under 1 it is what a part of a large fleet sees: that share of the requests or conversations, dealt
    out in turn or, `by_prefix`, with that share of the prefixes. The period repeats every `stride_s`, with fresh
    requests each time. `workload` is the demand's place among those that share the fleet.
    """

    demand: Demand
    replication: int
    share: float = 1.0
    stride_s: float = math.inf
    workload: int = 0
    by_prefix: bool = False

    @cached_property
    def path(self) -> RatePath:
        whole, table = rate_path(self.demand, self.replication), self.demand.conversations
        return RatePath(whole.edges_s, whole.requests * (self.share / table.mean_turns if table else self.share))

    def between(self, start_s: float, end_s: float, opened_s: float | None = None) -> Iterator[RequestBatch]:
        """For a run that began at `opened_s`, or else at `start_s`, and so opens with conversations under way."""
        opened_s = start_s if opened_s is None else opened_s
        if table := self.demand.conversations:
            resumed = (self._resumed(table, *stretch) for stretch in self._by_period(start_s, end_s, opened_s))
            batches = merged([self._conversations(table, start_s, end_s), chain.from_iterable(resumed)])
        elif self.demand.structured_trace:
            batches = self._structured_trace(self.demand.structured_trace, start_s, end_s, opened_s)
        else:
            batches = self._lone_requests(start_s, end_s)
        for batch in batches:
            yield batch._replace(workload=np.full_like(batch.input_tokens, self.workload)) if self.workload else batch

    def _lone_requests(self, start_s: float, end_s: float) -> Iterator[RequestBatch]:
        trace = self.demand.trace
        if trace and self.demand.traffic.trace_scale * self.share == 1:
            first, last = np.searchsorted(trace.arrival_s, [start_s, end_s])
            whole = RequestBatch(trace.arrival_s, trace.input_tokens, trace.output_tokens)
            yield from (whole.part(slice(at, min(at + BLOCK, last))) for at in range(first, last, BLOCK))
            return
        pairs = trace or self.demand.lengths
        for _, rng, ticks, keep in self._blocks(start_s, end_s):
            if trace:
                groups = ticks / self.path.requests[-1] * len(trace.arrival_s) // TRACE_GROUP
                sizes = np.minimum(TRACE_GROUP, len(trace.arrival_s) - groups * TRACE_GROUP)
                picks = (groups * TRACE_GROUP + rng.random(len(ticks)) * sizes).astype(int)[keep]
            else:
                picks = rng.integers(len(pairs.input_tokens), size=keep.stop)[keep]
            arrival_s = self._seconds(ticks[keep])
            yield RequestBatch(arrival_s, pairs.input_tokens.take(picks), pairs.output_tokens.take(picks))

    def _conversations(self, table: ConversationTable, start_s: float, end_s: float) -> Iterator[RequestBatch]:
        step = math.ceil(BLOCK / table.mean_turns)
        for block, rng, ticks, keep in self._blocks(start_s, end_s):
            rows, prefixes = rng.choice(table.first_rows, len(ticks)), rng.integers(self._prefixes, size=len(ticks))
            numbers = 2 * ((block << 24) + np.arange(len(ticks)))
            for first in range(keep.start, keep.stop, step):
                some = slice(first, min(first + step, keep.stop))
                yield table.batch(self._seconds(ticks[some]), rows[some], numbers[some], prefixes[some], FRESH)

    def _resumed(
        self, table: ConversationTable, start_s: float, end_s: float, opened_s: float
    ) -> Iterator[RequestBatch]:
        """Later turns whose turn before came before the run. They are offered at the rate of all later turns while
        replies may still be coming, and after that only those are left whose think time is so long."""
        if not len(table.later_rows):
            return
        rate_rps = self._later_turns_rps(table, opened_s % self.stride_s)
        end_s = min(end_s, opened_s + max(ON_OFFER_S, table.think_s.max()))
        step = math.ceil(BLOCK / table.mean_turns)
        first, last = (math.ceil((at_s - opened_s) * rate_rps - 0.5) for at_s in (start_s, end_s))
        for block in range(first // step, math.ceil(last / step) if last > first else 0):
            rng, numbers = self._rng(_RESUMED_STREAM, round(opened_s), block), block * step + np.arange(step)
            rows, prefixes = rng.choice(table.later_rows, step), rng.integers(self._prefixes, size=step)
            waited_s = (numbers + 0.5) / rate_rps
            keep = (first <= numbers) & (numbers < last) & (waited_s < np.maximum(table.think_s[rows], ON_OFFER_S))
            if keep.any():
                how = np.where(waited_s[keep] < ON_OFFER_S, ON_OFFER, RETURNING)
                yield table.batch(opened_s + waited_s[keep], rows[keep], 2 * numbers[keep] + 1, prefixes[keep], how)

    def _later_turns_rps(self, table: ConversationTable, at_s: float) -> float:
        """It follows from the rate at which conversations started earlier, which before the period had no swings."""
        before_rps = self.demand.base.rate_rps[0] * self.share / table.mean_turns
        turn_s = max(table.ages_s.mean() / table.turns_left[table.later_rows].mean(), 1.0)
        times_s = (at_s - table.ages_s + [[0], [turn_s]]).clip(None, at_s)
        started = np.interp(times_s, self.path.edges_s, self.path.requests) + before_rps * times_s.clip(None, 0)
        return float(np.diff(started, axis=0).sum() / np.diff(times_s, axis=0).sum() * (table.mean_turns - 1))

    def _structured_trace(
        self, trace: StructuredTrace, start_s: float, end_s: float, opened_s: float
    ) -> Iterator[RequestBatch]:
        scale = self.demand.traffic.trace_scale * self.share
        for stretch_s in self._by_period(start_s, end_s, opened_s):
            period = int(stretch_s[2] // self.stride_s)
            shift_s = period * self.stride_s if period else 0.0
            seed = (self.demand.seed, _STREAM, self.replication, period, self.workload)
            from_s, until_s, first_s = (at_s - shift_s for at_s in stretch_s)
            for batch in trace.between(from_s, until_s, first_s, scale, seed):
                assert batch.structure is not None
                batch.structure["logged_s"] += shift_s
                batch.structure["trace_copy"] += period * math.ceil(scale)
                yield batch._replace(arrival_s=batch.arrival_s + shift_s)

    def _by_period(self, start_s: float, end_s: float, opened_s: float) -> Iterator[tuple[float, float, float]]:
        """The same three times within each repeat of the period, which opens afresh."""
        for period in range(int(start_s // self.stride_s), int(end_s // self.stride_s) + 1):
            shift_s = period * self.stride_s if period else 0.0
            from_s, until_s = max(start_s, shift_s), min(end_s, shift_s + self.demand.period_s)
            if from_s < until_s:
                yield from_s, until_s, max(opened_s, shift_s)

    @property
    def _prefixes(self) -> int:
        count = self.demand.traffic.prefixes.count if self.demand.traffic.prefixes else 1
        return math.ceil(count * self.share) if self.by_prefix else count

    def _rng(self, stream: int, *place: int) -> np.random.Generator:
        own = [self.workload] if self.workload else []
        return np.random.default_rng([self.demand.seed, stream, self.replication, *place, *own])

    def _blocks(self, start_s: float, end_s: float) -> Iterator[tuple[int, np.random.Generator, Floats, slice]]:
        """Each block that has a tick in the stretch: its number, its generator, all its ticks and those within."""
        start, end = self._ticks_at(start_s), self._ticks_at(end_s)
        for block in range(int(start // BLOCK), math.ceil(end / BLOCK)):
            rng = self._rng(_STREAM, block)
            ticks = block * BLOCK + self._ticks(rng, block)
            first, last = np.searchsorted(ticks, [start, end])
            if first < last:
                yield block, rng, ticks, slice(first, last)

    def _ticks(self, rng: np.random.Generator, block: int) -> Floats:
        """Arrivals within a block, from its start."""
        if self.demand.trace:
            span = min(BLOCK, self.path.requests[-1] - block * BLOCK)
            return np.sort(rng.random(max(round(span), int(block == 0)))) * span
        cv = round(self.demand.bursts.cv * math.sqrt(self.share), 2)
        if cv == 0:
            return np.arange(0.5, BLOCK, dtype=float)
        gaps = _gap_quantiles(cv)
        # The block starts inside a gap, more likely a long one.
        ticks = np.array([rng.random() * rng.gamma(1 / cv**2 + 1, cv**2)])
        while ticks[-1] < BLOCK:
            drawn = gaps.take(rng.integers(len(gaps), size=int(BLOCK - ticks[-1] + 3 * cv * math.sqrt(BLOCK)) + 1))
            drawn[0] += ticks[-1]
            ticks = np.concatenate((ticks, np.cumsum(drawn)))
        return ticks[: np.searchsorted(ticks, BLOCK)]

    def _ticks_at(self, time_s: float) -> float:
        periods, within_s = divmod(time_s, self.stride_s)
        return float(periods * self.path.requests[-1] + np.interp(within_s, self.path.edges_s, self.path.requests))

    def _seconds(self, ticks: Floats) -> Floats:
        if ticks[-1] < self.path.requests[-1]:
            near = slice(*np.searchsorted(self.path.requests, ticks[[0, -1]], side="right") + np.array([-1, 1]))
            return np.interp(ticks, self.path.requests[near], self.path.edges_s[near])
        periods, within = np.divmod(ticks, self.path.requests[-1])
        return np.asarray(periods * self.stride_s + np.interp(within, self.path.requests, self.path.edges_s))


def poisson(rate_rps: float, count: int, lengths: LengthMix, seed: int) -> RequestBatch:
    """Steady traffic. One seed gives the same requests at every rate, only closer together."""
    rng = np.random.default_rng([seed, _STREAM])
    ticks = np.cumsum(rng.standard_exponential(count))
    picks = np.resize(rng.permutation(len(lengths.input_tokens)), count)
    picked, arrival_s = lengths.where(picks), ticks * (count / ticks[-1] / rate_rps)
    return RequestBatch(arrival_s, picked.input_tokens, picked.output_tokens, structure=picked.structure)


@lru_cache(maxsize=128)
def _gap_quantiles(cv: float) -> Floats:
    """The mean of each equally likely slice of a gamma distribution with mean 1: a look-up is faster than a draw."""
    shape = 1 / cv**2
    cuts = gammaincinv(shape, np.arange(_GAP_QUANTILES + 1) / _GAP_QUANTILES)
    return np.asarray(np.diff(gammainc(shape + 1, cuts)) * _GAP_QUANTILES)
