"""The Python interface. A function named after a command gives the document that the command prints with `--json`.

Each takes a `Scenario`, a scenario's file, or measurement files and folders, and checks what it is given.
"""

import math
import warnings
from collections.abc import Iterable, Mapping
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd

from tco.analyses import diagnosis
from tco.analyses import reconcile as reconcile_analysis
from tco.analyses import sensitivity as sensitivity_analysis
from tco.analyses.answers import Over
from tco.analyses.breakeven import break_even
from tco.analyses.reconcile.cloud_bill import read_bill
from tco.analyses.years import years_if_asked
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.comparison.sources import scenario_file
from tco.comparison.study import naming
from tco.errors import InputError
from tco.finding import Finding
from tco.report.answers_document import breakeven_document, review_document, sensitivity_document
from tco.report.bundle import Bundle
from tco.report.csv_table import rows_of
from tco.report.diagnosis import diagnosis_document
from tco.report.document import comparison_document, json_ready
from tco.report.exports import check_targets, write_reports
from tco.report.reconciliation import reconciliation_document
from tco.report.sentences import sentence
from tco.scenario import toml_file
from tco.scenario.changes import revalidated, with_changes
from tco.scenario.model import Scenario
from tco.sizing.task import Method
from tco.traffic.readers.reading import read_observed

FileName = str | PathLike[str]
Source = Scenario | FileName
Document = dict[str, Any]


def load_scenario(path: FileName) -> Scenario:
    return toml_file.load_scenario(_path(path))


def compare(source: Source, *more: FileName, exact: bool = False) -> Document:
    """Size, cost and rank the candidates."""
    planner, comparison = _compared(source, more, "exact" if exact else "sampled")
    return review_document(comparison, years_if_asked(planner, comparison))


def simulate(source: Source) -> Document:
    """Run the fleets that a scenario states, on every request."""
    return review_document(_compared(source, (), "stated")[1])


def table(result: Mapping[str, Any]) -> pd.DataFrame:
    """A result of `compare` or `simulate` as a row for each candidate, with the CSV report's columns."""
    try:
        return pd.DataFrame(rows_of(result))
    except (KeyError, TypeError):
        raise InputError("table: this is not what compare or simulate returns. Pass one of their results.") from None


def sweep(source: Source, values: Mapping[str, Iterable[Any]], *, exact: bool = False) -> pd.DataFrame:
    """`table` for every combination of the dotted keys' values, with a column for each key."""
    planner = Planner()
    scenario, file = _scenario(planner, source, ())
    settings = _combinations(values)
    scenarios = [with_changes(scenario, setting, origin="sweep") for setting in settings]
    with naming(file):
        comparisons = planner.compare_many(scenarios, "exact" if exact else "sampled")
    return pd.DataFrame(
        setting | row
        for setting, comparison in zip(settings, comparisons, strict=True)
        for row in rows_of(comparison_document(comparison))
    )


def breakeven(
    source: Source,
    *more: FileName,
    over: str = "requests_per_day",
    low: float | None = None,
    high: float | None = None,
    workload: str | None = None,
) -> Document:
    """Each candidate's cost over the volume or a latency limit, from `low` to `high`, and where the winner changes."""
    if (axis := str(over).replace("-", "_")) not in get_args(Over):
        raise InputError(f"breakeven: over ({over!r}) is not known. Use one of: {', '.join(get_args(Over))}.")
    ends = _end("low", low), _end("high", high)
    planner, comparison = _compared(source, more, "quick")
    return breakeven_document(break_even(planner, comparison, cast(Over, axis), *ends, workload))


def sensitivity(source: Source, *more: FileName) -> Document:
    """Which inputs move the cost, the values that change the winner, and each candidate's chance of winning."""
    return sensitivity_document(sensitivity_analysis.sensitivity(*_compared(source, more, "quick")))


