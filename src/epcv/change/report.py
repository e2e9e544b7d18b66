"""The reports on a change, in Markdown."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from epcv.change.replies import InspectorReply
from epcv.change.schedule import is_finished
from epcv.change.spend import Call
from epcv.change.state import RuleResult, TaskRecord, Verification
from epcv.change.status import Status
from epcv.change.transitions import STUCK
from epcv.text import clip, fenced, inline

MESSAGE_FILE = "04-commit-msg.md"
DESCRIPTION_FILE = "05-gitlab-mr.md"
REPORT_FILE = "06-report.md"
_LONG = 2000
_OUTPUT = 1200


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells must be escaped already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def paragraph(text: str, limit: int = _LONG) -> str:
    """Like `inline`, for text that begins a line, where it could open a heading, a quotation or a list."""
    return re.sub(r"^(\d*)((?<=\d)[.)](?= )|^[#>+=-])", r"\1\\\2", inline(text, limit))


def verdict(status: Status, task_id: str) -> str:
    record = status.state.tasks[task_id]
    if record.status == "pending" and record.work and record.work.stage == "verified":
        return "verified, not yet committed"
    if record.status != "done":
        return "FAIL" if record.status == "failed" else status.task_status(task_id)
    if not record.landed:
        return "done, unverified" if record.warnings else "done already"
    return "PASS with warnings" if status.warnings(task_id) else "PASS"


def tip_sentence(status: Status) -> str:
    """Say whether the branch's tip is verified, in one sentence of plain text."""
    record = status.verification
    if not record or record.outcome == "not run":
        if failed := status.failed_verification:
            return f"The tip is unverified, and was red at {failed.commit[:10]}."
        return "The tip is unverified."
    where = " in a fresh worktree" if record.place == "worktree" else ""
    if record.outcome == "failed":
        return f"The tip is red{where}, as of {record.commit[:10]}."
    return f"The tip is verified: every check and proof passed{where} on its code, at {record.commit[:10]}."


def tip_advice(status: Status) -> list[tuple[str, str]]:
    """Return the ways to a verified tip, each as a sentence and its command."""
    state = status.state
    record = status.verification
    verify = shlex.join(["epcv", "verify", state.change])
    if not record:
        return [("To verify it", verify)]
    if record.outcome == "not run":
        return [("Verify it in a clean checkout of the branch", f"git switch {state.branch} && {verify}")]
    ways = []
    if state.plan == state.folder:
        ways.append(("To have it fixed", f"{shlex.join(['epcv', 'amend', state.change])} 'Make the checks pass'"))
    return [*ways, ("After a fix of your own on the branch", verify)]


def _tip_hints(record: Verification) -> Iterator[str]:
    """Name the causes of a red tip that lie outside the code."""
    if record.failures and record.place == "worktree":
        yield "If the tip needs a file that git ignores, have `setup` or `copy` in epcv.toml provide it."
    if any(finding.task for finding in record.failures):
        yield "If a proof is out of date, correct it in its task's file."


def tip_verdict(status: Status, *, with_output: bool = False) -> str:
    """Say whether the tip is verified. If it is not, name each failure and the next command."""
    lines = [tip_sentence(status)]
    if record := status.verification:
        for finding in record.failures:
            lines.append(finding.message)
            if with_output and finding.detail:
                lines.append(clip(finding.detail, _OUTPUT))
        lines += [*record.warnings, *_tip_hints(record)]
    if not status.verified:
        lines += [f"{sentence}: {command}" for sentence, command in tip_advice(status)]
    return "\n".join(lines)


def summary_report(status: Status) -> str:
    """What a person reads the morning after."""
    state = status.state
    done = sum(record.status == "done" for record in state.tasks.values())
    rows = (
        (
            f"{inline(task_id)} {inline(record.title, 80)}",
            verdict(status, task_id),
            record.attempts,
            _where(status, task_id),
            inline(record.reason or "", 300),
        )
        for task_id, record in state.tasks.items()
    )
    parts = [
        f"# Report: {inline(state.title or state.change)}",
        f"{done} of {len(state.tasks)} tasks done on `{state.branch}`; {status.spend()}. {tip_sentence(status)}",
        table(("Task", "Verdict", "Attempts", "Commit or stash", "Why"), rows),
    ]
    warnings = [f"- {paragraph(warning)}" for warning in status.change_warnings]
    warnings += [
        f"- Task {inline(task_id)}: {inline(warning, _LONG)}"
        for task_id, record in state.tasks.items()
        for warning in (status.warnings(task_id) if record.landed else ())
    ]
    for heading, lines in (("Warnings", ["\n".join(warnings)]), ("Needs a person", list(_attention(status)))):
        parts += [f"## {heading}", *lines] if any(lines) else []
    return "\n\n".join(parts) + "\n"


def _where(status: Status, task_id: str) -> str:
    record, commit = status.state.tasks[task_id], status.commit(task_id)
    if record.stash:
        return f"stash {record.stash[:10]}"
    return commit[:10] if commit and record.status == "done" else ""


