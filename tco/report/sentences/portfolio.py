"""A portfolio's verdict, its assumptions and its warnings."""

from collections.abc import Sequence

from tco.report.sentences import warning, words
from tco.report.wording import counted, figure, listed, money, percent

Placed = Sequence[tuple[str, str]]
"""Models, each with a candidate."""


@words
def portfolio_placed(
    *, models: int, total: float, all_gpu: float | None, currency: str, is_estimate: bool, unplaced: int
) -> str:
    text = f"Serving {counted(models, 'model')} costs {money(total, currency)} a month"
    if all_gpu and (saving := round(all_gpu - total, 2)):
        text += f", {money(abs(saving), currency)} ({percent(abs(saving) / all_gpu)}) "
        text += f"{'less' if saving > 0 else 'more'} than the cheapest all-GPU placement"
        text += "" if saving > 0 else ", which ignores the limits"
    elif all_gpu is not None:
        text += ", the same as the cheapest all-GPU placement"
    left_out = f" That leaves out {counted(unplaced, 'model')} with no priced candidate that passes." * bool(unplaced)
    return f"{text}.{' That rests on an estimate of which models can share a device.' * is_estimate}{left_out}"


@words
def portfolio_has_no_option() -> str:
    return "No model has a candidate that passes and has a price."


@words
def portfolio_outgrows_its_servers() -> str:
    return "No placement fits on the servers already owned. Raise servers_available, or add a candidate to rent."


@words
def portfolio_breaks_limits(
    devices: Sequence[tuple[str, int, int]], amounts: Sequence[tuple[str, float, float]], currency: str
) -> str:
    """Each limit comes with what is needed and what is allowed."""
    needs = [f"{needed:,} {kind} against {most:,}" for kind, needed, most in devices]
    purposes = {"budget_per_month": "a month", "purchase_budget": "of servers"}
    needs += [
        f"{figure(needed)} kW against {most:g}"
        if limit == "power_kw"
        else f"{money(needed, currency)} {purposes[limit]} against {money(most, currency)}"
        for limit, needed, most in amounts
    ]
    return f"No placement keeps within the limits. The cheapest one without them needs {listed(needs)}."


@words
def sharing_is_estimated(memory_margin: float, runtime_gb: float, most_busy: float) -> str:
    return (
        "Sharing is an estimate, not a simulation. Models take turns on the device, with their busy hours together. "
        f"Each takes {memory_margin:g} times its weights and {runtime_gb:g} GB of memory. The device is at most "
        f"{most_busy:.0%} busy, and less where an SLO is tight. Replay the real mix before you rely on it."
    )


@words
def all_gpu_uses_other_hardware(models: Sequence[str]) -> str:
    return f"No GPU candidate passes for {listed(models)}, so the all-GPU total uses other hardware."


@words
def caveat_of_placed(placed: Placed, caveat: str) -> str:
    return f"The measurements of {_names(placed)}: {caveat}"


@warning
def sharing_unknown(placed: Placed) -> str:
    return (
        f"{_names(placed)}: quiet enough to share a device, but kept apart for want of hardware, facts.memory_gb or "
        "the size of the weights. The total, and any saving against all-GPU, may be too high. Give those facts."
    )


@warning
def power_not_counted(placed: Placed) -> str:
    return f"{_names(placed)}: rented, with no power figure, so counted as 0 kW. Give power if the limit covers them."


@warning
def placement_not_proven(gap: float) -> str:
    return f"The search was not exhaustive. A placement up to {percent(gap)} cheaper than those shown may exist."


@warning
def volume_assumed(requests_per_day: float) -> str:
    return f"No volume is given, so it is {requests_per_day:,.0f} requests a day. Set requests_per_day."


@warning
def finance_not_planned() -> str:
    return (
        "A portfolio is placed for today's traffic and prices, so [finance] plays no part in it: no growth, "
        "discounting or lead time. For a model's plan over years, run tco compare on its scenario."
    )


@warning
def site_limit_not_shared(max_kw: float) -> str:
    return (
        f"Its site.max_kw of {max_kw:g} caps its own servers only, and the other models' come on top. To cap them "
        "all together, give --max-kw."
    )


def _names(placed: Placed) -> str:
    names = [f"{model} on {candidate}" for model, candidate in placed]
    return listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])
