"""A portfolio in words: its verdict, why its limits cannot be met, and what its figures leave in doubt."""

from collections.abc import Iterator, Sequence

from tco.analyses.portfolio.layout import counted_as
from tco.analyses.portfolio.options import lacks_sizes
from tco.analyses.portfolio.results import Layout, Limits, Model, Option
from tco.comparison.results import named_notices
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, states_volume
from tco.finding import Finding, Notice
from tco.wording import counted, figure, listed, money, percent


def verdict(layout: Layout, all_gpu: Layout | None, unplaced: int, currency: str) -> str:
    total = layout.total.value
    words = f"Serving {counted(len(layout.placements), 'model')} costs {money(total, currency)} a month"
    if all_gpu and (saving := round(all_gpu.total.value - total, 2)) and all_gpu.total.value:
        words += f", {money(abs(saving), currency)} ({percent(abs(saving) / all_gpu.total.value)}) "
        words += f"{'less' if saving > 0 else 'more'} than the cheapest all-GPU placement"
        words += "" if saving > 0 else ", which ignores the limits"
    elif all_gpu:
        words += ", the same as the cheapest all-GPU placement"
    is_estimate = bool(layout.shared or (all_gpu and all_gpu.shared))
    left_out = f" That leaves out {counted(unplaced, 'model')} with no priced candidate that passes." * bool(unplaced)
    return f"{words}.{' That rests on an estimate of which models can share a device.' * is_estimate}{left_out}"


def why_infeasible(unlimited: Layout | None, limits: Limits, currency: str) -> str:
    if unlimited is None:
        return "No placement fits on the servers already owned. Raise servers_available, or add a candidate to rent."
    needs = [
        f"{count:,} {kind} against {most:,}"
        for kind, most in limits.devices
        if (count := counted_as(kind, unlimited.devices)) > most
    ]
    if limits.power_kw is not None and unlimited.power_kw > limits.power_kw:
        needs.append(f"{figure(unlimited.power_kw)} kW against {limits.power_kw:g}")
    for amount, budget, purpose in (
        (unlimited.total.value, limits.budget_per_month, "a month"),
        (unlimited.purchase, limits.purchase_budget, "of servers"),
    ):
        if budget is not None and amount > budget:
            needs.append(f"{money(amount, currency)} {purpose} against {money(budget, currency)}")
    return f"No placement keeps within the limits. The cheapest one without them needs {listed(needs)}."


def why_unplaced(model: Model) -> str:
    """A portfolio has no --price flag for the usual reason to point to."""
    reasons = {
        each.name: "has no price; give it rent or own" if each.status == "unpriced" else each.reason or "fails"
        for each in model.comparison.ranked
    }
    return " ".join(f"{name} {reason.rstrip('.')}." for name, reason in reasons.items())


def doubts(options: Sequence[Option], layouts: Sequence[Layout], limits: Limits, share: bool) -> Iterator[Finding]:
    if share and len({each.model for each in options}) > 1 and (unsized := _names(filter(lacks_sizes, options))):
        yield Notice(
            "sharing_unknown",
            f"{unsized}: quiet enough to share a device, but kept apart for want of hardware, facts.memory_gb or the "
            "size of the weights. The total, and any saving against all-GPU, may be too high. Give those facts.",
        )
    if limits.power_kw is not None and (unpowered := _names(each for each in options if not has_power(each))):
        message = f"{unpowered}: rented, with no power figure, so counted as 0 kW. Give power if the limit covers them."
        yield Notice("power_not_counted", message)
    if gap := max((layout.gap for layout in layouts), default=0.0):
        message = f"The search was not exhaustive. A placement up to {percent(gap)} cheaper than those shown may exist."
        yield Notice("placement_not_proven", message)


def caveats(layouts: Sequence[Layout]) -> list[str]:
    """What the authors of the measurements in use warn of."""
    concerned: dict[str, dict[Option, None]] = {}
    for option in (each.option for layout in layouts for each in layout.placements):
        for caveat in option.result.caveats:
            concerned.setdefault(caveat, {})[option] = None
    return [f"The measurements of {_names(iter(options))}: {caveat}" for caveat, options in concerned.items()]


def has_power(option: Option) -> bool:
    return all(pool.power for pool in option.result.pools if pool.curve)


def inherited(models: Sequence[Model], layout: Layout | None) -> list[Finding]:
    """The warnings of each model's comparison, and of the candidate that it is placed on."""
    chosen = {each.option.model: each.option.result.notices for each in layout.placements} if layout else {}
    message = f"No volume is given, so it is {DEFAULT_REQUESTS_PER_DAY:,.0f} requests a day. Set requests_per_day."
    assumed = [Notice("volume_assumed", message)]
    return named_notices(
        {
            model.name: [
                *(() if states_volume(model.comparison.stated) else assumed),
                *model.comparison.notices,
                *chosen.get(model, ()),
            ]
            for model in models
        }
    )


def _names(options: Iterator[Option]) -> str:
    names = [f"{option.model.name} on {option.result.name}" for option in options]
    return listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])
