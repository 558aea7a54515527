"""Tries deployments on a sample that grows only while the result is too near its target to call."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

from tco.sim.deployment import Deployment
from tco.sim.evaluate import Workloads, evaluate
from tco.sim.result import SimResult
from tco.sim.sample import EVERY_REQUEST, Sample
from tco.sizing.backfill import with_caps
from tco.sizing.task import Method

_Trial = tuple[Deployment, Workloads, Sample]

LARGE_FLEET = 50
"""From this size on, one replica is within 2% of the fleet, so it is not worth a larger sample."""
_BUDGETS = (250e3, 1.2e6, 5e6)
_SAMPLED = tuple(
    Sample(requests=each, whole_up_to=max(2 * each, 1e6), unbroken_requests=6e6, fewest_replicas=10, repeated_to=each)
    for each in _BUDGETS
)
SAMPLES: dict[Method, tuple[Sample, ...]] = {
    "stated": (EVERY_REQUEST,),
    "exact": tuple(Sample(repeated_to=each) for each in _BUDGETS),
    "sampled": _SAMPLED,
    "quick": _SAMPLED,
    "rough": (
        Sample(
            requests=80e3,
            whole_up_to=160e3,
            unbroken_requests=1e6,
            follows_storms=False,
            fewest_windows=6,
            fewest_replicas=6,
            fewest_in_flight=1000,
            repeated_to=60e3,
        ),
    ),
}


@dataclass(frozen=True)
class Trials:
    """Copies made with `replace` share what has been simulated."""

    workloads: Workloads
    method: Method
    lowest_caps: bool = True
    """False where all that is asked is whether a fleet passes."""
    _results: dict[_Trial, SimResult] = field(default_factory=dict)
    _capped: dict[_Trial, Workloads] = field(default_factory=dict)
    """The workloads of each trial, with the caps that its jobs were given."""

    @property
    def simulated_requests(self) -> int:
        return sum(result.simulated_requests for result in self._results.values())

    @property
    def is_exact(self) -> bool:
        return self.method in ("stated", "exact")

    @property
    def rougher(self) -> "Trials | None":
        """A cheaper method, whose answer is where a search starts."""
        return None if self.method == "rough" else replace(self, method="sampled" if self.is_exact else "rough")

    @property
    def aside(self) -> "Trials":
        """For the figures beside the answer: its range, and a server down."""
        return self if self.is_exact else replace(self, method="rough")

    def result(self, deployment: Deployment) -> SimResult:
        first, *larger = SAMPLES[self.method]
        result = self.on(deployment, first)
        if any(pool.fleet.autoscale or pool.most_running >= LARGE_FLEET for pool in deployment.pools):
            return result
        for sample in larger:
            if result.is_borderline(errors=2.5) and sample.repeated_to > 2 * result.simulated_requests > 0:
                result = self.on(deployment, sample)
        return result

    def has_tried(self, deployment: Deployment, sample: Sample) -> bool:
        return (deployment, self.workloads, sample) in self._capped

    def on(self, deployment: Deployment, sample: Sample) -> SimResult:
        key = deployment, self.workloads, sample
        if key not in self._capped:
            if sample.requests == math.inf and any(each.demand.job for each in self.workloads):
                self.on(deployment, _SAMPLED[0])  # Its caps are where those of the long run start.
            run = partial(self._evaluate, deployment, replace(sample, edges_s=()))
            self._capped[key] = with_caps(deployment, self.workloads, self._last_passing(), run, self.lowest_caps)
        return self._evaluate(deployment, sample, self._capped[key])

    def _last_passing(self) -> Workloads:
        """With the caps that they had: at this volume, if any passed there."""
        passing = [tried for (_, tried, _), result in reversed(self._results.items()) if result.passes]
        volume = self.workloads[0].demand.requests_per_month
        return min(passing, key=lambda tried: tried[0].demand.requests_per_month != volume, default=())

    def _evaluate(self, deployment: Deployment, sample: Sample, workloads: Workloads) -> SimResult:
        key = deployment, workloads, sample
        if key not in self._results:
            self._results[key] = evaluate(*key)
        return self._results[key]
