"""Rule: the files that the coder's own test runs and installations generated stay out of the commit."""

from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import CACHES, Kind, is_lock
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matches, matching

_INSTALLED_FOLDERS = ("node_modules", ".venv", ".tox", ".nox", ".gradle", ".next")
# A tool puts one of these at the top of a folder that it fills, whatever that folder is called.
_FOLDER_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", ".rustc_info.json", "maven-status")
_INSTALLER_FILES = (*_FOLDER_MARKERS, ".package-lock.json", ".yarn-integrity", ".yarn-state.yml", ".modules.yaml")
_FIXTURES = ("fixtures/", "__fixtures__/", "testdata/", "test_data/", "test-data/")


def generated_files(attempt: Attempt) -> Ruling:
    """Amend the work to leave out caches, and folders of installed dependencies. What the task lists stays in."""
    caches = _added_caches(attempt)
    folders = _added_installations(attempt, caches)
    if not caches and not folders:
        return Ruling("None were left.")

    ruling = Ruling()
    tree = attempt.after
    if folders:
        # The checks may need these, so they stay on disk.
        tree = attempt.check_runner.disk.ignore_folders(folders)
        ruling.warn(f"Left out of the commit: {listing(folders)}. The project's .gitignore should say so.")
    if caches:
        ruling.say(f"Removed: {listing(caches)}.")
    ruling.amended = attempt.with_files(dict.fromkeys(caches), base=tree)
    attempt.workspace.save(ruling.amended, tree)
    return ruling


def _added_caches(attempt: Attempt) -> set[str]:
    """Return the added files that are named like caches, or that the checks are known to make."""
    caches = set(matching(CACHES, attempt.added_paths))
    for path in attempt.check_runner.cache.generated.intersection(attempt.added_paths):
        # A lock file or a snapshot belongs in the commit, although a check may be what writes it.
        belongs = is_lock(path) or attempt.classify(path) is Kind.SNAPSHOT
        if not belongs and not _installation_of(path):
            caches.add(path)
    return caches - attempt.task_files


def _added_installations(attempt: Attempt, caches: set[str]) -> list[str]:
    """Return the new folders that an installer or a build tool has filled."""
    candidates = {_installation_of(path) for path in attempt.added_paths if path not in caches}
    folders = []
    for folder in candidates:
        if not folder or _is_wanted(attempt, folder):
            continue
        if not attempt.git.entries(attempt.before, "--", folder):
            folders.append(folder)
    return sorted(folders)


def _installation_of(path: str) -> str | None:
    """Return the folder of installed or built files that a path is in, or that it marks as one."""
    parts = PurePosixPath(path).parts
    for depth, part in enumerate(parts):
        is_folder = depth < len(parts) - 1
        if is_folder and (part in _INSTALLED_FOLDERS or part.endswith(".egg-info")):
            return "/".join(parts[: depth + 1])
        if depth > 0 and part in _FOLDER_MARKERS:
            return "/".join(parts[:depth])
    return None


def _is_wanted(attempt: Attempt, folder: str) -> bool:
    """Whether the task lists a folder that looks like an installation, or it is a fixture that no installer made."""
    inside = [path for path in attempt.added_paths if path.startswith(f"{folder}/")]
    if folder in attempt.task_files or attempt.task_files.issuperset(inside):
        return True
    if any(PurePosixPath(path).name in _INSTALLER_FILES for path in inside):
        return False
    return matches(_FIXTURES, f"{folder}/") or any(path.startswith(f"{folder}/") for path in attempt.task_files)
