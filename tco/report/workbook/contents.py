"""All that a workbook shows, worked out before a cell is written."""

from collections.abc import Mapping
from dataclasses import dataclass

from tco.analyses.answers import BreakEven, Sensitivity, YearsPlan
from tco.analyses.sweep.axis import MOST_REQUESTS_PER_DAY, volume_axis
from tco.analyses.years import plan_years
from tco.analyses.years.estimates import PlanEstimates
from tco.analyses.years.fleets import SMALL_FLEET
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.cost.cash_flow import whole_months
from tco.report.workbook import styles
from tco.report.workbook.styles import Style
from tco.scenario.changes import with_changes
from tco.scenario.prices import Finance

MULTIPLES = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0)
GROWTHS = (0.0, 0.25, 0.5, 1.0)
_MOST_GROWN = 40
"""A growth that would multiply the volume by more than this is not offered."""
_MONTHS_LAID_OUT = 60


@dataclass(frozen=True, eq=False)
class Volume:
    multiple: float
    comparison: Comparison
    plans: Mapping[float, YearsPlan]
    """By growth a year, rising. Only with `[finance]`: otherwise every month needs the comparison's own fleet."""

    @property
    def requests(self) -> float:
        """A day, or in one run of a job."""
        job = self.comparison.scenario.job
        return job.requests if job else volume_axis(self.comparison).now or 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Contents:
    volumes: tuple[Volume, ...]
    breakeven: BreakEven | None = None
    sensitivity: Sensitivity | None = None
    years: YearsPlan | None = None
    """The plan as it was run."""
    command: str | None = None

    @property
    def plan(self) -> Volume:
        return next(volume for volume in self.volumes if volume.multiple == 1)

    @property
    def comparison(self) -> Comparison:
        return self.plan.comparison

    @property
    def finance(self) -> Finance:
        return self.comparison.scenario.finance or Finance()

    @property
    def is_steady(self) -> bool:
        return _is_steady(self.finance)

    @property
    def sizes_every_growth(self) -> bool:
        """At the plan's volume. Otherwise it sizes only the stated one."""
        return _has_a_small_fleet(self.comparison)

    @property
    def months_laid_out(self) -> int:
        return _months_laid_out(self.finance)

    @property
    def currency(self) -> str:
        return self.comparison.scenario.currency

    @property
    def volume_unit(self) -> str:
        return "requests in the job" if self.comparison.scenario.job else "requests a day"

    @property
    def unit_decimals(self) -> int:
        """Three digits at the plan's volume, and no fewer than two at any other."""
        return max(
            styles.decimals_for(
                (result.unit_cost.value for result in volume.comparison.candidates if result.unit_cost),
                digits=3 if volume is self.plan else 2,
            )
            for volume in self.volumes
        )

    @property
    def unit_money(self) -> Style:
        return styles.money(self.currency, self.unit_decimals)

    @property
    def other_unit_money(self) -> Style:
        """Requests stand beside tokens, and input tokens beside requests."""
        results = self.comparison.candidates
        per_request = (cost.value for result in results if (cost := result.cost_per_1k_useful_requests))
        costs = per_request if self.comparison.has_tokens else (result.cost_per_m_input_tokens for result in results)
        return styles.money(self.currency, styles.decimals_for(costs))

    @property
    def month_decimals(self) -> int:
        """Cents only where a bill is small."""
        totals = (result.bill.total for result in self.comparison.candidates if result.bill)
        return 2 if styles.decimals_for(totals, at_least=0) else 0

    @property
    def month_money(self) -> Style:
        return styles.money(self.currency, self.month_decimals)


def simulate_volumes(
    planner: Planner, comparison: Comparison, multiples: tuple[float, ...] = MULTIPLES
) -> tuple[Volume, ...]:
    """A trace is scaled and a job resized. A fleet that the scenario states stays as stated."""
    axis, finance = volume_axis(comparison), comparison.scenario.finance
    now = axis.now or 0.0
    others = [each for each in multiples if each != 1 and each * now <= MOST_REQUESTS_PER_DAY]
    scenarios = [
        with_changes(comparison.scenario, axis.changes(each * now), f"{each:g} times the volume") for each in others
    ]
    compared = planner.compare_many(scenarios, "rough" if comparison.method == "rough" else "quick")
    by_multiple = {1.0: comparison, **dict(zip(others, compared, strict=True))}
    plans = _plans(planner, by_multiple, finance) if finance else {}
    return tuple(Volume(multiple, each, plans.get(multiple, {})) for multiple, each in sorted(by_multiple.items()))


def _plans(
    planner: Planner, starts: Mapping[float, Comparison], stated: Finance
) -> dict[float, dict[float, YearsPlan]]:
    """For each volume and growth. Those that are not sized as `compare` sizes them are interpolated."""
    years = _months_laid_out(stated) / 12
    growths = sorted({stated.growth_per_year, *(each for each in GROWTHS if (1 + each) ** years <= _MOST_GROWN)})
    finances = {each: stated.model_copy(update={"growth_per_year": each, "horizon_years": years}) for each in growths}
    estimates = PlanEstimates(planner, starts[1.0], list(starts.values()), list(finances.values()))
    sized = growths if _has_a_small_fleet(starts[1.0]) else [stated.growth_per_year]

    def plan(multiple: float, growth: float) -> YearsPlan:
        start, finance = starts[multiple], finances[growth]
        is_sized = multiple == 1 and growth in sized
        return plan_years(planner, start, finance) if is_sized else estimates.plan(start, finance)

    return {multiple: {growth: plan(multiple, growth) for growth in growths} for multiple in starts}


def _has_a_small_fleet(comparison: Comparison) -> bool:
    """One more replica is then a large step, whose month is worth finding at every growth."""
    return any(each.status == "ok" and 0 < (each.replicas or 0) <= SMALL_FLEET for each in comparison.candidates)


def _is_steady(finance: Finance) -> bool:
    return not (finance.growth_per_year or finance.seasons)


def _months_laid_out(finance: Finance) -> int:
    """With steady traffic the horizon can be lengthened in the sheet. Otherwise only its own months are planned."""
    months = whole_months(finance.horizon_years)
    return max(months, _MONTHS_LAID_OUT) if _is_steady(finance) else months
