"""A scenario to and from its TOML file."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from tco.errors import InputError
from tco.files.limits import MAX_SCENARIO_BYTES, check_nesting
from tco.files.text import read_text
from tco.scenario.changes import stated, value_at, with_changes
from tco.scenario.fields import CATALOG
from tco.scenario.mistakes import validated
from tco.scenario.model import Scenario
from tco.text import printable

__all__ = [
    "load_scenario",
    "parse_toml",
    "read_toml",
    "scenario_from_dict",
    "scenario_to_toml",
    "value_at",
    "with_changes",
    "with_paths",
]

_PATH_KEYS = ("measurements", "trace", "file")
_QUOTED_PATHS = re.compile(rf'\b(?:{"|".join(_PATH_KEYS)})[ \t]*=[ \t]*(?:"[^"\n]*"|\[(?:"[^"\n]*"|[^\]"=])*+\])')
_BACKSLASH = re.compile(r'\\\\|\\(?!u[0-9a-fA-F]{4}|")')
_PASTED_SPACE = re.compile(r"""("(?:[^"\\\n]++|\\.)*+"?|'[^'\n]*+'?)|[\u00a0\u2009\u200b\u202f\u3000]""")
"""No-break spaces and their like come with text copied from a page. Those in quotes are kept."""
_SYNTAX_MENDS = (
    (r"^```", "Remove the Markdown fence around the scenario."),
    (r"[\u201c\u201d\u2018\u2019]", 'Use straight quotes ("), not curly ones.'),
    (r"\\", "A backslash starts an escape: write /, or put the text in single quotes."),
    (r"=\s*[$€£]?\d[\d.]*,\d", "Write numbers with a decimal point and no thousands comma: 1.86, 2_000_000."),
    (r"=\s*(?:[$€£]\s*\d|\d[\d._]*\s*[a-zA-Z%])", "Give a plain number: the unit is in the key's name."),
    (r"=\s*\.\d", "Write a digit before the decimal point: 0.5."),
    (r"=\s*(?:True|False|TRUE|FALSE|yes|no)\b", "Write true or false, in lower case."),
    (r"=\s*[a-zA-Z./]", "Put text in quotes."),
)


def load_scenario(path: Path) -> Scenario:
    return scenario_from_dict(read_toml(path), origin=str(path), folder=path.parent)


def scenario_from_dict(data: Mapping[str, Any], *, origin: str, folder: Path | None) -> Scenario:
    """`origin` names the source in messages. Paths are taken relative to `folder`."""
    data = _with_paths(dict(data), lambda path: os.path.expanduser(path.replace("\\", "/")))  # noqa: PTH111
    if isinstance(data.get("ranges"), dict):
        data = {**data, "ranges": dict(_dotted(data["ranges"]))}
    return validated(Scenario, data, origin, folder=folder)


def scenario_to_toml(scenario: Scenario, folder: Path | None) -> str:
    """The stated keys only, with paths as a file in `folder` needs them."""
    return tomli_w.dumps(_with_paths(stated(scenario), lambda path: _seen_from(folder, Path(path)).as_posix()))


def with_paths(scenario: Scenario, change: Callable[[Path], Path]) -> Scenario:
    """A copy in which every file or folder that it names has been through `change`."""
    return validated(Scenario, _with_paths(stated(scenario), lambda path: str(change(Path(path)))), scenario.name)


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path, MAX_SCENARIO_BYTES), str(path))


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    r"""TOML, but for Windows paths: TOML would refuse "runs\a.csv", and read a tab into "runs\t4.csv"."""
    check_nesting(text, origin)
    text = _QUOTED_PATHS.sub(lambda paths: _BACKSLASH.sub("/", paths[0]), text)
    text = _PASTED_SPACE.sub(lambda match: match[1] or " ", text)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(printable(_syntax_message(str(error), text, origin))) from None


def _syntax_message(error: str, text: str, origin: str) -> str:
    place = re.search(r" \(at line (\d+), column \d+\)", error)
    if place is None:
        return f"{origin}: is not valid TOML: {error}. Is it cut short, or is a quote or bracket left open?"
    line = text.split("\n")[int(place[1]) - 1].strip()[:200]
    mends = (mend for pattern, mend in _SYNTAX_MENDS if re.search(pattern, line))
    mend = "State each key and table once." if re.search("overwrite|twice|Duplicate", error) else next(mends, None)
    problem = f"{line[:60]!r} is not valid TOML ({error[: place.start()].lower()})"
    return f"{origin}, line {place[1]}: {problem}. {mend or 'Write key = value, and close every quote and bracket.'}"


def _with_paths(value: Any, change: Callable[[str], str], is_path: bool = False, depth: int = 6) -> Any:
    if isinstance(value, dict) and depth:
        return {key: _with_paths(item, change, key in _PATH_KEYS, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_with_paths(item, change, is_path, depth - 1) for item in value]
    return change(value) if is_path and isinstance(value, str) and not value.startswith(CATALOG) else value


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML nests a dotted key that is not in quotes."""
    for key, value in table.items():
        if isinstance(value, dict) and prefix.count(".") < 20:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _seen_from(folder: Path | None, path: Path) -> Path:
    if folder is None:
        return path
    if path.is_relative_to(folder):
        return path.relative_to(folder)
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve()))
    except ValueError:  # On another Windows drive.
        return path.resolve()
