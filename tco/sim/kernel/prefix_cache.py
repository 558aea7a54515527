"""Each replica's prefix cache: runs of tokens, in a tree, with the least recently used going first.

A request's tokens are a path of shared runs from the root, then a run of its own, which the next turn of its
conversation continues. A running request pins its path. When it leaves, its runs are shelved from its last to its
first, so a prefix's tail is evicted before its head, and the deepest run that is found gives the whole match.

The host's memory is a second cache with the same rules, to which everything is written as well.

Evictions are made when a request is admitted or leaves, not at every step: in between, the room in use only grows.
"""

from typing import NamedTuple

import numpy as np

from tco.arrays import Ints
from tco.sim.kernel.heaps import scramble
from tco.sim.kernel.jit import Record, Records, at, called, inlined
from tco.sim.kernel.records import NONE

DEAD = -1
"""The key of tokens that no request will ask for again. They take room until they are evicted."""

ENTRY = np.dtype(
    [
        ("key", "i8"),  # a shared run's number and copy or, below DEAD, a conversation
        ("tokens", "i8"),  # from the run's start
        ("shelf", "i4"),
        ("pins", "i4"),
        ("older", "i4"),
        ("newer", "i4"),
        ("chain", "i4"),  # the next in its bucket, or in the list of free entries
    ],
    align=True,
)

SHELF = np.dtype([("tokens", "i8"), ("oldest", "i4"), ("newest", "i4"), ("has_evicted", "?")], align=True)
"""One tier of one replica: its entries that are not pinned."""

RUN = np.dtype([("parent", "i4"), ("start", "i4"), ("end", "i4")], align=True)
"""A shared run, and the positions in a prompt that it covers."""

TURN = np.dtype(
    [
        ("key", "i8"),  # of its own run
        ("namespace", "i8"),  # added to a shared run's number: the copies of a scaled trace share nothing
        ("order", "i8"),
        ("think_s", "f8"),
        ("logged_s", "f8"),
        ("prefix", "i4"),  # its last shared run
        ("next_turn", "i4"),
        ("history_tokens", "i4"),  # computed before the run began
        ("is_later", "?"),
    ],
    align=True,
)

LEDGER = np.dtype([("used", "i8"), ("turns_seen", "i8"), ("turns_due", "i8"), ("free", "i4")], align=True)


class Cache(NamedTuple):
    """All that traffic with structure needs. Without it the kernel is given None, and compiles none of this."""

    tiers: int
    """0 for a server that keeps no prefixes, 2 with the host's memory."""
    rooms: tuple[int, int]
    load_s_per_token: float
    spare_entries: int
    """As many as one step of one replica can need."""
    ledger: Records
    runs: Records
    turns: Records
    """One for each request slot."""
    due: Records
    """A heap of the turns that wait to be sent."""
    entries: Records
    buckets: Ints
    """Entries by key alone, so that one chain gives every replica that holds a run."""
    shelves: Records
    """Two for each replica."""


@inlined
def pinned_tokens(cache: Cache, replica: Record, slot: int) -> int:
    """Of the request's prompt, which running requests already hold."""
    turn = cache.turns[at(slot)]
    run = turn.prefix if cache.tiers > 0 else NONE
    while run != NONE:
        found = _find(cache, turn.namespace + run, 2 * replica.number)
        if found != NONE and cache.entries[at(found)].pins > 0:
            return int(cache.runs[at(run)].end)
        run = cache.runs[at(run)].parent
    return 0


@called
def pin(cache: Cache, replica: Record, slot: int, tier: int) -> int:
    """Take the request's runs off the shelf, or make them. Gives how many of its tokens were there."""
    turn, shelf = cache.turns[at(slot)], 2 * replica.number + tier
    # What was computed before the run is older than all else, so it is gone once anything has been evicted.
    matched, run = turn.history_tokens * (not cache.shelves[at(shelf)].has_evicted), turn.prefix
    own = _find(cache, turn.key, shelf)
    if own != NONE:
        matched = max(matched, _shared_tokens(cache, run) + cache.entries[at(own)].tokens)
        _take_from_among(cache, own)
        _free(cache, own)
    while run != NONE:
        span = cache.runs[at(run)]
        found = _find(cache, turn.namespace + run, shelf)
        if found == NONE:
            found = _new_entry(cache, turn.namespace + run, shelf)
        else:
            matched = max(matched, span.start + cache.entries[at(found)].tokens)
            if cache.entries[at(found)].pins == 0:
                _take_from_among(cache, found)
            elif tier == 0:
                replica.shared_tokens += span.end - span.start
        cache.entries[at(found)].pins += 1
        cache.entries[at(found)].tokens = span.end - span.start
        run = span.parent
    return int(matched)


@called
def unpin(cache: Cache, replica: Record, slot: int, tier: int, computed_tokens: int) -> None:
    """Shelve as much of the request as was computed."""
    turn, shelf = cache.turns[at(slot)], 2 * replica.number + tier
    run = turn.prefix
    if computed_tokens > _shared_tokens(cache, run):
        _shelve(cache, _new_entry(cache, turn.key, shelf), computed_tokens - _shared_tokens(cache, run))
    while run != NONE:
        span = cache.runs[at(run)]
        found = _find(cache, turn.namespace + run, shelf)
        cache.entries[at(found)].pins -= 1
        if cache.entries[at(found)].pins > 0:
            replica.shared_tokens -= (span.end - span.start) * (tier == 0)
        elif computed_tokens > span.start:
            _shelve(cache, found, min(computed_tokens, span.end) - span.start)
        else:
            _free(cache, found)
        run = span.parent


