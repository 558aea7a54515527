"""Which of a trace's prompts begin alike: a tree whose nodes are runs of tokens."""

from array import array
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from tco.arrays import Ints, Tokens

BlockRun = tuple[Hashable, int]
"""Blocks whose ids count up from the first: that id, and how many there are."""


@dataclass(frozen=True, eq=False)
class PrefixTree:
    """Request `i`'s prompt is the nodes from a root down to `leaf[i]`. A root's parent is -1, and a parent precedes."""

    parent: Tokens
    tokens: Tokens
    leaf: Tokens


class BlockPaths:
    """Gathers prompts given as block ids. It keeps one entry for each run of ids that was not seen before."""

    def __init__(self) -> None:
        self._runs: dict[tuple[int, int, Hashable], int] = {}
        self._run_before, self._blocks_before = array("q"), array("q")

    def add(self, prompt: Iterable[BlockRun], scope: Hashable = None) -> tuple[int, int]:
        """The prompt's last run and its number of blocks. Ids in different scopes have nothing in common."""
        run, blocks = -1, 0
        for first, count in prompt:
            before = run
            run = self._runs.setdefault((before, blocks, first if blocks else (scope, first)), len(self._runs))
            if run == len(self._run_before):
                self._run_before.append(before)
                self._blocks_before.append(blocks)
            blocks += count
        return run, blocks

    def tree(self, last_runs: Ints, blocks: Ints, input_tokens: Tokens, block_tokens: int) -> PrefixTree:
        """A run is cut wherever a prompt ends or leaves it. Tokens past a prompt's last block are its own."""
        count, run_before = len(last_runs), np.array(self._run_before)
        starts = np.array(self._blocks_before) * block_tokens
        ends = np.minimum(blocks * block_tokens, input_tokens)
        # The place before all runs, (-1, 0), sorts first and becomes the node -1.
        runs, depths = np.concatenate(([-1], last_runs, run_before)), np.concatenate(([0], ends, starts))
        cuts, node_of = np.unique((runs + 1) << 32 | depths, return_inverse=True)
        runs, depths = (cuts[1:] >> 32) - 1, cuts[1:] & 0xFFFFFFFF
        leaf, node_before_run = node_of[1 : count + 1] - 1, node_of[count + 1 :] - 1
        opens_run = np.diff(runs, prepend=-1) != 0
        parent = np.where(opens_run, node_before_run[runs], np.arange(len(runs)) - 1)
        has_tail = ends < input_tokens
        parent, depths = np.append(parent, leaf[has_tail]), np.append(depths, input_tokens[has_tail])
        leaf[has_tail] = len(runs) + np.arange(has_tail.sum())
        return _compressed(parent, depths, leaf)


def _compressed(parent: Ints, depths: Ints, leaf: Ints) -> PrefixTree:
    """Keeps the nodes where prompts end or part."""
    is_kept = np.bincount(parent + 1, minlength=len(parent) + 1)[1:] > 1
    is_kept[leaf] = True
    is_kept, depths = np.append(is_kept, True), np.append(depths, 0)  # Index -1 stands above the roots.
    while (passed := ~is_kept[parent]).any():
        parent = np.where(passed, parent[parent], parent)
    kept = np.flatnonzero(is_kept[:-1])
    number = np.append(np.cumsum(is_kept[:-1]) - 1, -1).astype(np.int32)
    return PrefixTree(number[parent[kept]], (depths[kept] - depths[parent[kept]]).astype(np.int32), number[leaf])
