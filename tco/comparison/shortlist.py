"""A catalog brings dozens of candidates: which to size in full, which to show, and which to measure for oneself."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from tco.catalog.candidates import entry_of
from tco.comparison.ranking import place, rank
from tco.comparison.results import CandidateResult
from tco.finding import Finding
from tco.scenario.model import Scenario

FEW = 3
MANY = 12
"""Of more candidates than this, only the best few of each kind are shown."""
OUT_OF_REACH = 2.0
"""A best estimate this many times the winner's cannot win: no range in the catalog is nearly so wide at both ends."""


def kind_of(result: CandidateResult) -> str:
    """api, hybrid, or its device, such as cpu or gpu."""
    curve = result.pools[0].curve
    return "hybrid" if result.candidate.hybrid else (curve.device or "hardware") if curve else "api"


def is_screened(scenario: Scenario) -> bool:
    return sum(entry_of(each) is not None for each in scenario.candidates) > FEW


def could_win(estimates: Mapping[str, CandidateResult], scenario: Scenario) -> set[str]:
    """By their best estimates. The user's own candidates and the best set-ups to measure are always among them."""
    names = {name for name, each in estimates.items() if entry_of(each.candidate) is None}
    for ranking in rank(estimates.values(), scenario):
        ranked = [estimates[name] for name in ranking.names]
        costs = {each.name: each.unit_cost.value for each in ranked if each.status == "ok" and each.unit_cost}
        names |= {name for name, cost in costs.items() if cost <= OUT_OF_REACH * min(costs.values())}
        names |= {each.name for each in _best_set_ups(ranked)}
    return names


def left_as_estimate(result: CandidateResult) -> CandidateResult:
    return replace(
        result, sizing=replace(result.sizing, notices=(*result.sizing.notices, Finding("not_sized_in_full")))
    )


def best_few(ranked: Sequence[CandidateResult]) -> list[CandidateResult]:
    """In the same order. Candidates that the user brought are never left out."""
    if len(ranked) <= MANY:
        return list(ranked)
    best = _first(sorted(ranked, key=place), kind_of, FEW)
    return [each for each in ranked if each in best or not _is_listed(each)]


def about_the_catalog(results: Sequence[CandidateResult]) -> Iterator[Finding]:
    """For the verdict."""
    if curves := {entry.id for each in results for pool in each.pools if (entry := entry_of(pool.candidate))}:
        worth = tuple(each.name for each in _best_set_ups(sorted(results, key=place)))
        yield Finding("measured_by_others", curves=len(curves), worth_measuring=worth)


def _best_set_ups(ranked: Sequence[CandidateResult]) -> list[CandidateResult]:
    """Of the catalog's, on different instances. Where none passes, those that come nearest."""
    curves = [each for each in ranked if entry_of(each.candidate) and each.status != "fails_quality"]
    passing = [each for each in curves if each.status == "ok"] or curves
    return _first(passing, lambda each: (entry := entry_of(each.candidate)) and entry.hardware, 1)[:FEW]


def _first(
    results: Sequence[CandidateResult], group: Callable[[CandidateResult], Hashable], count: int
) -> list[CandidateResult]:
    groups = list(map(group, results))
    return [each for at, each in enumerate(results) if groups[:at].count(groups[at]) < count]


def _is_listed(result: CandidateResult) -> bool:
    candidate = result.candidate
    return bool(entry_of(candidate) or (candidate.api and candidate.api.model))
