"""What owning servers costs. They are bought whole, and every slot is paid for all month."""

from tco.cost.lines import CostLine
from tco.scenario.prices import Own
from tco.sim.result import PoolUsage


def monthly_capital_cost(price: float, residual: float, life_years: float, cost_of_capital: float) -> float:
    """The level monthly payment that recovers the price, less the resale value, over the server's life."""
    months = life_years * 12
    monthly_rate = cost_of_capital / 12
    discount = float((1 + monthly_rate) ** -months)
    if discount == 1:
        return (price - residual) / months
    return (price - residual * discount) * monthly_rate / (1 - discount)


def servers_for(replicas: int, replicas_per_server: int) -> int:
    return -(-replicas // replicas_per_server)


def largest_size(usage: PoolUsage) -> int:
    """The most replicas that run at once, spares included."""
    return max([usage.replicas + usage.spare_replicas, *(size for size, hours in usage.hours_at_size if hours > 0)])


def servers_of(own: Own, usage: PoolUsage) -> int:
    return servers_for(largest_size(usage), own.replicas_per_server)


def ownership_lines(own: Own, price: float, servers: float) -> tuple[CostLine, ...]:
    return (
        CostLine("capital", servers, monthly_capital_cost(price, own.residual, own.life_years, own.cost_of_capital)),
        CostLine("support", servers, price * own.support_per_year / 12),
        CostLine("rack", servers, own.rack_per_month),
        CostLine("network", servers, own.network_per_month),
    )


def break_even_hours(price: float, running_hourly: float, rented_hourly: float) -> float | None:
    """The hours after which a server, bought and run, has cost as much as renting its like. None when it never does."""
    saved_hourly = rented_hourly - running_hourly
    return price / saved_hourly if saved_hourly > 0 else None
