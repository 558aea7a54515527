"""`tco measure`: benchmark a running server, or replay a trace against it."""

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Option

from tco.cli.console import JsonFlag, print_json, warn
from tco.errors import InputError
from tco.report.sentences import warning_documents
from tco.text import printable

if TYPE_CHECKING:
    from tco.curves.model import Device
    from tco.measure.endpoint import Endpoint
    from tco.measure.settings import Settings

INTERRUPTED = 130
DEFAULT_OUT = Path("measured.csv")
CURVE_KEYS = (
    "name",
    "model",
    "server",
    "hardware",
    "device",
    "devices",
    "precision",
    "max_batch",
    "idle_w",
    "source",
    "caveats",
)


class Kind(StrEnum):
    CPU = "cpu"
    GPU = "gpu"
    TPU = "tpu"
    NPU = "npu"


class Scope(StrEnum):
    WALL = "wall"
    DEVICE = "device"


def command(
    url: Annotated[str, typer.Argument(help="One replica of an OpenAI-compatible server, with or without /v1.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", help=f"The table to write or resume ({DEFAULT_OUT}). With --trace: a row a request."),
    ] = None,
    model: Annotated[str | None, Option(help="The model, when the server has several.")] = None,
    hardware: Annotated[str | None, Option(help="What it runs on, to save with the result.")] = None,
    device: Annotated[Kind | None, Option(case_sensitive=False, help="The kind of device, to save.")] = None,
    devices: Annotated[int | None, Option(min=1, max=100_000, help="How many one replica uses, to save.")] = None,
    precision: Annotated[str | None, Option(help="Of the weights, such as fp8 or Q4_K_M, to save.")] = None,
    embeddings: Annotated[bool, Option("--embeddings", help="Measure /v1/embeddings. --lengths is then IN.")] = False,
    lengths: Annotated[
        list[str] | None, Option(metavar="IN:OUT", help="Mean prompt and reply tokens. Repeat for each mix.")
    ] = None,
    prompts: Annotated[Path | None, Option(help="Your own prompts: one a line, or .jsonl with `prompt`.")] = None,
    budget_s: Annotated[float | None, Option(help="Seconds to spend (900). With --trace: how much to replay.")] = None,
    repeats: Annotated[int | None, Option(min=1, max=100, help="Times to measure each point (2).")] = None,
    max_concurrency: Annotated[int | None, Option(min=1, max=65_536, help="The top of the sweep (1024).")] = None,
    timeout_s: Annotated[float, Option(help="A request that takes longer has failed.")] = 300.0,
    power_command: Annotated[str | None, Option(help="A shell command that prints watts and exits.")] = None,
    power_scope: Annotated[Scope | None, Option(help="What those watts cover.")] = None,
    trace: Annotated[Path | None, Option(help="Replay this request log, instead of the sweep.")] = None,
    ttft_ms: Annotated[float | None, Option(help="With --trace: the limit on time to first token.")] = None,
    tpot_ms: Annotated[float | None, Option(help="With --trace: the limit on time per output token.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a running server in the way that calibration needs. The API key is read from TCO_API_KEY."""
    from tco.measure.endpoint import parse_endpoint
    from tco.measure.prompts import parse_input_length, parse_mix
    from tco.measure.settings import Settings

    endpoint = parse_endpoint(url)
    embeddings = embeddings or url.partition("?")[0].rstrip("/").endswith("/embeddings")
    _check_positive(budget_s=budget_s, timeout_s=timeout_s, ttft_ms=ttft_ms, tpot_ms=tpot_ms)
    if (power_command is None) != (power_scope is None):
        raise InputError("--power-command and --power-scope go together. Give both: the scope is wall or device.")
    if trace:
        _refuse("has no use with --trace", lengths=lengths, prompts=prompts, repeats=repeats, hardware=hardware)
        _refuse("has no use with --trace", max_concurrency=max_concurrency, power_command=power_command)
        _refuse("has no use with --trace", device=device, devices=devices, precision=precision)
        _refuse("has no use with --trace", embeddings=embeddings or None)
        _replay(endpoint, trace, out, model, budget_s, timeout_s, ttft_ms, tpot_ms, as_json)
        return
    _refuse("needs --trace", ttft_ms=ttft_ms, tpot_ms=tpot_ms)
    settings = Settings(
        out=out or DEFAULT_OUT,
        model=model,
        hardware=hardware,
        device=cast("Device | None", device and device.value),
        devices=devices,
        precision=precision,
        embeddings=embeddings,
        mixes=tuple(dict.fromkeys(map(parse_input_length if embeddings else parse_mix, lengths or ()))),
        prompts=prompts,
        budget_s=budget_s or Settings.budget_s,
        repeats=repeats or Settings.repeats,
        max_concurrency=max_concurrency or Settings.max_concurrency,
        timeout_s=timeout_s,
        power_command=power_command,
        power_scope=None if power_scope is None else "wall" if power_scope is Scope.WALL else "device",
    )
    _sweep(endpoint, settings, as_json)


def _sweep(endpoint: "Endpoint", settings: "Settings", as_json: bool) -> None:
    import asyncio

    from tco.curves.table import point_columns
    from tco.measure.measurement import measure
    from tco.measure.terminal import print_curve, progress

    if settings.out.suffix.lower() != ".csv":
        raise InputError(f"--out {settings.out}: the table is written as CSV. Give a name that ends in .csv.")
    try:
        with progress(settings.budget_s) as show:
            result = asyncio.run(measure(endpoint, settings, show))
    except KeyboardInterrupt:
        kept = f"The finished points are in {settings.out}: run the same command again to resume."
        typer.echo(printable(f"Stopped. {kept if settings.out.exists() else 'No point was finished.'}"), err=True)
        raise typer.Exit(INTERRUPTED) from None
    curve = result.curve
    warn(result.findings)
    if as_json:
        print_json(
            {
                "schema": 1,
                "file": str(settings.out),
                "complete": result.complete,
                "resumed_points": result.resumed_points,
                **{key: getattr(curve, key) for key in CURVE_KEYS},
                "points": [point_columns(point) for point in curve.points],
                "warnings": warning_documents(result.findings),
            }
        )
        return
    print_curve(curve)
    if result.resumed_points and curve.caveats:
        typer.echo(printable(f"Caveats: {curve.caveats}"))
    resumed = f" ({result.resumed_points} from an earlier run)" if result.resumed_points else ""
    typer.echo(printable(f"{settings.out} holds {len(curve.points)} points{resumed}. See its fit with tco inspect."))


def _replay(
    endpoint: "Endpoint",
    path: Path,
    out: Path | None,
    model: str | None,
    budget_s: float | None,
    timeout_s: float,
    ttft_ms: float | None,
    tpot_ms: float | None,
    as_json: bool,
) -> None:
    import asyncio

    from tco.files.output import write_atomically
    from tco.measure.replay import check_results_file, read_trace, replay
    from tco.measure.terminal import print_replay, progress
    from tco.scenario.targets import DEFAULT_SLO, Tier

    trace = read_trace(path, budget_s or math.inf)
    if out:
        check_results_file(out, path)
    slo = Tier(ttft_ms=ttft_ms, tpot_ms=tpot_ms) if ttft_ms or tpot_ms else DEFAULT_SLO
    with progress(trace.span_s) as show:
        result = asyncio.run(replay(endpoint, trace, slo, model=model, timeout_s=timeout_s, show=show))
    if out:
        write_atomically(out, result.requests_csv().encode())
    warn(result.findings)
    if as_json:
        print_json({"schema": 1, **result.document(), "warnings": warning_documents(result.findings)})
    else:
        print_replay(result.document())
    if not result.complete:
        typer.echo(f"Stopped. These figures cover only the first {len(result.outcomes):,} requests.", err=True)
        raise typer.Exit(INTERRUPTED)


def _check_positive(**flags: float | None) -> None:
    for name, value in flags.items():
        if value is not None and not 0 < value <= 1e7:
            raise InputError(f"--{name.replace('_', '-')} {value:g}: give a number above 0, up to 10,000,000.")


def _refuse(why: str, **flags: object) -> None:
    for name, value in flags.items():
        if value not in (None, []):
            raise InputError(f"--{name.replace('_', '-')} {why}. Leave it out.")
