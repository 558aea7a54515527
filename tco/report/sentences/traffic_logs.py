"""What was noticed in a trace or a rate series, and the remarks beside the settings that are derived from one."""

from tco.report.sentences import Place, warning, words
from tco.report.wording import amount, counted, listed, percent
from tco.text import first_few
from tco.units import HOURS_PER_WEEK, SECONDS_PER_DAY, SECONDS_PER_HOUR


def log_duration(seconds: float) -> str:
    if seconds >= 2 * SECONDS_PER_DAY:
        return f"{seconds / SECONDS_PER_DAY:,.1f} days"
    return f"{seconds / SECONDS_PER_HOUR:.1f} hours" if seconds >= 7200 else f"{seconds / 60:.1f} minutes"


def _how(flag: str, key: str, place: Place) -> str:
    return "under Trace, on Traffic" if place == "app" else f"with {flag}, or in traffic.{key}"


def _columns(names: tuple[str, ...]) -> str:
    return first_few(names, 20, lambda name: repr(name[:100]))


@warning
def short_trace(span_s: float, origin: str = "") -> str:
    missing = "quiet nights and busier hours" if span_s < 0.97 * SECONDS_PER_DAY else "the differences between days"
    return (
        f"{origin + ':' if origin else 'The log'} covers {log_duration(span_s)} and stands for the whole month, so "
        f'{missing} are missing. Use a week of traffic, or a profile such as "chat" with the real daily volume.'
    )


@warning
def time_unit_assumed(origin: str, column: str, unit: str, span_s: float) -> str:
    return (
        f"{origin}: {column!r} names no unit and is read as {unit}, so the log spans {log_duration(span_s)}. If that "
        f"is wrong, so is the volume: rename the column {'time_ms' if unit == 'seconds' else 'time_s'}."
    )


@warning
def rate_unit_assumed(origin: str, columns: tuple[str, ...], unit: str, place: Place) -> str:
    meaning = "the requests in each row's step" if unit == "per_step" else "requests a second"
    return (
        f"{origin}: nothing states the unit of {_columns(columns)}, which is read as {meaning}. If that is wrong, so "
        f"is the volume. Confirm it as {unit}, or correct it, {_how('--trace-unit', 'trace_unit', place)}."
    )


@warning
def coarse_times(origin: str, tick_s: float, is_spread: bool) -> str:
    effect = (
        "Requests are spread at random within each tick, so bursts shorter than that are lost. Log finer times to keep "
        "them."
        if is_spread
        else "Requests that share a time are replayed together, which overstates bursts if the times were rounded. To "
        "have them spread, name the column time_s."
    )
    return f"{origin}: its times fall on ticks of {tick_s:.3g} s. {effect}"


@warning
def empty_requests(origin: str, count: int, total: int, first_row: int) -> str:
    return (
        f"{origin}: left out {count:,} of {total:,} requests that have no reply (first at row {first_row}), as "
        "failed. The volume is lower by that much; to count them, give them a length."
    )


@warning
def empty_cells(origin: str, rows: tuple[int, ...], total: int) -> str:
    return (
        f"{origin}: left out {len(rows):,} of {total:,} rows whose time or length is empty (row {first_few(rows, 5)}). "
        "The volume may be lower by that much; to count them, fill in the cells."
    )


@warning
def proxy_cache_hits(origin: str, count: int, total: int) -> str:
    return (
        f"{origin}: left out {count:,} of {total:,} requests that the proxy answered from its own cache, since no "
        "model served them. To plan without that cache, remove the column cache_hit."
    )


@warning
def stray_times(origin: str, rows: tuple[int, ...], gap_s: float, kept_s: float) -> str:
    return (
        f"{origin}: left out {counted(len(rows), 'row')} (row {first_few(rows, 5)}) beyond a gap of "
        f"{log_duration(gap_s)} from the rest, which cover {log_duration(kept_s)}. Kept, the gap would make up most of "
        "the log and distort its rate. Check the time in each of those rows."
    )


@warning
def trace_gap(origin: str, rows: tuple[int, int], gap_s: float, span_s: float) -> str:
    return (
        f"{origin}: a gap of {log_duration(gap_s)} with no request, between row {rows[0]} and row {rows[1]}, makes up "
        f"{percent(gap_s / span_s)} of the trace. It counts as idle time, which lowers the volume and raises the unit "
        "cost. If the log was off then, or a time is wrong, keep only one side of the gap."
    )


@warning
def series_added(origin: str, columns: tuple[str, ...], place: Place) -> str:
    how = _how("--trace-column requests=HEADER", "trace_columns", place)
    return (
        f"{origin}: its {len(columns)} series are added up: {_columns(columns)}. If one is part of another, or is not "
        f"requests, the volume is overstated: name those to add {how}."
    )


@warning
def series_unused(origin: str, columns: tuple[str, ...], place: Place) -> str:
    return (
        f"{origin}: these columns were not used: {_columns(columns)}. If one holds requests or tokens, name it "
        f"{_how('--trace-column', 'trace_columns', place)}."
    )


@warning
def series_gaps(origin: str, missing_s: float, whole_s: float, longest_s: float, after_s: float) -> str:
    longest = f" The longest gap lasts {log_duration(longest_s)}, from {log_duration(after_s)} after its start."
    return (
        f"{origin}: has no samples for {log_duration(missing_s)} of its {log_duration(whole_s)}."
        f"{longest if longest_s > 0 else ''} Empty ends are cut off and the last rate is carried across each gap, "
        "which overstates the volume if there was no traffic: write 0 there."
    )


