"""A server that is warm and understood: ready for load."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from time import perf_counter

from tco.errors import InputError
from tco.measure.endpoint import Endpoint
from tco.measure.events import Chunking
from tco.measure.prompts import UNIQUE_WORDS, Mix, Ruler, random_prompt
from tco.measure.reply import Failure, Reply
from tco.measure.server import BAD_REQUEST, Server, discover, negotiate, persist, refusal
from tco.measure.stream import Request, Sender

PROBE_WORDS = 70
PROBE_OUTPUT_TOKENS = 8
DEFAULT_MIXES = (Mix(512, 128), Mix(2048, 64))
"""A chat turn, and a prompt-heavy request that tells prefill from decode."""
EMBEDDING_MIXES = (Mix(256, 1), Mix(64, 1))
"""A passage and a query. Both stay within the 512 tokens that many embedding models take."""
CHUNKING_PROBE_TOKENS = 64
HIDING_RATIO = 0.75
"""A server hides tokens when, by the clock, it made under this share of those that seem to follow its first chunk."""
SHORTEST_REPLY_TOKENS = 8
TRUNCATED_SHARE = 0.8


@dataclass(frozen=True)
class Session:
    send: Sender
    server: Server
    ruler: Ruler
    probe: Reply

    def alone_s(self, mix: Mix) -> float:
        """A rough time for one such request on the idle server."""
        prefill_ms = self.probe.ttft_ms * max(mix.input_tokens / self.probe.input_tokens, 1)
        return (prefill_ms + (self.probe.tpot_ms or 0) * mix.output_tokens) / 1000

    async def check_alive(self) -> None:
        """Raises when it is not. One stray failure, of any kind, does not end a long run."""
        if isinstance(await self.send(Request(random_prompt(UNIQUE_WORDS), 1), perf_counter()), Failure):
            await _answer(self.send, UNIQUE_WORDS)

    async def default_mixes(self, longest_alone_s: float) -> tuple[Mix, ...]:
        """The usual two, halved until the server is quick enough for the time and its context holds them."""
        factor = 1.0
        while True:
            mixes, shortest = self._scaled_defaults(factor), self._scaled_defaults(0)
            if mixes == shortest:
                await self.check_fit(mixes)
                return mixes
            if self.alone_s(mixes[0]) <= longest_alone_s and await self._first_misfit(mixes) is None:
                return mixes
            factor /= 2

    async def check_fit(self, mixes: Sequence[Mix]) -> None:
        if misfit := await self._first_misfit(mixes):
            raise InputError(f"{misfit}. Give shorter --lengths, or start the server with a larger context.")

    def _scaled_defaults(self, factor: float) -> tuple[Mix, ...]:
        mixes = EMBEDDING_MIXES if self.send.dialect.api == "embeddings" else DEFAULT_MIXES
        input_factor = max(factor, 2 * self.ruler.shortest_tokens / min(mix.input_tokens for mix in mixes))
        output_factor = max(factor, 2 * SHORTEST_REPLY_TOKENS / DEFAULT_MIXES[0].output_tokens)
        return tuple(
            Mix(mix.scaled(input_factor).input_tokens, mix.scaled(output_factor).output_tokens) for mix in mixes
        )

    async def _first_misfit(self, mixes: Sequence[Mix]) -> str | None:
        """Most servers refuse a prompt that is too long. Ollama cuts it short, and only its token count tells."""
        for mix in mixes:
            tokens = mix.longest.input_tokens + mix.longest.output_tokens
            problem = f"{self.send.endpoint.url}: lengths {mix} vary up to {tokens:,} tokens a request, but"
            if (context := self.server.max_context) and tokens >= context:
                return f"{problem} the server's context is {context:,}"
            if context and self.send.dialect.api != "embeddings":  # llama.cpp embeds no more than one batch
                continue
            outcome = await persist(self.send, self.ruler.request(tokens, 1))
            if isinstance(outcome, Failure):
                if outcome.kind not in (*BAD_REQUEST, "stream_error", "http_500"):
                    raise refusal(self.send.endpoint, outcome)
                return f"{problem} the server answers {outcome}"
            if outcome.input_tokens < TRUNCATED_SHARE * tokens:
                return f"{problem} the server cut such a prompt to {outcome.input_tokens:,}"
        return None


@asynccontextmanager
async def open_session(
    endpoint: Endpoint, model: str | None, timeout_s: float, *, embeddings: bool = False
) -> AsyncIterator[Session]:
    """The first request loads the model. The next two show how the server counts tokens, and how fast it is."""
    async with endpoint.client() as client:
        server, dialect = await discover(client, endpoint, model, embeddings)
        first = Request(random_prompt(UNIQUE_WORDS), PROBE_OUTPUT_TOKENS)
        send = await negotiate(Sender(client, endpoint, dialect, timeout_s), first)
        short, long = await _answer(send, UNIQUE_WORDS), await _answer(send, PROBE_WORDS)
        tokens_per_word = (long.input_tokens - short.input_tokens) / (PROBE_WORDS - UNIQUE_WORDS)
        if tokens_per_word <= 0:
            raise InputError(
                f"{endpoint.url}: counted {short.input_tokens} tokens in a short prompt and {long.input_tokens} in a "
                "long one, so its usage figures cannot be trusted. Measure the server itself, not a gateway."
            )
        if long.chunks < long.output_tokens - long.hidden_tokens - 1:
            send = replace(send, chunking=await _chunking(send))
            long = await _answer(send, PROBE_WORDS, CHUNKING_PROBE_TOKENS)
        yield Session(send, server, Ruler(short.input_tokens - UNIQUE_WORDS * tokens_per_word, tokens_per_word), long)


async def _chunking(send: Sender) -> Chunking | None:
    """A short reply and a long one differ by the time to make their tokens, streamed or not. That is the true TPOT of
    the idle server, and it shows how many of the long one's tokens were made after its first chunk."""
    pairs = [
        (await _answer(send, UNIQUE_WORDS, 2), await _answer(send, UNIQUE_WORDS, CHUNKING_PROBE_TOKENS))
        for _ in range(2)
    ]
    short, long = (min(replies, key=lambda reply: reply.e2e_ms) for replies in zip(*pairs, strict=True))
    if not long.tpot_ms or long.output_tokens <= short.output_tokens or long.e2e_ms <= short.e2e_ms:
        return None
    timed_share = long.tpot_ms * (long.output_tokens - short.output_tokens) / (long.e2e_ms - short.e2e_ms)
    tokens_per_character = (long.output_tokens - long.hidden_tokens) / long.characters
    if timed_share < HIDING_RATIO:
        return Chunking(tokens_per_character * timed_share, hides_tokens=True)
    return Chunking(tokens_per_character)


async def _answer(send: Sender, words: int, output_tokens: int = PROBE_OUTPUT_TOKENS) -> Reply:
    outcome = await persist(send, Request(random_prompt(words), output_tokens))
    if isinstance(outcome, Failure):
        raise refusal(send.endpoint, outcome)
    return outcome
