import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tco.errors import InputError
from tco.report.traffic_description import traffic_document
from tco.traffic.describe import describe_traffic
from tco.traffic.readers.reading import is_traffic_log, read_placed_log, read_traffic_log
from tests.files.saving import WAYS, damaged, joined, save

TRACE = "arrival_s,input_tokens,output_tokens\n0,1024,200\n1.5,374,44\n1200.25,12000,1500\n"
REQUESTS = [[0, 1.5, 1200.25], [1024, 374, 12000], [200, 44, 1500]]
SERIES = "Time,requests_per_s\n2026-03-04 23:00:00,1200.5\n2026-03-04 23:01:00,30\n2026-03-04 23:02:00,60\n"


def rows(template, times):
    return "".join(template.format(*row) + "\n" for row in zip(times, *REQUESTS[1:], strict=True))


def prometheus(*series, **metric):
    result = [
        {
            "metric": metric | {"pod": pod},
            "values": [[1_772_665_200 + 60 * at, str(value)] for at, value in enumerate(values)],
        }
        for pod, values in enumerate(series)
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def minutes(header, *cells):
    return f"Time,{header}\n" + "".join(f"2026-03-04 23:0{at}:00,{cell}\n" for at, cell in enumerate(cells))


CLOCKS = ["23:59:59", "00:00:00.5", "00:19:59.25"]
DATES = ["2026-03-04", "2026-03-05", "2026-03-05"]
MOMENTS = [f"{day} {clock}" for day, clock in zip(DATES, CLOCKS, strict=True)]
MOONCAKE = rows('{{"timestamp": {}, "input_length": {}, "output_length": {}, "hash_ids": []}}', [0, 1500, 1_200_250])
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


@pytest.mark.parametrize("row", ["1300,,5", "1300,50,", ",50,5", "NaN,50,5", "1300,n/a,5"])
def test_a_row_with_an_empty_cell_is_left_out_and_counted(path, row):
    trace = read_traffic_log(save(path, TRACE + row))
    assert columns(trace) == REQUESTS
    assert [(each.code, each.values["rows"]) for each in trace.notices] == [("empty_cells", (5,))]


def timed(seconds):
    return "time,input_tokens,output_tokens\n" + "".join(f"{1_772_665_200 + at},100,10\n" for at in seconds)


@pytest.mark.parametrize("strays", [[-500_000], [500_000], [-500_000, 500_000], [-600_000_000]])
def test_stray_times_do_not_thin_out_the_rate(path, strays):
    trace = read_traffic_log(save(path, timed([*range(300), *strays])))
    assert trace.span_s == 300
    assert [(each.code, each.values["rows"][0]) for each in trace.notices] == [("stray_times", 302)]


def test_a_gap_between_two_real_stretches_is_kept_and_named(path):
    trace = read_traffic_log(save(path, timed([*range(100), *range(5000, 5100)])))
    assert len(trace.arrival_s) == 200
    assert [(each.code, each.values["rows"]) for each in trace.notices] == [("trace_gap", (101, 102))]


@pytest.mark.parametrize("rate", ["qps_target,concurrency", "rps,index"])
def test_a_rate_beside_each_request_leaves_it_a_trace(path, rate):
    body = "".join(f"{at / 2},2,8,22,64\n" for at in range(60))
    assert is_traffic_log(save(path, f"time_s,{rate},input_tokens,output_tokens\n{body}"))
    assert len(read_traffic_log(path).arrival_s) == 60


USAGES = {
    "anthropic": {"input_tokens": 50, "cache_creation_input_tokens": 150, "cache_read_input_tokens": 800},
    "bedrock": {"inputTokens": 50, "cacheWriteInputTokens": 150, "cacheReadInputTokens": 800, "totalTokens": 1009},
    "openai chat": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}},
    "openai responses": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}},
    "deepseek": {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 800, "prompt_cache_miss_tokens": 200},
    "gemini": {"promptTokenCount": 1000, "cachedContentTokenCount": 800},
    "anthropic by a gateway": {"prompt_tokens": 1000, "cache_read_input_tokens": 800},
    "counted in, as the total shows": {"input_tokens": 1000, "cache_read_input_tokens": 800, "total_tokens": 1009},
}


@pytest.mark.parametrize("providers", [*([each] for each in USAGES), ["openai chat", "anthropic"]], ids=str)
def test_cached_tokens_are_part_of_the_prompt_for_every_provider(path, providers):
    records = [{"time_s": at, "usage": USAGES[name] | {"output_tokens": 9}} for at, name in enumerate(providers * 2)]
    trace = read_traffic_log(save(path, "\n".join(map(json.dumps, [{"time_s": 0, "error": "timeout"}, *records]))))
    assert (set(trace.input_tokens), trace.cached_share, codes(trace)) == ({1000}, 0.8, ["empty_cells"])


def test_litellms_own_cache_hits_are_not_requests_to_a_model(path):
    header = ["call_type", "prompt_tokens", "completion_tokens", "startTime", "cache_hit", "metadata"]
    metadata = json.dumps({"usage_object": {"prompt_tokens_details": {"cached_tokens": 250}}})
    hits = ["True", "False", "None", "true", ""]
    body = [["acompletion", 1000, 9, f"2026-03-04 10:00:0{at}", hit, metadata] for at, hit in enumerate(hits)]
    trace = read_traffic_log(save(path, joined([header, *body])))
    assert (trace.arrival_s.tolist(), trace.cached_share, codes(trace)) == ([0, 1, 3], 0.25, ["proxy_cache_hits"])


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
    ("content", "message"),
    [
        (TRACE.replace("374", "-374"), "row 3: input_tokens .* is negative"),
        (TRACE.replace("374", "").replace("200\n", "\n"), "row 2: .* is empty, as in 2 of 3 rows"),
        (TRACE.replace("1.5", "1.5x"), "row 3: arrival_s .* does not fit"),
        (TRACE.replace("1200.25", "99999999"), "spans 1,157 days"),
        (TRACE.replace("output_tokens", "other"), "no column output_tokens"),
        (TRACE.replace("arrival_s", "id"), "no column of times"),
        (TRACE.splitlines()[0], "no rows"),
        (TRACE[:-8], "row 4: .*cut short"),
        (MOONCAKE[:-9], "line 3: is not valid JSON"),
        ("time,prompt_tokens,input_length,output_tokens\n1,2,3,4", "could both be input_tokens"),
        (minutes("requests,input_tokens,output_tokens", "40,900,80", "35,950,70"), "'requests' names no unit"),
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
        '{"elapsed_time": 50.0, "num_requests": 1000, "requests_per_second": 20.0}',
        "started_at,requests_per_s,ttft_p95_ms\n2026-01-01 10:00,1,50",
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
    assert json.dumps(traffic_document(description), allow_nan=False)
