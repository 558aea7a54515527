import math

import pytest
from pytest import approx

from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.report.sentences import sentence
from tests.curves.readers.samples import (
    block,
    codes,
    only_curve,
    only_point,
    save,
    sglang,
    sglang_log,
    summary,
    vllm,
    vllm_log,
)


@pytest.mark.parametrize(
    ("result", "format_name"),
    [(vllm(), "vllm-json"), (vllm_log(), "vllm-text"), (sglang(), "sglang-jsonl"), (sglang_log(), "sglang-text")],
)
def test_each_figure_has_one_meaning_whatever_the_file_is_called(tmp_path, result, format_name):
    curve = only_curve(save(tmp_path / "stdout", result))
    (point,) = curve.points
    assert (curve.format, curve.model) == (format_name, "org/small")
    assert (point.load_pattern, point.concurrency, point.request_rate) == ("closed", 8, None)
    assert (point.input_tokens, point.output_tokens, point.requests) == (500, 101, 80)
    assert (point.ttft_mean_ms, point.ttft_p50_ms, point.ttft_p99_ms, point.tpot_mean_ms) == (108, 81, 216, 14)
    assert point.output_tokens_per_s == approx(8 * 101 / 1.508, abs=0.01)
    assert point.requests_per_s == approx(8 / 1.508)


@pytest.mark.parametrize(
    ("rate", "cap", "load"),
    [("inf", None, ("all_at_once", None, None)), (2.5, None, ("open", 2.5, None)), (2.5, 8, ("open", 2.5, 8))],
)
def test_rate_and_cap_give_the_load_pattern(tmp_path, rate, cap, load):
    curve = only_curve(save(tmp_path / "r.json", vllm(request_rate=rate, max_concurrency=cap)))
    assert [(point.load_pattern, point.request_rate, point.concurrency) for point in curve.points] == [load]
    assert ("client_queue_hidden" in codes(curve)) == bool(cap)


@pytest.mark.parametrize(("burstiness", "cv"), [(1.0, 1), (0.25, 2), (math.inf, 0)])
def test_burstiness_is_the_shape_of_gamma_gaps(tmp_path, burstiness, cv):
    result = vllm(request_rate=2, max_concurrency=None, burstiness=burstiness)
    assert only_point(save(tmp_path / "r.json", result)).arrival_cv == cv


def test_failures_come_from_the_prompt_count_when_they_are_not_stated(tmp_path):
    assert only_point(save(tmp_path / "r.json", vllm(failed=None, num_prompts=100))).errors == 20
    assert only_point(save(tmp_path / "r.log", sglang_log())).errors == 3


def test_a_run_in_which_every_request_failed_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"r\.json: every request failed"):
        read_curves([save(tmp_path / "r.json", vllm(completed=0, failed=80))])


def test_appended_lines_are_a_sweep_and_a_failed_one_is_left_out_with_a_warning(tmp_path):
    curve = only_curve(save(tmp_path / "r.json", vllm(1), vllm(4), vllm(64, completed=0)))
    assert [point.concurrency for point in curve.points] == [1, 4]
    assert "line 3: every request failed" in sentence(curve.notices[0])


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (vllm(ramp_up_strategy="linear"), "ramp-up"),
        (sglang(request_rate="trace"), "replayed trace"),
        (vllm(requests=4000, max_concurrency=None), "replayed trace"),
        ("Self timing is set, using the timestamps\n" + block(summary(), "Failed requests: 0"), "replayed trace"),
        (vllm(mean_ttft_ms=math.nan), "mean_ttft_ms is nan"),
        (vllm(p99_ttft_ms=0.2), "ttft_p99_ms .* is below"),
        (vllm_log().partition("Mean TPOT")[0], "line 2: the result block is cut short"),
        (f"{' Serving Benchmark Result ':=^50}\n", "not a benchmark result"),
        (",".join(vllm()) + "\n", "holds no runs"),
    ],
)
def test_what_is_not_one_measured_load_is_refused_by_name(tmp_path, result, reason):
    with pytest.raises(InputError, match=rf"result\.txt.*{reason}"):
        read_curves([save(tmp_path / "result.txt", result)])


def test_an_embedding_run_is_work_without_replies(tmp_path):
    keys = ("model_id", "max_concurrency", "duration", "completed", "total_input_tokens", "request_throughput")
    curve = only_curve(save(tmp_path / "r.json", {key: vllm()[key] for key in keys} | {"mean_e2el_ms": 1508}))
    assert (curve.has_replies, curve.points[0].input_tokens) == (False, 500)
    assert curve.points[0].e2e_mean_ms == 1508