def diagnose(source: Source, *more: FileName) -> Document:
    """What limits each measured candidate, with the evidence, and what to try first."""
    _, comparison = _compared(source, more, "sampled")
    if not (diagnoses := diagnosis.diagnose(comparison)):
        raise InputError("diagnose: every candidate is a hosted API. Add one with measurements to diagnose.")
    return json_ready(diagnosis_document(diagnoses, comparison))


def reconcile(
    source: Source,
    actual: FileName,
    bill: FileName | None = None,
    *,
    bill_filters: Iterable[str] = (),
    candidate: str | None = None,
) -> Document:
    """The plan against an observation table and, if there is one, a FOCUS bill."""
    observed, filters = read_observed(_path(actual)), [bill_filters] if isinstance(bill_filters, str) else bill_filters
    charges = None if bill is None else read_bill(_path(bill), list(map(str, filters)))
    planner, comparison = _compared(source, (), "quick")
    return reconciliation_document(reconcile_analysis.reconcile(planner, comparison, observed, charges, candidate))


def export(
    source: Source,
    *more: FileName,
    xlsx: FileName | None = None,
    html: FileName | None = None,
    csv: FileName | None = None,
    markdown: FileName | None = None,
    exact: bool = False,
) -> Document:
    """`compare`, and its reports written to these files. One that fails is an error once the others are written."""
    names = {"csv": csv, "markdown": markdown, "xlsx": xlsx, "html": html}
    if not (targets := {kind: _path(name) for kind, name in names.items() if name is not None}):
        raise InputError('export: names no file. Give one or more of xlsx, html, csv and markdown: xlsx="plan.xlsx".')
    planner = Planner()
    scenario, file = _scenario(planner, source, more)
    with naming(file):
        check_targets(targets, planner, scenario, [file] if file else [])
    comparison = planner.compare(scenario, "exact" if exact else "sampled", file)
    years = years_if_asked(planner, comparison)
    outcomes = write_reports(targets, Bundle(planner, comparison, years, command="tco.export()", warn=_warn))
    if failures := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(" ".join(failures))
    return review_document(comparison, years)


def _compared(source: Source, more: tuple[FileName, ...], method: Method) -> tuple[Planner, Comparison]:
    planner = Planner()
    scenario, file = _scenario(planner, source, more)
    return planner, planner.compare(scenario, method, file)


def _scenario(planner: Planner, source: Source, more: tuple[FileName, ...]) -> tuple[Scenario, Path | None]:
    """With the file that it came from."""
    if isinstance(source, Scenario):
        if more:
            raise TypeError("a Scenario names its own measurements, so no path may follow it")
        return revalidated(source), None
    paths = [_path(name) for name in (source, *more)]
    return planner.scenario_for(paths), scenario_file(paths)


def _path(name: object) -> Path:
    if not isinstance(name, str | PathLike):
        raise InputError(
            f"A file's path was expected, not a {type(name).__name__}. A table in memory goes in a Scenario, as a "
            "candidate's measurements."
        )
    return Path(name)


def _combinations(values: object) -> list[dict[str, Any]]:
    if not isinstance(values, Mapping) or not values:
        raise InputError('sweep: give each key with its values, such as {"slo.tpot_ms": [30, 50, 80]}.')
    listed = {}
    for key, each in values.items():
        listed[key] = list(each) if isinstance(each, Iterable) and not isinstance(each, str | Mapping) else []
        if not listed[key]:
            raise InputError(f"sweep: {key} should have a list of one or more values, such as [30, 50, 80].")
    return [dict(zip(listed, combination, strict=True)) for combination in product(*listed.values())]


def _end(name: str, value: object) -> float | None:
    if value is None:
        return None
    if not (pd.api.types.is_number(value) and 0 < float(cast(float, value)) < math.inf):
        raise InputError(f"breakeven: {name} ({value!r:.40}) should be a number above 0.")
    return float(cast(float, value))


def _warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warnings.warn(sentence(finding), stacklevel=2)
