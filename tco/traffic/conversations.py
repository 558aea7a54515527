"""Generated traffic with structure, as a table of equally likely conversations. A lone request is one of one turn."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tco.arrays import Floats, Ints, Tokens
from tco.scenario.traffic import MAX_TOKENS, Conversations, LengthSpread, Prefixes
from tco.traffic.batch import FRESH, RequestBatch, Structure, no_structure, ranges
from tco.traffic.lengths import PAIRS, LengthMix, length_table, quantile_table

_MOST_ROWS, _FEWEST_CONVERSATIONS = 400_000, 512
_TYPICAL_TPOT_S = 0.025
_LONE_REQUESTS = Conversations(turns=1, think_s=0, new_input_tokens=1)


@dataclass(frozen=True, eq=False)
class ConversationTable:
    """A row for each turn."""

    first_rows: Ints
    """Of each conversation."""
    turns_left: Ints
    """Counting this one."""
    input_tokens: Tokens
    output_tokens: Tokens
    think_s: Floats
    history_tokens: Tokens
    """The turn before, with its reply. 0 for a first turn."""
    prefix_tokens: int

    @property
    def mean_turns(self) -> float:
        return len(self.input_tokens) / len(self.first_rows)

    @cached_property
    def later_rows(self) -> Ints:
        return np.flatnonzero(self.history_tokens)

    @cached_property
    def ages_s(self) -> Floats:
        """Quantiles of the time from a conversation's start to a later turn, with replies at a typical speed."""
        so_far_s = np.cumsum(self.think_s + np.roll(self.output_tokens, 1) * _TYPICAL_TPOT_S)
        ages_s = so_far_s - so_far_s[self.first_rows].repeat(self.turns_left[self.first_rows])
        return np.asarray(np.quantile(ages_s[self.later_rows], (np.arange(1024) + 0.5) / 1024))

    @cached_property
    def lengths(self) -> LengthMix:
        """Of all turns, with all that could be cached taken to be, and as if there were one prefix."""
        structure = no_structure(len(self.input_tokens))
        structure["prefix"] = 0 if self.prefix_tokens else -1
        structure["cached_tokens"] = np.maximum(self.history_tokens, self.prefix_tokens).clip(0, self.input_tokens - 1)
        return LengthMix(self.input_tokens, self.output_tokens, structure).thinned(PAIRS)

    def batch(self, start_s: Floats, rows: Ints, numbers: Ints, prefixes: Ints, resumed: Ints | int) -> RequestBatch:
        """Conversations with these starts, numbers and prefixes, each from one of `rows` to its end."""
        turns = self.turns_left[rows]
        openings = no_structure(len(rows))
        openings["conversation"], openings["resumed"] = numbers, resumed
        openings["prefix"] = prefixes if self.prefix_tokens else -1
        structure: Structure = openings.repeat(turns)
        every_row = ranges(rows, turns)
        structure["think_s"] = self.think_s.take(every_row)
        structure["is_later"] = self.history_tokens.take(every_row) > 0
        if np.any(resumed != FRESH):
            structure["history_tokens"][np.cumsum(turns) - turns] = self.history_tokens[rows]
        lengths = self.input_tokens.take(every_row), self.output_tokens.take(every_row)
        return RequestBatch(start_s.repeat(turns), *lengths, structure=structure)


@lru_cache(maxsize=8)
def conversation_table(
    input_tokens: float | LengthSpread,
    output_tokens: float | LengthSpread,
    prefixes: Prefixes | None,
    conversations: Conversations | None,
) -> ConversationTable:
    """Every figure is drawn independently of the others, from evenly spaced quantiles."""
    spec, rng = conversations or _LONE_REQUESTS, np.random.default_rng(0)

    def drawn(table: Floats | Tokens, count: int) -> np.ndarray:
        return rng.permutation(table[((np.arange(count) + 0.5) * len(table) / count).astype(int)])

    count = int(np.clip(_MOST_ROWS / length_table(spec.turns).mean(), _FEWEST_CONVERSATIONS, PAIRS))
    turns = drawn(length_table(spec.turns), count).astype(np.int64)
    first_rows, rows = np.cumsum(turns) - turns, int(turns.sum())
    replies = drawn(length_table(output_tokens), rows)
    added = drawn(length_table(spec.new_input_tokens), rows).astype(np.int64)
    first_prompts = quantile_table(prefixes.rest_of(input_tokens) if prefixes else input_tokens)
    added[first_rows] = np.rint(drawn(first_prompts + (prefixes.tokens if prefixes else 0), count)).clip(1, MAX_TOKENS)
    contexts = np.cumsum(added + replies)
    contexts -= np.append(0, contexts)[first_rows].repeat(turns)
    is_first = np.isin(np.arange(rows), first_rows)
    history = np.where(is_first, 0, contexts - replies - added)

    kept = is_first | (contexts <= (spec.max_context or MAX_TOKENS))
    turns = np.add.reduceat(kept.astype(np.int64), first_rows)
    return ConversationTable(
        first_rows=np.cumsum(turns) - turns,
        turns_left=np.cumsum(turns).repeat(turns) - np.arange(turns.sum()),
        input_tokens=(contexts - replies)[kept].astype(np.int32),
        output_tokens=replies[kept],
        think_s=drawn(quantile_table(spec.think_s), rows)[kept],
        history_tokens=history[kept].astype(np.int32),
        prefix_tokens=prefixes.tokens if prefixes else 0,
    )
