"""Short names for curves: the folder's or the file's, and then only what tells two curves apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tco.curves.grouping import Group
from tco.curves.model import Curve
from tco.curves.places import is_telling

_LONGEST_PART = 60
_FOLDERS_TRIED = 4


@dataclass(frozen=True)
class Naming:
    """The name that a curve would like, and further words for it in the order in which they are tried."""

    wanted: str
    details: dict[str, str]


def naming_of_group(group: Group, curve: Curve, is_alone: bool, nameless_folder: str | None) -> Naming:
    """`is_alone` when no other set of files shares its folder. `nameless_folder` is not the user's own."""
    first = group.runs[0]
    folders = [name for name in reversed(first.place.folder[1:]) if name != nameless_folder]
    is_users_folder = bool(folders) and folders[0] == first.place.folder[-1]
    folder = folders[0] if is_users_folder and is_telling(folders[0]) else None
    words = "-".join(word for word in first.place.shown if all(word in each.place.shown for each in group.runs))
    has_letters = any(character.isalpha() for character in words)
    is_worded = is_telling(words) and has_letters
    is_sweep_folder = is_alone and (len({each.path for each in group.runs + group.twins}) > 1 or not is_worded)
    by_path = (folder if is_sweep_folder else None) or words or folder
    if not (folder or has_letters) and curve.model:  # A bare number would be read as a count or a price.
        by_path = None
    fallback = _short(curve.model) or (folders[0] if is_users_folder else first.path.stem)
    wanted = first.stated.about.name or group.fact("name") or by_path or fallback
    settings = {setting.partition("=")[0]: setting for setting in group.fact("variant") or ()}
    return Naming(wanted, {"words": words} | _details(curve, folders) | settings | {"set-up": " ".join(group.set_up)})


def naming_of_table(curve: Curve, folder: Path) -> Naming:
    return Naming(curve.name, {"words": curve.files[0].stem} | _details(curve, list(reversed(folder.parts[1:]))))


def unique_names(namings: Sequence[Naming]) -> list[str]:
    names = [naming.wanted for naming in namings]
    for kind in dict.fromkeys(kind for naming in namings for kind in naming.details):
        alike: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            alike[name].append(index)
        for indexes in alike.values():
            details = [namings[index].details.get(kind, "") for index in indexes]
            if len(set(details)) > 1:
                for index, detail in zip(indexes, details, strict=True):
                    names[index] = "-".join(
                        filter(None, [names[index], _slug(detail) if detail != names[index] else ""])
                    )
    return _numbered(names)


def _details(curve: Curve, folders: list[str]) -> dict[str, str]:
    above = {f"folder {depth}": name for depth, name in enumerate(folders[:_FOLDERS_TRIED])}
    return (
        {f"folder {depth}": "" for depth in range(_FOLDERS_TRIED)}
        | above
        | {
            "model": _short(curve.model),
            "hardware": curve.hardware or "",
            "server": curve.server or "",
            "precision": curve.precision or "",
            "devices": f"x{curve.devices}" if curve.devices else "",
            "max_batch": f"batch{curve.max_batch}" if curve.max_batch else "",
        }
    )


def _short(model: str | None) -> str:
    return _slug(re.split(r"[/\\]", model or "")[-1].removesuffix(".gguf"))


def _slug(text: str) -> str:
    """Without `=`, which `--price NAME=HOURLY` needs, or spaces."""
    return re.sub(r"[^\w.+]+", "-", text[:_LONGEST_PART]).strip("-")


def _numbered(names: list[str]) -> list[str]:
    taken, seen = set(names), Counter[str]()
    unique = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}-{seen[name]}" in taken:
            seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
        taken.add(unique[-1])
    return unique
