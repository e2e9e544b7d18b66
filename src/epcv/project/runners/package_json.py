"""The scripts of package.json, and the programs that run several of them."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase

from epcv.project.runners.base import Runner, Task, group
from epcv.project.shell import operands, option
from epcv.project.survey import Folder, string, table

FILE = "package.json"
LOCKS = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb"),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
_SEVERAL = ("run-s", "run-p", "npm-run-all", "npm-run-all2")
_IN_EVERY_PACKAGE = ("turbo", "lerna")
_RECURSIVE = {"-r", "--recursive", "--workspaces", "-ws", "workspaces"}
_NOT_A_NAME = {"run", "run-script", "workspaces", "foreach"}
_OWN_COMMANDS = {"install", "i", "ci", "add", "publish", "pack", "audit", "version", "config", "store", "cache"}


def package_manager(start: Folder) -> str:
    """Return the manager that package.json names, or else the one whose lock file is there, here or above."""
    for folder in start.upwards():
        declared = string(folder.data(FILE), "packageManager").partition("@")[0]
        if declared in LOCKS:
            return declared
        for manager, locks in LOCKS.items():
            if folder.has(*locks):
                return manager
    return "npm"


def _scripts(folder: Folder) -> dict[str, str]:
    return {name: body for name, body in table(folder.data(FILE), "scripts").items() if isinstance(body, str)}


def _tasks(folder: Folder) -> dict[str, str]:
    manager = package_manager(folder)
    return {name: f"{manager} run {shlex.quote(name)}" for name in _scripts(folder)}


def _resolve(start: Folder, words: list[str]) -> Task | None:
    program = words.pop(0)
    if program in _SEVERAL:
        return _matching(start, operands(words))
    if program == "concurrently":
        return _concurrently(start, words)
    folder = start.at("/".join(option(words, "--prefix", "-C", "--dir", "--cwd")) or ".")
    filters = option(words, "--filter", "-F", "--workspace", "workspace")
    if program == "npm":
        filters += option(words, "-w")
    names = [word for word in operands(words) if word not in _NOT_A_NAME]
    is_own_command = "run" not in words and bool(names) and names[0] in _OWN_COMMANDS
    if not folder or not names or is_own_command or (program, words[0]) == ("bun", "test"):
        return None
    name = names[0]
    if program in _IN_EVERY_PACKAGE:
        return _in_packages(folder, names, filters)
    if filters or _RECURSIVE.intersection(words[: words.index(name)]) or "--workspaces" in words:
        return _in_packages(folder, [name], filters)
    if name.startswith("/"):
        return _matching(folder, [name])
    arguments = [word for word in words[words.index(name) + 1 :] if word != "--"]
    if name == "t" and "run" not in words:
        name = "test"
    return _script(folder, name, arguments)


def _script(folder: Folder, name: str, arguments: list[str]) -> Task | None:
    scripts = _scripts(folder)
    if name not in scripts:
        return None
    run = _tasks(folder)
    lines = [run.get(f"pre{name}"), f"{scripts[name]} {shlex.join(arguments)}", run.get(f"post{name}")]
    return Task(name, folder.name_of(FILE), [(folder, line) for line in lines if line], brings_tools=True)


def _matching(folder: Folder, patterns: list[str]) -> Task:
    """Return the scripts that match globs, or pnpm's `/regular expression/`."""
    run = _tasks(folder)
    return group(folder, FILE, [run[name] for pattern in patterns for name in run if _matches(name, pattern)])


def _matches(name: str, pattern: str) -> bool:
    if pattern.startswith("/"):
        # Only the usual forms are read, because a pattern from a file could take any time to match.
        return fnmatchcase(name, re.sub(r"\.[*+]", "*", pattern.strip("/^$")) + "*")
    pattern = pattern.partition(" ")[0]
    return fnmatchcase(name, pattern) and ("**" in pattern or name.count(":") == pattern.count(":"))


def _concurrently(folder: Folder, words: list[str]) -> Task:
    option(words, "-n", "--names", "-c", "--prefix-colors", "-m", "--max-processes")
    return group(folder, FILE, [re.sub(r"^(npm|pnpm|yarn|bun):", "run-s ", word) for word in operands(words)])


def _in_packages(root: Folder, names: list[str], filters: list[str]) -> Task | None:
    """Return what the scripts of these names run in a workspace's packages."""
    scripts = []
    for file in sorted(file for file in root.files if file.endswith(f"/{FILE}")):
        place = posixpath.dirname(file)
        package = root.at(place)
        if not package or re.search(r"(^|/)(node_modules|_*fixtures_*|templates?)(/|$)", place):
            continue
        known_as = (place, f"./{place}", string(package.data(FILE), "name"))
        if not filters or any(fnmatchcase(name, pattern) for name in known_as for pattern in filters):
            scripts += [(package, command) for name, command in _tasks(package).items() if name in names]
    if not scripts:
        return None
    return Task(names[0], root.name_of(FILE), scripts, brings_tools=True)


PACKAGE_JSON = Runner((*LOCKS, *_SEVERAL, *_IN_EVERY_PACKAGE, "concurrently"), _tasks, _resolve)
