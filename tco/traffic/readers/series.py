"""One monitored figure over time: what it is, and its unit.

Both come from the user, the cells, a query or a unit in the header. A legend's words never rule a series out.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from tco.arrays import Floats
from tco.curves.columns import LATENCIES, column_of
from tco.files.headers import ANY_UNIT, UNITS, Header
from tco.files.numbers import BLANKS, parse_typed
from tco.files.table import Table
from tco.scenario.traffic import TraceUnit
from tco.traffic.readers.columns import INPUT, OUTPUT, role_of
from tco.traffic.readers.options import Mapped, TraceQuestionError
from tco.traffic.readers.promql import query_of
from tco.traffic.readers.times import refuse_first

_NO_SAMPLE = dict.fromkeys(("nan", "undefined"), math.nan)
_STATED_UNITS_S = {"per_s": 1.0, "per_min": 60.0, "per_hour": 3600.0, "per_day": 86_400.0}
_REQUESTS = "req|reqs|requests?|quer(?:y|ies)|calls|hits|arrivals|invocations|inferences?"
_TOKENS = "toks?|tokens?"
_RATE_WORDS = {"rps": "/s", "qps": "/s", "reqps": "/s", "rpm": "/min", "qpm": "/min", "rph": "/h", "qph": "/h"}
_NOT_A_COUNT = "tokens?|sum|bucket|bytes|running|waiting|queued?|inflight|flight|cache|concurrent|active"
_FAILURES = "errors?|failed|failures?"
_MAY_BE_ANOTHER_FIGURE = re.compile(
    r"tok|watt|power|latenc|duration|ttft|tpot|byte|bit|cpu_|memory|util|temp|running|waiting|queue|concurren|flight"
    rf"|preempt|cost|price|percent|(?<![a-z])(?:p\d\d|k?w|ms|[kmg]b|{_FAILURES})(?![a-z])"
)
_LATENCY_METRICS = {"ttft": "first_token", "tpot": "per_output_token", "e2e": "e2e_request_latency"}
_IS_SCALED = re.compile(
    r"(?i)[*/\u00d7] ?[0-9][0-9.]*(?![\w.-])|\bx ?10+\b|(?:p[smh]|/s) x ?\d|\(k\)|thousands|millions|cumulative"
    r"|per[ _]\d"
)
_FEWEST_TO_GROW = 10


def has_word(name: str, words: str) -> bool:
    return bool(re.search(f"(?<![a-z])(?:{words})(?![a-z])", name))


def names_requests(header: Header) -> bool:
    return has_word(header.key, f"{_REQUESTS}|count|value") and not has_word(header.key, _NOT_A_COUNT + "|id|index")


def may_be_another_figure(header: Header) -> bool:
    name = Header(header.text.partition("{")[0], 0)
    return bool(_MAY_BE_ANOTHER_FIGURE.search(f"{name.key} {name.bracketed_unit}"))


def may_be_requests(header: Header) -> bool:
    """By a word for them, or by a rate's unit."""
    return names_requests(header) or (bool(_header_unit(header)) and not may_be_another_figure(header))


def figure_named(header: Header) -> str | None:
    """What a header alone shows its column to be: a key of `TraceColumns`, or a latency's column name."""
    if isinstance(header, Mapped):
        return header.meaning
    if query := query_of(header.text):
        first, *others = map(_counted, query.metrics)
        if quantile := re.match(r"histogram_quantile\( *0?\.(\d\d?) *,[^*/]*$", header.text):
            names = (name for name, metric in _LATENCY_METRICS.items() if metric in query.metrics[0])
            return next((key for name in names if (key := f"{name}_p{quantile[1]:0<2}_ms") in LATENCIES), None)
        if not query.is_ratio:
            return first
        if first == "cached_token_rate":
            return "cached_prompt_share"
        return (
            first.replace("_token_rate", "_tokens") if first and "token" in first and others == ["requests"] else None
        )
    if _header_unit(header):
        name = f"{header.key} {header.bracketed_unit}"
        if has_word(name, _TOKENS):
            return _token_rate(header.key)
        is_said = re.search(f"(?<![a-z])(?:{_REQUESTS}|r|ops|rate|throughput)(?:_per_|_s | /|/)", name)
        return "requests" if is_said or has_word(name, "|".join(_RATE_WORDS)) else None
    if has_word(header.key, "mean|avg|average") and has_word(header.key, f"{_TOKENS}|length|len"):
        return (_token_rate(header.key) or "").replace("_token_rate", "_tokens") or None
    if re.fullmatch("(?:n|num|ready)?replicas", header.letters):
        return "replicas"
    column = column_of(header)
    is_clear = column and (column.name == "cached_prompt_share" or (column.name in LATENCIES and header.unit("ms")))
    return column.name if column and is_clear else None


