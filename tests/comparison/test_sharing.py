"""Who pays what of a shared fleet, and what the prefix cache does for the bill."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tco.comparison.planner import Planner
from tco.cost.chargeback import hourly_load, time_shares
from tco.report.document import comparison_document
from tco.report.request_log import request_log_csv
from tco.scenario.changes import with_changes
from tco.scenario.toml_file import scenario_from_dict
from tests.comparison.made_up import TRAFFIC, candidate, scenario, write_tables

API = {"name": "api", "api": {"input_per_m": 1, "output_per_m": 10, "cached_input_per_m": 0.1}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("curves"))


def shared(folder, *candidates):
    workloads = [
        {"name": "chat", "traffic": TRAFFIC | {"rate_rps": 3, "users": 100}},
        {"name": "search", "traffic": TRAFFIC | {"rate_rps": 1, "cached_prompt_share": 0.5}},
    ]
    keys = {"replications": 1, "workload": workloads, "candidate": list(candidates)}
    return scenario_from_dict(keys, origin="scenario", folder=folder)


def test_idle_time_goes_to_the_workload_with_the_peak_and_none_to_a_job_that_fills_the_valley():
    work_hours, shapes = np.array([4.0, 4.0, 3.0]), [np.ones(4), np.array([1.0, 0, 0, 0]), np.ones(4)]
    can_wait = np.array([False, False, True])
    load = hourly_load(work_hours, shapes, can_wait)
    assert load.sum(axis=0) == approx([5, 2, 2, 2])
    used, idle = time_shares(work_hours, 20, load, can_wait)
    assert (20 * used, 20 * idle) == (approx([4, 4, 3]), approx([0, 9, 0], abs=1e-9))


def test_a_job_that_sets_the_size_of_the_fleet_pays_for_the_idleness_after_it():
    work_hours, shapes = np.array([4.0, 9.0]), [np.ones(4), np.array([1.0, 0, 0, 0])]
    can_wait = np.array([False, True])
    _, idle = time_shares(work_hours, 40, hourly_load(work_hours, shapes, can_wait), can_wait)
    assert 40 * idle == approx([0, 27], abs=1e-9)


def test_a_job_that_rises_just_above_the_days_peak_is_due_only_that_much():
    work_hours, shapes = np.array([9.0, 10.0]), [np.array([1.0, 0, 0, 0]), np.array([0, 0, 0, 1.0])]
    can_wait = np.array([False, True])
    _, idle = time_shares(work_hours, 40, hourly_load(work_hours, shapes, can_wait), can_wait)
    assert 40 * idle == approx([21, 0], abs=1e-9)


def test_of_two_equal_volumes_the_bursty_one_pays_more_for_idle_time(folder):
    workloads = [{"name": name, "traffic": TRAFFIC | {"rate_rps": 2, "burstiness": name}} for name in ("none", "heavy")]
    keys = {"replications": 1, "workload": workloads, "candidate": [candidate("gpu", rent={"hourly": 1})]}
    steady, bursty = Planner().compare(scenario_from_dict(keys, origin="", folder=folder), "quick").charges["gpu"]
    assert steady.monthly_cost - steady.idle_cost == approx(bursty.monthly_cost - bursty.idle_cost)
    assert bursty.idle_cost > 1.2 * steady.idle_cost


def with_a_job(folder, runs_per_month, **keys):
    lengths = {key: TRAFFIC[key] for key in ("input_tokens", "output_tokens")}
    job = {"requests": 20_000, "deadline_hours": 1, "runs_per_month": runs_per_month}
    workloads = [
        {"name": "chat", "traffic": TRAFFIC | {"rate_rps": 1, "duration_s": 3600}},
        {"name": "nightly", "priority": 9, "traffic": lengths, "job": job},
    ]
    keys = {"replications": 1, "workload": workloads, "candidate": [candidate("gpu", rent={"hourly": 1}, **keys)]}
    return Planner().compare(scenario_from_dict(keys, origin="", folder=folder), "quick")


def test_a_job_that_sizes_the_fleet_pays_for_it_however_rarely_it_runs(folder):
    (chat, daily), (_, monthly) = (with_a_job(folder, runs).charges["gpu"] for runs in (30, 1))
    assert monthly.monthly_cost == approx(daily.monthly_cost, rel=0.01)
    assert daily.monthly_cost > 3 * chat.monthly_cost


def test_an_autoscaled_fleets_idle_time_follows_the_work(folder):
    fleet = {"autoscale": {"max": 4, "target_in_flight": 8}}
    chat, job = with_a_job(folder, 30, fleet=fleet).charges["gpu"]
    used = [each.monthly_cost - each.idle_cost for each in (chat, job)]
    assert job.monthly_cost / chat.monthly_cost == approx(used[1] / used[0], rel=0.25)


def test_the_request_log_is_of_a_run_with_the_job(folder):
    comparison = with_a_job(folder, 30)
    log = pd.read_csv(io.BytesIO(b"".join(request_log_csv(comparison.candidates, comparison.workloads))))
    chat, nightly = (log[log.workload == name] for name in ("chat", "nightly"))
    assert 20_000 <= len(nightly) <= 1.2 * 20_000
    assert log.arrival_s.is_monotonic_increasing
    assert chat.e2e_ms.mean() == approx(comparison.charges["gpu"][0].served.e2e_ms.mean, rel=0.02)


def test_the_parts_add_up_to_the_bill_and_the_verdict_says_what_sharing_saves(folder):
    document = comparison_document(Planner().compare(shared(folder, candidate("gpu", rent={"hourly": 1}), API)))
    gpu, api = document["candidates"]
    for each in (gpu, api):
        assert sum(part["monthly_cost"] for part in each["workloads"]) == approx(each["monthly_cost"]["total"])
        assert [part["name"] for part in each["workloads"]] == ["chat", "search"]
    chat, search = gpu["workloads"]
    assert (chat["alone_monthly_cost"], search["alone_monthly_cost"]) == approx((730, 730))
    assert 0 < search["idle_cost"] < search["monthly_cost"] < chat["monthly_cost"]
    assert gpu["cost_per_user_month"] == approx(chat["monthly_cost"] / 100)
    assert "Sharing gpu saves $730 a month" in document["verdict"]
    requests = 730 * 3600
    expected = [3 * requests * (200 + 500) / 1e6, requests * (100 + 10 + 500) / 1e6]
    for key in ("monthly_cost", "alone_monthly_cost"):
        assert [part[key] for part in api["workloads"]] == approx(expected, rel=1e-3)


def test_what_a_better_cache_would_save_comes_true(folder):
    traffic = {"rate_rps": 60, "duration_s": 120, "prefixes": {"count": 60, "tokens": 180}}
    question = scenario(folder, candidate("gpu", rent={"hourly": 1}, kv_cache_tokens=8000), traffic=traffic)
    planner = Planner()
    document = comparison_document(planner.compare(question))
    (before,), savings = document["candidates"], document["cache_savings"]
    assert [each["key"] for each in savings] == ["fleet.routing", "host_cache"]
    for saving in savings:
        changed = with_changes(question, {f"candidate.gpu.{saving['key']}": saving["value"]})
        after = planner.compare(changed, "quick").named("gpu")
        assert before["monthly_cost"]["total"] - after.bill.total == approx(saving["monthly_saving"])
        assert before["cache_hit_share"] < after.cache_hit_share <= 0.9


def test_a_hit_rate_that_rests_on_an_unknown_cache_size_is_in_the_verdict(folder):
    traffic = {"rate_rps": 1, "prefixes": {"count": 6, "tokens": 180}}
    for size, is_said in (({}, True), ({"kv_cache_tokens": 8000}, False)):
        question = scenario(folder, candidate("gpu", rent={"hourly": 1}, **size), API, traffic=traffic)
        document = comparison_document(Planner().compare(question, "quick"))
        assert ("never measured or stated" in document["verdict"]) == is_said
    assert document["candidates"][1]["cache_hit_share"] == approx(0.9, abs=0.01)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_jobs_whose_hours_overlap_split_the_idle_time_alike_in_any_order(order):
    """Together they level their three hours at 4, and the fleet holds that for six."""
    work_hours, shapes = np.array([5.0, 4.0, 3.0]), np.array([[1.0, 1, 0], [0, 1, 1], [1, 1, 1]])
    order, can_wait = list(order), np.ones(3, dtype=bool)
    load = hourly_load(work_hours[order], list(np.pad(shapes[order], ((0, 0), (0, 3)))), can_wait)
    assert load.sum(axis=0) == approx([4, 4, 4, 0, 0, 0])
    _, idle = time_shares(work_hours[order], 24, load, can_wait)
    assert 24 * idle == approx(work_hours[order])


def test_a_workload_alone_takes_neither_the_size_nor_the_reserved_base_stated_for_the_shared_fleet(folder):
    rent = {"hourly": 2, "reserved_hourly": 1, "reserved_replicas": 3}
    question = shared(folder, candidate("gpu", rent=rent, fleet={"replicas": 3}))
    document = comparison_document(Planner().compare(question, "stated"))
    assert [each["alone_monthly_cost"] for each in document["candidates"][0]["workloads"]] == approx([730, 730])
    assert "The stated fleet of gpu costs $730 a month more than the $1,460 of" in document["verdict"]


def test_the_verdict_names_the_job_that_none_of_the_candidates_can_finish(folder):
    job = {"name": "nightly", "job": {"requests": 100, "deadline_hours": 0.0001}}
    keys = {"workload": [{"name": "chat", "traffic": TRAFFIC}, job], "candidate": [candidate("a"), candidate("b")]}
    comparison = Planner().compare(scenario_from_dict(keys, origin="", folder=folder), "quick")
    assert "for nightly, past its deadline of 0.0001" in comparison_document(comparison)["verdict"]
