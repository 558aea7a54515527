"""A stored scenario's series and tables open as version 1 read them, wherever that reading was right."""

import openpyxl
import pytest
from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tco.comparison.sources import Sources
from tco.comparison.study import resolve
from tco.errors import InputError
from tco.scenario.model import Scenario
from tco.traffic.readers.reading import is_traffic_log
from tests.curves.readers.samples import codes, only_curve, save, vllm
from tests.curves.test_mapping import LOADS, OWN, as_csv, rows, two_sweeps
from tests.traffic.test_logs import minutes, prometheus
from tests.traffic.test_rate_series import REQUESTS, query


def log_of(path):
    api = {"name": "api", "api": {"input_per_m": 1.0, "output_per_m": 3.0}}
    scenario = Scenario(traffic={"trace": path, "input_tokens": 100, "output_tokens": 10}, candidate=[api])
    return resolve(scenario, Sources()).workloads[0].demand.log


def curve_of(path, **keys):
    candidate = {"name": "gpu", "measurements": [path], "rent": {"hourly": 2}} | keys
    return resolve(Scenario(candidate=[candidate]), Sources()).curves[0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (minutes("requests", 60, 120, 30), {"rate_unit_assumed"}),
        (minutes("request_rate", 1, 2, 0.5), {"rate_unit_assumed"}),
        (prometheus([1, 2, 0.5]), {"rate_unit_assumed"}),
        (query(f"rate({REQUESTS}[5m]) + rate(other_requests_total[5m])"), {"rate_unit_assumed"}),
        (minutes("pod-a,pod-b", "1,0", "1,1", "0,0.5"), {"rate_unit_assumed", "series_added"}),
        (minutes("requests,errors,p95 latency", "60,1,9", "120,0,9", "30,0,9"), {"rate_unit_assumed", "series_unused"}),
        (minutes("rps,error_rps", "1,0.1", "2,0.1", "0.5,0.1"), {"series_unused"}),
        (minutes("chat_rps,total_rps", "0.1,1", "0.1,2", "0.1,0.5"), {"series_unused"}),
    ],
    ids=lambda value: str(value)[:40] if isinstance(value, str) else "",
)
def test_a_stored_series_opens_with_its_assumption_shown_and_the_flag_asks(tmp_path, content, expected):
    path = save(tmp_path / "log.csv", content)
    log = log_of(path)
    assert (log.rate_rps.tolist(), codes(log)) == (approx([1, 2, 0.5]), expected)
    table = save(tmp_path / "t.csv", as_csv(rows(OWN)))
    asked = CliRunner().invoke(app, ["compare", str(table), "--trace", str(path)])
    assert (asked.exit_code, "with --trace-" in " ".join(asked.stderr.split())) == (2, True)


@pytest.mark.parametrize(
    "content",
    [
        prometheus([10, 70, 190, 220]),
        minutes("value", 10, 70, 190, 220, 5, 60, 90, 200, 230, 9),
        query(f"sum(rate({REQUESTS}[5m])) * 100"),
        query(f"sum(increase({REQUESTS}[$__interval]))"),
        query("requests_per_5m"),
        query("latency"),
        minutes("chat,search,cpu_util", "1,0,90", "1,1,80", "0,0.5,85"),
        minutes("chat requests,embeddings", "1,3", "2,7", "1,3"),
        minutes("all-minilm,llama", "1 req/s,3 req/s", "2 req/s,7 req/s", "1 req/s,3 req/s"),
    ],
    ids=lambda value: value[:40],
)
def test_nothing_is_assumed_where_the_file_speaks_against_it(tmp_path, content):
    with pytest.raises(InputError, match=r"traffic\.trace_(unit|columns)"):
        log_of(save(tmp_path / "log.csv", content))


