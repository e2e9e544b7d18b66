"""Where the released names of `epcv.change` are now."""

MOVED = {
    "epcv.change.sites": {
        "*": "epcv.change.trusted_sites",
    },
    "epcv.change.transitions": {
        "people_have_said": "epcv.change.state:people_have_said",
        "task_named": "epcv.change.state:task_named",
        "uncarry": "epcv.change.transitions:undefer",
    },
}
