"""Made-up model servers whose totals are known, as /metrics pages or as a real Prometheus server's history."""

import shutil
import socket
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress

import httpx

from tests.conftest import skip_outside_ci

START_S = 1_767_225_600
"""2026-01-01."""
SCRAPE_S = 30
BOUNDS_S = ("0.01", "0.1", "0.25", "1.0", "10.0", "+Inf")


def _histogram(name, value_s, count):
    buckets = {(f"{name}_bucket", f'le="{bound}"'): count * (value_s <= float(bound)) for bound in BOUNDS_S}
    return {(f"{name}_sum", ""): value_s * count, (f"{name}_count", ""): count, **buckets}


def page(kind, requests):
    """After so many requests of 1,000 tokens in, a quarter of them cached, and 200 out, at 200 ms and 20 ms."""
    if kind == "llamacpp":
        counters = {"prompt_tokens": 1000, "tokens_predicted": 200, "tokens_predicted_seconds": 199 * 0.02}
        return {("llamacpp:requests_processing", ""): 1} | {
            (f"llamacpp:{name}_total", ""): each * requests for name, each in counters.items()
        }
    series = {("prompt_tokens_total", ""): 1000 * requests, ("generation_tokens_total", ""): 200 * requests}
    series |= _histogram("time_to_first_token_seconds", 0.2, requests)
    if kind == "sglang":
        series |= {("num_requests_total", ""): requests, ("cached_tokens_total", ""): 250 * requests}
        series |= {("num_running_reqs", f'tp_rank="{rank}"'): 1 for rank in range(2)}
        series |= _histogram("inter_token_latency_seconds", 0.02, 199 * requests)
    else:
        series |= {("request_success_total", f'finished_reason="{why}"'): requests / 2 for why in ("stop", "length")}
        series["num_requests_running", ""] = 1
    if kind == "vllm":
        series |= {("prefix_cache_hits_total", ""): 250 * requests, ("prefix_cache_queries_total", ""): 1000 * requests}
        series |= _histogram("request_time_per_output_token_seconds", 0.02, requests)
    if kind == "old-vllm":
        series |= {("gpu_prefix_cache_hit_rate", ""): 0.25}
        series |= _histogram("time_per_output_token_seconds", 0.02, 199 * requests)
    return {(f"{kind.removeprefix('old-')}:{name}", labels): value for (name, labels), value in series.items()}


def _series(name, *labels):
    return f"{name}{{{','.join(filter(None, labels))}}}"


def page_text(kind, requests, model="chat"):
    label = "" if kind == "llamacpp" else f'model_name="{model}"'
    return "".join(f"{_series(name, own, label)} {value}\n" for (name, own), value in page(kind, requests).items())


class History:
    def __init__(self):
        self.samples, self.served = defaultdict(list), Counter()

    def run(self, kind, job, instance, from_s, to_s, *, rps=2.0, model="chat", already=0, unscraped=(0, 0)):
        """One life of one replica. Scrapes fall off the windows' edges."""
        labels = f'job="{job}",instance="{instance}"' + ("" if kind == "llamacpp" else f',model_name="{model}"')
        self.served[job] += rps * (to_s - from_s)
        for time_s in range(from_s + 7, to_s + 8, SCRAPE_S):
            if not unscraped[0] <= time_s < unscraped[1]:
                for (name, own), value in page(kind, already + rps * (min(time_s, to_s) - from_s)).items():
                    self.samples[_series(name, own, labels)].append(f"{value} {START_S + time_s}")

    @contextmanager
    def served_by_prometheus(self, folder):
        if not (shutil.which("prometheus") and shutil.which("promtool")):
            skip_outside_ci("needs Prometheus")
        lines = [f"{series} {sample}\n" for series, samples in self.samples.items() for sample in samples]
        (folder / "samples").write_text("".join(lines) + "# EOF\n")
        (folder / "prometheus.yml").write_text("")
        load = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
        subprocess.run(load, cwd=folder, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"]
        server = subprocess.Popen(
            ["prometheus", *flags, f"--web.listen-address={address}"], cwd=folder, stderr=subprocess.DEVNULL
        )
        try:
            while not _is_ready(address):
                assert server.poll() is None, "Prometheus did not start"
                time.sleep(0.05)
            yield f"http://{address}"
        finally:
            server.kill()
            server.wait()


def _is_ready(address):
    with suppress(httpx.HTTPError):
        return httpx.get(f"http://{address}/-/ready", trust_env=False).is_success
    return False
