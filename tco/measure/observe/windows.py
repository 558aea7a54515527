"""Replicas' counters and the fleet's histograms, as the windows of an observation table."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tco.arrays import Floats
from tco.curves.model import METRICS, STATISTICS
from tco.curves.observations import Histogram, Observations
from tco.errors import InputError
from tco.finding import Finding
from tco.measure.observe.counters import Replica
from tco.measure.observe.metric_sets import Choice, MetricSet, Ratio, Service

Buckets = Mapping[float, Floats]
"""For each upper bound in seconds, how many took no longer in each window."""


def observations(
    replicas: Sequence[Replica], buckets: Mapping[str, Buckets], service: Service, choice: Choice, origin: str
) -> Observations:
    """`buckets` go by the histogram's name. A window is cut to the time in which any replica is known to have run."""
    metrics, edges_s = service.metrics, replicas[0].edges_s
    start_s, end_s, replica_s = _coverage(np.concatenate([replica.spells_s for replica in replicas]), edges_s)
    seen = end_s - start_s >= 1
    figures = _by_reply_length(replicas, choice.output_tokens) if choice.output_tokens else _figures(replicas, metrics)
    figures = {name: values[seen] for name, values in figures.items()}
    requests = figures.pop("requests").round(4)
    if not requests.any():
        raise InputError(f"{origin}: {service} served no request in that time. Choose a period with traffic.")
    figures = {name: np.where(requests > 0, values, np.nan) for name, values in figures.items()}
    for name in ("input_tokens", "output_tokens"):
        if np.isnan(figures[name][requests > 0]).all():
            raise InputError(
                f"{origin}: has the requests of {service}, but not its {metrics.prefix}:{metrics.prompt_tokens} and "
                f"{metrics.prefix}:{metrics.reply_tokens}. Check that nothing drops those metrics."
            )
        figures[name] = np.where(np.isnan(figures[name]) & (requests > 0), np.nanmean(figures[name]), figures[name])
    windows = np.flatnonzero(seen).tolist()
    histograms = {
        metric: [_histogram([buckets[name] for name in names if buckets.get(name)], at) for at in windows]
        for metric, names in metrics.histograms.items()
    }
    histograms = {metric: column for metric, column in histograms.items() if any(column)}
    if "tpot" in histograms:
        histograms.pop("itl", None)
    latencies_ms = {name: 1000 * values for name, values in figures.items() if name.endswith("_ms")}
    percentiles_ms = dict(_percentiles(histograms))
    duration_s = (end_s - start_s)[seen]
    findings = [Finding("rough_percentiles")] if percentiles_ms else []
    findings += _gaps(replicas, float(edges_s[-1] - edges_s[0] - duration_s.sum()), float(edges_s[1] - edges_s[0]))
    if choice.output_tokens:
        findings.append(Finding("requests_derived", server=metrics.server, output_tokens=choice.output_tokens))
    return Observations(
        start_s=start_s[seen],
        duration_s=duration_s,
        requests=requests,
        input_tokens=figures["input_tokens"],
        output_tokens=figures["output_tokens"],
        replicas=replica_s[seen] / duration_s,
        cached_prompt_share=figures.get("cached_prompt_share", np.full(len(requests), np.nan)).clip(0, 1),
        latencies_ms={name: values for name, values in (latencies_ms | percentiles_ms).items() if (values > 0).any()},
        histograms=histograms,
        rough_percentiles=bool(percentiles_ms),
        model=service.model or choice.model,
        server=metrics.server,
        origin=origin,
        findings=tuple(findings),
    )


def _coverage(spells_s: Floats, edges_s: Floats) -> tuple[Floats, Floats, Floats]:
    """For each window: the first and last moment at which a replica ran, to the second, and the replica-seconds."""
    start_s, end_s, replica_s = edges_s[1:].copy(), edges_s[:-1].copy(), np.zeros(len(edges_s) - 1)
    for first_s, last_s in spells_s.round():
        inside_s = edges_s.clip(first_s, last_s)
        ran = np.diff(inside_s) > 0
        start_s[ran] = np.minimum(start_s, inside_s[:-1])[ran]
        end_s[ran] = np.maximum(end_s, inside_s[1:])[ran]
        replica_s += np.diff(inside_s)
    return start_s, end_s, replica_s


