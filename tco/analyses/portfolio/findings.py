"""A portfolio's verdict, the limits that it cannot meet, and what its figures leave in doubt."""

from collections.abc import Iterable, Iterator, Sequence

from tco.analyses.portfolio.layout import counted_as
from tco.analyses.portfolio.options import lacks_sizes
from tco.analyses.portfolio.results import Layout, Limits, Model, Option
from tco.comparison.results import named_notices
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, states_volume
from tco.finding import Finding


def verdict(layout: Layout, all_gpu: Layout | None, unplaced: int, currency: str) -> Finding:
    return Finding(
        "portfolio_placed",
        models=len(layout.placements),
        total=layout.total.value,
        all_gpu=all_gpu.total.value if all_gpu else None,
        currency=currency,
        is_estimate=bool(layout.shared or (all_gpu and all_gpu.shared)),
        unplaced=unplaced,
    )


def why_infeasible(unlimited: Layout | None, limits: Limits, currency: str) -> Finding:
    if unlimited is None:
        return Finding("portfolio_outgrows_its_servers")
    devices = [(kind, counted_as(kind, unlimited.devices), most) for kind, most in limits.devices]
    amounts = [
        ("power_kw", unlimited.power_kw, limits.power_kw),
        ("budget_per_month", unlimited.total.value, limits.budget_per_month),
        ("purchase_budget", unlimited.purchase, limits.purchase_budget),
    ]
    return Finding("portfolio_breaks_limits", devices=_broken(devices), amounts=_broken(amounts), currency=currency)


def doubts(options: Sequence[Option], layouts: Sequence[Layout], limits: Limits, share: bool) -> Iterator[Finding]:
    if share and len({each.model for each in options}) > 1 and (unsized := _placed(filter(lacks_sizes, options))):
        yield Finding("sharing_unknown", placed=unsized)
    if limits.power_kw is not None and (unpowered := _placed(each for each in options if not _has_power(each))):
        yield Finding("power_not_counted", placed=unpowered)
    if gap := max((layout.gap for layout in layouts), default=0.0):
        yield Finding("placement_not_proven", gap=gap)


def caveats(layouts: Sequence[Layout]) -> list[Finding]:
    """What the authors of the measurements in use warn of."""
    concerned: dict[str, dict[Option, None]] = {}
    for option in (each.option for layout in layouts for each in layout.placements):
        for caveat in option.result.caveats:
            concerned.setdefault(caveat, {})[option] = None
    return [Finding("caveat_of_placed", placed=_placed(each), caveat=caveat) for caveat, each in concerned.items()]


def inherited(models: Sequence[Model], layout: Layout | None) -> list[Finding]:
    """The warnings of each model's scenario and comparison, and of the candidate that it is placed on."""
    chosen = (
        {
            each.option.model: each.option.model.comparison.warnings_of[each.option.result.name]
            for each in layout.placements
        }
        if layout
        else {}
    )
    return named_notices(
        {model.name: [*_of_scenario(model), *model.comparison.notices, *chosen.get(model, ())] for model in models}
    )


def _of_scenario(model: Model) -> Iterator[Finding]:
    stated = model.comparison.stated
    if not states_volume(stated):
        yield Finding("volume_assumed", requests_per_day=DEFAULT_REQUESTS_PER_DAY)
    if stated.finance:
        yield Finding("finance_not_planned")
    if stated.site.max_kw:
        yield Finding("site_limit_not_shared", max_kw=stated.site.max_kw)


def _broken(limits: Iterable[tuple[str, float, float | None]]) -> tuple[tuple[str, float, float], ...]:
    return tuple((limit, needed, most) for limit, needed, most in limits if most is not None and needed > most)


def _has_power(option: Option) -> bool:
    return all(pool.power for pool in option.result.pools if pool.curve)


def _placed(options: Iterable[Option]) -> tuple[tuple[str, str], ...]:
    return tuple((option.model.name, option.result.name) for option in options)
