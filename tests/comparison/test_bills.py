"""Whole comparisons whose bills can be worked out by hand."""

import math

import pytest
from pytest import approx

from tco.comparison.planner import Planner
from tco.report.verdict import qualifier_texts
from tests.comparison.made_up import OUTPUT_TOKENS, candidate, codes, scenario, table, write_tables

REQUESTS_A_MONTH = 20 * 730 * 3600
SITE = {"electricity_per_kwh": 0.10, "pue": 1.5, "co2_kg_per_kwh": 0.4}
JOB = {"requests": 1e6, "deadline_hours": 4, "runs_per_month": 3}
SERVER = {"price": 60_000, "replicas_per_server": 4, "life_years": 5, "support_per_year": 0.1, "rack_per_month": 300}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("curves"))


@pytest.fixture(scope="module")
def compare(folder):
    planner = Planner()
    return lambda *candidates, method="sampled", **tables: planner.compare(
        scenario(folder, *candidates, **tables), method
    )


def test_a_rented_fleet_pays_for_its_spares_and_no_energy(compare):
    rented = candidate(
        "gpu",
        rent={"hourly": 2, "extras_per_month": 40},
        power={"idle_w": 100, "loaded_w": 400},
        software_per_month=10,
        operations_per_month=500,
        fleet={"replicas": 3, "spare": 1},
    )
    (result,) = compare(rented, site=SITE, method="stated").candidates
    assert result.replica_hours == approx(4 * 730)
    assert result.bill.category("energy") == 0
    assert result.bill.total == approx(4 * (2 * 730 + 40 + 10) + 500)
    assert result.requests.useful == approx(REQUESTS_A_MONTH)
    assert result.unit_cost.value == approx(result.bill.total / (REQUESTS_A_MONTH * OUTPUT_TOKENS / 1e6))
    assert result.spare_cost == approx(2 * 730 + 40 + 10)


def test_an_owned_fleet_buys_whole_servers_and_its_spare_is_a_server(compare):
    owned = candidate("gpu", own=SERVER, power={"idle_w": 400, "loaded_w": 1600}, fleet={"replicas": 2, "spare": 1})
    (result,) = compare(owned, site=SITE, traffic={"rate_rps": 0.001}, method="stated").candidates
    assert (result.spare_replicas, result.replica_hours) == (4, 8 * 730)
    assert result.bill.category("hardware") == approx(2 * (1000 + 500 + 300))
    assert result.energy.kwh == approx(2 * 0.4 * 730 * 1.5, rel=0.005)
    assert result.bill.category("energy") == approx(result.energy.kwh * 0.10)
    assert result.energy.co2_kg == approx(result.energy.kwh * 0.4)


def test_a_busy_replica_draws_its_loaded_power_however_low_its_utilisation(compare):
    owned = candidate("gpu", own={"price": 0}, power={"idle_w": 100, "loaded_w": 400}, fleet={"replicas": 1})
    (result,) = compare(owned, site=SITE, traffic={"rate_rps": 6}, method="stated").candidates
    assert result.utilisation < 0.4
    assert result.energy.kwh == approx(0.4 * 730 * 1.5, rel=0.01)
    assert result.energy.peak_kw == approx(0.6)
    assert result.joules_per_useful_token == approx(600 / (6 * OUTPUT_TOKENS), rel=0.01)


def test_servers_already_owned_add_only_energy_above_idle_and_operations(compare):
    sunk = candidate(
        "gpu",
        own=SERVER | {"sunk": True},
        power={"idle_w": 400, "loaded_w": 1600},
        operations_per_month=100,
        fleet={"replicas": 2},
    )
    comparison = compare(sunk, site=SITE, method="stated")
    (result,) = comparison.candidates
    assert any(
        f"fully loaded, it costs ${result.fully_loaded.total:,.0f}" in each for each in qualifier_texts(comparison)
    )
    assert result.bill.total == approx(2 * 0.3 * 730 * 1.5 * 0.10 + 100, rel=0.01)
    assert result.fully_loaded.total == approx(result.bill.total + 1800 + 0.4 * 730 * 1.5 * 0.10)


def test_too_few_spare_servers_fail_the_slo(compare):
    (result,) = compare(candidate("cpu", "cpu", own={"sunk": True, "servers_available": 2})).candidates
    assert result.status == "fails_slo"


def test_device_power_is_labelled_an_estimate(compare, folder):
    (folder / "metered.csv").write_text(table("gpu", 20, 0.5, 32, power_w=300, power_scope="device"))
    comparison = compare(candidate("gpu", "metered", own={"price": 1}), site=SITE)
    assert comparison.named("gpu").energy.is_estimate
    assert "power_not_wall" in codes(comparison)


