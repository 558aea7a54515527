"""Home-made tables: each is read right, or refused with flags that work when they are pasted."""

import json
import shlex

import pytest
from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tco.curves.mapping import MappingError
from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.scenario.measurements import Columns
from tests.curves.readers.samples import codes, only_curve, save

LOADS = (1, 4, 16)


def figures(clients, slowdown=1.0):
    """A closed loop with 500 tokens in and 101 out."""
    ttft_ms, tpot_ms = 100.0 + clients, (10 + 0.5 * clients) * slowdown
    e2e_ms = ttft_ms + 100 * tpot_ms
    rps = 1000 * clients / e2e_ms
    return {
        **{"c": clients, "i": 500, "o": 101, "n": 80, "all_i": 40_000, "all_o": 8080, "run_s": 80 / rps},
        **{"ttft": ttft_ms, "tpot": tpot_ms, "e2e": e2e_ms, "e2e_s": e2e_ms / 1000, "ttft_s": ttft_ms / 1000},
        **{"rps": rps, "rpm": 60 * rps, "tps": 101 * rps, "total": 601 * rps, "user": 101_000 / e2e_ms},
    }


def rows(headers, slowdown=1.0):
    return [{header: round(figures(load, slowdown)[key], 5) for header, key in headers.items()} for load in LOADS]


def as_csv(records):
    return "\n".join(",".join(map(str, cells)) for cells in (records[0], *(row.values() for row in records))) + "\n"


def as_markdown(records):
    header, *body = (f"| {' | '.join(line.split(','))} |" for line in as_csv(records).splitlines())
    return "\n".join(["# Notes", "", "We ran | this.", "", header, "|---" * len(records[0]) + "|", *body, "", "Done."])


def turned(records):
    lines = [f"| **{key}** | {' | '.join(str(row[key]) for row in records)} |" for key in records[0]]
    return "\n".join([lines[0], "|:--" * (len(records) + 1) + "|", *lines[1:]])


FORMS = {
    "csv": as_csv,
    "md": as_markdown,
    "turned.md": turned,
    "jsonl": lambda records: "\n".join(map(json.dumps, records)),
    "json": lambda records: json.dumps({"api_key": "sk-do-not-echo", "results": records}),
}
LENGTHS = {"prompt_len": "i", "gen_len": "o"}


def assert_right(points):
    assert [point["concurrency"] for point in points] == list(LOADS)
    for point in points:
        truth = figures(point["concurrency"])
        rps = point.get("requests_per_s") or point["output_tokens_per_s"] / point["output_tokens"]
        assert (point["input_tokens"], point["output_tokens"], rps) == approx((500, 101, truth["rps"]), rel=1e-3)
        for metric in ("ttft", "tpot", "e2e"):
            assert all(ms == approx(truth[metric], rel=1e-3) for key, ms in point.items() if key.startswith(metric))


