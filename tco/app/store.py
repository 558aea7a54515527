"""Where plans are kept: a folder each in the user's data folder, named by an id that cannot be guessed.

A plan's folder is an unzipped bundle, so `tco compare FOLDER/scenario.toml` runs it.
"""

import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Collection
from pathlib import Path

import platformdirs

from tco.comparison.bundle import SCENARIO_NAME
from tco.errors import InputError
from tco.files.limits import MEGABYTE
from tco.files.uploads import MAX_KEPT_BYTES
from tco.units import SECONDS_PER_DAY

KEPT_DAYS = 180
MAX_PLANS = 1000
MAX_TOTAL_BYTES = 20_000 * MEGABYTE
HISTORY_NAME = "history.json"
"""Written at a plan's first change. A plan without it holds no one's work."""
_OWNER_NAME = "owner"
_TOKEN = re.compile("[0-9a-f]{32}")


def plans_folder() -> Path:
    return Path(os.environ.get("TCO_DATA_DIR") or platformdirs.user_data_path("tco")).expanduser().resolve() / "plans"


def new_token() -> str:
    """128 random bits: a plan's id, or the name by which a browser is known again."""
    return secrets.token_hex(16)


def is_token(text: object) -> bool:
    return isinstance(text, str) and bool(_TOKEN.fullmatch(text))


def find(plan_id: object) -> Path | None:
    home = plans_folder() / str(plan_id)
    return home if is_token(plan_id) and (home / SCENARIO_NAME).is_file() else None


def create(browser: str, in_use: Collection[Path]) -> Path:
    """An empty folder for a new plan. No one's work is deleted to make room for it."""
    home = plans_folder() / new_token()
    try:
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _clear_out(in_use)
        if len(_homes()) >= MAX_PLANS:
            raise InputError(f"This server keeps its limit of {MAX_PLANS:,} plans. Open one of yours and delete it.")
        home.mkdir()
        (home / _OWNER_NAME).write_text(_digest(browser), "ascii")
    except OSError as error:
        raise InputError(
            f"The data folder cannot be written ({error.strerror}). Set TCO_DATA_DIR to another, and start again."
        ) from error
    return home


def belongs_to(home: Path, browser: str) -> bool:
    try:
        return (home / _OWNER_NAME).read_text("ascii") == _digest(browser)
    except OSError:
        return False


def changed_by(browser: str) -> list[Path]:
    """From the one last opened."""
    homes = [home for home in _homes() if belongs_to(home, browser) and (home / HISTORY_NAME).exists()]
    return sorted(homes, key=opened_at, reverse=True)


def opened_at(home: Path) -> float:
    try:
        return home.stat().st_mtime
    except FileNotFoundError:  # Deleted by another visitor's thread.
        return 0.0


def delete(home: Path) -> None:
    shutil.rmtree(home, ignore_errors=True)


def room_bytes(home: Path) -> int:
    """What the plan may still add."""
    return min(MAX_KEPT_BYTES - _size_bytes(home), MAX_TOTAL_BYTES - _size_bytes(home.parent))


def _clear_out(in_use: Collection[Path]) -> None:
    """Plans that were not opened for long go, and so do the oldest unchanged ones when there are too many."""
    homes = _homes()
    too_many = len(homes) + 1 - MAX_PLANS
    for home in sorted(set(homes) - set(in_use), key=opened_at):
        is_old = time.time() - opened_at(home) > KEPT_DAYS * SECONDS_PER_DAY
        if is_old or (too_many > 0 and not (home / HISTORY_NAME).exists()):
            delete(home)
            too_many -= 1


def _homes() -> list[Path]:
    return [home for home in plans_folder().glob("*") if is_token(home.name)]


def _size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("[!.]*") if path.is_file())


def _digest(browser: str) -> str:
    return hashlib.sha256(browser.encode()).hexdigest()
