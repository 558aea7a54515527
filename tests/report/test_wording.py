import pytest

from tco.report.wording import money, percent


@pytest.mark.parametrize(
    ("value", "written"),
    [(0, "$0"), (0.04123, "$0.0412"), (0.5, "$0.50"), (46.157, "$46.16"), (99.97, "$100"), (-12480.4, "-$12,480")],
)
def test_money_reads_as_a_price(value, written):
    assert money(value, "USD") == written


def test_a_share_is_never_rounded_to_all_or_nothing():
    assert [percent(share) for share in (0, 1e-5, 0.95, 0.99999, 1)] == ["0%", "<0.1%", "95%", ">99.9%", "100%"]
