"""The slowest and the fastest replica that the measurements still allow, for some given work.

Three uncertainties are joined. The numbers may move as far as the points and the priors let them, in the direction that
matters to this work. Limits that no point reached may lie nearer or further. And the model itself is not exact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from tco.arrays import Floats
from tco.calibration.benchmark_replay import BenchmarkReplay
from tco.calibration.evidence import Level, measured_figures
from tco.calibration.load import SHORT_RUN, Load, runs_of
from tco.calibration.prediction import with_figures
from tco.calibration.probe import Probe
from tco.calibration.room import Room, room_of
from tco.calibration.search import Estimate, jacobian
from tco.calibration.setup import Setup
from tco.curves.model import Point
from tco.scenario.targets import Slo
from tco.sim.model import Knots, ReplicaModel
from tco.traffic.lengths import LengthMix

DEVIATIONS = 1.645
"""Each end leaves out one chance in twenty."""
MODEL_ERROR = 0.05
"""How much slower or faster than a perfect fit a real server may be."""
ERROR_PER_DOUBLING = 0.04
"""Of a prompt's or a reply's length beyond those measured."""
ERROR_PER_DOUBLING_FROM_ONE = 0.08
"""The same, when one pair of lengths was measured, so that nothing shows how length matters."""
UNSEEN_STEP = 5
"""How many times longer than was assumed a step may take, when only throughput was measured."""
_WIDEST = math.log(1000)


@dataclass(frozen=True, kw_only=True)
class FitUncertainty:
    estimate: Estimate
    room: Room
    error: float
    lengths: tuple[tuple[float, float], ...]
    """The prompts and replies that were measured."""
    step_is_measured: bool

    def model(self, numbers: Floats | None = None) -> ReplicaModel:
        """With the likeliest limits."""
        return self.estimate.shape.model(
            np.array(self.estimate.numbers) if numbers is None else numbers, self.room.limits
        )

    def bounds(self, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]:
        return _bounds(self, lengths, slo)

    def interval(self, point: Point, predicted: Point) -> tuple[Point, Point]:
        """Each figure of a prediction at its lowest and its highest. Only the load of `point` is read."""
        load, model = Load.of(point, self.estimate.unstated_cv), self.model()
        running_s = (predicted.tpot_mean_ms or 0) / 1000 * load.output_tokens
        benchmark = BenchmarkReplay([runs_of(load, SHORT_RUN, running_s)])

        def logs(replica: ReplicaModel) -> Floats:
            return np.asarray(np.log(benchmark.replay(replica).figures[0].clip(1e-12)))

        shape, numbers = self.estimate.shape, np.array(self.estimate.numbers)
        gradients = jacobian(lambda moved: logs(self.model(moved)), shape, numbers, 0.3)
        variances = np.einsum("fi,ij,fj->f", gradients, self.estimate.covariance, gradients)
        figures = measured_figures(predicted)
        either_way = DEVIATIONS**2 * (variances + Level(load, figures[None]).run_to_run ** 2)
        slowing, tokens = self.slowing(load.input_tokens, load.output_tokens), load.input_tokens + load.output_tokens
        others = (
            model.slowed(slowing),
            model.slowed(1 / slowing),
            self.cramped(model, 1),
            self.room.roomy(model, tokens),
        )
        moves = np.array([logs(other) for other in others]) - logs(model)
        down, up = (np.sqrt(either_way + np.square(side).sum(axis=0)) for side in (moves.clip(max=0), moves.clip(0)))
        low, high = figures * np.exp(-down.clip(max=_WIDEST)), figures * np.exp(up.clip(max=_WIDEST))
        return with_figures(point, low.tolist()), with_figures(point, high.tolist())

    def slowing(self, input_tokens: float, output_tokens: float) -> float:
        """How many times slower or faster than the fit the real server may be, at these lengths."""
        measured, wanted = np.log2(self.lengths), np.log2([input_tokens, output_tokens])
        outside = np.maximum(measured.min(axis=0) - wanted, wanted - measured.max(axis=0)).clip(0)
        per_doubling = ERROR_PER_DOUBLING_FROM_ONE if is_one_pair(self.lengths) else ERROR_PER_DOUBLING
        return 1 + math.hypot(MODEL_ERROR, self.error, per_doubling * min(math.hypot(*outside), 6.0))

    def cramped(self, model: ReplicaModel, longest_tokens: int) -> ReplicaModel:
        cramped = self.room.cramped(model, longest_tokens)
        return cramped if self.step_is_measured else _wider_and_slower(cramped, UNSEEN_STEP)


def uncertainty_of(found: Estimate, levels: Sequence[Level], setup: Setup, error: float) -> FitUncertainty:
    lengths = tuple(dict.fromkeys((level.load.input_tokens, level.load.output_tokens) for level in levels))
    return FitUncertainty(
        estimate=found,
        room=room_of(levels, setup, found.limits, is_one_pair(lengths)),
        error=error,
        lengths=lengths,
        step_is_measured=any(level.measured_step_s for level in levels),
    )


def is_one_pair(lengths: Sequence[tuple[float, float]]) -> bool:
    return bool(np.ptp(np.log2(lengths), axis=0).max() < 0.5)


@lru_cache(maxsize=256)
def _bounds(uncertainty: FitUncertainty, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]:
    probe = Probe(uncertainty.model(), lengths, slo)
    harm = _harm(uncertainty, probe)
    slowing = uncertainty.slowing(lengths.mean_input_tokens, lengths.mean_output_tokens)

    def worst_first(*models: ReplicaModel) -> list[ReplicaModel]:
        return sorted(models, key=probe.standing) if len(set(models)) > 1 else list(models)

    cautious = worst_first(*_ends(uncertainty, harm, slowing))[0]
    hopeful = worst_first(*_ends(uncertainty, -harm, 1 / slowing))[-1]
    tokens = lengths.input_tokens.astype(np.int64) + lengths.output_tokens
    cramped = uncertainty.cramped(cautious, int(tokens.max()))
    roomy = uncertainty.room.roomy(hopeful, float(tokens.mean()))
    # More batch slots are not always better, since a large batch can break the limit on TPOT. But a smaller cache
    # always finds fewer prefixes, which the probe's traffic would not show.
    slotted = replace(cautious, kv_cache_tokens=cramped.kv_cache_tokens)
    return worst_first(cramped, slotted)[0], worst_first(hopeful, roomy)[-1]


def _ends(uncertainty: FitUncertainty, direction: Floats, slowing: float) -> list[ReplicaModel]:
    """The numbers and the model's own error are independent, so both are seldom at their worst together."""
    numbers = np.array(uncertainty.estimate.numbers)
    move = _furthest(uncertainty.estimate, direction) - numbers
    return [
        uncertainty.model(numbers + share * move).slowed(slowing ** math.sqrt(1 - share**2)) for share in (0.8, 0.0)
    ]


