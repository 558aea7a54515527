"""The prefix cache and the chargeback as rows of text, the same for every output."""

from collections.abc import Iterator
from typing import NamedTuple

from tco.comparison.chargeback import cost_per_user
from tco.comparison.results import CandidateResult, Comparison
from tco.report.ranking_table import NONE
from tco.report.wording import money, percent


class TextTable(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]
    """The first cell of each names it."""


def chargeback_table(comparison: Comparison, result: CandidateResult) -> TextTable | None:
    """None unless several workloads share a fleet."""
    charges = comparison.charges[result.name]
    if len(charges) < 2:
        return None

    def cost(amount: float | None) -> str:
        return NONE if amount is None else money(amount, result.currency)

    rows = [
        [each.name, percent(each.served.attainment)]
        + [cost(amount) for amount in (each.monthly_cost, each.idle_cost, each.unit_cost, each.alone_monthly_cost)]
        for each in charges
    ]
    headers = ["Workload", "In time", "A month", "Of which idle", f"Per {comparison.unit}", "A month, alone"]
    return TextTable(f"Who pays for {result.name}", headers, rows)


def chargeback_tables(comparison: Comparison) -> Iterator[TextTable]:
    return filter(None, (chargeback_table(comparison, result) for result in comparison.ranked))


def cache_table(comparison: Comparison) -> TextTable | None:
    """None unless the traffic has prefixes or conversations, or states its users."""
    has_users = any(each.demand.traffic.users for each in comparison.workloads)
    if not (has_users or any(each.demand.has_structure for each in comparison.workloads)):
        return None
    rows = []
    for result in comparison.ranked:
        hit, per_user = result.cache_hit_share, cost_per_user(comparison.charges[result.name], comparison.workloads)
        hosted = sum((pool.usage.host_hit_share or 0) for pool in result.pools if pool.usage)
        cached = NONE if hit is None else percent(hit) + " (assumed)" * bool(result.candidate.api)
        routing = result.candidate.fleet.routing.replace("_", " ") if result.candidate.measurements else NONE
        cells = [result.name, routing, cached, percent(hosted) if result.candidate.host_cache else NONE]
        rows.append(cells + [NONE if per_user is None else money(per_user, result.currency)] * has_users)
    headers = ["Candidate", "Routing", "Prompt tokens cached", "From host memory", *["A user, a month"] * has_users]
    return TextTable("The prefix cache" + ", and the cost a user" * has_users, headers, rows)
