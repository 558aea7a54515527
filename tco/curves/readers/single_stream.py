"""Requests put together from tests that timed prompts and generation apart.

A token costs more the more context precedes it, so a prompt is paired with the generation speed at that context.
"""

from dataclasses import dataclass

import numpy as np

from tco.curves.model import Point
from tco.finding import Finding

_USUAL_REPLY_TOKENS = 128
_REACH = 1.1
"""A speed is trusted up to this multiple of the longest context that it was measured at."""


@dataclass(frozen=True)
class Timing:
    """`prompt` tokens and then `generated` tokens, after `depth` tokens that were already in the cache."""

    prompt: int
    generated: int
    depth: int
    ms_per_token: float
    origin: str

    @property
    def mean_context(self) -> float:
        return self.depth + (self.prompt + self.generated) / 2


def single_stream_points(timings: list[Timing]) -> tuple[list[Point], list[Finding]]:
    """The requests that one configuration's tests describe, and what was assumed to get them."""
    prefills = [timing for timing in timings if not timing.generated]
    decodes = [timing for timing in timings if not timing.prompt]
    prompts = sorted((timing for timing in prefills if not timing.depth), key=lambda timing: timing.prompt)
    prefill_speed, decode_speed = _Speed(prefills), _Speed(decodes)

    reply_tokens = min((decode.generated for decode in decodes), key=lambda n: abs(n - _USUAL_REPLY_TOKENS), default=1)
    points = [_prompt(prompt, reply_tokens, decode_speed, prompt is prompts[0]) for prompt in prompts]
    points += [_reply(decode, prefill_speed) for decode in decodes]
    points += [_whole(timing) for timing in timings if timing.prompt and timing.generated and not timing.depth]
    is_stretched = bool(prompts) and not decode_speed.reaches(prompts[0].prompt)
    return points, _notices(bool(prefills), bool(decodes), is_stretched)


class _Speed:
    """Milliseconds a token, by the context before it."""

    def __init__(self, timings: list[Timing]) -> None:
        ordered = sorted(timings, key=lambda timing: timing.mean_context)
        self._contexts = np.array([timing.mean_context for timing in ordered])
        self._ms = np.array([timing.ms_per_token for timing in ordered])

    def reaches(self, context: float) -> bool:
        return bool(len(self._contexts)) and context <= _REACH * self._contexts[-1]

    def at(self, context: float, *, stretch: bool = False) -> float | None:
        """Past the contexts that were measured: None, or with `stretch` the speed at the longest."""
        if self.reaches(context) or (stretch and len(self._contexts)):
            return float(np.interp(context, self._contexts, self._ms))
        return None


def _reply(decode: Timing, prefill_speed: _Speed) -> Point:
    """A generation test, after a prompt of its depth. With no depth it starts from a single token."""
    if not decode.depth:
        return _request(1, decode.generated, None, decode.ms_per_token, decode.origin)
    speed = prefill_speed.at(decode.depth / 2, stretch=True)
    return _request(decode.depth, decode.generated, speed and speed * decode.depth, decode.ms_per_token, decode.origin)


def _prompt(prefill: Timing, reply_tokens: int, decode_speed: _Speed, is_shortest: bool) -> Point:
    """A prompt test with a usual reply, or with one token when generation was never timed after so much context.

    The shortest prompt always gets a reply, so that the curve holds one whole request.
    """
    tpot_ms = decode_speed.at(prefill.prompt + reply_tokens / 2, stretch=is_shortest)
    ttft_ms = prefill.prompt * prefill.ms_per_token
    return _request(prefill.prompt, reply_tokens if tpot_ms else 1, ttft_ms, tpot_ms, prefill.origin)


def _request(prompt: int, reply: int, ttft_ms: float | None, tpot_ms: float | None, origin: str) -> Point:
    e2e_ms = (ttft_ms or tpot_ms or 0.0) + (reply - 1) * (tpot_ms or 0.0)
    return Point(
        load_pattern="closed",
        concurrency=1,
        input_tokens=prompt,
        output_tokens=reply,
        output_tokens_per_s=1000 * reply / e2e_ms,
        ttft_mean_ms=ttft_ms,
        tpot_mean_ms=tpot_ms,
        e2e_mean_ms=e2e_ms if ttft_ms else None,
        origin=origin,
    )


def _whole(timing: Timing) -> Point:
    """A test of a prompt and its reply together, whose speed counts the tokens of both."""
    e2e_ms = (timing.prompt + timing.generated) * timing.ms_per_token
    return Point(
        load_pattern="closed",
        concurrency=1,
        input_tokens=timing.prompt,
        output_tokens=timing.generated,
        output_tokens_per_s=1000 * timing.generated / e2e_ms,
        e2e_mean_ms=e2e_ms,
        origin=timing.origin,
    )


def _notices(has_prefill: bool, has_decode: bool, is_stretched: bool) -> list[Finding]:
    if has_prefill != has_decode:
        return [Finding("single_stream"), Finding("phase_not_measured", has_prefill=has_prefill)]
    return [Finding("single_stream"), *[Finding("short_context_only")] * is_stretched]
