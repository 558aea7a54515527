"""How much a replica holds at once: its batch slots, its KV cache and its token budget.

What the curve states is taken as given. The rest is searched for among the values that the points suggest: where a
queue formed while the batch stopped growing, that batch is a limit.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from tco.calibration.evidence import Level
from tco.calibration.setup import Setup
from tco.calibration.shape import Limits
from tco.sim.model import DEFAULT_TOKEN_BUDGET

USUAL_BATCH_SLOTS = 256
"""vLLM's default."""
MOST_BATCH_SLOTS = 16_384
MOST_BUDGET = 131_072
SMALLEST_CACHE_TOKENS = 16_384
"""A limit below this is taken for a number of batch slots: a cache so small would refuse ordinary requests."""
SMALLEST_MEMORY_SHARE = 0.25
"""The same, as a share of what the memory could hold, where that is known."""
WORTH = 4.0
"""By how much a limit must lower the misfit to be accepted: two standard deviations."""
_FLAT = 0.97
_ALIKE = 0.85
"""Lengths or batches within this ratio count as the same."""
_JUMP = 1.5
_QUEUED = 1.08
"""Requests in flight over requests being decoded, above which some may have been kept out."""


def widest(levels: Sequence[Level], setup: Setup) -> Limits:
    """Limits that no point reached: room for the most that was measured, and no more."""
    batch_slots = setup.max_batch or _flattened_at(levels) or min(max(map(_most_in_flight, levels)), MOST_BATCH_SLOTS)
    return Limits(
        batch_slots, setup.kv_cache_tokens, setup.token_budget or _budget(levels, batch_slots, setup.usual_token_budget)
    )


def best_limits(levels: Sequence[Level], setup: Setup, start: Limits, misfit: Callable[[Limits], float]) -> Limits:
    free = widest(levels, setup)
    tried: dict[Limits, float] = {}

    def best_of(choices: Iterable[Limits]) -> Limits:
        tried.update({each: misfit(each) + unlikeliness(each, free) for each in choices if each not in tried})
        return min(tried, key=tried.__getitem__)

    def with_cache(limits: Limits, size: int | None) -> Limits:
        """A server that ran out of memory had batch slots to spare, which shorter requests would use."""
        if setup.max_batch or limits.max_batch < free.max_batch:
            return limits._replace(kv_cache_tokens=size)
        spare = max(free.max_batch, min(4 * free.max_batch, USUAL_BATCH_SLOTS)) if size else free.max_batch
        return limits._replace(kv_cache_tokens=size, max_batch=spare)

    best = best_of([free, start])
    batch_slots, caches = _batch_sizes(levels, setup, free.max_batch), _caches(levels, setup)
    budgets = {setup.token_budget or _budget(levels, free.max_batch, DEFAULT_TOKEN_BUDGET), free.token_budget}
    for _ in range(2):
        best = best_of(best._replace(token_budget=size) for size in sorted(budgets))
        alone = free._replace(token_budget=best.token_budget)
        best = best_of(each._replace(max_batch=size) for size in batch_slots for each in (best, alone))
        best = best_of(with_cache(each, size) for size in caches for each in (best, alone))
    return best


def roomier(limits: Limits, free: Limits) -> list[Limits]:
    """The next numbers of batch slots up. Little's law misses those that requests hold while they are prefilled."""
    batch_slots = limits.max_batch
    sizes = {math.ceil(batch_slots * 1.02), math.ceil(batch_slots * 1.15), 1 << batch_slots.bit_length()}
    return [
        limits._replace(max_batch=size) for size in sorted(sizes) if size <= min(1.5 * batch_slots + 1, free.max_batch)
    ]


def revealed(levels: Sequence[Level], setup: Setup, limits: Limits) -> tuple[str, ...]:
    """The limits that were not stated, and that some point ran into."""
    seen = {
        "max_batch": limits.max_batch < min(max(map(_most_in_flight, levels)), MOST_BATCH_SLOTS),
        "kv_cache_tokens": limits.kv_cache_tokens is not None,
        "token_budget": limits.token_budget != setup.usual_token_budget,
    }
    return tuple(name for name, is_seen in seen.items() if is_seen and getattr(setup, name) is None)


