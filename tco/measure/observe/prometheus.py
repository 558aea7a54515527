"""A Prometheus server's HTTP API, read only."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np

from tco.arrays import Floats
from tco.errors import InputError
from tco.measure.endpoint import Endpoint, parse_endpoint
from tco.measure.observe.metric_sets import Labels

TOKEN_VARIABLE = "TCO_PROMETHEUS_TOKEN"
POINTS_PER_QUERY = 2000
"""Prometheus refuses more than 11,000. Fewer keep each answer small."""
TIMEOUT_S = 150.0
"""Prometheus gives up on a query after two minutes."""
_PAGE_PATH = re.compile(r"(/api/v1(/query(_range)?)?|/graph|/query)?/*$")
_MATCHER = re.compile(r"""\s*([A-Za-z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^,"']*)\s*(?:,|$)""", re.ASCII)

Samples = tuple[Labels, Floats, Floats]
"""A series' labels, times and values."""


@dataclass(frozen=True)
class Matcher:
    label: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.label}{self.operator}{json.dumps(self.value, ensure_ascii=False)}"


def parse_matchers(text: str) -> list[Matcher]:
    """Such as `job=chat`, or several as PromQL has them: `{job="chat", pod=~"a.*"}`."""
    rest = text.strip()
    rest, matchers = rest[1:-1] if rest.startswith("{") and rest.endswith("}") else rest, []
    while match := _MATCHER.match(rest):
        label, operator, value = match.groups()
        value = re.sub(r'\\([\\"])', r"\1", value[1:-1]) if value.startswith(('"', "'")) else value.strip()
        matchers.append(Matcher(label, operator, value))
        rest = rest[match.end() :]
    if rest or not matchers:
        raise InputError(f"--match {text}: give a label and a value, such as job=chat or 'pod=~\"chat-.*\"'.")
    return matchers


def selector(pattern: str, matchers: Sequence[Matcher]) -> str:
    return "{" + ",".join(map(str, (Matcher("__name__", "=~", pattern), *matchers))) + "}"


@dataclass(frozen=True)
class Prometheus:
    client: httpx.Client
    endpoint: Endpoint

    def at(self, query: str, time_s: float) -> list[Samples]:
        return list(self._query("query", query=query, time=f"{time_s:.3f}"))

    def over(self, query: str, times_s: Floats) -> list[Samples]:
        """At evenly spaced times, however many."""
        parts: dict[tuple[tuple[str, str], ...], list[Floats]] = {}
        step_s = times_s[1] - times_s[0] if len(times_s) > 1 else 1
        for some_s in np.split(times_s, range(POINTS_PER_QUERY, len(times_s), POINTS_PER_QUERY)):
            span = {"start": f"{some_s[0]:.0f}", "end": f"{some_s[-1]:.0f}", "step": f"{step_s:.0f}"}
            for labels, *samples in self._query("query_range", query=query, **span):
                parts.setdefault(tuple(sorted(labels.items())), []).append(np.array(samples))
        joined = ((dict(labels), np.hstack(each)) for labels, each in parts.items())
        return [(labels, samples[0], samples[1]) for labels, samples in joined]

    def metric_names(self) -> list[str]:
        names = self._get("label/__name__/values")
        return [self.endpoint.redact(str(name)) for name in names] if isinstance(names, list) else []

    def _query(self, path: str, **parameters: str) -> Iterator[Samples]:
        data = self._get(path, **parameters)
        try:
            for series in data["result"]:
                samples = np.array(series.get("values") or [series["value"]], dtype=float)
                if len(samples := samples[np.isfinite(samples[:, 1])]):
                    yield (
                        {str(key): str(value) for key, value in series["metric"].items()},
                        samples[:, 0],
                        samples[:, 1],
                    )
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self._not_prometheus("an answer of another form") from None

    def _get(self, path: str, **parameters: str) -> Any:
        url = httpx.URL(self.endpoint.at(f"{self.endpoint.url}/api/v1/{path}")).copy_merge_params(parameters)
        try:
            response = self.client.get(url)
        except httpx.ReadTimeout:
            raise self._error(f"gave no answer in {TIMEOUT_S:g} s. Ask for a shorter --period.") from None
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            mend = "Check the address and that Prometheus runs. Proxy settings are not used."
            raise self._error(f"cannot be reached ({str(error) or 'no answer'}). {mend}") from None
        status = response.status_code
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            refused = "refused the credentials" if self.endpoint.authorization else "wants credentials"
            raise self._error(f"{refused} (HTTP {status}). Put a bearer token in the variable {TOKEN_VARIABLE}.")
        if response.is_redirect:
            raise self._error(f"answers HTTP {status}. Redirects are not followed: give the final address.")
        try:
            answer = response.json()
            if answer["status"] == "success":
                return answer["data"]
            problem = self.endpoint.redact(str(answer["error"]))[:300]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self._not_prometheus(f"HTTP {status}") from None
        raise self._error(f"refused a query ({problem}). Check --match, or ask for a shorter --period.")

    def _not_prometheus(self, got: str) -> InputError:
        return self._error(
            f"did not answer as Prometheus does ({got}). Give the Prometheus server's address, such as "
            "http://localhost:9090. Without one, give the model server's /metrics, saved before and after a run."
        )

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.endpoint.url}: {self.endpoint.redact(problem)}")


@contextmanager
def connect(url: str) -> Iterator[Prometheus]:
    """It talks to this address only: neither a proxy nor a redirect is followed, since either would get the token."""
    endpoint = parse_endpoint(url, TOKEN_VARIABLE, _PAGE_PATH)
    headers = {"Authorization": endpoint.authorization} if endpoint.authorization else {}
    timeout = httpx.Timeout(TIMEOUT_S, connect=15)
    transport = httpx.HTTPTransport()
    with httpx.Client(headers=headers, transport=transport, trust_env=False, timeout=timeout) as client:
        yield Prometheus(client, endpoint)
