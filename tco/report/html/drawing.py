"""Charts as SVG, drawn in a process of their own: the renderer aborts its process when it cannot reserve memory."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any


class DrawingError(RuntimeError):
    """The renderer stopped. The message is the last that it said."""


def drawn(specifications: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each Vega-Lite specification as SVG. Vega escapes every label that it writes."""
    if not specifications:
        return []
    command = [sys.executable, "-P", __file__]
    ran = subprocess.run(command, input=json.dumps(specifications).encode(), capture_output=True)
    if ran.returncode:
        said = [line.strip("# ") for line in ran.stderr.decode(errors="replace").splitlines() if "rror" in line]
        raise DrawingError(said[-1][:200] if said else f"status {ran.returncode}")
    images: list[str] = json.loads(ran.stdout)
    return images


if __name__ == "__main__":
    import vl_convert

    json.dump([vl_convert.vegalite_to_svg(each, allowed_base_urls=[]) for each in json.load(sys.stdin)], sys.stdout)
