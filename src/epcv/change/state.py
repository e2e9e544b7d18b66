"""Everything that is known about a change. It is stored as state.json, so fields are only ever added."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from epcv.change.plan import IgnoredBox, Plan, PlanStatus, TaskStatus
from epcv.change.replies import CoderReply, Complexity, Question, VerifierReply
from epcv.change.spend import Call
from epcv.errors import Refused
from epcv.text import some
from epcv.workspace.masking import Verbatim

FORMAT_VERSION = 2
"""`upgrade.py` brings a state of version 1 up to this."""

GateKind = Literal["interview", "direction", "plan", "phase", "escalation"]
Place = Literal["checkout", "worktree"]
Decision = Literal["approve", "revise", "reject", "replan", "skip", "full"]
Stage = Literal["coding", "coded", "verified", "carried"]
"""How far a task's work has come. `carried` is deferred: verified, and waiting for its tests to pass."""

BLOCKED = "blocked"
"""The source of a failure that ends a task at once."""
RULES_ABOUT_OLD_TESTS = ("deleted tests", "test counts", "earlier tests")
EDITS_ACCEPTED = "Edits to the plan accepted"
"""The action of the log entry for a run that went on with a plan that was edited after its approval."""


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Finding(Record):
    level: Literal["fail", "concern", "warning", "note"]
    """Code decided on a `fail`. A verifier or a person decides on a `concern`. A `note` is a lead for a reviewer."""
    message: str
    """One line that says what is wrong and what to do about it."""
    detail: str = ""
    """Bounded output, or a list of places."""
    check: str = ""
    """The command of the check that was red, if one was. It may be masked, so it is only for reading."""
    check_key: Verbatim = ""
    """That check's `key`, by which it is found again."""
    task: Verbatim = ""
    """The task whose proof failed, if one did."""
    path: Verbatim = ""
    """The file that it is about, from the repository's root. A concern always has one."""
    line: int | None = None
    """From 1, in the file as the work leaves it."""

    def __str__(self) -> str:
        if not self.path or self.level == "fail":
            return self.message
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.message}"


class RuleResult(Record):
    rule: Verbatim
    outcome: Literal["passed", "warned", "concern", "failed", "not run"]
    note: str = ""
    """What was looked at, such as the commands run and their counts."""
    findings: list[Finding] = []
    gaps: list[str] = []
    """The sentences of the note that say what the rule could not look at."""


class Failure(Record):
    """One failed round."""

    source: Verbatim
    """A rule's name, or the role."""
    findings: list[Finding]

    @property
    def reason(self) -> str:
        return str(self.findings[0])

    @property
    def blocks(self) -> bool:
        """Whether the coder said that it cannot go on, so that no fix round follows."""
        return self.source == BLOCKED


class Work(Record):
    """A task's uncommitted work, held under refs/epcv/."""

    commit: str
    stage: Stage = "coding"
    reply: CoderReply | None = None
    task_digest: str = ""
    """The task as it read when this stage was reached."""
    instructions_digest: str = ""
    """The same, without its criteria and its proof."""
    criteria_count: int = 0
    examined: str = ""
    """A digest of the code that passed the evidence rules, and of their settings."""
    green: bool = True
    includes: str = ""
    """The deferred work that it was made on, and so holds."""
    conflicts: list[str] = []
    """Files that a merge left in conflict, until a coder has been told."""
    unmerged: str = ""
    """The ref of the work as it was before that merge."""
    in_checkout: bool = False
    """A manual command left it there, for a person to look at or change."""


