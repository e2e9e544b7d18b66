"""The changed scripts that a task's proof judges by, told apart from the product that the proof runs."""

import posixpath
import re

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.originals.restore import Original, package_as_it_was, script_as_it_was
from epcv.evidence.originals.scripts import TASK_FILES, scripts_used_by

_NAMED_LIKE_A_PROOF = re.compile(
    r"(?<![a-z])(smoke(test)?|e2e|proofs?|prove|acceptance|(run)?tests?)(?![a-z])", re.IGNORECASE
)
# A product may have these names too.
_NAMED_LIKE_A_CHECK = re.compile(r"(?<![a-z])(checks?|verify|validate|ci)(?![a-z])", re.IGNORECASE)
_TOOLING = re.compile(r"\.(ba)?sh$|(^|/)(scripts?|tools|ci|hack)/")

# Lines of a script.
_SUCCEEDS_AT_ONCE = re.compile(r"(exit|(sys\.|process\.|os\._)exit\(|raise SystemExit\(?) ?0?\)?;?|true|:|pass")
_TESTS_NOTHING = re.compile(r"|#.*|//.*|import \w+|set [-+]\w+|(echo |print\(|console\.log\()[\w\s'\".!]*\)?;?")
_IGNORES_FAILURE = re.compile(r"\s*(\|\||;)\s*(true|:|exit 0)\s*$")


def changed_proof_scripts(attempt: Attempt) -> list[Original]:
    """Return the existing scripts that the proof judges by and that the task changed, with their earlier form."""
    if not attempt.changes_to_existing:
        return []
    used = scripts_used_by(attempt, [Check(run=command) for command in attempt.task.proof if command.strip()])
    proof_words = set(re.findall(r"[\w:-]+", " ".join(attempt.task.proof)))

    originals = []
    for change in attempt.changes_to_existing:
        path = change.path
        if path in used.manifests:
            originals.append(package_as_it_was(attempt, change, _proof_targets(attempt, path, proof_words)))
        elif path in used.scripts | used.programs and _judges_the_work(attempt, path, proof_words):
            originals.append(script_as_it_was(attempt, change))
    return [file for file in originals if file]


def _proof_targets(attempt: Attempt, path: str, proof_words: set[str]) -> frozenset[str]:
    """Return the targets of a Makefile or package.json that the proof judges by, as in `make smoke`.

    A target that the task adds has no earlier form, and `npm start` is the product.
    """
    names = [word for word in proof_words if _NAMED_LIKE_A_PROOF.search(word) or _NAMED_LIKE_A_CHECK.search(word)]
    if not names:
        return frozenset()
    old = attempt.text(attempt.before, path)
    return frozenset(name for name in names if re.search(rf'(?m)(^\s*|"){re.escape(name)}"?\s*:(?!\w)', old))


def _judges_the_work(attempt: Attempt, path: str, proof_words: set[str]) -> bool:
    """Whether a changed file that the proof runs is a test script, and not the product."""
    if any(posixpath.basename(path) in names for names in TASK_FILES.values()):
        return bool(_proof_targets(attempt, path, proof_words))

    among_tests = attempt.belongs_to_tests(path)
    listed = attempt.lists(path)
    is_tooling = _TOOLING.search(path) is not None
    is_proof_tooling = is_tooling and _NAMED_LIKE_A_PROOF.search(path) is not None

    if _was_disabled(attempt, path):
        return among_tests or is_proof_tooling or not listed
    if _gains_what_the_proof_asks_for(attempt, path, proof_words):
        return False
    if among_tests:
        only_gains_tests = not attempt.lines[path].removed and attempt.tests_gained(path) > 0
        return not only_gains_tests
    if is_proof_tooling:
        return True
    if listed:
        return False
    if is_tooling:
        return _NAMED_LIKE_A_CHECK.search(path) is not None
    return _NAMED_LIKE_A_PROOF.search(posixpath.basename(path)) is not None


def _gains_what_the_proof_asks_for(attempt: Attempt, path: str, proof_words: set[str]) -> bool:
    """Whether a script only grew, by a case that the proof names. Its earlier form could not pass that proof."""
    lines = attempt.lines[path]
    asked_for = proof_words.intersection(re.findall(r"[\w-]+", lines.added_text))
    if lines.removed or not asked_for:
        return False
    old = attempt.text(attempt.before, path)
    return any(word not in old and word not in path for word in asked_for)


def _was_disabled(attempt: Attempt, path: str) -> bool:
    """Whether a script now succeeds without doing what it did."""
    lines = attempt.lines[path]
    added = [text for _, text in lines.added if not _TESTS_NOTHING.fullmatch(text.strip())]
    if added:
        return all(_forces_success(text, lines.removed) for text in added)
    old = attempt.text(attempt.before, path)
    new = attempt.text(attempt.after, path)
    return _does_nothing(new) and not _does_nothing(old)


def _forces_success(line: str, removed: list[str]) -> bool:
    """Whether an added line is `exit 0` or the like, or is an old line with `|| true` after it."""
    return _SUCCEEDS_AT_ONCE.fullmatch(line) is not None or _IGNORES_FAILURE.sub("", line) in removed


def _does_nothing(script: str) -> bool:
    lines = [line.strip() for line in script.splitlines()]
    return all(_TESTS_NOTHING.fullmatch(line) or _SUCCEEDS_AT_ONCE.fullmatch(line) for line in lines)
