"""From a scenario to a `Comparison`. Files, fits and sizings are remembered, so only what changed is worked out."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tco.cache import Cache
from tco.calibration import calibrate
from tco.comparison import gate
from tco.comparison.appraisal import Appraiser
from tco.comparison.assumptions import assumptions
from tco.comparison.batch_cap import capped
from tco.comparison.payback import paybacks
from tco.comparison.ranking import rank, unnamed_models, why_lost
from tco.comparison.results import CandidateResult, Comparison, OtherVolume
from tco.comparison.sources import Sources, scenario_file
from tco.comparison.study import (
    DEFAULT_REQUESTS_PER_DAY,
    Study,
    naming,
    resolve,
    scenario_of_curves,
    states_volume,
)
from tco.comparison.tasks import demand_key, demand_of, require_stated_fleets, sizing_task, task_key
from tco.comparison.verdict import Judge, other_volumes_sentence
from tco.curves.audit import audit_across
from tco.curves.model import Curve
from tco.scenario.model import Scenario
from tco.scenario.toml_file import load_scenario
from tco.sim.fit import Fit
from tco.sizing.pooling import Sized, sized
from tco.sizing.task import Method
from tco.traffic.demand import Demand

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Applies a function to each item, anywhere, and gives the results in order. Both can be pickled."""
Progress = Callable[[str, int, int], None]
"""Told the stage, the items done and the items in all, in the caller's own thread."""

OTHER_VOLUMES = (DEFAULT_REQUESTS_PER_DAY / 100, DEFAULT_REQUESTS_PER_DAY * 100)


def on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The simulation releases the GIL, so threads use every core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    executor = ThreadPoolExecutor(cores)
    try:
        yield from executor.map(function, items)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


class Planner:
    def __init__(
        self, mapper: Mapper = on_threads, progress: Progress | None = None, confine_to: Path | None = None
    ) -> None:
        self.progress = progress
        self.sources = Sources(confine_to)
        self.mapper = mapper
        self._demands: Cache[Demand] = Cache(64)
        self._fits: Cache[Fit] = Cache(128)
        self._sizings: Cache[Sized] = Cache(512)

    def scenario_for(self, paths: Sequence[Path]) -> Scenario:
        """The scenario in one TOML file, or one with a candidate for each curve in some measurements."""
        source = scenario_file(paths)
        return load_scenario(source) if source else scenario_of_curves(paths, self.sources.curves(paths))

    def compare(self, scenario: Scenario, method: Method = "sampled", source: Path | None = None) -> Comparison:
        """`source` is the scenario's own file, for messages and the list of inputs."""
        with naming(source):
            (comparison,) = self.compare_many([scenario], method)
            if method in ("sampled", "exact") and not states_volume(scenario):
                comparison = self._with_other_volumes(comparison)
        return replace(comparison, inputs=(self.sources.hashed(source), *comparison.inputs)) if source else comparison

    def fleets(self, scenarios: Sequence[Scenario], method: Method = "quick") -> list[dict[str, CandidateResult]]:
        """Each scenario's candidates by name: sized, priced and gated."""
        return [{each.name: each for each in one.candidates} for one in self.compare_many(scenarios, method)]

    def compare_many(self, scenarios: Sequence[Scenario], method: Method = "sampled") -> list[Comparison]:
        """All their fits, then all their sizings, go to the mapper together."""
        studies = [resolve(scenario, self.sources) for scenario in scenarios]
        bars = [gate.bar_of(study.scenario.quality, study.subjects) for study in studies]
        demands = [self._demands.recall(demand_key(study), partial(demand_of, study)) for study in studies]
        for study in studies if method == "stated" else ():
            require_stated_fleets(study)
        fits = self.fits([curve for study in studies for curve in study.curves])
        appraisers = [
            Appraiser(study=study, demand=demand, bar=bar, fits=dict(_as_deployed(study, fits)))
            for study, demand, bar in zip(studies, demands, bars, strict=True)
        ]
        tasks = [
            [sizing_task(each.study, candidate, each.demand, each.fits, method) for candidate in each.study.ranked]
            for each in appraisers
        ]
        keys = [[task_key(task) for task in row] for row in tasks]
        by_key = {key: task for row in zip(keys, tasks, strict=True) for key, task in zip(*row, strict=True)}
        sizings = self._run("Simulating", sized, by_key, self._sizings)
        return [
            _comparison(appraiser, [sizings[key] for key in row], method)
            for appraiser, row in zip(appraisers, keys, strict=True)
        ]

    def fits(self, curves: Sequence[Curve]) -> Mapping[Curve, Fit]:
        """By curve. Candidates that share their measurements share one fit."""
        unnamed = {curve: replace(curve, name="", caveats=None) for curve in curves}
        fits = self._run("Fitting", calibrate, {curve: curve for curve in unnamed.values()}, self._fits)
        return {curve: fits[twin] for curve, twin in unnamed.items()}

    def _run(
        self, stage: str, function: Callable[[Item], Result], items: Mapping[Any, Item], memo: Cache[Result]
    ) -> dict[Hashable, Result]:
        results = {key: known for key in items if (known := memo.get(key)) is not None}
        if missing := [key for key in items if key not in results]:
            self._report(stage, 0, len(missing))
            computed = self.mapper(function, [items[key] for key in missing])
            for done, (key, result) in enumerate(zip(missing, computed, strict=True), start=1):
                results[key] = memo.put(key, result)
                self._report(stage, done, len(missing))
        return results

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(stage, done, total)

    def _with_other_volumes(self, comparison: Comparison) -> Comparison:
        stated = comparison.stated
        scenarios = [
            stated.model_copy(update={"traffic": stated.traffic.model_copy(update={"requests_per_day": volume})})
            for volume in OTHER_VOLUMES
        ]
        volumes: tuple[OtherVolume, ...] = ()
        if any(each.has_price for each in comparison.scenario.candidates):
            others = zip(OTHER_VOLUMES, self.compare_many(scenarios, "quick"), strict=True)
            volumes = tuple(OtherVolume(at, tuple(each.winner for each in other.rankings)) for at, other in others)
        sentence = other_volumes_sentence(volumes, DEFAULT_REQUESTS_PER_DAY)
        return replace(comparison, other_volumes=volumes, qualifiers=(*comparison.qualifiers, sentence))


