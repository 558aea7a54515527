"""A run whose replies were not streamed: the client saw every token at once, and called the whole wait TTFT."""

from dataclasses import replace
from typing import Any

from tco.curves.model import STATISTICS, Point

FASTEST_TOKEN_MS = 0.2
"""No server makes one user's tokens faster."""
_INSTANT_MS = 0.05
"""Tokens that came closer together than this came in one piece."""


def without_unstreamed_times(point: Point) -> Point:
    """Its TTFT and TPOT mean nothing. Where no end-to-end time was saved, that TTFT is it."""
    if not _was_not_streamed(point):
        return point
    times: dict[str, Any] = {f"{metric}_{each}_ms": None for metric in ("ttft", "tpot") for each in STATISTICS}
    times |= {f"e2e_{each}_ms": point.latency_ms("e2e", each) or point.latency_ms("ttft", each) for each in STATISTICS}
    return replace(point, **times)


def _was_not_streamed(point: Point) -> bool:
    """The wait must be long enough to have made the reply, or the times are only in another unit."""
    later_tokens = (point.output_tokens or 0) - 1
    if later_tokens < 4 or (point.typical_ms("ttft") or 0) < later_tokens * FASTEST_TOKEN_MS:
        return False
    for statistic in ("p50", "mean"):
        first_ms, last_ms, gap_ms = (point.latency_ms(metric, statistic) for metric in ("ttft", "e2e", "tpot"))
        if gap_ms is None and first_ms and last_ms:
            gap_ms = (last_ms - first_ms) / later_tokens
        if gap_ms is not None and gap_ms < _INSTANT_MS:
            return True
    return False
