"""A plan over years: each month's fleet, what is bought and retired, and the cash that goes out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tco.analyses.answers import CandidateYears, Month, PaybackMonth, PoolMonth, YearsPlan
from tco.analyses.sweep.axis import volume_axis
from tco.analyses.sweep.response import Response
from tco.analyses.sweep.sweeper import Sweeper
from tco.analyses.years_wording import years_notices, years_sentences
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison, PoolResult
from tco.cost import cash_flow
from tco.cost.energy import idle_kwh
from tco.cost.lines import FALLING, Bill, CostLine
from tco.cost.ownership import ownership_lines
from tco.cost.pricing import operations_line
from tco.scenario.prices import Finance, Own
from tco.sizing.usage import PoolUsage
from tco.units import HOURS_PER_MONTH


def years_if_asked(planner: Planner, comparison: Comparison) -> YearsPlan | None:
    """A `[finance]` table asks for one. A plan sizes other volumes, so a run with no search has none."""
    return plan_years(planner, comparison) if comparison.scenario.finance and comparison.method != "stated" else None


def plan_years(planner: Planner, comparison: Comparison, finance: Finance | None = None) -> YearsPlan:
    finance = finance or comparison.scenario.finance or Finance()
    axis = volume_axis(comparison)
    numbers = range(1, cash_flow.whole_months(finance.horizon_years) + 1)
    volumes = [(axis.now or 0) * cash_flow.traffic_index(n, finance.growth_per_year, finance.seasons) for n in numbers]
    sweeper = Sweeper(planner, comparison, axis, [each for each in comparison.candidates if each.status == "ok"])
    sweeper.cover(min(volumes), max(volumes), step=2, enough_replicas=50)
    sweeper.narrow_edges(width=1.03)
    plans = [_candidate(response, volumes, finance, comparison) for response in sweeper.responses.values()]
    plans = [replace(plan, paybacks=tuple(_paybacks(plan, plans, comparison))) for plan in plans]
    return YearsPlan(
        comparison=comparison,
        finance=finance,
        candidates=tuple(plans),
        sentences=tuple(years_sentences(plans, finance, comparison)),
        notices=(*years_notices(plans), *sweeper.extended(max(volumes))),
    )


def _candidate(
    response: Response, volumes: Sequence[float], finance: Finance, comparison: Comparison
) -> CandidateYears:
    result, tariffs = response.result, response.result.pools
    passing = [response.fleet(volume) for volume in volumes]
    fleets = [fleet or _nearest_passing(response, volume) for fleet, volume in zip(passing, volumes, strict=True)]
    pools = [
        _pool_months(tariff, [fleet.usage.pools[place] for fleet in fleets if fleet.usage], finance)
        for place, tariff in enumerate(tariffs)
    ]
    shared = operations_line(result.candidate).amount if result.candidate.hybrid else 0.0
    months = tuple(
        Month(
            number=number,
            requests_per_day=volume,
            rental_index=cash_flow.rental_index(number, finance.rental_fall_per_year, finance.contract_months),
            discount_factor=cash_flow.discount_factor(number, finance.discount_rate),
            passes=passes is not None,
            pools=tuple(parts),
            running=math.fsum(part.bill.total for part in parts) + shared,
            useful=served.on_time_output_tokens / 1e6 if comparison.has_tokens else served.on_time / 1e3,
        )
        for number, (volume, passes, served, *parts) in enumerate(
            zip(volumes, passing, (fleet.served for fleet in fleets), *pools, strict=True), start=1
        )
    )
    present_value = cash_flow.present_value([month.cash for month in months], finance.discount_rate)
    useful = cash_flow.present_value([month.useful for month in months], finance.discount_rate)
    remaining = math.fsum(_book_value(tariff.candidate.own, pool) for tariff, pool in zip(tariffs, pools, strict=True))
    remaining *= cash_flow.discount_factor(len(months) + 1, finance.discount_rate)
    outgrown_in = next((month.number for month in months if not month.passes), None)
    return CandidateYears(
        name=result.name,
        colour=result.colour,
        months=months,
        total_cash=math.fsum(month.cash for month in months),
        present_value=present_value,
        remaining_value=remaining,
        unit_cost=(present_value - remaining) / useful if useful and not outgrown_in else None,
        outgrown_in=outgrown_in,
        paybacks=(),
    )


def _nearest_passing(response: Response, volume: float) -> CandidateResult:
    run = min((run for run in response.runs if run.footprint), key=lambda run: abs(math.log(run.at / volume)))
    fleet = response.priced(run.footprint)
    assert fleet, "the candidate passes at today's volume"
    return fleet


def _pool_months(tariff: PoolResult, usages: Sequence[PoolUsage], finance: Finance) -> list[PoolMonth]:
    own = tariff.candidate.own
    return list(_owned(tariff, own, usages) if own else _rented(tariff, usages, finance))


def _owned(tariff: PoolResult, own: Own, usages: Sequence[PoolUsage]) -> Iterator[PoolMonth]:
    """Servers already owned are neither bought nor replaced. One that was bought stays on, needed or not."""
    costs = [tariff.using(usage) for usage in usages]
    needed = [cost.servers or 0 for cost in costs]
    stocks = cash_flow.server_stock(needed, cash_flow.whole_months(own.life_years))
    for usage, cost, servers, stock in zip(usages, costs, needed, stocks, strict=True):
        assert cost.bill, "an ok candidate has a price"
        stock = cash_flow.Stock(0, 0, servers) if own.sunk else stock
        idle = {line.item: line.quantity for line in ownership_lines(own, 0.0, stock.held - servers)}
        if tariff.power:
            idle["energy"] = idle_kwh(tariff.power, (stock.held - servers) * own.replicas_per_server * HOURS_PER_MONTH)
        lines = [CostLine(line.item, line.quantity + idle.get(line.item, 0), line.rate) for line in cost.bill.lines]
        yield PoolMonth(
            name=tariff.name,
            replicas=usage.replicas + usage.spare_replicas,
            servers=stock.held,
            bought=stock.bought,
            retired=stock.retired,
            purchases=stock.bought * (own.price or 0.0),
            resale=stock.retired * own.residual,
            bill=Bill(tuple(line for line in lines if not line.is_capex)),
        )


def _rented(tariff: PoolResult, usages: Sequence[PoolUsage], finance: Finance) -> Iterator[PoolMonth]:
    """What is under contract can grow in any month, and shrinks only when the contract ends.

    That is the reserved base where there is a reserved price, and otherwise the whole of a fixed fleet.
    """
    candidate, rent, committed = tariff.candidate, tariff.candidate.rent, 0
    for number, usage in enumerate(usages, start=1):
        if number == cash_flow.contract_start(number, finance.contract_months):
            committed = 0
        cost, replicas = tariff.using(usage), usage.replicas + usage.spare_replicas
        if rent and rent.reserved_hourly is not None:
            committed = max(committed, cost.reserved_replicas)
            held = candidate.model_copy(update={"rent": rent.model_copy(update={"reserved_replicas": committed})})
            cost = tariff.using(usage, held)
        elif rent and not candidate.fleet.autoscale and usage.hours_at_size == ((replicas, HOURS_PER_MONTH),):
            committed = replicas = max(committed, replicas)
            cost = tariff.using(replace(usage, hours_at_size=((committed, HOURS_PER_MONTH),)))
        assert cost.bill, "an ok candidate has a price"
        index = cash_flow.rental_index(number, finance.rental_fall_per_year, finance.contract_months)
        lines = (replace(line, rate=line.rate * index) if line.item in FALLING else line for line in cost.bill.lines)
        yield PoolMonth(
            name=tariff.name,
            replicas=replicas,
            servers=None,
            bought=0,
            retired=0,
            purchases=0.0,
            resale=0.0,
            bill=Bill(tuple(lines)),
        )


def _book_value(own: Own | None, months: Sequence[PoolMonth]) -> float:
    if own is None or own.price is None:
        return 0.0
    life_months = cash_flow.whole_months(own.life_years)
    return math.fsum(
        month.bought * cash_flow.book_value(own.price, own.residual, life_months, len(months) - index)
        for index, month in enumerate(months)
    )


def _paybacks(plan: CandidateYears, plans: Sequence[CandidateYears], comparison: Comparison) -> Iterator[PaybackMonth]:
    """Against each candidate of its ranking that owns nothing, over the months in which both pass."""
    if not any(month.purchases for month in plan.months):
        return
    (ranking,) = (each for each in comparison.rankings if plan.name in each.names)
    for other in plans:
        if other.name not in ranking.names or _owns(comparison.named(other.name)):
            continue
        end = min(each.outgrown_in or len(each.months) + 1 for each in (plan, other)) - 1
        cash = [[month.cash for month in each.months[:end]] for each in (plan, other)]
        discounted = [[month.cash * month.discount_factor for month in each.months[:end]] for each in (plan, other)]
        month, ahead = cash_flow.payback_month(*cash), cash_flow.months_ahead(*cash)
        lasting_month = next((number for number in range(1, end + 1) if all(ahead[number - 1 :])), None)
        yield PaybackMonth(
            against=other.name,
            month=month,
            discounted_month=cash_flow.payback_month(*discounted),
            lasts=month is not None and month == lasting_month,
            lasting_month=lasting_month,
        )


def _owns(result: CandidateResult) -> bool:
    return any(pool.candidate.own for pool in result.pools)
