"""Sweeps over all of a scenario's workloads, or over one."""

import pytest
from pytest import approx

from tco.analyses.breakeven import break_even
from tco.analyses.sensitivity import sensitivity
from tco.analyses.years import plan_years
from tco.errors import InputError
from tco.scenario.toml_file import scenario_from_dict
from tests.comparison.made_up import TRAFFIC, candidate

GPU = candidate("gpu", rent={"hourly": 3.6})
API = {"name": "api", "api": {"input_per_m": 1, "output_per_m": 1}}
"""It costs as much as the replica at 4 requests a second."""
DAY = 86_400


@pytest.fixture(scope="module")
def shared_fleet(planner, folder):
    def compared(**tables):
        workloads = [{"name": name, "traffic": TRAFFIC | {"rate_rps": rate}} for name, rate in (("a", 1), ("b", 2))]
        keys = {"replications": 1, "workload": workloads, "candidate": [GPU, API], **tables}
        return planner.compare(scenario_from_dict(keys, origin="scenario", folder=folder), "rough")

    return compared


@pytest.mark.parametrize(("workload", "now_rps", "crossover_rps"), [(None, 3, 4), ("a", 1, 2)])
def test_the_volume_of_all_workloads_moves_or_that_of_one(planner, shared_fleet, workload, now_rps, crossover_rps):
    answer = break_even(planner, shared_fleet(), low=now_rps * DAY, high=2.5 * now_rps * DAY, workload=workload)
    (crossover,) = answer.crossovers
    assert (answer.now, crossover.at) == approx((now_rps * DAY, crossover_rps * DAY), rel=0.01)


@pytest.mark.parametrize(("over", "workload"), [("tpot_ms", None), ("requests_per_day", "c")])
def test_a_missing_or_unknown_workload_is_refused_with_the_names(planner, shared_fleet, over, workload):
    with pytest.raises(InputError, match=r"--workload.*a, b"):
        break_even(planner, shared_fleet(), over, workload=workload)


def test_sensitivity_moves_all_workloads_and_each(planner, shared_fleet):
    (tornado,) = sensitivity(planner, shared_fleet(ranges={"workload.a.traffic.rate_rps": [0.5, 2.5]})).tornadoes
    flips = {swing.key: swing.flip_above.value for swing in tornado.swings if swing.is_simulated}
    expected = {"traffic.requests_per_day": 4 * DAY, "workload.b.traffic.requests_per_day": 3 * DAY}
    assert flips == approx(expected | {"workload.a.traffic.rate_rps": 2}, rel=0.01)


def test_all_workloads_grow_through_a_plan(planner, shared_fleet):
    _, api = plan_years(planner, shared_fleet(finance={"growth_per_year": 1.0, "horizon_years": 13 / 12})).candidates
    assert (api.months[-1].requests_per_day, api.months[-1].cash) == approx((6 * DAY, 2 * api.months[0].cash))
