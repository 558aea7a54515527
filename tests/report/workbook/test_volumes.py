"""The drop-down's volumes, for each way of stating the traffic, and workbooks with little to show."""

import pytest

from tco.report.workbook import Contents, simulate_volumes, write_workbook
from tco.scenario.toml_file import scenario_from_dict
from tests.comparison.made_up import candidate, write_tables
from tests.report.awkward import PLANNER
from tests.report.workbook.agreement import assert_agrees
from tests.report.workbook.spreadsheets import Values

LENGTHS = {"input_tokens": 200, "output_tokens": 50}
SHORT = LENGTHS | {"requests_per_day": 200_000, "profile": "flat", "duration_s": 600}
RENTED = candidate("rented", rent={"hourly": 1})
SUNK = candidate("sunk", own={"sunk": True, "price": 9000}, operations_per_month=10)
API = {"name": "api", "api": {"input_per_m": 1, "output_per_m": 2}}


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"traffic": {"trace": "log.csv", "trace_scale": 2}, "candidate": [RENTED]}, "rented meets the targets"),
        ({"traffic": LENGTHS, "job": {"requests": 9000, "deadline_hours": 1}, "candidate": [RENTED]}, "rented meets"),
        ({"traffic": SHORT, "candidate": [API]}, "Conditional: an API's latency is assumed"),
        ({"traffic": SHORT, "candidate": [API | {"max_context": 100}]}, "No candidate meets the targets"),
        ({"traffic": SHORT, "candidate": [candidate("none")]}, "Nothing can be recommended without a price"),
        ({"traffic": SHORT, "slo": {"tpot_ms": 1}, "candidate": [RENTED]}, "No candidate meets the targets"),
        ({"traffic": SHORT, "candidate": [RENTED, candidate("free", own={"sunk": True})]}, "free is the cheapest"),
        ({"traffic": SHORT, "candidate": [RENTED, SUNK]}, "only what it adds on servers already owned. Provisional"),
    ],
    ids=["trace", "job", "only an API", "an API that fails", "no price", "no fleet", "no cost", "already owned"],
)
def test_twice_the_volume_is_twice_the_requests_and_the_verdict_is_in_words(tmp_path, keys, verdict):
    rows = (f"{second / 2},200,50" for second in range(1200))
    (write_tables(tmp_path) / "log.csv").write_text("\n".join(("arrival_s,input_tokens,output_tokens", *rows)))
    comparison = PLANNER.compare(scenario_from_dict(keys, origin="scenario", folder=tmp_path), "rough")

    plan, doubled = volumes = simulate_volumes(PLANNER, comparison, multiples=(1.0, 2.0))
    values = Values(write_workbook(Contents(volumes=volumes)))

    assert doubled.requests == pytest.approx(2 * plan.requests)
    assert doubled.comparison.candidates[0].served.offered == pytest.approx(2 * comparison.candidates[0].served.offered)
    assert verdict in values["verdict"]
    assert_agrees(values, comparison)


def test_another_volume_of_a_sampled_week_costs_what_a_run_at_that_volume_costs(tmp_path):
    owned = candidate("owned", own={"price": 9000}, power={"idle_w": 100, "loaded_w": 400})

    def compared(requests_per_day):
        traffic = LENGTHS | {"requests_per_day": requests_per_day}
        keys = {"traffic": traffic, "site": {"electricity_per_kwh": 0.3}, "candidate": [owned]}
        return PLANNER.compare(scenario_from_dict(keys, origin="scenario", folder=write_tables(tmp_path)))

    _, doubled = simulate_volumes(PLANNER, compared(500_000), multiples=(1.0, 2.0))

    expected = compared(1_000_000).candidates[0].unit_cost.value
    assert doubled.comparison.candidates[0].unit_cost.value == pytest.approx(expected, rel=1e-9)
