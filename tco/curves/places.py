"""What a file's path says about its curve, once the load, the lengths and the time are taken out of it.

Result files seldom name their hardware, so `h100_c8.json` and `l4_c8.json` differ only by their paths, as do
`c8/result.json` and `c16/result.json`. A bare number counts as load only if it equals a measured figure in every
file that is named alike.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tco.curves.model import Point

CONCURRENCY_WORDS = frozenset({"concurrency", "concurrent", "conc", "con", "cc", "maxconc", "users", "user", "clients"})
RATE_WORDS = frozenset({"rate", "qps", "rps", "reqrate", "requestrate"})
_LOAD_WORDS = (
    CONCURRENCY_WORDS
    | RATE_WORDS
    | {"maxconcurrency", "prompts", "prompt", "requests", "reqs", "req", "stage", "load", "burstiness"}
    | {"isl", "osl", "input", "output", "in", "out", "len", "length", "tokens", "il", "ol"}
)
_WORKLOAD_WORDS = frozenset({"inf", "rinf", "infqps", "infinity", "sharegpt", "random", "sonnet", "online", "offline"})
_REPEAT_WORDS = frozenset({"run", "rep", "repeat", "trial", "seed", "iter", "iteration", "round", "copy", "try"})
_FILLER_WORDS = frozenset(
    {"result", "results", "runs", "bench", "benchmark", "benchmarks", "serving", "serve", "sweep", "summary", "agg"}
    | {"raw", "log", "logs", "stdout", "json", "csv", "txt", "max", "num", "request", "metrics", "lifecycle", "data"}
    | {"profile", "export", "reports", "report", "artifacts", "outputs", "performance", "openai", "chat", "completions"}
)
_SHORT_LOAD_WORDS = frozenset({"c", "r", "q", "n", "u", "b", "bs", "batch", "np", "mc", "rr", "i", "o", "p", "w"})
_HARDWARE_COUNT_WORDS = frozenset({"tp", "pp", "dp", "ep", "gpu", "gpus", "cpu", "cpus", "cores", "threads", "nodes"})
_SET_UP = re.compile(
    r"(\dx)?([ahblvtp]\d{1,4}[gs]?|g[bh]\d{2,3}|mi\d{3}[xa]?|rtx.*|[2-5]0[5-9]0(ti)?|gaudi\d?|tpu.*|inf[12]|trn\d)(x\d)?"
    r"|xeon\d?|epyc|graviton\d?|[cg]pus?\d*|\d+[cg]pus?|\d*xlarge|metal|[tpde]p\d+|\d+(\.\d+)?b"
    r"|(nv|mx)?(fp|bf|int)\d+|awq|gptq|w\da\d+|vllm|sglang|tgi|trt.*|tensorrt|lmdeploy|ollama|nim|triton"
)
"""Words for hardware, model size, precision or a server. Files that differ in one are never the same curve."""

_EXTENSION = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|txt|log|out|md))+$", re.IGNORECASE)
_TOOLS_OWN_NAME = re.compile(r"(profile|analyze)_export_(aiperf|genai_perf)|mlperf_log_summary")
_TIME = re.compile(
    r"(?<!\d)(20\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_T ]?[0-2]\d[-_:.]?[0-5]\d([-_:.]?[0-5]\d(\.\d+)?)?Z?)?|1\d{9})(?!\d)"
    r"| \(\d+\)"
)
_LENGTH_PAIR = re.compile(
    r"(?<![a-z\d])(\d+k\d+k|\d{2,}x\d{2,}|(i|in|isl)\d+k?[-_]?(o|out|osl)\d+k?"
    r"|(pp|tg)\d{2,}k?|d\d{4,})(?![a-z\d])",
    re.IGNORECASE,
)
"""With the names of llama-bench's tests: `pp512`, `tg128`, `d4096`."""
_UNDERSCORED_RATE = re.compile(
    r"(?i)(?<![a-z\d])((?:rate|qps|rps)[-_=]?\d+)_(?=\d\d?(?![a-z\d.]))|(?<![a-z\d])(\d)_(?=\d\d?[qr]ps)"
)
_SERVER_LIMIT = re.compile(r"(?i)(model|max|context)[-_](?=len)|(batched|prefill|total)[-_](?=tokens)")
"""`max-model-len` is the server's setting, though `len` alone is the load's."""
_RUN_TOGETHER = re.compile(r"([a-z]+)\d+", re.IGNORECASE)
_SERIAL = re.compile(r"[0-9a-f]{6,}(-[0-9a-f]{4,})*|\d+")
_FEWEST_SERIALS = 3
_WORD = re.compile(r"(?:[^\W_]|(?<=\d)\.(?=\d+(?![a-z\d]*xlarge)))+")
_NUMBER = re.compile(r"([a-z]*)(\d{1,9}(?:[.p]\d+)?)([a-z]*)")
_NOMINAL_LENGTH_TOLERANCE = 0.12


