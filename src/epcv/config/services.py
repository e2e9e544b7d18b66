"""The `[tracker]` and `[forge]` tables."""

from epcv.config.base import Settings


class TrackerSettings(Settings):
    pass


class ForgeSettings(Settings):
    pass
