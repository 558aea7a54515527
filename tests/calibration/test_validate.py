"""`tco validate`, as a user runs it, and the published accuracy on real measurements."""

import json
from pathlib import Path

import pytest
from pytest import approx
from typer.testing import CliRunner

from benchmarks import accuracy
from tco.cli import app
from tco.curves.table_writing import table_csv
from tests.calibration.toy_server import ToyServer, curve

FAST, SLOW = ToyServer(), ToyServer(step_s=0.05)


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("seen.csv", curve(*map(FAST.closed, (1, 4, 16, 32)), hardware="A"))


def save(name, *curves):
    Path(name).write_text(table_csv(curves))
    return name


def validate(seen, unseen, *flags, status=0):
    arguments = ["validate", seen, "--against", unseen, *flags]
    result = CliRunner().invoke(app, arguments, env={"COLUMNS": "80"}, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def document(seen, unseen):
    return json.loads(validate(seen, unseen, "--json").stdout, parse_constant=pytest.fail)


def test_each_row_is_predicted_in_its_order_under_the_tables_column_names():
    found = document("seen.csv", save("unseen.csv", curve(FAST.open(6), FAST.closed(8), FAST.open(20), FAST.open(6))))
    assert found["schema"] == 1 and found["warnings"] == []
    assert [each["measured"].get("request_rate") for each in found["points"]] == [6, None, 20, 6]
    assert [each["overloaded"] for each in found["points"]] == [False, False, True, False]
    for each in found["points"]:
        for column in ("output_tokens_per_s", "tpot_p50_ms"):
            assert each["predicted"][column] == approx(each["measured"][column], rel=0.08)
    assert (found["errors"]["tpot_p50_ms"]["points"], found["errors"]["ttft_p50_ms"]["points"]) == (4, 3)


def test_the_interval_holds_the_truth_and_widens_with_the_distance_from_what_was_seen():
    found = document("seen.csv", save("unseen.csv", curve(FAST.closed(8), FAST.closed(8, 3200, 160), FAST.open(6))))
    widths = []
    for point in found["points"]:
        assert point["low"].keys() == point["predicted"].keys() == point["high"].keys()
        for column in ("output_tokens_per_s", "tpot_p50_ms"):
            low, measured, predicted, high = (point[each][column] for each in ("low", "measured", "predicted", "high"))
            assert low <= min(measured, predicted) and max(measured, predicted) <= high
        widths.append(point["high"]["output_tokens_per_s"] / point["low"]["output_tokens_per_s"])
    assert 1.05 < widths[0] < 1.3 < widths[1] and found["errors"]["tpot_p50_ms"]["in_range"] == 1


def test_the_terminal_shows_a_wrong_prediction_as_wrong():
    shown = validate("seen.csv", save("unseen.csv", curve(SLOW.closed(1), hardware="B"))).stdout
    (row,) = (line for line in shown.splitlines() if line.startswith("concurrency 1"))
    measured_ms, error = row.split()[-2:]
    assert (float(measured_ms), float(error.removesuffix("%*"))) == approx((50.4, 100 * (20.4 / 50.4 - 1)), abs=2)
    assert "other_setup_predicted" in shown and max(map(len, shown.splitlines())) <= 80


def test_curves_are_paired_by_name_and_interleaved_rows_keep_their_order():
    servers = {"fast": FAST, "slow": SLOW}
    save("both.csv", *(curve(*map(server.closed, (1, 4, 16)), name=name) for name, server in servers.items()))
    rows = [("slow", 2), ("fast", 2), ("slow", 8)]
    found = document("both.csv", save("unseen.csv", *(curve(servers[n].closed(c), name=n) for n, c in rows)))
    assert [(each["curve"], each["measured"]["concurrency"]) for each in found["points"]] == rows
    assert found["errors"]["tpot_mean_ms"]["mean"] < 0.05
    assert "'toy' is none of the curves" in validate("both.csv", "seen.csv", status=2).stderr


def test_seen_and_extrapolated_points_are_pointed_out():
    found = document("seen.csv", save("unseen.csv", curve(FAST.closed(4), FAST.closed(4, 2000, 40))))
    assert [each["code"] for each in found["warnings"]] == ["points_already_seen", "prediction_extrapolates"]


def test_bad_input_is_refused_by_name():
    Path("images.csv").write_text("concurrency,requests_per_s,e2e_mean_ms\n1,100,10\n")
    assert "images.csv: has no token lengths" in validate("seen.csv", "images.csv", status=2).stderr
    assert "absent.csv" in validate("seen.csv", "absent.csv", status=2).stderr


def test_real_servers_are_predicted_within_the_published_targets():
    rows = list(accuracy.rows())
    assert len(rows) == 15 and [row for row in rows if not row.met] == []
