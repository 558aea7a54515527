"""Read and change a scenario by dotted keys, such as `slo.ttft_ms` or `candidate.llama-3.1.rent.hourly`."""

import tomllib
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from tco.errors import InputError
from tco.scenario.candidate import Candidate
from tco.scenario.mistakes import keys_of, nearest, section_at, validated
from tco.scenario.model import Scenario
from tco.scenario.targets import DEFAULT_SLO
from tco.scenario.traffic import TRACE_READING_KEYS
from tco.scenario.workload import WORKLOAD_KEYS, WorkloadSection

Steps = list[str | int]
_VOLUMES = ("requests_per_day", "rate_rps", "trace")


def stated(value: Any) -> Any:
    """A section as plain tables and lists that hold only what the user stated, keys that it should not have too."""
    if isinstance(value, BaseModel):
        keys = {name: key for key, name in keys_of(type(value)).items()}
        held = vars(value) | (value.model_extra or {})
        return stated({keys.get(name, name): item for name, item in held.items() if name in value.model_fields_set})
    if isinstance(value, np.generic | np.ndarray | range):
        return stated(np.asarray(value).tolist())
    if isinstance(value, Mapping):
        return {key: stated(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [stated(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
    return str(value) if isinstance(value, Path | date) else value


def revalidated(scenario: Scenario) -> Scenario:
    """`model_copy` and `model_construct` check neither keys nor values."""
    return validated(Scenario, stated(scenario), "the scenario")


def with_changes(scenario: Scenario, changes: Mapping[str, Any], origin: str = "the changed scenario") -> Scenario:
    """A checked copy with each key set, or removed where its value is None. List items are numbered from 0."""
    data = stated(scenario)
    removed = []
    for key, value in changes.items():
        if not isinstance(key, str):
            raise InputError(f"{origin}: {key!r} is not a key. Write it as text, such as 'slo.ttft_ms'.")
        steps = _steps(scenario, key)
        in_a_workload = steps[0] == "workload" and len(steps) > 2
        place = int(steps[1]) if in_a_workload else 0
        tables, within = (data["workload"][place], steps[2:]) if in_a_workload else (data, steps)
        if within[0] == "slo" and len(within) > 1:
            tables.setdefault("slo", stated(DEFAULT_SLO))
        if value is None and isinstance(steps[-1], int):
            removed.append((steps, key))  # Last, so that the other keys' positions hold.
            continue
        if value is not None and within[:1] == ["traffic"] and len(within) == 2 and within[1] in _VOLUMES:
            is_same_log = within[1] == "trace" and Path(str(value)) == scenario.every_workload[place].traffic.trace
            of_the_old_log = () if is_same_log else TRACE_READING_KEYS
            for other in (*_VOLUMES, *of_the_old_log, *(() if within[1] == "trace" else ("trace_scale",))):
                tables.get("traffic", {}).pop(other, None)
        _put(data, steps, stated(value), key)
    for steps, key in sorted(removed, key=lambda pair: (len(pair[0]), pair[0][-1]), reverse=True):
        _put(data, steps, None, key)
    return validated(Scenario, data, origin)


def with_settings(scenario: Scenario, settings: Sequence[str]) -> Scenario:
    """Each is `KEY=VALUE`, as `--set` takes it. They are checked together, since one may need another."""
    changes = {}
    for setting in settings:
        head = f"candidate.{candidate_in(scenario, setting) or ''}"  # A name may itself hold "=".
        at = setting.find("=", len(head) if setting.startswith(head) else 0)
        if at < 1:
            raise InputError(f"--set {setting}: should be KEY=VALUE, such as slo.ttft_ms=800.")
        changes[setting[:at].strip()] = _setting_value(setting[at + 1 :].strip())
    try:
        return with_changes(scenario, changes, origin="--set") if changes else scenario
    except InputError as error:
        raise InputError(f"--set {str(error).removeprefix('--set').lstrip(': ')}") from None


def _setting_value(text: str) -> Any:
    """A TOML value, or else text, which needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text or None


def value_at(scenario: Scenario, dotted_key: str) -> Any:
    """The stated value or the default. None when the key is valid but has neither."""
    value: Any = scenario
    for step in _steps(scenario, dotted_key):
        if isinstance(value, BaseModel):
            value = getattr(value, keys_of(type(value)).get(str(step), ""), None)
        elif isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, tuple) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        elif not (step == "mean" and isinstance(value, float)):  # A fixed length is its own mean.
            return None
    return value


def candidate_in(scenario: Scenario, dotted_key: str) -> str | None:
    """The one whose key it is. With candidates `gpu` and `gpu.rent`, `gpu.rent.hourly` is a key of the first."""
    return _owner(dotted_key, "candidate", scenario.candidates)


def workload_in(scenario: Scenario, dotted_key: str) -> str | None:
    return _owner(dotted_key, "workload", scenario.workloads)


def _owner(dotted_key: str, kind: str, tables: Sequence[Candidate | WorkloadSection]) -> str | None:
    head, _, rest = dotted_key.partition(".")
    matches = [each for each in tables if head.removesuffix("s") == kind and f"{rest}.".startswith(f"{each.name}.")]
    keyed = [each for each in matches if rest[len(each.name) + 1 :].partition(".")[0] in keys_of(type(each))]
    return max((each.name for each in keyed or matches), key=len, default=None)


def _steps(scenario: Scenario, key: str) -> Steps:
    head, _, rest = key.partition(".")
    if head == "ranges" and rest:
        return [head, rest]
    if head in WORKLOAD_KEYS and (workloads := scenario.workloads):
        if len(workloads) > 1:
            raise InputError(f"{key}: there are several workloads. Name one, as in workload.{workloads[0].name}.{key}.")
        return ["workload", 0, *_checked(WorkloadSection, key.split("."), key)]
    kind = head.removesuffix("s")
    if kind not in ("candidate", "workload"):
        return _checked(Scenario, key.split("."), key)
    if not rest:
        return [kind]
    tables = scenario.candidates if kind == "candidate" else scenario.workloads
    names = [each.name for each in tables]
    if (name := _owner(key, kind, tables)) is None:
        known = f"The {kind}s are: {', '.join(names)}." if names else "The scenario has no [[workload]]."
        raise InputError(f"{key}: names no {kind}. {known}")
    return [kind, names.index(name), *_checked(type(tables[0]), rest[len(name) :].split(".")[1:], key)]


def _checked(model: type[BaseModel], parts: list[str], key: str) -> Steps:
    section: type[BaseModel] | None = model
    for part in parts:
        if part.isdecimal():
            continue
        if section is None:
            raise InputError(f"{key}: is not a known key. Nothing comes after the key before {part}: remove the rest.")
        if part not in keys_of(section) and section.model_config.get("extra") != "allow":
            raise InputError(f"{key}: {part} is not a known key. {nearest(part, keys_of(section))}")
        section = section_at(section, part)
    return [int(part) if part.isdecimal() else part for part in parts]


def _put(holder: Any, steps: Steps, value: Any, key: str) -> None:
    step, *rest = steps
    if isinstance(step, int):
        if not isinstance(holder, list) or step >= len(holder):
            raise InputError(f"{key}: there is no item {step}. Items are numbered from 0.")
    elif not isinstance(holder, dict):
        raise InputError(f"{key}: {step} is not part of the present value, {holder!r}. Replace that as a whole.")
    elif step not in holder:
        if value is None:
            return
        holder[step] = {}
    if rest:
        if step in ("input_tokens", "output_tokens") and isinstance(holder[step], int | float):
            holder[step] = {"mean": holder[step]}
        _put(holder[step], rest, value, key)
    elif value is None:
        del holder[step]
    else:
        holder[step] = value
