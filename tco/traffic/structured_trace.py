"""Replaying a trace that says which prompts begin alike, or which requests are turns of one conversation.

Such a trace cannot be scaled by drawing its requests at random, which would repeat whole prompts. It is scaled by
copies that share nothing, and by whole conversations for the fraction that is left.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tco.arrays import Floats, Ints
from tco.traffic.batch import RequestBatch, Structure, in_order, no_structure, ranges
from tco.traffic.lengths import LengthMix
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.trace import Trace
from tco.traffic.trace_rate import TRACE_GROUP

_ROWS_PER_BATCH = 65_536
_COMMON_SHARE = 0.05
"""A prefix that more of the requests share is common to all, as a system prompt is. It does not make them a family."""


def path_tokens(tree: PrefixTree) -> Ints:
    """From the root to the end of each node."""
    tokens = np.append(tree.tokens.astype(np.int64), 0)
    for ancestor in _ancestors(tree):
        tokens = tokens + tokens[ancestor]
    return tokens[:-1]


def longest_path(tree: PrefixTree) -> int:
    """No fewer nodes than it has."""
    return int(2 ** sum(1 for _ in _ancestors(tree)))


def _ancestors(tree: PrefixTree) -> Iterator[Ints]:
    """Each node's parent, then its ancestor 2, 4, 8... above. A last place, -1, stands above the roots."""
    ancestor = np.append(tree.parent.astype(np.int64), -1)
    while (ancestor >= 0).any():
        yield ancestor
        ancestor = ancestor[ancestor]


def _over_subtrees(tree: PrefixTree, combine: np.ufunc, by_request: Ints, nothing: int) -> Ints:
    values = np.full(len(tree.parent) + 1, nothing)
    combine.at(values, tree.leaf, by_request)
    for ancestor in _ancestors(tree):
        combine.at(values, ancestor, values.copy())
    return values[:-1]


