"""Reading grows linearly below the limits, and a file past one is refused quickly.

Run: python benchmarks/reading.py [--rows 200000]. Every figure is a ratio within this run. Exits 1 if one is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain, repeat
from pathlib import Path

import xlsxwriter

from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.files.limits import MAX_FILE_BYTES, MAX_TRACE_ROWS, MAX_XLSX_UNPACKED_BYTES, MEGABYTE
from tco.scenario.toml_file import load_scenario
from tco.traffic.readers.reading import read_traffic_log

GROWTH = 4
TRIES = 2
MOST_GROWTH = 1.5 * GROWTH
READERS: dict[str, Callable[[Path], object]] = {
    "log": read_traffic_log,
    "curves": lambda path: read_curves([path]),
    "scenario": load_scenario,
}


def write(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w") as file:
        file.writelines(pieces)


def requests(rows: int) -> Iterator[tuple[float, int, int]]:
    return ((row * 0.013, 1 + row * 7919 % 4000, 1 + row * 104_729 % 500) for row in range(rows))


def azure(path: Path, rows: int) -> None:
    start = datetime(2026, 1, 5)
    lines = (f"{start + timedelta(seconds=at_s)},{prompt},{reply}\n" for at_s, prompt, reply in requests(rows))
    write(path, chain(["TIMESTAMP,ContextTokens,GeneratedTokens\n"], lines))


def european(path: Path, rows: int) -> None:
    lines = (f"{at_s:.3f};{prompt};{reply}\n".replace(".", ",") for at_s, prompt, reply in requests(rows))
    write(path, chain(["arrival_s;input_tokens;output_tokens\n"], lines))


def mooncake(path: Path, rows: int) -> None:
    records = (
        {
            "timestamp": round(at_s * 1000),
            "input_length": prompt,
            "output_length": reply,
            "hash_ids": [*range(prompt // 512)],
        }
        for at_s, prompt, reply in requests(rows)
    )
    write(path, (json.dumps(record) + "\n" for record in records))


def workbook(path: Path, rows: int) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(chain([("arrival_s", "input_tokens", "output_tokens")], requests(rows))):
            sheet.write_row(row, 0, cells)


def measurements(path: Path, rows: int) -> None:
    lines = (f"curve-{row // 10},{row % 10 + 1},1000,200,{50 + row % 10 * 40},25.5\n" for row in range(rows))
    write(path, chain(["name,concurrency,input_tokens,output_tokens,output_tokens_per_s,tpot_mean_ms\n"], lines))


def detailed_result(path: Path, rows: int) -> None:
    """A vLLM result saved with every gap between tokens, which is how result files grow large."""
    summary = {"model_id": "m", "completed": rows, "duration": rows / 2, "max_concurrency": 8, "request_rate": "inf"}
    summary |= {"total_input_tokens": rows * 100, "total_output_tokens": rows * 20, "output_throughput": 40.0}
    summary |= {"request_throughput": 2.0, "mean_ttft_ms": 200.0, "mean_tpot_ms": 200.0}
    path.write_text(json.dumps(summary | {"itls": [[0.2001] * 19] * rows}))


def large_result(path: Path) -> None:
    detailed_result(path, 10_000)
    os.truncate(path, MAX_FILE_BYTES + 1)


def long_trace(path: Path) -> None:
    write(path, chain(["arrival_s,input_tokens,output_tokens\n"], repeat("1,1,1\n" * 1000, MAX_TRACE_ROWS // 1000 + 1)))


def packed_workbook(path: Path) -> None:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet1.xml", "w") as part,
    ):
        for _ in range(MAX_XLSX_UNPACKED_BYTES // MEGABYTE + 1):
            part.write(b" " * MEGABYTE)


def deep_json(path: Path) -> None:
    path.write_text('{"timestamp": 0, "input_length": ' + "[" * 1_000_000)


def deep_scenario(path: Path) -> None:
    path.write_text("name = " + "[" * 1_000_000)


def measure(reader: str, path: Path) -> dict[str, float | str]:
    """In a process of its own, so that its peak memory is its own."""
    command = [sys.executable, __file__, "--read", reader, str(path)]
    return dict(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


def read_once(reader: str, path: Path) -> None:
    import resource

    def peak_mb() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    before_mb, started, error = peak_mb(), time.process_time(), ""
    try:
        READERS[reader](path)
    except InputError as refusal:
        error = str(refusal)
    print(json.dumps({"cpu_s": time.process_time() - started, "mb": peak_mb() - before_mb, "error": error}))


def linear(path: Path, rows: int) -> tuple[bool, float]:
    """Whether each kind of file grows linearly, and the CPU time for a row of the first kind."""
    print(f"{'file':<16}{'rows':>10}{'CPU s':>8}{'MB':>7}   growth in time and memory for {GROWTH} times the rows")
    kinds = [("log", azure, 1), ("log", european, 1), ("log", mooncake, 2), ("log", workbook, 20)]
    passes, row_s = True, []
    for reader, make, fewer in [*kinds, ("curves", measurements, 40), ("curves", detailed_result, 2)]:
        runs = []
        for count in (rows // fewer, rows // fewer * GROWTH):
            make(path, count)
            runs.append(min((measure(reader, path) for _ in range(TRIES)), key=lambda run: run["cpu_s"]))
        time_ratio, memory_ratio = (float(runs[1][key]) / max(float(runs[0][key]), 0.01) for key in ("cpu_s", "mb"))
        print(
            f"{make.__name__:<16}{count:>10,}{runs[1]['cpu_s']:>8.2f}{runs[1]['mb']:>7.0f}   "
            f"{time_ratio:.1f}, {memory_ratio:.1f} {runs[1]['error']}"
        )
        passes &= max(time_ratio, memory_ratio) <= MOST_GROWTH and not runs[1]["error"]
        row_s.append(float(runs[1]["cpu_s"]) / count)
    return passes, row_s[0]


def refused(path: Path, row_s: float) -> bool:
    """Quickly means in under a twentieth of the time that the longest allowed trace takes."""
    print(f"\n{'past a limit':<16}{'CPU s':>8}{'MB':>7}")
    passes = True
    cases = [("curves", large_result), ("log", long_trace), ("log", packed_workbook), ("log", deep_json)]
    for reader, make in [*cases, ("scenario", deep_scenario)]:
        make(path)
        run = measure(reader, path)
        print(f"{make.__name__:<16}{run['cpu_s']:>8.2f}{run['mb']:>7.0f}   {str(run['error']).partition(': ')[2]}")
        passes &= "limit" in str(run["error"]) and float(run["cpu_s"]) < row_s * MAX_TRACE_ROWS / 20
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="rows in the smaller trace")
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        read_once(options.read[0], Path(options.read[1]))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        is_linear, row_s = linear(Path(folder) / "input", options.rows)
        is_quick = refused(Path(folder) / "input", row_s)
    print(f"\nlinear: {is_linear}; refused quickly: {is_quick}")
    return 0 if is_linear and is_quick else 1


if __name__ == "__main__":
    sys.exit(main())
