"""The device table, and the row that a description of hardware names."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tco.scenario.facts import DeviceSpec, DeviceTable
from tco.scenario.mistakes import validated
from tco.scenario.toml_file import read_toml

_VARIANTS = frozenset(("nvl", "mig", "laptop", "mobile", "ti", "super", "d"))
"""Words that make it another device, with other figures, unless the row has them too."""
_SLICE = re.compile(r"(?<![a-z0-9])\dg[._ -]\d+ ?gb|(?<=-)\d{1,2}[qc](?![\w-])|(?<![\w/])1/\d\b|\b(?:vgpu|slice)\b")
"""A MIG profile such as 3g.40gb, a vGPU profile such as A10-12Q, or a fraction."""
_CORES = re.compile(r"\b\d+[ -]?(?:cores?|vcpus?|threads?)\b")
_COUNT = re.compile(r"(?<![\w.])(\d{1,4})(?:[x\u00d7](?!large) ?| [x\u00d7] )(?=[a-z])|(?<!pcie) [x\u00d7] ?(\d{1,4})$")


def read_device_table(path: Path) -> tuple[DeviceSpec, ...]:
    return validated(DeviceTable, read_toml(path), str(path)).device_table


@cache
def shipped_devices() -> tuple[DeviceSpec, ...]:
    return read_device_table(Path(__file__).with_name("devices.toml"))


def find_device(hardware: str, own: Sequence[DeviceSpec] = ()) -> DeviceSpec | None:
    """The row that shares most words with it. The user's `own` rows go before the shipped ones."""
    words = words_of(hardware)
    for table in (own, shipped_devices()):
        matches = [
            (len(wanted), row)
            for row in table
            for wanted in map(words_of, (row.name, *row.aliases))
            if wanted and words & _variants(row) <= wanted <= words
        ]
        if matches:
            return max(matches, key=lambda match: match[0])[1]
    return None


def _variants(row: DeviceSpec) -> frozenset[str]:
    return _VARIANTS | {"pcie"} if "sxm" in row.name.lower() else _VARIANTS


def words_of(hardware: str) -> frozenset[str]:
    """Without a count such as "8 x" or "6 cores", with "80 GB" as one word, and with "mig" for any part of a card."""
    text = _CORES.sub(" ", _SLICE.sub(r" mig \g<0>", _COUNT.sub(" ", hardware.lower())))
    text = re.sub(r"(?<=\d) ?gi?b?\b(?<!a10g)", "gb", text)
    return frozenset(re.findall(r"[^\W_]+", text))


def count_in(hardware: str) -> int | None:
    """The 8 of "8 x H200"."""
    match = _COUNT.search(hardware.lower())
    return int(match[1] or match[2]) or None if match else None
