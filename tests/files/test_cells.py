from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tco.errors import InputError
from tco.files.numbers import parse_typed
from tco.files.text import read_text
from tco.files.times import read_times
from tests.files.saving import grouped, joined, load_table, save


def column(tmp_path, header, *cells, delimiter=","):
    rows = [["id", header], *([row, cell] for row, cell in enumerate(cells))]
    table = load_table(save(tmp_path / "t.csv", joined(rows, delimiter)), lambda each: each.text in ("id", header))
    return table, table.headers[1]


@given(st.decimals(0, 10**9, places=4), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_grouped_number_keeps_its_value(value, marks):
    assert parse_typed(grouped(str(value), *marks)).values == {marks[1]: float(value)}


@pytest.mark.parametrize(
    ("header", "cell", "unit", "value"),
    [
        ("TTFT (s)", "0.0391", "ms", 39.1),
        ("ttft_ms", "1.5 s", "ms", 1500),
        ("ttft [µs]", "2500", "ms", 2.5),
        ("cost", "$1.86/hr", "money/h", 1.86),
        ("rate", "120 req/min", "requests/s", 2),
        ("rate", "1.2K req/s", "requests/s", 1200),
        ("power (kW)", "5.9", "w", 5900),
        ("score", "78%", "share", 0.78),
        ("tokens", "\uff11\uff12", "tokens", 12),
    ],
)
def test_units_are_converted(tmp_path, header, cell, unit, value):
    table, found = column(tmp_path, header, cell)
    assert table.numbers(found, unit).tolist() == pytest.approx([value])


@pytest.mark.parametrize(("neighbour", "value"), [("2,5", 1.234), ("2.5", 1234), ("1,000,000", 1234)])
def test_a_neighbour_settles_the_decimal_mark(tmp_path, neighbour, value):
    table, header = column(tmp_path, "x", "1,234", neighbour, delimiter="\t")
    assert table.numbers(header)[0] == value


def test_a_decimal_mark_that_nothing_settles_is_refused(tmp_path):
    table, header = column(tmp_path, "x", "7", "1.234", delimiter=";")
    with pytest.raises(InputError, match=r"row 3.*could be 1.234 or 1234"):
        table.numbers(header)


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14 15:09", "2026/03/14 15:09:00", "14.03.2026 15:09", "3/14/26 3:09 PM", "14/03/2026 15:09"),
        *("March 14, 2026 3:09 pm", "14-Mar-2026 15:09", "2026-03-14T16:09:00+01:00", "14/Mar/2026:15:09:00 +0000"),
        *("Sat Mar 14 15:09:00 2026", "2026-03-14 15:09:00,000", "[14/03/2026 15:09]", "2026-03-14 15:09:00 CET"),
        *("Sat Mar 14 2026 16:09:00 GMT+0100 (Central European Time)", "3/14/2026 3:09:00 p.m.", "15:09 14/03/2026"),
        *("1773500940", "1773500940000", "46095.63125"),
    ],
)
def test_spellings_of_one_moment(tmp_path, cell):
    assert read_times(*column(tmp_path, "time", cell)).moment(0).replace(tzinfo=UTC) == datetime(
        2026, 3, 14, 15, 9, tzinfo=UTC
    )


def test_day_and_month_are_settled_by_the_column_or_refused(tmp_path):
    assert read_times(*column(tmp_path, "date", "01/02/2026", "25/02/2026")).moment(0) == datetime(2026, 2, 1)
    with pytest.raises(InputError, match="could be 2026-02-01 or 2026-01-02"):
        read_times(*column(tmp_path, "date", "01/02/2026"))


@pytest.mark.parametrize("cell", ["now", "March 14", "15:09", "31/02/2026", "2026-13-14 15:09"])
def test_what_is_not_a_whole_date_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match=r"row 3: time .* is not a date"):
        read_times(*column(tmp_path, "time", "2026-03-14", cell))


@pytest.mark.parametrize("text", ["€1,86", "8\u00d7H100", "\x1b[31mred\x1b[0m", "Größe", "x™", "1\u00a0234"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
def test_symbols_survive_each_encoding(tmp_path, text, encoding):
    for content in (f"name,hourly_cost\n{text},{text}\n", f"name,hourly_cost\n{text},{text}0\n"):
        assert read_text(save(tmp_path / "t.csv", content.encode(encoding))) == content


def test_a_clock_runs_on_past_midnight(tmp_path):
    assert read_times(*column(tmp_path, "time", "23:59:58", "00:00:01")).seconds.tolist() == [86_398, 86_401]