def _as_deployed(study: Study, fits: Mapping[Curve, Fit]) -> Iterator[tuple[str, Fit]]:
    for name, subject in study.subjects.items():
        if curve := subject.curve:
            cap = subject.candidate.max_batch
            yield name, capped(fits[curve], cap) if cap and cap != curve.max_batch else fits[curve]


def _comparison(appraiser: Appraiser, sizings: Sequence[Sized], method: Method) -> Comparison:
    study, scenario = appraiser.study, appraiser.study.scenario
    results = {
        candidate.name: appraiser.appraise(candidate, colour, sizing)
        for colour, (candidate, sizing) in enumerate(zip(study.ranked, sizings, strict=True))
    }
    appraised = list(results.values())
    results = {each.name: replace(each, paybacks=tuple(paybacks(each, appraised, scenario.site))) for each in appraised}
    rankings = rank(list(results.values()), scenario)
    for ranking in rankings:
        winner = results[ranking.winner] if ranking.winner else None
        results |= {name: replace(results[name], why_lost=why_lost(results[name], winner)) for name in ranking.names}
    judge = Judge(
        results=results,
        rankings=rankings,
        currency=scenario.currency,
        has_tokens=study.has_tokens,
        cautious=scenario.cautious,
        sizes_fleets=method != "stated",
    )
    notices = (
        *study.notices,
        *appraiser.demand.notices,
        *audit_across(study.curves),
        *gate.gate_notices(appraiser.bar, study.subjects),
        *judge.notices(),
        *unnamed_models(list(results.values()), scenario),
    )
    return Comparison(
        scenario=scenario,
        stated=study.stated,
        method=method,
        demand=appraiser.demand,
        has_tokens=study.has_tokens,
        candidates=tuple(results.values()),
        rankings=rankings,
        recommended=rankings[0].winner if len(rankings) == 1 else None,
        too_close_to_call=len(rankings) == 1 and bool(rankings[0].too_close),
        verdict=judge.verdict(),
        qualifiers=judge.qualifiers(),
        caveats=judge.caveats(),
        assumptions=assumptions(study, list(results.values())),
        notices=tuple(dict.fromkeys(notices)),
        inputs=study.inputs,
    )
