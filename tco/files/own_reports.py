"""Tells the reports that tco wrote from measurements, with which they share folders and some column names."""

import codecs
import os
import zipfile
from pathlib import Path

_END_BYTES = 256
_TABLES = (b"name,status,rank,recommended,", b"candidate,workload,arrival_s,")
_SHEETS = tuple(f'<sheet name="{name}"'.encode() for name in ("Summary", "Inputs", "Costs", "Cash flow"))


def is_own_report(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_END_BYTES).removeprefix(codecs.BOM_UTF8)
            file.seek(max(file.seek(0, os.SEEK_END) - _END_BYTES, 0))
            tail = file.read()
        if head.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as index:
                listing = index.read(2**16)
            return all(sheet in listing for sheet in _SHEETS)
    except Exception:  # A damaged archive fails in many ways. Whoever reads it next says what is wrong.
        return False
    is_page = b'<meta name="generator" content="tco ' in head
    return is_page or head.startswith(_TABLES) or b"\nMade by tco " in tail
