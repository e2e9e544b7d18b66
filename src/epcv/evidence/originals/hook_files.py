"""The tracked files that say what the pre-commit hook does, as they were before the task."""

import os
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.originals.scripts import wiring_of
from epcv.evidence.originals.tests import Yardstick, package_as_it_was, script_as_it_was
from epcv.paths import matches

_SETTINGS = (
    *("**/.husky/pre-commit", ".huskyrc*", "/.pre-commit-config.y*ml", "/prek.toml", "/lefthook.*", "/.lefthook.*"),
    *("/.lefthook/pre-commit/", ".lintstagedrc*", "lint-staged.config.*", "/.overcommit.yml", "/.simple-git-hooks.*"),
)
_PACKAGE_KEYS = ("lint-staged", "nano-staged", "husky", "pre-commit", "simple-git-hooks")


def changed_hook_files(attempt: Attempt) -> list[Yardstick]:
    existing = [change for change in attempt.changes if not change.added and not attempt.is_case(change.path)]
    if not existing:
        return []
    root, hook = attempt.check_runner.workspace.root, attempt.check_runner.hooks.folder / "pre-commit"
    # The hook is often a link to a tracked script. Husky's runs the file of its name in the folder above.
    files = {Path(os.path.realpath(hook.parent), hook.name), Path(os.path.realpath(hook))}
    files |= {hook.parent.parent / hook.name} if hook.parent.name == "_" else set()
    own = {os.path.relpath(file, root) for file in files}
    settings = {change.path for change in existing if matches(_SETTINGS, change.path)}
    texts = [attempt.earlier_text(path) for path in own]
    if any("pre-commit-config" in text for text in texts):
        config = attempt.earlier_text(".pre-commit-config.yaml")
        texts += [line.partition("entry:")[2] for line in config.splitlines()]
    wiring = wiring_of(attempt, [Check.model_construct(run=text) for text in texts if text.strip()])
    # A hook finds its parts by a path that no reading of it can follow, such as "$(dirname "$0")/lint.sh".
    folders = tuple(f"{os.path.dirname(path)}/" for path in own if os.path.dirname(path))
    found = []
    for change in existing:
        name = os.path.basename(change.path)
        beside = change.path.startswith(folders) and ("/pre-commit.d/" in change.path or any(name in t for t in texts))
        if change.path in own | settings | wiring.scripts or beside:
            found.append(script_as_it_was(attempt, change))
        elif name == "package.json" and any(texts):
            scripts = wiring.package_scripts if change.path in wiring.manifests else frozenset[str]()
            found.append(package_as_it_was(attempt, change, scripts, _PACKAGE_KEYS))
    return [one for one in found if one]
