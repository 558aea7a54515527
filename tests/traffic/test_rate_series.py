"""A series' unit and meaning are known or asked for, and each question's mend works."""

import json
import re
import shlex
from datetime import datetime, timedelta

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from tco.cli.options import ScenarioFlags
from tco.cli.program import app
from tco.comparison.sources import Sources
from tco.comparison.study import resolve
from tco.errors import InputError
from tco.report.traffic_description import traffic_document
from tco.scenario.model import Scenario
from tco.scenario.traffic import TraceColumns, Traffic
from tco.traffic.describe import describe_traffic
from tco.traffic.logged import with_log
from tco.traffic.readers.options import LogOptions, TraceQuestionError
from tco.traffic.readers.reading import is_traffic_log, read_observed, read_traffic_log
from tests.files.saving import joined, save
from tests.traffic.test_logs import codes, minutes, prometheus

REQUESTS = "vllm:request_success_total"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


def query(text, factor=1, unit=""):
    return minutes('"' + text.replace('"', '""') + '"', *(f"{rate * factor:g}{unit}" for rate in (1, 2, 0.5)))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (minutes("req_per_min", 60, 120, 30), []),
        (minutes("Requests (per minute)", 60, 120, 30), []),
        (minutes("prod", "1 req/s", "2 req/s", "0.5 req/s"), []),
        (minutes("messages per hour,errors per hour", "3600,9", "7200,9", "1800,9"), ["series_unused"]),
        (minutes("Traffic (per minute)", 60, 120, 30), []),
        (minutes("reqs_sec", 1, 2, 0.5), []),
        ("chats_per_min,t_s\n60,0\n120,60\n30,120\n", []),
        (query(f"sum(rate({REQUESTS}[5m] offset 1w)) > 0"), []),
        (minutes(f"rate({REQUESTS}[1m]),rate(requests_failed_total[1m])", "1,9", "2,9", "0.5,9"), ["series_unused"]),
        (prometheus([10, 70, 190, 220], [3, 3, 3, 3], __name__=REQUESTS), ["series_added"]),
        (query(f'sum by (pod) (rate({REQUESTS}{{model="token-w"}}[$__rate_interval]))'), []),
        (query(f"sum(rate({REQUESTS}[5m])) * 60", 60), []),
        (query(f"60 * 60 * sum(irate({REQUESTS}[5m]))", 3600), []),
        (query(f"increase({REQUESTS}[1m30s])", 90), []),
        (query(f"sum(increase({REQUESTS}[5m])) / 5", 60), []),
        (query(f"increase({REQUESTS}[1h])", 3.6, " K"), []),
        (minutes("pod-a rps,pod-b rps,Total rps", "1,0,1", "1,1,2", "0,0.5,0.5"), ["series_unused"]),
        (minutes("rps,p95 latency,failures_per_s", "1,9,1", "2,9,1", "0.5,9,1"), ["series_unused"]),
        (minutes("length,error", "1 req/s,", "1 req/s,1 req/s", ",0.5 req/s"), ["series_added"]),
        (minutes("requests,tokens", "1 req/s,", "1 req/s,1 req/s", ",0.5 req/s"), ["series_added"]),
        (minutes("input,start", "1 req/s,", "1 req/s,1 req/s", ",0.5 req/s"), ["series_added"]),
        (query("sum(rate(chats_served_total[5m]))"), []),
        (minutes("http_requests_total", 1000, 1060, 1180, 1210), []),
        (minutes("t2,req_s,running,ttft_p95_ms", "a,1,9,90", "a,2,9,90", "a,0.5,9,90"), ["series_unused"]),
        (minutes("rps,input_tokens,output_tokens", "1,9,9", "2,9,9", "0.5,9,9"), ["series_unused"]),
        ("t_s,pod,rps\n0,a,1\n60,a,1\n60,b,1\n120,b,0.5\n", ["series_added"]),
        ("t_s,pod,rps\n0,a,1\n0,all,1\n60,a,1\n60,b,1\n60,all,2\n120,b,0.5\n120,all,0.5\n", ["series_unused"]),
        ("day_of_week_mon0,hour,rps\n6,23,1\n0,0,2\n0,1,0.5\n", []),
        (prometheus([10, 70, 190, 220], __name__="vllm:e2e_request_latency_seconds_count"), []),
        (prometheus([5, 65, 125, 125], [5, 5, 65, 95], __name__="tgi_request_count"), ["series_added"]),
        (
            "Timestamp,User Count,Type,Name,Requests/s,Failures/s,Total Request Count\n"
            + "".join(
                f"{1_772_665_200 + at},9,{name},{rate},0.1,{at}\n"
                for at, rate in [(0, 1), (1, 2), (1, 2), (2, 0.5)]
                for name in ("POST,/a", ",Aggregated")
            ),
            ["series_unused"],
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_rate_series_give_requests_a_second(path, content, expected):
    assert is_traffic_log(save(path, content))
    series = read_traffic_log(path)
    assert (series.rate_rps.tolist(), codes(series)) == (approx([1, 2, 0.5]), expected)


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        (minutes("requests", 60, 120, 30), "per_step"),
        (minutes("pod-a,pod-b", "1,", "1,1", ",0.5"), "per_s"),
        (prometheus([60, 60, "NaN"], [0, 60, 30]), "per_min"),
        (prometheus([10, 70, 190, 220]), "counter"),
        (query(f"sum(rate({REQUESTS}[5m])) * 60", 60, " req/s"), "per_min"),
        (query(f"sum(rate({REQUESTS}[5m])) * 1.2"), "per_s"),
        (query(f"avg(rate({REQUESTS}[5m]))"), "per_s"),
        (query(f"increase({REQUESTS}[$__interval])", 60), "per_step"),
        (query(f"rate({REQUESTS}[5m]) + rate(other_requests_total[5m])"), "per_s"),
        (query("requests_per_s * 60", 60), "per_min"),
        (query(REQUESTS, 86_400), "per_day"),
        (query("rps x 60", 60), "per_min"),
        (query("requests per 1 min", 60), "per_step"),
    ],
    ids=lambda value: value[:60],
)
def test_an_unclear_unit_is_asked_for_and_the_answer_settles_it(path, content, unit):
    assert is_traffic_log(save(path, content))
    with pytest.raises(TraceQuestionError, match=rf"log\.csv.*--trace-unit.*traffic\.trace_unit.*{unit}") as asked:
        read_traffic_log(path)
    assert (asked.value.key, unit in asked.value.choices) == ("traffic.trace_unit", True)
    assert read_traffic_log(path, LogOptions(unit)).rate_rps.tolist() == approx([1, 2, 0.5])


