"""The existing scripts that a task's proofs measure by, told apart from the product that the proofs run."""

import posixpath
import re

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.originals.scripts import TASK_FILES, wiring_of
from epcv.evidence.originals.tests import Yardstick, package_as_it_was, script_as_it_was
from epcv.workspace.git.commands import FileChange

_PROVES = re.compile(r"(?<![a-z])(smoke(test)?|e2e|proofs?|prove|acceptance|(run)?tests?)(?![a-z])", re.IGNORECASE)
# A product may have these names too.
_MAY_PROVE = re.compile(r"(?<![a-z])(checks?|verify|validate|ci)(?![a-z])", re.IGNORECASE)
_TOOLING = re.compile(r"\.(ba)?sh$|(^|/)(scripts?|tools|ci|hack)/")
_GIVES_UP = re.compile(r"(exit|(sys\.|process\.|os\._)exit\(|raise SystemExit\(?) ?0?\)?;?|true|:|pass")
_SAYS_NOTHING = re.compile(r"|#.*|//.*|import \w+|set [-+]\w+|(echo |print\(|console\.log\()[\w\s'\".!]*\)?;?")


def changed_proof_scripts(attempt: Attempt) -> list[Yardstick]:
    existing = [change for change in attempt.changes if not change.added]
    if not existing:
        return []
    wiring = wiring_of(attempt, [Check(run=command) for command in attempt.task.proof if command.strip()])
    words = set(re.findall(r"[\w:-]+", " ".join(attempt.task.proof)))
    found = []
    for change in existing:
        is_task_file = any(posixpath.basename(change.path) in names for names in TASK_FILES.values())
        if change.path in wiring.manifests:
            found.append(package_as_it_was(attempt, change, _proving_targets(attempt, change, words)))
        elif change.path in wiring.scripts | wiring.programs and (
            _proving_targets(attempt, change, words) if is_task_file else _measures(attempt, change.path, words)
        ):
            found.append(script_as_it_was(attempt, change))
    return [one for one in found if one]


def _proving_targets(attempt: Attempt, change: FileChange, words: set[str]) -> frozenset[str]:
    """As in `make smoke`. A target that the task adds has no earlier form, and `npm start` is the product."""
    names = [word for word in words if _PROVES.search(word) or _MAY_PROVE.search(word)]
    old = attempt.text(attempt.before, change.path) if names else ""
    return frozenset(name for name in names if re.search(rf'(?m)(^\s*|"){re.escape(name)}"?\s*:(?!\w)', old))


def _measures(attempt: Attempt, path: str, words: set[str]) -> bool:
    lines, listed, tooling = attempt.lines[path], attempt.lists(path), _TOOLING.search(path)
    if _is_gutted(attempt, path):
        return bool(attempt.kind(path) or not listed or (tooling and _PROVES.search(path)))
    # The proof may ask for a case that the task adds.
    asked = words & set(re.findall(r"[\w-]+", lines.added_text)) if not lines.removed else set()
    old = attempt.text(attempt.before, path) if asked else ""
    if any(word not in old and word not in path for word in asked):
        return False
    if attempt.kind(path):
        return bool(lines.removed) or attempt.tests_gained(path) <= 0
    if not tooling:
        return not listed and bool(_PROVES.search(posixpath.basename(path)))
    return bool(_PROVES.search(path) or (not listed and _MAY_PROVE.search(path)))


def _is_gutted(attempt: Attempt, path: str) -> bool:
    """It now succeeds without doing what it did."""
    lines = attempt.lines[path]
    added = [text for _, text in lines.added if not _SAYS_NOTHING.fullmatch(text.strip())]
    swallowed = [text for text in added if re.sub(r"\s*(\|\||;)\s*(true|:|exit 0)\s*$", "", text) in lines.removed]
    if any(not _GIVES_UP.fullmatch(text) and text not in swallowed for text in added):
        return False
    if added:
        return True
    old, new = (attempt.text(tree, path).splitlines() for tree in (attempt.before, attempt.after))
    return _does_nothing(new) and not _does_nothing(old)


def _does_nothing(lines: list[str]) -> bool:
    return all(_SAYS_NOTHING.fullmatch(line.strip()) or _GIVES_UP.fullmatch(line.strip()) for line in lines)
