"""What the points say, and how far each figure can be trusted."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tco.arrays import Flags, Floats
from tco.calibration.benchmark_replay import FIGURES
from tco.calibration.load import LONG_RUN, MOST_REQUESTS, SHORT_RUN, Load, Run, runs_of
from tco.curves.model import METRICS, Point
from tco.sim.model import DEFAULT_TOKEN_BUDGET

# Relative errors to expect of a good model on a long run. They weigh one figure against another.
THROUGHPUT_ERROR = 0.03
LATENCY_ERROR = {"ttft": 0.10, "tpot": 0.04, "e2e": 0.04}
WAVE_TTFT_ERROR = 0.5
"""With several clients, TTFT turns on how their requests happen to bunch, which differs from tool to tool."""
BACKLOG_ERROR = 0.3
"""The wait in an overloaded open loop turns on the luck of the arrivals."""
TAIL_FACTOR = 3.0
SKEWED = 1.3

KEPT_UP_SHARE = 0.96
OVERLOADED_SHARE = 0.9
"""Of the offered rate. A run that achieved less was overloaded, unless it was too short to tell."""
ASSUMED_STEP_S = 0.05
"""For a curve that says nothing of how long a step takes. It is a guess, and the fit says so."""
MOST_ASSUMED_BATCH = 256
FLOOD = 256
WAVE_CLIENTS = 32
WAVE_TOKENS = 8192
UNBUNCHED_STEPS = 4
"""A request that arrives by itself has its first token within this many steps. One in a wave of that size waits for
at least a step full of prompts."""


@dataclass(frozen=True, eq=False)
class Level:
    """One load, and the figures measured under it."""

    load: Load
    rows: Floats
    """[repeat, figure]. NaN where there is none."""
    assumed_step_s: float = ASSUMED_STEP_S
    prefill_token_s: float = 0.0
    """What one client alone saw of the time for a prompt token. 0 when there was none."""

    @cached_property
    def figures(self) -> Floats:
        """The geometric mean of the repeats."""
        counts = np.isfinite(self.rows).sum(axis=0)
        sums = np.nansum(np.sort(np.log(self.rows), axis=0), axis=0)
        return np.where(counts, np.exp(sums / counts.clip(1)), math.nan)

    @property
    def repeats(self) -> int:
        return len(self.rows)

    def figure(self, name: str) -> float | None:
        """A mean TPOT far above its median comes from replies of a few tokens, and says nothing of the replica."""
        value = float(self.figures[FIGURES.index(name)])
        is_skewed = name == "tpot_mean" and value > SKEWED * (self.figure("tpot_p50") or math.inf)
        return None if math.isnan(value) or is_skewed else value

    def typical_s(self, metric: str) -> float | None:
        return self.figure(f"{metric}_mean") or self.figure(f"{metric}_p50")

    @cached_property
    def rate_rps(self) -> float:
        """Achieved."""
        if throughput := self.figure("throughput"):
            return throughput / self.load.output_tokens
        return self.load.rate_rps or (self.load.clients or 1) / (self.e2e_s or 1.0)

    @cached_property
    def e2e_s(self) -> float | None:
        ttft_s, tpot_s = self.typical_s("ttft"), self.typical_s("tpot")
        if e2e_s := self.typical_s("e2e"):
            return e2e_s
        if ttft_s and (tpot_s or self.load.output_tokens == 1):
            return ttft_s + (tpot_s or 0) * (self.load.output_tokens - 1)
        if self.load.pattern in ("closed", "static") and (throughput := self.figure("throughput")):
            return (self.load.clients or 1) * self.load.output_tokens / throughput
        return None

    @cached_property
    def measured_step_s(self) -> float | None:
        """The time from token to token. Without a TPOT, it is what the other figures leave for it."""
        if self.load.output_tokens > 1 and (tpot_s := self.typical_s("tpot")):
            return tpot_s
        if self.e2e_s is None:
            return None
        ttft_s = self.typical_s("ttft")
        if ttft_s and self.load.output_tokens > 1 and ttft_s < self.e2e_s:
            return (self.e2e_s - ttft_s) / (self.load.output_tokens - 1)
        if self.is_flood or self._fell_behind(0.0):
            return None
        waits_for_a_step = self.load.pattern == "open" and self.rate_rps * self.e2e_s > 1  # half of one, on average
        return self.e2e_s / (self.load.output_tokens + 0.5 * waits_for_a_step)

    @property
    def has_latency(self) -> bool:
        return bool(np.isfinite(self.figures[1:]).any())

    @property
    def has_first_token(self) -> bool:
        return any(self.figure(name) for name in FIGURES if name.startswith("ttft"))

    @property
    def hides_waiting(self) -> bool:
        """Its figures cannot tell a request that waits for a batch slot from one in a larger, slower batch."""
        return self.load.output_tokens == 1 or not (self.typical_s("tpot") or self.typical_s("ttft"))

    @property
    def is_flood(self) -> bool:
        """So many requests were sent at once that their latency is nearly all waiting."""
        return self.load.pattern == "all_at_once" and (self.load.clients or self.load.requests or 0) > FLOOD

    @cached_property
    def step_s(self) -> float:
        """Measured or, failing that, assumed."""
        tokens_per_s = self.rate_rps * self.load.output_tokens
        most = min(self.load.clients or self.load.requests or math.inf, MOST_ASSUMED_BATCH)
        return self.measured_step_s or min(max(self.assumed_step_s, 1 / tokens_per_s), most / tokens_per_s)

    @cached_property
    def batch(self) -> float:
        """The requests being decoded at once, by Little's law."""
        if self.load.pattern == "static":
            return float(self.load.clients or 1)
        batch = self.rate_rps * self.load.output_tokens * self.step_s
        return min(max(batch, 1.0), self.load.clients or self.load.requests or math.inf)

    @cached_property
    def is_overloaded(self) -> bool:
        """An open loop that fell behind. Its achieved rate says what the replica can do, not what was offered."""
        running_s = self.step_s * (self.load.output_tokens - 1) if self.measured_step_s else 0.0
        waited = (self.typical_s("ttft") or 0) > running_s > 0
        return self._fell_behind(running_s) or (waited and self._achieved_share(running_s) < KEPT_UP_SHARE)

    def _fell_behind(self, running_s: float) -> bool:
        load = self.load
        luck = 2 * load.arrival_cv / math.sqrt(load.requests) if load.requests else 0.0
        return self._achieved_share(running_s) < (KEPT_UP_SHARE if load.output_tokens == 1 else OVERLOADED_SHARE) - luck

    def _achieved_share(self, running_s: float) -> float:
        """Of the offered rate, allowing for the time that a run takes to finish its last requests."""
        load = self.load
        if load.rate_rps is None:
            return 1.0
        drain_s = running_s / load.requests if load.requests and not load.warmup_s else 0.0
        return self.rate_rps * (1 / load.rate_rps + drain_s)

    @cached_property
    def applied(self) -> Load:
        """The load, with a stagger that was not stated but shows: clients that start together wait for each other."""
        load, ttft_s = self.load, self.figure("ttft_p50") or self.figure("ttft_mean")
        clients = load.clients or 1
        is_wave = clients >= WAVE_CLIENTS and clients * load.prefill_tokens >= WAVE_TOKENS
        if load.pattern != "closed" or not load.is_lockstep or load.output_tokens == 1 or not is_wave:
            return load
        full_prefill_s = DEFAULT_TOKEN_BUDGET * self.prefill_token_s
        is_unbunched = ttft_s and ttft_s < min(UNBUNCHED_STEPS * self.step_s, full_prefill_s)
        return replace(load, stagger_s=self.e2e_s or 0.0) if is_unbunched else load

    def runs(self, idle_step_s: float) -> list[Run]:
        """As few as give steady figures. A replica settles more slowly the more that load has slowed its steps."""
        load = self.applied
        if self.is_overloaded and load.requests:
            return runs_of(load, min(max(load.requests, SHORT_RUN), LONG_RUN), 0.0)
        if self.is_overloaded and load.rate_rps:  # only its throughput and TPOT count, which any backlog gives alike
            load = replace(load, rate_rps=min(load.rate_rps, 1.5 * self.rate_rps))
        return runs_of(
            load, SHORT_RUN, self.step_s * load.output_tokens * min(max(self.step_s / idle_step_s / 2, 1), 3)
        )

    @cached_property
    def firm(self) -> Flags:
        """The figures that a good model must match: no tails, and none that turn on waves or backlogs."""
        names = [
            f"{metric}_{statistic}"
            for metric in METRICS
            for statistic in ("mean", "p50")
            if self._latency_error(metric) <= LATENCY_ERROR["ttft"]
        ]
        return np.isin(FIGURES, ["throughput", *names]) & np.isfinite(self.errors)

    @cached_property
    def errors(self) -> Floats:
        """The relative error to expect of each figure. Infinite for one that is not used."""
        load, errors = self.load, dict.fromkeys(FIGURES, math.inf)
        if load.pattern != "open" or self.is_overloaded or load.clients or not self.has_latency:
            errors["throughput"] = THROUGHPUT_ERROR
        for metric in METRICS:
            error = self._latency_error(metric)
            middles = [name for name in (f"{metric}_mean", f"{metric}_p50") if self.figure(name)]
            tails = [name for name in (f"{metric}_p95", f"{metric}_p90", f"{metric}_p99") if self.figure(name)]
            errors |= dict.fromkeys(middles, error * math.sqrt(len(middles)))
            errors |= dict.fromkeys(tails[:1], error * TAIL_FACTOR)
        # Repeats average out a run's luck, but share whatever the model gets wrong.
        replies = (load.requests or MOST_REQUESTS) * self.repeats
        luck = (max(load.output_cv, load.input_cv, 0.1) if load.pattern != "open" else 0.1 + load.arrival_cv) ** 2
        sampling = math.sqrt(luck / max(replies, 4)) / 2 if load.pattern != "static" else 0.0
        expected = np.hypot(np.array(list(errors.values())) * self.repeats**-0.25, sampling)
        return np.where(np.isnan(self.figures), math.inf, expected)

    @property
    def run_to_run(self) -> Floats:
        """By how much each latency may differ in a real run, for reasons that no replica model holds."""
        ttft = min(self._latency_error("ttft"), WAVE_TTFT_ERROR)
        waiting_share = (self.typical_s("ttft") or 0) / (self.e2e_s or math.inf)
        errors = [ttft, LATENCY_ERROR["tpot"], max(LATENCY_ERROR["e2e"], ttft * waiting_share)]
        return np.append(0.0, np.outer(errors, [1, 1, *[TAIL_FACTOR] * 3]).clip(max=1))

    def _latency_error(self, metric: str) -> float:
        load = self.load
        if metric == "tpot" and self.is_flood and not self.load.is_lockstep:
            return BACKLOG_ERROR
        if metric == "tpot":
            return LATENCY_ERROR[metric] if load.output_tokens > 1 else math.inf
        has_tpot = load.output_tokens == 1 or (self.typical_s("tpot") and not self.is_flood)
        if metric == "e2e" and self.typical_s("ttft") and has_tpot:
            return math.inf
        if self.is_flood and self.measured_step_s is None:
            return BACKLOG_ERROR
        if self.is_overloaded and not load.clients:
            return BACKLOG_ERROR if load.requests and load.requests <= 1.5 * LONG_RUN else math.inf
        if load.output_tokens == 1 or load.pattern == "static":
            return LATENCY_ERROR["e2e"]
        if metric == "ttft" and load.pattern != "open" and (load.clients or load.requests) != 1:
            return WAVE_TTFT_ERROR
        return BACKLOG_ERROR if metric == "ttft" and self._is_near_its_limit else LATENCY_ERROR[metric]

    @property
    def _is_near_its_limit(self) -> bool:
        """An open loop in which queues came and went: many requests waited several times longer than most."""
        middle_s, tail_s = self.figure("ttft_p50"), self.figure("ttft_p95") or self.figure("ttft_p90")
        return bool(self.load.pattern == "open" and middle_s and tail_s and tail_s > 3 * middle_s)


