"""Where the released names of `epcv.server` are now."""

MOVED = {
    "epcv.server.janitor": {
        "*": "epcv.server.monitor",
        "Janitor": "epcv.server.monitor:Monitor",
    },
    "epcv.server.patience": {
        "*": "epcv.server.busy_retry",
    },
    "epcv.server.runs": {
        "Note": "epcv.server.runs:Registration",
    },
}
