"""The reports on a change, in Markdown."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from epcv.change.replies import InspectorReply, VerifierReply
from epcv.change.schedule import is_finished
from epcv.change.spend import Call
from epcv.change.state import RuleResult, TaskRecord, Verification
from epcv.change.status import Status
from epcv.change.transitions import STUCK
from epcv.text import clip, fenced, inline, with_code

MESSAGE_FILE = "04-commit-msg.md"
DESCRIPTION_FILE = "05-gitlab-mr.md"
REPORT_FILE = "06-report.md"
_LONG = 2000
_OUTPUT = 1200


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table. The cells must be escaped already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def join_blocks(blocks: Iterable[str]) -> str:
    """Join the blocks that are not empty, with a blank line between them."""
    return "\n\n".join(block for block in blocks if block)


def paragraph(text: str, limit: int = _LONG) -> str:
    """Escape text as `with_code` does, and also where it could open a heading, a quotation or a list."""
    return re.sub(r"^(\d*)((?<=\d)[.)](?= )|^[#>+=-])", r"\1\\\2", with_code(text, limit))


def verdict(status: Status, task_id: str) -> str:
    """Return how the task has ended, or how far it has come, in a few words."""
    record = status.state.tasks[task_id]
    if record.status == "pending" and record.work and record.work.stage == "verified":
        return "verified, not yet committed"
    if record.status == "failed":
        return "FAIL"
    if record.status != "done":
        return status.task_status(task_id)
    if not record.landed:
        return "done, unverified" if record.warnings else "done already"
    if status.warnings(task_id):
        return "PASS with warnings"
    return "PASS"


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
    """Return what a person reads after a run: each task's verdict, the warnings, and what needs their attention."""
    state = status.state
    done = sum(record.status == "done" for record in state.tasks.values())
    rows = [_task_row(status, task_id) for task_id in state.tasks]
    parts = [
        f"# Report: {inline(state.title or state.change)}",
        f"{done} of {len(state.tasks)} tasks done on `{state.branch}`; {status.spend()}. {tip_sentence(status)}",
        table(("Task", "Verdict", "Attempts", "Commit or stash", "Why"), rows),
    ]
    warnings = list(_warning_items(status))
    if warnings:
        parts += ["## Warnings", "\n".join(warnings)]
    attention = [*_about_the_tasks(status), *_about_the_phases(status), *_about_the_checks(status)]
    if attention:
        parts += ["## Needs a person", *attention]
    return "\n\n".join(parts) + "\n"


def _task_row(status: Status, task_id: str) -> list[object]:
    record = status.state.tasks[task_id]
    return [
        f"{inline(task_id)} {inline(record.title, 80)}",
        verdict(status, task_id),
        record.attempts,
        _commit_or_stash(status, task_id),
        with_code(record.reason or "", 300, in_table=True),
    ]


def _commit_or_stash(status: Status, task_id: str) -> str:
    record = status.state.tasks[task_id]
    if record.stash:
        return f"stash {record.stash[:10]}"
    commit = status.commit(task_id)
    if commit and record.status == "done":
        return commit[:10]
    return ""


def _warning_items(status: Status) -> Iterator[str]:
    """Yield a list item for each warning on the change, and on the tasks that epcv committed."""
    for warning in status.change_warnings:
        yield f"- {paragraph(warning)}"
    for task_id, record in status.state.tasks.items():
        if record.landed:
            for warning in status.warnings(task_id):
                yield f"- Task {inline(task_id)}: {with_code(warning, _LONG)}"


def _about_the_tasks(status: Status) -> Iterator[str]:
    """Yield a sentence and a command for each task that is stuck or unfinished."""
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


def _about_the_phases(status: Status) -> Iterator[str]:
    """Yield a sentence and a command for each phase that failed or has yet to be planned."""
    state = status.state
    for number, phase in state.phases.items():
        if phase.status == "failed":
            yield f"Phase {number} failed its inspection ({phase.report}): {inline(phase.summary, _LONG)}"
            yield fenced(f"{shlex.join(['epcv', 'amend', state.change])} 'what to fix'", "sh")
        elif phase.outline:
            yield f"Phase {number} is only an outline. Once the phases before it are done, plan it:"
            yield fenced(shlex.join(["epcv", "plan", state.change]), "sh")


