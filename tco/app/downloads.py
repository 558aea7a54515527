"""One comparison as the files that a visitor can take away. None of them names a path on the server."""

import json
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tco.analyses.years import years_if_asked
from tco.app.visit import Visit
from tco.comparison.bundle import SCENARIO_NAME, zipped
from tco.comparison.results import Comparison
from tco.finding import Finding, Notice
from tco.report.answers_document import review_document
from tco.report.bundle import Bundle
from tco.report.sentences import sentence


class Downloads:
    def __init__(self, visit: Visit, comparison: Comparison) -> None:
        self._planner, self._worded, self._comparison = visit.planner, visit.worded, comparison
        self.stem = re.sub(r"\W+", "-", comparison.scenario.name.lower()[:60]).strip("-") or "comparison"

    @cached_property
    def _reports(self) -> Bundle:
        comparison, worded = self._comparison, self._worded

        def reworded(notices: tuple[Finding, ...]) -> tuple[Finding, ...]:
            return tuple(Notice(notice.code, worded(sentence(notice))) for notice in notices)

        shown = replace(
            comparison,
            inputs=tuple(replace(file, path=Path(worded(file.path))) for file in comparison.inputs),
            notices=reworded(comparison.notices),
            warnings_of={name: reworded(each) for name, each in comparison.warnings_of.items()},
        )
        years = years_if_asked(self._planner, comparison)
        return Bundle(self._planner, shown, years, f"tco compare {SCENARIO_NAME}", lambda notices: None)

    def xlsx(self) -> bytes:
        return self._reports.xlsx()

    def html(self) -> str:
        return self._worded(self._reports.html().decode())

    def csv(self) -> bytes:
        return self._reports.csv()

    def markdown(self) -> str:
        return self._worded(self._reports.markdown().decode())

    def json(self) -> str:
        document = review_document(self._comparison, self._reports.years)
        return self._worded(json.dumps(document, indent=2, allow_nan=False))

    def bundle(self) -> bytes:
        return zipped(self._comparison.stated, self._planner.sources)
