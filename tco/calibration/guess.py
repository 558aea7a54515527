"""Numbers near enough to start from, found without a replay."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from tco.arrays import Floats
from tco.calibration.evidence import Level
from tco.calibration.shape import BASE, CONTEXT, DELAY, MIXED_SHARE, SLOPES, TOKEN, Shape


def first_guess(shape: Shape, levels: Sequence[Level]) -> Floats:
    """Each point's step is set against its mean batch."""
    timed = [level for level in levels if level.measured_step_s] or levels
    light = [level for level in timed if level.typical_s("ttft") and not shape.one_step_tokens]
    light = [level for level in light if (level.load.clients or 0) == 1 or level.load.pattern == "static"] or [
        level for level in light if level.load.pattern == "open" and not level.is_overloaded
    ]
    batch, step_s = np.array([(level.batch, level.step_s) for level in timed]).reshape(-1, 2).T
    prompt, reply = np.array([(each.load.input_tokens, each.load.output_tokens) for each in timed]).reshape(-1, 2).T
    prefill = np.array([level.load.prefill_tokens for level in timed])
    served = np.array([level.load.pattern != "static" for level in timed], bool)
    mixing = np.where([level.applied.is_lockstep for level in timed], 0.0, -np.expm1(-(batch - 1) / reply))
    light_tokens = np.array([level.load.prefill_tokens * (level.load.clients or 1) for level in light])
    light_ttft_s = np.array([level.typical_s("ttft") for level in light])

    def misses(numbers: Floats) -> Floats:
        values = shape.values(numbers)
        added_s = np.interp(batch, shape.batches, np.append(0, np.cumsum(np.diff(shape.batches) * values[SLOPES:])))
        if shape.one_step_tokens:
            steps_s = values[BASE] + values[TOKEN] * prompt + added_s
        else:
            added_s += values[CONTEXT] * batch * (prompt + reply / 2)
            prefill_s = values[TOKEN] * (batch + served * (batch - 1) * prefill / reply)
            steps_s = values[BASE] + added_s * (1 + mixing * values[MIXED_SHARE]) + prefill_s
        ttft_s = values[BASE] + values[DELAY] + values[TOKEN] * light_tokens
        errors = (np.log(steps_s / step_s) / 0.05, np.log(ttft_s / light_ttft_s) / 0.15)
        return np.concatenate((*errors, shape.prior_residuals(numbers)))

    return np.asarray(least_squares(misses, shape.prior_means, loss="soft_l1", ftol=1e-3, bounds=shape.extremes).x)
