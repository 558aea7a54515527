"""The clients' patience: deadlines, and retries with backoff."""

import math

from tco.sim.kernel.count import count_outcome
from tco.sim.kernel.heaps import queue_pop, queue_push
from tco.sim.kernel.jit import Record, Records, at, called, inlined
from tco.sim.kernel.prefix_cache import Cache
from tco.sim.kernel.records import NEVER, NONE
from tco.sim.kernel.state import State


@inlined
def start_attempt(state: State, slot: int, now_s: float) -> None:
    """A workload's attempts all get the same time, so a list in the order of sending is in the order of deadlines."""
    request = state.requests[at(slot)]
    workload = state.workloads[at(request.workload)]
    request.sent_s, request.hit_tokens = now_s, NONE
    if workload.timeout_s < NEVER:
        request.older, request.newer = workload.newest, NONE
        if workload.newest == NONE:
            workload.oldest = slot
            _find_deadline(state.control[0], state.workloads, state.requests)
        else:
            state.requests[at(workload.newest)].newer = slot
        workload.newest = slot


@inlined
def stop_deadline(state: State, slot: int) -> None:
    request = state.requests[at(slot)]
    workload = state.workloads[at(request.workload)]
    if workload.timeout_s < NEVER:
        if request.newer == NONE:
            workload.newest = request.older
        else:
            state.requests[at(request.newer)].older = request.older
        if request.older == NONE:
            workload.oldest = request.newer
            _find_deadline(state.control[0], state.workloads, state.requests)
        else:
            state.requests[at(request.older)].newer = request.newer


@called
def fail_attempt(state: State, cache: Cache | None, slot: int, outcome: int, now_s: float) -> None:
    """Try again after the backoff or, with no retries left, end the request as `outcome`."""
    request, control = state.requests[slot], state.control[0]
    workload = state.workloads[request.workload]
    stop_deadline(state, slot)
    request.replica = NONE
    if request.retries == workload.retries:
        count_outcome(state, cache, slot, outcome, math.nan, math.nan, now_s)
        return
    request.sent_s = now_s + workload.backoff_s * (1 << request.retries)
    queue_push(state.retry_queues[request.retries * len(state.workloads) + request.workload], state.requests, slot)
    control.next_retry_s = min(control.next_retry_s, request.sent_s)


@called
def take_retry(control: Record, queues: Records, requests: Records, rows: Records) -> int:
    """The request whose backoff ends first."""
    slot = queue_pop(queues[_first_due(queues, requests)], requests)
    requests[slot].retries += 1
    rows[requests[slot].row].retries += 1
    following = queues[_first_due(queues, requests)].head
    control.next_retry_s = NEVER if following == NONE else requests[following].sent_s
    return slot


@inlined
def _first_due(queues: Records, requests: Records) -> int:
    first, first_s = 0, NEVER
    for number in range(len(queues)):
        head = queues[number].head
        if head != NONE and requests[head].sent_s <= first_s:
            first, first_s = number, requests[head].sent_s
    return first


@called
def _find_deadline(control: Record, workloads: Records, requests: Records) -> None:
    control.next_deadline_s = NEVER
    for number in range(len(workloads)):
        oldest = workloads[number].oldest
        if oldest != NONE and requests[oldest].sent_s + workloads[number].timeout_s < control.next_deadline_s:
            control.next_deadline_s, control.expiring = requests[oldest].sent_s + workloads[number].timeout_s, oldest
