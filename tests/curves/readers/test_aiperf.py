"""The exports of AIPerf and GenAI-Perf. The AIPerf files are a real run; GenAI-Perf's follow its source."""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from tco.curves.reading import read_curves
from tco.errors import InputError
from tests.curves.readers.samples import codes, only_curve, only_point, save

FILES = Path(__file__).parent / "files"
WARM_UP = {"name": "warmup", "kind": "warmup", "type": "concurrency", "concurrency": 1}
GENAI_PERF_CSV = """\
Metric,avg,min,max,p99,p95,p90,p75
Time To First Token (ms),100.00,90.00,130.00,125.00,120.00,110.00,105.00
Request Latency (ms),"2,100.00","2,000.00","2,500.00","2,400.00","2,300.00","2,200.00","2,150.00"
Inter Token Latency (ms),20.00,19.00,24.00,23.00,22.00,21.00,20.50
Output Token Throughput Per User (tokens/sec/user),50.00,40.00,52.00,52.00,52.00,51.00,51.00
Output Sequence Length (tokens),101.00,101.00,101.00,101.00,101.00,101.00,101.00
Input Sequence Length (tokens),"1,500.00","1,500.00","1,500.00",N/A,N/A,N/A,N/A

Metric,Value
Output Token Throughput (tokens/sec),"1,539.05"
Request Throughput (per sec),15.24
Request Count (count),640.00

Metric,GPU,avg,min,max,p99,p95,p90,p75
GPU Power Usage (W),gpu0,250.00,60.00,300.00,299.00,290.00,280.00,270.00

Metric,GPU,Value
GPU Power Limit (W),gpu0,350.00
"""
ANALYZE_CSV = """\
Config Name,Request Rate,ISL,Num Dataset Entries,p99 Time To First Token (ms),p99 Inter Token Latency (ms),\
p99 Request Latency (ms),p99 Output Sequence Length (tokens),Avg. Output Token Throughput (tokens/sec),\
Request Throughput (requests/sec)
small_run_config_0,4,200,100,50.00,20.00,2100.00,130.00,400.00,4.00

Config Name,GPU,p99 GPU Power Usage (W)
small_run_config_0,gpu0,80.00
"""


def export(config, **metrics):
    """32 requests in flight, each of 100 ms and then 100 tokens at 20 ms."""
    return {
        "request_throughput": {"unit": "requests/sec", "avg": 32 / 2.1},
        "request_latency": {"unit": "ms", "avg": 2100.0, "p99": 2400.0},
        "time_to_first_token": {"unit": "ms", "avg": 100.0},
        "inter_token_latency": {"unit": "ms", "avg": 20.0},
        "inter_chunk_latency": {"unit": "ms", "avg": 60.0},
        "output_token_throughput_per_user": {"unit": "tokens/sec/user", "avg": 50.0},
        "output_token_throughput": {"unit": "tokens/sec", "avg": 101 * 32 / 2.1},
        "output_sequence_length": {"unit": "tokens", "avg": 101.0},
        "output_token_count": {"unit": "tokens", "avg": 30.0},
        "input_sequence_length": {"unit": "tokens", "avg": 1500.0},
        "input_config": config,
    } | metrics


def aiperf(**loadgen):
    return {"endpoint": {"model_names": ["small"], "streaming": True}, "loadgen": loadgen}


def phased(*phases):
    return {"models": {"items": [{"name": "small"}]}, "phases": list(phases)}


def genai_perf(streaming=True, **stimulus):
    return {"model_names": ["small"], "endpoint": {"streaming": streaming}, "perf_analyzer": {"stimulus": stimulus}}


def test_a_real_export_gives_its_offered_and_achieved_rates_apart():
    curve = only_curve(FILES / "aiperf-0.13.0.json", FILES / "aiperf-0.13.0.csv")
    (point,) = curve.points
    assert (curve.model, point.request_rate, point.arrival_cv, point.requests) == ("SmolLM2-135M", 1.5, 1, 6)
    assert point.requests_per_s == approx(6 / point.duration_s, rel=0.01)


def test_a_csv_takes_its_load_from_the_json_beside_it_only_if_that_is_the_same_run(tmp_path):
    assert only_point(FILES / "aiperf-0.13.0.csv").request_rate == 1.5
    save(tmp_path / "a.json", export(aiperf(request_rate=7)))
    assert only_point(Path(shutil.copy(FILES / "aiperf-0.13.0.csv", tmp_path / "a.csv"))).request_rate is None


@pytest.mark.parametrize(
    ("config", "load"),
    [
        (aiperf(), ("closed", 1, None, None)),
        (aiperf(concurrency=32), ("closed", 32, None, None)),
        (aiperf(request_rate=16), ("open", None, 16, 1)),
        (aiperf(request_rate=16, request_rate_mode="constant", concurrency=64), ("open", 64, 16, 0)),
        (phased(WARM_UP, {"name": "profiling", "type": "concurrency", "concurrency": 32}), ("closed", 32, None, None)),
        (phased({"name": "profiling", "type": "gamma", "rate": 16, "smoothness": 0.25}), ("open", None, 16, 2)),
        (genai_perf(concurrency=32), ("closed", 32, None, None)),
        (genai_perf(request_rate=16), ("open", None, 16, 0)),
        (
            {"model": ["small"], "endpoint": "v1/chat", "concurrency": 32, "request_rate": None},
            ("closed", 32, None, None),
        ),
    ],
)
def test_the_load_is_found_wherever_a_version_states_it(tmp_path, config, load):
    curve = only_curve(save(tmp_path / "a", export(config)))
    (point,) = curve.points
    assert (curve.model, point.load_pattern, point.concurrency, point.request_rate, point.arrival_cv) == (
        "small",
        *load,
    )


