"""Where requests go. Secrets stay here: nothing that is shown or saved holds one."""

import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from tco.errors import InputError
from tco.measure.transport import CONNECT_TIMEOUT_S, PlainTransport

KEY_VARIABLE = "TCO_API_KEY"
_API_PATH = re.compile(r"(/chat/completions|/completions|/embeddings|/models)?/*$")


@dataclass(frozen=True)
class Endpoint:
    url: str
    """Without credentials or query, so it may be shown and saved."""
    query: str = field(default="", repr=False)
    authorization: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def root(self) -> str:
        return self.url.removesuffix("/v1")

    def at(self, url: str) -> str:
        return f"{url}?{self.query}" if self.query else url

    def redact(self, text: str) -> str:
        """Servers quote a refused key in their error message."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text

    def client(self) -> httpx.AsyncClient:
        """A client that talks to this address only, and never makes a request wait for a connection.

        A proxy would be timed with the server and a redirect could carry the key elsewhere, so neither is used.
        """
        _allow_many_connections()
        headers = {"Accept-Encoding": "identity"}
        if self.authorization:
            headers["Authorization"] = self.authorization
        return httpx.AsyncClient(
            headers=headers,
            transport=_secure_transport() if self.url.startswith("https:") else PlainTransport(),
            trust_env=False,
            follow_redirects=False,
            timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT_S),
        )


def parse_endpoint(text: str, key_variable: str = KEY_VARIABLE, page_path: re.Pattern[str] = _API_PATH) -> Endpoint:
    """The address of the API, less any `page_path`. The key is read from the environment."""
    mend = "Give the server's address with its scheme, such as http://localhost:8000."
    try:
        url = httpx.URL(text.strip())
    except (httpx.InvalidURL, UnicodeError):
        raise InputError(f"URL: is not an address. {mend}") from None
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65_536:
        raise InputError(f"URL: is not an http or https address. {mend}")
    key = os.environ.get(key_variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"{key_variable}: has a space or a character that no key has. Set it to the key alone.")
    if key and url.userinfo:
        raise InputError(f"URL: has a user name, and {key_variable} is set too. Only one can be sent: remove one.")
    login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else ""
    path = page_path.sub("", url.raw_path.decode().partition("?")[0], count=1)
    in_query = (value for _, value in url.params.multi_items() if len(value) >= 8)
    return Endpoint(
        url=f"{url.scheme}://{url.netloc.decode()}{path}",
        query=url.query.decode(),
        authorization=f"Bearer {key}" if key else f"Basic {login}" if login else None,
        secrets=tuple(filter(None, (key, login, url.password or url.username, *in_query))),
    )


def _secure_transport() -> httpx.AsyncHTTPTransport:
    """It keeps its connections, or a TLS handshake would be timed with every request."""
    return httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None, max_keepalive_connections=None))


def _allow_many_connections() -> None:
    """A shell often allows 256 or 1,024 open files, and each request in flight takes one."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        if 0 < soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
