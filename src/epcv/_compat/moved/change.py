"""Where the released names of `epcv.change` are now."""

MOVED = {
    "epcv.change.sites": {
        "*": "epcv.change.trusted_sites",
    },
}
