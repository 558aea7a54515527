"""A task's pool with one replica model chosen, as the simulator takes it."""

from dataclasses import dataclass, replace

from tco.sim.fleet import Scaling
from tco.sim.kernel.step import UNLIMITED
from tco.sim.model import ReplicaModel
from tco.sim.outages import Hazard
from tco.sim.run import HostedApi, Station
from tco.sim.service import Service
from tco.sizing.task import Pool, SizingTask
from tco.units import SECONDS_PER_HOUR


@dataclass(frozen=True)
class Equipment:
    pool: Pool
    service: Service

    @staticmethod
    def of(pool: Pool, model: ReplicaModel, task: SizingTask) -> "Equipment":
        service = Service(
            model=model,
            slo=task.slo,
            client=task.client,
            max_context=pool.max_context,
            max_in_flight=pool.fleet.max_in_flight,
            cached_prompt_share=task.demand.traffic.cached_prompt_share,
        )
        return Equipment(pool, service)

    @property
    def most_replicas(self) -> int | None:
        """That can serve, where the servers at hand set a limit."""
        return None if self.pool.max_replicas is None else max(self.pool.max_replicas - self.pool.spare_replicas, 1)

    def for_sizing(self, replicas: int, target_in_flight: float | None = None) -> Station:
        """Spares out of service and failures off."""
        policy = self.pool.fleet.autoscale
        if policy is None or target_in_flight is None:
            return Station(service=self.service, replicas=replicas)
        most = min(policy.max, self.most_replicas or policy.max)
        policy = policy.model_copy(update={"min": min(policy.min, most), "max": most})
        return Station(service=self.service, replicas=policy.min, scaling=Scaling(policy, target_in_flight))

    def in_service(self, sized: Station) -> Station:
        """Spares serving and failures on."""
        pool, hazards = self.pool, []
        if failures := pool.fleet.failures:
            up_s, down_s = failures.mtbf_hours * SECONDS_PER_HOUR, failures.repair_hours * SECONDS_PER_HOUR
            hazards.append(Hazard(up_s, down_s, pool.replicas_per_server))
        if pool.preemptions_per_hour:
            hazards.append(Hazard(SECONDS_PER_HOUR / pool.preemptions_per_hour, pool.replacement_s))
        scaling = sized.scaling and replace(sized.scaling, spare=pool.spare_replicas)
        replicas = sized.replicas + pool.spare_replicas
        return Station(service=self.service, replicas=replicas, scaling=scaling, hazards=tuple(hazards))


def hosted_api(pool: Pool) -> HostedApi:
    return HostedApi(pool.assumed_attainment, pool.max_context or UNLIMITED)
