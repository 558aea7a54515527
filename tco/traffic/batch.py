"""Requests in order of arrival, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tco.arrays import Flags, Floats, Ints, Tokens

FRESH, ON_OFFER, RETURNING = range(3)
"""A conversation starts within the run, or else it is under way as the run opens. Of those, the simulator takes as many
on offer as keep later turns coming at their rate, and all that return from a long pause."""

STRUCTURE = np.dtype(
    [
        ("conversation", "i8"),  # the same for neighbouring rows that are its turns, or -1
        ("think_s", "f8"),  # after the turn before
        ("logged_s", "f8"),  # it is not sent before this; NaN for a generated request
        ("prefix", "i4"),  # the last of its shared runs in the demand's prefix tree, or -1
        ("trace_copy", "i4"),  # the copies of a scaled trace share nothing
        ("cached_tokens", "i4"),  # taken to be cached, whatever the cache holds
        ("history_tokens", "i4"),  # of a conversation under way, which were computed before the run
        ("resumed", "i2"),
        ("is_later", "?"),  # a generated turn that is not its conversation's first
    ],
    align=True,
)
Structure = NDArray[Any]


def no_structure(count: int) -> Structure:
    rows = np.zeros(count, STRUCTURE)
    rows["conversation"] = rows["prefix"] = -1
    rows["logged_s"] = np.nan
    return rows


class RequestBatch(NamedTuple):
    """A row for each request. A conversation's turns are neighbours, and all have its start as their `arrival_s`."""

    arrival_s: Floats
    input_tokens: Tokens
    output_tokens: Tokens
    workload: Tokens | None = None
    """Each one's place among the pool's workloads; None for the first."""
    structure: Structure | None = None

    def part(self, keep: Flags | Ints | slice) -> "RequestBatch":
        return RequestBatch._make(None if column is None else column[keep] for column in self)

    def billable(self) -> "RequestBatch":
        """For counting whole conversations as they start, which leaves out those that were under way before."""
        return self if self.structure is None else self.part(self.structure["resumed"] == FRESH)


def joined(batches: Sequence[RequestBatch]) -> RequestBatch:
    """End to end."""
    workload = structure = None
    if any(each.workload is not None for each in batches):
        workload = np.concatenate(
            [np.zeros_like(each.input_tokens) if each.workload is None else each.workload for each in batches]
        )
    if any(each.structure is not None for each in batches):
        structure = np.concatenate(
            [no_structure(len(each.arrival_s)) if each.structure is None else each.structure for each in batches]
        )
    return RequestBatch(
        np.concatenate([each.arrival_s for each in batches]),
        np.concatenate([each.input_tokens for each in batches]),
        np.concatenate([each.output_tokens for each in batches]),
        workload,
        structure,
    )


def in_order(batch: RequestBatch) -> RequestBatch:
    order = np.argsort(batch.arrival_s, kind="stable")
    return RequestBatch._make(None if column is None else column.take(order) for column in batch)


def merged(streams: Iterable[Iterable[RequestBatch]]) -> Iterator[RequestBatch]:
    """Several streams as one, in order of time."""
    sources = [(batch for batch in stream if len(batch.arrival_s)) for stream in streams]
    ahead = {number: batch for number, source in enumerate(sources) if (batch := next(source, None))}
    while len(ahead) > 1:
        until_s, parts = min(batch.arrival_s[-1] for batch in ahead.values()), []
        for number, batch in list(ahead.items()):
            cut = int(np.searchsorted(batch.arrival_s, until_s, side="right"))
            parts.append(batch.part(slice(cut)))
            if rest := batch.part(slice(cut, None)) if cut < len(batch.arrival_s) else next(sources[number], None):
                ahead[number] = rest
            else:
                del ahead[number]
        yield in_order(joined(parts))
    for number, batch in ahead.items():
        yield batch
        yield from sources[number]


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`counts` numbers from each of `starts`, end to end."""
    return np.asarray(np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum()))