@called
def evict(cache: Cache, number: int, held_tokens: int) -> None:
    """Make room in each tier of a replica for what its running requests hold."""
    for tier in range(cache.tiers):
        shelf = cache.shelves[at(2 * number + tier)]
        shelf.has_evicted |= shelf.tokens + held_tokens > cache.rooms[tier]
        excess = min(shelf.tokens + held_tokens - cache.rooms[tier], shelf.tokens)
        while excess > 0:
            found = shelf.oldest
            entry = cache.entries[at(found)]
            if entry.tokens > excess:
                entry.tokens -= excess
                shelf.tokens -= excess
                break
            excess -= entry.tokens
            _unshelve(cache, found)
            _free(cache, found)


@called
def forget(cache: Cache, key: int) -> None:
    """A conversation is over."""
    found = first_with(cache, key)
    while found != NONE:
        entry = cache.entries[at(found)]
        following = entry.chain
        if entry.key == key:
            _unchain(cache, found)
            entry.key = DEAD
            _merge_if_dead(cache, found, entry.newer)
            _merge_if_dead(cache, entry.older, found)
        found = following


@called
def best_holder(cache: Cache, replicas: Records, slot: int) -> tuple[int, bool]:
    """The least loaded of the open replicas with the longest match, or NONE, and whether it is the only such."""
    turn = cache.turns[at(slot)]
    key, run = turn.key, turn.prefix
    best, best_tokens, is_alone = NONE, 0, True
    while True:
        found = first_with(cache, key)
        while found != NONE:
            entry = cache.entries[at(found)]
            number = entry.shelf >> 1
            if entry.key == key and replicas[at(number)].accepting:
                if entry.tokens > best_tokens:
                    best, best_tokens, is_alone = number, entry.tokens, True
                elif entry.tokens == best_tokens and number != best:
                    is_alone = False
                    if (replicas[at(number)].in_flight, number) < (replicas[at(best)].in_flight, best):
                        best = number
            found = entry.chain
        if best != NONE or run == NONE:
            return best, is_alone
        key, run = turn.namespace + run, cache.runs[at(run)].parent


@inlined
def first_with(cache: Cache, key: int) -> int:
    found: int = cache.buckets[_bucket(cache, key)]
    return found


@inlined
def chain(cache: Cache, found: int) -> None:
    entry = cache.entries[at(found)]
    bucket = _bucket(cache, entry.key)
    entry.chain, cache.buckets[bucket] = cache.buckets[bucket], found


@inlined
def _take_from_among(cache: Cache, found: int) -> None:
    _unshelve(cache, found)
    _merge_if_dead(cache, cache.entries[at(found)].older, cache.entries[at(found)].newer)


@called
def _merge_if_dead(cache: Cache, older: int, newer: int) -> None:
    """So that a vast cache needs no entry for each request that it has served."""
    if min(older, newer) != NONE and cache.entries[at(older)].key == DEAD and cache.entries[at(newer)].key == DEAD:
        cache.entries[at(older)].tokens += cache.entries[at(newer)].tokens
        cache.entries[at(newer)].tokens = 0
        _unshelve(cache, newer)
        _free(cache, newer)


@inlined
def _bucket(cache: Cache, key: int) -> np.uint64:
    return at(scramble(key) & (len(cache.buckets) - 1))


@inlined
def _shared_tokens(cache: Cache, run: int) -> int:
    return 0 if run == NONE else int(cache.runs[at(run)].end)


@inlined
def _find(cache: Cache, key: int, shelf: int) -> int:
    found = first_with(cache, key)
    while found != NONE and not (cache.entries[at(found)].key == key and cache.entries[at(found)].shelf == shelf):
        found = cache.entries[at(found)].chain
    return found


@inlined
def _new_entry(cache: Cache, key: int, shelf: int) -> int:
    ledger = cache.ledger[0]
    found: int = ledger.free
    entry = cache.entries[at(found)]
    ledger.free, ledger.used = entry.chain, ledger.used + 1
    entry.key, entry.shelf, entry.pins = key, shelf, 0
    chain(cache, found)
    return found


@inlined
def _free(cache: Cache, found: int) -> None:
    ledger, entry = cache.ledger[0], cache.entries[at(found)]
    if entry.key != DEAD:
        _unchain(cache, found)
    entry.key, entry.chain = DEAD, ledger.free
    ledger.free, ledger.used = found, ledger.used - 1


@inlined
def _unchain(cache: Cache, found: int) -> None:
    entry = cache.entries[at(found)]
    bucket = _bucket(cache, entry.key)
    before = cache.buckets[bucket]
    if before == found:
        cache.buckets[bucket] = entry.chain
    else:
        while cache.entries[at(before)].chain != found:
            before = cache.entries[at(before)].chain
        cache.entries[at(before)].chain = entry.chain


@inlined
def _shelve(cache: Cache, found: int, tokens: int) -> None:
    entry = cache.entries[at(found)]
    shelf = cache.shelves[at(entry.shelf)]
    entry.tokens, entry.older, entry.newer = tokens, shelf.newest, NONE
    if shelf.newest == NONE:
        shelf.oldest = found
    else:
        cache.entries[at(shelf.newest)].newer = found
    shelf.newest = found
    shelf.tokens += tokens


@inlined
def _unshelve(cache: Cache, found: int) -> None:
    entry = cache.entries[at(found)]
    shelf = cache.shelves[at(entry.shelf)]
    if entry.older == NONE:
        shelf.oldest = entry.newer
    else:
        cache.entries[at(entry.older)].newer = entry.newer
    if entry.newer == NONE:
        shelf.newest = entry.older
    else:
        cache.entries[at(entry.newer)].older = entry.older
    shelf.tokens -= entry.tokens
