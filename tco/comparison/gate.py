"""The quality gate: a candidate whose score misses the bar, or that has none, delivers nothing useful."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tco.comparison.appraisal import about_pool
from tco.comparison.study import ScenarioError, Study
from tco.curves.model import Score
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.scenario.targets import QualityGate


@dataclass(frozen=True, kw_only=True)
class Bar:
    value: float
    lower_is_better: bool
    baseline: str | None = None
    share_of_baseline: float = 1.0
    standard_error: float = 0.0
    """What the bar takes over from the baseline's score."""

    def admits(self, score: float) -> bool:
        better = score < self.value if self.lower_is_better else score > self.value
        return better or math.isclose(score, self.value, rel_tol=1e-9)


def bar_of(study: Study) -> Bar | None:
    """None when there is no gate."""
    gate = study.scenario.quality
    if gate.baseline is not None and gate.share_of_baseline is not None:
        return _relative_bar(gate, gate.baseline, gate.share_of_baseline, study.score_of.get(gate.baseline))
    if gate.minimum is not None:
        return Bar(value=gate.minimum, lower_is_better=False)
    return None if gate.maximum is None else Bar(value=gate.maximum, lower_is_better=True)


def _relative_bar(gate: QualityGate, name: str, share: float, baseline: Score | None) -> Bar:
    if baseline is None:
        raise ScenarioError(f"quality.baseline {name!r} has no score. Give that candidate a quality.")
    if baseline.value < 0:
        raise ScenarioError(f"quality.baseline {name!r} scores below zero, so it has no share. Use minimum or maximum.")
    lower_is_better = baseline.higher_is_better is False if gate.lower_is_better is None else gate.lower_is_better
    # Where lower is better, 0.99 ("99% as good") and 1.01 ("up to 101%") both leave about 1% of slack.
    factor = 1 / share if lower_is_better and share < 1 else share
    return Bar(
        value=baseline.value * factor,
        lower_is_better=lower_is_better,
        baseline=name,
        share_of_baseline=factor,
        standard_error=(baseline.standard_error or 0.0) * factor,
    )


def quality_failure(bar: Bar | None, candidate: Candidate, scores: Mapping[str, Score]) -> Finding | None:
    """Each pool of a hybrid must pass, and the hybrid too if it has a score of its own."""
    if bar is None:
        return None
    if (whole := scores.get(candidate.name)) and not bar.admits(whole.value):
        return Finding("score_misses_bar", score=whole.value, bar=bar)
    for name in candidate.hybrid.pools if candidate.hybrid else [candidate.name]:
        if name not in scores:
            return about_pool(candidate, name, Finding("no_score", bar=bar))
        if not bar.admits(scores[name].value):
            return about_pool(candidate, name, Finding("score_misses_bar", score=scores[name].value, bar=bar))
    return None


def score_warnings(bar: Bar | None, name: str, score: Score | None) -> Iterator[Finding]:
    if bar is None or score is None:
        return
    error = math.hypot(score.standard_error or 0.0, bar.standard_error)
    if name != bar.baseline and 0 < error >= abs(score.value - bar.value):
        yield Finding("quality_within_error", score=score.value, error=error, bar=bar)
    if score.passed_over:
        yield Finding("quality_score_assumed", setup=score.setup, passed_over=score.passed_over)
    if score.higher_is_better == bar.lower_is_better:
        yield Finding("quality_direction", higher_is_better=score.higher_is_better)


def gate_warnings(bar: Bar | None, scores: Mapping[str, Score]) -> Iterator[Finding]:
    setups = {name: tuple(filter(None, (score.metric, score.setup))) for name, score in scores.items()}
    if bar and len(set(filter(None, setups.values()))) > 1:
        yield Finding("quality_setups_differ", setups=tuple((name, setup) for name, setup in setups.items() if setup))
