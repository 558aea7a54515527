"""The slowest and the fastest replica that the measurements still allow, for some given work.

Three uncertainties are joined. The numbers may move as far as the points and the priors let them, in the direction that
matters to this work. Limits that no point reached may lie nearer or further. And the model itself is not exact.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from tco.arrays import Floats
from tco.calibration.probe import Probe
from tco.calibration.search import Estimate, jacobian
from tco.scenario.targets import Slo
from tco.sim.model import Knots, ReplicaModel
from tco.traffic.lengths import LengthMix

DEVIATIONS = 1.645
"""Each end leaves out one chance in twenty."""
MODEL_ERROR = 0.05
"""How much slower or faster than a perfect fit a real server may be."""
ERROR_PER_DOUBLING = 0.04
"""Of a prompt's or a reply's length beyond those measured."""
ERROR_PER_DOUBLING_FROM_ONE = 0.10
"""The same, when one pair of lengths was measured, so that nothing shows how length matters."""
UNSEEN_STEP = 5
"""How many times longer than was assumed a step may take, when only throughput was measured."""
UNSEEN_CACHE = 2.0
"""The cautious replica's KV cache, when its size is not known, over the most that it was seen to hold."""


@dataclass(frozen=True, kw_only=True)
class FitUncertainty:
    estimate: Estimate
    error: float
    lengths: tuple[tuple[float, float], ...]
    """The prompts and replies that were measured."""
    batch_slots: tuple[int, int]
    """The fewest and the most that the points allow."""
    max_batch_is_stated: bool
    cache_is_stated: bool
    step_is_measured: bool
    held_tokens: int
    """The most that the KV cache was seen to hold."""

    @property
    def has_one_pair_of_lengths(self) -> bool:
        return bool(np.ptp(np.log2(self.lengths), axis=0).max() < 0.5)

    def bounds(self, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]:
        return _bounds(self, lengths, slo)


@lru_cache(maxsize=256)
def _bounds(uncertainty: FitUncertainty, lengths: LengthMix, slo: Slo) -> tuple[ReplicaModel, ReplicaModel]:
    estimate = uncertainty.estimate
    probe = Probe(estimate.model, lengths, slo)
    harm = _harm(estimate, probe)
    inexact = math.hypot(MODEL_ERROR, uncertainty.error, _length_error(uncertainty, lengths))

    def worst_first(*models: ReplicaModel) -> list[ReplicaModel]:
        return sorted(models, key=probe.standing) if len(set(models)) > 1 else list(models)

    cautious = worst_first(*_ends(estimate, harm, 1 + inexact))[0]
    hopeful = worst_first(*_ends(estimate, -harm, 1 / (1 + inexact)))[-1]
    tokens = lengths.input_tokens.astype(np.int64) + lengths.output_tokens
    cramped = replace(cautious, max_batch=uncertainty.batch_slots[0])
    cache_tokens = max(round(UNSEEN_CACHE * uncertainty.held_tokens), int(tokens.max()))
    if not cramped.kv_cache_tokens and cache_tokens < tokens.max() * cramped.max_batch:
        cramped = replace(cramped, kv_cache_tokens=cache_tokens)
    # What looked like a number of batch slots may have been memory, in which more short requests would fit.
    would_fit = (
        0
        if uncertainty.max_batch_is_stated
        else min(int(uncertainty.held_tokens / tokens.mean()), 4 * uncertainty.batch_slots[1])
    )
    roomy = replace(hopeful, max_batch=max(uncertainty.batch_slots[1], would_fit))
    # And what looked like memory may have been batch slots, in which as many long requests would fit.
    if roomy.kv_cache_tokens and uncertainty.has_one_pair_of_lengths and not uncertainty.cache_is_stated:
        roomy = replace(
            roomy, kv_cache_tokens=max(roomy.kv_cache_tokens, round(uncertainty.batch_slots[0] * tokens.mean()))
        )

    if not uncertainty.step_is_measured:
        cramped = _wider_and_slower(cramped, UNSEEN_STEP)

    # More room is not always better: a large batch can break the limit on TPOT.
    return worst_first(cramped, cautious)[0], worst_first(hopeful, roomy)[-1]


def _ends(estimate: Estimate, direction: Floats, slowing: float) -> list[ReplicaModel]:
    """The numbers and the model's own error are independent, so both are seldom at their worst together."""
    numbers = np.array(estimate.numbers)
    move = _furthest(estimate, direction) - numbers
    return [
        estimate.shape.model(numbers + share * move, estimate.limits).slowed(slowing ** math.sqrt(1 - share**2))
        for share in (0.8, 0.0)
    ]


def _harm(estimate: Estimate, probe: Probe) -> Floats:
    """How much each number slows this work, just below the replica's capacity. A limit that is near counts most."""
    weights = np.minimum(probe.strains(estimate.model), 1) ** 2 + (0, 0, 0.3)

    def log_means(numbers: Floats) -> Floats:
        return np.asarray(np.log(probe.means_s(estimate.shape.model(numbers, estimate.limits)).clip(1e-12)))

    return np.asarray(weights @ jacobian(log_means, estimate.shape, np.array(estimate.numbers), 0.3))


def _furthest(estimate: Estimate, direction: Floats) -> Floats:
    """The numbers that go furthest in `direction` while they stay within `DEVIATIONS` of the best fit.

    Times add up in values, not in their logarithms, so that is how the points and the direction see a move.
    """
    shape, numbers, information = estimate.shape, np.array(estimate.numbers), np.array(estimate.information)
    values, growth = shape.values(numbers), shape.growth(numbers)
    prior_information = shape.weights.T @ shape.weights
    root = np.linalg.cholesky(np.linalg.inv(information + prior_information))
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


def _length_error(uncertainty: FitUncertainty, lengths: LengthMix) -> float:
    measured = np.log2(uncertainty.lengths)
    wanted = np.log2([lengths.mean_input_tokens, lengths.mean_output_tokens])
    outside = np.maximum(measured.min(axis=0) - wanted, wanted - measured.max(axis=0)).clip(0)
    per_doubling = ERROR_PER_DOUBLING_FROM_ONE if uncertainty.has_one_pair_of_lengths else ERROR_PER_DOUBLING
    return per_doubling * min(math.hypot(*outside), 6.0)
