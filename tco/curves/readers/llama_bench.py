"""llama-bench, as JSON, JSON lines, CSV or Markdown: one stream, with prompts and generation timed apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import PureWindowsPath

from tco.curves.model import Device
from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import day_of
from tco.curves.readers.records import CUT_SHORT, csv_rows, embedded_json, json_records, markdown_tables, row_fields
from tco.curves.readers.run import NotAResultError, Run
from tco.curves.readers.single_stream import Timing, single_stream_points
from tco.curves.readers.source import Source

FORMAT = "llama-bench"

_JSON_KEY = re.compile(r'"build_commit"\s*:')
_LIST = re.compile(r'^\[\n +\{\n +"build_commit"', re.MULTILINE)
_CSV_HEADER = re.compile(r'^"?build_commit"?,', re.MULTILINE)
_MARKDOWN_HEADER = re.compile(r"\| *test *\| *t/s *\|")
_TEST_NAME = re.compile(r"(?:pp ?(\d{1,9}))?\+?(?:tg ?(\d{1,9}))?(?: ?@ ?d ?(\d{1,9}))?")
_PRECISION = re.compile(r"(?<![a-z\d])(I?T?Q\d(?:_[a-z\d]{1,3}){1,2}|MXFP4|B?F16|F32)(?![a-z\d])", re.IGNORECASE)
_GPU_BACKEND = re.compile(r"CUDA|ROCm|HIP|Metal|MTL|Vulkan|SYCL|OpenCL|MUSA|Kompute|WebGPU", re.IGNORECASE)
_APPLE = re.compile(r"Metal|MTL")
_NPU_BACKEND = re.compile(r"CANN|HTP|Hexagon", re.IGNORECASE)
_NOT_SETTINGS = re.compile(r"n_prompt|n_gen|n_depth|test(_time)?|t/s|(avg|stddev|samples)_[nt]s|\w+_info|model(_\w+)?")


@dataclass(frozen=True)
class _Setup:
    """What the tests of one curve have in common."""

    model: str
    precision: str | None
    hardware: str | None
    device: Device | None
    settings: tuple[str, ...]


_Test = tuple[_Setup, Timing, date | None]


def recognises(source: Source) -> bool:
    text = source.text
    return bool(
        _CSV_HEADER.search(text) or _MARKDOWN_HEADER.search(text) or (_JSON_KEY.search(text) and "n_gen" in text)
    )


def read(source: Source) -> list[Run]:
    if _JSON_KEY.search(source.text):
        runs = _runs(map(_record_test, _json_records(source)))
    elif _CSV_HEADER.search(source.text):
        runs = _runs(map(_record_test, _csv_records(source)))
    else:
        runs = markdown_runs(source)
    if not runs:
        raise NotAResultError(source.path, "llama-bench wrote no usable test", "Did the model load? Repeat the run")
    return runs


def markdown_runs(source: Source) -> list[Run]:
    return _runs(_markdown_tests(source))


def model_name(file_name: str) -> str:
    """A GGUF file's name without its folder, its shard number and its suffix."""
    return re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", PureWindowsPath(file_name).name)


def precision_in(name: str) -> str | None:
    found = _PRECISION.search(re.sub(r"_K - ([SML])\w+", r"_K_\1", name))
    return found[1].upper() if found else None


def _runs(tests: Iterable[_Test]) -> list[Run]:
    timings, dates = defaultdict[_Setup, list[Timing]](list), dict[_Setup, date | None]()
    for setup, timing, measured_on in tests:
        timings[setup].append(timing)
        dates.setdefault(setup, measured_on)
    runs = []
    for setup, measured in timings.items():
        points, notices = single_stream_points(measured)
        runs += [
            Run(
                point=point,
                model=setup.model,
                server="llama.cpp",
                hardware=setup.hardware,
                device=setup.device,
                precision=setup.precision,
                variant=setup.settings,
                max_batch=1,
                measured_on=dates[setup],
                notices=tuple(notices),
            )
            for point in points
        ]
    return runs


def _json_records(source: Source) -> list[Fields]:
    """With `2>&1`, the tool's log lies around its list."""
    listed = _LIST.search(source.text)
    if source.is_json or listed is None or (end := source.text.find("\n]", listed.start())) < 0:
        return json_records(source)
    if _LIST.search(source.text, end):
        raise source.error("holds several lists of tests amid a log. Keep each in its own file, or use -o jsonl")
    where = str(source.path)
    return Fields({"tests": embedded_json(source.text[listed.start() : end + 2], where)}, where).sections("tests")


