"""Who wins. Different models are ranked together only under a quality gate."""

import math
from collections.abc import Iterable, Sequence

from tco.catalog.models import family_of
from tco.comparison.results import CandidateResult, Ranking
from tco.scenario.model import Scenario

_BEST_STATUS_FIRST = ("ok", "unpriced", "fails_slo", "fails_quality")


def rank(results: Iterable[CandidateResult], scenario: Scenario) -> tuple[Ranking, ...]:
    results = list(results)
    families: dict[str | None, list[CandidateResult]] = {}
    for result in results:
        families.setdefault(family_of(result.model) if result.model else None, []).append(result)
    if scenario.quality.is_set or len(families.keys() - {None}) < 2:
        return (_ranking(None, results),)
    return tuple(_ranking(group[0].model or "an unnamed model", group) for group in families.values())


def place(result: CandidateResult) -> tuple[float, ...]:
    """Sorts the best first. Of two that cost the same: the plain one, then the one with more to spare."""
    return (
        _BEST_STATUS_FIRST.index(result.status),
        float(f"{result.unit_cost.value:.12g}") if result.unit_cost and result.status == "ok" else math.inf,
        result.status == "ok" and bool(result.candidate.hybrid),
        (result.replicas or 0) if result.status == "unpriced" else -result.served.attainment,
        result.utilisation or 0.0,
    )


def _ranking(model: str | None, results: Sequence[CandidateResult]) -> Ranking:
    ordered = sorted(results, key=place)
    names = tuple(result.name for result in ordered)
    contenders = [(result, result.unit_cost) for result in ordered if result.status == "ok" and result.unit_cost]
    if not contenders:
        return Ranking(model=model, names=names, winner=None)
    (winner, best), *others = contenders
    too_close = tuple(result.name for result, cost in others if cost.low <= best.high)
    return Ranking(model=model, names=names, winner=winner.name, too_close=too_close)