def inspected(path, *flags, status=0):
    ran = CliRunner().invoke(app, ["inspect", str(path), "--no-fit", "--json", *flags])
    assert ran.exit_code == status, ran.output
    assert "sk-do-not-echo" not in ran.output
    return ran.stderr if status else json.loads(ran.stdout)["curves"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_table_is_read_when_its_figures_bear_its_headers_out(tmp_path, form):
    headers = {"Parallel": "c", **LENGTHS, "Throughput (tok/s)": "tps", "Avg latency (s)": "e2e_s"}
    (curve,) = inspected(save(tmp_path / f"l4.{form}", FORMS[form](rows(headers))))
    assert_right(curve["points"])
    assert "columns_mapped" in {warning["code"] for warning in curve["warnings"]}


@pytest.mark.parametrize(
    "headers",
    [
        {"conc": "c", **LENGTHS, "qps": "rps", "ttft_ms_p95": "ttft", "itl_avg_ms": "tpot", "lat_p50_ms": "e2e"},
        {"timestamp": "all_i", "users": "c", **LENGTHS, "qps": "rps", "p95_ms": "e2e"},
        {"users": "c", **LENGTHS, "req_per_min": "rpm", "response_time_ms": "e2e"},
        {"users": "c", **LENGTHS, "total_token_throughput": "total", "latency_s": "e2e_s"},
        {"users": "c", **LENGTHS, "tokens_per_sec_per_user": "user", "latency_s": "e2e_s"},
        {"users": "c", "completed": "n", "total_input_tokens": "all_i", "total_generated_tokens": "all_o"}
        | {"elapsed_s": "run_s", "latency_s": "e2e_s"},
    ],
)
def test_what_a_table_lacks_is_derived_from_what_it_has(tmp_path, headers):
    assert_right(inspected(save(tmp_path / "l4.csv", as_csv(rows(headers))))[0]["points"])


@pytest.mark.parametrize(
    ("headers", "complaint"),
    [
        ({"users": "c", **LENGTHS, "tokens_per_s": "user", "latency_s": "e2e_s"}, "one user's tokens a second"),
        ({"users": "c", "isl": "i", "osl": "o", "Output tokens/s": "user", "e2e_mean_ms": "e2e"}, "one user's tokens"),
        ({"users": "c", **LENGTHS, "tokens_per_s": "total", "latency_s": "e2e_s"}, "prompt and output tokens"),
        ({"users": "c", **LENGTHS, "throughput": "rps", "latency_s": "e2e_s"}, "is requests a second"),
        ({"users": "c", **LENGTHS, "qps": "rps", "latency": "e2e_s", "ttft": "ttft_s"}, "is in seconds"),
        ({"users": "c", **LENGTHS, "qps": "rps", "latency": "e2e"}, "gives no unit"),
        ({"users": "c", "gen_len": "o", "qps": "rps", "latency": "e2e_s"}, "has no column input_tokens"),
        ({"users": "c", **LENGTHS, "tokens_per_s": "tps"}, "cannot confirm"),
        ({"users": "c", **LENGTHS, "tokens_per_s": "user"}, "one user's tokens a second"),
        ({"users": "c", **LENGTHS, "tokens_per_s": "user", "latency": "e2e_s"}, "in seconds, not ms, and"),
        ({"users": "c", "isl": "i", "max_tokens": "o", "qps": "rps", "latency_s": "e2e_s"}, "only caps the replies"),
        ({"users": "c", "Req/s": "rps", "osl_mean": "o", "TTFT (ms)": "ttft"}, "has no column input_tokens"),
        (
            {"users": "c", "prompt_tokens": "all_i", "completion_tokens": "all_o", "requests": "n"}
            | {"tokens_per_s": "tps", "latency_s": "e2e_s"},
            "is a total over the run's requests",
        ),
    ],
)
def test_a_doubt_is_asked_about_and_both_answers_that_are_offered_work(tmp_path, headers, complaint):
    path = save(tmp_path / "l4.csv", as_csv(rows(headers)))
    lines = inspected(path, status=2).replace("NUMBER", "500").splitlines()
    assert "l4.csv" in lines[0]
    assert complaint in lines[0]
    flags = shlex.split(next(line for line in lines if line.startswith("  --column")))
    assert_right(inspected(path, *flags)[0]["points"])
    save(tmp_path / "tco.toml", *(line for line in lines if line == "  [columns]" or " = " in line))
    assert_right(inspected(tmp_path)[0]["points"])


def test_headers_that_suggest_nothing_can_be_mapped_and_init_keeps_the_mapping(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "l4.csv", as_csv(rows({"并发": "c", "吞吐": "tps", "延迟": "e2e_s"})))
    assert "--column" in inspected("l4.csv", status=2)
    pairs = ["concurrency=并发", "output_tokens_per_s=吞吐", "e2e_mean_s=延迟", "input_tokens=500", "output_tokens=101"]
    assert CliRunner().invoke(app, ["init", "l4.csv", *(f"--column={pair}" for pair in pairs)]).exit_code == 0
    assert_right(inspected("scenario.toml")[0]["points"])


@pytest.mark.parametrize(
    ("stated", "complaint"),
    [
        ({"concurency": "users"}, "Did you mean concurrency"),
        ({"requests_per_s": "qsp"}, "neither a number nor a header. Use one of: users"),
        ({"e2e_mean_ms": "latency (kg)"}, "cannot be in kg"),
    ],
)
def test_a_mistake_in_a_mapping_is_named(tmp_path, stated, complaint):
    path = save(tmp_path / "l4.csv", as_csv(rows({"users": "c", "qps": "rps", "latency": "e2e"})))
    with pytest.raises(InputError, match=complaint):
        read_curves([path], Columns(**stated))


def test_the_proposal_holds_what_a_form_needs(tmp_path):
    path = save(tmp_path / "l4.csv", as_csv(rows({"users": "c", "gen_len": "o", "qps": "rps", "odd": "n"})))
    with pytest.raises(MappingError) as raised:
        read_curves([tmp_path])
    proposal = raised.value.proposal
    assert (raised.value.path, proposal.unused, proposal.missing[0][0]) == (path, ("odd",), "input_tokens")
    assert proposal.taken == {"concurrency": "users", "output_tokens": "gen_len", "requests_per_s": "qps"}


def test_a_file_for_each_run_makes_one_curve(tmp_path):
    for row in rows({"users": "c", **LENGTHS, "qps": "rps", "latency_s": "e2e_s"}):
        save(tmp_path / "l4" / f"c{row['users']}.json", row)
    (curve,) = inspected(tmp_path)
    assert_right(curve["points"])


OWN = {"concurrency": "c", "input_tokens": "i", "output_tokens": "o", "requests_per_s": "rps", "e2e_mean_ms": "e2e"}


def two_sweeps(path, header, first, second):
    """The values may name the row's load as {}."""
    labelled = [
        row | {header: value.format(row["concurrency"])}
        for slowdown, value in ((1, first), (1.5, second))
        for row in rows(OWN, slowdown)
    ]
    return save(path, as_csv(labelled))


@pytest.mark.parametrize(
    ("header", "values", "names"),
    [
        ("deployment", ("eager", "graph"), ["t-eager", "t-graph"]),
        ("tp", ("1", "2"), ["t-tp1", "t-tp2"]),
        ("gpu_memory_utilization", ("0.9", "0.95"), ["t-gpu_memory_utilization0.9", "t-gpu_memory_utilization0.95"]),
        ("file", ("l4_c{}", "h100_c{}"), ["t-l4", "t-h100"]),
        ("hardware", ("L4", "H100"), ["L4", "H100"]),
        ("notes", ("", "fp8"), ["t-no-notes", "t-fp8"]),
        ("run", ("eager", "graph"), ["t-eager", "t-graph"]),
        ("max_wait_time", ("5", "50"), ["t-max_wait_time5", "t-max_wait_time50"]),
        ("seed", ("1", "2"), ["t"]),
        ("file", ("run1_c{}", "run2_c{}"), ["t"]),
        ("gpu_util", ("0.{}1", "0.{}2"), ["t"]),
    ],
)
def test_a_setting_splits_a_table_and_a_repeats_number_or_a_measured_figure_does_not(tmp_path, header, values, names):
    assert [curve["name"] for curve in inspected(two_sweeps(tmp_path / "t.csv", header, *values))] == names


def test_one_odd_note_does_not_merge_the_set_ups(tmp_path):
    path = two_sweeps(tmp_path / "t.csv", "notes", "eager", "graph")
    save(path, path.read_text().replace("eager", "eager again", 1))
    assert [len(curve["points"]) for curve in inspected(path)] == [1, 2, 3]


def test_a_column_that_may_be_a_setting_is_asked_about(tmp_path):
    path = two_sweeps(tmp_path / "t.csv", "job", "ab{}", "cd{}")
    assert "--column name=job" in (message := inspected(path, status=2))
    assert "--column repeat=job" in message
    assert len(inspected(path, "--column", "repeat=job")) == 1
    assert len(inspected(path, "--column", "name=job")) == 6


@pytest.mark.parametrize(("header", "values"), [("phase", ("measure", "warm-up")), ("warmup", ("False", "True"))])
def test_warm_up_rows_are_not_points(tmp_path, header, values):
    path = two_sweeps(tmp_path / "t.csv", header, *values)
    assert_right(inspected(path)[0]["points"])
    assert "warm_up_left_out" in codes(only_curve(path))


def test_an_ambiguous_date_costs_only_the_date(tmp_path):
    curve = only_curve(save(tmp_path / "t.csv", as_csv([row | {"measured_on": "03/04/2026"} for row in rows(OWN)])))
    assert (len(curve.points), curve.measured_on, codes(curve)) == (3, None, {"date_left_out"})


def test_embeddings_need_no_output_tokens(tmp_path):
    headers = {key: value for key, value in OWN.items() if key != "output_tokens"}
    curve = only_curve(save(tmp_path / "t.csv", as_csv(rows(headers))))
    assert (curve.has_replies, curve.points[0].input_tokens, codes(curve)) == (False, 500, {"no_replies"})


def test_a_cached_share_may_be_a_percentage_but_never_above_all(tmp_path):
    path = save(tmp_path / "t.csv", as_csv([row | {"cached_prompt_share": "92%"} for row in rows(OWN)]))
    assert only_curve(path).points[0].cached_prompt_share == 0.92
    with pytest.raises(InputError, match=r"write 92% as 0\.92"):
        read_curves([save(path, path.read_text().replace("%", ""))])


def test_a_bad_cell_under_a_suggested_header_is_named(tmp_path):
    text = as_csv(rows({"users": "c", **LENGTHS, "qps": "rps", "latency_s": "e2e_s"})).replace("1.304", "#REF!")
    assert "row 3: latency_s ('#REF!') is not a number" in inspected(save(tmp_path / "t.csv", text), status=2)
