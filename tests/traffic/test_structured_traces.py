"""Traces whose requests share prefixes, by hash_ids or by a conversation's id."""

import csv
import json
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tco.errors import InputError
from tco.scenario.traffic import TraceColumns, Traffic
from tco.traffic.demand import Demand
from tco.traffic.describe import describe_traffic
from tco.traffic.logged import with_log
from tco.traffic.prefix_tree import BlockPaths
from tco.traffic.readers.options import LogOptions
from tco.traffic.readers.reading import is_traffic_log, read_traffic_log
from tco.traffic.reuse import reuse_in
from tco.traffic.trace import Trace
from tests.files.saving import joined, save
from tests.traffic.test_logs import codes


def hashed(tmp_path, *prompts):
    records = (
        {"arrival_s": at, "input_tokens": tokens, "output_tokens": 10, "hash_ids": ids}
        for at, (tokens, ids) in enumerate(prompts)
    )
    return save(tmp_path / "log.jsonl", "\n".join(map(json.dumps, records)))


def plain_lru_hits(prompts, cache_blocks):
    cache, hits = OrderedDict(), 0
    for prompt in prompts:
        prefixes = [tuple(prompt[: end + 1]) for end in range(len(prompt))]
        hits += sum(each in cache for each in prefixes)
        for each in reversed(prefixes):
            cache[each] = None
            cache.move_to_end(each)
        while len(cache) > cache_blocks:
            cache.popitem(last=False)
    return hits


@settings(max_examples=60)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5), min_size=1, max_size=12), st.integers(1, 12))
def test_the_hit_rate_is_a_plain_lru_caches(prompts, cache_blocks):
    paths, lengths = BlockPaths(), np.array([16 * len(prompt) for prompt in prompts], np.int32)
    runs, blocks = np.array([paths.add((each, 1) for each in prompt) for prompt in prompts]).T
    tree = paths.tree(runs, blocks, lengths, 16)
    trace = Trace(np.arange(len(prompts), dtype=float), lengths, np.ones_like(lengths), prefixes=tree)
    assert reuse_in(trace).hit_share(16 * cache_blocks) == approx(plain_lru_hits(prompts, cache_blocks) / blocks.sum())


@pytest.mark.parametrize("spell", [int, lambda id: f"h{id}", lambda id: id * 2**60 + 1])
def test_a_prompts_nodes_add_up_to_its_length(tmp_path, spell):
    prompts = [(200, [1, 2, 3, 4]), (200, [1, 2, 3]), (130, [1, 7, 8]), (90, []), (320, [1, 2, 3, 9, 10])]
    trace = read_traffic_log(hashed(tmp_path, *((tokens, list(map(spell, ids))) for tokens, ids in prompts)))
    tree = trace.prefixes

    def depth(node):
        return 0 if node < 0 else tree.tokens[node] + depth(tree.parent[node])

    assert (trace.block_tokens, list(map(depth, tree.leaf))) == (64, trace.input_tokens.tolist())
    assert reuse_in(trace).hit_share(1e9) == approx((192 + 64 + 192) / 940)


def test_hash_ids_that_do_not_fit_the_stated_size_are_refused_with_the_size_that_does(tmp_path):
    path = hashed(tmp_path, (20, [1]), (200, [1, 2, 3, 4]))
    with pytest.raises(InputError, match=r"row 2: has 4 hash_ids.*0\.4 blocks of 512.*--trace-block-tokens 64"):
        read_traffic_log(path, LogOptions(block_tokens=512))
    assert read_traffic_log(path, LogOptions(block_tokens=64)).prefixes


def test_hash_ids_that_fit_no_size_are_never_used_in_silence(tmp_path):
    path = hashed(tmp_path, (200, [1, 2, 3, 4]), (9000, [1, 2]))
    trace = read_traffic_log(path)
    assert (trace.has_structure, codes(trace)) == (False, ["hash_ids_unused"])
    with pytest.raises(InputError, match="hash_ids=none"):
        read_traffic_log(path, LogOptions(block_tokens=64))
    assert codes(read_traffic_log(path, LogOptions(None, TraceColumns(hash_ids="none"), 64))) == []


