"""Where the released names of `epcv.team` are now."""

MOVED = {
    "epcv.team.wishes": {
        "*": "epcv.team.deploy_options",
        "Wishes": "epcv.team.deploy_options:DeployOptions",
    },
}
