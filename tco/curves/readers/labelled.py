"""Reports that a tool prints as `label: value` lines, or as a table of two columns, amid other output."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tco.curves.readers.fields import Fields
from tco.curves.readers.source import Source

COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
LONGEST_LINE = 400
_HEADING_LINES = 40


@dataclass
class Report:
    where: str = ""
    values: dict[str, str] = field(default_factory=dict)
    above: deque[str] = field(default_factory=lambda: deque(maxlen=_HEADING_LINES))

    @property
    def fields(self) -> Fields:
        return Fields({key: text for key, text in self.values.items() if text != "None"}, self.where)

    @property
    def heading(self) -> str:
        """The lines above it that hold flags, nearest first."""
        return "\n".join(reversed(self.above))


def reports_in(source: Source, keys: Mapping[str, str]) -> Iterator[Report]:
    """`keys` gives our key for each label, in lower case. A label that comes again starts the next report."""
    labels = "|".join(re.escape(label).replace(r"\ ", r"\s+") for label in sorted(keys, key=len, reverse=True))
    pattern = re.compile(rf"(?:^|[\]|│]) *+({labels})[ \t]*+[:|│][ \t]*+([^\s|│]+)", re.IGNORECASE | re.ASCII)
    report, flags = Report(), Report().above
    for number, line in enumerate(source.whole_lines, start=1):
        line = COLOUR.sub("", line[:LONGEST_LINE]).strip()
        if match := pattern.search(line):
            key = keys[" ".join(match[1].lower().split())]
            if key in report.values:
                yield report
                report = Report()
            report.where = report.where or source.at_line(number)
            report.values[key] = match[2]
            report.above += flags
            flags.clear()
        elif "--" in line and re.search(r"--[a-z]", line):
            flags.append(line)
    if report.values:
        yield report