def _counted(metric: str) -> str | None:
    """A histogram of requests' latencies or lengths counts the requests too."""
    name = Header(metric, 0).key
    if name.endswith("_count") and has_word(name, f"{_REQUESTS}|first_token") and "routing" not in name:
        return "requests"
    if name.endswith("prefix_cache_hits_total"):
        return "cached_token_rate"
    if has_word(name, _TOKENS) and name.endswith(("_total", "_sum")):
        return _token_rate(name)
    if "replicas" in name:
        return "replicas"
    return "requests" if has_word(name, _REQUESTS) and not has_word(name, f"{_NOT_A_COUNT}|{_FAILURES}") else None


def _token_rate(name: str) -> str | None:
    sides = {"cached": "cached", "input": INPUT, "output": OUTPUT}
    return next((f"{side}_token_rate" for side, words in sides.items() if has_word(name, words)), None)


def _header_unit(header: Header) -> str | None:
    """Such as `/min`, from `req_per_min`, `Requests (per minute)` or `chat (req/min)`."""
    if header.bracketed_unit in UNITS["per_s"]:
        return header.bracketed_unit
    if stated := re.findall("(?<![a-z])(?:per_([a-z]+)|(?:reqs?|requests|tok|tokens)_(?:s|sec)$)", header.key):
        is_one = len(stated) == 1  # `req_per_s_per_gpu` is not the whole.
        return unit if is_one and (unit := f"/{stated[0] or 's'}") in UNITS["per_s"] else None
    return next((_RATE_WORDS[word] for word in header.words if word in _RATE_WORDS), None)


