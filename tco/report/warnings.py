"""Which warnings a short report shows, and in how many words."""

from typing import NamedTuple

from tco.comparison.results import Comparison, named_notices
from tco.finding import Finding
from tco.report.sentences import Place, sentence
from tco.report.wording import counted, listed

_IN_THE_VERDICT = ("costs_left_out_differ",)
_GRAVE = {
    "littles_law": "the measurements contradict themselves",
    "poor_fit": "the model misses the measured points",
    "failed_requests": "requests failed while it was measured",
    "different_models": "the candidates serve different models",
    "model_not_named": "nothing shows that the candidates serve one model",
    "files_skipped": "some files were not read",
    "run_left_out": "a run could not be used",
    "no_replies": "read as work without replies, for lack of output_tokens",
    "repeats_disagree": "runs at one load disagree, so two set-ups may be mixed",
    "quality_within_error": "within its error of the gate",
    "quality_direction": "the gate and the score point opposite ways",
    "quality_score_assumed": "the first of several scores was used",
    "short_trace": "the log is too short to show a day's rhythm",
    "traffic_trend": "the volume changes over the log, and costs are for its mean",
    "trace_gap": "one gap makes up most of the trace, and counts as idle time",
    "stray_times": "rows far from the rest in time were left out of the trace",
    "sessions_spread": "sessions have no start times, so the volume is made up",
    "series_added": "several series were added up (see `tco inspect`)",
    "coarse_series": "the series' steps are too long to show the busy hour",
    "series_gaps": "the series has gaps, across which its last rate is carried",
    "series_unused": "some of the series' columns were not used (see `tco inspect`)",
    "rate_unit_assumed": "the series' unit is assumed, and so is the volume",
    "time_unit_assumed": "the times name no unit, and the volume depends on it",
    "empty_cells": "rows with an empty cell were left out of the log",
    "empty_requests": "requests with no reply were left out of the trace",
    "proxy_cache_hits": "requests that the proxy's cache answered were left out",
    "taken_from_log": "mean lengths or the cached share come from the log",
    "hash_ids_unused": "the hash_ids fit no block size, so they give no cache hits",
    "conversations_unused": "the conversation ids give no cache hits",
    "structure_unused": "cached_prompt_share replaces the trace's own structure",
    "conversations_outgrow_context": "late turns do not fit, and are rejected",
    "unstable": "the backlog only grows",
    "fleet_may_fail": "fails at the cautious end of its range",
    "fleet_may_pass": "passes at the optimistic end of its range",
    "short_period": "the period ends before queues build",
    "peak_left_out": "the period leaves out the week's peak",
    "replaced_by_trace": "the trace replaces some of the traffic's settings",
    "no_latency_limit": "there is no latency limit",
    "lower_max_saves": "a lower autoscale.max would pass for less",
    "spares_in_use": "the fleet needs its spares to pass",
}
"""These could change the decision whichever candidate they concern."""
_OF_A_CONTENDER = {
    "lengths_outside_measured": "these lengths were not measured",
    "batch_outside_measured": "batches run above those measured",
    "closed_loop_only": "closed-loop runs may overstate capacity",
    "never_saturates": "never measured flat out",
    "different_precisions": "part of the gap is precision, not hardware",
    "power_not_wall": "power was not read at the wall",
    "idle_power_unknown": "idle power is unknown",
    "borderline_fleet": "within sampling error of the target",
    "curves_joined": "several files were read as one curve",
    "set_ups_joined": "runs that differ in a setting were read as one curve",
    "sidecar_entry_unused": "an entry of tco.toml matches no file",
    "currency_not_converted": "a price is not in dollars, nor converted",
    "client_queue_hidden": "latencies leave out the client's queue",
    "sessions_not_requests": "concurrency counts sessions",
    "tpot_not_measured": "the time between tokens was not measured",
    "tails_only": "only 99th percentiles were measured",
    "lengths_derived": "the measured lengths were derived",
    "lengths_nominal": "nominal lengths overstate capacity",
    "prompt_length_unknown": "the measured prompts' length is unknown",
    "tokens_inferred": "tokens were inferred, not counted",
    "tokens_counted_by_client": "another tokenizer counted the tokens",
    "requests_cut_off": "a time limit cut requests off",
    "run_cancelled": "a run was stopped early",
    "phase_not_measured": "prefill or decode was not measured",
    "short_context_only": "measured on short contexts only",
    "static_batches": "lockstep batches may overstate capacity",
    "separate_generation": "measured with no gain from batching",
    "few_requests": "too few requests for a firm attainment",
    "power_not_matched": "one mean power stands for every load",
    "power_partly_matched": "the power log covers only some points",
    "power_clock_assumed": "the power log's clock was inferred",
    "power_devices_differ": "the power log may be of other devices",
    "power_scope_ignored": "the stated scope of power was ignored",
    "power_left_out": "a power log could not be used",
    "stale_price": "the price is over six months old",
    "observed_load": "production never showed a higher load",
    "slo_at_risk": "may be too slow for the SLO at any size",
    "columns_mapped": "headers were taken by their words (see `tco inspect`)",
    "load_inferred": "the results do not state their load",
    "not_streamed": "replies were not streamed, so TTFT and TPOT are unmeasured",
    "shared_prompt": "measured on prompts that were largely cached",
    "split_pools": "separate prefill and decode pools can only be scaled whole",
    "batched_requests": "measured in batches, not one input a request",
    "single_point": "one measured load is not a curve",
    "single_stream": "measured one request at a time",
    "latency_not_measured": "no latency was measured",
    "ttft_not_measured": "the time to the first token was not measured",
    "old_results": "the measurements are over two years old",
    "quality_setups_differ": "the scores come from different set-ups",
}
"""These, and any that is not listed here, could change it when they concern one that wins or nearly does."""
_MINOR = (
    *("concurrency_derived", "not_sized_in_full", "observations_joined", "observation_columns_unused"),
    *("coarse_times", "set_ups_split", "warm_up_left_out", "date_left_out", "rate_ramped"),
    *("different_lengths", "short_run", "duplicate_runs", "files_joined", "unknown_columns", "rows_left_out"),
    *("rows_realigned", "mean_left_out", "tpot_derived", "lengths_ignored", "no_light_load", "rate_not_achieved"),
)


