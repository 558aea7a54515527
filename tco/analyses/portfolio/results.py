"""Many models placed together. Money is per month."""

import math
from dataclasses import dataclass
from pathlib import Path

from tco.comparison.results import CandidateResult, Comparison, Range
from tco.curves.model import Device
from tco.finding import Finding


@dataclass(frozen=True, kw_only=True)
class Limits:
    devices: tuple[tuple[str, int], ...] = ()
    """The most of a kind (cpu, gpu, tpu, npu), or of hardware whose name holds these words."""
    power_kw: float | None = None
    budget_per_month: float | None = None
    purchase_budget: float | None = None


@dataclass(frozen=True, kw_only=True)
class Devices:
    hardware: str
    kind: Device | None
    count: int


@dataclass(frozen=True, kw_only=True)
class Machine:
    """A rented instance or an owned server. Candidates with equal machines can draw on the same ones."""

    devices: Devices
    slots: int
    """The replicas that it holds."""
    monthly: float
    """Its rent or, when owned, its hardware lines and idle energy."""
    idle_kw: float
    is_owned: bool
    price: float
    available: int | None
    memory_gb: float | None
    """Of one slot."""

    @property
    def label(self) -> str:
        count = f"{self.devices.count} x " * (self.devices.count > 1)
        return f"{count}{self.devices.hardware}, {'owned' if self.is_owned else 'rented'}"


@dataclass(frozen=True)
class Tenancy:
    """What a quiet model needs of a replica that it shares."""

    memory_gb: float
    busy: float
    """The share of its busy hour for which it holds the device."""
    tolerance: float
    """How busy the device may be, in all, before it is expected to miss its SLO."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    name: str
    source: Path | None
    comparison: Comparison


@dataclass(frozen=True, kw_only=True, eq=False)
class Option:
    """A candidate that passes, with its bill split into slots on a machine and what it pays by itself."""

    model: Model
    result: CandidateResult
    machine: Machine | None = None
    """None for an API, a hybrid, an autoscaled fleet, a job or unnamed hardware, which keep their whole bill."""
    slots: int = 0
    own_monthly: float
    own_kw: float
    own_purchase: float = 0.0
    own_devices: tuple[Devices, ...] = ()
    tenancy: Tenancy | None = None

    @property
    def devices(self) -> tuple[Devices, ...]:
        return (self.machine.devices,) if self.machine else self.own_devices


@dataclass(frozen=True, kw_only=True, eq=False)
class Placement:
    option: Option
    slots: float
    """Its part of its machines' slots in use. A shared replica's are divided equally."""
    machines_monthly: float
    """Its part of their cost, by slots."""
    shared_replica: int | None
    """Numbered from 1."""

    @property
    def monthly(self) -> float:
        return self.machines_monthly + self.option.own_monthly


@dataclass(frozen=True, kw_only=True)
class Holding:
    machine: Machine
    count: int
    slots_used: int


@dataclass(frozen=True, kw_only=True)
class SharedReplica:
    machine: Machine
    models: tuple[str, ...]
    memory_gb: float
    busy: float
    tolerance: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    placements: tuple[Placement, ...]
    holdings: tuple[Holding, ...]
    shared: tuple[SharedReplica, ...]
    devices: tuple[Devices, ...]
    power_kw: float
    purchase: float
    gap: float
    """The cheapest layout costs at most this share less. 0 when this one is proven to be it."""

    @property
    def total(self) -> Range:
        """The ends add what each fleet's own range would add, on the same placement."""
        total = math.fsum(each.monthly for each in self.placements)
        ranges = [bill for each in self.placements if (bill := each.option.result.monthly_total)]
        low, high = (math.fsum(getattr(bill, end) - bill.value for bill in ranges) for end in ("low", "high"))
        return Range(total, max(total + low, 0.0), total + high)


@dataclass(frozen=True, kw_only=True, eq=False)
class Portfolio:
    currency: str
    models: tuple[Model, ...]
    options: tuple[Option, ...]
    limits: Limits
    layout: Layout | None
    """None when nothing keeps within the limits, or no model has a candidate that passes."""
    all_gpu: Layout | None
    """Shared by the same rules, with no limits. A model with no GPU that passes keeps all of its options."""
    all_gpu_apart: float | None
    """The total if each model had its cheapest GPUs to itself, which flatters the saving."""
    apart: float
    """The total if each model had its cheapest candidate to itself."""
    unplaced: tuple[Model, ...]
    """Those with no priced candidate that passes. No total includes them."""
    verdict: Finding
    assumptions: tuple[Finding, ...]
    notices: tuple[Finding, ...]

    @property
    def saving(self) -> float | None:
        return self.all_gpu.total.value - self.layout.total.value if self.layout and self.all_gpu else None
