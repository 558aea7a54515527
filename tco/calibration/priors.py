"""What to expect of each fitted number before a curve's points are seen. `benchmarks/priors.py` learns it.

A prior is a ratio to another number, so that slow and fast servers share it. Where the model or the device is known, a
predictor says how this server should differ from others: the ratio then follows a power of it.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from tco.calibration.setup import Setup


class Regression(NamedTuple):
    """The log of a ratio is `intercept + exponent * log(predictor)`, give or take `spread`."""

    intercept: float
    exponent: float
    spread: float

    def at(self, predictor: float) -> float:
        return self.intercept + self.exponent * math.log(predictor)


Priors = dict[str, dict[str, Regression]]
"""By term, then by predictor."""
CPU = "cpu_"
"""Before a predictor's name, for what was learned from CPUs alone."""
PRIORS_FORM = TypeAdapter(Priors)
PRIORS_FILE = Path(__file__).with_name("priors.json")


@cache
def learned_priors() -> Priors:
    return PRIORS_FORM.validate_json(PRIORS_FILE.read_bytes())


def predictors(term: str, setup: Setup, step_s: float) -> dict[str, float]:
    """Those that are known, the most telling first. `step_s` is about what a step with one request takes."""
    offered: dict[str, dict[str, float | None]] = {
        "token": {"roofline": setup.peak_token_s and setup.peak_token_s / step_s},
        "context": {"roofline": setup.peak_context_s and setup.peak_context_s / step_s, "model": setup.kv_share},
        "attention": {"model": setup.attention_share},
        "slope": {"model": setup.sparsity},
        # The front end takes about as long beside a short step as beside a long one.
        "delay": {"step": step_s},
    }
    known = {name: value for name, value in offered.get(term, {}).items() if value} | {"none": 1.0}
    return {CPU + name: value for name, value in known.items() if setup.is_cpu and name != "roofline"} | known
