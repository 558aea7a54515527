"""These types live in `tco.sim.result` and `tco.sizing.task`."""

from tco.sim.result import Latency, PoolUsage, Served, SimResult, Timeline
from tco.sizing.task import Sizing

__all__ = ["Latency", "PoolUsage", "Served", "SimResult", "Sizing", "Timeline"]
