"""What became of one request. Times are readings of `time.perf_counter`."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    """A whole reply. Its latencies count from `due_s`, when the request should have been sent."""

    due_s: float
    token_times_s: Sequence[float]
    """When each chunk of output came. A chunk may hold several tokens."""
    input_tokens: int
    output_tokens: int
    wanted_output_tokens: int
    later_tokens: float = 0
    """Those made after the first chunk: the only ones whose making was timed."""
    hidden_tokens: int = 0
    """Those made before the first chunk and never streamed."""
    chunks: int = 1
    characters: int = 0
    cached_tokens: int = 0

    @property
    def ttft_ms(self) -> float:
        return (self.token_times_s[0] - self.due_s) * 1000

    @property
    def e2e_ms(self) -> float:
        return (self.token_times_s[-1] - self.due_s) * 1000

    @property
    def tpot_ms(self) -> float | None:
        return (self.e2e_ms - self.ttft_ms) / self.later_tokens if self.later_tokens else None

    def tokens_between(self, start_s: float, end_s: float) -> float:
        """The server's count of output tokens, shared out over the chunks."""
        chunks = bisect_left(self.token_times_s, end_s) - bisect_left(self.token_times_s, start_s)
        return self.output_tokens * chunks / len(self.token_times_s)


@dataclass(frozen=True, kw_only=True, slots=True)
class Failure:
    """It has no latency, so it can never count as fast."""

    due_s: float
    kind: str
    """`http_` and the status, or connection_failed, timeout, broken_stream, stream_error, not_streamed, no_usage,
    no_embedding."""
    detail: str = ""
    retry_after_s: float | None = None

    def __str__(self) -> str:
        return f"{self.kind} ({self.detail})" if self.detail else self.kind


class BadReplyError(Exception):
    """Raised while a reply is read, and made into a `Failure`."""

    def __init__(self, kind: str, detail: str, retry_after_s: float | None = None) -> None:
        self.kind, self.detail, self.retry_after_s = kind, detail, retry_after_s


Outcome = Reply | Failure


def replies_in(outcomes: Iterable[Outcome]) -> list[Reply]:
    return [outcome for outcome in outcomes if isinstance(outcome, Reply)]


def failures_in(outcomes: Iterable[Outcome]) -> tuple[tuple[str, int], ...]:
    """How many of each kind, commonest first."""
    return tuple(Counter(outcome.kind for outcome in outcomes if isinstance(outcome, Failure)).most_common())
