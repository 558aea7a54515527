"""Speed and memory of the commands, as ratios within one run. Run it on a quiet machine.

Usage: python benchmarks/speed.py

Each figure is of a whole process, start-up included, with the kernel already compiled. The baseline and the
comparison that is set against it are each the best of three. Exits 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

import tomli_w
from baseline import requests_per_cpu_s

ROOT = Path(__file__).parent.parent
CURVES = ROOT / "measurements" / "llama-3.1-8b"
SHARED = ROOT / "scenarios" / "shared-fleet.toml"
RPS_PER_REPLICA = 7
SCENARIO = """
replications = 1
[traffic]
rate_rps = {rate_rps}
duration_s = {duration_s}
profile = "flat"
input_tokens = {{ mean = 1000, p95 = 3000 }}
output_tokens = {{ mean = 200, p95 = 450 }}
[[candidate]]
name = "l40s-fp8"
measurements = [{curve}]
fleet = {{ replicas = {replicas} }}
"""
AGENTS = """
replications = 1
[traffic]
rate_rps = 2
duration_s = {duration_s}
profile = "flat"
conversations = "agent"
prefixes = {{ count = 10, tokens = 6000 }}
[slo]
ttft_ms = 10_000
[[candidate]]
name = "h100-fp8"
measurements = [{curve}]
kv_cache_tokens = 2_000_000
fleet = {{ replicas = 8, routing = "prefix" }}
"""


class Measured(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    requests: int


def tco(cache, *arguments):
    command = [sys.executable, "-m", "tco", *map(str, arguments), "--json"]
    environment = os.environ | {"TCO_CACHE_DIR": str(cache)}
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    requests = sum(candidate["simulated_requests"] for candidate in json.loads(output)["candidates"])
    return Measured(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, requests)


def simulate(folder, replicas, requests):
    rate_rps, curve = replicas * RPS_PER_REPLICA, json.dumps(str(CURVES / "l40s-fp8.csv"))
    scenario = folder / "fleet.toml"
    scenario.write_text(
        SCENARIO.format(rate_rps=rate_rps, duration_s=requests / rate_rps, curve=curve, replicas=replicas)
    )
    return tco(folder / "fits", "simulate", scenario)


def simulate_agents(folder, requests):
    scenario = folder / "agents.toml"
    scenario.write_text(AGENTS.format(duration_s=requests / 2, curve=json.dumps(str(CURVES / "h100-fp8.csv"))))
    return tco(folder / "fits", "simulate", scenario)


def compare(cache, requests_per_day):
    return tco(cache, "compare", ROOT / "scenarios" / "busy-chat.toml", "--requests-per-day", requests_per_day)


def of_one_kind(folder, *shares):
    """The requests of the shared fleet, all like its first workload's, in workloads of falling priority."""
    scenario = tomllib.loads(SHARED.read_text())
    first, *_ = workloads = scenario.pop("workload")
    daily = sum(each["job"]["requests"] if "job" in each else each["traffic"]["requests_per_day"] for each in workloads)
    scenario["workload"] = [
        first | {"name": f"part-{at}", "priority": at, "traffic": first["traffic"] | {"requests_per_day": daily * each}}
        for at, each in enumerate(shares)
    ]
    path = folder / f"{len(shares)}-workloads.toml"
    path.write_text(tomli_w.dumps(scenario).replace('"../', f'"{ROOT.as_posix()}/'))
    return path


def main():
    baseline = max(requests_per_cpu_s() for _ in range(3))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simulate(folder, 8, 10_000)
        start_up = simulate(folder, 8, 10_000)
        tenth, eight, thousand = simulate(folder, 8, 1e7), simulate(folder, 8, 1e8), simulate(folder, 1000, 1e8)
        week = min(compare(folder / cache, 2e6) for cache in ("cold", "cold again", "cold once more"))
        billion = compare(folder / "also cold", 1e9)
        shared = (of_one_kind(folder, 1), of_one_kind(folder, 0.5, 0.3, 0.2), SHARED)
        one, three, unlike = (tco(folder / "cold", "compare", path) for path in shared)
        simulate_agents(folder, 10_000)
        few_agents, agents = simulate_agents(folder, 2e6), simulate_agents(folder, 2e7)
        shipped_agents = tco(folder / "cold too", "compare", ROOT / "scenarios" / "coding-agent.toml")
    rate_8, rate_1000 = eight.requests / eight.cpu_s, thousand.requests / thousand.cpu_s
    figures = [
        ("simulate, 8 replicas, over the baseline's rate", rate_8 / baseline, ">=", 60),
        ("simulate, 1,000 replicas, over its rate at 8", rate_1000 / rate_8, ">=", 0.5),
        (
            "simulate, agents on 8 replicas, over the baseline's rate",
            agents.requests / agents.cpu_s / baseline,
            ">=",
            15,
        ),
        ("compare, coding-agent.toml, over busy-chat.toml", shipped_agents.cpu_s / week.cpu_s, "<=", 2),
        ("memory for ten times the agents' requests", agents.peak_mb / few_agents.peak_mb, "<=", 1.2),
        ("compare, 2 million a day, over the baseline's time for 2 million", week.wall_s * baseline / 2e6, "<=", 0.3),
        ("compare, 1 billion a day, over 2 million a day", billion.wall_s / week.wall_s, "<=", 3),
        ("compare, three workloads, over the same requests as one", three.cpu_s / one.cpu_s, "<=", 2),
        ("peak memory, MB", max(each.peak_mb for each in (eight, thousand, week, billion)), "<=", 600),
        ("memory for ten times the requests", eight.peak_mb / tenth.peak_mb, "<=", 1.2),
    ]
    print(f"baseline {baseline:,.0f} and simulate {rate_8:,.0f} requests per CPU-second; compare {week.wall_s:.1f} s")
    print(f"start-up {start_up.cpu_s:.1f} CPU-s; on 10 million requests {tenth.requests / tenth.cpu_s / baseline:.0f}x")
    print(f"compare, shared-fleet.toml, over as many requests of its chat: {unlike.cpu_s / one.cpu_s:.2f}")
    missed = False
    for label, value, sign, target in figures:
        is_met = value >= target if sign == ">=" else value <= target
        missed |= not is_met
        print(f"{label:66} {value:7.2f}  {sign} {target:<4} {'met' if is_met else 'MISSED'}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
