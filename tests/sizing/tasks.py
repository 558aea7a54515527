"""Sizing tasks on replicas whose step times are known, not fitted."""

from dataclasses import dataclass

from tco.scenario.fleet import Fleet
from tco.scenario.targets import Client, Slo
from tco.scenario.traffic import Traffic
from tco.sim.deployment import Deployment, Overflow, Pool, Single, Split
from tco.sim.evaluate import evaluate
from tco.sim.fit import Fit
from tco.sim.model import ReplicaModel
from tco.sim.sample import EVERY_REQUEST
from tco.sim.workload import Workload
from tco.sizing import size
from tco.sizing.task import SizingTask
from tco.traffic.demand import Demand

ONE_SLOT = ReplicaModel(max_batch=1, decode_s=((0, 1.0),))
"""Serves a one-token reply in exactly a second."""
GPU = ReplicaModel(max_batch=32, decode_s=((0, 0.02), (32, 0.036)), tokens_s=((0, 0.0), (1000, 0.05)))
CPU = ReplicaModel(max_batch=8, decode_s=((0, 0.03), (8, 0.04)), tokens_s=((0, 0.0), (1000, 1.5)))
SLO = Slo(ttft_ms=1000, tpot_ms=60)
LENGTHS = {"input_tokens": {"mean": 300, "p95": 900}, "output_tokens": {"mean": 60, "p95": 150}}
STEADY = {"profile": "flat", "burstiness": "none"}


@dataclass(frozen=True)
class WithinAFactor:
    model: ReplicaModel
    factor: float

    def bounds(self, lengths, slo):
        return self.model.slowed(self.factor), self.model.slowed(1 / self.factor)


def pool(model=GPU, name="pool", unsure_by=None, fleet=(), **keys):
    fit = model and Fit(model=model, uncertainty=unsure_by and WithinAFactor(model, unsure_by))
    return Pool(name=name, fit=fit, fleet=Fleet(**dict(fleet)), **keys)


def workload(traffic, slo=SLO, client=(), replications=2, seed=0, log=None, job=None, **keys):
    demand = Demand(Traffic(**(LENGTHS | traffic)), seed, replications, log, job)
    return Workload(demand=demand, slo=slo, client=Client(**dict(client)), **keys)


def sized(*pools, split_at=None, method="quick", cautious=False, **keys):
    route = Single() if len(pools) < 2 else Split(split_at) if split_at else Overflow()
    deployment = Deployment(pools or (pool(),), route)
    return size(SizingTask(deployment=deployment, workloads=(workload(**keys),), method=method, cautious=cautious))


def run(model=GPU, fleet=(("replicas", 1),), sample=EVERY_REQUEST, pool_keys=(), **keys):
    """What a stated fleet does."""
    return evaluate(Deployment((pool(model, fleet=fleet, **dict(pool_keys)),)), (workload(**keys),), sample)


def replica_hours(usage):
    return usage.pools[0].replica_hours
