"""A comparison as a tidy table: one row a candidate, the same columns every time, and blank where there is no value.

The rows are taken from the JSON document, so that a saved result gives the same table as a fresh one.
"""

import csv
import io
from collections.abc import Mapping
from typing import Any

from tco.comparison.results import Comparison
from tco.cost.lines import CATEGORIES
from tco.curves.table_writing import as_cell
from tco.report.document import comparison_document
from tco.text import printable

Value = str | float | bool | None
Part = Mapping[str, Any]
"""The document, or an object in it."""


def csv_report(comparison: Comparison) -> bytes:
    """A byte-order mark, only where a name needs it, tells Excel that it is UTF-8."""
    rows = rows_of(comparison_document(comparison))
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    text = table.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def rows_of(document: Part) -> list[dict[str, Value]]:
    """In the ranking's order."""
    candidates = {candidate["name"]: candidate for candidate in document["candidates"]}
    return [
        _row(document, ranking, candidates[name], place)
        for ranking in document["rankings"]
        for place, name in enumerate(ranking["names"], start=1)
    ]


def _row(document: Part, ranking: Part, candidate: Part, place: int) -> dict[str, Value]:
    def taken(*keys: str) -> dict[str, Value]:
        """A result that an earlier release saved lacks the newer keys."""
        return {key: candidate.get(key) for key in keys}

    name, ranges, per_m = candidate["name"], candidate["ranges"], candidate["cost_per_m_useful_tokens"]
    per_1k = "cost_per_1k_useful_requests"
    return {
        **taken("name", "status"),
        "rank": place if candidate["status"] == "ok" else None,
        "recommended": name == document["recommended"],
        "too_close_to_call": bool(ranking["too_close"]) and name in (ranking["winner"], *ranking["too_close"]),
        **taken("model"),
        "currency": document["currency"],
        **_with_range("cost_per_m_useful_tokens", per_m and per_m["value"], per_m),
        **_with_range(per_1k, candidate[per_1k], ranges[per_1k]),
        **taken("cost_per_m_tokens_at_peak", "cost_per_1k_requests_at_peak"),
        **{f"monthly_cost_{category}": candidate["monthly_cost"].get(category) for category in CATEGORIES},
        **_with_range("monthly_cost_total", candidate["monthly_cost"]["total"], ranges["monthly_cost"]),
        **_with_range("replicas", candidate["replicas"], ranges["replicas"]),
        **taken("spare_replicas", "replica_hours", "utilisation", "attainment", "busy_hour_attainment"),
        **{f"requests_{outcome}": count for outcome, count in candidate["requests"].items()},
        **taken("useful_input_tokens", "useful_output_tokens", "energy_kwh"),
        **{
            f"{metric}_{statistic}_ms": latency_ms
            for metric in ("ttft", "tpot", "e2e")
            for statistic, latency_ms in candidate[f"{metric}_ms"].items()
        },
        "poor_fit": any(pool["fit"] and pool["fit"]["poor"] for pool in candidate["pools"]),
        "left_out": " ".join(candidate["left_out"]),
        "warnings": " ".join(_warning_codes(document, candidate)),
        **taken("reason", "why_lost", "headroom", "cost_per_m_input_tokens", "price_source"),
        **taken("cache_hit_share", "cost_per_user_month"),
    }


def _warning_codes(document: Part, candidate: Part) -> list[str]:
    """The comparison's own, then the candidate's. The document lists every candidate's beside its own."""
    of_candidates = {warning["code"] for each in document["candidates"] for warning in each["warnings"]}
    shared = [warning["code"] for warning in document["warnings"] if warning["code"] not in of_candidates]
    return list(dict.fromkeys([*shared, *(warning["code"] for warning in candidate["warnings"])]))


def _with_range(column: str, value: float | None, ends: Part | None) -> dict[str, Value]:
    return {column: value, **{f"{column}_{end}": ends[end] if ends else None for end in ("low", "high")}}


def _cell(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return as_cell(printable(value) if isinstance(value, str) else value)
