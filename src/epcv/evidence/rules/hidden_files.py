"""Rule: the commit is complete. No new source is hidden by an ignore rule or inside another repository."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from epcv.config.model import CONFIG_FILE
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.classify import is_code, kind_of
from epcv.evidence.ignored_files import (
    GENERATED,
    INSTALLED,
    OUTPUT,
    children_of,
    new_files,
    outside_the_tree,
    set_aside,
    small,
)
from epcv.evidence.references import imported, quoted
from epcv.evidence.ruling import Ruling
from epcv.paths import matches, matching
from epcv.workspace.git.commands import Git, nul_separated
from epcv.workspace.git.submodules import is_checked_out, new_in_empty
from epcv.workspace.workspace import Workspace

_BUILDERS = ("tsconfig.json", "Makefile", "CMakeLists.txt", "composer.json")
_CACHES = ("__pycache__/", "node_modules/", ".*_cache/")


def hidden_files(attempt: Attempt) -> Ruling:
    workspace, ruling = attempt.check_runner.workspace, Ruling()
    # The disk matches the tree, so whatever else is there is ignored, the user's, or in another repository.
    others = outside_the_tree(workspace)
    if nested := _nested_repositories(workspace, others):
        ruling.fail(
            f"A commit cannot hold a git repository inside this one: {listing(nested)}. Delete its .git, "
            "or add it as a submodule."
        )
    if edits := list(_submodule_edits(workspace)):
        ruling.fail(f"The commit would lack these edits, which are in a submodule: {listing(edits)}. Undo them.")
    _judge_ignored(attempt, others, ruling)
    _judge_untracked(attempt, others, ruling)
    return ruling if ruling.findings else Ruling("No new source is ignored, or in a nested repository.")


def _nested_repositories(workspace: Workspace, others: list[str]) -> list[str]:
    if all(not entry.endswith("/") or workspace.omits(entry) or matches(_CACHES, entry) for entry in others):
        return []
    unignored = workspace.snapshots.listed("--others", "--exclude-standard")
    return [entry for entry in unignored if entry.endswith("/") and not workspace.omits(entry)]


def _submodule_edits(workspace: Workspace) -> Iterator[str]:
    for name in workspace.submodules():
        if not is_checked_out(workspace, name):
            yield from new_in_empty(workspace, name)
            continue
        for row in Git(workspace.root / name).paths("status", "--porcelain", "-z", "--no-renames", "-uall"):
            file = workspace.root / name / row[3:]
            is_work = row[0] != "?" or (is_code(row) and not matches(OUTPUT, row[3:]))
            # An older edit is the user's.
            if is_work and file.exists() and file.lstat().st_ctime > workspace.excluded.since:
                yield f"{name}/{row[3:]}"


def _judge_ignored(attempt: Attempt, others: list[str], ruling: Ruling) -> None:
    workspace = attempt.check_runner.workspace
    folders = tuple(entry for entry in others if entry.endswith("/"))
    named = {
        name
        for name in map(attempt.relative, attempt.task.files)
        if (name in others or name.startswith(folders)) and os.path.isfile(workspace.root / name)
        if not workspace.omits(name)
    }
    found = new_files(workspace, others)
    needed = set(_needed(attempt, others))
    rules = _ignore_rules(attempt, sorted({*found, *named, *needed}))
    new_rules = {rule for rule in set(rules.values()) if _is_new(attempt, *rule)}
    source = [path for path in rules if is_code(path) and not _is_compiled(workspace.root / path)]
    written = [path for path in source if path not in needed - named or not _is_made(workspace.root, path)]
    hidden = [
        path
        for path in written
        if rules[path] in new_rules
        or (path in named and not matches(OUTPUT, path))
        or (path in needed and _in_package(workspace.root, path) and path in imported(attempt))
    ]
    if hidden:
        places = [f"{path}: `{rules[path][1]}` in {rules[path][0]}" for path in hidden]
        # A rule that no tree holds would outlive this task, and hide its files from the stash as well.
        stranded = [path for path in hidden if rules[path] in new_rules and rules[path][0] not in attempt.paths]
        if saved := set_aside(workspace, stranded):
            places.append(f"Set aside: {saved}")
        ruling.fail(
            f"Git ignores new source, so the commit would lack it: {listing(hidden)}. Remove the ignore rule, or "
            "delete the files if they are generated.",
            places,
        )
    used = _judge_used(attempt, (rules.keys() & found) - set(hidden), ruling)
    doubtful = {*source, *(path for path in rules if rules[path] in new_rules or path in named)} - {*hidden, *used}
    if news := [path for path in sorted(doubtful) if attempt.check_runner.memory.is_news(f"ignored {path}")]:
        ruling.warn(f"New files that git ignores will not be committed: {listing(news)}.")


def _judge_used(attempt: Attempt, ignored: set[str], ruling: Ruling) -> list[str]:
    """A job's worktree is the only place that will ever have them, so its checks must pass without."""
    workspace = attempt.check_runner.workspace
    used = sorted(ignored & (imported(attempt) | quoted(attempt))) if ignored else []
    if workspace.for_a_job and (saved := set_aside(workspace, small(workspace, used))):
        ruling.warn(f"The code names files that git ignores, so they were removed before the checks: {saved}")
    elif used:
        ruling.warn(f"New files that git ignores will not be committed, although the code names them: {listing(used)}.")
    return used


