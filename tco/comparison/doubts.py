"""What to know before trusting one candidate's figures: the audit, the fit, and where it runs beyond both."""

import math
from collections.abc import Iterator

from tco.comparison import gate
from tco.comparison.costing import PricedFleet
from tco.comparison.results import PoolResult
from tco.curves.audit import audit_curve, audit_lengths
from tco.finding import Finding, Notice
from tco.sim.fit import Fit
from tco.sizing.usage import PoolUsage
from tco.traffic.demand import Demand
from tco.wording import percent

BEYOND_MEASURED_BATCH = 1.25
NOTABLE_SHARE_OF_BUSY_TIME = 0.05


def pool_notices(pool: PoolResult, bar: gate.Bar | None, whole_demand: Demand | None) -> Iterator[Finding]:
    """`whole_demand` is None for a hybrid's pool, whose lengths are those of the requests that reach it."""
    yield from gate.score_notices(bar, pool.name, pool.score)
    curve, fit, usage = pool.curve, pool.fit, pool.usage
    if curve is None or fit is None:
        return
    yield from (*curve.notices, *audit_curve(curve), *fit.notices)
    if whole_demand:
        yield from audit_lengths(curve, whole_demand.mean_input_tokens, whole_demand.mean_output_tokens)
    elif usage and usage.requests:
        yield from audit_lengths(curve, usage.input_tokens / usage.requests, usage.output_tokens / usage.requests)
    if usage:
        yield from _batches_outside_measured(usage, fit)


def doubtful_fleet(
    fleet: PricedFleet, optimistic: PricedFleet | None, cautious: PricedFleet | None
) -> Iterator[Finding]:
    """A fleet whose size is given cannot grow with the range, so it is its verdict that is in doubt."""
    own = fleet.candidate.own
    if fleet.candidate.fleet.replicas is None and not (own and own.servers_available):
        return
    if fleet.usage.failure is None and cautious and cautious.usage.failure:
        yield Notice(
            "fleet_may_fail",
            f"It passes on the best fit, but at the cautious end of the range it {cautious.usage.failure}. Add "
            "replicas, or measure what the other warnings ask for.",
        )
    if fleet.usage.failure and optimistic and optimistic.usage.failure is None:
        yield Notice(
            "fleet_may_pass",
            "It fails on the best fit, but passes at the optimistic end of the range. Measure what the other warnings "
            "ask for before ruling it out.",
        )


def _batches_outside_measured(usage: PoolUsage, fit: Fit) -> Iterator[Finding]:
    if usage.hours_at_batch is None or not usage.hours_at_batch.any():
        return
    measured = max((1.0, *fit.batches))
    beyond = usage.hours_at_batch[math.ceil(measured * BEYOND_MEASURED_BATCH) + 1 :].sum()
    if (share := float(beyond / usage.hours_at_batch.sum())) > NOTABLE_SHARE_OF_BUSY_TIME:
        yield Notice(
            "batch_outside_measured",
            f"For {percent(share)} of its busy time the batch is well above the largest measured (about "
            f"{measured:.0f}), so its speed there is extrapolated. Measure at a higher load, or set max_batch.",
        )
