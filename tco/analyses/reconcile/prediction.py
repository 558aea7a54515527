"""What the model predicts for the traffic and the fleet that really ran, beside what was observed."""

from typing import Any

import numpy as np

from tco.analyses.reconcile.results import LatencyCheck, Load, Prediction
from tco.analyses.reconcile.traffic import TrafficChange
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult
from tco.curves.model import METRICS
from tco.curves.observations import Observations, weighted_mean
from tco.curves.observed_curve import alike_windows
from tco.scenario.changes import with_changes
from tco.scenario.model import Scenario
from tco.units import SECONDS_PER_HOUR

TOLERANCES = {"ttft": 0.5, "tpot": 0.25, "e2e": 0.25}
"""Assumptions: how far apart the two means may be, as a share of the lower. TTFT holds queueing, which hangs on bursts
that a window hides."""


def predict(planner: Planner, lone: Scenario, change: TrafficChange) -> Prediction:
    """`lone` has one candidate. Each group of like windows is simulated as a steady hour on its own fleet."""
    observed, name = change.observed, lone.candidates[0].name
    groups = alike_windows(observed.only(observed.requests > 0))
    results = planner.fleets([_steady_hour(lone, change, group) for group in groups])
    loads = [_load(group, each[name]) for group, each in zip(groups, results, strict=True)]
    loads.sort(key=lambda load: load.rate_rps / load.replicas)
    checks = (_check(metric, loads) for metric in (METRICS if change.comparison.has_tokens else ("e2e",)))
    return Prediction(
        loads=tuple(loads),
        latencies=tuple(filter(None, checks)),
        attainment=float(
            np.average([each.predicted_attainment for each in loads], weights=[each.requests for each in loads])
        ),
    )


def _fleet(group: Observations) -> tuple[int, float]:
    """The nearest whole fleet, and the rate that loads each of its replicas as the real ones were."""
    replica_s = group.replica_hours * SECONDS_PER_HOUR
    replicas = max(round(replica_s / group.observed_s), 1)
    return replicas, replicas * float(group.requests.sum()) / replica_s


def _steady_hour(lone: Scenario, change: TrafficChange, group: Observations) -> Scenario:
    replicas, rate_rps = _fleet(group)
    bursts = change.comparison.demand.bursts
    shows_swings = np.median(group.duration_s) <= bursts.tau_s
    traffic: dict[str, Any] = {
        "rate_rps": rate_rps,
        **change.plain,
        **change.lengths(*group.mean_lengths),
        **change.cache(group.mean_cached_share),
        "profile": "flat",
        "burstiness": {"cv": bursts.cv, "sigma": 0.0 if shows_swings else bursts.sigma, "tau_s": bursts.tau_s},
        "duration_s": SECONDS_PER_HOUR,
        **dict.fromkeys(("events", "log_span_s")),
    }
    own = f"candidate.{lone.candidates[0].name}"
    fleet = dict.fromkeys(("autoscale", "spare", "failures")) | {"replicas": replicas}
    changes = {f"traffic.{key}": value for key, value in traffic.items()}
    changes |= {f"{own}.fleet.{key}": value for key, value in fleet.items()}
    return with_changes(lone, changes | {f"{own}.own": None, f"{own}.rent": {"hourly": 0}, "cautious": None})


def _load(group: Observations, result: CandidateResult) -> Load:
    (replicas, rate_rps), (input_tokens, output_tokens) = _fleet(group), group.mean_lengths
    means = {metric: group.latencies_ms.get(f"{metric}_mean_ms") for metric in METRICS}
    observed_ms = {metric: weighted_mean(ms, group.requests) for metric, ms in means.items() if ms is not None}
    predicted = {metric: getattr(result.served, f"{metric}_ms") for metric in METRICS}
    return Load(
        hours=group.observed_s / SECONDS_PER_HOUR,
        requests=float(group.requests.sum()),
        replicas=replicas,
        rate_rps=rate_rps,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        observed_ms={metric: ms for metric, ms in observed_ms.items() if ms},
        predicted_ms={metric: latency.mean for metric, latency in predicted.items() if latency and latency.mean > 0},
        predicted_attainment=result.served.attainment,
    )


def _check(metric: str, loads: list[Load]) -> LatencyCheck | None:
    """Over the loads that have both figures or, when none was observed, over all that have a prediction."""
    predicted = [load for load in loads if metric in load.predicted_ms]
    both = [load for load in predicted if metric in load.observed_ms]
    if not (used := both or predicted):
        return None
    weights = [load.requests for load in used]
    return LatencyCheck(
        metric=metric,
        observed_ms=float(np.average([load.observed_ms[metric] for load in both], weights=weights)) if both else None,
        predicted_ms=float(np.average([load.predicted_ms[metric] for load in used], weights=weights)),
        tolerance=TOLERANCES[metric],
    )
