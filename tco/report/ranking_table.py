"""A ranking as rows of text, the same for the terminal, the page, the app and the Markdown summary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tco.comparison.results import CandidateResult, Comparison, Range, Ranking
from tco.cost.lines import CATEGORIES
from tco.report.sentences.verdict import PRICE_UNITS, price_unit, spares_in_words
from tco.report.wording import figure, listed, money, percent
from tco.scenario.candidate import Candidate

NONE = "-"
STATUS_WORDS = {"ok": "passes", "unpriced": "no price", "fails_slo": "fails the SLO", "fails_quality": "fails quality"}
OVER_MAX_KW = "over the kW limit"
Cell = tuple[str, str]
"""A figure, and what qualifies it."""


@dataclass(frozen=True)
class Column:
    header: str
    cell: Callable[[CandidateResult], Cell]


def status_words(result: CandidateResult) -> str:
    return OVER_MAX_KW if result.fails_for_max_kw else STATUS_WORDS[result.status]


def ranking_columns(comparison: Comparison) -> dict[str, Column]:
    """Those that apply to this comparison, in order."""
    results = comparison.candidates
    columns = {
        "name": Column("Candidate", _name),
        "replicas": Column("Replicas", _fleet),
        "utilisation": Column("Utilisation", lambda result: (_share(result.utilisation), "")),
        "attainment": Column("On time" if comparison.scenario.job else "In SLO", lambda each: _met(comparison, each)),
    }
    if any(result.headroom is not None for result in results):
        columns["headroom"] = Column("Headroom", lambda result: (headroom_text(result.headroom), ""))
    for key, label in shown_latencies(comparison).items():
        columns[key] = Column(f"{label} p95, ms", _latency(key))
    columns["monthly"] = Column("A month", _amount(lambda result: result.bill.total if result.bill else None))
    if comparison.has_tokens:
        columns["per_request"] = Column("Per thousand requests", _amount(_per_1k_requests))
    elif comparison.has_prompts:
        columns["per_input"] = Column("Per million input tokens", _amount(lambda each: each.cost_per_m_input_tokens))
    columns["unit_cost"] = Column(f"Per {comparison.unit}", _unit_cost)
    columns["peak"] = Column("At peak", _peak)
    return columns


def ranking_headers(comparison: Comparison) -> list[str]:
    return [column.header for column in ranking_columns(comparison).values()]


def ranking_row(comparison: Comparison, result: CandidateResult) -> list[Cell]:
    return [column.cell(result) for column in ranking_columns(comparison).values()]


def ranking_title(ranking: Ranking) -> str:
    return f"Ranking for {ranking.model}" if ranking.model else "Ranking"


def ranking_note(comparison: Comparison) -> str:
    """What the columns mean."""
    tokens = ", and tokens are output tokens" if comparison.has_tokens else ""
    headroom = " Headroom is the growth in traffic that the fleet would bear." * (
        "headroom" in ranking_columns(comparison)
    )
    return (
        f"A request is useful when it meets the target{tokens}. Ranges are what the fit, the measurements' blind spots "
        f"and the sampling allow.{headroom} Cost at peak is one replica flat out, the figure that vendors publish; it "
        "is never ranked by."
    )


def price_source(candidate: Candidate) -> str:
    """With its date. Empty when neither is known."""
    return ", ".join(str(part) for part in (candidate.price_source, candidate.priced_on) if part)


def price_sources(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """For each candidate or pool whose price has a source: its name, and that price with its source."""
    for candidate in {pool.name: pool.candidate for each in comparison.ranked for pool in each.pools}.values():
        if source := price_source(candidate):
            prices = [
                f"{money(price, comparison.scenario.currency)} {price_unit(key, candidate)}"
                for key in PRICE_UNITS
                for way, _, name in [key.partition(".")]
                if (price := getattr(getattr(candidate, way, None), name, None))
            ]
            yield candidate.name, f"{listed(prices) or 'its price'} ({source})"


def cost_at_peak(result: CandidateResult) -> float | None:
    """In the unit that it is ranked by."""
    if result.peak is None:
        return None
    return result.peak.per_m_tokens if result.has_tokens else result.peak.per_1k_requests


def cost_range(cost: Range) -> str:
    """Empty when both ends read the same."""
    low, high = figure(cost.low), figure(cost.high)
    return f"{low} to {high}" if low != high else ""


def headroom_text(headroom: float | None) -> str:
    """Rounded down, so that the fleet does bear what is shown."""
    return NONE if headroom is None else f"{int(headroom * 100 + 1e-9):+,}%"


def category_titles(comparison: Comparison) -> list[str]:
    """For `CATEGORIES`. What an API charges counts as rental."""
    has_api = any(pool.candidate.api for result in comparison.candidates for pool in result.pools)
    return ["Rental or API" if has_api and name == "rental" else name.capitalize() for name in CATEGORIES]


def shown_latencies(comparison: Comparison) -> dict[str, str]:
    if comparison.scenario.job:
        return {}
    return {"ttft_ms": "TTFT", "tpot_ms": "TPOT"} if comparison.has_tokens else {"e2e_ms": "Time"}


def _name(result: CandidateResult) -> Cell:
    flags = [status_words(result)] * (result.status != "ok") + ["poor fit"] * result.has_poor_fit
    return result.name, ", ".join(flags)


def _fleet(result: CandidateResult) -> Cell:
    if not result.replicas:
        return ("API" if result.candidate.api else NONE), ""
    low, high = result.replicas_range or (0, 0)
    at_most = "up to " if any(pool.candidate.fleet.autoscale for pool in result.pools) else ""
    size = " + ".join((f"{at_most}{result.replicas:,}", *spares_in_words(result)))
    return size, f"{low:,} to {high:,}" if low < high else ""


def _share(share: float | None) -> str:
    return NONE if share is None else percent(share)


def _met(comparison: Comparison, result: CandidateResult) -> Cell:
    note = "" if comparison.scenario.job else f"{percent(result.served.busy_hour_attainment)} busy hour"
    if result.usage is None:
        note = "at best"
    elif all(pool.candidate.api for pool in result.pools):
        note = "assumed"
    return percent(result.served.attainment), note


def _latency(key: str) -> Callable[[CandidateResult], Cell]:
    def cell(result: CandidateResult) -> Cell:
        latency = getattr(result.served, key)
        return (figure(latency.p95), "" if result.usage else "alone") if latency else (NONE, "")

    return cell


def _amount(of: Callable[[CandidateResult], float | None]) -> Callable[[CandidateResult], Cell]:
    return lambda result: (NONE if (value := of(result)) is None else money(value, result.currency), "")


def _per_1k_requests(result: CandidateResult) -> float | None:
    return result.cost_per_1k_useful_requests.value if result.cost_per_1k_useful_requests else None


def _unit_cost(result: CandidateResult) -> Cell:
    cost = result.unit_cost
    return (money(cost.value, result.currency), cost_range(cost)) if cost else (NONE, "")


def _peak(result: CandidateResult) -> Cell:
    if result.peak is None or (cost := cost_at_peak(result)) is None:
        return NONE, ""
    point = result.peak.point
    tokens = ((point.input_tokens, "in"), (point.output_tokens if result.has_tokens else None, "out"))
    lengths = ", ".join(f"{count:,.0f} {side}" for count, side in tokens if count)
    return money(cost, result.currency), lengths if result.has_prompts else ""
