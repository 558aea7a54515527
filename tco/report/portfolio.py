"""A portfolio for the terminal and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from rich.console import Group, RenderableType
from rich.text import Text

from tco.analyses.portfolio.results import Layout, Placement, Portfolio
from tco.comparison.results import CandidateResult
from tco.finding import Finding
from tco.report.document import Document
from tco.report.sentences import sentence, warning_documents
from tco.report.terminal_parts import NONE, bullets, figures_table, number, plain, section, warnings
from tco.report.terminal_tables import replicas_and_spares
from tco.report.wording import figure, listed, percent


def portfolio_document(portfolio: Portfolio) -> Document:
    layout, all_gpu = portfolio.layout, portfolio.all_gpu
    return {
        "schema": 1,
        "currency": portfolio.currency,
        "feasible": layout is not None,
        "verdict": sentence(portfolio.verdict),
        "monthly_cost": layout and layout.total.value,
        "all_gpu_monthly_cost": all_gpu and all_gpu.total.value,
        "saving": portfolio.saving,
        "apart_monthly_cost": portfolio.apart,
        "all_gpu_apart_monthly_cost": portfolio.all_gpu_apart,
        "limits": asdict(portfolio.limits) | {"devices": dict(portfolio.limits.devices)},
        "placement": layout and _layout(layout),
        "all_gpu": all_gpu and _layout(all_gpu),
        "unplaced": [{"name": name, "reason": reason} for name, reason in unplaced(portfolio).items()],
        "assumptions": list(map(sentence, portfolio.assumptions)),
        "warnings": warning_documents(portfolio.notices),
    }


def _layout(layout: Layout) -> Document:
    return {
        "monthly_cost": asdict(layout.total),
        "power_kw": layout.power_kw,
        "purchase": layout.purchase,
        "gap": layout.gap,
        "models": [_placement(each) for each in layout.placements],
        "devices": [asdict(each) for each in layout.devices],
        "machines": [
            {"machine": each.machine.label, "count": each.count, "slots_used": each.slots_used}
            | {"slots_each": each.machine.slots, "monthly_cost_each": each.machine.monthly}
            for each in layout.holdings
        ],
        "shared_replicas": [
            asdict(each) | {"machine": each.machine.label, "is_estimate": True} for each in layout.shared
        ],
    }


def _placement(placement: Placement) -> Document:
    option, result = placement.option, placement.option.result
    return {
        "name": option.model.name,
        "scenario": option.model.source and str(option.model.source),
        "candidate": result.name,
        "machine": option.machine and option.machine.label,
        "replicas": result.replicas,
        "spare_replicas": result.spare_replicas,
        "shared_replica": placement.shared_replica,
        "monthly_cost": placement.monthly,
        "monthly_cost_alone": result.bill and result.bill.total,
        "cost_per_m_useful_tokens": per_m_useful_tokens(placement),
    }


def per_m_useful_tokens(placement: Placement) -> float | None:
    tokens = placement.option.result.useful_output_tokens
    return placement.monthly / tokens * 1e6 if tokens else None


def portfolio_report(portfolio: Portfolio, every_warning: bool = False) -> Group:
    layout = portfolio.layout
    return Group(
        plain("Portfolio", "bold underline"),
        *([plain(f"Limits: {stated}.")] if (stated := stated_limits(portfolio)) else []),
        Text(),
        plain(sentence(portfolio.verdict), "bold green" if layout else "bold"),
        *(_tables(portfolio, layout) if layout else ()),
        bullets("Not placed", (f"{name}: {reason}" for name, reason in unplaced(portfolio).items())),
        bullets("Assumptions", list(map(sentence, portfolio.assumptions))),
        warnings(portfolio.notices) if every_warning else bullets("Warnings", _one_of_each(portfolio.notices)),
    )


def unplaced(portfolio: Portfolio) -> dict[str, str]:
    """Why each model is left out. A portfolio has no --price flag for the usual reason to point to."""

    def why(result: CandidateResult) -> str:
        reason = sentence(result.reason) if result.reason else "fails"
        reason = "has no price; give it rent or own" if result.status == "unpriced" else reason
        return f"{result.name} {reason.rstrip('.')}."

    return {model.name: " ".join(map(why, model.comparison.ranked)) for model in portfolio.unplaced}


def stated_limits(portfolio: Portfolio) -> str:
    limits, currency = portfolio.limits, portfolio.currency
    amounts = {"kW": limits.power_kw, f"{currency} a month": limits.budget_per_month}
    amounts[f"{currency} of servers"] = limits.purchase_budget
    return listed([f"{most:,.10g} {unit}" for unit, most in (*limits.devices, *amounts.items()) if most is not None])


def _one_of_each(notices: tuple[Finding, ...]) -> Iterator[Text]:
    for code in dict.fromkeys(notice.code for notice in notices):
        first, *others = (notice for notice in notices if notice.code == code)
        more = f" And {len(others)} more like it: see --all-warnings." * bool(others)
        yield plain(sentence(first) + more) + plain(f" [{code}]", "dim")


def _tables(portfolio: Portfolio, layout: Layout) -> Iterator[RenderableType]:
    models = figures_table("\nModel", "\nRepl.", "Shared\nreplica", "Per\nmonth", "If\nalone", "Per M\ntokens")
    for each in layout.placements:
        result = each.option.result
        cells = (
            f"{each.option.model.name} on {result.name}",
            replicas_and_spares(result),
            f"#{each.shared_replica}" if each.shared_replica else NONE,
            *map(number, (each.monthly, result.bill.total if result.bill else None, per_m_useful_tokens(each))),
        )
        models.add_row(*map(plain, cells))
    yield section(f"Placement, in {portfolio.currency}; tokens are useful output tokens", models)

    shared = figures_table("Replica", " Models", " Memory, GB", " Busy", " May be")
    for at, replica in enumerate(layout.shared, start=1):
        memory = f"{figure(replica.memory_gb)} of {replica.machine.memory_gb:g}"
        figures = (str(len(replica.models)), memory, percent(replica.busy), percent(replica.tolerance))
        shared.add_row(plain(f"#{at} {replica.machine.label}"), *map(plain, figures))
    if layout.shared:
        yield section("Shared replicas, an estimate, in the busy hour", shared)

    totals = figures_table("Placement", " Per month", " Range")
    for label, known in (("As above", layout), ("All-GPU, pooled by the same rules", portfolio.all_gpu)):
        if known:
            total = known.total
            low, high = figure(total.low), figure(total.high)
            ends = f"{low}-{high}" if low != high else NONE
            totals.add_row(plain(label), plain(figure(total.value)), plain(ends))
    for label, amount in (("Each model apart", portfolio.apart), ("All-GPU, each apart", portfolio.all_gpu_apart)):
        totals.add_row(plain(label), plain(number(amount)), plain(NONE))
    yield section(f"Totals, in {portfolio.currency}", totals)
    held = [f"{each.count:,} x {each.hardware}" for each in layout.devices]
    held += [f"{figure(layout.power_kw)} kW at peak, where power is known"] * bool(layout.power_kw)
    held += [f"{figure(layout.purchase)} {portfolio.currency} of servers to buy"] * bool(layout.purchase)
    yield bullets("What it takes", held)
