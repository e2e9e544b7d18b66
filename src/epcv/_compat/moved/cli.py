"""Where the released names of `epcv.cli` are now."""

MOVED = {
    "epcv.cli.handing": {
        "*": "epcv.cli.submit",
    },
}
