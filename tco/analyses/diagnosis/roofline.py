"""Measured steps against the device's two roofs. A step reads the weights once, and does 2 FLOP a parameter a token."""

from collections.abc import Iterator, Sequence

from tco.analyses.diagnosis.results import Bound, Phase, RooflinePoint, Specification
from tco.curves.model import Curve, Point
from tco.finding import Finding

BOUND_SHARE = 1 / 3
"""A step whose reading and arithmetic account for less of its time than this is limited by something else."""
UNTUNED_SHARE = 0.2
"""A tuned path is 5 to 10 times as fast as an untuned one."""
NOMINAL_SLACK = 1.1
"""A name rounds the size, and counts embeddings that a step does not read."""
LIGHT_BATCH = 4.0


def roofline(curve: Curve, batches: Sequence[float], spec: Specification) -> tuple[RooflinePoint, ...]:
    """`batches` holds the mean batch at each point of the curve."""
    measured = list(zip(curve.points, (max(batch, 1.0) for batch in batches), strict=True))
    found = []
    if prefills := [(point, batch, *step) for point, batch in measured if (step := _prefill(point))]:
        _, batch, tokens, step_ms = max(prefills, key=lambda each: each[2] / each[3])
        found.append(_placed("prefill", spec, batch, tokens, step_ms, held_tokens=0.0))
    if decodes := [(point, batch, ms) for point, batch in measured if (ms := _decode_ms(point))]:
        lightest = min(batch for _, batch, _ in decodes)
        point, batch, step_ms = min((each for each in decodes if each[1] < lightest + 0.5), key=lambda each: each[2])
        found.append(_placed("decode", spec, batch, batch, step_ms, _held_tokens(point, batch)))
        point, batch, step_ms = max(decodes, key=lambda each: each[0].achieved_tokens_per_s or 0.0)
        if batch >= 2 * lightest:
            decoded = min(batch, (point.achieved_tokens_per_s or 0.0) * step_ms / 1000) or batch
            prefilled = decoded * (point.input_tokens or 0.0) / (point.output_tokens or 1.0)
            tokens = batch if point.load_pattern == "static" else decoded + prefilled
            found.append(_placed("loaded", spec, batch, tokens, step_ms, _held_tokens(point, batch)))
    return tuple(found)


def physical_notices(spec: Specification, points: Sequence[RooflinePoint]) -> Iterator[Finding]:
    if spec.weights_gb and spec.memory_gb and spec.weights_gb > spec.memory_gb:
        yield Finding("does_not_fit", weights_gb=spec.weights_gb, memory_gb=spec.memory_gb)
    for point in [point for point in points if beats_a_roof(point, spec)][-1:]:
        share = max(point.bandwidth_share or 0.0, point.compute_share or 0.0)
        yield Finding("beats_physical_floor", phase=point.phase, step_ms=point.step_ms, floor_ms=point.step_ms * share)
    for point in points:
        bandwidth_share = point.bandwidth_share or 0.0
        reached = bandwidth_share + (point.compute_share or 0.0)
        if point.phase == "decode" and point.bound == "overhead" and reached < UNTUNED_SHARE:
            floor_ms = spec.floor_ms or 0.0
            yield Finding("looks_untuned", step_ms=point.step_ms, floor_ms=floor_ms, bandwidth_share=bandwidth_share)


def beats_a_roof(point: RooflinePoint, spec: Specification) -> bool:
    slack = NOMINAL_SLACK if spec.size_is_nominal else 1.001
    return max(point.bandwidth_share or 0.0, point.compute_share or 0.0) > slack


def _prefill(point: Point) -> tuple[float, float] | None:
    """The tokens and the milliseconds. Any wait is counted too, so the real prefill is at least this fast."""
    step_ms = point.typical_ms("ttft") or (point.typical_ms("e2e") if point.output_tokens == 1 else None)
    if not step_ms or (point.input_tokens or 0) <= 1:
        return None
    together = point.concurrency if point.load_pattern == "static" else 1
    return (point.input_tokens or 0) * (together or 1), step_ms


def _decode_ms(point: Point) -> float | None:
    if (point.output_tokens or 0) <= 1:
        return None
    alone_ms = 1000 / point.achieved_tokens_per_s if point.concurrency == 1 and point.achieved_tokens_per_s else None
    return point.typical_ms("tpot") or alone_ms


def _held_tokens(point: Point, batch: float) -> float:
    return batch * ((point.input_tokens or 0.0) + (point.output_tokens or 0.0) / 2)


def _placed(
    phase: Phase, spec: Specification, batch: float, tokens: float, step_ms: float, held_tokens: float
) -> RooflinePoint:
    read_gb = spec.active_weights_gb and spec.active_weights_gb + held_tokens * (spec.kv_kb_per_token or 0.0) / 1e6
    gflop = spec.active_parameters_b and 2 * spec.active_parameters_b * tokens
    gb_per_s, tflops = read_gb and read_gb / step_ms * 1000, gflop and gflop / step_ms
    bandwidth_share = gb_per_s / spec.bandwidth_gb_per_s if gb_per_s and spec.bandwidth_gb_per_s else None
    compute_share = tflops / spec.tflops if tflops and spec.tflops else None
    return RooflinePoint(
        phase=phase,
        batch=batch,
        tokens=tokens,
        step_ms=step_ms,
        gb_per_s=gb_per_s,
        tflops=tflops,
        flop_per_byte=gflop / read_gb if gflop and read_gb else None,
        bandwidth_share=bandwidth_share,
        compute_share=compute_share,
        bound=_bound(phase, spec, batch, bandwidth_share, compute_share),
    )


def _bound(
    phase: Phase, spec: Specification, batch: float, bandwidth: float | None, compute: float | None
) -> Bound | None:
    """Overhead is what is left over, so it is named only where nothing else is unaccounted for."""
    is_light, is_dense = batch <= LIGHT_BATCH, spec.active_weights_gb == spec.weights_gb
    if phase == "decode" and is_light and bandwidth is not None:
        compute = compute or 0.0
    if bandwidth is None or compute is None:
        return "memory" if (bandwidth or 0) > 0.5 else "compute" if (compute or 0) > 0.5 else None
    if bandwidth + compute >= BOUND_SHARE:
        return "memory" if bandwidth >= compute else "compute"
    if phase == "prefill":
        is_accounted_for = is_light and is_dense
    else:
        is_accounted_for = is_light or (is_dense and spec.kv_kb_per_token is not None)
    return "overhead" if is_accounted_for and not spec.may_be_a_slice else None
