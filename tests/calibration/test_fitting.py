"""Calibration finds a server that it knows only through benchmarks, from whatever figures they give."""

import math
import pickle
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tco.calibration import calibrate, predict
from tco.calibration.evidence import levels_of
from tco.curves.model import Point
from tco.scenario.targets import Slo
from tco.sim.capacity import capacity_rps
from tco.traffic.lengths import LengthMix
from tests.calibration.toy_server import ToyServer, codes, curve

GPU = ToyServer()
CPU = ToyServer(step_s=0.06, per_request_s=0.008, per_prompt_token_s=0.002, places=4)
SWEEP = tuple(GPU.closed(clients) for clients in (1, 2, 4, 8, 16, 32))
OPEN = (GPU.open(3), GPU.open(15))
LENGTHS, SLO = LengthMix.of(200, 40), Slo(ttft_ms=500, tpot_ms=40)
TRUE_RPS = GPU.capacity_rps(0.5, 0.04)


def capacities(fit, lengths=LENGTHS, slo=SLO):
    cautious, hopeful = fit.bounds(lengths, slo)
    return [capacity_rps(model, lengths, slo) for model in (cautious, fit.model, hopeful)]


def without(statistic, points):
    return [replace(point, **{f"ttft_{statistic}_ms": None, f"tpot_{statistic}_ms": None}) for point in points]


@pytest.mark.parametrize(
    ("points", "tolerance"),
    [
        pytest.param(SWEEP + OPEN, 0.05, id="closed and open"),
        pytest.param(without("p50", SWEEP + OPEN), 0.05, id="means only"),
        pytest.param(without("mean", SWEEP + OPEN), 0.05, id="medians only"),
        pytest.param(SWEEP, 0.1, id="closed only"),
        pytest.param(SWEEP[::3] + SWEEP[-1:], 0.1, id="three points"),
        pytest.param([GPU.open(3), GPU.open(8), GPU.open(15)], 0.1, id="open only"),
        pytest.param([GPU.all_at_once(count) for count in (1, 8, 64)], 0.1, id="all at once"),
    ],
)
def test_the_capacity_of_a_known_server_is_found_and_lies_in_the_range(points, tolerance):
    fit = calibrate(curve(*points))
    low_rps, value_rps, high_rps = capacities(fit)
    assert value_rps == approx(TRUE_RPS, rel=tolerance)
    assert low_rps < TRUE_RPS < high_rps < 1.6 * low_rps
    assert not fit.poor


def test_the_same_procedure_fits_a_slow_cpu():
    fit = calibrate(curve(*map(CPU.closed, (1, 2, 4, 8)), CPU.open(0.2), CPU.open(1.0)))
    assert capacity_rps(fit.model, LENGTHS, Slo(ttft_ms=3000, tpot_ms=150)) == approx(CPU.capacity_rps(3, 0.15), 0.07)


def test_two_lengths_predict_a_third():
    fit = calibrate(curve(*SWEEP, *(GPU.closed(clients, 1000, 120) for clients in (1, 4, 16))))
    unseen = [GPU.open(rate_rps, 500, 80) for rate_rps in (1, 3)]
    for measured, predicted in zip(unseen, predict(fit.model, unseen), strict=True):
        assert predicted.tpot_p50_ms == approx(measured.tpot_p50_ms, rel=0.08)
        assert predicted.ttft_p50_ms == approx(measured.ttft_p50_ms, rel=0.2)


def test_max_batch_is_inferred_where_throughput_flattens():
    fit = calibrate(curve(*map(replace(GPU, places=12).closed, (1, 4, 8, 24, 48))))
    assert (fit.model.max_batch, fit.model.kv_cache_tokens, fit.inferred) == (12, None, ("max_batch",))


def test_a_limit_that_falls_with_length_is_the_kv_cache():
    server = replace(GPU, places=64, cache_tokens=30_000, per_prompt_token_s=2e-5)
    lengths = ((900, 100), (2700, 300))
    fit = calibrate(curve(*(server.closed(clients, *pair) for pair in lengths for clients in (1, 8, 40, 60))))
    assert fit.model.kv_cache_tokens == approx(30_000, rel=0.05)
    assert fit.model.max_batch >= 60