class TaskRecord(Record):
    title: str = ""
    phase: int = 1
    depends_on: list[str] = []
    status: TaskStatus = "pending"
    marked: TaskStatus | None = None
    """The status last written to the plan, or read from it."""
    exported: PlanStatus | None = None
    """How the plan read back after that, which differs where a format has no word for the status.

    A plan that now reads otherwise has been edited. It is None while a mark is being written.
    """
    had_text: bool = False
    """The plan once held more than its row, so a missing task file is one that a person removed."""
    run: int = 1
    """The Epcv-Run trailer."""
    attempts: int = 0
    first: bool = False
    """Reopened or interrupted, so it goes before the others."""
    out_of_turn: bool = False
    """RALPH Runner left it in progress, and resumes such a step before even earlier ones."""
    landed: bool = False
    """Done by a commit of epcv's, and not just ticked in the plan."""
    blocked_by: str | None = None
    escalate: bool = False
    """It failed in a supervised run, and nobody has decided what follows."""
    notes: list[str] = []
    """Guidance for the coder, from people, inspectors and explorers."""
    earlier_failure: str = ""
    """Why the stashed work that it starts from had failed. It is not guidance, so no verifier holds the work to it."""
    asked_for: list[str] = []
    """For a task of an amendment: the words with which a reviewer asked for that."""
    explored_round: int | None = None
    failures: list[Failure] = []
    failed_attempts: list[str] = []
    """Why each attempt before the committed one failed."""
    work: Work | None = None
    stash: str | None = None
    stashed_work: Work | None = None
    """What was known of the work in `stash` when the task was given up."""
    approved: str = ""
    """The task's digest in the plan that was last approved."""
    reason: str | None = None
    warnings: list[str] = []
    standing_warnings: list[str] = []
    """The rules' warnings on its earlier commits, which are still on the branch."""
    changed_tests: list[Verbatim] = []
    """The existing tests that its coders changed and declared."""
    criteria: list[str] = []
    evidence: list[RuleResult] = []
    verdict: VerifierReply | None = None
    ended: datetime | None = None
    flow_run_id: str | None = None

    def concerns(self) -> list[Finding]:
        return [finding for rule in self.evidence for finding in rule.findings if finding.level == "concern"]

    def open_concerns(self) -> list[Finding]:
        """Return the concerns that the verifier has not accepted."""
        return [concern for concern in self.concerns() if not self._reason_to_accept(concern)]

    def rule_warnings(self) -> list[str]:
        """Return what a reviewer should see of the rules' findings: the concerns first, and then the warnings."""
        found = [str(self.with_acceptance(concern)) for concern in self.concerns()]
        found += [str(finding) for rule in self.evidence for finding in rule.findings if finding.level == "warning"]
        return list(dict.fromkeys([*self.standing_warnings, *found]))

    def with_acceptance(self, finding: Finding) -> Finding:
        """Return a finding with the verifier's reason in its message, if it is a concern that was accepted."""
        reason = self._reason_to_accept(finding)
        if finding.level != "concern" or not reason:
            return finding
        return finding.model_copy(update={"message": f"{finding.message} The verifier accepted this: {reason}"})

    def _reason_to_accept(self, concern: Finding) -> str:
        if not self.verdict:
            return ""
        return self.verdict.reason_to_accept(concern.path)

    def collect_warnings(self) -> None:
        self.warnings = self.rule_warnings()
        if (verdict := self.verdict) and verdict.verdict != "FAIL":
            unexplained = [verdict.summary] if verdict.verdict == "PASS_WITH_WARNINGS" else []
            self.warnings += verdict.warnings or unexplained


class PhaseRecord(Record):
    title: str = ""
    outline: bool = False
    status: Literal["open", "passed", "failed"] = "open"
    needs_inspection: bool = False
    """Work has landed in it since it was last inspected."""
    inspections: int = 0
    code: str = ""
    """The code that was last inspected."""
    summary: str = ""
    report: str = ""
    """The name of the inspector's report in the change folder."""
    needs_approval: bool = False
    validated_by: str = ""
    validated: datetime | None = None
    note: str = ""
    """A person's steer for the phases after it."""


class Verification(Record):
    """What came of every check and every finished task's proof, on the code of one commit."""

    commit: Verbatim
    code: Verbatim
    """An id of that commit's tree without the plan's files, which later commits of the same code share."""
    plan_paths: list[Verbatim] = []
    """The files and the folder that `code` leaves out."""
    task_paths: list[Verbatim] = []
    """Files in that folder which tasks write, and which count as code."""
    commands: list[Verbatim] = []
    """A key for each check in epcv.toml, and one for `setup`."""
    plan_commands: Verbatim = ""
    """A digest of the plan's own checks and of the proofs."""
    outcome: Literal["passed", "failed", "not run"] = "not run"
    place: Place = "checkout"
    failures: list[Finding] = []
    warnings: list[str] = []


class Answer(Record):
    decision: Decision
    note: str = ""
    answers: list[str] = []
    """For an interview, in the order of its questions. A blank one takes the suggestion."""
    complexity: Complexity | None = None
    by: str = ""
    digest: str = ""
    """Of the content that it was given for."""
    time: datetime | None = None
    """When it was given, which may be long before a run uses it."""


