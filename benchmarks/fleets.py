"""The prefix cache and the routers against real fleets. Prints the tables of docs/accuracy.md.

python benchmarks/fleets.py [DATA]    DATA holds fleets/ and traces/; the default is ../shared/data
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from tco.calibration import calibrate
from tco.curves.reading import read_curves
from tco.scenario.fleet import HostCache
from tco.scenario.targets import Slo
from tco.scenario.traffic import Traffic
from tco.sim.deployment import Pool
from tco.sim.engine import Engine
from tco.sim.model import ReplicaModel
from tco.sim.tally import Bins
from tco.sim.workload import Workload
from tco.traffic.arrivals import Arrivals
from tco.traffic.batch import RequestBatch, no_structure
from tco.traffic.demand import Demand
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.readers.reading import read_traffic_log
from tco.traffic.trace import Trace

ROOT = Path(__file__).parent.parent
LONG_AFTER_S = 1e7
COLLAPSED_S = 5.0
"""A stage whose mean TTFT is above this has collapsed."""


def logged(pool, demand, replicas, batches, until_s=LONG_AFTER_S):
    parts = []
    workloads = [Workload(demand=demand, slo=Slo())]
    engine = Engine(pool, workloads, replicas, Bins.one(until_s), sink=lambda rows: parts.append(rows.copy()))
    engine.switch(list(range(replicas)), True)
    for batch in batches:
        engine.offer(batch)
        engine.run_until(batch.arrival_s[-1])
    engine.run_until(LONG_AFTER_S)
    engine.tally()
    return pd.DataFrame(np.concatenate(parts))


def replayed(pool, trace, replicas):
    demand = Demand(Traffic(), seed=0, replications=1, log=trace)
    return logged(pool, demand, replicas, Arrivals(demand, 0).between(0, demand.period_s))


def print_table(header, rows):
    print("", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), "", sep="\n")


def mooncake(data):
    """One replica that is fast enough to be lightly loaded."""
    trace, rows = read_traffic_log(data / "traces" / "mooncake-conversation.jsonl"), []
    for size in pd.read_csv(data / "traces" / "mooncake-conversation-hit-rates.csv").itertuples():
        model = ReplicaModel(max_batch=256, kv_cache_tokens=size.cache_tokens, decode_s=((1, 1e-4),))
        log = replayed(Pool.of(model), trace, 1).dropna()
        hit, served = log.cached_tokens.sum() / log.input_tokens.sum(), len(log) / len(trace.arrival_s)
        rows.append((f"{size.cache_tokens:,}", f"{size.lru_hit_share:.1%}", f"{hit:.1%}", f"{served:.1%}"))
    print_table(("KV cache, tokens", "One LRU cache", "Simulated", "Requests that fit"), rows)
    return all(abs(float(row[1][:-1]) - float(row[2][:-1])) <= 2 for row in rows if row[3] == "100.0%")


def llm_d_stages(model, routing, stages):
    """Mean TTFT and TPOT in seconds, for each stage after the warm-up. The 249 prompts are shuffled, then repeat."""
    counts, gap_s = stages.request_rate * stages.duration_s, 1000.0
    arrival_s = np.concatenate([at * gap_s + np.arange(n) / stages.request_rate[at] for at, n in enumerate(counts)])
    parent, tokens = np.append(np.full(83, -1), np.arange(249) // 3), np.repeat([8000, 1000], [83, 249])
    leaf = 83 + np.resize(np.random.default_rng(0).permutation(249), len(arrival_s))
    lengths = (np.full(len(leaf), tokens, np.int32) for tokens in (9000, 1000))
    log = replayed(
        Pool.of(model, routing=routing), Trace(arrival_s, *lengths, prefixes=PrefixTree(parent, tokens, leaf)), 4
    )
    means = log.groupby(log.arrival_s // gap_s).mean()[1:]
    return means.ttft_s.to_numpy(), ((means.e2e_s - means.ttft_s) / 999).to_numpy()


def llm_d(data):
    """There is no curve of one replica. A public one of that model and hardware is slowed to fit the random router."""
    folder = data / "fleets" / "llm-d-llama-70b-4-replicas"
    runs, stages = pd.read_csv(folder / "runs.csv"), pd.read_csv(folder / "stages.csv")
    real_s = {routing: rows.ttft_mean_ms.to_numpy() / 1000 for routing, rows in runs.groupby("routing")}
    (curve,) = read_curves([ROOT / "tco" / "catalog" / "curves" / "llama-3.1-70b-4xh100-vllm-fp8.csv"]).curves
    public = replace(calibrate(curve).model, kv_cache_tokens=461_376, max_batch=1024, token_budget=8192)

    def model_at(logs):
        decode, prefill = (public.slowed(times) for times in np.exp(logs))
        return replace(decode, tokens_s=prefill.tokens_s, attention_s=prefill.attention_s)

    def misfit(logs):
        return (
            np.mean(np.log(llm_d_stages(model_at(logs), "random", stages)[0] / real_s["random"]) ** 2)
            + 0.01 * logs @ logs
        )

    start = [(0, 0), (0.4, 0), (0, 0.4)]
    found = minimize(misfit, start[0], method="Nelder-Mead", options={"initial_simplex": start, "maxfev": 50}).x
    print("llm-d: decode and prefill slowed {:.2f} and {:.2f} times".format(*np.exp(found)))
    ours = {"random": "random", "load": "least_loaded", "precise": "prefix"}
    got = {name: llm_d_stages(model_at(found), routing, stages) for name, routing in ours.items()}
    rows = [
        (
            str(rate),
            *(f"{real_s[name][at]:.2f} / {got[name][0][at]:.2f}" for name in ours),
            f"{itl} / {got['precise'][1][at] * 1000:.0f}",
        )
        for at, (rate, itl) in enumerate(runs[runs.routing == "precise"][["request_rate", "itl_mean_ms"]].to_numpy())
    ]
    print_table(("Requests/s", "`random`, fitted", "`load`", "`precise`", "`precise`, ms a token"), rows)
    apart = abs(np.argmax(got["load"][0] > COLLAPSED_S) - np.argmax(real_s["load"] > COLLAPSED_S))
    return apart <= 1 and got["precise"][0].max() < COLLAPSED_S


def closed_loop(pool, replicas, clients, shared_tokens, session, seconds):
    """The log's second half. Each client's sessions are one conversation, with a short request between them, after
    which nothing is reused. `session(rng)` gives prompts, replies and think times."""
    rng, batches = np.random.default_rng(0), []
    for client in range(clients):
        sessions = [np.column_stack((session(rng), (shared_tokens + 1, 1, 0))) for _ in range(seconds // 40)]
        prompts, replies, think_s = np.hstack(sessions)[:, rng.integers(sessions[0].shape[1]) :]
        structure = no_structure(len(prompts))
        structure["conversation"], structure["prefix"], structure["think_s"] = client, 0, think_s
        start_s = np.full(len(prompts), client / clients * seconds / 10)
        batches.append(RequestBatch(start_s, prompts.astype(np.int32), replies.astype(np.int32), structure=structure))
    prefixes = {"count": 1, "tokens": shared_tokens}
    traffic = Traffic(rate_rps=1, input_tokens=shared_tokens, output_tokens=1, prefixes=prefixes)
    log = logged(pool, Demand(traffic, seed=0, replications=1), replicas, batches, until_s=seconds)
    return log[(log.arrival_s > seconds / 2) & (log.output_tokens > 1)]


def b200_agents(data):
    """The replica is the source's own timing of one. Its host tier of 1.61 TB is taken at 253,952 bytes a token."""
    model = ReplicaModel(
        max_batch=256,
        kv_cache_tokens=3_403_712,
        token_budget=8192,
        decode_s=((1, 7.49e-3), (8, 12.67e-3), (12, 16.58e-3), (18, 20.4e-3), (24, 22.38e-3), (27, 25.62e-3)),
        tokens_s=((0, 0), (1000, 0.0257)),  # These two give 37,217 and 22,794 tokens/s at 8k and 128k.
        attention_s=2.83e-10,
    )
    host, rows, misses = HostCache(tokens=6_340_000, load_tokens_per_s=150_000), [], []
    for run in pd.read_csv(data / "fleets" / "agentic-b200-6-replicas" / "runs.csv").itertuples():

        def session(rng, run=run):
            replies = np.rint(rng.exponential(run.output_tokens, 20)) + 2
            prompts = 3000 + rng.integers(10_000, 200_000) + np.cumsum(replies + 1500) - replies
            return np.array([prompts, replies, rng.exponential(run.tool_pause_s + run.extra_idle_s, 20)])

        pool = replace(Pool.of(model, routing="prefix" if run.routing == "llm-d" else "round_robin"), host_cache=host)
        log = closed_loop(pool, 6, run.sessions, 3000, session, 7200)
        total, from_host = (
            log[column].sum() / log.input_tokens.sum() for column in ("cached_tokens", "host_cached_tokens")
        )
        pairs = [(run.hit_rate_hbm, total - from_host), (run.hit_rate_host, from_host), (run.hit_rate, total)]
        misses.append(max(abs(real - got) for real, got in pairs))
        hits = (f"{real:.0%} / {got:.0%}" for real, got in pairs)
        rows.append((run.routing, str(run.sessions), *hits, f"{run.turn_in_engine_s:.0f} / {log.e2e_s.mean():.0f}"))
    print_table(("Router", "Sessions", "GPU hits", "Host hits", "All hits", "A turn, s"), rows)
    return max(misses) <= 0.15


def main():
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared" / "data"
    met = {check.__name__: check(data) for check in (mooncake, llm_d, b200_agents)}
    print(*(f"{name}: {'met' if is_met else 'MISSED'}" for name, is_met in met.items()), sep="\n")
    sys.exit(not all(met.values()))


if __name__ == "__main__":
    main()