def _needed(attempt: Attempt, others: list[str]) -> Iterator[str]:
    """Uncommitted files that are named like a tool's output, but that the new code imports or a package holds."""
    workspace = attempt.check_runner.workspace
    entries = tuple(entry for entry in others if matches(OUTPUT, entry) or entry.endswith("/"))
    entries = tuple(entry for entry in entries if not matches(_CACHES, entry))
    paths = [path for path in imported(attempt) if path.startswith(entries)] if entries else []
    for folder in (entry for entry in entries if entry.endswith("/") and not workspace.omits(entry)):
        if _in_package(workspace.root, folder) and not matches(INSTALLED, folder) and not kind_of(folder):
            paths += [folder + name for name in children_of(workspace.root / folder) if name.endswith(".py")]
    for path in matching(OUTPUT, paths):
        if not matches(INSTALLED, path) and os.path.isfile(workspace.root / path) and not workspace.omits(path):
            yield path


def _in_package(root: Path, path: str) -> bool:
    """Build tools do not write inside a Python package."""
    return path.endswith((".py", "/")) and any((root / up / "__init__.py").is_file() for up in Path(path).parents[:-1])


def _is_made(root: Path, path: str) -> bool:
    """Whether anything but its folder's name says that a tool made it."""
    if matches(GENERATED, path):
        return True
    with contextlib.suppress(OSError), (root / path).open("rb") as file:
        if re.search(rb"(?i)generated|do not edit", file.read(500)):
            return True
    for folder in () if path.endswith(".py") else Path(path).parents[:-1]:
        home = root / folder.parent
        with contextlib.suppress(OSError):
            if matches(OUTPUT, f"{folder.name}/") and (
                any((home / name).is_file() for name in _BUILDERS) or b'"build' in (home / "package.json").read_bytes()
            ):
                return True
    return False


def _judge_untracked(attempt: Attempt, others: list[str], ruling: Ruling) -> None:
    """The user's own files are never committed or moved, so they only earn a warning."""
    if not (users := attempt.check_runner.workspace.excluded.users - {CONFIG_FILE}):
        return
    folders = tuple(entry for entry in others if entry.endswith("/"))
    used = users & (imported(attempt) | quoted(attempt))
    if untracked := [path for path in used if path in others or path.startswith(folders)]:
        ruling.warn(f"The commit will lack untracked files of yours that its code uses: {listing(untracked)}.")


def _is_compiled(file: Path) -> bool:
    return file.suffix == ".js" and any(file.with_suffix(suffix).exists() for suffix in (".ts", ".tsx", ".js.map"))


def _ignore_rules(attempt: Attempt, paths: list[str]) -> dict[str, tuple[str, str]]:
    """For each ignored path, the file and the pattern that ignore it."""
    if not paths:
        return {}
    # This one command takes plain paths, and refuses to be told so.
    command = ("--no-literal-pathspecs", "check-ignore", "-z", "-v", "--no-index", "--stdin")
    _, output, _ = attempt.git.execute(*command, stdin=nul_separated(f"./{path}" for path in paths))
    fields = os.fsdecode(output).split("\0")
    rows = zip(fields[0::4], fields[2::4], fields[3::4], strict=False)
    return {path[2:]: (source, pattern) for source, pattern, path in rows if not pattern.startswith("!")}


def _is_new(attempt: Attempt, source: str, pattern: str) -> bool:
    check_runner = attempt.check_runner
    if source.endswith("info/exclude"):
        earlier = check_runner.memory.as_first_seen(check_runner.local_ignores)
    elif os.path.isabs(source) or check_runner.workspace.omits(source):
        return False
    else:
        earlier = attempt.text(attempt.before, source)
    return pattern not in map(str.strip, earlier.lstrip("\ufeff").splitlines())
