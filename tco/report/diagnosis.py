"""Diagnoses for the terminal and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from rich.console import Group

from tco.analyses.diagnosis.results import Diagnosis
from tco.comparison.results import Comparison, named_notices
from tco.finding import Finding
from tco.report.document import Document
from tco.report.findings import question
from tco.report.sentences import warning_documents
from tco.report.terminal_parts import bullets, plain, section, warnings
from tco.wording import money

_DOUBTS = ("poor_fit", "littles_law", "lengths_outside_measured", "shared_prompt")
"""The comparison's warnings that bear on a diagnosis too."""


def diagnosis_notices(diagnoses: Sequence[Diagnosis], comparison: Comparison) -> list[Finding]:
    doubts = [notice for notice in comparison.all_notices if notice.code in _DOUBTS]
    return [*named_notices({each.name: each.notices for each in diagnoses}), *doubts]


def diagnosis_document(diagnoses: Sequence[Diagnosis], comparison: Comparison) -> Document:
    return {
        "schema": 1,
        "currency": comparison.scenario.currency,
        "unit": comparison.unit,
        "warnings": warning_documents(diagnosis_notices(diagnoses, comparison)),
        "candidates": [_candidate(each) for each in diagnoses],
    }


def _candidate(diagnosis: Diagnosis) -> Document:
    document = asdict(diagnosis)
    del document["notices"]
    document["warnings"] = warning_documents(diagnosis.notices)
    document["pipeline"]["stages_ms"] = dict(diagnosis.pipeline.stages_ms)
    del document["colour"]
    return document | {"decode_floor_ms": diagnosis.specification.floor_ms}


def diagnosis_report(diagnoses: Sequence[Diagnosis], comparison: Comparison) -> Group:
    traffic, targets = question(comparison)
    return Group(
        plain(f"Diagnosis: {comparison.scenario.name}", "bold underline"),
        plain(f"Traffic: {traffic}."),
        plain(f"Target: {targets}."),
        *(_section(each, comparison) for each in diagnoses),
        warnings(diagnosis_notices(diagnoses, comparison)),
    )


def _section(diagnosis: Diagnosis, comparison: Comparison) -> Group:
    cost = diagnosis.unit_cost
    price = f", {money(cost.value, comparison.scenario.currency)} per {comparison.unit}" if cost else ""
    others = [remedy for remedy in diagnosis.remedies if remedy.text != diagnosis.try_first]
    return section(
        f"== {diagnosis.name}{price}",
        plain(diagnosis.verdict, "bold green"),
        plain(f"Try first. {diagnosis.try_first}" if diagnosis.try_first else "Nothing in the evidence would save."),
        bullets("Evidence", diagnosis.evidence),
        bullets("Other remedies", (remedy.text for remedy in others)),
        bullets("Cannot tell", (f"{each.question}. {each.measurement}" for each in diagnosis.unknowns)),
        bullets("Assumed", diagnosis.specification.origins),
    )
