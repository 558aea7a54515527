"""The ways in from Python: let time pass, change which replicas serve, and tend the caches."""

import math

from tco.arrays import Ints
from tco.sim.kernel.client import fail_attempt, start_attempt, take_retry
from tco.sim.kernel.conversations import (
    conversation_end,
    is_surplus,
    next_turn_s,
    open_conversation,
    take_slot,
    take_turn,
    workload_of,
)
from tco.sim.kernel.count import count_arrival, count_busy_time, count_outcome
from tco.sim.kernel.heaps import alarm_s, alarm_set
from tco.sim.kernel.jit import at, called, entry, inlined
from tco.sim.kernel.prefix_cache import DEAD, Cache, chain, evict
from tco.sim.kernel.records import NEVER, NONE
from tco.sim.kernel.replica import drop_all
from tco.sim.kernel.router import (
    change_load,
    first_lobby,
    leave_lobby,
    must_wake,
    route,
    time_out,
    wake,
    would_reject,
)
from tco.sim.kernel.state import CLOSED, LOST, Offered, State
from tco.sim.kernel.step import UNLIMITED

DONE, NEEDS_SLOTS, NEEDS_ENTRIES, LOG_IS_FULL = range(4)


@entry
def move_requests(
    state: State, cache: Cache | None, offered: Offered, jobs: Offered, index: int, now_s: float, until_s: float
) -> tuple[int, float, int]:
    """Run from `now_s` to `until_s`, taking arrivals from `index` on. Gives the next index, the time reached, and why
    it stopped: it allocates nothing, so it stops early when an array must grow.

    At one instant, replies come first, then requests leaving a lobby, the end of the tally's bin, timeouts, retries,
    turns, arrivals and the requests of jobs.
    """
    control = state.control[0]
    while True:
        if cache is not None and len(cache.entries) - cache.ledger[0].used < cache.spare_entries:
            return index, now_s, NEEDS_ENTRIES
        opens_lobby = control.in_lobbies > 0 and state.load_tree[1] != CLOSED
        job = _job_with_room(state) if state.rules.has_jobs else NONE
        arrival_s = offered.arrival_s[at(index)] if index < len(offered.arrival_s) else NEVER
        new_s = min(arrival_s, next_turn_s(cache))
        next_s = min(new_s, control.next_retry_s, control.next_deadline_s, control.edge_s, until_s)
        next_s = now_s if opens_lobby or job != NONE else next_s
        if alarm_s(state.alarms, 1) <= next_s:
            if cache is not None or state.rules.has_jobs:
                now_s = next_s = max(alarm_s(state.alarms, 1), now_s)
            wake(state, cache, next_s)
            continue
        now_s = next_s
        if opens_lobby:
            slot = leave_lobby(state, first_lobby(state))
        elif now_s == control.edge_s:
            _close_bin(state, now_s)
            continue
        elif now_s == control.next_deadline_s:
            time_out(state, cache, now_s)
            continue
        else:
            if now_s == control.next_retry_s:
                slot = take_retry(control, state.retry_queues, state.requests, state.rows)
            elif now_s < new_s and job == NONE:
                return index, now_s, DONE
            elif state.rules.streams_log and control.arrivals - control.first_logged == len(state.log):
                return index, now_s, LOG_IS_FULL
            elif now_s < new_s:
                if control.free_slots <= 1 and not control.full:
                    return index, now_s, NEEDS_SLOTS
                slot = _take_from_job(state, cache, jobs, job, now_s)
            else:
                slot, following = _arrive(state, cache, offered, index, now_s)
                if slot == NONE and following == index:
                    return index, now_s, NEEDS_SLOTS
                index = following
            if slot == NONE:
                continue
            start_attempt(state, slot, now_s)
        route(state, cache, slot, now_s)


@entry
def switch_replicas(
    state: State, cache: Cache | None, numbers: Ints, accepting: bool, lost_slots: Ints, now_s: float
) -> None:
    """Open replicas to new requests or close them. With `lost_slots`, all that they hold, they crash too.

    Before a crash they must have been closed, and `move_requests` must have brought them up to date.
    """
    control, crashes = state.control[0], len(lost_slots) > 0
    for number in numbers:
        replica = state.replicas[number]
        change = int(accepting) - int(replica.accepting)
        control.open_replicas += change
        control.on_open_replicas += change * replica.in_flight
        replica.accepting = accepting
        must_wake(state, number, now_s)
        if crashes:
            if replica.end_s < NEVER:
                count_busy_time(state, replica, now_s)
            drop_all(replica, state.ends[number], state.lanes[number], state.requests, cache)
            alarm_set(state.alarms, number, NEVER)
            if cache is not None:
                evict(cache, number, 2 * UNLIMITED)
        change_load(state, number, -replica.in_flight if crashes else 0)
    for slot in lost_slots:
        fail_attempt(state, cache, slot, LOST, now_s)


