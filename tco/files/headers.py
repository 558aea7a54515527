"""Column headers and units, however they are spelt."""

import re
from dataclasses import dataclass
from functools import cached_property

_SECONDS = {
    "ns nanoseconds": 1e-9,
    "us µs μs usec microseconds": 1e-6,
    "ms msec msecs millis millisecond milliseconds": 1e-3,
    "s sec secs second seconds": 1.0,
    "m min mins minute minutes": 60.0,
    "h hr hrs hour hours": 3600.0,
    "d day days": 86_400.0,
}
_TIME = {name: seconds for names, seconds in _SECONDS.items() for name in names.split()}
_TOKENS = ("t", "tok", "toks", "token", "tokens")
_REQUESTS = ("r", "req", "reqs", "request", "requests", "ops")
CURRENCIES = {"$": "USD", "us$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"} | {
    code.lower(): code for code in ("USD", "EUR", "GBP", "JPY", "INR", "CHF", "CAD", "AUD", "CNY")
}


def _rates(things: tuple[str, ...]) -> dict[str, float]:
    """With thousands too, which Grafana writes as `1.2K req/s`."""
    plain = {f"{thing}/{time}": 1 / seconds for thing in ("", *things) for time, seconds in _TIME.items()}
    return plain | {f"k{spelling}": 1000 * factor for spelling, factor in plain.items()}


UNITS: dict[str, dict[str, float]] = {
    "s": {name: seconds for name, seconds in _TIME.items() if name != "m"},
    "ms": {name: seconds * 1000 for name, seconds in _TIME.items() if name != "m"},
    "w": {"w": 1.0, "watt": 1.0, "watts": 1.0, "kw": 1000.0, "mw": 0.001},
    "tokens": dict.fromkeys(_TOKENS, 1.0),
    "requests": dict.fromkeys((*_REQUESTS, "users", "clients"), 1.0),
    "tokens/s": _rates(_TOKENS) | {"tps": 1.0},
    "requests/s": _rates(_REQUESTS) | {"rps": 1.0, "qps": 1.0, "reqps": 1.0, "rpm": 1 / 60, "reqpm": 1 / 60},
    "money/h": {money + per: 1.0 for money in ("", *CURRENCIES) for per in ("", "/h", "/hr", "/hour")},
    "share": {"%": 0.01},
    "short": {"": 1.0, "k": 1e3, "mil": 1e6, "bil": 1e9},
    "": {},
}
"""For each unit that a reader may ask for: the factor to it from each spelling that a file may use."""
UNITS["per_s"] = UNITS["requests/s"] | UNITS["tokens/s"] | _rates(("c",))
UNITS["ms"] |= {f"{time}/{token}": UNITS["ms"][time] for time in ("ms", "s") for token in _TOKENS}

ANY_UNIT = {spelling for spellings in UNITS.values() for spelling in spellings if spelling}
_BRACKETED = re.compile(r"(.*?)[(\[]\s*(?:in )?([^()\[\]]{1,30})[)\]]\W*", re.DOTALL)


def plain_unit(text: str) -> str:
    """`Tokens per second` as `tokens/second`."""
    return re.sub(r"\s+", "", re.sub(r"\bper\b", "/", text.lower())).rstrip(".")


@dataclass(frozen=True)
class Header:
    """`TTFT p95 (s)` has the key `ttft_p95` and the unit `s`. `ttft_p95_s` keeps its unit in its key."""

    text: str
    index: int

    @cached_property
    def _name_and_unit(self) -> tuple[str, str | None]:
        match = _BRACKETED.fullmatch(self.text[:200])
        if match and plain_unit(match[2]) in ANY_UNIT:
            return match[1], plain_unit(match[2])
        return self.text[:200], None

    @cached_property
    def key(self) -> str:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self._name_and_unit[0]).lower().replace("/", " per ")
        return "_".join(re.findall(r"[^\W_]+", name))

    @property
    def words(self) -> list[str]:
        return self.key.split("_")

    @property
    def letters(self) -> str:
        """The key with no separators: the same for `ContextTokens`, `context tokens` and `CONTEXTTOKENS`."""
        return self.key.replace("_", "")

    @property
    def bracketed_unit(self) -> str | None:
        return self._name_and_unit[1]

    def suffix_unit(self, wanted: str) -> str | None:
        """The unit that the key ends in, if it is one of `wanted`'s kind."""
        words = self.words
        endings = [f"/{words[-1]}"] if words[-2:-1] == ["per"] else [words[-1]]
        return next((ending for ending in endings if ending and ending in UNITS[wanted]), None)

    def unit(self, wanted: str) -> str | None:
        return self.bracketed_unit or self.suffix_unit(wanted)
