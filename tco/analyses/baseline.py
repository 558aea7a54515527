"""What changed since an earlier `tco compare --json`: the winner, each candidate's figures, and the inputs."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from tco.comparison.results import CandidateResult, Comparison
from tco.errors import InputError
from tco.files.limits import check_nesting
from tco.files.text import read_text
from tco.scenario.changes import stated
from tco.version import __version__

_MEND = "Give a file written by `tco compare --json`."
_PATH_KEYS = ("measurements", "trace", "file")
"""A path depends on the folder in which the command ran, so files are told apart by their content."""


class _Bill(BaseModel):
    total: FiniteFloat | None


class _Cost(BaseModel):
    value: FiniteFloat


class _Candidate(BaseModel):
    name: str
    status: str
    replicas: int | None = None
    monthly_cost: _Bill | None
    cost_per_m_useful_tokens: _Cost | None = None
    cost_per_1k_useful_requests: FiniteFloat | None = None


class _File(BaseModel):
    path: str
    sha256: str


class _Ranking(BaseModel):
    winner: str | None


class Baseline(BaseModel):
    """The part of a comparison's JSON that is compared."""

    layout: Literal[1] = Field(alias="schema")
    recommended: str | None
    candidates: list[_Candidate]
    rankings: list[_Ranking] | None = None
    version: str | None = None
    method: str | None = None
    currency: str | None = None
    scenario: dict[str, Any] | None = None
    inputs: list[_File] | None = None


@dataclass(frozen=True)
class Figures:
    status: str
    replicas: int | None
    monthly_cost: float | None
    unit_cost: float | None


@dataclass(frozen=True)
class CandidateChange:
    name: str
    before: Figures | None
    after: Figures | None
    """None for a candidate that is new, or gone."""
    monthly_cost_change: float | None = None
    unit_cost_change: float | None = None
    """Each as a share of the earlier cost. None when either is missing, or the currencies differ."""


@dataclass(frozen=True)
class InputChange:
    key: str
    before: Any
    after: Any
    """None where it was not stated."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    recommended_before: str | None
    recommended: str | None
    winners_before: tuple[str, ...]
    winners: tuple[str, ...]
    """One for each model, where different models are ranked apart and nothing is recommended."""
    candidates: tuple[CandidateChange, ...]
    inputs: tuple[InputChange, ...]
    """Scenario keys, files by their SHA-256, and the version and method of the run."""

    @property
    def winner_changed(self) -> bool:
        return self.recommended != self.recommended_before or set(self.winners) != set(self.winners_before)

    @property
    def any_changed(self) -> bool:
        return self.winner_changed or bool(self.inputs) or any(each.before != each.after for each in self.candidates)


def read_baseline(path: Path) -> Baseline:
    text = read_text(path)
    check_nesting(text, path)
    try:
        return Baseline.model_validate(json.loads(text))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        fault = f"{place}: {first['msg'].lower()}" if place else "it is not a JSON object"
        raise InputError(f"{path}: is not a comparison ({fault}). {_MEND}") from None
    except ValueError as error:
        raise InputError(f"{path}: is not JSON ({error}). {_MEND}") from None


def changes_since(baseline: Baseline, comparison: Comparison) -> Changes:
    before = {each.name: _earlier(each, comparison.has_tokens) for each in baseline.candidates}
    after = {each.name: _present(each) for each in comparison.ranked}
    same_money = baseline.currency in (None, comparison.scenario.currency)
    candidates = tuple(_change(name, before.get(name), after.get(name), same_money) for name in after | before)
    winners = [ranking.winner for ranking in comparison.rankings]
    if baseline.rankings is None:
        winners_before, winners = [baseline.recommended], [comparison.recommended]
    else:
        winners_before = [ranking.winner for ranking in baseline.rankings]
    return Changes(
        recommended_before=baseline.recommended,
        recommended=comparison.recommended,
        winners_before=tuple(filter(None, winners_before)),
        winners=tuple(filter(None, winners)),
        candidates=candidates,
        inputs=(*_keys(baseline, comparison), *_files(baseline, comparison), *_run(baseline, comparison)),
    )


def _earlier(old: _Candidate, has_tokens: bool) -> Figures:
    per_m_tokens = old.cost_per_m_useful_tokens.value if old.cost_per_m_useful_tokens else None
    unit_cost = per_m_tokens if has_tokens else old.cost_per_1k_useful_requests
    return Figures(old.status, old.replicas, old.monthly_cost.total if old.monthly_cost else None, unit_cost)


def _present(result: CandidateResult) -> Figures:
    bill, cost = result.bill, result.unit_cost
    return Figures(result.status, result.replicas, bill.total if bill else None, cost.value if cost else None)


def _change(name: str, before: Figures | None, after: Figures | None, same_money: bool) -> CandidateChange:
    if not (same_money and before and after):
        return CandidateChange(name, before, after)
    costs = ((before.monthly_cost, after.monthly_cost), (before.unit_cost, after.unit_cost))
    return CandidateChange(
        name, before, after, *(new / old - 1 if old and new is not None else None for old, new in costs)
    )


def _keys(baseline: Baseline, comparison: Comparison) -> Iterator[InputChange]:
    """Of the candidates that are in both. One that came or went is listed by itself."""
    if baseline.scenario is None:
        return
    old, new = _by_name(baseline.scenario), _by_name(stated(comparison.scenario))
    shared = old["candidate"].keys() & new["candidate"].keys()
    for scenario in (old, new):
        scenario["candidate"] = {name: keys for name, keys in scenario["candidate"].items() if name in shared}
    yield from _differences(old, new, ())


def _by_name(scenario: Mapping[str, Any]) -> dict[str, Any]:
    candidates = scenario.get("candidate")
    tables = [each for each in candidates if isinstance(each, dict)] if isinstance(candidates, list) else []
    return {**scenario, "candidate": {str(each.get("name")): each for each in tables}}


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[InputChange]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new | old:
            if path == ("candidate",) or key not in _PATH_KEYS:
                yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield InputChange(".".join(path), old, new)


def _files(baseline: Baseline, comparison: Comparison) -> Iterator[InputChange]:
    """The scenario's own file is left out, because its keys are compared one by one."""
    if baseline.inputs is None:
        return
    old = {each.sha256: Path(each.path) for each in baseline.inputs}
    new = {each.sha256: each.path for each in comparison.inputs}
    gone, came = (
        {path.name: digest for digest, path in one.items() if digest not in other and path.suffix.lower() != ".toml"}
        for one, other in ((old, new), (new, old))
    )
    for name in came | gone:
        yield InputChange(f"file {name}", gone.get(name), came.get(name))


def _run(baseline: Baseline, comparison: Comparison) -> Iterator[InputChange]:
    if baseline.version not in (None, __version__):
        yield InputChange("tco version", baseline.version, __version__)
    if baseline.method not in (None, comparison.method):
        yield InputChange("method", baseline.method, comparison.method)
