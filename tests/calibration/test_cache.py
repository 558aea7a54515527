"""Fits are kept by the content of their inputs, and the cache can never change an answer."""

from dataclasses import replace

import pytest

from tco import calibration
from tco.calibration import calibrate
from tests.calibration.toy_server import ToyServer, curve

POINTS = tuple(map(ToyServer().closed, (1, 4, 16)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TCO_CACHE_DIR", str(tmp_path / "fits"))
    return tmp_path / "fits"


def test_a_kept_fit_equals_a_fresh_one_and_is_not_made_again(monkeypatch):
    fresh = calibrate(curve(*POINTS))
    monkeypatch.setattr(calibration, "estimate", lambda *_: pytest.fail("fitted again"))
    assert calibrate(curve(*POINTS, name="renamed", hourly_cost=2.5)) == fresh


def test_the_order_of_the_rows_does_not_change_the_fit(folder, monkeypatch):
    forwards = calibrate(curve(*POINTS))
    monkeypatch.setenv("TCO_CACHE_DIR", str(folder / "other"))
    backwards = calibrate(curve(*POINTS[::-1]))
    assert (backwards.model, backwards.predicted) == (forwards.model, forwards.predicted[::-1])


def test_a_changed_figure_limit_or_program_is_fitted_anew(folder, monkeypatch):
    calibrate(curve(*POINTS))
    calibrate(curve(replace(POINTS[0], tpot_mean_ms=21), *POINTS[1:]))
    calibrate(curve(*POINTS, max_batch=32))
    monkeypatch.setattr(calibration, "_code_version", lambda: "next release")
    calibrate(curve(*POINTS))
    assert len(list(folder.iterdir())) == 4


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda kept: kept[:-40], lambda kept: kept.replace(b"2048", b"1024"), lambda _: b"\xff\x00"],
    ids=["empty", "cut", "edited", "binary"],
)
def test_a_damaged_file_is_made_again(folder, damage):
    fresh = calibrate(curve(*POINTS))
    (path,) = folder.iterdir()
    kept = path.read_bytes()
    path.write_bytes(damage(kept))
    assert calibrate(curve(*POINTS)) == fresh
    assert path.read_bytes() == kept


def test_a_folder_that_cannot_be_written_is_done_without(folder):
    folder.write_text("a file is in the way")
    assert calibrate(curve(*POINTS)).error < 0.05
