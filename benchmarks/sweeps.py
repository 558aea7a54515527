"""The error of a sweep's interpolation, against sizing at the same values as `compare` does.

Run: python benchmarks/sweeps.py [SCENARIO...]. The volumes tried lie midway between those of the grid, where the error
is largest. For a scenario with [finance], every sixth month of its plan is tried too.
"""

import argparse
import math
from pathlib import Path

import numpy as np

from tco.analyses.sweep.axis import volume_axis
from tco.analyses.sweep.curve import unit_cost
from tco.analyses.sweep.sweep import GRID_STEP, Sweep, grid, rivals
from tco.analyses.years import plan_years
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison

SCENARIOS = Path(__file__).parent.parent / "scenarios"
MIDWAY = [GRID_STEP**power for power in (-1.5, -0.5, 0.5, 1.5)]


def along_the_volume(planner: Planner, comparison: Comparison) -> list[tuple[int, int, float, bool]]:
    """Replicas interpolated and sized, the error of the unit cost, and whether it lay within its bounds."""
    axis, fleets = volume_axis(comparison), [each for each in rivals(comparison) if not each.candidate.api]
    sweep, real = (Sweep(planner, comparison, axis, fleets) for _ in range(2))
    sweep.size_grid(grid(axis.now / 10, axis.now, axis.now * 10, GRID_STEP))
    found = []
    for name, curve in sweep.curves.items():
        for at in (axis.now * factor for factor in MIDWAY):
            if (guess := curve.fleet(at)) is None:
                continue
            real.size([(name, at)])
            sized, (low, high) = real.curves[name].fleet(at), curve.cost_bounds(at)
            error = (
                unit_cost(guess) / unit_cost(sized) - 1 if sized and unit_cost(sized) else 0.0 if sized else math.inf
            )
            found.append((guess.replicas, sized.replicas if sized else 0, error, low <= unit_cost(sized) <= high))
    return found


def through_the_months(planner: Planner, comparison: Comparison) -> list[tuple[int, int, float, bool]]:
    real, found = Sweep(planner, comparison, volume_axis(comparison), rivals(comparison)), []
    for plan in plan_years(planner, comparison).candidates:
        for month in (each for each in plan.months[3::6] if each.passes):
            real.size([(plan.name, month.requests_per_day)])
            sized = real.curves[plan.name].fleet(month.requests_per_day)
            error = (month.running / month.rental_index - sized.bill.opex) / sized.bill.total
            found.append((month.replicas, sized.replicas + sized.spare_replicas, error, True))
    return found


def row(label: str, found: list[tuple[int, int, float, bool]]) -> None:
    errors = np.abs([error for _, _, error, _ in found])
    near = sum(abs(guess - sized) <= max(1, 0.02 * sized) for guess, sized, _, _ in found)
    cells = (len(found), near, f"{np.median(errors):.1%}", f"{errors.max():.1%}", sum(each[3] for each in found))
    print("|", " | ".join(map(str, (label, *cells))), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", type=Path, default=sorted(SCENARIOS.glob("*.toml")))
    print("| Scenario | Fleets | Within one replica or 2% | Cost error, median | Largest | Within the margins |")
    print("|---|---|---|---|---|---|")
    planner, everything = Planner(), []
    for path in parser.parse_args().scenarios:
        comparison = planner.compare(planner.scenario_for([path]), "quick")
        everything += (found := along_the_volume(planner, comparison))
        row(path.stem, found)
        if finance := comparison.scenario.finance:
            steady_prices = finance.model_copy(update={"rental_fall_per_year": 0.0})
            planned = planner.compare(comparison.scenario.model_copy(update={"finance": steady_prices}), "quick")
            row(f"{path.stem}, months", through_the_months(planner, planned))
    row("All volumes", everything)


if __name__ == "__main__":
    main()
