"""Whose time a step is, where workloads share a replica.

What decoding would take by itself goes to the decoding requests: its fixed part evenly, and the rest by their contexts
halfway through their replies. What prefill adds goes by the tokens prefilled.
"""

from tco.sim.kernel.jit import Record, Records, at, inlined
from tco.sim.kernel.step import StepCosts, decode_step_s


@inlined
def count_decoder(lanes: Records, request: Record, by: int) -> None:
    if len(lanes) > 1:
        lane = lanes[at(request.workload)]
        lane.decoding += by
        lane.mean_context_tokens += by * (request.input_tokens + request.output_tokens / 2)


@inlined
def share_decoding(costs: StepCosts, replica: Record, lanes: Records) -> None:
    each_s = decode_step_s(costs, replica.decoding, 0) / max(replica.decoding, 1)
    total_s = 0.0
    for workload in range(len(lanes)):
        lane = lanes[workload]
        lane.time_share = each_s * lane.decoding + costs.context_s * lane.mean_context_tokens
        lane.prefill_tokens = 0
        total_s += lane.time_share
    for workload in range(len(lanes) if total_s > 0 else 0):
        lanes[workload].time_share /= total_s


@inlined
def share_prefill(lanes: Records, prefill_tokens: int, decode_s: float, step_s: float) -> None:
    decode_share = decode_s / step_s if step_s > 0 else 0.0
    for workload in range(len(lanes)):
        lane = lanes[workload]
        lane.time_share = lane.time_share * decode_share + (1 - decode_share) * lane.prefill_tokens / prefill_tokens