@pytest.mark.parametrize(
    "content",
    [
        minutes("all requests,errors", "1 req/s,0.1 req/s", "2 req/s,0 req/s", "0.5 req/s,0 req/s"),
        minutes("rps,error_rps", "1,0.1", "2,0.1", "0.5,0.1"),
        minutes("total_rps,chat_rps", "1,0.1", "2,0.1", "0.5,0.1"),
        minutes("fleet,a,b", *(f"{a + b} req/s,{a} req/s,{b} req/s" for a, b in [(1, 0), (1, 1), (0, 0.5)])),
        minutes(f"rate({REQUESTS}[1m]),rate({REQUESTS}{{code=500}}[1m])", "1,0.1", "2,0", "0.5,0"),
        minutes(f"rate({REQUESTS}[1m]),rate(http_requests_total[1m])", "1,1", "2,2", "0.5,0.5"),
    ],
)
def test_series_that_may_overlap_are_asked_about_and_the_flag_shown_settles_it(path, content):
    with pytest.raises(TraceQuestionError) as asked:
        read_traffic_log(save(path, content))
    flag = shlex.split(re.search(r"--trace-column .*?(?=, once)", str(asked.value))[0])
    shown = CliRunner().invoke(app, ["inspect", str(path), "--json", *flag])
    assert json.loads(shown.stdout)["traces"][0]["mean_rps"] == approx(3.5 / 3)


def test_a_traces_columns_can_be_named(path):
    save(path, "Zeit,rein,raus\n2026-03-04 10:00:00,100,10\n2026-03-04 10:00:01,100,10\n")
    flags = [f"--trace-column={pair}" for pair in ("time=Zeit", "input_tokens=rein", "output_tokens=raus")]
    (trace,) = json.loads(CliRunner().invoke(app, ["inspect", str(path), "--json", *flags]).stdout)["traces"]
    assert (trace["mean_rps"], trace["mean_input_tokens"], trace["mean_output_tokens"]) == (1, 100, 10)


def test_a_counter_that_restarts_loses_no_requests(path):
    series = read_traffic_log(save(path, minutes("requests_total", 600, 660, 720, 780, 60, 120, 180)))
    assert series.rate_rps.tolist() == approx([1] * 6)


def test_a_gap_in_a_series_is_bridged_and_reported(path):
    series = read_traffic_log(save(path, minutes("rps", 1, "", 3, 4)))
    assert (series.edges_s.tolist(), codes(series)) == ([0, 120, 180, 240], ["series_gaps"])


def test_a_stray_sample_does_not_set_the_rate_of_the_days_after_it(path):
    rows = [[1_772_000_000, 1], *([1_772_665_200 + 60 * at, 10] for at in range(30))]
    series = read_traffic_log(save(path, joined([["time", "rps"], *rows])))
    assert (set(series.rate_rps), codes(series)) == ({10}, ["stray_times"])


