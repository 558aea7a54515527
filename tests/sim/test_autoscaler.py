"""Examples worked by hand from Kubernetes' rule. The kernel and its reference share this code, so neither checks it."""

import numpy as np
import pytest
from pydantic import ValidationError

from tco.scenario.fleet import Autoscale
from tco.sim.fleet import Autoscaler, FleetLife, Scaling


def sizes(loads, replicas, interval_s=30, **policy):
    autoscaler = Autoscaler(Scaling(Autoscale(**{"max": 100} | policy), target_in_flight=10), replicas, 0.0)
    return [autoscaler.check(interval_s * (check + 1), load) for check, load in enumerate(loads)]


def test_a_fleet_gains_four_or_doubles_at_each_check():
    assert sizes([600] * 6, replicas=1) == [5, 10, 20, 40, 60, 60]


def test_frequent_checks_share_the_growth_of_fifteen_seconds():
    assert sizes([600] * 7, replicas=1, interval_s=5) == [5, 5, 5, 10, 10, 10, 20]


def test_a_load_within_a_tenth_of_the_target_changes_nothing():
    assert sizes([219, 181, 221], replicas=20, scale_down_delay_s=0) == [20, 20, 23]
    assert sizes([179], replicas=20, scale_down_delay_s=0) == [18]


def test_a_fleet_shrinks_to_the_most_that_was_wanted_within_the_delay():
    assert sizes([200, 80, 50, 10, 10, 10], replicas=20, scale_down_delay_s=70) == [20, 20, 20, 8, 5, 1]


def test_a_spike_that_has_passed_stops_the_growth():
    assert sizes([600, 10, 10], replicas=1) == [5, 5, 5]


class SteadyLoad:
    in_flight, arrivals, is_quiet, next_arrival_s = 200, 0, False, np.inf

    def __init__(self):
        self.now_s, self.opened = 0.0, []

    def run_until(self, until_s):
        self.now_s = until_s

    def switch(self, replicas, accepting):
        self.opened += [(self.now_s, len(replicas))] * bool(replicas)

    def empty_caches(self, replicas):
        pass


def test_replicas_that_are_still_starting_count_towards_the_next_doubling():
    load = SteadyLoad()
    life = FleetLife(load, 1, Scaling(Autoscale(max=40, cold_start_s=300), target_in_flight=10))
    life.drain(1000)
    assert life.sizes == [(0, 1), (30, 5), (60, 10), (90, 20)]
    assert load.opened == [(0, 1), (330, 4), (360, 5), (390, 10)]


def test_the_initial_size_lies_between_the_limits():
    assert Scaling(Autoscale(max=4, initial=2), 10, spare=1).initial == 3
    with pytest.raises(ValidationError, match="initial"):
        Autoscale(min=2, max=4, initial=1)
