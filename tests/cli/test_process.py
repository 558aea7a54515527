"""How the program ends, seen from outside it."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /dev/full")

BUSY_COMMAND = """
import hashlib, sys, threading
from tco.cli import app, main

@app.command()
def busy(where: str):
    def work():
        print("started", flush=True)
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # Minutes in compiled code, as a simulation is.

    thread = threading.Thread(target=work)
    work() if where == "main" else (thread.start(), thread.join())

main()
"""


@pytest.mark.parametrize("where", ["main", "thread"])
def test_ctrl_c_ends_compiled_work_with_130_and_no_traceback(where):
    with subprocess.Popen(
        [sys.executable, "-c", BUSY_COMMAND, "busy", where],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_a_full_disk_and_a_closed_pipe_give_no_traceback(flag):
    reading, pipe = os.pipe()
    os.close(reading)
    for output, status, said in ((os.open("/dev/full", os.O_WRONLY), 2, b"No space left"), (pipe, 141, b"")):
        ran = subprocess.run([sys.executable, "-m", "tco", flag], stdout=output, stderr=subprocess.PIPE)
        os.close(output)
        assert (ran.returncode, said in ran.stderr, b"Traceback" in ran.stderr) == (status, True, False)
