"""Rule: the commit is complete. No new source is hidden by an ignore rule or inside another repository."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from epcv.evidence.attempt import Attempt
from epcv.evidence.kinds import is_code
from epcv.evidence.outcome import listing
from epcv.evidence.patterns import matches
from epcv.evidence.ruling import Ruling
from epcv.workspace.git import nul_separated

# Where tools put what they make or fetch.
_OUTPUT = (
    *("node_modules/", "bower_components/", "__pycache__/", "site-packages/", "venv/", "*.egg-info/", "htmlcov/"),
    *("dist/", "dist-*/", "build/", "_build/", "cmake-build-*/", "target/", "out/", "obj/", "coverage/", "_site/"),
    *("vendor/", "deps/", "Pods/", "generated/", "__generated__/", "playwright-report/", "storybook-static/"),
    *("*.d.ts", "*.min.js", "*.bundle.js", "*.generated.*", "*_pb2*.py", "*.pb.go", "_version.py", ".*/"),
)
_MOST_FILES = 2000


def hidden_files(attempt: Attempt) -> Ruling:
    workspace, ruling = attempt.bench.workspace, Ruling()
    # The disk matches the tree, so whatever else is there is ignored, the user's, or in another repository.
    others = workspace.snapshots.listed("--others", "--directory", "--no-empty-directory")
    files = list(islice((path for entry in others for path in _files(attempt, entry)), _MOST_FILES))
    rules = _ignore_rules(attempt, files)
    new_rules = {rule for rule in set(rules.values()) if _is_new(attempt, *rule)}
    named = {attempt.relative(entry) for entry in attempt.task.files}

    nested = [path for path in files if path.endswith("/") and path not in rules]
    if nested:
        ruling.fail(
            f"A commit cannot hold a git repository inside this one: {listing(nested)}. Delete its .git, "
            "or add it as a submodule."
        )
    source = [path for path in rules if is_code(path) and not _is_compiled(workspace.root / path)]
    hidden = [path for path in source if rules[path] in new_rules or path in named]
    if hidden:
        ruling.fail(
            f"Git ignores new source, so the commit would lack it: {listing(hidden)}. Remove the ignore rule, or "
            "delete the files if they are generated.",
            [f"{path}: `{rules[path][1]}` in {rules[path][0]}" for path in hidden],
        )
    doubtful = {*source, *(path for path in rules if rules[path] in new_rules or path in named)} - set(hidden)
    if news := [path for path in sorted(doubtful) if attempt.bench.memory.is_news(f"ignored {path}")]:
        ruling.warn(f"New files that git ignores will not be committed: {listing(news)}.")
    return ruling if ruling.findings else Ruling("No new source is ignored, or in a nested repository.")


def _files(attempt: Attempt, entry: str) -> Iterator[str]:
    """The new files in a file or folder. A repository is one entry, which ends in a slash."""
    workspace = attempt.bench.workspace
    place = workspace.root / entry
    if workspace.omits(entry) or (matches(_OUTPUT, entry) and not _is_wanted(attempt, entry)):
        return
    if not entry.endswith("/") or (place / ".git").exists():
        yield entry
    elif not (place / "pyvenv.cfg").exists() and not (place / "CACHEDIR.TAG").exists():
        for child in _children(place):
            yield from _files(attempt, entry + child)


def _is_wanted(attempt: Attempt, entry: str) -> bool:
    names = [attempt.relative(name) for name in attempt.task.files]
    return any(name == entry or (entry.endswith("/") and name.startswith(entry)) for name in names)


def _children(folder: Path) -> list[str]:
    try:
        return sorted(item.name + "/" * item.is_dir(follow_symlinks=False) for item in os.scandir(folder))
    except OSError:
        return []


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
    bench = attempt.bench
    if source.endswith("info/exclude"):
        earlier = bench.memory.as_first_seen(bench.local_ignores)
    elif os.path.isabs(source) or bench.workspace.omits(source):
        return False
    else:
        earlier = attempt.text(attempt.before, source)
    return pattern not in map(str.strip, earlier.lstrip("\ufeff").splitlines())
