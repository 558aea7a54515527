"""The verdict, what qualifies it, and why each other candidate lost."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tco.report.sentences import Place, sentence, warning, words
from tco.report.wording import amount, counted, figure, listed, money, percent

if TYPE_CHECKING:
    from tco.comparison.results import CandidateResult, OtherVolume, PriceCut, Ranking, StepKey, Tipping
    from tco.finding import Finding
    from tco.scenario.candidate import Candidate

LeftOut = Sequence[tuple[str, Sequence[str]]]

COST_NAMES = {
    "rent.extras_per_month": "rental extras",
    "own.support_per_year": "support",
    "own.rack_per_month": "rack",
    "own.network_per_month": "network",
    "energy": "energy",
    "software_per_month": "software",
    "operations_per_month": "operations",
}
PRICE_UNITS = {
    "rent.hourly": "a replica-hour",
    "rent.reserved_hourly": "a reserved replica-hour",
    "own.price": "a server",
    "own.residual": "at resale",
    "api.output_per_m": "a million output tokens",
    "api.input_per_m": "a million input tokens",
    "api.cached_input_per_m": "a million cached tokens",
    "api.cache_write_per_m": "a million tokens written to the cache",
    "monthly_cost": "a month",
}
_MOST_MODELS_IN_A_SENTENCE = 3
_LOST_AT = {
    "lengths": "its price buys less throughput: it costs more even flat out, at these lengths",
    "slo": "it gives up more throughput to meet the SLO",
    "bursts": "it needs more headroom for bursts",
    "quiet_hours": "it pays for more idle time in quiet hours",
    "whole_replicas": "it pays for more spares, or for whole replicas and servers that it only partly needs",
    "missed": "it misses more requests",
    "overheads": "its overheads are higher, or its discounts smaller",
}


def price_unit(key: str, candidate: Candidate) -> str:
    """A rate is an instance's where one holds several replicas."""
    if candidate.rent and candidate.rent.replicas_per_instance > 1 and key.startswith("rent."):
        return "an instance-hour" if key == "rent.hourly" else "a reserved instance-hour"
    return PRICE_UNITS[key]


def fleet_in_words(result: CandidateResult) -> str:
    if not result.replicas:
        return "through its API" if result.candidate.api else "with no replicas"
    scaled = any(pool.candidate.fleet.autoscale for pool in result.pools)
    parts = [counted(result.replicas, "replica"), *spares_in_words(result)]
    parts += ["an API"] if any(pool.candidate.api for pool in result.pools) else []
    return f"on {'up to ' if scaled else ''}{listed(parts)}"


def spares_in_words(result: CandidateResult) -> list[str]:
    """A spare is a whole server where the hardware is owned, and otherwise one replica."""
    return [
        counted(pool.usage.spare_replicas / own.replicas_per_server, "spare server")
        if (own := pool.candidate.own)
        else counted(pool.usage.spare_replicas, "spare")
        for pool in result.pools
        if pool.usage and pool.usage.spare_replicas
    ]


def _unit_cost(result: CandidateResult) -> str:
    assert result.unit_cost, "a winner has a cost"
    per_input = None if result.has_tokens else result.cost_per_m_input_tokens
    also = "" if per_input is None else f" or {money(per_input, result.currency)} per million input tokens"
    return f"{money(result.unit_cost.value, result.currency)} per {result.unit}{also}"


# The verdict.


@words
def winner(result: CandidateResult, rivals: int, passing: int, too_close: Sequence[str]) -> str:
    assert result.bill, "a winner has a bill"
    terms = f"{_unit_cost(result)}, {money(result.bill.total, result.currency)} a month {fleet_in_words(result)}"
    if too_close:
        return (
            f"{result.name} is the cheapest on the best estimate ({terms}), but it is too close to call: its range "
            f"overlaps that of {listed(too_close)}."
        )
    if not rivals:
        return f"{result.name} meets the targets at {terms}."
    role = "only candidate" if passing == 1 else "cheapest"
    return f"{result.name} is the {role} that meets the targets, at {terms}."


