"""The tables of a comparison in the terminal. Each gives nothing when it would have no row."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from tco.comparison.results import CandidateResult, Comparison, PoolResult, StepKey
from tco.cost.lines import CATEGORIES
from tco.report.ranking_table import (
    cost_at_peak,
    headroom_text,
    ranking_columns,
    ranking_title,
    shown_latencies,
    status_words,
)
from tco.report.terminal_parts import NONE, figures_table, lengths_of, number, plain, section
from tco.report.wording import counted, figure, percent
from tco.report.workloads import TextTable

Sections = Iterator[RenderableType]

_STEP_HEADERS: dict[StepKey, str] = {
    "peak": "At\npeak",
    "lengths": "Your\nlengths",
    "slo": "The\nSLO",
    "bursts": "\nBursts",
    "quiet_hours": "Quiet\nhours",
    "whole_replicas": "Unused\ncapacity",
    "missed": "\nMisses",
    "overheads": "Other\ncosts",
}


def rankings(comparison: Comparison, results: Sequence[CandidateResult]) -> Sections:
    shown = ranking_columns(comparison)
    headers = {
        "replicas": "Replicas\n(range)",
        "utilisation": "\nUsed",
        "attainment": "On\ntime" if comparison.scenario.job else "In\nSLO",
        "headroom": "Head-\nroom",
        "monthly": "Per\nmonth",
        "per_request": "Per 1k\nrequests",
        "per_input": "Per M input\ntokens",
        "unit_cost": "Per M useful\ntokens (range)" if comparison.has_tokens else "Per 1k useful\nrequests (range)",
    }
    keys = [key for key in headers if key in shown]
    for ranking in comparison.rankings:
        table = figures_table("\nCandidate", *map(headers.__getitem__, keys))
        for result in (each for each in results if each.name in ranking.names):
            cells = _ranking_cells(result)
            name = plain(result.name) + plain(" (poor fit)" * (result.has_poor_fit and result.status == "ok"), "red")
            style = "bold" if result.name == ranking.winner else ""
            table.add_row(name, *(cells[key] for key in keys), style=style)
        for key, column in zip(keys, table.columns[1:], strict=True):
            if key in ("replicas", "unit_cost"):  # When space is short, a range goes under its figure.
                column.no_wrap, column.overflow = False, "fold"
        title = f"{ranking_title(ranking)}, in {comparison.scenario.currency}"
        yield section(title + "; tokens are output tokens" * comparison.has_tokens, table)


def _spares(pool: PoolResult) -> str:
    """An owned spare is a whole server."""
    if not (pool.usage and (replicas := pool.usage.spare_replicas)):
        return ""
    return f"+{counted(replicas / own.replicas_per_server, 'server') if (own := pool.candidate.own) else replicas}"


def replicas_and_spares(result: CandidateResult) -> str:
    at_most = "<=" if any(pool.candidate.fleet.autoscale for pool in result.pools) else ""
    spares = "".join(map(_spares, result.pools))
    return f"{at_most}{result.replicas:,}{spares}" if result.replicas else "API" if result.candidate.api else NONE


def _ranking_cells(result: CandidateResult) -> dict[str, Text]:
    low, high = result.replicas_range or (0, 0)
    cost, per_1k, used = result.unit_cost, result.cost_per_1k_useful_requests, result.utilisation
    ends = dict.fromkeys((figure(cost.low), figure(cost.high))) if cost else {}
    unit_cost = number(cost.value if cost else None) + f" ({'-'.join(ends)})" * (len(ends) > 1)
    return {
        "replicas": plain(replicas_and_spares(result) + f" ({low}-{high})" * (low < high)),
        "utilisation": plain(NONE if used is None else "<1%" if 0 < used < 0.005 else f"{used:.0%}"),
        "attainment": plain(percent(result.served.attainment)),
        "headroom": plain(headroom_text(result.headroom)),
        "monthly": plain(number(result.bill.total if result.bill else None)),
        "per_request": plain(number(per_1k.value if per_1k else None)),
        "per_input": plain(number(result.cost_per_m_input_tokens)),
        "unit_cost": plain(unit_cost)
        if result.status == "ok"
        else plain(status_words(result).replace(" the ", " "), "red"),
    }


def latencies(comparison: Comparison) -> Sections:
    """With the cost at peak, which the ranking has no room for."""
    shown = shown_latencies(comparison)
    headers = [" Busy hour\nin SLO"] * bool(shown) + [f"{label}\n p95, ms" for label in shown.values()]
    table = figures_table("\nCandidate", *headers, " Cost at\npeak", *[" At tokens\nin/out"] * comparison.has_tokens)
    for result in comparison.ranked:
        cells = [percent(result.served.busy_hour_attainment)] * bool(shown)
        cells += [figure(latency.p95) if (latency := getattr(result.served, key)) else NONE for key in shown]
        cells += [number(cost_at_peak(result))]
        cells += [lengths_of(result.peak.point) if result.peak else NONE] * comparison.has_tokens
        table.add_row(plain(result.name), *map(plain, cells))
    yield from _shown("Latency, and one replica flat out" if shown else "One replica flat out", table)


def waterfalls(comparison: Comparison, results: Sequence[CandidateResult]) -> Sections:
    """Without the steps that add nothing for any candidate. A request can cost too little to show per thousand."""
    results = [result for result in results if result.name in comparison.waterfalls]
    costs = {result.name: result.unit_cost.value for result in results if result.unit_cost}
    is_tiny = not comparison.has_tokens and min(costs.values(), default=1) < 0.1
    scale, unit = (1000, "million useful requests") if is_tiny else (1, comparison.unit)
    rows: dict[str, dict[StepKey, str]] = {}
    for name, cost in costs.items():
        decimals = len(figure(cost * scale).partition(".")[2])
        amounts = {key: amount * scale for key, amount in comparison.waterfalls[name].items()}
        cells = {key: f"{amount:+,.{decimals}f}" for key, amount in amounts.items() if round(amount, decimals)}
        rows[name] = {**cells, "peak": figure(amounts["peak"])}
    headers: dict[StepKey, str] = _STEP_HEADERS if comparison.has_prompts else {**_STEP_HEADERS, "lengths": "Flat\nout"}
    keys = [key for key in headers if any(key in cells for cells in rows.values())]
    table = figures_table("\nCandidate", *map(headers.__getitem__, keys), "Real\ncost")
    for name, cells in rows.items():
        real = plain(figure(costs[name] * scale), "bold")
        table.add_row(plain(name), *(plain(cells.get(key, "0")) for key in keys), real)
    yield from _shown(f"From cost at peak to real cost, in {comparison.scenario.currency} per {unit}", table)


def monthly_costs(comparison: Comparison) -> Sections:
    """Left out when every bill is a single line, which the ranking already shows."""
    bills = [(result, result.bill) for result in comparison.ranked if result.bill]
    if len({line.category for _, bill in bills for line in bill.lines if line.amount}) < 2:
        return
    table = figures_table("Candidate", *(f" {name.capitalize()}" for name in CATEGORIES), " Total")
    for result, bill in bills:
        for label, each in ((result.name, bill), ("  fully loaded", result.fully_loaded)):
            if each:
                amounts = (*(each.category(name) for name in CATEGORIES), each.total)
                table.add_row(plain(label), *(plain(figure(amount)) for amount in amounts))
    yield from _shown(f"Monthly cost, in {comparison.scenario.currency}", table)


def energy(comparison: Comparison) -> Sections:
    table = figures_table("Candidate", " kWh a month", " J per useful token", " Peak kW", " kg CO2", " Power")
    for result in comparison.ranked:
        if used := result.energy:
            figures = (used.kwh, result.joules_per_useful_token, used.peak_kw, used.co2_kg)
            basis = "estimate" if used.is_estimate else "wall"
            table.add_row(plain(result.name), *(plain(number(each)) for each in figures), plain(basis))
    yield from _shown("Energy, with PUE", table)


def outages(comparison: Comparison) -> Sections:
    table = figures_table(
        "Candidate", " In SLO", " With one more spare", f" Its {comparison.scenario.currency} a month"
    )
    for result in comparison.ranked:
        if result.usage and (outage := result.sizing.outage):
            cells = (percent(outage.attainment), percent(outage.attainment_with_extra_spare), number(result.spare_cost))
            table.add_row(plain(result.name), *map(plain, cells))
    yield from _shown("The busy hour with one server down", table)


def text_table(table: TextTable | None) -> Sections:
    if table:
        label, *headers = ("\n".join(textwrap.wrap(header, 14)) for header in table.headers)
        drawn = figures_table(label, *(" " + header.replace("\n", "\n ") for header in headers))
        for row in table.rows:
            drawn.add_row(*map(plain, row))
        yield from _shown(table.title, drawn)


def _shown(title: str, table: Table) -> Sections:
    if table.row_count:
        yield section(title, table)
