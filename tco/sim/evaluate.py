"""The way into the simulator: what a deployment does with some workloads."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from tco.scenario.targets import MAX_TIERS
from tco.sim.cells import Cells, cells_of
from tco.sim.counts import Counts, as_rows
from tco.sim.deployment import Deployment, Overflow, Pool, Single, Split
from tco.sim.failures import State, states_of
from tco.sim.kernel.state import ROW
from tco.sim.period import Totals, bounds_the_backlog, simulate_period, work_per_request
from tco.sim.result import SimResult
from tco.sim.run import api_rows
from tco.sim.sample import EVERY_REQUEST, Sample
from tco.sim.summary import summarise
from tco.sim.workload import Workload
from tco.traffic.batch import RequestBatch
from tco.traffic.demand import ALL_RUNS

Workloads = tuple[Workload, ...]

_RARE = 0.05
"""A state with less chance than this counts for so little that a smaller sample will do."""
_NO_ROOM = Pool(fit=None, max_context=1)
"""Stands for pools with no replica up: it rejects every request."""


def evaluate(deployment: Deployment, workloads: Workloads, sample: Sample = EVERY_REQUEST) -> SimResult:
    """Every pool has its size, or its autoscaler's target. Spares serve, and failures count by their chances."""
    pools = deployment.pools
    weights = work_per_request(next((pool for pool in pools if pool.fit), pools[0]), workloads)
    cells = cells_of(tuple(each.demand for each in workloads), weights, sample.edges_s)
    counts = [Counts.without_replicas([np.zeros(len(cells), ROW)] * len(workloads))] * len(pools)
    deviations, simulated_requests, unstable = [], 0, False
    for places, served in branches(deployment, workloads):
        deviation = np.zeros(1)
        for order, (chance, up, totals) in enumerate(
            _in_each_state([pools[at] for at in places], served, cells, sample)
        ):
            for place, each in zip(up, totals.pools, strict=True):
                counts[places[place]] += each * chance
            deviation = deviation + chance * np.sqrt(totals.variance)  # The states share their requests and luck.
            simulated_requests += totals.simulated_requests
            unstable |= order == 0 and (totals.is_overrun or any(each.rows["abandoned"].any() for each in totals.pools))
        deviations.append(deviation)
    return summarise(deployment, workloads, cells, counts, reduce(np.hypot, deviations), unstable, simulated_requests)


def branches(deployment: Deployment, workloads: Workloads) -> list[tuple[tuple[int, ...], Workloads]]:
    """The parts that can be simulated apart: the pools that requests try in turn, and the requests."""
    match deployment.route:
        case Single(place):
            return [((place,), workloads)]
        case Overflow():
            return [((0, 1), workloads)]
        case Split(input_tokens):
            sides = enumerate(zip(*(each.split_at(input_tokens) for each in workloads), strict=True))
            return [((place,), side) for place, side in sides if any(each.fraction for each in side)]


def _in_each_state(
    pools: list[Pool], workloads: Workloads, cells: Cells, sample: Sample
) -> Iterator[tuple[float, list[int], Totals]]:
    """From the fewest servers down: the chance, the places of the pools that serve, and what they do."""
    unharmed: Totals | None = None
    for states in product(*map(states_of, pools)):
        chance = math.prod(state.chance for state in states)
        up = [place for place, state in enumerate(states) if state.pool.most_running or not state.pool.fit]
        serving = tuple(_as_simulated(states[place].pool) for place in up) or (_NO_ROOM,)
        if not serving[0].fit:
            totals = _on_an_api(serving[0], workloads, cells)
        elif unharmed and len(up) == len(pools) and all(map(_is_never_reached, states, pools, unharmed.pools)):
            totals = Totals(unharmed.pools, unharmed.variance, simulated_requests=0)
        else:
            lasts_s = bounds_the_backlog(serving, workloads, cells, sample, min(state.lasts_s for state in states))
            is_as_sized = [each.most_running for each in serving] == [pool.fleet.replicas for pool in pools]
            if chance >= _RARE:
                totals = _typical_period(serving, workloads, cells, sample, lasts_s)
            elif is_as_sized and lasts_s == math.inf:  # Just the spares are down, and the search has run that.
                totals = _typical_period(tuple(each.unprotected for each in serving), workloads, cells, sample, lasts_s)
            else:
                totals = _typical_period(serving, workloads, cells, sample.smaller(), lasts_s)
        unharmed = unharmed or totals
        yield chance, up or [0], totals


def _as_simulated(pool: Pool) -> Pool:
    """One replica needs no router, so pools that differ only in theirs are simulated once."""
    return pool.with_fleet(routing="least_loaded") if pool.most_running == 1 else pool


def _typical_period(
    pools: tuple[Pool, ...], workloads: Workloads, cells: Cells, sample: Sample, lasts_s: float
) -> Totals:
    """Requests are judged in a period in which every job runs. Where some run in few, hours count the others too."""
    totals = simulate_period(pools, workloads, cells, sample, lasts_s)
    jobs = [each for each in workloads if each.in_flight]
    periods = {each.name: each.demand.mean_rps * each.demand.period_s / each.requests_per_period for each in jobs}
    if not (rare := {name: share for name, share in periods.items() if share < ALL_RUNS}):
        return totals
    resting = tuple(replace(each, in_flight=0) if each.name in rare else each for each in workloads)
    without, share = simulate_period(pools, resting, cells, sample, lasts_s), max(rare.values())
    mixed = [(one, one * share + other * (1 - share)) for one, other in zip(totals.pools, without.pools, strict=True)]
    return replace(
        totals,
        pools=tuple(replace(judged, busy_s=mean.busy_s, size_s=mean.size_s) for judged, mean in mixed),
        simulated_requests=totals.simulated_requests + without.simulated_requests,
    )


def _is_never_reached(state: State, pool: Pool, unharmed: Counts) -> bool:
    """An autoscaler that stays below the lowered ceiling does not miss the servers that are down."""
    most = unharmed.size_s.shape[1] - 1 if pool.fleet.autoscale else pool.most_running
    return most <= state.pool.most_running


def _on_an_api(api: Pool, workloads: Workloads, cells: Cells) -> Totals:
    rows = []
    for workload in workloads:
        lengths, pairs = workload.lengths, len(workload.lengths.input_tokens)
        sent = RequestBatch(np.zeros(pairs), lengths.input_tokens, lengths.output_tokens)
        each = api_rows(api, sent, np.zeros(pairs, int), 1).view(float) / max(pairs, 1)
        requests = cells.summed(workload.demand.expected.between(cells.bin_edges_s)) * workload.fraction
        rows.append(as_rows(np.outer(requests, each)))
    return Totals((Counts.without_replicas(rows),), np.zeros((*cells.spans.shape[:2], MAX_TIERS)), 0)
