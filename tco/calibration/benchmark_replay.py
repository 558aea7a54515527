"""A set of benchmark runs, laid out once so that many replica models can be put through them quickly."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tco.arrays import Floats
from tco.calibration.load import Run
from tco.curves.model import METRICS, STATISTICS
from tco.sim.kernel.records import NONE, REQUEST, empty_lanes, idle_replicas
from tco.sim.kernel.replay import RUN, Bench, replay_runs
from tco.sim.kernel.state import E2E, TTFT
from tco.sim.kernel.step import step_costs
from tco.sim.model import ReplicaModel

FIGURES = ("throughput", *(f"{metric}_{statistic}" for metric in METRICS for statistic in STATISTICS))
"""Output tokens a second, then latencies in seconds."""
_BANDS = np.array([(0, 1), (0.45, 0.55), (0.89, 0.91), (0.94, 0.96), (0.987, 0.993)])
"""Each statistic is the mean of a band of the sorted latencies, which moves more smoothly than one of them does."""


class Replayed(NamedTuple):
    figures: Floats
    """[load, figure]"""
    batches: Floats
    """The mean while busy."""


class BenchmarkReplay:
    def __init__(self, runs: Sequence[Sequence[Run]]) -> None:
        """`runs` holds one or more for each load. Their replies are pooled."""
        flat = [run for its_runs in runs for run in its_runs]
        sizes = np.array([len(run.planned_s) for run in flat])
        self._runs = np.zeros(len(flat), RUN)
        self._runs["last"] = np.cumsum(sizes)
        self._runs["first"] = self._runs["last"] - sizes
        self._runs["clients"] = [run.clients for run in flat]
        self._runs["from_s"], self._runs["until_s"] = zip(*(run.window_s for run in flat), strict=True)
        self._runs["static"] = [run.is_static for run in flat]
        self._runs["gathers"] = [run.output_tokens.max() == 1 for run in flat]
        self._first_runs = np.cumsum([0, *map(len, runs[:-1])])
        self._is_cycle = np.array([its_runs[0].throughput == "cycle" for its_runs in runs])
        self._is_window = np.array([run.throughput == "window" for run in flat])
        self._stretches = np.array([its_runs[0].stretch for its_runs in runs])
        self._run_tokens = np.array([run.output_tokens.sum() for run in flat])

        self._requests = np.zeros(sizes.sum(), REQUEST)
        self._requests["input_tokens"] = np.concatenate([run.input_tokens for run in flat])
        self._requests["output_tokens"] = np.concatenate([run.output_tokens for run in flat])
        shares = np.repeat([run.cached_share for run in flat], sizes)
        prompts = self._requests["input_tokens"]
        self._requests["cached_tokens"] = np.minimum(prompts * shares, prompts - 1)
        self._planned_s = np.concatenate([run.planned_s for run in flat])
        self._longest_tokens = int((self._requests["input_tokens"] + self._requests["output_tokens"]).max())

        counted = np.concatenate([run.counted for run in flat])
        self._columns = np.where(counted, np.cumsum(counted) - 1, NONE)
        counts = np.array([sum(run.counted.sum() for run in its_runs) for its_runs in runs])
        starts = np.cumsum(counts) - counts
        self._spans = [slice(start, start + count) for start, count in zip(starts, counts, strict=True)]
        self._band_from = starts[:, None] + np.floor(counts[:, None] * _BANDS[:, 0]).astype(int)
        self._band_to = starts[:, None] + np.ceil(counts[:, None] * _BANDS[:, 1]).astype(int)
        self._mean_output = np.add.reduceat(self._requests["output_tokens"][counted].astype(float), starts) / counts
        self._latency_s = np.zeros((len(METRICS), counts.sum() + 1))  # `reduceat` needs a place past the end

    def replay(self, model: ReplicaModel) -> Replayed:
        if model.kv_cache_tokens and model.kv_cache_tokens < self._longest_tokens:
            model = replace(model, kv_cache_tokens=self._longest_tokens)
        runs = self._runs.copy()
        bench = Bench(
            runs=runs,
            replicas=idle_replicas(len(runs)),
            lanes=empty_lanes(len(runs)),
            requests=self._requests,
            planned_s=self._planned_s,
            places=self._columns,
            latency_s=self._latency_s,
            ends=np.zeros(model.max_batch + 1, np.int64),
            free_ticks=np.zeros(runs["clients"].max() + 1, np.int64),
        )
        replay_runs(step_costs(model), bench)
        statistics_s = self._statistics_s()
        statistics_s[:, [TTFT, E2E]] *= self._stretches[:, None, None]

        def total(values: Floats) -> Floats:
            return np.asarray(np.add.reduceat(values, self._first_runs))

        tokens = np.where(self._is_window, runs["window_tokens"], self._run_tokens)
        seconds = np.where(self._is_window, runs["until_s"] - runs["from_s"], runs["ended_s"])
        cycle = runs["clients"][self._first_runs] * self._mean_output / statistics_s[:, E2E, 0]
        throughput = np.where(self._is_cycle, cycle, total(tokens) / total(seconds))
        figures = np.column_stack((throughput, statistics_s.reshape(len(throughput), -1)))
        return Replayed(figures, total(runs["batch_seconds"]) / total(runs["busy_s"]))

    def _statistics_s(self) -> Floats:
        """[load, metric, statistic]"""
        for span in self._spans:
            self._latency_s[:, span].sort()
        edges = np.column_stack((self._band_from.ravel(), self._band_to.ravel())).ravel()
        sums_s = np.add.reduceat(self._latency_s, edges, axis=1)[:, ::2].reshape(len(METRICS), *self._band_to.shape)
        return np.asarray((sums_s / (self._band_to - self._band_from)).transpose(1, 0, 2))
