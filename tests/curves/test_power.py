"""Power logs matched to points. Two runs of a minute start at 12:01 and 12:03, in a log from 12:00 to 12:05."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from pytest import approx

from tco.curves.model import Curve, Point
from tco.curves.power import with_power_log
from tco.curves.power_log import read_power_log
from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.report.sentences import sentence
from tests.curves.readers.mutation import ODD_NUMBERS
from tests.curves.readers.samples import codes, save, vllm
from tests.curves.readers.test_mlperf import DETAIL, power_log

NOON = datetime(2026, 3, 20, 12)


def curve(zone=None, devices=None, **changes):
    starts = [(NOON + timedelta(minutes=minute)).replace(tzinfo=zone) for minute in (1, 3)]
    points = [Point(load_pattern="closed", started_at=start, duration_s=60) for start in starts]
    return Curve(name="a", format="table", points=tuple(replace(point, **changes) for point in points), devices=devices)


def readings(seconds=range(0, 300, 2)):
    return [(NOON + timedelta(seconds=second), {1: 200, 3: 300}.get(second // 60, 50)) for second in seconds]


def log(header, row, seconds=range(0, 300, 2)):
    return "\n".join([*filter(None, [header]), *(row(time, watts) for time, watts in readings(seconds))]) + "\n"


def smi_time(time, milliseconds=0):
    return f"{time:%Y/%m/%d %H:%M:%S}.{milliseconds:03}"


METER = log("time,watts", lambda time, watts: f"{time},{watts}")
TWO_GPUS = log(
    "timestamp, index, power.draw [W], power.limit [W]",
    lambda time, watts: f"{smi_time(time)}, 0, 20.00 W, 400.00 W\n{smi_time(time, 4)}, 1, {watts:.2f} W, 400.00 W",
)


def matched(tmp_path, text, to=None, scope=None):
    return with_power_log(to or curve(), save(tmp_path / "log", text), scope)


def watts_of(powered):
    return [point.power_w for point in powered.points]


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        (METER, None),
        (
            log("PDU 7\nDate;Time;Outlet power (kW);Power factor", lambda t, w: f"{t:%d.%m.%Y;%X};0,{w:03}0;0,98"),
            "wall",
        ),
        (log("Time,PSU1 (W),PSU2 (W),Max power (W)", lambda t, w: f"{t},{w / 4},{w * 3 / 4},900"), "wall"),
        (log("Time,Outlet 1 (W),Outlet 2 (W),Total (W)", lambda t, w: f"{t},{w - 1},1,{w}"), "wall"),
        (log("time,outlet,watts", lambda t, w: f"{t},A,{w / 2}\n{t},B,{w / 2}"), "wall"),
        (log("time,gpu_power_w", lambda t, w: f"{t},{w}"), "device"),
        (log("timestamp, power.draw [W]", lambda t, w: f"{smi_time(t)}, {w}") + "2026/03/20 12:0", "device"),
        (log(None, lambda t, w: f"{smi_time(t)}, 9 %, 400.00 W, {w:.2f} W"), "device"),
        (log(None, lambda t, w: f"{smi_time(t)}, {w / 2:.2f} W\n{smi_time(t, 3)}, {w / 2:.2f} W"), "device"),
    ],
    ids=["plain", "pdu", "supplies", "total", "outlets", "gpu", "smi-cut", "smi-no-header", "smi-no-index"],
)
def test_each_point_gets_the_watts_of_its_own_minute(tmp_path, text, scope):
    powered = matched(tmp_path, text)
    assert (*watts_of(powered), powered.idle_w) == approx((200, 300, 50))
    assert {point.power_scope for point in powered.points} == {scope}


def test_a_warm_up_is_left_out_of_the_window(tmp_path):
    first = replace(curve().points[0], started_at=NOON, duration_s=120, warmup_s=60)
    assert watts_of(matched(tmp_path, METER, replace(curve(), points=(first,)))) == [200]


def test_gpus_add_up_unless_the_replica_uses_fewer(tmp_path):
    assert watts_of(matched(tmp_path, TWO_GPUS, curve(devices=2))) == [220, 320]
    one = matched(tmp_path, TWO_GPUS, curve(devices=1))
    assert (watts_of(one), codes(one)) == ([200, 300], {"power_devices_differ"})


def test_nvidia_smi_is_never_taken_for_wall_power(tmp_path):
    powered = matched(tmp_path, TWO_GPUS, curve(devices=2), "wall")
    assert (powered.points[0].power_scope, codes(powered)) == ("device", {"power_scope_ignored"})
    assert matched(tmp_path, METER, scope="wall").points[0].power_scope == "wall"


def test_epochs_match_results_in_utc_with_nothing_assumed(tmp_path):
    epochs = log("timestamp,watts", lambda time, watts: f"{time.replace(tzinfo=UTC).timestamp() * 1000:.0f},{watts}")
    powered = matched(tmp_path, epochs, curve(UTC))
    assert (watts_of(powered), codes(powered)) == ([200, 300], set())


def test_a_log_in_local_time_is_moved_to_the_one_zone_that_fits(tmp_path):
    powered = matched(tmp_path, METER.replace(" 12:", " 07:"), curve(UTC))
    assert watts_of(powered) == [200, 300]
    assert "-5 h" in sentence(powered.notices[0])


def test_a_point_that_the_log_barely_touches_gets_no_power(tmp_path):
    powered = matched(tmp_path, log("time,watts", lambda time, watts: f"{time},{watts}", range(190)))
    assert (watts_of(powered), codes(powered)) == ([200, None], {"power_partly_matched"})


def test_without_times_the_mean_of_the_whole_log_is_used_and_said_to_be(tmp_path):
    powered = matched(tmp_path, METER, curve(started_at=None))
    assert (watts_of(powered), codes(powered)) == ([130, 130], {"power_not_matched"})


def test_mlperfs_log_is_cut_to_the_window_in_the_detail_log_beside_it(tmp_path):
    save(tmp_path / "mlperf_log_detail.txt", DETAIL)
    powered = matched(tmp_path, power_log(), curve(started_at=None))
    assert (watts_of(powered), powered.points[0].power_scope) == ([5000, 5000], "wall")


def test_a_sidecar_gives_each_run_of_a_sweep_its_power(tmp_path):
    for clients, ended in ((1, "120200"), (8, "120400")):
        save(
            tmp_path / f"c{clients}.json", vllm(clients, requests=50 * clients, date=f"20260320-{ended}", duration=60.0)
        )
    save(tmp_path / "pdu.csv", METER)
    save(tmp_path / "tco.toml", 'power = { file = "pdu.csv", scope = "wall" }')
    assert watts_of(read_curves([tmp_path]).curves[0]) == [200, 300]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (METER.replace("03-20", "03-21"), "covers 2026-03-21 12:00:00 to .* they ran 2026-03-20 12:01:00"),
        (METER.replace("watts", "celsius"), "has no column of power"),
        (METER.replace(",200", ",-200"), r"row 32: watts \('-200'\)"),
        ("time,watts\n", "no rows"),
        (log("time,cpu power,fan power", lambda t, w: f"{t},{w},{w}"), "several columns of power"),
        (log("time,watts", lambda t, w: f"{t},{w}\n{t},{w}"), "several rows share each time"),
        (log("timestamp, power.draw [W]", lambda t, w: f"{smi_time(t)}, [N/A]"), "no reading above 0"),
    ],
    ids=["other-day", "no-power", "negative", "header-only", "two-columns", "shared-times", "not-supported"],
)
def test_a_log_that_could_be_misread_is_refused(tmp_path, text, problem):
    with pytest.raises(InputError, match=problem):
        matched(tmp_path, text)


@pytest.mark.parametrize("text", [METER, TWO_GPUS, power_log()], ids=["meter", "smi", "mlperf"])
def test_a_damaged_log_gives_possible_watts_or_an_error_that_names_it(tmp_path, text):
    rng = random.Random(0)
    for _ in range(30):
        at = rng.randrange(rng.choice([80, len(text)]))
        damaged = text[:at] + rng.choice([*ODD_NUMBERS, *'",\n']) + rng.choice([text[at + 1 :]] * 4 + [""])
        try:
            assert all(watts is None or 0 < watts <= 1e7 for watts in watts_of(matched(tmp_path, damaged)))
        except InputError as error:
            assert str(tmp_path) in str(error)


def test_gpus_are_added_under_a_home_made_header_with_no_index(tmp_path):
    rows = [f"2026/03/02 10:00:{second:02}.12{gpu}, 150.00 W" for second in range(30) for gpu in range(2)]
    path = tmp_path / "gpus.csv"
    path.write_text("\n".join(["timestamp,gpu_power", *rows, ""]))
    assert read_power_log(path).mean_w == 300
