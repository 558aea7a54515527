"""A break-even, a sensitivity, a plan over years and the changes since a baseline, as JSON."""

from dataclasses import asdict

from tco.analyses.answers import BreakEven, CandidateYears, Month, PaybackMonth, Sensitivity, Swing, Tornado, YearsPlan
from tco.analyses.baseline import Changes
from tco.analyses.sweep.axis import volume_axis
from tco.comparison.results import Comparison
from tco.finding import Finding
from tco.report.assumptions import assumption_documents
from tco.report.document import Document, comparison_document, json_ready
from tco.report.sentences import sentence, warning_documents
from tco.report.sentences.sweeps import input_label
from tco.report.verdict import caveat_texts
from tco.version import __version__


def review_document(comparison: Comparison, years: YearsPlan | None = None, changes: Changes | None = None) -> Document:
    """All that `compare` and `simulate` print."""
    added = {"finance": years and years_document(years), "baseline": changes and changes_document(changes)}
    return comparison_document(comparison, years) | added


def breakeven_document(answer: BreakEven) -> Document:
    """A place on the axis has the axis's own name as its key."""
    comparison, over = answer.comparison, answer.over
    cost_key = "cost_per_m_useful_tokens" if comparison.has_tokens else "cost_per_1k_useful_requests"
    volume = {"requests_per_day": volume_axis(comparison).now}
    body = {
        "over": over,
        "workload": answer.workload,
        "now": answer.now,
        "low": answer.low,
        "high": answer.high,
        "sentences": list(map(sentence, answer.findings)),
        "crossovers": [
            volume
            | {over: each.at, "below": each.below, "above": each.above}
            | {"model": each.model, "confirmed": each.confirmed, "unsettled": each.unsettled}
            for each in answer.crossovers
        ],
        "pockets": [asdict(pocket) for pocket in answer.pockets],
        "curves": [
            {
                "name": curve.name,
                "points": [
                    {over: point.at, "replicas": point.replicas, "monthly_cost": point.monthly_cost}
                    | {cost_key: point.unit_cost, "simulated": point.simulated}
                    for point in curve.points
                ],
            }
            for curve in answer.curves
        ],
        "break_even_hours": [
            {"name": name, **asdict(payback)} for name, paybacks in comparison.paybacks.items() for payback in paybacks
        ],
    }
    return _whole(comparison, body, answer.notices)


def sensitivity_document(answer: Sensitivity) -> Document:
    body = {"draws": answer.draws, "tornadoes": list(map(_tornado, answer.tornadoes))}
    return _whole(answer.comparison, body, answer.notices)


def years_document(plan: YearsPlan) -> Document:
    """It stands under `finance` in a comparison's JSON."""
    document = {
        **plan.finance.model_dump(),
        "recommended": plan.winners[0] if len(plan.winners) == 1 else None,
        "winners": plan.winners,
        "verdict": " ".join(map(sentence, plan.verdict)),
        "sentences": list(map(sentence, (*plan.findings, *plan.verdict))),
        "candidates": [_years(candidate, plan.paybacks[candidate.name]) for candidate in plan.candidates],
        "warnings": warning_documents(plan.notices),
    }
    return json_ready(document)


def changes_document(changes: Changes) -> Document:
    """It stands under `baseline` in a comparison's JSON."""
    return json_ready({"changed": changes.any_changed, "winner_changed": changes.winner_changed, **asdict(changes)})


def _whole(comparison: Comparison, body: Document, notices: tuple[Finding, ...]) -> Document:
    document = {
        "schema": 1,
        "version": __version__,
        "name": comparison.scenario.name,
        "currency": comparison.scenario.currency,
        "unit": comparison.unit,
        "recommended": comparison.recommended,
        **body,
        "caveats": caveat_texts(comparison),
        "assumptions": assumption_documents(comparison),
        "warnings": warning_documents((*notices, *comparison.all_notices)),
    }
    return json_ready(document)


def _tornado(tornado: Tornado) -> Document:
    swings = [
        _swing(swing) | {"over_the_plan": swing is tornado.growth}
        for swing in (*tornado.swings, tornado.growth)
        if swing
    ]
    return {
        **{key: getattr(tornado, key) for key in ("model", "winner", "unit_cost", "plan_winner")},
        "swings": swings,
        "chances": tornado.chances,
        "chance_of_none": tornado.chance_of_none,
        "sentences": list(map(sentence, tornado.findings)),
    }


def _swing(swing: Swing) -> Document:
    document = asdict(swing)
    del document["owner"]
    return document | {"label": input_label(swing.key, swing.owner)}


def _years(plan: CandidateYears, paybacks: tuple[PaybackMonth, ...]) -> Document:
    """A fleet that is outgrown does not do the work, so it has no totals to set beside the others'."""
    totals = ("total_cash", "present_value", "remaining_value", "net_present_value", "unit_cost")
    return {
        "name": plan.name,
        **{key: None if plan.outgrown_in else getattr(plan, key) for key in totals},
        "outgrown_in": plan.outgrown_in,
        "max_kw_binds_in": plan.max_kw_binds_in,
        "orders": [asdict(order) for order in plan.orders],
        "paybacks": [asdict(payback) for payback in paybacks],
        "months": [_month(month) for month in plan.months],
    }


def _month(month: Month) -> Document:
    owned = [pool for pool in month.pools if pool.servers is not None]
    return {
        "month": month.number,
        **{key: getattr(month, key) for key in ("requests_per_day", "passes", "replicas")},
        "servers": sum(pool.servers or 0 for pool in owned) if owned else None,
        "bought": sum(pool.bought for pool in owned),
        "delivered": sum(pool.delivered for pool in owned),
        "retired": sum(pool.retired for pool in owned),
        **{key: getattr(month, key) for key in ("purchases", "resale", "running", "cash", "rental_index")},
        "present_value": month.present_value,
        "peak_kw": month.peak_kw,
        "pools": [{"name": pool.name, "replicas": pool.replicas, "servers": pool.servers} for pool in month.pools],
    }
