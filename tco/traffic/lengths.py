"""Prompt and reply lengths, as a table of equally likely pairs."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtri

from tco.arrays import Flags, Floats, Ints, Tokens
from tco.scenario.traffic import MAX_TOKENS, Z_95, LengthSpread
from tco.traffic.batch import Structure

PAIRS = 16_384
_GOLDEN_STRIDE = 10_125  # odd and near PAIRS / 1.618, so that pairing by it leaves the two lengths uncorrelated


@dataclass(frozen=True, eq=False)
class LengthMix:
    input_tokens: Tokens
    output_tokens: Tokens
    structure: Structure | None = None
    """For traffic with structure: each pair's `cached_tokens` and `prefix` if all that could be cached were."""

    @staticmethod
    def of(input_tokens: float | LengthSpread, output_tokens: float | LengthSpread) -> "LengthMix":
        """Independent lengths: in public traces the two are almost uncorrelated."""
        pairing = np.arange(PAIRS) * _GOLDEN_STRIDE % PAIRS
        return LengthMix(length_table(input_tokens), length_table(output_tokens)[pairing])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LengthMix) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    @cached_property
    def _content(self) -> bytes:
        return b"".join(column.tobytes() for column in (self.input_tokens, self.output_tokens, self.cached_tokens))

    @property
    def cached_tokens(self) -> Tokens:
        if self.structure is None:
            return np.zeros_like(self.input_tokens)
        return np.asarray(self.structure["cached_tokens"])

    @property
    def mean_input_tokens(self) -> float:
        return float(self.input_tokens.mean())

    @property
    def mean_output_tokens(self) -> float:
        return float(self.output_tokens.mean())

    def where(self, keep: Flags | Ints) -> "LengthMix":
        structure = None if self.structure is None else self.structure[keep]
        return LengthMix(self.input_tokens[keep], self.output_tokens[keep], structure)

    def thinned(self, most: int) -> "LengthMix":
        """Evenly spaced in the order of their prompts."""
        by_prompt = np.argsort(self.input_tokens, kind="stable")
        count = min(len(by_prompt), most)
        return self.where(by_prompt[((np.arange(count) + 0.5) * len(by_prompt) / count).astype(int)])


@lru_cache(maxsize=64)
def length_table(spread: float | LengthSpread) -> Tokens:
    return np.asarray(np.rint(quantile_table(spread).clip(1, MAX_TOKENS)), np.int32)


def quantile_table(spread: float | LengthSpread) -> Floats:
    """`PAIRS` evenly spaced quantiles, rising."""
    if not isinstance(spread, LengthSpread):
        return np.full(PAIRS, float(spread))
    scores = ndtri((np.arange(PAIRS) + 0.5) / PAIRS)
    if spread.mean is None:
        values = _through_quantiles(spread.quantiles, scores)
    else:
        sigma = Z_95 - math.sqrt(max(Z_95**2 - 2 * math.log((spread.p95 or spread.mean) / spread.mean), 0))
        values = np.exp(sigma * scores)
        values *= spread.mean / values.mean()
    return np.minimum(values, spread.max or np.inf)


def _through_quantiles(quantiles: dict[int, float], scores: Floats) -> Floats:
    """Log-normal between neighbouring quantiles, and beyond the outer ones with their slopes."""
    known = ndtri(np.array(list(quantiles)) / 100)
    logs = np.log(list(quantiles.values()))
    slopes = np.diff(logs) / np.diff(known)
    tails = slopes[0] * np.minimum(scores - known[0], 0) + slopes[-1] * np.maximum(scores - known[-1], 0)
    return np.asarray(np.exp(np.interp(scores, known, logs) + tails))
