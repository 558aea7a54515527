"""A power log or a quality result in a few lines."""

from collections.abc import Mapping
from typing import Any


def companion_text(description: Mapping[str, Any]) -> str:
    """It holds names from the file, so it must be made printable."""
    if "scores" in description:
        return "\n".join([f"{description['file']}: quality scores", *map(_score, description["scores"])])
    span = "the measured window" if description["is_of_window"] else "the whole log"
    return (
        f"{description['file']}: a power log, scope {description['power_scope'] or 'unknown'}\n"
        f"{description['power_w']:,.1f} W on average over {span}, {description['duration_s']:,.0f} s"
    )


def _score(score: Mapping[str, Any]) -> str:
    error = f", standard error {score['standard_error']:.2g}" if score["standard_error"] else ""
    return f"{score['picked_by']}: {score['value']:g}{error}"
