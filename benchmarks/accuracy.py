"""How well calibration predicts measurements that it has not seen. Prints tables of docs/accuracy.md.

python benchmarks/accuracy.py
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from tco.calibration import calibrate, predict
from tco.curves.model import Curve, Point
from tco.curves.reading import read_curves
from tco.scenario.targets import Client, Slo
from tco.sim.capacity import capacity_rps, run_fixed
from tco.sim.deployment import Pool
from tco.sim.kernel.state import ON_TIME
from tco.sim.model import ReplicaModel
from tco.sim.tally import Bins
from tco.sim.workload import Workload
from tco.traffic.batch import RequestBatch
from tco.traffic.lengths import LengthMix

VALIDATION = Path(__file__).with_name("data") / "validation"
EXAMPLES = Path(__file__).parents[1] / "measurements"
SLO = Slo(ttft_ms=1000, tpot_ms=50)
MEASURED_CAPACITY_RPS = {"bf16": 10.6, "fp8": 30.7}
RTX_LENGTHS = LengthMix.of(108, 132)
BURST_PHASES_S = (300, 300, 900)


class Row(NamedTuple):
    calibrated_on: str
    predicts: str
    result: str
    target: str
    met: bool


def rows() -> Iterator[Row]:
    for precision in MEASURED_CAPACITY_RPS:
        yield from with_open_points(VALIDATION, precision)
    for precision in MEASURED_CAPACITY_RPS:
        yield closed_loop_only(VALIDATION, precision)
    yield from other_lengths(VALIDATION)
    yield other_lengths_on_h100(EXAMPLES / "llama-3.1-8b" / "h100-fp8.csv")


def with_open_points(folder: Path, precision: str) -> Iterator[Row]:
    name = f"RTX 4090 {precision.upper()}, closed and two open rates"
    capacity, error, _, _ = capacity_of(folder / f"rtx4090-{precision}.calibration.csv", precision)
    yield Row(name, "capacity", capacity, "7%", abs(error) <= 0.07)
    model = calibrate(curve_in(folder / f"rtx4090-{precision}.calibration.csv")).model
    points = stable(curve_in(folder / f"rtx4090-{precision}.test.csv"))
    for label, column, target in (("TPOT", "tpot_p50_ms", 0.12), ("TTFT", "ttft_p50_ms", 0.20)):
        error = fmean(errors(model, points, column))
        yield Row(name, f"median {label}, mean error", f"{error:.1%}", f"{target:.0%}", error <= target)
    bursts = defaultdict(list)
    with (folder / "rtx4090-burst.csv").open() as table:
        for run in csv.DictReader(table):
            bursts[run["cell"], run["policy"]].append(run)
    for policy, label in (("passthrough", "queued"), ("hard_cap", "capped")):
        runs = bursts[precision, policy]
        measured = fmean(float(run["attainment"]) for run in runs)
        cap = int(runs[0]["cap"]) if policy == "hard_cap" else None
        rates_rps = [float(runs[0][column]) for column in ("base_rps", "burst_rps", "base_rps")]
        predicted = fmean(burst_attainment(model, rates_rps, cap, seed) for seed in range(5))
        result = f"{predicted:.1%} against {measured:.1%}"
        yield Row(name, f"attainment in a burst, {label}", result, "7 points", abs(predicted - measured) <= 0.07)


def closed_loop_only(folder: Path, precision: str) -> Row:
    capacity, error, low_rps, high_rps = capacity_of(folder / f"rtx4090-{precision}.closed.csv", precision)
    met = -0.20 <= error <= 0.15 and low_rps <= MEASURED_CAPACITY_RPS[precision] <= high_rps <= 1.6 * low_rps
    target = "-20% to +15%; range holds it, within 1.6 times"
    return Row(f"RTX 4090 {precision.upper()}, closed only", "capacity", capacity, target, met)


def other_lengths(folder: Path) -> Iterator[Row]:
    model = calibrate(curve_in(folder / "lengths.calibration.csv")).model
    points = stable(curve_in(folder / "lengths.test.csv"))
    for label, column, target in (("TPOT", "tpot_p50_ms", 0.15), ("TTFT", "ttft_p50_ms", 0.25)):
        error = median(errors(model, points, column))
        predicts = f"median {label} at other lengths, median error"
        yield Row("Llama 3.1 8B, four length pairs", predicts, f"{error:.1%}", f"{target:.0%}", error <= target)


def other_lengths_on_h100(path: Path) -> Row:
    curve = curve_in(path)
    seen = tuple(point for point in curve.points if point.input_tokens in (200, 5000))
    unseen = [point for point in curve.points if point not in seen]
    error = fmean(errors(calibrate(replace(curve, points=seen)).model, unseen, "output_tokens_per_s"))
    predicts = "throughput at other lengths, mean error"
    return Row("H100 FP8, 200/200 and 5000/500", predicts, f"{error:.1%}", "15%", error <= 0.15)


def left_out_in_turn() -> Iterator[str]:
    """CPUs and a small GPU, for which no target is set: each open-loop row is predicted from the curve's other rows."""
    for path in example_curves():
        curve = curve_in(path)
        misses = defaultdict(list)
        for point in (point for point in curve.points if point.load_pattern == "open"):
            model = calibrate(replace(curve, points=tuple(each for each in curve.points if each != point))).model
            for column in ("tpot_p50_ms", "ttft_p50_ms"):
                misses[column] += errors(model, [point], column)
        if misses:
            figures = (f"{median(each):.0%} | {max(each):,.0%}" for each in misses.values())
            yield f"| {curve.model} on {curve.hardware} | {len(misses[column])} | {' | '.join(figures)} |"