class Gate(Record):
    key: str
    """`<kind>-<sequence>`, which is also Prefect's pause key."""
    kind: GateKind
    subject: str = ""
    """The phase's number or the task's id."""
    digest: str = ""
    """Of the content last shown."""
    flow_run_id: str | None = None
    suspended: bool = False
    """A worker suspended its run here, so the answer must go through Prefect."""
    answer: Answer | None = None


class Answered(Record):
    question: str
    answer: str


class PlanOrder(Record):
    """Planning that is due."""

    scope: Literal["all", "phase", "rest", "amendment"] = "all"
    phase: int | None = None
    notes: list[str] = []
    keep: list[str] = []
    """Ids of the tasks that stand as they are."""
    written: bool = False
    """Its files exist, and wait for the plan gate."""
    planners_list: list[str] = []
    """What the planner put on the do-not-touch list. The rest of it is a person's, and outlasts a revision."""
    withdrawn: bool = False
    comments: list[Verbatim] = []
    """The ids of the review comments that it is to answer."""


class Revision(Record):
    """A direction or a plan that a person has sent back, and has yet to approve."""

    number: int
    note: str
    earlier: dict[str, str] = {}
    """The texts that were sent back, by name."""


class Planning(Record):
    """The way from a request to an approved plan."""

    complexity: Complexity | None = None
    complexity_by_person: bool = False
    plan_all: bool = False
    ralph: bool = False
    """The plan is written as PLAN.md and STATUS.md."""
    explored: bool = False
    questions: list[Question] = []
    interviews: int = 0
    answered: list[Answered] = []
    notes: list[str] = []
    """What people said at the direction gate."""
    direction_approved: bool = False
    order: PlanOrder | None = None
    revision: Revision | None = None
    quick: bool = False
    """The planner explores too, and the plan gate approves the direction with the plan."""
    not_small: str = ""
    """Why the planner of a quick change finds that it needs the full path."""


class MergeSource(Record):
    """A commit that is to be merged into the change's branch."""

    commit: Verbatim
    name: Verbatim
    """As git and people know it, such as `origin/main`."""
    is_base: bool = False
    shared: Verbatim = ""
    """The commit from which it went on, where the history does not show that."""


class FollowUp(Record):
    """A task that is in no plan file. Its fields are those of `Task`."""

    kind: Literal["merge", "fix", "review"]
    title: str
    text: str
    criteria: list[str]
    files: list[Verbatim]
    commit_type: str
    phase: int = 1
    depends_on: list[Verbatim] = []
    proof: list[Verbatim] = []
    merges: MergeSource | None = None


class ReviewComment(Record):
    """A comment on the pull request that has gone to the planner, and what is to come of it."""

    author: str
    place: str = ""
    text: str
    lines: str = ""
    """The lines that it is about."""
    thread: str = ""
    """What trusted authors said before it."""
    tasks: list[Verbatim] = []
    reply: str = ""
    is_assumed: bool = False
    """The planner did not say which of its tasks are for this comment, so they may not meet it."""
    is_posted: bool = False
    declined: bool = False
    """The plan for it was rejected."""

    @property
    def heading(self) -> str:
        if self.place:
            return f"{self.author}, on {self.place}"
        return self.author


class Cycle(Record):
    """One piece of work that following the pull request has called for."""

    what: str
    signature: Verbatim
    """The same for the same failure, conflict or comments."""
    other_commits: int = 0
    """How many commits the branch then had that epcv did not make."""


class LogEntry(Record, frozen=True):
    time: datetime = Field(default_factory=now)
    task: str = ""
    action: str
    actor: str = "epcv"
    details: str = ""


class Renaming(Record):
    """How to read the trailers of the commits that were made while the plan's ids went by position."""

    ids: dict[str, list[str]] = {}
    """For each earlier id, the tasks that stand for it now."""
    last_run: int = 0
    """No such commit has a higher Epcv-Run. A task that now has one of those ids begins above it."""

    def tasks_of(self, trailer: str, run: int) -> list[str]:
        """Return the tasks that a commit's Epcv-Task trailer means."""
        if run < self.first_run(trailer):
            return self.ids[trailer]
        return [trailer]

    def first_run(self, task_id: str) -> int:
        return self.last_run + 1 if task_id in self.ids else 0


