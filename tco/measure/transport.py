"""Plain HTTP with one connection a request, at under two thirds of the CPU a token that httpx's own transport takes.

The client's CPU is what limits the servers that can be measured: see benchmarks/measure_client.py. Connections are not
kept, because an idle one holds one of llama.cpp's few HTTP threads.
"""

import asyncio
from collections.abc import AsyncIterator

import h11
import httpx

CONNECT_TIMEOUT_S = 15.0
READ_BYTES = 1 << 16


class PlainTransport(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                reader, writer = await asyncio.open_connection(request.url.raw_host.decode(), request.url.port or 80)
        except (OSError, UnicodeError) as error:
            raise httpx.ConnectError(str(error) or "no answer") from None
        exchange = _Exchange(reader, writer)
        try:
            return await exchange.start(request)
        except BaseException:
            await exchange.aclose()
            raise


class _Exchange(httpx.AsyncByteStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._http = reader, writer, h11.Connection(h11.CLIENT)

    async def start(self, request: httpx.Request) -> httpx.Response:
        request.headers["Connection"] = "close"
        head = h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
        events = (head, h11.Data(request.content), h11.EndOfMessage())
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))
        while not isinstance(event := self._next_event(), h11.Response):
            if event is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(READ_BYTES))
        return httpx.Response(event.status_code, headers=list(event.headers), stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """What came in one read is given as one piece, so that a proxy that buffers shows as one."""
        while True:
            piece = b""
            while isinstance(event := self._next_event(), h11.Data):
                piece += event.data
            if piece:
                yield piece
            if event is not h11.NEED_DATA:
                return
            self._http.receive_data(await self._reader.read(READ_BYTES))

    async def aclose(self) -> None:
        self._writer.transport.abort()

    def _next_event(self) -> object:
        try:
            event = self._http.next_event()
        except h11.RemoteProtocolError:
            raise httpx.RemoteProtocolError("the connection closed early, or the answer is not HTTP") from None
        if isinstance(event, h11.ConnectionClosed):
            raise httpx.RemoteProtocolError("the connection closed without an answer")
        return event
