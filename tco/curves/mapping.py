"""Which of a table's columns holds what: by its own name, as the user states, or as its words suggest."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from tco.curves.columns import COLUMNS, LATENCIES, MAPPABLE, UNKNOWN, Column, column_of
from tco.curves.suggestions import suggested_name, suggestions, time_unit_in
from tco.errors import InputError, PlacedError
from tco.files.headers import UNITS, Header, plain_unit
from tco.files.numbers import parse_typed
from tco.files.table import Table
from tco.text import first_few

Stated = Mapping[str, str | float]
"""By a key of `MAPPABLE`: a header, which may end in a unit in brackets, or a value for every row. "" is not used."""

THROUGHPUTS = (
    *("output_tokens_per_s", "requests_per_s"),
    *("total_tokens_per_s", "output_tokens_per_s_per_device", "output_tokens_per_s_per_user"),
)
LOADS = ("concurrency", "request_rate", "load_pattern", "mean_in_flight")
_SHOWN_TWICE = 420
"""Flags of more characters are not repeated as TOML."""
_WORDS_FOR_VALUES = ("inf", UNKNOWN)


@dataclass(frozen=True)
class Taken:
    """Where one of our columns comes from: a header in some unit, or else one `value`."""

    header: Header | None
    unit: str | None = None
    value: str = ""
    is_suggested: bool = False

    @property
    def text(self) -> str:
        """As the user would state it."""
        if self.header is None:
            return self.value
        return f"{self.header.text} ({self.unit})" if self.unit else self.header.text


Taking = dict[str, Taken]


@dataclass(frozen=True)
class Proposal:
    """A mapping for the user to complete or confirm."""

    origin: str
    headers: tuple[str, ...]
    taken: dict[str, str]
    """By our name, as `Stated` holds it."""
    missing: tuple[tuple[str, ...], ...]
    """One name of each group is needed."""
    unused: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def to_state(self) -> dict[str, str]:
        """What the headers' own names do not say already, with a placeholder for each thing that is missing."""
        needed = {name: text for name, text in self.taken.items() if _own_name(text) != name}
        return needed | {names[0]: "NUMBER" if names[0].endswith("_tokens") else "HEADER" for names in self.missing}


class UnstatedError(PlacedError):
    """Results that can be read once the user states a figure, or what a column holds. The mend is in flags."""

    def __init__(self, where: object, problem: str, mend: str, table: Path | None = None) -> None:
        super().__init__(where, problem, mend)
        self.table = table
        """The file, if the question is about one of its columns."""


class MappingError(InputError):
    """A table looks like results, but a column that it needs is missing or in doubt."""

    def __init__(self, proposal: Proposal, path: Path | None) -> None:
        self.proposal, self.path = proposal, path
        lacking = [" or ".join(name for name in names[:2] if name in COLUMNS) for names in proposal.missing]
        self.problem = f"has no column {', and no '.join(lacking)}." if lacking else proposal.doubts[0]
        to_state, flags = proposal.to_state, as_flags(proposal.to_state)
        own = [
            f"{text[:40]} as {name}" if text != name else name
            for name, text in proposal.taken.items()
            if name not in to_state
        ]
        lines = [" ".join([f"{proposal.origin}: {self.problem}", *map(_capitalised, proposal.doubts[not lacking :])])]
        lines += [f"Taken by their names: {first_few(own, 12)}."] * bool(own)
        lines += [f"Not used: {first_few([text[:40] for text in proposal.unused], 12)}."] * bool(proposal.unused)
        lines += [f"Check the rest{', fill in the capitals' if lacking else ''}, and add these flags:", f"  {flags}"]
        if len(flags) <= _SHOWN_TWICE:
            lines += ["or put this in a tco.toml beside the file:", "  [columns]"]
            lines += [f"  {name} = {_toml(text)}" for name, text in to_state.items()]
        else:
            lines.append("The same pairs can go under [columns] in a tco.toml beside the file.")
        if "input_tokens" in lacking:
            lines.append(f"A length is the mean for a request. input_tokens may be {UNKNOWN}.")
        super().__init__("\n".join(lines))


