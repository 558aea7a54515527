"""Tries deployments on a sample that grows only while the result is too near its target to call."""

from dataclasses import dataclass, field, replace

from tco.sim.deployment import Deployment
from tco.sim.evaluate import Workloads, evaluate
from tco.sim.result import SimResult
from tco.sim.sample import EVERY_REQUEST, Sample
from tco.sizing.task import Method

LARGE_FLEET = 50
"""From this size on, one replica is within 2% of the fleet, so it is not worth a larger sample."""
_BUDGETS = (400e3, 1.6e6, 5e6)
_SAMPLED = tuple(
    Sample(requests=each, unbroken_requests=12e6, fewest_replicas=32, repeated_to=each) for each in _BUDGETS
)
SAMPLES: dict[Method, tuple[Sample, ...]] = {
    "stated": (EVERY_REQUEST,),
    "exact": tuple(Sample(repeated_to=each) for each in _BUDGETS),
    "sampled": _SAMPLED,
    "quick": _SAMPLED,
    "rough": (Sample(requests=100e3, unbroken_requests=1.5e6, fewest_windows=8, fewest_replicas=16, repeated_to=60e3),),
}


@dataclass(frozen=True)
class Trials:
    """Copies made with `replace` share what has been simulated."""

    workloads: Workloads
    method: Method
    _results: dict[tuple[Deployment, Workloads, Sample], SimResult] = field(default_factory=dict)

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

    def on(self, deployment: Deployment, sample: Sample) -> SimResult:
        key = deployment, self.workloads, sample
        if key not in self._results:
            self._results[key] = evaluate(*key)
        return self._results[key]
