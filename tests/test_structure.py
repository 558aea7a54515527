import ast
import subprocess
import sys

from tests.conftest import ROOT

LAYERS = [
    *("files", "scenario", "curves", "catalog", "traffic", "sim", "calibration", "sizing", "cost", "comparison"),
    *("analyses", "report", "measure", "api", "app", "cli"),
]
"""A module may import its own layer, earlier ones, and the small modules at the top of the package."""


def test_imports_run_one_way():
    backward = []
    for path in sorted((ROOT / "tco").glob("*/**/*.py")):
        layer = LAYERS.index(path.relative_to(ROOT / "tco").parts[0])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            package, _, rest = (node.module or "").partition(".") if isinstance(node, ast.ImportFrom) else ("", "", "")
            if package == "tco" and rest.split(".")[0] in LAYERS[layer + 1 :]:
                backward.append(f"{path.relative_to(ROOT)} imports {node.module}")
    assert backward == []


def test_help_loads_nothing_heavy():
    ran = subprocess.run([sys.executable, "-X", "importtime", "-m", "tco", "--help"], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert ran.returncode == 0
    assert "typer" in imported
    assert not imported & {"numba", "pandas", "streamlit"}