def _harm(uncertainty: FitUncertainty, probe: Probe) -> Floats:
    """How much each number slows this work, just below the replica's capacity. A limit that is near counts most."""
    estimate = uncertainty.estimate
    weights = np.minimum(probe.strains(uncertainty.model()), 1) ** 2 + (0, 0, 0.3)

    def log_means(numbers: Floats) -> Floats:
        return np.asarray(np.log(probe.means_s(uncertainty.model(numbers)).clip(1e-12)))

    return np.asarray(weights @ jacobian(log_means, estimate.shape, np.array(estimate.numbers), 0.3))


def _furthest(estimate: Estimate, direction: Floats) -> Floats:
    """The numbers that go furthest in `direction` while they stay within `DEVIATIONS` of the best fit.

    Times add up in values, not in their logarithms, so that is how the points and the direction see a move.
    """
    shape, numbers, information = estimate.shape, np.array(estimate.numbers), np.array(estimate.information)
    values, growth = shape.values(numbers), shape.growth(numbers)
    prior_information = shape.weights.T @ shape.weights
    root = np.linalg.cholesky(estimate.covariance)
    direction = direction / max(float(np.linalg.norm(root.T @ direction)), 1e-12)

    def moved(steps: Floats) -> Floats:
        return np.asarray(np.clip(root @ steps, -10, 10))

    def change(steps: Floats) -> Floats:
        return (shape.values(numbers + moved(steps)) - values) / growth

    def slack(steps: Floats) -> float:
        seen, move = change(steps), moved(steps)
        return float(DEVIATIONS**2 - seen @ information @ seen - move @ prior_information @ move)

    def pull(steps: Floats, on_change: Floats) -> Floats:
        """The gradient of `on_change @ change(steps)`."""
        return np.asarray(root.T @ (on_change * shape.growth(numbers + moved(steps)) / growth))

    def slack_gradient(steps: Floats) -> Floats:
        return np.asarray(-2 * (pull(steps, information @ change(steps)) + root.T @ prior_information @ moved(steps)))

    found = minimize(
        lambda steps: -direction @ change(steps),
        0.5 * root.T @ direction,
        jac=lambda steps: -pull(steps, direction),
        method="SLSQP",
        constraints={"type": "ineq", "fun": slack, "jac": slack_gradient},
        options={"maxiter": 25, "ftol": 1e-3},
    )
    steps = np.nan_to_num(found.x)
    while slack(steps) < -0.5:
        steps *= 0.9
    return np.asarray(numbers + moved(steps))


def _wider_and_slower(model: ReplicaModel, times: int) -> ReplicaModel:
    """The same throughput, from steps that hold and take this many times more."""

    def scaled(knots: Knots) -> Knots:
        return tuple((count * times, seconds * times) for count, seconds in knots)

    return replace(
        model,
        max_batch=model.max_batch * times,
        kv_cache_tokens=None,
        token_budget=model.token_budget * times,
        decode_s=scaled(model.decode_s),
        tokens_s=scaled(model.tokens_s),
        mixed_s=scaled(model.mixed_s),
    )
