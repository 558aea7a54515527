"""Editing a workbook as its reader would, and having LibreOffice work every formula out again."""

import io
import re
import shutil
import subprocess
import zipfile
from functools import cached_property

import openpyxl
from openpyxl.utils.cell import coordinate_to_tuple

from tests.conftest import skip_outside_ci

_STORED_VALUE = re.compile(r"</f><v>[^<]*</v>")
_DEFINED_NAME = re.compile(r'<definedName name="(\w+)">\'?([^!\']+)\'?!\$([A-Z]+)\$(\d+)<')


class Values:
    """What a preview shows: the stored values, with no formula worked out."""

    def __init__(self, content):
        self.content = content
        self._book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, read_only=True)
        self._rows, self.sheets = {}, self._book.sheetnames

    def rows(self, sheet):
        if sheet not in self._rows:
            self._rows[sheet] = list(self._book[sheet].iter_rows(values_only=True))
        return self._rows[sheet]

    def __getitem__(self, name):
        ((sheet, address),) = self._book.defined_names[name].destinations
        row, column = coordinate_to_tuple(address.replace("$", ""))
        return self.rows(sheet)[row - 1][column - 1]

    def of(self, key, candidate):
        return self[name_of(key, candidate)]

    def banner(self, sheet):
        return (self.rows(sheet)[2][0] or "").strip()

    @cached_property
    def cells(self):
        return {
            (sheet, row, column): value
            for sheet in self._book.sheetnames
            for row, values in enumerate(self.rows(sheet), start=1)
            for column, value in enumerate(values, start=1)
            if value not in (None, "")
        }

    @property
    def ranking(self):
        """The rows of Summary's ranking tables."""
        rows, found = iter(self.rows("Summary")), []
        for row in rows:
            if row[:2] == ("Candidate", "Status"):
                while (row := next(rows))[1]:
                    found.append(row)
        return found


def name_of(key, candidate):
    return re.sub(r"[^a-z0-9]+", "_", f"{key}_{candidate}".lower().replace("é", "e")).strip("_")


def edited(content, inputs):
    """With these named cells of Inputs typed over, and no formula's value left, so that none can be passed on."""
    source, copy = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    places = {
        name: column + row for name, _, column, row in _DEFINED_NAME.findall(source.read("xl/workbook.xml").decode())
    }
    with zipfile.ZipFile(copy, "w") as target:
        for part in source.namelist():
            xml = source.read(part).decode()
            if part.startswith("xl/worksheets/"):
                xml = _STORED_VALUE.sub("</f>", xml)
            for name, value in inputs.items() if part == "xl/worksheets/sheet2.xml" else ():
                typed = f' t="inlineStr"><is><t>{value}</t></is>' if isinstance(value, str) else f"><v>{value!r}</v>"
                xml, count = re.subn(rf'(<c r="{places[name]}" s="\d+")[^>]*><v>[^<]*</v>', rf"\1{typed}", xml)
                assert count == 1, f"{name} is no input"
            target.writestr(part, xml)
    return copy.getvalue()


def recalculated(workbooks, folder):
    """`workbooks` maps any key to a workbook's bytes and the inputs to change. LibreOffice starts once."""
    paths = {key: folder / f"{number}.xlsx" for number, key in enumerate(workbooks)}
    for key, (content, inputs) in workbooks.items():
        paths[key].write_bytes(edited(content, inputs))
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [libreoffice(), profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run([*command, *paths.values()], check=True, capture_output=True, timeout=600)
    return {key: Values((folder / "out" / path.name).read_bytes()) for key, path in paths.items()}


def libreoffice():
    return shutil.which("soffice") or skip_outside_ci("needs LibreOffice Calc (soffice)")
