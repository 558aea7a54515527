"""MLPerf summaries, with the power log and the system description that a submission holds."""

from datetime import date

import pytest
from pytest import approx

from tco.curves.reading import read_curves
from tco.curves.table import table_csv
from tco.errors import InputError
from tests.curves.readers.samples import codes, only_curve, only_point, save

SERVER = """\
MLPerf Results Summary
Scenario : Server
Mode     : PerformanceOnly
Completed samples per second    : 9.90
Completed tokens per second: 990.00
Result is : VALID
Scheduled samples per second : 10.10
Mean latency (ns)               : 2100000000
50.00 percentile latency (ns)   : 2000000000
99.00 percentile latency (ns)   : 4000000000
Mean First Token latency (ns)   : 120000000
Mean Time to Output Token (ns)  : 20000000
target_qps : 10
ttft_latency (ns): 2000000000
tpot_latency (ns): 200000000
min_duration (ms): 600000
min_query_count : 100
max_query_count : 0
"""
OFFLINE = """\
MLPerf Results Summary
Scenario : Offline
Mode     : PerformanceOnly
Samples per second: 20
Tokens per second (inferred): 1380
Result is : VALID
Max latency (ns)                : 700000000000
Mean latency (ns)               : 350000000000
50.00 percentile latency (ns)   : 350000000000
samples_per_query : 14000
min_query_count : 1
"""
DETAIL = """\
:::MLLOG {"key": "test_datetime", "value": "2026-03-01T20:00:00Z", "time_ms": 0.1}
:::MLLOG {"key": "power_begin", "value": "03-01-2026 12:01:00.000", "time_ms": 9.0}
:::MLLOG {"key": "power_end", "value": "03-01-2026 12:02:00.000", "time_ms": 9.0}
"""


def power_log(seconds=range(180)):
    """2,000 W, and 5,000 W in the second minute, with one failed reading."""
    watts = {second: 5000 if 60 < second < 120 else 2000 for second in seconds} | {90: -1}
    return "".join(
        f"Time,03-01-2026 12:{second // 60:02}:{second % 60:02}.000,Watts,{watts[second]:f},Volts,239.0,Ch1,Watts,9.0\n"
        for second in seconds
    )


def test_server_is_one_poisson_point_whose_limits_are_not_measurements(tmp_path):
    point = only_point(save(tmp_path / "a", SERVER))
    assert (point.load_pattern, point.request_rate, point.requests_per_s) == ("open", 10, 9.9)
    assert (point.output_tokens, point.ttft_mean_ms, point.tpot_mean_ms, point.e2e_p99_ms) == approx(
        (100, 120, 20, 4000)
    )


def test_offline_is_all_at_once_and_inferred_tokens_are_called_so(tmp_path):
    curve = only_curve(save(tmp_path / "a", OFFLINE))
    assert (curve.points[0].load_pattern, curve.points[0].requests) == ("all_at_once", 14000)
    assert "tokens_inferred" in codes(curve)


@pytest.mark.parametrize(("old", "new"), [(": VALID", ": INVALID"), ("PerformanceOnly", "AccuracyOnly")])
def test_a_run_that_is_no_valid_result_is_refused(tmp_path, old, new):
    with pytest.raises(InputError, match=r"VALID|PerformanceOnly"):
        read_curves([save(tmp_path / "a", SERVER.replace(old, new))])


def test_a_submission_gives_model_hardware_date_and_the_power_of_the_measured_window(tmp_path):
    system = {"host_processor_model_name": "Xeon", "accelerators_per_node": "8", "accelerator_model_name": "H200"}
    save(tmp_path / "systems/big.json", system)
    for run in ("run_1", "ranging"):
        folder = tmp_path / "results/big/gptj-99/Server/performance" / run
        save(folder / "mlperf_log_summary.txt", SERVER)
        save(folder / "mlperf_log_detail.txt", DETAIL)
        save(folder / "spl.txt", power_log())
    curve = only_curve(tmp_path)
    (point,) = curve.points
    assert (curve.name, curve.hardware, curve.devices) == ("gptj-99-server", "H200", 8)
    assert (point.power_w, point.power_scope, curve.idle_w, curve.measured_on) == (5000, "wall", 2000, date(2026, 3, 1))


@pytest.mark.parametrize(("detail", "seconds"), [(DETAIL, range(50)), (DETAIL, range(70)), (":::MLLOG {}", range(180))])
def test_a_power_log_that_cannot_be_cut_to_the_run_is_left_out(tmp_path, detail, seconds):
    save(tmp_path / "mlperf_log_detail.txt", detail)
    save(tmp_path / "spl.txt", power_log(seconds))
    curve = only_curve(save(tmp_path / "mlperf_log_summary.txt", SERVER))
    assert curve.points[0].power_w is None
    assert "power_left_out" in codes(curve)


def test_the_mean_tpot_is_read_under_its_later_label(tmp_path):
    save(tmp_path / "summary.txt", SERVER.replace("Time to Output", "Time per Output"))
    assert only_point(tmp_path / "summary.txt").tpot_mean_ms == approx(20)


def test_a_table_written_from_a_summary_reads_back_without_a_prompt_length(tmp_path):
    save(tmp_path / "summary.txt", SERVER)
    curve = only_curve(tmp_path / "summary.txt")
    save(tmp_path / "table.csv", table_csv([curve]))
    assert only_curve(tmp_path / "table.csv").points == curve.points


def test_single_stream_has_its_tokens(tmp_path):
    text = SERVER.replace("Server", "SingleStream").replace(
        "Completed tokens per second: 990", "TPS w/o loadgen overhead : 60"
    )
    (point,) = only_curve(save(tmp_path / "summary.txt", text)).points
    assert (point.concurrency, point.output_tokens_per_s, point.output_tokens) == approx((1, 60, 126))
