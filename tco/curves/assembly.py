"""Groups of runs, and tables, made into named curves."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tco.curves.found import Found
from tco.curves.grouping import Group
from tco.curves.model import IDENTITY, Curve, Point
from tco.curves.naming import Naming, naming_of_group, naming_of_table, unique_names
from tco.curves.repeats import split_by
from tco.curves.sidecar import About, Stated, described, with_power

_FIRST_KNOWN = (*IDENTITY, "quality", "idle_w", "source", "caveats")


def curves_of(
    groups: Sequence[Group], tables: Sequence[tuple[Curve, Stated]], order: Sequence[Path], confine_to: Path | None
) -> tuple[Curve, ...]:
    """In the `order` of their first files."""
    places = Counter(folder for folder, _ in {(group.runs[0].place.folder, _words(group)) for group in groups})
    named: list[tuple[Curve, Naming]] = []
    for group in groups:
        curve = _curve(group)
        is_alone = places[group.runs[0].place.folder] == 1
        named.append((curve, naming_of_group(group, curve, is_alone, confine_to.name if confine_to else None)))
    named += [(curve, naming_of_table(curve, curve.files[0].absolute().parent)) for curve in _table_curves(tables)]
    position = {path: index for index, path in enumerate(order)}
    named.sort(key=lambda pair: position[pair[0].files[0]])
    names = unique_names([naming for _, naming in named])
    return tuple(replace(curve, name=name) for (curve, _), name in zip(named, names, strict=True))


def _words(group: Group) -> tuple[str, ...]:
    return group.runs[0].place.words


def _curve(group: Group) -> Curve:
    everything = group.runs + group.twins
    runs = _in_order(group.runs)
    notices = dict.fromkeys([*(notice for each in runs for notice in each.run.notices), *group.notices])
    if sum(notice.code == "phase_not_measured" for notice in notices) > 1:  # Each phase was timed in its own file.
        notices = {notice: None for notice in notices if notice.code != "phase_not_measured"}
    curve = Curve(
        name="",
        format=Counter(each.format for each in runs).most_common(1)[0][0],
        points=tuple(each.run.point for each in runs),
        **{key: group.fact(key) for key in _FIRST_KNOWN},
        kv_cache_tokens=min(filter(None, (each.run.kv_cache_tokens for each in everything)), default=None),
        measured_on=min(filter(None, (each.run.measured_on for each in everything)), default=None),
        files=tuple(dict.fromkeys(each.path for each in group.runs)),
        notices=tuple(notices),
    )
    abouts = [each.stated.about for each in reversed(everything)]
    stated = {key: getattr(about, key) for about in abouts for key in about.stated(*About.model_fields)}
    if caveats := dict.fromkeys(filter(None, (about.caveats for about in reversed(abouts)))):
        stated["caveats"] = " ".join(caveats)
    return with_power(described(curve, About.model_construct(**stated)), [each.stated.about.power for each in runs])


def _in_order(runs: Sequence[Found]) -> list[Found]:
    """One file's points stay in its order. Those of several go by load, since names put `c16` before `c2`."""
    if len({each.path for each in runs}) == 1:
        return list(runs)
    return sorted(runs, key=lambda each: _load(each.run.point))


def _load(point: Point) -> tuple[bool, float, int]:
    return point.load_pattern == "all_at_once", point.request_rate or 0, point.concurrency or 0


def _table_curves(tables: Sequence[tuple[Curve, Stated]]) -> list[Curve]:
    """Tables in one folder that agree on a curve's name, and on all else about it, hold parts of one curve."""
    parts: dict[object, list[tuple[Curve, About]]] = defaultdict(list)
    for curve, stated in tables:
        curve = described(curve, stated.about)
        name = _name(curve, stated.about) if stated.joins else curve.name
        facts = (getattr(curve, key) for key in (*IDENTITY, "hourly_cost", "quality"))
        parts[name, curve.files[0].parent, *facts].append((curve, stated.about))
    return [_joined(same) for same in parts.values()]


def _name(curve: Curve, about: About) -> str:
    """A stated name takes the place of the file's, and never of one in the table."""
    stem = curve.files[0].stem
    is_the_files = curve.name == stem or (split_by(curve) and curve.name.startswith(f"{stem}-"))
    return about.name + curve.name.removeprefix(stem) if about.name and is_the_files else curve.name


def _joined(parts: list[tuple[Curve, About]]) -> Curve:
    first, about = parts[0]
    points: list[Point] = []
    for curve, _ in parts:
        earlier = set(points)
        points += [point for point in curve.points if point not in earlier]
    whole = replace(
        first,
        name=_name(first, about),
        points=tuple(points),
        files=tuple(path for curve, _ in parts for path in curve.files),
        notices=tuple(dict.fromkeys(notice for curve, _ in parts for notice in curve.notices)),
    )
    return with_power(whole, [about.power] * len(points))
