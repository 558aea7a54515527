"""Finding the numbers with which the replays agree best with the points, and how firmly the points hold them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from tco.arrays import Floats
from tco.calibration.benchmark_replay import BenchmarkReplay
from tco.calibration.evidence import Level, levels_of
from tco.calibration.guess import first_guess
from tco.calibration.limits import best_limits, roomier, unlikeliness, widest
from tco.calibration.load import UNSTATED_LENGTH_CV
from tco.calibration.priors import Priors
from tco.calibration.setup import Setup
from tco.calibration.shape import BASE, TOKEN, Limits, Shape, rough_step_s, shape_for
from tco.curves.model import Point
from tco.sim.model import ReplicaModel

OUTLIER = 2.0
"""A figure this many expected errors out starts to lose its pull."""
CLEANEST = 0.1
"""Points that agree with the model better than expected are trusted more, down to this share of the expected errors."""
INDEPENDENT_LEVELS = 6
"""More load levels than this add no certainty, since they share whatever the model gets wrong."""
LENGTH_CVS = (0.1, UNSTATED_LENGTH_CV, 0.6, 1.0)
PACES = (0.5, 0.7, 0.85, 0.93, 1.0, 1.1, 1.3)
"""An open loop near its limit is far out unless the first guess has about the right speed."""
ROUNDS = 2
STEPS = 9
MOST_LEVELS = 48


@dataclass(frozen=True)
class Estimate:
    shape: Shape
    numbers: tuple[float, ...]
    limits: Limits
    unstated_cv: float
    information: tuple[tuple[float, ...], ...]
    """What the points alone say of the numbers: the inverse of a covariance."""

    @property
    def model(self) -> ReplicaModel:
        return self.shape.model(np.array(self.numbers), self.limits)

    @property
    def covariance(self) -> Floats:
        """Of the numbers, given the points and the priors."""
        return np.asarray(np.linalg.inv(np.array(self.information) + self.shape.weights.T @ self.shape.weights))


class Misfit:
    """How far a model's replays are from the measured figures."""

    def __init__(self, levels: Sequence[Level], shape: Shape) -> None:
        self.levels, self._shape = levels, shape
        idle_step_s = rough_step_s(levels)
        self._benchmark = BenchmarkReplay([level.runs(idle_step_s) for level in levels])
        errors = np.array([level.errors for level in levels])
        self._used = np.isfinite(errors)
        self._errors = errors[self._used]
        self._firm = np.array([level.firm for level in levels])[self._used]
        self._measured = np.log(np.array([level.figures for level in levels])[self._used])

    def misses(self, numbers: Floats, limits: Limits) -> Floats:
        """For each figure, in expected errors."""
        replayed = self._benchmark.replay(self._shape.model(numbers, limits)).figures[self._used]
        return np.asarray((np.log(replayed.clip(1e-12)) - self._measured) / self._errors)

    def firm_misses(self, numbers: Floats, limits: Limits) -> Floats:
        return np.asarray(self.misses(numbers, limits)[self._firm])

    def residuals(self, numbers: Floats, limits: Limits, noise: float) -> Floats:
        """`noise` scales the expected errors of the firm figures."""
        misses = self.misses(numbers, limits) / np.where(self._firm, noise, 1.0)
        return np.concatenate((_softened(misses), self._shape.prior_residuals(numbers)))

    def total(self, numbers: Floats, limits: Limits, noise: float) -> float:
        return float(np.square(self.residuals(numbers, limits, noise)).sum())

    def noise(self, numbers: Floats, limits: Limits) -> float:
        """The scatter of the firm figures, over what was expected. The fit itself has taken up about half of it."""
        misses = _softened(self.firm_misses(numbers, limits))
        freedom = max(len(misses) - len(numbers) / 2, len(misses) / 4, 1)
        return max(math.sqrt(np.square(misses).sum() / freedom), CLEANEST)

    def trust(self, numbers: Floats, limits: Limits) -> float:
        """The `noise` to fit with: figures are never trusted less than was expected."""
        return min(self.noise(numbers, limits), 1.0)


