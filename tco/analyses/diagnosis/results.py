"""What limits a candidate, the evidence for it, and what to try. None stands for what the evidence cannot tell."""

from dataclasses import dataclass
from typing import Literal

from tco.comparison.results import Range
from tco.curves.model import Curve, Device
from tco.finding import Finding
from tco.scenario.facts import Facts

Bound = Literal["memory", "compute", "overhead"]
Phase = Literal["prefill", "decode", "loaded"]
Stop = Literal["slo", "max_batch", "kv_cache", "unmeasured"]


@dataclass(frozen=True, kw_only=True)
class Specification:
    """The model and the devices of one whole replica: as stated, else from their names and the device table."""

    device: str | None
    """The device table's name for it, or else the curve's `hardware`."""
    kind: Device | None
    devices: int
    memory_gb: float | None
    bandwidth_gb_per_s: float | None
    tflops: float | None
    may_be_a_slice: bool
    """The bandwidth is a whole socket's, of which a virtual machine may get only a part."""
    precision: str | None
    bits: float | None
    parameters_b: float | None
    active_parameters_b: float | None
    weights_gb: float | None
    active_weights_gb: float | None
    """What a step must read for one token."""
    kv_kb_per_token: float | None
    size_is_nominal: bool
    """It was read in the model's name."""
    origins: tuple[Finding, ...]
    """One for each figure that the user did not state."""

    @property
    def floor_ms(self) -> float | None:
        """No step can be shorter than reading the weights once."""
        if self.active_weights_gb is None or self.bandwidth_gb_per_s is None:
            return None
        return self.active_weights_gb / self.bandwidth_gb_per_s * 1000

    @property
    def ridge_flop_per_byte(self) -> float | None:
        """The roof is min(tflops, intensity x bandwidth_gb_per_s / 1000), and bends here."""
        return self.tflops * 1000 / self.bandwidth_gb_per_s if self.tflops and self.bandwidth_gb_per_s else None


@dataclass(frozen=True, kw_only=True)
class RooflinePoint:
    """One measured step: the fastest prefill, decode at the lightest load, or both mixed at the highest throughput."""

    phase: Phase
    batch: float
    tokens: float
    step_ms: float
    gb_per_s: float | None
    tflops: float | None
    """What it reached. A chart has `flop_per_byte` across and this up."""
    flop_per_byte: float | None
    bandwidth_share: float | None
    compute_share: float | None
    bound: Bound | None


@dataclass(frozen=True)
class BatchPoint:
    """A replica kept full at this batch, on the traffic's lengths. Simulated."""

    batch: int
    requests_per_s: float
    output_tokens_per_s: float | None
    ms_per_token: float
    """For work without tokens, per request."""


@dataclass(frozen=True, kw_only=True)
class Knee:
    sweep: tuple[BatchPoint, ...]
    batch: int | None
    """Where doubling the batch stops adding a fifth to throughput. None when it still does at the sweep's end."""
    stopped_by: Stop
    stopped_at_batch: float
    is_inferred: bool
    """Nobody stated that limit: the fit found it where requests began to queue."""
    slo_limit: str | None
    """ttft_ms, tpot_ms or e2e_ms, when the SLO stops it."""
    max_batch: int
    kv_cache_batch: float | None
    capacity_rps: float
    saturation_rps: float


@dataclass(frozen=True)
class HostPoint:
    name: str
    host_cores: int
    capacity_rps: float
    saturation_rps: float


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    is_bound: bool | None
    cores_per_device: float | None
    host_sweep: tuple[HostPoint, ...]
    stages_ms: tuple[tuple[str, float], ...]
    host_share: float | None
    """Of a request's work, which leaves out its wait in the queue."""
    link_ms: float | None
    """The least time that its bytes take over the host link."""


@dataclass(frozen=True, kw_only=True)
class Remedy:
    kind: Literal["host_cores", "precision", "smaller_device", "batch", "kv_cache", "slo", "tune", "share", "check"]
    finding: Finding
    candidate: str | None = None
    """Whose measured curve prices it. None for advice that nobody has measured."""
    unit_cost: Range | None = None
    saving: float | None = None
    """As a share of the diagnosed candidate's cost; negative when it costs more."""
    obstacle: Finding | None = None
    """Why it cannot be recommended as it stands."""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    name: str
    colour: int
    """That of the candidate; a `pool_only` pool has its hybrid's."""
    bound: Bound | Literal["pipeline"] | None
    curve: Curve
    facts: Facts
    try_first: Remedy | None
    specification: Specification
    roofline: tuple[RooflinePoint, ...]
    knee: Knee | None
    """None when no request fits on a replica."""
    pipeline: Pipeline
    unit_cost: Range | None
    remedies: tuple[Remedy, ...]
    idle_utilisation: float | None
    """That of its one replica, when the traffic leaves it mostly idle."""
    kv_cache_is_derived: bool
    """The KV cache is what the memory leaves beside the weights: the fleet was sized without that limit."""
    notices: tuple[Finding, ...]

    def phase(self, name: Phase) -> RooflinePoint | None:
        return next((point for point in self.roofline if point.phase == name), None)
