"""One change at a time, on each way to run a fleet and to pay for it."""

import numpy as np
import pytest
from pytest import approx

from tco.analyses.reconcile import reconcile
from tco.analyses.reconcile.cloud_bill import read_bill
from tco.analyses.reconcile.traffic import TrafficChange
from tests.analyses.reconcile.months import charge, month, write_bill
from tests.analyses.reconcile.test_variance import PLANNER, assert_lands_on
from tests.comparison.made_up import candidate, scenario, write_tables

AUTOSCALE = {"max": 30, "initial": 20, "target_in_flight": 4}
FLEETS = {
    "autoscaled": {"rent": {"hourly": 2}, "fleet": {"autoscale": AUTOSCALE}},
    "reserved": {"rent": {"hourly": 2, "reserved_hourly": 1.2}},
    "spot": {"rent": {"hourly": 1, "preemptions_per_hour": 0.02}, "fleet": {"spare": 1}},
    "owned": {"own": {"price": 30_000}, "power": {"idle_w": 100, "loaded_w": 700, "scope": "wall"}},
}
CHANGES = {"volume": {"rate_rps": 15}, "lengths": {"output_tokens": 100}, "efficiency": {}, "price": {}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("fleets"))


def planned(folder, kind, **traffic):
    fleet, site = candidate("gpu", "cpu", **FLEETS[kind]), {"electricity_per_kwh": 0.2}
    return PLANNER.compare(scenario(folder, fleet, traffic={"rate_rps": 10} | traffic, site=site), "quick")


@pytest.mark.parametrize(
    ("kind", "cause"), [(kind, cause) for kind in FLEETS for cause in CHANGES if (kind, cause) != ("owned", "price")]
)
def test_the_variance_lands_on_what_changed(folder, kind, cause):
    ran = planned(folder, kind, **CHANGES[cause]).named("gpu")
    replicas = ran.usage.pools[0].replica_hours / 730 + 2 * (cause == "efficiency")
    charges = [charge(day, 1.3 * ran.bill.total * 24 / 730) for day in range(30)]
    bill = read_bill(write_bill(folder / "bill.csv", charges)) if cause == "price" else None
    found = reconcile(
        PLANNER, planned(folder, kind), month(replicas=replicas, **{"rate_rps": 10} | CHANGES[cause]), bill
    )
    assert_lands_on(cause, found)
    assert sum(found.variance.values()) == approx(found.difference, abs=1e-6)


def test_an_autoscalers_ceiling_is_raised_only_when_it_would_fail(folder):
    plan = planned(folder, "autoscaled")
    for rate_rps, most in ((15, 30), (80, 240)):
        found = reconcile(PLANNER, plan, month(rate_rps=rate_rps, replicas=rate_rps))
        assert found.needed.status == "ok" and found.updated.named("gpu").fleet.autoscale.max == most


def test_a_commitment_neither_grows_nor_shrinks_in_hindsight(folder):
    plan = planned(folder, "reserved")
    base, needed = plan.named("gpu").replicas, planned(folder, "reserved", rate_rps=17).named("gpu").replicas
    charges = [charge(day, 24 * (1.2 * base + 2 * (needed - base))) for day in range(30)]
    bill = read_bill(write_bill(folder / "bill.csv", charges))
    grown = reconcile(PLANNER, plan, month(rate_rps=17, replicas=needed), bill)
    assert_lands_on("volume", grown)
    assert grown.updated.named("gpu").rent.reserved_replicas == base
    assert reconcile(PLANNER, plan, month(rate_rps=4, replicas=3)).difference == approx(0)


@pytest.mark.parametrize("spike", [1, 2.5])
def test_the_bursts_that_were_planned_are_no_change_of_volume(folder, spike):
    """Over an hour, these swings vary by 10%, so the month's highest hour is a third above the mean."""
    traffic = {"rate_rps": 10, "burstiness": {"cv": 1, "sigma": 0.25, "tau_s": 345}}
    plan = PLANNER.compare(scenario(folder, candidate("gpu", fleet={"replicas": 2}), traffic=traffic), "stated")
    swings = np.random.default_rng(0).lognormal(0, 0.1, 720)
    swings[300] = spike
    steps = TrafficChange(plan, month(rate_rps=10 * swings / swings.mean()), 0.0, has_prompts=True).steps
    assert [max(step.after["profile"]) > 1.8 for step in steps] == [True] * (spike > 1)
