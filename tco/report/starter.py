"""A scenario to start from: what the files say is filled in, and what they cannot say is a comment to uncomment."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from tco.comparison.study import Study
from tco.curves.model import Curve
from tco.report.wording import counted
from tco.scenario.candidate import Candidate
from tco.scenario.changes import stated
from tco.scenario.fields import Section
from tco.text import printable

Key = tuple[str, str, str]
"""Its name, an example of its value, and what it means."""

_COMMENT_COLUMN = 46
_TRAFFIC: tuple[Key, ...] = (
    ("requests_per_day", "1_000_000", "your mean volume; or rate_rps"),
    ("trace", '"log.csv"', "or replay your own requests"),
    ("profile", '"chat"', "flat, chat, coding, office, or 24 or 168 multipliers"),
    ("burstiness", '"typical"', "none, typical or heavy"),
)
_LENGTHS: tuple[Key, ...] = (
    ("input_tokens", "1000", "fixed; or your own spread: { mean = 1000, p95 = 3000 }"),
    ("output_tokens", "200", "fixed; or your own spread: { mean = 200, p95 = 450 }"),
)
_SLO: tuple[Key, ...] = (
    ("ttft_ms", "2000", "time to the first token"),
    ("tpot_ms", "100", "time for each further token"),
    ("e2e_ms", "30_000", "a request's whole time"),
    ("attainment", "0.95", "the share of requests that must meet every limit"),
)
_CLIENT: tuple[Key, ...] = (
    ("overhead_ms", "50", "network, retrieval and pre-processing"),
    ("timeout_s", "60", "left out, a client waits for ever"),
    ("retries", "2", ""),
)
_QUALITY: tuple[Key, ...] = (("minimum", "0.75", "or maximum; every candidate then needs a score"),)
_SITE: tuple[Key, ...] = (
    ("electricity_per_kwh", "0.12", "charged on owned servers only"),
    ("pue", "1.4", ""),
)
_CANDIDATE: tuple[Key, ...] = (
    ("rent", "{ hourly = 2.00 }", "for one replica; without a price it is sized but not ranked"),
    ("own", "{ price = 50_000, replicas_per_server = 1, life_years = 5 }", "instead of rent"),
    ("power", '{ idle_w = 300, loaded_w = 900, scope = "wall" }', "for one server"),
    ("quality", "0.78", 'or { file = "results.json" }'),
    ("operations_per_month", "2000", "staff and tools, for the whole fleet"),
    ("fleet", "{ spare = 1 }", "add replicas = N to fix the size"),
)


def starter_scenario(study: Study, folder: Path) -> str:
    """TOML for a file in `folder`. Comparing it gives what comparing the study's files gives."""
    scenario = study.scenario
    top = {key: value for key, value in stated(scenario).items() if key in ("seed", "cautious")}
    lengths = _LENGTHS if study.has_tokens else ()
    slo = _SLO if study.has_tokens else _SLO[2:]
    traffic = _values(scenario.traffic, folder)
    traffic = {key: value for key, value in traffic.items() if study.has_tokens or not key.endswith("_tokens")}
    lines = [
        "# Run this with `tco compare`. Paths are relative to this file.",
        "# A value in a comment is only an example: put in your own, and remove the #.",
        *_keys({"version": 1, "name": scenario.name, "currency": scenario.currency} | top, ()),
        *_table("[traffic]", traffic, (*_TRAFFIC, *lengths)),
        *_table("[slo]", stated(scenario.slo) | {"attainment": scenario.slo.attainment}, slo),
        *_table("[client]", stated(scenario.client), _CLIENT),
        *_table("[quality]", stated(scenario.quality), _QUALITY),
        *_table("[site]", stated(scenario.site), _SITE),
    ]
    for candidate in study.scenario.candidates:
        lines += _candidate(candidate, study.curve_of.get(candidate.name), folder)
    return "\n".join(lines) + "\n"


def _candidate(candidate: Candidate, curve: Curve | None, folder: Path) -> list[str]:
    keys = tuple(
        (key, example, "for one replica" if key == "rent" and candidate.rent else meaning)
        for key, example, meaning in _CANDIDATE
    )
    blank, header, *values = _table("[[candidate]]", _values(candidate, folder), keys)
    if curve is None:
        return [blank, header, *values]
    facts = filter(None, (curve.model, curve.precision, curve.hardware, counted(len(curve.points), "measured point")))
    return [blank, f"# {printable(' '.join(', '.join(facts).split()))}", header, *values]


def _values(section: Section, folder: Path) -> dict[str, Any]:
    values: dict[str, Any] = stated(section)
    if "measurements" in values:
        values["measurements"] = [_seen_from(folder, path) for path in values["measurements"]]
    if "trace" in values:
        values["trace"] = _seen_from(folder, values["trace"])
    if isinstance(values.get("quality"), dict):
        values["quality"]["file"] = _seen_from(folder, values["quality"]["file"])
    return values


def _seen_from(folder: Path, path: str) -> str:
    try:
        return Path(os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder.resolve())).as_posix()
    except ValueError:  # On another Windows drive.
        return Path(path).resolve().as_posix()


def _table(header: str, values: dict[str, Any], keys: tuple[Key, ...]) -> list[str]:
    return ["", header, *_keys(values, keys)]


def _keys(values: dict[str, Any], keys: tuple[Key, ...]) -> Iterator[str]:
    explained = {key for key, _, _ in keys}
    yield from (f"{key} = {_inline(value)}" for key, value in values.items() if key not in explained)
    for key, example, meaning in keys:
        line = f"{key} = {_inline(values[key])}" if key in values else f"# {key} = {example}"
        yield f"{line:<{_COMMENT_COLUMN - 2}}  # {meaning}" if meaning else line


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_inline(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if type(value) is int and value >= 10_000:
        return f"{value:_}"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()
