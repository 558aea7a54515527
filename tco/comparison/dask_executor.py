"""A Dask cluster as the planner's mapper. A task holds all its inputs and seeds, so it may run anywhere, or twice."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from tco.comparison.planner import Mapper
from tco.errors import InputError
from tco.version import __version__

CONNECT_S = 5.0
WITHOUT_WORKERS_S = 30.0
_POLL_S = 1.0


@contextmanager
def on_cluster(address: str, connect_s: float = CONNECT_S, patience_s: float = WITHOUT_WORKERS_S) -> Iterator[Mapper]:
    """`patience_s` is how long the cluster may be without a worker."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'inference-tco[dask]'") from None
    with _quietly(), _connected(distributed, address, connect_s) as client:
        yield _Cluster(distributed, client, address, patience_s).map


@contextmanager
def _quietly() -> Iterator[None]:
    """Dask logs a traceback for each failure that is reported here in a sentence."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _connected(distributed: Any, address: str, timeout_s: float) -> Any:
    try:
        if not address.strip():  # Given no address, Dask would start a cluster of its own.
            raise ValueError(address)
        return distributed.Client(address, timeout=timeout_s, set_as_default=False)
    except OSError:
        raise InputError(
            f"--scheduler {address}: cannot reach a Dask scheduler there (no answer in {timeout_s:g} s). Check the "
            "address and that the scheduler runs, or leave --scheduler out to use this machine."
        ) from None
    except (ValueError, TypeError, OverflowError, ImportError):
        raise InputError(f"--scheduler {address}: is not an address. Write it as tcp://HOST:8786.") from None


class _Cluster:
    def __init__(self, distributed: Any, client: Any, address: str, patience_s: float) -> None:
        self._distributed, self._client, self._patience_s = distributed, client, patience_s
        self._flag = f"--scheduler {address}"

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Dask runs a lost task again on another worker."""
        task = partial(_task(), __version__)
        try:
            futures = self._client.map(task, [pickle.dumps((function, item)) for item in items], pure=False)
            for future in futures:
                is_done, result = self._awaited(future)
                if not is_done:
                    raise InputError(f"{self._flag}: a worker has {result}. Install tco {__version__} on every worker.")
                yield result
        except self._distributed.KilledWorker:
            raise InputError(
                f"{self._flag}: several workers died on the same task. Give them more memory, or leave out --exact."
            ) from None
        except (CancelledError, OSError, self._distributed.client.ClosedClientError):
            raise InputError(f"{self._flag}: the connection was lost. Start the scheduler, and run again.") from None

    def _awaited(self, future: Any) -> Any:
        alone_since = None
        while True:
            try:
                return future.result(timeout=_POLL_S)
            except TimeoutError:
                if self._client.status != "running":
                    raise CancelledError from None
                alone_since = None if self._client.nthreads() else alone_since or time.monotonic()
            if alone_since and time.monotonic() - alone_since >= self._patience_s:
                raise InputError(
                    f"{self._flag}: the cluster has had no worker for {self._patience_s:g} s. Start some with "
                    "`dask worker ADDRESS`."
                )


def _task() -> Callable[[str, bytes], tuple[bool, Any]]:
    """A nested function travels as code, so the scheduler needs no tco, and a worker without it can say so."""

    def simulate(version: str, work: bytes) -> tuple[bool, Any]:
        try:
            from tco.version import __version__ as installed
        except ImportError:
            return False, "no tco"
        if installed != version:
            return False, f"tco {installed}"
        function, item = pickle.loads(work)
        return True, function(item)

    return simulate
