"""The numbers that are fitted, their priors, and the replica model that they make.

Every number is a logarithm, so every term stays positive.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tco.arrays import Floats
from tco.calibration.evidence import Level
from tco.calibration.priors import Priors, predictors
from tco.calibration.setup import Setup
from tco.sim.model import ReplicaModel

BASE, TOKEN, CONTEXT, EXPOSED, MIXED_FIXED, MIXED_SHARE, ATTENTION, DELAY, DELAY_PER_TOKEN, LAG, SLOPES = range(11)
CEILINGS = {EXPOSED: 1.0, MIXED_SHARE: 3.0, LAG: 2.0}
"""Values that cannot pass a ceiling. Their numbers are log-odds of the share of it."""
LARGE_BATCH = 100
"""Beyond it, the host's work for each request no longer hides behind the step."""
UNKNOWN_SPREAD = 1.2
"""The least, for a model that the table does not know: it may be unlike every server of the corpus."""
TERMS = {
    TOKEN: ("token", BASE),
    CONTEXT: ("context", BASE),
    # The share of a token's arithmetic that does not hide behind reading the weights, while that takes longer.
    EXPOSED: ("exposed", None),
    # A step that prefills leaves the server's fastest path (captured graphs, decode-only attention kernels).
    MIXED_FIXED: ("mixed_fixed", BASE),
    MIXED_SHARE: ("mixed_share", None),
    ATTENTION: ("attention", TOKEN),
    DELAY: ("delay", BASE),
    DELAY_PER_TOKEN: ("delay_per_token", TOKEN),
    # A server that plans a step while the last one runs answers one step late.
    LAG: ("lag", None),
    SLOPES: ("slope", TOKEN),
}
"""Each number's name among the learned priors, and the number that it is a ratio of."""


class Prior(NamedTuple):
    """A number is about `mean` above the number `of` (or above 0), give or take `spread`."""

    mean: float
    spread: float
    of: int | None = None
    term: str | None = None
    """Its name, if it was learned."""


class Limits(NamedTuple):
    max_batch: int
    kv_cache_tokens: int | None
    token_budget: int


UNSEEN_MIXING = Prior(math.log(1.2 / (CEILINGS[MIXED_SHARE] - 1.2)), 1.0)
"""In lockstep, no point shows what mixing costs. It is then assumed to be dear, as it was for the one server that was
measured both in lockstep and under arrivals with batches in the hundreds."""
PLAIN_QUEUE_PRIORS = {
    TOKEN: Prior(math.log(1 / 200), 2.5, BASE),
    MIXED_FIXED: Prior(math.log(0.01), 2.5, BASE),
    DELAY: Prior(math.log(2e-4), 3.0, BASE),
    DELAY_PER_TOKEN: Prior(math.log(1e-4), 1.0, TOKEN),
    LAG: Prior(math.log(0.005), 2.5),
}
"""With one batch slot, or one step to a request, all its time occupies the replica unless the points deny it. These
are assumed: the corpus holds no such server."""


