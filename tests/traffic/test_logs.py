import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tco.errors import InputError
from tco.traffic.describe import describe_traffic
from tco.traffic.readers.reading import is_traffic_log, read_placed_log, read_traffic_log
from tests.files.saving import WAYS, damaged, save

TRACE = "arrival_s,input_tokens,output_tokens\n0,1024,200\n1.5,374,44\n1200.25,12000,1500\n"
REQUESTS = [[0, 1.5, 1200.25], [1024, 374, 12000], [200, 44, 1500]]
SERIES = "Time,requests_per_s\n2026-03-04 23:00:00,1200.5\n2026-03-04 23:01:00,30\n2026-03-04 23:02:00,60\n"


def rows(template, times):
    return "".join(template.format(*row) + "\n" for row in zip(times, *REQUESTS[1:], strict=True))


def prometheus(*series, **metric):
    result = [
        {"metric": metric, "values": [[1_772_665_200 + 60 * at, str(value)] for at, value in enumerate(values)]}
        for values in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def minutes(header, *cells):
    return f"Time,{header}\n" + "".join(f"2026-03-04 23:0{at}:00,{cell}\n" for at, cell in enumerate(cells))


CLOCKS = ["23:59:59", "00:00:00.5", "00:19:59.25"]
DATES = ["2026-03-04", "2026-03-05", "2026-03-05"]
MOMENTS = [f"{day} {clock}" for day, clock in zip(DATES, CLOCKS, strict=True)]
MOONCAKE = rows('{{"timestamp": {}, "input_length": {}, "output_length": {}, "hash_ids": [0]}}', [0, 1500, 1_200_250])
LAYOUTS = {
    "azure": "TIMESTAMP,ContextTokens,GeneratedTokens\n" + rows("{},{},{}", MOMENTS),
    "azure 2024": "TIMESTAMP,ContextTokens,GeneratedTokens\n" + rows("{}+00:00,{},{}", MOMENTS),
    "mooncake": MOONCAKE,
    "bailian": rows('{{"chat_id": 1, "timestamp": {}, "input_length": {}, "output_length": {}}}', REQUESTS[0]),
    "burstgpt": "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
    + rows("{},,7,GPT-4,{},{},9,API log", REQUESTS[0]),
    "milliseconds": "Time (ms),Prompt tokens,Completion tokens\n" + rows("{},{},{}", [0, 1500, 1_200_250]),
    "date beside time": "date,time,tokens_in,tokens_out\n" + rows("{},{},{}", [m.replace(" ", ",") for m in MOMENTS]),
    "out of order": "arrival_s,input_tokens,output_tokens\n" + "\n".join(TRACE.splitlines()[:0:-1]),
    "openai": rows(
        '{{"created": {}, "prompt": "Hello", "usage": {{"prompt_tokens": {}, "completion_tokens": {}}}}}',
        [1_772_665_200 + at for at in REQUESTS[0]],
    ),
    "json list": json.dumps([{"t_s": t, "isl": i, "osl": o} for t, i, o in zip(*REQUESTS, strict=True)], indent=1),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log.csv"


def columns(trace):
    return [trace.arrival_s.tolist(), trace.input_tokens.tolist(), trace.output_tokens.tolist()]


def codes(log):
    return [notice.code for notice in log.notices]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_requests(path, layout):
    assert is_traffic_log(save(path, LAYOUTS[layout]))
    assert columns(read_traffic_log(path)) == REQUESTS


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_saving_gives_the_clean_result(path, way):
    assert columns(read_traffic_log(save(path, WAYS[way](TRACE)))) == REQUESTS
    series, start_in_week_s = read_placed_log(save(path, WAYS[way](SERIES)))
    assert (series.edges_s.tolist(), series.rate_rps.tolist()) == ([0, 60, 120, 180], [1200.5, 30, 60])
    assert start_in_week_s == (2 * 24 + 23) * 3600  # Wednesday at 23:00


def test_a_time_with_no_unit_is_read_as_seconds_and_says_so(path):
    trace = read_traffic_log(save(path, TRACE.replace("arrival_s", "timestamp")))
    assert (columns(trace), codes(trace)) == (REQUESTS, ["time_unit_assumed"])


def test_failed_requests_are_left_out_and_counted(path):
    trace = read_traffic_log(save(path, TRACE + "1300,50,0\n"))
    assert (columns(trace), codes(trace)) == (REQUESTS, ["empty_requests"])


def test_coarse_times_are_spread_within_their_tick_unless_they_are_arrivals(path):
    ticks = np.repeat(np.arange(50) * 3, 10)
    body = "".join(f"{tick},100,10\n" for tick in ticks)
    spread = read_traffic_log(save(path, "time_s,input_tokens,output_tokens\n" + body))
    assert len(set(spread.arrival_s)) == 500
    assert (spread.arrival_s // 3 * 3 == ticks).all()
    exact = read_traffic_log(save(path, "arrival_s,input_tokens,output_tokens\n" + body))
    assert (exact.arrival_s == ticks).all()
    assert codes(spread) == codes(exact) == ["coarse_times"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (minutes("req_per_min", 60, 120, 30), []),
        (minutes("Requests (per minute)", 60, 120, 30), []),
        (minutes("prod", "1 req/s", "2 req/s", "0.5 req/s"), []),
        (minutes('"sum(rate(vllm:request_success_total{model=""token-w""}[5m]))"', 1, 2, 0.5), []),
        (minutes("sum(rate(http_requests_total[5m])) * 60", 60, 120, 30), []),
        (minutes("increase(http_requests_total[2m])", 120, 240, 60), []),
        (minutes("pod-a rps,pod-b rps,Total rps", "1,0,1", "1,1,2", "0,0.5,0.5"), []),
        (minutes("rps,p95 latency", "1,9", "2,9", "0.5,9"), []),
        (minutes("requests", 60, 120, 30), ["rate_unit_assumed"]),
        (minutes("http_requests_total", 1000, 1060, 1180, 1210), ["rate_unit_assumed"]),
        (minutes("pod-a,pod-b", "1,", "1,1", ",0.5"), ["rate_unit_assumed"] * 2 + ["series_added"]),
        ("t_s,pod,rps\n0,a,1\n60,a,1\n60,b,1\n120,b,0.5\n", ["series_added"]),
        ("day_of_week_mon0,hour,rps\n6,23,1\n0,0,2\n0,1,0.5\n", []),
        (prometheus([1, 2, 0.5]), ["rate_unit_assumed"]),
        (prometheus([1, 1, "NaN"], [0, 1, 0.5]), ["rate_unit_assumed", "series_added"]),
        (prometheus([10, 70, 190, 220], __name__="vllm:request_success_total"), ["rate_unit_assumed"]),
    ],
)
def test_rate_series_give_requests_a_second(path, content, expected):
    assert is_traffic_log(save(path, content))
    series = read_traffic_log(path)
    assert series.rate_rps.tolist() == pytest.approx([1, 2, 0.5])
    assert codes(series) == expected


def test_a_counter_that_restarts_loses_no_requests(path):
    series = read_traffic_log(save(path, minutes("requests_total", 600, 660, 720, 60, 120, 180)))
    assert series.rate_rps.tolist() == pytest.approx([1] * 5)


def test_a_gap_in_a_series_is_bridged_and_reported(path):
    series = read_traffic_log(save(path, minutes("rps", 1, "", 3, 4)))
    assert (series.edges_s.tolist(), codes(series)) == ([0, 120, 180, 240], ["series_gaps"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TRACE.replace("374", "-374"), "row 3: input_tokens .* is negative"),
        (TRACE.replace("374", ""), "row 3: input_tokens .* is empty"),
        (TRACE.replace("1.5", "NaN"), "row 3: arrival_s .* is not a number"),
        (TRACE.replace("1200.25", "99999999"), "spans 1,157 days"),
        (TRACE.replace("output_tokens", "other"), "no column output_tokens"),
        (TRACE.replace("arrival_s", "id"), "no column of times"),
        (TRACE.splitlines()[0], "no rows"),
        (TRACE[:-8], "row 4: .*cut short"),
        (MOONCAKE[:-9], "line 3: is not valid JSON"),
        ("time,prompt_tokens,input_length,output_tokens\n1,2,3,4", "could both be the input length"),
        (minutes("requests,input_tokens,output_tokens", "40,900,80", "35,950,70"), "a row is not one request"),
        (minutes("rps", 0, 0), "zero or empty throughout"),
        (minutes("rps", 1, -1), "row 3: rps .* is negative"),
        (minutes("tokens_per_s", 1, 2), "neither lengths nor a request rate"),
        (minutes("prod", "1 tok/s", "2 tok/s"), "neither lengths nor a request rate"),
        ("t_s,rps\n0,1\n0,2\n60,1", "row 3: t_s .* is there twice"),
        (prometheus(), "no samples"),
    ],
)
def test_bad_input_names_the_file_the_place_and_the_cause(path, content, message):
    with pytest.raises(InputError, match=rf"log\.csv.*{message}"):
        read_traffic_log(save(path, content))


@pytest.mark.parametrize(
    "content", ["time,prompt,response\n1,Secret,Hi", '{"time": 1, "input": "Secret", "output": 2}']
)
def test_a_prompt_is_never_shown(path, content):
    with pytest.raises(InputError, match="holds text") as refusal:
        read_traffic_log(save(path, content))
    assert "Secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "content",
    [
        "date,concurrency,input_tokens,output_tokens,output_tokens_per_s\n2026-01-01,1,100,100,50",
        "date,request_rate,requests_per_s,e2e_mean_ms\n2026-01-01,1,1,50",
        minutes("Watts", 300, 310),
        '{"date": "20260101-120000", "completed": 10, "request_throughput": 2}',
        b"\x1f\x8b",
    ],
)
def test_other_files_are_not_taken_for_traffic(path, content):
    assert not is_traffic_log(save(path, content))


@given(st.sampled_from([TRACE, SERIES, prometheus([1, 2], [3, 4]), *LAYOUTS.values()]).flatmap(damaged))
def test_a_damaged_log_gives_valid_traffic_or_a_message(path, text):
    is_traffic_log(save(path, text))
    try:
        description = describe_traffic(path)
    except InputError as error:
        assert "log.csv" in str(error)
        return
    assert description.mean_rps > 0
    assert json.dumps(description.document, allow_nan=False)
