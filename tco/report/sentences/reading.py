"""What was derived, joined or left out while results and tables were read."""

from pathlib import Path

from tco.curves.sidecar import SIDECAR_NAME
from tco.report.sentences import Place, warning
from tco.text import first_few

_LISTED = 20
_IN_THE_APP = "under Columns, on Measurements"
_SKIPPED = {
    "unrelated": "not a benchmark result",
    "hidden": "hidden",
    "unreadable": "cannot be opened",
    "link_outside": "a link that leads outside the folder",
    "link_read": "a link to a folder that was already read",
    "readme": "a README, which is read only when it is named",
    "script": "a script",
    "own_report": "a report that tco wrote",
    "warm_up": "a warm-up, by its name",
    "observations": "an observation table, which is read only when it is named",
    "unmapped": "a table that is read only once its columns are mapped: {}",
    "other": "{}",
}
_LOAD_SOURCES = {
    "flags": "it was taken from the flags of the command above them",
    "text": "it was taken from the text above them or from their names, which their figures bear out",
    "burst": "they are taken as sent all at once: most of each run's requests were in flight together",
    "in_flight": "each is taken as a closed loop of as many clients as were in flight",
}


@warning
def files_skipped(reason: str, problem: str, paths: tuple[Path, ...]) -> str:
    return f"Skipped ({_SKIPPED[reason].format(problem.removeprefix('is ').rstrip('.'))}){_paths(paths)}."


@warning
def tables_skipped(path: Path, tables: tuple[str, ...]) -> str:
    return (
        f"{path}: skipped {first_few(tables, 5, repr)}, whose headers only suggest results. To read one, name a "
        "column of it, as in --column requests_per_s=HEADER."
    )


@warning
def duplicate_runs(paths: tuple[Path, ...]) -> str:
    return f"Runs that were read twice count once. The repeats are{_paths(paths)}."


@warning
def run_left_out(error: str, more: int = 0) -> str:
    others = f" So were {more} more." if more else ""
    return f"{error.rstrip('.')}. That run was left out, so its curve may lack a load.{others}"


@warning
def files_joined(first: Path, second: Path) -> str:
    return (
        f"{first}, {second.name} and others like them differ only in their load, so they were read as one sweep. If "
        f"they were measured on different hardware or servers, give each its name in {SIDECAR_NAME}, or put them in "
        "separate folders."
    )


@warning
def set_ups_split(keys: tuple[str, ...], place: Place) -> str:
    mend = f"take it as repeat {_IN_THE_APP}" if place == "app" else "add --column repeat=HEADER"
    return (
        f"Runs at the same load differ in {first_few(keys, 5)}, so each set-up is a curve of its own. If a table's "
        f"column only counts repeats, {mend}."
    )


@warning
def set_ups_joined(keys: tuple[str, ...], names: tuple[str, ...]) -> str:
    return (
        f"Runs at the same load differ in {first_few(keys, 5)}, but are as close as repeats, so they are read as one "
        f'curve. If they are different set-ups, pick one with curve = "NAME", from {first_few(names, 12)}.'
    )


@warning
def repeats_disagree(fast: str, slow: str, ratio: float) -> str:
    return (
        f"{fast} and {slow} have the same load and lengths, yet one is {ratio:.1f} times as fast. The curve mixes "
        "them, so its capacity is doubtful. If they were measured on different hardware or settings, put them in "
        f"separate folders, or give each its name in the table or in {SIDECAR_NAME}."
    )


@warning
def load_inferred(source: str) -> str:
    return (
        f"The results do not state their load, so {_LOAD_SOURCES[source]}. If that is wrong, state concurrency or "
        f"request_rate in {SIDECAR_NAME}."
    )


@warning
def sidecar_entry_unused(path: Path, match: str) -> str:
    return f'{path}: match = "{match}" fits no result file, so what it states was not used. Check its spelling.'


@warning
def columns_mapped(flags: str, place: Place) -> str:
    mend = f"look {_IN_THE_APP}." if place == "app" else f"add: {flags}"
    return (
        "Some headers are not tco's own. They were taken as their words suggest, which the figures bear out. To "
        f"confirm or correct that, {mend}"
    )


