"""What a reader returns: a point, and what tells its curve from others."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import TypeVar

from tco.curves.model import Device, Point
from tco.errors import InputError, PlacedError
from tco.finding import Finding

Record = TypeVar("Record")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One measured point. Leave out whatever the file does not say.

    Runs join one curve only when their model, server, hardware, device, devices, precision and variant agree, and
    their paths differ in nothing but load, lengths and time.
    """

    point: Point
    load_is_known: bool = True
    """False when the file does not say how the load was applied. `missing_load` then replaces the point's."""
    is_closed_by_default: bool = False
    """The tool runs a closed loop unless it is given a rate."""
    heading: str = ""
    """The lines above the result, nearest first, which may name its load. They are never shown."""
    name: str | None = None
    """A name for the curve, when the reader knows a better one than the folder's."""
    label: str | None = None
    """The user's own tag for the run. Its words count as part of the file's name."""
    model: str | None = None
    server: str | None = None
    hardware: str | None = None
    device: Device | None = None
    devices: int | None = None
    precision: str | None = None
    variant: tuple[str, ...] = ()
    """Other settings that make a different curve, in words fit for its name: `("threads=16", "offline")`."""
    settings: tuple[tuple[str, str], ...] = ()
    """Whatever else it records. One that takes several values at one load splits the curve."""
    host_cores: int | None = None
    max_batch: int | None = None
    kv_cache_tokens: int | None = None
    token_budget: int | None = None
    quality: float | None = None
    idle_w: float | None = None
    source: str | None = None
    measured_on: date | None = None
    caveats: str | None = None
    notices: tuple[Finding, ...] = ()
    """What the reader had to derive, repair or leave out. A curve shows equal notices once."""


class NotAResultError(PlacedError):
    """A tool's file that holds no point, such as a pooled summary. It is skipped, and listed, beside real results."""


class FailedRunError(InputError):
    """A run in which no request succeeded."""

    def __init__(self, where: str) -> None:
        super().__init__(f"{where}: every request failed, so nothing was measured. Check the server and repeat the run")


def read_each(records: Iterable[Record], read_one: Callable[[Record], Run]) -> list[Run]:
    """The runs of one file. One that failed outright, or is no point, is left out with a notice if others remain."""
    runs: list[Run] = []
    left_out: list[InputError] = []
    for record in records:
        try:
            runs.append(read_one(record))
        except (FailedRunError, NotAResultError) as error:
            left_out.append(error)
    if not left_out:
        return runs
    if not runs:
        raise next((error for error in left_out if isinstance(error, FailedRunError)), left_out[0])
    notice = Finding("run_left_out", error=str(left_out[0]), more=len(left_out) - 1)
    return [replace(run, notices=(*run.notices, notice)) for run in runs]
