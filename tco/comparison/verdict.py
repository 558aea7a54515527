"""The answer in one sentence, and the sentences that must go with it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tco.comparison import advice
from tco.comparison.payback import share_measurements
from tco.comparison.results import CandidateResult, OtherVolume, Ranking, unit_of
from tco.finding import Finding, Notice
from tco.wording import counted, listed, money, percent

_MOST_MODELS_IN_A_SENTENCE = 3
_COST_NAMES = {
    "rent.extras_per_month": "rental extras",
    "own.support_per_year": "support",
    "own.rack_per_month": "rack",
    "own.network_per_month": "network",
    "energy": "energy",
    "software_per_month": "software",
    "operations_per_month": "operations",
}


def cost_name(key: str) -> str:
    """What a sentence calls a cost that was left out."""
    return _COST_NAMES[key]


@dataclass(frozen=True, kw_only=True, eq=False)
class Judge:
    results: dict[str, CandidateResult]
    rankings: Sequence[Ranking]
    currency: str
    has_tokens: bool
    cautious: bool
    sizes_fleets: bool

    def verdict(self) -> str:
        if len(self.rankings) == 1:
            return f"{self._outcome(self.rankings[0])}."
        if len(self.rankings) > _MOST_MODELS_IN_A_SENTENCE:
            return f"The {len(self.rankings)} models are ranked apart: naming one winner takes a quality gate."
        outcomes = [f"for {each.model}, {self._in_brief(each)}" for each in self.rankings]
        return f"Different models are ranked apart until a quality gate is set: {'; '.join(outcomes)}."

    def qualifiers(self) -> tuple[str, ...]:
        sentences = [sentence for ranking in self.rankings for sentence in self._about_the_winner(ranking)]
        if poor := [
            name for name, each in self.results.items() if each.has_poor_fit and each.status != "fails_quality"
        ]:
            sentences.append(f"Rough: the model fits the measurements of {listed(poor)} poorly.")
        if self.cautious and self.sizes_fleets:
            sentences.append("Each fleet is sized at the cautious end of its range.")
        elif self.cautious:
            sentences.append("These figures are not cautious: nothing is sized here, so fleets run on the best fit.")
        return tuple(sentences)

    def notices(self) -> list[Finding]:
        return [
            Notice("costs_left_out_differ", f"{uneven}, so the ranking is provisional. Give them, if only as 0.")
            for ranking in self.rankings
            if (uneven := self._unevenly_left_out(ranking))
        ]

    def caveats(self) -> tuple[str, ...]:
        """Sentence by sentence, so that what several sources share is said once."""
        concerned: dict[str, list[str]] = {}
        for name in (name for ranking in self.rankings for name in ranking.names):
            for sentence in dict.fromkeys(re.split(r"(?<=[.!?])\s+(?=[A-Z])", " ".join(self.results[name].caveats))):
                concerned.setdefault(sentence, []).append(name)
        shared: dict[str, list[str]] = {}
        for sentence, names in concerned.items():
            if sentence:
                shared.setdefault("All" if len(names) == len(self.results) > 1 else ", ".join(names), []).append(
                    sentence
                )
        return tuple(f"{names}: {' '.join(sentences)}" for names, sentences in shared.items())

    def _about_the_winner(self, ranking: Ranking) -> Iterator[str]:
        if ranking.winner is None:
            return
        winner = self.results[ranking.winner]
        if in_step := [name for name in ranking.too_close if _is_dearer_at_both_ends(self.results[name], winner)]:
            yield (
                f"It shares its measurements with {listed(in_step)}, so their errors move together: {winner.name} is "
                "cheaper at both ends of the range."
            )
        if uneven := self._unevenly_left_out(ranking):
            yield f"Provisional: {uneven}."
        elif "energy" in winner.left_out:
            yield f"Provisional: {winner.name}'s energy is not counted; give its power and site.electricity_per_kwh."
        if unpriced := self._with_status(ranking, "unpriced"):
            yield f"Not ranked for want of a price: {listed([each.name for each in unpriced])}."
        if any(pool.candidate.own and pool.candidate.own.sunk for pool in winner.pools):
            loaded = winner.fully_loaded
            whole = f"; fully loaded, it costs {money(loaded.total, self.currency)} a month" if loaded else ""
            yield f"That is only what {winner.name} adds on servers already owned{whole}."
        for pool in winner.pools:
            if api := pool.candidate.api:
                yield (
                    f"Conditional: the latency of {pool.name} is not simulated; {percent(api.attainment)} of its "
                    "requests are assumed to meet the SLO."
                )
        if ranking.tipping:
            yield ranking.tipping.sentence

    def _outcome(self, ranking: Ranking) -> str:
        winner = self.results[ranking.winner] if ranking.winner else None
        if winner is None or winner.unit_cost is None or winner.bill is None:
            return self._no_winner(ranking)
        terms = (
            f"{money(winner.unit_cost.value, self.currency)} per {unit_of(self.has_tokens)}, "
            f"{money(winner.bill.total, self.currency)} a month {fleet_in_words(winner)}"
        )
        if ranking.too_close:
            return (
                f"{winner.name} is the cheapest on the best estimate ({terms}), but it is too close to call: its range "
                f"overlaps that of {listed(ranking.too_close)}"
            )
        if len(ranking.names) == 1:
            return f"{winner.name} meets the targets at {terms}"
        if len(self._with_status(ranking, "ok")) + len(self._with_status(ranking, "unpriced")) == 1:
            return f"{winner.name} is the only candidate that meets the targets, at {terms}"
        return f"{winner.name} is the cheapest that meets the targets, at {terms}"

    def _in_brief(self, ranking: Ranking) -> str:
        if ranking.winner is None or (cost := self.results[ranking.winner].unit_cost) is None:
            return "prices are missing" if self._with_status(ranking, "unpriced") else "no candidate passes"
        close = f" (too close to call against {listed(ranking.too_close)})" if ranking.too_close else ""
        return (
            f"{ranking.winner} is cheapest at {money(cost.value, self.currency)} per {unit_of(self.has_tokens)}{close}"
        )

    def _no_winner(self, ranking: Ranking) -> str:
        if unpriced := self._with_status(ranking, "unpriced"):
            able = listed([f"{each.name} {fleet_in_words(each)}" for each in unpriced])
            return f"Nothing can be recommended without a price{advice.PRICES}; the targets are met by {able}"
        if too_slow := self._with_status(ranking, "fails_slo"):
            if len(ranking.names) == 1:
                return f"No candidate passes: {too_slow[0].name} {(too_slow[0].reason or '').rstrip('.')}"
            gated = " that passes the quality gate" if len(too_slow) < len(ranking.names) else ""
            name, share = too_slow[0].name, too_slow[0].served.attainment
            return f"No candidate{gated} meets the SLO" + (f"; {name} is nearest, at {percent(share)}" if share else "")
        return "No candidate passes the quality gate"

    def _with_status(self, ranking: Ranking, status: str) -> list[CandidateResult]:
        return [self.results[name] for name in ranking.names if self.results[name].status == status]

    def _unevenly_left_out(self, ranking: Ranking) -> str | None:
        """The costs that some candidates leave out while others carry them, in a line of their own or in a rate."""
        priced = self._with_status(ranking, "ok")
        omitting: dict[str, list[str]] = {}
        for result in priced:
            uneven = [cost_name(key) for key in result.left_out if any(_carries(other, key) for other in priced)]
            if uneven:
                omitting.setdefault(listed(uneven), []).append(result.name)
        clauses = [
            f"{listed(names)} {'leave' if len(names) > 1 else 'leaves'} out {costs}"
            for costs, names in omitting.items()
        ]
        return f"{'; '.join(clauses)}, which others include" if clauses else None


def _carries(result: CandidateResult, key: str) -> bool:
    """A rental's rate holds what an owner pays for apart. Extras and licences count only where they can arise."""
    if key.startswith("rent.") and not any(pool.candidate.rent for pool in result.pools):
        return False
    return key not in result.left_out and not (key == "software_per_month" and result.candidate.api)


