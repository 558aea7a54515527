"""The error of a sweep's interpolation, against sizing at the same values as `compare` does.

Run: python benchmarks/sweeps.py [SCENARIO...]. The volumes tried lie midway between those of the grid, where the error
is largest. For a scenario with [finance], every sixth month of its plan is tried too. With --workbook it sets the
workbook's estimates, of other growth rates and of the sensitivity, against the commands' own answers instead.
"""

import argparse
import math
from pathlib import Path

import numpy as np

from tco.analyses.sensitivity import sensitivity
from tco.analyses.sweep.axis import volume_axis
from tco.analyses.sweep.curve import unit_cost
from tco.analyses.sweep.intervals import GRID_STEP
from tco.analyses.sweep.sweep import Sweep, grid, rivals
from tco.analyses.years import plan_years
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.report.workbook import simulate_volumes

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


def in_the_workbook(planner: Planner, comparison: Comparison) -> None:
    volumes = simulate_volumes(planner, comparison)
    plans = next(each.plans for each in volumes if each.multiple == 1).values()
    errors = [
        guess.net_present_value / real.net_present_value - 1
        for plan in plans
        for guess, real in zip(plan.candidates, plan_years(planner, comparison, plan.finance).candidates, strict=True)
    ]
    print(f"Present values: {len(errors)}, the largest error {max(map(abs, errors), default=0):.2%}")
    estimated = sensitivity(planner, comparison, may_estimate=True, other_volumes=[each.comparison for each in volumes])
    for guess, real in zip(estimated.tornadoes, sensitivity(planner, comparison).tornadoes, strict=True):
        confirmed = {swing.key: swing for swing in real.swings}
        pairs = [(swing, confirmed[swing.key]) for swing in guess.swings if swing.is_simulated]
        ends = [each for one, other in pairs for each in ((one.low, other.low), (one.high, other.high))]
        costs = [(one.unit_costs[real.winner], other.unit_costs[real.winner]) for one, other in ends]
        sides = ("flip_below", "flip_above")
        flips = [[getattr(each, side) for each in pair] for pair in pairs for side in sides]
        print(f"Ends with the same winner: {sum(one.winner == other.winner for one, other in ends)} of {len(ends)}")
        print("  errors of the cost:", *(f"{one / other - 1:+.1%}" for one, other in costs if one and other))
        print("  of the flips:", *(f"{one.value / other.value - 1:+.1%}" for one, other in flips if one and other))
        print("  flips that only one has:", sum(bool(one) != bool(other) for one, other in flips), flush=True)


def row(label: str, found: list[tuple[int, int, float, bool]]) -> None:
    errors = np.abs([error for _, _, error, _ in found])
    near = sum(abs(guess - sized) <= max(1, 0.02 * sized) for guess, sized, _, _ in found)
    cells = (len(found), near, f"{np.median(errors):.1%}", f"{errors.max():.1%}", sum(each[3] for each in found))
    print("|", " | ".join(map(str, (label, *cells))), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", type=Path, default=sorted(SCENARIOS.glob("*.toml")))
    parser.add_argument("--workbook", action="store_true")
    arguments, planner, everything = parser.parse_args(), Planner(), []
    if arguments.workbook:
        for path in arguments.scenarios:
            print(path.stem)
            in_the_workbook(planner, planner.compare(planner.scenario_for([path]), "quick"))
        return
    print("| Scenario | Fleets | Within one replica or 2% | Cost error, median | Largest | Within the margins |")
    print("|---|---|---|---|---|---|")
    for path in arguments.scenarios:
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
