"""Checks for Go and Rust, and the targets of make and just."""

from epcv.project.runners.just import JUST
from epcv.project.runners.make import MAKE
from epcv.project.steps import usual_tasks
from epcv.project.survey import Folder, Found, table


def go(folder: Folder) -> Found | None:
    """Return the checks of a Go module, or None if the folder is not one."""
    if not folder.has("go.mod"):
        return None
    return Found({"test": "go test ./...", "lint": "go vet ./..."})


def rust(folder: Folder) -> Found | None:
    """Return the checks of a Cargo package or workspace, or None if the folder is neither."""
    if not folder.has("Cargo.toml"):
        return None
    manifest = table(folder.data("Cargo.toml"))
    scope = " --workspace" if "workspace" in manifest else ""
    found = Found({"test": f"cargo test{scope}"})
    lints = table(manifest, "lints") | table(manifest, "workspace", "lints")
    if "clippy" in lints or folder.has("clippy.toml", ".clippy.toml"):
        found.checks["lint"] = f"cargo clippy{scope} --all-targets"
    return found


def make(folder: Folder) -> Found:
    """Return the Makefile's targets that can serve as checks."""
    return Found(usual_tasks(folder, MAKE))


def just(folder: Folder) -> Found:
    """Return the justfile's recipes that can serve as checks."""
    return Found(usual_tasks(folder, JUST))
