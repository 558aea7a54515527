"""Fits on disk, named by a digest of their inputs and of the code that made them.

The cache only saves time: a file that is damaged is made again, and a folder that cannot be written is done without.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy
import platformdirs
import scipy
from pydantic import TypeAdapter

Value = TypeVar("Value")


def cache_folder() -> Path:
    return Path(os.environ.get("TCO_CACHE_DIR") or platformdirs.user_cache_path("tco")).expanduser()


def cached(inputs: str, form: TypeAdapter[Value], make: Callable[[], Value]) -> Value:
    path = cache_folder() / f"fit-{_digest(_code_version() + inputs.encode()).decode()}.json"
    with contextlib.suppress(OSError, ValueError):
        checksum, _, body = path.read_bytes().removeprefix(b'["').partition(b'",')
        if checksum == _digest(body[:-1]):
            return form.validate_json(body[:-1])
    value = make()
    body = form.dump_json(value)
    with contextlib.suppress(OSError):
        _write(path, b'["%s",%s]' % (_digest(body), body))
    return value


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, since another process may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        draft.write_bytes(content)
        draft.replace(path)


@functools.cache
def _code_version() -> bytes:
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *here.parent.glob("sim/kernel/*.py"), here.parent / "sim" / "model.py"])
    return _digest(f"{numpy.__version__} {scipy.__version__}".encode() + b"".join(map(Path.read_bytes, sources)))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:32].encode()
