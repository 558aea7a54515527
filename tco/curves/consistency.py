"""Whether a point's figures agree with one another. A wrong unit or denominator shows as a contradiction."""

from tco.curves.model import Point
from tco.finding import Finding

_WITH_MEANS = 1.3
_WITH_MEDIANS = 1.8
"""How far two sides of an identity may differ. The identities hold for means, and medians only come near."""
_RAMPS = 1.5
"""A further allowance below: while a run starts and drains, fewer requests are in flight than it has clients."""
_LONG_RUN_ROUNDS = 20
"""With so many requests for each client, the start and the drain no longer matter."""


def contradiction(point: Point, max_batch: int | None = None) -> Finding | None:
    """The first one."""
    return _throughputs(point) or _in_flight(point, max_batch) or _latencies(point) or _rates(point)


def mean_in_flight(point: Point) -> float | None:
    """Little's law: throughput times latency. With TPOT alone, the requests that are decoding."""
    latency_ms = point.typical_ms("e2e") or _summed_ms(point) or _decode_ms(point)
    return point.achieved_rps * latency_ms / 1000 if latency_ms and point.achieved_rps else None


def _throughputs(point: Point) -> Finding | None:
    if not (point.output_tokens_per_s and point.requests_per_s and point.output_tokens):
        return None
    implied = point.requests_per_s * point.output_tokens
    if _agree(implied, point.output_tokens_per_s, _WITH_MEANS):
        return None
    return Finding("throughputs_contradicted", point=point, implied=implied)


def _in_flight(point: Point, max_batch: int | None) -> Finding | None:
    in_flight, slack = mean_in_flight(point), _slack(point)
    if not (in_flight and point.achieved_rps):
        return None
    whole_ms = point.typical_ms("e2e") or _summed_ms(point)
    finding = Finding("concurrency_contradicted", in_flight=in_flight)
    if point.concurrency and in_flight > point.concurrency * slack:
        return finding
    if point.concurrency and point.load_pattern in ("closed", "static") and whole_ms and not point.errors:
        clients = min(point.concurrency, point.requests or point.concurrency)
        is_long = (point.requests or 0) >= _LONG_RUN_ROUNDS * clients
        return finding if in_flight < clients / slack / (1 if is_long else _RAMPS) else None
    decoding = point.achieved_rps * (_decode_ms(point) or 0) / 1000
    if max_batch and decoding > max_batch * _WITH_MEDIANS:
        return Finding("batch_contradicted", decoding=decoding, max_batch=max_batch)
    return None


def _latencies(point: Point) -> Finding | None:
    summed_ms, e2e_ms = _summed_ms(point), point.typical_ms("e2e")
    # The mean of TPOT counts a short reply as much as a long one, so it is only near the time for each token.
    if not (summed_ms and e2e_ms) or _agree(summed_ms, e2e_ms, 2 * _slack(point)):
        return None
    return Finding("latencies_contradicted", summed_ms=summed_ms, e2e_ms=e2e_ms)


def _rates(point: Point) -> Finding | None:
    if point.request_rate and point.achieved_rps and point.achieved_rps > point.request_rate * _WITH_MEDIANS:
        return Finding("rate_contradicted", achieved_rps=point.achieved_rps)
    return None


def _decode_ms(point: Point) -> float | None:
    tpot_ms = point.typical_ms("tpot")
    return tpot_ms * (point.output_tokens - 1) if tpot_ms and point.output_tokens else None


def _summed_ms(point: Point) -> float | None:
    ttft_ms, decode_ms = point.typical_ms("ttft"), 0.0 if point.output_tokens == 1 else _decode_ms(point)
    return None if ttft_ms is None or decode_ms is None else ttft_ms + decode_ms


def _slack(point: Point) -> float:
    has_means = point.e2e_mean_ms or (point.ttft_mean_ms and point.tpot_mean_ms and not point.e2e_p50_ms)
    return _WITH_MEANS if has_means else _WITH_MEDIANS


def _agree(one: float, other: float, slack: float) -> bool:
    return 1 / slack <= one / other <= slack
