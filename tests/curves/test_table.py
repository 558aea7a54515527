import json
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tco.curves.audit import audit_curve
from tco.curves.table import is_table, point_columns, read_table, table_csv
from tco.errors import InputError
from tco.report.sentences import sentence
from tests.files.saving import WAYS, damaged, rows_of, save, workbook

CLEAN = """\
name,hardware,hourly_cost,measured_on,concurrency,request_rate,input_tokens,output_tokens,output_tokens_per_s,\
ttft_p50_ms,ttft_p95_ms,requests,errors
café,"L40S, 48 GB",1.861,2026-03-14,1,,1024,256,50.8,29.2,41,100,0
café,"L40S, 48 GB",1.861,2026-03-14,64,,1024,256,1504,1314.25,2437,3300,0
café,"L40S, 48 GB",1.861,2026-03-14,,2.5,1024,256,640,120,237,750,0
cpu,Xeon,2.999,2026-07-25,1,,1024,256,7.2,862.1,1027.1,20,0
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "runs.csv"
    return lambda content: read_table(save(path, content))


def test_rows_of_one_name_make_a_curve(read):
    gpu, cpu = read(CLEAN)
    assert (gpu.name, gpu.hardware, gpu.hourly_cost) == ("café", "L40S, 48 GB", 1.861)
    assert [(point.load_pattern, point.concurrency, point.request_rate) for point in gpu.points] == [
        ("closed", 1, None),
        ("closed", 64, None),
        ("open", None, 2.5),
    ]
    assert (cpu.measured_on, cpu.points[0].ttft_p95_ms) == (date(2026, 7, 25), 1027.1)


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_saving_gives_the_clean_result(read, way):
    curves = read(WAYS[way](CLEAN))
    assert is_table(curves[0].files[0])
    assert curves == read(CLEAN)


@pytest.mark.parametrize(
    "content",
    [
        "Concurrency,Input tokens,Output tokens,Output tokens/s,TTFT p95 (s),Hourly cost\n8,1000,200,400,0.12,$1.86",
        "users,ISL,OSL,Output throughput (tok/s),p95 TTFT,Price per hour\n8,1000,200,400,120 ms,1.86 USD",
        "concurrency,input_tokens,output_tokens,output_tokens_per_s,ttft_p95,hourly_cost\n,,,tok/s,s,$\n"
        "8,1000,200,400,0.12,1.86",
    ],
)
def test_headers_and_cells_with_units(read, content):
    (curve,) = read(content)
    assert (curve.name, curve.hourly_cost, curve.notices) == ("runs", 1.86, ())
    assert point_columns(curve.points[0]) == {
        "load_pattern": "closed",
        "concurrency": 8,
        "input_tokens": 1000,
        "output_tokens": 200,
        "output_tokens_per_s": 400,
        "ttft_p95_ms": 120,
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("29.2,41", "380,41", r"row 2: ttft_p95_ms \(41\) is below ttft_p50_ms \(380\). Is one of them in seconds"),
        ("1504", "NaN", r"row 3: output_tokens_per_s \('NaN'\) is not a number"),
        ("1504", "0", "row 3: output_tokens_per_s is 0"),
        ("1504", "", "row 3: has no throughput"),
        ("1504", "1504 ms", "row 3: .*unit, 'ms', that does not fit"),
        ("1504", "1,504", "row 3: has more cells than the header's 13"),
        ("2.999", "-2.999", r"row 5: hourly_cost \(-2.999\) is negative"),
        ("1.861", "1.9", "row 3: hourly_cost .* differs"),
        ("3300,0", "3300,3300", "row 3: every request failed"),
        ("862.1,1027.1,20,0", "86", "row 5: .*cut short"),
        (",64,", ",6.4,", "row 3: concurrency .* not a whole number"),
        (",64,", ",,", "row 3: concurrency is missing"),
        ("output_tokens_per_s", "output_tokns_per_s", "no column output_tokens_per_s.*'output_tokns_per_s', rename"),
        ("ttft_p50_ms", "ttft_p95_ms", "'ttft_p95_ms' and 'ttft_p95_ms'"),
        ("ttft_p50_ms", "ttft_p50_ms (s)", "cannot be in s"),
        ("2026-07-25", "soon", "row 5: measured_on .* not a date"),
    ],
)
def test_bad_input_names_the_file_the_row_and_the_cause(read, old, new, message):
    with pytest.raises(InputError, match=rf"runs\.csv.*{message}"):
        read(CLEAN.replace(old, new, 1))


def test_an_unknown_column_is_kept_and_reported(read):
    curve = read(CLEAN.replace("ttft_p50_ms", "ttft_p5O_ms"))[0]
    assert curve.points[0].extra == (("ttft_p5O_ms", "29.2"),)
    assert [notice.code for notice in curve.notices] == ["unknown_columns"]
    assert "did you mean ttft_p50_ms" in sentence(curve.notices[0])


def test_a_row_of_totals_is_left_out_and_reported(read):
    curves = read(CLEAN + "Total,,,,66,,,,2202,,,4170,0\n")
    assert [len(curve.points) for curve in curves] == [3, 1]
    assert [notice.code for notice in curves[0].notices] == ["rows_left_out"]


def test_a_price_in_euros_is_not_passed_off_as_dollars(read):
    curve = read(CLEAN.replace("1.861", "€1.861").replace("2.999", "€2.999"))[0]
    assert (curve.hourly_cost, [notice.code for notice in curve.notices]) == (1.861, ["currency_not_converted"])


def test_each_sheet_of_a_workbook_is_a_curve(read):
    rows = [row[1:] for row in rows_of(CLEAN)]
    curves = read(workbook(gpu=rows[:4], cpu=[rows[0], rows[4]]))
    assert [(curve.name, len(curve.points)) for curve in curves] == [("gpu", 3), ("cpu", 1)]


def test_a_formula_with_no_result_is_not_read_as_empty(read):
    with pytest.raises(InputError, match=r"row 5: hourly_cost \('=24/8'\) is a formula with no result"):
        read(workbook(data=rows_of(CLEAN.replace("2.999", "=24/8"))))


@given(st.text("=+-@'\",;é x1", min_size=1).map(lambda text: text + "z").filter(lambda text: text == text.strip()))
def test_a_written_table_reads_back_and_holds_no_formula(read, name):
    curve = replace(read(CLEAN)[0], name=name)
    written = table_csv([curve])
    assert read(written) == (curve,)
    assert not rows_of(written)[1][0].startswith(("=", "+", "-", "@"))


@given(damaged(CLEAN))
def test_a_damaged_table_gives_valid_curves_or_a_message(read, text):
    try:
        curves = read(text)
    except InputError as error:
        assert "runs.csv" in str(error)
        return
    for curve in curves:
        audit_curve(curve)
        assert all(point.achieved_rps > 0 for point in curve.points)
        assert json.dumps([point_columns(point) for point in curve.points], allow_nan=False)
