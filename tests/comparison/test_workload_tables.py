"""`[[workload]]` in a scenario."""

import pytest

import tco
from tco.scenario.toml_file import scenario_from_dict
from tests.comparison.made_up import TRAFFIC, candidate, write_tables

SLO = {"ttft_ms": 1000, "tpot_ms": 50}
CHAT = {"name": "chat", "traffic": TRAFFIC, "slo": SLO}
SEARCH = {"name": "search", "traffic": TRAFFIC | {"rate_rps": 5}}
NIGHTLY = {"name": "nightly", "job": {"requests": 1000, "deadline_hours": 2}}
GPU = candidate("gpu", rent={"hourly": 1})


@pytest.fixture
def scenario(tmp_path):
    write_tables(tmp_path)
    return lambda **keys: scenario_from_dict(
        {"candidate": [GPU], "replications": 1, **keys}, origin="plan.toml", folder=tmp_path
    )


def test_one_workload_gives_exactly_the_result_of_the_top_level_form(scenario):
    listed, plain = (tco.compare(scenario(**keys)) for keys in ({"workload": [CHAT]}, {"traffic": TRAFFIC, "slo": SLO}))
    assert listed["candidates"][0].pop("workloads")[0]["name"] == "chat"
    del plain["candidates"][0]["workloads"]
    assert listed["candidates"] == plain["candidates"]
    assert listed["verdict"] == plain["verdict"]


def test_a_key_goes_to_the_only_workload_or_to_the_one_that_it_names(scenario):
    one = scenario(workload=[CHAT]).with_values({"traffic.requests_per_day": 5000})
    assert (one.workloads[0].traffic.requests_per_day, one.workloads[0].traffic.rate_rps) == (5000, None)
    two = scenario(workload=[CHAT, SEARCH])
    assert two.with_values({"workload.search.slo.ttft_ms": 300}).workloads[1].slo.tpot_ms == 100
    with pytest.raises(tco.InputError, match=r"Name one, as in workload\.chat\.slo\.ttft_ms"):
        two.with_values({"slo.ttft_ms": 300})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"workload": [CHAT, CHAT]}, "two workloads are named 'chat'"),
        ({"workload": [CHAT], "slo": SLO}, r"\[slo\] and \[\[workload\]\] contradict"),
        ({"workload": [CHAT, {"name": "idle"}]}, "workload 'idle' has no volume"),
        ({"workload": [CHAT, NIGHTLY | {"slo": SLO}]}, r"workload 'nightly'.*\[job\] and \[slo\] contradict"),
        ({"workload": [CHAT, SEARCH | {"priority": "low"}]}, "workload 'search': priority"),
        ({"workload": [CHAT, SEARCH | {"traffic": TRAFFIC | {"duration_s": 900}}]}, "workload 'search'.*one period"),
        (
            {
                "workload": [
                    CHAT,
                    {"name": "b", "traffic": {"rate_rps": 1, "events": [{"at_s": 900, "duration_s": 9, "times": 2}]}},
                ]
            },
            "workload 'b': the event .* which 'chat' ends",
        ),
    ],
)
def test_workloads_that_are_unclear_are_refused_by_name(scenario, keys, message):
    with pytest.raises(tco.InputError, match=message):
        tco.compare(scenario(**keys))


def test_a_job_that_no_fleet_can_finish_is_named_in_the_verdict(scenario):
    rushed = NIGHTLY | {"job": {"requests": 50, "deadline_hours": 0.5 / 3600}}
    result = tco.compare(scenario(workload=[CHAT, rushed]))
    assert result["candidates"][0]["status"] == "fails_slo"
    assert "nightly" in result["verdict"]
