"""Columns and times as gateways, log stores and dashboards write them."""

from datetime import datetime, timedelta

import pytest
from pytest import approx

from tco.errors import InputError
from tco.traffic.readers.reading import is_traffic_log, read_traffic_log


def log(tmp_path, header, row):
    """A row a second, for five minutes."""
    start = datetime(2026, 3, 2, 10)
    rows = (row.format(at=start + timedelta(seconds=s), noon=45_000 + s, late=20_010_101 + s) for s in range(300))
    path = tmp_path / "log.csv"
    path.write_text("\n".join([header, *rows]))
    return path


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Timestamp,Request tokens,Response tokens", "{noon},100,10"),
        ("Timestamp,Request tokens,Response tokens", "{late},100,10"),
        ("logged_at,n_in,n_out", "{at},100,10"),
        ("request_ts,prompt_tokens,completion_tokens,backend,tokens_per_second", "{at},100,10,vllm,33"),
        ("completed_at,created_at,prompt_tokens,completion_tokens", "2026-03-03,{at},100,10"),
        ("@timestamp,input_tokens,output_tokens", '"{at:%b %d, %Y @ %H:%M:%S}.000",100,10'),
    ],
)
def test_a_request_a_second_is_read_as_that(tmp_path, header, row):
    path = log(tmp_path, header, row)
    trace = read_traffic_log(path)
    assert is_traffic_log(path)
    assert (trace.span_s, trace.input_tokens.mean(), trace.output_tokens.mean()) == (approx(300), 100, 10)


def test_a_trace_whose_time_has_an_unknown_name_is_told_so(tmp_path):
    path = log(tmp_path, "Zeit,prompt_tokens,completion_tokens", "{at},100,10")
    assert is_traffic_log(path)
    with pytest.raises(InputError, match="no column of times"):
        read_traffic_log(path)


def test_the_count_of_a_latency_histogram_is_a_request_rate_and_its_mean_is_not(tmp_path):
    count = "sum(rate(vllm:e2e_request_latency_seconds_count[5m]))"
    assert read_traffic_log(log(tmp_path, f"Time,{count}", "{at},5")).rate_rps.mean() == 5
    with pytest.raises(InputError, match="neither lengths nor a request rate"):
        read_traffic_log(log(tmp_path, f"Time,{count.replace('_count', '_sum')} / {count}", "{at},5"))
