"""`tco breakeven` and `tco sensitivity` each take at most five times one `tco compare`, and crossovers hold.

Run: python benchmarks/questions.py [SCENARIO...]. Times are CPU-seconds of whole commands, as ratios within this run.
The fits are cached first: without that all three commands take longer by the same amount, and the ratios fall.
Exits 1 if a ratio is over five, or the fleets sized beside a crossover name another winner than `breakeven` did.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tco.analyses.sweep.axis import volume_axis
from tco.comparison.planner import Planner
from tco.scenario.changes import with_changes

SCENARIOS = Path(__file__).parent.parent / "scenarios"
MOST_RATIO = 5
BESIDE = (0.8, 0.9, 0.97, 1.03, 1.1, 1.2)


def tco(*arguments: object) -> tuple[dict, float]:
    """The command's JSON, and its CPU-seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "tco", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return json.loads(done.stdout), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def promises(answer: dict) -> Iterator[tuple[float, str | None]]:
    """Volumes beside each confirmed crossover, with their winner. Those where it warns of another are left out."""
    crossovers = answer["crossovers"]
    warned = [(each["low"], each["high"]) for each in answer["pockets"]]
    warned += [each["unsettled"] for each in crossovers if each["unsettled"]]
    for volume in (each["requests_per_day"] * factor for each in crossovers if each["confirmed"] for factor in BESIDE):
        passed = [each for each in crossovers if each["requests_per_day"] < volume]
        if not any(low <= volume <= high for low, high in warned):
            yield volume, passed[-1]["above"] if passed else crossovers[0]["below"]


def report(path: Path) -> bool:
    planner = Planner()
    today = planner.compare(planner.scenario_for([path]), "rough")  # Compiles the kernel, and caches the fits.
    (_, compare_s), (answer, breakeven_s), (_, sensitivity_s) = (
        tco(command, path) for command in ("compare", "breakeven", "sensitivity")
    )
    held = [
        planner.compare(with_changes(today.stated, volume_axis(today).changes(volume)), "quick").recommended == winner
        for volume, winner in promises(answer)
    ]
    ratios = (breakeven_s / compare_s, sensitivity_s / compare_s)
    cells = (*(f"{each:.1f}" for each in (compare_s, *ratios)), f"{sum(held)} of {len(held)}")
    print("|", " | ".join((path.stem, *cells)), "|", flush=True)
    return all(held) and max(ratios) <= MOST_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", type=Path, default=sorted(SCENARIOS.glob("*.toml")))
    print("| Scenario | compare, CPU-s | breakeven, times that | sensitivity | Winners that hold |")
    print("|---|---|---|---|---|")
    passed = [report(path) for path in parser.parse_args().scenarios]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
