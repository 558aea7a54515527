"""Every claim can be replayed: random scenarios of every kind, each number of their answers applied and run again.

Run: python -m benchmarks.claims [--seeds FIRST:END] [--all] [--log FILE].
With a log, seeds that it holds are not run again, and the figures cover all of it. Exits 1 if a figure misses its
target.
"""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path

from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult
from tests.claims.replay import Replay
from tests.claims.scenarios import KINDS, random_scenario

ONE_IN = {"exact": 5, "headroom": 7, "years": 19, "crossovers": 23, "flips": 67}
"""The slow checks are each made for one seed in so many, unless --all is given."""
SAMPLED_PERIOD = (1.1e6, 1.5e6)
"""Requests in the period of a scenario that is checked against --exact: enough to be sampled."""
NEAR_EXACT, PASS_AFRESH = 0.98, 0.95
FRESH_SEED = 1_000_000


def checked(planner: Planner, seed: int, makes_all: bool) -> dict:
    """`quick` gives the fleets and costs of `compare`, so the ranges are worked out only where they are needed."""
    slow = [part for part, every in ONE_IN.items() if makes_all or seed % every == 0]
    kind, scenario = random_scenario(seed, *[SAMPLED_PERIOD] * ("exact" in slow))
    comparison = planner.compare(scenario, "sampled" if "headroom" in slow else "quick")
    replay = Replay(planner, comparison)
    parts = ["verdict", "advice", "hybrids", *(part for part in slow if part != "exact" and comparison.recommended)]
    sized = [each for each in comparison.candidates if any(pool.curve for pool in each.pools)]
    return {
        "seed": seed,
        "kind": kind,
        "claims": [claim for part in parts for claim in getattr(replay, part)()],
        "fleets": [against_exact(replay, each) for each in sized[:1] if "exact" in slow],
        "fresh_margin": replay.fresh_margin(FRESH_SEED + seed),
    }


def against_exact(replay: Replay, result: CandidateResult) -> dict:
    """An autoscaled fleet is judged by its mean size. A fleet that fails has none."""

    def size(result: CandidateResult | None) -> float | None:
        if result is None or result.status != "ok":
            return None
        is_scaled = any(pool.candidate.fleet.autoscale for pool in result.pools)
        return result.replica_hours / 730 if is_scaled else result.replicas

    def sized_by(method: str) -> CandidateResult:
        return replay.planner.fleets([replay.alone(result)], method)[0][result.name]

    def ends() -> list[float]:
        ranged = sized_by("sampled")
        return [each for each in map(size, (ranged, ranged.optimistic, ranged.cautious)) if each is not None]

    exact = sized_by("exact")
    found, right = size(result), size(exact)
    both_pass = found is not None and right is not None
    is_near = abs(found - right) <= max(1, 0.02 * right) if both_pass else found == right
    return {
        "sampled": found,
        "exact": right,
        "was_sampled": result.served.on_time != exact.served.on_time,
        "is_near": is_near,
        "is_in_range": is_near or (both_pass and min(ends()) <= right <= max(ends())),
    }


def report(rows: list[dict]) -> bool:
    claims = [(row["seed"], *claim) for row in rows for claim in row["claims"]]
    fleets = [fleet | {"seed": row["seed"]} for row in rows for fleet in row["fleets"]]
    margins = {row["seed"]: row["fresh_margin"] for row in rows if row["fresh_margin"] is not None}
    false, far = [each for each in claims if not each[2]], [each for each in fleets if not each["is_near"]]
    short = {seed: margin for seed, margin in margins.items() if margin < -0.01}
    sampled = [each for each in fleets if each["was_sampled"]]
    print(f"{len(rows)} scenarios of {len(KINDS)} kinds, in {sum(row['cpu_s'] for row in rows):.0f} CPU-seconds")
    print(f"Claims that held: {len(claims) - len(false)} of {len(claims)}")
    print("  by kind:", dict(Counter(claim.partition(":")[0] for _, claim, _ in claims)))
    print(f"Fleets within one replica or 2% of --exact: {len(fleets) - len(far)} of {len(fleets)}")
    print(f"  of those that were sampled: {sum(each['is_near'] for each in sampled)} of {len(sampled)}")
    print(f"  the rest inside their range: {sum(each['is_in_range'] for each in far)} of {len(far)}")
    print(f"Recommended fleets within one point on a fresh seed: {len(margins) - len(short)} of {len(margins)}")
    for miss in (*false, *far, *short.items()):
        print("missed:", miss)
    is_near = len(far) <= (1 - NEAR_EXACT) * len(fleets) and all(each["is_in_range"] for each in far)
    return not false and is_near and len(short) <= (1 - PASS_AFRESH) * len(margins)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:200", metavar="FIRST:END")
    parser.add_argument("--log", type=Path, help="a line of JSON for each scenario")
    parser.add_argument("--all", action="store_true", help="make every check for every seed: ten times slower")
    arguments = parser.parse_args()
    log, planner = arguments.log, Planner()
    rows = list(map(json.loads, log.read_text().splitlines())) if log and log.exists() else []
    for seed in sorted(set(range(*map(int, arguments.seeds.split(":")))) - {row["seed"] for row in rows}):
        started = time.process_time()
        rows.append(checked(planner, seed, arguments.all) | {"cpu_s": time.process_time() - started})
        if log:
            with log.open("a") as file:
                print(json.dumps(rows[-1]), file=file)
    return 0 if report(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
