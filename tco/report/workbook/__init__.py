"""A comparison as an Excel workbook that finance can audit: each formula also carries its value."""

from tco.analyses.answers import BreakEven, YearsPlan
from tco.analyses.sensitivity import sensitivity
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.report.workbook.assembly import write_workbook
from tco.report.workbook.contents import Contents, simulate_volumes

__all__ = ["Contents", "simulate_volumes", "workbook_report", "write_workbook"]


def workbook_report(
    planner: Planner,
    comparison: Comparison,
    breakeven: BreakEven | None = None,
    command: str | None = None,
    years: YearsPlan | None = None,
) -> bytes:
    """Simulates the drop-down's other volumes and the sensitivity first."""
    volumes = simulate_volumes(planner, comparison)
    swings = sensitivity(planner, comparison, may_estimate=True, other_volumes=[each.comparison for each in volumes])
    return write_workbook(
        Contents(volumes=volumes, breakeven=breakeven, sensitivity=swings, years=years, command=command)
    )
