"""A period of a Prometheus server's history, as observations.

`increase()` extrapolates, and loses what a gap hid. So each counter is fetched as it stood at the end of each window,
and sample by sample only around a restart, a gap, or a replica's start or end.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tco.arrays import Flags, Floats
from tco.curves.observations import Observations, moment
from tco.errors import InputError
from tco.measure.observe.counters import LOOKBACK_S, Replica, Series
from tco.measure.observe.metric_sets import KNOWN, METRIC_SETS, Choice, Service, chosen, services_in
from tco.measure.observe.prometheus import Matcher, Prometheus, Samples, selector
from tco.measure.observe.windows import Buckets, observations
from tco.text import first_few

REPLICA_LABELS = ("cluster", "namespace", "pod", "pod_name", "kubernetes_pod_name", "instance", "exported_instance")
"""Series that agree on these come from one replica. The labels that a server adds itself only divide its work."""
COPY_LABELS = ("job", "service", "prometheus_replica", "replica")
"""One replica's series under several values of these are copies of each other."""
LONGEST_RAW_S = 21_600
SHORTEST_RANGE_S = 60
"""`increase()` needs two samples."""

ReplicaKey = tuple[str, ...]


def observe_history(
    server: Prometheus,
    start_s: float,
    end_s: float,
    step_s: float,
    matchers: Sequence[Matcher] = (),
    choice: Choice | None = None,
) -> Observations:
    """The last window is shorter when the step does not divide the period."""
    edges_s = np.arange(start_s, end_s + step_s, step_s, dtype=float)
    choice, origin = choice or Choice(), server.endpoint.url
    service = chosen(_services(server, edges_s.clip(max=end_s), matchers), choice, origin)
    if service.model_label:
        matchers = (*matchers, Matcher(service.model_label, "=", service.model or ""))
    history = _History(server, service, matchers, edges_s, end_s)
    replicas = list(history.replicas())
    if not replicas:
        raise InputError(f"{origin}: has no samples of {service} in that time. Choose another --period or --end.")
    _refuse_copies(replicas, origin)
    names = (name for names in service.metrics.histograms.values() for name in names)
    buckets = {name: history.buckets(name) for name in names if any(each.has(f"{name}_count") for each in replicas)}
    return observations(replicas, buckets, service, choice, origin)


def _services(server: Prometheus, edges_s: Floats, matchers: Sequence[Matcher]) -> list[Service]:
    patterns = [metrics.pattern(metrics.work) for metrics in METRIC_SETS]
    query = f"last_over_time({selector('|'.join(patterns), matchers)}[{edges_s[-1] - edges_s[0]:.0f}s])"
    if services := services_in(labels for labels, _, _ in server.at(query, edges_s[-1])):
        return services
    names, origin = server.metric_names(), server.endpoint.url
    if known := services_in({"__name__": name} for name in names):
        matching = f" that match {', '.join(map(str, matchers))}" if matchers else ""
        raise InputError(
            f"{origin}: has metrics of {known[0].metrics.server}, but no samples{matching} from {moment(edges_s[0])} "
            f"to {moment(edges_s[-1])}. Check {'--match, ' if matchers else ''}--period and --end."
        )
    if not names:
        raise InputError(f"{origin}: is empty: it holds no metrics. Check that it scrapes the model's servers.")
    prefixes = sorted({name.replace(":", "_").partition("_")[0] for name in names})
    raise InputError(
        f"{origin}: has no metric set that is known. Its metrics begin with {first_few(prefixes, 12)}, and {KNOWN}. "
        "For another server, write the observation table from its dashboard."
    )