@words
def ranked_apart(outcomes: Sequence[tuple[Ranking, CandidateResult | None, bool]]) -> str:
    if len(outcomes) > _MOST_MODELS_IN_A_SENTENCE:
        return f"The {len(outcomes)} models are ranked apart: naming one winner takes a quality gate."
    clauses = []
    for ranking, best, lacks_prices in outcomes:
        close = f" (too close to call against {listed(ranking.too_close)})" if ranking.too_close else ""
        failure = "prices are missing" if lacks_prices else "no candidate passes"
        outcome = f"{best.name} is cheapest at {_unit_cost(best)}{close}" if best else failure
        clauses.append(f"for {ranking.model}, {outcome}")
    return f"Different models are ranked apart until a quality gate is set: {'; '.join(clauses)}."


@words
def no_prices(passing: Sequence[CandidateResult], place: Place) -> str:
    mend = {"terminal": "--price NAME=HOURLY", "app": "type one in the sidebar", "sheet": "type one on Inputs"}[place]
    able = listed([f"{each.name} {fleet_in_words(each)}" for each in passing])
    return f"Nothing can be recommended without a price ({mend}); the targets are met by {able}."


@words
def none_passes(nearest: str, reason: Finding, has_rivals: bool, place: Place) -> str:
    who = f"the nearest, {nearest}," if has_rivals else nearest
    return f"No candidate passes: {who} {sentence(reason, place).rstrip('.')}."


@words
def none_passes_gate() -> str:
    return "No candidate passes the quality gate."


# What qualifies it.


@words
def extrapolated(furthest: Sequence[tuple[str, str, float]]) -> str:
    nouns = {"input_tokens": "prompts", "output_tokens": "replies", "batch": "batches"}
    alike: dict[str, list[str]] = {}
    for name, what, times in furthest:
        most = "largest" if what == "batch" else "longest"
        size = f"{amount(round(times, 1))} times the {most}" if times > 1 else f"1/{1 / times:,.0f} of the shortest"
        alike.setdefault(f"{nouns[what]} are {size} measured", []).append(name)
    return f"This is a large extrapolation: {listed([f'{each} on {listed(names)}' for each, names in alike.items()])}."


@words
def errors_in_step(winner: str, others: Sequence[str]) -> str:
    return (
        f"It shares its measurements with {listed(others)}, so their errors move together: {winner} is cheaper at "
        "both ends of the range."
    )


def _unevenly(left_out: LeftOut) -> str:
    omitting: dict[str, list[str]] = {}
    for name, keys in left_out:
        omitting.setdefault(listed([COST_NAMES[key] for key in keys]), []).append(name)
    clauses = [
        f"{listed(names)} {'leave' if len(names) > 1 else 'leaves'} out {costs}" for costs, names in omitting.items()
    ]
    return f"{'; '.join(clauses)}, which others include"


@words
def provisional_costs(left_out: LeftOut) -> str:
    return f"Provisional: {_unevenly(left_out)}."


@warning
def costs_left_out_differ(left_out: LeftOut) -> str:
    return f"{_unevenly(left_out)}, so the ranking is provisional. Give them, if only as 0."


@words
def provisional_energy(name: str, place: Place) -> str:
    mend = "its watts and the price of electricity" if place == "app" else "its power and site.electricity_per_kwh"
    return f"Provisional: {name}'s energy is not counted; give {mend}."


@words
def not_ranked(names: Sequence[str]) -> str:
    return f"Not ranked for want of a price: {listed(names)}."


@words
def marginal_cost(name: str, fully_loaded: float | None, currency: str) -> str:
    whole = "" if fully_loaded is None else f"; fully loaded, it costs {money(fully_loaded, currency)} a month"
    return f"That is only what {name} adds on servers already owned{whole}."


@words
def api_assumed(name: str, attainment: float) -> str:
    return (
        f"Conditional: the latency of {name} is not simulated; {percent(attainment)} of its requests are assumed to "
        "meet the SLO."
    )


