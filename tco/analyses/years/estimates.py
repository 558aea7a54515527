"""Many plans from one sweep of the volume: for other starting volumes, and other growth."""

from collections.abc import Sequence

from tco.analyses.answers import YearsPlan
from tco.analyses.sweep.axis import volume_axis
from tco.analyses.sweep.intervals import GRID_STEP
from tco.analyses.sweep.sweep import Sweep, grid, rivals
from tco.analyses.years.fleets import monthly_volumes, size_months
from tco.analyses.years.plan import plan_on
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.scenario.prices import Finance


class PlanEstimates:
    """Their months are interpolated between the starts, the months sized for the stated plan, and a rough grid."""

    def __init__(
        self, planner: Planner, comparison: Comparison, starts: Sequence[Comparison], finances: Sequence[Finance]
    ) -> None:
        """`starts` are the comparison at each starting volume."""
        passing = {result.name for start in starts for result in start.candidates if result.status == "ok"}
        axis = volume_axis(comparison)
        sweep = Sweep(planner, comparison, axis, [each for each in rivals(comparison) if each.name in passing])
        size_months(sweep, monthly_volumes(axis.now or 0.0, comparison.scenario.finance or Finance()))
        firsts = [volume_axis(start).now or 0.0 for start in starts]
        volumes = [volume for stated in firsts for finance in finances for volume in monthly_volumes(stated, finance)]
        sweep.take_in(starts)
        sweep.size_grid(grid(min(volumes), axis.now or 0.0, min(max(volumes), axis.most), GRID_STEP))
        self._curves = sweep.curves

    def plan(self, start: Comparison, finance: Finance) -> YearsPlan:
        return plan_on(self._curves, start, finance)
