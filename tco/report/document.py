"""A comparison as JSON. Its keys are a public contract: each is always present, and null where it has no value."""

import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from operator import attrgetter
from typing import Any

import numpy as np

from tco.analyses.answers import YearsPlan
from tco.analyses.inspection import CurveInspection, Inspection
from tco.comparison.chargeback import Charge, cost_per_user
from tco.comparison.requests import whole_requests
from tco.comparison.results import CacheSaving, CandidateResult, Comparison, PoolResult, Ranking
from tco.cost.lines import CATEGORIES, Bill
from tco.curves.table_writing import point_columns
from tco.report.assumptions import assumption_documents
from tco.report.sentences import sentence, warning_documents
from tco.report.sentences.verdict import tipping_price
from tco.report.verdict import caveat_texts, qualifier_texts, step_label, verdict_text
from tco.scenario.changes import stated
from tco.sim.result import Latency
from tco.version import __version__

Document = dict[str, Any]
_ABOUT_A_CURVE = (
    *("model", "server", "hardware", "device", "devices", "precision", "max_batch", "hourly_cost", "quality"),
    *("source", "measured_on", "caveats", "files"),
)


def comparison_document(comparison: Comparison, years: YearsPlan | None = None) -> Document:
    scenario = comparison.scenario
    document = {
        "schema": 1,
        "version": __version__,
        "name": scenario.name,
        "currency": scenario.currency,
        "seed": scenario.seed,
        "method": comparison.method,
        "recommended": comparison.recommended,
        "too_close_to_call": comparison.too_close_to_call,
        "verdict": verdict_text(comparison, years),
        "qualifiers": qualifier_texts(comparison),
        "caveats": caveat_texts(comparison),
        "rankings": [asdict(ranking) | {"tipping": _tipping(comparison, ranking)} for ranking in comparison.rankings],
        "other_volumes": [asdict(volume) for volume in comparison.other_volumes],
        "cache_savings": [_cache_saving(each) for each in comparison.cache_savings],
        "assumptions": assumption_documents(comparison),
        "warnings": warning_documents(comparison.all_notices),
        "candidates": [_candidate(comparison, result) for result in comparison.candidates],
        "scenario": stated(scenario),
        "inputs": [asdict(file) for file in comparison.inputs],
    }
    return json_ready(document)


def inspection_document(inspection: Inspection) -> Document:
    document = {
        "schema": 1,
        "curves": [_curve(each) for each in inspection.curves],
        "warnings": warning_documents(inspection.notices),
    }
    return json_ready(document)


