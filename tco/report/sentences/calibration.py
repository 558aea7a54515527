"""What a fit, and a validation of it, have to say."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tco.report.sentences import Place, warning
from tco.report.wording import amount, listed

if TYPE_CHECKING:
    from tco.calibration.load import Load

_METRICS = {"throughput": "throughput", "ttft": "TTFT", "tpot": "TPOT", "e2e": "end-to-end time"}


@warning
def poor_fit(error: float, load: Load, metric: str, ratio: float, scatter: float | None, place: Place) -> str:
    mend = "tick Size cautiously in the sidebar" if place == "app" else "size with --cautious"
    cause = f"Repeats of one load differ by {scatter:.0%}. " if scatter else ""
    return (
        f"The model fits these measurements poorly: its typical error is {error:.0%}, and at {_described(load)} it "
        f"gives {ratio:.2f} times the measured {_METRICS[metric]}. {cause}Capacity and cost are rough, and their "
        "ranges are wider. Check that the rows come from one server and one set of settings, and measure again. "
        f"Until then, {mend}."
    )


@warning
def latency_not_measured(step_s: float) -> str:
    return (
        "It gives throughput, but nothing on how fast one request is served. A step is assumed to take "
        f"{amount(step_s * 1000)} ms flat out, so latencies, and the capacity under a latency limit, are guesses; only "
        "the peak is measured. Add runs at concurrency 1 and at a usual load."
    )


@warning
def ttft_not_measured() -> str:
    return (
        "It gives no time to the first token, so how a request's time divides between TTFT and TPOT is assumed. "
        "Set the SLO on end-to-end time, or measure with streaming."
    )


@warning
def single_point(load: Load) -> str:
    return (
        f"It has one load level ({_described(load)}), which is not a curve. The cost at peak is measured; anything "
        "at another load is an estimate, so go by its range. Add a lighter and a heavier load."
    )


@warning
def no_light_load(batch: float) -> str:
    return (
        f"Its lightest point already serves about {batch:,.0f} requests at once, so latency at lower loads is "
        "extrapolated, and capacity under a tight SLO is less sure. Add a run at concurrency 1."
    )


@warning
def points_already_seen(curve: str, repeated: int, points: int) -> str:
    return (
        f"{repeated} of the {points} points to predict are among those that {curve} was calibrated on, so the errors "
        "flatter the model. Leave them out of one side."
    )


@warning
def other_setup_predicted(curve: str, keys: tuple[str, ...]) -> str:
    return (
        f"The points to predict state another {listed(keys)} than {curve}, so the errors show the gap between two "
        "set-ups, not how good the model is. Use measurements of one server."
    )


@warning
def prediction_extrapolates(curve: str, beyond: int, points: int) -> str:
    return (
        f"{beyond} of the {points} points to predict have lengths or a concurrency beyond those measured on {curve}. "
        "Expect larger errors there: state max_batch and kv_cache_tokens if you know them."
    )


def _described(load: Load) -> str:
    lengths = f" with {load.input_tokens:,.0f} tokens in and {load.output_tokens:,.0f} out"
    return load.label + (lengths if load.input_tokens > 1 else "")
