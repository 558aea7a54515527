"""What the user says about a log that the log does not say itself, and the refusal that asks for it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tco.errors import InputError
from tco.files.headers import Header
from tco.files.table import Table
from tco.scenario.traffic import TraceColumns, TraceUnit, Traffic

NO_COLUMN = "none"


class TraceQuestionError(InputError):
    """A log that can be read once the scenario's `key` is set: to one of `choices`, or with `several` to some."""

    def __init__(
        self, problem: str, mend: str = "", key: str = "", choices: Sequence[str | int] = (), several: bool = False
    ) -> None:
        super().__init__(f"{problem} {mend}".rstrip())
        self.problem = problem
        """Without the flags that mend it, for a page that offers the choices itself."""
        self.key, self.choices, self.several = key, tuple(choices), several


@dataclass(frozen=True)
class Mapped(Header):
    """A header whose meaning the user stated."""

    meaning: str = ""


@dataclass(frozen=True)
class LogOptions:
    unit: TraceUnit | None = None
    columns: TraceColumns = field(default_factory=TraceColumns)
    block_tokens: int | None = None
    may_assume: bool = False
    """Whether bare numbers keep the meaning that they have in a version 1 scenario, in place of a question."""

    @staticmethod
    def of(traffic: Traffic) -> "LogOptions":
        return LogOptions(traffic.trace_unit, traffic.trace_columns or TraceColumns(), traffic.trace_block_tokens)

    def states(self, meaning: str | None) -> bool:
        return bool(getattr(self.columns, meaning or "", ()))

    def mapped(self, header: Header) -> Header:
        for meaning, texts in self.columns:
            if header.text.casefold() in (text.strip().casefold() for text in texts):
                return Mapped(header.text, header.index, meaning)
        return header

    def applied_to(self, table: Table) -> Table:
        return replace(table, headers=tuple(map(self.mapped, table.headers)))

    def check_found(self, origin: str, names: Sequence[str]) -> None:
        known = {name.casefold() for name in (*names, NO_COLUMN)}
        for meaning, texts in self.columns:
            for text in texts:
                if text.strip().casefold() not in known:
                    raise ask_column(f"{origin}: has no column {text!r}. It has {quoted(names)}.", meaning, names)


AS_FOUND = LogOptions()


def ask_column(problem: str, meaning: str, choices: Sequence[str], likely: str | None = None) -> TraceQuestionError:
    several = meaning == "requests"
    flag = shlex.quote(f"{meaning}={likely}") if likely else f"{meaning}=HEADER"
    again = ", once for each column to add up" if several else ""
    mend = f"Name the right one with --trace-column {flag}{again}, or as traffic.trace_columns.{meaning} in a scenario."
    return TraceQuestionError(problem, mend, f"traffic.trace_columns.{meaning}", choices, several)


def quoted(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return ", ".join(repr(name[:120]) for name in names[:12]) + more
