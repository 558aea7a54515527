"""Diagnoses for the terminal and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from rich.console import Group

from tco.analyses.diagnosis.results import Diagnosis, Remedy
from tco.comparison.results import Comparison, named_notices
from tco.finding import Finding
from tco.report import diagnosis_explanation as explanation
from tco.report.document import Document
from tco.report.findings import question
from tco.report.sentences import Place, sentence, warning_documents
from tco.report.terminal_parts import bullets, plain, section, warnings
from tco.report.wording import money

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
        "candidates": [diagnosis_entry(each) for each in diagnoses],
    }


def diagnosis_entry(diagnosis: Diagnosis) -> Document:
    spec, knee, pipeline = diagnosis.specification, diagnosis.knee, diagnosis.pipeline
    return {
        "name": diagnosis.name,
        "bound": diagnosis.bound,
        "verdict": explanation.verdict(diagnosis),
        "evidence": list(explanation.evidence(diagnosis)),
        "try_first": diagnosis.try_first and sentence(diagnosis.try_first.finding),
        "specification": vars(spec) | {"origins": list(map(sentence, spec.origins))},
        "roofline": [asdict(point) for point in diagnosis.roofline],
        "knee": knee and asdict(knee),
        "pipeline": asdict(pipeline) | {"stages_ms": dict(pipeline.stages_ms)},
        "unit_cost": diagnosis.unit_cost and asdict(diagnosis.unit_cost),
        "remedies": [_remedy(remedy) for remedy in diagnosis.remedies],
        "unknowns": [asdict(unknown) for unknown in explanation.unknowns(diagnosis)],
        "warnings": warning_documents(diagnosis.notices),
        "decode_floor_ms": spec.floor_ms,
    }


def diagnosis_lists(diagnosis: Diagnosis, place: Place = "terminal") -> dict[str, list[str]]:
    """What follows the verdict and the first remedy, by heading."""
    return {
        "Evidence": list(explanation.evidence(diagnosis)),
        "Other remedies": [sentence(each.finding) for each in diagnosis.remedies if each is not diagnosis.try_first],
        "Cannot tell": [f"{each.question}. {each.measurement}" for each in explanation.unknowns(diagnosis, place)],
        "Assumed": list(map(sentence, diagnosis.specification.origins)),
    }


def first_remedy(diagnosis: Diagnosis) -> str:
    remedy = diagnosis.try_first
    return f"Try first: {sentence(remedy.finding)}" if remedy else "Nothing in the evidence would save."


def _remedy(remedy: Remedy) -> Document:
    return {
        "kind": remedy.kind,
        "text": sentence(remedy.finding),
        "candidate": remedy.candidate,
        "unit_cost": remedy.unit_cost and asdict(remedy.unit_cost),
        "saving": remedy.saving,
        "obstacle": remedy.obstacle and sentence(remedy.obstacle),
    }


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
    return section(
        f"== {diagnosis.name}{price}",
        plain(explanation.verdict(diagnosis), "bold green"),
        plain(first_remedy(diagnosis)),
        *(bullets(title, items) for title, items in diagnosis_lists(diagnosis).items()),
    )