def test_an_api_charges_for_late_requests_too_and_its_verdict_is_conditional(compare):
    comparison = compare({"name": "api", "api": {"input_per_m": 0.1, "output_per_m": 0.4, "attainment": 0.96}})
    (result,) = comparison.candidates
    assert result.bill.total == approx(REQUESTS_A_MONTH * (200 * 0.1 + 50 * 0.4) / 1e6)
    assert result.unit_cost.value == approx(0.8 / 0.96)
    assert any(sentence.startswith("Conditional") for sentence in qualifier_texts(comparison))


def test_a_hybrid_pays_both_pools_and_their_shares_add_up(compare):
    comparison = compare(
        candidate("gpu", rent={"hourly": 2}, pool_only=True),
        candidate("cpu", "cpu", rent={"hourly": 0.1}, pool_only=True),
        {"name": "both", "hybrid": {"short": "cpu", "long": "gpu", "split_input_tokens": 200}},
        traffic={"input_tokens": {"p50": 200, "p95": 400}},
    )
    (result,) = comparison.candidates
    short, long = result.pools
    assert result.bill.total == approx(730 * (0.1 * short.usage.replicas + 2 * long.usage.replicas))
    assert (result.traffic_share(short), result.traffic_share(long)) == approx((0.5, 0.5), abs=0.03)
    assert result.cost_share(short) + result.cost_share(long) == approx(1)


def test_a_job_rents_only_the_hours_that_it_runs(folder):
    job = scenario(folder, candidate("gpu", rent={"hourly": 2}), traffic={"rate_rps": None}, job=JOB)
    (result,) = Planner().compare(job).candidates
    hours = 1e6 / result.pools[0].usage.saturation_rps / 3600
    assert result.replicas == math.ceil(hours / 4)
    assert result.bill.total == approx(2 * hours * 3, rel=0.02)


def test_the_steps_lead_from_cost_at_peak_exactly_to_the_real_cost(compare):
    rented = candidate("gpu", rent={"hourly": 2}, operations_per_month=500, fleet={"spare": 1})
    comparison = compare(rented)
    result, steps = comparison.named("gpu"), comparison.waterfalls["gpu"]
    assert steps["peak"] == approx(2 / (result.peak.point.output_tokens_per_s * 3600) * 1e6)
    assert (steps["bursts"], steps["quiet_hours"]) == approx((0, 0), abs=1e-9)
    assert steps["overheads"] == approx(500 / result.useful_output_tokens * 1e6)
    assert math.fsum(steps.values()) == approx(result.unit_cost.value, rel=1e-12)


def test_bursts_change_their_own_step_and_not_the_slos(compare):
    def steps(cv):
        traffic = {"rate_rps": 10, "burstiness": {"cv": cv}}
        return compare(candidate("cpu", "cpu", rent={"hourly": 1}), traffic=traffic).waterfalls["cpu"]

    steady, bursty = steps(1), steps(5)
    assert bursty["bursts"] > 0.2 * bursty["peak"]
    assert bursty["slo"] == approx(steady["slo"], abs=0.1 * steady["peak"])


def test_lenovos_break_even_hours_come_out_of_a_comparison(compare):
    own = {"price": 250_141.80, "replicas_per_server": 8, "support_per_year": 0.12, "rack_per_month": 2.08 * 730}
    comparison = compare(
        candidate("owned", own=own, power={"idle_w": 7250, "loaded_w": 7250}),
        candidate("azure", rent={"hourly": 98.32 / 8}),
        candidate("other-hardware", "cpu", rent={"hourly": 1}),
        site={"electricity_per_kwh": 0.12},
    )
    assert [(each.against, round(each.hours)) for each in comparison.paybacks["owned"]] == [("azure", 2721)]


def test_at_the_measured_lengths_utilisation_is_a_share_of_the_measured_peak(compare):
    comparison = compare(candidate("gpu", rent={"hourly": 2}, fleet={"replicas": 2}), method="stated")
    (result,) = comparison.candidates
    assert result.utilisation == approx(20 * OUTPUT_TOKENS / (2 * result.peak.point.output_tokens_per_s), rel=0.03)
    assert comparison.waterfalls["gpu"]["lengths"] == approx(0, abs=0.03 * result.peak.per_m_tokens)


def test_a_max_batch_below_the_measured_one_caps_the_replica_and_leaves_its_fit_alone(compare):
    capped = candidate("gpu", rent={"hourly": 2}, max_batch=8, fleet={"replicas": 1})
    (result,) = compare(capped, method="stated").candidates
    at_8 = result.pools[0].curve.points[1]
    assert (at_8.concurrency, result.has_poor_fit) == (8, False)
    assert result.pools[0].usage.flat_out_rps == approx(at_8.achieved_rps, rel=0.05)