def test_detailed_results_give_the_spread_of_the_lengths_that_succeeded(tmp_path):
    point = only_point(save(tmp_path / "r.json", vllm(input_lens=[400, 600], output_lens=[91, 111, 0])))
    assert (point.input_tokens_sd, point.output_tokens_sd) == (100, 10)


def test_sglang_server_settings_describe_the_replica(tmp_path):
    curve = only_curve(save(tmp_path / "r.jsonl", sglang()))
    assert (curve.server, curve.devices, curve.max_batch) == ("sglang", 2, 64)


def test_prompts_with_shared_prefixes_are_flagged(tmp_path):
    assert "shared_prompt" in codes(only_curve(save(tmp_path / "r", sglang(dataset_name="generated-shared-prefix"))))


def test_blocks_are_found_amid_colours_and_time_stamps(tmp_path):
    lines = (vllm_log(1) + "100%|####| 80/80\n" + vllm_log(4)).splitlines()
    curve = only_curve(save(tmp_path / "pod.log", *(f"2026-03-01T12:00:00Z \x1b[32m{line}\x1b[0m" for line in lines)))
    assert [(point.concurrency, point.tpot_mean_ms) for point in curve.points] == [(1, 10.5), (4, 12)]


def test_a_block_without_its_closing_rule_does_not_take_the_next_runs_rate(tmp_path):
    first, second = (block(summary(in_flight)).removesuffix("=" * 50 + "\n") for in_flight in (1, 4))
    path = save(tmp_path / "r.log", "Traffic request rate: 1.0", first, "Traffic request rate: 3.0", second)
    assert [point.request_rate for point in only_curve(path).points] == [1, 3]


@pytest.mark.parametrize(
    ("name", "heading", "load"),
    [
        ("r.txt", "$ python benchmark_serving.py --max-concurrency 8 --request-rate inf", (8, None)),
        ("r.txt", "python benchmark_serving.py --request-rate=5.5", (None, 5.5)),
        ("r.md", "### Concurrency = 8", (8, None)),
        ("r.txt", "5.5 QPS", (None, 5.5)),
        ("conc8.txt", "", (8, None)),
        ("qps_5.5.txt", "", (None, 5.5)),
    ],
)
def test_an_old_block_takes_its_load_from_its_heading_or_name(tmp_path, name, heading, load):
    curve = only_curve(save(tmp_path / name, heading, block(summary(8))))
    assert (curve.points[0].concurrency, curve.points[0].request_rate) == load
    assert "load_inferred" in codes(curve)


@pytest.mark.parametrize("heading", ["", "concurrency 64", "concurrency 2", "rate 1"])
def test_a_load_that_the_figures_do_not_bear_out_is_asked_for(tmp_path, heading):
    path = save(tmp_path / "r.txt", heading, block(summary(8)))
    with pytest.raises(InputError, match=r"does not say how the load was applied \(about 6.1 requests"):
        read_curves([path])
    save(tmp_path / "tco.toml", "concurrency = 8")
    assert only_point(path).concurrency == 8


def test_requests_that_were_all_in_flight_together_are_a_burst(tmp_path):
    assert only_point(save(tmp_path / "r.txt", block(summary(8, requests=8)))).load_pattern == "all_at_once"


def test_a_sweep_commands_folder_gives_each_run_once_and_a_curve_for_each_server_setting(tmp_path):
    rows = []
    for seqs in (32, 64):
        for in_flight in (1, 8):
            folder = tmp_path / f"SERVE--max_num_seqs={seqs}-BENCH--max_concurrency={in_flight}"
            runs = [vllm(in_flight, slowdown=seqs / 32 + run / 50, max_num_seqs=seqs) for run in (0, 1)]
            for number, run in enumerate(runs):
                save(folder / f"run={number}.json", run)
            save(folder / "summary.json", runs)
            rows += [",".join("" if value is None else str(value) for value in (0, *run.values())) for run in runs]
    table = save(tmp_path / "summary.csv", ",".join(["", *vllm(max_num_seqs=1)]), *rows, "")
    for path in (tmp_path, table):
        assert [(curve.max_batch, len(curve.points)) for curve in read_curves([path]).curves] == [(32, 4), (64, 4)]


def test_a_comment_and_a_fence_round_a_result_are_passed_over(tmp_path):
    assert only_point(save(tmp_path / "r.md", "# Monday", "```json", vllm(), "```")).concurrency == 8
