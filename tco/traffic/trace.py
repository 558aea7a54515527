"""A log of real requests."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tco.arrays import Flags, Floats, Ints, Tokens
from tco.finding import Finding
from tco.traffic.prefix_tree import PrefixTree

_COLUMNS = ("arrival_s", "input_tokens", "output_tokens", "cached_tokens", "conversation", "think_s")


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Requests in order of arrival, in seconds from the log's start. Both lengths are at least 1."""

    arrival_s: Floats
    input_tokens: Tokens
    output_tokens: Tokens
    format: str = "csv"
    notices: tuple[Finding, ...] = ()
    cached_tokens: Tokens | None = None
    """The part of each prompt that the logged service found cached."""
    conversation: Tokens | None = None
    """Numbered from 0. Within a conversation, each prompt is longer than the one before."""
    think_s: Floats | None = None
    """The logged wait after the reply before. NaN for a first turn, and where it is not known."""
    prefixes: PrefixTree | None = None
    """From the log's hash_ids, in blocks of `block_tokens`."""
    block_tokens: int | None = None

    @property
    def span_s(self) -> float:
        """Up to the last arrival and one mean gap more, so that the rate is not overstated. One instant is 1 s."""
        first_s, last_s = float(self.arrival_s[0]), float(self.arrival_s[-1])
        return last_s + (max((last_s - first_s) / (len(self.arrival_s) - 1), 1e-3) if last_s > first_s else 1.0)

    @property
    def has_structure(self) -> bool:
        return self.prefixes is not None or self.conversation is not None

    @property
    def cached_share(self) -> float | None:
        if self.cached_tokens is None:
            return None
        return float(self.cached_tokens.sum(dtype=np.int64) / self.input_tokens.sum(dtype=np.int64))

    def take(self, rows: slice | Ints | Flags) -> "Trace":
        """Some of the requests, with all that is known of them."""
        columns = {name: column[rows] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        return replace(
            self, **columns, prefixes=self.prefixes and replace(self.prefixes, leaf=self.prefixes.leaf[rows])
        )

    def without_structure(self) -> "Trace":
        return replace(self, conversation=None, think_s=None, prefixes=None, block_tokens=None)

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256()
        tree = vars(self.prefixes).values() if self.prefixes else ()
        for column in (*(getattr(self, name) for name in _COLUMNS), *tree):
            content.update(b"-" if column is None else column.tobytes())
        return content.hexdigest()

    def __repr__(self) -> str:
        return f"Trace({len(self.arrival_s)} requests, {self.digest})"
