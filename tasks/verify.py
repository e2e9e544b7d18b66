"""Verify: first the evidence rules, which are code; then, only for work that passes them, a fresh verifier."""

import re
from collections.abc import Iterator

from epcv.change.plan import criteria_as_noted, criteria_of, digest
from epcv.change.replies import VerifierReply
from epcv.change.state import Failure, people_have_said
from epcv.config.evidence import EvidenceSettings
from epcv.evidence.examine import examine
from epcv.run.job import Job, failure
from epcv.tasks.ask import Asking, TimedOut, ask
from epcv.tasks.phase import phase
from epcv.text import clip
from epcv.workspace.masking import masked

LONGEST_DIFF = 150_000


@phase
def verify(job: Job) -> Failure | None:
    failed = gather_evidence(job)
    if not failed and job.task.action != "terminal":
        failed = _ask_verifier(job)
    if not failed:
        job.keep(job.tree, "verified")
    return failed


def gather_evidence(job: Job) -> Failure | None:
    """Unless this very code has passed these very rules already."""
    work = job.record.work
    if work and work.examined == _examination(job, job.tree):
        return None
    job.step("checks")
    job.install_if_due()
    with job.checkout.guarded("the checks") as aftermath:
        evidence = examine(job.attempt())
    absent = [file for file in job.task.files if job.task.action == "create_file" and not job.workspace.holds(file)]
    failed = None
    if evidence.failures:
        rule = next(result.rule for result in evidence.results if result.outcome == "failed")
        failed = Failure(source=rule, findings=[*evidence.failures, *evidence.explanations])
    elif aftermath.touched:
        failed = failure("boundaries", f"Running the checks changed protected files: {', '.join(aftermath.touched)}")
    elif absent:
        failed = failure("something done", f"This step is to create {', '.join(absent)}, which is not there.")
    with job.run.store.update_task(job.task.id) as record:
        record.evidence, record.attempts = [masked(result) for result in evidence.results], job.round + 1
        record.criteria = criteria_as_noted(job.task)
        record.collect_warnings()
    examined = "" if failed else _examination(job, evidence.tree)
    job.keep(evidence.tree, job.stage, examined=examined, green=evidence.green)
    return failed


def _examination(job: Job, tree: str) -> str:
    settings = job.run.config.model_dump_json(include=set(EvidenceSettings.model_fields))
    return digest(job.workspace.code_id(tree), settings, *job.checkout.protected, *job.run.plan.checks)


def _ask_verifier(job: Job) -> Failure | None:
    job.step("verify")
    run, record, criteria = job.run, job.record, criteria_of(job.task)
    try:
        reply = ask(
            Asking(run, "verifier", job.checkout, job),
            "verify",
            VerifierReply,
            lambda reply: list(_gaps(reply, len(criteria))),
            task=job.task,
            context=run.plan.context,
            specification=run.plan.specification_beside_context,
            earlier=[
                f"{item.reason}\n{item.findings[0].detail}" for item in record.failures if item.source == "verifier"
            ],
            notes=[*people_have_said(run.state, job.task.phase), *record.notes],
            results=record.evidence,
            green=not record.work or record.work.green,
            diff=_bounded(job.workspace.git.diff(job.layout.before, job.tree, options=["-M", "--text"])),
        )
    except TimedOut as error:
        return failure("verifier", str(error))
    unmet = [item for item in reply.criteria if not item.met]
    if unmet:
        reply.verdict = "FAIL"
    with run.store.update_task(job.task.id) as record:
        record.verdict = masked(reply)
        record.collect_warnings()
    if reply.verdict != "FAIL":
        return None
    told = [*(f"Criterion {item.number} is not met: {item.evidence}" for item in unmet), reply.summary, reply.fix]
    told = list(filter(None, told)) or ["The verifier failed the work, and gave no reason."]
    return failure("verifier", told[0], "\n\n".join(told if len(told[0]) > 500 else told[1:]))


def _gaps(reply: VerifierReply, count: int) -> Iterator[str]:
    """What keeps a pass from being one. A failure needs only to say what to mend."""
    if reply.verdict == "FAIL" or any(not item.met for item in reply.criteria):
        if not (reply.fix or reply.summary or reply.criteria):
            yield "A FAIL needs `fix`: what the coder must do."
        return
    shown = {item.number for item in reply.criteria if item.evidence}
    if missing := [str(number) for number in range(1, count + 1) if number not in shown]:
        yield f"A pass needs an entry in `criteria`, with evidence, for criterion {', '.join(missing)}."
    if not reply.layers:
        yield "A pass needs `layers`: automated, behavioural, operational and security."


def _bounded(diff: str) -> str:
    """Long files give way first, so that a lock file does not crowd out the code."""
    files = [
        part if "\0" not in part else f"{part.splitlines()[0]}\n(a binary file)\n"
        for part in re.split(r"(?m)^(?=diff --git )", diff)
    ]
    share = LONGEST_DIFF
    while share > 500 and sum(min(len(part), share) for part in files) > LONGEST_DIFF:
        share //= 2
    return clip("".join(clip(part, share) for part in files), 2 * LONGEST_DIFF)
