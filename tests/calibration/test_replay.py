"""Each kind of benchmark, replayed on a replica whose answers can be worked out by hand."""

from dataclasses import replace

import numpy as np
from pytest import approx

from tco.calibration import predict
from tco.calibration.benchmark_replay import FIGURES, BenchmarkReplay
from tco.calibration.load import Load, runs_of
from tco.curves.model import Point
from tco.scenario.targets import Slo
from tco.sim.deployment import Pool
from tco.sim.model import ReplicaModel
from tco.sim.workload import Workload
from tco.traffic.batch import RequestBatch
from tests.sim.reference import ReferenceEngine

# A step takes 10 ms, and 1 ms more for each prompt token or decoded token. A request of 100 and 11 takes 220 ms alone.
ONE_PLACE = ReplicaModel(max_batch=1, decode_s=((0, 0.01),), tokens_s=((0, 0), (1, 0.001)))


def predicted(model, **load):
    (point,) = predict(model, [Point(**{"input_tokens": 100, "output_tokens": 11} | load)])
    return point


def test_four_clients_on_one_place_each_wait_for_the_other_three():
    point = predicted(ONE_PLACE, load_pattern="closed", concurrency=4)
    assert (point.ttft_mean_ms, point.tpot_mean_ms, point.e2e_p99_ms) == approx((3 * 220 + 110, 11, 4 * 220))
    assert point.requests_per_s == approx(1 / 0.22)


def test_time_outside_the_engine_slows_one_client_but_not_a_full_queue():
    distant = replace(ONE_PLACE, delay_s=0.03)
    assert predicted(distant, load_pattern="closed", concurrency=1).requests_per_s == approx(1 / 0.25)
    assert predicted(distant, load_pattern="closed", concurrency=4).requests_per_s == approx(1 / 0.22)


def test_poisson_arrivals_on_one_place_wait_as_an_md1_queue():
    point = predicted(ONE_PLACE, load_pattern="open", request_rate=0.6 / 0.22, requests=100_000)
    assert point.e2e_mean_ms - 220 == approx(220 * 0.6 / (2 * (1 - 0.6)), rel=0.03)


def test_evenly_spaced_arrivals_below_capacity_never_wait():
    point = predicted(ONE_PLACE, load_pattern="open", request_rate=4, arrival_cv=0)
    assert point.e2e_p99_ms == approx(220)


def test_an_overloaded_run_waits_as_long_as_its_length_and_warm_up_imply():
    """Requests arrive every 110 ms and leave every 220 ms, so one that arrives after t seconds waits t seconds."""
    load = {"load_pattern": "open", "request_rate": 1 / 0.11, "arrival_cv": 0, "duration_s": 100}
    assert predicted(ONE_PLACE, **load).ttft_p50_ms == approx(50_000, rel=0.01)
    assert predicted(ONE_PLACE, **load, warmup_s=60).ttft_p50_ms == approx(80_000, rel=0.01)


def test_a_client_side_cap_hides_the_backlog():
    point = predicted(ONE_PLACE, load_pattern="open", request_rate=50, concurrency=3, requests=500)
    assert point.e2e_p50_ms == approx(3 * 220)


def test_requests_sent_at_once_wait_half_the_run_however_many_they_are():
    for requests in (100, 5_000_000):
        point = predicted(ONE_PLACE, load_pattern="all_at_once", requests=requests)
        assert (point.e2e_mean_ms, point.requests_per_s) == approx((220 * (requests + 1) / 2, 1 / 0.22), rel=0.001)


def test_a_static_batch_prefills_everything_and_then_decodes():
    point = predicted(replace(ONE_PLACE, max_batch=8), load_pattern="static", concurrency=8)
    assert (point.ttft_p50_ms, point.tpot_p50_ms) == approx((10 + 800, 10 + 8))
    assert point.output_tokens_per_s == approx(8 * 11 / (0.81 + 10 * 0.018))


def test_work_without_tokens_has_only_requests_and_whole_times():
    lengths = {"input_tokens": None, "output_tokens": None}
    point = predicted(replace(ONE_PLACE, max_batch=8), load_pattern="closed", concurrency=8, **lengths)
    assert (point.e2e_mean_ms, point.requests_per_s) == approx((18, 8 / 0.018))
    assert point.ttft_mean_ms is point.tpot_mean_ms is point.output_tokens_per_s is None


def test_a_replay_of_varied_lengths_agrees_with_the_reference_model():
    model = replace(ONE_PLACE, max_batch=6, kv_cache_tokens=500, token_budget=150, context_s=1e-5, lag_steps=0.7)
    load = Load(
        pattern="open", rate_rps=5, input_tokens=100, output_tokens=11, input_cv=0.4, output_cv=0.4, requests=150
    )
    (run,) = runs_of(load, 150, 0)
    reference = ReferenceEngine(Pool.of(model), [Workload(slo=Slo())], 1)
    reference.switch([0], True)
    reference.offer(RequestBatch(run.planned_s, run.input_tokens, run.output_tokens))
    reference.run_until(1000)

    figures = dict(zip(FIGURES, BenchmarkReplay([[run]]).replay(model).figures[0], strict=True))
    for metric in ("ttft", "e2e"):
        assert figures[f"{metric}_mean"] == approx(np.mean([fate[f"{metric}_s"] for fate in reference.fates]))
    assert any(fate["preemptions"] for fate in reference.fates)


def test_a_prediction_does_not_look_at_the_measured_results():
    load = {"load_pattern": "open", "request_rate": 3, "requests": 400}
    results = {"output_tokens_per_s": 1, "ttft_p50_ms": 99_000, "power_w": 300, "extra": (("slo_attainment", "0"),)}
    assert predicted(ONE_PLACE, **load, **results) == predicted(ONE_PLACE, **load)
