"""Takes a change request to verified git commits."""

from epcv import _compat

_compat.install()
