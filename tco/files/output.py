"""Writes that never leave half a file and never replace an input."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tco.errors import InputError


def check_writable(target: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse now, before a long run, what `write_atomically` would refuse after it."""
    try:
        _check(target, inputs)
    except OSError as error:
        raise _unwritable(target, error) from error


def _check(target: Path, inputs: Iterable[Path]) -> None:
    if target.is_dir():
        raise InputError(f"{target}: is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        raise InputError(f"{target}: is a device or a pipe. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"{target}: the folder {target.parent} does not exist. Create it or choose another.")
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise InputError(f"{target}: is an input of this run, and inputs are never overwritten. Choose another name.")
    for lock in (f"~${target.name}", f".~lock.{target.name}#"):  # Excel's and LibreOffice's
        if target.with_name(lock).exists():
            raise InputError(f"{target}: is open in a spreadsheet program ({lock}). Close it or choose another name.")
    if target.is_symlink() or target.exists():
        with suppress(FileNotFoundError):  # A link to a file that is yet to be written.
            if not target.stat().st_mode & 0o222:
                raise InputError(f"{target}: is read-only. Make it writable or choose another name.")
            target.open("r+b").close()
    tempfile.TemporaryFile(dir=target.resolve().parent).close()


def write_atomically(target: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace `target` in one step, or leave it as it was."""
    real = target.resolve()
    draft = real.with_name(f".{real.name[:40]}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        if real.exists():
            draft.chmod(real.stat().st_mode)
        draft.replace(real)
    except OSError as error:
        raise _unwritable(target, error) from error
    finally:
        if draft.exists():
            draft.unlink()


def _unwritable(target: Path, error: OSError) -> InputError:
    return InputError(f"{target}: cannot be written ({error.strerror}). Close it if it is open, or choose another.")
