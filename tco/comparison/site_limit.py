"""`site.max_kw`: how many owned servers the building can power. Each counts whole, at full load, with PUE."""

import math

from tco.comparison.power import power_draw
from tco.comparison.study import ScenarioError
from tco.cost.energy import server_kw
from tco.curves.model import Curve
from tco.scenario.candidate import Candidate
from tco.scenario.prices import Site
from tco.sim.fit import Fit


def most_replicas(
    candidate: Candidate, curve: Curve | None, fit: Fit | None, site: Site, is_primary: bool
) -> int | None:
    """The cap on a pool that can make do with fewer servers: one that scales, or that has an overflow.

    Any other is sized freely, so that the verdict can say what it would need. So is one that the limit leaves no
    server to serve on.
    """
    own = candidate.own
    if not (own and curve and fit and site.max_kw):
        return None
    if (power := power_draw(candidate, curve, fit)) is None:
        raise ScenarioError(
            f"candidate {candidate.name!r}: site.max_kw cannot count its servers. Give it "
            "power = { idle_w = ..., loaded_w = ... }."
        )
    servers = math.floor(site.max_kw / server_kw(own, power, site) * (1 + 1e-9))
    fewest = max(candidate.fleet.autoscale.min, 1) if candidate.fleet.autoscale else 1
    has_room = (servers - candidate.fleet.spare) * own.replicas_per_server >= fewest
    can_adapt = bool(candidate.fleet.autoscale) or (is_primary and not candidate.fleet.replicas)
    return servers * own.replicas_per_server if has_room and can_adapt else None