class Brief(NamedTuple):
    """One code, for all the candidates that it concerns."""

    code: str
    names: tuple[str, ...]
    """Empty when it is about the whole comparison."""
    text: str
    """In full, for the best-ranked of them."""

    def headline(self, width: int = 200) -> str:
        """The names give way to their count where they would not fit."""
        short = (_GRAVE | _OF_A_CONTENDER).get(self.code)
        if short is None or self.code == "files_skipped":  # That one is only of use with the files' names.
            return self.text
        endings = (f": {', '.join(self.names)}.", f": {counted(len(self.names), 'candidate')}.") if self.names else ()
        return short[0].upper() + short[1:] + next((each for each in endings if len(short + each) <= width), ".")


def brief_warnings(comparison: Comparison, place: Place = "terminal") -> list[Brief]:
    """The comparison's own, and each of the candidates' codes once. The gravest come first."""
    by_code: dict[str, dict[str, list[Finding]]] = {}
    for result in comparison.ranked:
        for finding in comparison.warnings_of[result.name]:
            by_code.setdefault(finding.code, {}).setdefault(result.name, []).append(finding)
    briefs = [Brief(each.code, (), sentence(each, place)) for each in comparison.notices]
    for code, by_name in by_code.items():
        first = next(iter(by_name.values()))[0]
        (named,) = named_notices({name: [first] for name, findings in by_name.items() if first in findings})
        others = [name for name in by_name if name not in named.names]
        briefs.append(
            Brief(code, tuple(by_name), sentence(named, place) + f" Likewise {listed(others)}." * bool(others))
        )
    return sorted(
        (each for each in briefs if each.code not in _IN_THE_VERDICT), key=lambda each: each.code not in _GRAVE
    )


def decisive_warnings(comparison: Comparison, place: Place = "terminal") -> list[Brief]:
    """Those that could change the decision. A contender wins, comes second, or is too close to call."""
    contenders = {name for ranking in comparison.rankings for name in (*ranking.names[:2], *ranking.too_close)}
    sized = {result.name for result in comparison.candidates if not result.is_screened_out}
    decisive = []
    for each in brief_warnings(comparison, place):
        names = tuple(name for name in each.names if name in (sized if each.code in _GRAVE else contenders))
        if each.code not in _MINOR and (names or not each.names):
            decisive.append(each._replace(names=names))
    return decisive
