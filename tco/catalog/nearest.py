"""The names to offer for one that is not known."""

from collections.abc import Iterable
from difflib import SequenceMatcher


def nearest(wanted: str, known: Iterable[str]) -> str:
    """Three of them, as they read in a sentence. Those that hold the whole of `wanted` come first."""
    plain = wanted.casefold()[:200]

    def likeness(name: str) -> tuple[bool, float]:
        return plain in name.casefold(), SequenceMatcher(None, plain, name.casefold()).ratio()

    return ", ".join(sorted(sorted(known), key=likeness, reverse=True)[:3])
