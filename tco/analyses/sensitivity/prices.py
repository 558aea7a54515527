"""Inputs that change only the bill. The simulated fleets are priced again, and nothing is simulated."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tco.analyses.sweep.footprint import unit_cost, without_timeline
from tco.comparison.results import CandidateResult, Comparison
from tco.scenario.changes import value_at
from tco.scenario.model import Scenario

_KINDS: dict[str, tuple[str, float | None]] = {
    "rent.hourly": ("rent an hour", 0.3),
    "rent.reserved_hourly": ("reserved rent an hour", 0.3),
    "rent.extras_per_month": ("extras a month", None),
    "own.price": ("server price", 0.3),
    "own.life_years": ("life, years", 0.4),
    "own.residual": ("resale value", None),
    "own.cost_of_capital": ("cost of capital", 0.5),
    "own.support_per_year": ("support a year", None),
    "own.rack_per_month": ("rack a month", None),
    "own.network_per_month": ("network a month", None),
    "api.input_per_m": ("input price", 0.3),
    "api.cached_input_per_m": ("cached input price", None),
    "api.output_per_m": ("output price", 0.3),
    "software_per_month": ("software a month", 0.3),
    "operations_per_month": ("operations a month", 0.5),
    "site.electricity_per_kwh": ("electricity a kWh", 0.5),
    "site.pue": ("PUE", None),
}
"""A label, and the share by which it is moved each way when no range is given. None: only when one is given."""
PRICE_KEYS = tuple(key if key.startswith("site.") else f"candidate.NAME.{key}" for key in _KINDS)
_WIDEST = 100


@dataclass(frozen=True, kw_only=True)
class Price:
    key: str
    label: str
    now: float
    spread: float | None
    candidate: str | None
    path: tuple[str, ...]
    """Within the candidate or, with none, the scenario."""
    limits: tuple[float, float]
    """What the scenario would accept, within reason."""

    def applied(self, scenario: Scenario, value: float) -> Scenario:
        """Unchecked, and so quick."""
        if self.candidate is None:
            changed: Scenario = _with(scenario, self.path, value)
            return changed
        candidates = (
            _with(each, self.path, value) if each.name == self.candidate else each for each in scenario.candidates
        )
        return scenario.model_copy(update={"candidates": tuple(candidates)})

    def concerns(self, result: CandidateResult) -> bool:
        if self.candidate is None:
            return any(pool.candidate.own and pool.power for pool in result.pools)
        return self.candidate in (result.name, *(pool.name for pool in result.pools))


def prices_of(scenario: Scenario) -> Iterator[Price]:
    """Every price that the scenario's candidates have or could have."""
    for kind, (label, spread) in _KINDS.items():
        path = tuple(kind.split("."))
        for candidate in (None,) if path[0] == "site" else scenario.candidates:
            if candidate and (path[0] in ("rent", "own", "api") and not candidate.stated(path[0])):
                continue
            key = f"candidate.{candidate.name}.{kind}" if candidate else kind
            now = value_at(scenario, key)
            if now is None and path[0] in ("rent", "own", "api"):
                continue
            own = candidate.own if candidate else None
            least = {"own.life_years": 0.25, "site.pue": 1.0, "own.price": own.residual if own else 0.0}.get(kind, 0.0)
            most = {"own.cost_of_capital": 1.0, "own.support_per_year": 1.0, "own.life_years": 30.0}
            most["own.residual"] = (own.price or 0.0) if own else 0.0
            yield Price(
                key=key,
                label=f"{candidate.name}: {label}" if candidate else label,
                now=now or 0.0,
                spread=None if path[0] == "own" and own and own.sunk else spread,
                candidate=candidate.name if candidate else None,
                path=path,
                limits=(min(least, now or 0.0), max(most.get(kind, (now or 0.0) * _WIDEST), now or 0.0)),
            )


class Repricer:
    def __init__(self, comparison: Comparison, results: Sequence[CandidateResult]) -> None:
        self._has_tokens = comparison.has_tokens
        self._options = {result.name: list(map(without_timeline, result.sizing.options)) for result in results}

    def cost(self, result: CandidateResult, scenario: Scenario) -> float:
        """Per useful unit. An overflow hybrid picks its cheapest split again."""
        if result.status != "ok":
            return math.inf
        fleet = result.repriced(scenario)
        return unit_cost(fleet, self._has_tokens)


def _with(section: Any, path: Sequence[str], value: float) -> Any:
    head, *rest = path
    return section.model_copy(update={head: _with(getattr(section, head), rest, value) if rest else value})