def _flattened_at(levels: Sequence[Level]) -> int | None:
    """Where throughput stops growing, for a closed-loop sweep that gives no better sign of the batch."""
    sweeps: dict[tuple[float, float], list[Level]] = defaultdict(list)
    for level in levels:
        if not level.hides_waiting:
            return None
        if level.load.pattern == "closed":
            sweeps[round(math.log2(level.load.input_tokens)), round(math.log2(level.load.output_tokens))].append(level)
    flat = []
    for sweep in sweeps.values():
        peak_rps = max(level.rate_rps for level in sweep)
        flat.append(min(level.load.clients or 1 for level in sweep if level.rate_rps >= _FLAT * peak_rps))
    return max(flat) if flat and max(flat) < max(level.load.clients or 0 for level in levels) else None


def held_tokens(level: Level, batch_slots: float = math.inf) -> float:
    """The room that its batch took in the KV cache."""
    return min(level.batch, batch_slots) * (level.load.input_tokens + level.load.output_tokens)


def _batch_sizes(levels: Sequence[Level], setup: Setup, most: int) -> list[int]:
    """No fewer than the largest batch that was seen."""
    if setup.max_batch or not _hit_a_wall(levels):
        return []
    largest = max(level.batch for level in levels if level.measured_step_s)
    sizes = {round(largest * times) for times in (0.97, 1, 1.03, 1.08, 1.2, 1.5, 2)}
    sizes |= {2 ** math.ceil(math.log2(largest / 1.05))}
    return sorted({min(size, most) for size in (*sizes, most)})


def _caches(levels: Sequence[Level], setup: Setup) -> list[int | None]:
    most_tokens = max(map(held_tokens, levels))
    smallest_tokens = (setup.memory_tokens or 0) * SMALLEST_MEMORY_SHARE or SMALLEST_CACHE_TOKENS
    if setup.kv_cache_tokens or most_tokens < smallest_tokens or not _hit_a_wall(levels):
        return []
    return [None, *(round(most_tokens * times) for times in (0.97, 1.0, 1.03, 1.07, 1.15, 1.3, 1.6, 2))]


def unlikeliness(limits: Limits, free: Limits) -> float:
    """A number of batch slots that is a power of two looks like a setting, and is likelier than a cache."""
    is_round = limits.max_batch.bit_count() == 1
    batch_slots = (limits.max_batch < free.max_batch) * (0.5 if is_round else 1.25)
    return WORTH * (batch_slots + (limits.kv_cache_tokens != free.kv_cache_tokens))


def _has_queue(level: Level) -> bool:
    if level.load.pattern == "static" or level.measured_step_s is None:
        return False
    if level.hides_waiting:
        return False
    return level.is_overloaded or _waiting(level) > _QUEUED - 1


def _waiting(level: Level) -> float:
    """Requests in flight that are not being decoded, for each that is."""
    in_flight = level.load.clients if level.load.pattern == "closed" else level.rate_rps * (level.e2e_s or 0)
    return (in_flight or 0) / level.batch - 1


def _hit_a_wall(levels: Sequence[Level]) -> bool:
    """A batch stopped growing and its queue jumped. A wait that grows with the batch is prefill or a busy front end."""

    def shows_it(level: Level) -> bool:
        alike = [each for each in levels if _ALIKE < held_tokens(each, 1) / held_tokens(level, 1) < 1 / _ALIKE]
        if any(level.batch < _ALIKE * each.batch for each in alike):
            return False
        usual = max((_waiting(each) for each in alike if each.batch < _ALIKE * level.batch), default=0.0)
        return _waiting(level) > _JUMP * usual

    return any(level.is_overloaded or shows_it(level) for level in levels if _has_queue(level))


def _most_in_flight(level: Level) -> int:
    load = level.load
    if load.pattern in ("closed", "static"):
        return load.clients or 1
    if load.pattern == "all_at_once":  # the batch is full only for a part of the run
        return min(math.ceil(level.batch * (2 if level.measured_step_s else 1)), load.clients or load.requests or 1)
    swing = 2 * max(load.arrival_cv, 0.4) * math.sqrt(level.batch)
    return min(math.ceil(1.05 * level.batch + swing), load.clients or MOST_BATCH_SLOTS)


def _budget(levels: Sequence[Level], batch_slots: int, usual: int) -> int:
    """The usual budget, doubled until it can feed the batches that were measured."""
    loads = [level.load for level in levels]
    if all(load.output_tokens == 1 for load in loads):
        needed = batch_slots * max(load.input_tokens for load in loads)
    else:
        served = [level for level in levels if level.load.pattern != "static" and level.batch > 2]
        needed = max(
            (1.1 * each.batch * each.load.prefill_tokens / each.load.output_tokens for each in served), default=1
        )
    return min(usual << max(math.ceil(math.log2(needed / usual)), 0), MOST_BUDGET)
