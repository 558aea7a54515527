"""The life of a fleet. SimPy owns the clock: scaling decisions, cold starts, failures and repairs.

Between two such events the kernel moves the requests.
"""

import math
from collections import Counter, deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import simpy

from tco.scenario.fleet import Autoscale
from tco.traffic.batch import RequestBatch

Process = Generator[simpy.Event, Any, None]

TOLERANCE = 0.1
"""A load this near the target changes nothing."""
GROWTH_REPLICAS, GROWTH_PERIOD_S = 4, 15.0
"""In one period a fleet may double or gain this many replicas, whichever is more."""


class Downtime(NamedTuple):
    start_s: float
    end_s: float
    replicas: range


class Replicas(Protocol):
    """What a fleet's life needs of whatever moves its requests."""

    @property
    def in_flight(self) -> int: ...
    @property
    def arrivals(self) -> int: ...
    @property
    def is_quiet(self) -> bool: ...
    @property
    def next_arrival_s(self) -> float: ...
    def load_of(self, replica: int) -> int: ...
    def offer(self, chunk: RequestBatch) -> None: ...
    def run_until(self, until_s: float) -> None: ...
    def switch(self, replicas: list[int], accepting: bool) -> None: ...
    def crash(self, replicas: list[int]) -> None: ...
    def empty_caches(self, replicas: list[int]) -> None: ...


@dataclass(frozen=True)
class Scaling:
    policy: Autoscale
    target_in_flight: float
    spare: int = 0

    @property
    def initial(self) -> int | None:
        """The stated size at the period's start, with the spares."""
        return None if self.policy.initial is None else self.policy.initial + self.spare

    def wanted(self, in_flight: float) -> int:
        needed = math.ceil(in_flight / self.target_in_flight)
        return min(max(needed, self.policy.min), self.policy.max) + self.spare


class Autoscaler:
    """Kubernetes' HorizontalPodAutoscaler with its default behaviour, on the total of requests in flight.

    The rules are those of `GetObjectPerPodMetricReplicas`, `stabilizeRecommendationWithBehaviors` and
    `calculateScaleUpLimitWithScalingRules` in its source. `replicas` counts those that are still starting.
    """

    def __init__(self, scaling: Scaling, replicas: int, now_s: float) -> None:
        self.replicas = replicas
        self._scaling = scaling
        self._recommended = deque([(now_s, replicas)])  # falling, so the first is the most
        self._earlier_sizes: deque[tuple[float, int]] = deque()

    @property
    def is_at_its_least(self) -> bool:
        return self.replicas == self._recommended[0][1] == self._scaling.wanted(0)

    def check(self, now_s: float, in_flight: float) -> int:
        """The size from now on."""
        scaling = self._scaling
        on_target = scaling.target_in_flight * (self.replicas - scaling.spare)
        is_near = 0 < (1 - TOLERANCE) * on_target <= in_flight <= (1 + TOLERANCE) * on_target
        wanted = self.replicas if is_near else scaling.wanted(in_flight)
        stabilised = min(max(wanted, self.replicas), self._most_recommended(now_s, wanted))
        self.replicas = max(min(stabilised, self._growth_limit(now_s)), scaling.wanted(0))
        return self.replicas

    def _most_recommended(self, now_s: float, wanted: int) -> int:
        recommended = self._recommended
        while recommended and recommended[-1][1] <= wanted:
            recommended.pop()
        recommended.append((now_s, wanted))
        while recommended[0][0] < now_s - self._scaling.policy.scale_down_delay_s:
            recommended.popleft()
        return recommended[0][1]

    def _growth_limit(self, now_s: float) -> int:
        sizes = self._earlier_sizes
        sizes.append((now_s, self.replicas))
        while sizes[0][0] <= now_s - GROWTH_PERIOD_S:
            sizes.popleft()
        return max(2 * sizes[0][1], sizes[0][1] + GROWTH_REPLICAS, self.replicas)