def repeated(path, header, values):
    """One sweep twice, 3% apart."""
    both = [*rows(OWN), *rows(OWN, 1.03)]
    return save(path, as_csv([row | {header: value} for row, value in zip(both, values.split(","), strict=True)]))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("pass", "1,1,1,2,2,2"),
        ("sweep_id", "7,7,7,8,8,8"),
        ("remarks", ",,,again,again,again"),
        ("started", "3/14/26,3/14/26,3/14/26,3/15/26,3/15/26,3/15/26"),
        ("gpu_util", "97%,98%,99%,98%,98%,97%"),
        ("preemptions", "0,0,1,0,0,0"),
        ("phase", "low,low,high,low,low,high"),
        ("notes", "warmup ok,warmup 30s,short warmup,1 warmup,,"),
        ("warmup_done", "no,yes,yes,no,yes,yes"),
    ],
)
def test_a_repeats_number_a_note_or_a_result_splits_nothing(tmp_path, header, values):
    assert len(only_curve(repeated(tmp_path / "t.csv", header, values)).points) == 6


@pytest.mark.parametrize("keys", [{}, {"curve": "l4"}, {"name": "l4"}])
def test_a_candidate_that_names_a_split_table_gets_it_whole_only_if_its_parts_run_alike(tmp_path, keys):
    save(tmp_path / "tco.toml", 'name = "l4"')
    curve = curve_of(repeated(tmp_path / "t.csv", "host", "a,a,a,b,b,b"), **keys)
    assert (len(curve.points), codes(curve)) == (6, {"unknown_columns", "set_ups_joined"})
    with pytest.raises(InputError, match="Pick one with curve = \"NAME\", from 'l4-a', 'l4-b'"):
        curve_of(two_sweeps(tmp_path / "t.csv", "host", "a", "b"), **keys)
    assert len(curve_of(tmp_path / "t.csv", curve="l4-b").points) == 3


def test_set_ups_at_one_offered_rate_are_told_by_their_latency(tmp_path):
    lines = [f"{rate},500,100,{rate},{tpot_ms},{note}" for note, tpot_ms in (("a", 20), ("b", 10)) for rate in (1, 2)]
    path = save(
        tmp_path / "t.csv", "request_rate,input_tokens,output_tokens,requests_per_s,tpot_p50_ms,notes", *lines, ""
    )
    with pytest.raises(InputError, match="several curves"):
        curve_of(path)


def test_a_tools_runs_that_only_differ_in_a_label_stay_one_candidate(tmp_path):
    runs = [vllm(load, mean_ttft_ms=100 + at, node=node) for at, node in enumerate("ab") for load in LOADS]
    assert len(curve_of(save(tmp_path / "l4.json", *runs), curve="l4").points) == 6


@pytest.mark.parametrize(
    ("header", "cells"),
    [("total_tokens", "error"), ("session,think", "a,true"), ("hash_ids,block_size", "1,big"), ("mean_itl_ms", "22")],
)
def test_a_traces_other_columns_stop_nothing(tmp_path, header, cells):
    lines = (f"2026-03-04 10:00:0{at},100,10,{cells}" for at in range(3))
    path = save(tmp_path / "log.csv", f"timestamp,prompt_tokens,completion_tokens,{header}", *lines, "")
    assert is_traffic_log(path)
    assert log_of(path).input_tokens.tolist() == [100] * 3


def test_a_workbooks_other_sheets_stop_nothing(tmp_path):
    book = openpyxl.Workbook()
    for cells in (list(OWN), *(list(row.values()) for row in rows(OWN))):
        book.active.append(cells)
    book.create_sheet("Targets").append(["Target QPS", "p95 latency (ms)", "Throughput"])
    book["Targets"].append([5, 2000, 900])
    book.save(tmp_path / "l4.xlsx")
    curve = curve_of(tmp_path / "l4.xlsx", curve="l4")
    assert (len(curve.points), codes(curve)) == (3, {"tables_skipped"})


def test_runs_that_are_all_named_for_their_warm_up_are_read(tmp_path):
    for load in LOADS:
        save(tmp_path / f"l4_warmup10_c{load}.json", vllm(load))
    assert len(curve_of(tmp_path).points) == 3