def json_ready(document: Mapping[str, Any]) -> Document:
    """Only what JSON can hold: NaN and infinity become null, paths and dates text."""
    return {key: _plain(value) for key, value in document.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return json_ready(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def _tipping(comparison: Comparison, ranking: Ranking) -> Document | None:
    """`wins_below` is null unless one price alone is enough."""
    if (tipping := comparison.tippings.get(ranking)) is None:
        return None
    alone = next((cuts[0] for cuts in tipping.ways if len(cuts) == 1), None)
    return {
        "candidate": tipping.candidate.name,
        "key": (alone or tipping).key,
        "now": (alone or tipping).now,
        "wins_below": alone and alone.wins_below,
        "ways": [{cut.key: cut.wins_below for cut in cuts} for cuts in tipping.ways],
        "sentence": tipping_price(tipping, comparison.scenario.currency),
    }


def _candidate(comparison: Comparison, result: CandidateResult) -> Document:
    why_lost, steps = comparison.why_lost.get(result.name), comparison.waterfalls.get(result.name, {})
    served, sizing, peak, energy = result.served, result.sizing, result.peak, result.energy
    unreachable, per_1k = sizing.unreachable, result.cost_per_1k_useful_requests
    return {
        "name": result.name,
        "model": result.model,
        "status": result.status,
        "reason": result.reason and sentence(result.reason),
        "why_lost": why_lost and sentence(why_lost),
        "replicas": result.replicas,
        "spare_replicas": result.spare_replicas,
        "replica_hours": result.replica_hours,
        "simulated_requests": sizing.simulated_requests,
        "capacity_rps": sizing.capacity_rps,
        "headroom": result.headroom,
        "cache_hit_share": result.cache_hit_share,
        "utilisation": result.utilisation,
        "attainment": served.attainment,
        "busy_hour_attainment": served.busy_hour_attainment,
        "unstable": bool(result.usage and result.usage.unstable),
        "requests": asdict(result.requests),
        "useful_input_tokens": result.useful_input_tokens,
        "useful_output_tokens": result.useful_output_tokens,
        "energy_kwh": energy and energy.kwh,
        "energy_is_estimate": energy and energy.is_estimate,
        "peak_kw": energy and energy.peak_kw,
        "co2_kg": energy and energy.co2_kg,
        "joules_per_useful_token": result.joules_per_useful_token,
        "ttft_ms": _latency(served.ttft_ms),
        "tpot_ms": _latency(served.tpot_ms),
        "e2e_ms": _latency(served.e2e_ms),
        "monthly_cost": _monthly_cost(result.bill),
        "fully_loaded_monthly_cost": result.fully_loaded and _monthly_cost(result.fully_loaded),
        "price_source": result.candidate.price_source,
        "left_out": result.left_out,
        "cost_per_m_useful_tokens": _optional(result.cost_per_m_useful_tokens),
        "cost_per_1k_useful_requests": per_1k and per_1k.value,
        "cost_per_m_input_tokens": result.cost_per_m_input_tokens,
        "cost_per_user_month": cost_per_user(comparison.charges[result.name], comparison.workloads),
        "cost_per_m_tokens_at_peak": peak.per_m_tokens if peak and result.has_tokens else None,
        "cost_per_1k_requests_at_peak": peak and peak.per_1k_requests,
        "peak_lengths": peak and {"input_tokens": peak.point.input_tokens, "output_tokens": peak.point.output_tokens},
        "ranges": {
            "replicas": result.replicas_range and dict(zip(("low", "high"), result.replicas_range, strict=True)),
            "monthly_cost": result.monthly_total
            and {"low": result.monthly_total.low, "high": result.monthly_total.high},
            "cost_per_1k_useful_requests": per_1k and {"low": per_1k.low, "high": per_1k.high},
        },
        "steps": [
            {"key": key, "label": step_label(key, comparison), "amount": amount} for key, amount in steps.items()
        ],
        "break_even_hours": [asdict(payback) for payback in comparison.paybacks[result.name]],
        "pools": [_pool(result, pool) for pool in result.pools],
        "workloads": [_workload(result, charge) for charge in comparison.charges[result.name]],
        "unreachable": unreachable
        and {key: getattr(unreachable, key) for key in ("limits", "best_attainment", "nearest_slo")},
        "outage": _optional(sizing.outage),
        "spare_monthly_cost": result.spare_cost,
        "recoveries": [asdict(recovery) for recovery in sizing.recoveries],
        "warnings": warning_documents(comparison.warnings_of[result.name]),
    }


def _workload(result: CandidateResult, charge: Charge) -> Document:
    served, cost, requests = charge.served, charge.monthly_cost, charge.useful_requests
    cap, run_hours = result.backfill_caps.get(charge.name, (None, None))
    return {
        "name": charge.name or "default",
        "attainment": served.attainment,
        "busy_hour_attainment": served.busy_hour_attainment,
        "requests": asdict(whole_requests(served, is_useful=not result.quality_failure)),
        "useful_output_tokens": charge.useful_output_tokens,
        **{key: _latency(getattr(served, key)) for key in ("ttft_ms", "tpot_ms", "e2e_ms")},
        "max_in_flight": cap,
        "run_hours": run_hours,
        "monthly_cost": cost,
        "idle_cost": charge.idle_cost,
        "alone_monthly_cost": charge.alone_monthly_cost,
        "cost_per_m_useful_tokens": charge.unit_cost if result.has_tokens else None,
        "cost_per_1k_useful_requests": cost / requests * 1e3 if cost is not None and requests else None,
    }


def _cache_saving(saving: CacheSaving) -> Document:
    after = saving.after
    return {
        "candidate": after.name,
        "key": saving.key,
        "value": stated(attrgetter(saving.key)(after.candidate)),
        "replicas": after.replicas,
        "cache_hit_share": after.cache_hit_share,
        "monthly_saving": saving.monthly_saving,
    }


def _pool(result: CandidateResult, pool: PoolResult) -> Document:
    usage, lines = pool.usage, pool.bill.lines if pool.bill else ()
    return {
        "name": pool.name,
        "price_source": pool.candidate.price_source,
        "quality": pool.score and pool.score.value,
        "traffic_share": result.traffic_share(pool),
        "cost_share": result.cost_share(pool),
        "replicas": usage and usage.replicas,
        "spare_replicas": usage and usage.spare_replicas,
        "reserved_replicas": usage and pool.reserved_replicas,
        "servers": usage and pool.servers,
        "replica_hours": usage and pool.replica_hours,
        "cache_hit_share": usage and (pool.api_cached_share if pool.candidate.api else usage.cache_hit_share),
        "host_hit_share": usage and usage.host_hit_share,
        "availability": usage and usage.availability,
        "max_in_flight": usage and usage.max_in_flight,
        "target_in_flight": usage and usage.target_in_flight,
        "cost_lines": [asdict(line) | {"unit": line.unit, "amount": line.amount} for line in lines],
        "fit": pool.fit and pool.fit.summary(),
    }


def _curve(inspected: CurveInspection) -> Document:
    curve, fit = inspected.curve, inspected.fit
    return {
        "name": curve.name,
        "format": curve.format,
        **{key: getattr(curve, key) for key in _ABOUT_A_CURVE},
        "points": [point_columns(point) for point in curve.points],
        "fit": fit and fit.summary(),
        "capacity_rps": _optional(inspected.capacity_rps),
        "capacity_slo": inspected.slo.model_dump(),
        "capacity_lengths": inspected.lengths
        and dict(zip(("input_tokens", "output_tokens"), inspected.lengths, strict=True)),
        "warnings": warning_documents(inspected.notices),
    }


def _monthly_cost(bill: Bill | None) -> Document:
    return {**{name: bill and bill.category(name) for name in CATEGORIES}, "total": bill and bill.total}


def _latency(latency: Latency | None) -> Document:
    return asdict(latency) if latency else {field.name: None for field in fields(Latency)}


def _optional(value: Any) -> Document | None:
    return None if value is None else asdict(value)
