"""Where the released names of `epcv.server` are now."""

MOVED = {
    "epcv.server.patience": {
        "*": "epcv.server.busy_retry",
    },
}