def _total(replicas: Sequence[Replica], name: str | None) -> Floats:
    total: Floats = np.sum([replica.increase(name or "") for replica in replicas], axis=0)
    return total


def _divided(totals: Floats, counts: Floats) -> Floats:
    return totals / np.where(counts > 0, counts, np.nan)


def _figures(replicas: Sequence[Replica], metrics: MetricSet) -> dict[str, Floats]:
    figures = {"requests": _total(replicas, metrics.requests)}
    for column, ratios in metrics.ratios.items():
        figures[column] = _divided(*np.sum([_first_ratio(replica, ratios) for replica in replicas], axis=0))
    if metrics.hit_rate_gauge:
        rates = np.array([replica.level(metrics.hit_rate_gauge) for replica in replicas])
        tokens = np.array([replica.increase(metrics.prompt_tokens) for replica in replicas]) * (rates >= 0)
        gauged = _divided(np.nansum(rates * tokens, axis=0), tokens.sum(axis=0))
        counted = figures["cached_prompt_share"]
        figures["cached_prompt_share"] = np.where(np.isnan(counted), gauged, counted)
    return figures


def _first_ratio(replica: Replica, ratios: Sequence[Ratio]) -> Floats:
    """Its two counters in each window. The first ratio that rose counts, so an upgrade may change the names."""
    found = np.zeros((2, len(replica.edges_s) - 1))
    for total, count in reversed(ratios):
        if replica.has(total):
            pair = np.array([replica.increase(total), replica.increase(count)])
            found = np.where((pair[1] > 0) & ((pair[0] > 0) | (found[0] == 0)), pair, found)
    return found


def _by_reply_length(replicas: Sequence[Replica], output_tokens: float) -> dict[str, Floats]:
    """The time to decode begins with a reply's first token, so that token is not counted in TPOT."""
    metrics = replicas[0].metrics
    tokens = _total(replicas, metrics.reply_tokens)
    requests = tokens / output_tokens
    return {
        "requests": requests,
        "input_tokens": _divided(_total(replicas, metrics.prompt_tokens), requests),
        "output_tokens": np.full(len(requests), output_tokens),
        "tpot_mean_ms": _divided(_total(replicas, metrics.decode_seconds), tokens - requests),
    }


def _histogram(alternatives: Sequence[Buckets], window: int) -> Histogram:
    """Only the bounds that tell something: from the last that none met to the first that all met."""
    buckets = max(alternatives, key=lambda each: each[max(each)][window], default={})
    if np.inf not in buckets or not (total := buckets[np.inf][window]) > 0:
        return ()
    bounds_s = sorted(buckets)[:-1]
    shares = np.maximum.accumulate([min(buckets[bound_s][window] / total, 1.0) for bound_s in bounds_s]).round(5)
    first, last = max(int(np.searchsorted(shares, 0, side="right")) - 1, 0), int(np.searchsorted(shares, 1))
    return tuple((1000 * bounds_s[at], float(shares[at])) for at in range(first, min(last + 1, len(shares))))


def _percentiles(histograms: Mapping[str, Sequence[Histogram]]) -> Iterator[tuple[str, Floats]]:
    """Interpolated within a bucket, as Prometheus does. One that lies above the last bound is not known."""

    def percentile_ms(histogram: Histogram, share: float) -> float:
        below = (0.0, 0.0)
        for bound_ms, met in histogram:
            if met >= share:
                return below[0] + (bound_ms - below[0]) * (share - below[1]) / (met - below[1])
            below = (bound_ms, met)
        return np.nan

    for metric in METRICS:
        for statistic in STATISTICS[1:] if metric in histograms else ():
            share = int(statistic[1:]) / 100
            yield f"{metric}_{statistic}_ms", np.array([percentile_ms(each, share) for each in histograms[metric]])


def _gaps(replicas: Sequence[Replica], unobserved_s: float, step_s: float) -> Iterator[Finding]:
    if unobserved_s >= step_s:
        yield Finding("time_not_observed", hours=unobserved_s / 3600)
    if unscraped_s := sum(replica.unscraped_s for replica in replicas):
        yield Finding("scrapes_missing", replica_hours=unscraped_s / 3600)
    if restarts := sum(replica.restarts for replica in replicas):
        yield Finding("counters_reset", restarts=restarts)
