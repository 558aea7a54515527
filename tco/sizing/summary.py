"""From a simulated period to a month's figures. The simulation supplies shares; the stated volume supplies totals."""

import numpy as np
from scipy.sparse import csr_array

from tco.arrays import Floats
from tco.scenario.targets import Slo
from tco.sim.kernel.count import BUCKETS
from tco.sim.kernel.state import ON_TIME
from tco.sim.tally import percentiles_s
from tco.sizing.estimate import BUSY, WHOLE, Counts, Estimate
from tco.sizing.load import Cells
from tco.sizing.runner import Billing
from tco.sizing.usage import Latency, PoolUsage, Served, Timeline
from tco.traffic.demand import Demand
from tco.units import HOURS_PER_MONTH

SHARES = (0.5, 0.95, 0.99)


def served_of(estimate: Estimate, demand: Demand, slo: Slo) -> Served:
    rows, offered = estimate.rows, demand.requests_per_month
    scale = offered / estimate.offered[WHOLE]
    on_time, late, rejected, timed_out, lost = (rows["outcomes"].sum(axis=0) * scale).tolist()
    histograms = np.sum([pool.histograms.sum(axis=0) for pool in estimate.pools], axis=0).reshape(3, BUCKETS)
    ttft, tpot, e2e = map(_latency, histograms, rows["latency_sum_s"].sum(axis=0))
    attainment = estimate.attainment[:, : len(slo.tiers)]
    return Served(
        offered=offered,
        on_time=on_time,
        late=late,
        rejected=rejected,
        timed_out=timed_out,
        lost=lost,
        retries=float(rows["retries"].sum() * scale),
        on_time_input_tokens=_monthly(rows["on_time_input_tokens"], estimate, "input_tokens", demand),
        on_time_output_tokens=_monthly(rows["on_time_output_tokens"], estimate, "output_tokens", demand),
        tier_attainment=tuple(attainment[WHOLE].tolist()),
        tier_busy_hour_attainment=tuple(attainment[BUSY].tolist()),
        attainment_error=float(estimate.error[WHOLE, 0]),
        ttft_ms=ttft,
        tpot_ms=tpot,
        e2e_ms=e2e,
    )


def work_of(name: str, counts: Counts, estimate: Estimate, demand: Demand) -> PoolUsage:
    """A pool's share of the requests and tokens."""
    rows = counts.rows
    return PoolUsage(
        name=name,
        requests=float(rows["outcomes"].sum() / estimate.offered[WHOLE] * demand.requests_per_month),
        input_tokens=_monthly(rows["input_tokens"], estimate, "input_tokens", demand),
        output_tokens=_monthly(rows["output_tokens"], estimate, "output_tokens", demand),
    )


def hours_at_size(billing: Billing, period_s: float) -> tuple[tuple[int, float], ...]:
    return tuple((size, seconds / period_s * HOURS_PER_MONTH) for size, seconds in billing.seconds_at_size.items())


def per_second_by_step(by_cell: Floats, cells: Cells) -> Floats:
    """Sums each step's cells, and divides by its length."""
    return np.asarray(((_cells_to_steps(cells) @ by_cell).T / np.diff(cells.step_edges_s)).T)


def timeline_of(estimate: Estimate, cells: Cells) -> Timeline:
    outcomes = per_second_by_step(estimate.rows["outcomes"], cells)
    histograms = _cells_to_steps(cells) @ sum(
        (pool.histograms for pool in estimate.pools[1:]), estimate.pools[0].histograms
    )
    p95_s = [
        [percentiles_s(metric, (0.95,))[0] for metric in step.reshape(3, BUCKETS)] for step in histograms.toarray()
    ]
    ttft_ms, tpot_ms, e2e_ms = np.array(p95_s).T * 1000
    return Timeline(
        start_s=cells.step_edges_s[:-1],
        step_s=float(cells.step_edges_s[1]),
        offered_rps=outcomes.sum(axis=1),
        on_time_rps=outcomes[:, ON_TIME],
        ttft_p95_ms=ttft_ms,
        tpot_p95_ms=tpot_ms,
        e2e_p95_ms=e2e_ms,
    )


def _cells_to_steps(cells: Cells) -> csr_array:
    return csr_array((np.ones(len(cells)), (cells.steps, np.arange(len(cells)))))


def _monthly(part: Floats, estimate: Estimate, tokens: str, demand: Demand) -> float:
    mean_tokens = demand.mean_input_tokens if tokens == "input_tokens" else demand.mean_output_tokens
    return float(part.sum() / estimate.rows[tokens].sum() * mean_tokens * demand.requests_per_month)


def _latency(histogram: Floats, sum_s: float) -> Latency | None:
    if not histogram.any():
        return None
    return Latency(float(sum_s / histogram.sum() * 1000), *(percentiles_s(histogram, SHARES) * 1000).tolist())
