"""EvalScope, Perf Analyzer, trtllm-bench and vLLM's offline benchmark, in their layouts and with made-up figures."""

import json

import pytest
from pytest import approx

from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.scenario.measurements import Columns
from tests.curves.readers.mutation import assert_cuts_are_never_misread, assert_survives_mutation
from tests.curves.readers.samples import SECRET, codes, only_curve, only_point, save

EVALSCOPE_2025 = {
    "Time taken for tests (s)": 20.0,
    "Number of concurrency": 4,
    "Total requests": 42,
    "Succeed requests": 40,
    "Failed requests": 2,
    "Average latency (s)": 2.0,
    "Average time to first token (s)": 0.2,
    "Average time per output token (s)": 0.018,
    "Average input tokens per request": 500.0,
    "Average output tokens per request": 101.0,
}
EVALSCOPE = {
    "Test Duration (s)": 20.0,
    "Concurrency": 4,
    "Request Rate (req/s)": -1,
    "Success Requests": 40,
    "Failed Requests": 2,
    "Avg Latency (s)": 2.0,
    "Avg TTFT (ms)": 200.0,
    "Avg TPOT (ms)": 18.0,
    "Avg Input Tokens": 500.0,
    "Avg Output Tokens": 101.0,
}
EVALSCOPE_PRINTED = "".join(f"| {key:<36}| {value:<9}|\n+---+---+\n" for key, value in EVALSCOPE_2025.items())
PERF_ANALYZER = """\
$ perf_analyzer -m bert -b 8 --concurrency-range 1:2
*** Measurement Settings ***
  Batch size: 8
Request concurrency: 1
  Client:
    Request count: 1500
    Throughput: 800 infer/sec
    Avg latency: 10000 usec (standard deviation 400 usec)
    p50 latency: 9900 usec
    p99 latency: 12000 usec
  Server:
    Request count: 1700
    Avg request latency: 9000 usec (overhead 40 usec + queue 30 usec + compute 8930 usec)
Inferences/Second vs. Client Average Batch Latency
Concurrency: 1, throughput: 800 infer/sec, latency 10000 usec
Concurrency: 2, throughput: 1000 infer/sec, latency 16000 usec
"""
PERF_ANALYZER_CSV = """\
Concurrency,Inferences/Second,Client Send,Network+Server Send/Recv,Server Queue,Server Compute Input,\
Server Compute Infer,Server Compute Output,Client Recv,p50 latency,p90 latency,p95 latency,p99 latency
1,800,100,800,30,70,8900,50,50,9900,10500,11000,12000
2,1000,100,800,6030,70,8900,50,50,15900,16500,17000,18000
"""
TRTLLM = """\
$ trtllm-bench --model org/small throughput --dataset d.txt --concurrency 8
= PYTORCH BACKEND
Model:\t\t\torg/small
Model Path:\t\tNone
Dtype:\t\t\tbfloat16
Quantization:\t\tNone
= REQUEST DETAILS
Number of requests:             80
Number of concurrent requests:  7.7000
Average Input Length (tokens):  500.0000
Average Output Length (tokens): 100.0000
= WORLD + RUNTIME INFORMATION
TP Size:                2
PP Size:                1
EP Size:                None
Max Runtime Batch Size: 256
= PERFORMANCE OVERVIEW
Request Throughput (req/sec):                     4.0000
Total Output Throughput (tokens/sec):             400.0000
Per User Output Throughput (tokens/sec/user):     51.9000
Total Token Throughput (tokens/sec):              2400.0000
Total Latency (ms):                               20000.0000
Average request latency (ms):                     1925.0000
[TTFT] AVERAGE: 143.0000
[TTFT] P99    : 300.0000
[Latency] P50    : 1900.0000
"""
TRTLLM_JSON = {
    "engine": {"model": "org/small", "dtype": "bfloat16", "quantization": None},
    "world_info": {"tp_size": 2, "pp_size": 1, "ep_size": None, "max_batch_size": 256},
    "request_info": {"num_requests": 80, "avg_num_concurrent_requests": 7.7}
    | {"avg_input_length": 500.0, "avg_output_length": 100.0},
    "performance": {"total_latency_ms": 20000.0, "avg_request_latency_ms": 1925.0}
    | {"request_latency_percentiles_ms": {"p50": 1900.0}},
    "streaming_metrics": {"ttft_percentiles": {"average": 143.0, "p99": 300.0}},
}
VLLM_OFFLINE = """\
Throughput: 0.33 requests/s, 400.00 total tokens/s, 66.67 output tokens/s
Total num prompt tokens:  10000
Total num output tokens:  2000
"""
VLLM_OFFLINE_JSON = {"elapsed_time": 30.0, "num_requests": 10, "total_num_tokens": 12000} | {
    "requests_per_second": 1 / 3,
    "tokens_per_second": 400.0,
}


@pytest.mark.parametrize("result", [EVALSCOPE, EVALSCOPE_2025, EVALSCOPE_PRINTED])
def test_evalscopes_spellings_give_one_point(tmp_path, result):
    point = only_point(save(tmp_path / "r", result))
    assert (point.load_pattern, point.concurrency, point.requests, point.errors) == ("closed", 4, 40, 2)
    figures = (point.output_tokens_per_s, point.ttft_mean_ms, point.tpot_mean_ms, point.e2e_mean_ms)
    assert figures == approx((202, 200, 18, 2000))


