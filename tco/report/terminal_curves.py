"""Curves for the terminal: each measured point, with what the fitted model gives for it underneath."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table

from tco.analyses.inspection import CurveInspection, Inspection
from tco.curves.model import Curve, Point
from tco.report.findings import fit_quality
from tco.report.terminal_parts import NONE, figures_table, lengths_of, number, plain, section, warnings
from tco.report.wording import counted, figure, limits
from tco.sim.fit import Fit


def inspection_report(inspection: Inspection) -> Group:
    return Group(
        *(_curve(each) for each in inspection.curves), warnings(inspection.notices, "Warnings about the files together")
    )


def _curve(inspected: CurveInspection) -> Group:
    curve = inspected.curve
    about = [curve.model, curve.precision, curve.server, curve.hardware]
    about += [
        counted(curve.devices, "device") if curve.devices else None,
        f"measured {curve.measured_on}" if curve.measured_on else None,
    ]
    about.append(f"{counted(len(curve.points), 'point')} from {counted(len(curve.files), 'file')} ({curve.format})")
    return section(
        curve.name,
        plain("; ".join(str(fact) for fact in about if fact) + "."),
        *(plain(f"{label}: {text}") for label, text in (("Source", curve.source), ("Caveats", curve.caveats)) if text),
        _points(curve, inspected.fit),
        *_fit_and_capacity(inspected),
        warnings(inspected.notices),
    )


def _points(curve: Curve, fit: Fit | None) -> Table:
    metrics = {"ttft": "TTFT", "tpot": "TPOT", "e2e": "Total"} if curve.has_tokens else {"e2e": "Total"}
    headers = ["Output\ntok/s" if curve.has_tokens else "\nreq/s", *(f"{label}\nms" for label in metrics.values())]
    beside = ["\n(fit)"] if fit else []
    table = figures_table("\nLoad", "Tokens\nin/out", *(each for header in headers for each in (header, *beside)))
    for index, point in enumerate(curve.points):
        cells = [plain(_load(point)), plain(lengths_of(point) if point.output_tokens else NONE)]
        for column, measured in enumerate(_figures(point, curve.has_tokens)):
            cells.append(plain(number(measured)))
            if fit:
                cells.append(plain(number(_figures(fit.predicted[index], curve.has_tokens)[column]), "cyan"))
        table.add_row(*cells)
    return table


def _figures(point: Point, has_tokens: bool) -> list[float | None]:
    if not has_tokens:
        return [point.achieved_rps, point.typical_ms("e2e")]
    return [point.achieved_tokens_per_s, *(point.typical_ms(metric) for metric in ("ttft", "tpot", "e2e"))]


def _load(point: Point) -> str:
    if point.load_pattern == "open":
        return f"{number(point.request_rate)} req/s"
    if point.load_pattern == "all_at_once":
        return f"{point.requests or 'all'} at once"
    return f"batch {point.concurrency}" if point.load_pattern == "static" else counted(point.concurrency or 0, "client")


def _fit_and_capacity(inspected: CurveInspection) -> Iterator[RenderableType]:
    fit, capacity = inspected.fit, inspected.capacity_rps
    if fit is None or capacity is None:
        return
    yield plain("Latencies are means, or medians where no mean was measured.", "dim")
    quality = fit_quality(fit)
    yield plain(f"Fit: {quality}. {_limits(inspected.curve, fit)}", "bold red" if fit.poor else "")
    lengths = " at {:,.0f} tokens in and {:,.0f} out".format(*inspected.lengths) if inspected.lengths else ""
    yield plain(
        f"One replica serves {figure(capacity.value)} requests/s ({figure(capacity.low)} to {figure(capacity.high)})"
        f"{lengths}, with {limits(inspected.slo)}.",
        "bold",
    )


def _limits(curve: Curve, fit: Fit) -> str:
    def origin(key: str) -> str:
        assumed = "assumed from the most measured" if key == "max_batch" else "assumed from the devices' memory"
        return "stated" if getattr(curve, key) else "inferred" if key in fit.inferred else assumed

    cache_tokens = fit.model.kv_cache_tokens
    cache = f"a KV cache of {cache_tokens:,} tokens ({origin('kv_cache_tokens')})" if cache_tokens else None
    return f"Batches of up to {fit.model.max_batch:,} ({origin('max_batch')}); {cache or 'no KV-cache limit seen'}."
