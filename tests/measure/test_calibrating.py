"""The whole loop: the table that is written calibrates a model that predicts load it has not seen."""

from pathlib import Path

from pytest import approx

from tco.calibration import calibrate, predict
from tco.curves.audit import audit_curve
from tco.curves.reading import read_curves
from tests.measure.conftest import document


def test_the_written_table_calibrates_and_predicts_other_lengths(serve):
    serve(slots=8)
    document("--lengths", "40:12", "--lengths", "160:6", "--repeats", 1, "--budget-s", 200, "--out", "seen.csv")
    document("--lengths", "90:20", "--repeats", 1, "--budget-s", 150, "--out", "unseen.csv")
    (seen,), (unseen,) = (read_curves([Path(name)]).curves for name in ("seen.csv", "unseen.csv"))
    assert not {"littles_law", "never_saturates", "closed_loop_only"} & {notice.code for notice in audit_curve(seen)}

    fit = calibrate(seen)
    closed = [point for point in unseen.points if point.concurrency]
    assert not fit.poor and len(closed) >= 4
    for measured, predicted in zip(closed, predict(fit.model, closed), strict=True):
        assert predicted.output_tokens_per_s == approx(measured.output_tokens_per_s, rel=0.1)
        assert predicted.tpot_mean_ms == approx(measured.tpot_mean_ms, rel=0.1)
