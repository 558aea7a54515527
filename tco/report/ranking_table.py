"""A ranking as rows of text, for the HTML page and the Markdown summary, and the parts that other outputs share."""

from tco.comparison.results import CandidateResult, Comparison, Range, Ranking
from tco.cost.lines import CATEGORIES
from tco.wording import figure, money, percent

NONE = "-"
STATUS_WORDS = {"ok": "passes", "unpriced": "no price", "fails_slo": "fails the SLO", "fails_quality": "fails quality"}
Cell = tuple[str, str]
"""A figure, and what qualifies it."""


def cost_at_peak(result: CandidateResult, comparison: Comparison) -> float | None:
    """In the comparison's unit."""
    if result.peak is None:
        return None
    return result.peak.per_m_tokens if comparison.has_tokens else result.peak.per_1k_requests


def cost_range(cost: Range) -> str:
    """Empty when both ends read the same."""
    low, high = figure(cost.low), figure(cost.high)
    return f"{low} to {high}" if low != high else ""


def category_titles(comparison: Comparison) -> list[str]:
    """For `CATEGORIES`. What an API charges counts as rental."""
    has_api = any(pool.candidate.api for result in comparison.candidates for pool in result.pools)
    return ["Rental or API" if has_api and name == "rental" else name.capitalize() for name in CATEGORIES]


def ranking_title(ranking: Ranking) -> str:
    return f"Ranking for {ranking.model}" if ranking.model else "Ranking"


def ranking_headers(comparison: Comparison) -> list[str]:
    return [
        "Candidate",
        "Replicas",
        "Utilisation",
        "On time" if comparison.scenario.job else "In SLO",
        *(f"{label} p95, ms" for label in shown_latencies(comparison).values()),
        "A month",
        f"Per {comparison.unit}",
        "At peak",
    ]


def ranking_row(comparison: Comparison, result: CandidateResult) -> list[Cell]:
    currency, served, cost = comparison.scenario.currency, result.served, result.unit_cost
    flags = [STATUS_WORDS[result.status]] * (result.status != "ok") + ["poor fit"] * result.has_poor_fit
    latencies = [getattr(served, key) for key in shown_latencies(comparison)]
    return [
        (result.name, ", ".join(flags)),
        _fleet(result),
        (NONE if result.utilisation is None else percent(result.utilisation), ""),
        (percent(served.attainment), _attainment_note(comparison, result)),
        *((figure(each.p95), "" if result.usage else "alone") if each else (NONE, "") for each in latencies),
        (money(result.bill.total, currency) if result.bill else NONE, ""),
        (money(cost.value, currency), cost_range(cost)) if cost else (NONE, ""),
        _peak(comparison, result),
    ]


def shown_latencies(comparison: Comparison) -> dict[str, str]:
    if comparison.scenario.job:
        return {}
    return {"ttft_ms": "TTFT", "tpot_ms": "TPOT"} if comparison.has_tokens else {"e2e_ms": "Time"}


def _attainment_note(comparison: Comparison, result: CandidateResult) -> str:
    if result.usage is None:
        return "at best"
    if all(pool.candidate.api for pool in result.pools):
        return "assumed"
    return "" if comparison.scenario.job else f"{percent(result.served.busy_hour_attainment)} busy hour"


def _fleet(result: CandidateResult) -> Cell:
    if not result.replicas:
        return ("API" if result.candidate.api else NONE), ""
    low, high = result.replicas_range or (0, 0)
    at_most = "up to " if any(pool.candidate.fleet.autoscale for pool in result.pools) else ""
    spares = f" + {result.spare_replicas:,} spare" if result.spare_replicas else ""
    return f"{at_most}{result.replicas:,}{spares}", f"{low:,} to {high:,}" if low < high else ""


def _peak(comparison: Comparison, result: CandidateResult) -> Cell:
    if result.peak is None or (cost := cost_at_peak(result, comparison)) is None:
        return NONE, ""
    tokens = ((result.peak.point.input_tokens, "in"), (result.peak.point.output_tokens, "out"))
    lengths = ", ".join(f"{count:,.0f} {side}" for count, side in tokens if count)
    return money(cost, comparison.scenario.currency), lengths if comparison.has_tokens else ""
