"""The measurement table as the record of a run: written after every point, and read back to resume."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tco.curves.model import Curve
from tco.curves.table import read_table, table_csv
from tco.errors import InputError
from tco.files.output import write_atomically
from tco.finding import Finding
from tco.measure.prompts import Mix, parse_mix
from tco.measure.session import Session
from tco.measure.settings import Settings
from tco.report.sentences import sentence
from tco.text import printable
from tco.version import __version__

_COMMAND = "tco measure "
_ANOTHER_FILE = "Choose another --out, or delete it to start again."
_IDENTITY = ("lengths", "prompts", "power-scope")
"""The settings that every point of a curve must share."""
_FACTS = ("hardware", "device", "devices", "precision")
"""A later run may add these, but not change them."""


def load(path: Path) -> Curve | None:
    """The run to resume. Any other file in its place is refused, never replaced."""
    if not path.exists() or path.stat().st_size == 0:
        return None
    try:
        curves = read_table(path)
    except InputError as error:
        raise InputError(f"{path}: exists, and cannot be resumed ({error}) {_ANOTHER_FILE}") from None
    if len(curves) != 1 or not (curves[0].source or "").startswith(_COMMAND):
        raise InputError(f"{path}: exists, and was not written by tco measure. {_ANOTHER_FILE}")
    return curves[0]


def mixes_of(curve: Curve) -> tuple[Mix, ...]:
    return tuple(map(parse_mix, _flag_values(curve, "lengths")))


def new_curve(session: Session, settings: Settings, mixes: Sequence[Mix], prompts: Sequence[str]) -> Curve:
    """With no points yet. Its `source` holds the settings; the user's prompts stand there as a digest."""
    flags = [f"--lengths {mix}" for mix in mixes]
    flags += [f"--prompts sha256:{hashlib.sha256(repr(prompts).encode()).hexdigest()[:12]}"] if prompts else []
    flags += [f"--power-scope {settings.power_scope}"] if settings.power_scope else []
    flags += [f"--budget-s {settings.budget_s:g}", f"--repeats {settings.repeats}"]
    flags += [f"--max-concurrency {settings.max_concurrency}", f"--timeout-s {settings.timeout_s:g}"]
    dialect, server = session.send.dialect, session.server
    sent = ", ".join((dialect.api, *dialect.optional_fields))
    return Curve(
        name=settings.out.stem,
        format="table",
        points=(),
        model=printable(dialect.model),
        server=server.version and printable(server.version),
        hardware=settings.hardware,
        device=settings.device or server.device,
        devices=settings.devices or server.devices,
        precision=settings.precision or (server.precision and printable(server.precision)),
        max_batch=server.max_batch,
        kv_cache_tokens=server.kv_cache_tokens,
        token_budget=server.token_budget,
        source=f"{_COMMAND}{session.send.endpoint.url} {' '.join(flags)} (tco {__version__}: {sent})",
        measured_on=datetime.now(UTC).date(),
    )


def resumed(saved: Curve, new: Curve, path: Path) -> Curve:
    """`saved`, provided that it measured the same thing."""
    now, then = _identity(new), _identity(saved)
    for name, value in then.items():
        if now[name] != value:
            raise InputError(f"{path}: was measured with {name} {value}, and this run has {now[name]}. {_ANOTHER_FILE}")
    facts = {name: getattr(saved, name) or getattr(new, name) for name in _FACTS}
    for name, value in facts.items():
        if getattr(new, name) not in (None, value):
            raise InputError(f"{path}: was measured with {name} {value}, not {getattr(new, name)}. {_ANOTHER_FILE}")
    return replace(saved, **facts)


def with_caveats(curve: Curve, findings: Iterable[Finding]) -> Curve:
    """Keep the first doubt of each kind with the curve, for whoever plans with it later."""
    caveats = curve.caveats or ""
    for finding in findings:
        if f"[{finding.code}]" not in caveats:
            caveats = f"{caveats} [{finding.code}] {sentence(finding)}".strip()
    return replace(curve, caveats=caveats or None)


def save(curve: Curve, path: Path) -> None:
    write_atomically(path, table_csv([curve]).encode())


def _flag_values(curve: Curve, flag: str) -> list[str]:
    return re.findall(rf" --{flag} (\S+)", curve.source or "")


def _identity(curve: Curve) -> dict[str, object]:
    facts = {
        "the address": (curve.source or "").split()[2].removesuffix("/v1"),
        "the API": "embeddings" if ": embeddings" in (curve.source or "") else "text generation",
        "the model": curve.model,
        "the server": curve.server,
        "max_batch": curve.max_batch,
        **{f"--{flag}": " ".join(_flag_values(curve, flag)) for flag in _IDENTITY},
    }
    return {name: value or "none" for name, value in facts.items()}
