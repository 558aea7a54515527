"""The inputs to vary, each with its range: the user's, or a usual one around today's value."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from tco.analyses.sensitivity.prices import PRICE_KEYS, Price, prices_of
from tco.analyses.sweep.axis import Axis, Stream, bursts_axis, lengths_axis, plain_axis, streams_of, volume_axis
from tco.comparison.results import Comparison
from tco.comparison.study import ScenarioError
from tco.scenario.changes import with_changes
from tco.scenario.prices import Finance

GROWTH = "finance.growth_per_year"
_TARGETS = ("slo.ttft_ms", "slo.tpot_ms", "slo.e2e_ms", "slo.attainment", "client.overhead_ms", "job.deadline_hours")
_VOLUMES = ("traffic.requests_per_day", "traffic.rate_rps")
_LENGTHS = ("traffic.input_tokens", "traffic.output_tokens")
_SWINGS = "traffic.burstiness.sigma"
_TYPICAL_SIGMA = 0.25


@dataclass(frozen=True)
class Varied:
    input: Price | Axis
    low: float
    high: float
    is_stated: bool


def varied_inputs(comparison: Comparison) -> list[Varied]:
    inputs: list[Price | Axis] = [*prices_of(comparison), *_axes(comparison)]
    known = {each.key: each for each in inputs}
    stated = [_stated(comparison, known, key, *ends) for key, ends in comparison.scenario.ranges.items()]
    names = [_what(each.input) for each in stated]
    if repeated := next((each for each in stated if names.count(_what(each.input)) > 1), None):
        raise ScenarioError(f"ranges: {repeated.input.key} has two ranges, under different keys. Keep one of them.")
    usual = [Varied(each, *ends, False) for each in known.values() if (ends := _usual(each))]
    return [*stated, *(each for each in usual if _what(each.input) not in names)]


def _what(varied: Price | Axis) -> tuple[str, str | None]:
    return "volume" if isinstance(varied, Axis) and varied.is_volume else varied.key, varied.owner


def _axes(comparison: Comparison) -> Iterator[Axis]:
    """With several workloads, the volume keys at the top level stand for all of them together."""
    streams = streams_of(comparison)
    if len(streams) > 1:
        yield from (volume_axis(comparison, key) for key in _VOLUMES)
    for stream in streams:
        yield from _of_stream(comparison, stream)
    growth = (comparison.scenario.finance or Finance()).growth_per_year
    yield Axis(key=GROWTH, now=growth, changes=lambda value: {GROWTH: value})


def _of_stream(comparison: Comparison, stream: Stream) -> Iterator[Axis]:
    job, demand = stream.stated.job, stream.demand
    for key in dict.fromkeys((*_VOLUMES, stream.volume_key)):
        yield volume_axis(comparison, key, stream.stated.name or None)
    for key, is_known in zip(_LENGTHS, (comparison.has_prompts, comparison.has_tokens), strict=True):
        if is_known and not demand.trace:
            yield lengths_axis(stream, key)
    if not (job or demand.trace):
        yield from (bursts_axis(stream, key) for key in (_SWINGS, "traffic.burstiness.cv"))
    if comparison.has_prompts and not demand.has_structure:
        yield plain_axis(comparison, stream, "traffic.cached_prompt_share")
    targets = (plain_axis(comparison, stream, key) for key in _TARGETS if key.startswith("job.") == bool(job))
    yield from (axis for axis in targets if axis.now is not None)


def _usual(varied: Price | Axis) -> tuple[float, float] | None:
    now = varied.now or 0.0
    if isinstance(varied, Price):
        if not (varied.spread and now):
            return None
        return max(now * (1 - varied.spread), varied.limits[0]), min(now * (1 + varied.spread), varied.limits[1])
    if varied.key.endswith("traffic.requests_per_day"):
        return now / 2, now * 2
    if (
        varied.owner
    ):  # Each input costs several sizings, so of one workload among several only the volume moves unasked.
        return None
    if varied.key == _SWINGS:
        return (now / 2, min(now * 2, max(now, 2.0))) if now else (0.0, _TYPICAL_SIGMA)
    if varied.key in _LENGTHS:
        return max(now * 0.7, 1.0), now * 1.3
    if varied.key.endswith(("_ms", "_hours")) and not varied.key.startswith("client."):
        return now * 0.7, now * 1.3
    return None


def _stated(comparison: Comparison, known: dict[str, Price | Axis], key: str, low: float, high: float) -> Varied:
    varied = known.get(key.removesuffix(".mean").replace("candidates.", "candidate.", 1))
    if varied is None:
        nearest = get_close_matches(key, known, n=1, cutoff=0.75)
        others = ", ".join(name for name, each in known.items() if isinstance(each, Axis))
        mend = (
            f"Did you mean {nearest[0]}?" if nearest else f"Use a price, such as {PRICE_KEYS[0]}, or one of: {others}."
        )
        raise ScenarioError(f"ranges: {key} is not an input that can be varied in this scenario. {mend}")
    if low >= high:
        raise ScenarioError(
            f"ranges: {key} runs from {low:g} to {high:g}. Give the low value first, then a higher one."
        )
    if varied.key.endswith(_LENGTHS) and low < 1:
        raise ScenarioError(f"ranges: {key} starts at {low:g}. Give the mean in tokens, 1 or more.")
    for value in (low, high):
        changes = varied.changes(value) if isinstance(varied, Axis) else {varied.key: value}
        with_changes(comparison.scenario, changes, origin=f"the range of {key}")
    return Varied(varied, low, high, True)
