"""The production loop on real servers: measure one replica, serve traffic on two under Prometheus, observe, reconcile.

    python benchmarks/production_loop.py --gguf smol-q8.gguf --out runs/two-replicas    # about 6 minutes
    python benchmarks/production_loop.py    # no servers: reconciles the run that is kept in measurements/

docs/measure.md says where llama.cpp and the model come from.
"""

import argparse
import asyncio
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import numpy as np
from llama_server import serving, tco

from tco.curves.table import read_table
from tco.measure.endpoint import parse_endpoint
from tco.measure.prompts import Mix, requests_of
from tco.measure.reply import Reply, replies_in
from tco.measure.session import open_session
from tco.measure.stream import Request

KEPT = Path(__file__).parent.parent / "measurements" / "smollm2-135m-cpu" / "two-replicas"
MIX = Mix(64, 16)
MEASURE_FLAGS = ("--lengths", str(MIX), "--lengths", "128:8", "--budget-s", "120", "--repeats", "1")
LOADS = (0.2, 0.5, 0.35)
"""Of two replicas' highest request rate, for a window each."""
WINDOW_S = 60
PLAN = """\
[traffic]
requests_per_day = {requests_per_day}
profile = "flat"
burstiness = "none"
input_tokens = {{ mean = 64, p95 = 93 }}
output_tokens = {{ mean = 16, p95 = 23 }}

[slo]
ttft_ms = 4000
tpot_ms = 300

[[candidate]]
name = "cpu"
measurements = ["replica.csv"]
rent = {{ hourly = 0.05 }}
fleet = {{ replicas = 2, spare = 0 }}
"""


@contextmanager
def scraping(urls: Sequence[str], port: int) -> Iterator[str]:
    targets = [{"targets": [url.removeprefix("http://") for url in urls]}]
    jobs = [{"job_name": "llama", "scrape_interval": "3s", "static_configs": targets}]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prometheus.yml").write_text(json.dumps({"scrape_configs": jobs}), encoding="utf-8")
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder) as server:
            try:
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()


async def serve_traffic(urls: Sequence[str], peak_rps: float) -> tuple[int, list[Reply]]:
    """Poisson arrivals, each to the replica with the fewest in flight. Gives the start, and what the client saw."""
    async with AsyncExitStack() as stack:
        sessions = [await stack.enter_async_context(open_session(parse_endpoint(url), None, 120)) for url in urls]
        in_flight, generator = [0] * len(urls), np.random.default_rng(0)

        async def routed(request: Request) -> object:
            in_flight[at := int(np.argmin(in_flight))] += 1
            outcome = await sessions[at].send(request, time.perf_counter())
            in_flight[at] -= 1
            return outcome

        start_s, sent = math.ceil(time.time()) + 15, []  # Prometheus has scraped the warm-up by then
        requests = requests_of(MIX, sessions[0].ruler, None, seed=0)
        for window, load in enumerate(LOADS):
            for offset_s in np.sort(
                generator.uniform(0, WINDOW_S - 5 * (window + 1 == len(LOADS)), round(load * peak_rps * WINDOW_S))
            ):
                await asyncio.sleep(start_s + window * WINDOW_S + offset_s - time.time())
                sent.append(asyncio.create_task(routed(next(requests))))
        replies = replies_in(await asyncio.gather(*sent))
        await asyncio.sleep(start_s + len(LOADS) * WINDOW_S + 5 - time.time())
        return start_s, replies


def run_servers(options: argparse.Namespace, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        urls = [
            stack.enter_context(serving(options.llama_server, options.gguf, options.port + at, at)) for at in (0, 1)
        ]
        tco("measure", urls[0], "--out", folder / "replica.csv", "--device", "cpu", *MEASURE_FLAGS)
        peak_rps = 2 * (read_table(folder / "replica.csv")[0].peak.achieved_rps or 0)
        prometheus = stack.enter_context(scraping(urls, options.port + 2))
        start_s, replies = asyncio.run(serve_traffic(urls, peak_rps))
        period = ("--start", start_s, "--period", len(LOADS) * WINDOW_S, "--step", WINDOW_S)
        tco("observe", prometheus, *period, "--output-tokens", MIX.output_tokens, "--out", folder / "actual.csv")
    plan = PLAN.format(requests_per_day=round(np.mean(LOADS) * peak_rps * 86_400, -3))
    (folder / "plan.toml").write_text(plan, encoding="utf-8")
    names = ("input_tokens", "output_tokens", "ttft_ms", "tpot_ms", "e2e_ms")
    means = {name: round(float(np.mean([getattr(reply, name) for reply in replies])), 1) for name in names}
    (folder / "client.json").write_text(json.dumps({"requests": len(replies), **means}) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gguf", type=Path, help="the model to serve; without it, an earlier run is reconciled")
    parser.add_argument("--out", type=Path, help="the folder of the run")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--port", type=int, default=8090, help="this and the next two are used")
    options = parser.parse_args()
    if options.gguf and not options.out:
        parser.error("--gguf needs --out")
    folder = (options.out or KEPT).resolve()
    if options.gguf:
        run_servers(options, folder)
    print("The client's own means:", (folder / "client.json").read_text(encoding="utf-8"), flush=True)
    subprocess.run([sys.executable, "-m", "tco", "reconcile", folder / "plan.toml", "--actual", folder / "actual.csv"])


if __name__ == "__main__":
    main()