def as_flags(stated: Mapping[str, str]) -> str:
    return " ".join(f"--column {shlex.quote(f'{name}={text}')}" for name, text in stated.items())


def proposal_of(table: Table, taking: Taking, *doubts: str) -> Proposal:
    return Proposal(
        origin=table.origin,
        headers=tuple(header.text for header in table.headers),
        taken={name: taken.text for name, taken in taking.items()},
        missing=missing_from(taking),
        unused=tuple(header.text for header in unused_headers(table, taking)),
        doubts=(*doubts, *_misspelt(table, taking)),
    )


def taking_of(table: Table, stated: Stated) -> Taking:
    """Suggestions are drawn on only where the names that are certain leave a need unmet."""
    taking = _by_own_names(table)
    given = _as_stated(table, stated, taking)
    used = [taken.header for taken in given.values() if taken.header]
    taking = {name: taken for name, taken in taking.items() if taken.header not in used} | given
    taking = {name: taken for name, taken in taking.items() if taken.text}
    if not missing_from(taking) and not taking.keys().isdisjoint(LATENCIES):
        return taking
    fitting = [header for header in unused_headers(table, taking) if _may_hold(table, header)]
    suggested = suggestions(fitting, {*taking, *given})
    return taking | {name: Taken(header, is_suggested=True) for name, header in suggested.items()}


def missing_from(taking: Taking) -> tuple[tuple[str, ...], ...]:
    has_replies = any("output_tokens" in name or name.startswith(("ttft", "tpot")) for name in taking)
    has_both_throughputs = all(name in taking and not taking[name].is_suggested for name in THROUGHPUTS[:2])
    is_timed = "duration_s" in taking and not taking.keys().isdisjoint(("requests", "requests_sent"))
    needs: list[tuple[str, ...]] = [] if is_timed else [THROUGHPUTS]
    if has_replies or "input_tokens" in taking or "total_tokens_per_s" in taking:
        needs += [("input_tokens", "total_input_tokens"), LOADS]
    if has_replies and not has_both_throughputs:
        needs.append(("output_tokens", "total_output_tokens"))
    if any(f"total_{side}_tokens" in taking and f"{side}_tokens" not in taking for side in ("input", "output")):
        needs.append(("requests", "requests_sent"))
    if "output_tokens_per_s_per_device" in taking and taking.keys().isdisjoint(THROUGHPUTS[:3]):
        needs.append(("devices",))
    return tuple(names for names in needs if taking.keys().isdisjoint(names))


def unused_headers(table: Table, taking: Taking) -> list[Header]:
    used = {taken.header for taken in taking.values()}
    return [header for header in table.headers if header not in used]


def is_column(header: Header) -> bool:
    return column_of(header) is not None


def are_results(headers: tuple[Header, ...], *, by_own_names: bool = False) -> bool:
    """Two of a load, a throughput and a latency, or one of them and a length."""
    names = {column.name for header in headers if (column := column_of(header))}
    names |= set() if by_own_names else {name for header in headers if (name := suggested_name(header))}
    groups = [not names.isdisjoint(group) for group in (LOADS[:2] + LOADS[3:], THROUGHPUTS, LATENCIES)]
    return sum(groups) + any(groups) * (not names.isdisjoint(("input_tokens", "output_tokens"))) >= 2


def header_named(headers: tuple[Header, ...], text: str) -> Taken | None:
    """In any case and spacing. A unit in brackets may follow it."""
    name, bracket, unit = text.strip().removesuffix(")").rpartition("(")
    for wanted, stated_unit in [(text.strip(), None), *[(name.strip(), plain_unit(unit))] * bool(bracket)]:
        alike = [each for each in headers if each.text.casefold().split() == wanted.casefold().split()]
        if alike:
            return Taken(min(alike, key=lambda each: each.text != wanted), stated_unit)
    return None