@dataclass(frozen=True, eq=False)
class Series:
    """The rows of `table` are in order of time, one for each of `seconds`."""

    table: Table
    header: Header
    seconds: Floats

    @property
    def name(self) -> str:
        return self.header.text

    @cached_property
    def cell_unit(self) -> str | None:
        """Empty for bare numbers, and None for a column that holds no numbers."""
        cells = self.table.texts(self.header)
        stated = cells[~cells.str.lower().isin([*BLANKS, *_NO_SAMPLE])]
        typed = [parse_typed(cell) for cell in stated.iloc[:: len(stated) // 20 + 1]]
        units = [each.unit for each in typed if each and (not each.unit or each.unit in ANY_UNIT)]
        if 2 * len(units) <= len(typed):
            return None
        return next((unit for unit in units if unit not in UNITS["short"]), "")

    @cached_property
    def figure(self) -> str | None:
        named, unit = figure_named(self.header), self.cell_unit
        if isinstance(self.header, Mapped) or not unit or (named and query_of(self.name)):
            return named if unit is not None or isinstance(self.header, Mapped) else None
        if unit in UNITS["per_s"]:
            is_tokens = has_word(unit.removeprefix("k"), f"{_TOKENS}|t|tps") or has_word(self.header.key, "tokens")
            return _token_rate(self.header.key) if is_tokens and not has_word(unit, "k?reqs?") else "requests"
        column = column_of(self.header)
        return column.name if column and column.name in (*LATENCIES, "cached_prompt_share") else None

    @property
    def has_rates_in_cells(self) -> bool:
        return self.cell_unit in UNITS["per_s"]

    @property
    def is_bare(self) -> bool:
        """Whether it holds numbers, and nothing says of what."""
        if query := query_of(self.name):
            is_told = query.is_ratio or has_word(query.metrics[0], f"{_NOT_A_COUNT}|{_FAILURES}|seconds")
        elif _header_unit(self.header):
            is_told = may_be_another_figure(self.header)
        else:
            is_told = any(map(self.header.unit, ("ms", "w", "tokens/s"))) or self.header.key.endswith("pct")
            is_told &= not _IS_SCALED.search(self.name)
        is_told |= role_of(self.header) not in (None, "requests")
        return self.figure is None and self.cell_unit == "" and not is_told

    @cached_property
    def values(self) -> Floats:
        """As they are written, with `3 K` as 3,000."""
        unit = self.cell_unit if self.has_rates_in_cells else None
        plain = unit.removeprefix("k") if unit else ""
        values = self.table.numbers(self.header, "per_s" if unit else "short", words=_NO_SAMPLE, header_unit=plain)
        refuse_first(self.table, self.header, values < 0, "is negative. Give the rate, or leave the cell empty.")
        return values / UNITS["per_s"][plain] if unit else values

    @cached_property
    def _changes(self) -> Floats:
        return np.diff(self.values[~np.isnan(self.values)])

    @cached_property
    def only_grows(self) -> bool:
        """But for a few restarts."""
        rises, falls = (self._changes > 0).sum(), (self._changes < 0).sum()
        return bool(rises > 3 * falls and falls <= max(len(self._changes) / 10, 1))

    @cached_property
    def own_unit(self) -> float | TraceUnit | None:
        """The seconds that a value counts over, or "counter". None when nothing says, or two things disagree."""
        query, unit = query_of(self.name), _header_unit(self.header)
        in_cells = 1 / UNITS["per_s"][self.cell_unit.removeprefix("k")] if self.cell_unit in UNITS["per_s"] else None
        if query and query.is_counter and self.only_grows:
            return None if in_cells else "counter"
        if query and "(" in self.name:
            is_agreed = query.counted_over_s and math.isclose(in_cells or query.counted_over_s, query.counted_over_s)
            return query.counted_over_s if is_agreed else None
        if _IS_SCALED.search(self.name.partition("{")[0]):
            return None
        if in_cells:
            is_like_a_counter = (
                self.only_grows and (np.diff(self.values) > 0).mean() > 0.5
                if len(self.seconds) >= _FEWEST_TO_GROW
                else False
            )
            return None if is_like_a_counter and not unit else in_cells
        return 1 / UNITS["per_s"][unit] if unit else None

    @property
    def assumed_unit(self) -> TraceUnit | None:
        """What version 1 of the scenario makes of numbers with no unit. None where anything speaks against that."""
        key, query = self.header.key, query_of(self.name)
        may_be_a_total = (self._changes > 0).sum() > 3 * (self._changes < 0).sum()
        if may_be_a_total or self.has_rates_in_cells or _IS_SCALED.search(self.name.partition("{")[0]):
            return None
        if query and "(" in self.name:
            return "per_s" if query.is_a_sum_of_rates else None
        if may_be_another_figure(self.header) or has_word(key, "per|hourly|daily|minutes?|hours?|days?"):
            return None
        is_count = has_word(key, f"{_REQUESTS}|count") and not has_word(key, "rate|throughput")
        return "per_step" if is_count and not (self.values % 1 > 0).any() else "per_s"

    @property
    def is_an_idle_counter(self) -> bool:
        query = query_of(self.name)
        return bool(query and query.is_counter and not (self._changes > 0).any())

    def per_s(self, unit: float | TraceUnit, step_s: float) -> Floats:
        """A counter gives the rate from each sample to the next. Where it falls, the rate before is carried on."""
        if unit != "counter":
            return self.values / (_STATED_UNITS_S.get(unit, step_s) if isinstance(unit, str) else unit)
        known = np.flatnonzero(~np.isnan(self.values))
        growth = pd.Series(np.diff(self.values[known]) / np.diff(self.seconds[known]))
        rates = np.full(len(self.values), np.nan)
        rates[known[:-1]] = growth.mask(growth < 0).ffill().bfill()
        return pd.Series(rates).ffill(limit_area="inside").to_numpy()


def ask_unit(series: list[Series], step_s: float, names: str) -> TraceQuestionError:
    if all(each.only_grows for each in series):
        doubt = "only grows, so it could be a running total (counter) or a rising rate"
    elif any(("(" in each.name and query_of(each.name)) or _IS_SCALED.search(each.name) for each in series):
        doubt = "holds arithmetic, or a query that its cells contradict, so its unit is unclear"
    else:
        doubt = "names no unit, and the volume depends on it"
    return TraceQuestionError(
        f"{series[0].table.origin}: {'the column' if len(series) == 1 else 'each of the columns'} {names} {doubt}.",
        "Say what its figures are with --trace-unit UNIT, or as traffic.trace_unit in a scenario: requests per_s, "
        f"per_min, per_hour or per_day; per_step, the requests in each row's {step_s:,g} s; or counter, a running "
        "total.",
        "traffic.trace_unit",
        get_args(TraceUnit),
    )
