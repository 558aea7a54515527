import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tco.cache import Cache, remembered


def test_threads_that_ask_at_once_make_the_value_once():
    calls, all_ask = [], threading.Barrier(4)

    @remembered(8)
    def slow(key):
        calls.append(key)
        threading.Event().wait(0.05)
        return [key]

    def ask(_):
        all_ask.wait()
        return slow("key")

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, range(4))) == [["key"]] * 4
    assert calls == ["key"]


def test_a_value_that_failed_is_made_again():
    cache = Cache(1)
    with pytest.raises(ZeroDivisionError):
        cache.recall("key", lambda: 1 / 0)
    assert cache.recall("key", lambda: 2) == 2


def test_the_oldest_values_go_until_the_rest_fit_but_the_newest_stays():
    cache = Cache(5, len)
    for key in ("aa", "bb", "cc"):
        cache.put(key, key)
    assert [cache.get(key) for key in ("aa", "bb", "cc")] == [None, "bb", "cc"]
    cache.put("long", "x" * 9)
    assert [cache.get(key) for key in ("bb", "cc", "long")] == [None, None, "x" * 9]
