"""What serves the traffic: pools of like replicas, and the route between them. No price enters here."""

from dataclasses import dataclass, replace
from typing import Any

from tco.scenario.fleet import Fleet, HostCache
from tco.sim.fit import Fit
from tco.sim.kernel.step import UNLIMITED
from tco.sim.model import ReplicaModel


@dataclass(frozen=True, kw_only=True)
class Pool:
    """Replicas of one kind or, with no fit, a hosted API. Sizing fills in what `fleet` leaves open."""

    name: str = ""
    fit: Fit | None
    fleet: Fleet = Fleet()  # noqa: RUF009
    max_context: int | None = None
    prefix_cache: bool = True
    host_cache: HostCache | None = None
    replicas_per_server: int = 1
    max_replicas: int | None = None
    """What the servers at hand can hold, spares included."""
    preemptions_per_hour: float = 0.0
    replacement_s: float = 0.0
    assumed_attainment: float = 1.0
    """A hosted API takes any load, and this share of its replies is on time."""

    @staticmethod
    def of(model: ReplicaModel, *, max_context: int | None = None, **fleet: Any) -> "Pool":
        """Of a replica that is known, not fitted."""
        return Pool(fit=Fit(model=model), fleet=Fleet(**fleet), max_context=max_context)

    @property
    def model(self) -> ReplicaModel:
        assert self.fit, "a hosted API has no replicas"
        return self.fit.model

    @property
    def max_request_tokens(self) -> int:
        return min(self.max_context or UNLIMITED, (self.fit and self.model.kv_cache_tokens) or UNLIMITED)

    @property
    def spare_replicas(self) -> int:
        return self.fleet.spare * self.replicas_per_server

    @property
    def most_running(self) -> int:
        """Spares included."""
        fleet = self.fleet
        return (fleet.autoscale.max if fleet.autoscale else fleet.replicas or 0) + self.spare_replicas

    @property
    def one_replica(self) -> "Pool":
        """Only what one replica's figures depend on, so that they are worked out once for all sizes."""
        one = Pool.of(self.model, max_context=self.max_context, max_in_flight=self.fleet.max_in_flight)
        return replace(one, prefix_cache=self.prefix_cache)

    @property
    def unprotected(self) -> "Pool":
        """As it is sized: with spares out of service, and failures off."""
        unfailing = replace(self, preemptions_per_hour=0.0, replicas_per_server=1, max_replicas=None)
        return unfailing.with_fleet(spare=0, failures=None)

    def with_model(self, model: ReplicaModel) -> "Pool":
        return replace(self, fit=Fit(model=model))

    def with_fleet(self, **keys: Any) -> "Pool":
        return replace(self, fleet=self.fleet.model_copy(update=keys))

    def with_autoscale(self, **keys: Any) -> "Pool":
        assert self.fleet.autoscale, "only an autoscaled pool has a policy to change"
        return self.with_fleet(autoscale=self.fleet.autoscale.model_copy(update=keys))

    def with_ceiling(self, most: int) -> "Pool":
        """Its autoscaler runs at most so many, without spares."""
        policy = self.fleet.autoscale
        assert policy, "only an autoscaled pool has a ceiling"
        return self.with_autoscale(
            **{key: min(getattr(policy, key), most) for key in policy.stated("min", "initial", "max")}
        )


@dataclass(frozen=True)
class Single:
    """One pool takes every request."""

    pool: int = 0


@dataclass(frozen=True)
class Split:
    """Prompts of up to `input_tokens` go to the first pool, and longer ones to the second."""

    input_tokens: int


@dataclass(frozen=True)
class Overflow:
    """A first attempt that the first pool would reject goes to the second."""


Route = Single | Split | Overflow


@dataclass(frozen=True)
class Deployment:
    pools: tuple[Pool, ...]
    route: Route = Single()

    def with_fits_of(self, other: "Deployment") -> "Deployment":
        pairs = zip(self.pools, other.pools, strict=True)
        return replace(self, pools=tuple(replace(mine, fit=theirs.fit) for mine, theirs in pairs))

    def with_pool(self, place: int, pool: Pool) -> "Deployment":
        return replace(self, pools=(*self.pools[:place], pool, *self.pools[place + 1 :]))