class State(Record):
    version: int = FORMAT_VERSION
    generation: int = 0
    """Rises with each committed export, so that the newer of two copies is known."""
    change: str
    key: str = ""
    title: str = ""
    folder: str
    """The change folder, from the repository's root."""
    plan: str
    """The plan's file or folder, likewise."""
    request_digest: str = ""
    ticket: str = ""
    """The address of the ticket that it came from."""
    posted: list[str] = []
    """What has been posted back to that ticket."""
    started: datetime = Field(default_factory=now)
    base: str | None = None
    """The commit at which its branch began, or the base's commit that `epcv sync` last merged."""
    first_base: str | None = None
    """Where `base` was at first, if it has moved. The change's commits go back to here."""
    base_branch: str | None = None
    """What --base named, or else the branch that was checked out when this one began."""
    planning: Planning | None = None
    """None for a plan written elsewhere."""
    approved: str | None = None
    """The digest of the approved plan."""
    rejected: GateKind | None = None
    phased: bool = True
    """Whether the plan names its phases."""
    hitl: bool = False
    allow_red: bool = False
    queued: bool = False
    pooled: bool = False
    """It has been in a work pool's hands, so `flow_run_id` may be a claim."""
    on_worker: bool = False
    """A worker was running it when this was written."""
    gates: int = 0
    gate: Gate | None = None
    tasks: dict[str, TaskRecord] = {}
    phases: dict[int, PhaseRecord] = {}
    ignored: list[IgnoredBox] = []
    """The plan's open boxes that belong to no task, as it last read."""
    renaming: Renaming = Field(default_factory=Renaming)
    carried: list[str] = []
    """Tasks whose work waits for the checks to turn green."""
    follow_ups: dict[str, FollowUp] = {}
    comments: dict[str, ReviewComment] = {}
    """By the forge's id."""
    squashes: list[Verbatim] = []
    """The squashes of this change that are in its branch's history, because people pushed on top of them."""
    cycles: list[Cycle] = []
    failed_merges: list[Verbatim] = []
    """The commits that a coder could not merge, and that `epcv watch` therefore does not try again."""
    calls: list[Call] = []
    log: list[LogEntry] = []
    stopped: str | None = None
    """Why the last run ended part-way."""
    still_red: str | None = None
    """With `allow_red`: the check that has yet to be fixed."""
    verifications: list[Verification] = []
    """The latest last."""
    warnings: list[str] = []
    """The change's own: what inspectors found in work that they passed."""
    flow_run_id: str | None = None

    @property
    def branch(self) -> str:
        return f"epcv/{self.change}"

    def fork(self, task_ids: list[str]) -> "State":
        """A copy in which these tasks, the phases and the log can be changed. Far cheaper than a deep one."""
        tasks = self.tasks | {task_id: self.tasks[task_id].model_copy(deep=True) for task_id in task_ids}
        phases = {number: phase.model_copy() for number, phase in self.phases.items()}
        return self.model_copy(update={"tasks": tasks, "phases": phases, "log": list(self.log)})

    def record(self, action: str, *, task: str = "", actor: str = "epcv", details: str = "") -> None:
        self.log.append(LogEntry(task=task, action=action, actor=actor, details=details))


def task_named(state: State, text: str) -> str:
    """Return a task's id as the plan spells it, so that `1` finds `01`."""
    if text in state.tasks:
        return text
    wanted = text.lstrip("0").casefold()
    alike = [task_id for task_id in state.tasks if task_id.lstrip("0").casefold() == wanted]
    if len(alike) == 1:
        return alike[0]
    raise Refused(f"{state.change} has no task {text}. Its tasks: {some(list(state.tasks), 30) or 'none yet'}.")


def people_have_said(state: State, before_phase: int | None = None) -> list[str]:
    """Return the notes that people gave at phase gates, which steer the phases after them."""
    notes = []
    for number, phase in state.phases.items():
        if phase.note.strip() and (before_phase is None or number < before_phase):
            notes.append(f"After phase {number}: {phase.note}")
    return notes


def edits_since_approval(state: State, plan: Plan) -> str:
    """Return a sentence that names the tasks that are new or edited, or nothing if there are none or it is unknown."""
    approved = {task_id: record.approved for task_id, record in state.tasks.items()}
    edited = [task.id for task in plan.tasks if task.digest() != approved.get(task.id)]
    if not edited or not any(approved.values()):
        return ""
    return f"New or edited: task {some(edited)}."
