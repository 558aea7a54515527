"""What renting costs: a reserved base paid for every hour, on-demand replicas above it, or an API's tokens."""

from collections.abc import Sequence

from tco.cost.lines import CostLine, Item
from tco.scenario.prices import Api, Rent
from tco.units import HOURS_PER_MONTH

HoursAtSize = Sequence[tuple[int, float]]
"""(replicas running, hours a month)."""


def hours_above(base: int, hours_at_size: HoursAtSize) -> float:
    """The replica-hours that a base of this many replicas leaves uncovered."""
    return sum(max(size - base, 0) * hours for size, hours in hours_at_size)


def reserved_base(rent: Rent, hours_at_size: HoursAtSize) -> int:
    """The stated base, or the cheapest. Cost is linear between the sizes that occur, so one of them is the best."""
    reserved_hourly = rent.reserved_hourly
    if reserved_hourly is None:
        return 0
    if rent.reserved_replicas is not None:
        return rent.reserved_replicas
    return min(
        sorted({0, *(size for size, _ in hours_at_size)}),
        key=lambda base: base * HOURS_PER_MONTH * reserved_hourly + hours_above(base, hours_at_size) * rent.hourly,
    )


def in_whole_instances(rent: Rent, hours_at_size: HoursAtSize) -> tuple[tuple[int, float], ...]:
    """Every slot of a running instance is paid for."""
    slots = rent.replicas_per_instance
    return tuple((-(-size // slots) * slots, hours) for size, hours in hours_at_size)


def rental_lines(rent: Rent, base: int, hours_at_size: HoursAtSize) -> tuple[CostLine, ...]:
    slots = rent.replicas_per_instance
    lines = (
        CostLine("on_demand", hours_above(base, hours_at_size), rent.hourly / slots),
        CostLine("extras", hours_above(0, hours_at_size) / HOURS_PER_MONTH, rent.extras_per_month),
    )
    if rent.reserved_hourly is None:
        return lines
    return (CostLine("reserved", base * HOURS_PER_MONTH, rent.reserved_hourly / slots), *lines)


def api_lines(api: Api, input_tokens: float, output_tokens: float, cached_share: float) -> tuple[CostLine, ...]:
    """What a cache in use does not hold is written to it. Reads and writes with no price of their own cost as input."""
    found = cached_share if api.cached_input_per_m is not None else 0.0
    written = 1 - cached_share if api.cache_write_per_m is not None and cached_share else 0.0
    prompts: tuple[tuple[Item, float, float | None], ...] = (
        ("api_input", 1 - written - found, api.input_per_m),
        ("api_cached_input", found, api.cached_input_per_m),
        ("api_cache_write", written, api.cache_write_per_m),
    )
    return (
        *(
            CostLine(item, input_tokens * max(share, 0) / 1e6, rate)
            for item, share, rate in prompts
            if rate is not None
        ),
        CostLine("api_output", output_tokens / 1e6, api.output_per_m),
    )
