"""From the assignments that were chosen to the machines that they need, and each model's part of their cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tco.analyses.portfolio.assignments import Assignment
from tco.analyses.portfolio.results import Devices, Holding, Layout, Machine, Option, Placement, SharedReplica
from tco.catalog.devices import words_of


def counted_as(kind: str, devices: Iterable[Devices]) -> int:
    wanted = words_of(kind)
    return sum(each.count for each in devices if wanted <= words_of(each.hardware) | {each.kind})


def layout_of(assignments: Sequence[Assignment], least_monthly: float | None) -> Layout:
    """`least_monthly` is what no layout can cost less than, or None when this one is known to be the cheapest."""
    used: Counter[Machine] = Counter()
    together: dict[Assignment, list[Option]] = defaultdict(list)
    for assignment in assignments:
        together[assignment.host or assignment].append(assignment.option)
        if assignment.option.machine and not assignment.host:
            used[assignment.option.machine] += assignment.option.slots
    counts = {machine: math.ceil(slots / machine.slots) for machine, slots in used.items()}
    shared = [host for host, options in together.items() if len(options) > 1]

    def placement(assignment: Assignment) -> Placement:
        host, machine = assignment.host or assignment, assignment.option.machine
        slots = host.option.slots / len(together[host])
        return Placement(
            option=assignment.option,
            slots=slots,
            machines_monthly=counts[machine] * machine.monthly * slots / used[machine] if machine else 0.0,
            shared_replica=shared.index(host) + 1 if host in shared else None,
        )

    held = [(machine.devices, count) for machine, count in counts.items()]
    devices: Counter[Devices] = Counter()
    for each, count in (*held, *((each, 1) for assignment in assignments for each in assignment.option.own_devices)):
        devices[replace(each, count=0)] += each.count * count
    placements = tuple(map(placement, assignments))
    total = math.fsum(each.monthly for each in placements)
    return Layout(
        placements=placements,
        holdings=tuple(Holding(machine=machine, count=counts[machine], slots_used=used[machine]) for machine in used),
        shared=tuple(_shared(together[host]) for host in shared),
        devices=tuple(replace(each, count=count) for each, count in devices.items()),
        power_kw=sum(assignment.kw for assignment in assignments)
        + sum(each.idle_kw * count for each, count in counts.items()),
        purchase=sum(assignment.option.own_purchase for assignment in assignments)
        + sum(each.price * count for each, count in counts.items()),
        gap=max(round(1 - least_monthly / total, 5), 0.0) if least_monthly is not None and total else 0.0,
    )


def _shared(options: Sequence[Option]) -> SharedReplica:
    needs = [option.tenancy for option in options if option.tenancy]
    assert options[0].machine, "only options on a machine share"
    return SharedReplica(
        machine=options[0].machine,
        models=tuple(option.model.name for option in options),
        memory_gb=math.fsum(each.memory_gb for each in needs),
        busy=math.fsum(each.busy for each in needs),
        tolerance=min(each.tolerance for each in needs),
    )