def estimate(points: Sequence[Point], setup: Setup, priors: Priors) -> Estimate:
    """In rounds: the limits and the spread of lengths with the numbers held, then the numbers with those held."""
    by_cv = {cv: _thinned(levels_of(points, cv)) for cv in LENGTH_CVS}
    levels = by_cv[UNSTATED_LENGTH_CV]
    shape = shape_for(levels, widest(levels, setup).max_batch, setup, priors)
    loads = [level.load for level in levels]
    misfits = {
        cv: Misfit(each, shape)
        for cv, each in by_cv.items()
        if cv == UNSTATED_LENGTH_CV or [level.load for level in each] != loads
    }
    misfit = misfits[UNSTATED_LENGTH_CV]
    numbers, limits = _best_start(misfit, shape, setup)
    cv, noise = UNSTATED_LENGTH_CV, misfit.noise(numbers, limits)
    for _ in range(ROUNDS):
        totals = {each: misfit.total(numbers, limits, 1.0) for each, misfit in misfits.items()}
        cv = min(totals, key=lambda each: totals[each] + abs(math.log(each / UNSTATED_LENGTH_CV)))
        trust = min(noise, 1.0)
        limits = best_limits(levels, setup, limits, partial(misfits[cv].total, numbers, noise=max(trust, 0.5)))
        numbers = _descend(partial(misfits[cv].residuals, limits=limits, noise=trust), shape, numbers)
        noise = misfits[cv].noise(numbers, limits)
    numbers, limits = _climb(misfits[cv], shape, numbers, limits, widest(levels, setup), min(noise, 1.0))
    firmness = jacobian(partial(misfits[cv].firm_misses, limits=limits), shape, numbers, 0.5, both_ways=True)
    information = firmness.T @ firmness / max(noise, 1.0) ** 2 * min(INDEPENDENT_LEVELS / len(levels), 1)
    return Estimate(shape, tuple(numbers.tolist()), limits, cv, tuple(map(tuple, information.tolist())))


def _best_start(misfit: Misfit, shape: Shape, setup: Setup) -> tuple[Floats, Limits]:
    """A wrong limit and wrong numbers can hold each other in place, so start both with and without the likeliest."""
    levels = misfit.levels
    guess, free = first_guess(shape, levels), widest(levels, setup)
    starts = [best_limits(levels, setup, free, partial(misfit.total, guess, noise=1.0)), free]
    if shape.one_step_tokens and len(levels) > 2 and not setup.max_batch:
        starts.append(free._replace(max_batch=1))
    found = {}
    for limits in dict.fromkeys(starts):
        paced = min(
            (shape.slowed(guess, times) for times in PACES), key=partial(misfit.total, limits=limits, noise=1.0)
        )
        found[limits] = _descend(partial(misfit.residuals, limits=limits, noise=1.0), shape, paced)
    best = min(found, key=lambda limits: misfit.total(found[limits], limits, 1.0))
    return found[best], best


def _climb(
    misfit: Misfit, shape: Shape, numbers: Floats, limits: Limits, free: Limits, noise: float
) -> tuple[Floats, Limits]:
    """Add batch slots while that helps. Numbers bend to make up for too few, so each size is refitted."""
    found = {limits: numbers}

    def cost(limits: Limits) -> float:
        return misfit.total(found[limits], limits, noise) + unlikeliness(limits, free)

    for _ in range(3):
        for other in (each for each in roomier(limits, free) if each not in found):
            found[other] = _descend(partial(misfit.residuals, limits=other, noise=noise), shape, found[limits])
        limits = min(found, key=cost)
    return found[limits], limits


def _thinned(levels: Sequence[Level]) -> list[Level]:
    """Evenly from the lightest to the heaviest, so that a long table takes no longer."""
    rising = sorted(levels, key=lambda level: level.batch)
    return [rising[round(at)] for at in np.linspace(0, len(rising) - 1, min(len(rising), MOST_LEVELS))]


def jacobian(
    function: Callable[[Floats], Floats], shape: Shape, numbers: Floats, nudge: float, both_ways: bool = False
) -> Floats:
    """[output, number]. A replay jumps a little whenever a request changes step, so the nudges are wide."""
    nudges = nudge * _scales(len(numbers))
    above = numbers + nudges * both_ways
    spans = (shape.values(above) - shape.values(numbers - nudges)) / shape.growth(numbers)
    highs = [function(numbers + each) for each in np.diag(nudges)] if both_ways else [function(numbers)]
    lows = [function(numbers - each) for each in np.diag(nudges)]
    return np.asarray((np.array(highs) - np.array(lows)).T / spans)


def _descend(residuals: Callable[[Floats], Floats], shape: Shape, start: Floats) -> Floats:
    count = len(start)

    def at_move(move: Floats) -> Floats:
        found = jacobian(residuals, shape, start + move, 0.3)
        found[-count:] = shape.weights
        return found

    lowest, highest = shape.extremes
    bounds = (np.minimum(lowest - start, -1), np.maximum(highest - start, 1))
    found = least_squares(
        lambda move: residuals(start + move),
        np.zeros(count),
        at_move,
        bounds,
        x_scale=_scales(count),
        ftol=0.005,
        max_nfev=STEPS,
    )
    return np.asarray(start + found.x)


def _scales(count: int) -> Floats:
    """How far each number may move for a like effect: two of them set most of a step."""
    return np.where(np.isin(np.arange(count), (BASE, TOKEN)), 1 / 6, 1.0)


def _softened(misses: Floats) -> Floats:
    """Their squares grow only in proportion to a large miss."""
    return np.asarray(misses * np.sqrt(2 / (1 + np.sqrt(1 + (misses / OUTLIER) ** 2))))