def test_a_wait_that_grows_with_the_batch_is_not_taken_for_a_kv_cache():
    roomy = replace(GPU, places=256)

    def behind_a_busy_front_end(clients):
        point = roomy.closed(clients, prompt=400, reply=200)
        ttft_ms = point.ttft_mean_ms + 0.2 * 200 * point.tpot_mean_ms * (clients > 32)
        tokens_per_s = clients * 200 / (ttft_ms + 199 * point.tpot_mean_ms) * 1000
        return replace(point, ttft_mean_ms=ttft_ms, ttft_p50_ms=None, output_tokens_per_s=tokens_per_s)

    fit = calibrate(curve(*map(behind_a_busy_front_end, (1, 8, 32, 64, 96, 128))))
    assert fit.model.kv_cache_tokens is None


def test_clients_that_did_not_start_together_are_replayed_so():
    server = replace(GPU, places=64)
    together = server.closed(64)
    alone_ms = server.closed(1).ttft_p50_ms + together.tpot_p50_ms
    spread = replace(together, ttft_mean_ms=alone_ms, ttft_p50_ms=alone_ms)
    for point, is_lockstep in ((together, True), (spread, False)):
        (level,) = (each for each in levels_of([server.closed(1), point], 0.0) if each.load.clients == 64)
        assert level.applied.is_lockstep == is_lockstep


def test_one_length_cannot_tell_places_from_memory_so_the_range_allows_both():
    server = replace(GPU, places=100)
    fit = calibrate(curve(*(server.closed(clients, reply=200) for clients in (1, 8, 32, 64, 128, 256))))
    _, hopeful = fit.bounds(LengthMix.of(400, 1200), Slo(ttft_ms=5000, tpot_ms=500))
    assert min(hopeful.max_batch, (hopeful.kv_cache_tokens or math.inf) / 1600) >= 90


def test_stated_limits_are_kept():
    model = calibrate(curve(*SWEEP[:4], max_batch=100, kv_cache_tokens=50_000, token_budget=512)).model
    assert (model.max_batch, model.kv_cache_tokens, model.token_budget) == (100, 50_000, 512)


def test_a_sweep_that_never_saturates_is_not_extended_but_its_range_is():
    fit = calibrate(curve(*SWEEP[:3]))
    _, value_rps, high_rps = capacities(fit)
    assert value_rps <= SWEEP[2].achieved_rps < high_rps


def test_one_place_is_fitted_exactly():
    figures = {"input_tokens": 100, "output_tokens": 51, "output_tokens_per_s": 51, "tpot_mean_ms": 10}
    points = [Point(load_pattern="closed", concurrency=n, ttft_mean_ms=1000 * n - 500, **figures) for n in (1, 2, 4)]
    fit = calibrate(curve(*points))
    assert fit.model.max_batch == 1
    assert [point.e2e_mean_ms for point in fit.predicted] == approx([1000, 2000, 4000], rel=0.005)


def test_static_batches_give_the_step_without_any_queueing():
    def static(batch):
        prefill_s, step_s = 0.02 + 0.0001 * 200 * batch, 0.02 + 0.0004 * batch
        figures = {"ttft_mean_ms": 1000 * prefill_s, "tpot_mean_ms": 1000 * step_s, "input_tokens": 200}
        rate_rps = batch / (prefill_s + 39 * step_s)
        return Point(load_pattern="static", concurrency=batch, output_tokens=40, requests_per_s=rate_rps, **figures)

    low_rps, value_rps, high_rps = capacities(calibrate(curve(*map(static, (1, 2, 4, 8, 16)))))
    assert value_rps == approx(TRUE_RPS, rel=0.15)
    assert low_rps < TRUE_RPS < high_rps


def test_a_classifier_needs_only_requests_a_second_and_whole_times():
    """A batch takes 10 ms and 1 ms an item, up to 16 items."""
    times_ms = {1: 11, 4: 14, 16: 26, 32: 52, 64: 104}
    points = [
        Point(load_pattern="closed", concurrency=n, requests_per_s=1000 * n / ms, e2e_p50_ms=ms)
        for n, ms in times_ms.items()
    ]
    fit = calibrate(curve(*points))
    assert fit.model.max_batch == 16
    assert [point.e2e_p50_ms for point in fit.predicted] == approx(list(times_ms.values()), rel=0.02)
    assert capacity_rps(fit.model, LengthMix.of(1, 1), Slo(e2e_ms=500)) == approx(16 / 0.026, rel=0.03)


def test_the_range_narrows_when_open_loop_points_are_added():
    big = replace(GPU, places=128, per_request_s=0.0002, per_prompt_token_s=2e-5)
    sweep = [big.closed(clients) for clients in (1, 8, 32, 64, 128)]
    slo = Slo(ttft_ms=1000, tpot_ms=60)
    (low, _, high), (later_low, _, later_high) = (
        capacities(calibrate(curve(*points, max_batch=128)), slo=slo)
        for points in (sweep, [*sweep, big.open(15), big.open(70, requests=4000)])
    )
    assert later_high / later_low < 0.9 * high / low


