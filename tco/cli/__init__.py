"""The command line as a process: how it starts, and how it ends when it is interrupted or cannot print."""

import atexit
import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NoReturn

INTERRUPTED = 130
PIPE_CLOSED = 141
"""As a shell reports a program that SIGINT or SIGPIPE has ended."""
_CLEAN_UP_S = 1.0
_SHOW_CURSOR = b"\x1b[?25h\n"


def main() -> None:
    interrupted = _watch_for_ctrl_c()
    # Threads are used for whole candidates, and the libraries' many long-lived objects need no collecting.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        _run()
    except BaseException as error:
        # Ctrl-C can surface as any error from a library, and Typer and Rich turn a closed pipe into status 1.
        if interrupted.wait(0.01) or isinstance(error, KeyboardInterrupt):
            _leave(INTERRUPTED)
        if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
            _leave(PIPE_CLOSED)
        if isinstance(error, OSError):
            _leave(2, f"error: {error.filename or 'the output could not be written'}: {error.strerror or error}.\n")
        raise


def __getattr__(name: str) -> Any:
    """The program loads on first use, so that Ctrl-C is watched from the start."""
    if name == "app":
        from tco.cli.program import app

        return app
    raise AttributeError(f"module 'tco.cli' has no attribute {name!r}")


def _run() -> None:
    from tco.cli.program import app

    try:
        app(prog_name="tco")
    finally:
        if sys.stdout:
            sys.stdout.flush()


def _watch_for_ctrl_c() -> threading.Event:
    """Python raises KeyboardInterrupt only once compiled code returns, so a thread ends a process that lingers."""
    interrupted = threading.Event()
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while (numbers := receiver.recv(64)) and signal.SIGINT not in numbers:
            pass
        if numbers:
            interrupted.set()
            time.sleep(_CLEAN_UP_S)
            if os.isatty(2):  # A progress bar has hidden it.
                os.write(2, _SHOW_CURSOR)
            os._exit(INTERRUPTED)

    def report_unraisable(unraisable: Any) -> None:
        if not interrupted.wait(0.01):
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report_unraisable
    threading.Thread(target=watch, daemon=True).start()
    return interrupted


def _leave(status: int, message: str = "") -> NoReturn:
    """Without waiting for threads that are still simulating, or trying again to print what could not be printed."""
    with suppress(OSError):
        os.write(2, message.encode(errors="replace"))
    os._exit(status)
