"""The KV cache, the prefix cache, routing and priorities, on cases that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from pytest import approx

from tco.errors import InputError
from tco.scenario.fleet import HostCache
from tco.scenario.targets import Slo
from tco.scenario.traffic import Traffic
from tco.sim.deployment import Deployment, Overflow, Pool, Split
from tco.sim.engine import Engine
from tco.sim.model import ReplicaModel
from tco.sim.request_log import request_log
from tco.sim.tally import Bins
from tco.sim.workload import Workload
from tco.traffic.arrivals import Arrivals
from tco.traffic.demand import Demand
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.readers.reading import read_traffic_log
from tco.traffic.trace import Trace

MODEL = ReplicaModel(max_batch=64, decode_s=((1, 0.01),), tokens_s=((0, 0), (1000, 0.01)))
CHAT = {"turns": 5, "think_s": 10, "new_input_tokens": 300}


def generated(rate_rps=5, duration_s=600, **keys):
    keys = {"input_tokens": 1000, "output_tokens": 100, "profile": "flat", "burstiness": "none"} | keys
    return Demand(Traffic(rate_rps=rate_rps, duration_s=duration_s, **keys), seed=0, replications=1)


def logged(arrival_s, prompts, replies, scale=1.0, **columns):
    trace = Trace(np.array(arrival_s, float), np.array(prompts, np.int32), np.array(replies, np.int32), **columns)
    return Demand(Traffic(trace="log", trace_scale=scale), seed=0, replications=1, log=trace)


def pool(replicas=1, room=None, **fleet):
    return Pool.of(replace(MODEL, kv_cache_tokens=room), replicas=replicas, **fleet)


def log_of(served_by, *demands):
    deployment = served_by if isinstance(served_by, Deployment) else Deployment((served_by,))
    workloads = tuple(Workload(demand=each, slo=Slo(), priority=at) for at, each in enumerate(demands))
    return pd.DataFrame(np.concatenate(list(request_log(deployment, workloads))))


def hit_share(log):
    return log.cached_tokens.sum() / log.input_tokens.sum()


def test_requests_start_together_if_their_prompts_fit_and_the_newest_gives_way():
    log = log_of(pool(room=1000), logged([0, 0.001], [100, 100], [600, 600]))
    assert log.ttft_s.max() < 0.05
    assert log.preemptions.tolist() == [0, 1]
    assert log.e2e_s.tolist() == approx([6, 6 + 2], abs=0.1)  # The second had made 400 of its 600 tokens.


def test_a_prefix_loses_its_tail_before_its_head():
    tree = PrefixTree(parent=np.array([-1, -1]), tokens=np.array([800, 500]), leaf=np.array([0, 1, 0]))
    log = log_of(pool(room=1000), logged([0, 10, 20], [800, 500, 800], [10, 10, 10], prefixes=tree))
    assert log.cached_tokens.tolist() == [0, 0, 1000 - 510]


def test_the_host_holds_what_the_device_has_evicted_and_takes_time_to_load_it():
    tree = PrefixTree(parent=np.array([-1, -1]), tokens=np.array([800, 500]), leaf=np.array([0, 1, 0]))
    two_tiers = replace(pool(room=1000), host_cache=HostCache(tokens=5000, load_tokens_per_s=100))
    last = log_of(two_tiers, logged([0, 10, 20], [800, 500, 800], [10, 10, 10], prefixes=tree)).iloc[-1]
    assert (last.cached_tokens, last.host_cached_tokens) == (799, 799 - 490)
    assert last.ttft_s == approx(3.09 + 0.01, abs=1e-3)


def test_a_turn_waits_for_the_reply_and_finds_it_cached():
    demand = logged([0, 0.5, 60], [100, 350, 600], [200, 200, 200], conversation=np.zeros(3, np.int32))
    log = log_of(pool(), demand)
    assert log.arrival_s.tolist() == approx([0, log.e2e_s[0], 60])
    assert log.cached_tokens.tolist() == [0, 300, 550]


@pytest.mark.parametrize("output_tokens", [10, 2000])
def test_conversations_keep_the_stated_volume_from_the_start_whatever_the_replies_take(output_tokens):
    log = log_of(pool(30), generated(40, 400, conversations=CHAT, output_tokens=output_tokens))
    assert np.histogram(log.arrival_s, [0, 50, 200, 400])[0] / [50, 150, 200] == approx(40, rel=0.08)
    assert sorted(set(log.input_tokens)) == [1000 + turn * (300 + output_tokens) for turn in range(5)]


def test_prefix_routing_hits_where_the_others_cannot():
    demand = generated(20, prefixes={"count": 40, "tokens": 900}, output_tokens=10)
    hits = {each: hit_share(log_of(pool(4, 25_000, routing=each), demand)) for each in ("prefix", "random")}
    assert hits["prefix"] > 0.85 > 0.55 > hits["random"]
    assert hit_share(log_of(replace(pool(4, routing="prefix"), prefix_cache=False), demand)) == 0


def test_one_popular_prefix_is_spread_over_the_fleet():
    log = log_of(pool(4, routing="prefix"), generated(20, prefixes={"count": 1, "tokens": 900}))
    assert log.replica.value_counts(normalize=True).between(0.2, 0.3).sum() == 4


def test_a_replica_that_crashed_has_a_cold_cache():
    demand = generated(1, 100, prefixes={"count": 1, "tokens": 900}, output_tokens=2)
    engine = Engine(pool(), [Workload(demand=demand, slo=Slo())], 1, Bins.one(100.0), log=1000)
    for start_s in (0, 50):
        engine.crash([0])
        engine.switch([0], True)
        (batch,) = Arrivals(demand, 0).between(start_s, start_s + 50)
        engine.offer(batch)
        engine.run_until(start_s + 50)
    assert (engine.tally().log["cached_tokens"] == 0).sum() == 2


@pytest.mark.parametrize("room", [None, 200_000])
def test_the_cache_keeps_no_entry_for_each_request(room):
    demand = generated(50, 2000, prefixes={"count": 5, "tokens": 500}, conversations=CHAT, output_tokens=5)
    engine = Engine(pool(2, room), [Workload(demand=demand, slo=Slo())], 2, Bins.one(2000.0))
    engine.switch([0, 1], True)
    for batch in Arrivals(demand, 0).between(0, 2000):
        engine.offer(batch)
        engine.run_until(batch.arrival_s[-1])
    assert engine.arrivals > 90_000
    assert engine._cache.ledger["used"] < 2000  # About 400 conversations are under way.


@pytest.mark.parametrize("scale", [0.5, 2.5])
def test_a_scaled_trace_keeps_its_hit_rate(scale):
    turns = np.arange(2000) // 200
    columns = (np.arange(2000), 100 + 200 * turns, np.full(2000, 50))
    whole, scaled = (log_of(pool(), logged(*columns, each, conversation=np.arange(2000) % 200)) for each in (1, scale))
    assert len(scaled) == 2000 * scale
    assert hit_share(scaled) == approx(hit_share(whole))


def test_two_classes_on_one_slot_wait_as_the_textbook_says():
    """Cobham's formula for non-pre-emptive priority, with service times of 0.1 s and a load of 0.35 from each."""
    one_slot = Pool.of(ReplicaModel(max_batch=1, decode_s=((1, 0.01),)), replicas=1)
    demand = generated(3.5, 30_000, output_tokens=10)
    waits_s = log_of(one_slot, demand, demand).groupby("workload").e2e_s.mean() - 0.1
    residual_s = 7 * 0.1**2 / 2
    assert waits_s.tolist() == approx([residual_s / 0.65, residual_s / (0.65 * 0.3)], rel=0.05)