def unit_of(taken: Taken, column: Column) -> str | None:
    """The stated unit, or else the one that the header gives, where `Table.numbers` would not find it."""
    if taken.unit or taken.header is None or column_of(taken.header) == column:
        return taken.unit
    if column.unit in ("ms", "s"):
        return unit if (unit := time_unit_in(taken.header)) in UNITS[column.unit] else None
    is_percent = "%" in taken.header.text or not {"pct", "percent"}.isdisjoint(taken.header.words)
    return "%" if column.unit == "share" and is_percent else None


def _may_hold(table: Table, header: Header) -> bool:
    """A column of words holds no figure, whatever its header suggests."""
    is_text = MAPPABLE[name].kind == "text" if (name := suggested_name(header)) else False
    return is_text or (name is not None and any(map(parse_typed, table.texts(header).iloc[:200])))


def _by_own_names(table: Table) -> Taking:
    """A column's own name goes before another spelling of it."""
    taking: Taking = {}
    for header in sorted(table.headers, key=lambda header: header.key not in COLUMNS):
        if column := column_of(header):
            rival = taking.setdefault(column.name, Taken(header)).header
            assert rival is not None
            is_as_likely = rival.key not in COLUMNS or rival.key == header.key
            if is_as_likely and not table.texts(rival).equals(table.texts(header)):
                raise InputError(
                    f"{table.origin}: the columns {rival.text!r} and {header.text!r} are the same. Keep one."
                )
    return dict(sorted(taking.items(), key=lambda pair: pair[1].header.index if pair[1].header else 0))


def _as_stated(table: Table, stated: Stated, own: Taking) -> Taking:
    """One mapping may serve several tables: it never replaces a column that has its own name by a value."""
    taking: Taking = {}
    is_for_others = not missing_from(own) and not any(header_named(table.headers, str(x)) for x in stated.values())
    for key, value in stated.items():
        column, unit = _column_named(key)
        text = str(value).strip()
        if taken := header_named(table.headers, text):
            assert taken.header is not None
            taking[column.name] = replace(taken, unit=taken.unit or (None if time_unit_in(taken.header) else unit))
            if taken.unit and taken.unit not in UNITS[column.unit]:
                mend = f"Use a unit such as {column.unit}" if column.unit else "Give it no unit"
                raise InputError(f"{table.origin}: {key}={text}: {column.name} cannot be in {taken.unit}. {mend}.")
        elif text and column.name in own:
            continue
        elif not text or parse_typed(text) or text in _WORDS_FOR_VALUES or column.kind not in ("number", "count"):
            taking[column.name] = Taken(None, unit, text)
        elif not is_for_others:
            headers = first_few([header.text[:40] for header in table.headers], 30)
            raise InputError(f"{table.origin}: {key}={text}: is neither a number nor a header. Use one of: {headers}.")
    return taking


def _column_named(key: str) -> tuple[Column, str | None]:
    """With the unit that the key names, when that is not the column's own: `e2e_mean_s`."""
    header = Header(key, 0)
    if column := MAPPABLE.get(key) or column_of(header):
        return column, None if key == column.name else header.unit(column.unit)
    close = suggested_name(header) or next(iter(get_close_matches(key, MAPPABLE, n=1)), None)
    mend = f"Did you mean {close}?" if close else f"Use one of: {', '.join(MAPPABLE)}."
    raise InputError(f"--column or [columns]: {key} is not a column of the measurement table. {mend}")


def _misspelt(table: Table, taking: Taking) -> list[str]:
    keys = {header.key: header.text for header in unused_headers(table, taking)}
    wanted = [name for names in missing_from(taking) for name in names[:2]]
    close = [keys[key] for name in wanted for key in get_close_matches(name, keys, n=1, cutoff=0.85)]
    return [f"If that is {text!r}, rename it." for text in close[:1]]


def _own_name(text: str) -> str | None:
    column = column_of(Header(text, 0))
    return column.name if column and not text.endswith(")") else None


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _toml(text: str) -> str:
    is_bare = text == "NUMBER" or text.replace(".", "", 1).isdecimal()
    return text if is_bare else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
