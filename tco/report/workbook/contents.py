"""All that a workbook shows, worked out before a cell is written."""

from dataclasses import dataclass

from tco.analyses.answers import BreakEven, Sensitivity, YearsPlan
from tco.analyses.sweep.axis import MOST_REQUESTS_PER_DAY, volume_axis
from tco.analyses.years import plan_years
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.report.workbook import styles
from tco.report.workbook.styles import Style
from tco.scenario.changes import with_changes
from tco.scenario.prices import Finance

MULTIPLES = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0)


@dataclass(frozen=True, eq=False)
class Volume:
    multiple: float
    comparison: Comparison
    years: YearsPlan | None
    """Only under growth or seasons. Otherwise every month needs the comparison's own fleet."""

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
    varies = bool(finance and (finance.growth_per_year or finance.seasons))
    return tuple(
        Volume(multiple, each, plan_years(planner, each) if varies else None)
        for multiple, each in sorted(by_multiple.items())
    )
