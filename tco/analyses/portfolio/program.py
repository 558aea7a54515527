"""The placement as an integer program: one assignment for each model, and enough machines for the assignments.

With few quiet models every pair may share, and the answer is the cheapest. With many, the program is first solved as
if a model could be cut across replicas. That bounds the cost and shows where each belongs, and the pairs on offer are
then those of a tight packing.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from tco.analyses.portfolio.assignments import Assignment, every_guest, packed_guests
from tco.analyses.portfolio.layout import counted_as, layout_of
from tco.analyses.portfolio.results import Layout, Limits, Machine, Option
from tco.errors import InputError

MOST_PAIRS = 2000
MOST_NODES = 500
"""The search is bounded by its steps and not by the clock, so that every machine finds the same placement."""
CLOSE_ENOUGH = 1e-6
RELUCTANCE = 1e-5
"""Added to a guest's cost, so that no model shares unless that saves something."""
_OPTIMAL, _INFEASIBLE = 0, 2

Variable = Assignment | Machine
"""Whether an assignment is chosen, or how many of a machine are held."""
Row = tuple[dict[Variable, float], float, float]
"""Coefficients, and the least and the most that they may sum to."""


@dataclass(frozen=True)
class _Solution:
    assignments: list[Assignment]
    least_monthly: float
    is_optimal: bool


def cheapest_layout(options: Sequence[Option], limits: Limits, share: bool = True) -> Layout | None:
    """None when no layout keeps within the limits."""
    hosts = [Assignment(option) for option in options]
    guests = every_guest(hosts) if share else []
    if len(guests) <= MOST_PAIRS:
        exact = _solved([*hosts, *guests], limits)
        return layout_of(exact.assignments, None if exact.is_optimal else exact.least_monthly) if exact else None
    if (fluid := _solved(hosts, limits, is_fluid=True)) is None:
        return None
    if (
        packed := _solved(
            [*hosts, *packed_guests(hosts, {assignment.option for assignment in fluid.assignments})], limits
        )
    ) is None:
        raise _undecided()
    return layout_of(packed.assignments, fluid.least_monthly)


def _undecided() -> InputError:
    return InputError("The limits are so tight that no placement was found, though one may exist. Loosen one a little.")


def _solved(assignments: Sequence[Assignment], limits: Limits, is_fluid: bool = False) -> _Solution | None:
    machines = list(dict.fromkeys(assignment.option.machine for assignment in assignments if assignment.option.machine))
    variables: list[Variable] = [*assignments, *machines]
    rows = [
        *_one_assignment_each(assignments),
        *_slots(assignments, machines, is_fluid),
        *_room(assignments),
        *_within(limits, variables, is_fluid),
    ]
    index = {variable: at for at, variable in enumerate(variables)}
    entries = [(at, index[variable], value) for at, row in enumerate(rows) for variable, value in row[0].items()]
    at_rows, at_columns, values = zip(*entries, strict=True)
    solved = milp(
        c=[
            _monthly(each) + RELUCTANCE * (isinstance(each, Assignment) and each.host is not None) for each in variables
        ],
        integrality=np.ones(len(variables)),
        bounds=Bounds(0, [1] * len(assignments) + [machine.available or np.inf for machine in machines]),
        constraints=LinearConstraint(
            coo_array((values, (at_rows, at_columns)), shape=(len(rows), len(variables))),
            [row[1] for row in rows],
            [row[2] for row in rows],
        ),
        options={"mip_rel_gap": CLOSE_ENOUGH, "node_limit": MOST_NODES},
    )
    if solved.status == _INFEASIBLE:
        return None
    if solved.x is None:
        raise _undecided()
    taken = {
        assignment.option.model: assignment
        for assignment, value in zip(assignments, solved.x, strict=False)
        if value > 0.5
    }
    in_order = [taken[model] for model in dict.fromkeys(assignment.option.model for assignment in assignments)]
    return _Solution(in_order, float(solved.mip_dual_bound), solved.status == _OPTIMAL)


def _one_assignment_each(assignments: Sequence[Assignment]) -> Iterator[Row]:
    by_model: dict[object, dict[Variable, float]] = defaultdict(dict)
    for assignment in assignments:
        by_model[assignment.option.model][assignment] = 1.0
    return ((row, 1.0, 1.0) for row in by_model.values())


def _slots(assignments: Sequence[Assignment], machines: Sequence[Machine], is_fluid: bool) -> Iterator[Row]:
    for machine in machines:
        hosts = [
            assignment for assignment in assignments if assignment.option.machine == machine and assignment.host is None
        ]
        for parts in _least_parts(hosts) if is_fluid else ([1.0] * len(hosts),):
            row: dict[Variable, float] = {
                assignment: assignment.option.slots * at for assignment, at in zip(hosts, parts, strict=True)
            }
            yield row | {machine: -machine.slots}, -np.inf, 0.0


def _least_parts(hosts: Sequence[Assignment]) -> Iterator[list[float]]:
    """Measures of the models that sum to at most 1 on any replica: their shares of its memory and of its time, and
    those rounded to wholes, halves and thirds, since no two above a half go together (Fekete and Schepers, 2001)."""
    for shares in ([assignment.memory_share for assignment in hosts], [assignment.time_share for assignment in hosts]):
        yield shares
        for pieces in (1, 2, 3):
            yield [(math.ceil(share * (pieces + 1) - 1e-6) - 1) / pieces if share > 1e-6 else 0.0 for share in shares]


def _room(assignments: Sequence[Assignment]) -> Iterator[Row]:
    """A host that is not there has no memory to offer, so it has no guests."""
    memory: dict[Assignment, dict[Variable, float]] = {}
    time: dict[Assignment, dict[Variable, float]] = {}
    for assignment in assignments:
        if host := assignment.host:
            memory.setdefault(host, {host: host.memory_share - 1})[assignment] = assignment.memory_share
            time.setdefault(host, {host: host.needs.busy - host.needs.tolerance})[assignment] = assignment.needs.busy
    return ((row, -np.inf, 0.0) for row in (*memory.values(), *time.values()))


def _within(limits: Limits, variables: Sequence[Variable], is_fluid: bool) -> Iterator[Row]:
    amounts: list[tuple[float | None, Callable[[Variable], float]]] = [
        *((count, partial(_devices, kind)) for kind, count in limits.devices),
        (limits.power_kw, partial(_kw, is_fluid)),
        (limits.budget_per_month, _monthly),
        (limits.purchase_budget, _price),
    ]
    for most, amount in amounts:
        if most is not None:
            yield {each: value for each in variables if (value := amount(each))}, -np.inf, most


def _monthly(variable: Variable) -> float:
    return variable.monthly if isinstance(variable, Machine) else variable.option.own_monthly


def _kw(is_fluid: bool, variable: Variable) -> float:
    return variable.idle_kw if isinstance(variable, Machine) else variable.kw * variable.memory_share**is_fluid


def _price(variable: Variable) -> float:
    return variable.price if isinstance(variable, Machine) else variable.option.own_purchase


def _devices(kind: str, variable: Variable) -> float:
    return counted_as(kind, (variable.devices,) if isinstance(variable, Machine) else variable.option.own_devices)