def _attention(status: Status) -> Iterator[str]:
    state = status.state
    for task_id, record in state.tasks.items():
        again = shlex.join(["epcv", "reset", state.change, task_id])
        if record.stash:
            yield f"Task {inline(task_id)} is {record.status}. Get its work back, or try again from it:"
            yield fenced(f"git stash apply {record.stash}\n{again} --from-stash --note 'a hint'", "sh")
        elif record.status in STUCK and not record.blocked_by:
            yield f"Task {inline(task_id)} is {record.status}, and left no work. Try again:"
            yield fenced(f"{again} --note 'a hint'", "sh")
        elif record.work and record.status != "done":
            yield f"Task {inline(task_id)} has unfinished work, which the next run takes up. Look at it:"
            yield fenced(f"git show {record.work.commit}", "sh")
    for number, phase in state.phases.items():
        if phase.status == "failed":
            yield f"Phase {number} failed its inspection ({phase.report}): {inline(phase.summary, _LONG)}"
            yield fenced(f"{shlex.join(['epcv', 'amend', state.change])} 'what to mend'", "sh")
        elif phase.outline:
            yield f"Phase {number} is only an outline. Once the phases before it are done, plan it:"
            yield fenced(shlex.join(["epcv", "plan", state.change]), "sh")
    if state.still_red:
        yield f"This check is still red: {inline(state.still_red)}"
    yield from _about_the_tip(status)


def _about_the_tip(status: Status) -> Iterator[str]:
    if status.verified or not (status.verification or is_finished(status.state)):
        return
    for finding in status.verification.failures if status.verification else ():
        yield paragraph(finding.message)
        if finding.detail:
            yield fenced(clip(finding.detail, _OUTPUT))
    for sentence, command in tip_advice(status):
        yield f"{sentence}:"
        yield fenced(command, "sh")


def evidence_report(status: Status, only: str | None = None) -> str:
    """Per task: each rule's result, the criteria with their evidence, and the warnings."""
    parts = [] if only else [summary_report(status).rstrip()]
    for task_id, record in status.state.tasks.items():
        if only == task_id or (not only and (record.attempts or record.warnings)):
            parts.append(f"## Task {inline(task_id)}: {inline(record.title)}")
            parts.append(f"{verdict(status, task_id)}, attempt {record.attempts}; {status.spend(task_id)}.")
            parts += task_evidence(record)
            parts += [f"Warning: {inline(warning, _LONG)}" for warning in status.warnings(task_id)]
    if calls := [call for call in status.state.calls if only in (None, call.task)]:
        parts += ["## Model calls", table(("Role", "Task", "Seconds", "Tokens in", "Out", "Dollars"), map(_row, calls))]
    return "\n\n".join(parts) + "\n"


def _row(call: Call) -> list[object]:
    spent = (call.input_tokens, call.output_tokens, None if call.dollars is None else f"{call.dollars:.4f}")
    return [call.role, inline(call.task or ""), call.seconds, *("unknown" if item is None else item for item in spent)]


def task_evidence(record: TaskRecord) -> Iterator[str]:
    if record.evidence:
        yield rules_table(record.evidence)
    if reply := record.verdict:
        yield f"Verifier: {inline(reply.verdict)}. {inline(reply.summary, _LONG)}"
        texts = dict(enumerate(record.criteria, 1))
        rows = [
            (f"{c.number}. {inline(texts.get(c.number, ''), 400)}", "yes" if c.met else "no", inline(c.evidence, _LONG))
            for c in reply.criteria
        ]
        yield table(("Criterion", "Met", "Evidence"), rows)
        if reply.layers:
            yield "\n".join(f"- {name.capitalize()}: {inline(text, _LONG)}" for name, text in reply.layers)
    for number, failure in enumerate(record.failures, 1):
        for finding in failure.findings:
            yield f"Attempt {number} failed ({inline(failure.source)}): {inline(finding.message, _LONG)}"
            if finding.detail and number == len(record.failures):
                yield fenced(finding.detail)


def rules_table(results: Iterable[RuleResult]) -> str:
    def said(result: RuleResult) -> str:
        return inline(" ".join([result.note, *(finding.message for finding in result.findings)]), _LONG)

    return table(("Rule", "Result", "Notes"), ((inline(r.rule), r.outcome, said(r)) for r in results))


def phase_report(number: int, title: str, evidence: Sequence[RuleResult], reply: InspectorReply) -> str:
    parts = [
        f"# Phase {number} inspection: {inline(title)}",
        f"**Verdict**: {reply.verdict}",
        paragraph(reply.summary, 10 * _LONG),
        "\n".join(f"- {paragraph(finding)}" for finding in reply.findings),
        rules_table(evidence) if evidence else "",
        "## Tasks to work on again" if reply.reopen else "",
        "\n".join(f"- Task {inline(item.task)}: {inline(item.fix, _LONG)}" for item in reply.reopen),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
