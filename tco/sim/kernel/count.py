"""Counting outcomes, in memory that does not grow with the number of requests."""

import math

import numpy as np

from tco.sim.kernel.conversations import end_turn, free_slot
from tco.sim.kernel.jit import Record, at, inlined
from tco.sim.kernel.prefix_cache import Cache
from tco.sim.kernel.records import NONE
from tco.sim.kernel.state import E2E, LATE, ON_TIME, TPOT, TTFT, UNDER_WAY, State

# A bucket is a latency's exponent and the top bits of its mantissa: 64 to each doubling, from 15 µs to 36 hours.
MANTISSA_SHIFT = 52 - 6
BUCKETS = 33 * 64
FIRST_BUCKET = int(np.float64(2.0**-16).view(np.int64)) >> MANTISSA_SHIFT


@inlined
def count_arrival(state: State, request: Record, row: int, now_s: float) -> None:
    """Open a request's account, in one of its workload's rows."""
    control = state.control[0]
    request.arrived_s, request.serial, request.row = now_s, control.arrivals, request.workload * len(state.busy_s) + row
    request.retries = request.preemptions = 0
    control.arrivals += 1
    state.workloads[at(request.workload)].open_requests += 1
    place = request.serial - control.first_logged
    if place < len(state.log):
        logged = state.log[at(place)]
        logged.arrival_s, logged.workload = now_s, request.workload
        logged.input_tokens, logged.output_tokens = request.input_tokens, request.output_tokens
        logged.cached_tokens = logged.host_cached_tokens = logged.preemptions = logged.retries = 0
        logged.replica, logged.outcome, logged.ttft_s, logged.e2e_s = NONE, UNDER_WAY, math.nan, math.nan


@inlined
def count_replica(state: State, request: Record) -> None:
    place = request.serial - state.control[0].first_logged
    if place < len(state.log):
        state.log[at(place)].replica = request.replica


@inlined
def count_reply(state: State, cache: Cache | None, slot: int, end_s: float) -> None:
    request = state.requests[at(slot)]
    row, workload = state.rows[at(request.row)], state.workloads[at(request.workload)]
    outside_s = request.delay_s + workload.overhead_s
    ttft_s = request.first_token_s - request.arrived_s + outside_s
    e2e_s = end_s - request.arrived_s + outside_s
    tpot_s = 0.0
    _count_latency(state, request.row, TTFT, ttft_s)
    _count_latency(state, request.row, E2E, e2e_s)
    if request.reply_steps > 1:
        tpot_s = (end_s - request.first_token_s) / (request.reply_steps - 1)
        _count_latency(state, request.row, TPOT, tpot_s)
    on_time = False
    limits_s = state.limits_s[at(request.workload)]
    for tier in range(workload.tiers - 1, -1, -1):
        limit_s = limits_s[at(tier)]
        on_time = (ttft_s <= limit_s[TTFT]) & (tpot_s <= limit_s[TPOT]) & (e2e_s <= limit_s[E2E])
        row.tier_met[at(tier)] += on_time
    row.on_time_input_tokens += on_time * request.input_tokens
    row.on_time_output_tokens += on_time * request.output_tokens
    count_outcome(state, cache, slot, ON_TIME if on_time else LATE, ttft_s, e2e_s, end_s + outside_s)


@inlined
def count_outcome(
    state: State, cache: Cache | None, slot: int, outcome: int, ttft_s: float, e2e_s: float, end_s: float
) -> None:
    """Close a request's account and free its slot."""
    request = state.requests[at(slot)]
    row = state.rows[at(request.row)]
    state.workloads[at(request.workload)].open_requests -= 1
    row.outcomes[outcome] += 1
    row.input_tokens += request.input_tokens
    row.output_tokens += request.output_tokens
    row.preemptions += request.preemptions
    was_admitted = request.hit_tokens != NONE
    if was_admitted:
        row.admitted_input_tokens += request.input_tokens
        row.cached_tokens += request.hit_tokens
        row.host_cached_tokens += request.host_tokens
    place = request.serial - state.control[0].first_logged
    if place < len(state.log):
        logged = state.log[at(place)]
        logged.outcome, logged.retries, logged.ttft_s, logged.e2e_s = outcome, request.retries, ttft_s, e2e_s
        logged.preemptions = request.preemptions
        if was_admitted:
            logged.cached_tokens, logged.host_cached_tokens = request.hit_tokens, request.host_tokens
    if cache is not None:
        end_turn(state, cache, slot, end_s)
    free_slot(state, slot)


@inlined
def count_busy_time(state: State, replica: Record, until_s: float) -> None:
    state.busy_s[at(state.control[0].row), at(replica.batch)] += until_s - replica.counted_s
    replica.counted_s = until_s


@inlined
def _count_latency(state: State, row: int, metric: int, seconds: float) -> None:
    bucket = (int(np.float64(seconds).view(np.int64)) >> MANTISSA_SHIFT) - FIRST_BUCKET
    state.histograms[at(row), metric, at(min(max(bucket, 0), BUCKETS - 1))] += 1
    state.rows[at(row)].latency_sum_s[metric] += seconds
