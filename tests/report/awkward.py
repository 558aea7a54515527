"""One comparison with every status and kind of candidate, under names that are formulas, mentions and markup."""

import functools
import tempfile
from pathlib import Path

from tco.comparison.planner import Planner
from tests.comparison.made_up import candidate, scenario, write_tables

FORMULA, MENTION, SCRIPT = "=1+1", "@x", "<script>alert(1)</script>"
MARKUP = '**a** | [b](c) `d` _e_ \\"f" &amp; é'
JAVASCRIPT_WORD = "constructor"
NAMES = (FORMULA, MENTION, SCRIPT, MARKUP, JAVASCRIPT_WORD, "api", "spill")
TITLE = '<img src="https://example.invalid/x.png"> # one\ntwo \x1b[31m'
PLANNER = Planner()
_FOLDER = tempfile.TemporaryDirectory()


def compared(*candidates, **tables):
    return PLANNER.compare(scenario(write_tables(Path(_FOLDER.name)), *candidates, **tables))


@functools.cache
def comparison():
    """Two replicas at $2 an hour win. MENTION has no price, SCRIPT is too slow, and MARKUP scores too low."""
    owned = {"own": {"price": 72_000, "life_years": 3}, "power": {"idle_w": 100, "loaded_w": 400, "scope": "wall"}}
    return compared(
        candidate(JAVASCRIPT_WORD, quality=1, operations_per_month=500, hardware="H100", model="8B", **owned),
        candidate(MENTION, quality=1),
        candidate(SCRIPT, "cpu", quality=1, rent={"hourly": 0.1}),
        candidate(MARKUP, quality=0, rent={"hourly": 1}),
        candidate(FORMULA, quality=1, rent={"hourly": 2}),
        {"name": "api", "api": {"input_per_m": 2, "output_per_m": 9}, "quality": 1},
        {
            "name": "spill",
            "hybrid": {"short": "api", "long": FORMULA, "split_input_tokens": 100},
            "operations_per_month": 2000,
        },
        name=TITLE,
        quality={"minimum": 0.5},
        slo={"ttft_ms": 500, "tpot_ms": 50},
        site={"electricity_per_kwh": 0.2},
    )
