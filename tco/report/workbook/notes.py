"""The Notes sheet: warnings, defaults, and what it takes to reproduce the run."""

import os
from collections.abc import Iterable

from tco.report.assumptions import assumption_key, assumption_text
from tco.report.findings import fleet_findings
from tco.report.sentences import sentence
from tco.report.sentences.years import years_assumptions
from tco.report.verdict import verdict_text, why_lost_texts
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Column
from tco.report.workbook.contents import Contents
from tco.version import __version__

_NOTE = "About the plan as it was run. Nothing here follows an edit."
_COLUMNS = (Column("Subject", styles.TEXT, 44), Column("Note", styles.TEXT, 120))
_TERMS = (
    ("Useful", "A request that completed within every latency limit, on a candidate that passes the quality gate."),
    ("Replica", "One served copy of the model."),
    ("SLO, attainment", "The latency limits, and the share of requests that meet them."),
    ("TTFT, TPOT", "The time to a reply's first token, and the time for each token after it."),
    ("Utilisation", "Useful tokens, over what the capacity that is paid for would give flat out."),
    ("Range", "What the fit, the measurements' blind spots and the sampling allow. It holds no doubt about prices."),
)


def write_notes(book: Book, contents: Contents) -> None:
    sheet, comparison = book.table_sheet("Notes", _NOTE, _COLUMNS, frozen_columns=0), contents.comparison

    def section(title: str, rows: Iterable[tuple[str, str | int]]) -> None:
        if rows := list(rows):
            sheet.band(title)
            for row in rows:
                sheet.add(row)

    scenario, years = comparison.scenario, contents.years
    why_lost = why_lost_texts(comparison, "sheet")
    run: list[tuple[str, str | int]] = [("Verdict as run", verdict_text(comparison, years, "sheet"))]
    run += [("Command", contents.command)] if contents.command else []
    run += [("Version", f"tco {__version__}"), ("Seed", str(scenario.seed)), ("Replications", scenario.replications)]
    section("The run", [*run, ("Method", comparison.method)])
    notices = (*comparison.all_notices, *(years.notices if years else ()))
    section("Warnings", ((notice.code, sentence(notice, "sheet")) for notice in notices))
    section(
        "Input files, with their SHA-256",
        ((file.path.name, f"{os.path.normpath(file.path)}\n{file.sha256}") for file in comparison.inputs),
    )
    section(
        "Findings",
        (
            (result.name, f"It {clause.rstrip('.')}.")
            for result in comparison.ranked
            for clause in (*filter(None, [why_lost.get(result.name)]), *fleet_findings(comparison, result))
        ),
    )
    defaults = [
        (assumption_key(each), assumption_text(each) + (f" ({', '.join(each.candidates)})" if each.candidates else ""))
        for each in comparison.assumptions
    ]
    section("Defaults that bear on the result", [*defaults, ("finance", years_assumptions(contents.finance))])
    section("Terms", _TERMS)
