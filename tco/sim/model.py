"""A continuous-batching replica: how long a step takes, and how much fits in it.

A step decodes one token for each running request and prefills waiting prompts up to a token budget. CPUs, GPUs and
NPUs differ only in the numbers. Every term must be non-negative and never fall as work is added: the kernel relies on
that to know how long it may leave a replica alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from tco.arrays import Floats

Knots = tuple[tuple[float, float], ...]
"""(count, seconds) in rising order: straight lines between them, flat before the first, the last slope continued."""

NOTHING: Knots = ((0.0, 0.0),)
DEFAULT_TOKEN_BUDGET = 2048
SHARED_CONTEXT_SAVING = 0.5
"""Reading a prefix that another request of the batch also reads costs this much less. See docs/accuracy.md."""


@dataclass(frozen=True, kw_only=True)
class ReplicaModel:
    max_batch: int
    kv_cache_tokens: int | None = None
    token_budget: int = DEFAULT_TOKEN_BUDGET

    decode_s: Knots
    """Every step, by the number of requests that it decodes."""
    tokens_s: Knots = NOTHING
    """Every step, by all the tokens in it, decoded and prefilled."""
    context_s: float = 0.0
    """Every step, for each token that the decoding requests hold."""
    mixed_s: Knots = NOTHING
    """A step that prefills, by the number of requests that it also decodes."""
    mixed_context_s: float = 0.0
    """A step that prefills, for each token that the decoding requests hold."""
    attention_s: float = 0.0
    """For each pair of a prefilled token and an earlier token of its prompt."""

    delay_s: float = 0.0
    delay_per_token_s: float = 0.0
    lag_steps: float = 0.0
    """Time outside the engine, which delays a reply but occupies nothing: a fixed part, a part for each prompt token,
    and this many times the step that ran before the request was admitted."""

    def slowed(self, times: float) -> "ReplicaModel":
        """The same replica with every duration multiplied."""

        def stretched(knots: Knots) -> Knots:
            return tuple((count, seconds * times) for count, seconds in knots)

        return replace(
            self,
            decode_s=stretched(self.decode_s),
            tokens_s=stretched(self.tokens_s),
            mixed_s=stretched(self.mixed_s),
            context_s=self.context_s * times,
            mixed_context_s=self.mixed_context_s * times,
            attention_s=self.attention_s * times,
            delay_s=self.delay_s * times,
            delay_per_token_s=self.delay_per_token_s * times,
        )


def along(knots: Knots, counts: Floats | float) -> Floats:
    """The seconds that `knots` give at `counts`."""
    known, seconds = zip(*knots, strict=True)
    slope = (seconds[-1] - seconds[-2]) / (known[-1] - known[-2]) if len(knots) > 1 else 0.0
    return np.asarray(np.interp(counts, known, seconds) + slope * np.maximum(np.subtract(counts, known[-1]), 0))
