"""How the kernel is compiled.

Its functions allocate nothing, so Numba's reference counting is off; it would cost more than the simulation does.
"""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One element of a structured array, with its fields as attributes."""
Records = Any

at = np.uint64
"""Marks an index that is never negative, which spares Numba its test for one."""

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_HELPER = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def inlined(function: Function) -> Function:
    """For the steps that every request takes."""
    return cast(Function, _compiled_once(njit(forceinline=True, **_HELPER)(function)))


def called(function: Function) -> Function:
    """For rare steps, kept out of line so that the loop stays small and compiles quickly."""
    return cast(Function, _compiled_once(njit(**_HELPER)(function)))


def _compiled_once(dispatcher: Any) -> Any:
    """Numba would compile it again for each width of integer and for each constant that it is called with."""
    template_for = dispatcher.get_call_template

    def widened(kind: Any) -> Any:
        return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)

    dispatcher.get_call_template = lambda kinds, keywords: template_for(tuple(map(widened, kinds)), keywords)
    return dispatcher


def entry(function: Function) -> Function:
    """For what Python calls. Numba's cache watches one file only, so the name carries a digest of all of them."""
    function.__qualname__ += f"_{_SOURCES.hexdigest()[:12]}"
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(Function, njit(**_OPTIONS)(function))


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. A fleet of thousands otherwise waits on memory most of the time."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, to keep, as data

    return types.void(array, index), generate


prefetch = intrinsic(_prefetch)


class _SaysItIsCompiling(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("tco."):
            self.said = True
            logging.getLogger("tco").warning("Compiling the simulator. This happens once after installing.")

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _SaysItIsCompiling())