@warning
def coarse_series(step_s: float, has_profile: bool) -> str:
    effect = (
        "traffic.profile is assumed within each step"
        if has_profile
        else "The rate is taken as even within each step, so the fleet may be too small"
    )
    return (
        f"The series' steps of {log_duration(step_s)} do not show its busy hour. {effect}. Export it in steps of an "
        "hour or less."
    )


@warning
def sessions_spread(origin: str, sessions: int) -> str:
    return (
        f"{origin}: its times count from each session's start, so it shows no volume. Its {sessions:,} sessions are "
        "placed at random within the longest one, which also sets how they compete for a cache. To plan for your own "
        "volume, use the settings that tco inspect derives from it."
    )


@warning
def conversations_unused(origin: str, share: float, place: Place) -> str:
    return (
        f"{origin}: its conversation ids are not used, since only {percent(share)} of the later prompts under one id "
        "are longer than the one before. No cache hit is assumed from them. If another column holds the conversation, "
        f"name it {_how('--trace-column conversation=HEADER', 'trace_columns', place)}."
    )


@warning
def hash_ids_unused(origin: str, row: int, prompt_tokens: int, ids: int, block_tokens: int, place: Place) -> str:
    return (
        f"{origin}: its hash_ids fit no usual block size and are not used, so no cache hit is assumed from them. The "
        f"nearest is {block_tokens} tokens, but row {row} has {counted(ids, 'id')} for {prompt_tokens:,} tokens. State "
        f"the size {_how('--trace-block-tokens', 'trace_block_tokens', place)}, or mend the rows."
    )


@warning
def structure_unused(share: float) -> str:
    return (
        f"traffic.cached_prompt_share ({percent(share)}) takes the place of the trace's hash_ids and conversations, so "
        "cache size and routing have no effect. Remove it to have the hit rate simulated."
    )


@warning
def taken_from_log(
    input_tokens: float | None = None, output_tokens: float | None = None, cached_prompt_share: float | None = None
) -> str:
    taken = [
        *([f"every prompt has {input_tokens:,.0f} tokens"] if input_tokens else ()),
        *([f"every reply has {output_tokens:,.0f} tokens"] if output_tokens else ()),
        *([f"{percent(cached_prompt_share)} of prompt tokens are cached"] if cached_prompt_share else ()),
    ]
    return f"From the log's means, {listed(taken)}. What [traffic] states goes before these."


@warning
def traffic_trend(change: float, last_week_over_mean: float) -> str:
    return (
        f"Traffic {'grows' if change > 0 else 'shrinks'} by {abs(change):.0%} over the log, and its last week is "
        f"{abs(last_week_over_mean - 1):.0%} {'above' if last_week_over_mean > 1 else 'below'} the mean that costs are "
        "worked out for. tco inspect gives the last week's volume, and a growth rate for [finance]."
    )


@words
def remark_volume(requests: float, span_s: float, is_last_week: bool) -> str:
    whole = f"{requests:,.0f} requests in {log_duration(span_s)}: {amount(requests / span_s)} a second."
    return whole + (" It has a trend, so this is its last week's volume." if is_last_week else "")


@words
def remark_profile(hours: int, is_dated: bool) -> str:
    if hours == 1:
        return "The log is under a day, so it shows no daily rhythm."
    start = "Monday at 00:00" if hours == HOURS_PER_WEEK else "00:00"
    return f"One multiplier an hour, from {start if is_dated else 'the start of the log, which has no dates'}."


@words
def remark_profile_assumed() -> str:
    return "Assumed: the log's steps are too long to show a day's rhythm."


@words
def remark_bursts(is_fitted: bool, has_gaps: bool) -> str:
    if not is_fitted:
        return "Assumed: the log is too small or too coarse to show bursts."
    if has_gaps:
        return "Fitted to the variance of the log's counts."
    return "Swings are fitted to the series; cv is assumed, as a series has no gaps."


@words
def remark_log_span() -> str:
    return "Keeps the warning of a short log. Remove it once the volume is a real one."


@words
def remark_fixed_length() -> str:
    return "The same in every request."


@words
def remark_quantiles(mean: float, fitted_mean: float) -> str:
    return f"Mean {mean:,.1f} in the log, and {fitted_mean:,.1f} from these quantiles."


@words
def remark_log_normal(p95: float) -> str:
    return f"Log-normal fits only roughly: the log's p95 is {p95:,.0f}."


@words
def remark_mean_only() -> str:
    return "The log gives only the mean. Add a p95 if you know it."


@words
def remark_cached_share() -> str:
    return "What the logged service found in its cache."


@words
def remark_first_turn(mean: float) -> str:
    return f"A conversation's first prompt. Over all turns, the log's mean is {mean:,.0f}."


@words
def remark_conversations(count: int, is_inferred: bool, has_think_times: bool) -> str:
    source = "told by the prompts that they repeat" if is_inferred else "told by their ids"
    waits = "" if has_think_times else " think_s is from request to request, so it includes the reply's time."
    return f"{counted(count, 'conversation')}, {source}. The log's ends cut some short.{waits}"


@words
def remark_prefixes() -> str:
    return "The mean start that a first prompt shares with others, and as many as fill the room that those starts take."
