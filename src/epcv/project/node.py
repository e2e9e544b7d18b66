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
    if not folder.has("package.json"):
        return None
    package = table(folder.data("package.json"))
    locked = [name for name, locks in _LOCKS.items() if folder.has(*locks)]
    declared = str(package.get("packageManager", "")).partition("@")[0]
    manager = declared if declared in _LOCKS else next(iter(locked), "npm")
    scripts = {name: body for name, body in table(package, "scripts").items() if isinstance(body, str)}
    found = Found()
    for purpose, names in _SCRIPTS.items():
        if name := next((name for name in names if name in scripts and _fit(_in_full(name, scripts))), None):
            in_ci = "CI=true " if _WATCHES_BY_DEFAULT.search(_in_full(name, scripts)) else ""
            found.checks[purpose] = f"{in_ci}{manager} run {name}"
    if any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")):
        found.setup.append(_install(manager, manager in locked, folder))
    return found


def _in_full(name: str, scripts: Mapping[str, str]) -> str:
    """A script's text, followed by that of the scripts it calls."""
    others = {other: body for other, body in scripts.items() if other != name}
    called = re.findall(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)", scripts[name])
    return " && ".join([scripts[name], *(_in_full(other, others) for other in called if other in others)])


def _fit(script: str) -> bool:
    endless = any(pattern.search(script) for pattern in (UNFIT_FOR_A_CHECK, _SHORT_WATCH, _NEVER_ENDS))
    return not endless and not _PLACEHOLDER.fullmatch(script)


def _install(manager: str, locked: bool, folder: Folder) -> str:
    if manager == "npm":
        return "npm ci" if locked else "npm install --no-package-lock"
    frozen = " --immutable" if manager == "yarn" and folder.has(".yarnrc.yml") else " --frozen-lockfile"
    return f"{manager} install{frozen if locked else ''}"
