"""Optional facts about a model and its device, for diagnosis and placement. None of them changes a fleet or a cost."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tco.scenario.fields import Name, NonNegative, Number, Section

Size = Annotated[Number, Field(ge=1e-6, le=1e9)]


class Stages(Section):
    """The mean milliseconds that one request spends in each stage."""

    tokenise: NonNegative | None = None
    transfer: NonNegative | None = None
    queue: NonNegative | None = None
    infer: Size
    post_process: NonNegative | None = None


class Facts(Section):
    parameters_b: Annotated[Size, Field(le=100_000)] | None = None
    active_parameters_b: Annotated[Size, Field(le=100_000)] | None = None
    """Those that one token passes through, in a mixture of experts."""
    weights_gb: Size | None = None
    kv_kb_per_token: Size | None = None
    memory_gb: Size | None = None
    bandwidth_gb_per_s: Size | None = None
    tflops: Size | None = None
    """These three are for one device. FLOP/s are dense, at the model's precision."""
    stages_ms: Stages | None = None
    transfer_mb: Size | None = None
    """What one request moves over the host link, both ways."""
    link_gb_per_s: Size | None = None

    @model_validator(mode="after")
    def _activates_no_more_than_it_has(self) -> Self:
        if self.parameters_b and self.active_parameters_b and self.active_parameters_b > self.parameters_b:
            raise ValueError("active_parameters_b is above parameters_b. Are they swapped?")
        return self


class DeviceSpec(Section):
    """A row of the device table: one chip or socket. FLOP/s are dense, by the bits of the arithmetic."""

    name: Name
    aliases: tuple[Name, ...] = ()
    """It matches a `hardware` that holds every word of its name, or of one alias."""
    kind: Literal["cpu", "gpu", "tpu", "npu"] | None = None
    memory_gb: Size | None = None
    bandwidth_gb_per_s: Size | None = None
    tflops_16: Size | None = None
    tflops_8: Size | None = None
    tops_int8: Size | None = None
    """For a device with units for 8-bit integers but none for FP8. Left out, it is `tflops_8`."""
    tflops_4: Size | None = None
    source: str | None = None


class DeviceTable(Section):
    device_table: Annotated[tuple[DeviceSpec, ...], Field(min_length=1)]
