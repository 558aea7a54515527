"""A pool and a workload in one, for the callers that do not take them apart yet."""

from dataclasses import dataclass

import numpy as np

from tco.arrays import Floats
from tco.scenario.targets import Client, Slo
from tco.sim.deployment import Pool
from tco.sim.engine import Engine
from tco.sim.kernel.records import NEVER
from tco.sim.kernel.step import UNLIMITED
from tco.sim.model import ReplicaModel
from tco.sim.tally import Bins, Tally
from tco.sim.workload import Workload, steady_demand
from tco.traffic.batch import RequestBatch

_LONG_AFTER_S = 1e12


@dataclass(frozen=True, kw_only=True)
class Service:
    """One kind of replica, and the rules that its requests live by."""

    model: ReplicaModel
    slo: Slo
    client: Client = Client()  # noqa: RUF009
    max_context: int | None = None
    max_in_flight: int | None = None
    cached_prompt_share: float = 0.0

    @property
    def max_request_tokens(self) -> int:
        return min(self.max_context or UNLIMITED, self.model.kv_cache_tokens or UNLIMITED)

    @property
    def limits_s(self) -> Floats:
        """[tier, metric]"""
        limits_ms = [[tier.ttft_ms or NEVER, tier.tpot_ms or NEVER, tier.e2e_ms or NEVER] for tier in self.slo.tiers]
        return np.asarray(np.divide(limits_ms, 1000))

    @property
    def parts(self) -> tuple[Pool, list[Workload]]:
        pool = Pool.of(self.model, max_context=self.max_context, max_in_flight=self.max_in_flight)
        return pool, [Workload(demand=steady_demand(self.cached_prompt_share), slo=self.slo, client=self.client)]


def run_fixed(
    service: Service, sent: RequestBatch, bins: Bins, *, replicas: int = 1, until_s: float = _LONG_AFTER_S, log: int = 0
) -> Tally:
    """One chunk on replicas that are all open throughout."""
    engine = Engine(*service.parts, replicas, bins, log=log)
    engine.switch(list(range(replicas)), True)
    engine.offer(sent)
    engine.run_until(until_s)
    return engine.tally()
