"""The server-sent events of one reply, and which of its tokens were made while it was watched."""

import json
from array import array
from dataclasses import dataclass
from typing import Any

from tco.measure.reply import BadReplyError, Reply

REASONING_KEYS = ("reasoning_content", "reasoning")
OUTPUT_KEYS = ("content", *REASONING_KEYS, "tool_calls", "refusal")


@dataclass(frozen=True)
class Chunking:
    """How a server fills its chunks, when it sends fewer chunks than it counts tokens."""

    tokens_per_character: float
    hides_tokens: bool = False
    """It makes tokens before its first chunk that it neither streams nor reports as reasoning."""


class Events:
    def __init__(self) -> None:
        self.token_times_s = array("d")
        self.finished_s: float | None = None
        self.usage: dict[str, Any] = {}
        self.other_text = b""
        self.shows_reasoning = False
        self.characters = 0
        self.first_characters = 0
        """Those that came in the first read, which may hold several chunks."""

    def read(self, line: bytes, now_s: float) -> None:
        name, _, data = line.partition(b":")
        data = data.strip()
        if name == b"error" or (name, data) == (b"event", b"error"):
            raise BadReplyError("stream_error", data.decode(errors="replace"))
        if name != b"data":
            if name.strip() not in (b"", b"event", b"id", b"retry"):
                self.other_text = self.other_text or line
        elif data == b"[DONE]":
            self.finished_s = self.finished_s or now_s
        elif data:
            try:
                self._read_chunk(json.loads(data.decode(errors="replace")), now_s)
            except (ValueError, AttributeError, TypeError, RecursionError):
                raise BadReplyError("broken_stream", "an event is not a completion chunk") from None

    def _read_chunk(self, chunk: dict[str, Any], now_s: float) -> None:
        if chunk.get("error") or chunk.get("object") == "error":
            raise BadReplyError("stream_error", json.dumps(chunk.get("error") or chunk))
        self.usage = dict(chunk.get("usage") or self.usage)
        for choice in chunk.get("choices") or ():
            reason, delta = choice.get("finish_reason"), choice.get("delta") or {}
            if reason in ("abort", "error"):
                raise BadReplyError("stream_error", f"finish_reason is {reason}")
            key = next(filter(delta.get, OUTPUT_KEYS), None)
            text = delta[key] if key else choice.get("text") or ""
            # An empty chunk before any text only announces the role. After it, it is a token that has no text.
            if text or (self.token_times_s and not reason):
                self.token_times_s.append(now_s)
                self.shows_reasoning |= key in REASONING_KEYS
                self.characters += len(str(text))
                if now_s == self.token_times_s[0]:
                    self.first_characters = self.characters
            if reason:
                self.finished_s = self.finished_s or now_s

    def reply(self, wanted_output_tokens: int, due_s: float, chunking: Chunking | None) -> Reply:
        if self.finished_s is None:
            if self.other_text and not self.token_times_s:
                raise BadReplyError("not_streamed", self.other_text.decode(errors="replace"))
            raise BadReplyError("broken_stream", "the stream ended before the reply did")
        input_tokens, output_tokens = count_at(self.usage, "prompt_tokens"), count_at(self.usage, "completion_tokens")
        if not input_tokens or not output_tokens:
            raise BadReplyError("no_usage", "the stream gave no token counts, or counts of zero")
        chunks = len(self.token_times_s)
        streamed = min(max(output_tokens - self._hidden_tokens(output_tokens, chunking), chunks), output_tokens)
        later_tokens = self._later_tokens(streamed, chunking)
        if chunks < max(streamed, 1):  # tokens without text may have come after the last with it
            self.token_times_s.append(self.finished_s)
        return Reply(
            due_s=due_s,
            token_times_s=self.token_times_s,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            later_tokens=later_tokens,
            hidden_tokens=output_tokens - streamed,
            chunks=chunks,
            characters=self.characters,
            cached_tokens=count_at(self.usage, "prompt_tokens_details", "cached_tokens") or 0,
            wanted_output_tokens=wanted_output_tokens,
        )

    def _hidden_tokens(self, output_tokens: int, chunking: Chunking | None) -> int:
        """Reasoning that is counted but not streamed. It is all made before the first chunk."""
        if chunking and chunking.hides_tokens:
            return output_tokens - round(self.characters * chunking.tokens_per_character)
        reasoning = count_at(self.usage, "completion_tokens_details", "reasoning_tokens")
        return 0 if self.shows_reasoning else reasoning or count_at(self.usage, "reasoning_tokens") or 0

    def _later_tokens(self, streamed: int, chunking: Chunking | None) -> float:
        """Those made after the first read. Each chunk holds at least one, and its text tells how many more."""
        if not self.token_times_s:
            return 0
        first_chunks = self.token_times_s.count(self.token_times_s[0])
        if not (later_chunks := len(self.token_times_s) - first_chunks):
            return 0
        tokens_per_character = chunking.tokens_per_character if chunking else streamed / self.characters
        later_tokens = max(streamed - self.first_characters * tokens_per_character, later_chunks)
        return min(later_tokens, streamed - first_chunks) if streamed > first_chunks else 0


def value_at(document: object, *keys: str) -> object:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def count_at(document: object, *keys: str) -> int | None:
    """A positive whole number in a server's JSON, if that is what stands there."""
    value = value_at(document, *keys)
    return value if type(value) is int and 0 < value < 2**31 else None
