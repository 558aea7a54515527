"""The price at which the runner-up would win. Only its bill changes, so nothing is simulated again."""

import math
from collections.abc import Callable

from scipy.optimize import brentq

from tco.comparison.pricing import Tariff, price_pool
from tco.comparison.results import CandidateResult, Tipping
from tco.scenario.candidate import Candidate
from tco.scenario.fields import Section
from tco.scenario.model import Scenario
from tco.wording import money, percent

_PRICES = {
    "rent": ("hourly", ("hourly", "reserved_hourly"), "a replica-hour"),
    "own": ("price", ("price", "residual"), "a server"),
    "api": ("output_per_m", ("input_per_m", "output_per_m", "cached_input_per_m"), "a million output tokens"),
}
"""For each way to pay: the price that is quoted, the prices that move together, and what the quoted one buys."""


def tipping_price(winner: CandidateResult, runner_up: CandidateResult, scenario: Scenario) -> Tipping | None:
    if not (winner.unit_cost and runner_up.unit_cost and runner_up.bill):
        return None
    if runner_up.unit_cost.value <= winner.unit_cost.value * (1 + 1e-9) or not winner.unit_cost.value:
        return None
    candidate, total = runner_up.candidate, runner_up.bill.total
    matching_total = total * winner.unit_cost.value / runner_up.unit_cost.value
    if candidate.hybrid or (candidate.own and candidate.own.sunk):
        key, now, unit, factor = "monthly_cost", total, "a month", matching_total / total
    else:
        (way,) = candidate.stated(*_PRICES)
        quoted, _, unit = _PRICES[way]
        key, now = f"{way}.{quoted}", getattr(getattr(candidate, way), quoted)
        total_at = _total_at(runner_up, way, scenario)
        factor = brentq(lambda each: total_at(each) - matching_total, 0, 1) if total_at(0) < matching_total else 0.0
    if not factor:
        sentence = (
            f"{candidate.name} would lose on its other costs alone, even at {money(0, scenario.currency)} {unit}."
        )
        return Tipping(candidate=candidate.name, key=key, now=now, wins_below=None, sentence=sentence)
    sentence = (
        f"{candidate.name} would win below {money(_rounded_down(now * factor), scenario.currency)} {unit}"
        f"{', with input cut alike' if candidate.api else ''}: {percent(1 - factor)} off its "
        f"{money(now, scenario.currency)}."
    )
    return Tipping(candidate=candidate.name, key=key, now=now, wins_below=now * factor, sentence=sentence)


def _rounded_down(price: float) -> float:
    """To three digits, so that any price below the one shown does win."""
    step = 10.0 ** (math.floor(math.log10(price)) - 2)
    return math.floor(price / step + 1e-6) * step


def _total_at(result: CandidateResult, way: str, scenario: Scenario) -> Callable[[float], float]:
    pool = result.pools[0]

    def total(factor: float) -> float:
        candidate = _repriced(pool.candidate, way, factor)
        tariff = Tariff(candidate, pool.power, scenario.site, scenario.traffic.cached_prompt_share)
        bill = price_pool(tariff, pool.usage).bill if pool.usage else None
        assert bill, "a candidate with a cost has a fleet and a price"
        return bill.total

    return total


def _repriced(candidate: Candidate, way: str, factor: float) -> Candidate:
    prices: Section = getattr(candidate, way)
    scaled = {key: getattr(prices, key) * factor for key in prices.stated(*_PRICES[way][1])}
    return candidate.model_copy(update={way: prices.model_copy(update=scaled)})
