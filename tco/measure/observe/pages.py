"""Saved /metrics pages, from before and after a run, as one observed window."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tco.arrays import Floats
from tco.curves.observations import Observations
from tco.errors import InputError
from tco.files.text import read_text
from tco.measure.observe.counters import Replica, Series
from tco.measure.observe.metric_sets import KNOWN, Choice, Service, chosen, services_in
from tco.measure.observe.windows import observations

Page = dict[frozenset[tuple[str, str]], float]
"""Each series' value, by its labels and its name."""


def observe_pages(paths: Sequence[Path], start_s: float, end_s: float, choice: Choice) -> Observations:
    """`paths` are pairs: each replica's page from before, then from after."""
    if len(paths) % 2:
        raise InputError(
            f"{paths[-1]}: a page's counters run from the server's start, so one page tells no rate. Give each "
            "replica's page from before a run, then its page from after."
        )
    pages = list(map(_read_page, paths))
    origin = str(paths[1])
    if not (services := services_in(dict(labels) for page in pages[1::2] for labels in page)):
        raise InputError(f"{origin}: has no metric set that is known: {KNOWN}. Save the page after a request.")
    service, edges_s = chosen(services, choice, origin), np.array([start_s, end_s])
    replicas = []
    for at in range(0, len(paths), 2):
        series = _series(pages[at], pages[at + 1], service, edges_s)
        if not series:
            raise InputError(f"{paths[at + 1]}: has no metrics of {service}. Leave that replica's pages out.")
        if any(each.name in service.metrics.counters and each.values[1] < each.values[0] for each in series):
            raise InputError(
                f"{paths[at + 1]}: has lower counters than {paths[at]}. Give the earlier page first. If the server "
                "restarted between them, what it did before is lost: save both again."
            )
        replicas.append(Replica(series, service.metrics, edges_s))
    buckets: dict[str, dict[float, Floats]] = defaultdict(lambda: defaultdict(lambda: np.zeros(1)))
    for each in (each for replica in replicas for each in replica.series if each.name.endswith("_bucket")):
        buckets[each.name.removesuffix("_bucket")][_bound_s(each, origin)] += each.rises
    return observations(replicas, buckets, service, choice, origin)


def _read_page(path: Path) -> Page:
    try:
        samples = [sample for family in text_string_to_metric_families(read_text(path)) for sample in family.samples]
    except InputError:
        raise
    except (ValueError, LookupError):
        raise InputError(f"{path}: is not a /metrics page. Save one with: curl SERVER/metrics > {path.name}") from None
    return {
        frozenset({**sample.labels, "__name__": sample.name}.items()): float(sample.value)
        for sample in samples
        if math.isfinite(sample.value)
    }


def _series(before: Page, after: Page, service: Service, edges_s: Floats) -> list[Series]:
    """A counter may first appear with the first request, and one that is gone has been reset."""
    found = []
    for items in {**before, **after}:
        labels = dict(items)
        if (name := service.metrics.short(labels["__name__"])) and service.has(labels):
            found.append(Series(name, labels, edges_s, np.array([before.get(items, 0.0), after.get(items, 0.0)])))
    return found


def _bound_s(bucket: Series, origin: str) -> float:
    try:
        return float(bucket.labels["le"])
    except (KeyError, ValueError):
        raise InputError(f"{origin}: {bucket.name} has no bound. Use the page as the server wrote it.") from None
