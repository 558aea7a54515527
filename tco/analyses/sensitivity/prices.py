"""Inputs that change only the bill. The simulated fleets are priced again, and nothing is simulated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tco.comparison.results import CandidateResult, Comparison
from tco.scenario.changes import value_at
from tco.scenario.model import Scenario

_KINDS: dict[str, float | None] = {
    "rent.hourly": 0.3,
    "rent.reserved_hourly": 0.3,
    "rent.extras_per_month": None,
    "own.price": 0.3,
    "own.life_years": 0.4,
    "own.residual": None,
    "own.cost_of_capital": 0.5,
    "own.support_per_year": None,
    "own.rack_per_month": None,
    "own.network_per_month": None,
    "api.input_per_m": 0.3,
    "api.cached_input_per_m": None,
    "api.cache_write_per_m": None,
    "api.cached_share": None,
    "api.output_per_m": 0.3,
    "software_per_month": 0.3,
    "operations_per_month": 0.5,
    "site.electricity_per_kwh": 0.5,
    "site.pue": None,
}
"""The share by which each is moved each way when no range is given. None: only when one is given."""
PRICE_KEYS = tuple(key if key.startswith("site.") else f"candidate.NAME.{key}" for key in _KINDS)
_WIDEST = 100


@dataclass(frozen=True, kw_only=True)
class Price:
    key: str
    now: float
    spread: float | None
    owner: str | None
    """The candidate whose price it is."""
    path: tuple[str, ...]
    """Within the candidate or, with none, the scenario."""
    limits: tuple[float, float]
    """What the scenario would accept, within reason."""

    def applied(self, scenario: Scenario, value: float) -> Scenario:
        """Unchecked, and so quick."""
        if self.owner is None:
            changed: Scenario = _with(scenario, self.path, value)
            return changed
        candidates = (
            _with(each, self.path, value) if each.name == self.owner else each for each in scenario.candidates
        )
        return scenario.model_copy(update={"candidates": tuple(candidates)})

    def concerns(self, result: CandidateResult) -> bool:
        if self.owner is None:
            return any(pool.candidate.own and pool.power for pool in result.pools)
        return self.owner in (result.name, *(pool.name for pool in result.pools))


def prices_of(comparison: Comparison) -> Iterator[Price]:
    """Every price that the scenario's candidates have or could have."""
    scenario, pools = comparison.scenario, {pool.name: pool for each in comparison.candidates for pool in each.pools}
    for kind, spread in _KINDS.items():
        path = tuple(kind.split("."))
        for candidate in (None,) if path[0] == "site" else scenario.candidates:
            if candidate and (path[0] in ("rent", "own", "api") and not candidate.stated(path[0])):
                continue
            key = f"candidate.{candidate.name}.{kind}" if candidate else kind
            now = value_at(scenario, key)
            if kind == "api.cached_share" and candidate and candidate.name in pools:
                now = pools[candidate.name].api_cached_share
            if now is None and path[0] in ("rent", "own", "api"):
                continue
            own = candidate.own if candidate else None
            least = {"own.life_years": 0.25, "site.pue": 1.0, "own.price": own.residual if own else 0.0}.get(kind, 0.0)
            most = {
                "own.cost_of_capital": 1.0,
                "own.support_per_year": 1.0,
                "own.life_years": 30.0,
                "api.cached_share": 1.0,
            }
            most["own.residual"] = (own.price or 0.0) if own else 0.0
            yield Price(
                key=key,
                now=now or 0.0,
                spread=None if path[0] == "own" and own and own.sunk else spread,
                owner=candidate.name if candidate else None,
                path=path,
                limits=(min(least, now or 0.0), max(most.get(kind, (now or 0.0) * _WIDEST), now or 0.0)),
            )


def _with(section: Any, path: Sequence[str], value: float) -> Any:
    head, *rest = path
    return section.model_copy(update={head: _with(getattr(section, head), rest, value) if rest else value})