def test_evalscope_takes_its_model_rate_and_percentiles_from_the_files_beside_it(tmp_path):
    save(tmp_path / "benchmark_summary.json", EVALSCOPE_2025)
    save(tmp_path / "benchmark_args.json", {"model": "small", "rate": 2.0, "open_loop": True, "api_key": SECRET})
    save(tmp_path / "benchmark_percentile.json", [{"Percentiles": "99%", "TTFT (s)": 0.41, "TPOT (s)": 0.02}])
    curve = only_curve(tmp_path)
    (point,) = curve.points
    assert (curve.model, point.request_rate, point.concurrency) == ("small", 2, None)
    assert (point.ttft_p99_ms, point.tpot_p99_ms) == (410, None)


def test_early_evalscope_divided_the_run_by_all_tokens_so_its_tpot_is_derived(tmp_path):
    curve = only_curve(save(tmp_path / "r", EVALSCOPE_2025 | {"Average time per output token (s)": 0.005}))
    assert (curve.points[0].tpot_mean_ms, codes(curve)) == (approx(18), {"tpot_derived"})


@pytest.mark.parametrize(
    "result", [PERF_ANALYZER, PERF_ANALYZER_CSV, PERF_ANALYZER_CSV.upper().replace(",", ";").strip()]
)
def test_perf_analyzer_counts_each_item_of_a_batch_as_a_request(tmp_path, result):
    curve = only_curve(save(tmp_path / "r", result))
    figures = [(point.concurrency, point.requests_per_s, point.e2e_mean_ms) for point in curve.points]
    assert figures == [(8, 800, 10), (16, 1000, 16)]
    assert (curve.has_tokens, curve.points[0].e2e_p99_ms, codes(curve)) == (False, 12, {"batched_requests"})


def test_perf_analyzers_summary_may_be_of_a_rate_and_a_percentile(tmp_path):
    title = "Inferences/Second vs. Client p95 Batch Latency"
    point = only_point(save(tmp_path / "r", title, "Request Rate: 50, throughput: 49.9 infer/sec, latency 7000 usec"))
    assert (point.request_rate, point.arrival_cv, point.e2e_p95_ms, point.e2e_mean_ms) == (50, 0, 7, None)


def test_perf_analyzer_before_and_after_a_change_is_two_curves(tmp_path):
    path = save(tmp_path / "r", PERF_ANALYZER, PERF_ANALYZER.replace("800 ", "810 ").replace("1000 ", "1010 "))
    assert [len(curve.points) for curve in read_curves([path]).curves] == [2, 2]


@pytest.mark.parametrize("result", [TRTLLM, TRTLLM_JSON])
def test_trtllm_bench_under_a_cap_is_a_closed_loop(tmp_path, result):
    curve = only_curve(save(tmp_path / "r", result))
    (point,) = curve.points
    assert (curve.model, curve.devices, curve.precision, curve.max_batch) == ("org/small", 2, "bfloat16", 256)
    assert (point.concurrency, point.output_tokens_per_s, point.ttft_p99_ms, point.e2e_p50_ms) == (8, 400, 300, 1900)


def test_trtllm_benchs_overview_alone_gives_the_lengths(tmp_path):
    point = only_point(save(tmp_path / "r", TRTLLM[TRTLLM.index("= PERFORMANCE") :]))
    assert (point.requests, point.input_tokens, point.output_tokens, point.concurrency) == (80, 500, 100, 8)


def test_trtllm_bench_with_most_requests_in_flight_is_a_burst(tmp_path):
    assert only_point(save(tmp_path / "r", TRTLLM.replace("7.7000", "61.0000"))).load_pattern == "all_at_once"


def test_vllms_offline_benchmark_is_a_burst_whose_json_needs_a_length(tmp_path):
    path = save(tmp_path / "r.json", VLLM_OFFLINE_JSON)
    with pytest.raises(InputError, match=r"r\.json: is from `vllm bench throughput`.*--column output_tokens=NUMBER"):
        read_curves([path])
    (saved,) = read_curves([path], Columns(output_tokens=200)).curves[0].points
    for point in (saved, only_point(save(tmp_path / "log", VLLM_OFFLINE))):
        assert (point.load_pattern, point.requests) == ("all_at_once", 10)
        assert (point.input_tokens, point.output_tokens, point.duration_s) == approx((1000, 200, 30), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("Type,Name,Request Count,Failure Count,Median Response Time,Requests/s\nPOST,/v1,9,0,120,3", "Locust"),
        ("http_req_duration..............: avg=1.2s", "k6"),
        ('{"avg_latency": 1.2, "latencies": [1.2]}', "`vllm bench latency`"),
    ],
)
def test_a_tool_that_is_not_read_is_refused_by_its_name(tmp_path, text, tool):
    for path in (save(tmp_path / "r", text), tmp_path):
        with pytest.raises(InputError, match=f"is from {tool}, whose results tco does not read.*tco measure"):
            read_curves([path])


@pytest.mark.parametrize(
    "text",
    [json.dumps(EVALSCOPE), EVALSCOPE_PRINTED, PERF_ANALYZER, PERF_ANALYZER_CSV, TRTLLM, json.dumps(TRTLLM_JSON)],
    ids=["evalscope", "evalscope-printed", "perf-analyzer", "perf-analyzer-csv", "trtllm", "trtllm-json"],
)
def test_damage_is_refused_by_name_and_a_cut_is_never_misread(tmp_path, text):
    assert_survives_mutation(save(tmp_path / "result.out", text), mutations=30)
    assert_cuts_are_never_misread(tmp_path / "result.out", cuts=15)
