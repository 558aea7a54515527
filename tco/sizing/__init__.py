"""Sizing: the smallest fleet that passes, how it is used, and how sure that is. No price enters here."""

from tco.sizing.sizer import size

__all__ = ["size"]
