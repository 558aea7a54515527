"""What was measured: a curve of points. A point's fields are the measurement table's columns."""

from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Literal, SupportsFloat

from tco.finding import Finding

LoadPattern = Literal["closed", "open", "all_at_once", "static"]
PowerScope = Literal["wall", "device", "tdp"]
Device = Literal["cpu", "gpu", "tpu", "npu"]

METRICS = ("ttft", "tpot", "e2e")
STATISTICS = ("mean", "p50", "p90", "p95", "p99")
IDENTITY = ("model", "server", "hardware", "device", "devices", "precision", "host_cores", "max_batch", "token_budget")
"""Points that differ in one of these were measured on different replicas."""


@dataclass(frozen=True, kw_only=True)
class Point:
    """One load level on one whole replica.

    `load_pattern` says how the load was applied:
    - closed: `concurrency` clients, each sending its next request when the last one ends.
    - open: arrivals at the offered `request_rate`. With `concurrency` too, the client held requests back at that cap.
    - all_at_once: `requests` requests sent at the start, and no more.
    - static: a batch of `concurrency` in lockstep, all prefill and then all decode. TTFT is the whole batch's prefill.

    Work without tokens has no lengths, and only `requests_per_s` and `e2e_*`. Work without replies, such as
    embeddings, has `output_tokens` of 1: its first token is its whole answer.
    """

    load_pattern: LoadPattern
    concurrency: int | None = None
    request_rate: float | None = None
    arrival_cv: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    input_tokens_sd: float | None = None
    output_tokens_sd: float | None = None
    cached_prompt_share: float | None = None
    """The share of prompt tokens that the benchmark itself found cached. None when it does not say."""
    output_tokens_per_s: float | None = None
    requests_per_s: float | None = None
    ttft_mean_ms: float | None = None
    ttft_p50_ms: float | None = None
    ttft_p90_ms: float | None = None
    ttft_p95_ms: float | None = None
    ttft_p99_ms: float | None = None
    tpot_mean_ms: float | None = None
    tpot_p50_ms: float | None = None
    tpot_p90_ms: float | None = None
    tpot_p95_ms: float | None = None
    tpot_p99_ms: float | None = None
    e2e_mean_ms: float | None = None
    e2e_p50_ms: float | None = None
    e2e_p90_ms: float | None = None
    e2e_p95_ms: float | None = None
    e2e_p99_ms: float | None = None
    requests: int | None = None
    errors: int | None = None
    duration_s: float | None = None
    warmup_s: float | None = None
    stagger_s: float | None = None
    """A closed loop's clients started spread over this long, not together."""
    started_at: datetime | None = None
    power_w: float | None = None
    power_scope: PowerScope | None = None
    extra: tuple[tuple[str, str], ...] = ()
    """Unknown columns, kept as text."""
    origin: str = field(default="", compare=False)
    """The file and the place in it, for messages."""

    def latency_ms(self, metric: str, statistic: str) -> float | None:
        value: float | None = getattr(self, f"{metric}_{statistic}_ms")
        return value

    def typical_ms(self, metric: str) -> float | None:
        """The mean, or the median when there is no mean."""
        return self.latency_ms(metric, "mean") or self.latency_ms(metric, "p50")

    @property
    def achieved_rps(self) -> float | None:
        if self.requests_per_s is not None:
            return self.requests_per_s
        if self.output_tokens_per_s is not None and self.output_tokens:
            return self.output_tokens_per_s / self.output_tokens
        return None

    @property
    def achieved_tokens_per_s(self) -> float | None:
        """Output tokens only."""
        if self.output_tokens_per_s is not None:
            return self.output_tokens_per_s
        if self.requests_per_s is not None and self.output_tokens:
            return self.requests_per_s * self.output_tokens
        return None


@dataclass(frozen=True, kw_only=True)
class Curve:
    """The points of one model on one server on one kind of hardware, at any lengths."""

    name: str
    format: str
    points: tuple[Point, ...]
    model: str | None = None
    server: str | None = None
    hardware: str | None = None
    device: Device | None = None
    devices: int | None = None
    precision: str | None = None
    host_cores: int | None = None
    max_batch: int | None = None
    kv_cache_tokens: int | None = None
    token_budget: int | None = None
    hourly_cost: float | None = None
    quality: float | None = None
    score: "Score | None" = None
    """`quality` with its standard error and direction, when it was read from an evaluation's output."""
    idle_w: float | None = None
    """One replica's, in the scope of the points' `power_w`."""
    source: str | None = None
    measured_on: date | None = None
    caveats: str | None = None
    files: tuple[Path, ...] = ()
    notices: tuple[Finding, ...] = ()
    """What the reader had to derive, repair or leave out."""

    @property
    def has_tokens(self) -> bool:
        return any(point.output_tokens for point in self.points)

    @property
    def has_replies(self) -> bool:
        return any((point.output_tokens or 0) > 1 for point in self.points)

    @property
    def peak(self) -> Point:
        """The point with the highest throughput: of output tokens, or of requests for work without tokens."""
        if self.has_tokens:
            return max(self.points, key=lambda point: point.achieved_tokens_per_s or 0.0)
        return max(self.points, key=lambda point: point.achieved_rps or 0.0)


@dataclass(frozen=True)
class Reading:
    """The curves in some files and folders. `notices` lists the files that were skipped or counted once."""

    curves: tuple[Curve, ...]
    notices: tuple[Finding, ...] = ()
    side_files: tuple[Path, ...] = ()
    """The sidecars that were read, and the quality results and power logs that they name."""
    files: tuple[Path, ...] = ()
    """Every file that the curves rest on: the results, repeats included, what belongs to them, and the side files."""


@dataclass(frozen=True, kw_only=True)
class Score:
    """A quality score. `setup` names the task, filter, shots and samples: scores compare only when it is equal."""

    value: float
    standard_error: float | None = None
    metric: str | None = None
    higher_is_better: bool | None = None
    setup: str | None = None
    passed_over: str | None = None
    """The keys that pick the task's other variants, when nothing chose between them and this one."""


def throughput(point: Point) -> float:
    """Tokens a second, or requests a second for work without replies: for setting like runs side by side."""
    return point.achieved_tokens_per_s or point.achieved_rps or 0.0


def rounded_figure(value: SupportsFloat) -> float:
    """To the five significant digits that a measured figure is kept with."""
    return float(f"{float(value):.5g}")
