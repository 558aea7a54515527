"""What SGLang's server says of itself, as facts about the whole replica."""

from typing import Any

from tco.curves.readers.bench_serving import model_name
from tco.curves.readers.fields import Fields
from tco.curves.set_ups import settings_of

_SIZES = ("tp_size", "pp_size", "dp_size", "attn_dp_size", "ep_size")
_VARIANT = (*_SIZES, "dtype", "kv_cache_dtype", "speculative_algorithm", "version")
_OF_ONE_START = ("host", "port", "max_total_num_tokens", "max_req_input_len", "served_model_name", "dist_init_addr")
"""These differ between two starts of one set-up."""


def replica_of(info: Fields) -> dict[str, Any]:
    """Fields of a `Run`. Each data-parallel copy has limits of its own, which are not the replica's."""
    server = info.section("server_args") if info.has("server_args") else info
    copies = max(server.optional_count(key) or 1 for key in ("dp_size", "attn_dp_size"))
    limits = {
        "max_batch": server.optional_count("max_running_requests") or None,
        "kv_cache_tokens": info.optional_count("max_total_num_tokens") or None,
        "token_budget": _token_budget(server),
    }
    settings = {key: value for key, value in server.values.items() if not key.endswith(_OF_ONE_START)}
    has_pools = bool(info.values.get("prefill") and info.values.get("decode"))
    return {
        "model": model_name(server.optional_text("model_path")),
        "precision": server.optional_text("quantization"),
        "devices": _devices(server),
        "variant": tuple(f"{key}={value}" for key in _VARIANT if (value := server.optional_text(key))),
        "settings": settings_of(settings | ({"disaggregation_mode": "both"} if has_pools else {})),
        **(limits if copies == 1 else dict.fromkeys(limits)),
    }


def _devices(server: Fields) -> int | None:
    """With data-parallel attention, the copies share the tensor-parallel devices instead of adding to them."""
    if not server.has("tp_size") or server.optional_text("device") == "cpu":
        return None
    is_shared = server.values.get("enable_dp_attention") and (server.optional_count("attn_dp_size") or 1) == 1
    copies = 1 if is_shared else server.optional_count("dp_size") or 1
    return server.count("tp_size") * (server.optional_count("pp_size") or 1) * copies or None


def _token_budget(server: Fields) -> int | None:
    """-1 turns chunked prefill off."""
    size = server.values.get("chunked_prefill_size")
    return size if isinstance(size, int) and 1 < size <= 1 << 20 else None
