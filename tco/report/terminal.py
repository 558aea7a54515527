"""A comparison for the terminal, in 80 columns: one screen with the decision, or all that it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from tco.analyses.answers import YearsPlan
from tco.comparison.results import Comparison
from tco.report import terminal_tables as tables
from tco.report.assumptions import assumption_paragraphs
from tco.report.findings import fleet_findings, question
from tco.report.ranking_table import price_sources
from tco.report.sentences import sentence
from tco.report.terminal_parts import bullets, plain, section, warnings
from tco.report.verdict import caveat_texts, qualifier_texts, qualifiers_beside, verdict_text, why_lost_texts
from tco.report.warnings import brief_warnings, decisive_warnings
from tco.wording import counted

SCREEN_LINES = 45
"""For up to five candidates. Each further one may add a row to the ranking and to the waterfall."""
_ASIDES = ("errors_in_step", "not_ranked", "cautious_plan")
"""Qualifiers that the screen can do without."""


@dataclass(frozen=True)
class OneScreen:
    """The verdict, the ranking, the waterfall, and a line for each warning that could change the decision."""

    comparison: Comparison
    years: YearsPlan | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        most = SCREEN_LINES + 2 * max(len(self.comparison.candidates) - 5, 0)
        layouts = [Group(*self._parts(brevity)) for brevity in range(5)]
        yield next((each for each in layouts if len(console.render_lines(each, options)) <= most), layouts[-1])

    def _parts(self, brevity: int) -> Iterator[RenderableType]:
        """Each step of `brevity` leaves out the least needed of what remains."""
        comparison = self.comparison
        yield from _heading(comparison, self.years, with_question=brevity < 4)
        for qualifier in qualifiers_beside(comparison):
            if brevity < 2 or qualifier.code not in _ASIDES:
                yield plain(sentence(qualifier))
        yield from tables.rankings(comparison)
        if comparison.method == "stated":
            yield from tables.latencies(comparison)
        if brevity < 1:
            yield _why_not(comparison, only_failures=True)
        yield from tables.waterfalls(comparison, most=len(comparison.candidates) if brevity < 3 else 1)
        lines = [(each.headline, each.code) for each in decisive_warnings(comparison)]
        lines += [(sentence(each), each.code) for each in (self.years.notices if self.years else ())]
        if lines:
            yield section("Warnings that could change the decision", *(_OneLine(*line) for line in lines))
        count = len(comparison.all_notices)
        rest = f"the assumptions and {counted(count, 'warning')} in full" if count else "and the assumptions"
        yield plain(f"--details adds the bills, why each lost, {rest}.", "dim")


@dataclass(frozen=True)
class _OneLine:
    """A warning, cut to the screen's width so that its code always shows."""

    text: str
    code: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        line, code = plain(f"- {' '.join(self.text.split())}"), plain(f" [{self.code}]", "dim")
        line.truncate(max(options.max_width - len(code), 10), overflow="ellipsis")
        yield line + code


def comparison_report(
    comparison: Comparison, every_warning: bool = False, more: Sequence[Group] = (), years: YearsPlan | None = None
) -> Group:
    """`more` are sections to follow the ranking."""
    fleets = {
        each.name: fleet_findings(comparison, each, with_outage=False) for each in comparison.ranked if each.usage
    }
    briefs = (f"{each.text} [{each.code}]" for each in brief_warnings(comparison))
    return Group(
        *_heading(comparison, years),
        *map(plain, qualifier_texts(comparison)),
        *tables.rankings(comparison),
        _why_not(comparison),
        *more,
        *tables.latencies(comparison),
        *tables.monthly_costs(comparison),
        bullets("Sources of the prices", (_about(name, f"at {source}") for name, source in price_sources(comparison))),
        *tables.waterfalls(comparison, most=len(comparison.candidates)),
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


def _why_not(comparison: Comparison, only_failures: bool = False) -> Group:
    if comparison.verdict.code == "lone_candidate_fails":  # The verdict gives its reason already.
        return Group()
    title = "Why not the others" if any(ranking.winner for ranking in comparison.rankings) else "Why not"
    lost = why_lost_texts(comparison)
    names = [name for name in lost if not (only_failures and comparison.named(name).status == "ok")]
    return bullets("Ruled out" if only_failures else title, (_about(name, lost[name]) for name in names))


def _about(name: str, clause: str) -> Text:
    return Text.assemble(plain(name, "bold"), plain(f" {clause.rstrip('.')}."))
