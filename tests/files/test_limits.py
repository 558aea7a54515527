import gzip
import os

import pytest

from tco.curves.table import read_table
from tco.errors import InputError
from tco.files import limits
from tco.files.output import check_writable, write_atomically
from tco.files.text import read_text
from tests.files.saving import load_table, save, workbook


def test_a_file_over_500_mb_is_refused_by_its_size(tmp_path):
    path = save(tmp_path / "big.csv", "a,b\n")
    os.truncate(path, 500_000_001)
    with pytest.raises(InputError, match="501 MB, over the limit of 500 MB"):
        read_text(path)


def test_too_many_rows_are_refused_before_and_while_parsing(tmp_path):
    path = save(tmp_path / "long.csv", "a,b\n" + "1,2\n" * 200)
    assert len(load_table(path, bool, max_rows=200)) == 200
    with pytest.raises(InputError, match="limit of 199 rows"):
        load_table(path, bool, max_rows=199)
    with pytest.raises(InputError, match="limit of 100 rows"):
        limits.check_lines(path, 100)


def test_nesting_counts_brackets_outside_strings():
    limits.check_nesting("[" * 100 + '"' + "[" * 500 + '"', "x.json")
    with pytest.raises(InputError, match="limit of 100 levels"):
        limits.check_nesting("[" * 101, "x.json")


def test_a_workbook_is_judged_by_its_unpacked_size(tmp_path, monkeypatch):
    path = save(tmp_path / "t.xlsx", workbook(data=[["concurrency"] * 50] * 50))
    monkeypatch.setattr(limits, "MAX_XLSX_UNPACKED_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match="unpacks to"):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (gzip.compress(b"a,b")[:-9], "is compressed, and cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(20), "old or password-protected Excel"),
        (b"\x89PNG" + bytes(40), "not a text file"),
        ("a,b\n1,2".encode("utf-16")[:-1], "cut short"),
        (workbook(data=[["a"]])[:300], "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_table_is_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        load_table(save(tmp_path / "t.csv", content), bool)


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    source = save(tmp_path / "in.csv", "a")
    (tmp_path / "out.csv").hardlink_to(source)
    with pytest.raises(InputError, match="is an input"):
        check_writable(tmp_path / "out.csv", [source])


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    target = save(tmp_path / "out.html", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(target, b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.html", "old")]
