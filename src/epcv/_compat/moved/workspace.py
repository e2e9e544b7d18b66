"""Where the released names of `epcv.workspace` are now."""

MOVED = {
    "epcv.workspace.environment": {
        "*": "epcv.workspace.process.environment",
    },
    "epcv.workspace.family": {
        "*": "epcv.workspace.process.tree",
        "Family": "epcv.workspace.process.tree:ProcessTree",
    },
    "epcv.workspace.git": {
        "*": "epcv.workspace.git.commands",
    },
    "epcv.workspace.git_files": {
        "GitFiles.folder": "epcv._compat.adapters.git_files:folder",
    },
    "epcv.workspace.hooks": {
        "*": "epcv.workspace.git.hooks",
    },
    "epcv.workspace.objects": {
        "*": "epcv.workspace.git.objects",
    },
    "epcv.workspace.output": {
        "*": "epcv.workspace.process.output",
    },
    "epcv.workspace.process": {
        "*": "epcv.workspace.process.runner",
    },
    "epcv.workspace.sandbox": {
        "*": "epcv.workspace.process.sandbox",
    },
    "epcv.workspace.stale_locks": {
        "*": "epcv.workspace.git.stale_locks",
    },
    "epcv.workspace.workspace": {
        "Belongings": "epcv.workspace.workspace:ExcludedPaths",
        "Workspace.belongings": "excluded",
    },
    "epcv.workspace.worktrees": {
        "*": "epcv.workspace.git.worktrees",
    },
}
