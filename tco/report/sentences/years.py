"""A plan over years in words."""

from collections.abc import Sequence

from tco.analyses.answers import Order, PaybackMonth
from tco.report.sentences import Place, setting, warning, words
from tco.report.wording import counted, figure, listed, money, percent
from tco.scenario.prices import Finance

_ORDERS_NAMED = 6


@words
def cheapest_over_the_plan(
    *,
    now: str,
    now_value: float,
    outgrown_in: int | None,
    by_max_kw: bool,
    winner: str | None,
    value: float | None,
    months: int,
    is_discounted: bool,
    is_net: bool,
    currency: str,
    place: Place,
) -> str:
    plan = f"over the {months}-month plan"
    limit = setting("site.max_kw", place) if by_max_kw else "its fleet"
    outgrown = f"{now} is cheapest now, but outgrows {limit} in month {outgrown_in}"
    if value is None:
        return f"{outgrown}, and no candidate lasts {plan}."
    terms = f"{' in present value' * is_discounted}{', net of what the servers are still worth' * is_net}"
    if winner == now:
        return f"{now} is cheapest both now and {plan}, at {money(value, currency)}{terms}."
    if outgrown_in:
        return f"{outgrown}; {winner} is cheapest {plan}, at {money(value, currency)}{terms}."
    return (
        f"{now} is cheapest now, but {winner} is cheapest {plan}: {money(value, currency)} against "
        f"{money(now_value, currency)}{terms}."
    )


@words
def least_cash(name: str, value: float, months: int, is_discounted: bool, currency: str) -> str:
    return (
        f"Over {counted(months, 'month')}, {name} takes the least cash: {money(value, currency)}"
        f"{' in present value' if is_discounted else ', not discounted'}."
    )


@words
def payback_month(name: str, payback: PaybackMonth, is_discounted: bool) -> str:
    if payback.month is None:
        return f"{name} does not pay back against {payback.against} within the plan."
    discounted = f"month {payback.discounted_month}" if payback.discounted_month else "not within the plan"
    at_last = f"stays ahead from month {payback.lasting_month}" if payback.lasting_month else "ends the plan behind"
    return (
        f"{name} pays back against {payback.against} in month {payback.month}"
        f"{f' (discounted: {discounted})' * is_discounted}"
        f"{'' if payback.lasts else f', but falls behind again later, and {at_last}'}."
    )


@words
def over_max_kw(kw: float, max_kw: float, fits: bool, place: Place) -> str:
    limit = setting("site.max_kw", place)
    if fits:
        return f"misses the SLO on the servers that {limit} of {max_kw:g} kW allows"
    return f"needs {figure(kw)} kW for its servers, with PUE, and {limit} allows {max_kw:g}"


@words
def max_kw_binds(name: str, month: int, max_kw: float, passes: bool, is_hybrid: bool, place: Place) -> str:
    binds = f"{'The Power limit' if place == 'app' else 'site.max_kw'} of {max_kw:g} kW binds {name} in month {month}"
    if not passes:
        return f"{binds}: that month needs more servers than it allows."
    return f"{binds}: no further server fits{', so any growth goes to its overflow' * is_hybrid}."


@words
def when_to_order(name: str, orders: Sequence[Order]) -> str:
    def when(month: int) -> str:
        return f"in month {month}" if month > 0 else f"{counted(1 - month, 'month')} before the plan starts"

    named = [f"{counted(order.servers, 'server')} {when(order.month)}" for order in orders[:_ORDERS_NAMED]]
    if later := orders[_ORDERS_NAMED:]:
        named.append(f"{sum(order.servers for order in later):,} more by month {max(later[-1].month, 1)}")
    return f"For {name}, order {listed(named)}."


@warning
def fleet_outgrown(month: int, by_max_kw: bool, place: Place) -> str:
    mend = f"Raise {setting('site.max_kw', place)}, or make it the primary of a hybrid that rents the rest."
    limits = (setting(key, place) for key in ("fleet.replicas", "fleet.autoscale.max", "own.servers_available"))
    mend = mend if by_max_kw else "Raise or remove its {}, {} or {}.".format(*limits)
    return f"It no longer passes in month {month}, so its cash is not compared. {mend}"


def years_assumptions(finance: Finance) -> str:
    growth, fall = finance.growth_per_year, finance.rental_fall_per_year
    clauses = [
        f"cash before tax, discounted at {percent(finance.discount_rate)} a year",
        f"traffic {'up' if growth > 0 else 'down'} {percent(abs(growth))} a year" if growth else "no traffic growth",
        "monthly seasons" if finance.seasons else "no seasons",
        f"rental and API prices down {percent(fall)} a year" if fall else "steady rental prices",
        f"contracts of {counted(finance.contract_months, 'month')}",
    ]
    interpolated = " Some months' fleets are interpolated between months that were sized, and may be a replica out."
    return (
        f"It assumes {listed(clauses)}. New servers have today's price and speed, and are paid for "
        "their lead time before they are needed; any already owned last to the end."
        f"{interpolated * bool(growth or finance.seasons)}"
    )
