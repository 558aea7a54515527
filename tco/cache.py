"""Results that are kept so that asking again costs nothing: in memory, or on disk between runs.

A key names every input of its result, by value. A cache only saves time: a file that is damaged is made again, and a
folder that cannot be written is done without.
"""

import contextlib
import hashlib
import os
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from pathlib import Path
from typing import Any, Generic, TypeVar, cast
from weakref import WeakValueDictionary

import platformdirs
from pydantic import TypeAdapter
from pydantic_core import to_json

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])


class Cache(Generic[Value]):
    """The values that were used last, up to `size` in all, and at least one. Threads may share it."""

    def __init__(self, size: float, size_of: Callable[[Value], float] = lambda _: 1) -> None:
        self._size, self._size_of = size, size_of
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = threading.Lock()
        self._making: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            self._values[key] = value
            while len(self._values) > 1 and sum(map(self._size_of, self._values.values())) > self._size:
                self._values.popitem(last=False)
        return value

    def recall(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """A thread that asks while another is making the value waits for it."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            known = self.get(key)
            return self.put(key, make()) if known is None else known


def remembered(size: float, size_of: Callable[[Any], float] = lambda _: 1) -> Callable[[Function], Function]:
    """For a slow function of positional arguments, which several threads may call with the same ones at once."""

    def remembering(function: Function) -> Function:
        cache: Cache[Any] = Cache(size, size_of)
        return cast(Function, wraps(function)(lambda *key: cache.recall(key, lambda: function(*key))))

    return remembering


def cache_folder() -> Path:
    return Path(os.environ.get("TCO_CACHE_DIR") or platformdirs.user_cache_path("tco")).expanduser()


def cached(kind: str, key: object, form: TypeAdapter[Value], make: Callable[[], Value]) -> Value:
    """On disk. `key` is anything that pydantic writes as JSON, and includes the version of the code behind `make`."""
    path = cache_folder() / f"{kind}-{_digest(to_json(key)).decode()}.json"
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


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:32].encode()