@dataclass(frozen=True, eq=False)
class StructuredTrace:
    trace: Trace
    period_s: float

    @cached_property
    def lengths(self) -> LengthMix:
        """With all that an unlimited cache would hit taken to be cached."""
        trace, structure = self.trace, no_structure(len(self.trace.arrival_s))
        if tree := trace.prefixes:
            first_user = _over_subtrees(tree, np.minimum, np.arange(len(tree.leaf)), len(tree.leaf))
            is_top = (first_user < len(tree.leaf)) & (first_user != np.append(first_user, -1)[tree.parent])
            structure["prefix"] = tree.leaf
            structure["prefix"][first_user[is_top]] = tree.parent[is_top]
            hit_tokens = np.append(path_tokens(tree), 0)[structure["prefix"]]
        else:
            before = self._turn_before
            with_reply = trace.input_tokens[before] + trace.output_tokens[before]
            hit_tokens = np.where(with_reply <= trace.input_tokens, with_reply, trace.input_tokens[before])
            hit_tokens *= before >= 0
        structure["cached_tokens"] = np.minimum(hit_tokens, trace.input_tokens - 1)
        return LengthMix(trace.input_tokens, trace.output_tokens, structure)

    def between(
        self, start_s: float, end_s: float, opened_s: float, scale: float, seed: tuple[int, ...]
    ) -> Iterator[RequestBatch]:
        """Within one period. Conversations that began before `opened_s` go on from there with their history cached."""
        whole, family = self._from(opened_s)
        rng, copies = np.random.default_rng(seed), math.ceil(scale)
        spread_s = min(self.period_s * TRACE_GROUP / len(self.trace.arrival_s), self.period_s / 10) * (copies > 1)
        offsets_s, squeeze = rng.random(copies) * spread_s, 1 - spread_s / self.period_s
        in_last_copy = self._families_within(scale - (copies - 1), rng)[family]
        starts_s = whole.arrival_s * squeeze

        def rows_at(time_s: float) -> Ints:
            return np.searchsorted(starts_s, time_s - offsets_s)

        pieces = math.ceil((rows_at(end_s) - rows_at(start_s)).sum() / _ROWS_PER_BATCH)
        edges_s = np.linspace(start_s, end_s, pieces + 1)
        for first, last in zip(map(rows_at, edges_s[:-1]), map(rows_at, edges_s[1:]), strict=True):
            rows, copy = ranges(first, last - first), np.arange(copies).repeat(last - first)
            kept = (copy < copies - 1) | in_last_copy[rows]
            part, copy = whole.part(rows[kept]), copy[kept]
            structure: Structure = part.structure  # type: ignore[assignment]
            structure["trace_copy"] = copy
            structure["logged_s"] = structure["logged_s"] * squeeze + offsets_s[copy]
            structure["conversation"] += copy * len(self.trace.arrival_s) * (structure["conversation"] >= 0)
            if len(copy):
                yield in_order(part._replace(arrival_s=part.arrival_s * squeeze + offsets_s[copy]))

    @lru_cache(maxsize=2)  # noqa: B019
    def _from(self, opened_s: float) -> tuple[RequestBatch, Ints]:
        """The requests from then on, with each conversation's together, and their families."""
        trace, structure = self.trace, no_structure(len(self.trace.arrival_s))
        structure["logged_s"] = trace.arrival_s
        if trace.prefixes:
            structure["prefix"] = trace.prefixes.leaf
        rows = np.arange(np.searchsorted(trace.arrival_s, opened_s), len(trace.arrival_s))
        opening = rows
        if trace.conversation is not None and len(rows):
            structure["conversation"] = trace.conversation
            structure["think_s"] = 0 if trace.think_s is None else np.nan_to_num(trace.think_s).clip(0)
            _, firsts, which = np.unique(trace.conversation[rows], return_index=True, return_inverse=True)
            resumed = rows[firsts][self._turn_before[rows[firsts]] >= 0]
            structure["history_tokens"][resumed] = self.lengths.cached_tokens[resumed]
            order = np.argsort(firsts[which], kind="stable")
            rows, opening = rows[order], rows[firsts][which][order]
        arrival_s: Floats = trace.arrival_s[opening]
        batch = RequestBatch(arrival_s, trace.input_tokens[rows], trace.output_tokens[rows], structure=structure[rows])
        return batch, self._family[rows]

    @cached_property
    def _turn_before(self) -> Ints:
        """Each request's, or -1."""
        before = np.full(len(self.trace.arrival_s), -1)
        if (conversation := self.trace.conversation) is not None:
            order = np.argsort(conversation, kind="stable")
            follows = np.diff(conversation[order]) == 0
            before[order[1:][follows]] = order[:-1][follows]
        return before

    @cached_property
    def _family(self) -> Ints:
        """Requests that must stay together for their hits to survive, numbered from 0."""
        tree = self.trace.prefixes
        if tree is None or self.trace.conversation is not None:
            return np.unique(np.asarray(self.trace.conversation), return_inverse=True)[1]
        is_common = _over_subtrees(tree, np.add, np.ones(len(tree.leaf), int), 0) > _COMMON_SHARE * len(tree.leaf)
        top = np.where(np.append(is_common, True)[tree.parent], np.arange(len(tree.parent)), tree.parent)
        while (top != top[top]).any():
            top = top[top]
        alone = len(top) + np.arange(len(tree.leaf))
        return np.unique(np.where(is_common[tree.leaf], alone, top[tree.leaf]), return_inverse=True)[1]

    def _families_within(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """For each family, whether it is among some that hold this share of the requests. At least one is."""
        sizes = np.bincount(self._family)
        order = rng.permutation(len(sizes))
        middles = np.cumsum(sizes[order]) - sizes[order] / 2
        return np.isin(np.arange(len(sizes)), order[: max(int(np.searchsorted(middles, share * sizes.sum())), 1)])