class FleetLife:
    """Feed it chunks in order of time, then `drain`. `sizes` holds (time, replicas billed from then on)."""

    def __init__(
        self,
        engine: Replicas,
        replicas: int,
        scaling: Scaling | None = None,
        downtimes: Sequence[Downtime] = (),
        start_s: float = 0.0,
    ) -> None:
        self.env = simpy.Environment(start_s)
        self.sizes = [(start_s, replicas)]
        self._engine = engine
        self._scaling = scaling
        self._serving = set(range(replicas))
        self._starting: dict[int, object] = {}
        self._draining: set[int] = set()
        self._down: Counter[int] = Counter()
        engine.switch(sorted(self._serving), True)
        if downtimes:
            self.env.process(self._fail(downtimes))
        if scaling:
            self.env.process(self._autoscale(scaling))

    def feed(self, chunk: RequestBatch) -> None:
        self._engine.offer(chunk)
        if len(chunk.arrival_s):
            self._run_until(float(chunk.arrival_s[-1]))

    def drain(self, until_s: float) -> None:
        self._run_until(until_s)

    def _run_until(self, until_s: float) -> None:
        while self.env.peek() < until_s:
            self._engine.run_until(self.env.peek())
            self.env.step()
        self._engine.run_until(until_s)

    def _fail(self, downtimes: Sequence[Downtime]) -> Process:
        for downtime in downtimes:
            yield self.env.timeout(max(downtime.start_s - self.env.now, 0))
            self._down.update(downtime.replicas)
            self._engine.crash(list(downtime.replicas))
            if self._scaling:  # the autoscaler stops paying for them, and starts others at its next check
                self._stop(set(downtime.replicas))
            self.env.process(self._repair(downtime))

    def _repair(self, downtime: Downtime) -> Process:
        yield self.env.timeout(max(downtime.end_s - self.env.now, 0))
        self._down.subtract(downtime.replicas)
        self._engine.switch([n for n in downtime.replicas if n in self._serving and not self._down[n]], True)

    def _autoscale(self, scaling: Scaling) -> Process:
        engine, autoscaler = self._engine, Autoscaler(scaling, len(self._serving), self.env.now)
        arrivals = 0
        while True:
            at_rest = engine.is_quiet and autoscaler.is_at_its_least and autoscaler.replicas == self.sizes[-1][1]
            if at_rest and engine.next_arrival_s < math.inf:  # nothing can change before the next request
                yield self.env.timeout(max(engine.next_arrival_s - self.env.now, 0) + 1e-6)
            else:
                yield self.env.timeout(scaling.policy.interval_s)
            in_flight = max(engine.in_flight, 1e-9 * (engine.arrivals - arrivals))  # any request keeps one replica up
            arrivals = engine.arrivals
            self._resize(autoscaler.check(self.env.now, in_flight), scaling)

    def _resize(self, wanted: int, scaling: Scaling) -> None:
        change = wanted - len(self._serving) - len(self._starting)
        if change > 0:
            self._grow(change, scaling)
        elif change < 0:
            cancelled = list(self._starting)[change:]
            self._stop(set(cancelled))
            least_loaded = sorted(self._serving, key=lambda number: (self._engine.load_of(number), -number))
            closing = least_loaded[: -change - len(cancelled)]
            self._serving.difference_update(closing)
            self._draining.update(closing)
            self._engine.switch(closing, False)
        if self._draining:
            self._stop({number for number in self._draining if self._engine.load_of(number) == 0})

    def _grow(self, count: int, scaling: Scaling) -> None:
        reopened = sorted(self._draining)[:count]
        self._open(reopened)
        off = (
            number
            for number in range(scaling.policy.max + scaling.spare)
            if not (number in self._serving or number in self._starting or self._down[number])
        )
        launch = dict.fromkeys((number for number, _ in zip(off, range(count - len(reopened)), strict=False)), object())
        if launch:
            self._starting.update(launch)
            self._engine.empty_caches(list(launch))
            self._bill()
            self.env.process(self._start(launch, scaling.policy.cold_start_s))

    def _start(self, launch: dict[int, object], cold_start_s: float) -> Process:
        yield self.env.timeout(cold_start_s)
        self._open([number for number, ticket in launch.items() if self._starting.get(number) is ticket])

    def _open(self, replicas: list[int]) -> None:
        for number in replicas:
            self._starting.pop(number, None)
        self._draining.difference_update(replicas)
        self._serving.update(replicas)
        self._engine.switch(replicas, True)

    def _stop(self, replicas: set[int]) -> None:
        for number in replicas:
            self._starting.pop(number, None)
        self._serving -= replicas
        self._draining -= replicas
        self._bill()

    def _bill(self) -> None:
        billed = len(self._serving) + len(self._starting) + len(self._draining)
        if billed != self.sizes[-1][1]:
            self.sizes.append((float(self.env.now), billed))
