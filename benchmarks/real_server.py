"""The whole loop on a real server: measure it, replay a bursty trace that the fit has not seen, and predict that trace.

    python benchmarks/real_server.py --gguf smol-q8.gguf --out runs/smollm2-135m-cpu    # about 8 minutes
    python benchmarks/real_server.py    # no server: predicts the replay that is kept in measurements/

docs/measure.md says where llama.cpp and the model come from.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from llama_server import serving, tco

from tco.calibration import calibrate
from tco.curves.table import read_table
from tco.scenario.targets import Slo
from tco.sim.capacity import run_fixed
from tco.sim.deployment import Pool
from tco.sim.kernel.state import ON_TIME
from tco.sim.tally import Bins
from tco.sim.workload import Workload
from tco.traffic.batch import RequestBatch
from tco.traffic.lengths import LengthMix
from tco.traffic.readers.reading import read_traffic_log

KEPT = Path(__file__).parent.parent / "measurements" / "smollm2-135m-cpu"
CURVE, TRACE, REPLAY = "smollm2-135m-cpu.csv", "bursty-trace.csv", "bursty-replay.csv"
MEASURE_FLAGS = ("--lengths", "72:10", "--lengths", "160:6", "--budget-s", "300")
SLOS_MS = ((1000, 50), (1000, 100), (2000, 100), (2000, 200), (4000, 200))
"""Limits on TTFT and TPOT, from those that few requests meet on one core to those that most do."""

TRACE_S, CYCLE_S, BURST_S = 180.0, 45.0, 10.0
CALM_LOAD, BURST_LOAD = 0.33, 1.0
"""Arrival rates, as shares of the highest request rate measured."""
GAP_CV = 1.3


def write_trace(path: Path, peak_rps: float) -> None:
    """Threefold bursts, gamma gaps and log-normal lengths: the measurement has none of the three."""
    generator = np.random.default_rng(0)
    times_s = np.arange(0, TRACE_S, 0.01)
    in_burst = times_s % CYCLE_S >= CYCLE_S - BURST_S
    expected = np.cumsum(peak_rps * np.where(in_burst, BURST_LOAD, CALM_LOAD) * 0.01)
    count = round(expected[-1])
    steps = np.cumsum(generator.gamma(GAP_CV**-2, size=count))
    arrivals_s = np.interp((steps - steps[0]) / steps[-1] * expected[-1], expected, times_s)
    input_tokens = np.minimum(44 + generator.lognormal(np.log(25), 0.8, count), 400).round()
    output_tokens = np.clip(generator.lognormal(np.log(9), 0.6, count), 2, 60).round()
    rows = np.column_stack((arrivals_s, input_tokens, output_tokens))
    np.savetxt(path, rows, "%.3f,%d,%d", header="arrival_s,input_tokens,output_tokens", comments="")


def measure_and_replay(url: str, folder: Path, hardware: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tco("measure", url, "--out", folder / CURVE, "--hardware", hardware, *MEASURE_FLAGS)
    write_trace(folder / TRACE, read_table(folder / CURVE)[0].peak.achieved_rps or 0)
    tco("measure", url, "--trace", folder / TRACE, "--out", folder / REPLAY)


def predict(folder: Path, ttft_ms: float, tpot_ms: float) -> dict[str, Any]:
    scenario = {
        "replications": 1,
        "traffic": {"trace": str(folder / TRACE)},
        "slo": {"ttft_ms": ttft_ms, "tpot_ms": tpot_ms},
        "candidate": [{"name": "cpu", "measurements": [str(folder / CURVE)], "fleet": {"replicas": 1, "spare": 0}}],
    }
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "replay.toml"
        path.write_text(tomli_w.dumps(scenario), encoding="utf-8")
        candidate: dict[str, Any] = tco("simulate", path)["candidates"][0]
    return candidate


def attainment_range(folder: Path, ttft_ms: float, tpot_ms: float) -> list[float]:
    """On the cautious and the hopeful replica, which give `tco compare` its ranges."""
    trace, slo = read_traffic_log(folder / TRACE), Slo(ttft_ms=ttft_ms, tpot_ms=tpot_ms)
    sent = RequestBatch(trace.arrival_s, trace.input_tokens, trace.output_tokens)
    shares = []
    for model in calibrate(read_table(folder / CURVE)[0]).bounds(LengthMix(sent.input_tokens, sent.output_tokens), slo):
        tally = run_fixed(Pool.of(model), Workload(slo=slo), sent, Bins.one(2 * TRACE_S))
        shares.append(float(tally.rows[0]["outcomes"][ON_TIME]) / len(sent.arrival_s))
    return shares


def compare(folder: Path) -> None:
    with (folder / REPLAY).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    replies = [row for row in rows if row["e2e_ms"]]
    predictions = [predict(folder, *limits_ms) for limits_ms in SLOS_MS]
    print(f"\n{len(rows)} requests, {len(rows) - len(replies)} failed\n")
    print("| Figure | Replayed | Predicted | Error |\n|---|---|---|---|")
    for (ttft_ms, tpot_ms), predicted in zip(SLOS_MS, predictions, strict=True):
        met = sum(float(row["ttft_ms"]) <= ttft_ms and float(row["tpot_ms"] or 0) <= tpot_ms for row in replies)
        real, model = 100 * met / len(rows), 100 * predicted["attainment"]
        figure = f"Attainment, TTFT <= {ttft_ms} ms and TPOT <= {tpot_ms} ms"
        low, high = attainment_range(folder, ttft_ms, tpot_ms)
        print(f"| {figure} | {real:.1f}% | {model:.1f}% ({low:.0%} to {high:.0%}) | {model - real:+.1f} points |")
    for metric in ("ttft", "tpot", "e2e"):
        values = np.array([float(row[f"{metric}_ms"]) for row in replies if row[f"{metric}_ms"]])
        for name, real in (("mean", values.mean()), ("p50", np.median(values)), ("p95", np.percentile(values, 95))):
            model = predictions[0][f"{metric}_ms"][name]
            print(f"| {metric.upper()} {name} | {real:,.0f} ms | {model:,.0f} ms | {model / real - 1:+.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gguf", type=Path, help="the model to serve; without it, an earlier run is compared")
    parser.add_argument("--out", type=Path, help="the folder of the run")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--port", type=int, default=8090)
    parser.add_argument("--cpu", type=int, help="pin the server to this core (Linux)")
    parser.add_argument("--hardware", default="one CPU thread")
    options = parser.parse_args()
    if options.gguf and not options.out:
        parser.error("--gguf needs --out")
    folder = (options.out or KEPT).resolve()
    if options.gguf:
        with serving(options.llama_server, options.gguf, options.port, options.cpu) as url:
            measure_and_replay(url, folder, options.hardware)
    compare(folder)


if __name__ == "__main__":
    main()