@entry
def empty_caches(cache: Cache, numbers: Ints) -> None:
    for number in numbers:
        evict(cache, number, 2 * UNLIMITED)


@entry
def fill_buckets(cache: Cache) -> None:
    """After the table has grown."""
    for found in range(len(cache.entries)):
        if cache.entries[found].key != DEAD:
            chain(cache, found)


@inlined
def _arrive(state: State, cache: Cache | None, offered: Offered, index: int, now_s: float) -> tuple[int, int]:
    """The slot of a request to send now, or NONE, and the next index. With neither, more slots are needed."""
    control, end = state.control[0], index + 1
    if cache is not None:
        if next_turn_s(cache) == now_s:
            slot = take_turn(state, cache)
            is_overdue = now_s >= state.rules.end_s and cache.turns[at(slot)].is_later
            count_arrival(state, state.requests[at(slot)], state.rules.last_row if is_overdue else control.row, now_s)
            return slot, index
        end = conversation_end(offered, index)
    is_backlog = control.free_slots <= end - index  # the last slot is kept for counting those that get none
    if is_backlog and not control.full:
        return NONE, index
    if cache is not None and is_surplus(state, offered, index):
        return NONE, end
    tokens = offered.input_tokens[at(index)] + offered.output_tokens[at(index)]
    if state.rules.spills and would_reject(state, tokens, True):
        for row in range(index, end):
            offered.spilled[row] = True
        state.workloads[at(workload_of(offered, index))].owed_turns -= end - index - 1
    elif is_backlog:
        _abandon(state, offered, index, now_s)
        return NONE, index + 1
    elif cache is not None:
        open_conversation(state, cache, offered, index, end, now_s)
    else:
        slot = take_slot(state, offered, index)
        count_arrival(state, state.requests[at(slot)], control.row, now_s)
        return slot, end
    return NONE, end


@inlined
def _job_with_room(state: State) -> int:
    """A job sends whenever it has fewer requests open than it may, and the pool would take one."""
    if not (would_reject(state, 0, True) or (state.control[0].full and state.control[0].free_slots <= 1)):
        for number in range(len(state.workloads)):
            workload = state.workloads[number]
            if workload.job_unsent > 0 and workload.open_requests < workload.job_in_flight:
                return number
    return NONE


@called
def _take_from_job(state: State, cache: Cache | None, jobs: Offered, number: int, now_s: float) -> int:
    """The slot to send, or NONE where it goes by way of the turns that are due."""
    workload = state.workloads[number]
    index = workload.job_first + workload.job_next % (workload.job_end - workload.job_first)
    workload.job_next += 1
    workload.job_unsent -= 1
    if cache is not None:
        open_conversation(state, cache, jobs, index, index + 1, now_s)
        return NONE
    slot = take_slot(state, jobs, index)
    count_arrival(state, state.requests[slot], state.control[0].row, now_s)
    return slot


@called
def _abandon(state: State, offered: Offered, index: int, now_s: float) -> None:
    slot = take_slot(state, offered, index)
    request = state.requests[slot]
    count_arrival(state, request, state.control[0].row, now_s)
    request.hit_tokens = NONE
    state.rows[request.row].abandoned += 1
    count_outcome(state, None, slot, LOST, math.nan, math.nan, now_s)


@called
def _close_bin(state: State, now_s: float) -> None:
    control, rules, is_early = state.control[0], state.rules, False
    for number in range(len(state.replicas)):
        is_early |= must_wake(state, number, now_s)
    if is_early:
        return
    for number in range(len(state.replicas)):
        if state.replicas[number].end_s < NEVER:
            count_busy_time(state, state.replicas[number], now_s)
    control.bin += 1
    if control.bin == len(state.edges_s):
        control.bin = 0
        control.period += 1
        for workload in range(len(state.workloads)):
            state.workloads[workload].owed_turns = 0
    if control.period == rules.periods:
        control.row, control.edge_s = len(state.busy_s) - 1, NEVER
    else:
        control.row = state.bin_rows[control.bin]
        control.edge_s = control.period * rules.period_s + state.edges_s[control.bin]
