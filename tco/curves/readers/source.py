"""A result file, decoded and parsed once and only when a reader asks."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tco.curves.readers.fields import Fields
from tco.errors import InputError
from tco.files.limits import check_nesting
from tco.files.text import read_start, read_text

_BLANK = re.compile(r"(?:\s++|(?:#|//|```).*+)*+")
"""With the comments and Markdown fences that people put round a result."""
_JSON_START = re.compile(_BLANK.pattern + r'[\s\[]*+\{\s*"')


@dataclass
class Source:
    """`confine_to`, when set, is the folder outside which nothing may be read."""

    path: Path
    confine_to: Path | None = None
    neighbours: list[Path] = field(default_factory=list, compare=False)
    """The other files that its reader has asked for."""
    stated: Mapping[str, str | float] = field(default_factory=dict, compare=False)
    """What `--column` or `[columns]` states, for a result that lacks a figure."""

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def whole_lines(self) -> list[str]:
        """A last line without its newline may stop inside a number, unless that has all its four decimals."""
        return self.lines if re.search(r"(\.\d{4}|[^\d.])$", self.text[-6:]) else self.lines[:-1]

    def at_line(self, number: int) -> str:
        return f"{self.path}, line {number}"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    @property
    def is_json(self) -> bool:
        """Whether it starts as a JSON object or a list of them. It may still be cut short."""
        return _JSON_START.match(self.text) is not None

    def has_keys(self, *keys: str) -> bool:
        """Whether it is JSON with all these keys, at any depth. Nothing is parsed, so a broken file is recognised."""
        return self.is_json and all(re.search(rf'"{re.escape(key)}"\s*:', self.text) for key in keys)

    @cached_property
    def records(self) -> list[Fields]:
        """The objects of a JSON file: one, a list of them, or several in a row as in JSON lines.

        Bare `Infinity` and `NaN` are parsed, and refused only in a field that is used.
        """
        found = [
            (line, index if isinstance(value, list) else None, item)
            for line, value in self._json_values()
            for index, item in enumerate(value if isinstance(value, list) else [value])
        ]
        records = []
        for line, index, item in found:
            where = self.at_line(line) if index is None else f"{self.path}, entry {index + 1}"
            if not isinstance(item, dict):
                raise InputError(f"{where}: this should be a JSON object. Use the file as the tool wrote it")
            records.append(Fields(item, where if len(found) > 1 else str(self.path)))
        return records

    def may_read(self, path: Path) -> bool:
        return self.confine_to is None or path.resolve().is_relative_to(self.confine_to.resolve())

    def neighbour(self, path: Path) -> "Source | None":
        """Another file that belongs to this result, when it exists and may be read."""
        if not (path.is_file() and self.may_read(path)):
            return None
        self.neighbours.append(path)
        return Source(path, self.confine_to, self.neighbours)

    def _json_values(self) -> Iterator[tuple[int, Any]]:
        text, decoder = self.text, json.JSONDecoder()
        check_nesting(text, self.path)
        line, counted, end = 1, 0, 0
        while (start := _after_blank(text, end)) < len(text):
            line, counted = line + text.count("\n", counted, start), start
            try:
                value, end = decoder.raw_decode(text, start)
            except ValueError as error:
                raise InputError(
                    f"{self.at_line(getattr(error, 'lineno', line))}: the JSON is broken or cut short. "
                    "Copy the file again, or repeat the run"
                ) from None
            yield line, value


class Start(Source):
    """Only the start of a file, to tell whether one that is too large to read is a result."""

    @cached_property
    def text(self) -> str:
        return read_start(self.path)


def _after_blank(text: str, position: int) -> int:
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position
