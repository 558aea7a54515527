"""A log of real requests."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from tco.arrays import Floats, Tokens
from tco.finding import Finding


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Requests in order of arrival, in seconds from the log's start. Both lengths are at least 1."""

    arrival_s: Floats
    input_tokens: Tokens
    output_tokens: Tokens
    format: str = "csv"
    notices: tuple[Finding, ...] = ()

    @property
    def span_s(self) -> float:
        """Up to the last arrival and one mean gap more, so that the rate is not overstated. One instant is 1 s."""
        first_s, last_s = float(self.arrival_s[0]), float(self.arrival_s[-1])
        return last_s + (max((last_s - first_s) / (len(self.arrival_s) - 1), 1e-3) if last_s > first_s else 1.0)

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256()
        for column in (self.arrival_s, self.input_tokens, self.output_tokens):
            content.update(column.tobytes())
        return content.hexdigest()

    def __repr__(self) -> str:
        return f"Trace({len(self.arrival_s)} requests, {self.digest})"
