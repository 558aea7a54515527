"""When a bought server has paid for itself against renting the same hardware, the way vendors' papers work it out."""

from collections.abc import Iterator, Sequence

from tco.comparison.results import CandidateResult, Payback, PoolResult
from tco.cost.lines import Bill
from tco.cost.ownership import break_even_hours, largest_size, ownership_lines
from tco.cost.pricing import per_server_kwh
from tco.cost.rental import rental_lines, reserved_base
from tco.scenario.prices import Rent
from tco.units import HOURS_PER_MONTH


def paybacks(result: CandidateResult, results: Sequence[CandidateResult]) -> Iterator[Payback]:
    """One for each rented candidate with the same measurements. Every slot counts as needed, at full load."""
    owned = result.pools[0]
    own = owned.candidate.own
    if result.candidate.hybrid or own is None or own.price is None or own.sunk:
        return
    slots, life_hours = own.replicas_per_server, own.life_years * 12 * HOURS_PER_MONTH
    monthly = Bill(ownership_lines(own, own.price, servers=1)).opex + slots * (owned.candidate.software_per_month or 0)
    loaded_kw = owned.power.loaded_w * slots / 1000 if owned.power else 0.0
    running_hourly = monthly / HOURS_PER_MONTH + loaded_kw * per_server_kwh(owned.site)
    for other in results:
        if (rent := other.candidate.rent) and owned.shares_measurements(other.pools[0]):
            rented_hourly = slots * _full_slot_hourly(rent, other.pools[0])
            hours = break_even_hours(own.price, running_hourly, rented_hourly)
            if hours is not None and hours > life_hours:  # Then only its sale can still close the gap.
                hours = life_hours if hours * (1 - own.residual / own.price) <= life_hours else None
            yield Payback(other.name, hours)


def _full_slot_hourly(rent: Rent, pool: PoolResult) -> float:
    """What one of its replicas costs when all of them run all month, which is when a reserved rate pays."""
    size = max(largest_size(pool.usage) if pool.usage else 1, rent.reserved_replicas or 1)
    always = ((size, float(HOURS_PER_MONTH)),)
    monthly = Bill(rental_lines(rent, reserved_base(rent, always), always)).total / size
    return (monthly + (pool.candidate.software_per_month or 0)) / HOURS_PER_MONTH
