"""Fleet size and cost per useful token for AI inference.

The names in `__all__` are the public API, and keep working in later releases. All other modules may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tco.errors import InputError
from tco.version import __version__

if TYPE_CHECKING:
    from tco.api import (
        breakeven,
        compare,
        diagnose,
        export,
        load_scenario,
        reconcile,
        sensitivity,
        simulate,
        sweep,
        table,
    )
    from tco.scenario.model import Scenario

__all__ = [
    "InputError",
    "Scenario",
    "__version__",
    "breakeven",
    "compare",
    "diagnose",
    "export",
    "load_scenario",
    "reconcile",
    "sensitivity",
    "simulate",
    "sweep",
    "table",
]


def __getattr__(name: str) -> Any:
    """The simulator loads on first use, so that `tco --help` starts at once."""
    if name in __all__:
        return getattr(importlib.import_module("tco.api"), name)
    raise AttributeError(f"module 'tco' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
