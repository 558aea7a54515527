"""In a made-up month in which one thing changed, the difference lands on that thing."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from pytest import approx
from typer.testing import CliRunner

import tco
from tco.analyses.reconcile import reconcile
from tco.analyses.reconcile.attainment import observed_attainment
from tco.analyses.reconcile.cloud_bill import read_bill
from tco.cli.program import app
from tco.comparison.planner import Planner
from tco.curves.observations import observations_csv
from tco.report.workbook.reconciliation import reconciliation_workbook
from tco.scenario.targets import Tier
from tco.scenario.toml_file import scenario_from_dict
from tco.traffic.presets import weekly_profile
from tests.analyses.reconcile.months import charge, month, write_bill
from tests.comparison.made_up import candidate, scenario, scenario_keys, write_tables
from tests.report.workbook.spreadsheets import Values, recalculated

GPU = candidate("gpu", rent={"hourly": 2.0}, operations_per_month=100)
TRAFFIC = {"rate_rps": 100}
PLANNER = Planner()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("reconcile"))


def needed(folder, **traffic):
    return PLANNER.fleets([scenario(folder, GPU, traffic=TRAFFIC | traffic)])[0]["gpu"].replicas


def reconciled(folder, observed, bill=None, fleet=GPU, traffic=()):
    comparison = PLANNER.compare(scenario(folder, fleet, traffic=TRAFFIC | dict(traffic)), "quick")
    found = reconcile(PLANNER, comparison, observed, bill and read_bill(write_bill(folder / "bill.csv", bill)))
    assert sum(found.variance.values()) == approx(found.difference, abs=1e-6)
    return found


def assert_lands_on(cause, found):
    assert abs(found.difference) > 0.05 * found.planned.monthly_cost
    assert found.variance[cause] == approx(found.difference, rel=0.05)


def test_a_month_that_went_as_planned_has_no_variance_despite_its_noise(folder):
    noisy_rps = np.random.default_rng(0).poisson(100 * 3600, 720) / 3600
    found = reconciled(folder, month(rate_rps=noisy_rps, replicas=needed(folder), input_tokens=201))
    assert list(found.variance.values()) == approx([0] * 5, abs=1e-6)
    assert found.actual.monthly_cost == approx(needed(folder) * 2 * 730 + 100)


@pytest.mark.parametrize(
    ("cause", "traffic", "seen"),
    [
        ("volume", {"rate_rps": 170}, {"rate_rps": 170}),
        ("volume", {"rate_rps": 40}, {"rate_rps": 40}),
        ("lengths", {"output_tokens": 100}, {"output_tokens": 100}),
    ],
)
def test_other_traffic_on_the_fleet_that_it_needs(folder, cause, traffic, seen):
    found = reconciled(folder, month(replicas=needed(folder, **traffic), **seen))
    assert_lands_on(cause, found)
    assert found.needed.replicas == needed(folder, **traffic)


def test_a_cache_that_hits_less(folder):
    long = {"input_tokens": 8000}
    observed = month(replicas=needed(folder, **long, cached_prompt_share=0.1), **long, cached=0.1)
    assert_lands_on("cache", reconciled(folder, observed, traffic=long | {"cached_prompt_share": 0.9}))


def test_the_same_requests_in_a_higher_peak_count_as_volume(folder):
    office = {"profile": "office", "duration_s": None}
    observed = month(rate_rps=100 * weekly_profile("office"), replicas=needed(folder, **office))
    assert_lands_on("volume", reconciled(folder, observed))


def test_more_replicas_than_needed_count_only_beyond_the_slack_that_was_planned(folder):
    stated = GPU | {"fleet": {"replicas": 12}}
    found = reconciled(folder, month(replicas=[13, 14]), fleet=stated)
    assert_lands_on("efficiency", found)
    assert found.difference == approx(1.5 * 2 * 730) and found.needed.replicas == needed(folder) < 12
    assert found.updated.named("gpu").fleet.replicas is None


def test_a_dearer_bill_is_price_and_the_plans_operations_are_added_to_it(folder):
    replicas = needed(folder)
    found = reconciled(folder, month(replicas=replicas), [charge(day, replicas * 2.5 * 24) for day in range(30)])
    assert_lands_on("price", found)
    assert found.actual.monthly_cost == approx(replicas * 2.5 * 730 + 100)
    assert found.updated.named("gpu").rent.hourly == 2.5
    assert found.actual.cost_per_m_output_tokens == approx(found.actual.monthly_cost / (100 * 3600 * 730 * 50e-6))


@pytest.mark.parametrize(("tpot_ms", "holds"), [(25, True), (50, False), (np.nan, None)])
def test_the_fit_holds_while_it_predicts_the_observed_latency(folder, tpot_ms, holds):
    """The made-up server takes 20 ms a step, and 0.5 ms more for each of the ten or so in its batch."""
    observed = month(rate_rps=100, replicas=14, hours=24, latencies_ms={"tpot_mean_ms": np.full(24, tpot_ms)})
    found = reconciled(folder, observed)
    assert found.prediction.fit_holds is holds
    assert {finding.code for finding in found.findings} == {
        "short_observation",
        *["fit_does_not_hold"] * (holds is False),
    }


def test_shared_prefixes_are_held_to_the_hit_rate_that_the_plan_simulated(folder):
    traffic = {"rate_rps": 5, "prefixes": {"count": 2, "tokens": 100}}
    found = reconciled(folder, month(rate_rps=5, replicas=1, cached=0.5), traffic=traffic)
    assert found.planned.cached_prompt_share == approx(0.5, abs=0.01) and found.updated.traffic.prefixes


def test_a_bill_that_is_hardly_this_fleets_is_doubted(folder):
    found = reconciled(folder, month(replicas=needed(folder)), [charge(day, 9000) for day in range(30)])
    assert [finding.code for finding in found.findings] == ["bill_far_from_plan"]


def test_a_bill_moves_the_price_of_a_listed_instance_and_keeps_its_replicas(folder):
    listed = candidate("gpu", rent={"instance": "aws/p5.48xlarge", "replicas_per_instance": 8}, priced_on="2020-01-01")
    found = reconciled(folder, month(replicas=8), [charge(day, 40 * 24) for day in range(30)], fleet=listed)
    updated = found.updated.named("gpu")
    assert (updated.rent.hourly, updated.rent.replicas_per_instance, updated.priced_on) == (40, 8, None)


def test_an_api_or_a_hybrid_is_refused_only_as_the_one_that_ran(folder):
    api = {"name": "api", "api": {"input_per_m": 0.01, "output_per_m": 0.02}}
    hybrid = {"name": "both", "hybrid": {"short": "gpu", "long": "api", "split_input_tokens": 500}}
    comparison = PLANNER.compare(scenario(folder, GPU, api, hybrid, traffic=TRAFFIC), "quick")
    found = reconcile(PLANNER, comparison, month(replicas=needed(folder) + 2))
    assert_lands_on("efficiency", found)
    assert [each.code for each in found.findings] == ["candidate_assumed"] and len(found.updated.candidates) == 3
    for name in ("api", "both"):
        with pytest.raises(tco.InputError, match="hosted API or a hybrid"):
            reconcile(PLANNER, comparison, month(), candidate=name)


def test_several_workloads_are_refused(folder):
    workloads = [{"name": name, "traffic": scenario_keys(traffic={"rate_rps": 1})["traffic"]} for name in "ab"]
    plan = scenario_from_dict({"workload": workloads, "candidate": [GPU]}, origin="plan", folder=folder)
    with pytest.raises(tco.InputError, match="several workloads"):
        reconcile(PLANNER, PLANNER.compare(plan, "quick"), month())


def test_histograms_bound_the_share_that_was_useful():
    histograms = {"ttft": [((500, 0.9), (1000, 0.97))], "tpot": [((25, 0.5), (50, 0.99))]}
    observed = month(hours=1, histograms=histograms)
    assert observed_attainment(observed, Tier(ttft_ms=1000)) == approx((0.97, 0.97))
    assert observed_attainment(observed, Tier(ttft_ms=800, tpot_ms=50)) == approx((0.89, 0.97))
    assert observed_attainment(observed, Tier(ttft_ms=800, e2e_ms=9000)) is None
    percentiles = replace(observed, histograms={}, latencies_ms={"ttft_p95_ms": np.array([700.0])})
    assert observed_attainment(percentiles, Tier(ttft_ms=800)) == approx((0.95, 1))


def test_the_workbook_recalculates_to_the_same_variance(folder, tmp_path):
    found = reconciled(folder, month(rate_rps=170, replicas=15), [charge(day, 900) for day in range(30)])
    content = reconciliation_workbook(found)
    for values in (Values(content), recalculated({0: (content, {})}, tmp_path)[0]):
        rows = {str(row[0]).partition(":")[0]: row for row in values.rows("Variance")}
        assert [rows[cause.capitalize()][1] for cause in found.variance] == approx(list(found.variance.values()))
        assert rows["Actual"][1] == approx(found.actual.monthly_cost)
        assert rows["Per thousand requests"][2] == approx(found.actual.cost_per_1k_requests)


def test_the_command_writes_its_reports_and_a_scenario_that_sizes_to_the_fleet_it_names(folder, monkeypatch):
    monkeypatch.chdir(folder)
    keys = scenario_keys(GPU, candidate("cpu", "cpu", rent={"hourly": 9}), traffic=TRAFFIC, name="<b>Chat</b>")
    (folder / "plan.toml").write_text(tomli_w.dumps(keys))
    (folder / "actual.csv").write_text(observations_csv(month(rate_rps=170, replicas=15, output_tokens=60)))
    command = ["reconcile", "plan.toml", "--actual", "actual.csv"]
    result = CliRunner().invoke(app, [*command, "--out", "next.toml", "--html", "a.html", "--json"])
    document = json.loads(result.stdout)
    assert list(document["variance"]) == ["volume", "lengths", "cache", "efficiency", "price"]
    assert document["actual"]["monthly_cost"] - document["planned"]["monthly_cost"] == approx(
        sum(document["variance"].values())
    )
    assert document["warnings"][0]["code"] == "candidate_assumed"
    assert tco.reconcile("plan.toml", actual="actual.csv") == document

    assert tomllib.loads((folder / "next.toml").read_text())["traffic"]["output_tokens"] == 60
    assert PLANNER.fleets([tco.load_scenario("next.toml")])[0]["gpu"].replicas == document["needed"]["replicas"]
    page = (folder / "a.html").read_text(encoding="utf-8")
    assert "<svg" in page and "<b>Chat" not in page and "Efficiency" in page
    assert "over the planned" in " ".join(CliRunner().invoke(app, command).stdout.split())
    write_bill(folder / "bill.csv", [charge(0, 1)])
    slips = {("--out", "next.toml"): "a new file", ("--candidate", "tpu"): "'gpu', 'cpu'"}
    for flags, message in (slips | {("--actual", "bill.csv"): "with --bill"}).items():
        refused = CliRunner().invoke(app, [*command, *flags])
        assert refused.exit_code == 2 and message in refused.stderr
