"""Several workloads on one fleet."""

from dataclasses import replace

import pytest
from pytest import approx

from tco.report.sentences import sentence
from tco.scenario.targets import Slo
from tco.scenario.traffic import Job
from tco.sim.deployment import Deployment
from tco.sim.evaluate import evaluate
from tco.sizing import size
from tco.sizing.backfill import with_run_hours
from tco.sizing.task import SizingTask
from tests.sizing.tasks import GPU, ONE_SLOT, STEADY, pool, run, workload

A_DAY = {"duration_s": 86_400}
BY_DAY = {"rate_rps": 6, "profile": (0.1,) * 8 + (1,) * 12 + (0.1,) * 4, "burstiness": "none", **A_DAY}


def together(*workloads, fleet=(), method="quick"):
    return size(SizingTask(deployment=Deployment((pool(fleet=fleet),)), workloads=workloads, method=method)).options[0]


def job(requests, deadline_hours, start_hour=20, runs_per_month=30):
    runs = Job(requests=requests, deadline_hours=deadline_hours, runs_per_month=runs_per_month, start_hour=start_hour)
    return workload(A_DAY, Slo(attainment=1.0), job=runs, name="nightly", priority=9, replications=1)


def test_two_classes_on_one_slot_wait_as_non_preemptive_priority_says():
    def one(name, rate_rps, priority):
        traffic = {"rate_rps": rate_rps, "input_tokens": 10, "output_tokens": 1, **STEADY}
        return workload(traffic, Slo(), seed=priority, name=name, priority=priority, replications=1)

    result = evaluate(Deployment((pool(ONE_SLOT, fleet={"replicas": 1}),)), (one("low", 0.4, 1), one("high", 0.3, 0)))
    low, high = (each.e2e_ms.mean / 1000 - 1 for each in result.workloads)
    residual_s = 0.7 / 2
    assert high == approx(residual_s / (1 - 0.3), rel=0.03)
    assert low == approx(residual_s / ((1 - 0.3) * (1 - 0.7)), rel=0.03)


def test_two_equal_workloads_need_what_one_of_twice_the_volume_does():
    half = {"rate_rps": 30, "duration_s": 3000, **STEADY}
    two = together(workload(half, name="a"), workload(half, name="b", seed=1))
    one = together(workload(half | {"rate_rps": 60}))
    assert two.pools[0].replicas == one.pools[0].replicas
    assert two.served.on_time_output_tokens == approx(one.served.on_time_output_tokens, rel=0.01)


def test_every_request_of_every_workload_is_accounted_for():
    impatient = workload({"rate_rps": 9, "duration_s": 900}, client={"timeout_s": 3, "retries": 1}, name="a")
    patient = workload({"rate_rps": 4, "duration_s": 900}, seed=1, name="b", priority=1)
    result = evaluate(Deployment((pool(fleet={"replicas": 1, "max_in_flight": 50}),)), (impatient, patient))
    for served, rate_rps in zip((*result.workloads, result.served), (9, 4, 13), strict=True):
        outcomes = (served.on_time, served.late, served.rejected, served.timed_out, served.lost)
        assert sum(outcomes) == approx(served.offered) == approx(rate_rps * 730 * 3600)
    assert result.workloads[0].timed_out > 0 == result.workloads[1].timed_out
    assert result.timeline.workload_rps.mean(axis=1) == approx([9, 4], rel=0.03)


def test_the_strictest_workload_sizes_the_fleet_and_is_named_when_it_fails():
    loose = workload({"rate_rps": 20, "duration_s": 3000, **STEADY}, Slo(e2e_ms=60_000), name="loose")
    strict = workload({"rate_rps": 1, "duration_s": 3000, **STEADY}, Slo(tpot_ms=30), seed=1, name="strict")
    replicas = together(loose, strict).pools[0].replicas
    assert replicas > together(loose).pools[0].replicas
    assert "the SLO of strict" in sentence(together(loose, strict, fleet={"replicas": replicas - 1}).failure)


def test_a_job_that_fits_in_the_night_needs_no_replica_of_its_own():
    chat = workload(BY_DAY, name="chat", replications=1)
    alone, shared = together(chat), together(chat, job(300_000, 20))
    ((name, cap, hours),) = shared.pools[0].backfill_caps
    assert shared.passes
    assert shared.pools[0].replicas == alone.pools[0].replicas
    assert (name, hours) == ("nightly", 12), "it ends as the day's traffic starts"
    assert 1 <= shared.job_shares["nightly"] <= 1.15
    e2e_s = shared.workloads[1].e2e_ms.mean / 1000
    assert cap / e2e_s * hours * 3600 == approx(300_000 * shared.job_shares["nightly"], rel=0.05), "Little's law"


