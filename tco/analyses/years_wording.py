"""A plan over years in words."""

from collections.abc import Iterator, Sequence

from tco.analyses.answers import CandidateYears, PaybackMonth
from tco.comparison.results import Comparison
from tco.finding import Finding, Notice
from tco.scenario.prices import Finance
from tco.wording import counted, listed, money, percent


def years_sentences(plans: Sequence[CandidateYears], finance: Finance, comparison: Comparison) -> Iterator[str]:
    currency = comparison.scenario.currency
    for ranking in comparison.rankings:
        lasting = [plan for plan in plans if plan.name in ranking.names and not plan.outgrown_in]
        if not lasting:
            continue
        best = min(lasting, key=lambda plan: plan.present_value)
        yield (
            f"Over {counted(len(best.months), 'month')}, {best.name} takes the least cash"
            f"{f' for {ranking.model}' if ranking.model else ''}: {money(best.present_value, currency)}"
            f"{' in present value' if finance.discount_rate else ', not discounted'}."
        )
        net = min(lasting, key=lambda plan: plan.present_value - plan.remaining_value)
        if net is not best:
            yield (
                f"{net.name} costs less if its servers are then worth their book value of "
                f"{money(net.remaining_value, currency)}{' in present value' * bool(finance.discount_rate)}."
            )
    for plan in plans:
        yield from (_payback(plan, payback, finance) for payback in plan.paybacks)


def _payback(plan: CandidateYears, payback: PaybackMonth, finance: Finance) -> str:
    if payback.month is None:
        return f"{plan.name} does not pay back against {payback.against} within the plan."
    discounted = f"month {payback.discounted_month}" if payback.discounted_month else "not within the plan"
    at_last = f"stays ahead from month {payback.lasting_month}" if payback.lasting_month else "ends the plan behind"
    return (
        f"{plan.name} pays back against {payback.against} in month {payback.month}"
        f"{f' (discounted: {discounted})' if finance.discount_rate else ''}"
        f"{'' if payback.lasts else f', but falls behind again later, and {at_last}'}."
    )


def years_assumptions(finance: Finance) -> str:
    growth, fall = finance.growth_per_year, finance.rental_fall_per_year
    clauses = [
        f"cash before tax, discounted at {percent(finance.discount_rate)} a year",
        f"traffic {'up' if growth > 0 else 'down'} {percent(abs(growth))} a year" if growth else "no traffic growth",
        "monthly seasons" if finance.seasons else "no seasons",
        f"rental and API prices down {percent(fall)} a year" if fall else "steady rental prices",
        f"contracts of {counted(finance.contract_months, 'month')}",
    ]
    return (
        f"It assumes {listed(clauses)}. New servers have today's price and speed, and arrive in the month they are "
        "needed; any already owned last to the end."
        f"{' Fleets at other volumes are estimates, and may be a replica out.' * bool(growth or finance.seasons)}"
    )


def years_notices(plans: Sequence[CandidateYears]) -> Iterator[Finding]:
    for plan in plans:
        if plan.outgrown_in:
            yield Notice(
                "fleet_outgrown",
                f"{plan.name}: It no longer passes in month {plan.outgrown_in}, so its cash is not compared. Raise or "
                "remove its fleet.replicas, autoscale.max or own.servers_available.",
            )
