"""The prices at which the runner-up would win: the ranking is made again at each, and nothing is simulated."""

from collections.abc import Callable, Mapping, Sequence

from tco.comparison.ranking import place
from tco.comparison.results import CandidateResult, PriceCut, Tipping
from tco.scenario.candidate import Candidate
from tco.scenario.model import Scenario

_PRICES = {
    "rent": ("hourly", "reserved_hourly"),
    "own": ("price", "residual"),
    "api": ("output_per_m", "input_per_m", "cached_input_per_m", "cache_write_per_m"),
}
"""For each way to pay, with the main one first."""
_NEVER_ALONE = ("residual", "cached_input_per_m", "cache_write_per_m")
_HALVINGS = 40


def tipping(ranked: Sequence[CandidateResult], scenario: Scenario) -> Tipping | None:
    """`ranked` are one ranking's candidates, the best first."""
    costs = [each.unit_cost.value for each in ranked if each.status == "ok" and each.unit_cost]
    if len(costs) < 2 or not costs[0] or costs[1] <= costs[0] * (1 + 1e-9):
        return None
    runner_up, candidate = ranked[1], ranked[1].candidate
    if runner_up.bill and (candidate.hybrid or runner_up.pools[0].is_sunk):
        whole = PriceCut("monthly_cost", runner_up.bill.total, runner_up.bill.total * costs[0] / costs[1])
        return Tipping(candidate=candidate, key=whole.key, now=whole.now, ways=((whole,),))
    (way,) = candidate.stated(*_PRICES)
    section = getattr(candidate, way)
    prices = {key: getattr(section, key) for key in _PRICES[way] if getattr(section, key)}

    def cuts(keys: Sequence[str], lowest: float = 0.0) -> tuple[PriceCut, ...]:
        def wins_at(factor: float) -> bool:
            return _wins(_with_prices(candidate, way, {key: prices[key] * factor for key in keys}), ranked, scenario)

        factor = _highest(wins_at, lowest)
        return tuple(PriceCut(f"{way}.{key}", prices[key], prices[key] * factor) for key in keys) if factor else ()

    lowest = prices["residual"] / prices["price"] if "residual" in prices else 0.0  # No server sells for more.
    alone = [cuts([key], lowest) for key in prices if key not in _NEVER_ALONE]
    ways = tuple(filter(None, alone if any(alone) else [cuts(list(prices))]))
    key = next(iter(prices), _PRICES[way][0])
    return Tipping(candidate=candidate, key=f"{way}.{key}", now=getattr(section, key), ways=ways)


def _with_prices(candidate: Candidate, way: str, prices: Mapping[str, float]) -> Candidate:
    return candidate.model_copy(update={way: getattr(candidate, way).model_copy(update=prices)})


def _wins(candidate: Candidate, ranked: Sequence[CandidateResult], scenario: Scenario) -> bool:
    """A hybrid that has the candidate as a pool gets the new price too."""
    candidates = tuple(candidate if each.name == candidate.name else each for each in scenario.candidates)
    changed = scenario.model_copy(update={"candidates": candidates})
    repriced = (
        each.repriced(changed) if any(pool.name == candidate.name for pool in each.pools) else each for each in ranked
    )
    return min(repriced, key=place).name == candidate.name


def _highest(wins_at: Callable[[float], bool], lowest: float) -> float:
    """The highest share of today's prices at which it wins, or 0 when it does not even at the lowest."""
    if not wins_at(lowest):
        return 0.0
    low, high = lowest, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if wins_at(middle) else (low, middle)
    return low
