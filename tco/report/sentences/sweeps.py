"""Crossovers and tornadoes in words."""

import math
from collections.abc import Sequence

from tco.analyses.answers import Crossover, Flip, Over, Pocket, Swing
from tco.finding import Finding
from tco.report.sentences import sentence, warning, words
from tco.report.wording import amount, listed, money, percent

_UNITS = {
    "requests_per_day": "requests a day",
    "tpot_ms": "ms of TPOT",
    "ttft_ms": "ms of TTFT",
    "e2e_ms": "ms end to end",
}
_LABELS = {
    "requests_per_day": "requests a day",
    "rate_rps": "requests a second",
    "trace_scale": "trace scale",
    "requests": "requests in the job",
    "input_tokens": "mean prompt tokens",
    "output_tokens": "mean reply tokens",
    "sigma": "burstiness, sigma",
    "cv": "burstiness, cv",
    "cached_prompt_share": "cached share of prompts",
    "ttft_ms": "TTFT limit, ms",
    "tpot_ms": "TPOT limit, ms",
    "e2e_ms": "end-to-end limit, ms",
    "attainment": "attainment target",
    "overhead_ms": "client overhead, ms",
    "deadline_hours": "deadline, hours",
    "growth_per_year": "growth a year",
    "hourly": "rent an hour",
    "reserved_hourly": "reserved rent an hour",
    "extras_per_month": "extras a month",
    "price": "server price",
    "life_years": "life, years",
    "residual": "resale value",
    "cost_of_capital": "cost of capital",
    "support_per_year": "support a year",
    "rack_per_month": "rack a month",
    "network_per_month": "network a month",
    "input_per_m": "input price",
    "cached_input_per_m": "cached input price",
    "cache_write_per_m": "cache write price",
    "cached_share": "cached share of prompts",
    "output_per_m": "output price",
    "software_per_month": "software a month",
    "operations_per_month": "operations a month",
    "electricity_per_kwh": "electricity a kWh",
    "pue": "PUE",
}
"""By the last part of an input's key."""


def input_label(key: str, owner: str | None = None) -> str:
    label = _LABELS[key.rpartition(".")[2]]
    return f"{owner}: {label}" if owner else label


def flip_clause(swing: Swing, flip: Flip) -> str:
    """Such as "rent an hour below 1.2 (now 1.86), where l4 wins"."""
    outcome = f"{flip.winner} wins" if flip.winner else "no candidate passes"
    return f"{input_label(swing.key, swing.owner)} {beyond(swing, flip)} (now {amount(swing.now)}), where {outcome}"


def beyond(swing: Swing, flip: Flip) -> str:
    """An exact value is rounded away from today's, so that any value beyond the one shown does flip the winner."""
    side, value = ("below" if flip is swing.flip_below else "above"), flip.value
    if flip.is_estimate:
        return f"{side} about {amount(value)}"
    if value < 1e-6 * swing.now:
        return "at 0"
    step = 10.0 ** (math.floor(math.log10(value)) - 2)
    steps = math.floor(value / step + 1e-4) if side == "below" else math.ceil(value / step - 1e-4)
    return f"{side} {amount(steps * step)}"


@words
def of_one_model(model: str, finding: Finding) -> str:
    return f"For {model}: {sentence(finding)}"


@words
def none_can_win() -> str:
    return "No candidate has a price and passes the quality gate, so none can win."


@words
def winner_between(
    *,
    over: Over,
    winner: str | None,
    ends: tuple[float, float],
    estimated: tuple[bool, bool],
    has_pockets: bool,
    is_last: bool,
) -> str:
    low, high = (f"{'an estimated ' * guess}{amount(end)}" for end, guess in zip(ends, estimated, strict=True))
    return (
        f"{_wins(winner)} from {low} to {high} {_UNITS[over]}{', where the sweep ends' * is_last}"
        f"{', with short exceptions' * has_pockets}."
    )


@words
def winner_at_own_value(over: Over, now: float | None, winner: str | None) -> str:
    where = "with no such limit, as in the plan" if now is None else f"at the plan's own {amount(now)} {_UNITS[over]}"
    return f"{_wins(winner)} {where}."


