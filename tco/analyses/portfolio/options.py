"""Each passing candidate as the solver sees it: slots on a machine that others may use too, and its own costs."""

from collections.abc import Iterator
from dataclasses import replace

from tco.analyses.diagnosis.results import Specification
from tco.analyses.diagnosis.specification import specify
from tco.analyses.portfolio.results import Devices, Machine, Model, Option
from tco.analyses.portfolio.sharing import busy_and_tolerance, tenancy
from tco.catalog.devices import find_device
from tco.comparison.results import CandidateResult, PoolResult
from tco.units import HOURS_PER_MONTH

CENTS = 6
"""Machines are equal when their figures agree to this many decimals."""


def options_of(model: Model) -> list[Option]:
    return [_option(model, result) for result in model.comparison.ranked if result.status == "ok"]


def lacks_sizes(option: Option) -> bool:
    """It fills one replica, and might share it if its hardware, memory and weights were known."""
    result, scenario = option.result, option.model.comparison.scenario
    if not _could_share(option.model, result):
        return False
    (pool,) = result.pools
    spec = _specification(option.model, pool)
    busy, tolerance = busy_and_tolerance(option.model.comparison, pool)
    return busy < tolerance and not scenario.job and not (option.machine and spec.memory_gb and spec.weights_gb)


def _option(model: Model, result: CandidateResult) -> Option:
    assert result.bill, "a candidate that is ok has a bill"
    pools = [pool for pool in result.pools if pool.curve]
    whole = Option(
        model=model,
        result=result,
        own_monthly=result.bill.total,
        own_kw=sum(pool.energy.peak_kw for pool in pools if pool.energy),
        own_purchase=sum(_price(pool) * _machines(pool) for pool in pools),
        own_devices=tuple(_held(model, pools)),
    )
    if not _is_steady(model, result) or not _specification(model, pools[0]).device:
        return whole
    (pool,) = pools
    spec, count = _specification(model, pool), _machines(pool)
    machine = _machine(model, pool, spec)
    option = Option(
        model=model,
        result=result,
        machine=machine,
        slots=_deployed(pool),
        own_monthly=max(round(whole.own_monthly - count * machine.monthly, CENTS - 2), 0.0),
        own_kw=max(whole.own_kw - count * machine.idle_kw, 0.0),
    )
    if not _could_share(model, result) or not (spec.weights_gb and spec.memory_gb):
        return option
    busy, tolerance = busy_and_tolerance(model.comparison, pool)
    return replace(option, tenancy=tenancy(spec.weights_gb, spec.memory_gb, busy, tolerance))


def _could_share(model: Model, result: CandidateResult) -> bool:
    """The estimate of sharing is for one workload on one replica."""
    return result.replicas == 1 and len(model.comparison.workloads) == 1 and _is_steady(model, result)


def _is_steady(model: Model, result: CandidateResult) -> bool:
    """It holds the same replicas all month."""
    candidate = result.candidate
    return not (candidate.api or candidate.hybrid or candidate.fleet.autoscale or model.comparison.scenario.job)


def _specification(model: Model, pool: PoolResult) -> Specification:
    assert pool.curve, "an API has no devices"
    return specify(pool.curve, pool.candidate.facts, model.comparison.scenario.device_table)


def _machine(model: Model, pool: PoolResult, spec: Specification) -> Machine:
    own, site, slots = pool.candidate.own, model.comparison.scenario.site, _slots(pool)
    assert pool.bill
    idle_kw = slots * pool.power.idle_w * site.pue / 1000 if pool.power and not (own and own.sunk) else 0.0
    monthly = (pool.bill.category("hardware") + pool.bill.category("rental")) / _machines(pool)
    if own:
        monthly += idle_kw * HOURS_PER_MONTH * (site.electricity_per_kwh or 0.0)
    return Machine(
        devices=_devices(model, pool, slots),
        slots=slots,
        monthly=round(monthly, CENTS),
        idle_kw=round(idle_kw, CENTS),
        is_owned=own is not None,
        price=_price(pool),
        available=own.servers_available if own else None,
        memory_gb=spec.memory_gb,
    )


def _held(model: Model, pools: list[PoolResult]) -> Iterator[Devices]:
    return (_devices(model, pool, _machines(pool) * _slots(pool)) for pool in pools)


def _devices(model: Model, pool: PoolResult, replicas: int) -> Devices:
    """An accelerator goes by the table's name for it. A CPU keeps its own, which tells one size from another."""
    assert pool.curve
    spec = _specification(model, pool)
    hardware = pool.curve.hardware or spec.device or pool.name
    row = find_device(hardware, model.comparison.scenario.device_table)
    name = row.name if row and spec.kind != "cpu" else hardware
    return Devices(hardware=name, kind=spec.kind, count=replicas * spec.devices)


def _slots(pool: PoolResult) -> int:
    return pool.candidate.own.replicas_per_server if pool.candidate.own else 1


def _deployed(pool: PoolResult) -> int:
    return pool.usage.replicas + pool.usage.spare_replicas if pool.usage else 0


def _machines(pool: PoolResult) -> int:
    return pool.servers if pool.servers is not None else _deployed(pool)


def _price(pool: PoolResult) -> float:
    own = pool.candidate.own
    return own.price if own and own.price and not own.sunk else 0.0
