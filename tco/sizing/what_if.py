"""Two questions about a chosen fleet: what one lost server does, and how soon it recovers from a planned spike."""

from dataclasses import replace

import numpy as np

from tco.arrays import Floats
from tco.scenario.traffic import Spike
from tco.sim.kernel.state import ON_TIME
from tco.sim.run import Chain
from tco.sim.tally import UNCOUNTED, Bins
from tco.sizing.effort import EFFORTS
from tco.sizing.estimate import BUSY, total_rows
from tco.sizing.layout import Branch, Layout
from tco.sizing.pace import slowest_pace
from tco.sizing.usage import Outage, Recovery
from tco.units import SECONDS_PER_HOUR

_BINS = 100
_REQUESTS_PER_BIN = 200
_REQUESTS_PER_SPIKE = 600_000


def outage(branch: Branch) -> Outage | None:
    """None under autoscaling, which replaces what it loses."""
    station = replace(branch.chain.stations[0], hazards=())
    if station.scaling:
        return None
    lost = branch.choices[0].equipment.pool.replicas_per_server
    trials = branch.trials.with_effort(replace(EFFORTS["rough"], busy_hour=(120e3,)))

    def attainment(replicas: int) -> float:
        chain = Chain((replace(station, replicas=replicas),))
        return float(trials.busy_hour(chain)[0].attainment[BUSY, 0]) if replicas > 0 else 0.0

    unharmed = float(branch.outcome.estimate.attainment[BUSY, 0])
    if branch.chain.stations[0].hazards:
        unharmed = attainment(station.replicas)
    return Outage(min(lost, station.replicas), min(attainment(station.replicas - lost), unharmed), unharmed)


def recovery(layout: Layout, spike: Spike) -> Recovery:
    """It is back on target at the first of two bins in a row that are. Bins widen until that is seen."""
    branches = [branch for branch in layout.branches if branch.is_simulated]
    demand = branches[0].trials.load.demand
    end_s = min(spike.at_s + spike.duration_s, demand.period_s)
    bin_s = max(5.0, _REQUESTS_PER_BIN / (demand.mean_rps * demand.replications))
    while True:
        after_s = np.unique(np.minimum(end_s + bin_s * np.arange(_BINS + 1), demand.period_s))
        counts = np.sum([_offered_and_on_time(each, np.append(spike.at_s, after_s)) for each in branches], axis=0)
        offered, on_time = counts
        during = float(on_time[0] / offered[0]) if offered[0] else 1.0
        on_target = (on_time >= layout.slo.attainment * offered)[1:]
        back = np.flatnonzero(on_target & np.append(on_target[1:], after_s[-1] == demand.period_s)[: len(on_target)])
        if len(on_target) == 0:  # it lasts until the period ends
            return Recovery(spike.at_s, during, 0.0 if during >= layout.slo.attainment else None)
        if len(back) or after_s[-1] == demand.period_s:
            return Recovery(spike.at_s, during, float(after_s[back[0]] - end_s) if len(back) else None)
        bin_s *= 8


def _offered_and_on_time(branch: Branch, edges_s: Floats) -> Floats:
    trials, chain = branch.trials, branch.chain
    runner, pace = trials.with_effort(EFFORTS["sampled"]).runner(chain), slowest_pace(chain, trials.load)
    lead_s = SECONDS_PER_HOUR if any(station.scaling for station in chain.stations) else 300
    start_s = max(edges_s[0] - max(pace.warmup_s, lead_s), 0.0)
    end_s = min(edges_s[-1] + 2 * pace.e2e_s, trials.load.demand.period_s)
    requests = trials.load.demand.expected.between(np.array([start_s, end_s]))[0] * runner.share
    replications = int(np.clip(_REQUESTS_PER_SPIKE / max(requests, 1), 1, trials.replications(chain)))
    counts = np.zeros((2, len(edges_s) - 1))
    for replication in range(replications):
        run = runner.start(replication, Bins(edges_s, np.append(UNCOUNTED, np.arange(len(edges_s) - 1))), start_s)
        run.feed(runner.chunks(replication, start_s, end_s))
        outcomes = total_rows([tally.rows for tally in runner.finish(run, end_s)])["outcomes"]
        counts += [outcomes.sum(axis=1), outcomes[:, ON_TIME]]
    return counts / (replications * runner.share)
