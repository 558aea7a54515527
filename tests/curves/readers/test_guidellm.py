"""GuideLLM's reports. The files are real runs of 0.3.1, 0.5.3 and 0.8.1."""

import csv
import io
import itertools
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from tco.curves.readers import guidellm, guidellm_ragged
from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.report.sentences import sentence
from tests.curves.readers.samples import SECRET, codes, only_curve, save

FILES = Path(__file__).parent / "files"


def report():
    return json.loads((FILES / "guidellm-0.8.1.json").read_text())


def rows(name):
    return list(csv.reader(io.StringIO((FILES / name).read_text())))


def as_csv(table):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(table)
    return text.getvalue()


def figures(path):
    return [replace(point, started_at=None) for point in only_curve(path).points]


def test_a_sweep_is_one_client_then_the_clients_cap_then_evenly_spaced_rates():
    points = only_curve(FILES / "guidellm-0.8.1.json").points
    loads = [(point.load_pattern, point.concurrency, point.request_rate, point.arrival_cv) for point in points]
    assert loads == [("closed", 1, None, None), ("closed", 4, None, None), ("open", None, approx(4 / 3), 0)]


def test_tpot_leaves_out_the_first_token_and_latency_is_in_milliseconds():
    for point in only_curve(FILES / "guidellm-0.8.1.json").points:
        assert point.ttft_mean_ms + 11 * point.tpot_mean_ms == approx(point.e2e_mean_ms, rel=0.01)
        assert point.output_tokens_per_s == approx(12 * point.requests_per_s)


def test_requests_cut_off_by_the_time_limit_are_not_errors():
    curve = only_curve(FILES / "guidellm-0.8.1.json")
    assert (curve.points[1].requests, curve.points[1].errors) == (4, 0)
    assert "requests_cut_off" in codes(curve)


@pytest.mark.parametrize("version", ["0.5.3", "0.8.1"])
def test_the_csv_gives_the_figures_of_the_json_and_both_count_once(version):
    from_csv, from_json = FILES / f"guidellm-{version}.csv", FILES / f"guidellm-{version}.json"
    assert figures(from_csv) == figures(from_json)
    assert len(only_curve(from_csv, from_json).points) == len(figures(from_json))


def test_only_a_csv_with_rows_wider_than_its_header_is_said_to_be_realigned():
    assert [len(row) for row in rows("guidellm-0.5.3.csv")] == [146, 146, 146, 146, 230]
    assert "rows_realigned" in codes(only_curve(FILES / "guidellm-0.5.3.csv"))
    assert "rows_realigned" not in codes(only_curve(FILES / "guidellm-0.8.1.csv"))


def test_a_row_narrower_than_its_header_is_realigned_too(tmp_path):
    *header, narrow, wide = rows("guidellm-0.5.3.csv")
    padded = [row + ["x"] * (len(wide) - len(row)) for row in header]
    path = save(tmp_path / "a.csv", as_csv([*padded, narrow, wide]))
    assert figures(path) == figures(FILES / "guidellm-0.5.3.json")


def test_a_ragged_row_whose_figures_do_not_add_up_is_left_out_by_name(tmp_path):
    table = rows("guidellm-0.5.3.csv")
    table[4] = ["999.0" if cell.startswith("414.7") else cell for cell in table[4]]
    curve = only_curve(save(tmp_path / "a.csv", as_csv(table)))
    assert [point.concurrency for point in curve.points] == [1]
    assert any("line 5: the figures in this row of 230 cells" in sentence(notice) for notice in curve.notices)


def outcome_means(rng, count):
    """The mean of each metric, in the order of the columns, for `count` requests in 600 s."""
    prompt, reply, ttft, tpot = rng.uniform(250, 260), rng.uniform(250, 260), rng.uniform(60, 70), rng.uniform(12, 13)
    last_ms, rate = ttft + tpot * (reply - 1), count / 600
    times = [last_ms / 1000, 2 * reply, ttft, last_ms / reply, tpot, rate, rate * last_ms / 1000]
    return [*times, prompt, reply, prompt + reply, rate * prompt, rate * reply, rate * (prompt + reply), 1.0, 1.0]


