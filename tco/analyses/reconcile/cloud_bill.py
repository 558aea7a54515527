"""A cloud bill in the FOCUS format: streamed, filtered, and cut to the time that was observed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tco.arrays import Flags, Floats
from tco.curves.observations import Observations, moment
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_TRACE_ROWS
from tco.files.loading import load_parts
from tco.files.sheets import find_sheets
from tco.files.table import Table
from tco.files.times import read_times
from tco.text import first_few

NEEDED = ("EffectiveCost", "BillingCurrency", "ChargePeriodStart", "ChargePeriodEnd")
"""Mandatory in every version of FOCUS from 1.0. The start is inclusive, the end exclusive, and both are UTC."""
LISTED = ("ServiceName", "ChargeCategory", "ChargeDescription")
TAG = "tag:"
EVERYTHING = "all"
_COSTS = ["effective_cost", "billed_cost", "rows"]
_KEYS = ["start_s", "end_s", "currency", "service", "category", "description"]


@dataclass(frozen=True)
class BillFilter:
    """A column, or `tag:` and a tag's key, and the value that it must have. A * in the value stands for any text."""

    field: str
    value: str

    def __str__(self) -> str:
        return f"{self.field}={self.value}"


@dataclass(frozen=True)
class Charge:
    service: str
    category: str
    description: str
    effective_cost: float
    rows: int


