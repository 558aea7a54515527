"""The error of the sampled search against `--exact`, on the shipped Llama curves. It takes some minutes.

Usage: python benchmarks/sampling.py [CASE...]
"""

import sys
import time
from pathlib import Path

from tco.comparison.planner import Planner
from tco.comparison.study import resolve
from tco.scenario.toml_file import scenario_from_dict
from tco.sim.deployment import Deployment, Pool
from tco.sizing.fleets import fleets_for
from tco.sizing.trials import Trials

CURVES = Path(__file__).parent.parent / "measurements" / "llama-3.1-8b"
LENGTHS = {"input_tokens": {"mean": 1000, "p95": 3000}, "output_tokens": {"mean": 200, "p95": 450}}
TIGHT = {"slo": {"ttft_ms": 1000, "tpot_ms": 50}}
PATIENT = {"slo": {"e2e_ms": 40_000}, "client": {"timeout_s": 60, "retries": 2}}
CHATS = {
    "input_tokens": {"mean": 3000, "p95": 4500},
    "prefixes": {"count": 200, "tokens": 2000},
    "conversations": {"turns": {"mean": 6, "p95": 15}, "think_s": {"mean": 40, "p95": 130}, "new_input_tokens": 150},
}
AGENTS = {"conversations": "agent", "input_tokens": 25_000, "output_tokens": {"mean": 400, "p95": 1200}}
CASES = {
    "chat": ("l40s-fp8", {"requests_per_day": 2e6}, TIGHT),
    "chat-slow-gpu": ("a10g", {"requests_per_day": 2e6}, {"slo": {"ttft_ms": 3000, "tpot_ms": 100}}),
    "chat-cpu": ("xeon6-64vcpu", {"requests_per_day": 2e6}, {"slo": {"ttft_ms": 10_000, "tpot_ms": 300}}),
    "heavy-bursts": ("l40s-bf16", {"requests_per_day": 5e5, "profile": "coding", "burstiness": "heavy"}, TIGHT),
    "long-queues": ("l40s-bf16", {"requests_per_day": 2e6, "profile": "flat"}, {"slo": {"e2e_ms": 120_000}}),
    "retries": ("l40s-bf16", {"requests_per_day": 2e6}, PATIENT),
    "50M-a-day": ("l40s-bf16", {"requests_per_day": 5e7, "duration_s": 86_400}, TIGHT | {"replications": 1}),
    "1B-a-day": ("l40s-fp8", {"requests_per_day": 1e9, "duration_s": 3000}, TIGHT | {"replications": 1}),
    "large-batches": ("h100-fp8", {"requests_per_day": 1e8, "duration_s": 7200}, TIGHT | {"replications": 1}),
    "autoscaled": ("l40s-fp8", {"requests_per_day": 1e6, "profile": "coding"}, TIGHT),
    "chats-by-prefix": ("l40s-fp8", {"requests_per_day": 1e6} | CHATS, TIGHT | {"replications": 1}),
    "chats-by-load": ("l40s-fp8", {"requests_per_day": 5e5} | CHATS, {"slo": {"ttft_ms": 3000}, "replications": 1}),
    "agents": ("h100-fp8", {"requests_per_day": 3e5} | AGENTS, {"slo": {"ttft_ms": 10_000, "tpot_ms": 100}}),
}
BY_PREFIX = {"routing": "prefix"}
FLEETS = {"autoscaled": {"autoscale": {"max": 6}}, "chats-by-prefix": BY_PREFIX, "agents": BY_PREFIX}


planner = Planner()
print(f"{'case':14} {'sampled':>8} {'exact':>6} {'cost error':>11} {'CPU-s':>6} {'exact':>6}")
for name in sys.argv[1:] or CASES:
    curve, traffic, keys = CASES[name]
    candidate = {"name": curve, "measurements": [f"{curve}.csv"], "fleet": FLEETS.get(name, {})}
    keys = {"replications": 2, **keys, "traffic": LENGTHS | traffic, "candidate": [candidate]}
    study = resolve(scenario_from_dict(keys, origin=name, folder=CURVES), planner.sources)
    (fit,) = planner.fits(study.curves).values()
    results, cpu_s = [], []
    for method in ("sampled", "exact"):  # The search alone: the range and the headroom would repeat it many times.
        started_s = time.process_time()
        (fleet,) = fleets_for(
            Trials(study.workloads, method), Deployment((Pool(fit=fit, fleet=study.ranked[0].fleet),))
        )
        results.append(fleet.result)
        cpu_s.append(time.process_time() - started_s)
    sampled, exact = (each.pools[0].replica_hours / each.served.on_time_output_tokens for each in results)
    sizes = [each.pools[0].replicas for each in results]
    print(
        f"{name:14} {sizes[0]:8} {sizes[1]:6} {sampled / exact - 1:+11.2%} {cpu_s[0]:6.1f} {cpu_s[1]:6.1f}", flush=True
    )
