"""What the terminal reports share. Every string becomes a `Text`, so that a name from a file is never markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from tco.curves.model import Point
from tco.finding import Finding
from tco.report.sentences import sentence
from tco.report.wording import figure
from tco.text import printable

NONE = "-"


def plain(words: str, style: str = "") -> Text:
    return Text(printable(words), style=style)


def section(title: str, *parts: RenderableType) -> Group:
    return Group(Text(), plain(title, "bold"), *parts)


def bullets(title: str, items: Iterable[str | Text]) -> Group:
    """Nothing at all when there are no items."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row("-", plain(item) if isinstance(item, str) else item)
    return section(title, grid) if grid.row_count else Group()


def warnings(notices: Iterable[Finding], title: str = "Warnings") -> Group:
    return bullets(title, (plain(sentence(notice)) + plain(f" [{notice.code}]", "dim") for notice in notices))


def figures_table(label: str, *headers: str) -> Table:
    """A column of names, which folds when space is short, and columns of figures, which never do."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    table.add_column(plain(label), overflow="fold", vertical="top")
    for header in headers:
        table.add_column(plain(header), justify="right", no_wrap=True)
    return table


def number(value: float | None) -> str:
    return NONE if value is None else figure(value)


def lengths_of(point: Point) -> str:
    """Tokens in and out, such as 1000/200."""
    return "/".join("?" if tokens is None else f"{tokens:.0f}" for tokens in (point.input_tokens, point.output_tokens))


def print_report(report: RenderableType, last_word: str | None = None) -> None:
    """Without the spaces that pad its lines. `last_word` follows when the report's top has scrolled off the screen."""
    console = Console()
    with console.capture() as captured:
        console.print(report)
    lines = [line.rstrip() for line in captured.get().splitlines()]
    print(*lines, sep="\n", file=console.file)
    if last_word and console.is_terminal and len(lines) > console.height:
        console.print(Text(), plain(last_word, "bold"), sep="\n")
