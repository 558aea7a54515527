"""Running llama.cpp's server and `tco`, for the benchmarks that use both."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

SERVER_FLAGS = ("--threads", "1", "--parallel", "4", "--ctx-size", "2048", "--cache-ram", "0", "--metrics")


def tco(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "tco", *map(str, arguments), "--json"]
    if (result := subprocess.run(command, stdout=subprocess.PIPE)).returncode:
        sys.exit(result.returncode)
    document: dict[str, Any] = json.loads(result.stdout)
    return document


@contextmanager
def serving(program: str, gguf: Path, port: int, cpu: int | None) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", port)):
        pass  # or whatever else listens there would be measured
    command = ["taskset", "-c", str(cpu)] if cpu is not None else []
    command += [program, "--model", str(gguf), "--alias", "SmolLM2-135M-Instruct", *SERVER_FLAGS]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-disable"]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, env=os.environ | {"MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}) as server:
        try:
            while not is_ready(url):
                if server.poll() is not None:
                    sys.exit(f"{program} ended with status {server.returncode}")
                time.sleep(0.5)
            yield url
        finally:
            server.terminate()


def is_ready(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False
