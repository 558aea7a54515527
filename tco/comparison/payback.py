"""When a bought server has paid for itself against renting the same hardware, the way vendors' papers work it out."""

from collections.abc import Iterator, Sequence

from tco.comparison.results import CandidateResult, Payback, PoolResult
from tco.cost.lines import Bill
from tco.cost.ownership import break_even_hours, ownership_lines
from tco.scenario.prices import Site
from tco.units import HOURS_PER_MONTH


def paybacks(result: CandidateResult, results: Sequence[CandidateResult], site: Site) -> Iterator[Payback]:
    """One for each rented candidate with the same measurements. Every slot counts as needed, at full load."""
    owned = result.pools[0]
    own = owned.candidate.own
    if result.candidate.hybrid or own is None or own.price is None or own.sunk:
        return
    loaded_kw = owned.power.loaded_w * own.replicas_per_server / 1000 if owned.power else 0.0
    upkeep_hourly = Bill(ownership_lines(own, own.price, servers=1)).opex / HOURS_PER_MONTH
    running_hourly = upkeep_hourly + loaded_kw * site.pue * (site.electricity_per_kwh or 0.0)
    for other in results:
        if (rent := other.candidate.rent) and share_measurements(owned, other.pools[0]):
            rented_hourly = (rent.hourly + rent.extras_per_month / HOURS_PER_MONTH) * own.replicas_per_server
            yield Payback(other.name, break_even_hours(own.price, running_hourly, rented_hourly))


def share_measurements(one: PoolResult, other: PoolResult) -> bool:
    return one.curve is not None and other.curve is not None and one.curve.points == other.curve.points
