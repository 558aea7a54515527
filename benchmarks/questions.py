"""What the answers beyond `tco compare` cost, as ratios to it within this run.

Run: python benchmarks/questions.py [SCENARIO...]. Times are CPU-seconds of whole commands. The fits are cached first:
without that every command takes longer by the same amount, and the ratios fall. Exits 1 if `breakeven` or `sensitivity`
takes over five times one `compare`, or `compare --xlsx` on own-against-rent.toml over three times.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tco.comparison.planner import Planner

SCENARIOS = Path(__file__).parent.parent / "scenarios"
MOST_FOR_A_SWEEP, MOST_FOR_THE_WORKBOOK = 5, 3


def cpu_s(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "tco", *map(str, arguments)], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(path: Path, workbook: Path) -> bool:
    planner = Planner()
    planner.compare(planner.scenario_for([path]), "rough")  # Compiles the kernel, and caches the fits.
    compare_s = cpu_s("compare", path)
    commands = (("compare", "--xlsx", workbook), ("breakeven",), ("sensitivity",))
    xlsx, *sweeps = (cpu_s(*command, path) / compare_s for command in commands)
    print("|", " | ".join((path.stem, *(f"{each:.1f}" for each in (compare_s, xlsx, *sweeps)))), "|", flush=True)
    return max(sweeps) <= MOST_FOR_A_SWEEP and (xlsx <= MOST_FOR_THE_WORKBOOK or path.stem != "own-against-rent")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", type=Path, default=sorted(SCENARIOS.glob("*.toml")))
    print("| Scenario | compare, CPU-s | With --xlsx, times that | breakeven | sensitivity |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        passed = [report(path, Path(folder) / "plan.xlsx") for path in parser.parse_args().scenarios]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
