"""From a scenario to a `Comparison`: resolve it, fit its curves, size each fleet, then price, gate and rank.

Files, fits and sizings are remembered, so only what changed is worked out.
"""

import os
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from tco.cache import Cache
from tco.calibration import calibrate
from tco.comparison.assembly import appraise, comparison_of
from tco.comparison.batch_cap import capped
from tco.comparison.gate import bar_of
from tco.comparison.results import CandidateResult, Comparison
from tco.comparison.shortlist import could_win, is_screened, left_as_estimate
from tco.comparison.sources import Sources, scenario_file
from tco.comparison.study import (
    Study,
    naming,
    resolve,
    scenario_of_curves,
)
from tco.comparison.tasks import require_stated_fleets, sizing_task
from tco.comparison.what_ifs import what_ifs
from tco.curves.model import Curve
from tco.scenario.model import Scenario
from tco.scenario.toml_file import load_scenario
from tco.sim.fit import Fit
from tco.sizing import size
from tco.sizing.task import Method, Sizing

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Applies a function to each item, anywhere, and gives the results in order. Both can be pickled."""
Progress = Callable[[str, int, int], None]
"""Told the stage, the items done and the items in all, in the caller's own thread."""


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
        self._fits: Cache[Fit] = Cache(128)
        self._sizings: Cache[Sizing] = Cache(512)

    def scenario_for(self, paths: Sequence[Path]) -> Scenario:
        """The scenario in one TOML file, or one with a candidate for each curve in some measurements."""
        source = scenario_file(paths)
        return load_scenario(source) if source else scenario_of_curves(paths, self.sources.curves(paths))

    def compare(self, scenario: Scenario, method: Method = "sampled", source: Path | None = None) -> Comparison:
        """`source` is the scenario's own file, for messages and the list of inputs."""
        with naming(source):
            return self.compare_many([scenario], method, source)[0]

    def compare_many(
        self, scenarios: Sequence[Scenario], method: Method = "sampled", source: Path | None = None
    ) -> list[Comparison]:
        studies = [resolve(scenario, self.sources) for scenario in scenarios]
        own_file = [self.sources.hashed(source)] if source else []
        return [
            comparison_of(study, results, method, what_ifs(study, results, method, self._estimates), own_file)
            for study, results in zip(studies, self._screened(studies, method), strict=True)
        ]

    def fleets(self, scenarios: Sequence[Scenario], method: Method = "quick") -> list[dict[str, CandidateResult]]:
        """Each scenario's candidates by name: sized, priced and gated, with no ranking or verdict."""
        return self._appraised([resolve(scenario, self.sources) for scenario in scenarios], method)

    def _screened(self, studies: Sequence[Study], method: Method) -> list[dict[str, CandidateResult]]:
        """Of many curves from the catalog, those that cannot win keep their best estimate alone."""
        if method not in ("sampled", "exact") or not any(is_screened(study.scenario) for study in studies):
            return self._appraised(studies, method)
        screened = []
        for study, estimates in zip(studies, self._appraised(studies, "quick"), strict=True):
            names = could_win(estimates, study.scenario)
            (in_full,) = self._appraised([study], method, names)
            screened.append({name: in_full.get(name) or left_as_estimate(each) for name, each in estimates.items()})
        return screened

    def _appraised(
        self, studies: Sequence[Study], method: Method, only: Container[str] | None = None
    ) -> list[dict[str, CandidateResult]]:
        """All their fits, then all their sizings, go to the mapper together."""
        for study in studies:  # Whatever can be refused is, before the long work.
            bar_of(study)
            if method == "stated":
                require_stated_fleets(study)
        by_curve = self.fits([curve for study in studies for curve in study.curves])
        fits = [dict(_as_deployed(study, by_curve)) for study in studies]
        tasks = [
            {
                each.name: sizing_task(study, each, fitted, method)
                for each in study.ranked
                if only is None or each.name in only
            }
            for study, fitted in zip(studies, fits, strict=True)
        ]
        sizings = self._run("Simulating", size, {task: task for row in tasks for task in row.values()}, self._sizings)
        return [
            {
                each.name: appraise(study, each, fitted, sizings[row[each.name]])
                for each in study.ranked
                if each.name in row
            }
            for study, fitted, row in zip(studies, fits, tasks, strict=True)
        ]

    def fits(self, curves: Sequence[Curve]) -> Mapping[Curve, Fit]:
        """By curve. Candidates that share their measurements share one fit."""
        unnamed = {curve: replace(curve, name="", caveats=None) for curve in curves}
        fits = self._run("Fitting", calibrate, {curve: curve for curve in unnamed.values()}, self._fits)
        return {curve: fits[twin] for curve, twin in unnamed.items()}

    def _run(
        self, stage: str, function: Callable[[Item], Result], items: Mapping[Any, Item], cache: Cache[Result]
    ) -> dict[Hashable, Result]:
        results = {key: known for key in items if (known := cache.get(key)) is not None}
        if missing := [key for key in items if key not in results]:
            self._report(stage, 0, len(missing))
            computed = self.mapper(function, [items[key] for key in missing])
            for done, (key, result) in enumerate(zip(missing, computed, strict=True), start=1):
                results[key] = cache.put(key, result)
                self._report(stage, done, len(missing))
        return results

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(stage, done, total)

    def _estimates(self, scenarios: Sequence[Scenario], only: Container[str]) -> list[dict[str, CandidateResult]]:
        return self._appraised([resolve(scenario, self.sources) for scenario in scenarios], "quick", only)


def _as_deployed(study: Study, fits: Mapping[Curve, Fit]) -> Iterator[tuple[str, Fit]]:
    for name, curve in study.curve_of.items():
        cap = study.scenario.named(name).max_batch
        yield name, capped(fits[curve], cap) if cap and cap != curve.max_batch else fits[curve]
