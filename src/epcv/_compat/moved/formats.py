"""Where the released names of `epcv.formats` are now."""

MOVED = {
    "epcv.formats.checklists": {
        "*": "epcv.formats.checklist.boxes",
    },
    "epcv.formats.craftsman": {
        "*": "epcv.formats.craftsman.format",
    },
    "epcv.formats.craftsman_depends": {
        "*": "epcv.formats.craftsman.depends",
    },
    "epcv.formats.craftsman_folder": {
        "*": "epcv.formats.craftsman.folder",
    },
    "epcv.formats.craftsman_json": {
        "*": "epcv.formats.craftsman.progress_json",
    },
    "epcv.formats.craftsman_rows": {
        "*": "epcv.formats.craftsman.rows",
    },
    "epcv.formats.craftsman_task": {
        "*": "epcv.formats.craftsman.task",
    },
    "epcv.formats.craftsman_tracker": {
        "*": "epcv.formats.craftsman.tracker",
    },
    "epcv.formats.drafting_interview": {
        "*": "epcv.formats.drafting.interview",
    },
    "epcv.formats.drafting_plan": {
        "*": "epcv.formats.drafting.plan",
    },
    "epcv.formats.drafting_ralph": {
        "*": "epcv.formats.drafting.ralph",
    },
    "epcv.formats.drafting_spec": {
        "*": "epcv.formats.drafting.spec",
    },
    "epcv.formats.jira_markup": {
        "*": "epcv.formats.markup.jira",
    },
    "epcv.formats.jsonc": {
        "*": "epcv.formats.markup.jsonc",
    },
    "epcv.formats.markdown": {
        "*": "epcv.formats.markup.markdown",
    },
    "epcv.formats.prd": {
        "*": "epcv.formats.prd.format",
    },
    "epcv.formats.prd_state": {
        "*": "epcv.formats.prd.state",
    },
    "epcv.formats.prd_stories": {
        "*": "epcv.formats.prd.stories",
    },
    "epcv.formats.prose": {
        "*": "epcv.formats.markup.prose",
    },
    "epcv.formats.ralph": {
        "*": "epcv.formats.ralph.format",
    },
    "epcv.formats.ralph_skip": {
        "*": "epcv.formats.ralph.skip",
    },
    "epcv.formats.ralph_status": {
        "*": "epcv.formats.ralph.status",
    },
    "epcv.formats.ralphex": {
        "*": "epcv.formats.ralphex.format",
    },
    "epcv.formats.ralphex_sections": {
        "*": "epcv.formats.ralphex.sections",
    },
    "epcv.formats.speckit": {
        "*": "epcv.formats.checklist.speckit",
    },
    "epcv.formats.speckit_headings": {
        "*": "epcv.formats.checklist.headings",
    },
    "epcv.formats.speckit_lines": {
        "*": "epcv.formats.checklist.lines",
    },
}
