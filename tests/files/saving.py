"""A clean CSV saved again in the ways that people and spreadsheets save one, and damaged at random."""

import csv
import gzip
import io
import re

import openpyxl
from hypothesis import strategies as st

from tco.files.limits import MAX_TRACE_ROWS
from tco.files.loading import load_sheet
from tco.files.sheets import find_sheets

NUMBER = re.compile(r"\d+(\.\d+)?")


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def joined(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def with_numbers(text, respell):
    return [[respell(cell) if NUMBER.fullmatch(cell) else cell for cell in row] for row in rows_of(text)]


def with_header(text, respell):
    header, *rows = rows_of(text)
    return joined([[respell(name) for name in header], *rows])


def grouped(cell, thousands=",", decimal="."):
    whole, _, fraction = cell.partition(".")
    return f"{int(whole):,}".replace(",", thousands) + (decimal + fraction if fraction else "")


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16 with tabs": lambda text: joined(rows_of(text), "\t").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "big-endian utf-16": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "decimal commas": lambda text: joined(with_numbers(text, lambda cell: cell.replace(".", ",")), ";"),
    "thousands commas": lambda text: joined(with_numbers(text, grouped)),
    "thousands points": lambda text: joined(with_numbers(text, lambda cell: grouped(cell, ".", ",")), ";"),
    "thousands spaces": lambda text: joined(with_numbers(text, lambda cell: grouped(cell, "\u202f", ",")), ";"),
    "declared separator": lambda text: "sep=;\n" + joined(rows_of(text), ";"),
    "all quoted": lambda text: joined(rows_of(text), quoting=csv.QUOTE_ALL),
    "title": lambda text: "Results of March, second run\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n") + ",,\n",
    "margin": lambda text: joined([["", *row, ""] for row in rows_of(text)]),
    "padding": lambda text: joined([[f" {cell} " for cell in row] for row in rows_of(text)]),
    "upper case": lambda text: with_header(text, str.upper),
    "spaced words": lambda text: with_header(text, lambda name: name.replace("_", " ").title()),
    "repeated header": lambda text: text + text.splitlines()[0],
    "xlsx": lambda text: workbook(notes=[["About"]], data=[["Title"], [], *with_numbers(text, float)]),
    "xlsx of text": lambda text: workbook(data=rows_of(text)),
}


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


_SCRAPS = (
    *("", " ", "\n", ",", ";", '"', "'", "-", ".", ":", "=", "[", "]", "{", "}", "#", "\\", "\0", "\x1b", "é", "%"),
    *(
        "0",
        "-1",
        "nan",
        "NaN",
        "inf",
        "1e999",
        "1e-320",
        "9" * 30,
        "9" * 5000,
        "null",
        "true",
        "[]",
        "{}",
        '"x"',
        "5 ms",
    ),
)


@st.composite
def damaged(draw, text):
    """The text with a few of its words or marks replaced, or cut short."""
    pieces = re.findall(r"[\w.]+|\W", text)
    for _ in range(draw(st.integers(1, 3))):
        pieces[draw(st.integers(0, len(pieces) - 1))] = draw(st.sampled_from(_SCRAPS))
    return "".join(pieces[: draw(st.none() | st.integers(0, len(pieces)))])


def load_table(path, is_known, max_rows=MAX_TRACE_ROWS):
    return load_sheet(path, find_sheets(path, is_known)[0], max_rows)
