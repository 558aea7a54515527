"""One pool through the months: servers bought, held and sold, or a rental under contract."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tco.analyses.answers import Order, PoolMonth
from tco.comparison.results import PoolResult
from tco.cost import cash_flow
from tco.cost.energy import idle_kwh
from tco.cost.lines import FALLING, Bill, CostLine
from tco.cost.ownership import largest_size, ownership_lines
from tco.scenario.prices import Finance, Own
from tco.sim.result import PoolUsage
from tco.units import HOURS_PER_MONTH


def pool_months(needs: Sequence[PoolResult], finance: Finance) -> list[PoolMonth]:
    """`needs` holds the pool as each month alone would have it."""
    own = needs[0].candidate.own
    return list(_owned(own, needs) if own else _rented(needs, finance))


def orders(own: Own | None, months: Sequence[PoolMonth]) -> Iterator[Order]:
    for number, month in enumerate(months, start=1):
        if own and month.delivered:
            yield Order(
                pool=month.name, servers=month.delivered, month=number - own.lead_time_months, serves_from=number
            )


def book_value(own: Own | None, months: Sequence[PoolMonth]) -> float:
    """At the horizon. A server's life starts when it is delivered."""
    if own is None or own.price is None:
        return 0.0
    life_months = cash_flow.whole_months(own.life_years)
    return math.fsum(
        month.delivered * cash_flow.book_value(own.price, own.residual, life_months, len(months) - index)
        for index, month in enumerate(months)
    )


def _owned(own: Own, needs: Sequence[PoolResult]) -> Iterator[PoolMonth]:
    """Servers already owned are neither bought nor replaced. One that was bought stays on, needed or not."""
    stocks = cash_flow.server_stock([pool.servers or 0 for pool in needs], cash_flow.whole_months(own.life_years))
    if own.sunk:
        stocks = [cash_flow.Stock(0, 0, pool.servers or 0) for pool in needs]
    ordered = [0] * len(needs)
    for index, stock in enumerate(stocks):
        ordered[max(index - own.lead_time_months, 0)] += stock.bought
    for pool, stock, bought in zip(needs, stocks, ordered, strict=True):
        assert pool.bill and pool.usage, "an ok candidate has a fleet and a price"
        unneeded, power, slots = stock.held - (pool.servers or 0), pool.power, stock.held * own.replicas_per_server
        idle = {line.item: line.quantity for line in ownership_lines(own, 0.0, unneeded)}
        idle["energy"] = idle_kwh(power, unneeded * own.replicas_per_server * HOURS_PER_MONTH)
        lines = [CostLine(line.item, line.quantity + idle.get(line.item, 0), line.rate) for line in pool.bill.lines]
        watts = slots * power.idle_w + largest_size(pool.usage) * (power.loaded_w - power.idle_w) if power else None
        yield PoolMonth(
            name=pool.name,
            replicas=largest_size(pool.usage),
            servers=stock.held,
            bought=bought,
            delivered=stock.bought,
            retired=stock.retired,
            peak_kw=watts and watts * pool.site.pue / 1000,
            purchases=bought * (own.price or 0.0),
            resale=stock.retired * own.residual,
            bill=Bill(tuple(line for line in lines if not line.is_capex)),
        )


def _rented(needs: Sequence[PoolResult], finance: Finance) -> Iterator[PoolMonth]:
    """What is under contract can grow in any month, and shrinks only when the contract ends.

    That is the reserved base where there is a reserved price, and otherwise the whole of a fixed fleet.
    """
    committed = 0
    for number, pool in enumerate(needs, start=1):
        candidate, rent, usage = pool.candidate, pool.candidate.rent, pool.usage
        assert usage, "an ok candidate has a fleet"
        if number == cash_flow.contract_start(number, finance.contract_months):
            committed = 0
        replicas = usage.replicas + usage.spare_replicas
        if rent and rent.reserved_hourly is not None:
            committed = max(committed, pool.reserved_replicas)
            held = candidate.model_copy(update={"rent": rent.model_copy(update={"reserved_replicas": committed})})
            pool = pool.using(usage, held)
        elif rent and not candidate.fleet.autoscale and _is_fixed_all_month(usage):
            committed = replicas = max(committed, replicas)
            pool = pool.using(replace(usage, hours_at_size=((committed, HOURS_PER_MONTH),)))
        assert pool.bill, "an ok candidate has a price"
        index = cash_flow.rental_index(number, finance.rental_fall_per_year, finance.contract_months)
        lines = (replace(line, rate=line.rate * index) if line.item in FALLING else line for line in pool.bill.lines)
        yield PoolMonth(name=pool.name, replicas=replicas, bill=Bill(tuple(lines)))


def _is_fixed_all_month(usage: PoolUsage) -> bool:
    return len(usage.hours_at_size) == 1 and math.isclose(usage.hours_at_size[0][1], HOURS_PER_MONTH)