@pytest.mark.parametrize("route", [Split(1500), Overflow()])
@pytest.mark.parametrize("second", [pool(8), Pool(fit=None)])
def test_a_hybrid_loses_no_turn_of_a_conversation(route, second):
    log = log_of(Deployment((pool(2, max_in_flight=8), second), route), generated(30, conversations=CHAT))
    assert len(log) == approx(30 * 600, rel=0.06)
    assert 0.1 < log.replica.between(0, 1).mean() < 0.7
    assert log.arrival_s.is_monotonic_increasing


def test_equal_replies_do_not_drift_into_waves():
    """Behind the least-loaded router, they must wait as long as replies that vary a little do."""
    model = ReplicaModel(
        max_batch=256,
        token_budget=8192,
        decode_s=((1, 0.014),),
        tokens_s=((0, 0), (400, 0.004), (800, 0.02)),
        context_s=1e-7,
    )
    equal, varied = (
        log_of(Pool.of(model, replicas=19), generated(200, 1200, output_tokens=replies)).query("arrival_s > 600")
        for replies in (200, {"mean": 200, "p95": 240})
    )
    assert equal.ttft_s.mean() == approx(varied.ttft_s.mean(), rel=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prefixes": {"count": 3, "tokens": 1001}}, "longer than the prompt"),
        ({"prefixes": {"count": 3, "tokens": 900}, "input_tokens": {"mean": 1000, "p95": 3000}}, "would be shorter"),
        ({"prefixes": {"count": 3, "tokens": 900}, "cached_prompt_share": 0.5}, "contradict"),
        ({"conversations": CHAT, "cached_prompt_share": 0.5}, "contradict"),
        ({"conversations": CHAT | {"max_context": 900}}, "no room for the first turn"),
    ],
)
def test_structure_that_cannot_be_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        generated(**keys)


