"""Many replicas behind a router.

Without prefix caches the router needs only the replicas' numbers of requests. A replica is then brought up to date only
when it is given a request or might have finished one. With them, it is looked at whenever its run ends.
"""

from tco.sim.kernel.client import fail_attempt, stop_deadline
from tco.sim.kernel.count import count_busy_time, count_replica, count_reply
from tco.sim.kernel.heaps import alarm_s, alarm_set, queue_pop, queue_push, tree_set
from tco.sim.kernel.jit import at, called, inlined, prefetch
from tco.sim.kernel.policies import pick_replica, spread_reply
from tco.sim.kernel.prefix_cache import Cache
from tco.sim.kernel.records import MAX_SLOTS, NONE
from tco.sim.kernel.replica import cancel, earliest_finish_s, enqueue, has_finished, may_run_out, retire, run_steps
from tco.sim.kernel.state import CLOSED, IN_LOBBY, LEAST_LOADED, REJECTED, REPLICA_BITS, TIMED_OUT, State
from tco.sim.kernel.step import decode_step_s


@inlined
def advance(state: State, cache: Cache | None, number: int, now_s: float) -> None:
    """Bring one replica up to date."""
    replica, ends, lanes = state.replicas[at(number)], state.ends[at(number)], state.lanes[at(number)]
    while replica.end_s <= now_s:
        count_busy_time(state, replica, replica.end_s)
        while has_finished(replica, ends):
            slot = retire(replica, ends, state.requests, cache)
            request = state.requests[at(slot)]
            workload = state.workloads[at(request.workload)]
            change_load(state, number, -1)
            request.replica = NONE
            if replica.end_s + request.delay_s + workload.overhead_s <= request.sent_s + workload.timeout_s:
                stop_deadline(state, slot)
                count_reply(state, cache, slot, replica.end_s)
        run_steps(state.costs, replica, ends, lanes, state.requests, cache)


@inlined
def must_wake(state: State, number: int, now_s: float) -> bool:
    """For rare events, which leave it to the main loop to bring a replica up to date first."""
    end_s: float = state.replicas[at(number)].end_s
    if end_s <= now_s:
        alarm_set(state.alarms, number, end_s)
    return end_s <= now_s


@inlined
def wake(state: State, cache: Cache | None, now_s: float) -> None:
    """Look at the replica whose alarm is first."""
    number = state.alarms[1].owner
    advance(state, cache, number, now_s)
    replica, ends = state.replicas[at(number)], state.ends[at(number)]
    next_s = replica.end_s if cache is not None else earliest_finish_s(state.costs, replica, ends)
    alarm_set(state.alarms, number, next_s)
    prefetch(state.requests, ends[0] & (MAX_SLOTS - 1))


@inlined
def change_load(state: State, number: int, by: int) -> None:
    control, replica = state.control[0], state.replicas[at(number)]
    replica.in_flight += by
    control.on_replicas += by
    control.on_open_replicas += by * replica.accepting
    tree_set(state.load_tree, number, replica.in_flight << REPLICA_BITS | number if replica.accepting else CLOSED)


@inlined
def would_reject(state: State, tokens: int, is_capped: bool) -> bool:
    if tokens > state.rules.max_request_tokens:
        return True
    if state.load_tree[1] == CLOSED:
        return not state.rules.holds_requests
    return bool(is_capped and state.load_tree[1] >> REPLICA_BITS >= state.rules.max_in_flight)


@inlined
def route(state: State, cache: Cache | None, slot: int, now_s: float) -> None:
    request, is_capped = state.requests[at(slot)], True
    if cache is not None:  # a conversation stays with the pool that took its first turn
        is_capped = not (state.rules.spills and cache.turns[at(slot)].is_later)
    if would_reject(state, request.input_tokens + request.output_tokens, is_capped):
        fail_attempt(state, cache, slot, REJECTED, now_s)
    elif state.load_tree[1] == CLOSED:
        request.replica = IN_LOBBY
        state.control[0].in_lobbies += 1
        queue_push(state.workloads[at(request.workload)], state.requests, slot)
    else:
        number = state.load_tree[1] & ((1 << REPLICA_BITS) - 1)
        if state.rules.routing != LEAST_LOADED:
            picked = pick_replica(state.rules.routing, state.control[0], state.replicas, cache, slot, number)
            number = picked if state.replicas[at(picked)].in_flight < state.rules.max_in_flight else number
        if cache is None:
            advance(state, cache, number, now_s)
        _send(state, cache, slot, number, now_s)


@inlined
def _send(state: State, cache: Cache | None, slot: int, number: int, now_s: float) -> None:
    request, replica = state.requests[at(slot)], state.replicas[at(number)]
    request.replica, request.reply_steps = number, request.output_tokens
    if state.workloads[at(request.workload)].spreads_replies and (replica.prefills or replica.head != NONE):
        request.reply_steps = spread_reply(request, state.rules.max_request_tokens)
    count_replica(state, request)
    change_load(state, number, 1)
    enqueue(state.costs, replica, state.lanes[at(number)], state.requests, slot, now_s)
    soonest_s = replica.end_s
    if cache is None and not may_run_out(state.costs, replica):
        soonest_s += (request.reply_steps - 1) * decode_step_s(state.costs, 1, 0)
    if soonest_s < alarm_s(state.alarms, (len(state.alarms) >> 1) + number):
        alarm_set(state.alarms, number, soonest_s)


@called
def time_out(state: State, cache: Cache | None, now_s: float) -> None:
    slot = state.control[0].expiring
    number, workload = state.requests[at(slot)].replica, state.requests[at(slot)].workload
    if number == IN_LOBBY:
        leave_lobby(state, workload)
    elif number != NONE:  # otherwise the server has finished, and the reply comes too late
        if must_wake(state, number, now_s):
            return
        replica = state.replicas[at(number)]
        cancel(replica, state.ends[at(number)], state.lanes[at(number)], state.requests, cache, slot, now_s)
        change_load(state, number, -1)
        alarm_set(state.alarms, number, replica.end_s)
    fail_attempt(state, cache, slot, TIMED_OUT, now_s)


@inlined
def first_lobby(state: State) -> int:
    """The workload of the highest priority that has a request in its lobby."""
    first = NONE
    for number in range(len(state.workloads)):
        is_sooner = first == NONE or state.lanes[0, number].priority < state.lanes[0, first].priority
        if state.workloads[number].head != NONE and is_sooner:
            first = number
    return first


@inlined
def leave_lobby(state: State, workload: int) -> int:
    state.control[0].in_lobbies -= 1
    return queue_pop(state.workloads[at(workload)], state.requests)
