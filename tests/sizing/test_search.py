import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tco.report.sentences import sentence
from tco.scenario.targets import Slo, Tier
from tco.scenario.traffic import Job
from tco.sizing.bracket import smallest_passing
from tests.sizing.tasks import CPU, GPU, ONE_SLOT, SLO, STEADY, pool, replica_hours, run, sized

A_DAY = {"rate_rps": 12, "duration_s": 86_400}
AN_HOUR = {"rate_rps": 40, "duration_s": 3000, "profile": "flat"}


def replicas(sizing):
    return sizing.options[0].pools[0].replicas


@given(
    answer=st.integers(1, 400),
    guess=st.floats(0.1, 1e4),
    most=st.integers(1, 500),
    shape=st.sampled_from([float, math.atan, lambda x: x**3, lambda x: 0 if x >= 0 else -math.inf]),
)
def test_the_search_finds_the_smallest_size_that_passes(answer, guess, most, shape):
    assert smallest_passing(lambda size: shape(size - answer), guess, most) == (answer if answer <= most else None)


def test_the_fleet_passes_and_one_replica_fewer_does_not():
    found = replicas(sized(traffic=AN_HOUR, method="exact"))
    assert run(fleet={"replicas": found}, traffic=AN_HOUR).failure is None
    assert "short of 95%" in sentence(run(fleet={"replicas": found - 1}, traffic=AN_HOUR).failure)


def test_a_fleet_that_passes_on_average_but_not_in_the_busy_hour_fails():
    traffic = {
        "rate_rps": 1,
        "duration_s": 86_400,
        "profile": (1,) * 23 + (1.04,),
        "input_tokens": 1,
        "output_tokens": 1,
    }
    traffic |= {"burstiness": {"cv": 0}, "rate_rps": 0.98}
    usage = run(ONE_SLOT, traffic=traffic, slo=Slo(e2e_ms=2000))
    assert usage.served.attainment > 0.95
    assert "busy-hour" in sentence(usage.failure)


@pytest.mark.parametrize(
    ("traffic", "keys"),
    [
        ({}, {}),
        ({"burstiness": "heavy", "profile": "coding"}, {}),
        ({"profile": "flat"}, {"slo": Slo(e2e_ms=60_000)}),
        ({}, {"slo": Slo(e2e_ms=20_000), "client": {"timeout_s": 25, "retries": 2}}),
    ],
    ids=["chat", "heavy bursts", "long queues", "retry storms"],
)
def test_a_sample_is_within_one_replica_of_the_exact_fleet_and_its_range_holds_it(traffic, keys):
    sampled, exact = (sized(traffic=A_DAY | traffic, method=m, replications=1, **keys) for m in ("sampled", "exact"))
    assert sampled.simulated_requests < exact.simulated_requests
    assert replicas(sampled) == approx(replicas(exact), abs=1)
    assert sampled.optimistic[0].pools[0].replicas <= replicas(exact) <= sampled.cautious[0].pools[0].replicas
    one, other = (
        sampled.options[0],
        run(fleet={"replicas": replicas(sampled)}, traffic=A_DAY | traffic, replications=1, **keys),
    )
    assert one.served.busy_hour_attainment == approx(other.served.busy_hour_attainment, abs=0.01)
    assert one.served.on_time_output_tokens == approx(other.served.on_time_output_tokens, rel=0.01)
    assert one.pools[0].hours_at_batch.sum() == approx(other.pools[0].hours_at_batch.sum(), rel=0.02)


def test_a_share_of_a_large_fleet_stands_for_the_whole():
    traffic = {"rate_rps": 1500, "duration_s": 600, "profile": "flat"}
    sampled, exact = (sized(traffic=traffic, method=method, replications=1) for method in ("quick", "exact"))
    assert replicas(exact) > 100
    assert replicas(sampled) == approx(replicas(exact), rel=0.02)


def test_a_further_tier_can_need_a_larger_fleet():
    strict = SLO.model_copy(update={"also": (Tier(tpot_ms=28, attainment=0.99),)})
    sizing = sized(traffic=AN_HOUR, slo=strict)
    assert replicas(sizing) > replicas(sized(traffic=AN_HOUR))
    assert sizing.options[0].served.tier_attainment[1] >= 0.99


def test_spares_are_left_out_of_the_search_and_serve_in_the_report():
    plain, spared = (
        sized(pool(fleet={"spare": spare}, replicas_per_server=2), traffic=AN_HOUR, method="sampled")
        for spare in (0, 1)
    )
    assert replicas(spared) == replicas(plain)
    assert replica_hours(spared.options[0]) == (replicas(plain) + 2) * 730
    assert spared.options[0].served.tpot_ms.mean < plain.options[0].served.tpot_ms.mean
    assert plain.outage.attainment < 0.95 <= spared.outage.attainment


