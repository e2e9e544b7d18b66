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
    return Found({"test": "go test ./...", "lint": "go vet ./..."}) if folder.has("go.mod") else None


def rust(folder: Folder) -> Found | None:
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
    text = next((folder.text(name) for name in ("GNUmakefile", "makefile", "Makefile") if folder.has(name)), "")
    rules = re.findall(rf"(?m)^(\w[\w .-]*)::?(?![:=]){_RECIPE}", text)
    return _targets("make", [(name, recipe) for names, recipe in rules for name in names.split()])


def just(folder: Folder) -> Found:
    text = next((folder.text(name) for name in ("justfile", "Justfile", ".justfile") if folder.has(name)), "")
    # Only recipes whose parameters can all be left out.
    optional = r"""(?: +(?:\*\$?[\w-]+|[+*]?\$?[\w-]+ *= *(?:"[^"\n]*"|'[^'\n]*'|\w+)))*"""
    return _targets("just", re.findall(rf"(?m)^@?([\w-]+){optional} *:(?!=){_RECIPE}", text))


def _targets(program: str, recipes: list[tuple[str, str]]) -> Found:
    fit = {name for name, _ in recipes} - {name for name, recipe in recipes if UNFIT_FOR_A_CHECK.search(recipe)}
    chosen = {purpose: next((name for name in names if name in fit), None) for purpose, names in _TARGETS.items()}
    return Found({purpose: f"{program} {name}" for purpose, name in chosen.items() if name})
