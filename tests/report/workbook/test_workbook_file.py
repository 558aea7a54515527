"""The file itself, as a reader that works out no formula finds it."""

import io
import re
import zipfile
from dataclasses import replace

import openpyxl
import pytest

from tco.analyses.breakeven import break_even
from tco.report.verdict import verdict_text
from tco.report.workbook import workbook_report
from tco.report.workbook.book import Book
from tco.report.workbook.native_charts import cells, new_chart, place
from tco.version import __version__
from tests.report import awkward
from tests.report.workbook.agreement import assert_agrees
from tests.report.workbook.spreadsheets import Values

SHARED_FUNCTIONS = {
    *("AND", "COUNTIF", "FIXED", "IF", "IFERROR", "INDEX", "ISNUMBER", "MATCH", "MAX", "MIN", "MOD", "ROUND"),
    *("SUM", "SUMIF", "SUMPRODUCT"),
}


@pytest.fixture(scope="module")
def content():
    comparison = replace(awkward.comparison(), method="rough")
    breakeven = break_even(awkward.PLANNER, comparison, low=1e6, high=3e6)
    return workbook_report(awkward.PLANNER, comparison, breakeven, "=cmd|tco compare")


@pytest.fixture(scope="module")
def book(content):
    return openpyxl.load_workbook(io.BytesIO(content))


def cells_of(book, data_type):
    return [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == data_type]


def test_a_preview_shows_every_figure(content):
    values, comparison = Values(content), awkward.comparison()

    assert_agrees(values, comparison)
    assert {f"tco {__version__}", "=cmd|tco compare", verdict_text(comparison)} <= set(values.cells.values())
    assert all(any(file.sha256 in str(row[1]) for row in values.rows("Notes")) for file in comparison.inputs)


def test_every_formula_has_a_stored_value_even_when_it_has_nothing_to_say(book, content):
    stored = Values(content).cells

    assert [cell for cell in cells_of(book, "f") if (cell.parent.title, cell.row, cell.column) not in stored] == []


def test_an_input_s_row_has_one_number_to_type_over_and_says_whose_it_is(book):
    named = {row[6].value: row for row in book["Inputs"].iter_rows(min_row=5) if row[6].value}
    label, rate, unit, source = (cell.value for cell in named["hourly_1_1"][:4])

    assert (label, rate, unit, source) == ("Rental rate: =1+1", 2, "USD a replica-hour", "Stated: rent.hourly")
    for name, row in named.items():
        assert name in book.defined_names
        assert all(cell.value for cell in row[2:4]), name
        assert not any(isinstance(cell.value, int | float) for cell in row[2:]), name


def test_points_that_candidates_share_are_listed_once(book):
    owners = [row[0] for row in book["Measurements"].iter_rows(values_only=True) if row[1] == "closed"]

    assert owners == [awkward.JAVASCRIPT_WORD] * 4 + [awkward.SCRIPT] * 4


def test_it_keeps_to_the_limits_that_only_excel_enforces(book):
    for name in (*book.defined_names, *(name for sheet in book for name in sheet.defined_names)):
        assert re.fullmatch(r"[a-z][a-z0-9_]{2,254}", name)
        assert not re.match(r"[a-z]{1,3}\d+$|r\d*c\d|[rc]\d", name), f"{name} could be an address"
    for cell in cells_of(book, "f"):
        assert len(cell.value) <= 8192
        assert all(len(literal) <= 255 for literal in re.findall(r'"([^"]*)"', cell.value))
    assert all(len(rule.error) <= 255 for rule in book["Inputs"].data_validations.dataValidation)


def test_charts_with_a_long_name_each_take_the_page_s_width(book):
    assert len({chart.anchor._from.row for chart in book["Summary"]._charts}) == 3


def test_names_stay_text(book):
    assert set(awkward.NAMES) <= {cell.value for cell in cells_of(book, "s")}
    for cell in cells_of(book, "f"):
        assert not re.search(r"^=1\+1$|@x|<script>|cmd", cell.value), cell


@pytest.mark.parametrize("text", ["<r><t>&</r>", "#N/A", "Sheet!A1"])
def test_text_that_looks_like_the_file_s_own_markup_stays_text(text):
    book = Book("title", [])
    sheet = book.sheet("Sheet", "note", [10])
    cell = sheet.paragraph(text)
    sheet.paragraph(cell)
    chart = new_chart(sheet, text, type="bar")
    chart.add_series({"values": cells([cell])})
    place(sheet, [chart], rows=5)

    read = openpyxl.load_workbook(io.BytesIO(book.close()), data_only=True)["Sheet"]

    assert [(read[at].data_type, read[at].value.strip()) for at in ("A4", "A5")] == [("s", text)] * 2
    assert read._charts[0].title.tx.strRef is None


def test_formulas_use_only_functions_that_every_spreadsheet_has(book):
    used = {name for cell in cells_of(book, "f") for name in re.findall(r"([A-Z][A-Z.]+)\(", cell.value)}

    assert "SUMPRODUCT" in used
    assert used <= SHARED_FUNCTIONS


def test_no_figure_on_costs_is_pasted(book):
    figures = [cell for row in book["Costs"].iter_rows() for cell in row if cell.value is not None]

    assert {cell.data_type for cell in figures} == {"f", "s"}


def test_it_has_its_sheets_charts_and_drop_down(book, content):
    assert book.sheetnames[:9] == [
        *("Summary", "Inputs", "Costs", "Cash flow", "Simulation"),
        *("Break-even", "Sensitivity", "Measurements", "Notes"),
    ]
    assert all(sheet.freeze_panes for sheet in book.worksheets[:9])
    assert sum(name.startswith("xl/charts/chart") for name in zipfile.ZipFile(io.BytesIO(content)).namelist()) == 5
    (choice,) = (rule for rule in book["Inputs"].data_validations.dataValidation if rule.type == "list")
    assert [cell.value for (cell,) in book["Inputs"][choice.formula1]] == [0.25, 0.5, 1, 2, 5, 10]
