"""How many streamed tokens `tco measure` can read in a second of CPU, with its own transport and with httpx's.

A mock in another process writes one token an event, to every stream in turn. The client is the whole of `tco measure`'s
request path. A replica that writes faster than these figures cannot be measured.
"""

import asyncio
import json
import multiprocessing
import socket
import time
from contextlib import suppress

import httpx

from tco.measure.endpoint import parse_endpoint
from tco.measure.reply import Reply
from tco.measure.stream import Dialect, Request, Sender
from tco.measure.transport import PlainTransport

TOKENS_PER_S = 2500
"""Slow enough that a client on a busy machine keeps up, so that each token takes a read of its own."""
REPLY_TOKENS = 128
CONCURRENCIES = (32, 256)


def _chunk(event: object) -> bytes:
    data = f"data: {json.dumps(event)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


ABOUT = {"id": "chatcmpl-" + "0" * 32, "object": "chat.completion.chunk", "created": 1, "model": "org/model-8b"}
TOKEN = _chunk(ABOUT | {"choices": [{"index": 0, "delta": {"content": " word"}, "finish_reason": None}]})
USAGE = {"prompt_tokens": 9, "completion_tokens": REPLY_TOKENS}
ENDING = _chunk(ABOUT | {"choices": [{"delta": {}, "finish_reason": "length"}], "usage": USAGE}) + b"0\r\n\r\n"


def serve(listener: socket.socket, concurrency: int) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            await reader.read(1 << 16)
            writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")
            for _ in range(REPLY_TOKENS):
                await asyncio.sleep(concurrency / TOKENS_PER_S)
                writer.write(TOKEN)
            writer.write(ENDING)
            await reader.read()
        writer.close()

    async def run() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(run())


async def tokens_per_cpu_s(url: str, transport: httpx.AsyncBaseTransport, concurrency: int) -> float:
    async with httpx.AsyncClient(transport=transport, timeout=None, trust_env=False) as client:
        send = Sender(client, parse_endpoint(url), Dialect(api_url=f"{url}/v1", model="mock"), timeout_s=120)
        started_s, requests = time.process_time(), max(concurrency, 64)

        async def user() -> None:
            for _ in range(requests // concurrency):
                assert isinstance(await send(Request("hello", REPLY_TOKENS), time.perf_counter()), Reply)

        await asyncio.gather(*(user() for _ in range(concurrency)))
        return requests * REPLY_TOKENS / (time.process_time() - started_s)


def main() -> None:
    unlimited = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    for concurrency in CONCURRENCIES:
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            server = multiprocessing.Process(target=serve, args=(listener, concurrency), daemon=True)
            server.start()
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            own, stock = (
                asyncio.run(tokens_per_cpu_s(url, transport, concurrency))
                for transport in (PlainTransport(), httpx.AsyncHTTPTransport(limits=unlimited))
            )
            server.terminate()
        print(f"{concurrency:4} streams: {own:7,.0f} tokens a CPU-second, {own / stock:.2f} times httpx's {stock:,.0f}")


if __name__ == "__main__":
    main()
