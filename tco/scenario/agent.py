"""`conversations = "agent"`: the traffic of coding agents.

The figures are quantiles of the 544 sessions, of 710 in kv-cache-tester's traces (callanjfox, Apache-2.0), that stay
within 200,000 tokens. A prompt that does not grow, as after compaction, counts as a new conversation. The traces cannot
show what sessions share with one another, so the preset has no prefixes.
"""

from typing import Any

_CONVERSATIONS = {
    "turns": {"p5": 4, "p25": 13, "p50": 30, "p75": 62, "p90": 90, "p99": 148, "max": 188},
    "think_s": {"p5": 3, "p25": 5, "p50": 10, "p75": 34, "p90": 157, "p95": 408, "p99": 2950, "max": 2950},
    "new_input_tokens": {"p25": 39, "p50": 272, "p75": 1030, "p90": 2970, "p95": 5600, "p99": 16_300, "max": 187_000},
    "max_context": 200_000,
}
_LENGTHS = {
    "input_tokens": {"p25": 18_500, "p50": 27_400, "p75": 71_200, "p90": 117_000, "p99": 149_000, "max": 182_000},
    "output_tokens": {"p5": 90, "p25": 139, "p50": 214, "p75": 402, "p90": 835, "p99": 3700, "max": 18_200},
}


def with_agent_preset(traffic: Any) -> Any:
    """A `[traffic]` table with the preset written out. Lengths that it states are kept."""
    if not (isinstance(traffic, dict) and traffic.get("conversations") == "agent"):
        return traffic
    return _LENGTHS | traffic | {"conversations": _CONVERSATIONS}