def test_a_job_with_time_to_spare_keeps_clear_of_a_tight_one_in_either_order():
    loose, tight = replace(job(120_000, 4, start_hour=0), name="loose"), job(80_000, 1, start_hour=3)
    for jobs in ((loose, tight), (tight, loose)):
        planned = with_run_hours(Deployment((pool(),)), jobs)
        assert {each.name: each.demand.run_hours for each in planned} == {"loose": 3, "nightly": 1}


@pytest.mark.parametrize("method", ["quick", "stated"])
def test_a_job_that_a_fleet_cannot_finish_is_named(method):
    flat_out_rps = run(GPU, traffic={"rate_rps": 0.1, **A_DAY}).pools[0].flat_out_rps
    chat = workload({"rate_rps": 0.1, **A_DAY}, Slo(e2e_ms=60_000), name="chat", replications=1)
    result = together(chat, job(2 * flat_out_rps * 3600, 1), fleet={"replicas": 1}, method=method)
    assert result.job_shares["nightly"] == approx(0.5, abs=0.04)
    assert "of nightly by its deadline of 1 hours" in sentence(result.failure)
    assert result.workloads[1].late == approx(result.workloads[1].offered / 2, rel=0.1)
    assert result.served.attainment == approx(result.served.on_time / result.served.offered, rel=1e-3)


@pytest.mark.parametrize(("requests", "deadline_hours"), [(200_000, 0.0001), (1e12, 1)])
def test_a_job_that_no_fleet_can_finish_is_named_without_a_search(requests, deadline_hours):
    workloads = (workload(BY_DAY, name="chat", replications=1), job(requests, deadline_hours))
    sizing = size(SizingTask(deployment=Deployment((pool(),)), workloads=workloads, method="sampled"))
    assert (sizing.options, sizing.simulated_requests, sizing.unreachable.limits) == ((), 0, ("deadline_hours",))
    assert "for nightly, past its deadline" in sentence(sizing.unreachable.reason)
    assert sizing.unreachable.served.attainment < 0.9


def test_an_autoscaled_fleet_stays_up_for_a_job():
    fleet = {"autoscale": {"max": 6, "target_in_flight": 16, "interval_s": 120}}
    chat = workload({"rate_rps": 0.1, **A_DAY, **STEADY}, name="chat", replications=1)
    result = together(chat, job(130_000, 2), fleet=fleet)
    assert result.job_shares["nightly"] >= 1
    hourly = result.pools[0].hourly_replicas.reshape(24, -1).mean(axis=1)
    assert hourly[21] >= 2 > 1.01 > hourly[12]
    rare = together(chat, job(130_000, 2, runs_per_month=3), fleet=fleet)
    assert rare.pools[0].replica_hours - 730 == approx((result.pools[0].replica_hours - 730) / 10, rel=0.05)


@pytest.mark.parametrize(("runs_per_month", "in_a_week"), [(1, 1), (4, 1), (8, 2), (20, 7), (30, 7), (31, 7), (45, 14)])
def test_a_job_is_simulated_at_least_as_often_as_it_runs(runs_per_month, in_a_week):
    runs = Job(requests=10, deadline_hours=2, runs_per_month=runs_per_month)
    assert len(replace(workload({}, job=runs).demand, run_hours=2).job_runs_s) == in_a_week


def test_a_job_may_use_a_fraction_of_an_hour_and_survives_a_rare_failure():
    chat = workload({"rate_rps": 0.1, **A_DAY, **STEADY}, name="chat", replications=1)
    result = together(chat, job(20_000, 1.9), fleet={"failures": {"mtbf_hours": 2000, "repair_hours": 2}})
    assert (result.passes, result.pools[0].replicas, result.pools[0].backfill_caps[0][2]) == (True, 1, 1.9)


def test_a_spike_is_judged_on_its_own_workload_whether_or_not_a_job_is_running():
    events = [{"at_s": 7200, "duration_s": 60, "times": 100}]
    chat = workload({"rate_rps": 0.5, "events": events, **A_DAY, **STEADY}, name="chat", priority=1, replications=1)
    tiny = {"rate_rps": 3, "input_tokens": 1, "output_tokens": 1, **A_DAY, **STEADY}
    first = workload(tiny, Slo(), name="first", seed=1, replications=1)
    deployment = Deployment((pool(fleet={"replicas": 1}),))
    alone, shared = (
        size(SizingTask(deployment=deployment, workloads=each, method="stated")).recoveries[0].attainment
        for each in ((chat,), (chat, first, job(100, 1)))
    )
    assert shared == approx(alone, abs=0.01)


def test_a_sample_does_not_lose_a_tiny_workload():
    large, small = workload({"requests_per_day": 2e6}, name="a"), workload({"requests_per_day": 20}, name="b", seed=1)
    result = together(large, small)
    assert result.workloads[1].offered == approx(20 * 730 / 24)
    assert result.timeline.workload_rps[1].mean() == approx(20 / 86_400, rel=0.25)
