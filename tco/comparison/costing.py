"""A candidate's fleets with their bills, and the cheapest of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tco.comparison.pricing import Tariff, operations_line, price_pool
from tco.comparison.results import PoolCost
from tco.cost.lines import Bill
from tco.scenario.candidate import Candidate
from tco.sizing.usage import SimResult


@dataclass(frozen=True, eq=False)
class PricedFleet:
    candidate: Candidate
    usage: SimResult
    costs: tuple[PoolCost, ...]

    @property
    def replicas(self) -> int:
        return sum(pool.replicas for pool in self.usage.pools)

    @property
    def bill(self) -> Bill | None:
        """None unless every pool has a price."""
        return self._joined([cost.bill for cost in self.costs])

    @property
    def fully_loaded(self) -> Bill | None:
        if not any(cost.fully_loaded for cost in self.costs):
            return None
        return self._joined([cost.fully_loaded or cost.bill for cost in self.costs])

    @property
    def per_m_tokens(self) -> float | None:
        bill, tokens = self.bill, self.usage.served.on_time_output_tokens
        return bill.total / tokens * 1e6 if bill and tokens else None

    @property
    def per_1k_requests(self) -> float | None:
        bill, requests = self.bill, self.usage.served.on_time
        return bill.total / requests * 1e3 if bill and requests else None

    def _joined(self, bills: Sequence[Bill | None]) -> Bill | None:
        if None in bills:
            return None
        own_lines = (operations_line(self.candidate),) if self.candidate.hybrid else ()
        return Bill.of((*filter(None, bills), Bill(own_lines)))


def cheapest_fleet(candidate: Candidate, tariffs: Sequence[Tariff], options: Sequence[SimResult]) -> PricedFleet | None:
    """Of those that pass, the cheapest per useful token; if none does, the one that comes nearest."""
    fleets = [PricedFleet(candidate, usage, tuple(map(price_pool, tariffs, usage.pools))) for usage in options]
    if passing := [fleet for fleet in fleets if fleet.usage.failure is None]:
        return min(passing, key=lambda fleet: math.inf if fleet.per_m_tokens is None else fleet.per_m_tokens)
    return max(fleets, key=lambda fleet: fleet.usage.served.busy_hour_attainment, default=None)
