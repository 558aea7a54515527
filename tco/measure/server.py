"""Meeting a server: what it is, how it wants to be asked, and whether it still answers."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import httpx

from tco.curves.model import Device
from tco.curves.model_names import precision_of
from tco.curves.readers.fields import Fields
from tco.curves.readers.sglang_server import replica_of
from tco.errors import InputError
from tco.measure.endpoint import KEY_VARIABLE, Endpoint
from tco.measure.events import count_at, value_at
from tco.measure.reply import Failure, Outcome, Reply
from tco.measure.stream import Dialect, Request, Sender, retry_after_s, start_of_body

PROBE_TIMEOUT_S = 10.0
RETRY_WAITS_S = (0.1, 0.3, 0.6, 1.0)
BAD_REQUEST = ("http_400", "http_413", "http_422")
LASTING = (*BAD_REQUEST, "http_401", "http_403", "http_404", "http_405", "http_501", "not_streamed", "timeout")
LONGEST_PAUSE_S = 120.0
"""A server that asks for a longer wait before the run has begun is not waited for."""
_DEVICES: dict[object, Device] = {"cuda": "gpu", "xpu": "gpu", "cpu": "cpu", "hpu": "npu", "npu": "npu", "tpu": "tpu"}


@dataclass(frozen=True, kw_only=True)
class Server:
    """What the server says of itself. Most say only part of it."""

    version: str | None = None
    max_batch: int | None = None
    max_context: int | None = None
    kv_cache_tokens: int | None = None
    token_budget: int | None = None
    device: Device | None = None
    devices: int | None = None
    precision: str | None = None


async def discover(
    client: httpx.AsyncClient, endpoint: Endpoint, model: str | None, embeddings: bool
) -> tuple[Server, Dialect]:
    api_url, cards = await _list_models(client, endpoint)
    model = model or _only_model(endpoint, cards)
    server = await _identify(
        client, endpoint, model, value_at(cards.get(model) or next(iter(cards.values()), None), "owned_by")
    )
    named = precision_of(str(value_at(cards.get(model), "root") or model))
    is_only_activations = server.precision in ("float16", "bfloat16", "half")  # A quantised checkpoint has these too.
    server = replace(
        server,
        max_context=server.max_context or count_at(cards.get(model), "max_model_len"),
        precision=named or server.precision if is_only_activations else server.precision or named,
    )
    dialect = Dialect(api_url=api_url, model=model)
    if embeddings:
        return server, replace(dialect, api="embeddings", optional_fields=("encoding_format",))
    if (server.version or "").startswith("llama.cpp"):  # or it would count the chat template without computing it
        dialect = replace(dialect, optional_fields=(*dialect.optional_fields, "cache_prompt"))
    return server, dialect


async def negotiate(send: Sender, request: Request) -> Sender:
    """Give up what the server refuses, one thing at a time, until it answers."""
    first: Failure | None = None
    while isinstance(outcome := await persist(send, request), Failure):
        dialect = _plainer(send.dialect, outcome)
        if dialect is None:
            error = refusal(send.endpoint, first if first and outcome.kind == "http_404" else outcome)
            may_embed = send.dialect.api != "embeddings" and outcome.kind in (*BAD_REQUEST, "http_404", "http_501")
            raise InputError(f"{error} For an embedding model, add --embeddings.") if may_embed else error
        first, send = outcome, replace(send, dialect=dialect)
    return send


async def persist(send: Sender, request: Request) -> Outcome:
    """Try again after a failure that may pass. Only for probes: a measured request is sent once."""
    for wait_s in RETRY_WAITS_S:
        outcome = await send(request, perf_counter())
        if isinstance(outcome, Reply) or outcome.kind in LASTING or send.pause.left_s > LONGEST_PAUSE_S:
            return outcome
        await asyncio.sleep(wait_s)
        await send.pause.wait()
    return await send(request, perf_counter())


def refusal(endpoint: Endpoint, failure: Failure) -> InputError:
    key = f"Put the server's API key in the environment variable {KEY_VARIABLE}."
    mends = {
        "connection_failed": "Check the address and that the server runs. Proxy settings are not used.",
        "timeout": "Check the server, or raise --timeout-s.",
        "no_usage": "Tokens cannot be counted without it. Use a server that honours stream_options.include_usage.",
        "not_streamed": "Point at the streaming API of the server itself.",
        "http_401": key,
        "http_403": key,
        "http_404": "Check the address and --model.",
        "http_429": "Lift the rate limit, or point at the replica behind it.",
    }
    mend = mends.get(failure.kind, "See the server's log.")
    if failure.retry_after_s:
        mend = f"It asks for a wait of {failure.retry_after_s:,.0f} s (Retry-After). {mend}"
    if failure.kind.startswith("http_3"):
        return InputError(f"{endpoint.url}: {failure.kind}. Redirects are not followed: give the final address.")
    return InputError(f"{endpoint.url}: {failure}. {mend}")


def _plainer(dialect: Dialect, failure: Failure) -> Dialect | None:
    if dialect.api == "chat" and (
        failure.kind in ("http_404", "http_405") or "chat template" in failure.detail.lower()
    ):
        return replace(dialect, api="completions")
    if failure.kind not in BAD_REQUEST:
        return None
    if dialect.limit_field == "max_tokens" and "max_completion_tokens" in failure.detail:
        return replace(dialect, limit_field="max_completion_tokens")
    named = [name for name in dialect.optional_fields if name in failure.detail]
    if refused := (named or dialect.optional_fields)[:1]:
        return replace(dialect, optional_fields=tuple(name for name in dialect.optional_fields if name not in refused))
    return None


async def _get(client: httpx.AsyncClient, endpoint: Endpoint, url: str) -> object:
    """The JSON at this address, or the failure."""
    try:
        async with asyncio.timeout(PROBE_TIMEOUT_S), client.stream("GET", endpoint.at(url)) as response:
            if response.status_code != httpx.codes.OK:
                return Failure(due_s=0, kind=f"http_{response.status_code}", retry_after_s=retry_after_s(response))
            return json.loads(await start_of_body(response))
    except (httpx.HTTPError, OSError) as error:
        return Failure(due_s=0, kind="connection_failed", detail=endpoint.redact(str(error)) or "no answer")
    except (ValueError, RecursionError):
        return None


async def _list_models(client: httpx.AsyncClient, endpoint: Endpoint) -> tuple[str, dict[str, object]]:
    usual_url = f"{endpoint.root}/v1"
    for api_url in dict.fromkeys((usual_url, endpoint.url)):
        answer = await _get(client, endpoint, f"{api_url}/models")
        if isinstance(answer, Failure) and 0 < (wait_s := answer.retry_after_s or 0) <= LONGEST_PAUSE_S:
            await asyncio.sleep(wait_s)
            answer = await _get(client, endpoint, f"{api_url}/models")
        if isinstance(answer, Failure) and answer.kind not in ("http_404", "http_405"):
            raise refusal(endpoint, answer)
        if isinstance(cards := value_at(answer, "data"), list):
            return api_url, {name: card for card in cards if isinstance(name := value_at(card, "id"), str)}
    return usual_url, {}


def _only_model(endpoint: Endpoint, cards: dict[str, object]) -> str:
    if not cards:
        raise InputError(f"{endpoint.url}: lists no models. Check the address, or name the model with --model.")
    if len(cards) > 1:
        names = endpoint.redact(", ".join(list(cards)[:20]))
        raise InputError(f"{endpoint.url}: serves {len(cards)} models. Choose with --model: {names}.")
    return next(iter(cards))


async def _identify(client: httpx.AsyncClient, endpoint: Endpoint, model: str, owner: object) -> Server:
    """Only named fields are taken: SGLang's answer holds every launch argument, its API key among them."""

    async def get(path: str) -> object:
        return await _get(client, endpoint, endpoint.root + path)

    def version(product: str, document: object, key: str = "version") -> str:
        return endpoint.redact(f"{product} {value_at(document, key) or ''}").strip()[:100]

    if count_at(props := await get("/props"), "total_slots"):
        return Server(
            version=version("llama.cpp", props, "build_info"),
            max_batch=count_at(props, "total_slots"),
            max_context=count_at(props, "default_generation_settings", "n_ctx"),
            precision=_gguf_precision(str(value_at(props, "model_path"))),
        )
    if not value_at(info := await get("/get_server_info"), "version"):
        info = await get("/server_info")
    if value_at(info, "version"):
        return replace(_sglang_replica(info), version=version("SGLang", info))
    if value_at(answer := await get("/version"), "version"):  # Both answer alike here. The model's owner tells.
        if owner == "tensorrt_llm":
            return Server(version=version("TensorRT-LLM", answer), device="gpu")
        return Server(version=version("vLLM" if owner in (None, "vllm") else str(owner), answer))
    if value_at(answer := await get("/api/version"), "version"):
        listed = value_at(await get("/api/tags"), "models")
        cards = [card for card in listed if value_at(card, "name") == model] if isinstance(listed, list) else []
        level = value_at(cards[0], "details", "quantization_level") if cards else None
        return Server(version=version("Ollama", answer), precision=level if isinstance(level, str) else None)
    return Server(version="TensorRT-LLM", device="gpu") if owner == "tensorrt_llm" else Server()


def _gguf_precision(path: str) -> str | None:
    """By convention, the file's name ends in it."""
    match = re.search(r"(?i)[-._]((?:[it]?q\d(?:_[a-z0-9]{1,3})+|b?f16|f32|mxfp4))(?:-\d+-of-\d+)?\.gguf$", path)
    return match[1].upper() if match else None


def _sglang_replica(info: Any) -> Server:
    """With data-parallel copies the stated limits are one copy's. Newer servers also say how many each one runs."""
    whole = replica_of(Fields(info, "SGLang's server_info"))
    copies = max(count_at(info, "dp_size") or 1, count_at(info, "attn_dp_size") or 1)
    states = value_at(info, "internal_states")
    first = states[0] if isinstance(states, list) and states else None
    slots, dtype = count_at(first, "effective_max_running_requests_per_dp"), value_at(info, "dtype")
    return Server(
        max_batch=slots * copies if slots else whole["max_batch"],
        kv_cache_tokens=whole["kv_cache_tokens"],
        token_budget=whole["token_budget"],
        device=_DEVICES.get(str(value_at(info, "device"))),
        devices=whole["devices"],
        precision=whole["precision"] or (dtype if isinstance(dtype, str) and dtype != "auto" else None),
    )
