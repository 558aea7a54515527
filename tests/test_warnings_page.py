"""docs/warnings.md has a row for every warning that the source can raise, and for no other."""

import ast
import re

from tco.report.sentences import WARNINGS, WORDINGS, load_wordings
from tests.conftest import ROOT

load_wordings()


def codes_in_source():
    for path in (ROOT / "tco").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Finding":
                code = node.args[0] if node.args else next(each.value for each in node.keywords if each.arg == "code")
                yield from (part.value for part in ast.walk(code) if isinstance(part, ast.Constant))


def test_the_page_lists_exactly_the_warnings_in_the_source():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "warnings.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(WARNINGS)


def test_every_finding_has_its_wording():
    assert WARNINGS <= set(codes_in_source()) <= set(WORDINGS)
