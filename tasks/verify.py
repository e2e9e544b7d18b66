"""Verify: first the evidence rules, which are code; then, only for work that passes them, a fresh verifier."""

import re
from collections.abc import Iterator, Sequence

from epcv.change.plan import criteria_as_noted, criteria_of, digest
from epcv.change.replies import VerifierReply
from epcv.change.state import Failure, Finding, people_have_said
from epcv.config.evidence import EvidenceSettings
from epcv.evidence.examine import Evidence
from epcv.run import briefing
from epcv.run.job import Job, failure
from epcv.tasks.ask import Asking, TimedOut, ask
from epcv.tasks.phase import phase
from epcv.text import clip
from epcv.workspace.masking import masked

LONGEST_DIFF = 150_000


@phase
def verify(job: Job) -> Failure | None:
    """Judge the job's work. Return why it failed, if it did."""
    failed = gather_evidence(job)
    if not failed and job.task.action != "terminal":
        failed = _ask_verifier(job)
    if not failed:
        job.keep(job.tree, "verified")
    return failed


def judge_new_concerns(job: Job) -> Failure | None:
    """Ask the verifier again if the work, moved onto a newer tip, has a concern that it has not accepted."""
    if job.task.action == "terminal" or not job.record.open_concerns():
        return None
    return _ask_verifier(job)


def gather_evidence(job: Job) -> Failure | None:
    """Apply the evidence rules, unless this very code has passed these very rules already."""
    work = job.record.work
    if work and work.examined == _examination(job, job.tree):
        return None
    job.step("checks")
    job.install_if_due()
    with job.checkout.guarded("the checks") as undone:
        attempt = job.attempt()
        evidence = job.examine(attempt)
    failed = _failure_in(job, evidence, undone.protected)

    with job.run.store.update_task(job.task.id) as record:
        record.evidence = [masked(result) for result in evidence.results]
        record.changed_tests = sorted({*record.changed_tests, *attempt.allowed_test_changes})
        record.attempts = job.round + 1
        record.criteria = criteria_as_noted(job.task)
        record.collect_warnings()
    examined = "" if failed else _examination(job, evidence.tree)
    job.keep(evidence.tree, job.stage, examined=examined, green=evidence.green)
    return failed


def _failure_in(job: Job, evidence: Evidence, changed_by_checks: list[str]) -> Failure | None:
    if evidence.failures:
        rule = next(result.rule for result in evidence.results if result.outcome == "failed")
        return Failure(source=rule, findings=[*evidence.failures, *evidence.explanations])
    if changed_by_checks:
        return failure("boundaries", f"Running the checks changed protected files: {', '.join(changed_by_checks)}")
    if job.task.action == "create_file":
        absent = [file for file in job.task.files if not job.workspace.holds(file)]
        if absent:
            return failure("something done", f"This step is to create {', '.join(absent)}, which is not there.")
    return None


def _examination(job: Job, tree: str) -> str:
    """Return a digest of the code, and of all that the rules judge it by."""
    settings = job.run.config.model_dump_json(include=set(EvidenceSettings.model_fields))
    return digest(job.workspace.code_id(tree), settings, *job.checkout.protected, *job.run.plan.checks)


def _ask_verifier(job: Job) -> Failure | None:
    """Have the work judged. A verifier that passes it with no word on a concern is asked once more."""
    job.step("verify")
    try:
        reply = _verdict(job)
        if reply.verdict != "FAIL" and job.record.open_concerns():
            reply = _verdict(job, passed_over=job.record.open_concerns())
    except TimedOut as error:
        return failure("verifier", str(error))
    open_concerns = job.record.open_concerns()
    if reply.verdict == "FAIL":
        failed = _as_failure(reply)
        failed.findings += open_concerns
        return failed
    if open_concerns:
        return Failure(source="concerns", findings=open_concerns)
    return None


def _verdict(job: Job, passed_over: Sequence[Finding] = ()) -> VerifierReply:
    """Ask a fresh verifier, and record its reply."""
    run = job.run
    record = job.record
    criteria_count = len(criteria_of(job.task))
    rejections = [item for item in record.failures if item.source == "verifier"]
    reply = ask(
        Asking(run, "verifier", job.checkout, job),
        "verify",
        VerifierReply,
        lambda reply: list(_gaps(reply, criteria_count)),
        words=briefing.persons_words(run),
        context=run.plan.context,
        specification=run.plan.specification_beside_context,
        asked_for=record.asked_for,
        task=job.task,
        shown=briefing.task_text(job.task, with_proof=False),
        earlier=[f"{item.reason}\n{item.findings[0].detail}" for item in rejections],
        notes=[*people_have_said(run.state, job.task.phase), *record.notes],
        results=record.evidence,
        concerns=record.concerns(),
        passed_over=list(dict.fromkeys(concern.path for concern in passed_over)),
        green=not record.work or record.work.green,
        diff=_bounded(job.diff()),
    )
    if _has_unmet(reply):
        reply.verdict = "FAIL"
    with run.store.update_task(job.task.id) as record:
        record.verdict = masked(reply)
        record.collect_warnings()
    return reply


def _as_failure(reply: VerifierReply) -> Failure:
    """Return the verifier's FAIL as a failure, whose message is the first of its reasons."""
    reasons = [f"Criterion {item.number} is not met: {item.evidence}" for item in reply.criteria if not item.met]
    reasons += filter(None, [reply.summary, reply.fix])
    if not reasons:
        return failure("verifier", "The verifier failed the work, and gave no reason.")
    first, *details = reasons
    if len(first) > 500:
        # A long message is shortened, so the details repeat it whole.
        details = reasons
    return failure("verifier", first, "\n\n".join(details))


def _has_unmet(reply: VerifierReply) -> bool:
    return any(not item.met for item in reply.criteria)


def _gaps(reply: VerifierReply, criteria_count: int) -> Iterator[str]:
    """Yield what the reply lacks. A pass needs evidence for everything; a failure needs only to say what to fix."""
    if reply.verdict == "FAIL" or _has_unmet(reply):
        if not (reply.fix or reply.summary or reply.criteria):
            yield "A FAIL needs `fix`: what the coder must do."
        return
    shown = {item.number for item in reply.criteria if item.evidence}
    missing = [str(number) for number in range(1, criteria_count + 1) if number not in shown]
    if missing:
        yield f"A pass needs an entry in `criteria`, with evidence, for criterion {', '.join(missing)}."
    if not reply.layers:
        yield "A pass needs `layers`: automated, behavioural, operational and security."


def _bounded(diff: str) -> str:
    """Shorten a diff by cutting its longest files first, so that a lock file does not use up the limit."""
    files = []
    for part in re.split(r"(?m)^(?=diff --git )", diff):
        if "\0" in part:
            part = f"{part.splitlines()[0]}\n(a binary file)\n"
        files.append(part)
    share = LONGEST_DIFF
    while share > 500 and sum(min(len(part), share) for part in files) > LONGEST_DIFF:
        share //= 2
    return clip("".join(clip(part, share) for part in files), 2 * LONGEST_DIFF)
