"""The observation table: reading it, and its windows as measurements."""

import json

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from tco.cli.program import app
from tco.curves.observations import observations_csv, read_observations
from tco.curves.reading import read_curves
from tco.errors import InputError
from tests.analyses.reconcile.months import month

HEADER = "time,duration_s,requests,input_tokens,output_tokens,replicas\n"
BENCHMARK = "model,concurrency,input_tokens,output_tokens,output_tokens_per_s,tpot_mean_ms\n{},1,200,50,48,20\n"


def test_a_table_reads_back_as_it_was_written(tmp_path):
    histograms = {"ttft": [((100.0, 0.25), (250.0, 1.0)), ()]}
    written = month(hours=2, rate_rps=[3, 0], replicas=[2.5, 0], cached=0.4, histograms=histograms, model="=a,b")
    (tmp_path / "a.csv").write_text(observations_csv(written))
    read = read_observations(tmp_path / "a.csv")
    assert (read.start_s == written.start_s).all() and list(read.requests) == [10_800, 0]
    assert (read.replica_hours, read.mean_cached_share, read.model, read.histograms) == (2.5, 0.4, "=a,b", histograms)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "2026-01-05 00:00,600,9,200,50,1\n2026-01-05 00:05,600,9,200,50,1",
            "row 3: begins inside the window of row 2",
        ),
        ("2026-01-05 00:00,600,9,200,50,0", "row 2: has requests, but no replicas"),
        ("2026-01-05 00:00,600,9,,50,1", "row 2: has requests, but no input_tokens"),
        ("2026-01-05 00:00,600,-9,200,50,1", r"row 2: requests \(-9\) is not between"),
        ("2026-01-05 00:00,600,0,,,1", "no window has a request"),
    ],
)
def test_windows_that_cannot_be_true_are_refused(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"{HEADER}{rows}\n")
    with pytest.raises(InputError, match=message):
        read_observations(tmp_path / "a.csv")


@pytest.fixture
def production(tmp_path):
    tpot_ms = np.resize([22.0, 30.0], 48)
    tpot_ms[1] = 900
    latencies = {"tpot_mean_ms": tpot_ms, "tpot_p95_ms": np.full(48, 49.0)}
    observed = month(
        hours=48, rate_rps=[8, 40], replicas=4, latencies_ms=latencies, rough_percentiles=True, model="x-8b"
    )
    (tmp_path / "actual.csv").write_text(observations_csv(observed))
    return tmp_path / "actual.csv"


def test_windows_become_points_for_one_replica_without_incidents_or_rough_percentiles(production):
    (curve,) = read_curves([production]).curves
    assert [(each.load_pattern, each.request_rate, each.tpot_mean_ms) for each in curve.points] == [
        ("open", 2, 22),
        ("open", 10, 30),
    ]
    assert curve.points[1].output_tokens_per_s == approx(500) and curve.points[1].tpot_p95_ms is None
    assert [finding.code for finding in curve.notices] == ["observed_load"]


@pytest.mark.parametrize(("model", "points"), [("org/X-8B-Instruct", [3]), ("y-70b", [1, 2])])
def test_they_join_a_benchmark_of_the_same_model_only(production, tmp_path, model, points):
    (tmp_path / "bench.csv").write_text(BENCHMARK.format(model))
    assert [len(curve.points) for curve in read_curves([tmp_path / "bench.csv", production]).curves] == points


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("# TYPE vllm:num_requests_running gauge\nvllm:num_requests_running 0\n", "tco observe"),
        ("EffectiveCost,BillingCurrency,ChargePeriodStart\n1,USD,2026-01-05\n", "tco reconcile"),
    ],
)
def test_a_metrics_page_or_a_bill_is_pointed_to_its_command(tmp_path, text, command):
    (tmp_path / "file.txt").write_text(text)
    with pytest.raises(InputError, match=command):
        read_curves([tmp_path / "file.txt"])


def test_the_range_of_a_lightly_loaded_fleet_holds_the_capacity_that_it_never_showed(tmp_path):
    """A step takes 20 ms and 0.5 ms a request. With 32 slots, which 4 requests/s never fill, it serves about 16."""
    latencies = {"tpot_mean_ms": np.resize([20.9, 21.5, 22.6], 48), "ttft_mean_ms": np.resize([42, 43, 45.0], 48)}
    observed = month(hours=48, rate_rps=[1, 2, 4], replicas=1, latencies_ms=latencies)
    (tmp_path / "actual.csv").write_text(observations_csv(observed))
    (tmp_path / "plan.toml").write_text('[[candidate]]\nname = "gpu"\nmeasurements = ["actual.csv"]')
    (curve,) = json.loads(CliRunner().invoke(app, ["inspect", str(tmp_path / "plan.toml"), "--json"]).stdout)["curves"]
    assert curve["capacity_rps"]["low"] < 16 < curve["capacity_rps"]["high"]
