"""The two ways to apply load, and a watch on whether this client keeps up with either."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import dataclass, field
from time import perf_counter, thread_time

import numpy as np

from tco.arrays import Floats
from tco.measure.reply import Failure, Outcome
from tco.measure.stream import Request, Sender

BACKOFF_S = 0.2
"""A closed-loop client's pause after a failure, which often comes at once."""
TICK_S = 0.02
DEAD_AFTER_FAILURES = 20


@dataclass
class Run:
    """One spell of load. It fills as requests end, so what was done survives an interruption."""

    send: Sender
    outcomes: list[Outcome] = field(default_factory=list)
    lags_ms: list[float] = field(default_factory=list)
    """How late this client woke, each time it had asked to."""
    cpu_share: float = 0.0

    def __post_init__(self) -> None:
        self.start_s = perf_counter()

    async def closed_loop(
        self, requests: Iterator[Request], concurrency: int, stagger_s: float, duration_s: float
    ) -> None:
        """Clients start evenly spread over `stagger_s`, send until `duration_s`, and finish their last request."""

        async def client(offset_s: float) -> None:
            await self._wait_until(offset_s)
            while perf_counter() < self.start_s + duration_s and not self._server_is_gone:
                if self.send.pause.left_s:
                    await self.send.pause.wait(self.start_s + duration_s - perf_counter())
                elif isinstance(await self._send(next(requests), perf_counter()), Failure):
                    await asyncio.sleep(BACKOFF_S)

        async def clients() -> None:
            await asyncio.gather(*(client(stagger_s * index / concurrency) for index in range(concurrency)))

        await self._watched(clients())

    async def open_loop(self, arrivals_s: Iterable[float], requests: Iterable[Request]) -> None:
        """Each request is timed from its scheduled arrival, however late it leaves. Ends when all have ended."""

        async def schedule() -> None:
            async with asyncio.TaskGroup() as in_flight:
                for arrival_s, request in zip(arrivals_s, requests, strict=False):
                    await self._wait_until(arrival_s)
                    in_flight.create_task(self._send(request, self.start_s + arrival_s))

        await self._watched(schedule())

    @property
    def _server_is_gone(self) -> bool:
        last = self.outcomes[-DEAD_AFTER_FAILURES:]
        refused = sum(isinstance(outcome, Failure) and outcome.kind == "connection_failed" for outcome in last)
        return refused == DEAD_AFTER_FAILURES

    async def _send(self, request: Request, due_s: float) -> Outcome:
        outcome = await self.send(request, due_s)
        self.outcomes.append(outcome)
        return outcome

    async def _wait_until(self, offset_s: float) -> None:
        due_s = self.start_s + offset_s
        await asyncio.sleep(due_s - perf_counter())
        self.lags_ms.append(max(perf_counter() - due_s, 0) * 1000)

    async def _watched(self, load: Awaitable[None]) -> None:
        async def tick() -> None:
            while True:
                await self._wait_until(perf_counter() - self.start_s + TICK_S)

        ticking, cpu_s = asyncio.create_task(tick()), thread_time()
        try:
            await load
        finally:
            ticking.cancel()
            self.cpu_share = (thread_time() - cpu_s) / (perf_counter() - self.start_s)


def poisson_arrivals_s(rate_rps: float, warmup_s: float, duration_s: float, seed: int) -> Floats:
    """A Poisson process, given that the warm-up and the rest each get their expected count.

    A free count would put a point of 50 requests 14% off its stated rate.
    """
    generator = np.random.default_rng(seed)
    spans = ((0.0, warmup_s), (warmup_s, duration_s))
    return np.sort(np.concatenate([generator.uniform(a, b, round(rate_rps * (b - a))) for a, b in spans]))
