"""Where the released names of `epcv.formats` are now."""

MOVED = {
    "epcv.formats.checklists": {
        "*": "epcv.formats.checklist.boxes",
        "name_of": "epcv.formats.checklist.boxes:heading_name",
    },
    "epcv.formats.craftsman": {
        "*": "epcv.formats.craftsman.format",
    },
    "epcv.formats.craftsman_depends": {
        "*": "epcv.formats.craftsman.depends",
        "written": "epcv.formats.craftsman.depends:depends_text",
    },
    "epcv.formats.craftsman_folder": {
        "*": "epcv.formats.craftsman.folder",
        "survey": "epcv.formats.craftsman.folder:read_folder",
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
        "NOTE_PREFIX": "epcv.formats.craftsman.rows:NOTE_PREFIX",
        "mark_rows": "epcv.formats.craftsman.rows:mark_rows",
        "own_note": "epcv.formats.craftsman.rows:note_text",
        "read_as_marked": "epcv.formats.craftsman.rows:read_as_marked",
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
    "epcv.formats.fields": {
        "SCRIPT": "epcv.formats.commands:SCRIPT",
        "commands_in": "epcv.formats.commands:commands_in",
        "is_path": "epcv.formats.path_lists:is_path",
        "leading_names": "epcv.formats.path_lists:leading_names",
        "leading_paths": "epcv.formats.path_lists:leading_paths",
        "paths_in": "epcv.formats.path_lists:paths_in",
        "shell_lines": "epcv.formats.commands:shell_lines",
    },
    "epcv.formats.jira_markup": {
        "*": "epcv.formats.markup.jira",
    },
    "epcv.formats.jsonc": {
        "*": "epcv.formats.markup.jsonc",
    },
    "epcv.formats.markdown": {
        "*": "epcv.formats.markup.markdown",
        "Cell": "epcv.formats.markup.table:Cell",
        "TIGHT_BAR": "epcv.formats.markup.table:TIGHT_BAR",
        "Table": "epcv.formats.markup.table:Table",
        "cells": "epcv.formats.markup.table:cells",
        "replace_cell": "epcv.formats.markup.table:replace_cell",
        "table_row": "epcv.formats.markup.table:table_row",
        "tables": "epcv.formats.markup.table:tables",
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
        "blank_sheet": "epcv.formats.ralph.status:blank_status_file",
    },
    "epcv.formats.ralphex": {
        "*": "epcv.formats.ralphex.format",
    },
    "epcv.formats.ralphex_sections": {
        "*": "epcv.formats.ralphex.sections",
        "TASK_HEADING": "epcv.formats.checklist.boxes:TASK_HEADING",
    },
    "epcv.formats.source": {
        "companion": "epcv.formats.source:status_file_of",
        "natural": "epcv.formats.source:natural_key",
    },
    "epcv.formats.speckit": {
        "*": "epcv.formats.checklist.format",
    },
    "epcv.formats.speckit_headings": {
        "*": "epcv.formats.checklist.headings",
    },
    "epcv.formats.speckit_lines": {
        "*": "epcv.formats.checklist.items",
        "find_items": "epcv._compat.adapters.checklists:find_items",
    },
}
