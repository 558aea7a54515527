"""Measures one point at a time within the time budget, and saves each. A point that is saved is not run again."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from time import perf_counter

from tco.curves.model import Curve, Point
from tco.finding import Finding
from tco.measure import saved
from tco.measure.load import Run, poisson_arrivals_s
from tco.measure.power import mean_watts
from tco.measure.prompts import Mix, OwnPrompts, requests_of
from tco.measure.reply import failures_in, replies_in
from tco.measure.session import Session
from tco.measure.settings import Settings
from tco.measure.summary import doubts, summarise

WARMUP_SHARE = 0.15
STEADY_LATENCIES = 3
"""A point's steady part lasts at least this many requests' latency."""
OPEN_LOOP_SHARES = 1.5
"""Open points get more time than closed ones, since their arrivals are random too."""
FEWEST_OPEN_REQUESTS = 8
OVERRUN_S = 10.0
"""How far past the budget the last point may run before it is abandoned."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """A point to measure: a closed loop of `concurrency`, or Poisson arrivals at `rate_rps`."""

    mix: Mix
    concurrency: int | None = None
    rate_rps: float | None = None
    latency_s: float
    """A guess at one request's, from which the warm-up and the length of the run follow."""
    overload: float = 1.0
    """The offered rate over the most that the server can serve, where that is above 1."""

    def __str__(self) -> str:
        load = f"concurrency {self.concurrency}" if self.concurrency else f"{self.rate_rps:g} req/s"
        return f"{load} at lengths {self.mix}"

    def load(self, point_s: float) -> Point:
        """The load columns, for a point that should take about `point_s` with its drain."""
        stagger_s = self.latency_s if (self.concurrency or 0) > 1 else 0.0
        warmup_s = max(WARMUP_SHARE * point_s, self.latency_s + stagger_s / 2)
        share = OPEN_LOOP_SHARES / self.overload if self.rate_rps else 1.0
        steady_s = max(
            share * point_s - self.latency_s - warmup_s,
            STEADY_LATENCIES * self.latency_s,
            FEWEST_OPEN_REQUESTS / self.rate_rps if self.rate_rps else 0.0,
        )
        return Point(
            load_pattern="open" if self.rate_rps else "closed",
            concurrency=self.concurrency,
            request_rate=self.rate_rps,
            arrival_cv=1.0 if self.rate_rps else None,
            stagger_s=None if self.rate_rps else round(stagger_s, 3),
            warmup_s=round(warmup_s, 3),
            duration_s=round(warmup_s + steady_s, 3),
        )

    def cost_s(self, point_s: float) -> float:
        return (self.load(point_s).duration_s or 0) * self.overload + self.latency_s


@dataclass(kw_only=True)
class Bench:
    session: Session
    settings: Settings
    mixes: Sequence[Mix]
    own_prompts: OwnPrompts | None
    curve: Curve
    point_s: float
    deadline_s: float
    show: Callable[[str], None]
    findings: list[Finding] = field(default_factory=list)
    skipped: list[Step] = field(default_factory=list)
    """Those that the time did not allow."""

    def __post_init__(self) -> None:
        self._unclaimed = list(self.curve.points)

    async def measure(self, step: Step, *, reserve_s: float = 0.0) -> Point | None:
        """None when the point does not fit in the time, less `reserve_s`, or most of its requests fail."""
        if point := next((point for point in self._unclaimed if self._is_of(point, step)), None):
            self._unclaimed.remove(point)
            return point
        left_s = self.deadline_s - perf_counter() - self.session.send.pause.left_s
        if step.cost_s(self.point_s) <= left_s - reserve_s:
            await self.session.send.pause.wait()
            self.show(str(step))
            try:
                return await self._measure(step, left_s + OVERRUN_S)
            except TimeoutError:
                self.findings.append(Finding("point_left_out", stalled=True).about(str(step)))
        self.skipped.append(step)
        return None

    def note(self, *findings: Finding) -> None:
        self.findings += findings
        self.curve = saved.with_caveats(self.curve, findings)
        if self.curve.points:
            saved.save(self.curve, self.settings.out)

    async def _measure(self, step: Step, limit_s: float) -> Point | None:
        load = replace(step.load(self.point_s), started_at=datetime.now(UTC).replace(microsecond=0))
        run, power_w = await asyncio.wait_for(self._apply(load, step.mix), limit_s)
        if failures_in(run.outcomes) and not self.session.send.pause.left_s:
            await self.session.check_alive()  # a point cut short by the server's death is not a finished one
        point = summarise(
            replace(load, power_w=power_w, power_scope=self.settings.power_scope if power_w else None), run
        )
        if point is None or 2 * len(replies_in(run.outcomes)) < len(run.outcomes):
            left_out = Finding("point_left_out", failures=failures_in(run.outcomes), requests=len(run.outcomes))
            self.note(left_out.about(str(step)))
            return None
        self.curve = replace(self.curve, points=(*self.curve.points, point))
        self.note(*(doubt.about(str(step)) for doubt in doubts(run)))
        if self.settings.power_command and not power_w:
            self.note(Finding("power_missing").about(str(step)))
        return point

    async def _apply(self, load: Point, mix: Mix) -> tuple[Run, float | None]:
        warmup_s, duration_s, seed = load.warmup_s or 0, load.duration_s or 0, len(self.curve.points)
        requests = requests_of(mix, self.session.ruler, self.own_prompts, seed)
        arrivals_s = poisson_arrivals_s(load.request_rate or 0, warmup_s, duration_s, seed)
        run, watts = Run(self.session.send), None
        async with asyncio.TaskGroup() as tasks:
            if command := self.settings.power_command:
                watts = tasks.create_task(mean_watts(command, run.start_s + warmup_s, run.start_s + duration_s))
            if load.concurrency:
                await run.closed_loop(requests, load.concurrency, load.stagger_s or 0, duration_s)
            else:
                await run.open_loop(arrivals_s, requests)
        return run, watts.result() if watts else None

    def _is_of(self, point: Point, step: Step) -> bool:
        """Prompt lengths tell the mixes apart. Where two share one, the order of the points does."""

        def distance(mix: Mix) -> float:
            return abs(math.log(max(mix.input_tokens, self.session.ruler.shortest_tokens) / (point.input_tokens or 1)))

        return (
            point.concurrency == step.concurrency
            and math.isclose(point.request_rate or 0, step.rate_rps or 0, rel_tol=0.05)
            and (self.own_prompts is not None or distance(step.mix) <= min(map(distance, self.mixes)) + 0.2)
        )
