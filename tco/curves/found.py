"""A run together with where it was found and what was stated about it."""

from dataclasses import dataclass
from pathlib import Path

from tco.curves.model import IDENTITY
from tco.curves.places import Place
from tco.curves.readers.run import Run
from tco.curves.sidecar import Stated


@dataclass(frozen=True, eq=False)
class Found:
    run: Run
    format: str
    path: Path
    place: Place
    stated: Stated

    @property
    def read_identity(self) -> tuple[object, ...]:
        return (*(getattr(self.run, key) for key in IDENTITY), self.run.variant)

    @property
    def stated_identity(self) -> tuple[object, ...]:
        keys = (*IDENTITY, "name", "kv_cache_tokens", "hourly_cost", "quality")
        return tuple(getattr(self.stated.about, key) for key in keys)
