"""The flags that override a scenario, shared by every command that takes one.

A command gains them all with `@with_scenario_flags` and a parameter `flags: ScenarioFlags`.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tco.errors import InputError

if TYPE_CHECKING:
    from tco.comparison.planner import Planner
    from tco.scenario.measurements import Columns
    from tco.scenario.model import Scenario
    from tco.traffic.readers.options import LogOptions


def _flag(description: str, panel: str, metavar: str | None = None) -> Any:
    return typer.Option(help=description, rich_help_panel=panel, metavar=metavar, show_default=False)


Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="One scenario, or measurement files and folders.", show_default=False),
]
CheckFlag = Annotated[bool, typer.Option("--check", help="Exit with status 1 when no candidate meets the targets.")]
AllWarningsFlag = Annotated[
    bool, typer.Option("--all-warnings", help="Word each warning for every candidate, not only the best it concerns.")
]
ExactFlag = Annotated[
    bool, typer.Option("--exact", help="Simulate every request, not a sample.", rich_help_panel="Simulation")
]
Scheduler = Annotated[str | None, _flag("Run the simulations on this Dask cluster.", "Simulation", "ADDRESS")]
InputTokens = Annotated[float | None, _flag("Tokens in every prompt.", "Traffic")]
OutputTokens = Annotated[float | None, _flag("Tokens in every reply.", "Traffic")]
TtftMs = Annotated[float | None, _flag("Limit on the time to the first token. With no SLO: 2000.", "Targets")]
TpotMs = Annotated[float | None, _flag("Limit on the time per output token. With no SLO: 100.", "Targets")]
E2eMs = Annotated[float | None, _flag("Limit on a request's whole time.", "Targets")]
Attainment = Annotated[float | None, _flag("Share of requests that must meet the limits. Default: 0.95.", "Targets")]
TraceUnit = Annotated[
    str | None,
    _flag("What a rate series holds: per_s, per_min, per_hour, per_day, per_step or counter.", "Traffic", "UNIT"),
]
TraceColumn = Annotated[
    list[str] | None,
    _flag("The log's column for a figure, such as requests. May be repeated.", "Traffic", "NAME=HEADER"),
]
TraceBlockTokens = Annotated[int | None, _flag("Tokens in a block of the trace's hash_ids.", "Traffic", "N")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any key of the scenario, such as slo.ttft_ms=800. With no value, its default. May be repeated.",
        show_default=False,
    ),
]
ColumnPairs = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADER",
        help="The header that holds one of a table's columns, or NAME=NUMBER for one that it lacks. May be repeated.",
        rich_help_panel="Candidates",
        show_default=False,
    ),
]

_KEYS = {
    "requests_per_day": "traffic.requests_per_day",
    "trace": "traffic.trace",
    "trace_unit": "traffic.trace_unit",
    "trace_block_tokens": "traffic.trace_block_tokens",
    "profile": "traffic.profile",
    "burstiness": "traffic.burstiness",
    "input_tokens": "traffic.input_tokens",
    "output_tokens": "traffic.output_tokens",
    "ttft_ms": "slo.ttft_ms",
    "tpot_ms": "slo.tpot_ms",
    "e2e_ms": "slo.e2e_ms",
    "attainment": "slo.attainment",
    "min_quality": "quality.minimum",
    "seed": "seed",
    "cautious": "cautious",
}


def _score(text: str) -> float | dict[str, str]:
    return {"file": text} if text.lower().endswith((".json", ".txt")) else float(text)


_CANDIDATE_KEYS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "price": ("rent.hourly", float),
    "quality": ("quality", _score),
    "hardware": ("hardware", str),
    "devices": ("devices", int),
}


@dataclass(frozen=True, kw_only=True)
class ScenarioFlags:
    requests_per_day: Annotated[float | None, _flag("Mean volume. Default: a million.", "Traffic")] = None
    trace: Annotated[Path | None, _flag("Replay this log of requests, or series of rates.", "Traffic", "FILE")] = None
    trace_unit: TraceUnit = None
    trace_column: TraceColumn = None
    trace_block_tokens: TraceBlockTokens = None
    profile: Annotated[str | None, _flag("flat, chat, coding or office. Default: chat.", "Traffic", "NAME")] = None
    burstiness: Annotated[str | None, _flag("none, typical or heavy. Default: typical.", "Traffic", "NAME")] = None
    input_tokens: InputTokens = None
    output_tokens: OutputTokens = None
    ttft_ms: TtftMs = None
    tpot_ms: TpotMs = None
    e2e_ms: E2eMs = None
    attainment: Attainment = None
    min_quality: Annotated[float | None, _flag("The lowest score that passes.", "Targets")] = None
    price: Annotated[list[str] | None, _flag("Hourly rent of a replica or instance.", "Candidates", "NAME=HOURLY")] = (
        None
    )
    quality: Annotated[
        list[str] | None, _flag("Its quality score, or an evaluation's file.", "Candidates", "NAME=SCORE")
    ] = None
    hardware: Annotated[list[str] | None, _flag("What it ran on.", "Candidates", "NAME=TEXT")] = None
    devices: Annotated[list[str] | None, _flag("Devices in one replica.", "Candidates", "NAME=COUNT")] = None
    seed: Annotated[int | None, _flag("Seed of the random traffic.", "Simulation")] = None
    cautious: Annotated[
        bool,
        typer.Option("--cautious", help="Size at the cautious end of each fit's range.", rich_help_panel="Simulation"),
    ] = False
    columns: ColumnPairs = None
    settings: Settings = None

    def scenario(self, paths: list[Path], planner: "Planner") -> "Scenario":
        from tco.comparison.sources import scenario_file
        from tco.comparison.study import scenario_of_curves

        if scenario_file(paths):
            return self.applied_to(planner.scenario_for(paths))
        return self.applied_to(scenario_of_curves(paths, planner.sources.curves(paths, columns_of(self.columns))))

    def applied_to(self, scenario: "Scenario") -> "Scenario":
        from tco.scenario.changes import with_changes, with_settings

        for flag, changes in self._changes(scenario):
            scenario = with_changes(scenario, changes, origin=flag)
        scenario = with_settings(scenario, self.settings or ())
        return with_changes(scenario, self._from_series(scenario), origin="--trace") if self.trace else scenario

    def _from_series(self, scenario: "Scenario") -> dict[str, Any]:
        """The lengths that `--trace` shows go before the scenario's, and other flags before both."""
        from tco.traffic.logged import giving_way_to
        from tco.traffic.readers.options import LogOptions
        from tco.traffic.readers.reading import ask_about_series

        traffic = scenario.traffic
        if not (series := traffic.trace and ask_about_series(traffic.trace, LogOptions.of(traffic))):
            return {}
        return {
            f"traffic.{key}": value
            for key, value in giving_way_to(series, traffic).items()
            if not getattr(self, key, None)
            and not any(each.startswith(f"traffic.{key}") for each in self.settings or ())
        }

    def _changes(self, scenario: "Scenario") -> Iterator[tuple[str, dict[str, Any]]]:
        if self.trace and self.requests_per_day is not None:
            raise InputError("--trace and --requests-per-day contradict each other. Keep one, or set trace_scale.")
        for name, key in _KEYS.items():
            if (value := getattr(self, name)) is not None and value is not False:
                yield f"--{name.replace('_', '-')}", dict.fromkeys(self._displaced(name, scenario)) | {key: value}
        if self.trace_column:
            yield "--trace-column", {f"traffic.trace_columns.{name}": texts for name, texts in self._columns().items()}
        if columns := columns_of(self.columns):
            measured = [candidate.name for candidate in scenario.candidates if candidate.measurements]
            pairs = columns.by_name.items()
            yield "--column", {f"candidate.{name}.columns.{key}": value for name in measured for key, value in pairs}
        for name, (key, convert) in _CANDIDATE_KEYS.items():
            for pair in getattr(self, name) or ():
                flag = f"--{name} {pair}"
                candidate, text = split_named(flag, pair, [each.name for each in scenario.candidates])
                try:
                    changes = {key: convert(text)}
                except ValueError:
                    example = "whole number. Write it as 2" if convert is int else "number. Write it as 0.85"
                    raise InputError(f"{flag}: {text!r} is not a {example}.") from None
                if name == "price":
                    changes |= {"price_source": None, "priced_on": None}
                if name == "price" and scenario.named(candidate).own:  # Its watts were a whole server's.
                    changes |= {"own": None, "power": None}
                yield flag, {f"candidate.{candidate}.{key}": value for key, value in changes.items()}

    def log_options(self) -> "LogOptions":
        """For a log that is read with no scenario."""
        from tco.scenario.mistakes import validated
        from tco.scenario.traffic import Traffic
        from tco.traffic.readers.options import LogOptions

        keys = {"trace_unit": self.trace_unit, "trace_block_tokens": self.trace_block_tokens}
        return LogOptions.of(validated(Traffic, keys | {"trace": "log", "trace_columns": self._columns()}, "the flags"))

    def _columns(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for pair in self.trace_column or ():
            name, _, header = pair.partition("=")
            if not header:
                raise InputError(f"--trace-column {pair}: write it as NAME=HEADER, such as requests=chat.")
            columns.setdefault(name, []).append(header)
        return columns

    def _displaced(self, name: str, scenario: "Scenario") -> list[str]:
        """The keys that a flag takes the place of."""
        if name == "min_quality":
            return [f"quality.{key}" for key in ("maximum", "baseline", "share_of_baseline", "lower_is_better")]
        if name == "e2e_ms" and "slo" not in scenario.model_fields_set:
            return [f"slo.{key}" for key in ("ttft_ms", "tpot_ms") if getattr(self, key) is None]
        return []


def columns_of(pairs: list[str] | None) -> "Columns | None":
    from tco.scenario.measurements import Columns

    stated: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (equals and name.isidentifier()):
            raise InputError(f"--column {pair}: should be NAME=HEADER or NAME=NUMBER, such as input_tokens=1000.")
        try:
            stated[name] = float(text) if text == "inf" or "." in text else int(text)
        except ValueError:
            stated[name] = text
    return Columns(**stated) if stated else None


def split_named(flag: str, pair: str, names: list[str]) -> tuple[str, str]:
    """A name may itself hold "=". With one candidate, the name may be left out."""
    if named := [name for name in names if pair.startswith(f"{name}=")]:
        name = max(named, key=len)
        return name, pair[len(name) + 1 :]
    if len(names) == 1 and "=" not in pair:
        return names[0], pair
    raise InputError(f"{flag}: names no candidate. Write NAME=VALUE, where NAME is one of: {', '.join(names)}.")


def with_scenario_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer one option for each field of `ScenarioFlags`, in place of the command's parameter `flags`."""
    shared = fields(ScenarioFlags)

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = ScenarioFlags(**{field.name: arguments.pop(field.name) for field in shared})
        command(flags=flags, **arguments)

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "flags"]
    parameters += [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for field in shared
    ]
    with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
