"""How large an input may be. Each limit is far above real use, and is checked before the work that it bounds."""

import math
import re
import stat
import zipfile
from itertools import accumulate
from pathlib import Path

from tco.errors import InputError

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 500 * MEGABYTE
MAX_SCENARIO_BYTES = 5 * MEGABYTE
MAX_TRACE_BYTES = 20_000 * MEGABYTE
MAX_XLSX_UNPACKED_BYTES = 500 * MEGABYTE
MAX_TRACE_ROWS = 50_000_000
MAX_TABLE_ROWS = 100_000
MAX_COLUMNS = 2000
MAX_NESTING = 100
HEADER_WITHIN_ROWS = 60

_ALL_BUT_BRACKETS = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+"?)++')


def check_file(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> None:
    """Refuse what is missing, not a plain file, empty or too large, without opening it."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise InputError(f"{path}: does not exist. Check the name and the folder.") from None
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    if stat.S_ISDIR(status.st_mode):
        raise InputError(f"{path}: is a folder. Give a file.")
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: is a pipe or a device. Save its content to a file, and give that.")
    if status.st_size == 0:
        raise InputError(f"{path}: is empty. Check that whatever wrote it finished.")
    if status.st_size > limit_bytes:
        raise too_large(path, f"is {_megabytes(status.st_size)},", limit_bytes)


def check_lines(path: Path, limit: int) -> None:
    """Refuse a text file with too many rows at the speed of the disk, before any is parsed."""
    try:
        if path.stat().st_size <= limit:
            return
        lines = 0
        with path.open("rb") as file:
            while block := file.read(4 * MEGABYTE):
                if (lines := lines + block.count(b"\n")) > limit + HEADER_WITHIN_ROWS:
                    raise too_many_rows(path, limit)
    except OSError as error:
        raise unreadable(path, error) from error


def check_nesting(json_text: str, origin: str | Path) -> None:
    """Refuse JSON whose brackets nest so deep that parsing or walking it would exhaust the stack."""
    brackets = _ALL_BUT_BRACKETS.sub("", json_text)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in brackets)
    if any(depth > MAX_NESTING for depth in depths):
        raise InputError(
            f"{origin}: nests deeper than the limit of {MAX_NESTING} levels. Check that it is the right file."
        )


def check_unpacked_size(workbook: zipfile.ZipFile, path: Path) -> None:
    """The declared sizes can be trusted: `zipfile` stops reading a member at its declared size."""
    size = sum(member.file_size for member in workbook.infolist())
    if size > MAX_XLSX_UNPACKED_BYTES:
        raise InputError(
            f"{path}: unpacks to {_megabytes(size)}, over the limit of "
            f"{_megabytes(MAX_XLSX_UNPACKED_BYTES)}. Save the sheet as CSV."
        )


def too_large(path: Path, size: str, limit_bytes: int) -> InputError:
    return InputError(
        f"{path}: {size} over the limit of {_megabytes(limit_bytes)}. Split it, or leave out what is not needed."
    )


def too_many_rows(path: Path, limit: int) -> InputError:
    return InputError(f"{path}: has more than the limit of {limit:,} rows. Split it, or keep a shorter period.")


def _megabytes(size_bytes: int) -> str:
    return f"{math.ceil(size_bytes / MEGABYTE):,} MB"


def unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: cannot be read ({getattr(error, 'strerror', error)}). Check its name and permissions.")