def levels_of(points: Sequence[Point], unstated_cv: float) -> list[Level]:
    """In an order of their own, so that the order of a table's rows cannot change the fit."""
    repeats: dict[Load, list[Floats]] = defaultdict(list)
    for point in points:
        repeats[Load.of(point, unstated_cv)].append(measured_figures(point))
    levels = [Level(load, np.array(rows)) for load, rows in repeats.items()]
    if steps_s := [level.measured_step_s for level in levels if level.measured_step_s]:
        alone = [each for each in levels if each.load.clients == 1 and each.typical_s("ttft")]
        tokens_s = [((each.typical_s("ttft") or 0) - each.step_s) / each.load.prefill_tokens for each in alone]
        token_s = min(tokens_s, default=0.0)
        levels = [replace(level, assumed_step_s=1.5 * max(steps_s), prefill_token_s=token_s) for level in levels]
    return sorted(levels, key=lambda level: repr(level.load))


def is_overloaded(point: Point) -> bool:
    return Level(Load.of(point), measured_figures(point)[None]).is_overloaded


def measured_figures(point: Point) -> Floats:
    throughput = point.achieved_tokens_per_s if point.output_tokens else point.achieved_rps
    latencies_ms = [getattr(point, f"{name}_ms") for name in FIGURES[1:]]
    return np.array([throughput or math.nan, *((each or math.nan) / 1000 for each in latencies_ms)])


def scatter(levels: Sequence[Level]) -> float:
    """The typical relative distance of a firm figure from the mean of its repeats."""
    distances = np.concatenate([np.log(level.rows / level.figures)[:, level.firm].ravel() for level in levels])
    return math.expm1(np.nanmean(np.abs(distances))) if len(distances) else 0.0
