"""The quality gate: a candidate whose score misses the bar, or that has none, delivers nothing useful."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from tco.comparison import advice
from tco.comparison.study import ScenarioError, Subject
from tco.curves.model import Score
from tco.finding import Finding, Notice
from tco.scenario.targets import QualityGate


@dataclass(frozen=True, kw_only=True)
class Bar:
    value: float
    lower_is_better: bool
    baseline: str | None = None
    standard_error: float = 0.0
    """What the bar takes over from the baseline's score."""
    origin: str = ""

    def admits(self, score: float) -> bool:
        better = score < self.value if self.lower_is_better else score > self.value
        return better or math.isclose(score, self.value, rel_tol=1e-9)

    def __str__(self) -> str:
        return f"the {'maximum' if self.lower_is_better else 'minimum'} of {self.value:.6g}{self.origin}"


def bar_of(gate: QualityGate, subjects: Mapping[str, Subject]) -> Bar | None:
    """None when there is no gate."""
    if gate.baseline is not None and gate.share_of_baseline is not None:
        return _relative_bar(gate, gate.baseline, gate.share_of_baseline, subjects[gate.baseline].score)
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
        standard_error=(baseline.standard_error or 0.0) * factor,
        origin=f" ({factor * 100:.4g}% of {name}'s score)",
    )


def failure(bar: Bar | None, score: Score | None) -> str | None:
    """Why the score does not pass, as a clause."""
    if bar is None or (score is not None and bar.admits(score.value)):
        return None
    if score is None:
        return f"has no quality score to hold against {bar}{advice.SCORE}"
    return f"scores {score.value:.6g}, {'above' if bar.lower_is_better else 'below'} {bar}"


def score_notices(bar: Bar | None, name: str, score: Score | None) -> list[Finding]:
    if bar is None or score is None:
        return []
    notices: list[Finding] = []
    error = math.hypot(score.standard_error or 0.0, bar.standard_error)
    if name != bar.baseline and 0 < error >= abs(score.value - bar.value):
        message = (
            f"Its score of {score.value:.4g} is within its standard error ({error:.2g}) of {bar}, so another run "
            "could land on the other side. Evaluate on more samples."
        )
        notices.append(Notice("quality_within_error", message))
    if score.passed_over:
        message = (
            f"Its evaluation scores the task in several ways, and the first was used: {score.setup}. Another may fall "
            f"on the other side of the gate. To use it, add to the candidate's quality: {score.passed_over}."
        )
        notices.append(Notice("quality_score_assumed", message))
    if score.higher_is_better == bar.lower_is_better:
        better, key = ("higher", "minimum") if score.higher_is_better else ("lower", "maximum")
        message = f"Its evaluation says that {better} is better, and the gate the opposite. Use quality.{key}."
        notices.append(Notice("quality_direction", message))
    return notices


def gate_notices(bar: Bar | None, subjects: Mapping[str, Subject]) -> list[Finding]:
    scores = {name: subject.score for name, subject in subjects.items() if subject.score}
    setups = {name: ", ".join(filter(None, (score.metric, score.setup))) for name, score in scores.items()}
    setups = {name: setup for name, setup in setups.items() if setup}
    if bar is None or len(set(setups.values())) < 2:
        return []
    each = "; ".join(f"{name}: {setup}" for name, setup in setups.items())
    message = f"The scores come from different set-ups ({each}), so one bar is not fair to all. Evaluate them alike."
    return [Notice("quality_setups_differ", message)]
