"""The lengths that stand in for the traffic's, where a scenario states none."""

import math
from collections.abc import Sequence
from itertools import product

from tco.curves.model import Curve

SAME_LENGTH_RATIO = 1.15


def shared_lengths(curves: Sequence[Curve]) -> tuple[float, float]:
    """The measured lengths that most curves share; among equals, those nearest to the other curves', then commonest."""
    measured = [_whole_requests(curve) for curve in curves]
    near = math.log(SAME_LENGTH_RATIO)

    def merit(pair: tuple[float, float]) -> tuple[float, ...]:
        gaps = [[_log_gap(pair, other) for other in lengths] for lengths in measured]
        unmet = [min(each) for each in gaps if min(each) > near]
        return -len(unmet), -sum(unmet), sum(gap <= near for each in gaps for gap in each), -sum(map(sum, gaps))

    input_tokens, output_tokens = max(sorted({pair for lengths in measured for pair in lengths}), key=merit)
    return float(round(input_tokens)), float(round(output_tokens))


def _whole_requests(curve: Curve) -> list[tuple[float, float]]:
    """Each point's lengths. Where prompts and replies were timed apart, each such prompt with each such reply."""
    pairs = [
        (max(each.input_tokens or 1, 1), max(each.output_tokens, 1)) for each in curve.points if each.output_tokens
    ]
    prompts, replies = ({pair[side] for pair in pairs} - {1} for side in (0, 1))
    return [pair for pair in pairs if min(pair) > 1] or list(product(prompts, replies)) or pairs


def _log_gap(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(abs(math.log(mine / theirs)) for mine, theirs in zip(one, other, strict=True))
