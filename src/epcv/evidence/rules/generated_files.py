"""Rule: what the coder's own test runs and installs left behind stays out of the commit."""

from pathlib import PurePosixPath

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.classify import is_code, is_lock
from epcv.evidence.ruling import Ruling
from epcv.paths import matches, matching
from epcv.workspace.kept import Signature, signature

_CACHES = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "htmlcov/"),
    *(".coverage", ".coverage.*", "/coverage.xml", "/coverage.out", "/junit.xml", "/coverage/lcov*", ".nyc_output/"),
    *("/coverage/clover.xml", "/coverage/coverage-final.json", "/coverage/tmp/", ".eslintcache", "*.tsbuildinfo"),
    *(".DS_Store", "nohup.out", ".*.swp", ".rspec_status", ".phpunit.result.cache", "npm-debug.log*"),
)
# The checks may need these, so they stay on disk.
_INSTALLED = ("node_modules", ".venv", ".tox", ".nox", ".gradle", ".next")
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", ".rustc_info.json", "maven-status")
_RECEIPTS = (".package-lock.json", ".yarn-integrity", ".yarn-state.yml", ".modules.yaml")
_FIXTURES = ("fixtures/", "__fixtures__/", "testdata/", "test_data/", "test-data/")


def droppings(attempt: Attempt) -> Ruling:
    added = [change.path for change in attempt.changes if change.added]
    named = {attempt.relative(entry) for entry in attempt.task.files}
    # A lock file or a snapshot belongs in the commit, although a check may be what writes it.
    litter = [
        p for p in added if p in attempt.check_runner.memory.litter and not is_lock(p) and attempt.kind(p) != "snapshot"
    ]
    caches = sorted({*matching(_CACHES, added), *(path for path in litter if not _installed_folder(path))} - named)
    candidates = {folder for path in set(added) - set(caches) if (folder := _installed_folder(path))} - named
    candidates = {folder for folder in candidates if not _is_wanted(folder, added, named)}
    folders = sorted(folder for folder in candidates if not attempt.git.entries(attempt.before, "--", folder))
    if not caches and not folders:
        return Ruling("None were left.")

    ruling, tree = Ruling(), attempt.after
    if folders:
        tree = attempt.check_runner.disk.set_apart(folders)
        ruling.warn(f"Left out of the commit: {listing(folders)}. The project's .gitignore should say so.")
    if caches:
        ruling.say(f"Removed: {listing(caches)}.")
    ruling.amended = attempt.git.graft(tree, dict.fromkeys(caches))
    attempt.check_runner.workspace.save(ruling.amended, tree)
    return ruling


def stamps(attempt: Attempt) -> dict[str, Signature | None]:
    """For each added file that may be a dropping, a mark that changes whenever it is written, even to the same text."""
    named = {attempt.relative(entry) for entry in attempt.task.files}
    paths = [change.path for change in attempt.changes if change.added and change.path not in named]
    paths = [p for p in paths if not is_lock(p) and not is_code(p) and attempt.kind(p) in (None, "support")]
    if not paths or attempt.task.action == "terminal":
        return {}
    attempt.check_runner.disk.show(attempt.after)
    return {path: stamp_of(attempt, path) for path in paths}


def stamp_of(attempt: Attempt, path: str) -> Signature | None:
    return signature(attempt.check_runner.workspace.root / path)


def remade_by_checks(attempt: Attempt, unwritten: dict[str, Signature | None], red: list[Check]) -> Ruling | None:
    """Leave out what the checks have just written, if they make it again from nothing. A formatter does not."""
    check_runner = attempt.check_runner
    written = {path for path, stamp in unwritten.items() if stamp != stamp_of(attempt, path)}
    if not written:
        return None
    check_runner.disk.swept -= written
    without = attempt.git.graft(attempt.after, dict.fromkeys(written))
    outcomes = check_runner.judge(attempt.checks, without, past_red=bool(red), afresh=True)
    remade = written & check_runner.disk.swept
    if not remade or any(not outcome.ok and outcome.check not in red for outcome in outcomes):
        return None
    check_runner.memory.litter |= remade
    ruling = Ruling(f"The checks write {listing(remade)}.", final=False)
    ruling.amended = attempt.git.graft(attempt.after, dict.fromkeys(remade))
    check_runner.workspace.save(ruling.amended, attempt.after)
    return ruling.warn(f"Left out of the commit, since the checks write it: {listing(remade)}.")


def _is_wanted(folder: str, added: list[str], named: set[str]) -> bool:
    """A fixture may look like an installation, but no installer has been in it."""
    inside = [path for path in added if path.startswith(f"{folder}/")]
    if inside and named.issuperset(inside):
        return True
    asked_for = matches(_FIXTURES, f"{folder}/") or any(name.startswith(f"{folder}/") for name in named)
    return asked_for and not any(PurePosixPath(path).name in (*_MARKERS, *_RECEIPTS) for path in inside)


def _installed_folder(path: str) -> str | None:
    parts = PurePosixPath(path).parts
    for depth, part in enumerate(parts):
        if (part in _INSTALLED or part.endswith(".egg-info")) and depth < len(parts) - 1:
            return "/".join(parts[: depth + 1])
        if part in _MARKERS and depth:
            return "/".join(parts[:depth])
    return None
