"""The same answers from a real Dask cluster on this machine, whose workers are separate processes."""

import os
import socket
import sys
from pathlib import Path

import pytest
import tomli_w
from typer.testing import CliRunner

from tco.cli import app
from tco.comparison import dask_executor as scheduler
from tco.comparison.dask_executor import on_cluster
from tco.comparison.planner import Planner
from tco.errors import InputError
from tco.report.document import comparison_document
from tests.comparison.made_up import candidate, scenario, scenario_keys, write_tables
from tests.conftest import skip_outside_ci

CANDIDATES = (
    candidate("gpu", rent={"hourly": 2}, fleet={"replicas": 2}),
    candidate("cpu", "cpu", rent={"hourly": 1}, fleet={"replicas": 14}),
)


def local_cluster(workers):
    try:
        from distributed import LocalCluster
    except ImportError:
        skip_outside_ci("needs the dask extra")
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


def tco(*arguments, status=0):
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def path(tmp_path):
    (write_tables(tmp_path) / "a.toml").write_text(tomli_w.dumps(scenario_keys(*CANDIDATES)))
    return tmp_path / "a.toml"


@pytest.mark.parametrize("command", ["compare", "simulate", "portfolio"])
def test_two_workers_print_what_this_machine_prints(cluster, path, command):
    before = cluster.scheduler.n_tasks
    remote = tco(command, path, "--json", "--scheduler", cluster.scheduler_address)
    assert cluster.scheduler.n_tasks > before
    assert remote.stdout == tco(command, path, "--json").stdout


def test_the_answer_survives_a_worker_killed_in_a_task_and_is_the_same_on_the_one_that_is_left(cluster, tmp_path):
    asked, marker = scenario(write_tables(tmp_path), *CANDIDATES), tmp_path / "killed"
    alone = comparison_document(Planner().compare(asked, "stated"))

    with on_cluster(cluster.scheduler_address) as mapper:

        def with_one_death(function, items):
            return mapper(_dying_once, [(marker, function, item) for item in items])

        assert comparison_document(Planner(with_one_death).compare(asked, "stated")) == alone
        assert int(marker.read_text()) != os.getpid()
        cluster.scale(1)
        cluster.sync(cluster._correct_state)
        assert len(cluster.scheduler.workers) <= 1
        assert comparison_document(Planner(mapper).compare(asked, "stated")) == alone


def _dying_once(work):
    marker, function, item = work
    try:
        with Path(marker).open("x") as file:
            file.write(str(os.getpid()))
    except FileExistsError:
        return function(item)
    os._exit(9)


def test_a_worker_with_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(scheduler, "__version__", "0.0.0")
    with on_cluster(cluster.scheduler_address) as mapper, pytest.raises(InputError, match=r"Install tco 0\.0\.0"):
        list(mapper(abs, [1]))


def test_a_cluster_without_workers_and_one_that_goes_away_are_errors_not_hangs():
    with local_cluster(0) as empty, on_cluster(empty.scheduler_address, connect_s=2, patience_s=0) as mapper:
        with pytest.raises(InputError, match="no worker"):
            list(mapper(abs, [1]))
        empty.close()
        with pytest.raises(InputError, match="connection was lost"):
            list(mapper(abs, [1]))


def test_a_closed_port_is_a_clear_error():
    pytest.importorskip("distributed")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"{address}: cannot reach"), on_cluster(address, connect_s=0.3):
            pass


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_what_is_no_address_is_refused(path, address):
    pytest.importorskip("distributed")
    assert "is not an address" in tco("compare", path, "--scheduler", address, status=2).stderr


def test_without_dask_it_says_which_extra_to_install(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "inference-tco[dask]" in tco("compare", path, "--scheduler", "tcp://127.0.0.1:1", status=2).stderr
