"""llama.cpp's llama-batched-bench, as Markdown or JSON lines: B sequences in lockstep, all prefill and then all decode.

Throughput is B x TG / T. The tool's own `S_TG` leaves out the prefill, and its `S` counts prompt tokens.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tco.curves.model import Point
from tco.curves.readers import llama_bench
from tco.curves.readers.fields import Fields
from tco.curves.readers.records import CUT_SHORT, json_records, markdown_tables
from tco.curves.readers.run import NotAResultError, Run
from tco.curves.readers.source import Source
from tco.finding import Finding

FORMAT = "llama-batched-bench"

_MARKDOWN_HEADER = re.compile(r"\| *PP *\| *TG *\| *B *\|")
_JSON_KEYS = re.compile(r'"tg"\s*: ?\d+,\s*"pl"\s*:')
_SETTING = re.compile(r"\b(\w{1,30}) = (-?\d{1,12})\b")
_SETTINGS = ("n_batch", "n_ubatch", "flash_attn", "is_pp_shared", "is_tg_separate", "n_gpu_layers", "n_threads")
_MODEL = re.compile(r"^Model: +(?:https?://[^/\s]+/)?(\S+)$|(?: -m| --model| tensors from) +(\S+\.gguf)\b")
_ROUNDING_S = 0.002


def recognises(source: Source) -> bool:
    return bool(_MARKDOWN_HEADER.search(source.text) or _JSON_KEYS.search(source.text))


def read(source: Source) -> list[Run]:
    """A report may hold llama-bench tables too. They make curves of their own."""
    if _MARKDOWN_HEADER.search(source.text):
        runs = _apart_when_repeated(_markdown_runs(source)) + llama_bench.markdown_runs(source)
    else:
        model = _model(source.lines)
        runs = _apart_when_repeated(_run(record, record.values, model, None) for record in json_records(source))
    if not runs:
        raise NotAResultError(source.path, "llama-batched-bench wrote no row", "Raise -c to fit a batch, and run again")
    return runs


def _markdown_runs(source: Source) -> Iterator[Run]:
    for table in markdown_tables(source, ("PP", "TG", "B", "T_PP s", "T_TG s")):
        settings = {
            key: value for line in table.preamble if "n_kv_max" in line for key, value in _SETTING.findall(line)
        }
        model = _model(table.preamble)
        for row in table.rows:
            yield _run(row, settings, model, table.heading)


def _model(lines: list[str]) -> str | None:
    named = [found for line in lines if (found := _MODEL.search(line))]
    return (named[-1][1] or llama_bench.model_name(named[-1][2])) if named else None


def _apart_when_repeated(runs: Iterator[Run]) -> list[Run]:
    """The output need not name its model, so a batch that comes again may be another model's."""
    seen, apart = Counter[tuple[object, ...]](), []
    for run in runs:
        point = run.point
        seen[key := (run.model, run.variant, point.concurrency, point.input_tokens, point.output_tokens)] += 1
        apart.append(run if seen[key] == 1 else replace(run, variant=(*run.variant, f"repeat {seen[key]}")))
    return apart


def _run(row: Fields, settings: Mapping[str, object], model: str | None, heading: str | None) -> Run:
    stated = {key: str(settings[key])[:20] for key in _SETTINGS if key in settings}
    notices = [Finding("static_batches")]
    if stated.get("is_pp_shared") == "1" or _shares_its_prompt(row):
        notices.append(Finding("shared_prompt"))
    if stated.get("is_tg_separate") == "1":
        notices.append(Finding("separate_generation"))
    words = [f"{key.removeprefix('n_')}={value}" for key, value in stated.items()]
    return Run(
        point=_point(row),
        model=model,
        server="llama.cpp",
        precision=llama_bench.precision_in(model or heading or ""),
        variant=(heading, *words) if heading and heading != model else tuple(words),
        notices=tuple(notices),
    )


def _shares_its_prompt(row: Fields) -> bool:
    prompt, reply, batch = row.count("PP", "pp"), row.count("TG", "tg"), row.count("B", "pl")
    return batch > 1 and prompt > 0 and row.optional_count("N_KV", "n_kv") == prompt + batch * reply


def _point(row: Fields) -> Point:
    """A row that generated nothing timed a prompt, which yields one token."""
    batch, generated = row.count("B", "pl"), row.count("TG", "tg")
    prefill_s, decode_s, total_s = row.number("T_PP s", "t_pp"), row.number("T_TG s", "t_tg"), row.positive("T s", "t")
    if not math.isclose(prefill_s + decode_s, total_s, rel_tol=0.001, abs_tol=_ROUNDING_S):
        raise row.error(f"T ({total_s:g} s) is not T_PP plus T_TG ({prefill_s + decode_s:g} s). {CUT_SHORT}")
    reply = max(generated, 1)
    return Point(
        load_pattern="static",
        concurrency=batch,
        input_tokens=max(row.count("PP", "pp"), 1),
        output_tokens=reply,
        output_tokens_per_s=batch * reply / total_s,
        ttft_mean_ms=1000 * prefill_s or None,
        tpot_mean_ms=1000 * decode_s / generated if generated else None,
        e2e_mean_ms=1000 * total_s,
        origin=row.where,
    )
