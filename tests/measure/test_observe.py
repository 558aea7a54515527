"""`tco observe` against a real Prometheus that holds known series, mocks of a broken one, and saved pages."""

import json
import socket
from pathlib import Path

import httpx
import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from tco.cli import app
from tco.curves.observations import read_observations
from tests.measure.production import START_S, History, page_text

HOUR = 3600
PERIOD = ("--start", "2026-01-01", "--period", "4h")
OUT = Path("actual.csv")
TOKEN = "secret-0123456789"


def run(*arguments):
    return CliRunner().invoke(app, ["observe", *map(str, arguments)], catch_exceptions=False)


def observed(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return read_observations(OUT), {warning["code"] for warning in json.loads(result.stdout)["warnings"]}


@pytest.fixture(scope="module")
def history():
    history = History()
    history.run("vllm", "restart", "a", 0, HOUR + 90, already=5e6)
    history.run("vllm", "restart", "a", HOUR + 150, HOUR + 450, rps=5)
    history.run("vllm", "restart", "a", HOUR + 510, 4 * HOUR)
    history.run("vllm", "restart", "b", 0, 4 * HOUR, rps=1)
    history.run("sglang", "scaled", "a", 0, 4 * HOUR)
    history.run("sglang", "scaled", "b", HOUR // 2, HOUR)
    history.run("sglang", "scaled", "b", 2 * HOUR, 3 * HOUR)
    history.run("old-vllm", "gap", "a", 0, 4 * HOUR, unscraped=(HOUR, 2 * HOUR))
    history.run("vllm", "late", "a", HOUR, 2 * HOUR, already=5e6)
    history.run("old-vllm", "upgraded", "a", 0, HOUR)
    history.run("vllm", "upgraded", "a", 2 * HOUR, 3 * HOUR)
    history.run("llamacpp", "llama", "a", 0, 2 * HOUR)
    history.run("vllm", "other", "c", 0, HOUR // 2, model="coder")
    history.run("vllm", "other-again", "c", 0, HOUR // 2, model="coder")
    return history


@pytest.fixture(scope="module")
def url(history, tmp_path_factory):
    with history.served_by_prometheus(tmp_path_factory.mktemp("prometheus")) as address:
        yield address


@pytest.mark.parametrize("step", ["5m", "2h"])
@pytest.mark.parametrize(
    ("job", "replica_hours", "codes"),
    [
        ("restart", 8, {"counters_reset"}),
        ("scaled", 5.5, {"counters_reset"}),
        ("gap", 4, set()),
        ("late", 1, {"time_not_observed"}),
        ("upgraded", 2, {"time_not_observed", "counters_reset"}),
    ],
)
def test_totals_and_means_are_the_known_ones(url, history, job, replica_hours, codes, step):
    table, found = observed(url, *PERIOD, "--step", step, "--match", f"job={job}")
    assert table.requests.sum() == approx(history.served[job], rel=0.005)
    assert table.replica_hours == approx(replica_hours, rel=0.005)
    assert (table.input_tokens, table.output_tokens) == (approx(1000), approx(200))
    assert table.cached_prompt_share == approx(0.25)
    assert (table.latencies_ms["ttft_mean_ms"], table.latencies_ms["tpot_mean_ms"]) == (approx(200), approx(20))
    assert found - {"scrapes_missing"} == {"rough_percentiles", *codes}


def test_a_gap_is_neither_idle_nor_followed_by_a_spike(url):
    table, codes = observed(url, *PERIOD, "--match", '{job="gap", instance=~"a|b"}')
    assert table.requests / table.duration_s == approx(2, rel=0.08)
    assert table.replicas == approx(1) and "scrapes_missing" in codes


def test_the_last_window_is_shorter_when_the_step_does_not_divide_the_period(url):
    table, _ = observed(url, "--start", START_S + 600, "--period", "80m", "--step", "1h", "--match", "job=scaled")
    assert list(table.duration_s) == [3600, 1200]
    assert table.requests.sum() == approx(2 * (4800 + 1800), rel=0.001)


def test_replicas_are_counted_only_while_they_run(url):
    table, _ = observed(url, *PERIOD, "--step", "30m", "--match", "job=scaled")
    assert table.replicas == approx([1, 2, 1, 1, 2, 2, 1, 1], abs=0.01)
    assert table.start_s[1] == START_S + 1800


def test_percentiles_are_marked_as_rough_and_gaps_between_tokens_are_not_called_tpot(url):
    table, _ = observed(url, *PERIOD, "--match", "job=scaled")
    assert table.rough_percentiles and table.latencies_ms["ttft_p50_ms"] == approx(175)
    assert table.histograms["ttft"][3] == ((100, 0), (250, 1))
    assert "tpot_p50_ms" not in table.latencies_ms and table.histograms["itl"][3] == ((10, 0), (100, 1))


def test_a_period_of_more_than_11000_points_is_fetched_in_parts(url, history):
    table, _ = observed(url, *PERIOD, "--step", "1s", "--match", "job=llama", "--output-tokens", 200)
    assert table.requests.sum() == approx(history.served["llama"], rel=0.005)
    assert np.nanmedian(table.latencies_ms["tpot_mean_ms"]) == approx(20)


@pytest.mark.parametrize(
    ("flags", "message", "mend"),
    [
        (("--match", "job=~late|other"), "chat on vLLM, coder on vLLM", ("--model", "coder")),
        (("--match", "job=~late|scaled"), "choose it with --server", ("--server", "sglang")),
        (("--model", "coder"), "Add --match job=other", ("--match", "job=other")),
        (("--match", "job=llama"), "with --output-tokens", ("--output-tokens", 200)),
        (("--match", "job=absent"), 'no samples that match job="absent"', None),
        (("--match", "job=~("), "refused a query", None),
        (("--model", "absent"), "It has ", None),
    ],
)
def test_a_refusal_leaves_the_file_whole_and_its_mend_works(url, flags, message, mend):
    OUT.write_text("kept")
    result = run(url, *PERIOD, *flags)
    assert result.exit_code == 2 and message in result.stderr and OUT.read_text() == "kept"
    assert not mend or run(url, *PERIOD, *flags, *mend).exit_code == 0


def _answer(names):
    def handle(request):
        data = names if request.url.path.endswith("/values") else {"result": []}
        return httpx.Response(200, json={"status": "success", "data": data})

    return handle


@pytest.mark.parametrize(
    ("handle", "message"),
    [
        (lambda request: httpx.Response(401, text=request.headers["Authorization"]), "HTTP 401"),
        (lambda request: httpx.Response(302, headers={"Location": "/elsewhere"}), "Redirects are not followed"),
        (lambda request: httpx.Response(200, text="<html>"), "did not answer as Prometheus"),
        (lambda request: httpx.Response(422, json={"status": "error", "error": f"bad {TOKEN}"}), "refused a query"),
        (_answer([]), "is empty"),
        (_answer(["tgi_request_count", "up"]), "no metric set that is known. Its metrics begin with tgi, up"),
    ],
)
def test_a_server_that_cannot_be_read_is_named_with_the_cause_and_never_the_token(monkeypatch, handle, message):
    requests = []
    mock = httpx.MockTransport(lambda request: requests.append(request) or handle(request))
    monkeypatch.setattr(httpx, "HTTPTransport", lambda: mock)
    monkeypatch.setenv("TCO_PROMETHEUS_TOKEN", TOKEN)
    result = run("http://127.0.0.1:9090/prom/graph")
    assert result.exit_code == 2 and message in result.stderr and TOKEN not in result.output and not OUT.exists()
    assert {(each.method, each.headers["Authorization"]) for each in requests} == {("GET", f"Bearer {TOKEN}")}
    assert all(each.url.path.startswith("/prom/api/v1/") for each in requests)


def test_an_unreachable_server_is_an_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = run(f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert result.exit_code == 2 and "cannot be reached" in result.stderr


def pages(kind, *requests):
    for number, count in enumerate(requests):
        Path(f"{number}.txt").write_text(page_text(kind, count))
    return [f"{number}.txt" for number in range(len(requests))]


@pytest.mark.parametrize("kind", ["vllm", "old-vllm", "sglang"])
def test_pages_from_before_and_after_a_run_make_one_window(kind):
    table, _ = observed(*pages(kind, 100, 700, 0, 300), "--period", "10m")
    assert (len(table), table.duration_s, table.requests, table.replicas) == (1, 600, 900, 2)
    assert (table.input_tokens, table.cached_prompt_share, table.latencies_ms["tpot_mean_ms"]) == (1000, 0.25, 20)


@pytest.mark.parametrize(
    ("counts", "flags", "message"),
    [
        ((700, 100), ("--period", "1m"), "Give the earlier page first"),
        ((100, 100), ("--period", "1m"), "served no request"),
        ((100,), (), "one page tells no rate"),
        ((100, 700), (), "--period 10m"),
        ((100, 700), ("--period", "soon"), "give a length of time"),
    ],
)
def test_pages_that_tell_no_rate_are_refused(counts, flags, message):
    result = run(*pages("vllm", *counts), *flags)
    assert result.exit_code == 2 and message in result.stderr
