"""Every request of the first replication, with all servers up, in order of arrival."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from tco.sim.deployment import Deployment
from tco.sim.evaluate import Workloads, branches
from tco.sim.kernel.jit import Records
from tco.sim.kernel.records import NONE
from tco.sim.kernel.state import LOGGED
from tco.sim.run import Runner, api_log
from tco.sim.tally import Bins
from tco.traffic.batch import RequestBatch, merged

_BLOCK = 65_536


def request_log(deployment: Deployment, workloads: Workloads) -> Iterator[Records]:
    """Blocks of `LOGGED` records. A second pool's replicas are numbered after the first's.

    Pools are simulated one after another, so each one's records wait in a temporary file until they are merged.
    """
    period_s, pools = workloads[0].demand.period_s, deployment.pools
    with ExitStack() as stack:
        files = [stack.enter_context(TemporaryFile()) for _ in pools]
        sinks = [partial(_write, file, pools[0].most_running * place) for place, file in enumerate(files)]
        for places, served in branches(deployment, workloads):
            places = tuple(place for place in places if pools[place].most_running or not pools[place].fit)
            runner = Runner(tuple(pools[at] for at in places), served, sinks=[sinks[at] for at in places])
            if runner.pools[0].fit:
                runner.run(runner.arrivals(0), Bins.one(period_s), 0.0, period_s)
            else:
                for batch in runner.batches(runner.arrivals(0), 0.0, period_s):
                    sinks[places[0]](api_log(runner.pools[0], batch.billable()))
        for batch in merged(map(_read, files)):
            yield batch.structure


def _write(file: IO[bytes], first_replica: int, records: Records) -> None:
    records["replica"] += first_replica * (records["replica"] != NONE)
    file.write(records.tobytes())


def _read(file: IO[bytes]) -> Iterator[RequestBatch]:
    """As batches that carry the records along, so that they merge as requests do."""
    file.seek(0)
    while len(records := np.frombuffer(file.read(_BLOCK * LOGGED.itemsize), LOGGED)):
        yield RequestBatch(records["arrival_s"], records["input_tokens"], records["output_tokens"], structure=records)
