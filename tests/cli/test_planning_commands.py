"""compare, simulate, inspect, init and examples, as a user runs them."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import tomli_w
from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tests.comparison.made_up import candidate, scenario_keys, table, write_tables

GPU = candidate("gpu", rent={"hourly": 2})
CPU = candidate("cpu", "cpu", rent={"hourly": 1})
CONTRACT = {
    *("name", "status", "reason", "replicas", "spare_replicas", "replica_hours", "simulated_requests", "utilisation"),
    *("attainment", "busy_hour_attainment", "requests", "useful_input_tokens", "useful_output_tokens", "energy_kwh"),
    *("ttft_ms", "tpot_ms", "e2e_ms", "monthly_cost", "cost_per_m_useful_tokens", "cost_per_1k_useful_requests"),
    *("cost_per_m_tokens_at_peak", "warnings"),
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tables(tmp_path))


def tco(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments), env={"COLUMNS": "80"}, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def document(*arguments):
    return json.loads(tco(*arguments, "--json").stdout, parse_constant=pytest.fail)


def written(*candidates, **tables):
    Path("plan.toml").write_text(tomli_w.dumps(scenario_keys(*candidates, **tables)))
    return "plan.toml"


def test_every_status_has_every_key_of_the_contract():
    plan = written(
        GPU | {"quality": 1},
        CPU | {"quality": 1},
        candidate("unpriced", quality=1),
        GPU | {"name": "unscored"},
        slo={"tpot_ms": 50},
        quality={"minimum": 0.5},
    )
    result = document("compare", plan)
    assert (result["schema"], result["recommended"], result["too_close_to_call"]) == (1, "gpu", False)
    assert [each["status"] for each in result["candidates"]] == ["ok", "fails_slo", "unpriced", "fails_quality"]
    for each in result["candidates"]:
        counts = each["requests"]
        assert each.keys() >= CONTRACT
        assert counts["offered"] == sum(counts[key] for key in ("useful", "late", "rejected", "timed_out", "lost"))
        assert (each["cost_per_m_useful_tokens"] is None) == (each["status"] != "ok")
    costs = result["candidates"][0]["monthly_cost"]
    assert costs.pop("total") == approx(sum(costs.values()))


def test_the_same_seed_gives_the_same_json_and_another_seed_does_not():
    plan = written(GPU)
    first, again, other = (document("compare", plan, "--seed", seed) for seed in "112")
    assert first == again
    assert first["candidates"][0]["ttft_ms"] != other["candidates"][0]["ttft_ms"]


def test_flags_override_the_scenario():
    plan = written(candidate("gpu", own={"price": 1e5, "replicas_per_server": 8}), slo={"tpot_ms": 1})
    result = document("compare", plan, "--price", "gpu=3", "--requests-per-day", "2400", "--tpot-ms", "90")
    (gpu,) = result["candidates"]
    assert (gpu["replicas"], gpu["monthly_cost"]["total"], gpu["requests"]["offered"]) == (1, approx(3 * 730), 73_000)


def test_without_a_volume_the_winners_at_two_others_are_named():
    result = document("compare", written(GPU, CPU, traffic={"rate_rps": None, "duration_s": 120}))
    assert result["recommended"] == "gpu"
    assert result["other_volumes"] == [
        {"requests_per_day": 1e4, "winners": ["cpu"]},
        {"requests_per_day": 1e8, "winners": ["gpu"]},
    ]


def test_check_exits_1_only_when_no_candidate_passes():
    plan = written(GPU)
    tco("compare", plan, "--check")
    tco("compare", plan, "--tpot-ms", "5")
    assert "No candidate passes" in tco("compare", plan, "--tpot-ms", "5", "--check", status=1).stdout


def test_simulate_runs_the_stated_fleet_even_when_it_is_too_small():
    (gpu,) = document("simulate", written(GPU | {"fleet": {"replicas": 1}}))["candidates"]
    assert (gpu["replicas"], gpu["status"], gpu["unstable"]) == (1, "fails_slo", True)
    assert gpu["simulated_requests"] == approx(2 * 20 * 600, rel=0.05)
    assert "fleet = { replicas = N }" in tco("simulate", written(GPU), status=2).stderr


def test_the_report_fits_80_columns_and_a_name_stays_text():
    name = "[bold]x\x1b[31m"
    plan = written(GPU | {"name": name, "caveats": "Measured warm."}, CPU | {"name": "a-long-name-" * 6})
    report = tco("compare", plan).stdout + tco("compare", plan, "--details").stdout
    assert max(map(len, report.splitlines())) <= 80
    assert "\x1b" not in report
    assert "…" not in report
    for expected in (r"[bold]x\x1b[31m is the cheapest", "Measured warm.", "0 spares", "[closed_loop_only]"):
        assert expected in " ".join(report.split())


def test_a_poor_fit_is_shown_as_one_in_every_output():
    rows = [(1, 40, 900, 5), (4, 900, 20, 90), (16, 60, 3000, 3), (64, 4000, 10, 200)]
    header = "concurrency,output_tokens_per_s,ttft_mean_ms,tpot_mean_ms,input_tokens,output_tokens\n"
    Path("odd.csv").write_text(header + "".join(f"{','.join(map(str, row))},200,50\n" for row in rows))
    plan = written(candidate("odd", "odd", rent={"hourly": 1}), slo={"e2e_ms": 1e6})
    assert "poorly" in tco("compare", plan).stdout
    assert document("compare", plan)["candidates"][0]["pools"][0]["fit"]["poor"]
    assert "Fit: poor" in tco("inspect", "odd.csv").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], r"missing\.csv"),
        (["gpu.csv", "--price", "gpu=-1"], r"--price gpu=-1.*hourly"),
        (["gpu.csv", "--price", "gpu=nan"], r"--price gpu=nan"),
        (["gpu.csv", "--price", "gpu=cheap"], r"'cheap' is not a number"),
        (["gpu.csv", "--price", "tpu=1"], r"one of: gpu"),
        (["gpu.csv", "--requests-per-day", "0"], r"--requests-per-day"),
        (["gpu.csv", "--attainment", "95"], r"--attainment"),
        (["gpu.csv", "--profile", "busy"], r"--profile.*office"),
        (["gpu.csv", "plan.toml"], r"plan\.toml: a scenario names its own"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, message):
    result = tco("compare", *arguments, "--json", status=2)
    assert result.stdout == ""
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr)


def test_inspect_gives_a_capacity_that_falls_with_the_slo():
    (loose,), (tight,) = (document("inspect", "gpu.csv", "--tpot-ms", limit)["curves"] for limit in ("100", "28"))
    assert [point["concurrency"] for point in loose["points"]] == [1, 8, 16, 32]
    assert loose["capacity_rps"]["low"] <= loose["capacity_rps"]["value"] <= loose["capacity_rps"]["high"]
    assert 0 < tight["capacity_rps"]["value"] < loose["capacity_rps"]["value"] < 19
    assert document("inspect", "gpu.csv", "--no-fit")["curves"][0]["capacity_rps"] is None


def test_inspect_prints_a_trace_as_a_table_to_paste():
    Path("log.csv").write_text("arrival_s,input_tokens,output_tokens\n" + "".join(f"{at},300,40\n" for at in range(60)))
    traffic = tomllib.loads(tco("inspect", "log.csv").stdout)["traffic"]
    assert (traffic["requests_per_day"], traffic["input_tokens"], traffic["output_tokens"]) == (86_400, 300, 40)


def test_inspect_shows_the_scores_in_an_evaluation():
    Path("eval.json").write_text(
        json.dumps({"results": {"gsm8k": {"acc,none": 0.7625}}, "versions": {"gsm8k": 3}, "config": {}})
    )
    assert "0.7625" in tco("inspect", "eval.json").stdout


def test_a_sidecar_is_among_the_hashed_inputs():
    Path("tco.toml").write_text("hourly_cost = 2")
    result = document("compare", written(candidate("gpu")))
    assert [file["path"] for file in result["inputs"]] == ["plan.toml", "gpu.csv", "tco.toml"]
    assert result["candidates"][0]["monthly_cost"]["total"] == approx(2 * 2 * 730)


def test_init_writes_a_scenario_that_gives_what_its_files_give():
    Path("runs").mkdir()
    Path("plans").mkdir()
    Path("runs/both.csv").write_text(table("gpu", 20, 0.5, 32) + table("cpu", 60, 2, 8).partition("\n")[2])
    flags = ("--price", "gpu=2", "--requests-per-day", "5000")
    tco("init", "runs", *flags, "-o", "plans/new.toml")
    assert document("compare", "plans/new.toml")["candidates"] == document("compare", "runs", *flags)["candidates"]


def test_init_replaces_a_file_only_when_forced_and_an_input_never():
    tco("init", "gpu.csv")
    assert "--force" in tco("init", "cpu.csv", status=2).stderr
    tco("init", "cpu.csv", "--force")
    assert tomllib.loads(Path("scenario.toml").read_text())["candidate"][0]["name"] == "cpu"
    assert "is an input" in tco("init", "cpu.csv", "-o", "cpu.csv", "--force", status=2).stderr


def test_copied_examples_can_be_read_and_an_edited_one_is_kept():
    scenarios = [each["path"] for each in document("examples", "copy")["scenarios"]]
    assert str(Path("copy/scenarios/busy-chat.toml")) in scenarios
    for path in scenarios:
        assert document("inspect", path, "--no-fit")["curves"]
    Path(scenarios[0]).write_text("# mine")
    tco("examples", "copy", status=2)
    assert Path(scenarios[0]).read_text() == "# mine"
