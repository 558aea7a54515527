"""Stated fleets against what theory says of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tco.report.sentences import sentence
from tco.scenario.targets import Slo
from tco.sim.model import ReplicaModel
from tco.sizing.trials import SAMPLES
from tco.traffic.trace import Trace
from tests.sizing.tasks import GPU, ONE_SLOT, STEADY, pool, replica_hours, run, sized

ONE_TOKEN = {"input_tokens": 10, "output_tokens": 1, **STEADY}


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_one_slot_with_fixed_service_waits_as_an_md1_queue(load):
    usage = run(ONE_SLOT, traffic={"rate_rps": load, **ONE_TOKEN})
    assert usage.served.e2e_ms.mean / 1000 - 1 == approx(load / (2 * (1 - load)), rel=0.03)
    assert usage.pools[0].hours_at_batch[1] == approx(load * 730, rel=0.01)


def test_capped_slots_turn_requests_away_as_erlang_b_says():
    usage = run(
        ONE_SLOT, {"replicas": 3, "max_in_flight": 1}, traffic={"rate_rps": 2, "duration_s": 86_400, **ONE_TOKEN}
    )
    assert usage.served.rejected / usage.served.offered == approx((8 / 6) / (1 + 2 + 4 / 2 + 8 / 6), rel=0.02)


def test_long_run_availability_is_mtbf_over_mtbf_plus_repair():
    fleet = {"replicas": 1, "failures": {"mtbf_hours": 0.4, "repair_hours": 0.1}}
    usage = run(fleet=fleet, traffic={"rate_rps": 0.1, **STEADY}, replications=10)
    assert usage.pools[0].availability == approx(0.8, abs=0.01)
    assert usage.served.attainment == approx(0.8, abs=0.01)


def test_the_replicas_of_one_server_fail_together():
    def attainment(replicas_per_server):
        fleet = {"replicas": 2, "failures": {"mtbf_hours": 0.4, "repair_hours": 0.1}}
        server = {"replicas_per_server": replicas_per_server}
        return run(fleet=fleet, pool_keys=server, traffic={"rate_rps": 0.1, **STEADY}).served.attainment

    assert attainment(1) == approx(1 - 0.2**2, abs=0.015)
    assert attainment(2) == approx(0.8, abs=0.025)


def test_a_fleet_whose_backlog_only_grows_is_unstable():
    traffic = {"duration_s": 7200, **ONE_TOKEN}
    overloaded = run(ONE_SLOT, traffic={"rate_rps": 2, **traffic})
    assert overloaded.unstable
    assert "backlog only grows" in sentence(overloaded.failure)
    assert overloaded.served.lost > 0
    assert not run(ONE_SLOT, traffic={"rate_rps": 0.95, **traffic}).unstable


def test_a_trace_is_replayed_request_for_request():
    trace = Trace(np.array([0.0, 0.5, 10.0, 20.0]), np.full(4, 10, np.int32), np.ones(4, np.int32))
    sizing = sized(pool(ONE_SLOT, fleet={"replicas": 1}), traffic={}, log=trace, slo=Slo(e2e_ms=1200), method="stated")
    assert sizing.simulated_requests == 4
    assert sizing.options[0].served.attainment == 0.75
    assert sizing.options[0].served.e2e_ms.mean == approx((1000 + 1500 + 1000 + 1000) / 4)


def test_a_cached_prefix_needs_no_prefill():
    def ttft_ms(share):
        traffic = {"rate_rps": 0.01, "input_tokens": 1000, "output_tokens": 1, "cached_prompt_share": share, **STEADY}
        return run(traffic=traffic).served.ttft_ms.mean

    assert ttft_ms(0) == approx(20 + 50, rel=0.01)
    assert ttft_ms(0.8) == approx(20 + 10, rel=0.01)


@settings(max_examples=25)
@given(
    rate_rps=st.floats(1, 60),
    cap=st.none() | st.integers(1, 60),
    timeout_s=st.none() | st.floats(0.5, 10),
    retries=st.integers(0, 2),
    fails=st.booleans(),
    scales=st.booleans(),
)
def test_every_request_is_accounted_for(rate_rps, cap, timeout_s, retries, fails, scales):
    fleet = (
        {"autoscale": {"min": 0, "max": 3, "cold_start_s": 20, "target_in_flight": 9}} if scales else {"replicas": 2}
    )
    fleet |= {"max_in_flight": cap, "failures": {"mtbf_hours": 0.05, "repair_hours": 0.01} if fails else None}
    result = run(
        GPU,
        fleet,
        pool_keys={"max_context": 1500},
        traffic={"rate_rps": rate_rps, "duration_s": 400, "burstiness": {"cv": 0}, "profile": "flat"},
        client={"timeout_s": timeout_s, "retries": retries},
        replications=1,
    )
    served = result.served
    counts = np.array([served.on_time, served.late, served.rejected, served.timed_out, served.lost])
    assert counts.sum() == approx(rate_rps * 730 * 3600)
    assert result.timeline.offered_rps.mean() == approx(rate_rps, abs=1 / 400)
    if not fails:  # Otherwise the shares are a weighted mean of several runs.
        simulated = counts / served.offered * result.simulated_requests
        assert result.simulated_requests == approx(rate_rps * 400, abs=1)
        assert simulated == approx(np.rint(simulated), abs=1e-6), "each share is of whole requests, none missing"


CODING = {"requests_per_day": 300_000, "profile": "coding", "duration_s": 86_400, "output_tokens": 400}


def test_with_an_instant_start_autoscaling_bills_fewer_hours_than_a_fixed_fleet():
    fixed = sized(traffic=CODING, replications=1).options[0]
    scaled = sized(pool(fleet={"autoscale": {"max": 20, "cold_start_s": 0}}), traffic=CODING, replications=1).options[0]
    assert scaled.failure is None
    assert min(scaled.served.attainment, scaled.served.busy_hour_attainment) >= 0.95
    assert sum(hours for _, hours in scaled.pools[0].hours_at_size) == approx(730)
    assert replica_hours(scaled) < 0.7 * replica_hours(fixed)


def test_hours_that_start_early_stand_for_an_autoscaled_week():
    scaled = {"autoscale": {"max": 20, "cold_start_s": 60, "target_in_flight": 15, "interval_s": 120}}
    week = CODING | {"requests_per_day": 150_000, "duration_s": 604_800}
    sampled, whole = (run(GPU, scaled, SAMPLES[each][0], traffic=week, replications=1) for each in ("rough", "stated"))
    assert sampled.simulated_requests < whole.simulated_requests
    assert replica_hours(sampled) == approx(replica_hours(whole), rel=0.04)
    assert sampled.served.attainment == approx(whole.served.attainment, abs=0.02)


def test_a_longer_cold_start_costs_attainment_under_bursts():
    def usage(cold_start_s):
        policy = {"max": 20, "cold_start_s": cold_start_s, "target_in_flight": 20}
        return run(fleet={"autoscale": policy}, traffic=CODING | {"burstiness": {"sigma": 0.6}}, replications=1)

    assert usage(900).served.attainment < usage(0).served.attainment - 0.05


def test_scaling_to_zero_bills_the_cold_start_and_the_delay_for_each_rare_request():
    policy = {"min": 0, "max": 1, "cold_start_s": 60, "scale_down_delay_s": 300, "target_in_flight": 4, "interval_s": 5}
    traffic = {"requests_per_day": 24, "profile": "flat", "burstiness": {"cv": 0}}
    usage = run(fleet={"autoscale": policy}, traffic=traffic, replications=1)
    assert replica_hours(usage) == approx(730 * (60 + 300) / 3600, rel=0.05)
    assert usage.served.ttft_ms.p50 == approx(60_000, rel=0.1)


def test_a_sample_follows_a_retry_storm_that_starts_below_saturation():
    model = ReplicaModel(max_batch=128, decode_s=((0, 0.02), (128, 0.08)), tokens_s=((0, 0.0), (1000, 0.05)))
    keys = {"slo": Slo(e2e_ms=15_000), "client": {"timeout_s": 15, "retries": 2}, "replications": 1}
    traffic = {"rate_rps": 9.6, "duration_s": 172_800}
    sampled, whole = (
        run(model, sample=SAMPLES[method][0], traffic=traffic, **keys).served for method in ("quick", "stated")
    )
    assert whole.timed_out > 0.03 * whole.offered
    assert sampled.attainment == approx(whole.attainment, abs=0.01)
