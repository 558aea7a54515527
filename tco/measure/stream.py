"""One request, timed. Whatever goes wrong becomes a `Failure`."""

import asyncio
import json
import math
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import perf_counter
from typing import Any, Literal

import httpx

from tco.measure.endpoint import Endpoint
from tco.measure.events import Chunking, Events, count_at
from tco.measure.reply import BadReplyError, Failure, Outcome, Reply

MAX_LINE_BYTES = 1 << 22
MAX_DETAIL_CHARACTERS = 400
CLOCK_GRAIN_S = 0.001
"""A sleep may end this much early."""
_OPTIONAL_VALUES = {
    "ignore_eos": True,
    "stream_options": {"include_usage": True},
    "cache_prompt": False,
    "encoding_format": "base64",
}


@dataclass(frozen=True)
class Request:
    prompt: str
    output_tokens: int


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How this server wants to be asked."""

    api_url: str
    model: str
    api: Literal["chat", "completions", "embeddings"] = "chat"
    limit_field: str = "max_tokens"
    optional_fields: tuple[str, ...] = ("ignore_eos", "stream_options")

    @property
    def url(self) -> str:
        return f"{self.api_url}/{'chat/completions' if self.api == 'chat' else self.api}"

    def body(self, request: Request) -> dict[str, Any]:
        body = {"model": self.model, **{name: _OPTIONAL_VALUES[name] for name in self.optional_fields}}
        if self.api == "embeddings":
            return body | {"input": request.prompt}
        messages = [{"role": "user", "content": request.prompt}]
        prompt = {"messages": messages} if self.api == "chat" else {"prompt": request.prompt}
        return {**body, "stream": True, self.limit_field: request.output_tokens, **prompt}


@dataclass
class Pause:
    """What a server asked for with Retry-After. Nothing is sent until it is over."""

    until_s: float = 0.0
    cause: Failure | None = None

    @property
    def left_s(self) -> float:
        return max(self.until_s - perf_counter(), 0.0)

    async def wait(self, most_s: float = math.inf) -> None:
        if self.left_s:
            await asyncio.sleep(min(self.left_s, most_s) + CLOCK_GRAIN_S)


@dataclass(frozen=True)
class Sender:
    client: httpx.AsyncClient
    endpoint: Endpoint
    dialect: Dialect
    timeout_s: float
    chunking: Chunking | None = None
    pause: Pause = field(default_factory=Pause)

    async def __call__(self, request: Request, due_s: float) -> Outcome:
        """During a pause it fails unsent, as the request before it did."""
        if self.pause.cause and self.pause.left_s:
            return replace(self.pause.cause, due_s=due_s)
        wait_s = None
        try:
            async with asyncio.timeout(self.timeout_s):
                return await self._exchange(request, due_s)
        except BadReplyError as error:
            kind, detail, wait_s = error.kind, error.detail, error.retry_after_s
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            kind, detail = "connection_failed", str(error)
        except TimeoutError:
            kind, detail = "timeout", f"no whole reply in {self.timeout_s:g} s"
        except (httpx.HTTPError, OSError) as error:
            kind, detail = "broken_stream", str(error)
        detail = " ".join(self.endpoint.redact(detail).split())[:MAX_DETAIL_CHARACTERS]
        failure = Failure(due_s=due_s, kind=kind, detail=detail, retry_after_s=wait_s)
        if wait_s and wait_s > self.pause.left_s:
            self.pause.until_s, self.pause.cause = perf_counter() + wait_s, failure
        return failure

    async def _exchange(self, request: Request, due_s: float) -> Reply:
        url, body = self.endpoint.at(self.dialect.url), self.dialect.body(request)
        async with self.client.stream("POST", url, json=body) as response:
            if response.status_code != httpx.codes.OK:
                text = (await start_of_body(response)).decode(errors="replace")
                raise BadReplyError(f"http_{response.status_code}", text, retry_after_s(response))
            if self.dialect.api == "embeddings":
                return _embedding(await start_of_body(response), due_s)
            events = Events()
            async for line, came_s in _lines(response):
                events.read(line, came_s)
        return events.reply(request.output_tokens, due_s, self.chunking)


def retry_after_s(response: httpx.Response) -> float | None:
    """The header holds seconds or a date."""
    text = response.headers.get("Retry-After", "")
    try:
        wait_s = float(text)
    except ValueError:
        try:
            wait_s = (parsedate_to_datetime(text).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds()
        except ValueError:
            return None
    return wait_s if wait_s > 0 else None


def _embedding(body: bytes, due_s: float) -> Reply:
    """The vector counts as a reply of one token."""
    came_s = perf_counter()
    try:
        document = json.loads(body)
        vector = document["data"][0]["embedding"]
    except (ValueError, LookupError, TypeError, RecursionError):
        vector = None
    if not vector:
        raise BadReplyError("no_embedding", body[:MAX_DETAIL_CHARACTERS].decode(errors="replace"))
    if not (tokens := count_at(document, "usage", "prompt_tokens") or count_at(document, "usage", "total_tokens")):
        raise BadReplyError("no_usage", "the answer gave no token count, or a count of zero")
    return Reply(due_s=due_s, token_times_s=(came_s,), input_tokens=tokens, output_tokens=1, wanted_output_tokens=1)


async def start_of_body(response: httpx.Response) -> bytes:
    body = b""
    async for data in response.aiter_bytes():
        body += data
        if len(body) > MAX_LINE_BYTES:
            break
    return body


async def _lines(response: httpx.Response) -> AsyncIterator[tuple[bytes, float]]:
    """Each with the time it came. Not `aiter_lines`, which also splits at the Unicode breaks that a model may write."""
    rest = b""
    async for data in response.aiter_bytes():
        came_s = perf_counter()
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            yield line, came_s
        if len(rest) > MAX_LINE_BYTES:
            raise BadReplyError("broken_stream", "a line has no end")
    yield rest, perf_counter()