def test_an_slo_that_no_size_meets_is_refused_with_one_that_would_pass():
    traffic = {"rate_rps": 1, "duration_s": 7200}
    sizing = sized(pool(CPU), traffic=traffic)
    assert sizing.simulated_requests == 0
    assert sizing.unreachable.limits == ("ttft_ms",)
    assert sentence(sizing.unreachable.reason).startswith("cannot meet the SLO at any size")
    many = run(CPU, {"replicas": 40}, traffic=traffic)
    assert sizing.unreachable.best_attainment == approx(many.served.attainment, abs=0.01)
    nearest = SLO.model_copy(update=sizing.unreachable.nearest_slo)
    assert sized(pool(CPU), traffic=traffic, slo=nearest).options[0].failure is None


def test_requests_too_long_for_the_context_are_named_as_the_limit():
    unreachable = sized(pool(max_context=400), traffic=AN_HOUR).unreachable
    assert (unreachable.limits, unreachable.nearest_slo) == (("max_context",), {})


def test_a_fleet_that_falls_ever_further_behind_is_not_picked_though_its_tpot_is_fine():
    usage = sized(traffic=AN_HOUR, slo=Slo(tpot_ms=100)).options[0]
    assert not usage.unstable
    assert usage.pools[0].replicas == math.ceil(40 / usage.pools[0].saturation_rps)


def test_the_servers_at_hand_limit_the_search():
    assert "all the servers available" in sentence(sized(pool(max_replicas=1), traffic=AN_HOUR).options[0].failure)


def test_a_tiny_volume_is_simulated_until_its_figures_are_stable():
    sizing = sized(traffic={"requests_per_day": 5})
    assert (replicas(sizing), sizing.options[0].served.attainment) == (1, 1)
    assert sizing.simulated_requests > 100_000


def test_the_range_follows_the_fit_and_cautious_sizing_takes_its_top():
    unsure = pool(unsure_by=1.3)
    traffic = AN_HOUR | {"rate_rps": 150, "duration_s": 600}
    sizing = sized(unsure, traffic=traffic, method="sampled")
    low, high = (end[0].pools[0].replicas for end in (sizing.optimistic, sizing.cautious))
    assert low == approx(replicas(sizing) / 1.3, abs=1)
    assert high > replicas(sizing) * 1.2
    assert replicas(sized(unsure, traffic=traffic, cautious=True)) == high


def test_a_spike_takes_as_long_to_clear_as_its_backlog_over_the_spare_capacity():
    spike = {"at_s": 1000, "duration_s": 200, "times": 4}
    traffic = {"rate_rps": 5, "duration_s": 4000, "events": [spike], "input_tokens": 1, "output_tokens": 1, **STEADY}
    sizing = sized(pool(ONE_SLOT, fleet={"replicas": 10}), traffic=traffic, slo=Slo(e2e_ms=3000), method="stated")
    (recovery,) = sizing.recoveries
    assert recovery.attainment < 0.1
    assert recovery.recovery_s == approx((20 - 10) * 200 / (10 - 5), rel=0.15)


def test_a_split_sends_each_pool_its_own_prompts_and_passes_as_a_whole():
    sizing = sized(pool(CPU, "short"), pool(GPU, "long"), traffic=AN_HOUR, split_at=200)
    usage = sizing.options[0]
    short, long = usage.pools
    assert short.input_tokens / short.requests < 200 < long.input_tokens / long.requests
    assert short.requests + long.requests == approx(usage.served.offered)
    assert usage.failure is None
    assert usage.served.attainment >= 0.95


def test_a_larger_primary_overflows_less_to_an_api():
    *options, primary_alone, api_alone = sized(pool(), pool(None, "api"), traffic=AN_HOUR).options
    assert (primary_alone.pools[0].replicas, primary_alone.pools[1].requests) == (replicas(sized(traffic=AN_HOUR)), 0)
    assert (api_alone.pools[0].replica_hours, api_alone.pools[0].requests) == (0, 0)
    to_api = [usage.pools[1].requests / usage.served.offered for usage in options]
    assert len(options) > 1
    assert to_api == sorted(to_api, reverse=True)
    assert to_api[0] == approx(1 - options[0].pools[0].saturation_rps / 40, abs=0.07)
    assert all(usage.failure is None for usage in options)


def test_an_overflow_pool_is_sized_for_what_the_primary_leaves():
    usage = sized(pool(fleet={"replicas": 2}), pool(name="more"), traffic=AN_HOUR).options[0]
    assert usage.failure is None
    assert usage.pools[1].replicas == approx(replicas(sized(traffic=AN_HOUR)) - 2, abs=1)


def test_a_job_gets_the_replicas_that_meet_its_deadline():
    job = Job(requests=100_000, deadline_hours=4)
    (usage,) = sized(pool(ONE_SLOT), traffic={"input_tokens": 1, "output_tokens": 1}, slo=Slo(), job=job).options
    assert usage.pools[0].replicas == math.ceil(100_000 / (4 * 3600))
    assert replica_hours(usage) == approx(100_000 / 3600, rel=0.01)
    assert usage.served.attainment == 1


