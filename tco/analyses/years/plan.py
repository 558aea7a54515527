"""Each candidate's cash through the months, and who is cheapest over all of them."""

import math
from collections.abc import Iterator, Mapping, Sequence

from tco.analyses.answers import CandidateYears, Month, PaybackMonth, YearsPlan, for_model
from tco.analyses.sweep.axis import volume_axis
from tco.analyses.sweep.curve import FleetCurve
from tco.analyses.sweep.sweep import Sweep, cheapest
from tco.analyses.years.fleets import monthly_volumes, size_months
from tco.analyses.years.pools import book_value, orders, pool_months
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison, Ranking
from tco.cost import cash_flow
from tco.cost.pricing import operations_line
from tco.finding import Finding
from tco.scenario.prices import Finance, Site


def years_if_asked(planner: Planner, comparison: Comparison) -> YearsPlan | None:
    """A `[finance]` table asks for one. A plan sizes other volumes, so a run with no search has none."""
    return plan_years(planner, comparison) if comparison.scenario.finance and comparison.method != "stated" else None


def plan_years(planner: Planner, comparison: Comparison, finance: Finance | None = None) -> YearsPlan:
    finance = finance or comparison.scenario.finance or Finance()
    passing = [result for result in comparison.candidates if result.status == "ok"]
    sweep = Sweep(planner, comparison, volume_axis(comparison), passing)
    size_months(sweep, monthly_volumes(sweep.axis.now or 0.0, finance))
    return plan_on(sweep.curves, comparison, finance)


def plan_on(curves: Mapping[str, FleetCurve], comparison: Comparison, finance: Finance) -> YearsPlan:
    """From fleets that were sized along the volume. Nothing is simulated."""
    volumes = monthly_volumes(volume_axis(comparison).now or 0.0, finance)
    passing = [result for result in comparison.candidates if result.status == "ok"]
    plans = {result.name: _candidate(result, curves[result.name], volumes, finance) for result in passing}
    paybacks: dict[str, tuple[PaybackMonth, ...]] = {}
    winners, verdict, findings = [], [], []
    for ranking in comparison.rankings:
        ranked = [plans[name] for name in ranking.names if name in plans]
        lasting = {plan.name: plan for plan in ranked if not plan.outgrown_in}
        winner = cheapest({name: plan.net_present_value for name, plan in lasting.items()})
        winners.append(winner)
        verdict += for_model(ranking.model, _verdict(ranking, winner, plans, comparison.scenario.currency, finance))
        paybacks |= {plan.name: tuple(_paybacks(plan, ranked)) for plan in ranked}
        findings += for_model(ranking.model, _least_cash(list(lasting.values()), comparison.scenario.currency, finance))
    for plan in plans.values():
        is_discounted = bool(finance.discount_rate)
        findings += (
            Finding("payback_month", name=plan.name, payback=each, is_discounted=is_discounted)
            for each in paybacks[plan.name]
        )
        # The verdict is all that some outputs show, so it has what limits a plan that lasts, and a winner's orders.
        (findings if plan.outgrown_in else verdict).extend(_when_the_site_fills(plan, comparison.scenario.site))
        (verdict if plan.name in winners else findings).extend(_when_to_order(plan))
    outgrown = (plan for plan in plans.values() if plan.outgrown_in)
    return YearsPlan(
        comparison=comparison,
        finance=finance,
        candidates=tuple(plans.values()),
        paybacks=paybacks,
        winners=tuple(winners),
        verdict=tuple(verdict),
        findings=tuple(findings),
        notices=tuple(
            Finding("fleet_outgrown", month=plan.outgrown_in, by_max_kw=_is_outgrown_by_max_kw(plan)).about(plan.name)
            for plan in outgrown
        ),
    )


