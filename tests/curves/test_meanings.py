"""A figure's meaning comes from the tool or the user, and runs on different set-ups never share a curve."""

import json

import pytest
from pytest import approx

from tco.curves.audit import audit_curve
from tco.curves.power_log import read_power_log
from tco.curves.quality import read_score
from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.scenario.candidate import ScoreFile
from tco.scenario.measurements import Columns
from tests.curves.readers.samples import (
    SECRET,
    block,
    codes,
    inference_perf,
    inferencex,
    only_curve,
    only_point,
    save,
    sglang,
    summary,
    vllm,
    vllm_log,
)

LOADS = (1, 4, 16)


def at_rate(rps):
    """An old block, with no load, of a run that completed so many requests a second."""
    return block(summary(3, requests=600) | {"duration": 600 / rps, "output_throughput": 101 * rps})


@pytest.mark.parametrize("text", ["Prefix cache hit rate: 2.1%", "learning rate: 50", "error rate 90"])
def test_a_stray_rate_is_not_a_load(tmp_path, text):
    path = save(tmp_path / "r.log", text, at_rate(2))
    with pytest.raises(InputError, match=r"does not say how the load was applied.*--column request_rate=NUMBER"):
        read_curves([path])
    assert read_curves([path], Columns(request_rate=2)).curves[0].points[0].request_rate == 2


def test_the_tools_own_flag_gives_the_rate_of_an_overloaded_run(tmp_path):
    assert only_point(save(tmp_path / "r.log", "$ vllm bench serve --request-rate 50", at_rate(2))).request_rate == 50


def test_lighter_runs_bear_out_the_name_of_an_overloaded_one(tmp_path):
    for rate, achieved in ((1, 1), (2, 1.9), (50, 2.2)):
        save(tmp_path / f"r{rate}.0" / "out.log", at_rate(achieved))
    assert [point.request_rate for point in only_curve(tmp_path).points] == [1, 2, 50]


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (vllm, {"deployment": "kv-offload"}),
        (vllm, {"base_url": f"http://other/?key={SECRET}"}),
        (vllm, {"spec_decode_acceptance_length": 2.8}),
        (sglang, {"server_info": sglang()["server_info"] | {"disable_radix_cache": True}}),
    ],
)
def test_a_setting_that_differs_at_one_load_splits_the_curve(tmp_path, make, change):
    runs = [make(load, mean_ttft_ms=100 + len(keys), **keys) for keys in ({}, change) for load in LOADS]
    curves = read_curves([save(tmp_path / "r.json", *runs)]).curves
    assert [len(curve.points) for curve in curves] == [3, 3]
    assert SECRET not in repr(curves)


def test_repeats_on_a_restarted_server_are_one_curve(tmp_path):
    starts = [sglang()["server_info"] | {"random_seed": n, "port": 30_000 + n, "api_key": f"k{n}"} for n in (1, 2)]
    runs = [sglang(load, mean_ttft_ms=info["port"] / 300, server_info=info) for info in starts for load in LOADS]
    assert len(only_curve(save(tmp_path / "r.jsonl", *runs)).points) == 6


def test_printed_runs_under_different_headings_stay_apart(tmp_path):
    parts = [
        f"## {gpu}\n" + "".join(map(vllm_log, LOADS)).replace("101.00", ms)
        for gpu, ms in (("L4", "101.00"), ("T4", "102.00"))
    ]
    parts[1] = parts[1].replace("104.00", "105.00").replace("116.00", "117.00")
    assert [curve.name[-2:] for curve in read_curves([save(tmp_path / "r.md", *parts)]).curves] == ["L4", "T4"]


@pytest.mark.parametrize(
    ("name", "keys"), [("warmup.json", {}), ("warm-up/c4.json", {}), ("x.json", {"run_number": -1})]
)
def test_a_warm_up_is_not_a_curve(tmp_path, name, keys):
    for load in LOADS:
        save(tmp_path / f"no_warmup_c{load}.json", vllm(load))
    save(tmp_path / name, vllm(4, requests=4, **keys))
    assert [point.requests for point in only_curve(tmp_path).points] == [80] * 3


@pytest.mark.parametrize(
    "result",
    [
        vllm(prefill_replicas="2"),
        sglang(server_info={"disaggregation_mode": "decode"}),
        inferencex(disagg=True, num_prefill_gpu=2, num_decode_gpu=2),
    ],
)
def test_separate_prefill_and_decode_pools_are_named(tmp_path, result):
    assert "split_pools" in codes(only_curve(save(tmp_path / "r.json", result)))


def test_settings_that_only_mention_pools_are_no_such_sign(tmp_path):
    server = {"disaggregation_mode": "null", "disaggregation_transfer_backend": "mooncake"}
    assert not codes(only_curve(save(tmp_path / "r.json", sglang(server_info=server, prefill_replicas="0"))))


