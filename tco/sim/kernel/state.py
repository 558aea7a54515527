"""Everything that the kernel knows about a fleet."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tco.arrays import Flags, Floats, Ints, Tokens
from tco.scenario.targets import MAX_TIERS
from tco.sim.kernel.jit import Records
from tco.sim.kernel.step import StepCosts

ON_TIME, LATE, REJECTED, TIMED_OUT, LOST = range(5)
UNDER_WAY, SENT_TO_API = -1, 5
"""Outcomes that only the log has."""
TTFT, TPOT, E2E = range(3)
LEAST_LOADED, ROUND_ROBIN, RANDOM, PREFIX = range(4)
IN_LOBBY = -2
REPLICA_BITS = 24
CLOSED = 1 << 62

QUEUE = np.dtype([("head", "i4"), ("tail", "i4")], align=True)

CONTROL = np.dtype(
    [
        ("next_retry_s", "f8"),
        ("next_deadline_s", "f8"),
        ("edge_s", "f8"),  # where the tally's current bin ends
        ("period", "i8"),
        ("bin", "i8"),
        ("row", "i8"),
        ("arrivals", "i8"),
        ("on_replicas", "i8"),
        ("in_lobbies", "i8"),
        ("open_replicas", "i8"),
        ("on_open_replicas", "i8"),
        ("cursor", "i8"),  # the round robin's next replica, or the number of the next random draw
        ("first_logged", "i8"),  # the serial of the log's first record
        ("free_slots", "i8"),
        ("free", "i4"),
        ("expiring", "i4"),  # the request with the next deadline
        ("full", "?"),  # the pool of request slots may not grow again
    ],
    align=True,
)

WORKLOAD = np.dtype(
    [
        ("overhead_s", "f8"),
        ("timeout_s", "f8"),
        ("backoff_s", "f8"),
        ("cached_prompt_share", "f8"),
        ("job_in_flight", "i8"),  # the requests that a backfill job keeps open
        ("job_first", "i8"),  # its requests, as a range of those that the kernel is given for jobs
        ("job_end", "i8"),
        ("retries", "i4"),
        ("tiers", "i4"),
        ("first_run", "i4"),  # where its shared runs start among the cache's
        ("spreads_replies", "?"),
        # What changes in a run.
        ("open_requests", "i8"),
        ("job_unsent", "i8"),
        ("job_next", "i8"),
        ("owed_turns", "i8"),
        ("head", "i4"),  # of its lobby, where requests wait while no replica accepts any
        ("tail", "i4"),
        ("oldest", "i4"),  # ends of the list of its attempts in the order of their deadlines
        ("newest", "i4"),
    ],
    align=True,
)

ROW = np.dtype(
    [
        ("outcomes", "f8", 5),
        ("input_tokens", "f8"),
        ("output_tokens", "f8"),
        ("on_time_input_tokens", "f8"),
        ("on_time_output_tokens", "f8"),
        ("admitted_input_tokens", "f8"),  # of requests whose last attempt joined a batch
        ("cached_tokens", "f8"),  # those of them that were found cached
        ("host_cached_tokens", "f8"),  # those of the cached that came from the host's memory
        ("preemptions", "f8"),
        ("retries", "f8"),
        ("abandoned", "f8"),  # lost to a backlog that never cleared
        ("latency_sum_s", "f8", 3),
        ("tier_met", "f8", MAX_TIERS),
    ],
    align=True,
)

LOGGED = np.dtype(
    [
        ("arrival_s", "f8"),
        ("ttft_s", "f8"),
        ("e2e_s", "f8"),
        ("workload", "i4"),
        ("input_tokens", "i4"),
        ("output_tokens", "i4"),
        ("cached_tokens", "i4"),
        ("host_cached_tokens", "i4"),
        ("preemptions", "i4"),
        ("replica", "i4"),  # the last that it was sent to, or NONE
        ("outcome", "i2"),
        ("retries", "i2"),
    ],
    align=True,
)


class Rules(NamedTuple):
    max_in_flight: int
    max_request_tokens: int
    routing: int
    keeps_prefixes: bool
    period_s: float
    periods: int
    end_s: float
    """Of the last bin that is counted, whose row is `last_row`."""
    last_row: int
    holds_requests: bool = False
    """While no replica accepts requests they wait in the lobby. Otherwise they are rejected."""
    spills: bool = False
    """A first attempt that would be rejected is left to another pool, and not counted here."""
    has_jobs: bool = False
    """A job sends as soon as it has a reply, so time stops wherever a request may end."""
    streams_log: bool = False


class State(NamedTuple):
    costs: StepCosts
    rules: Rules
    control: Records
    workloads: Records
    replicas: Records
    lanes: Records
    """[replica, workload]"""
    requests: Records
    ends: Ints
    """[replica, place]: each replica's heap."""
    alarms: Records
    """When each replica must next be looked at."""
    load_tree: Ints
    """Requests in flight, then the replica's number: the root is the least loaded."""
    retry_queues: Records
    """For each workload and number of retries so far. A queue's requests wait equally long, so it stays in order."""
    limits_s: Floats
    """[workload, tier, metric]"""
    edges_s: Floats
    bin_rows: Ints
    rows: Records
    """Each workload's in turn."""
    histograms: NDArray[np.int32]
    """[row, metric, bucket]"""
    busy_s: Floats
    """[row of one workload, batch]"""
    log: Records
    """Each request's fate by order of arrival, for as many as it has room for."""


class Offered(NamedTuple):
    """A request batch as the kernel reads it. A column that the batch lacks is empty."""

    arrival_s: Floats
    input_tokens: Tokens
    output_tokens: Tokens
    workload: Tokens
    structure: Records
    spilled: Flags
