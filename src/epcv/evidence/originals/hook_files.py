"""The changed files that say what the pre-commit hook does."""

import os
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.originals.restore import Original, package_as_it_was, script_as_it_was
from epcv.evidence.originals.scripts import scripts_used_by
from epcv.paths import matches

_HOOK_SETTINGS = (
    *("**/.husky/pre-commit", ".huskyrc*", "/.pre-commit-config.y*ml", "/prek.toml", "/lefthook.*", "/.lefthook.*"),
    *("/.lefthook/pre-commit/", ".lintstagedrc*", "lint-staged.config.*", "/.overcommit.yml", "/.simple-git-hooks.*"),
)
_PACKAGE_KEYS = ("lint-staged", "nano-staged", "husky", "pre-commit", "simple-git-hooks")


def changed_hook_files(attempt: Attempt) -> list[Original]:
    """Return the hook's own script, its settings and the scripts that it runs, if changed, with their earlier form."""
    changes = [change for change in attempt.changes_to_existing if not attempt.is_test(change.path)]
    if not changes:
        return []
    hook_paths = _hook_paths(attempt)
    texts = _hook_texts(attempt, hook_paths)
    used = scripts_used_by(attempt, [Check.model_construct(run=text) for text in texts if text.strip()])
    scripts = hook_paths | used.scripts

    originals = []
    for change in changes:
        path = change.path
        if path in scripts or matches(_HOOK_SETTINGS, path) or _is_part_of_hook(path, hook_paths, texts):
            originals.append(script_as_it_was(attempt, change))
        elif os.path.basename(path) == "package.json" and any(texts):
            names = used.package_scripts if path in used.manifests else frozenset()
            originals.append(package_as_it_was(attempt, change, names, _PACKAGE_KEYS))
    return [file for file in originals if file]


def _hook_paths(attempt: Attempt) -> set[str]:
    """Return the paths, from the repository's root, that the hook's own script may have."""
    folder = attempt.check_runner.hooks.folder
    # The hook is often a link to a tracked script.
    files = [Path(os.path.realpath(folder), "pre-commit"), Path(os.path.realpath(folder / "pre-commit"))]
    if folder.name == "_":
        # Husky's hook runs the file of its name in the folder above.
        files.append(folder.parent / "pre-commit")
    return {os.path.relpath(file, attempt.workspace.root) for file in files}


def _hook_texts(attempt: Attempt, hook_paths: set[str]) -> list[str]:
    """Return the shell text that the hook ran before the task, with the entries of the pre-commit framework."""
    texts = [attempt.earlier_text(path) for path in hook_paths]
    if any("pre-commit-config" in text for text in texts):
        config = attempt.earlier_text(".pre-commit-config.yaml")
        texts += [line.partition("entry:")[2] for line in config.splitlines()]
    return texts


def _is_part_of_hook(path: str, hook_paths: set[str], texts: list[str]) -> bool:
    """Whether a file is beside the hook, and is in pre-commit.d/ or named by the hook.

    A hook finds its parts by a path that no reading of it can follow, such as "$(dirname "$0")/lint.sh".
    """
    folders = [os.path.dirname(hook_path) for hook_path in hook_paths]
    if not any(folder and path.startswith(f"{folder}/") for folder in folders):
        return False
    name = os.path.basename(path)
    return "/pre-commit.d/" in path or any(name in text for text in texts)