def test_a_stated_share_is_not_counted_on_top_of_the_structure(tmp_path):
    path = hashed(tmp_path, (200, [1, 2, 3, 4]))
    _, trace, findings = with_log(Traffic(trace=path, cached_prompt_share=0.5), read_traffic_log(path))
    assert (trace.has_structure, [each.code for each in findings]) == (False, ["structure_unused"])


def chats(with_ids):
    """Forty of five turns, 20 s apart. Each opens with one of four prefixes of 640 tokens, and 320 of its own."""
    rows = [["arrival_s", "input_tokens", "output_tokens", "conversation_id" if with_ids else "hash_ids"]]
    for chat, turn in np.ndindex(40, 5):
        ids = [*range(chat % 4 * 10, chat % 4 * 10 + 10), *range(100 * (chat + 1), 100 * (chat + 1) + 5 + 3 * turn)]
        rows.append([chat * 3.1 + turn * 20, 960 + 192 * turn, 64, f"c{chat}" if with_ids else ids])
    return joined(rows)


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_settings_that_made_conversations_are_recovered(tmp_path, with_ids):
    described = describe_traffic(save(tmp_path / "log.csv", chats(with_ids)))
    table = described.table
    assert table["conversations"] == {"turns": 5, "think_s": 20, "new_input_tokens": 128, "max_context": 1792}
    assert (table["input_tokens"], table.get("prefixes")) == (960, None if with_ids else {"count": 4, "tokens": 640})
    assert Demand(described.traffic, 0, 1).mean_input_tokens == approx(described.mean_input_tokens)
    repeated = 4992 + 4 * 64 if with_ids else 4992 + 640 * 36 / 40
    assert described.reuse.hit_share(1e9) == approx(repeated / 6720)


def test_one_id_over_unrelated_requests_makes_no_cache_hits(tmp_path):
    rows = ([at, tokens, 9, "default"] for at, tokens in enumerate(np.random.default_rng(0).integers(1, 999, 99)))
    path = save(tmp_path / "log.csv", joined([["arrival_s", "input_tokens", "output_tokens", "session_id"], *rows]))
    trace = read_traffic_log(path)
    assert (trace.has_structure, codes(trace)) == (False, ["conversations_unused"])


def test_sessions_keep_their_hashes_and_their_sub_agents_apart(tmp_path):
    def turn(at_s, blocks):
        return {"t": at_s, "in": 64 * blocks + 5, "out": 9, "think_time": 7, "hash_id_runs": [[1, blocks]]}

    requests = [turn(0, 10), {"t": 5, "requests": [turn(0, 2), turn(9, 3)]}, turn(30, 12)]
    session = json.dumps({"block_size": 64, "hash_id_scope": "local", "requests": requests})
    path = save(tmp_path / "sessions.jsonl", f"{session}\n{session}\n")
    assert is_traffic_log(path)
    described = describe_traffic(path)
    assert described.reuse.hit_share(1e9) == approx(64 * (2 + 3 + 10) / (64 * 27 + 20))
    assert (described.table["conversations"]["turns"], described.table["conversations"]["think_s"]) == (2, 7)
    assert "requests_per_day" not in described.table


def test_the_agent_preset_is_like_the_sessions_that_it_came_from(shared):
    turns = pd.read_csv(shared / "data" / "traces" / "coding-agent-turns.csv")
    turns = turns[turns.groupby("session").input_tokens.transform("max") <= 200_000]
    demand = Demand(Traffic(rate_rps=1, conversations="agent"), 0, 1)
    assert demand.mean_input_tokens == approx(turns.input_tokens.mean(), rel=0.03)
    assert demand.mean_output_tokens == approx(turns.output_tokens.mean(), rel=0.03)
    assert demand.reusable_share == approx(
        turns.prefix_shared_with_previous.sum() / turns.input_tokens.sum(), abs=0.015
    )


def test_mooncakes_hit_rates_are_the_computed_ones(shared):
    traces = shared / "data" / "traces"
    described = describe_traffic(traces / "mooncake-conversation.jsonl")
    assert (described.requests, described.mean_input_tokens) == (12_031, approx(12_035, abs=1))
    for row in csv.DictReader((traces / "mooncake-conversation-hit-rates.csv").read_text().splitlines()):
        assert described.reuse.hit_share(int(row["cache_tokens"])) == approx(float(row["lru_hit_share"]), abs=0.005)