def test_each_input_of_a_batch_of_embeddings_is_a_request(tmp_path):
    totals = {"duration": 6.0, "completed": 200, "total_input_tokens": 1_638_400, "total_input_sequences": 6400}
    result = {"num_prompts": 6400, "max_concurrency": 4, "request_throughput": 33.3, "mean_e2el_ms": 120} | totals
    point = only_point(save(tmp_path / "r.json", result))
    assert (point.concurrency, point.input_tokens, point.errors) == (128, 256, 0)
    assert point.requests_per_s == approx(6400 / 6)


@pytest.mark.parametrize("sizes", [{"dp_size": 8}, {"dp_size": 1, "attn_dp_size": 8}])
def test_one_attention_ranks_limits_are_not_the_replicas(tmp_path, sizes):
    server = {"tp_size": 8, "enable_dp_attention": True, "chunked_prefill_size": 2048, "max_total_num_tokens": 40_000}
    curve = only_curve(save(tmp_path / "r.json", sglang(server_info=server | sizes)))
    assert (curve.devices, curve.kv_cache_tokens, curve.token_budget) == (8, None, None)


def test_a_multi_turn_run_is_read_once_it_has_counted_its_prompts(tmp_path):
    with pytest.raises(InputError, match=r"multi-turn.*--cache-report"):
        read_curves([save(tmp_path / "r.json", sglang(total_input_tokens=0))])
    report = {"total_prompt_tokens": 80_000, "total_cached_tokens": 72_000}
    curve = only_curve(save(tmp_path / "r.json", sglang(total_input_tokens=0, cache_report=report)))
    assert (curve.points[0].input_tokens, curve.points[0].cached_prompt_share) == (1000, 0.9)
    assert "shared_prompt" in {finding.code for finding in audit_curve(curve)}


def test_the_cached_share_is_what_the_benchmark_found_or_else_what_is_stated(tmp_path):
    stage = inference_perf()
    stage["successes"]["prompt_tokens"] = {"total": 60_000, "cached": 57_000}
    assert only_point(save(tmp_path / "stage.json", stage)).cached_prompt_share == 0.95
    path = save(tmp_path / "r.json", sglang(dataset_name="generated-shared-prefix"))
    assert "shared_prompt" in codes(only_curve(path))
    (curve,) = read_curves([path], Columns(cached_prompt_share=0.8)).curves
    assert (curve.points[0].cached_prompt_share, codes(curve)) == (0.8, set())


def test_an_unstreamed_runs_ttft_is_its_whole_time(tmp_path):
    times = {"mean_ttft_ms": 1500, "median_ttft_ms": 1400, "p99_ttft_ms": 2000, "median_tpot_ms": -2e-5}
    curve = only_curve(save(tmp_path / "r.json", vllm(mean_tpot_ms=1.8, **times)))
    (point,) = curve.points
    assert (point.e2e_mean_ms, point.ttft_mean_ms, point.tpot_mean_ms, codes(curve)) == (
        1500,
        None,
        None,
        {"not_streamed"},
    )


def test_scores_with_and_without_a_chat_template_are_two_set_ups_whatever_the_template(tmp_path):
    report = {"results": {"gsm8k": {"exact_match,none": 0.8}}, "versions": {"gsm8k": 3}}
    paths = [save(tmp_path / f"{sha}.json", report | {"chat_template_sha": sha}) for sha in (None, "ab", "cd")]
    plain, one, other = (read_score(ScoreFile(file=path), None).setup for path in paths)
    assert plain != one == other


def test_a_power_logs_row_of_units_may_hold_units_that_are_not_ours(tmp_path):
    assert (
        read_power_log(save(tmp_path / "p.csv", "elapsed,power,mem", "s,kW,mb", "1,0.2,9", "2,0.4,9\n")).mean_w == 300
    )


@pytest.mark.parametrize(
    "case",
    [
        *("hit-rate-as-load", "aiperf-rate-folder", "setups-merged", "sglang-not-streamed"),
        *("evalscope", "perf-analyzer", "trtllm-bench", "own-table-other-names", "own-table-unrecognised"),
    ],
)
def test_the_cases_give_their_expected_figures(shared, case):
    folder = shared / "cases" / "inputs" / case
    columns = Columns(input_tokens="unknown") if case == "own-table-unrecognised" else None
    points = [point for curve in read_curves([folder], columns).curves for point in curve.points]
    expected = json.loads((folder / "expected.json").read_text())

    def is_it(point, figures):
        figures = {key: 0 if value == "inf" else value for key, value in figures.items() if key != "curve"}
        return {key: getattr(point, key) or 0 for key in figures} == approx(figures, rel=1e-3)

    assert len(points) == len(expected)
    assert [figures for figures in expected if not any(is_it(point, figures) for point in points)] == []