@warning
def unknown_columns(columns: tuple[tuple[str, str | None], ...], place: Place) -> str:
    listed = first_few([f"{header} (did you mean {name}?)" if name else header for header, name in columns], 12)
    how = f"say what it holds {_IN_THE_APP}" if place == "app" else "add --column NAME=HEADER"
    mend = f" To use one, {how}." if any(name for _, name in columns) else ""
    return f"These columns are kept but not used: {listed}.{mend}"


@warning
def concurrency_derived() -> str:
    return (
        "With no load column, each row is taken as a closed loop whose concurrency is throughput times latency "
        "(Little's law). If requests came at a set rate, add request_rate."
    )


@warning
def no_replies(place: Place) -> str:
    mend = f"state the reply's length {_IN_THE_APP}" if place == "app" else "add --column output_tokens=NUMBER"
    return (
        "The table has input_tokens and no output_tokens, so it is read as work without replies, such as embeddings. "
        f"If the model generated text, {mend}."
    )


@warning
def warm_up_left_out(origin: str, rows: tuple[int, ...]) -> str:
    return f"{origin}: left out the warm-up (row {first_few(rows, 5)})."


@warning
def date_left_out(origin: str, column: str) -> str:
    return f"{origin}: {column} could have its day or its month first, so it was left out. Write it as 2026-01-31."


@warning
def currency_not_converted(origin: str, currency: str) -> str:
    return (
        f"{origin}: hourly_cost is in {currency}, and nothing is converted. Give every price in {currency} and set "
        f'currency = "{currency}" in a scenario, or convert it.'
    )


@warning
def power_left_out(error: str) -> str:
    return f"Power was left out. {error}."


@warning
def power_scope_ignored(path: Path, scope: str, stated: str) -> str:
    return f'{path} can only hold {scope} power, so scope = "{stated}" was not used. Remove that key.'


@warning
def power_devices_differ(logged: int, path: Path | None = None, devices: int | None = None) -> str:
    if path is None:
        return (
            f"Power is the sum of the {logged} GPUs in the telemetry. If the replica used fewer, energy is too high: "
            "state power.loaded_w."
        )
    if devices is None:
        return f"{path} logs {logged} devices, which were added up. State devices if the replica used fewer."
    if devices < logged:
        return (
            f"{path} logs {logged} devices and the replica uses {devices}: the {devices} that drew most were counted."
        )
    return f"{path} logs {logged} of the replica's {devices} devices, so energy is too low unless that is their total."


@warning
def power_not_matched(path: Path, mean_w: float, cause: str, logged_s: float = 0, ran_s: float = 0) -> str:
    if cause == "one_run":
        return f"{path} covers one run, whose {mean_w:,.0f} W stands for every load. Give each run its own log."
    reason = "The log has no dates" if cause == "log_undated" else "The results do not say when they ran"
    lengths = f" It lasts {logged_s:,.0f} s, and the runs {ran_s:,.0f} s." if logged_s and ran_s else ""
    return (
        f"{reason}, so the mean of all of {path}, {mean_w:,.1f} W, stands for every load.{lengths} Any idle time in it "
        "makes energy too low. Cut it to the runs, or give both their dates and times."
    )


@warning
def power_clock_assumed(path: Path, offset_h: float) -> str:
    return (
        f"Only one of {path} and the results gives a time zone. The log's times were taken as {offset_h:+g} h from "
        "the results'; if that is wrong, so is the energy. Log in UTC."
    )


@warning
def power_partly_matched(path: Path, matched: int, points: int) -> str:
    return (
        f"{path} covers {matched} of the {points} points. The others' power is taken from the nearest loads. Log the "
        "whole sweep, at least once a second."
    )


def _paths(paths: tuple[Path, ...]) -> str:
    """With their common folder named once."""
    folder = next((each for each in paths[0].parents if all(path.is_relative_to(each) for path in paths)), Path())
    names = first_few([Path(*path.parts[len(folder.parts) :]) for path in paths], _LISTED)
    return f" in {folder}: {names}" if folder.parts else f": {names}"
