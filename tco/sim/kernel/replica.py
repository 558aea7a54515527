"""One continuous-batching server, scheduled as vLLM's V1 engine is.

A request is admitted when its prompt fits in the KV cache, and takes one more token of room at each step. When the room
runs out, the running request that is last in line is pre-empted, to be recomputed later. The line is by priority, then
by the time of sending; each workload waits in a lane of its own.

Decoding requests sit in a heap, `ends`, keyed by the step at which each ends. While nothing joins or leaves, steps
differ only by the growing context, so a whole run of them is summed at once. A run is applied as soon as it is planned
and wound back if something interrupts it. At `end_s` the owner calls `retire` while `has_finished`, then `run_steps`.
"""

import math

from tco.arrays import Ints
from tco.sim.kernel.heaps import heap_push, heap_remove, queue_pop, queue_push, queue_push_front, queue_remove
from tco.sim.kernel.jit import Record, Records, at, called, inlined
from tco.sim.kernel.prefix_cache import Cache, evict, pin, pinned_tokens, unpin
from tco.sim.kernel.records import MAX_SLOTS, NEVER, NONE, SLOT_BITS
from tco.sim.kernel.step import StepCosts, decode_step_s, mixed_step_s, reply_delay_s


@inlined
def enqueue(costs: StepCosts, replica: Record, lanes: Records, requests: Records, slot: int, now_s: float) -> None:
    """Add a request to its lane. An idle replica is left with an empty run that ends now."""
    request = requests[at(slot)]
    request.generated, request.hit_tokens = 0, NONE
    replica.promised_tokens += request.input_tokens + request.reply_steps
    queue_push(lanes[at(request.workload)], requests, slot)
    _find_head(replica, lanes, requests)
    if replica.end_s == NEVER:
        replica.start_s = replica.end_s = replica.counted_s = now_s
    elif replica.head == slot and replica.decoding < costs.max_batch:
        _stop_after_this_step(replica, now_s)


@inlined
def has_finished(replica: Record, ends: Ints) -> bool:
    """The last step ended a request that is still in the batch."""
    return bool(replica.decoding > 0 and ends[0] >> SLOT_BITS <= replica.steps)


@inlined
def retire(replica: Record, ends: Ints, requests: Records, cache: Cache | None) -> int:
    """Remove one finished request, and give its slot."""
    place = 0
    if cache is not None:  # the order in which they are shelved matters, so it is that of their arrival
        place = _first_finished(replica, ends, requests)
    slot: int = ends[at(place)] & (MAX_SLOTS - 1)
    request = requests[at(slot)]
    if cache is not None:
        tokens, next_turn = request.input_tokens + request.output_tokens, cache.turns[at(slot)].next_turn
        drops_reply = next_turn != NONE and requests[at(next_turn)].input_tokens < tokens
        _release(cache, replica, slot, request.input_tokens if drops_reply else tokens)
    _leave_batch(replica, ends, request, place, request.reply_steps)
    replica.promised_tokens -= request.input_tokens + request.reply_steps
    return slot


