"""Where the released names of `epcv.evidence` are now."""

MOVED = {
    "epcv.evidence.patterns": {
        "*": "epcv.paths",
    },
}
