"""Turns that wait for the turn before them.

A conversation arrives whole and takes a slot for each turn. A turn is sent when the one before it has ended, well or
not, and its think time has passed, but not before its logged time if it has one.
"""

import numpy as np

from tco.sim.kernel.jit import Record, at, called, inlined
from tco.sim.kernel.prefix_cache import DEAD, Cache, forget
from tco.sim.kernel.records import NEVER, NONE
from tco.sim.kernel.state import Offered, State
from tco.traffic.batch import FRESH, ON_OFFER

DUE = np.dtype([("at_s", "f8"), ("order", "i8"), ("slot", "i8")], align=True)


@inlined
def take_slot(state: State, offered: Offered, index: int) -> int:
    control = state.control[0]
    slot: int = control.free
    request = state.requests[at(slot)]
    control.free, control.free_slots = request.next, control.free_slots - 1
    request.input_tokens, request.output_tokens = offered.input_tokens[at(index)], offered.output_tokens[at(index)]
    request.workload = workload_of(offered, index)
    request.cached_tokens = int(request.input_tokens * state.workloads[at(request.workload)].cached_prompt_share)
    if len(offered.structure) > 0 and state.rules.keeps_prefixes:
        request.cached_tokens = max(request.cached_tokens, offered.structure[at(index)].cached_tokens)
    return slot


@inlined
def free_slot(state: State, slot: int) -> None:
    control, request = state.control[0], state.requests[at(slot)]
    request.replica = request.serial = NONE
    request.next, control.free, control.free_slots = control.free, slot, control.free_slots + 1


@inlined
def workload_of(offered: Offered, index: int) -> int:
    return int(offered.workload[at(index)]) if len(offered.workload) > 0 else 0


@inlined
def conversation_end(offered: Offered, first: int) -> int:
    """The index after its last turn."""
    end, rows = first + 1, offered.structure
    if len(rows) > 0 and rows[at(first)].conversation != NONE:
        while (
            end < len(rows)
            and rows[at(end)].conversation == rows[at(first)].conversation
            and workload_of(offered, end) == workload_of(offered, first)
        ):
            end += 1
    return end


@inlined
def is_surplus(state: State, offered: Offered, first: int) -> bool:
    """A run opens with more conversations under way than it needs, offered at the rate at which later turns should
    come. One is taken whenever later turns have fallen behind that, so their number suits the fleet's speed."""
    if len(offered.structure) == 0:
        return False
    row, workload = offered.structure[at(first)], state.workloads[at(workload_of(offered, first))]
    if row.resumed == FRESH:
        workload.owed_turns -= row.is_later  # as when its first turns went to another pool
        return False
    if row.history_tokens == 0:  # its turn under way went to another pool
        return True
    if row.resumed == ON_OFFER and workload.owed_turns < 0:
        workload.owed_turns += 1
        return True
    return False


@called
def open_conversation(state: State, cache: Cache, offered: Offered, first: int, end: int, now_s: float) -> None:
    ledger, before = cache.ledger[0], NONE
    for index in range(first, end):
        slot = take_slot(state, offered, index)
        request, turn = state.requests[at(slot)], cache.turns[at(slot)]
        turn.order, turn.key = ledger.turns_seen, DEAD - 1 - ledger.turns_seen
        ledger.turns_seen += 1
        turn.prefix, turn.next_turn, turn.is_later, turn.logged_s = NONE, NONE, before != NONE, np.nan
        turn.history_tokens = 0
        if len(offered.structure) > 0:
            _describe(turn, offered.structure[at(index)], state.workloads[at(request.workload)].first_run)
        if before == NONE:
            _push(cache, turn.logged_s if turn.logged_s > now_s else now_s, slot)
        else:
            earlier = cache.turns[at(before)]
            earlier.next_turn = slot
            if earlier.prefix == turn.prefix and request.input_tokens >= state.requests[at(before)].input_tokens:
                turn.key = earlier.key
        before = slot


@called
def end_turn(state: State, cache: Cache, slot: int, end_s: float) -> None:
    """After the period's end only a trace's turns are still sent, so that all of its requests are accounted for."""
    turn, period_end_s = cache.turns[at(slot)], state.rules.end_s
    following = turn.next_turn
    if following != NONE:
        after = cache.turns[at(following)]
        due_s = after.logged_s if after.logged_s > end_s + after.think_s else end_s + after.think_s
        if due_s < period_end_s or after.logged_s < period_end_s:
            _push(cache, due_s, following)
            if after.key == turn.key:
                return
        else:
            while following != NONE:
                free_slot(state, following)
                following = cache.turns[at(following)].next_turn
    forget(cache, turn.key)


@inlined
def next_turn_s(cache: Cache | None) -> float:
    if cache is not None and cache.ledger[0].turns_due > 0:
        return float(cache.due[0].at_s)
    return NEVER


@inlined
def take_turn(state: State, cache: Cache) -> int:
    """The turn that is due first."""
    ledger, due = cache.ledger[0], cache.due
    slot: int = due[0].slot
    ledger.turns_due -= 1
    last, place, child = due[at(ledger.turns_due)], 0, 1
    while child < ledger.turns_due:
        child += _is_before(due[at(child + 1)], due[at(child)])
        if not _is_before(due[at(child)], last):
            break
        due[at(place)] = due[at(child)]
        place, child = child, 2 * child + 1
    due[at(place)] = last
    state.workloads[at(state.requests[at(slot)].workload)].owed_turns -= cache.turns[at(slot)].is_later
    return slot


@inlined
def _describe(turn: Record, row: Record, first_run: int) -> None:
    turn.prefix = NONE if row.prefix == NONE else first_run + row.prefix
    turn.namespace, turn.think_s, turn.logged_s = np.int64(row.trace_copy) << 32, row.think_s, row.logged_s
    turn.history_tokens = row.history_tokens


@inlined
def _push(cache: Cache, at_s: float, slot: int) -> None:
    ledger, due, order = cache.ledger[0], cache.due, cache.turns[at(slot)].order
    place = ledger.turns_due
    ledger.turns_due += 1
    while place > 0 and (at_s, order) < (due[at((place - 1) >> 1)].at_s, due[at((place - 1) >> 1)].order):
        due[at(place)] = due[at((place - 1) >> 1)]
        place = (place - 1) >> 1
    due[at(place)].at_s, due[at(place)].order, due[at(place)].slot = at_s, order, slot


@inlined
def _is_before(one: Record, other: Record) -> bool:
    return bool((one.at_s < other.at_s) | ((one.at_s == other.at_s) & (one.order < other.order)))