@dataclass(frozen=True, kw_only=True)
class MatchedBill:
    """The charges that passed the filters, within the observed windows."""

    path: Path
    filters: tuple[str, ...]
    currency: str
    effective_cost: float
    billed_cost: float | None
    charges: tuple[Charge, ...]
    """Dearest first."""
    file_rows: int
    file_effective_cost: float
    """The whole file's, in this currency."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CloudBill:
    path: Path
    filters: tuple[str, ...]
    charges: pd.DataFrame
    """Those that passed the filters, summed by period and by what they were for."""
    file_rows: int
    file_effective_costs: dict[str, float]

    def cut(self, observed: Observations, currency: str) -> tuple[MatchedBill, Observations]:
        """The charges for the observed time, and the observed time that the bill has charges for."""
        charges = self.charges.assign(share=_shares(self.charges, observed.start_s, observed.end_s)).query("share > 0")
        if charges.empty:
            raise InputError(
                f"{self.path}: its matching charges run from {moment(self.charges.start_s.min())} to "
                f"{moment(self.charges.end_s.max())}, and the observations from {moment(observed.start_s[0])} to "
                f"{moment(observed.end_s[-1])}. Give the bill for the observed period."
            )
        part = _billed_part(observed, charges)
        charges = charges.assign(share=_shares(charges, *_billed_spans(observed, charges))).query("share > 0")
        charges[_COSTS[:2]] = charges[_COSTS[:2]].mul(charges.share, axis=0)
        self._check(charges, currency)
        kinds = charges.groupby(_KEYS[3:])[["effective_cost", "rows"]].sum().sort_values("effective_cost").iloc[::-1]
        matched = MatchedBill(
            path=self.path,
            filters=self.filters,
            currency=currency,
            effective_cost=float(charges.effective_cost.sum()),
            billed_cost=None if charges.billed_cost.isna().any() else float(charges.billed_cost.sum()),
            charges=tuple(Charge(*row) for row in kinds.reset_index().itertuples(index=False)),
            file_rows=self.file_rows,
            file_effective_cost=self.file_effective_costs[currency],
        )
        return matched, part

    def _check(self, charges: pd.DataFrame, currency: str) -> None:
        if len(currencies := sorted(set(charges.currency))) > 1:
            raise InputError(
                f"{self.path}: mixes the currencies {first_few(currencies, 6)}, and nothing is converted. Keep one, "
                f"with the filter BillingCurrency={currency if currency in currencies else currencies[0]}."
            )
        if currencies != [currency]:
            raise InputError(
                f"{self.path}: is in {currencies[0]}, the plan is in {currency}, and nothing is converted. Give the "
                f'plan\'s prices in {currencies[0]}, with currency = "{currencies[0]}".'
            )
        services = charges.groupby("service").effective_cost.sum().sort_values(ascending=False)
        if not self.filters and (services != 0).sum() > 1:
            costs = [f"{service} ({cost:,.4f})" for service, cost in services.items()]
            raise InputError(
                f"{self.path}: has {len(costs)} services, with an EffectiveCost of {services.sum():,.4f} {currency} in "
                f"the observed time: {first_few(costs, 8)}. Say which charges are this fleet's with a filter "
                f"(--bill-filter), such as 'ServiceName={services.index[0]}' or {TAG}KEY=VALUE; or {EVERYTHING}."
            )


def read_bill(path: Path, filters: Sequence[str] = ()) -> CloudBill:
    """Filters on one field are alternatives. Those on different fields must all hold."""
    wanted = [_parsed(text) for text in filters if text.strip().lower() != EVERYTHING]
    sheet = find_sheets(path, lambda header: header.letters in map(str.lower, (*NEEDED, *LISTED)))[0]
    headers = {header.letters: header for header in reversed(sheet.headers)}
    if missing := [name for name in NEEDED if name.lower() not in headers]:
        raise InputError(
            f"{sheet.origin}: has no column {missing[0]}, so it is not a FOCUS bill. Export the bill as FOCUS CSV: AWS "
            "Data Exports, Azure Cost Management and Google Cloud Billing all can."
        )
    columns = {each.field: _column(each, headers, sheet.origin) for each in wanted}
    sums, totals, rows = [], Counter[Any](), 0
    seen: dict[str, Counter[Any]] = {field: Counter() for field in columns}
    for part in load_parts(path, sheet, MAX_TRACE_ROWS):
        if not len(part):
            continue
        charges, rows = _charges(part, headers), rows + len(part)
        totals.update(charges.groupby("currency").effective_cost.sum().to_dict())
        keep = np.ones(len(part), bool)
        for field, header in columns.items():
            values = (
                _tag_values(part, header, field[len(TAG) :]) if field.lower().startswith(TAG) else part.texts(header)
            )
            keep &= _matches(values, [each.value for each in wanted if each.field == field])
            seen[field].update(values[values != ""].value_counts().head(10).to_dict())
        sums.append(charges[keep].groupby(_KEYS, as_index=False)[_COSTS].sum(min_count=1))
    if not sum(map(len, sums)):
        has = "; ".join(
            f"{field} is {first_few([v for v, _ in c.most_common()], 8) or 'never set'}" for field, c in seen.items()
        )
        raise InputError(
            f"{sheet.origin}: no row has {' and '.join(map(str, wanted))}. There, {has}. Change the filter."
        )
    return CloudBill(
        path=path,
        filters=tuple(filters),
        charges=pd.concat(sums, ignore_index=True),
        file_rows=rows,
        file_effective_costs=dict(totals),
    )


def _parsed(text: str) -> BillFilter:
    field, has_value, value = (part.strip() for part in text.partition("="))
    if not field or not has_value:
        raise InputError(
            f"The bill's filter {text!r} is not COLUMN=VALUE, {TAG}KEY=VALUE or {EVERYTHING}. Write it so."
        )
    return BillFilter(field, value)


def _column(wanted: BillFilter, headers: dict[str, Header], origin: str) -> Header:
    name = "tags" if wanted.field.lower().startswith(TAG) else Header(wanted.field, 0).letters
    if name not in headers:
        close = [f"{headers[each].text}, or " for each in get_close_matches(name, headers, n=1)]
        raise InputError(
            f"{origin}: has no column for {wanted.field}. Filter by {''.join(close)}a tag, as {TAG}KEY=VALUE."
        )
    return headers[name]


def _charges(part: Table, headers: dict[str, Header]) -> pd.DataFrame:
    def texts(name: str) -> "pd.Series[str] | str":
        return part.texts(headers[name.lower()]).replace("NULL", "") if name.lower() in headers else ""

    cost, _, start, end = (headers[name.lower()] for name in NEEDED)
    times = [read_times(part, header) for header in (start, end)]
    figures = {"effective_cost": part.numbers(cost), "start_s": times[0].seconds, "end_s": times[1].seconds}
    faults = [
        (np.isnan(values), f"{header.text} is empty")
        for values, header in zip(figures.values(), (cost, start, end), strict=True)
    ]
    faults.append((np.asarray(texts("BillingCurrency") == ""), "BillingCurrency is empty"))
    faults.append((figures["end_s"] < figures["start_s"], "the charge ends before it starts"))
    faults.append(
        (np.full(len(part), not all(each.is_dated for each in times)), "the charge's period is not two dates")
    )
    for is_faulty, fault in faults:
        for row in np.flatnonzero(is_faulty)[:1]:
            raise InputError(f"{part.place(row)}: {fault}, which FOCUS forbids. Use the file as it was exported.")
    billed = part.numbers(headers["billedcost"]) if "billedcost" in headers else np.nan
    names = dict(zip(_KEYS[3:], map(texts, LISTED), strict=True))
    names["currency"] = part.texts(headers["billingcurrency"]).str.upper()
    return pd.DataFrame(figures | names | {"billed_cost": billed, "rows": 1})


def _tag_values(part: Table, header: Header, key: str) -> "pd.Series[str]":
    def value(cell: str) -> str:
        try:
            tags = json.loads(cell) if cell not in ("", "NULL", "null") else {}
            found = {name.lower(): each for name, each in tags.items()}.get(key.lower())
        except (ValueError, AttributeError, RecursionError):
            raise part.bad_cell(header, cell, "is not a JSON object. Use the file as it was exported.") from None
        return "" if found is None else found if isinstance(found, str) else json.dumps(found)

    cells = part.texts(header)
    return cells.map({cell: value(cell) for cell in cells.unique()})


def _matches(values: "pd.Series[str]", wanted: Sequence[str]) -> Flags:
    pattern = "|".join(".*".join(map(re.escape, value.split("*"))) for value in wanted)
    return values.str.fullmatch(f"(?:{pattern})", case=False).to_numpy(bool)


def _shares(periods: pd.DataFrame, start_s: Floats, end_s: Floats) -> Floats:
    """The share of each period that lies within some spans, which are in order. A moment is all in, or all out."""
    knots_s = np.maximum.accumulate(np.column_stack([start_s, end_s]).ravel())  # Spans may overlap.
    within_s = np.r_[0, (np.diff(knots_s) * (np.arange(len(knots_s) - 1) % 2 == 0)).cumsum()]
    first_s = periods.start_s.to_numpy(float)
    last_s = np.maximum(periods.end_s.to_numpy(float), first_s + 0.5)
    shares: Floats = (np.interp(last_s, knots_s, within_s) - np.interp(first_s, knots_s, within_s)) / (last_s - first_s)
    return shares


def _usage(charges: pd.DataFrame) -> pd.DataFrame:
    """A month's tax or fee does not show that the month's usage is there."""
    usage = charges[charges.category.str.lower() == "usage"]
    return (charges if usage.empty else usage).sort_values("start_s")


def _billed_spans(observed: Observations, charges: pd.DataFrame) -> tuple[Floats, Floats]:
    """The observed windows, from the first usage to the last."""
    usage = _usage(charges)
    first_s, last_s = usage.start_s.min(), usage.end_s.max()
    return observed.start_s.clip(first_s, last_s), observed.end_s.clip(first_s, last_s)


def _billed_part(observed: Observations, charges: pd.DataFrame) -> Observations:
    """Time with no replica needs no charge."""
    usage = _usage(charges)
    windows = pd.DataFrame({"start_s": observed.start_s, "end_s": observed.end_s})
    shares = _shares(windows, usage.start_s.to_numpy(float), usage.end_s.to_numpy(float)).round(9)
    start_s, end_s = _billed_spans(observed, charges)
    shares = np.where(observed.replicas == 0, (end_s - start_s) / observed.duration_s, shares)
    if not (observed.requests * shares).any():
        raise InputError(f"{observed.origin}: has no request in the time that the bill covers. Give the bill for it.")
    shortened = replace(observed, duration_s=observed.duration_s * shares, requests=observed.requests * shares)
    return shortened.only(shares > 0)