def from_a_part() -> Iterator[str]:
    """The same curves, from less: their closed-loop rows alone, or one of their two pairs of lengths."""
    for path in example_curves():
        curve = curve_in(path)
        if all(point.load_pattern == "closed" for point in curve.points):
            continue
        shortest = min(point.input_tokens for point in curve.points)
        short = tuple(point for point in curve.points if point.input_tokens == shortest)
        long = tuple(point for point in curve.points if point not in short)
        cells = []
        for seen in (tuple(point for point in curve.points if point.load_pattern == "closed"), short, long):
            model = calibrate(replace(curve, points=seen)).model
            unseen = [point for point in curve.points if point not in seen and point.load_pattern == "open"]
            cells.append("; ".join(f"{median(errors(model, unseen, f'{m}_p50_ms')):,.0%}" for m in ("tpot", "ttft")))
        yield f"| {curve.model} on {curve.hardware} | {' | '.join(cells)} |"


def capacity_of(path: Path, precision: str) -> tuple[str, float, float, float]:
    """In words; its error; and the two ends of its range."""
    fit = calibrate(curve_in(path))
    value, low, high = (capacity_rps(model, RTX_LENGTHS, SLO) for model in (fit.model, *fit.bounds(RTX_LENGTHS, SLO)))
    error = value / MEASURED_CAPACITY_RPS[precision] - 1
    words = f"{value:.1f} req/s ({low:.1f} to {high:.1f}) against {MEASURED_CAPACITY_RPS[precision]}: {error:+.1%}"
    return words, error, low, high


def burst_attainment(model: ReplicaModel, rates_rps: list[float], cap: int | None, seed: int) -> float:
    rng, edges_s = np.random.default_rng(seed), np.cumsum([0, *BURST_PHASES_S])
    phases = zip(rates_rps, edges_s, edges_s[1:], strict=False)
    arrival_s = np.sort(np.concatenate([rng.uniform(a, b, rng.poisson(rate * (b - a))) for rate, a, b in phases]))
    pool, workload = Pool.of(model, max_in_flight=cap), Workload(slo=SLO, client=Client(timeout_s=300))
    lengths = (np.resize(each, len(arrival_s)) for each in (RTX_LENGTHS.input_tokens, RTX_LENGTHS.output_tokens))
    tally = run_fixed(
        pool, workload, RequestBatch(arrival_s, *lengths), Bins.one(float(edges_s[-1])), until_s=2.0 * edges_s[-1]
    )
    return float(tally.rows[0]["outcomes"][ON_TIME]) / len(arrival_s)


def example_curves() -> list[Path]:
    return sorted([*EXAMPLES.glob("gemma-2-2b/*.csv"), *EXAMPLES.glob("llama-3.1-8b/*.csv")])


def curve_in(path: Path) -> Curve:
    (curve,) = read_curves([path]).curves
    return curve


def stable(curve: Curve) -> list[Point]:
    return [point for point in curve.points if (point.ttft_p95_ms or 0) < 1000]


def errors(model: ReplicaModel, points: list[Point], column: str) -> list[float]:
    pairs = zip(points, predict(model, points), strict=True)
    return [abs(getattr(predicted, column) / getattr(measured, column) - 1) for measured, predicted in pairs]


if __name__ == "__main__":
    found = list(rows())
    print("| Calibrated on | Predicts | Result | Target | Met |\n|---|---|---|---|---|")
    for row in found:
        print("|", " | ".join((*row[:-1], "yes" if row.met else "**no**")), "|")
    print("\n| Curve | Rows | TPOT, median error | Worst | TTFT, median error | Worst |\n|---|---|---|---|---|---|")
    print(*left_out_in_turn(), sep="\n")
    print("\n| Curve | From closed loops | From 256/128 | From 1024/256 |\n|---|---|---|---|")
    print(*from_a_part(), sep="\n")
    sys.exit(not all(row.met for row in found))
