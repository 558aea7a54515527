"""Two made-up servers and short scenarios over them, for tests of the planner and the commands."""

from tco.scenario.toml_file import scenario_from_dict

INPUT_TOKENS, OUTPUT_TOKENS = 200, 50
TRAFFIC = {
    "rate_rps": 20,
    "profile": "flat",
    "burstiness": "none",
    "duration_s": 600,
    "input_tokens": INPUT_TOKENS,
    "output_tokens": OUTPUT_TOKENS,
}


def table(name, step_ms, per_request_ms, max_batch, **facts):
    """A closed-loop sweep of a server whose step is linear in its batch, and whose prefill takes one more step."""
    rows = []
    for batch in (1, max_batch // 4, max_batch // 2, max_batch):
        tpot_ms = step_ms + per_request_ms * batch
        ttft_ms = 2 * tpot_ms
        tokens_per_s = batch * OUTPUT_TOKENS / (ttft_ms + (OUTPUT_TOKENS - 1) * tpot_ms) * 1000
        figures = {"concurrency": batch, "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        figures |= {"output_tokens_per_s": round(tokens_per_s, 2), "ttft_mean_ms": ttft_ms, "tpot_mean_ms": tpot_ms}
        rows.append({"name": name, "max_batch": max_batch, **figures, **facts})
    return "\n".join(",".join(map(str, cells)) for cells in (rows[0], *(row.values() for row in rows))) + "\n"


def write_tables(folder):
    """Flat out, `gpu` completes about 17 requests a second at 36 ms a token, and `cpu` about 2 at 76 ms."""
    (folder / "gpu.csv").write_text(table("gpu", 20, 0.5, 32))
    (folder / "cpu.csv").write_text(table("cpu", 60, 2, 8))
    return folder


def candidate(name, curve="gpu", **keys):
    return {"name": name, "measurements": [f"{curve}.csv"], **keys}


def scenario_keys(*candidates, traffic=(), **tables):
    traffic = {key: value for key, value in (TRAFFIC | dict(traffic)).items() if value is not None}
    return {"replications": 2, "traffic": traffic, "candidate": list(candidates), **tables}


def scenario(folder, *candidates, **tables):
    return scenario_from_dict(scenario_keys(*candidates, **tables), origin="scenario", folder=folder)


def codes(comparison):
    return {notice.code for notice in comparison.all_notices}
