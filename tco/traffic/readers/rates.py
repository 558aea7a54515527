"""A monitoring export, with one row a time step, as windows of traffic."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tco.arrays import Floats
from tco.curves.columns import LATENCIES
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.table import Table
from tco.finding import Finding
from tco.scenario.traffic import MAX_RATE_RPS, TraceUnit
from tco.traffic.readers.arrivals import without_strays
from tco.traffic.readers.columns import CLOCK_ROLES, role_of
from tco.traffic.readers.options import LogOptions, Mapped, ask_column, quoted
from tco.traffic.readers.promql import query_of
from tco.traffic.readers.series import Series, ask_unit, has_word, may_be_another_figure, names_requests
from tco.traffic.readers.times import (
    LogTimes,
    check_span,
    log_times,
    refuse_first,
    seconds_assumed,
    time_headers,
    without_empty,
)

_TOTAL = re.compile(r"(?:grand_)?(?:total|sum|all|overall|aggregated?)(?:_.*)?|.*_(?:total|all|aggregated)")
_ONLY_A_UNIT = re.compile(r"[rq]p[smh]|(?:reqs?|requests?|queries)(?:_per)?_(?:s|sec|second|min|minute|h|hour|day)")
_ONLY_REQUESTS = re.compile(r"(?:(?:n|num|total)_?)?(?:requests?(?:_count|_rate)?|count|rate)")
_NOT_A_PART = r"target|offered|limit|capacity|max|min$|peak|avg|mean|average|p\d\d"
_TOTAL_WITHIN = 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Export:
    """`figures` has a row for each time with a request rate, and a column for each figure that was found."""

    origin: str
    figures: pd.DataFrame
    step_s: float
    whole_s: float
    """With the empty rows at its ends."""
    times: LogTimes
    columns: list[str]
    findings: tuple[Finding, ...]


def export_of(tables: Sequence[Table], options: LogOptions) -> Export:
    """Several tables are the series of one answer from Prometheus."""
    series, findings = list[Series](), list[Finding]()
    for table in tables:
        table, left_out = without_empty(table, time_headers(table.headers)[:1])
        times = log_times(table)
        order = np.argsort(times.seconds, kind="stable")
        kept, strays = without_strays(times.seconds[order], table.row_numbers[order], table.origin)
        table, times = table.where(order[kept]), replace(times, seconds=times.seconds[order[kept]])
        check_span(table, times)
        series += _series_in(table, times, options)
        findings += (*table.notices, *left_out, *strays, *seconds_assumed(table, times))
    origin = tables[0].origin
    names = [*(header.text for table in tables for header in table.headers), *(each.name for each in series)]
    options.check_found(origin, list(dict.fromkeys(names)))
    reader = _Reader(origin, series, options)
    figures, used = reader.figures()
    if reader.unclear and not options.unit:
        assumed = tuple(each.name for each in reader.unclear)
        findings.append(Finding("rate_unit_assumed", origin=origin, columns=assumed, unit=reader.unit))
    if len(added := reader.requests) > 1:
        findings.append(Finding("series_added", origin=origin, columns=tuple(each.name for each in added)))
    if unused := tuple(each.name for each in series if each not in used and each.cell_unit is not None):
        findings.append(Finding("series_unused", origin=origin, columns=unused))
    whole_s = float(np.ptp(reader.moments_s)) + (0 if reader.unit == "counter" else reader.step_s)
    return Export(
        origin=origin,
        figures=figures,
        step_s=reader.step_s,
        whole_s=whole_s,
        times=times,
        columns=reader.names,
        findings=tuple(findings),
    )


def is_locust_history(headers: Sequence[Header]) -> bool:
    return {"usercount", "name", "requestspers", "failurespers"} <= {header.letters for header in headers}


def _series_in(table: Table, times: LogTimes, options: LogOptions) -> Iterator[Series]:
    """From rows in order of time. Where times repeat, the columns of text tell the series below one another apart."""
    seconds = times.seconds
    if is_locust_history(table.headers):  # Its other rows repeat the same requests by endpoint; a second may repeat.
        is_sum = table.texts(next(each for each in table.headers if each.key == "name")).isin(["Aggregated", "Total"])
        rows = np.flatnonzero(is_sum if is_sum.any() else np.ones(len(table)))
        rows = rows[np.unique(seconds[rows], return_index=True)[1]] if is_sum.any() else rows
        table, seconds = table.where(rows), seconds[rows]
    columns = [Series(table, header, seconds) for header in table.headers]
    columns = [each for each in columns if role_of(each.header) not in CLOCK_ROLES or each.has_rates_in_cells]
    labels = {each.header.index: table.texts(each.header) for each in columns if each.cell_unit is None}
    groups = {"": np.arange(len(table))}
    if len(np.unique(seconds)) < len(table) and labels:
        joined = pd.DataFrame(labels).agg(" ".join, axis=1).str.strip()
        groups = {str(label): np.asarray(rows) for label, rows in joined.groupby(joined, sort=False).indices.items()}
    for label, rows in groups.items():
        part = table.where(rows)
        problem = "is there twice. Give one row a time; if the clocks went back, export it in UTC."
        refuse_first(part, times.header, np.diff(seconds[rows], prepend=np.nan) == 0, problem)
        for each in columns:
            if each.cell_unit is not None or isinstance(each.header, Mapped):
                yield Series(part, _labelled(each.header, label, options), seconds[rows])


def _labelled(header: Header, label: str, options: LogOptions) -> Header:
    if not label:
        return header
    text = label if header.key == "value" else f"{header.text} {{{label}}}"
    return replace(header, text=text) if isinstance(header, Mapped) else options.mapped(Header(text, header.index))


@dataclass(frozen=True)
class _Reader:
    origin: str
    series: list[Series]
    options: LogOptions

    @cached_property
    def moments_s(self) -> Floats:
        moments_s = np.unique(np.concatenate([each.seconds for each in self.requests]))
        if len(moments_s) < 2:
            raise InputError(f"{self.origin}: has one time only. A rate series needs two or more; or set rate_rps.")
        return moments_s

    @cached_property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.moments_s)))

    def holding(self, figure: str) -> list[Series]:
        is_stated = self.options.states(figure)
        return [each for each in self.series if each.figure == figure and isinstance(each.header, Mapped) == is_stated]

    @cached_property
    def requests(self) -> list[Series]:
        """The series that add up to the request rate."""
        found = self.holding("requests")
        if self.options.states("requests") and found:
            return found
        is_bare = not found
        found = found or [each for each in self.series if each.is_bare]
        if self.options.may_assume and len(whole := [each for each in found if _is_the_whole(each, found)]) == 1:
            return whole
        if is_bare and len({names_requests(each.header) for each in found}) > 1:
            likely = next(each for each in found if names_requests(each.header))
            raise self._which(found, "{} could each be the requests", likely)
        if not found:
            problem = (
                f"{self.origin}: has neither lengths nor a request rate. It needs input_tokens and output_tokens for "
                f"each request, or requests_per_s for each time. Its columns are {quoted(self.names) or 'not numbers'}."
            )
            raise ask_column(problem, "requests", self.names)
        if not _are_disjoint(found):
            raise self._which(found, "the same requests may be counted in more than one of {}", found[0])
        return self._without_total(found) if len(found) > 1 else found

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.series]

    def _without_total(self, found: list[Series]) -> list[Series]:
        """A total is believed when its name and its figures agree. When only one of them says so, the user is asked."""
        values = pd.concat([pd.Series(each.values, each.seconds) for each in found], axis=1).fillna(0).to_numpy()
        misses = np.abs(values.sum(axis=1, keepdims=True) - 2 * values).sum(axis=0)
        for each, column, miss in zip(found, values.T, misses, strict=True):
            key = _legend(each)
            is_named = bool(_TOTAL.fullmatch(key)) or _names_no_part(each)
            is_sum = miss <= _TOTAL_WITHIN * column.sum()
            if is_named and is_sum:
                return [each]
            is_unnamed_sum = (
                is_sum
                and np.ptp(column) > 0
                and np.count_nonzero(values.sum(axis=0)) > 2
                and miss < 1e-3 * column.sum()
            )
            is_statistic = (
                not each.cell_unit and not each.header.bracketed_unit and has_word(key.split("_per_")[0], _NOT_A_PART)
            )
            if is_named or is_unnamed_sum or is_statistic:
                raise self._which(found, "it is unclear whether to add up {}", each if not is_statistic else None)
        return found

    def _which(self, found: list[Series], doubt: str, likely: Series | None) -> InputError:
        problem = f"{self.origin}: {doubt.format(quoted([each.name for each in found]))}."
        return ask_column(problem, "requests", self.names, likely.name if likely else None)

    @cached_property
    def unclear(self) -> list[Series]:
        """The series of requests whose unit nothing states."""
        has_counters = any(each.own_unit == "counter" for each in self.requests)
        busy = (each for each in self.requests if not (has_counters and each.is_an_idle_counter))
        return [each for each in busy if each.own_unit is None and (each.values > 0).any()]

    @cached_property
    def unit(self) -> float | TraceUnit:
        """Of the first series of requests."""
        if self.options.unit:
            return self.options.unit
        if unclear := self.unclear:
            assumed, *others = {each.assumed_unit for each in unclear}
            if self.options.may_assume and assumed and not others:
                return assumed
            raise ask_unit(unclear, self.step_s, quoted([each.name for each in unclear]))
        return next((each.own_unit for each in self.requests if each.own_unit), 1.0)

    def figures(self) -> tuple[pd.DataFrame, list[Series]]:
        """Also gives the series that were used."""
        used = list(self.requests)
        rate_rps = self._sum(used, [self.options.unit or each.own_unit or self.unit for each in used]).dropna()
        if not rate_rps.any():
            raise InputError(f"{self.origin}: the rate is zero or empty throughout. Export a period with traffic.")
        if rate_rps.max() > MAX_RATE_RPS:
            raise InputError(f"{self.origin}: reaches {rate_rps.max():.3g} requests a second. Check the column's unit.")
        figures = pd.DataFrame({"rate_rps": rate_rps})
        for side in ("input", "output", "cached"):
            found = self.holding(f"{side}_token_rate")
            units = [each.own_unit or (self.unit if isinstance(each.header, Mapped) else None) for each in found]
            if found and all(units) and (_are_disjoint(found, by_legend=False) or self.options.states(found[0].figure)):
                figures[f"{side}_tokens"] = self._sum(found, [unit for unit in units if unit]) / rate_rps[rate_rps > 0]
                used += found
        if {"input_tokens", "cached_tokens"} <= set(figures):
            figures["cached_prompt_share"] = (figures.pop("cached_tokens") / figures["input_tokens"]).clip(0, 1)
        for name in ("input_tokens", "output_tokens", "replicas", "cached_prompt_share", *LATENCIES):
            if len(found := self.holding(name)) == 1:
                figures[name] = pd.Series(_plain_figure(found[0], name), found[0].seconds)
                used += found
        return figures, used

    def _sum(self, series: list[Series], units: Sequence[float | TraceUnit]) -> "pd.Series[float]":
        rates = [
            pd.Series(each.per_s(unit, self.step_s), each.seconds) for each, unit in zip(series, units, strict=True)
        ]
        return pd.concat(rates).groupby(level=0).sum(min_count=1)


def _legend(series: Series) -> str:
    return "" if "(" in series.name or query_of(series.name) else Header(series.name.rpartition("{")[2], 0).key


def _names_no_part(series: Series) -> bool:
    """Such as `rps`, or `requests` over bare numbers."""
    key = _legend(series)
    return bool(_ONLY_A_UNIT.fullmatch(key) or (not series.cell_unit and _ONLY_REQUESTS.fullmatch(key)))


def _is_the_whole(series: Series, found: list[Series]) -> bool:
    """By its name, though the others do not add up to it."""
    if not _TOTAL.fullmatch(_legend(series)) or _names_no_part(series):
        return _names_no_part(series)
    holds_the_rest = sum(np.nansum(each.values) for each in found) <= (2 + _TOTAL_WITHIN) * np.nansum(series.values)
    return bool(holds_the_rest) and not may_be_another_figure(series.header)


def _are_disjoint(series: list[Series], by_legend: bool = True) -> bool:
    """Queries count different things when they pick other values of the same labels of one metric."""
    queries = [(query, "".join(re.findall(r"\{.*\}", each.name))) for each in series if (query := query_of(each.name))]
    shapes = {(query.metrics, *re.findall(r"(\w+) *[=!]", labels)) for query, labels in queries}
    is_told = by_legend or len(series) == 1 or len(queries) == len(series)
    return is_told and len(shapes) <= 1 and len({labels for _, labels in queries}) == len(queries)


def _plain_figure(series: Series, name: str) -> Floats:
    if name not in (*LATENCIES, "cached_prompt_share"):
        return series.values
    in_seconds = "s" if name in LATENCIES and query_of(series.name) else None
    unit = "ms" if name in LATENCIES else "share"
    values = series.table.numbers(series.header, unit, words={"nan": np.nan}, header_unit=in_seconds)
    if unit == "share":
        refuse_first(
            series.table, series.header, (values < 0) | (values > 1), "is not a share. Write it as 0.4 or 40%."
        )
    return values