@dataclass(frozen=True)
class Place:
    """`folder` holds the sweep, and `words` tell the file from others in it. Both leave out what a sweep varies."""

    folder: tuple[str, ...]
    words: tuple[str, ...]
    shown: tuple[str, ...]
    """The words below the folder, as they were written."""

    @property
    def set_up(self) -> frozenset[str]:
        return frozenset(word for word in self.words if _SET_UP.fullmatch(word))


@dataclass(frozen=True)
class _Name:
    """A folder's or a file's name. `numbers` holds the places of those that may be a load, with their values."""

    words: tuple[str, ...]
    numbers: Mapping[int, float]
    has_load: bool
    doubtful: frozenset[int]
    """Those of `numbers` under a word that is not known, such as `vu8`. They are a load only if they vary."""

    def shape(self) -> tuple[str, ...]:
        return tuple(
            re.sub(r"\d[\d.p]*", "#", word) if index in self.numbers else word for index, word in enumerate(self.words)
        )


def places_of(files: Mapping[tuple[Path, str | None], Sequence[Point]]) -> dict[tuple[Path, str | None], Place]:
    """By each file and the label that the user gave its runs."""
    parts = {key: _parts(*key) for key in files}
    names = {part: _parsed(part) for each in parts.values() for part in each}
    shapes = {part: name.shape() for part, name in names.items()}
    not_load: set[tuple[tuple[str, ...], int]] = set()
    doubtful: dict[tuple[tuple[str, ...], int], set[float]] = defaultdict(set)
    loads_under: dict[tuple[str, ...], set[object]] = defaultdict(set)
    for key, points in files.items():
        for part in parts[key]:
            numbers = names[part].numbers
            not_load |= {(shapes[part], index) for index, each in numbers.items() if not _is_measured(each, points)}
            for index in names[part].doubtful:
                doubtful[shapes[part], index].add(numbers[index])
        for depth in range(1, len(parts[key]) - 1):
            if len(loads := loads_under[parts[key][:depth]]) < 2:
                loads.update((point.concurrency, point.request_rate, point.requests) for point in points)
    not_load |= {place for place, values in doubtful.items() if len(values) < _FEWEST_SERIALS}
    numbered = _numbered_folders(loads_under)
    without_load = {
        part: [
            word
            for index, word in enumerate(name.words)
            if index not in name.numbers or (shapes[part], index) in not_load
        ]
        for part, name in names.items()
    }
    return {key: _place(parts[key], names, without_load, numbered) for key in files}


def _numbered_folders(loads_under: Mapping[tuple[str, ...], set[object]]) -> set[tuple[str, ...]]:
    """Those that hold one load, under a name that says nothing or in a series such as `job-1`, `job-2`, `job-3`."""
    numbered = set()
    series: dict[object, list[tuple[str, ...]]] = defaultdict(list)
    for folder, loads in loads_under.items():
        if len(loads) == 1 and any(character.isdigit() for character in folder[-1]):
            series[folder[:-1], _SERIAL.sub("#", folder[-1])].append(folder)
            if not is_telling(folder[-1]):
                numbered.add(folder)
    for folders in series.values():
        if _FEWEST_SERIALS <= len(folders) == len(set().union(*(loads_under[each] for each in folders))):
            numbered.update(folders)
    return numbered


