"""The "Serving Benchmark Result" blocks that vLLM and SGLang print, amid whatever else a terminal showed."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tco.curves.readers.bench_serving import model_name, run_of, server_name
from tco.curves.readers.fields import Fields
from tco.curves.readers.labelled import COLOUR, LONGEST_LINE
from tco.curves.readers.run import Run, read_each
from tco.curves.readers.source import Source
from tco.curves.set_ups import digest, settings_of
from tco.errors import InputError

_TITLE = "Serving Benchmark Result"
_BANNER = re.compile(rf"=[ \t]{{1,3}}{_TITLE}[ \t]{{1,3}}=")
_FIRST_FIGURE = re.compile(r"Successful requests:[ \t]*\d", re.IGNORECASE)
_CLOSING_RULE = re.compile(r"={30}")
_HEADING_LINES = 12

_KEYS = {
    "backend": "backend",
    "successful requests": "completed",
    "failed requests": "failed",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "request throughput (req/s)": "request_throughput",
    "peak output token throughput (tok/s)": "max_output_tokens_per_s",
    "output token throughput (tok/s)": "output_throughput",
    "input throughput (inputs/s)": "input_sequence_throughput",
    "total prompt tokens": "total_prompt_tokens",
    "total cached tokens": "total_cached_tokens",
    "acceptance length": "accept_length",
    "accept length": "accept_length",
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",
    "burstiness factor": "burstiness",
    "traffic ramp-up strategy": "ramp_up_strategy",
} | {
    f"{statistic} {label} (ms)": f"{statistic}_{metric}_ms"
    for statistic in ("mean", "median", "p50", "p90", "p95", "p99")
    for label, metric in (("ttft", "ttft"), ("tpot", "tpot"), ("e2el", "e2el"), ("e2e latency", "e2el"), ("itl", "itl"))
}
_LINE = re.compile(rf"\b({'|'.join(map(re.escape, _KEYS))}):\s*(not set|\S*)", re.IGNORECASE)
_ANNOUNCED = ("request_rate", "max_concurrency", "burstiness", "ramp_up_strategy")
_NEXT_RUN = re.compile(r"^(```|#|\$ )|request.rate|concurrency", re.IGNORECASE)
_ARGUMENTS = re.compile(r"(Namespace|TrafficArgs)\(")
_ARGUMENT = re.compile(
    r"[( ](backend|model|label|tag|dataset_name|num_prompts|request_rate|max_concurrency|burstiness)="
    r"'?([^',)]{0,200})"
)
_SECTION = re.compile(r"(#{1,6}) +(\S.{0,80})$")
_SERVER_COMMAND = re.compile(r"(?:vllm serve|sglang\.launch_server|sglang serve|non-default args:) .*")


@dataclass
class _Block:
    """Figures under the keys of the JSON result. `announced` and `heading` hold what came before the banner."""

    announced: dict[str, str] = field(default_factory=dict)
    heading: deque[str] = field(default_factory=lambda: deque(maxlen=_HEADING_LINES))
    above: dict[str, str] = field(default_factory=dict)
    """The Markdown headings that it stands under, and the last command that started a server."""
    printed: dict[str, str] = field(default_factory=dict)
    where: str = ""
    """Empty until the banner."""

    @property
    def has_all_latencies(self) -> bool:
        """A pasted block may lack its closing rule. It is whole if it got as far as the inter-token latencies."""
        return "median_itl_ms" in self.printed or "mean_itl_ms" in self.printed

    def take(self, line: str) -> None:
        if not self.where and (section := _SECTION.match(line)):
            self.above[f"heading {len(section[1])}"] = section[2].strip()
        elif not self.where and (command := _SERVER_COMMAND.search(line)):
            self.above["server command"] = digest(command[0])
        if _ARGUMENTS.search(line) and "num_prompts=" in line:
            self.announced = dict(reversed(_ARGUMENT.findall(line)))
        elif (self.where or _may_announce(line)) and (match := _LINE.search(line[-LONGEST_LINE:])):
            key = _KEYS[match[1].casefold()] if match[1].isascii() else ""
            if self.where:
                self.printed.setdefault(key, match[2])
            elif key in _ANNOUNCED:
                self.announced[key] = match[2]
        elif not self.where and line.startswith("Self timing is set"):
            self.announced["request_rate"] = "trace"
        elif not self.where and line.strip():
            self.heading.append(line[:LONGEST_LINE])


def _may_announce(line: str) -> bool:
    """A quick test that spares the pattern a server's long log."""
    return "Traffic r" in line or "concurrency:" in line or "Burstiness" in line


def has_blocks(source: Source) -> bool:
    """A banner with no figure is a script's or a manual's."""
    text = source.text
    return _TITLE in text and not source.is_json and bool(_BANNER.search(text) and _FIRST_FIGURE.search(text))


def read_blocks(source: Source) -> list[Run]:
    return read_each(_blocks(source), _run)


def _run(block: _Block) -> Run:
    values = block.announced | block.printed
    if _rounds_to(block.announced.get("request_rate", ""), block.printed.get("request_rate", "")):
        values["request_rate"] = block.announced["request_rate"]
    summary = Fields({key: value for key, value in values.items() if value not in ("None", "not set")}, block.where)
    cache = {key: values[key] for key in ("total_prompt_tokens", "total_cached_tokens") if key in values}
    derived: dict[str, object] = {"cache_report": cache} if len(cache) == 2 else {}
    if inputs_per_s := summary.optional_number("input_sequence_throughput"):
        batch = round(inputs_per_s * summary.positive("duration") / max(summary.count("completed"), 1), 1)
        derived["total_input_sequences"] = batch * summary.count("completed")
    run = run_of(replace(summary, values={**summary.values, **derived}))
    return replace(
        run,
        # Since vLLM has printed failures, it has also printed any rate or cap: their absence then means none.
        load_is_known=run.load_is_known or summary.has("failed"),
        heading="\n".join(reversed(block.heading)),
        settings=settings_of(block.above | {"dataset_name": values.get("dataset_name")}),
        label=summary.optional_text("label", "tag"),
        model=model_name(summary.optional_text("model")),
        server=server_name(summary.optional_text("backend")),
    )


def _blocks(source: Source) -> Iterator[_Block]:
    block = _Block()
    for number, raw_line in enumerate(source.lines, start=1):
        line = COLOUR.sub("", raw_line)
        is_banner = _TITLE in line and _BANNER.search(line)
        if block.where and not is_banner and _CLOSING_RULE.search(line):
            yield block
            block = _Block(above=dict(block.above))
            continue
        if block.where and (is_banner or _ARGUMENTS.search(line) or _follows(block, line)):
            yield _whole(block)
            block = _Block(above=dict(block.above))
        if is_banner:
            block.where = source.at_line(number)
        elif number < len(source.lines):  # A last line without its newline may stop inside a number.
            block.take(line)
    if block.where:
        yield _whole(block)


def _follows(block: _Block, line: str) -> bool:
    """Whether the line is past a block that has no closing rule: a fence, a heading, or the next run's settings."""
    return block.has_all_latencies and _NEXT_RUN.search(line) is not None


def _whole(block: _Block) -> _Block:
    if not block.has_all_latencies:
        raise InputError(f"{block.where}: the result block is cut short. Copy it again, down to its closing line of =")
    return block


def _rounds_to(exact: str, rounded: str) -> bool:
    try:
        return f"{float(exact):.2f}" == rounded
    except ValueError:
        return False
