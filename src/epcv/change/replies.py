"""What each role answers.

The model is shown each reply's schema, with the descriptions of its fields. A class's docstring would be shown too, so
notes for programmers are comments here.
"""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from epcv.change.plan import Risk
from epcv.paths import normal_path
from epcv.workspace.masking import Verbatim

Complexity = Literal["simple", "moderate", "complex"]


# Lenient where a model's meaning is clear: a number for a string, stray spaces, null for a default.
class Reply(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {name: item for name, item in value.items() if item is not None}


class Question(Reply):
    question: str = Field(min_length=1)
    suggested: str = Field(default="", description="The answer you would choose.")
    choices: list[str] = Field(default=[], description="The sensible answers, where they are few.")


class Requirement(Reply):
    text: str = Field(min_length=1, description="One behaviour that can be observed. No code.")
    user_facing: bool = Field(default=False, description="A user reaches it through a command, page or API.")


class Specification(Reply):
    overview: str = ""
    requirements: list[Requirement] = Field(default=[], description="They are numbered R1, R2… in this order.")
    edge_cases: list[str] = []
    non_functional: list[str] = []
    integration_points: list[str] = []
    constraints: list[str] = Field(default=[], description="Constraints and assumptions.")
    out_of_scope: list[str] = []
    success_criteria: list[str] = []
    open_questions: list[str] = []


class ExplorerReply(Reply):
    summary: str = Field(min_length=1, description="What is asked, what exists, and the direction you propose.")
    complexity: Complexity
    title: str = Field(default="", description="The change as an imperative line of at most 60 characters.")
    findings: list[str] = Field(default=[], description="Facts about the code, each with its path.")
    risks: list[str] = []
    questions: list[Question] = []
    specification: Specification | None = None


# The explorer's answer to a person's question at a gate.
class ExplorerAnswer(Reply):
    summary: str = Field(min_length=1)


class PlannedTask(Reply):
    id: Verbatim = Field(pattern=r"^[0-9]{1,4}[a-z]?$", description='Two digits, such as "01".')
    title: str = Field(min_length=1, description="An imperative line, fit to be a commit's subject.")
    objective: str = Field(min_length=1)
    files: list[Verbatim] = Field(description="Paths from the repository's root, tests included.")
    acceptance: list[str] = Field(description="Criteria that a verifier can observe.")
    phase: int | None = Field(default=None, ge=1)
    depends_on: list[Verbatim] = []
    proof: list[Verbatim] = Field(default=[], description="One-line shell commands that use the real entry point.")
    covers: list[Verbatim] = Field(default=[], description='The requirements it meets, such as "R1".')
    type: Literal["feat", "fix", "refactor", "test", "docs", "perf", "build", "ci", "chore"] = "feat"
    risk: Risk = "medium"
    non_goals: list[str] = []
    steps: list[str] = Field(default=[], description="Only where the way is not obvious.")
    definition_of_done: list[str] = Field(default=[], description="What is due beside the criteria, such as docs.")
    tests: list[str] = Field(default=[], description="The automated tests to add.")
    manual_steps: list[str] = Field(default=[], description="How a person would try it.")
    rollback: str = Field(default="", description="What undoing it takes beyond reverting its commit.")
    patterns: list[str] = Field(default=[], description="Existing code to follow, each with its path.")


class PlannedPhase(Reply):
    number: int = Field(ge=1)
    title: str = Field(min_length=1)
    outline: str = Field(default="", description="For a phase that has no tasks yet: what it is to achieve.")
    covers: list[Verbatim] = Field(default=[], description="For such a phase: the requirements left to it.")


class PlannerReply(Reply):
    summary: str = Field(min_length=1)
    tasks: list[PlannedTask] = Field(min_length=1)
    phases: list[PlannedPhase] = []
    read_before: str = Field(default="", description="Markdown that every task's coder needs: conventions, commands.")
    do_not_touch: list[Verbatim] = Field(default=[], description="Paths that no task may change, in .gitignore syntax.")
    architecture: str = ""
    testing_strategy: str = ""
    risks: list[str] = []
    rollout: str = ""


# The plan of a quick change, for which no explorer is asked.
class QuickPlannerReply(PlannerReply):
    title: str = Field(default="", description="The change as an imperative line of at most 60 characters.")
    findings: list[str] = Field(default=[], description="The facts about the code that the plan rests on, with paths.")
    requirements: list[Requirement] = Field(default=[], description="They are numbered R1, R2… in this order.")
    not_small: str = Field(default="", description="Only if the change is not small after all: why.")

    def as_exploration(self) -> ExplorerReply:
        return ExplorerReply(
            summary=self.summary,
            complexity="moderate" if self.not_small else "simple",
            title=self.title,
            findings=self.findings,
            specification=Specification(requirements=self.requirements),
        )


# What the planner means to do about one review comment.
class CommentReply(Reply):
    comment: int = Field(description="The comment's number.")
    tasks: list[Verbatim] = Field(default=[], description="The ids of the new tasks that do what it asks.")
    text: str = Field(default="", description="Posted to the reviewer: the answer to a question, or why it is left.")


class ReviewPlannerReply(PlannerReply):
    tasks: list[PlannedTask] = []
    replies: list[CommentReply] = Field(default=[], description="One for each comment.")


# A declared test change: the coder says which existing test had to change, and why.
class ChangedTest(Reply):
    path: Verbatim
    reason: str = Field(min_length=1)


class CoderReply(Reply):
    status: Literal["done", "blocked", "already_done"]
    summary: str
    description: str = Field(
        default="",
        description="Only in a fix round, if the first summary no longer fits the whole work: a new one.",
    )
    changed_tests: list[ChangedTest] = Field(default=[], description="Existing tests whose old form no longer passes.")

    @property
    def commit_body(self) -> str:
        """What the task's work does. The summary of a coder that was blocked does not say that."""
        if self.description or self.status == "blocked":
            return self.description
        return self.summary


def empty_reply() -> CoderReply:
    """Return the reply that stands in for a coder's, for work that no coder has described."""
    return CoderReply(status="done", summary="")


# The verifier's judgement of one acceptance criterion, counted from 1.
class Criterion(Reply):
    number: int
    met: bool
    evidence: str = Field(description="What you ran or read, and what you saw.")


# What the verifier found in each of the four ways that it examines a task.
class Layers(Reply):
    automated: str = Field(min_length=1)
    behavioural: str = Field(min_length=1)
    operational: str = Field(min_length=1)
    security: str = Field(min_length=1)


# The verifier's reason for letting the concerns in one file stand.
class Acceptance(Reply):
    path: Verbatim
    reason: str = Field(min_length=1)


class VerifierReply(Reply):
    verdict: Literal["PASS", "PASS_WITH_WARNINGS", "FAIL"]
    summary: str
    criteria: list[Criterion] = []
    layers: Layers | None = Field(default=None, description="Required for a pass.")
    warnings: list[str] = []
    accepted: list[Acceptance] = Field(default=[], description="For a pass: each file that has a concern, and why.")
    fix: str = Field(default="", description="For FAIL: what the coder must do, with files and lines.")

    def reason_to_accept(self, path: str) -> str:
        """Return why the verifier accepts the concerns in a file, or nothing if it does not."""
        if self.verdict == "FAIL":
            return ""
        reasons = []
        for acceptance in self.accepted:
            # A model may copy the concern's place, line and all.
            named = re.sub(r":\d+$", "", acceptance.path)
            if path in (acceptance.path, normal_path(named)):
                reasons.append(acceptance.reason)
        return " ".join(dict.fromkeys(reasons))


# A task that the inspector sends back, and what must be fixed.
class Reopening(Reply):
    task: Verbatim
    fix: str = Field(min_length=1)


class InspectorReply(Reply):
    verdict: Literal["PASS", "FAIL"]
    summary: str
    findings: list[str] = Field(default=[], description="Problems only. With a PASS, a reviewer sees them as warnings.")
    reopen: list[Reopening] = Field(default=[], description="For FAIL: the tasks that must be worked on again.")
