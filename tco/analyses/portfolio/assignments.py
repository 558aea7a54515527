"""The ways to assign a model: on slots of its own, or as a guest on a host's replica.

A host is the least tolerant model on its replica. So each group of models has one form, and the solver does not search
its permutations.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tco.analyses.portfolio.results import Option, Tenancy
from tco.arrays import Floats

PACKINGS = 20


@dataclass(frozen=True, eq=False)
class Assignment:
    option: Option
    host: "Assignment | None" = None

    @property
    def kw(self) -> float:
        """One device draws the watts of its hungriest model, not their sum."""
        return max(self.option.own_kw - (self.host.option.own_kw if self.host else 0.0), 0.0)

    @property
    def needs(self) -> Tenancy:
        assert self.option.tenancy, "only a quiet model shares"
        return self.option.tenancy

    @property
    def memory_share(self) -> float:
        """The least part of a replica that it takes, by memory."""
        machine = self.option.machine
        return self.needs.memory_gb / machine.memory_gb if self.option.tenancy and machine and machine.memory_gb else 1

    @property
    def time_share(self) -> float:
        return self.needs.busy / self.needs.tolerance if self.option.tenancy else 1.0


def every_guest(hosts: Sequence[Assignment]) -> list[Assignment]:
    """Each pair of models that could share."""
    return [
        Assignment(guest.option, host)
        for group in _groups(hosts)
        for host, guest in combinations(group, 2)
        if host.memory_share + guest.memory_share <= 1
        and host.needs.busy + guest.needs.busy <= host.needs.tolerance
        and guest.option.model is not host.option.model
    ]


def packed_guests(hosts: Sequence[Assignment], likely: Collection[Option]) -> list[Assignment]:
    """The pairs in two tight packings: of the `likely` options, and of all of them."""
    pairs = {
        (guest, host): None
        for among in ([assignment for assignment in hosts if assignment.option in likely], hosts)
        for group in _groups(among)
        for host, *guests in _tightest_packing(group)
        for guest in guests
    }
    return [Assignment(guest.option, host) for guest, host in pairs]


def _groups(hosts: Sequence[Assignment]) -> Iterator[list[Assignment]]:
    """Those on one kind of machine that keep as many spares, from the least tolerant."""
    groups = defaultdict(list)
    for assignment in hosts:
        if assignment.option.tenancy:
            groups[assignment.option.machine, assignment.option.slots].append(assignment)
    for group in groups.values():
        yield sorted(
            group, key=lambda assignment: (assignment.needs.tolerance, -assignment.memory_share, -assignment.needs.busy)
        )


def _tightest_packing(group: Sequence[Assignment]) -> list[list[Assignment]]:
    """A tolerant model wastes its tolerance beside a strict one, so some of the attempts place the strict first."""
    random, tolerances = np.random.default_rng(0), np.array([assignment.needs.tolerance for assignment in group])
    favours = (random.lognormal(0, 0.2, len(group)) / tolerances ** (2 * (at % 5)) for at in range(PACKINGS))
    sizes = np.array([(assignment.memory_share, assignment.needs.busy) for assignment in group])
    return min((_packing(group, sizes, favour) for favour in favours), key=len)


def _packing(group: Sequence[Assignment], sizes: Floats, favour: Floats) -> list[list[Assignment]]:
    """Fills one replica after another, each time with the model whose needs best match the room that is left."""
    waiting, replicas = np.ones(len(group), bool), []
    while waiting.any():
        at = int(waiting.argmax())
        shares = sizes / (1.0, group[at].needs.tolerance)
        room, placed = np.ones(2), []
        while True:
            placed.append(group[at])
            waiting[at] = False
            room -= shares[at]
            if not (fits := waiting & (shares <= room).all(axis=1)).any():
                break
            at = int(np.where(fits, shares @ room * favour, -1.0).argmax())
        replicas.append(placed)
    return replicas