def month(path, header, row, growth=0.0):
    """Hourly, with quiet weekends and some noise. The rate ends at 10 a second on a weekday."""
    hours = np.arange(28 * 24)
    noise = np.random.default_rng(0).normal(1, 0.03, len(hours))
    rates = 10 * np.where(hours // 24 % 7 < 5, 1, 0.3) * (1 + growth) ** ((hours - hours[-1]) / 8766) * noise
    rows = ([datetime(2026, 3, 2) + timedelta(hours=hour), *row(rate)] for hour, rate in enumerate(rates.tolist()))
    return save(path, joined([header, *rows]))


OBSERVED = (
    ["time", "duration_s", "requests", "input_tokens", "output_tokens", "replicas", "cached_prompt_share"],
    lambda rate: [3600, round(rate * 3600), 1400, 210, 6, 0.25],
)
METRICS = (REQUESTS, "vllm:prompt_tokens_total", "vllm:generation_tokens_total", "vllm:prefix_cache_hits_total")
EXPORTED = (
    ["Time", *(f"sum(rate({metric}[5m]))" for metric in METRICS), "replicas"],
    lambda rate: [rate, rate * 1400, rate * 210, rate * 350, 6],
)


@pytest.mark.parametrize("form", [OBSERVED, EXPORTED], ids=["observation table", "grafana"])
def test_production_gives_the_lengths_the_cached_share_and_the_growth(path, form):
    assert is_traffic_log(month(path, *form, growth=2.0))
    traffic, _, findings = with_log(Traffic(trace=path, output_tokens=300), read_traffic_log(path))
    assert (traffic.input_tokens, traffic.output_tokens, traffic.cached_prompt_share) == (1400, 300, approx(0.25))
    assert [each.code for each in findings] == ["taken_from_log", "traffic_trend"]
    described = traffic_document(describe_traffic(path))
    assert described["finance"]["growth_per_year"] == approx(2.0, rel=0.1)
    assert described["traffic"]["requests_per_day"] == approx(8 * 86_400, rel=0.02)
    assert read_observed(path).replica_hours == 6 * 28 * 24


def test_a_scenario_answers_with_its_keys_and_another_log_forgets_them(path, tmp_path):
    api = {"name": "api", "api": {"input_per_m": 1.0, "output_per_m": 3.0}}
    traffic = {"trace": save(path, query(f"avg(rate({REQUESTS}[5m]))", 60)), "input_tokens": 100, "output_tokens": 10}
    scenario = Scenario(traffic=traffic, candidate=[api])
    with pytest.raises(InputError, match=r"traffic\.trace_unit"):
        resolve(scenario, Sources())
    answered = scenario.with_values({"traffic.trace_unit": "per_min"})
    assert resolve(answered, Sources()).workloads[0].demand.log.rate_rps.tolist() == approx([1, 2, 0.5])
    assert answered.with_values({"traffic.trace": str(tmp_path / "other.csv")}).traffic.trace_unit is None


def test_noise_and_weekends_are_no_trend(path):
    described = traffic_document(describe_traffic(month(path, *OBSERVED)))
    assert (described["trend"]["is_clear"], described["finance"]) == (False, {})


def test_an_export_with_its_own_legends_is_mapped(path):
    month(path, ["Time", "calls", "in", "out", "pods"], lambda rate: [60 * rate, 6000 * rate, 600 * rate, 3])
    columns = TraceColumns(requests="calls", input_token_rate="in", output_token_rate="out")
    with pytest.raises(TraceQuestionError, match="--trace-column replicas="):
        read_observed(path, LogOptions("per_min", columns))
    observed = read_observed(path, LogOptions("per_min", columns.model_copy(update={"replicas": ("pods",)})))
    assert (observed.input_tokens, observed.output_tokens) == (approx(100), approx(10))
    assert (observed.start_s[0], observed.requests[0]) == (1_772_409_600, approx(36_000, rel=0.05))


def test_daily_totals_keep_their_requests_and_take_the_profiles_peak(path):
    save(path, joined([["date", "requests_per_day"], *([f"2026-03-0{day}", 86_400 * day] for day in (2, 3, 4))]))
    _, log, findings = with_log(Traffic(trace=path, profile=(0,) * 12 + (1,) * 12), read_traffic_log(path))
    assert log.rate_rps.tolist() == approx([2 * day * (hour >= 12) for day in (2, 3, 4) for hour in range(24)])
    assert [each.code for each in findings] == ["coarse_series"]
    assert describe_traffic(path).table["profile"] == "chat"


def test_a_series_given_by_the_flag_sets_the_mean_lengths_unless_a_flag_does(path):
    traffic = {"input_tokens": {"mean": 700, "p95": 2000}, "output_tokens": 50, "cached_prompt_share": 0.9}
    scenario = Scenario(traffic=traffic, candidate=[{"name": "api", "api": {"input_per_m": 1, "output_per_m": 3}}])
    month(path, *OBSERVED)
    taken = resolve(ScenarioFlags(trace=path).applied_to(scenario), Sources()).scenario.traffic
    assert (taken.input_tokens.p95, taken.output_tokens, taken.cached_prompt_share) == approx((4000, 210, 0.25))
    assert ScenarioFlags(trace=path, output_tokens=70).applied_to(scenario).traffic.output_tokens == 70
