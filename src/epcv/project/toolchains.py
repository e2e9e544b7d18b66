"""Checks for Go and Rust, and the targets of make and just."""

import re

from epcv.project.survey import UNFIT_FOR_A_CHECK, Folder, Found, Purpose, table

_TARGETS: dict[Purpose, tuple[str, ...]] = {
    "test": ("test", "tests", "check"),
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "types", "mypy"),
}
_RECIPE = r"[^\n]*((?:\n[ \t][^\n]*)*)"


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
    text = _first_text(folder, "GNUmakefile", "makefile", "Makefile")
    rules = re.findall(rf"(?m)^(\w[\w .-]*)::?(?![:=]){_RECIPE}", text)
    return _targets("make", [(name, recipe) for names, recipe in rules for name in names.split()])


def just(folder: Folder) -> Found:
    """Return the justfile's recipes that can serve as checks."""
    text = _first_text(folder, "justfile", "Justfile", ".justfile")
    # Only recipes whose parameters can all be left out.
    optional = r"""(?: +(?:\*\$?[\w-]+|[+*]?\$?[\w-]+ *= *(?:"[^"\n]*"|'[^'\n]*'|\w+)))*"""
    return _targets("just", re.findall(rf"(?m)^@?([\w-]+){optional} *:(?!=){_RECIPE}", text))


def _first_text(folder: Folder, *names: str) -> str:
    """Return the text of the first of these files that the folder has."""
    for name in names:
        if folder.has(name):
            return folder.text(name)
    return ""


def _targets(program: str, recipes: list[tuple[str, str]]) -> Found:
    """Choose a target for each purpose, from each target's name and recipe."""
    unfit = {name for name, recipe in recipes if UNFIT_FOR_A_CHECK.search(recipe)}
    fit = {name for name, _ in recipes} - unfit
    found = Found()
    for purpose, names in _TARGETS.items():
        if candidates := [name for name in names if name in fit]:
            found.checks[purpose] = f"{program} {candidates[0]}"
    return found