@words
def change_not_clean(over: Over, crossover: Crossover) -> str:
    below, above, (low, high) = crossover.below, crossover.above, crossover.unsettled or (0, 0)
    outcome = f"{below} or {above} may be cheaper" if below and above else f"{below or above} may pass or fail"
    return (
        f"The change at {amount(crossover.at)} is not clean: from about {amount(low)} to {amount(high)} "
        f"{_UNITS[over]}, {outcome}."
    )


@words
def undercut_in_pockets(over: Over, pockets: Sequence[Pocket]) -> str:
    deepest, low, high = max(pockets, key=lambda each: each.saving), amount(pockets[0].low), amount(pockets[-1].high)
    where = (
        f"in {len(pockets)} short stretches between {low} and {high}" if pockets[1:] else f"from about {low} to {high}"
    )
    return (
        f"Whole replicas let {deepest.winner} undercut {deepest.around} {where} {_UNITS[over]}: by "
        f"{percent(deepest.saving)} at {amount(deepest.deepest_at)}."
    )


@words
def limit_moved(
    *,
    over: Over,
    limit: float,
    is_halved: bool,
    winner: str | None,
    cost: float | None,
    today: float,
    currency: str,
    unit: str,
) -> str:
    if cost is None:
        outcome = "leaves no candidate that passes"
    elif abs(change := cost / today - 1) < 0.01:
        outcome = "changes the lowest cost by less than 1%"
    else:
        outcome = (
            f"{'adds' if change > 0 else 'saves'} {percent(abs(change))}: {winner} then costs "
            f"{money(cost, currency)} per {unit}, against {money(today, currency)} today"
        )
    return f"{'Halving' if is_halved else 'Doubling'} the limit to {amount(limit)} {_UNITS[over]} {outcome}."


@words
def workloads_swept(workload: str | None) -> str:
    if workload:
        return f"These values are those of {workload}. The other workloads stay as stated."
    return "These volumes are those of all workloads together, which grow alike."


@words
def job_as_a_volume(requests: float, requests_per_day: float) -> str:
    return f"The job's {amount(requests)} requests a run count as {amount(requests_per_day)} a day."


@warning
def crossover_unconfirmed() -> str:
    return (
        "A crossover marked as an estimate could not be pinned down: the costs there are within sampling error of "
        "each other. Run tco compare at the values that matter to you."
    )


@warning
def crossover_unsettled() -> str:
    return (
        "Around a crossover the winner changes more than once: whole replicas make the costs take turns, or a fleet "
        "is so near its attainment target that random traffic decides its size. Treat the two as tied there."
    )


@warning
def fleet_held() -> str:
    return "Its fleet stays as stated. Remove fleet.replicas to have it resized."


@warning
def swings_estimated() -> str:
    return (
        "The rows for prices are exact. Those for traffic and the SLO are estimates from a small sample: a fleet may "
        "be a replica out, and a change of winner by several percent. tco sensitivity confirms them."
    )


@words
def cheapest_today(winner: str, cost: float, currency: str, unit: str) -> str:
    return f"{winner} is cheapest, at {money(cost, currency)} per {unit}."


@words
def smallest_unseating_change(swing: Swing, flip: Flip) -> str:
    return f"The smallest change that unseats it: {flip_clause(swing, flip)}."


@words
def nothing_unseats_it() -> str:
    return "No single input unseats it within the ranges tried."


@words
def chances_of_being_cheapest(chances: Sequence[tuple[str, float]]) -> str:
    likely = [f"{name} in {percent(share)}" for name, share in sorted(chances, key=lambda each: -each[1]) if share]
    return f"Over your ranges, the cheapest is {listed(likely)} of draws."


@words
def growth_and_the_plan(winner: str | None, swing: Swing) -> str:
    def outcome(name: str | None) -> str:
        return f"{name} is cheapest" if name else "no candidate lasts"

    flips = [
        f" With growth {side} about {flip.value:.0%}, {outcome(flip.winner)}."
        for side, flip in (("below", swing.flip_below), ("above", swing.flip_above))
        if flip
    ]
    unchanged = f" That holds from {swing.searched[0]:.0%} to {swing.searched[1]:.0%}."
    return f"Over the plan, at a growth of {swing.now:.0%} a year, {outcome(winner)}.{''.join(flips) or unchanged}"


def _wins(name: str | None) -> str:
    return f"{name} is cheapest" if name else "No candidate passes"
