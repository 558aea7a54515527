"""Why a candidate that passes costs more than the winner: the one cause that accounts for most of the difference."""

import math
from collections.abc import Mapping
from itertools import accumulate

from tco.comparison.results import CandidateResult, StepKey, Waterfall
from tco.cost.lines import Item
from tco.finding import Finding

_OVERHEADS: tuple[Item, ...] = ("operations", "software")
_OF_THE_PRICE: tuple[StepKey, ...] = ("peak", "lengths", "overheads")


def why_lost(
    result: CandidateResult, winner: CandidateResult | None, waterfalls: Mapping[str, Waterfall]
) -> Finding | None:
    if result.status != "ok" or winner is None or not (result.unit_cost and winner.unit_cost):
        return result.reason
    if result is winner:
        return None
    cost, best = result.unit_cost.value, winner.unit_cost.value
    if math.isclose(cost, best):
        return Finding("costs_the_same", winner=winner.name)
    cause = _cause(result, winner, cost - best, waterfalls) if best else None
    return Finding("costs_more", winner=winner.name, times=cost / best if best else None, cause=cause)


def _cause(
    result: CandidateResult, winner: CandidateResult, gap: float, waterfalls: Mapping[str, Waterfall]
) -> Finding | None:
    """`gap` is the difference in unit cost."""
    overheads = {item: _per_unit(result, item) - _per_unit(winner, item) for item in _OVERHEADS}
    if sum(overheads.values()) > gap / 2:
        return Finding("lost_on_overheads", item=max(overheads, key=overheads.__getitem__))
    if _per_unit(result) * (1 - result.served.attainment / winner.served.attainment) > gap / 2:
        return Finding("lost_at_step", step="missed")
    if result.candidate.api:
        return Finding("lost_on_tokens", to_an_api=bool(winner.candidate.api))
    if result.candidate.hybrid:
        shares = {pool.name: (result.traffic_share(pool) or 0, result.cost_share(pool) or 0) for pool in result.pools}
        dearest = max(shares, key=lambda name: shares[name][1] - shares[name][0])
        return Finding("lost_on_pool", pool=dearest, traffic_share=shares[dearest][0], cost_share=shares[dearest][1])
    is_twin = not winner.candidate.hybrid and result.pools[0].shares_measurements(winner.pools[0])
    if is_twin and _hourly(result) / _hourly(winner) > math.sqrt(_per_unit(result) / _per_unit(winner)):
        return Finding(
            "lost_on_price", hourly=_hourly(result), winning_hourly=_hourly(winner), currency=result.currency
        )
    mine, theirs = waterfalls.get(result.name), waterfalls.get(winner.name)
    if mine and theirs:
        return Finding("lost_at_step", step=_furthest_behind(mine, theirs, is_twin))
    if mine and _per_unit(result) * (result.utilisation or 0) > _per_unit(winner):
        return Finding("lost_at_step", step="lengths")
    return None if result.utilisation is None else Finding("lost_on_idleness", utilisation=result.utilisation)


def _per_unit(result: CandidateResult, *items: Item) -> float:
    assert result.bill, "a candidate that is ok has a bill"
    return (result.bill.item(*items) if items else result.bill.total) / result.useful_units


def _hourly(result: CandidateResult) -> float:
    """What a replica-hour costs it, with discounts and energy, and without the overheads."""
    assert result.bill and result.replica_hours, "it is ok, and has replicas"
    return max((result.bill.total - result.bill.item(*_OVERHEADS)) / result.replica_hours, 1e-12)


def _furthest_behind(mine: Waterfall, theirs: Waterfall, is_twin: bool) -> StepKey:
    """Each step multiplies the cost before it. On the same hardware, the price has been ruled out already."""
    winning = _factors(theirs)
    behind = {
        key: factor / winning[key]
        for key, factor in _factors(mine).items()
        if winning[key] > 0 and not (is_twin and key in _OF_THE_PRICE)
    }
    return max(behind, key=behind.__getitem__, default="lengths")


def _factors(waterfall: Waterfall) -> dict[StepKey, float]:
    """The cost flat out at the traffic's lengths, then the factor by which each later step multiplies it."""
    levels = list(accumulate(waterfall.values()))[1:]
    pairs = zip(list(waterfall)[1:], levels, [1.0, *levels], strict=False)
    return {key: level / before if before > 0 else 0.0 for key, level, before in pairs}
