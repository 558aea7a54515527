"""Servers that stream, limit and describe themselves in their own ways."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from tco.curves.table import read_table
from tests.measure.conftest import codes, document, run

TEN_MS = {"step_s": 0.01, "per_request_s": 0}
ONE_CLIENT = ("--max-concurrency", 1, "--repeats", 1, "--budget-s", 12)


@pytest.mark.parametrize(
    "habit",
    [
        {"hidden_share": 0.5},
        {"hidden_share": 0.5, "reports_reasoning": False},
        {"tokens_per_chunk": 8},
        {"tokens_per_chunk": 3, "hidden_share": 0.3},
        {"tokens_per_chunk": 4, "hidden_share": 0.5, "reports_reasoning": False},
    ],
)
def test_tpot_counts_only_the_tokens_made_after_the_first_chunk(serve, habit):
    serve(**TEN_MS, **habit)
    result = document("--lengths", "40:24", *ONE_CLIENT)
    point = result["points"][0]
    assert (point["tpot_mean_ms"], point["tpot_p50_ms"], point["tpot_p99_ms"]) == approx((10, 10, 10), rel=0.02)
    assert point["output_tokens"] == approx(24, rel=0.15)
    assert ("hidden_tokens" in codes(result)) == ("hidden_share" in habit)


def test_a_reply_that_comes_whole_has_no_tpot(serve):
    serve(**TEN_MS, fault=lambda number: "buffer")
    assert "tpot_mean_ms" not in document("--lengths", "40:10", *ONE_CLIENT)["points"][0]


@pytest.mark.parametrize(
    ("info", "max_batch", "kv_cache_tokens", "devices"),
    [
        ({"tp_size": 2}, 2, 9000, 2),
        ({"tp_size": 1, "dp_size": 4}, None, None, 4),
        ({"tp_size": 4, "attn_dp_size": 4, "enable_dp_attention": True}, None, None, 4),
        (
            {"tp_size": 1, "dp_size": 4, "internal_states": [{"effective_max_running_requests_per_dp": 2}] * 4},
            8,
            None,
            4,
        ),
    ],
)
def test_one_data_parallel_copys_limits_are_not_the_servers(serve, info, max_batch, kv_cache_tokens, devices):
    stated = {"version": "0.5", "max_running_requests": 2, "max_total_num_tokens": 9000, "device": "cuda"}
    serve(slots=8, pages={"/get_server_info": stated | {"quantization": "fp8"} | info})
    document("--lengths", "40:10", "--repeats", 1, "--budget-s", 60)
    (curve,) = read_table(Path("measured.csv"))
    assert (curve.max_batch, curve.kv_cache_tokens) == (max_batch, kv_cache_tokens)
    assert (curve.device, curve.devices, curve.precision) == ("gpu", devices, "fp8")
    assert max(point.concurrency or 0 for point in curve.points) >= (max_batch or 8)


def test_tensorrt_llm_is_told_from_vllm_by_the_models_owner(serve):
    serve(owner="tensorrt_llm", pages={"/version": {"version": "1.1.0"}})
    assert document("--budget-s", 8)["server"] == "TensorRT-LLM 1.1.0"


def test_device_and_precision_are_saved_and_a_rerun_may_not_change_them(serve):
    serve(pages={"/props": {"total_slots": 1, "model_path": "/models/smol-Q4_K_M.gguf"}})
    result = document("--budget-s", 8, "--device", "CPU", "--devices", 2)
    assert (result["device"], result["devices"], result["precision"]) == ("cpu", 2, "Q4_K_M")
    refused = run("--precision", "fp8")
    assert refused.exit_code == 2 and "precision Q4_K_M, not fp8" in refused.stderr


@pytest.mark.parametrize("refused", [1, 12])
def test_nothing_is_sent_until_retry_after_has_passed(serve, refused):
    server = serve(retry_after="5", fault={refused: 429}.get)
    result = document("--lengths", "40:10", "--repeats", 1, "--budget-s", 100)
    assert np.diff(server.arrivals_s)[refused - 1] >= 5
    assert result["points"][0]["ttft_p99_ms"] < 200
    assert ("rate_limited" in codes(result)) == (refused > 1)


def test_a_wait_that_is_too_long_is_an_error_at_once(serve, clock):
    server = serve(retry_after="Fri, 01 Jan 2100 00:00:00 GMT", fault=lambda number: 429)
    result = run()
    assert result.exit_code == 2 and "Retry-After" in result.stderr
    assert len(server.prompts) == 1 and clock.now_s < 1


def test_embeddings_are_measured_as_inputs_a_second(serve):
    serve(embeds=True, slots=1, step_s=0.01, per_prompt_token_s=0.001)
    assert "add --embeddings" in run().stderr
    points = document("--embeddings", "--lengths", 90, "--repeats", 1, "--budget-s", 60)["points"]
    assert (points[0]["input_tokens"], points[0]["e2e_mean_ms"]) == approx((90, 100), rel=0.03)
    assert max(point["requests_per_s"] for point in points) == approx(10, rel=0.05)
    assert not any("ttft_mean_ms" in point or "tpot_mean_ms" in point for point in points)
    (curve,) = read_table(Path("measured.csv"))
    assert not curve.has_replies
    assert "no reply" in run("--embeddings", "--lengths", "90:20").stderr
