"""What was observed in production, and the cloud bill."""

from tco.report.sentences import Place, warning
from tco.report.wording import amount, counted, figure, percent
from tco.text import first_few


@warning
def observation_columns_unused(origin: str, columns: tuple[str, ...]) -> str:
    return f"{origin}: these columns are not used: {first_few(columns, 12)}."


@warning
def observed_load(windows: int, points: int, highest_rps: float) -> str:
    return (
        f"{windows:,} windows of production make {points} open-loop points, with the load shared evenly among the "
        f"replicas. None saw more than {amount(highest_rps)} requests/s a replica, so what a replica can do beyond "
        "that is not known from them. Add a benchmark that saturates one."
    )


@warning
def observations_joined(files: tuple[str, ...]) -> str:
    return (
        f"The windows of {first_few(files, 5)} are fitted with this curve, as open-loop points for one replica. If "
        "other hardware or other settings served them, leave them out."
    )


@warning
def rough_percentiles() -> str:
    return (
        "Percentiles are interpolated within the server's histogram buckets, so they are rough, and a fit leaves them "
        "out. The means come from sums and counts, and are exact."
    )


@warning
def time_not_observed(hours: float) -> str:
    return (
        f"No replica was seen for {amount(hours)} hours of the period, and the table has no rows for them. If the "
        "fleet was scaled to zero then, add rows with 0 requests and 0 replicas, or a month's figures are too high."
    )


@warning
def scrapes_missing(replica_hours: float) -> str:
    return (
        f"Replicas served for {amount(replica_hours)} replica-hours without being scraped. Their counters give the "
        "total, which is spread evenly over each gap, so a peak inside one is lost."
    )


@warning
def counters_reset(restarts: int) -> str:
    return (
        f"Counters began again from zero at {counted(restarts, 'restart')}. Both sides are counted; only what came "
        "between the last scrape and the restart is lost."
    )


@warning
def requests_derived(server: str, output_tokens: float) -> str:
    return (
        f"{server} counts no requests, so they are its reply tokens over the {output_tokens:g} that you stated, and "
        "the mean prompt follows from them. It counts only the prompt tokens that it did not find cached."
    )


@warning
def candidate_assumed(name: str, place: Place) -> str:
    mend = "choose it above" if place == "app" else "name it with --candidate"
    return f"The fleet that ran is taken to be {name}. If it was another, {mend}."


@warning
def short_observation(hours: float) -> str:
    return (
        f"The observations cover {amount(hours)} hours, and are scaled to a month as if all hours were like them, so "
        "nights, weekends or peaks may be missing. Observe a week or more."
    )


@warning
def bill_covers_part(share: float) -> str:
    return (
        f"The bill has matching charges for {percent(share)} of the observed time, and only that part is reconciled. "
        "For the rest, give a bill that covers it, or check the filters."
    )


@warning
def bill_far_from_plan(factor: float) -> str:
    doubt = "also match other work" if factor > 1 else "miss some of this fleet's charges"
    return (
        f"The bill comes to {percent(factor)} of what these replica-hours cost at the plan's rates, and all the "
        f"difference counts as price. Check what matched: the filters may {doubt}."
    )


@warning
def fit_does_not_hold(metric: str, observed_ms: float, predicted_ms: float) -> str:
    side = "small" if predicted_ms < observed_ms else "large"
    return (
        f"The fit predicts a mean {metric.upper()} of {figure(predicted_ms)} ms where {figure(observed_ms)} ms was "
        f"observed, so the fleet that it finds may be too {side}, and the split between the causes is unsure. Measure "
        "the server again, or add the observation table to its measurements."
    )


@warning
def cache_not_observed(share: float) -> str:
    return (
        f"The observations have no cached share, so the plan's {percent(share)} stands, and a change in it counts as "
        "efficiency. Add a cached_prompt_share column."
    )


@warning
def variance_not_split(cause: str) -> str:
    return (
        f"With the observed {cause}, no fleet meets the SLO, so all that the real fleet cost beyond the "
        f"earlier causes is put down to {cause}. Loosen the limits to split it further."
    )
