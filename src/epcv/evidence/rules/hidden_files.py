"""Rule: the commit is complete. No new source is hidden by an ignore rule or inside another repository."""

import os

from epcv.config.model import CONFIG_FILE
from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import TOOL_OUTPUT, is_code
from epcv.evidence.ignored_files import is_among, outside_the_tree, set_aside, small_files
from epcv.evidence.ignored_source import NEVER_SOURCE, IgnoredSource
from epcv.evidence.messages import listing
from epcv.evidence.references import imported, referenced
from epcv.evidence.ruling import Ruling
from epcv.paths import matches
from epcv.workspace.git.commands import Git
from epcv.workspace.submodules import is_checked_out, new_in_empty
from epcv.workspace.workspace import Workspace


def hidden_files(attempt: Attempt) -> Ruling:
    """Fail for work that is on disk, but that a commit would lack. Warn of files that may be such work."""
    ruling = Ruling()
    # The disk matches the tree, so whatever else is there is ignored, the user's, or in another repository.
    entries = outside_the_tree(attempt.workspace)

    if nested := _nested_repositories(attempt.workspace, entries):
        ruling.fail(
            f"A commit cannot hold a git repository inside this one: {listing(nested)}. Delete its .git, "
            "or add it as a submodule."
        )
    if edits := _edits_in_submodules(attempt.workspace):
        ruling.fail(f"The commit would lack these edits, which are in a submodule: {listing(edits)}. Undo them.")

    ignored = IgnoredSource(attempt, entries)
    if ignored.hidden:
        _fail_for_ignored_source(attempt, ignored, ruling)
    used = _used_by_the_code(attempt, ignored.other_new_files())
    if used:
        _warn_of_used_files(attempt.workspace, used, ruling)
    if doubtful := _not_yet_mentioned(attempt, ignored.doubtful().difference(used)):
        ruling.warn(f"New files that git ignores will not be committed: {listing(doubtful)}.")

    # The user's own files are never committed or moved, so they only earn a warning.
    users = _used_by_the_code(attempt, set(attempt.workspace.excluded.users) - {CONFIG_FILE})
    if untracked := [path for path in users if is_among(path, entries)]:
        ruling.warn(f"The commit will lack untracked files of yours that its code uses: {listing(untracked)}.")

    if attempt.whole_branch and (needed := _ignored_imports(attempt, entries)):
        ruling.warn(f"The new code imports files that git ignores, which no other checkout has: {listing(needed)}.")

    if not ruling.findings:
        ruling.say("No new source is ignored, or in a nested repository.")
    return ruling


def _ignored_imports(attempt: Attempt, entries: list[str]) -> list[str]:
    """Return the ignored source that the added code imports. On a branch, nothing tells which such files are new."""
    paths = [path for path in imported(attempt) if is_among(path, entries) and not matches(TOOL_OUTPUT, path)]
    return [path for path in paths if os.path.isfile(attempt.workspace.root / path)]


def _nested_repositories(workspace: Workspace, entries: list[str]) -> list[str]:
    folders = [entry for entry in entries if entry.endswith("/") and not workspace.omits(entry)]
    if all(matches(NEVER_SOURCE, folder) for folder in folders):
        return []
    # Here git lists files one by one, so an entry that is a folder is another repository.
    unignored = workspace.snapshots.listed("--others", "--exclude-standard")
    return [entry for entry in unignored if entry.endswith("/") and not workspace.omits(entry)]


def _edits_in_submodules(workspace: Workspace) -> list[str]:
    edits: list[str] = []
    for name in workspace.submodules():
        if is_checked_out(workspace, name):
            edits.extend(_edits_in_submodule(workspace, name))
        else:
            edits.extend(new_in_empty(workspace, name))
    return edits


def _edits_in_submodule(workspace: Workspace, name: str) -> list[str]:
    """Return the tracked files, and the new source, that were written in a submodule during this run."""
    edits = []
    for row in Git(workspace.root / name).paths("status", "--porcelain", "-z", "--no-renames", "-uall"):
        path = row[3:]
        is_untracked = row.startswith("?")
        if is_untracked and (not is_code(path) or matches(TOOL_OUTPUT, path)):
            continue
        file = workspace.root / name / path
        # An older edit is the user's.
        if file.exists() and file.lstat().st_ctime > workspace.excluded.since:
            edits.append(f"{name}/{path}")
    return edits


def _fail_for_ignored_source(attempt: Attempt, ignored: IgnoredSource, ruling: Ruling) -> None:
    detail = [f"{path}: {ignored.rules[path]}" for path in ignored.hidden]
    # A rule that no tree holds would outlive this task, and hide its files from the stash as well.
    if saved := set_aside(attempt.workspace, ignored.hidden_by_uncommitted_rules()):
        detail.append(f"Set aside: {saved}")
    ruling.fail(
        f"Git ignores new source, so the commit would lack it: {listing(ignored.hidden)}. Remove the ignore rule, or "
        "delete the files if they are generated.",
        detail,
    )


def _used_by_the_code(attempt: Attempt, paths: set[str]) -> list[str]:
    """Return those of these files that the added code imports or names."""
    if not paths:
        return []
    return sorted(paths & referenced(attempt))


def _warn_of_used_files(workspace: Workspace, used: list[str], ruling: Ruling) -> None:
    """Warn of ignored files that the code uses. In a job's worktree, also set them aside."""
    saved = None
    if workspace.for_a_job:
        # No other checkout will ever have them, so the checks must pass without.
        saved = set_aside(workspace, small_files(workspace, used))
    if saved:
        ruling.warn(f"The code names files that git ignores, so they were removed before the checks: {saved}")
    else:
        ruling.warn(f"New files that git ignores will not be committed, although the code names them: {listing(used)}.")


def _not_yet_mentioned(attempt: Attempt, paths: set[str]) -> list[str]:
    """Return the ignored files that no earlier examination of this run has warned of."""
    return [path for path in sorted(paths) if attempt.check_runner.cache.is_news(f"ignored {path}")]