@dataclass(frozen=True)
class Shape:
    batches: tuple[float, ...]
    """Where the cost of one more request may change. The first is 1."""
    one_step_tokens: float | None
    """For work that ends with its first token, the length of a prompt."""
    priors: tuple[Prior, ...]
    """One for each number."""

    def values(self, numbers: Floats) -> Floats:
        values = np.exp(numbers)
        for number, ceiling in CEILINGS.items():
            values[number] = ceiling * expit(numbers[number])
        return values

    def slowed(self, numbers: Floats, times: float) -> Floats:
        return np.where(np.isin(np.arange(len(numbers)), list(CEILINGS)), numbers, numbers + math.log(times))

    def growth(self, numbers: Floats) -> Floats:
        """How fast each value grows with its number."""
        return (self.values(numbers + 1e-6) - self.values(numbers - 1e-6)) / 2e-6

    def model(self, numbers: Floats, limits: Limits) -> ReplicaModel:
        values = self.values(numbers).tolist()
        base_s, token_s = values[BASE], values[TOKEN]
        added_s = np.append(0, np.cumsum(np.diff(self.batches) * values[SLOPES:])).tolist()
        shared = {"delay_s": values[DELAY], "delay_per_token_s": values[DELAY_PER_TOKEN], **limits._asdict()}
        if self.one_step_tokens:
            counts = [batch * self.one_step_tokens for batch in self.batches]
            first_s = token_s * self.one_step_tokens
            tokens_s = ((0.0, 0.0), *((count, first_s + each) for count, each in zip(counts, added_s, strict=True)))
            attention_s = values[ATTENTION] if self.one_step_tokens > 1 else 0.0
            return ReplicaModel(decode_s=((0.0, base_s),), tokens_s=tokens_s, attention_s=attention_s, **shared)
        crossing = base_s / token_s
        hidden_s = base_s * values[EXPOSED]
        share = values[MIXED_SHARE]
        return ReplicaModel(
            decode_s=tuple((batch, base_s + each) for batch, each in zip(self.batches, added_s, strict=True)),
            tokens_s=((0.0, 0.0), (crossing, hidden_s), (2 * crossing, hidden_s + base_s)),
            context_s=values[CONTEXT],
            mixed_s=tuple(
                (batch, values[MIXED_FIXED] + share * each) for batch, each in zip(self.batches, added_s, strict=True)
            ),
            mixed_context_s=share * values[CONTEXT],
            attention_s=values[ATTENTION],
            lag_steps=values[LAG],
            **shared,
        )

    def prior_residuals(self, numbers: Floats) -> Floats:
        """How far the numbers are from each prior, in standard deviations."""
        return self.weights @ (numbers - self.prior_means)

    @cached_property
    def weights(self) -> Floats:
        weights = np.eye(len(self.priors))
        for number, prior in enumerate(self.priors):
            if prior.of is not None:
                weights[number, prior.of] = -1
            weights[number] /= prior.spread
        return weights

    @cached_property
    def prior_means(self) -> Floats:
        numbers: list[float] = []
        for prior in self.priors:
            numbers.append(prior.mean + (0 if prior.of is None else numbers[prior.of]))
        return np.array(numbers)

    @property
    def extremes(self) -> tuple[Floats, Floats]:
        """Far beyond any real server. They keep a search on nonsense within floating point."""
        return self.prior_means - 14, self.prior_means + 14


def shape_for(levels: Sequence[Level], top_batch: int, setup: Setup, learned: Priors) -> Shape:
    reached = max(min(top_batch, math.ceil(max(level.load.clients or 1.3 * level.batch for level in levels))), 2)
    batches = np.unique(np.rint(np.geomspace(1, reached, min(math.ceil(math.log(reached, 2.5)), 6) + 1)))
    if top_batch > 1.5 * reached:  # a stretch that only the priors hold, so that it widens the range
        batches = np.append(batches, top_batch)
    is_one_step = all(level.load.output_tokens == 1 for level in levels)
    prompt = float(np.median([level.load.input_tokens for level in levels]))
    step_s, lightest = rough_step_s(levels), min(level.batch for level in levels)

    def prior(term: str, of: int | None) -> Prior:
        predictor, value = next(iter(predictors(term, setup, step_s).items()))
        line = learned[term][predictor]
        return Prior(line.at(value), line.spread if setup.sparsity else max(line.spread, UNKNOWN_SPREAD), of, term)

    priors = {BASE: Prior(math.log(step_s), 0.6)} | {number: prior(*term) for number, term in TERMS.items()}
    for number, batch in enumerate(batches[2:], SLOPES + 1):
        priors[number] = prior("crowded_slope" if lightest <= LARGE_BATCH < batch else "next_slope", number - 1)
    if lightest > LARGE_BATCH and not setup.peak_token_s:  # probably many devices, each with a share
        for number in (TOKEN, CONTEXT):
            priors[number] = Prior(priors[number].mean + math.log(LARGE_BATCH / lightest), 1.5, BASE)
    if not any(level.measured_step_s for level in levels):  # the peak is all that is known, so keep to it
        priors[MIXED_FIXED] = PLAIN_QUEUE_PRIORS[MIXED_FIXED]
    elif all(level.applied.is_lockstep for level in levels):
        priors[MIXED_SHARE] = UNSEEN_MIXING
    if is_one_step or top_batch == 1:
        priors |= PLAIN_QUEUE_PRIORS
    if is_one_step:
        priors |= {number: Prior(0.0, 1.0, number - 1) for number in priors if number > SLOPES}
        priors[TOKEN] = Prior(math.log(0.5 / prompt / lightest), 2.0, BASE)
        priors[SLOPES] = Prior(math.log(prompt), 1.0, TOKEN)
    return Shape(tuple(batches.tolist()), prompt if is_one_step else None, tuple(priors.values()))


def rough_step_s(levels: Sequence[Level]) -> float:
    """About how long a step takes with one request in it."""
    return min(level.step_s / min(1 + level.batch / LARGE_BATCH, 2) for level in levels)
