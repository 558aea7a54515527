"""What the user asks of a measurement."""

from dataclasses import dataclass, field
from pathlib import Path

from tco.curves.model import Device, PowerScope
from tco.measure.prompts import Mix


@dataclass(frozen=True, kw_only=True)
class Settings:
    out: Path
    model: str | None = None
    hardware: str | None = None
    device: Device | None = None
    devices: int | None = None
    precision: str | None = None
    """These three go before what the server says of itself."""
    embeddings: bool = False
    mixes: tuple[Mix, ...] = ()
    """Left out, they are chosen to suit the server's speed and context."""
    prompts: Path | None = None
    budget_s: float = 900.0
    repeats: int = 2
    max_concurrency: int = 1024
    timeout_s: float = 300.0
    power_command: str | None = field(default=None, repr=False)
    power_scope: PowerScope | None = None
