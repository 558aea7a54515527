"""A comparison for the terminal, in 80 columns: the verdict first, then the figures, then what they rest on."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tco.analyses.answers import YearsPlan
from tco.comparison.results import CandidateResult, Comparison, StepKey
from tco.cost.lines import CATEGORIES
from tco.report.assumptions import assumption_paragraphs
from tco.report.findings import brief_notices, fleet_findings, foremost, question
from tco.report.ranking_table import cost_at_peak, ranking_title, shown_latencies
from tco.report.terminal_parts import NONE, bullets, figures_table, lengths_of, number, plain, section, warnings
from tco.report.verdict import caveat_texts, qualifier_texts, verdict_text, why_lost_texts
from tco.sizing.usage import Latency
from tco.wording import figure, listed, percent

_MOST_WARNINGS = 6
_STATUS = {"ok": "", "unpriced": "no price", "fails_slo": "fails SLO", "fails_quality": "fails quality"}
_STEP_HEADERS: dict[StepKey, str] = {
    "peak": "At\npeak",
    "lengths": "Your\nlengths",
    "slo": "The\nSLO",
    "bursts": "\nBursts",
    "quiet_hours": "Quiet\nhours",
    "whole_replicas": "Whole,\nspares",
    "missed": "\nMissed",
    "overheads": "Ops,\nother",
}


def comparison_report(
    comparison: Comparison, every_warning: bool = False, more: Sequence[Group] = (), years: YearsPlan | None = None
) -> Group:
    """`more` are sections to follow the ranking."""
    ranked, currency = comparison.ranked, comparison.scenario.currency
    traffic, targets = question(comparison)
    sized = [result for result in ranked if result.usage]
    fleets = [(result, fleet_findings(comparison, result, with_outage=False)) for result in sized]
    return Group(
        plain(comparison.scenario.name, "bold underline"),
        plain(f"Traffic: {traffic}."),
        plain(f"Target: {targets}."),
        Text(),
        plain(verdict_text(comparison, years), "bold green" if comparison.recommended else "bold"),
        *map(plain, qualifier_texts(comparison)),
        *_rankings(comparison),
        _why_not(comparison),
        *more,
        bullets("Caveats of the measurements", caveat_texts(comparison)),
        *_monthly_costs(sized, currency),
        *_steps(sized, comparison),
        *_outages(sized, currency),
        *_energy(sized),
        bullets("Fleets", (_about(result, "; ".join(found)) for result, found in fleets if found)),
        bullets("Assumptions", assumption_paragraphs(comparison)),
        warnings(comparison.all_notices) if every_warning else _brief_warnings(comparison),
    )


def _why_not(comparison: Comparison) -> Group:
    """The verdict on a lone candidate that is too slow gives its reason already."""
    ranked = comparison.ranked
    is_said = len(ranked) == 1 and ranked[0].status == "fails_slo"
    title = "Why not the others" if any(ranking.winner for ranking in comparison.rankings) else "Why not"
    return bullets(
        title, (_about(comparison.named(name), why) for name, why in why_lost_texts(comparison).items() if not is_said)
    )


def _brief_warnings(comparison: Comparison) -> Group:
    shown, rest = foremost(brief_notices(comparison), _MOST_WARNINGS)
    codes = listed(list(dict.fromkeys(notice.code for notice in rest)))
    return Group(
        bullets("Warnings", (f"{each.text} [{each.code}]" for each in shown)),
        *([plain(f"Also {codes}: see --all-warnings.")] if rest else []),
    )


def _about(result: CandidateResult, clause: str) -> Text:
    return Text.assemble(plain(result.name, "bold"), plain(f" {clause.rstrip('.')}."))


def _rankings(comparison: Comparison) -> Iterator[RenderableType]:
    has_tokens, is_job = comparison.has_tokens, comparison.scenario.job is not None
    latencies = shown_latencies(comparison)
    headers = (
        *("Repl.\n(range)", "\nUtil.", "On\ntime" if is_job else "In\nSLO"),
        *(f"{label}\np95 ms" for label in latencies.values()),
        "Per\nmonth",
        *(
            ("Per M useful\ntok. (range)", "At peak\n(in/out)")
            if has_tokens
            else ("Per 1k useful\nreq. (range)", "At\npeak")
        ),
    )
    for ranking in comparison.rankings:
        table = figures_table("\nCandidate", *headers)
        for result in map(comparison.named, ranking.names):
            table.add_row(
                *_fleet_cells(result),
                *(_p95(getattr(result.served, key)) for key in latencies),
                *_cost_cells(result, comparison),
                style="bold" if result.name == ranking.winner else "",
            )
        title = ranking_title(ranking)
        yield section(f"{title}, in {comparison.scenario.currency}{'; tokens are output tokens' * has_tokens}", table)


def _fleet_cells(result: CandidateResult) -> list[Text]:
    low, high = result.replicas_range or (0, 0)
    at_most = "<=" if any(pool.candidate.fleet.autoscale for pool in result.pools) else ""
    spares = f"+{result.spare_replicas}" if result.spare_replicas else ""
    replicas = f"{at_most}{result.replicas:,}{spares}" if result.replicas else NONE
    return [
        _two_lines(result.name, _STATUS[result.status] or "poor fit" * result.has_poor_fit, "red"),
        _two_lines(replicas, f"{low}-{high}" if low < high else ""),
        plain(NONE if result.utilisation is None else percent(result.utilisation)),
        plain(percent(result.served.attainment)),
    ]


def _cost_cells(result: CandidateResult, comparison: Comparison) -> list[Text]:
    cost, peak = result.unit_cost, result.peak
    ends = dict.fromkeys((figure(cost.low), figure(cost.high))) if cost else {}
    return [
        plain(figure(result.bill.total) if result.bill else NONE),
        _two_lines(figure(cost.value) if cost else NONE, "-".join(ends) if len(ends) > 1 else ""),
        _two_lines(
            number(cost_at_peak(result, comparison)), lengths_of(peak.point) if peak and comparison.has_tokens else ""
        ),
    ]


def _two_lines(first: str, second: str, style: str = "not bold") -> Text:
    return Text.assemble(plain(first), plain(f"\n{second}" if second else "", style))


def _p95(latency: Latency | None) -> Text:
    return plain(figure(latency.p95) if latency else NONE)


def _shown(title: str, table: Table) -> Iterator[RenderableType]:
    if table.row_count:
        yield section(title, table)


def _monthly_costs(results: Sequence[CandidateResult], currency: str) -> Iterator[RenderableType]:
    """Left out when every bill is a single line, which the ranking already shows."""
    bills = [(result, result.bill) for result in results if result.bill]
    if len({line.category for _, bill in bills for line in bill.lines if line.amount}) < 2:
        return
    table = figures_table("Candidate", *(f" {name.capitalize()}" for name in CATEGORIES), " Total")
    for result, bill in bills:
        amounts = (*(bill.category(name) for name in CATEGORIES), bill.total)
        table.add_row(plain(result.name), *(plain(figure(amount)) for amount in amounts))
        if loaded := result.fully_loaded:
            amounts = (*(loaded.category(name) for name in CATEGORIES), loaded.total)
            table.add_row(plain("  fully loaded"), *(plain(figure(amount)) for amount in amounts))
    yield from _shown(f"Monthly cost, in {currency}", table)


def _steps(results: Sequence[CandidateResult], comparison: Comparison) -> Iterator[RenderableType]:
    """Without the steps that add nothing for any candidate. A request can cost too little to show per thousand."""
    costs = {
        result: result.unit_cost.value
        for result in results
        if result.name in comparison.waterfalls and result.unit_cost
    }
    is_tiny = not comparison.has_tokens and min(costs.values(), default=1) < 0.1
    scale, unit = (1000, "million useful requests") if is_tiny else (1, comparison.unit)
    rows: dict[CandidateResult, dict[StepKey, str]] = {}
    for result, cost in costs.items():
        decimals = len(figure(cost * scale).partition(".")[2])
        amounts = {key: amount * scale for key, amount in comparison.waterfalls[result.name].items()}
        cells = {key: f"{amount:+,.{decimals}f}" for key, amount in amounts.items() if round(amount, decimals)}
        rows[result] = {**cells, "peak": figure(amounts["peak"])}
    headers: dict[StepKey, str] = _STEP_HEADERS if comparison.has_tokens else {**_STEP_HEADERS, "lengths": "Flat\nout"}
    keys = [key for key in headers if any(key in cells for cells in rows.values())]
    table = figures_table("\nCandidate", *map(headers.__getitem__, keys), "Real\ncost")
    for result, cells in rows.items():
        real = plain(figure(costs[result] * scale), "bold")
        table.add_row(plain(result.name), *(plain(cells.get(key, "0")) for key in keys), real)
    yield from _shown(f"From cost at peak to real cost, in {comparison.scenario.currency} per {unit}", table)


def _energy(results: Sequence[CandidateResult]) -> Iterator[RenderableType]:
    table = figures_table("Candidate", " kWh a month", " J per useful token", " Peak kW", " kg CO2", " Power")
    for result in results:
        if energy := result.energy:
            figures = (energy.kwh, result.joules_per_useful_token, energy.peak_kw, energy.co2_kg)
            basis = "estimate" if energy.is_estimate else "wall"
            table.add_row(plain(result.name), *(plain(number(each)) for each in figures), plain(basis))
    yield from _shown("Energy, with PUE", table)


def _outages(results: Sequence[CandidateResult], currency: str) -> Iterator[RenderableType]:
    table = figures_table("Candidate", " In SLO", " With one more spare", f" Its {currency} a month")
    for result in results:
        if outage := result.sizing.outage:
            cells = (percent(outage.attainment), percent(outage.attainment_with_extra_spare), number(result.spare_cost))
            table.add_row(plain(result.name), *map(plain, cells))
    yield from _shown("The busy hour with one server down", table)
