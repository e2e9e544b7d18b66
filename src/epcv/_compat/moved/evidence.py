"""Where the released names of `epcv.evidence` are now."""

MOVED = {
    "epcv.evidence.attempt": {
        "Attempt(bench)": "check_runner",
        "Attempt.bench": "check_runner",
        "Attempt.excused": "allowed_test_changes",
        "Attempt.how_to_excuse": "how_to_declare",
        "Attempt.is_case": "is_test",
        "Attempt.kind": "epcv._compat.adapters.evidence:attempt_kind",
    },
    "epcv.evidence.bench": {
        "*": "epcv.evidence.checks.runner",
        "Bench": "epcv._compat.adapters.evidence:Bench",
        "CheckMemory": "epcv.evidence.checks.cache:CheckCache",
    },
    "epcv.evidence.boundaries": {
        "*": "epcv.evidence.rules.boundaries",
    },
    "epcv.evidence.checks": {
        "*": "epcv.evidence.rules.checks",
    },
    "epcv.evidence.checks.cache": {
        "CheckCache.litter": "generated",
    },
    "epcv.evidence.checks.disk": {
        "Disk.adopt": "keep",
        "Disk.freshen": "touch",
        "Disk.set_apart": "ignore_folders",
        "Disk.show": "switch_to",
        "Disk.swept": "created",
        "Disk.tidy": "undo_writes",
        "Disk.use": "mark_dirty",
    },
    "epcv.evidence.checks.runner": {
        "CheckRunner.memory": "cache",
    },
    "epcv.evidence.commands": {
        "*": "epcv.evidence.checks.commands",
    },
    "epcv.evidence.comparison": {
        "*": "epcv.evidence.checks.comparison",
    },
    "epcv.evidence.conflict_markers": {
        "*": "epcv.evidence.rules.conflict_markers",
    },
    "epcv.evidence.counts": {
        "*": "epcv.evidence.rules.counts",
        "compare_counts": "epcv.evidence.lost_tests:compare_counts",
    },
    "epcv.evidence.deleted_tests": {
        "*": "epcv.evidence.rules.deleted_tests",
        "DECLARED": "epcv.evidence.lost_tests:DECLARED",
    },
    "epcv.evidence.disk": {
        "*": "epcv.evidence.checks.disk",
        "new_entry": "epcv._compat.adapters.evidence:new_entry",
    },
    "epcv.evidence.done": {
        "*": "epcv.evidence.rules.done",
    },
    "epcv.evidence.droppings": {
        "*": "epcv.evidence.rules.generated_files",
        "droppings": "epcv.evidence.rules.generated_files:generated_files",
        "remade_by_checks": "epcv.evidence.written_files:leave_out_what_checks_make",
        "stamp_of": "epcv._compat.adapters.evidence:stamp_of",
        "stamps": "epcv.evidence.written_files:take_signatures",
    },
    "epcv.evidence.earlier_tests": {
        "*": "epcv.evidence.rules.earlier_tests",
    },
    "epcv.evidence.excuses": {
        "*": "epcv.evidence.lost_tests",
    },
    "epcv.evidence.flaky": {
        "*": "epcv.evidence.checks.flaky",
        "second_chance": "epcv._compat.adapters.evidence:second_chance",
    },
    "epcv.evidence.hidden_files": {
        "*": "epcv.evidence.rules.hidden_files",
    },
    "epcv.evidence.hook_files": {
        "*": "epcv.evidence.originals.hook_files",
    },
    "epcv.evidence.kinds": {
        "*": "epcv.evidence.classify",
        "is_case_by_name_alone": "epcv.evidence.classify:is_test_by_name_alone",
        "kind_of": "epcv._compat.adapters.evidence:kind_of",
    },
    "epcv.evidence.large_files": {
        "*": "epcv.evidence.rules.large_files",
    },
    "epcv.evidence.leftovers": {
        "*": "epcv.evidence.ignored_files",
        "GENERATED": "epcv.evidence.classify:GENERATED_CODE",
        "INSTALLED": "epcv.evidence.classify:INSTALLED",
        "OUTPUT": "epcv.evidence.classify:TOOL_OUTPUT",
        "small": "epcv.evidence.ignored_files:small_files",
    },
    "epcv.evidence.memory": {
        "*": "epcv.evidence.checks.cache",
        "CheckMemory": "epcv.evidence.checks.cache:CheckCache",
    },
    "epcv.evidence.new_tests": {
        "*": "epcv.evidence.rules.new_tests",
    },
    "epcv.evidence.outcome": {
        "*": "epcv.evidence.checks.outcome",
        "DETAIL_LIMIT": "epcv.evidence.messages:DETAIL_LIMIT",
        "bounded": "epcv.evidence.messages:bounded",
        "listing": "epcv.evidence.messages:listing",
    },
    "epcv.evidence.patterns": {
        "*": "epcv.paths",
    },
    "epcv.evidence.phase_counts": {
        "phase_counts": "epcv._compat.adapters.phase_counts:phase_counts",
    },
    "epcv.evidence.precommit": {
        "*": "epcv.evidence.rules.precommit",
    },
    "epcv.evidence.proof_scripts": {
        "*": "epcv.evidence.originals.proof_scripts",
    },
    "epcv.evidence.proofs": {
        "*": "epcv.evidence.rules.proofs",
    },
    "epcv.evidence.reports": {
        "*": "epcv.evidence.checks.reports",
    },
    "epcv.evidence.rules": {
        "*": "epcv.evidence.examine",
    },
    "epcv.evidence.secrets": {
        "*": "epcv.evidence.rules.secrets",
    },
    "epcv.evidence.selection": {
        "*": "epcv.evidence.checks.selection",
    },
    "epcv.evidence.serve": {
        "*": "epcv.evidence.checks.serve",
    },
    "epcv.evidence.silencers": {
        "*": "epcv.evidence.originals.filters",
        "may_silence": "epcv.evidence.originals.filters:may_filter_tests",
        "unsilenced": "epcv.evidence.originals.filters:without_new_filters",
    },
    "epcv.evidence.uses": {
        "*": "epcv.evidence.references",
    },
    "epcv.evidence.wiring": {
        "*": "epcv.evidence.originals.scripts",
        "Wiring": "epcv.evidence.originals.scripts:UsedScripts",
        "wiring_of": "epcv.evidence.originals.scripts:scripts_used_by",
    },
    "epcv.evidence.written_files": {
        "leave_out_what_checks_make(unwritten)": "signatures",
    },
    "epcv.evidence.yardsticks": {
        "*": "epcv.evidence.originals.tests",
        "Yardstick": "epcv.evidence.originals.restore:Original",
        "changed_yardsticks": "epcv.evidence.originals.tests:changed_test_files",
        "package_as_it_was": "epcv.evidence.originals.restore:package_as_it_was",
        "script_as_it_was": "epcv.evidence.originals.restore:script_as_it_was",
        "with_text": "epcv.evidence.originals.restore:with_text",
    },
}