def is_telling(name: str) -> bool:
    """Whether a folder's name says more than `results` or a date."""
    return any(_tells(word) for word in _parsed(name).words)


def _parts(path: Path, label: str | None) -> tuple[str, ...]:
    """The folders, the file's stem and the label."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    return (*whole.parent.parts, _TOOLS_OWN_NAME.sub("", _EXTENSION.sub("", whole.name)), (label or "")[:200])


def _place(
    parts: tuple[str, ...],
    names: Mapping[str, _Name],
    without_load: Mapping[str, list[str]],
    numbered: set[tuple[str, ...]],
) -> Place:
    """A folder is one point's own if it is named for its load, or only numbered."""
    folder: list[str] = []
    words: list[str] = []
    shown: list[str] = []
    for depth, part in enumerate(parts, start=1):
        telling = [word for word in without_load[part] if _tells(word)]
        has_load = names[part].has_load or len(without_load[part]) < len(names[part].words)
        if depth >= len(parts) - 1 or has_load or parts[:depth] in numbered:
            words += telling
            shown += telling
        else:
            folder.append(part)
            shown = []
    return Place(tuple(folder), tuple(word.casefold() for word in words), tuple(shown))


def _parsed(name: str) -> _Name:
    name, pairs = _LENGTH_PAIR.subn(" ", _TIME.sub(" ", name))
    name = _SERVER_LIMIT.sub(r"\1\2", _UNDERSCORED_RATE.sub(r"\1\2.", name))
    written = [each for word in _WORD.findall(name) for each in _taken_apart(word)]
    words: list[str] = []
    numbers: dict[int, float] = {}
    doubtful = set()
    has_load = pairs > 0
    for before, word in zip(["", *written], written, strict=False):
        has_load |= word.lower() in _WORKLOAD_WORDS
        if number := _NUMBER.fullmatch(word.lower()):
            prefix, digits, unit = number.groups()
            label = prefix or before.lower()
            if (label in _LOAD_WORDS and unit in ("", "k")) or (not prefix and unit in _LOAD_WORDS):
                has_load = True
                continue
            if not unit and (label in _REPEAT_WORDS or prefix in _FILLER_WORDS):
                continue
            is_set_up = label in _HARDWARE_COUNT_WORDS or _SET_UP.fullmatch(word.lower())
            is_known = not unit and (prefix in _SHORT_LOAD_WORDS or not (prefix or is_set_up))
            if is_known or not (is_set_up or (prefix and unit)):
                numbers[len(words)] = float(digits.replace("p", "."))
                doubtful |= set() if is_known else {len(words)}
        words.append(word)
    return _Name(tuple(words), numbers, has_load, frozenset(doubtful))


def _taken_apart(word: str) -> list[str]:
    """`c8n80` is `c8` and `n80`, while `w4a16` is one word."""
    pieces = [] if _NUMBER.fullmatch(word.lower()) else list(_RUN_TOGETHER.finditer(word))
    are_loads = all(piece[1].lower() in _LOAD_WORDS or piece[1].lower() in _SHORT_LOAD_WORDS for piece in pieces)
    return [piece[0] for piece in pieces] if are_loads and "".join(piece[0] for piece in pieces) == word else [word]


def _tells(word: str) -> bool:
    return not any(word.lower() in each for each in (_LOAD_WORDS, _WORKLOAD_WORDS, _REPEAT_WORDS, _FILLER_WORDS))


def _is_measured(number: float, points: Sequence[Point]) -> bool:
    return any(
        number in (point.concurrency, point.request_rate, point.requests)
        or any(
            length and length >= 16 and math.isclose(number, length, rel_tol=_NOMINAL_LENGTH_TOLERANCE)
            for length in (point.input_tokens, point.output_tokens)
        )
        for point in points
    )
