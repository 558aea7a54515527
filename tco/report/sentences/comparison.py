"""The quality gate, and the warnings that arise when a scenario is resolved and its candidates are priced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tco.report.sentences import Place, sentence, warning, words
from tco.report.wording import figure, listed, percent

if TYPE_CHECKING:
    from tco.comparison.gate import Bar
    from tco.finding import Finding


def _bar(bar: Bar) -> str:
    origin = f" ({bar.share_of_baseline * 100:.4g}% of {bar.baseline}'s score)" if bar.baseline else ""
    return f"the {'maximum' if bar.lower_is_better else 'minimum'} of {bar.value:.6g}{origin}"


@words
def no_score(bar: Bar, place: Place) -> str:
    mends = {"terminal": "with quality = VALUE or --quality NAME=VALUE", "app": "on Measurements"}
    return f"has no quality score to hold against {_bar(bar)}; give one {mends.get(place, 'in the scenario')}"


@words
def score_misses_bar(score: float, bar: Bar) -> str:
    return f"scores {score:.6g}, {'above' if bar.lower_is_better else 'below'} {_bar(bar)}"


@warning
def quality_within_error(score: float, error: float, bar: Bar) -> str:
    return (
        f"Its score of {score:.4g} is within its standard error ({error:.2g}) of {_bar(bar)}, so another run could "
        "land on the other side. Evaluate on more samples."
    )


@warning
def quality_score_assumed(setup: str, passed_over: str, place: Place) -> str:
    mend = "Pick it on Measurements" if place == "app" else "To use it, add to the candidate's quality"
    return (
        f"Its evaluation scores the task in several ways, and the first was used: {setup}. Another may fall on the "
        f"other side of the gate. {mend}: {passed_over}."
    )


@warning
def quality_direction(higher_is_better: bool, place: Place) -> str:
    better, key = ("higher", "minimum") if higher_is_better else ("lower", "maximum")
    mend = f"Make the gate a {key}" if place == "app" else f"Use quality.{key}"
    return f"Its evaluation says that {better} is better, and the gate the opposite. {mend}."


@warning
def quality_setups_differ(setups: Sequence[tuple[str, Sequence[str]]]) -> str:
    each = "; ".join(f"{name}: {', '.join(setup)}" for name, setup in setups)
    return f"The scores come from different set-ups ({each}), so one bar is not fair to all. Evaluate them alike."


@warning
def model_not_named(names: Sequence[str], place: Place) -> str:
    mend = "Name the model on Measurements" if place == "app" else "Give model in the scenario or in tco.toml"
    return (
        f"No model is named for {listed(names)}. Candidates that are ranked together are taken to serve the same one. "
        f"{mend}, or set a quality gate."
    )


@warning
def lengths_ignored() -> str:
    return "The measurements have no tokens, so the traffic's lengths are ignored: every request costs the same."


@warning
def replaced_by_trace(keys: Sequence[str], place: Place) -> str:
    labels = {"profile": "the profile", "burstiness": "the bursts", "input_tokens": "the prompts' length"}
    named = [labels.get(key.partition(".")[2], "the replies' length") for key in keys] if place == "app" else keys
    return f"The trace is replayed as it is, and takes the place of {listed(named)}."


@warning
def no_latency_limit(place: Place) -> str:
    if place == "app":
        return "There is no latency limit, so a reply counts however late it comes. Set one in the sidebar."
    return "[slo] states no limit, so a reply counts however late it comes. Add ttft_ms, tpot_ms or e2e_ms."


@warning
def curves_joined(names: Sequence[str]) -> str:
    return f"{listed([repr(name) for name in names])} were read as one curve. If they differ, make each a candidate."


@warning
def idle_power_unknown(counted_w: float | None, place: Place) -> str:
    mend = "Give its idle watts on Measurements." if place == "app" else "Give power.idle_w."
    if counted_w is None:
        return f"Idle power is unknown, so all the loaded power counts as extra. {mend}"
    return (
        f"Idle power is unknown, so idle hours count at the lightest load's {figure(counted_w)} W and energy is too "
        f"high. {mend}"
    )


@warning
def power_not_wall(scope: str | None, place: Place) -> str:
    if scope == "tdp":
        return "Power is a rating (TDP), not a measurement, so energy is an estimate. Measure at the wall."
    if scope == "device":
        return (
            "Power is the device's alone, without the host, fans and supply losses, so energy is an estimate and too "
            "low. Measure at the wall."
        )
    mend = "Say where on Measurements" if place == "app" else "Add power_scope"
    return f"The measurements do not say where power was read, so energy is an estimate. {mend}."


@warning
def fleet_may_fail(failure: Finding, place: Place) -> str:
    return (
        f"It passes on the best fit, but at the cautious end of the range it {sentence(failure, place).rstrip('.')}. "
        "Add replicas, or measure what the other warnings ask for."
    )


@warning
def fleet_may_pass() -> str:
    return (
        "It fails on the best fit, but passes at the optimistic end of the range. Measure what the other warnings ask "
        "for before ruling it out."
    )


@warning
def batch_outside_measured(share: float, measured_batch: float, place: Place) -> str:
    return (
        f"For {percent(share)} of its busy time the batch is well above the largest measured (about "
        f"{measured_batch:.0f}), so its speed there is extrapolated. Measure at a higher load, or "
        f"{'give its largest batch on Measurements' if place == 'app' else 'set max_batch'}."
    )


@warning
def breakeven_left_out(refusal: str) -> str:
    return f"The reports have no break-even: {refusal}"
