"""Which assumption would change the winner: a tornado, the values that flip it, and each candidate's chance."""

from tco.analyses.sensitivity.tornado import sensitivity

__all__ = ["sensitivity"]
