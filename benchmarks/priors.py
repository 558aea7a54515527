"""Learns the priors of calibration from the corpus, by empirical Bayes, and writes tco/calibration/priors.json.

python -m benchmarks.priors

Each curve is fitted whole with today's priors, and its misfit is made linear in the model's times about that fit. Then
two steps alternate: find each curve's numbers under the priors, and regress those numbers on their predictors. They
begin at `START`, so a source that is left out has no say in the result.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from benchmarks.corpus import DATA, corpus, curve_in
from tco.arrays import Floats
from tco.calibration import calibrate
from tco.calibration.evidence import levels_of
from tco.calibration.limits import widest
from tco.calibration.load import UNSTATED_LENGTH_CV
from tco.calibration.priors import CPU, PRIORS_FILE, Priors, Regression, predictors
from tco.calibration.search import INDEPENDENT_LEVELS, Misfit, jacobian
from tco.calibration.setup import setup_of
from tco.calibration.shape import rough_step_s, shape_for
from tco.curves.model import Curve

ROUNDS = 20
SPREADS = (0.3, 2.0)
"""Other servers differ by more than those of one corpus do, and a wider prior would hold nothing in place."""

START = {
    "token": {"roofline": 2, "none": 1 / 200},
    "context": {"roofline": 1.3, "model": 1, "none": 1e-5},
    "exposed": {"none": 1},
    "mixed_fixed": {"none": 0.2},
    "mixed_share": {"none": 0.7},
    "attention": {"model": 1, "none": 3e-5},
    "delay": {"step": 0.005, "none": 0.5},
    "delay_per_token": {"none": 0.03},
    "lag": {"none": 0.3},
    "slope": {"model": 1, "none": 1},
    "next_slope": {"none": 1},
    "crowded_slope": {"none": 1},
}
"""Each ratio (or, for a value with a ceiling, its odds) as a transformer's arithmetic would suggest it."""
EXPONENTS = {"roofline": 1.0, "model": 1.0, "step": -1.0, "none": 0.0}
FREE_EXPONENTS = ("token", "delay")
"""The other terms stay in proportion to their predictors: learned, their exponents changed with the source left out."""

Observation = tuple[float, float, float, float]
"""The log of a predictor, the log of a ratio, the variance of that, and a weight."""


class Linearised:
    """One curve's misfit, near its fit."""

    def __init__(self, curve: Curve) -> None:
        found = calibrate(curve).uncertainty.estimate
        self.setup, self.levels = setup_of(curve), levels_of(curve.points, found.unstated_cv)
        self.top_batch = widest(levels_of(curve.points, UNSTATED_LENGTH_CV), self.setup).max_batch
        self.numbers = np.array(found.numbers)
        self.values, self.growth = found.shape.values(self.numbers), found.shape.growth(self.numbers)
        misfit = Misfit(self.levels, found.shape)
        residuals = partial(misfit.residuals, limits=found.limits, noise=misfit.trust(self.numbers, found.limits))
        weight, count = math.sqrt(min(2 * INDEPENDENT_LEVELS / len(self.levels), 1)), len(self.numbers)
        self.misses = weight * residuals(self.numbers)[:-count]
        self.gradients = weight * jacobian(residuals, found.shape, self.numbers, 0.5, both_ways=True)[:-count]

    def observations(self, priors: Priors, weight: float) -> Iterator[tuple[str, str, Observation]]:
        """For each learned term, and each predictor of it that is known."""
        shape = shape_for(self.levels, self.top_batch, self.setup, priors)

        def residuals(numbers: Floats) -> Floats:
            misses = self.misses + self.gradients @ ((shape.values(numbers) - self.values) / self.growth)
            return np.concatenate((misses, shape.prior_residuals(numbers)))

        def gradients(numbers: Floats) -> Floats:
            return np.vstack((self.gradients * shape.growth(numbers) / self.growth, shape.weights))

        best = least_squares(residuals, self.numbers, gradients, ftol=1e-4, max_nfev=30)
        covariance = np.linalg.inv(best.jac.T @ best.jac)
        for prior, row in zip(shape.priors, shape.weights, strict=True):
            ratio = row * prior.spread
            known = predictors(prior.term, self.setup, rough_step_s(self.levels)) if prior.term else {}
            for name, value in known.items():
                yield prior.term, name, (math.log(value), ratio @ best.x, ratio @ covariance @ ratio, weight)


def regression(observations: Sequence[Observation], exponent: float, is_free: bool) -> Regression:
    logs, ratios, variances, weights = np.array(observations).T
    if is_free and np.ptp(logs):
        exponent = np.polyfit(logs, ratios, 1, w=np.sqrt(weights))[0]
    intercept = np.average(ratios - exponent * logs, weights=weights)
    spread = math.sqrt(np.average((ratios - intercept - exponent * logs) ** 2 + variances, weights=weights))
    return Regression(*(round(float(each), 3) for each in (intercept, exponent, np.clip(spread, *SPREADS))))


def learn(sources: Mapping[str, Sequence[Linearised]]) -> Priors:
    """The curves of one source share a harness, so each counts for less the more of them there are."""
    priors = {
        term: {
            prefix + name: Regression(math.log(ratio), EXPONENTS[name], 1.2)
            for prefix in ("", CPU)
            for name, ratio in by_name.items()
            if prefix + name != CPU + "roofline"
        }
        for term, by_name in START.items()
    }
    for _ in range(ROUNDS):
        seen = defaultdict(list)
        for curves in sources.values():
            for curve in curves:
                for term, predictor, observation in curve.observations(priors, len(curves) ** -0.5):
                    seen[term, predictor].append(observation)
        for term, by_name in priors.items():
            for name, last in by_name.items():
                if observations := seen[term, name] or seen[term, name.removeprefix(CPU)]:
                    by_name[name] = regression(observations, last.exponent, term in FREE_EXPONENTS)
    return priors


def linearised_corpus() -> dict[str, list[Linearised]]:
    """Without the server of 2023, which had no chunked prefill."""
    sources = {source: curves for source, curves in corpus().items() if source != "llm-pilot"}
    sources["rtx4090"] = [curve_in(path) for path in sorted(DATA.glob("validation/rtx4090-*.calibration.csv"))]
    return {source: list(map(Linearised, curves)) for source, curves in sources.items()}


def save(priors: Priors) -> None:
    lines = (f'  "{term}": {json.dumps(by_name)}' for term, by_name in priors.items())
    PRIORS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    save(learn(linearised_corpus()))
    print(PRIORS_FILE.read_text())