def _candidate(today: CandidateResult, curve: FleetCurve, volumes: Sequence[float], finance: Finance) -> CandidateYears:
    """A month that does not pass is given the fleet of the last that did."""
    by_volume = {volume: curve.fleet(volume) for volume in set(volumes)}
    fleets: list[CandidateResult] = []
    for volume in volumes:
        fleets.append(by_volume[volume] or (fleets[-1] if fleets else today))
    owns = [pool.candidate.own for pool in today.pools]
    pools = [pool_months([fleet.pools[place] for fleet in fleets], finance) for place in range(len(owns))]
    ordered = [(own, order) for own, pool in zip(owns, pools, strict=True) for order in orders(own, pool) if own]
    paid_early = math.fsum(
        order.servers * (own.price or 0.0) * (cash_flow.discount_factor(order.month, finance.discount_rate) - 1)
        for own, order in ordered
        if order.month < 1
    )
    shared = operations_line(today.candidate).amount if today.candidate.hybrid else 0.0
    months = tuple(
        Month(
            number=number,
            requests_per_day=volume,
            rental_index=cash_flow.rental_index(number, finance.rental_fall_per_year, finance.contract_months),
            discount_factor=cash_flow.discount_factor(number, finance.discount_rate),
            passes=by_volume[volume] is not None,
            pools=tuple(parts),
            paid_early=paid_early if number == 1 else 0.0,
            running=math.fsum(part.bill.total for part in parts) + shared,
            useful=fleet.useful_units,
        )
        for number, (volume, fleet, *parts) in enumerate(zip(volumes, fleets, *pools, strict=True), start=1)
    )
    present_value = math.fsum(month.present_value for month in months)
    useful = math.fsum(month.useful * month.discount_factor for month in months)
    remaining = math.fsum(map(book_value, owns, pools)) * cash_flow.discount_factor(
        len(months) + 1, finance.discount_rate
    )
    outgrown_in = next((month.number for month in months if not month.passes), None)
    is_held = ((by_volume[volume] or curve.next_sized(volume)).is_held_by_max_kw for volume in volumes)
    return CandidateYears(
        name=today.name,
        colour=today.colour,
        months=months,
        total_cash=math.fsum(month.cash for month in months),
        present_value=present_value,
        remaining_value=remaining,
        unit_cost=(present_value - remaining) / useful if useful and not outgrown_in else None,
        outgrown_in=outgrown_in,
        max_kw_binds_in=next((number for number, held in enumerate(is_held, start=1) if held), None),
        orders=tuple(sorted((order for _, order in ordered), key=lambda order: order.month)),
    )


def _is_outgrown_by_max_kw(plan: CandidateYears) -> bool:
    return bool(plan.max_kw_binds_in and plan.outgrown_in and plan.max_kw_binds_in <= plan.outgrown_in)


def _verdict(
    ranking: Ranking, winner: str | None, plans: Mapping[str, CandidateYears], currency: str, finance: Finance
) -> Iterator[Finding]:
    if ranking.winner is None:
        return
    today = plans[ranking.winner]
    yield Finding(
        "cheapest_over_the_plan",
        now=today.name,
        now_value=today.net_present_value,
        outgrown_in=today.outgrown_in,
        by_max_kw=_is_outgrown_by_max_kw(today),
        winner=winner,
        value=plans[winner].net_present_value if winner else None,
        months=len(today.months),
        is_discounted=bool(finance.discount_rate),
        is_net=any(plans[name].remaining_value for name in ranking.names if name in plans),
        currency=currency,
    )


def _least_cash(lasting: Sequence[CandidateYears], currency: str, finance: Finance) -> Iterator[Finding]:
    if best := min(lasting, key=lambda plan: plan.present_value, default=None):
        yield Finding(
            "least_cash",
            name=best.name,
            value=best.present_value,
            months=len(best.months),
            is_discounted=bool(finance.discount_rate),
            currency=currency,
        )


def _when_the_site_fills(plan: CandidateYears, site: Site) -> Iterator[Finding]:
    if month := plan.max_kw_binds_in:
        yield Finding(
            "max_kw_binds",
            name=plan.name,
            month=month,
            max_kw=site.max_kw,
            passes=plan.months[month - 1].passes,
            is_hybrid=len(plan.months[0].pools) > 1,
        )


def _when_to_order(plan: CandidateYears) -> Iterator[Finding]:
    passing = tuple(each for each in plan.orders if each.month < each.serves_from < (plan.outgrown_in or math.inf))
    if passing:
        yield Finding("when_to_order", name=plan.name, orders=passing)


def _paybacks(plan: CandidateYears, ranked: Sequence[CandidateYears]) -> Iterator[PaybackMonth]:
    """Against each candidate of its ranking that owns nothing, over the months in which both pass."""
    for other in ranked if plan.orders else ():
        if any(pool.servers is not None for pool in other.months[0].pools):
            continue
        end = min(each.outgrown_in or len(each.months) + 1 for each in (plan, other)) - 1
        cash = [[month.cash for month in each.months[:end]] for each in (plan, other)]
        discounted = [[month.present_value for month in each.months[:end]] for each in (plan, other)]
        month, ahead = cash_flow.payback_month(*cash), cash_flow.months_ahead(*cash)
        lasting_month = next((number for number in range(1, end + 1) if all(ahead[number - 1 :])), None)
        yield PaybackMonth(
            against=other.name,
            month=month,
            discounted_month=cash_flow.payback_month(*discounted),
            lasts=month is not None and month == lasting_month,
            lasting_month=lasting_month,
        )