@words
def tipping_price(tipping: Tipping, currency: str) -> str:
    def price(cut: PriceCut) -> str:
        return f"{money(_rounded_down(cut.wins_below), currency)} {price_unit(cut.key, tipping.candidate)}"

    def way(cuts: Sequence[PriceCut]) -> str:
        was = f"its {money(cuts[0].now, currency)}" if len(cuts) == 1 else "each"
        off = percent(1 - cuts[0].wins_below / cuts[0].now)
        return f"below {listed([price(cut) for cut in cuts])} ({off} off {was})"

    if tipping.ways:
        return f"{tipping.candidate.name} would win {', or '.join(map(way, tipping.ways))}."
    free = (
        "with free tokens"
        if tipping.key.startswith("api.")
        else f"at {money(0, currency)} {price_unit(tipping.key, tipping.candidate)}"
    )
    return f"{tipping.candidate.name} would lose on its other costs alone, even {free}."


def _rounded_down(price: float) -> float:
    """To three digits, so that any price below the one shown does win."""
    step = 10.0 ** (math.floor(math.log10(price)) - 2)
    return math.floor(price / step + 1e-6) * step


@words
def rough_fits(names: Sequence[str]) -> str:
    return f"Rough: the model fits the measurements of {listed(names)} poorly."


@words
def cautious_plan(sizes_fleets: bool) -> str:
    if sizes_fleets:
        return "Each fleet is sized at the cautious end of its range."
    return "These figures are not cautious: nothing is sized here, so fleets run on the best fit."


@words
def volume_not_given(requests_per_day: float, others: Sequence[OtherVolume]) -> str:
    clauses = [f"No volume was given, so this is for {requests_per_day:,.0f} requests a day"]
    for volume in others:
        winners = [name for name in volume.winners if name]
        who = f"{listed(winners)} {'win' if len(winners) > 1 else 'wins'}" if winners else "none wins"
        clauses.append(f"{who} at {volume.requests_per_day:,.0f}")
    return "; ".join(clauses) + "."


# Why a candidate lost. Each is a clause that follows its name.


@words
def no_price(name: str, place: Place) -> str:
    mends = {
        "terminal": f"give one with --price {name}=HOURLY, or rent or own in a scenario",
        "app": "type one in the sidebar",
        "sheet": "type its rental rate on Inputs to have it ranked",
    }
    return f"has no price; {mends[place]}"


@words
def pool_fails(pool: str, fault: Finding, place: Place) -> str:
    return f"has a pool, {pool}, that {sentence(fault, place)}"


@words
def costs_the_same(winner: str) -> str:
    return f"costs the same as {winner}"


@words
def costs_more(winner: str, times: float | None, cause: Finding | None) -> str:
    if times is None:
        return f"costs more than {winner}, which adds nothing to the bill"
    margin = f"{figure(times)} times as much as" if times >= 2 else f"{percent(times - 1)} more than"
    return f"costs {margin} {winner}" + (f": {sentence(cause)}" if cause else "")


@words
def lost_on_price(hourly: float, winning_hourly: float, currency: str) -> str:
    return (
        f"it is the same hardware at a higher price, {money(hourly, currency)} a replica-hour against "
        f"{money(winning_hourly, currency)}"
    )


@words
def lost_on_overheads(item: str) -> str:
    return f"it pays more for {item}"


@words
def lost_on_tokens(to_an_api: bool) -> str:
    return "its price a token is higher" if to_an_api else "at this volume, paying by the token is dearer"


@words
def lost_on_pool(pool: str, traffic_share: float, cost_share: float) -> str:
    return f"{pool} takes {percent(traffic_share)} of its requests for {percent(cost_share)} of its cost"


@words
def lost_on_idleness(utilisation: float) -> str:
    return f"it uses {percent(utilisation)} of the capacity it pays for"


@words
def lost_at_step(step: StepKey) -> str:
    return _LOST_AT[step]
