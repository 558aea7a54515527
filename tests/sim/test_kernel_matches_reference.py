"""Each case picks features and a seed. The numbers come from the seed, so that no two times tie by accident."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tco.scenario.fleet import Autoscale, HostCache
from tco.scenario.targets import Client, Slo
from tco.scenario.traffic import Traffic
from tco.sim.deployment import Pool
from tco.sim.engine import Engine
from tco.sim.fleet import Downtime, FleetLife, Scaling
from tco.sim.model import ReplicaModel
from tco.sim.tally import Bins
from tco.sim.workload import Workload
from tco.traffic.arrivals import Arrivals
from tco.traffic.batch import merged
from tco.traffic.demand import Demand
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.trace import Trace
from tests.sim.reference import ReferenceEngine

REQUESTS = 70
END_S = 2000.0
FEATURES = (
    *("kv", "context", "cap", "timeout", "retries", "failures", "autoscale", "together"),
    *("equal replies", "workloads", "job", "host", "no cache"),
)
ROUTINGS = ("least_loaded", "round_robin", "random", "prefix")
KINDS = ("plain", "share", "prefixes", "conversations", "hash ids", "conversation ids")


def random_pool(rng, features):
    def rising(counts, most_s):
        return tuple(zip(counts, np.cumsum(rng.uniform(0.1, 1, len(counts)) * most_s).tolist(), strict=True))

    model = ReplicaModel(
        max_batch=int(rng.integers(1, 12)),
        kv_cache_tokens=int(rng.integers(80, 400)) if "kv" in features else None,
        token_budget=int(rng.integers(10, 150)),
        decode_s=rising((1, 3, 8), 0.02),
        tokens_s=rising((0, 20, 100), 0.03),
        mixed_s=rising((0, 6), 0.01),
        context_s=rng.uniform(0, 1e-4),
        mixed_context_s=rng.uniform(0, 4e-5),
        attention_s=rng.uniform(0, 4e-6),
        delay_s=rng.uniform(0, 0.05),
        delay_per_token_s=rng.uniform(0, 1e-4),
        lag_steps=rng.uniform(0, 2),
    )
    pool = Pool.of(
        model,
        max_context=int(rng.integers(70, 150)) if "context" in features else None,
        max_in_flight=int(rng.integers(1, 10)) if "cap" in features else None,
        routing=str(rng.choice(ROUTINGS)),
    )
    host = HostCache(tokens=int(rng.integers(50, 1500)), load_tokens_per_s=rng.uniform(500, 5000))
    return replace(pool, host_cache=host if "host" in features else None, prefix_cache="no cache" not in features)


def random_trace(rng, features, kind, period_s):
    arrival_s = np.sort(rng.uniform(0, period_s, REQUESTS))
    if "together" in features and not features & {"timeout", "retries", "job"} and kind != "conversation ids":
        arrival_s = np.maximum.accumulate(np.where(rng.random(REQUESTS) < 0.4, 0, arrival_s))
    prompts, replies = rng.integers(1, [[100], [30]], (2, REQUESTS)).astype(np.int32)
    trace = Trace(arrival_s, prompts, np.full_like(replies, 17) if "equal replies" in features else replies)
    if kind == "hash ids":
        parent, tokens = rng.integers(-1, np.arange(25)), rng.integers(1, 30, 25)
        leaf, depth = rng.integers(25, size=REQUESTS), np.zeros(26, np.int32)
        for node in range(25):
            depth[node] = depth[parent[node]] + tokens[node]
        return replace(trace, input_tokens=depth[leaf], prefixes=PrefixTree(parent, tokens, leaf))
    if kind == "conversation ids":
        conversation = rng.integers(15, size=REQUESTS)
        prompts = np.array(
            [(prompts[: at + 1] // 3 + 1)[conversation[: at + 1] == own].sum() for at, own in enumerate(conversation)]
        )
        return replace(trace, input_tokens=prompts, conversation=conversation, think_s=rng.uniform(0, 1, REQUESTS))
    return trace


def random_workload(rng, features, kind, period_s):
    keys, log = {"duration_s": period_s}, None
    if kind in ("prefixes", "conversations", "job"):
        keys |= {"rate_rps": REQUESTS / period_s, "profile": "flat", "input_tokens": {"mean": 50, "p95": 70}}
        keys["output_tokens"] = 17 if "equal replies" in features else {"mean": 12, "p95": 25}
        if kind == "prefixes" or (rng.random() < 0.5 and "structure" in features):
            keys["prefixes"] = {"count": int(rng.integers(1, 8)), "tokens": 30}
        if kind == "conversations":
            think_s = {"mean": 1, "p95": 2.5}
            keys["conversations"] = {"turns": {"mean": 3, "p95": 6}, "think_s": think_s, "new_input_tokens": 9}
    else:
        log = random_trace(rng, features, kind, period_s)
        keys["cached_prompt_share"] = rng.uniform(0, 0.95) * (kind == "share")
    client = Client(
        overhead_ms=rng.uniform(0, 100),
        timeout_s=rng.uniform(0.2, 3) if "timeout" in features and kind != "job" else None,
        retries=int(rng.integers(1, 4)) if "retries" in features and kind != "job" else 0,
        backoff_s=rng.uniform(0.1, 1),
    )
    return Workload(
        demand=Demand(Traffic(**keys), int(rng.integers(1000)), 1, log),
        slo=Slo(ttft_ms=rng.uniform(100, 2000), tpot_ms=rng.uniform(30, 120), e2e_ms=rng.uniform(1000, 5000)),
        client=client,
        priority=int(rng.integers(-1, 2)),
    )


def random_scaling(rng, replicas):
    policy = Autoscale(
        min=int(rng.integers(0, 2)),
        max=replicas,
        cold_start_s=rng.uniform(0, 3),
        interval_s=rng.uniform(1, 2),
        scale_down_delay_s=rng.uniform(0, 4),
    )
    return Scaling(policy, target_in_flight=rng.uniform(1, 6))


@pytest.mark.parametrize("seed", range(120))
def test_the_kernel_matches_the_reference_request_for_request(seed):
    rng = np.random.default_rng(seed)
    features = {feature for feature in FEATURES if rng.random() < {"kv": 0.7, "no cache": 0.1}.get(feature, 0.35)}
    replicas, period_s = int(rng.integers(1, 6)), rng.uniform(3, 40)
    kinds = [KINDS[seed % len(KINDS)], *rng.choice(KINDS, rng.integers(1, 3) * ("workloads" in features))]
    features |= {"structure"} if set(kinds) - {"plain", "share"} else set()
    pool = random_pool(rng, features)
    workloads = [random_workload(rng, features, kind, period_s) for kind in kinds + ["job"] * ("job" in features)]
    scaling = random_scaling(rng, replicas) if "autoscale" in features else None
    crashes = [
        Downtime(
            start_s, start_s + rng.uniform(0.1, 4), range(first := rng.integers(replicas), min(first + 2, replicas))
        )
        for start_s in np.sort(rng.uniform(0, period_s, 4 * ("failures" in features))).tolist()
    ]
    intervals = np.sort(rng.uniform(0, period_s, 4)).reshape(2, 2).tolist()
    job = (len(kinds), int(rng.integers(1, 9)), intervals, int(rng.integers(40)) or None)
    streams = [Arrivals(workloads[at].demand, 0, workload=at) for at in range(len(kinds))]
    batches = [
        batch
        for stretch_s in ((0, period_s / 2), (period_s / 2, period_s))
        for batch in merged(each.between(*stretch_s, opened_s=0) for each in streams)
    ]

    bins = Bins(np.array([1.3, 2.7, period_s + 1, END_S]), np.array([0, 1, 2, -1]))
    logged = []
    kernel = Engine(pool, workloads, replicas, bins, holds=bool(scaling), sink=lambda rows: logged.append(rows.copy()))
    reference = ReferenceEngine(pool, workloads, replicas, holds=bool(scaling), end_s=period_s + 1)
    sizes = []
    for engine in (kernel, reference):
        life = FleetLife(engine, scaling.wanted(0) if scaling else replicas, scaling, crashes)
        if "job" in features:
            engine.backfill(*job)
        for batch in batches:
            life.feed(batch)
        life.drain(period_s + 1)
        while not engine.is_quiet:
            life.drain(life.env.now + 60 if scaling else END_S)
        sizes.append(life.sizes)

    tallies, log = kernel.tallies(), np.concatenate(logged)
    for column in reference.fates[0]:
        expected = [fate[column] for fate in reference.fates]
        np.testing.assert_allclose(log[column], expected, rtol=1e-7, atol=1e-7, err_msg=f"{column} {features} {kinds}")
    assert sizes[0] == sizes[1]
    assert kernel._state.busy_s[:, 1:].sum() == approx(sum(replica.busy_s for replica in reference.replicas))
    for number, tally in enumerate(tallies):
        own = log[log["workload"] == number]
        assert tally.rows["outcomes"].sum(axis=0).tolist() == np.bincount(own["outcome"], minlength=5).tolist()
        for column in ("retries", "output_tokens", "cached_tokens", "host_cached_tokens", "preemptions"):
            assert tally.rows[column].sum() == own[column].sum()
