"""Where the released names of `epcv.project` are now."""

MOVED = {
    "epcv.project.jsonc": {
        "extend": "epcv.formats.markup.jsonc:extend",
        "parse": "epcv.formats.markup.jsonc:loads",
    },
}
