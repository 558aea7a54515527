"""The limits that no point ran into: what to take them for, and how far out that could be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tco.calibration.evidence import Level
from tco.calibration.limits import USUAL_BATCH_SLOTS, held_tokens, revealed
from tco.calibration.setup import Setup
from tco.calibration.shape import Limits
from tco.sim.model import ReplicaModel

UNSEEN_BATCH_SLOTS = 1.5
"""How far beyond the most that were seen in use a replica's batch slots are extended, when no point filled it."""
UNSEEN_CACHE = 2.0
"""A KV cache of unknown size holds at least this many times the most seen in it, or this part of the spare memory."""


@dataclass(frozen=True, kw_only=True)
class Room:
    limits: Limits
    """The likeliest."""
    batch_slots: tuple[int, int]
    """The fewest and the most that the points allow."""
    least_cache_tokens: int
    held_tokens: int
    """The most that the KV cache was seen to hold."""
    cache_is_known: bool
    slots_may_be_memory: bool
    """`max_batch` is not stated, so more short requests might fit than long ones did."""
    memory_may_be_slots: bool
    """The cache was inferred at one pair of lengths, so as many long requests might fit as short ones did."""

    def cramped(self, model: ReplicaModel, longest_tokens: int) -> ReplicaModel:
        cache_tokens = min(max(self.least_cache_tokens, longest_tokens), model.kv_cache_tokens or math.inf)
        return replace(model, max_batch=self.batch_slots[0], kv_cache_tokens=int(cache_tokens))

    def roomy(self, model: ReplicaModel, mean_tokens: float) -> ReplicaModel:
        fewest, most = self.batch_slots
        would_fit = min(int(self.held_tokens / mean_tokens), 4 * most) if self.slots_may_be_memory else 0
        cache_tokens = model.kv_cache_tokens
        if cache_tokens and self.memory_may_be_slots:
            cache_tokens = max(cache_tokens, round(fewest * mean_tokens))
        return replace(model, max_batch=max(most, would_fit), kv_cache_tokens=cache_tokens)


def room_of(levels: Sequence[Level], setup: Setup, found: Limits, has_one_pair_of_lengths: bool) -> Room:
    held = round(max(held_tokens(level, found.max_batch) for level in levels))
    fewest = likeliest = most = found.max_batch
    if not setup.max_batch and "max_batch" not in revealed(levels, setup, found):
        is_open = all(level.load.pattern == "open" for level in levels)
        if found.kv_cache_tokens or is_open:
            fewest = min(math.ceil(max(level.batch for level in levels)), fewest)
        if not any(level.is_flood or level.is_overloaded for level in levels):
            if setup.is_roomy:
                likeliest = max(likeliest, min(math.ceil(UNSEEN_BATCH_SLOTS * likeliest), USUAL_BATCH_SLOTS))
            # A sweep of clients tends to end near the limit. Rates that kept up, as in production, say nothing of it.
            most = max(math.ceil(UNSEEN_BATCH_SLOTS * likeliest), USUAL_BATCH_SLOTS * is_open)
    memory_tokens = setup.memory_tokens if (setup.memory_tokens or 0) >= held else None
    least_tokens = max(memory_tokens / UNSEEN_CACHE, held) if memory_tokens else UNSEEN_CACHE * held
    return Room(
        limits=found._replace(max_batch=likeliest, kv_cache_tokens=found.kv_cache_tokens or memory_tokens),
        batch_slots=(fewest, most),
        least_cache_tokens=found.kv_cache_tokens or round(least_tokens),
        held_tokens=held,
        cache_is_known=found.kv_cache_tokens is not None,
        slots_may_be_memory=setup.max_batch is None,
        memory_may_be_slots=has_one_pair_of_lengths and found.kv_cache_tokens != setup.kv_cache_tokens,
    )
