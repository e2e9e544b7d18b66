"""Rule: what the coder's own test runs and installs left behind stays out of the commit."""

from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.kinds import is_lock, kind_of
from epcv.evidence.outcome import listing
from epcv.evidence.patterns import matching
from epcv.evidence.ruling import Ruling

_CACHES = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "htmlcov/"),
    *(".coverage", ".coverage.*", "/coverage.xml", "/coverage.out", "/junit.xml", "/coverage/lcov*", ".nyc_output/"),
    *("/coverage/clover.xml", "/coverage/coverage-final.json", "/coverage/tmp/", ".eslintcache", "*.tsbuildinfo"),
    *(".DS_Store", "nohup.out", ".*.swp", ".rspec_status", ".phpunit.result.cache", "npm-debug.log*"),
)
# The checks may need these, so they stay on disk.
_INSTALLED = ("node_modules", ".venv", ".tox", ".nox", ".gradle", ".next")
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", ".rustc_info.json", "maven-status")


def droppings(attempt: Attempt) -> Ruling:
    added = [change.path for change in attempt.changes if change.added]
    named = {attempt.relative(entry) for entry in attempt.task.files}
    # A lock file or a snapshot belongs in the commit, although a check may be what writes it.
    litter = [p for p in added if p in attempt.bench.memory.litter and not is_lock(p) and kind_of(p) != "snapshot"]
    caches = sorted({*matching(_CACHES, added), *(path for path in litter if not _installed_folder(path))} - named)
    candidates = {folder for path in set(added) - set(caches) if (folder := _installed_folder(path))} - named
    folders = sorted(folder for folder in candidates if not attempt.git.entries(attempt.before, "--", folder))
    if not caches and not folders:
        return Ruling("None were left.")

    ruling, tree = Ruling(), attempt.after
    if folders:
        tree = attempt.bench.disk.set_apart(folders)
        ruling.warn(f"Left out of the commit: {listing(folders)}. The project's .gitignore should say so.")
    if caches:
        ruling.say(f"Removed: {listing(caches)}.")
    ruling.amended = attempt.git.graft(tree, dict.fromkeys(caches))
    attempt.bench.workspace.save(ruling.amended, tree)
    return ruling


def _installed_folder(path: str) -> str | None:
    parts = PurePosixPath(path).parts
    for depth, part in enumerate(parts):
        if (part in _INSTALLED or part.endswith(".egg-info")) and depth < len(parts) - 1:
            return "/".join(parts[: depth + 1])
        if part in _MARKERS and depth:
            return "/".join(parts[:depth])
    return None
