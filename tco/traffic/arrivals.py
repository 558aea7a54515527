"""Requests, a block at a time.

Gamma gaps are drawn on a clock that ticks once for each expected request, then mapped to seconds through the rate
path. Each block has its own seed, so any stretch of the period can be drawn alone and holds the same requests that a
run of the whole period would see, for every candidate and every fleet size.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaincinv

from tco.arrays import Flags, Floats, Ints, Tokens
from tco.traffic.demand import Demand, RatePath
from tco.traffic.lengths import LengthMix
from tco.traffic.swings import rate_path
from tco.traffic.trace_rate import TRACE_GROUP

BLOCK = 16_384
_GAP_QUANTILES = 4096
_STREAM = 1


class RequestBatch(NamedTuple):
    arrival_s: Floats
    input_tokens: Tokens
    output_tokens: Tokens

    def part(self, keep: Flags | Ints | slice) -> "RequestBatch":
        return RequestBatch(self.arrival_s[keep], self.input_tokens[keep], self.output_tokens[keep])


@dataclass(frozen=True)
class Arrivals:
    """One replication of a demand.

    With a `share` under 1 it is what a part of a large fleet sees: that share of the requests, dealt out in turn. The
    period repeats every `stride_s`, with fresh requests each time.
    """

    demand: Demand
    replication: int
    share: float = 1.0
    stride_s: float = math.inf

    @cached_property
    def path(self) -> RatePath:
        whole = rate_path(self.demand, self.replication)
        return RatePath(whole.edges_s, whole.requests * self.share)

    def between(self, start_s: float, end_s: float) -> Iterator[RequestBatch]:
        trace = self.demand.trace
        if trace and self.demand.traffic.trace_scale * self.share == 1:
            first, last = np.searchsorted(trace.arrival_s, [start_s, end_s])
            whole = RequestBatch(trace.arrival_s, trace.input_tokens, trace.output_tokens)
            yield from (whole.part(slice(at, min(at + BLOCK, last))) for at in range(first, last, BLOCK))
            return
        start, end = self._ticks_at(start_s), self._ticks_at(end_s)
        for block in range(int(start // BLOCK), math.ceil(end / BLOCK)):
            rng = np.random.default_rng([self.demand.seed, _STREAM, self.replication, block])
            ticks = block * BLOCK + self._ticks(rng, block)
            keep = slice(*np.searchsorted(ticks, [start, end]))
            if trace:
                groups = ticks / self.path.requests[-1] * len(trace.arrival_s) // TRACE_GROUP
                sizes = np.minimum(TRACE_GROUP, len(trace.arrival_s) - groups * TRACE_GROUP)
                picks = (groups * TRACE_GROUP + rng.random(len(ticks)) * sizes).astype(int)[keep]
            else:
                picks = rng.integers(len(self.demand.lengths.input_tokens), size=len(ticks))[keep]
            pairs = trace or self.demand.lengths
            if len(picks):
                yield RequestBatch(
                    self._seconds(ticks[keep]), pairs.input_tokens.take(picks), pairs.output_tokens.take(picks)
                )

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
    return RequestBatch(
        ticks * (count / ticks[-1] / rate_rps), lengths.input_tokens[picks], lengths.output_tokens[picks]
    )


@lru_cache(maxsize=128)
def _gap_quantiles(cv: float) -> Floats:
    """The mean of each equally likely slice of a gamma distribution with mean 1: a look-up is faster than a draw."""
    shape = 1 / cv**2
    cuts = gammaincinv(shape, np.arange(_GAP_QUANTILES + 1) / _GAP_QUANTILES)
    return np.asarray(np.diff(gammainc(shape + 1, cuts)) * _GAP_QUANTILES)