def test_structure_cannot_be_added_to_a_log_of_requests():
    with pytest.raises(InputError, match="replayed as it is"):
        _ = replace(logged([0], [100], [10]), traffic=Traffic(conversations=CHAT)).has_structure


def test_prompts_with_a_prefix_keep_their_stated_spread():
    lengths = generated(prefixes={"count": 3, "tokens": 6000}, input_tokens={"mean": 8000, "p95": 12_000}).lengths
    assert [lengths.mean_input_tokens, np.quantile(lengths.input_tokens, 0.95)] == approx([8000, 12_000], rel=0.005)
    assert lengths.input_tokens.min() >= 6000


def test_one_replica_hits_as_one_lru_cache_does_on_mooncakes_trace(shared):
    traces = shared / "data" / "traces"
    demand = Demand(Traffic(), 0, 1, read_traffic_log(traces / "mooncake-conversation.jsonl"))
    expected = pd.read_csv(traces / "mooncake-conversation-hit-rates.csv", index_col=0).lru_hit_share
    for room in (1_000_000, 5_000_000):
        fast = Pool.of(ReplicaModel(max_batch=256, kv_cache_tokens=room, decode_s=((1, 1e-4),)), replicas=1)
        assert hit_share(log_of(fast, demand)) == approx(expected[room], abs=0.02)
    assert demand.reusable_share == approx(expected.max(), abs=0.001)


def test_a_run_that_opens_in_a_swing_has_as_many_conversations_as_an_unbroken_one():
    """Conversations last 1,200 s, so the 60 s before the opening say little of how many there are."""
    spike = {"at_s": 2940, "duration_s": 120, "times": 3}
    long_chats = CHAT | {"turns": 21, "think_s": 60}
    demand = generated(20, 4000, conversations=long_chats, output_tokens=5, events=[spike], burstiness={"cv": 0})
    counts = []
    for opened_s in (0, 3000):
        engine = Engine(pool(), [Workload(demand=demand, slo=Slo())], 1, Bins.one(3600.0, warmup_s=3300.0))
        engine.switch([0], True)
        for batch in Arrivals(demand, 0).between(opened_s, 3600):
            engine.offer(batch)
            engine.run_until(batch.arrival_s[-1])
        engine.run_until(3700)
        counts.append(engine.tally().rows["outcomes"].sum())
    assert counts == approx([(20 + 40 * 120 / 1200) * 300] * 2, rel=0.05)
