"""A measurement's progress and results in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import Progress, ProgressColumn, Task, TextColumn, TimeElapsedColumn
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from tco.curves.model import METRICS, STATISTICS, Curve
from tco.text import printable

_POINT_FIGURES = {
    "Prompt": "input_tokens",
    "Reply": "output_tokens",
    "Output\ntok/s": "output_tokens_per_s",
    "Inputs\n/s": "requests_per_s",
    "TTFT p50\nms": "ttft_p50_ms",
    "TTFT p95\nms": "ttft_p95_ms",
    "TPOT p50\nms": "tpot_p50_ms",
    "E2E p50\nms": "e2e_p50_ms",
    "Done": "requests",
    "Errors": "errors",
    "Watts": "power_w",
}


class _TimeBar(ProgressColumn):
    def render(self, task: Task) -> RenderableType:
        return ProgressBar(total=task.total, completed=task.elapsed or 0, width=24)


@contextmanager
def progress(total_s: float) -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is being done: beside a bar of the time used, or in a log as lines."""
    console = Console(stderr=True, markup=False, highlight=False)
    if not console.is_terminal:
        yield console.print
        return
    columns = (_TimeBar(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, transient=True, refresh_per_second=1) as bar:
        task = bar.add_task("", total=total_s)
        yield lambda doing: bar.update(task, description=doing)


def print_curve(curve: Curve) -> None:
    hidden = ("e2e_p50_ms",) if any(point.ttft_p50_ms for point in curve.points) else ("output_tokens",)
    shown = {
        title: name
        for title, name in _POINT_FIGURES.items()
        if name not in hidden and any(getattr(point, name) is not None for point in curve.points)
    }
    table = _table("Load", *shown)
    for point in curve.points:
        load = f"{point.concurrency} at once" if point.concurrency else f"{point.request_rate:g} req/s"
        table.add_row(load, *(_figure(getattr(point, name)) for name in shown.values()))
    idle = [f"Idle: {_figure(curve.idle_w)} W"] if curve.idle_w else []
    _print(_title(curve.model, curve.server), table, *idle)


def print_replay(document: dict[str, Any]) -> None:
    table = _table("ms", *STATISTICS)
    for metric in METRICS:
        table.add_row(metric.upper(), *(_figure((document[f"{metric}_ms"] or {}).get(name)) for name in STATISTICS))
    limits = " and ".join(f"{key[:-3].upper()} <= {ms:g} ms" for key, ms in document["slo"].items() if ms)
    counts = ", ".join(f"{count:,} {name}" for name, count in document["requests"].items())
    verdict = f"Attainment {document['attainment']:.1%} under {limits} ({counts})."
    _print(_title(document["model"], document["server"]), table, verdict)


def _table(first: str, *others: str) -> Table:
    return Table(first, *(Column(title, justify="right") for title in others), box=None, padding=(0, 1, 0, 0))


def _title(model: str | None, server: str | None) -> str:
    return printable(f"{model} on {server or 'a server that gives no version'}")


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _print(*parts: RenderableType) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for part in parts:
        console.print(part)
