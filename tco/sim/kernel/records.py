"""The records that a replica and its requests are kept in."""

import numpy as np

from tco.sim.kernel.jit import Records

NONE = -1
NEVER = np.inf
SLOT_BITS = 24
MAX_SLOTS = 1 << SLOT_BITS
_CACHE_LINE = 64

REQUEST = np.dtype(
    [
        ("arrived_s", "f8"),  # of the first attempt
        ("sent_s", "f8"),  # of this attempt or, during a backoff, of the next
        ("first_token_s", "f8"),
        ("delay_s", "f8"),
        ("serial", "i8"),  # in order of arrival; NONE for a free slot, and for a turn that is not yet sent
        ("input_tokens", "i4"),
        ("output_tokens", "i4"),
        ("reply_steps", "i4"),  # as many as the tokens, but for `router.spread_reply`
        ("generated", "i4"),  # before it was last pre-empted
        ("cached_tokens", "i4"),  # taken to be cached, whatever the prefix cache holds
        ("hit_tokens", "i4"),  # found cached when this attempt was first admitted; NONE until then
        ("host_tokens", "i4"),  # those of them that came from the host's memory
        ("preemptions", "i4"),
        ("next", "i4"),  # in whichever queue holds it, or in the list of free slots
        ("older", "i4"),  # neighbours in the order of deadlines
        ("newer", "i4"),
        ("replica", "i4"),
        ("row", "i4"),  # of the tally
        ("workload", "i2"),
        ("retries", "i2"),
    ],
    align=True,
)

REPLICA = np.dtype(
    [
        # The run of steps under way. The fields below it already hold the state at its end.
        ("start_s", "f8"),
        ("end_s", "f8"),
        ("first_step_s", "f8"),
        ("growth_s", "f8"),  # from one step to the next
        ("counted_s", "f8"),  # busy time is tallied up to here
        ("run_steps", "i4"),
        ("batch", "i4"),
        ("steps", "i8"),
        ("context_tokens", "i8"),  # of the decoding requests
        ("prefilling_tokens", "i8"),  # the room taken by the one request whose prompt is partly done
        ("shared_tokens", "i8"),  # counted more than once in those two, since requests share them
        ("promised_tokens", "i8"),  # what all its requests, waiting or not, would hold at their ends
        ("decoding", "i4"),
        ("prefilling", "i4"),
        ("prefilled_tokens", "i4"),
        ("head", "i4"),  # the waiting request that is next in line
        ("in_flight", "i4"),
        ("number", "i4"),
        ("accepting", "?"),
        ("prefills", "?"),  # in the run under way
        ("padding", "i8"),  # to two whole cache lines
    ],
    align=True,
)

LANE = np.dtype(
    [
        # One workload's requests on one replica.
        ("priority", "i4"),
        ("head", "i4"),  # of those that wait
        ("tail", "i4"),
    ],
    align=True,
)

ALARM = np.dtype([("bits", "i8"), ("owner", "i8")], align=True)


def on_cache_lines(count: int, record: np.dtype) -> Records:
    """Zeroed records that start where a cache line does."""
    raw = np.zeros(count * record.itemsize + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][: count * record.itemsize].view(record)


def unset_alarms(leaves: int) -> Records:
    alarms = on_cache_lines(2 * leaves, ALARM)
    alarms["bits"] = np.float64(NEVER).view(np.int64)
    alarms["owner"][leaves:] = np.arange(leaves)
    return alarms


def idle_replicas(count: int) -> Records:
    replicas = on_cache_lines(count, REPLICA)
    replicas["end_s"] = NEVER
    replicas["prefilling"] = replicas["head"] = NONE
    replicas["number"] = np.arange(count)
    return replicas


def empty_lanes(replicas: int, priorities: tuple[int, ...] = (0,)) -> Records:
    """[replica, workload]"""
    lanes = np.zeros((replicas, len(priorities)), LANE)
    lanes["head"] = NONE
    lanes["priority"] = np.unique(priorities, return_inverse=True)[1]
    return lanes
