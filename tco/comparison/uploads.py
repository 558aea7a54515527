"""What a folder of uploaded files holds: a scenario, or else measurements that make candidates."""

from dataclasses import replace
from pathlib import Path

from tco.comparison.sources import Sources
from tco.comparison.study import naming, resolve, scenario_of_curves
from tco.curves.companion_files import describe_companion
from tco.curves.folders import files_under, is_inside
from tco.curves.mapping import MappingError, Proposal, UnstatedError
from tco.curves.shelf import UnknownFileError
from tco.curves.sidecar import SIDECAR_NAME
from tco.curves.table import blank_proposal, proposal_for
from tco.errors import InputError
from tco.scenario.changes import with_changes
from tco.scenario.measurements import Columns
from tco.scenario.model import Scenario
from tco.scenario.toml_file import load_scenario, read_toml, with_paths
from tco.traffic.readers.reading import is_traffic_log


def scenario_in(folder: Path, sources: Sources) -> Scenario | None:
    """A browser sends files without their folders, so one that is not where the scenario says is found by its name."""
    files = _files(folder)
    found = [path for path in files if _is_scenario(path, is_alone=len(files) == 1)]
    if not found:
        return None
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} are both scenarios. Upload one, with the files that it names.")

    asked_for: dict[Path, Path] = {}

    def relinked(path: Path) -> Path:
        namesakes = [each for each in files if each.name == path.name]
        if len(namesakes) != 1 or ("\0" not in str(path) and is_inside(path, folder) and path.exists()):
            return path
        if asked_for.setdefault(namesakes[0], path) != path:
            raise InputError(f"{found[0]}: names several files called {path.name}. Zip it with their folders.")
        return namesakes[0]

    scenario = with_paths(load_scenario(found[0]), relinked)
    with naming(found[0]):
        resolve(scenario, sources)
    return scenario


def measurements_in(folder: Path, sources: Sources, columns: Columns | None = None) -> Scenario:
    """One candidate for each curve. A lone file is named, so that its own fault is told and not its folder's."""
    files = _files(folder)
    if len(files) == 1 and is_traffic_log(files[0]):
        raise InputError(f"{files[0]}: is a traffic log, not a benchmark's result. Upload it as the traffic.")
    paths = files if len(files) == 1 else [folder]
    try:
        found = scenario_of_curves(paths, sources.curves(paths, columns))
        return with_changes(found, {f"candidate.{each.name}.columns": columns for each in found.candidates})
    except InputError:
        if files and all(map(describe_companion, files)):
            raise InputError(
                f"{files[0]}: holds quality scores or power, not a benchmark's result. Upload it for one candidate, "
                "under Name and score or, for owned hardware, Price and ownership."
            ) from None
        raise


def proposal_to_mend(error: InputError) -> Proposal:
    """What the user must state before the upload can be read. An error that no answer mends is raised again."""
    if isinstance(error, MappingError):
        return error.proposal
    if isinstance(error, UnstatedError):
        columns = proposal_for(error.table, {}) if error.table else None
        return replace(columns or Proposal(str(error.where), (), {}, (), (), ()), doubts=(f"it {error.problem}.",))
    if isinstance(error, UnknownFileError) and (blank := blank_proposal(Path(str(error.where)))):
        return blank
    raise error


def _files(folder: Path) -> list[Path]:
    return [path for path in files_under(folder, folder) if isinstance(path, Path)]


def _is_scenario(path: Path, is_alone: bool) -> bool:
    if path.suffix.lower() != ".toml" or path.name == SIDECAR_NAME:
        return False
    return is_alone or not {"candidate", "candidates", "traffic", "slo"}.isdisjoint(read_toml(path))
