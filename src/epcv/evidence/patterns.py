"""The released import path of the matcher in `epcv.paths`."""

from epcv.paths import matches, matching

__all__ = ["matches", "matching"]