def _about_the_checks(status: Status) -> Iterator[str]:
    """Yield what is red, and the ways to a verified tip."""
    if status.state.still_red:
        yield f"This check is still red: {inline(status.state.still_red)}"
    if status.verified:
        return
    if status.verification:
        for finding in status.verification.failures:
            yield paragraph(finding.message)
            if finding.detail:
                yield fenced(clip(finding.detail, _OUTPUT))
    elif not is_finished(status.state):
        return  # It is too early to ask for a verified tip.
    for sentence, command in tip_advice(status):
        yield f"{sentence}:"
        yield fenced(command, "sh")


def evidence_report(status: Status, only: str | None = None) -> str:
    """Return the summary, each task's evidence and the model calls; or just those of the `only` task."""
    tasks = status.state.tasks
    parts = []
    if only:
        shown = [task_id for task_id in tasks if task_id == only]
    else:
        shown = [task_id for task_id, record in tasks.items() if record.attempts or record.warnings]
        parts.append(summary_report(status).rstrip())
    for task_id in shown:
        record = tasks[task_id]
        parts.append(f"## Task {inline(task_id)}: {inline(record.title)}")
        parts.append(f"{verdict(status, task_id)}, attempt {record.attempts}; {status.spend(task_id)}.")
        parts += task_evidence(record)
        parts += [f"Warning: {with_code(warning, _LONG)}" for warning in status.warnings(task_id)]
    rows = [_call_row(call) for call in status.state.calls if only in (None, call.task)]
    if rows:
        parts.append("## Model calls")
        parts.append(table(("Role", "Task", "Seconds", "Tokens in", "Of those, cached", "Out", "Dollars"), rows))
    return "\n\n".join(parts) + "\n"


def _call_row(call: Call) -> list[object]:
    return [
        call.role,
        inline(call.task or ""),
        call.seconds,
        _or_unknown(call.input_tokens),
        _or_unknown(call.cached_tokens),
        _or_unknown(call.output_tokens),
        _or_unknown(call.dollars, ".4f"),
    ]


def _or_unknown(amount: float | None, spec: str = "") -> str:
    if amount is None:
        return "unknown"
    return format(amount, spec)


def task_evidence(record: TaskRecord) -> Iterator[str]:
    """Yield blocks of Markdown: the rules' results, the verifier's judgement, and why each failed attempt failed."""
    if record.evidence:
        yield rules_table(record.evidence)
    if record.verdict:
        yield from _judgement(record.verdict, record.criteria)
    for number, failure in enumerate(record.failures, 1):
        is_last = number == len(record.failures)
        for finding in failure.findings:
            yield f"Attempt {number} failed ({inline(failure.source)}): {with_code(str(finding), _LONG)}"
            if finding.detail and is_last:
                yield fenced(finding.detail)


def _judgement(reply: VerifierReply, criteria: list[str]) -> Iterator[str]:
    yield f"Verifier: {inline(reply.verdict)}. {with_code(reply.summary, _LONG)}"
    texts = dict(enumerate(criteria, 1))
    rows = []
    for criterion in reply.criteria:
        text = with_code(texts.get(criterion.number, ""), 400, in_table=True)
        met = "yes" if criterion.met else "no"
        rows.append((f"{criterion.number}. {text}", met, with_code(criterion.evidence, _LONG, in_table=True)))
    yield table(("Criterion", "Met", "Evidence"), rows)
    if reply.layers:
        yield "\n".join(f"- {name.capitalize()}: {with_code(text, _LONG)}" for name, text in reply.layers)


def rules_table(results: Iterable[RuleResult]) -> str:
    """Return a table of each rule's outcome, with its note and its findings."""
    rows = []
    for result in results:
        messages = [str(finding) for finding in result.findings]
        notes = " ".join([result.note, *messages])
        rows.append((inline(result.rule), result.outcome, with_code(notes, _LONG, in_table=True)))
    return table(("Rule", "Result", "Notes"), rows)


def phase_report(number: int, title: str, evidence: Sequence[RuleResult], reply: InspectorReply) -> str:
    """Return the report on one inspection of a phase."""
    parts = [
        f"# Phase {number} inspection: {inline(title)}",
        f"**Verdict**: {reply.verdict}",
        paragraph(reply.summary, 10 * _LONG),
        "\n".join(f"- {paragraph(finding)}" for finding in reply.findings),
    ]
    if evidence:
        parts.append(rules_table(evidence))
    if reply.reopen:
        parts.append("## Tasks to work on again")
        parts.append("\n".join(f"- Task {inline(item.task)}: {inline(item.fix, _LONG)}" for item in reply.reopen))
    return join_blocks(parts) + "\n"
