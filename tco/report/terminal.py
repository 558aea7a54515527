"""A comparison for the terminal, in 80 columns: one screen with the decision, or all that it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from tco.analyses.answers import YearsPlan
from tco.analyses.baseline import Changes
from tco.comparison.results import CandidateResult, Comparison
from tco.comparison.shortlist import best_few
from tco.report import terminal_tables as tables
from tco.report.assumptions import assumption_paragraphs
from tco.report.findings import fleet_findings, question
from tco.report.ranking_table import price_sources
from tco.report.sentences import sentence
from tco.report.terminal_changes import changes_report
from tco.report.terminal_parts import bullets, plain, section, warnings
from tco.report.terminal_years import years_report
from tco.report.verdict import caveat_texts, qualifier_texts, qualifiers_beside, verdict_text, why_lost_texts
from tco.report.warnings import Brief, brief_warnings, decisive_warnings
from tco.report.wording import counted
from tco.report.workloads import cache_table, chargeback_table, chargeback_tables

SCREEN_LINES = 45
"""For up to five candidates. Each further one may add a row to the ranking and to the waterfall."""
_FEWEST_WARNINGS = 4
_ASIDES = ("errors_in_step", "not_ranked", "cautious_plan")
"""Qualifiers that the screen can do without."""


def comparison_report(
    comparison: Comparison,
    years: YearsPlan | None = None,
    changes: Changes | None = None,
    details: bool = False,
    every_warning: bool = False,
) -> Group:
    """Every warning takes more than a screen, so asking for them gives the details too."""
    since = changes_report(changes, comparison) if changes else Group()
    if details or every_warning:
        return _full_report(comparison, years, since, every_warning)
    return Group(_OneScreen(comparison, years), since)


@dataclass(frozen=True)
class _OneScreen:
    """The verdict, the ranking, the waterfall, and a line for each warning that could change the decision."""

    comparison: Comparison
    years: YearsPlan | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        most = SCREEN_LINES + 2 * max(len(best_few(self.comparison.ranked)) - 5, 0)
        layouts = [Group(*self._parts(brevity)) for brevity in range(6)]
        yield next((each for each in layouts if len(console.render_lines(each, options)) <= most), layouts[-1])

    def _parts(self, brevity: int) -> Iterator[RenderableType]:
        """Each step of `brevity` leaves out the least needed of what remains."""
        comparison, shown = self.comparison, best_few(self.comparison.ranked)
        yield from _heading(comparison, self.years, with_question=brevity < 4)
        for qualifier in qualifiers_beside(comparison):
            if brevity < 2 or qualifier.code not in _ASIDES:
                yield plain(sentence(qualifier))
        yield from tables.rankings(comparison, shown)
        if hidden := len(comparison.ranked) - len(shown):
            yield plain(f"And {hidden:,} more from the catalog.")
        if comparison.method == "stated":
            yield from tables.latencies(comparison)
        if brevity < 4:
            yield from tables.text_table(chargeback_table(comparison, shown[0]))
        if brevity < 1:
            yield from tables.text_table(cache_table(comparison))
            yield _why_not(comparison, [each for each in shown if each.status != "ok"], "Ruled out")
        yield from tables.waterfalls(comparison, shown if brevity < 3 else shown[:2])
        lines = decisive_warnings(comparison)
        lines += [Brief(each.code, (), sentence(each)) for each in (self.years.notices if self.years else ())]
        if brevity == 5 and len(lines) > _FEWEST_WARNINGS + 1:
            rest = lines[_FEWEST_WARNINGS:]
            lines[_FEWEST_WARNINGS:] = [Brief(f"{len(rest)} more", (), ", ".join(each.code for each in rest))]
        if lines:
            yield section("Warnings that could change the decision", *map(_OneLine, lines))
        count = len(comparison.all_notices)
        more = f"the assumptions and {counted(count, 'warning')} in full" if count else "and the assumptions"
        yield plain(f"--details adds the bills, why each lost, {more}.", "dim")


@dataclass(frozen=True)
class _OneLine:
    """A warning, cut to the screen's width so that its code always shows."""

    warning: Brief

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = plain(f" [{self.warning.code}]", "dim")
        width = max(options.max_width - len(code), 10)
        line = plain(f"- {' '.join(self.warning.headline(width - 2).split())}")
        line.truncate(width, overflow="ellipsis")
        yield line + code


def _full_report(comparison: Comparison, years: YearsPlan | None, since: Group, every_warning: bool) -> Group:
    fleets = {
        each.name: fleet_findings(comparison, each, with_outage=False) for each in comparison.ranked if each.usage
    }
    has_winner = any(ranking.winner for ranking in comparison.rankings)
    briefs = (f"{each.text} [{each.code}]" for each in brief_warnings(comparison))
    return Group(
        *_heading(comparison, years),
        *map(plain, qualifier_texts(comparison)),
        *tables.rankings(comparison, comparison.ranked),
        _why_not(comparison, comparison.ranked, "Why not the others" if has_winner else "Why not"),
        since,
        years_report(years) if years else Group(),
        *(
            part
            for table in (*chargeback_tables(comparison), cache_table(comparison))
            for part in tables.text_table(table)
        ),
        *tables.latencies(comparison),
        *tables.monthly_costs(comparison),
        bullets("Sources of the prices", (_about(name, f"at {source}") for name, source in price_sources(comparison))),
        *tables.waterfalls(comparison, comparison.ranked),
        *tables.outages(comparison),
        *tables.energy(comparison),
        bullets("Fleets", (_about(name, "; ".join(found)) for name, found in fleets.items() if found)),
        bullets("Caveats of the measurements", caveat_texts(comparison)),
        bullets("Assumptions", assumption_paragraphs(comparison)),
        warnings(comparison.all_notices) if every_warning else bullets("Warnings", briefs),
    )


def _heading(comparison: Comparison, years: YearsPlan | None, with_question: bool = True) -> Iterator[Text]:
    yield plain(comparison.scenario.name, "bold underline")
    if with_question:
        traffic, targets = question(comparison)
        yield from (plain(f"Traffic: {traffic}."), plain(f"Target: {targets}."), Text())
    yield plain(verdict_text(comparison, years), "bold green" if comparison.is_settled else "bold")


def _why_not(comparison: Comparison, results: Sequence[CandidateResult], title: str) -> Group:
    is_in_the_verdict = comparison.verdict.code == "none_passes" and len(comparison.candidates) == 1
    lost = {} if is_in_the_verdict else why_lost_texts(comparison)
    return bullets(title, (_about(each.name, lost[each.name]) for each in results if each.name in lost))


def _about(name: str, clause: str) -> Text:
    return Text.assemble(plain(name, "bold"), plain(f" {clause.rstrip('.')}."))