def test_replies_include_reasoning_and_throughput_is_the_whole_replicas(tmp_path):
    point = only_point(save(tmp_path / "a", export(aiperf(concurrency=32))))
    assert (point.output_tokens, point.tpot_mean_ms, point.output_tokens_per_s) == (101, 20, approx(1539.05, abs=0.01))


def test_each_metric_is_read_in_its_own_unit(tmp_path):
    units = {"request_latency": {"unit": "ns", "avg": 2.1e9}, "time_to_first_token": {"unit": "sec", "avg": 0.1}}
    point = only_point(save(tmp_path / "a", export(aiperf(concurrency=32), **units)))
    assert (point.e2e_mean_ms, point.ttft_mean_ms) == approx((2100, 100))
    with pytest.raises(InputError, match=r"request_latency\.unit"):
        read_curves([save(tmp_path / "a", export(aiperf(), request_latency={"unit": "ticks", "avg": 1.0}))])


def test_without_streaming_there_is_no_ttft(tmp_path):
    point = only_point(save(tmp_path / "a", export(genai_perf(streaming=False, concurrency=32))))
    assert (point.ttft_mean_ms, point.tpot_mean_ms, point.e2e_mean_ms) == (None, None, 2100)


def test_an_embedder_is_work_without_replies(tmp_path):
    kept = ("request_throughput", "request_latency", "input_sequence_length", "input_config")
    assert not only_curve(save(tmp_path / "a", {key: export(aiperf(concurrency=32))[key] for key in kept})).has_replies


def test_a_gpu_that_two_exporters_report_counts_once(tmp_path):
    def gpus(*uuids):
        power = {"nvidia_power_usage": {"unit": "W", "avg": 200.0}}
        return {"gpus": {f"gpu_{uuid}": {"gpu_uuid": uuid, "metrics": power} for uuid in uuids}}

    telemetry = {"endpoints": {"a:9400": gpus("x", "y"), "a:9401": gpus("x", "y")}}
    point = only_point(save(tmp_path / "a", export(aiperf(concurrency=32), telemetry_data=telemetry)))
    assert (point.power_w, point.power_scope) == (400, "device")


def test_the_exports_of_a_warm_up_and_of_the_only_phase_add_no_points(tmp_path):
    config = phased(WARM_UP, {"name": "profiling", "kind": "profiling", "type": "concurrency", "concurrency": 32})
    save(tmp_path / "export.json", export(config))
    save(tmp_path / "phases/profiling/export.json", export(config))
    save(tmp_path / "phases/warmup/export.json", export(config, request_latency={"unit": "ms", "avg": 9000.0}))
    assert only_point(tmp_path).e2e_mean_ms == 2100


def test_several_phases_give_a_point_each_and_their_pooled_export_none(tmp_path):
    config = phased(*({"name": f"c{n}", "kind": "profiling", "type": "concurrency", "concurrency": n} for n in (8, 32)))
    save(tmp_path / "export.json", export(config))
    for clients in (8, 32):
        save(tmp_path / f"phases/c{clients}/export.json", export(config))
    assert [point.concurrency for point in only_curve(tmp_path).points] == [8, 32]


def test_a_sweeps_folder_is_one_curve_without_its_summaries(tmp_path):
    for clients in (8, 32):
        save(tmp_path / f"concurrency_{clients}/export.json", export(aiperf(concurrency=clients)))
    summary = "concurrency,request_throughput_mean,request_throughput_cv\n8,15.2,0\n\nMetadata\nField,Value\n"
    save(tmp_path / "sweep_aggregate/sweep.csv", summary)
    assert [point.concurrency for point in only_curve(tmp_path).points] == [8, 32]


def test_a_run_in_which_every_request_failed_is_refused(tmp_path):
    failed = {"error_request_count": {"unit": "requests", "avg": 10.0}, "input_config": aiperf()}
    with pytest.raises(InputError, match="every request failed"):
        read_curves([save(tmp_path / "a", json.dumps(failed))])


def test_genai_perfs_csv_has_thousands_commas_and_no_load(tmp_path):
    curve = only_curve(save(tmp_path / "a", GENAI_PERF_CSV))
    (point,) = curve.points
    assert (point.input_tokens, point.output_tokens_per_s, point.e2e_p99_ms, point.power_w) == (
        1500,
        1539.05,
        2400,
        250,
    )
    assert (point.load_pattern, point.concurrency) == ("closed", 32)
    assert "load_inferred" in codes(curve)


def test_analyze_gives_tails_only_and_the_reply_length_is_derived(tmp_path):
    point = only_point(save(tmp_path / "a", ANALYZE_CSV))
    assert (point.request_rate, point.output_tokens, point.ttft_p99_ms) == (4, 100, 50)
    assert (point.ttft_mean_ms, point.power_w) == (None, None)