@inlined
def run_steps(
    costs: StepCosts, replica: Record, ends: Ints, lanes: Records, requests: Records, cache: Cache | None
) -> None:
    """Plan what follows `end_s`: one step that prefills, every step until a request ends or room does, or rest."""
    previous_step_s = replica.first_step_s + replica.growth_s * (replica.run_steps - 1)
    replica.start_s = replica.end_s
    admits = _held_tokens(replica) + replica.decoding <= costs.kv_cache_tokens
    if not admits:
        _preempt(costs.kv_cache_tokens, replica, ends, lanes, requests, cache)
    read_tokens = replica.context_tokens
    if cache is not None:
        read_tokens -= int(costs.shared_context_saving * replica.shared_tokens)
    replica.prefills = replica.prefilling != NONE or (
        admits and _head_fits(costs, replica, requests, cache, replica.decoding)
    )
    if replica.prefills:
        _run_prefill_step(costs, replica, ends, lanes, requests, cache, previous_step_s, admits, read_tokens)
    elif replica.decoding > 0:
        replica.batch = replica.decoding
        replica.first_step_s = decode_step_s(costs, replica.decoding, read_tokens)
        replica.growth_s = costs.context_s * replica.decoding
        replica.run_steps = 0
        steps = (ends[0] >> SLOT_BITS) - replica.steps if admits else 1
        if may_run_out(costs, replica):
            steps = min(steps, (costs.kv_cache_tokens - _held_tokens(replica)) // replica.decoding)
        _set_run_length(replica, steps)
    else:
        _rest(replica)


@inlined
def may_run_out(costs: StepCosts, replica: Record) -> bool:
    return bool(replica.promised_tokens > costs.kv_cache_tokens)


@inlined
def earliest_finish_s(costs: StepCosts, replica: Record, ends: Ints) -> float:
    """No request that the replica holds ends before this, unless one arrives for which the room may run out."""
    end_s: float = replica.end_s
    if replica.decoding > 0 and replica.head == NONE and replica.prefilling == NONE and not may_run_out(costs, replica):
        steps_left = (ends[0] >> SLOT_BITS) - replica.steps
        end_s += steps_left * decode_step_s(costs, replica.decoding, replica.context_tokens)
    return end_s


@called
def cancel(
    replica: Record, ends: Ints, lanes: Records, requests: Records, cache: Cache | None, slot: int, now_s: float
) -> None:
    """Drop a request. Its batch slot is free from the next step."""
    request = requests[at(slot)]
    _stop_after_this_step(replica, now_s)
    if not _take_out(replica, ends, requests, cache, slot):
        queue_remove(lanes[request.workload], requests, slot)
        _find_head(replica, lanes, requests)
    replica.promised_tokens -= request.input_tokens + request.reply_steps


@called
def drop_all(replica: Record, ends: Ints, lanes: Records, requests: Records, cache: Cache | None) -> None:
    while replica.decoding > 0 or replica.prefilling != NONE:
        slot = ends[0] & (MAX_SLOTS - 1) if replica.decoding > 0 else replica.prefilling
        _take_out(replica, ends, requests, cache, slot)
    for workload in range(len(lanes)):
        lanes[workload].head = NONE
    replica.head, replica.promised_tokens = NONE, 0
    _rest(replica)


@inlined
def _rest(replica: Record) -> None:
    replica.end_s = NEVER
    replica.first_step_s = replica.growth_s = 0.0
    replica.batch = replica.run_steps = 0
    replica.prefills = False


@inlined
def _held_tokens(replica: Record) -> int:
    return int(replica.context_tokens + replica.prefilling_tokens - replica.shared_tokens)


@inlined
def _place_in_line(lanes: Records, request: Record) -> tuple[int, float, int]:
    return lanes[at(request.workload)].priority, request.sent_s, request.serial


@inlined
def _find_head(replica: Record, lanes: Records, requests: Records) -> None:
    head = lanes[0].head
    for workload in range(1, len(lanes)):
        other = lanes[workload].head
        if other != NONE and (
            head == NONE or _place_in_line(lanes, requests[at(other)]) < _place_in_line(lanes, requests[at(head)])
        ):
            head = other
    replica.head = head


@inlined
def _head_fits(costs: StepCosts, replica: Record, requests: Records, cache: Cache | None, growth_tokens: int) -> bool:
    if replica.head == NONE or replica.decoding >= costs.max_batch:
        return False
    request = requests[at(replica.head)]
    tokens = _held_tokens(replica) + growth_tokens + request.input_tokens + request.generated + 1
    if cache is not None and tokens > costs.kv_cache_tokens:
        tokens -= pinned_tokens(cache, replica, replica.head)
    return bool(tokens <= costs.kv_cache_tokens)


@inlined
def _admit(
    costs: StepCosts, replica: Record, lanes: Records, requests: Records, cache: Cache | None, previous_step_s: float
) -> float:
    """Start on the request that is next in line. Gives the time taken to load its prefix from the host's memory."""
    slot = replica.prefilling = replica.head
    request = requests[at(slot)]
    queue_pop(lanes[at(request.workload)], requests)
    _find_head(replica, lanes, requests)
    prompt_tokens = request.input_tokens + request.generated
    hit_tokens, host_tokens, load_s = request.cached_tokens, 0, 0.0
    if cache is not None:
        evict(cache, replica.number, _held_tokens(replica))
        for tier in range(cache.tiers):
            more_tokens = max(min(pin(cache, replica, slot, tier), prompt_tokens - 1) - hit_tokens, 0)
            hit_tokens += more_tokens
            host_tokens += more_tokens * tier
        evict(cache, replica.number, _held_tokens(replica) + prompt_tokens + 1)
        load_s = host_tokens * cache.load_s_per_token
    replica.prefilled_tokens, replica.prefilling_tokens = hit_tokens, prompt_tokens + 1
    if request.hit_tokens == NONE:
        request.hit_tokens, request.host_tokens = hit_tokens, host_tokens
        request.delay_s = reply_delay_s(costs, request.input_tokens, previous_step_s)
    return load_s


@inlined
def _run_prefill_step(
    costs: StepCosts,
    replica: Record,
    ends: Ints,
    lanes: Records,
    requests: Records,
    cache: Cache | None,
    previous_step_s: float,
    admits: bool,
    read_tokens: int,
) -> None:
    decoding = replica.decoding
    replica.steps += 1
    replica.context_tokens += decoding
    prefill_tokens, pairs, load_s, joined = 0, 0.0, 0.0, NONE
    while prefill_tokens < costs.token_budget:
        if replica.prefilling == NONE:
            if not (admits and _head_fits(costs, replica, requests, cache, 0)):
                break
            load_s += _admit(costs, replica, lanes, requests, cache, previous_step_s)
        slot = replica.prefilling
        request = requests[at(slot)]
        left = replica.prefilling_tokens - 1 - replica.prefilled_tokens
        chunk = min(left, costs.token_budget - prefill_tokens)
        prefill_tokens += chunk
        pairs += chunk * (replica.prefilled_tokens + chunk / 2)
        replica.prefilled_tokens += chunk
        if chunk == left:
            last_step = replica.steps + request.reply_steps - request.generated - 1
            heap_push(ends, replica.decoding, last_step << SLOT_BITS | slot)
            replica.decoding += 1
            replica.context_tokens += replica.prefilling_tokens
            replica.prefilling, replica.prefilling_tokens = NONE, 0
            if request.generated == 0:
                request.next, joined = joined, slot
    replica.batch = replica.decoding + (replica.prefilling != NONE)
    replica.first_step_s = mixed_step_s(costs, decoding, read_tokens, prefill_tokens, pairs) + load_s
    replica.growth_s = 0.0
    replica.run_steps = 1
    replica.end_s = replica.start_s + replica.first_step_s
    while joined != NONE:
        requests[at(joined)].first_token_s = replica.end_s
        joined = requests[at(joined)].next


@called
def _preempt(room: int, replica: Record, ends: Ints, lanes: Records, requests: Records, cache: Cache | None) -> None:
    """Send requests back to the front of their lanes until those that are left can each take one more token."""
    while _held_tokens(replica) + replica.decoding > room:
        last = replica.prefilling
        for place in range(replica.decoding):
            slot = ends[place] & (MAX_SLOTS - 1)
            if last == NONE or _place_in_line(lanes, requests[at(last)]) < _place_in_line(lanes, requests[at(slot)]):
                last = slot
        _take_out(replica, ends, requests, cache, last)
        requests[last].preemptions += 1
        queue_push_front(lanes[requests[last].workload], requests, last)
    _find_head(replica, lanes, requests)


@called
def _take_out(replica: Record, ends: Ints, requests: Records, cache: Cache | None, slot: int) -> bool:
    """Stop a request before its end. False if it was not running."""
    request = requests[at(slot)]
    if slot == replica.prefilling:
        if cache is not None:
            _release(cache, replica, slot, replica.prefilled_tokens)
        replica.prefilling, replica.prefilling_tokens = NONE, 0
        return True
    for place in range(replica.decoding):
        if ends[place] & (MAX_SLOTS - 1) == slot:
            request.generated = request.reply_steps - ((ends[place] >> SLOT_BITS) - replica.steps)
            if cache is not None:
                _release(cache, replica, slot, request.input_tokens + request.generated)
            _leave_batch(replica, ends, request, place, request.generated)
            return True
    return False


@inlined
def _release(cache: Cache, replica: Record, slot: int, computed_tokens: int) -> None:
    evict(cache, replica.number, _held_tokens(replica))
    for tier in range(cache.tiers):
        unpin(cache, replica, slot, tier, computed_tokens)


@inlined
def _first_finished(replica: Record, ends: Ints, requests: Records) -> int:
    """Its place in the heap. A finished request has only finished ones above it, which bounds the search."""
    first, place, last_child = 0, 1, 2
    while place <= last_child and place < replica.decoding:
        if ends[at(place)] >> SLOT_BITS <= replica.steps:
            last_child = 2 * place + 2
            if requests[ends[at(place)] & (MAX_SLOTS - 1)].serial < requests[ends[at(first)] & (MAX_SLOTS - 1)].serial:
                first = place
        place += 1
    return first


@inlined
def _leave_batch(replica: Record, ends: Ints, request: Record, place: int, generated: int) -> None:
    heap_remove(ends, replica.decoding, place)
    replica.decoding -= 1
    replica.context_tokens -= request.input_tokens + generated


@inlined
def _set_run_length(replica: Record, steps: int) -> None:
    added = steps - replica.run_steps
    replica.steps += added
    replica.context_tokens += added * replica.decoding
    replica.run_steps = steps
    replica.end_s = replica.start_s + steps * (replica.first_step_s + replica.growth_s * (steps - 1) / 2)


@inlined
def _stop_after_this_step(replica: Record, now_s: float) -> None:
    if replica.run_steps > 1:
        elapsed_s = now_s - replica.start_s
        linear_s = replica.first_step_s - replica.growth_s / 2
        done = 2 * elapsed_s / (linear_s + math.sqrt(linear_s * linear_s + 2 * replica.growth_s * elapsed_s))
        _set_run_length(replica, min(int(done) + 1, replica.run_steps))
