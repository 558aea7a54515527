"""The solver against brute force, and the sharing estimate against a queue."""

import itertools
import math
import random
from collections import Counter
from types import SimpleNamespace

import pytest
from pytest import approx

from tco.analyses.portfolio import program
from tco.analyses.portfolio.layout import counted_as
from tco.analyses.portfolio.results import Devices, Limits, Machine, Model, Option, Tenancy
from tco.analyses.portfolio.sharing import MOST_BUSY, tolerance


def machine(kind, slots, monthly, memory_gb):
    devices = Devices(hardware=kind, kind=kind, count=slots)
    return Machine(
        devices=devices,
        slots=slots,
        monthly=monthly,
        idle_kw=0,
        is_owned=True,
        price=0,
        available=None,
        memory_gb=memory_gb,
    )


MACHINES = (machine("cpu", 1, 137, 8), machine("gpu", 2, 500, 24))


def random_models(seed, count):
    draw, rows = random.Random(seed), []
    for at in range(count):
        model, memory_gb, busy = Model(name=str(at), source=None, comparison=None), draw.uniform(1, 7), draw.random()
        rows.append(
            [
                Option(
                    model=model,
                    result=SimpleNamespace(monthly_total=None),
                    machine=each,
                    slots=1 if busy * slowness < 0.3 else 3,
                    own_monthly=draw.uniform(0, 20),
                    own_kw=0,
                    tenancy=Tenancy(memory_gb, busy * slowness, draw.choice([0.3, 0.5]))
                    if busy * slowness < 0.3
                    else None,
                )
                for each, slowness in zip(MACHINES, (0.4, 0.15), strict=True)
            ]
        )
    return rows


def partitions(items):
    if not items:
        yield []
    for rest in partitions(items[1:]) if items else ():
        yield [[items[0]], *rest]
        yield from ([*rest[:at], [items[0], *rest[at]], *rest[at + 1 :]] for at in range(len(rest)))


def can_share(group):
    needs = [each.tenancy for each in group]
    return (
        all(needs)
        and len({each.machine for each in group}) == 1
        and sum(each.memory_gb for each in needs) <= group[0].machine.memory_gb + 1e-6
        and sum(each.busy for each in needs) <= min(each.tolerance for each in needs) + 1e-6
    )


def brute_force(rows, most_gpus):
    best = math.inf
    for chosen in itertools.product(*rows):
        for groups in partitions(chosen):
            if all(len(group) == 1 or can_share(group) for group in groups):
                slots = sum((Counter({group[0].machine: group[0].slots}) for group in groups), Counter())
                counts = {each: math.ceil(used / each.slots) for each, used in slots.items()}
                if 2 * counts.get(MACHINES[1], 0) <= most_gpus:
                    own = sum(each.own_monthly for each in chosen)
                    best = min(best, own + sum(each.monthly * count for each, count in counts.items()))
    return best


@pytest.mark.parametrize("seed", range(12))
def test_the_placement_is_the_cheapest_of_every_possible_one(seed):
    rows, most_gpus = random_models(seed, 6), (0, 2, 99)[seed % 3]
    layout = program.cheapest_layout([each for row in rows for each in row], Limits(devices=(("gpu", most_gpus),)))
    assert layout.total.value == approx(brute_force(rows, most_gpus))
    assert layout.gap == 0


def test_200_models_are_placed_within_every_limit_and_without_one_near_the_bound():
    rows = random_models(0, 200)
    options = [each for row in rows for each in row]
    layout = program.cheapest_layout(options, Limits(devices=(("gpu", 20),)))
    assert [each.option.model for each in layout.placements] == [row[0].model for row in rows]
    assert counted_as("gpu", layout.devices) <= 20
    for number in range(1, len(layout.shared) + 1):
        assert can_share([each.option for each in layout.placements if each.shared_replica == number])
    assert program.cheapest_layout(options, Limits()).gap < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_the_gap_of_the_shortcut_covers_the_true_optimum(seed, monkeypatch):
    monkeypatch.setattr(program, "MOST_PAIRS", 0)
    rows = random_models(seed, 6)
    layout = program.cheapest_layout([each for row in rows for each in row], Limits())
    assert layout.total.value * (1 - layout.gap - 1e-5) <= brute_force(rows, 99) <= layout.total.value + 1e-6


def test_a_request_that_may_run_twice_as_slowly_is_late_when_two_others_run():
    assert tolerance([2.5], attainment=0.96) == approx(math.sqrt(0.04), abs=0.002)
    assert tolerance([1.5], attainment=0.95) == approx(0.05, abs=0.002)
    assert tolerance([0.9], attainment=0.95) == 0
    assert tolerance([math.inf], attainment=0.99) == MOST_BUSY
