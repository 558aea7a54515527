"""Findings in words.

Each module here holds the wording of one area. A function is named after a finding's code, and takes the finding's
values as its arguments. It is marked `@warning` when docs/warnings.md lists it, and otherwise `@words`.
One that has a `place` parameter is told the `Place` too.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

from tco.finding import Finding

Place = Literal["terminal", "app", "sheet"]
"""Where the reader is, which decides how to mend a thing: with a flag or a key, in a box, or in a cell."""
Wording = TypeVar("Wording", bound=Callable[..., str])
WORDINGS: dict[str, Callable[..., str]] = {}
WARNINGS: set[str] = set()
BOXES = {
    "fleet.autoscale.max": "Most replicas",
    "fleet.replicas": "Replicas",
    "fleet.spare": "Spares",
    "kv_cache_tokens": "KV cache",
    "own.servers_available": "Servers to hand",
    "site.max_kw": "the Power limit",
}


def words(wording: Wording) -> Wording:
    assert wording.__name__ not in WORDINGS, f"{wording.__name__} is worded twice"
    WORDINGS[wording.__name__] = wording
    return wording


def warning(wording: Wording) -> Wording:
    WARNINGS.add(wording.__name__)
    return words(wording)


def sentence(finding: Finding, place: Place = "terminal") -> str:
    if finding.code not in WORDINGS:
        load_wordings()
    wording = WORDINGS[finding.code]
    takes_place = "place" in inspect.signature(wording).parameters
    text = wording(**({"place": place} if takes_place else {}) | finding.values)
    names = f"{', '.join(finding.names)}: " if finding.names else ""
    pool = f"pool {finding.pool}: " if finding.pool else ""
    return names + (pool + text).removeprefix(names)


def setting(key: str, place: Place) -> str:
    """A scenario's key as the reader knows it: in the app, by the name of its box."""
    return BOXES[key] if place == "app" else key


def warning_documents(findings: Iterable[Finding]) -> list[dict[str, str]]:
    """As the JSON has them."""
    return [{"code": finding.code, "message": sentence(finding)} for finding in findings]


def load_wordings() -> None:
    """On first use, since some areas import the simulator, which a command such as `tco catalog` does without."""
    for area in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{area.name}")
