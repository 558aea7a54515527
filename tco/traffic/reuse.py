"""How much of a trace's prompts repeats earlier ones: its hit rate by cache size, and its conversations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats, Ints
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.trace import Trace

MOST_REQUESTS = 200_000
"""A longer trace is judged by its start."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Reuse:
    requests: int
    prompt_tokens: int
    run_tokens: Floats
    newer_tokens: Floats
    """For each run of tokens that a prompt repeats: its length, and the tokens that LRU would keep before it."""
    previous: Ints
    """For each request, the turn before it in its conversation, or -1."""
    prefix_tokens: float
    prefix_count: int
    """The mean start that a conversation shares with others, and how many of that length would fill the same room."""

    def hit_share(self, cache_tokens: float) -> float:
        """Of one cache that sees every request, drops the least recently used first, and a tail before its head."""
        return float(np.clip(cache_tokens - self.newer_tokens, 0, self.run_tokens).sum() / self.prompt_tokens)

    @property
    def enough_tokens(self) -> float:
        """The smallest cache that loses no hit."""
        return float((self.newer_tokens + self.run_tokens).max(initial=0))


def reuse_in(trace: Trace) -> Reuse:
    """Conversations are those that the log names. Failing that, a prompt that repeats the whole of one follows it."""
    trace = trace.take(slice(MOST_REQUESTS))
    previous = np.full(len(trace.arrival_s), -1) if trace.conversation is None else _previous_turns(trace.conversation)
    tree = trace.prefixes or _conversation_tree(trace, previous)
    runs = list(_repeated_runs(tree))
    requests, earlier, run_tokens, newer_tokens = np.array(runs, np.int64).reshape(-1, 4).T
    if trace.conversation is None:
        previous = _inferred_turns(trace, requests, earlier, run_tokens)
    prefix_tokens, prefix_count = _shared_starts(tree, previous)
    return Reuse(
        requests=len(previous),
        prompt_tokens=int(trace.input_tokens.sum(dtype=np.int64)),
        run_tokens=run_tokens.astype(float),
        newer_tokens=newer_tokens.astype(float),
        previous=previous,
        prefix_tokens=prefix_tokens,
        prefix_count=prefix_count,
    )


def _previous_turns(conversation: "np.ndarray") -> Ints:
    order = np.argsort(conversation, kind="stable")
    previous = np.full(len(order), -1)
    previous[order[1:]] = np.where(np.diff(conversation[order]) == 0, order[:-1], -1)
    return previous


def _conversation_tree(trace: Trace, previous: Ints) -> PrefixTree:
    """Two nodes a request, its new tokens and its reply. The next turn repeats the reply if it has room for it."""
    prompts, replies, has_previous = trace.input_tokens, trace.output_tokens, previous >= 0
    repeats_reply = has_previous & (prompts >= prompts[previous] + replies[previous])
    new_tokens = prompts - has_previous * prompts[previous] - repeats_reply * replies[previous]
    prompt_nodes = 2 * np.arange(len(prompts), dtype=np.int32)
    above = np.where(has_previous, 2 * previous + repeats_reply, -1)
    parent, tokens = np.column_stack((above, prompt_nodes)).ravel(), np.column_stack((new_tokens, replies)).ravel()
    return PrefixTree(parent.astype(np.int32), tokens.astype(np.int32), prompt_nodes + 1)


def _repeated_runs(tree: PrefixTree) -> Iterator[tuple[int, int, int, int]]:
    """A request, an earlier one that was the last to use a run of its prompt, the run's tokens, and those newer.

    A prompt's runs come from its end to its start. Since LRU is a stack, one pass serves every size of cache.
    """
    parent, tokens = tree.parent.tolist(), tree.tokens.tolist()
    last_use, held = [-1] * len(parent), _TokensByLastUse(len(tree.leaf))
    for request, node in enumerate(tree.leaf.tolist()):
        by_last_use: dict[int, int] = {}
        while node >= 0:
            by_last_use[last_use[node]] = by_last_use.get(last_use[node], 0) + tokens[node]
            last_use[node], node = request, parent[node]
        new_tokens = by_last_use.pop(-1, 0)
        for earlier, run_tokens in by_last_use.items():
            yield request, earlier, run_tokens, held.after(earlier)
        for earlier, run_tokens in by_last_use.items():
            held.add(earlier, -run_tokens)
        held.add(request, new_tokens + sum(by_last_use.values()))


class _TokensByLastUse:
    """A Fenwick tree over the requests, summed from the newest."""

    def __init__(self, requests: int) -> None:
        self._sums = [0] * (requests + 1)

    def add(self, request: int, tokens: int) -> None:
        at = request + 1
        while at > 0:
            self._sums[at] += tokens
            at -= at & -at

    def after(self, request: int) -> int:
        at, total = request + 2, 0
        while at < len(self._sums):
            total += self._sums[at]
            at += at & -at
        return total


def _inferred_turns(trace: Trace, requests: Ints, earlier: Ints, run_tokens: Ints) -> Ints:
    """A turn repeats the last one's prompt, but for its partial block, and is longer by at least the reply.

    A prompt that is little more than a common prefix would pass that test too, so the shared part must end in tokens
    that only the earlier conversation has used.
    """
    count, block_tokens = len(trace.arrival_s), trace.block_tokens or 1
    shared = np.bincount(requests, run_tokens, count).astype(int).tolist()
    prompts, previous = trace.input_tokens.tolist(), np.full(count, -1)
    common_tokens = [0] * count
    followed = set()
    deepest = np.flatnonzero(np.diff(requests, prepend=-1))
    for request, before in zip(requests[deepest].tolist(), earlier[deepest].tolist(), strict=True):
        repeats_it = prompts[request] > prompts[before] and shared[request] > prompts[before] - block_tokens - 1
        if repeats_it and before not in followed and shared[request] > common_tokens[before]:
            previous[request], common_tokens[request] = before, common_tokens[before]
            followed.add(before)
        else:
            common_tokens[request] = shared[request]
    return previous


def _shared_starts(tree: PrefixTree, previous: Ints) -> tuple[float, int]:
    """From the first turns alone: the nodes that two or more of them pass."""
    openings = np.bincount(tree.leaf[previous < 0], minlength=len(tree.parent) + 1).tolist()
    for node, parent in reversed(list(enumerate(tree.parent.tolist()))):
        openings[parent] += openings[node]
    passing = np.array(openings[:-1])
    common = np.where(passing > 1, tree.tokens, 0).astype(float)
    mean_tokens = float(common @ passing / np.sum(previous < 0))
    return mean_tokens, max(round(common.sum() / mean_tokens), 1) if mean_tokens else 0
