"""Days with the same expected traffic, such as a profile's weekdays: one of each kind stands for the others."""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array

from tco.arrays import Ints
from tco.sizing.estimate import Counts, Estimate
from tco.sizing.load import Load
from tco.sizing.runner import Billing, Runner
from tco.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

_HOURS = np.arange(24)


def kinds_of_day(load: Load) -> list[Ints]:
    """The days of each kind. Empty where no two are alike, or the cells are not the hours of whole days."""
    days, rest_s = divmod(load.demand.period_s, SECONDS_PER_DAY)
    if rest_s or load.demand.log or len(load.cells) != 24 * days or load.cells.step_edges_s[1] != SECONDS_PER_HOUR:
        return []
    hourly = np.round(load.requests_by_cell / load.requests_by_cell.max(), 9).reshape(-1, 24)
    _, kinds = np.unique(hourly, axis=0, return_inverse=True)
    alike = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    return alike if len(alike) < days else []


def by_kind_of_day(runner: Runner, kinds: list[Ints], replications: int) -> tuple[Estimate, list[Billing | None]]:
    """The last day of each kind is simulated without a break, after the two hours before it."""
    cells, stations = runner.load.cells, runner.chain.stations
    estimates = []
    seconds_at_size: list[Counter[int]] = [Counter() for _ in stations]
    replica_s = np.zeros((len(stations), len(cells)))
    for days in kinds:
        start_s = float(days[-1] * SECONDS_PER_DAY)
        day, billing = runner.every_request(replications, start_s, start_s + SECONDS_PER_DAY, 2 * SECONDS_PER_HOUR)
        targets, sources = (24 * days[:, None] + _HOURS).ravel(), np.tile(24 * days[-1] + _HOURS, len(days))
        copy = csr_array((np.ones(len(targets)), (targets, sources)), shape=(len(cells), len(cells)))
        pools = tuple(Counts(copy @ each.table, copy @ each.histograms, copy @ each.busy_s) for each in day.pools)
        estimates.append(Estimate(pools, cells.busy, day.variance * len(days) ** 2))
        for place, billed in enumerate(billing):
            if billed:
                seconds_at_size[place].update({size: s * len(days) for size, s in billed.seconds_at_size.items()})
                replica_s[place] += copy @ billed.replica_s_by_cell
    billings = [
        Billing(dict(sorted(seconds.items())), by_cell) if station.scaling else None
        for station, seconds, by_cell in zip(stations, seconds_at_size, replica_s, strict=True)
    ]
    return sum(estimates[1:], estimates[0]), billings
