"""`vllm bench throughput`: every prompt given to the engine at once, with no latency.

What it prints has the prompt and output tokens apart. Its JSON has only their sum, so one length must be stated.
"""

import re

from tco.curves.mapping import UnstatedError
from tco.curves.model import Point
from tco.curves.readers.bench_serving import model_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.labelled import COLOUR
from tco.curves.readers.run import NotAResultError, Run, read_each
from tco.curves.readers.source import Source

FORMAT = "vllm-throughput"

_RESULT = re.compile(
    r"Throughput: (?P<requests_per_second>[\d.]++) requests/s, (?P<tokens_per_second>[\d.]++) (?:total )?tokens/s"
    r"(?:, (?P<output_tokens_per_second>[\d.]++) output tokens/s)?"
    r"(?:\s++Total num prompt tokens: ++(?P<prompt_tokens>\d++)\s)?"
)
_LEAST_PRINTED = 0.01
_PROMPTS = re.compile(r"(?:--num-prompts[ =]|num_prompts=|Processed prompts: 100%[^\r\n/]{0,200}/)(\d{1,9})")
_MODEL = re.compile(r"(?:--model[ =]|[( ]model=')([\w./-]{1,200})")


class _UnstatedFigureError(NotAResultError, UnstatedError):
    """Skipped beside other results, and asked about when alone."""


def recognises(source: Source) -> bool:
    if source.is_json:
        return source.has_keys("elapsed_time", "num_requests", "total_num_tokens", "tokens_per_second")
    return " requests/s, " in source.text and _RESULT.search(source.text) is not None


def read(source: Source) -> list[Run]:
    results = source.records if source.is_json else _printed(source)
    return read_each(results, lambda result: _run(result, Fields(source.stated, f"{source.path}: --column")))


def _printed(source: Source) -> list[Fields]:
    text, results, start, line = COLOUR.sub("", source.text), [], 0, 1
    for match in _RESULT.finditer(text):
        above = text[start : match.start()]
        line += above.count("\n")
        stated = {"num_requests": _PROMPTS.findall(above), "model_id": _MODEL.findall(above)}
        values = match.groupdict() | {key: found[-1] for key, found in stated.items() if found}
        results.append(Fields(values, source.at_line(line)))
        start = match.start()
    return results


def _run(result: Fields, stated: Fields) -> Run:
    requests = result.optional_count("num_requests") or stated.optional_count("requests")
    requests_per_s, tokens_per_s = result.positive("requests_per_second"), result.positive("tokens_per_second")
    if result.has("prompt_tokens"):  # Two decimals say little of a rate, and the total gives it exactly.
        prompt_tokens_per_s = max(tokens_per_s - result.number("output_tokens_per_second"), _LEAST_PRINTED)
        duration_s = result.positive("prompt_tokens") / prompt_tokens_per_s
        requests = requests or max(1, round(requests_per_s * duration_s))
        requests_per_s = requests / duration_s
    if not requests:
        raise _UnstatedFigureError(
            result.where,
            "`vllm bench throughput` did not print how many prompts it ran",
            "Add --column requests=NUMBER",
        )
    tokens = tokens_per_s / requests_per_s
    output_tokens = _output_tokens(result, stated, requests_per_s, tokens)
    point = Point(
        load_pattern="all_at_once",
        input_tokens=tokens - output_tokens,
        output_tokens=output_tokens,
        output_tokens_per_s=requests_per_s * output_tokens,
        requests_per_s=requests_per_s,
        requests=requests,
        duration_s=requests / requests_per_s,
        origin=result.where,
    )
    return Run(point=point, server="vllm", model=model_name(result.optional_text("model_id")))


def _output_tokens(result: Fields, stated: Fields, requests_per_s: float, tokens: float) -> float:
    if result.has("output_tokens_per_second"):
        return result.positive("output_tokens_per_second") / requests_per_s
    for key in filter(stated.has, ("output_tokens", "input_tokens")):
        if (length := stated.positive(key)) >= tokens:
            raise stated.error(f"{key} ({length:g}) should be below the {tokens:,.0f} tokens that a request had in all")
        return length if key == "output_tokens" else tokens - length
    raise _UnstatedFigureError(
        result.where,
        f"is from `vllm bench throughput`, which saves only the sum of prompt and reply ({tokens:,.0f} tokens)",
        "Give what it printed, or state the mean reply: --column output_tokens=NUMBER",
    )
