"""A small OpenAI-compatible server that batches continuously, at a known speed, with faults to order.

A word is one token, and the chat template adds `TEMPLATE_TOKENS`.
"""

import asyncio
import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx

TEMPLATE_TOKENS = 4


@dataclass
class Job:
    prompt_tokens: int
    tokens_left: int
    tokens: asyncio.Queue = field(default_factory=asyncio.Queue)


@dataclass(kw_only=True)
class FakeServer:
    slots: int = 4
    step_s: float = 0.04
    per_request_s: float = 0.005
    per_prompt_token_s: float = 0.001
    tokens_per_chunk: int = 1
    hidden_share: float = 0.0
    """Of each reply, the part that is made first and never streamed."""
    reports_reasoning: bool = True
    retry_after: str | None = None
    owner: str | None = None
    embeds: bool = False
    context: int = 100_000
    models: tuple[str, ...] = ("tiny",)
    pages: dict = field(default_factory=lambda: {"/version": {"version": "0.9.1"}})
    key: str | None = None
    refused_fields: tuple[str, ...] = ()
    chat: bool = True
    longest_reply: int = 100_000
    cached_share: float = 0.0
    fault: Callable[[int], object] = lambda number: None
    """Given the request's number, from 1: a status, or cut, reset, error, no_usage, hang, buffer, die, or None."""

    def __post_init__(self):
        self.prompts, self.bodies, self.arrivals_s = [], [], []
        self.restart()

    def restart(self):
        self.dead, self.running, self._waiting, self._engine = False, [], deque(), None

    def answer(self, path, authorization, content):
        """A status, and the body in pieces."""
        if self.key and authorization != f"Bearer {self.key}":
            return _whole(401, {"error": f"bad key: {authorization}"})
        if path == "/v1/models":
            return _whole(200, {"data": [{"id": name, "owned_by": self.owner} for name in self.models]})
        if path in self.pages:
            return _whole(200, self.pages[path])
        if self.embeds:
            return (200, self._embedding(json.loads(content))) if path == "/v1/embeddings" else _whole(404, {})
        if path != ("/v1/chat/completions" if self.chat else "/v1/completions"):
            return _whole(404, {})
        body = json.loads(content)
        prompt = body["messages"][0]["content"] if self.chat else body["prompt"]
        self.prompts.append(prompt)
        self.bodies.append(body)
        self.arrivals_s.append(asyncio.get_running_loop().time())
        if refused := [name for name in self.refused_fields if name in body]:
            return _whole(400, {"error": f"unknown field {refused[0]}"})
        job = Job(len(prompt.split()) + TEMPLATE_TOKENS, min(body["max_tokens"], self.longest_reply))
        if job.prompt_tokens + job.tokens_left > self.context:
            return _whole(400, {"error": "too long for the context"})
        fault = self.fault(len(self.prompts))
        if isinstance(fault, int):
            return _whole(fault, {"error": f"refused {authorization}"})
        self.dead |= fault == "die"
        events = self._events(job, fault)
        return 200, _buffered(events) if fault == "buffer" else events

    async def _embedding(self, body):
        self.bodies.append(body)
        job = Job(len(body["input"].split()), 1)
        self._start(job)
        await job.tokens.get()
        yield json.dumps({"data": [{"embedding": "AACAPw=="}], "usage": {"prompt_tokens": job.prompt_tokens}}).encode()

    def _start(self, job):
        self._waiting.append(job)
        if self._engine is None or self._engine.done():
            self._engine = asyncio.create_task(self._run_steps())

    async def _events(self, job, fault):
        count = job.tokens_left
        yield _event({"choices": [{"delta": {"role": "assistant", "content": ""}}]})
        if fault == "hang":
            await asyncio.sleep(1e6)
        if fault in ("cut", "reset", "error"):  # at once, so that scoring one would make the server look fast
            yield _event({"choices": [{"delta": {"content": "a"}}]})
            if fault == "reset":
                raise ConnectionResetError
            if fault == "error":
                yield _event({"error": {"message": "out of memory"}}) + b"data: [DONE]\n\n"
            return
        self._start(job)
        hidden = sent = int(self.hidden_share * count)
        for written in range(1, count + 1):
            await job.tokens.get()
            if self.dead:
                raise ConnectionResetError
            if written - sent == self.tokens_per_chunk or written == count:
                text, sent = "a\u2028" * (written - sent), written
                yield _event({"choices": [{"delta": {"content": text}} if self.chat else {"text": text}]})
        usage = {
            "prompt_tokens": job.prompt_tokens,
            "completion_tokens": count,
            "completion_tokens_details": {"reasoning_tokens": hidden if self.reports_reasoning else None},
            "prompt_tokens_details": {"cached_tokens": round(self.cached_share * job.prompt_tokens)},
        }
        ending = _event({"choices": [{"delta": {}, "finish_reason": "length"}]})
        yield ending + (b"" if fault == "no_usage" else _event({"choices": [], "usage": usage})) + b"data: [DONE]\n\n"

    async def _run_steps(self):
        while self.running or self._waiting:
            admitted = [self._waiting.popleft() for _ in range(min(self.slots - len(self.running), len(self._waiting)))]
            prefill_s = self.per_prompt_token_s * sum(job.prompt_tokens for job in admitted)
            decode_s = self.per_request_s * len(self.running)
            self.running += admitted
            await asyncio.sleep(self.step_s + decode_s + prefill_s)
            for job in self.running:
                job.tokens_left -= 1
                job.tokens.put_nowait(None)
            self.running = [job for job in self.running if job.tokens_left]

    def transport(self):
        """Serves httpx in the caller's event loop, without a socket."""

        async def handle(request):
            if self.dead:
                raise httpx.ConnectError("connection refused")
            status, pieces = self.answer(request.url.path, request.headers.get("authorization"), request.content)
            headers = {"Retry-After": self.retry_after} if self.retry_after and status != 200 else {}
            return httpx.Response(status, content=pieces, headers=headers)

        return httpx.MockTransport(handle)

    @contextmanager
    def listening(self):
        """Serves HTTP on a free local port, from a thread. Gives the address."""
        with asyncio.Runner() as runner:
            listener = runner.run(asyncio.start_server(self._serve_connection, "127.0.0.1", 0))
            loop = runner.get_loop()
            thread = threading.Thread(target=loop.run_forever)
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                listener.close()

    async def _serve_connection(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = httpx.Headers([tuple(line.split(": ", 1)) for line in lines])
            content = await reader.readexactly(int(headers.get("content-length", 0)))
            status, pieces = self.answer(first.split()[1], headers.get("authorization"), content)
            writer.write(b"HTTP/1.1 %d -\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n" % status)
            async for piece in pieces:
                writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                await writer.drain()
            writer.write(b"0\r\n\r\n")
        writer.close()


def _event(chunk):
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def _whole(status, document):
    async def pieces():
        yield json.dumps(document).encode()

    return status, pieces()


async def _buffered(events):
    yield b"".join([event async for event in events])
