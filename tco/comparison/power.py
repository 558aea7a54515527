"""One replica's watts at each batch: what the scenario states, and for the rest what the curve measured."""

from statistics import fmean

from tco.comparison.study import ScenarioError
from tco.cost.energy import PowerDraw
from tco.curves.model import Curve, PowerScope
from tco.scenario.candidate import Candidate
from tco.scenario.prices import Power
from tco.sim.fit import Fit

_BEST_SCOPE_FIRST: tuple[PowerScope | None, ...] = ("wall", None, "device", "tdp")


def power_draw(candidate: Candidate, curve: Curve, fit: Fit) -> PowerDraw | None:
    stated = candidate.power or Power()
    slots = candidate.own.replicas_per_server if candidate.own else 1
    watts = _measured_watts(curve, fit) if stated.loaded_w is None else {1.0: stated.loaded_w / slots}
    if not watts:
        if stated.idle_w is not None:
            raise ScenarioError(
                f"candidate {candidate.name!r}: has an idle power but no loaded one, and its measurements hold no "
                "power. Give the loaded power too (power.loaded_w)."
            )
        return None

    measured_scopes = [point.power_scope or stated.scope for point in curve.points if point.power_w is not None]
    scopes = measured_scopes if stated.loaded_w is None else []
    if stated.stated("idle_w", "loaded_w"):
        scopes = [*scopes, stated.scope or "wall"]
    if stated.idle_w is not None:
        idle_w = stated.idle_w / slots
    elif curve.idle_w is not None:
        idle_w, scopes = curve.idle_w, [*scopes, *measured_scopes]
    else:
        idle_w = 0.0 if candidate.own and candidate.own.sunk else min(watts.values())
    if idle_w > max(watts.values()):
        raise ScenarioError(
            f"candidate {candidate.name!r}: idle power ({idle_w:,.0f} W a replica) is above loaded power "
            f"({max(watts.values()):,.0f} W). Give power.idle_w and power.loaded_w, both for the whole server."
        )
    return PowerDraw(
        idle_w=idle_w,
        batches=tuple(watts),
        watts=tuple(watts.values()),
        scope=max(scopes, key=_BEST_SCOPE_FIRST.index),
        is_idle_known=stated.idle_w is not None or curve.idle_w is not None,
    )


def _measured_watts(curve: Curve, fit: Fit) -> dict[float, float]:
    """Batch to watts, in order. Points that ran at the same whole batch are averaged."""
    readings: dict[float, list[float]] = {}
    for point, batch in zip(curve.points, fit.batches, strict=True):
        if point.power_w is not None:
            readings.setdefault(float(max(round(batch), 1)), []).append(point.power_w)
    return {batch: fmean(readings[batch]) for batch in sorted(readings)}