def test_a_seed_decides_the_result():
    first, again, other = (sized(traffic=A_DAY, method="rough", seed=seed).options[0].served for seed in (1, 1, 2))
    assert first == again != other


def test_a_period_too_short_for_queues_still_gets_a_fleet_that_keeps_up():
    sizing = sized(traffic={"rate_rps": 100, "duration_s": 2, **STEADY}, slo=Slo(e2e_ms=60_000), method="sampled")
    assert replicas(sizing) == math.ceil(100 / sizing.options[0].pools[0].saturation_rps)
    assert "short_period" in [notice.code for notice in sizing.notices]


def test_a_stated_fleet_far_too_small_is_failed_without_simulating_the_whole_week():
    sizing = sized(pool(fleet={"replicas": 1}), traffic={"rate_rps": 200}, method="rough")
    assert sizing.options[0].unstable
    assert sizing.options[0].served.attainment < 0.01
    assert sizing.simulated_requests < 200 * 86_400 / 4


def test_a_sample_does_not_miss_a_short_spike_at_the_start_of_an_hour():
    spike = {"at_s": 3600, "duration_s": 5, "times": 40}
    traffic = {"rate_rps": 300, "duration_s": 7200, "events": [spike], "input_tokens": 1, "output_tokens": 1, **STEADY}
    full = pool(ONE_SLOT, fleet={"replicas": 400, "max_in_flight": 1})
    served = sized(full, traffic=traffic, slo=Slo(), method="rough", replications=1).options[0].served
    assert served.rejected / served.offered == approx((12_000 - 400) * 5 / (300 * 7200 + 11_700 * 5), rel=0.1)


def test_a_spike_that_is_absorbed_as_the_period_ends_needs_no_recovery():
    traffic = {"rate_rps": 1, "duration_s": 1000, "events": [{"at_s": 900, "duration_s": 600, "times": 2}], **STEADY}
    (recovery,) = sized(pool(fleet={"replicas": 1}), traffic=traffic, method="stated").recoveries
    assert recovery.recovery_s == 0


def test_a_job_whose_one_reply_takes_most_of_the_deadline_still_gets_a_fleet():
    job = Job(requests=100, deadline_hours=1.5 / 3600)
    (usage,) = sized(pool(ONE_SLOT), traffic={"input_tokens": 1, "output_tokens": 1}, slo=Slo(), job=job).options
    assert usage.failure is None


@pytest.mark.parametrize(("serving", "codes"), [(1, ["spares_in_use"]), (2, [])])
def test_a_stated_fleet_that_leans_on_its_spare_is_flagged(serving, codes):
    traffic = {"rate_rps": 1.2, "duration_s": 3000, "input_tokens": 1, "output_tokens": 1, **STEADY}
    fleet = pool(ONE_SLOT, fleet={"replicas": serving, "spare": 1})
    sizing = sized(fleet, traffic=traffic, slo=Slo(e2e_ms=10_000), method="stated")
    assert sizing.options[0].failure is None
    assert [notice.code for notice in sizing.notices] == codes


def test_a_spike_on_a_split_that_sends_everything_to_an_api_has_nothing_to_recover():
    traffic = AN_HOUR | {"events": [{"at_s": 100, "duration_s": 60, "times": 2}]}
    sizing = sized(pool(None, "api"), pool(), traffic=traffic, split_at=1_000_000, method="sampled")
    assert (sizing.options[0].failure, sizing.recoveries) == (None, ())


def test_a_target_of_every_request_can_be_sized():
    traffic = {"rate_rps": 20, "duration_s": 600, **STEADY}
    (found,) = sized(traffic=traffic, slo=Slo(ttft_ms=1000, attainment=1.0), method="sampled").options
    assert found.served.attainment == 1
    assert found.pools[0].needed_replicas == found.pools[0].replicas


def test_an_autoscaled_pool_that_no_prompt_reaches_stays_at_its_least():
    long = pool(name="long", fleet={"autoscale": {"min": 2, "max": 5, "target_in_flight": 9}})
    assert sized(pool(), long, traffic=AN_HOUR, split_at=1_000_000).options[0].pools[1].replica_hours == 2 * 730


def test_an_autoscaled_spot_fleet_is_simulated_with_a_replica_out():
    spot, traffic = {"preemptions_per_hour": 0.1, "replacement_s": 120}, {"rate_rps": 16, "duration_s": 3600, **STEADY}
    fleet = {"autoscale": {"max": 2, "target_in_flight": 10}}
    assert (
        0.9
        < run(GPU, fleet, pool_keys=spot, traffic=traffic).served.attainment
        < run(GPU, fleet, traffic=traffic).served.attainment
    )