def _csv_records(source: Source) -> Iterator[Fields]:
    """Appended runs each bring their header. A line that does not start with a commit is the log of the tool."""
    header: list[str] = []
    for where, row in csv_rows(source):
        if row[0] == "build_commit":
            header = row
        elif header and re.fullmatch(r"[0-9a-f]{6,40}|unknown|", row[0]):
            yield row_fields(header, row, where)


def _record_test(record: Fields) -> _Test:
    model, gpus = model_name(record.text("model_filename")), record.optional_text("gpu_info")
    backends = record.optional_text("backends") or "CUDA"  # Early builds have a flag for each backend instead.
    device = _device(backends, record.optional_text("n_gpu_layers")) if gpus or _is_metal(record) else "cpu"
    setup = _Setup(
        model=model,
        precision=precision_in(model) or precision_in(record.optional_text("model_type") or ""),
        hardware=record.optional_text("cpu_info") if device == "cpu" else gpus or record.optional_text("cpu_info"),
        device=device,
        settings=(*_settings(record), f"size={record.optional_text('model_size')}"),
    )
    lengths = record.count("n_prompt"), record.count("n_gen"), record.optional_count("n_depth") or 0
    return setup, _timing(record, lengths, record.positive("avg_ts")), day_of(record.optional_text("test_time"))


def _is_metal(record: Fields) -> bool:
    """Early builds do not name Apple's GPU."""
    return record.optional_text("metal") in ("1", "True") or bool(_APPLE.search(record.optional_text("backends") or ""))


def _markdown_tests(source: Source) -> Iterator[_Test]:
    """Markdown names no machine, so a test that comes again is taken to be another set-up's."""
    seen = Counter[tuple[object, ...]]()
    for table in markdown_tables(source, ("model", "test", "t/s")):
        for row in table.rows:
            if not (name := _TEST_NAME.fullmatch(row.text("test"))):
                raise row.error(f"the test should be named like pp512 or tg128. {CUT_SHORT}")
            prompt, generated, depth = (int(part or 0) for part in name.groups())
            speed = Fields({"t/s": re.split(r"[^\d.]", row.text("t/s"))[0]}, row.where).positive("t/s")
            model, settings = row.text("model"), (*filter(None, [table.heading]), *_settings(row))
            seen[key := (model, settings, prompt, generated, depth)] += 1
            setup = _Setup(
                model=model,
                precision=precision_in(model),
                hardware=None,
                device=_markdown_device(row),
                settings=settings if seen[key] == 1 else (*settings, f"repeat {seen[key]}"),
            )
            yield setup, _timing(row, (prompt, generated, depth), speed), None


def _timing(record: Fields, lengths: tuple[int, int, int], tokens_per_s: float) -> Timing:
    prompt, generated, depth = lengths
    if not prompt and not generated:
        raise record.error(f"this test has neither a prompt nor generated tokens. {CUT_SHORT}")
    return Timing(prompt, generated, depth, 1000 / tokens_per_s, record.where)


def _settings(record: Fields) -> tuple[str, ...]:
    """Spelt as in the CSV form, so that the same run in JSON is the same set-up."""
    return tuple(
        f"{key.removeprefix('n_')}={int(value) if isinstance(value, bool) else value}"
        for key, value in record.values.items()
        if not _NOT_SETTINGS.fullmatch(key) and isinstance(value, str | int | float)
    )


def _markdown_device(row: Fields) -> Device | None:
    """A build with a GPU backend runs on the CPU when it finds no GPU. With BLAS too, its table does not show which."""
    backends = row.optional_text("backend")
    if backends is None or (_GPU_BACKEND.search(backends) and not row.has("ngl") and not _APPLE.search(backends)):
        return None
    return _device(backends, row.optional_text("ngl"))


def _device(backends: str, gpu_layers: str | None) -> Device:
    if gpu_layers != "0" and _GPU_BACKEND.search(backends):
        return "gpu"
    return "npu" if gpu_layers != "0" and _NPU_BACKEND.search(backends) else "cpu"