def test_the_range_widens_away_from_the_measured_lengths_and_narrows_once_they_are_measured():
    far, slo = LengthMix.of(3000, 300), Slo(ttft_ms=5000, tpot_ms=60)
    one_length = calibrate(curve(*SWEEP))
    both = calibrate(curve(*SWEEP, *(GPU.closed(clients, 3000, 300) for clients in (1, 4, 16))))
    near_width, far_width, later_width = (
        high / low
        for low, _, high in (capacities(one_length), capacities(one_length, far, slo), capacities(both, far, slo))
    )
    assert far_width > 1.2 * max(near_width, later_width)


def test_a_single_point_is_flagged_and_its_range_holds_the_measured_rate():
    point = Point(load_pattern="open", request_rate=80, requests_per_s=80, output_tokens=70, e2e_mean_ms=3000)
    fit = calibrate(curve(point))
    low_rps, value_rps, high_rps = capacities(fit, LengthMix.of(1, 70), Slo(e2e_ms=6000))
    assert codes(fit) == {"single_point", "ttft_not_measured"}
    assert low_rps < 80 < high_rps and value_rps < 1.2 * 80


def test_throughput_alone_gives_a_peak_and_no_promise_of_latency():
    fit = calibrate(curve(Point(load_pattern="all_at_once", requests=10**6, output_tokens=70, requests_per_s=20)))
    assert fit.poor and codes(fit) == {"latency_not_measured"}
    low_rps, value_rps, high_rps = capacities(fit, LengthMix.of(1, 70), Slo())
    assert 12 < low_rps < 18 < value_rps <= 20 and high_rps == approx(20, rel=0.1)
    assert capacities(fit, LengthMix.of(1, 70), Slo(tpot_ms=100))[0] == 0


def slowed(point, times):
    figures = {
        f"{metric}_{each}_ms": getattr(point, f"{metric}_{each}_ms") * times
        for metric in ("ttft", "tpot")
        for each in ("mean", "p50")
    }
    return replace(point, output_tokens_per_s=point.output_tokens_per_s / times, **figures)


def test_points_that_no_one_server_could_give_are_a_poor_fit_with_a_wider_range():
    fit = calibrate(curve(*(slowed(point, 1 + index % 2) for index, point in enumerate(SWEEP))))
    assert fit.poor and "poor_fit" in codes(fit)
    (low, _, high), (good_low, _, good_high) = (capacities(each, slo=Slo()) for each in (fit, calibrate(curve(*SWEEP))))
    assert high / low > 1.3 * good_high / good_low


def test_repeats_are_averaged_and_are_a_poor_fit_when_they_disagree():
    close, apart = (
        calibrate(curve(*(slowed(p, t) for p in SWEEP for t in (times, 1 / times)))) for times in (1.03, 1.3)
    )
    assert close.predicted[0].tpot_mean_ms == approx(SWEEP[0].tpot_mean_ms, rel=0.02)
    assert not close.poor and apart.poor


def test_a_fit_can_be_sent_to_another_process():
    fit = calibrate(curve(*SWEEP))
    assert pickle.loads(pickle.dumps(fit)) == fit


def sizes(least, most):
    return st.floats(math.log(least), math.log(most)).map(math.exp)


@settings(max_examples=12)
@given(
    st.lists(
        st.builds(
            Point,
            load_pattern=st.sampled_from(["closed", "open", "static", "all_at_once"]),
            concurrency=st.integers(1, 60),
            request_rate=sizes(0.01, 100),
            requests=st.none() | st.integers(1, 500),
            warmup_s=st.none() | sizes(1, 100),
            input_tokens=sizes(1, 5000),
            output_tokens=st.just(1.0) | sizes(1, 500),
            requests_per_s=sizes(0.01, 100),
            ttft_p50_ms=st.none() | sizes(1, 1e5),
            tpot_mean_ms=st.none() | sizes(1, 1e3),
            e2e_p99_ms=st.none() | sizes(1, 1e6),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_any_positive_figures_give_a_finite_fit(points):
    fit = calibrate(curve(*points))
    figures = [fit.error + 1, *fit.batches, *(point.e2e_mean_ms for point in fit.predicted)]
    assert len(fit.predicted) == len(points) and all(0 < figure < math.inf for figure in figures)
