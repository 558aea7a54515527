"""Who wins, and why each other candidate lost. Different models are ranked together only under a quality gate."""

import math
from collections.abc import Sequence

from tco.comparison.results import CandidateResult, Ranking
from tco.comparison.tipping import tipping_price
from tco.curves.model_names import model_family
from tco.finding import Finding, Notice
from tco.scenario.model import Scenario
from tco.wording import figure, listed, percent

_BEST_STATUS_FIRST = ("ok", "unpriced", "fails_slo", "fails_quality")


def rank(results: Sequence[CandidateResult], scenario: Scenario) -> tuple[Ranking, ...]:
    families: dict[str | None, list[CandidateResult]] = {}
    for result in results:
        families.setdefault(model_family(result.model) if result.model else None, []).append(result)
    if scenario.quality.is_set or len(families.keys() - {None}) < 2:
        return (_ranking(None, results, scenario),)
    return tuple(_ranking(group[0].model or "an unnamed model", group, scenario) for group in families.values())


def unnamed_models(results: Sequence[CandidateResult], scenario: Scenario) -> list[Finding]:
    curves = {pool.name: pool.curve for result in results for pool in result.pools if pool.curve}
    unnamed = [name for name, curve in curves.items() if curve.model is None]
    if not unnamed or scenario.quality.is_set or len({curve.points for curve in curves.values()}) < 2:
        return []
    message = (
        f"No model is named for {listed(unnamed)}. Candidates that are ranked together are taken to serve the same "
        "one. Give model in the scenario or in tco.toml, or set a quality gate."
    )
    return [Notice("model_not_named", message)]


def why_lost(result: CandidateResult, winner: CandidateResult | None) -> str | None:
    if result.status != "ok" or winner is None or not (result.unit_cost and winner.unit_cost):
        return result.reason
    if result.name == winner.name:
        return None
    cost, best = result.unit_cost.value, winner.unit_cost.value
    if math.isclose(cost, best):
        return f"costs the same as {winner.name}"
    if not best:
        return f"costs more than {winner.name}, which adds nothing to the bill"
    margin = f"{figure(cost / best)} times as much as" if cost >= 2 * best else f"{percent(cost / best - 1)} more than"
    return f"costs {margin} {winner.name}{_cause(result, winner)}"


def _cause(result: CandidateResult, winner: CandidateResult) -> str:
    """The step at which it falls furthest behind the winner, as a ratio of what each cost before that step."""
    if result.candidate.api:
        return ": its tokens are dearer" if winner.candidate.api else ": at this volume, paying by the token is dearer"
    if result.candidate.hybrid:
        dearest = max(result.pools, key=lambda pool: (pool.cost_share or 0) - (pool.traffic_share or 0))
        shares = percent(dearest.traffic_share or 0), percent(dearest.cost_share or 0)
        return f": {dearest.name} takes {shares[0]} of its requests for {shares[1]} of its cost"
    if not (result.steps and winner.steps):
        return (
            "" if result.utilisation is None else f": it uses {percent(result.utilisation)} of the capacity it pays for"
        )
    behind = {
        step.key: mine / theirs
        for step, mine, theirs in zip(result.steps[1:], _growth(result), _growth(winner), strict=True)
        if theirs > 0
    }
    causes = {
        "peak": "it costs more even flat out, at these lengths",
        "slo": "it gives up more throughput to meet the SLO",
        "bursts": "it needs more headroom for bursts",
        "quiet_hours": "it pays for more idle time in quiet hours",
        "whole_replicas": "replicas come whole, and more of its capacity is left over",
        "missed": "it misses more requests",
        "overheads": "its overheads are higher, or its discounts smaller",
    }
    worst = max(behind, key=behind.__getitem__, default=None)
    return f": {causes['peak' if worst == 'lengths' else worst]}" if worst else ""


def _growth(result: CandidateResult) -> list[float]:
    """The cost flat out at the traffic's lengths, then the factor by which each later step multiplies it."""
    levels = [math.fsum(step.amount for step in result.steps[: index + 1]) for index in range(1, len(result.steps))]
    return [level / before if before > 0 else 0.0 for level, before in zip(levels, [1.0, *levels], strict=False)]


def _ranking(model: str | None, results: Sequence[CandidateResult], scenario: Scenario) -> Ranking:
    ordered = sorted(results, key=_place)
    names = tuple(result.name for result in ordered)
    contenders = [(result, result.unit_cost) for result in ordered if result.status == "ok" and result.unit_cost]
    if not contenders:
        return Ranking(model=model, names=names, winner=None)
    (winner, best), *others = contenders
    return Ranking(
        model=model,
        names=names,
        winner=winner.name,
        too_close=tuple(result.name for result, cost in others if cost.low <= best.high),
        tipping=tipping_price(winner, others[0][0], scenario) if others else None,
    )


def _place(result: CandidateResult) -> tuple[float, ...]:
    """Of two that cost the same, the one with more headroom comes first."""
    return (
        _BEST_STATUS_FIRST.index(result.status),
        float(f"{result.unit_cost.value:.12g}") if result.unit_cost and result.status == "ok" else math.inf,
        (result.replicas or 0) if result.status == "unpriced" else -result.served.attainment,
        result.utilisation or 0.0,
    )