def fleet_in_words(result: CandidateResult) -> str:
    if not result.replicas:
        return "through its API" if result.candidate.api else "with no replicas"
    scaled = any(pool.candidate.fleet.autoscale for pool in result.pools)
    spares = f" and {counted(result.spare_replicas, 'spare')}" if result.spare_replicas else ""
    api = " and an API" if any(pool.candidate.api for pool in result.pools) else ""
    return f"on {'up to ' if scaled else ''}{counted(result.replicas, 'replica')}{spares}{api}"


def other_volumes_sentence(volumes: Sequence[OtherVolume], assumed_per_day: float) -> str:
    clauses = []
    for volume in volumes:
        winners = [winner for winner in volume.winners if winner]
        who = f"{listed(winners)} {'win' if len(winners) > 1 else 'wins'}" if winners else "none wins"
        clauses.append(f"{who} at {volume.requests_per_day:,.0f}")
    return "; ".join((f"No volume was given, so this is for {assumed_per_day:,.0f} requests a day", *clauses)) + "."


def _is_dearer_at_both_ends(result: CandidateResult, winner: CandidateResult) -> bool:
    """On the same measurements, the two ranges come from the same pair of models."""
    cost, best = result.unit_cost, winner.unit_cost
    is_twin = len(result.pools) == len(winner.pools) == 1 and share_measurements(result.pools[0], winner.pools[0])
    return bool(is_twin and cost and best and cost.low > best.low and cost.high > best.high)