@dataclass(frozen=True)
class _History:
    server: Prometheus
    service: Service
    matchers: Sequence[Matcher]
    edges_s: Floats
    """Evenly spaced, so the last may lie past `end_s`."""
    end_s: float

    @property
    def step_s(self) -> float:
        return float(self.edges_s[1] - self.edges_s[0])

    def replicas(self) -> Iterator[Replica]:
        """One window more is fetched at each end, so that the first and the last are whole."""
        metrics, step_s = self.service.metrics, self.step_s
        ends_s = np.r_[self.edges_s, self.edges_s[-1] + step_s]
        everything = metrics.pattern(*metrics.counters, *metrics.gauges)
        thinned = self._by_replica(f"last_over_time({selector(everything, self.matchers)}[{step_s:.0f}s])", ends_s)
        work = selector(metrics.pattern(metrics.work), self.matchers)
        resets = self._by_replica(f"resets({work}[{2 * step_s:.0f}s]) > 0", ends_s)
        for key, found in thinned.items():
            is_seen, is_reset = (np.isin(ends_s, _times_s(each)) for each in (found, resets.get(key, [])))
            is_steady = np.r_[True, is_seen[:-1]] & np.r_[is_seen[1:], True] & ~is_reset & ~np.r_[is_reset[1:], False]
            is_steady[[0, 1, -2]] &= self.end_s == self.edges_s[-1]  # Or the two ends would not lag alike.
            is_alive = np.maximum.accumulate(is_seen) & np.maximum.accumulate(is_seen[::-1])[::-1]
            is_raw = is_alive & ~(is_seen & is_steady)
            parts = [(labels, *_without(times_s, values, ends_s[is_raw])) for labels, times_s, values in found]
            own = [Matcher(label, "=", value) for label, value in zip(REPLICA_LABELS, key, strict=True)]
            for first, last in _runs(is_raw, most=max(int(LONGEST_RAW_S / step_s), 1)):
                query = f"{selector(everything, (*self.matchers, *own))}[{(last + 1 - first) * step_s:.0f}s]"
                parts += self.server.at(query, ends_s[last])
            if series := list(self._joined(parts)):
                yield Replica(series, metrics, self.edges_s.clip(max=self.end_s))

    def buckets(self, name: str) -> Buckets:
        """The whole fleet's. Only their shares are used, so extrapolation does no harm."""
        chosen = selector(self.service.metrics.pattern(f"{name}_bucket"), self.matchers)
        query = f"sum by (le) (increase({chosen}[{max(self.step_s, SHORTEST_RANGE_S):.0f}s]))"
        buckets: dict[float, Floats] = defaultdict(lambda: np.zeros(len(self.edges_s) - 1))
        for labels, times_s, counts in self.server.over(query, self.edges_s[1:]):
            if "le" in labels:
                buckets[float(labels["le"])][np.searchsorted(self.edges_s[1:], times_s)] += counts
        return dict(buckets)

    def _by_replica(self, query: str, times_s: Floats) -> dict[ReplicaKey, list[Samples]]:
        found = defaultdict(list)
        for samples in self.server.over(query, times_s):
            found[tuple(samples[0].get(label, "") for label in REPLICA_LABELS)].append(samples)
        return found

    def _joined(self, parts: Sequence[Samples]) -> Iterator[Series]:
        alike: dict[frozenset[tuple[str, str]], list[Floats]] = defaultdict(list)
        for labels, times_s, values in parts:
            alike[frozenset(labels.items())].append(np.array([times_s, values]))
        for items, pieces in alike.items():
            times_s, values = np.hstack(pieces)
            times_s, firsts = np.unique(times_s, return_index=True)
            labels = dict(items)
            if len(times_s):
                yield Series(
                    self.service.metrics.short(labels.get("__name__", "")) or "", labels, times_s, values[firsts]
                )


def _runs(flags: Flags, most: int) -> Iterator[tuple[int, int]]:
    """The first and last index of each run of true flags, in pieces of at most `most`."""
    for first, after in np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2).tolist():
        yield from ((start, min(start + most, after) - 1) for start in range(first, after, most))


def _times_s(found: Sequence[Samples]) -> Floats:
    return np.concatenate([[], *(times_s for _, times_s, _ in found)])


def _without(times_s: Floats, values: Floats, unwanted_s: Floats) -> tuple[Floats, Floats]:
    kept = ~np.isin(times_s, unwanted_s)
    return times_s[kept], values[kept]


def _refuse_copies(replicas: Sequence[Replica], origin: str) -> None:
    """Requests that two series count at the same time would be counted twice."""
    counters = [[each for each in replica.series if each.name == replica.metrics.work] for replica in replicas]
    stages = {series.labels.get("engine_type") for own in counters for series in own}
    if {"prefill", "decode"} <= stages:
        raise InputError(
            f"{origin}: has separate prefill and decode servers, and both count each request. Observe one pool: add "
            "--match engine_type=decode."
        )
    for one, other in (pair for own in counters for pair in combinations(own, 2)):
        shared_s = min(one.times_s[-1], other.times_s[-1]) - max(one.times_s[0], other.times_s[0])
        for label in COPY_LABELS if shared_s > LOOKBACK_S else ():
            if (value := one.labels.get(label, "")) != other.labels.get(label, ""):
                raise InputError(
                    f"{origin}: scrapes one replica twice, as {label} {value!r} and {other.labels.get(label, '')!r}, "
                    f"so its requests would count twice. Add --match {label}={value}."
                )
