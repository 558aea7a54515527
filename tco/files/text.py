"""Text in whatever encoding and line ending it was saved with, plain or gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from tco.errors import InputError
from tco.files.limits import MAX_FILE_BYTES, MAX_TRACE_BYTES, MEGABYTE, check_file, too_large, unreadable

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    b"PK\x03\x04": "is a zip archive or a workbook, not text. Unpack it, or save it as text.",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file. Save it as xlsx or CSV, with no password.",
}
_BINARY = "is not a text file, or is cut short. Check that it is the right file, and that it was copied whole."
_NOT_ASCII = bytes(range(0x80, 0x100))


def read_text(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> str:
    """The whole file, with plain newlines and no byte-order mark."""
    with open_text(path, limit_bytes) as file:
        text = file.read(limit_bytes + 1)
    if len(text) > limit_bytes:
        raise too_large(path, "unpacks to a size", limit_bytes)
    if not text or text.isspace():
        raise InputError(f"{path}: is empty. Check that whatever wrote it finished.")
    return _checked(text, path)


def read_start(path: Path, characters: int = 262_144) -> str:
    """Enough of a file of any size to tell its format. The last line may be cut."""
    with open_text(path, MAX_TRACE_BYTES) as file:
        return _checked(file.read(characters), path)


@contextmanager
def open_text(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> Iterator[TextIO]:
    """For reading line by line. The first megabyte decides the encoding."""
    check_file(path, limit_bytes)
    try:
        with path.open("rb") as raw, gzip.open(raw) if raw.peek().startswith(_GZIP) else raw as content:
            encoding = _encoding(content.read(MEGABYTE), path)
            content.seek(0)
            with io.TextIOWrapper(content, encoding, errors="replace") as file:
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: is compressed, and cut short or damaged. Copy it again.") from error
    except OSError as error:
        raise unreadable(path, error) from error


def _encoding(start: bytes, path: Path) -> str:
    # Figures and log lines are not prose, so the library's test of looking like a language is kept to the first
    # characters and rejects nothing. UTF-16 always holds zero bytes.
    match = from_bytes(
        start.rstrip(_NOT_ASCII),
        cp_isolation=ENCODINGS,
        cp_exclusion=None if 0 in start else ["utf_16_le", "utf_16_be"],
        steps=1,
        chunk_size=16,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None or start[:4] in _NOT_TEXT:
        raise InputError(f"{path}: {_NOT_TEXT.get(start[:4], _BINARY)}")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def _checked(text: str, path: Path) -> str:
    if "\0" in text:
        raise InputError(f"{path}: {_BINARY}")
    return text.lstrip("\ufeff").removesuffix("\x1a")  # DOS tools end a file with Ctrl-Z.
