"""Which replica a request goes to, and what keeps equal replies from marching in step."""

import math

from tco.sim.kernel.heaps import scramble
from tco.sim.kernel.jit import Record, Records, at, called, inlined
from tco.sim.kernel.prefix_cache import Cache, best_holder
from tco.sim.kernel.records import NONE
from tco.sim.kernel.state import PREFIX, ROUND_ROBIN

GUARD_DEVIATIONS, GUARD_REQUESTS = 3.0, 2.0
"""A prefix is followed unless its replica is busier than chance explains: by this many standard deviations of a Poisson
count, and this many requests."""
REPLY_SPREAD = 0.02


@called
def pick_replica(
    routing: int, control: Record, replicas: Records, cache: Cache | None, slot: int, least_loaded: int
) -> int:
    """By a policy other than least loaded. Some replica is open."""
    if routing == PREFIX:
        if cache is not None:
            return _by_prefix(control, replicas, cache, slot, least_loaded)
        return least_loaded
    while True:
        draw = control.cursor if routing == ROUND_ROBIN else scramble(control.cursor)
        control.cursor += 1
        if replicas[at(draw % len(replicas))].accepting:
            return int(draw % len(replicas))


@inlined
def _by_prefix(control: Record, replicas: Records, cache: Cache, slot: int, least_loaded: int) -> int:
    """A prefix's only holder is judged against the mean of the others. One that several hold is in wide use and cheap
    to spread, so it is judged against the least loaded: otherwise an idle replica would never be given it."""
    holder, is_alone = best_holder(cache, replicas, slot)
    if holder == NONE:
        return least_loaded
    load = replicas[at(holder)].in_flight
    usual = float(replicas[at(least_loaded)].in_flight)
    if is_alone and control.open_replicas > 1:
        usual = (control.on_open_replicas - load) / (control.open_replicas - 1)
    return holder if load <= usual + GUARD_DEVIATIONS * math.sqrt(usual) + GUARD_REQUESTS else least_loaded


@inlined
def spread_reply(request: Record, max_request_tokens: int) -> int:
    """The steps of a fixed-length reply that starts beside another.

    Replies of exactly one length end together, a router that looks at load refills their replica in one burst, and the
    bursts merge into waves that grow for hours. Real replies differ, and a spread far below theirs prevents it.
    """
    most = max(int(REPLY_SPREAD * request.output_tokens), int(request.output_tokens > 2))
    steps = request.output_tokens + scramble(request.serial) % (2 * most + 1) - most
    return int(min(steps, max_request_tokens - request.input_tokens))
