"""Where the released names of `epcv.project` are now."""

MOVED = {
    "epcv.project.jsonc": {
        "extend": "epcv.formats.markup.jsonc:extend",
        "parse": "epcv.formats.markup.jsonc:loads",
    },
    "epcv.project.proposal": {"LANGUAGES": "epcv.project.detection:LANGUAGES"},
    "epcv.project.survey": {"UNFIT_FOR_A_CHECK": "epcv.project.tools:UNFIT_FOR_A_CHECK"},
}
