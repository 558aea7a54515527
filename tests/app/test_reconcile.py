"""The Reconcile page, from its two files to its downloads."""

import tomllib

from tco.curves.observations import observations_csv
from tests.analyses.reconcile.months import charge, month, write_bill
from tests.comparison.made_up import candidate


def test_the_page_reconciles_the_files_that_are_dropped_on_it(start, tmp_path):
    app = start(candidate("gpu", rent={"hourly": 2})).go("reconcile")
    assert "Run tco observe" in app.text
    app.upload({"actual.csv": observations_csv(month(rate_rps=2, replicas=3, hours=168))}, "What was observed")
    assert "efficiency (+$2,920)" in app.answer and app.charts

    charges = [charge(0, 3 * 3 * 168, days=7), charge(0, 5, days=7, service="Storage")]
    app.upload({"bill.csv": write_bill(tmp_path / "bill.csv", charges).read_text()}, "The cloud bill")
    assert "2 services" in app.problems[0]
    app.type("Charges of this fleet", "ServiceName=Compute")
    assert "price (+$2,190)" in app.answer
    (updated,) = tomllib.loads(app.download("Updated scenario").decode())["candidate"]
    assert (updated["rent"]["hourly"], updated["measurements"]) == (3, ["gpu.csv"])
