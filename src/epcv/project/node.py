"""Checks for a Node project: its own scripts, through its own package manager."""

import re
from collections.abc import Mapping

from epcv.project.survey import UNFIT_FOR_A_CHECK, Folder, Found, Purpose, table

_SCRIPTS: dict[Purpose, tuple[str, ...]] = {
    "test": ("test", "test:ci", "test:run", "test:unit"),
    "lint": ("lint", "lint:check", "lint:ci"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "types", "tsc"),
}
_LOCKS = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb"),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
_PLACEHOLDER = re.compile(r"""\s*((echo\s+("[^"]*"|'[^']*'|[^;&|]*)|exit \d+|true|:)\s*(&&|;)?\s*)*""")
_SHORT_WATCH = re.compile(r"\b(tsc|mocha|vitest|ava)\b[^&|;]* -w\b")
# These watch unless they believe that they are in CI.
_WATCHES_BY_DEFAULT = re.compile(r"\b(vitest(?! (--)?run\b)|(react-scripts|craco) test)\b")
_NEVER_ENDS = re.compile(r"\b(ng test|karma start)\b(?!.*(--watch[= ]false|--no-watch|--single-run))")


def detect(folder: Folder) -> Found | None:
    """Return the checks and setup of a Node project, or None if the folder is not one."""
    if not folder.has("package.json"):
        return None
    package = table(folder.data("package.json"))
    manager = _package_manager(package, folder)
    scripts = {name: body for name, body in table(package, "scripts").items() if isinstance(body, str)}
    found = Found()
    for purpose, names in _SCRIPTS.items():
        if command := _check_command(names, scripts, manager):
            found.checks[purpose] = command
    if any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")):
        found.setup.append(_install_command(manager, folder))
    return found


def _package_manager(package: Mapping[str, object], folder: Folder) -> str:
    """Return the manager that package.json names, or else the one whose lock file is there."""
    declared = str(package.get("packageManager", "")).partition("@")[0]
    if declared in _LOCKS:
        return declared
    for manager, locks in _LOCKS.items():
        if folder.has(*locks):
            return manager
    return "npm"


def _check_command(names: tuple[str, ...], scripts: Mapping[str, str], manager: str) -> str | None:
    """Return the command that runs the first of these scripts that can serve as a check."""
    for name in names:
        if name not in scripts:
            continue
        script = _in_full(name, scripts)
        if not _is_fit(script):
            continue
        if _WATCHES_BY_DEFAULT.search(script):
            return f"CI=true {manager} run {name}"
        return f"{manager} run {name}"
    return None


def _in_full(name: str, scripts: Mapping[str, str]) -> str:
    """Return a script's text, followed by that of the scripts that it calls."""
    others = {other: body for other, body in scripts.items() if other != name}
    called = re.findall(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)", scripts[name])
    return " && ".join([scripts[name], *(_in_full(other, others) for other in called if other in others)])


def _is_fit(script: str) -> bool:
    """Return whether a script does something, ends by itself and changes no file."""
    endless = any(pattern.search(script) for pattern in (UNFIT_FOR_A_CHECK, _SHORT_WATCH, _NEVER_ENDS))
    return not endless and not _PLACEHOLDER.fullmatch(script)


def _install_command(manager: str, folder: Folder) -> str:
    """Return the command that installs the dependencies, and leaves an existing lock file as it is."""
    locked = folder.has(*_LOCKS[manager])
    if manager == "npm":
        return "npm ci" if locked else "npm install --no-package-lock"
    if not locked:
        return f"{manager} install"
    if manager == "yarn" and folder.has(".yarnrc.yml"):
        return "yarn install --immutable"
    return f"{manager} install --frozen-lockfile"
