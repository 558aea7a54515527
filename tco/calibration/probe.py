"""One short run of some work, just below a replica's capacity, on which its variants can be compared cheaply."""

import math

import numpy as np

from tco.arrays import Floats
from tco.calibration.benchmark_replay import FIGURES, BenchmarkReplay
from tco.calibration.load import Run
from tco.curves.model import METRICS
from tco.scenario.targets import Slo
from tco.sim.capacity import capacity_rps
from tco.sim.model import ReplicaModel
from tco.traffic.arrivals import poisson
from tco.traffic.lengths import LengthMix

_PERCENTILES = (50, 90, 95, 99)
_WIDEST_RATIO = 8
"""Capacities are told apart from an eighth to eight times the replica's own."""
_HALVINGS = 8
_BACKLOG_SHARE = 0.05
"""A wait of this share of the run is a backlog, whatever the SLO allows."""


class Probe:
    def __init__(self, model: ReplicaModel, lengths: LengthMix, slo: Slo) -> None:
        count = min(max(2000, 12 * model.max_batch), 40_000)
        sent = poisson(0.98 * capacity_rps(model, lengths, slo) or 1e-4, count, lengths, seed=0)
        counted = np.arange(count) >= count // 4
        run = Run(sent.arrival_s, sent.input_tokens, sent.output_tokens, counted, count, "whole")
        self._benchmark = BenchmarkReplay([[run]])
        self._backlog_s = _BACKLOG_SHARE * float(sent.arrival_s[-1])
        tails = [min(_PERCENTILES, key=lambda each: abs(each / 100 - tier.attainment)) for tier in slo.tiers]
        self._columns = np.array([[FIGURES.index(f"{metric}_p{tail}") for metric in METRICS] for tail in tails])
        limits_ms = [[getattr(tier, f"{metric}_ms") or math.inf for metric in METRICS] for tier in slo.tiers]
        self._limits_s = np.array(limits_ms) / 1000

    def means_s(self, model: ReplicaModel) -> Floats:
        """For each metric."""
        return np.asarray(self._figures(model)[[FIGURES.index(f"{metric}_mean") for metric in METRICS]])

    def strains(self, model: ReplicaModel) -> Floats:
        """For each metric, its tail over its limit."""
        return self._strains(self._figures(model))

    def standing(self, model: ReplicaModel) -> tuple[float, float]:
        """Sorts replicas by capacity and then by room under the limits, the worst first.

        Slowing a replica is the same as speeding up its arrivals, so one run serves for every rate.
        """
        low, high = 1 / _WIDEST_RATIO, float(_WIDEST_RATIO)
        for _ in range(_HALVINGS):
            times = math.sqrt(low * high)
            figures = self._figures(model.slowed(times))
            strain = max(self._strains(figures).max() / times, figures[FIGURES.index("ttft_p95")] / self._backlog_s)
            low, high = (times, high) if strain <= 1 else (low, times)
        return low, -strain

    def _figures(self, model: ReplicaModel) -> Floats:
        return np.asarray(self._benchmark.replay(model).figures[0])

    def _strains(self, figures: Floats) -> Floats:
        return np.asarray((figures[self._columns] / self._limits_s).max(axis=0))
