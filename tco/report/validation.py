"""A validation for the terminal, and as JSON: each measured point beside its prediction, and the errors."""

from collections.abc import Sequence
from dataclasses import asdict

from rich.console import Group
from rich.table import Table

from tco.analyses.validation import Check, Validation
from tco.calibration.load import Load
from tco.curves.table_writing import point_columns
from tco.report.document import Document, json_ready
from tco.report.findings import fit_quality
from tco.report.sentences import warning_documents
from tco.report.terminal_parts import NONE, figures_table, lengths_of, number, plain, section, warnings
from tco.report.wording import counted, figure, listed, percent


def validation_document(validation: Validation) -> Document:
    points = [
        {
            "curve": check.curve,
            "overloaded": check.overloaded,
            "measured": point_columns(check.measured),
            "predicted": point_columns(check.predicted),
            "low": point_columns(check.low),
            "high": point_columns(check.high),
        }
        for check in validation.checks
    ]
    return json_ready(
        {
            "schema": 1,
            "points": points,
            "errors": {column: asdict(error) for column, error in validation.errors.items()},
            "fits": {name: fit.summary() for name, fit in validation.fits.items()},
            "warnings": warning_documents(validation.notices),
        }
    )


def validation_report(validation: Validation) -> Group:
    curves = []
    for name, fit in validation.fits.items():
        checks = [check for check in validation.checks if check.curve == name]
        note = (
            "As measured, and how far off the prediction is. Below: its 90% interval; * marks a figure outside it. "
            "Latencies are medians, or else means."
        )
        quality = f"The fit to its own points: {fit_quality(fit)}."
        title = f"{counted(len(checks), 'point')} predicted from {name}"
        curves.append(section(title, _points(checks), plain(note, "dim"), plain(quality, "bold red" * fit.poor)))
    errors = figures_table("Column", "Points", "Mean error", "Median error", "In interval")
    for column, error in validation.errors.items():
        shares = map(percent, (error.mean, error.median, error.in_range))
        errors.add_row(*map(plain, (column, str(error.points), *shares)))
    notes = []
    if overloaded := sum(check.overloaded for check in validation.checks):
        waits = listed(["TTFT"] * ("output_tokens_per_s" in validation.errors) + ["end-to-end time"])
        notes.append(plain(f"Errors of {waits} leave out {counted(overloaded, 'overloaded point')}.", "dim"))
    return Group(*curves, section("Absolute errors", errors, *notes), warnings(validation.notices))


def _points(checks: Sequence[Check]) -> Table:
    has_tokens = bool(checks[0].measured.output_tokens)
    metrics = {"ttft": "TTFT", "tpot": "TPOT"} if has_tokens else {"e2e": "Total"}
    headers = ["Output\ntok/s" if has_tokens else "\nreq/s", *(f"{label}\nms" for label in metrics.values())]
    table = figures_table("\nLoad", "Tokens\nin/out", *(each for header in headers for each in (header, "\nerror")))
    for check in checks:
        point = check.measured
        names = ["achieved_tokens_per_s" if has_tokens else "achieved_rps"]
        names += [f"{metric}_{'p50' if point.latency_ms(metric, 'p50') else 'mean'}_ms" for metric in metrics]
        cells = [plain(Load.of(point).label), plain(lengths_of(point) if has_tokens else NONE)]
        for name in names:
            measured, predicted, low, high = check.figures(name)
            error = (
                f"{predicted / measured - 1:+z,.0%}{'*' * (not low <= measured <= high)}"
                if measured and predicted
                else NONE
            )
            interval = plain(f"\n{figure(low)}-{figure(high)}" if predicted else "", "dim")
            cells += [plain(number(measured or None)) + interval, plain(error, "cyan")]
        table.add_row(*cells)
    return table
