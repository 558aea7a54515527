"""Who pays what of a shared pool's bill. The parts add up to it exactly.

A workload uses the replica time that its requests would take flat out. The rest of the time that is held is idle. A
fleet is as large as its busiest hour needs, so each workload is due the share that it needs of that hour, and a job
only what it adds to it. The idle time goes to those who use less than they are due. An API's lines are split by the
tokens that they bill.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from tco.arrays import Flags, Floats
from tco.cost.lines import Bill, Item

BY_TOKENS: dict[Item, str] = {
    "api_input": "fresh_tokens",
    "api_cached_input": "cached_tokens",
    "api_cache_write": "fresh_tokens",
    "api_output": "output_tokens",
}
"""The lines that follow tokens, each with the field of `Shares` that splits it."""
_MOST_ROUNDS = 1000


@dataclass(frozen=True)
class Shares:
    """One workload's part of a pool. Over all workloads, `used` and `idle` together add up to 1, as does each other."""

    used: float
    idle: float
    fresh_tokens: float
    cached_tokens: float
    output_tokens: float

    def of(self, bill: Bill) -> tuple[float, float]:
        """What it pays in all, and the part of that which is for idle time."""
        by_tokens = math.fsum(bill.item(item) * getattr(self, field) for item, field in BY_TOKENS.items())
        by_time = bill.total - bill.item(*BY_TOKENS)
        return by_tokens + by_time * (self.used + self.idle), by_time * self.idle


def time_shares(work_hours: Floats, held_hours: float, need: Floats, can_wait: Flags) -> tuple[Floats, Floats]:
    """By workload, the shares of `held_hours` that it used and that were idle for it. `need` is [workload, hour]."""
    used = work_hours / max(held_hours, work_hours.sum())
    without_jobs, with_jobs = _at_the_peak(need * ~can_wait[:, None]), _at_the_peak(need)
    due = normalised(without_jobs + (with_jobs.sum() - without_jobs.sum()) * normalised(with_jobs * can_wait))
    return used, normalised(np.maximum(due - used, 0)) * max(1 - used.sum(), 0)


def _at_the_peak(need: Floats) -> Floats:
    totals = need.sum(axis=0)
    return np.asarray(need[:, totals >= totals.max() * (1 - 1e-6)].mean(axis=1))


def hourly_load(work_hours: Floats, shapes: Sequence[Floats], can_wait: Flags) -> Floats:
    """[workload, hour], in replica-hours a month. Work that can wait fills the emptiest hours that its shape allows.

    Each job is placed again around the others until none moves, so that their order does not matter.
    """
    load = np.array([hours * normalised(shape) for hours, shape in zip(work_hours, shapes, strict=True)])
    load[can_wait] = 0
    for _ in range(_MOST_ROUNDS):
        before = load.sum(axis=0)
        for place in np.flatnonzero(can_wait & (work_hours > 0)).tolist():
            load[place] = _filled(load.sum(axis=0) - load[place], shapes[place] > 0, work_hours[place])
        if np.allclose(load.sum(axis=0), before, rtol=1e-9, atol=0):
            break
    return load


def _filled(taken: Floats, is_open: Flags, hours: float) -> Floats:
    def room(level: float) -> Floats:
        return np.maximum(level - taken, 0) * is_open

    return room(brentq(lambda level: room(level).sum() - hours, 0, taken.max() + 2 * hours))


def normalised(amounts: Floats) -> Floats:
    """Equal parts, where there is nothing to go by."""
    total = amounts.sum()
    return amounts / total if total > 0 else np.full(len(amounts), 1 / len(amounts))
