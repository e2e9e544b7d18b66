"""Where the released names of `epcv.evidence` are now."""

MOVED = {
    "epcv.evidence.bench": {
        "*": "epcv.evidence.checks.runner",
        "Bench": "epcv.evidence.checks.runner:CheckRunner",
        "CheckMemory": "epcv.evidence.checks.cache:CheckCache",
    },
    "epcv.evidence.boundaries": {
        "*": "epcv.evidence.rules.boundaries",
    },
    "epcv.evidence.checks": {
        "*": "epcv.evidence.rules.checks",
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
    },
    "epcv.evidence.deleted_tests": {
        "*": "epcv.evidence.rules.deleted_tests",
    },
    "epcv.evidence.disk": {
        "*": "epcv.evidence.checks.disk",
    },
    "epcv.evidence.done": {
        "*": "epcv.evidence.rules.done",
    },
    "epcv.evidence.droppings": {
        "*": "epcv.evidence.rules.generated_files",
    },
    "epcv.evidence.earlier_tests": {
        "*": "epcv.evidence.rules.earlier_tests",
    },
    "epcv.evidence.excuses": {
        "*": "epcv.evidence.originals.declared",
    },
    "epcv.evidence.flaky": {
        "*": "epcv.evidence.checks.flaky",
    },
    "epcv.evidence.hidden_files": {
        "*": "epcv.evidence.rules.hidden_files",
    },
    "epcv.evidence.hook_files": {
        "*": "epcv.evidence.originals.hook_files",
    },
    "epcv.evidence.kinds": {
        "*": "epcv.evidence.classify",
    },
    "epcv.evidence.large_files": {
        "*": "epcv.evidence.rules.large_files",
    },
    "epcv.evidence.leftovers": {
        "*": "epcv.evidence.ignored_files",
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
    },
    "epcv.evidence.patterns": {
        "*": "epcv.paths",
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
    },
    "epcv.evidence.uses": {
        "*": "epcv.evidence.references",
    },
    "epcv.evidence.wiring": {
        "*": "epcv.evidence.originals.scripts",
    },
    "epcv.evidence.yardsticks": {
        "*": "epcv.evidence.originals.tests",
    },
}
