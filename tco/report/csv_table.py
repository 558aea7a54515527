"""A comparison as a tidy table: one row a candidate, the same columns every time, and blank where there is no value."""

import csv
import io
import math
from dataclasses import asdict, fields

from tco.comparison.results import CandidateResult, Comparison, Range
from tco.cost.lines import CATEGORIES
from tco.curves.table_writing import as_cell
from tco.sizing.usage import Latency
from tco.text import printable

Value = str | float | bool | None


def csv_report(comparison: Comparison) -> bytes:
    """In the ranking's order. A byte-order mark, only where a name needs it, tells Excel that it is UTF-8."""
    rows = []
    for ranking in comparison.rankings:
        for place, result in enumerate(map(comparison.named, ranking.names), start=1):
            rows.append(_row(comparison, result, place if result.status == "ok" else None))
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    text = table.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _row(comparison: Comparison, result: CandidateResult, rank: int | None) -> dict[str, Value]:
    served, bill, peak = result.served, result.bill, result.peak
    fewest, most = result.replicas_range or (None, None)
    row: dict[str, Value] = {
        "name": result.name,
        "status": result.status,
        "rank": rank,
        "recommended": result.name == comparison.recommended,
        "too_close_to_call": any(
            ranking.too_close and result.name in (ranking.winner, *ranking.too_close) for ranking in comparison.rankings
        ),
        "model": result.model,
        "currency": comparison.scenario.currency,
        **_with_range("cost_per_m_useful_tokens", result.cost_per_m_useful_tokens),
        **_with_range("cost_per_1k_useful_requests", result.cost_per_1k_useful_requests),
        "cost_per_m_tokens_at_peak": peak.per_m_tokens if peak else None,
        "cost_per_1k_requests_at_peak": peak.per_1k_requests if peak else None,
        **{f"monthly_cost_{name}": bill.category(name) if bill else None for name in CATEGORIES},
        **_with_range("monthly_cost_total", result.monthly_total),
        "replicas": result.replicas,
        "replicas_low": fewest,
        "replicas_high": most,
        "spare_replicas": result.spare_replicas,
        "replica_hours": result.replica_hours,
        "utilisation": result.utilisation,
        "attainment": served.attainment,
        "busy_hour_attainment": served.busy_hour_attainment,
        **{f"requests_{outcome}": count for outcome, count in asdict(result.requests).items()},
        "useful_input_tokens": result.useful_input_tokens,
        "useful_output_tokens": result.useful_output_tokens,
        "energy_kwh": result.energy.kwh if result.energy else None,
    }
    for metric, latency in (("ttft", served.ttft_ms), ("tpot", served.tpot_ms), ("e2e", served.e2e_ms)):
        row |= {f"{metric}_{each.name}_ms": getattr(latency, each.name, None) for each in fields(Latency)}
    return row | {
        "poor_fit": result.has_poor_fit,
        "left_out": " ".join(result.left_out),
        "warnings": " ".join(dict.fromkeys(notice.code for notice in (*comparison.notices, *result.notices))),
        "reason": result.reason,
        "why_lost": result.why_lost,
    }


def _with_range(column: str, figures: Range | None) -> dict[str, Value]:
    values = (figures.value, figures.low, figures.high) if figures else (None, None, None)
    return dict(zip((column, f"{column}_low", f"{column}_high"), values, strict=True))


def _cell(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return as_cell(printable(value))
    return as_cell(value if value is not None and math.isfinite(value) else None)
