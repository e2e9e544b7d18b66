"""Noticing which of a task's added files a check or a proof writes. Such a file is probably generated."""

from collections.abc import Mapping

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import Kind, is_code, is_lock
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.workspace.kept import Signature, signature

Signatures = Mapping[str, Signature | None]


def take_signatures(attempt: Attempt) -> Signatures:
    """Return a signature for each added file that may be generated. Any write changes it, even of the same text."""
    paths = [path for path in attempt.added_paths if _may_be_generated(attempt, path)]
    if not paths or attempt.task.action == "terminal":
        return {}
    attempt.check_runner.disk.switch_to(attempt.after)
    return {path: signature(attempt.workspace.root / path) for path in paths}


def written_since(attempt: Attempt, signatures: Signatures) -> set[str]:
    """Return the files that have been written since `take_signatures` returned these."""
    return {path for path, earlier in signatures.items() if signature(attempt.workspace.root / path) != earlier}


def leave_out_what_checks_make(attempt: Attempt, signatures: Signatures, red: list[Check]) -> Ruling | None:
    """Return a ruling that amends the work to leave out the files that the checks generate, if there are any.

    The checks are run once more without the files that they have just written. A generator makes its file again from
    nothing, and a formatter does not. `red` are the checks that may fail in that run.
    """
    written = written_since(attempt, signatures)
    if not written:
        return None

    check_runner = attempt.check_runner
    check_runner.disk.created -= written
    without = attempt.with_files(dict.fromkeys(written))
    outcomes = check_runner.judge(attempt.checks, without, past_red=bool(red), afresh=True)
    generated = written & check_runner.disk.created
    checks_need_them = any(not outcome.ok and outcome.check not in red for outcome in outcomes)
    if not generated or checks_need_them:
        return None

    check_runner.cache.generated |= generated
    amended = attempt.with_files(dict.fromkeys(generated))
    attempt.workspace.save(amended, attempt.after)
    ruling = Ruling(f"The checks write {listing(generated)}.", amended=amended, final=False)
    return ruling.warn(f"Left out of the commit, since the checks write it: {listing(generated)}.")


def _may_be_generated(attempt: Attempt, path: str) -> bool:
    if path in attempt.task_files or is_lock(path) or is_code(path):
        return False
    return attempt.classify(path) not in (Kind.TEST, Kind.TEST_SETTING, Kind.SNAPSHOT)
