"""What a FOCUS bill's charges come to, for one fleet and the observed time."""

import re
import shlex
from dataclasses import replace

import pytest
from pytest import approx

from tco.analyses.reconcile.cloud_bill import read_bill
from tco.errors import InputError
from tests.analyses.reconcile.months import charge, month, write_bill

TWO_DAYS = month(hours=48)


@pytest.fixture
def cut(tmp_path):
    def cut(charges, *filters, observed=TWO_DAYS):
        return read_bill(write_bill(tmp_path / "bill.csv", charges), filters).cut(observed, "USD")

    return cut


def test_the_sample_bills_totals_recompute(shared):
    september = month(hours=24 * 62)
    september = replace(september, start_s=september.start_s - september.start_s[0] + 1_724_000_400)
    bill, _ = read_bill(shared / "data" / "production" / "focus-1.0-sample.csv", ["all"]).cut(september, "USD")
    assert (bill.billed_cost, bill.effective_cost) == approx((20.5202, 14.9765), abs=5e-5)
    assert bill.file_rows == sum(each.rows for each in bill.charges) == 1000


def test_a_commitment_counts_as_it_is_used_and_not_when_it_is_paid(cut):
    purchase = charge(0, 0, category="Purchase", billed=9000)
    bill, _ = cut([purchase, charge(0, 25, billed=0), charge(1, 25, billed=0)])
    assert (bill.effective_cost, bill.billed_cost) == (50, 9000)


def test_charges_are_cut_to_the_windows_that_were_observed(cut):
    observed = TWO_DAYS.only(TWO_DAYS.start_s % 86_400 < 6 * 3600)
    bill, part = cut(
        [charge(-1, 99), charge(0, 8), charge(1, 16), charge(0, 30, days=30, category="Tax")], observed=observed
    )
    assert bill.effective_cost == approx((8 + 16 + 2) / 4) and part.observed_s == 12 * 3600
    assert bill.file_effective_cost == 153


def test_time_that_the_bill_has_no_usage_for_is_not_taken_to_be_free(cut):
    bill, part = cut([charge(0, 10), charge(0, 30, days=30, category="Tax")])
    assert part.observed_s == 86_400 and bill.effective_cost == approx(11)


@pytest.mark.parametrize(
    ("filters", "cost"),
    [
        (["ServiceName=compute"], 3),
        (["tag:app=chat"], 5),
        (["tag:app=chat", "ServiceName=Comp*"], 1),
        (["tag:app=chat", "tag:app=mail"], 7),
        (["tag:gpu=true"], 1),
        (["all"], 15),
    ],
)
def test_filters_on_one_field_are_alternatives_and_on_several_must_all_hold(cut, filters, cost):
    charges = [
        charge(0, 1, tags={"app": "chat", "gpu": True}),
        charge(0, 2, tags={"app": "mail"}),
        charge(0, 4, service="Storage", tags={"app": "chat"}),
        charge(0, 8, service="Storage"),
    ]
    assert cut(charges, *filters)[0].effective_cost == cost


def test_a_whole_account_is_never_taken_for_one_service_and_the_mend_works(cut):
    charges = [charge(0, 7, service="Elastic Compute"), charge(0, 4, service="Storage")]
    with pytest.raises(InputError, match=r"2 services.*Elastic Compute \(7.*Storage \(4") as refusal:
        cut(charges)
    (mend,) = shlex.split(re.search(r"such as ('.*?')", str(refusal.value))[1])
    assert cut(charges, mend)[0].effective_cost == 7


@pytest.mark.parametrize(
    ("charges", "filters", "message"),
    [
        ([charge(0, 1), charge(1, 1, currency="EUR")], [], "mixes the currencies EUR, USD"),
        ([charge(0, 1, currency="EUR")], [], "is in EUR, the plan is in USD"),
        ([charge(40, 1)], [], "Give the bill for the observed period"),
        ([charge(0, 1), charge(1, "")], [], "row 3: EffectiveCost is empty"),
        ([charge(0, 1), charge(1, "lots")], [], "row 3: EffectiveCost .* is not a number"),
        ([charge(0, 1)], ["ServiceName=Storage"], "no row has ServiceName=Storage.* is Compute"),
        ([charge(0, 1)], ["Service=Compute"], "Filter by ServiceName"),
        ([charge(0, 1)], ["Compute"], "is not COLUMN=VALUE"),
        ([{"lineItem/UnblendedCost": 1, "lineItem/UsageStartDate": "2026-01-05"}], [], "not a FOCUS bill"),
    ],
)
def test_a_bill_that_cannot_be_used_is_refused(cut, charges, filters, message):
    with pytest.raises(InputError, match=message):
        cut(charges, *filters)