def test_the_successful_figures_are_found_whichever_groups_a_row_has():
    """The other outcomes' figures are close to the successful ones, as they are in real files."""
    rng = random.Random(0)
    places = {"E2E": 0, "TTFT": 2, "TPOT": 4, "REQUEST_RATE": 5, "PROMPT": 7, "REPLY": 8, "TOKEN_RATE": 11}
    absences = [range(15), {0}, {0, 5}, {5, 10}, {1, 2, 3, 4, 8, 11}, {0, 1, 2, 3, 4, 5, 8, 11}]
    for absent in itertools.product(absences, repeat=2):
        good, *others = (outcome_means(rng, count) for count in (2000, 40, 3))
        cells = []
        for metric, mean in enumerate(good):
            present = [means for means, lacks in zip(others, absent, strict=True) if metric not in lacks]
            for value in (mean, *(means[metric] for means in present)):
                cells += [repr(value), "0", "0", "[]"]
        found = guidellm_ragged.realigned(cells, 2000, 600.0)
        assert {name: float(found[getattr(guidellm, name)][0]) for name in places} == {
            name: good[place] for name, place in places.items()
        }


def test_the_load_comes_from_the_profile_when_a_row_names_only_its_kind(tmp_path):
    """As 0.7 writes it."""
    table = rows("guidellm-0.8.1.csv")
    column = table[1].index("Strategy")
    for row in table[3:]:
        row[column] = row[column].partition("@")[0]
    assert figures(save(tmp_path / "sweep.csv", as_csv(table))) == figures(FILES / "guidellm-0.8.1.json")
    for row in table[3:]:
        row[column], row[table[1].index("Profile")] = "concurrent", '{"kind": "concurrent", "streams": [1, 4, 8]}'
    assert [point.concurrency for point in figures(save(tmp_path / "streams.csv", as_csv(table)))] == [1, 4, 8]


def test_the_old_csv_has_one_header_row():
    curve = only_curve(FILES / "guidellm-0.3.1.csv")
    assert (curve.model, [point.concurrency for point in curve.points]) == ("SmolLM2-135M", [1, 2])
    for point in curve.points:
        assert point.ttft_mean_ms + 11 * point.tpot_mean_ms == approx(point.e2e_mean_ms, rel=0.01)


def test_a_warm_up_is_part_of_the_run_but_not_of_its_statistics(tmp_path):
    results = report()
    results["benchmarks"][0]["warmup_duration"] = 2.0
    point = only_curve(save(tmp_path / "a.json", results)).points[0]
    assert (point.duration_s, point.warmup_s) == (5, 2)
    assert point.started_at.timestamp() == approx(results["benchmarks"][0]["start_time"] - 2, abs=0.01)


def test_a_benchmark_in_which_every_request_failed_is_left_out_and_no_key_is_shown(tmp_path):
    results = report()
    for entry in results["benchmarks"]:
        entry["config"]["backend"]["api_key"] = SECRET
    results["benchmarks"][2]["metrics"]["request_totals"] = {"successful": 0, "incomplete": 0, "errored": 9}
    reading = read_curves([save(tmp_path / "a.json", results)])
    assert len(reading.curves[0].points) == 2
    assert "run_left_out" in codes(reading.curves[0])
    assert SECRET not in repr(reading)


@pytest.mark.parametrize(("name", "header_rows"), [("guidellm-0.3.1.csv", 1), ("guidellm-0.8.1.csv", 3)])
def test_a_csv_of_only_its_header_is_refused(tmp_path, name, header_rows):
    with pytest.raises(InputError, match=r"a\.csv"):
        read_curves([save(tmp_path / "a.csv", as_csv(rows(name)[:header_rows]))])


@pytest.mark.parametrize(("warmup_s", "offered_rps"), [(0, 3), (30, 3.75), (60, 4)])
def test_a_run_is_placed_at_the_mean_rate_that_its_ramp_up_offered(tmp_path, warmup_s, offered_rps):
    results = report()
    last = results["benchmarks"][-1]
    last["config"]["strategy"] |= {"rate": 4, "rampup_duration": 60.0}
    last |= {"duration": 120.0, "warmup_duration": warmup_s}
    assert only_curve(save(tmp_path / "a.json", results)).points[-1].request_rate == offered_rps
