"""One replica under a benchmark's load. Closed loops, open loops and all-at-once runs differ only in their numbers.

A request is sent at its planned time or, if later, when one of the run's clients is free. It is timed from then.
"""

import math
from typing import NamedTuple

import numpy as np

from tco.arrays import Floats, Ints
from tco.sim.kernel.heaps import heap_push, heap_remove
from tco.sim.kernel.jit import Record, Records, entry, inlined
from tco.sim.kernel.records import NEVER, NONE
from tco.sim.kernel.replica import enqueue, has_finished, retire, run_steps
from tco.sim.kernel.state import E2E, TPOT, TTFT
from tco.sim.kernel.step import StepCosts, decode_step_s, mixed_step_s

_TICKS_PER_S = 1e9

RUN = np.dtype(
    [
        ("first", "i8"),  # its requests, as a range of slots
        ("last", "i8"),
        ("clients", "i8"),
        ("from_s", "f8"),  # the window in which throughput is counted
        ("until_s", "f8"),
        ("static", "?"),  # all prefill, then all decode
        ("gathers", "?"),  # requests that reach an idle replica together share its first step
        # What the run fills in.
        ("window_tokens", "f8"),
        ("ended_s", "f8"),
        ("busy_s", "f8"),
        ("batch_seconds", "f8"),
    ],
    align=True,
)


class Bench(NamedTuple):
    runs: Records
    replicas: Records
    """An idle one for each run."""
    lanes: Records
    requests: Records
    planned_s: Floats
    places: Ints
    """Each request's column of `latency_s`, or NONE for one that is not counted."""
    latency_s: Floats
    """[metric, place]"""
    ends: Ints
    free_ticks: Ints
    """A heap of the times at which idle clients became free."""


@entry
def replay_runs(costs: StepCosts, bench: Bench) -> None:
    for number in range(len(bench.runs)):
        if bench.runs[number].static:
            _run_static(costs, bench, bench.runs[number])
        else:
            _run_served(costs, bench, bench.runs[number], bench.replicas[number])


@inlined
def _run_served(costs: StepCosts, bench: Bench, run: Record, replica: Record) -> None:
    requests, free_ticks, lanes = bench.requests, bench.free_ticks, bench.lanes[replica.number]
    unused, idle, unsent = run.clients, 0, run.first
    while True:
        send_s = NEVER
        if unsent < run.last and unused > 0:
            send_s = bench.planned_s[unsent]
        elif unsent < run.last and idle > 0:
            send_s = max(bench.planned_s[unsent], free_ticks[0] / _TICKS_PER_S)
        if min(send_s, replica.end_s) == NEVER:
            return
        if send_s < replica.end_s or (run.gathers and send_s == replica.end_s):
            if unused > 0:
                unused -= 1
            else:
                heap_remove(free_ticks, idle, 0)
                idle -= 1
            request = requests[unsent]
            request.arrived_s = request.sent_s = send_s
            request.serial, request.reply_steps = unsent, request.output_tokens
            enqueue(costs, replica, lanes, requests, unsent, send_s)
            unsent += 1
            continue
        run.busy_s += replica.end_s - replica.start_s
        run.batch_seconds += (replica.end_s - replica.start_s) * replica.batch
        while has_finished(replica, bench.ends):
            slot = retire(replica, bench.ends, requests, None)
            _note_reply(bench, run, slot, replica.end_s)
            if run.clients < run.last - run.first:
                heap_push(free_ticks, idle, math.ceil((replica.end_s + requests[slot].delay_s) * _TICKS_PER_S))
                idle += 1
        run_steps(costs, replica, bench.ends, lanes, requests, None)


@inlined
def _run_static(costs: StepCosts, bench: Bench, run: Record) -> None:
    batch, like = run.last - run.first, bench.requests[run.first]
    prefill_s, left = 0.0, batch * np.int64(like.input_tokens - like.cached_tokens)
    while left > 0:
        chunk = min(left, costs.token_budget)
        prefill_s += mixed_step_s(costs, 0, 0, chunk, chunk * like.input_tokens / 2)
        left -= chunk
    end_s = prefill_s
    for start in range(0, batch, costs.max_batch):
        size = min(batch - start, costs.max_batch)
        mean_context_tokens = size * (2 * like.input_tokens + like.output_tokens) // 2
        end_s += (like.output_tokens - 1) * decode_step_s(costs, size, mean_context_tokens)
    for slot in range(run.first, run.last):
        bench.requests[slot].first_token_s = prefill_s
        _note_reply(bench, run, slot, end_s)
    run.busy_s, run.batch_seconds = end_s, end_s * min(batch, costs.max_batch)


@inlined
def _note_reply(bench: Bench, run: Record, slot: int, end_s: float) -> None:
    request, place = bench.requests[slot], bench.places[slot]
    decode_s = end_s - request.first_token_s
    if run.from_s <= request.first_token_s and end_s <= run.until_s:
        run.window_tokens += request.output_tokens
    elif decode_s > 0:
        inside_s = min(end_s, run.until_s) - max(request.first_token_s, run.from_s)
        run.window_tokens += request.output_tokens * max(inside_s, 0.0) / decode_s
    run.ended_s = max(run.ended_s, end_s + request.delay_s)
    if place != NONE:
        bench.latency_s[TTFT, place] = request.first_token_s + request.delay_s - request.arrived_s
        bench.latency_s[TPOT, place] = decode_s / max(request.output_tokens - 1, 1)
        bench.latency_s[E2E, place] = end_s + request.delay_s - request.arrived_s
