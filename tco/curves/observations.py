"""The observation table: what a fleet served in production, a row a time window."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tco.arrays import Flags, Floats
from tco.curves.columns import LATENCIES, column_of
from tco.curves.table_writing import as_cell, as_typed
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import check_file
from tco.files.loading import find_headers, load_sheet
from tco.files.numbers import BLANKS
from tco.files.sheets import find_sheets
from tco.files.table import Table
from tco.files.times import read_times
from tco.finding import Finding
from tco.units import SECONDS_PER_HOUR

MAX_WINDOWS = 600_000
"""A year of minutes."""
HISTOGRAMS = ("ttft", "tpot", "itl", "e2e")
"""`itl` is the gap between two tokens, which is all that some servers tell of TPOT."""
_NEEDED = ("time", "duration_s", "requests", "input_tokens", "output_tokens", "replicas")
_UNITS = {
    "duration_s": "s",
    "requests": "requests",
    "input_tokens": "tokens",
    "output_tokens": "tokens",
    "replicas": "",
    "cached_prompt_share": "share",
    **dict.fromkeys(LATENCIES, "ms"),
}
_LARGEST = {"cached_prompt_share": 1.0, "input_tokens": 1e7, "output_tokens": 1e7, "replicas": 1e6, "duration_s": 4e7}
_OWN = ("time", "replicas", "cached_prompt_share", "percentiles", *(f"{name}_histogram" for name in HISTOGRAMS))
_OVERLAP_S = 1.0
"""A spreadsheet rounds times to the second."""

Histogram = tuple[tuple[float, float], ...]
"""Rising pairs of a latency in ms and the share that took no longer. Empty when nothing is known."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations:
    """Windows in order of time, which never overlap and may leave gaps. NaN is a figure that is not known."""

    start_s: Floats
    """From 1970, in UTC."""
    duration_s: Floats
    requests: Floats
    input_tokens: Floats
    output_tokens: Floats
    """Both are means, and NaN only in a window with no requests."""
    replicas: Floats
    """The mean number that ran."""
    cached_prompt_share: Floats
    latencies_ms: Mapping[str, Floats] = field(default_factory=dict)
    """By the measurement table's column names."""
    histograms: Mapping[str, Sequence[Histogram]] = field(default_factory=dict)
    rough_percentiles: bool = False
    """They were interpolated within a histogram's buckets."""
    model: str | None = None
    server: str | None = None
    origin: str = ""
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.start_s)

    @property
    def end_s(self) -> Floats:
        return self.start_s + self.duration_s

    @property
    def observed_s(self) -> float:
        return float(self.duration_s.sum())

    @property
    def replica_hours(self) -> float:
        return float(self.replicas @ self.duration_s) / SECONDS_PER_HOUR

    @property
    def prompt_tokens(self) -> Floats:
        return self.requests * np.nan_to_num(self.input_tokens)

    @property
    def reply_tokens(self) -> Floats:
        return self.requests * np.nan_to_num(self.output_tokens)

    @property
    def mean_lengths(self) -> tuple[float, float]:
        """Of a prompt and of a reply."""
        requests = self.requests.sum()
        return float(self.prompt_tokens.sum() / requests), float(self.reply_tokens.sum() / requests)

    @property
    def mean_cached_share(self) -> float | None:
        return weighted_mean(self.cached_prompt_share, self.prompt_tokens)

    def only(self, keep: Flags) -> "Observations":
        """With some of its windows."""
        figures: dict[str, Any] = {
            name: value[keep] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(
            self,
            **figures,
            latencies_ms={name: values[keep] for name, values in self.latencies_ms.items()},
            histograms={name: list(compress(column, keep)) for name, column in self.histograms.items()},
        )


def weighted_mean(values: Floats, weights: Floats) -> float | None:
    """Of the values that are known."""
    known = ~np.isnan(values) & (weights > 0)
    return float(np.average(values[known], weights=weights[known])) if known.any() else None


def moment(seconds: float) -> str:
    """Such as 2026-01-31T14:05:00Z."""
    return datetime.fromtimestamp(round(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_observation_table(headers: Iterable[Header]) -> bool:
    """Even if a column that it needs is missing. A measurement table has a load, and a request log no count."""
    names = set(map(_name, headers))
    is_windowed = {"time", "duration_s", "requests"} <= names or {"duration_s", "requests", "replicas"} <= names
    return is_windowed and ("replicas" in names or {"input_tokens", "output_tokens"} <= names) and "load" not in names


def holds_observations(path: Path) -> bool:
    return is_observation_table(find_headers(path, _is_known))


def read_observations(path: Path) -> Observations:
    check_file(path)
    sheets = find_sheets(path, _is_known)
    sheet = next((sheet for sheet in sheets if is_observation_table(sheet.headers)), sheets[0])
    return observations_of(load_sheet(path, sheet, MAX_WINDOWS))


def observations_of(table: Table) -> Observations:
    headers = _headers(table)
    figures = {name: _figures(table, header, name) for name, header in headers.items() if name in _UNITS}
    figures["time"] = read_times(table, headers["time"]).seconds
    _check_rows(table, figures)
    order = np.argsort(figures["time"], kind="stable")
    figures = {name: values[order] for name, values in figures.items()}
    for row in np.flatnonzero(np.diff(figures["time"]) < figures["duration_s"][:-1] - _OVERLAP_S)[:1]:
        raise InputError(
            f"{table.place(order[row + 1])}: begins inside the window of row {table.row_numbers[order[row]]}, so its "
            "requests would count twice. Give one row a window, for the whole fleet of one model, and write "
            "its time as a date: a small number is taken for seconds."
        )
    histograms = {
        name: _histograms(table, headers[key]) for name in HISTOGRAMS if (key := f"{name}_histogram") in headers
    }
    unused = tuple(header.text for header in table.headers if header not in headers.values())
    return Observations(
        start_s=figures["time"],
        duration_s=figures["duration_s"],
        requests=figures["requests"],
        input_tokens=figures["input_tokens"],
        output_tokens=figures["output_tokens"],
        replicas=figures["replicas"],
        cached_prompt_share=figures.get("cached_prompt_share", np.full(len(table), math.nan)),
        latencies_ms={name: figures[name] for name in LATENCIES if name in figures},
        histograms={name: [column[row] for row in order] for name, column in histograms.items()},
        rough_percentiles="rough" in (text.lower() for text in _texts(table, headers.get("percentiles"))),
        model=_one_model(table, headers.get("model")),
        server=next(iter(_texts(table, headers.get("server"))), None),
        origin=table.origin,
        findings=(
            *table.notices,
            *([Finding("observation_columns_unused", origin=table.origin, columns=unused)] if unused else ()),
        ),
    )


def observations_csv(observed: Observations) -> str:
    """Columns that hold nothing are left out."""
    figures = {name: getattr(observed, name) for name in _UNITS if name not in LATENCIES} | dict(observed.latencies_ms)
    columns = {"time": [moment(start_s) for start_s in observed.start_s]}
    columns |= {
        name: ["" if math.isnan(value) else f"{round(value, 4):.12g}" for value in values]
        for name, values in figures.items()
    }
    facts = {
        "percentiles": "rough" if observed.rough_percentiles else None,
        "model": observed.model,
        "server": observed.server,
    }
    columns |= {name: [as_cell(fact)] * len(observed) for name, fact in facts.items()}
    for name, column in observed.histograms.items():
        columns[f"{name}_histogram"] = [" ".join(f"{ms:g}={share:.5g}" for ms, share in each) for each in column]
    columns = {name: cells for name, cells in columns.items() if name in _NEEDED or any(cells)}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def _name(header: Header) -> str | None:
    for own in _OWN:
        if header.letters == own.replace("_", ""):
            return own
    if header.key in ("timestamp", "window_start", "time_utc"):
        return "time"
    name = column.name if (column := column_of(header)) else None
    if name in ("concurrency", "request_rate", "load_pattern"):
        return "load"
    return name if name in (*_UNITS, "model", "server") else None


def _is_known(header: Header) -> bool:
    return _name(header) is not None


def _headers(table: Table) -> dict[str, Header]:
    headers: dict[str, Header] = {}
    for header in table.headers:
        if (name := _name(header)) and name != "load" and headers.setdefault(name, header) is not header:
            raise InputError(f"{table.origin}: {headers[name].text!r} and {header.text!r} are the same. Keep one.")
    if missing := [name for name in _NEEDED if name not in headers]:
        raise InputError(
            f"{table.origin}: has no column {missing[0]}. Add it, or write the table with tco observe: an observation "
            f"table has {', '.join(_NEEDED)}."
        )
    return headers


def _figures(table: Table, header: Header, name: str) -> Floats:
    values = table.numbers(header, _UNITS[name], whole=name == "requests")
    largest = _LARGEST.get(name, 1e12)
    for row in np.flatnonzero((values < 0) | (values > largest))[:1]:
        raise InputError(
            f"{table.place(row)}: {header.text} ({values[row]:g}) is not between 0 and {largest:,.0f}. Check its unit."
        )
    return values


def _check_rows(table: Table, figures: Mapping[str, Floats]) -> None:
    is_busy = figures["requests"] > 0
    faults = [
        *((np.isnan(figures[name]), f"{name} is empty") for name in ("time", "duration_s", "requests", "replicas")),
        (figures["duration_s"] == 0, "duration_s is 0"),
        (is_busy & (figures["replicas"] == 0), "has requests, but no replicas"),
        *((is_busy & np.isnan(figures[name]), f"has requests, but no {name}") for name in _NEEDED[3:5]),
    ]
    for is_faulty, fault in faults:
        for row in np.flatnonzero(is_faulty)[:1]:
            raise InputError(f"{table.place(row)}: {fault}. Give the figure, or delete the row if it was not observed.")
    if not is_busy.any():
        raise InputError(f"{table.origin}: no window has a request. Observe a period with traffic.")


def _texts(table: Table, header: Header | None) -> list[str]:
    cells = dict.fromkeys(table.texts(header)) if header else {}
    return [as_typed(cell) for cell in cells if cell.lower() not in BLANKS]


def _one_model(table: Table, header: Header | None) -> str | None:
    if len(models := _texts(table, header)) > 1:
        raise InputError(f"{table.origin}: holds both {models[0]!r} and {models[1]!r}. Give each model its own table.")
    return next(iter(models), None)


def _histograms(table: Table, header: Header) -> list[Histogram]:
    def parsed(cell: str) -> Histogram:
        try:
            pairs = (pair.split("=") for pair in cell.split() if cell.lower() not in BLANKS)
            histogram = tuple(sorted((float(ms), float(share)) for ms, share in pairs))
            shares = [0.0, *(share for _, share in histogram), 1.0]
            if shares == sorted(shares) and math.isfinite(sum(map(sum, histogram))):
                return histogram
        except ValueError:
            pass
        raise table.bad_cell(header, cell, "is not rising pairs of ms=share, such as 100=0.4 250=1. Empty the cell.")

    return [parsed(cell) for cell in table.texts(header)]
